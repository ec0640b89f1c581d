#pragma once

#include <algorithm>
#include <vector>

#include "models/scheduling/resource_pool.hpp"

// The rules of Storm's DefaultScheduler and EvenScheduler.
namespace faultline::storm {

using SlotPool = ResourcePool<NodeId>;

/// Up to `count` free slots, round-robin over the nodes in descending order of free slots.
inline std::vector<NodeId> select_slots(const SlotPool& slots, int count) {
  std::vector<NodeId> selected;
  for (int pass = 0; std::ssize(selected) < std::min(count, slots.get_total_free()); ++pass) {
    for (const SlotPool::Offer& offer : slots.get_offers()) {
      if (offer.get_free_amount() > pass && std::ssize(selected) < count) selected.push_back(offer.worker);
    }
  }
  return selected;
}

/// Flags the live workers whose `sizes` do not fit an even distribution of `executor_count` executors over
/// `worker_count` workers. They are shut down although they are healthy.
inline std::vector<bool> find_uneven_workers(const std::vector<int>& sizes, int executor_count,
                                             int worker_count) {
  int larger_count = executor_count % worker_count;
  int smaller_count = worker_count - larger_count;
  std::vector<bool> uneven;
  uneven.reserve(sizes.size());
  for (const int size : sizes) {
    const int excess = size - executor_count / worker_count;
    const bool fits = (excess == 0 && smaller_count-- > 0) || (excess == 1 && larger_count-- > 0);
    uneven.push_back(!fits);
  }
  return uneven;
}

}  // namespace faultline::storm
