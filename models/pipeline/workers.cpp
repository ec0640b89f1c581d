#include "models/pipeline/workers.hpp"

#include <ranges>
#include <utility>

namespace faultline::pipeline {

WorkerRegistry::WorkerRegistry(World& world, const Rules& rules, Callback on_slot_freed)
    : world_(world),
      rules_(rules),
      on_slot_freed_(std::move(on_slot_freed)),
      detector_(world, ProcessRole::worker,
                {.get_deadline =
                     [this, &rules](WorkerId worker, ConnectionResult result) {
                       return rules.deadline(result, std::exchange(get_process(worker).last_result, result));
                     },
                 .on_joined = [this](WorkerId worker) { handle_registration(worker); },
                 .on_lost = [this](WorkerId worker) { handle_worker_loss(worker); },
                 .on_resumed =
                     [this](WorkerId worker) {
                       get_process(worker).last_result.reset();
                       get_process(worker).notify_leases();
                     },
                 .silence_rule = rules.reasons.silence,
                 .refusal_rule = rules.reasons.refusal}),
      subscription_(world.get_hosts(), [this](NodeId host, const HostState& before) {
        for (const WorkerId worker : pool_.get_workers(host))
          get_process(worker).dispatch_host_change(before);
      }) {}

bool WorkerRegistry::is_refusing(WorkerId worker) const {
  return !is_alive(worker) &&
         world_.get_hosts().probe_endpoint(world_.cluster().get_master(), {get_node(worker)}) !=
             ConnectionResult::unreachable;
}

void WorkerRegistry::set_blocked(NodeId node, bool blocked) {
  if (blocked) {
    blocked_nodes_.insert(node);
  } else {
    blocked_nodes_.erase(node);
  }
  for (const WorkerId worker : pool_.get_workers(node)) pool_.set_blocked(worker, blocked);
  on_slot_freed_();
}

void WorkerRegistry::handle_registration(WorkerId worker) {
  const NodeId node = get_node(worker);
  processes_.emplace_back(world_, node);
  while (rules_.detects_restarts && !pool_.get_workers(node).empty())
    detector_.expire_worker(pool_.get_workers(node).front(), {"a new process registered on its node"});
  pool_.add_worker(worker, node, rules_.slots_per_node);
  pool_.set_blocked(worker, blocked_nodes_.contains(node));
  std::erase(excluded_nodes_, node);
  on_slot_freed_();
}

void WorkerRegistry::handle_worker_loss(WorkerId worker) {
  pool_.remove_worker(worker, get_node(worker));
  if (rules_.excludes_lost_nodes && pool_.get_workers(get_node(worker)).empty())
    excluded_nodes_.push_back(get_node(worker));
  for (const auto& [lease, slot] : std::exchange(get_process(worker).allocations, {})) {
    lease->vacate_slot(slot);
    lease->callbacks_.on_loss(slot);
  }
  // A job that was waiting for more slots may now be admitted on the smaller cluster.
  on_slot_freed_();
}

void OperatorWorker::notify_leases() const {
  for (const auto& [lease, slot] : allocations) lease->callbacks_.on_change(slot);
}

std::optional<SlotPool::WorkerLimit> SlotLease::get_worker_limit() const {
  if (!max_nodes_) return std::nullopt;
  SlotPool::WorkerLimit cap{*max_nodes_};
  for (const std::optional<WorkerId>& worker : slots_) {
    if (worker) cap.used.insert(*worker);
  }
  return cap;
}

IdVector<SlotId, NodeId> SlotLease::get_nodes() const {
  IdVector<SlotId, NodeId> nodes;
  for (const std::optional<WorkerId>& worker : slots_) nodes.add(workers_.get_node(worker.value()));
  return nodes;
}

void SlotLease::occupy_slot(SlotId slot, WorkerId worker) {
  slots_[slot] = worker;
  ++held_count_;
  workers_.get_process(worker).allocations.emplace_back(this, slot);
}

WorkerId SlotLease::vacate_slot(SlotId slot) {
  const WorkerId worker = *std::exchange(slots_[slot], std::nullopt);
  --held_count_;
  std::erase(workers_.get_process(worker).allocations, std::pair{this, slot});
  return worker;
}

void SlotLease::fill_slots(std::span<const SlotId> vacant, std::span<const std::vector<NodeId>> preferred) {
  if (vacant.empty()) return;
  const std::vector<WorkerId> acquired =
      workers_.pool_.acquire_slots(static_cast<int>(vacant.size()), get_worker_limit(), preferred);
  for (const auto [slot, worker] : std::views::zip(vacant, acquired)) occupy_slot(slot, worker);
}

void SlotLease::acquire_slots(int count, std::span<const std::vector<NodeId>> preferred) {
  const std::vector<WorkerId> acquired =
      workers_.pool_.acquire_slots(count - held_count_, get_worker_limit(), preferred);
  std::vector<WorkerId> slot_workers;
  for (const SlotId slot : slots_.get_ids()) {
    if (slots_[slot]) slot_workers.push_back(vacate_slot(slot));
  }
  slot_workers.append_range(acquired);
  slots_.clear();
  for (const WorkerId worker : slot_workers) occupy_slot(slots_.add(std::nullopt), worker);
}

void SlotLease::release_slot(SlotId slot) {
  if (!slots_[slot]) return;
  workers_.pool_.release_slot(vacate_slot(slot));
  workers_.on_slot_freed_();
}

void SlotLease::clear() {
  for (const SlotId slot : slots_.get_ids()) release_slot(slot);
  slots_.clear();
}

}  // namespace faultline::pipeline
