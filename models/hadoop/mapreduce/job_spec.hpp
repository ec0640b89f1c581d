#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/hadoop/mapreduce/ids.hpp"
#include "models/hadoop/mapreduce/job_chain.hpp"
#include "models/storage/file.hpp"
#include "models/task/node_quota.hpp"
#include "sim/kernel/event_log.hpp"

namespace faultline::mapreduce {

struct TaskSpec {
  /// Its part of one pipeline::TaskPhase, apart from the shuffle and the output.
  struct Phase {
    Work work{};
    std::vector<Extent> reads{};
    Bytes intermediate_bytes{};  ///< of `reads`, from earlier rounds
  };

  const Step* step = nullptr;
  int index = 0;  ///< in its step
  Work work;
  Fraction share = 0;  ///< of its stage's data
  std::vector<Phase> phases;
  std::vector<NodeId> locations;  ///< of its input split
  Bytes output;
};

/// A job as submitted to the JobTracker.
struct JobSpec {
  JobId owner{};
  PerSlot<std::vector<TaskSpec>> tasks;
  Bytes shuffle_bytes;  ///< total map output, if there are reduces
  std::optional<int> max_hosts;
  std::shared_ptr<task::NodeQuota> host_quota;  ///< limits the chain to `max_hosts`, if set
  int start_count = 0;                          ///< differs for each restart from scratch

  const TaskSpec& operator[](TaskId task) const { return tasks[to_slot(task.type)][task.index]; }
  WorkUnit get_work_unit(TaskId task) const {
    if (is_auxiliary(task.type)) return {owner, -1};
    return {owner, static_cast<int>((*this)[task].step->output_stage), task.index};
  }
};

}  // namespace faultline::mapreduce
