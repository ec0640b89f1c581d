#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/flink/barrier.hpp"
#include "models/flink/state_store.hpp"
#include "sim/resources/flow.hpp"

namespace faultline::flink {

/// One checkpoint in progress: barrier alignment, the synchronous phase, the upload, the
/// acknowledgements, and the metadata. Destroying it aborts it.
class PendingCheckpoint {
 public:
  /// Shared by all checkpoints of a job.
  struct Context {
    const Config& config;
    StateStore& store;
    streaming::StreamRuntime* stream_runtime;  ///< null unless the job is a stream
    /// Called when the JobManager has events to process.
    Callback on_update;
  };
  struct Error {
    std::string cause;
    /// The groups that it fails in the synchronous phase, regardless of the tolerable failures.
    std::vector<pipeline::OperatorGroupId> failed_groups{};
  };

  PendingCheckpoint(const Context& context, pipeline::Execution& execution);
  ~PendingCheckpoint();
  PendingCheckpoint(const PendingCheckpoint&) = delete;
  PendingCheckpoint& operator=(const PendingCheckpoint&) = delete;

  /// Continues if it was waiting for a worker or a stalled group.
  void advance_phase();
  bool is_complete() const { return phase_ == Phase::complete; }
  const std::optional<Error>& get_error() const { return error_; }

  const CheckpointData& get_snapshot() const { return snapshot_; }
  CheckpointData take_snapshot() { return std::move(snapshot_); }
  /// Whether the groups that had a backlog would have filled their queues with half of it.
  bool had_full_queues() const { return had_full_queues_; }
  Bytes get_written_bytes() const { return written_; }

 private:
  enum class Phase : std::uint8_t {
    triggering,
    aligning,
    pausing,
    uploading,
    acknowledging,
    finalizing,
    complete
  };

  /// The barrier has passed through `group` when its progress reaches `position`.
  struct Barrier {
    const pipeline::OperatorGroup* group;
    Fraction position;
    InFlightData in_flight;
  };

  Fraction get_available_input(const pipeline::OperatorGroup& group) const;
  void inject_barriers();
  bool check_barrier(const Barrier& barrier);
  void start_sync_phase();
  OperationSpec make_upload_demand();
  void start_upload();
  void end_upload();
  void start_finalization();

  const Context& context_;
  const Config& config_ = context_.config;
  streaming::StreamRuntime* stream_ = context_.stream_runtime;
  pipeline::Execution& execution_;
  World& world_ = execution_.get_dataflow().get_world();
  Seconds start_time_ = world_.now();
  Phase phase_ = Phase::triggering;
  pipeline::RegionSlotId next_slot_{};
  std::vector<Barrier> barriers_;
  bool had_full_queues_ = true;
  pipeline::ProgressSnapshot overrun_;
  CheckpointData snapshot_;
  std::vector<WriteRequest> writes_;
  std::vector<File*> files_;  ///< in the snapshot, by write index
  Bytes local_copy_;
  std::optional<Operation> upload_;
  std::optional<Flow> finalization_;
  Bytes written_;
  std::optional<Error> error_;
  Timer timer_{world_.get_clock()};
};

}  // namespace faultline::flink
