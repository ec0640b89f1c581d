#pragma once

#include <optional>
#include <span>

#include "models/hadoop/yarn/config.hpp"

// The application master's scheduling rules. All containers have the same size.
namespace faultline::yarn {

/// A job's task counts by state, and the number of additional containers available to it.
struct TaskCounts {
  int maps = 0;
  int finished_maps = 0;
  int waiting_maps = 0;
  int running_maps = 0;
  int waiting_reduces = 0;
  int running_reduces = 0;
  int headroom = 0;

  int get_limit() const { return headroom + running_maps + running_reduces; }
  bool is_map_starved() const { return waiting_maps > 0 && running_maps == 0; }
};

/// RMContainerAllocator.scheduleReduces, after slow start: reduces get a share of the containers that grows
/// with the finished maps, plus any that the maps do not need.
int count_reduce_requests(const Config& config, const TaskCounts& job);
/// RMContainerAllocator.preemptReducesIfNeeded: how long maps starve before reduces are preempted.
Seconds get_preemption_delay(const Config& config, const TaskCounts& job);
int count_preemptions(const Config& config, const TaskCounts& job);

/// How long an IPC client tries to connect, if each attempt fails after `failure_delay`.
Seconds compute_ipc_connect_duration(const Config& config, Seconds failure_delay);

/// The only running attempt of a task.
struct SpeculationCandidate {
  int task;
  Seconds started;
  Fraction progress;
};

/// The speculator's statistics for the tasks of one type.
struct TaskStatistics {
  int tasks = 0;
  int finished = 0;
  Seconds total_duration;  ///< of the finished tasks
  int running = 0;
  int speculative = 0;  ///< running speculative attempts

  bool has_mean() const { return finished > 0 && finished >= 0.05 * tasks; }
};

/// DefaultSpeculator with LegacyTaskRuntimeEstimator: the task that gains most from a new attempt.
std::optional<int> select_straggler(const Config& config, const TaskStatistics& stats,
                                    std::span<const SpeculationCandidate> candidates, Seconds now);

}  // namespace faultline::yarn
