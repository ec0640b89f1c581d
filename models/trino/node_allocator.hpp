#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "models/scheduling/job_scheduler.hpp"
#include "models/scheduling/resource_pool.hpp"
#include "models/task/node_quota.hpp"
#include "sim/core/units.hpp"
#include "sim/scenario/cluster.hpp"

namespace faultline::trino {

/// A position in the order in which queries are served.
enum class Turn : std::uint64_t {};

/// Assigns each task to the listed worker with the most unreserved memory (BinPackingNodeAllocatorService).
class NodeAllocator {
 public:
  NodeAllocator(const Cluster& cluster, Bytes capacity, Bytes min_reservation)
      : min_reservation_(std::min(min_reservation, capacity)) {
    for (const NodeId node : cluster.get_machines()) memory_.add_worker(node, capacity);
  }

  /// Returns a turn that follows all earlier ones.
  Turn allocate_turn() { return Turn{turn_count_++}; }
  /// Moves a query within the queue. An unset turn means that it is not queued.
  void move_query(SubmissionId submission, std::optional<Turn> from, std::optional<Turn> to) {
    if (from) queue_.erase(*from);
    if (to) queue_.emplace(*to, submission);
  }
  /// The first query in the queue, unless no worker can accept another task in this round.
  std::optional<SubmissionId> select_query() const {
    const auto& offers = memory_.get_offers();
    if (queue_.empty() || offers.empty() || !has_free_memory(offers.begin()->worker, min_reservation_))
      return std::nullopt;
    return queue_.begin()->second;
  }

  /// Must not be called during a round.
  void set_listed(NodeId node, bool listed) { memory_.set_usable(node, listed); }

  /// If `memory` does not fit, the best worker accepts no other task in this round, so that it drains.
  std::optional<NodeId> reserve_memory(Bytes memory, const task::NodeQuota& quota) {
    const auto& offers = memory_.get_offers();
    const auto best =
        std::ranges::find_if(offers, [&](const auto& offer) { return quota.is_allowed(offer.worker); });
    if (best == offers.end()) return std::nullopt;
    const NodeId node = best->worker;
    if (has_free_memory(node, memory)) {
      adjust_reserved_memory(node, memory);
      return node;
    }
    memory_.set_usable(node, false);
    draining_.push_back(node);
    return std::nullopt;
  }
  void end_round() {
    for (const NodeId node : std::exchange(draining_, {})) memory_.set_usable(node, true);
  }
  // The reservation breaks ties, because subtracting it from the capacity rounds small differences away.
  void adjust_reserved_memory(NodeId node, Bytes memory) {
    memory_.update_usage(node, memory, memory_[node].used + memory);
  }

 private:
  bool has_free_memory(NodeId node, Bytes memory) const {
    return memory_[node].used + memory <= memory_[node].capacity + Bytes{1};
  }

  Bytes min_reservation_;
  std::uint64_t turn_count_ = 0;
  std::map<Turn, SubmissionId> queue_;
  ResourcePool<NodeId, Bytes, Bytes> memory_;
  std::vector<NodeId> draining_;
};

}  // namespace faultline::trino
