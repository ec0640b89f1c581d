#include "models/dataflow/split_assignment.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <utility>

namespace faultline::pipeline {
namespace {

template <class T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

/// A slot's priority for receiving the next task.
struct SlotPriority {
  Seconds free_time;
  int node_rank;          ///< the number of the job's slots that precede it on its node
  bool deferred = false;  ///< it found no local task, and yields to slots that are free at the same time
  SlotId slot;
  auto operator<=>(const SlotPriority&) const = default;
};

class SplitAssigner {
 public:
  SplitAssigner(std::span<const Split> splits, const IdVector<SlotId, NodeId>& slots,
                const TaskTimeModel& get_time)
      : splits_(splits), slots_(slots), get_time_(get_time) {
    IdVector<SlotId, Seconds> free_times(slots.size());
    for (int task = static_cast<int>(splits.size()) - 1; task >= 0; --task) {
      pending_.push_back(task);
      for (const NodeId node : splits[task].locations) local_tasks_[node].push_back(task);
      if (const std::optional<SlotId> slot = splits[task].pinned)
        free_times[*slot] += assign_task(task, *slot);
    }
    std::unordered_map<NodeId, int> node_ranks;
    for (const SlotId slot : slots.get_ids())
      slot_queue_.push({free_times[slot], node_ranks[slots[slot]]++, local_tasks_.empty(), slot});
  }

  SplitAssignment assign_all_splits() {
    while (const std::optional<int> next = find_unassigned_split(pending_)) {
      SlotPriority priority = slot_queue_.top();
      slot_queue_.pop();
      const auto entry = local_tasks_.find(slots_[priority.slot]);
      const std::optional<int> local =
          entry == local_tasks_.end() ? std::nullopt : find_unassigned_split(entry->second);
      if (local || priority.deferred) priority.free_time += assign_task(local.value_or(*next), priority.slot);
      priority.deferred = local_tasks_.empty() || (!local && !priority.deferred);
      slot_queue_.push(priority);
    }
    return std::move(assignment_);
  }

 private:
  /// Returns the time for which `task` occupies `slot`.
  Seconds assign_task(int task, SlotId slot) {
    assigned_[task] = true;
    assignment_[slot].push_back(task);
    return get_time_(task, slots_[slot]);
  }

  std::optional<int> find_unassigned_split(std::vector<int>& stack) const {
    while (!stack.empty() && assigned_[stack.back()]) stack.pop_back();
    return stack.empty() ? std::nullopt : std::optional{stack.back()};
  }

  std::span<const Split> splits_;
  const IdVector<SlotId, NodeId>& slots_;
  const TaskTimeModel& get_time_;
  SplitAssignment assignment_ = SplitAssignment(slots_.size());
  std::vector<bool> assigned_ = std::vector<bool>(splits_.size());
  // Stacks of tasks, with the lowest index on top.
  std::vector<int> pending_;
  std::unordered_map<NodeId, std::vector<int>> local_tasks_;
  MinHeap<SlotPriority> slot_queue_;
};

}  // namespace

SplitAssignment assign_splits(std::span<const Split> splits, const IdVector<SlotId, NodeId>& slots,
                              const TaskTimeModel& get_time) {
  return SplitAssigner(splits, slots, get_time).assign_all_splits();
}

Seconds compute_makespan(std::span<const Seconds> durations, int slot_count) {
  MinHeap<Seconds> free_times({}, std::vector<Seconds>(std::min<std::size_t>(durations.size(), slot_count)));
  Seconds makespan;
  for (const Seconds duration : durations) {
    const Seconds end = free_times.top() + duration;
    free_times.pop();
    free_times.push(end);
    makespan = std::max(makespan, end);
  }
  return makespan;
}

}  // namespace faultline::pipeline
