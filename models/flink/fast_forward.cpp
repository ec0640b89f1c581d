#include "models/flink/fast_forward.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace faultline::flink {
namespace {

constexpr Seconds time_epsilon = 1e-6_s;

/// Uploads take different paths through the nodes' file system, so cycles there are similar but not equal.
bool is_repeated(double previous, double current, const Cluster& cluster) {
  const Fraction tolerance = cluster.storage.kind == StorageKind::dfs ? 0.05 : 1e-6;
  return std::abs(previous - current) <= current * tolerance;
}

}  // namespace

bool CheckpointFastForward::try_defer_checkpoint(const pipeline::Execution& execution,
                                                 CheckpointCoordinator& coordinator) {
  const std::optional<std::vector<bool>> lagging = stream_runtime_.sample_backlogs();
  const int change_count = stream_runtime_.count_changes();
  if (change_count != change_count_ || lagging != lagging_) reset();
  change_count_ = change_count;
  lagging_ = lagging;
  if (!lagging) return false;
  pipeline::ProgressSnapshot advance = std::exchange(start_progress_, execution.capture_progress());
  const Seconds now = world_.now();
  if (start_times_.size() == 3) start_times_.erase(start_times_.begin());
  start_times_.push_back(now);
  if (start_times_.size() < 2) return false;
  for (const pipeline::OperatorGroupId group : advance.get_ids())
    advance[group] = start_progress_[group] - advance[group];
  const pipeline::ProgressSnapshot previous_advance = std::exchange(last_advance_, advance);
  if (start_times_.size() < 3) return false;

  // Cycles shorter than the period last only until the queued ticks are consumed, and those shorter than a
  // cleanup until the deletions fall behind.
  const Seconds measured = now - start_times_[1];
  const Seconds period = coordinator.get_period();
  if (measured < std::max(period, coordinator.get_cleanup_load()) - time_epsilon) return false;
  const Seconds cycle = measured < period + time_epsilon ? period : measured;
  const Cluster& cluster = world_.cluster();
  if (!is_repeated((start_times_[1] - start_times_[0]).value(), cycle.value(), cluster)) return false;
  // Uploads contend with processing, so equally long cycles may still differ in progress.
  for (const pipeline::OperatorGroupId group : advance.get_ids()) {
    if (!is_repeated(previous_advance[group], advance[group], cluster)) return false;
  }

  const int cycles = stream_runtime_.begin_fast_forward(advance, cycle, saturated_);
  if (cycles == 0) return false;
  skip_ = {now, now + cycle * cycles, cycle, cycles};
  coordinator.skip_cycles(cycles, cycle);
  return true;
}

void CheckpointFastForward::record_completion(const PendingCheckpoint& checkpoint) {
  max_progress_ = checkpoint.get_snapshot().max_progress;
  written_ = checkpoint.get_written_bytes();
  saturated_ = checkpoint.had_full_queues();
}

void CheckpointFastForward::reset() {
  start_times_.clear();
  skip_.reset();
}

void CheckpointFastForward::apply_skipped_cycles(pipeline::Execution& execution) {
  const SkippedRange skip = std::exchange(skip_, std::nullopt).value();
  const pipeline::ProgressSnapshot end = execution.capture_progress();
  pipeline::ProgressSnapshot saved = execution.get_saved_progress();
  for (const pipeline::OperatorGroupId group : end.get_ids()) {
    saved[group] += end[group] - start_progress_[group];
    max_progress_[group] += end[group] - start_progress_[group];
  }
  start_progress_ = end;
  execution.save_progress(saved);
  stream_runtime_.end_fast_forward(skip.since, skip.cycle, max_progress_);
  world_.record_event(event::CounterIncremented{Counter::checkpoints, skip.cycles});
  if (written_.is_positive())
    world_.record_event(
        event::RecoveryDataWritten{execution.get_dataflow().get_id(), written_ * skip.cycles});
  for (Seconds& start : start_times_) start += skip.until - skip.since;
}

}  // namespace faultline::flink
