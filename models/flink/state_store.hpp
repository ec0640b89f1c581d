#pragma once

#include <map>
#include <optional>
#include <vector>

#include "models/flink/checkpoint_files.hpp"
#include "models/flink/config.hpp"
#include "models/pipeline/stream/stream_runtime.hpp"

namespace faultline::flink {

/// The contents of one checkpoint.
struct CheckpointData {
  pipeline::ProgressSnapshot progress;  ///< at which the sources restart
  /// Applied to the state and the sinks; greater only under AT_LEAST_ONCE.
  pipeline::ProgressSnapshot max_progress;
  std::map<pipeline::OperatorGroupId, Records> overcounted;  ///< the source records between the two
  bool is_full = true;                                       ///< it does not depend on an earlier checkpoint
  StateUpload state;
  StateUpload buffers;  ///< in-flight data that unaligned barriers overtook
};

/// A job's last completed checkpoint: its files in storage, and its copies on the workers.
class StateStore {
 public:
  /// `stream_runtime` is null unless the job is a stream.
  StateStore(const Config& config, const pipeline::SlotLease& lease, streaming::StreamRuntime* stream_runtime)
      : config_(config), lease_(lease), stream_runtime_(stream_runtime) {}

  /// Called when the job has a new layout.
  void attach_execution(const pipeline::Execution& execution);
  /// Stores a stream's checkpoint of time 0, at no cost. attach_execution() must have been called.
  void create_initial_checkpoint();
  /// Whether the next checkpoint must upload all state.
  bool needs_full_upload() const { return !config_.is_incremental() || !has_base_; }
  std::vector<StateShare> compute_upload_shares(const pipeline::ProgressSnapshot& progress) const;
  void add_checkpoint(CheckpointData snapshot);
  /// The demand of restoring region `id`; nullopt if there is nothing to read.
  std::optional<OperationSpec> restore_region(pipeline::RegionId id);

 private:
  struct LocalCopy {
    WorkerId worker;
    int disk_generation;
    bool operator==(const LocalCopy&) const = default;
  };

  World& get_world() const { return execution_->get_dataflow().get_world(); }
  void redistribute_state();
  StateShare make_share(const pipeline::InstanceState& instance_state, Bytes bytes) const;
  Bytes compute_state_change(const pipeline::InstanceState& instance_state,
                             const pipeline::ProgressSnapshot& progress) const;
  std::optional<LocalCopy> make_local_copy(pipeline::SlotId slot) const;
  std::map<SubtaskKey, NodeId> find_unfinished_instances(const pipeline::Layout::Region& region) const;

  const Config& config_;
  const pipeline::SlotLease& lease_;
  streaming::StreamRuntime* stream_runtime_;
  const pipeline::Execution* execution_ = nullptr;
  bool has_base_ = false;
  CheckpointFiles state_;
  CheckpointFiles buffers_;
  std::map<pipeline::OperatorGroupId, Records> overcounted_;  ///< counted when they are restored
  IdVector<pipeline::SlotId, std::optional<LocalCopy>> copies_;
};

}  // namespace faultline::flink
