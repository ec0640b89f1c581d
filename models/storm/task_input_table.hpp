#pragma once

#include <algorithm>
#include <map>

#include "models/storm/topology.hpp"

namespace faultline::storm {

/// Records per second sent to each task, whether or not it is available.
using InputRates = IdVector<TaskId, double>;

/// Tracks which tasks are available, and the input that accumulates for the others.
class TaskInputTable {
 public:
  struct Change {
    bool any = false;
    bool resumed = false;  ///< a task resumed with its buffered input
  };

  TaskInputTable(const World& world, const Config& config, const Topology& topology)
      : world_(world), config_(config), topology_(topology) {}

  const ExecutorStatus& get_status(TaskId task) const {
    return executors_[topology_.get_tasks()[task].executor];
  }
  const IdVector<TaskId, bool>& get_unavailable_tasks() const { return unavailable_; }
  /// The records that each task missed while unavailable.
  const InputRates& get_missed_records() const { return missed_; }
  /// Whether `spout` is available and can reach the source.
  bool can_read(TaskId spout) const {
    return !unavailable_[spout] && can_reach(spout, world_.cluster().get_source());
  }
  Fraction get_acker_share() const;
  bool are_all_available() const;
  bool is_sink_blocked() const { return std::ranges::contains(blocked_, true); }
  /// Whether tuples are buffered for a process that may still consume them.
  bool is_buffering() const;
  /// Whether those buffers are full, which back-pressures all spouts.
  bool is_buffer_full() const;
  /// The share of the high watermark that each peer has buffered for the worker.
  Fraction get_buffered_share(int worker_id) const;

  Change update_executors(const ExecutorStatuses& executors);
  /// Sets the tasks' input rates from now on. Returns the time at which the buffers become full.
  Seconds set_rates(InputRates rates);
  void advance_time();
  void clear_missed_records() { missed_.assign(missed_.size(), 0); }

 private:
  /// The connections to one worker, or the queues before the sink.
  struct Buffer {
    Fraction level = 0;  ///< at the last update
    double fill_rate = 0;
    Seconds full_at = Seconds::make_unlimited();
  };
  static constexpr int sink_buffer_id = 0;  // worker ids are positive

  Fraction get_level(const Buffer& buffer) const;
  bool can_reach(TaskId task, NodeId host) const {
    return world_.get_hosts().probe_endpoint(get_status(task).node, {host}) == ConnectionResult::accepted;
  }

  const World& world_;
  const Config& config_;
  const Topology& topology_;
  ExecutorStatuses executors_ = ExecutorStatuses(topology_.get_executors().size());
  IdVector<TaskId, bool> unavailable_ = IdVector<TaskId, bool>(topology_.get_tasks().size(), true);
  /// Running, but cannot reach the sink.
  IdVector<TaskId, bool> blocked_ = IdVector<TaskId, bool>(unavailable_.size(), false);
  InputRates rates_ = InputRates(unavailable_.size(), 0.0);
  InputRates missed_ = rates_;
  Seconds last_update_;
  std::map<int, Buffer> buffers_;
};

}  // namespace faultline::storm
