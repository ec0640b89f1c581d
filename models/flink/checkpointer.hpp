#pragma once

#include <map>
#include <optional>

#include "models/flink/checkpoint.hpp"
#include "models/flink/checkpoint_coordinator.hpp"
#include "models/flink/fast_forward.hpp"
#include "sim/kernel/random.hpp"

namespace faultline::flink {

/// Takes one job's checkpoints on CheckpointCoordinator's schedule, and adds the completed ones to the state
/// store.
class Checkpointer {
 public:
  /// The events since the last poll_events().
  struct Events {
    int completed = 0;
    int failed = 0;
    bool progress = false;  ///< the saved progress advanced
    /// Fails its groups' regions or, if it has none, the whole job.
    std::optional<PendingCheckpoint::Error> failover;
  };

  Checkpointer(PendingCheckpoint::Context context, World& world, Random phase_random);

  /// The job enters RUNNING.
  void start(pipeline::Execution& execution);
  /// The job leaves RUNNING.
  void stop();
  /// Processes the checkpoints that have completed, failed or expired.
  Events poll_events();
  /// Starts a checkpoint if one is due. If the next completion is `awaited`, it is not skipped.
  void start_checkpoint_if_due(bool awaited);
  /// Requests one checkpoint outside the periodic schedule.
  void request_checkpoint();
  /// The time at which it must run even without another event.
  Seconds get_next_event_time() const;

 private:
  bool is_active() const { return execution_ != nullptr && execution_->is_running(); }
  void start_checkpoint(CheckpointId id) {
    pending_.try_emplace(id, context_, *execution_).first->second.advance_phase();
  }
  void pause_for_commit();
  void delete_subsumed_checkpoint(const CheckpointData& successor);
  void complete_checkpoint(CheckpointId id, Events& events);
  void fail_checkpoint(CheckpointId id, const PendingCheckpoint::Error& error, Events& events);

  PendingCheckpoint::Context context_;
  World& world_;
  Random phase_random_;
  std::optional<CheckpointCoordinator> coordinator_;   ///< unset without checkpoints
  std::optional<CheckpointFastForward> fast_forward_;  ///< unset unless `config.replay` is set
  pipeline::Execution* execution_ = nullptr;           ///< set while checkpointing is active
  bool tasks_running_ = false;
  std::optional<CheckpointId> deferred_;  ///< until the fast-forward ends
  std::map<CheckpointId, PendingCheckpoint> pending_;
  Timer commit_timer_{world_.get_clock()};  ///< set while the tasks are paused for a commit
};

}  // namespace faultline::flink
