#include "models/mpi/checkpointer.hpp"

#include <algorithm>
#include <utility>

#include "models/runtime/copy_cost.hpp"

namespace faultline::mpi {
namespace {

using pipeline::SlotId;

/// With one pipeline, the ranks' state sizes keep their proportions. Other jobs would add traffic.
bool can_replay_timing(const pipeline::Dataflow& dataflow) {
  return dataflow.get_plan().pipelines.size() == 1 && dataflow.get_world().get_workload().jobs.size() == 1 &&
         dataflow.get_world().cluster().transfers == TransferMode::merged;
}

Bytes compute_state_size(const pipeline::InstanceState& state, const pipeline::ProgressSnapshot& snapshot,
                         StateSize kind) {
  const Bytes current_size = state.compute_size(snapshot);
  return kind == StateSize::whole && current_size.is_positive() ? state.initial + state.growth : current_size;
}

/// A rank that died at the barrier never writes its file. The job is about to abort.
bool has_lost_rank(const pipeline::Execution& execution) {
  return std::ranges::any_of(execution.get_groups(), [](const pipeline::OperatorGroup& group) {
    return group.is_stalled() && !group.is_running();
  });
}

}  // namespace

Seconds compute_fixed_cost(const Config& config, const Cluster& cluster) {
  return config.checkpoint_overhead + cluster.storage.latency;
}

Checkpointer::Checkpointer(const Config& config, pipeline::Execution& execution, RestartFiles& files,
                           Callbacks callbacks)
    : config_(config),
      execution_(execution),
      files_(files),
      callbacks_(std::move(callbacks)),
      barrier_step_(execution.get_dataflow().get_file_system(), can_replay_timing(execution.get_dataflow()),
                    {[this] { return make_barrier_demand(compute_fixed_cost(config_, world_.cluster())); },
                     [this](Operation* /*operation*/) { start_write(); }, callbacks_.on_failure}),
      write_step_(execution.get_dataflow().get_file_system(), can_replay_timing(execution.get_dataflow()),
                  {[this] { return make_write_demand(); },
                   [this](Operation* operation) { commit_checkpoint(operation); }, callbacks_.on_failure}),
      subscription_(world_.get_hosts(), [this](NodeId host, const HostState& /*before*/) {
        const Cluster& cluster = world_.cluster();
        if (!cluster.is_machine(host) || cluster.storage.kind == StorageKind::dfs) invalidate_timing();
      }) {}

IdVector<SlotId, Bytes> Checkpointer::compute_rank_sizes(const pipeline::ProgressSnapshot& snapshot) const {
  IdVector<SlotId, Bytes> sizes(execution_.get_layout().by_slot.size());
  for (const pipeline::InstanceState& state : execution_.get_layout().regions.front().state)
    sizes[state.slot] += compute_state_size(state, snapshot, config_.state_size);
  return sizes;
}

OperationSpec Checkpointer::make_barrier_demand(Seconds min_duration) const {
  OperationSpec demand{Load{world_.cluster()}};
  const auto is_unfinished = [this](pipeline::OperatorGroupId group) { return snapshot_[group] < 1; };
  for (const pipeline::Layout::RegionSlot& region_slot : execution_.get_layout().region_slots) {
    if (std::ranges::any_of(region_slot.groups, is_unfinished))
      demand.load.add_endpoint({execution_.get_node(region_slot.slot)});
  }
  demand.load.set_min_duration(min_duration);
  return demand;
}

OperationSpec Checkpointer::make_write_demand() const {
  OperationSpec demand = make_barrier_demand(0_s);
  demand.load.add_endpoint({world_.cluster().get_store(), ProcessRole::datanode});
  const IdVector<SlotId, Bytes> sizes = compute_rank_sizes(snapshot_);
  for (const SlotId rank : sizes.get_ids()) {
    demand.writes.push_back({execution_.get_node(rank), sizes[rank], static_cast<int>(sizes.size())});
    demand.load.add_copy_compute(execution_.get_node(rank),
                                 compute_copy_work(config_.copy_time, sizes[rank]));
  }
  execution_.exclude_lost_nodes(demand);
  return demand;
}

void Checkpointer::start_checkpoint() {
  execution_.set_paused(true);
  snapshot_ = execution_.capture_progress();
  phase_ = Phase::synchronizing;
  barrier_step_.start(1);
}

void Checkpointer::start_write() {
  if (has_lost_rank(execution_)) return;
  phase_ = Phase::writing;
  size_ = {};
  for (const pipeline::InstanceState& state : execution_.get_layout().regions.front().state)
    size_ += compute_state_size(state, snapshot_, config_.state_size);
  write_step_.start(size_.is_positive() ? size_.value() : 1);
}

// A replayed checkpoint reuses the files of the last simulated one.
void Checkpointer::commit_checkpoint(Operation* operation) {
  if (has_lost_rank(execution_)) return;
  if (operation && size_.is_positive()) {
    files_.resize(execution_.get_layout().by_slot.size());
    for (const SlotId rank : files_.get_ids()) {
      if (File file = operation->take_output(to_index(rank)); file.size().is_positive())
        files_[rank] = std::move(file);
    }
  }
  if (size_.is_positive())
    world_.record_event(event::RecoveryDataWritten{execution_.get_dataflow().get_id(), size_});
  world_.increment_counter(Counter::checkpoints);
  execution_.save_progress(snapshot_);
  execution_.set_paused(false);
  phase_ = Phase::idle;
  callbacks_.on_saved();
}

void Checkpointer::cancel() {
  if (!is_busy()) return;
  const Bytes written = phase_ == Phase::writing ? size_ * write_step_.get_progress() : Bytes{};
  if (written.is_positive())
    world_.record_event(event::RecoveryDataWritten{execution_.get_dataflow().get_id(), written});
  world_.increment_counter(Counter::failed_checkpoints);
  barrier_step_.cancel();
  write_step_.cancel();
  execution_.set_paused(false);
  phase_ = Phase::idle;
}

void Checkpointer::invalidate_timing() {
  barrier_step_.invalidate_timing();
  write_step_.invalidate_timing();
}

std::optional<OperationSpec> Checkpointer::make_restore_demand() const {
  if (files_.empty()) return std::nullopt;
  OperationSpec demand{Load{world_.cluster()}};
  const IdVector<SlotId, Bytes> sizes = compute_rank_sizes(execution_.get_saved_progress());
  for (const SlotId rank : sizes.get_ids()) {
    const File& file = files_[static_cast<SlotId>(to_index(rank) % files_.size())];
    if (!sizes[rank].is_positive()) continue;
    add_file_reads(file, sizes[rank], execution_.get_node(rank), demand.reads);
    demand.load.add_copy_compute(execution_.get_node(rank),
                                 compute_copy_work(config_.copy_time, sizes[rank]));
  }
  execution_.exclude_lost_nodes(demand);
  return demand;
}

}  // namespace faultline::mpi
