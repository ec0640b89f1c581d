#pragma once

#include <cstddef>
#include <optional>

#include "models/hadoop/mapreduce/protocol.hpp"
#include "models/hadoop/mapreduce/reduce_copier.hpp"
#include "models/runtime/attempt_failure_monitor.hpp"
#include "models/runtime/process_timer.hpp"
#include "models/task/phased_operation.hpp"

namespace faultline::mapreduce {

class TaskTracker;

/// One attempt in a TaskTracker slot: starts a JVM, shuffles (reduces only), processes its input and commits.
class TaskAttempt {
 public:
  TaskAttempt(TaskTracker& tracker, const LaunchAction& launch);

  /// As reported by Hadoop: for a reduce, the copy, sort and reduce phases count a third each.
  Fraction get_progress() const;
  bool has_ended() const { return phase_ >= Phase::succeeded; }
  /// The status, if it has changed since the last heartbeat.
  std::optional<AttemptStatus> take_status();

  void commit_output();
  void handle_reconnect();
  void handle_disk_failure();
  /// The task's process exits, because it cannot reach its master.
  void handle_master_loss() {
    if (!has_ended()) fail_attempt(FailureReason::error);
  }
  /// Called when the process resumes after a freeze.
  void handle_resume(Seconds freeze_duration);
  /// Stops the attempt and accounts its work as `outcome`.
  void discard_work(WorkOutcome outcome);
  /// Removes the work up to the last saved position from the attempt's usage, and returns it.
  SavedPosition take_saved_position();

 private:
  enum class Phase : std::uint8_t {
    launching,
    shuffling,
    working,
    awaiting_commit,
    committing,
    succeeded,
    failed
  };

  bool is_data_task() const { return !launch_.is_cleanup && !is_auxiliary(launch_.task.type); }
  const TaskSpec& get_spec() const { return (*launch_.job)[launch_.task]; }
  Bytes get_shuffle_bytes() const;
  AttemptSpec make_attempt_spec() const;
  OperationSpec make_operation_spec(std::size_t phase, Fraction from) const;
  ResourceUsage compute_usage(Fraction position) const;
  Fraction get_position() const { return operation_ ? operation_->get_progress() : position_; }

  void start();
  void start_work();
  void apply_faults();
  void schedule_save();
  void finish_work();
  void update_stall(bool stalled);
  void schedule_success(Seconds delay);
  void fail_attempt(FailureReason failure);
  void report_phase(Phase phase);

  TaskTracker& tracker_;
  World& world_;
  const JobConfig& config_;
  NodeId node_;
  LaunchAction launch_;
  Phase phase_ = Phase::launching;
  FailureReason failure_{};
  bool has_update_ = false;
  Fraction start_ = launch_.resume_from ? launch_.resume_from->position : 0;  ///< position in the input
  Fraction position_ = start_;  ///< valid while `operation_` is unset
  Fraction saved_ = start_;
  ResourceUsage saved_usage_;
  File output_;
  std::optional<ReduceCopier> copier_;
  std::optional<task::PhasedOperation> operation_;
  AttemptFailureMonitor monitor_{world_, {}};
  ProcessTimer phase_timer_{world_, node_};
  ProcessTimer stall_timer_{world_, node_};
};

}  // namespace faultline::mapreduce
