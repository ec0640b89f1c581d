#pragma once

#include <optional>
#include <vector>

#include "models/flink/checkpoint.hpp"
#include "models/flink/checkpoint_coordinator.hpp"
#include "models/pipeline/stream/stream_runtime.hpp"

namespace faultline::flink {

/// Skips the checkpoints of a stream in steady state. After two similar checkpoint cycles, the second is
/// assumed to repeat until the next other event. Simulation cost then depends on the number of faults, not on
/// the stream's duration.
class CheckpointFastForward {
 public:
  CheckpointFastForward(World& world, streaming::StreamRuntime& stream_runtime)
      : world_(world), stream_runtime_(stream_runtime) {}

  /// Called when a checkpoint is due and none is pending. Returns whether it is deferred to
  /// get_resume_time().
  bool try_defer_checkpoint(const pipeline::Execution& execution, CheckpointCoordinator& coordinator);
  void record_completion(const PendingCheckpoint& checkpoint);
  /// Discards the observed cycles, which no longer predict future ones.
  void reset();

  /// Unlimited unless checkpoints are being skipped.
  Seconds get_resume_time() const { return skip_ ? skip_->until : Seconds::make_unlimited(); }
  /// Called at get_resume_time(): applies all effects of the skipped checkpoints.
  void apply_skipped_cycles(pipeline::Execution& execution);

 private:
  struct SkippedRange {
    Seconds since;
    Seconds until;
    Seconds cycle;
    int cycles;
  };

  World& world_;
  streaming::StreamRuntime& stream_runtime_;
  /// Of the most recent checkpoints that had the same `change_count_` and `lagging_` partitions.
  std::vector<Seconds> start_times_;
  int change_count_ = 0;
  std::optional<std::vector<bool>> lagging_;
  pipeline::ProgressSnapshot start_progress_;  ///< at the last of `start_times_`
  pipeline::ProgressSnapshot last_advance_;    ///< in the cycle that ended then
  // Of the last completed checkpoint.
  pipeline::ProgressSnapshot max_progress_;
  Bytes written_;
  bool saturated_ = false;
  std::optional<SkippedRange> skip_;
};

}  // namespace faultline::flink
