#include "models/flink/state_store.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "models/flink/state_transfer.hpp"

namespace faultline::flink {

using pipeline::InstanceState;
using pipeline::Layout;
using pipeline::SlotId;

// Rescaling redistributes the keys, which invalidates local copies and the base of a stream's increments.
// Otherwise each worker's slots are assigned the tasks of which it has local copies.
void StateStore::attach_execution(const pipeline::Execution& execution) {
  execution_ = &execution;
  for (const auto& [group, records] : std::exchange(overcounted_, {}))
    stream_runtime_->add_overcounted_records(records);
  const std::size_t slots = execution.get_layout().by_slot.size();
  std::multimap<WorkerId, LocalCopy> previous_copies;
  if (copies_.size() == slots) {
    for (const std::optional<LocalCopy>& copy : copies_) {
      if (copy) previous_copies.emplace(copy->worker, *copy);
    }
  } else if (stream_runtime_ != nullptr) {
    has_base_ = false;
  }
  copies_.assign(slots, std::nullopt);
  for (const SlotId slot : copies_.get_ids()) {
    if (auto found = previous_copies.extract(lease_[slot].value())) copies_[slot] = found.mapped();
  }
  redistribute_state();
}

void StateStore::create_initial_checkpoint() {
  CheckpointData snapshot;
  snapshot.state.shares = compute_upload_shares(execution_->get_saved_progress());
  const std::map<NodeId, Bytes> sizes = snapshot.state.compute_file_sizes();
  for (const auto& [node, size] : sizes)
    snapshot.state.files[node] =
        execution_->get_dataflow().get_file_system().create_file(node, size, static_cast<int>(sizes.size()));
  add_checkpoint(std::move(snapshot));
  stream_runtime_->mark_initial_checkpoint();
}

StateShare StateStore::make_share(const InstanceState& instance_state, Bytes bytes) const {
  return {{instance_state.stage, instance_state.slot}, execution_->get_node(instance_state.slot), bytes};
}

std::map<SubtaskKey, NodeId> StateStore::find_unfinished_instances(const Layout::Region& region) const {
  std::map<SubtaskKey, NodeId> unfinished;
  for (const pipeline::OperatorGroupId group : region.groups) {
    if (execution_->get_saved_progress()[group] >= 1) continue;
    for (const pipeline::StepInstances& instances : execution_->get_layout().groups[group].steps) {
      const StageId stage = execution_->get_dataflow().get_step(instances.step).stage;
      for (const pipeline::Operator& instance : instances.operators)
        unfinished[{stage, instance.slot}] = execution_->get_node(instance.slot);
    }
  }
  return unfinished;
}

// State is distributed in proportion to each new instance's size, and a stage's buffers equally.
void StateStore::redistribute_state() {
  std::vector<StateShare> state;
  std::vector<StateShare> buffers;
  for (const Layout::Region& region : execution_->get_layout().regions) {
    for (const InstanceState& instance_state : region.state) {
      if (const Bytes size = instance_state.compute_size(execution_->get_saved_progress());
          size.is_positive())
        state.push_back(make_share(instance_state, size));
    }
    if (buffers_.empty()) continue;
    for (const auto& [instance, node] : find_unfinished_instances(region))
      buffers.push_back({instance, node, Bytes{1}});
  }
  state_.redistribute_state(state);
  buffers_.redistribute_state(buffers);
}

Bytes StateStore::compute_state_change(const InstanceState& instance_state,
                                       const pipeline::ProgressSnapshot& progress) const {
  const Bytes size = instance_state.compute_size(progress);
  if (stream_runtime_ == nullptr) return size - instance_state.compute_size(execution_->get_saved_progress());
  const Stage& stage = execution_->get_dataflow().get_job().stages[instance_state.stage];
  const streaming::StreamPartition& partition = stream_runtime_->get_partition(instance_state.filled_by);
  const Fraction read = partition.to_position(progress[instance_state.filled_by]) -
                        partition.to_position(execution_->get_saved_progress()[instance_state.filled_by]);
  return read > 0 ? size * std::min(1.0, stage.stream.value().state_change * read / stage.state) : Bytes{};
}

std::vector<StateShare> StateStore::compute_upload_shares(const pipeline::ProgressSnapshot& progress) const {
  std::vector<StateShare> shares;
  for (const Layout::Region& region : execution_->get_layout().regions) {
    for (const InstanceState& instance_state : region.state) {
      const Bytes size = needs_full_upload() ? instance_state.compute_size(progress)
                                             : compute_state_change(instance_state, progress);
      if (size.is_positive()) shares.push_back(make_share(instance_state, size));
    }
  }
  return shares;
}

std::optional<StateStore::LocalCopy> StateStore::make_local_copy(SlotId slot) const {
  const std::optional<WorkerId> worker = lease_[slot];
  if (!worker) return std::nullopt;
  return LocalCopy{*worker, get_world().get_hosts()[execution_->get_node(slot)].disk_generation};
}

// Compaction keeps a stream's live files at the size of its state, so its last full upload represents them.
void StateStore::add_checkpoint(CheckpointData snapshot) {
  if (snapshot.is_full) {
    state_ = {};
    state_.add(std::move(snapshot.state));
  } else if (stream_runtime_ == nullptr) {
    state_.add(std::move(snapshot.state));
    for (const Layout::Region& region : execution_->get_layout().regions) {
      for (const InstanceState& item : region.state)
        if (!item.compute_size(snapshot.progress).is_positive())
          state_.remove_instance({item.stage, item.slot});
    }
  }
  has_base_ = true;
  buffers_ = {};
  buffers_.add(std::move(snapshot.buffers));
  overcounted_ = std::move(snapshot.overcounted);
  if (!config_.has_local_backup()) return;
  for (const SlotId slot : copies_.get_ids()) copies_[slot] = make_local_copy(slot);
}

std::optional<OperationSpec> StateStore::restore_region(pipeline::RegionId id) {
  const Layout::Region& region = execution_->get_layout().regions[id];
  for (const pipeline::OperatorGroupId group : region.groups) {
    if (const auto found = overcounted_.extract(group))
      stream_runtime_->add_overcounted_records(found.mapped());
  }
  if (state_.empty() && buffers_.empty()) return std::nullopt;

  OperationSpec demand{Load{get_world().cluster()}};
  const StateTransferCost cost{config_, get_world().cluster()};
  for (const InstanceState& instance_state : region.state) {
    const Bytes size = instance_state.compute_size(execution_->get_saved_progress());
    if (!size.is_positive()) continue;
    const NodeId node = execution_->get_node(instance_state.slot);
    const std::optional<LocalCopy>& copy = copies_[instance_state.slot];
    const bool is_local = config_.local_recovery && copy && copy == make_local_copy(instance_state.slot);
    if (!is_local) state_.add_reads(make_share(instance_state, size), demand.reads);
    // RocksDB links to a local incremental copy, and writes anything else to its disk.
    if (is_local && config_.is_incremental()) continue;
    demand.load.add_disk_io({node}, size * ((is_local ? 1 : 0) + (config_.is_rocksdb() ? 1 : 0)));
    cost.add_restore(demand.load, node, size, is_local);
  }
  if (buffers_.empty()) return demand;
  const std::size_t state_read_count = demand.reads.size();
  for (const auto& [instance, node] : find_unfinished_instances(region))
    buffers_.add_reads({instance, node, Bytes::make_unlimited()}, demand.reads);
  for (const ReadRequest& read : std::span{demand.reads}.subspan(state_read_count))
    cost.add_buffers(demand.load, read.reader, read.extent.bytes);
  return demand;
}

}  // namespace faultline::flink
