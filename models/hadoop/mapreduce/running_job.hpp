#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/hadoop/mapreduce/protocol.hpp"
#include "models/shuffle/shuffle.hpp"

namespace faultline::mapreduce {

/// The result of a Hadoop job.
struct JobResult {
  std::optional<std::string> failure;
  ResourceUsage usage;                 ///< of its finished tasks, not yet accounted
  PerSlot<std::vector<File>> outputs;  ///< by task
};

inline constexpr Rule fetch_failure_rule{"reducers reported too many fetch failures for its map output",
                                         "mapreduce.reduce.shuffle.connect.timeout"};

/// Combines a JobInProgress with its task results, shuffle and work accounting.
class RunningJob final : private JobObserver {
 public:
  /// The actions that the master delivers by heartbeat.
  struct Commands {
    std::function<void(AttemptRef, WorkerId)> on_kill;
    std::function<void(WorkerId)> on_wake;
  };

  /// The attempts that have ended. A map whose output is lost counts again, as unsuccessful.
  struct AttemptCounts {
    int successful = 0;
    int unsuccessful = 0;
    int auxiliary = 0;  ///< successful setup and cleanup attempts
  };

  RunningJob(World& world, const JobConfig& config, HadoopJobId id, const JobSpec& spec, Commands commands);

  JobInProgress& get_job_state() { return job_state_; }
  const JobInProgress& get_job_state() const { return job_state_; }
  const JobInProgress::Attempt& get_attempt(AttemptId id) const { return job_state_.get_attempts()[id]; }
  const JobSpec& get_spec() const { return spec_; }
  Seconds get_start_time() const { return start_time_; }
  Seconds get_last_launch() const { return last_launch_; }
  const AttemptCounts& get_attempt_counts() const { return attempt_counts_; }
  /// Every node that has been assigned one of its attempts.
  const std::set<NodeId>& get_nodes() const { return nodes_; }
  /// The outcome of the work of an attempt whose result the job rejects.
  WorkOutcome get_kill_outcome() const {
    return job_state_.get_failure() ? WorkOutcome::abandoned : WorkOutcome::speculative;
  }

  LaunchAction prepare_launch(AttemptId attempt, NodeId node);
  void complete_attempt(AttemptStatus status);
  AttemptId get_producer(OutputId output) const { return attempts_by_output_[output]; }
  /// Later attempts of `task` resume from `saved`.
  void save_position(TaskId task, SavedPosition saved);
  /// Requires that all attempts of the job have stopped.
  JobResult take_result();

 private:
  /// A task's output and resource usage so far.
  struct TaskResult {
    ResourceUsage usage;
    File output;
    std::optional<OutputId> published;
    SavedPosition saved;
  };

  TaskResult& get_task_result(TaskId task) { return task_results_[to_slot(task.type)][task.index]; }

  void kill_attempt(AttemptId id) override { commands_.on_kill({id_, id}, get_attempt(id).tracker); }
  void handle_commit_release(AttemptId id) override { commands_.on_wake(get_attempt(id).tracker); }
  void handle_result_loss(TaskId task) override;
  void handle_task_drop(TaskId task) override;
  void handle_blacklisting(NodeId host) override;
  void increment_counter(Counter counter) override;

  World& world_;
  HadoopJobId id_;
  const JobSpec& spec_;
  Commands commands_;
  Seconds start_time_ = world_.now();
  Seconds last_launch_ = start_time_;
  PerSlot<std::vector<TaskResult>> task_results_;
  std::optional<Shuffle> shuffle_;
  IdVector<OutputId, AttemptId> attempts_by_output_;
  std::set<NodeId> nodes_;
  AttemptCounts attempt_counts_;
  JobInProgress job_state_;
};

}  // namespace faultline::mapreduce
