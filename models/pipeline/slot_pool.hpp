#pragma once

#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "models/runtime/failure_detector.hpp"
#include "models/scheduling/resource_pool.hpp"

namespace faultline::pipeline {

/// The registered workers and their free slot counts.
class SlotPool {
 public:
  /// The maximum number of workers that one job may use, and the workers that it already uses.
  struct WorkerLimit {
    int max_workers;
    std::set<WorkerId> used{};
  };

  void add_worker(WorkerId worker, NodeId node, int slots);
  void remove_worker(WorkerId worker, NodeId node);
  std::span<const WorkerId> get_workers(NodeId node) const;
  int count_workers() const { return slots_.count_usable_workers(); }
  /// A blocked worker keeps its allocated slots, but is not counted and offers no free slots.
  void set_blocked(WorkerId worker, bool blocked) { slots_.set_usable(worker, !blocked); }

  int count_available_slots(const std::optional<WorkerLimit>& cap) const;
  /// Acquires up to `count` slots from the workers with the most free slots. Slot i is on one of
  /// `preferred[i]` if that keeps the job evenly spread.
  std::vector<WorkerId> acquire_slots(int count, std::optional<WorkerLimit> cap,
                                      std::span<const std::vector<NodeId>> preferred = {});
  void release_slot(WorkerId worker) { slots_.update_usage(worker, -1); }

 private:
  WorkerId select_worker(std::span<const NodeId> preferred, const std::set<WorkerId>& used,
                         bool capped) const;

  ResourcePool<WorkerId> slots_;
  std::unordered_map<NodeId, std::vector<WorkerId>> by_node_;
};

}  // namespace faultline::pipeline
