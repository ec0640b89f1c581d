#include "models/pipeline/slot_pool.hpp"

#include <utility>

namespace faultline::pipeline {

void SlotPool::add_worker(WorkerId worker, NodeId node, int slots) {
  slots_.add_worker(worker, slots);
  by_node_[node].push_back(worker);
}

void SlotPool::remove_worker(WorkerId worker, NodeId node) {
  slots_.remove_worker(worker);
  std::erase(by_node_[node], worker);
}

std::span<const WorkerId> SlotPool::get_workers(NodeId node) const {
  const auto found = by_node_.find(node);
  return found == by_node_.end() ? std::span<const WorkerId>{} : found->second;
}

int SlotPool::count_available_slots(const std::optional<WorkerLimit>& cap) const {
  if (!cap) return slots_.get_total_free();
  int slots = 0;
  for (const WorkerId worker : cap->used) slots += slots_.get_free_amount(worker);
  int remaining = cap->max_workers - static_cast<int>(cap->used.size());
  for (const auto& offer : slots_.get_offers()) {
    if (cap->used.contains(offer.worker)) continue;
    if (remaining-- <= 0) break;
    slots += offer.get_free_amount();
  }
  return slots;
}

// A capped job must get the least loaded workers, or it would get fewer slots than count_available_slots().
WorkerId SlotPool::select_worker(std::span<const NodeId> preferred, const std::set<WorkerId>& used,
                                 bool capped) const {
  const auto least_loaded = *slots_.get_offers().begin();
  std::optional<WorkerId> best;
  for (const NodeId node : preferred) {
    for (const WorkerId worker : get_workers(node)) {
      const int free = slots_.get_free_amount(worker);
      const bool fits =
          free == least_loaded.get_free_amount() || (!capped && free > 0 && !used.contains(worker));
      if (fits && (!best || free > slots_.get_free_amount(*best))) best = worker;
    }
  }
  return best.value_or(least_loaded.worker);
}

std::vector<WorkerId> SlotPool::acquire_slots(int count, std::optional<WorkerLimit> cap,
                                              std::span<const std::vector<NodeId>> preferred) {
  const bool capped = cap.has_value();
  WorkerLimit limit = std::move(cap).value_or(WorkerLimit{unlimited_count});
  std::vector<WorkerId> acquired;
  while (std::cmp_less(acquired.size(), count) && slots_.get_total_free() > 0 &&
         std::cmp_less(limit.used.size(), limit.max_workers)) {
    const std::size_t next = acquired.size();
    acquired.push_back(select_worker(next < preferred.size() ? preferred[next] : std::span<const NodeId>{},
                                     limit.used, capped));
    limit.used.insert(acquired.back());
    slots_.update_usage(acquired.back(), +1);
  }
  if (!capped) return acquired;

  const auto get_key = [this](WorkerId worker) { return std::pair{-slots_.get_free_amount(worker), worker}; };
  std::set<std::pair<int, WorkerId>> used_keys;
  for (const WorkerId worker : limit.used) used_keys.insert(get_key(worker));
  while (std::cmp_less(acquired.size(), count) && !used_keys.empty() && used_keys.begin()->first < 0) {
    acquired.push_back(used_keys.extract(used_keys.begin()).value().second);
    slots_.update_usage(acquired.back(), +1);
    used_keys.insert(get_key(acquired.back()));
  }
  return acquired;
}

}  // namespace faultline::pipeline
