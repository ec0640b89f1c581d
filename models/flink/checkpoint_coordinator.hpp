#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "models/flink/config.hpp"

namespace faultline::flink {

enum class CheckpointId : std::int32_t {};

/// Decides when checkpoints start and expire, and when their failures fail the job. Models Flink's
/// CheckpointCoordinator, CheckpointRequestDecider, CheckpointsCleaner and CheckpointFailureManager.
class CheckpointCoordinator {
 public:
  /// `config.interval` must be set.
  explicit CheckpointCoordinator(const Config& config);

  Seconds get_period() const { return period_; }

  /// The job enters RUNNING. `sample`, in [0, 1), selects the first tick between the pause and the period.
  void start(Seconds now, Fraction sample);
  /// The job leaves RUNNING: pending and queued checkpoints are dropped, and do not count as failed.
  void stop();

  /// Drops the ticks before `now`, at which a task was not running.
  void drop_ticks(Seconds now);
  /// The checkpoint that starts now, if any. A source may report a `backlog`.
  std::optional<CheckpointId> trigger_checkpoint(Seconds now, bool backlog = false);
  /// Adds a trigger outside the periodic schedule, after the minimum pause. A pending checkpoint replaces it.
  void request_checkpoint(Seconds now);
  /// Skips `cycles` checkpoints, `cycle` apart, that complete before the one that was just triggered.
  void skip_cycles(int cycles, Seconds cycle);
  /// A pending checkpoint that has timed out. It must be passed to fail_checkpoint().
  std::optional<CheckpointId> find_expired_checkpoint(Seconds now) const;
  /// The earliest time at which trigger_checkpoint() or find_expired_checkpoint() may return a checkpoint.
  Seconds get_next_event_time() const;

  /// Older pending checkpoints are dropped.
  void complete_checkpoint(CheckpointId id, Seconds now);
  /// Deletes a subsumed checkpoint with `file_count` state files. Triggers wait while more checkpoints are
  /// being deleted than may be pending.
  void start_cleanup(Seconds now, double file_count, Seconds request_time, int thread_count);
  /// The time for which the last cleanup occupies all threads. Shorter checkpoint cycles cannot last.
  Seconds get_cleanup_load() const { return cleanup_load_; }
  /// Returns whether the tolerable failure count is exceeded, so that the job must fail over.
  bool fail_checkpoint(CheckpointId id);

 private:
  bool has_capacity() const { return pending_.size() < max_concurrent_; }
  double consume_ticks(Seconds until);
  Seconds get_cleanup_wait_end() const;
  CheckpointId add_checkpoint(Seconds now);

  Seconds period_;
  Seconds backlog_period_;
  Seconds min_pause_;
  Seconds timeout_;
  std::size_t max_concurrent_;
  int tolerable_failures_;

  Seconds next_tick_ = Seconds::make_unlimited();
  Seconds requested_time_ = Seconds::make_unlimited();
  Seconds pause_end_;
  Seconds last_start_;
  int queued_ = 0;
  bool should_check_queue_ = false;
  std::map<CheckpointId, Seconds> pending_;  ///< with their expiry times
  std::deque<Seconds> cleanup_ends_;         ///< in ascending order
  Seconds cleanup_load_;
  Seconds threads_free_time_;
  bool is_waiting_for_cleanup_ = false;
  int next_id_ = 1;
  int failures_ = 0;
};

}  // namespace faultline::flink
