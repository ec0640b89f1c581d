#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "models/dataflow/dataflow.hpp"
#include "models/pipeline/batch/lineage.hpp"
#include "models/pipeline/workers.hpp"

namespace faultline::pipeline {

/// A region and the slots assigned to it.
struct RegionAssignment {
  RegionId region;
  std::vector<SlotId> slots;
  IdVector<ChainId, SplitAssignment> assignments;  ///< by index in `slots`
};

/// Assigns ready regions to slots. A free slot takes the next task, and prefers one whose input its node
/// holds. Shared slots get their tasks in advance from assign_splits(); with work stealing enabled, an idle
/// slot also takes tasks from other slots. A task with in-memory state is pinned to its slot.
class Dispatcher {
 public:
  /// With `shares_slots`, a slot runs one task of each stage at a time; otherwise one task in total.
  Dispatcher(const Dataflow& dataflow, const Lineage& lineage, const WorkerRegistry& workers,
             const SlotLease& lease, bool shares_slots);

  /// The region must be ready.
  void enqueue_region(RegionId region);
  /// The caller must start the returned region.
  std::optional<RegionAssignment> assign_next_region();
  /// `region` no longer occupies `slots`.
  void vacate_slots(RegionId region, std::span<const SlotId> slots);
  /// `region` has failed on `node`, and is retried on another node if one is free.
  void avoid_node(RegionId region, NodeId node) { regions_[region].avoided_node = node; }
  void enable_work_stealing();
  bool is_work_stealing() const { return work_stealing_; }

  /// The lease has acquired, lost or released `slot`, or a region in it now waits for input.
  void handle_slot_change(SlotId slot);
  /// The slot in which a task runs, or last ran.
  std::optional<SlotId> get_slot(Partition partition) const {
    return task_slots_[plan_.stages[partition.stage].chain][partition.task];
  }
  const std::vector<RegionId>& get_running_regions(SlotId slot) const { return slots_[slot].running; }
  bool is_idle(SlotId slot) const { return slots_[slot].running.empty() && slots_[slot].queue.empty(); }
  int count_queued_regions() const { return queued_count_; }

 private:
  /// A task's queue priority: continuations of an earlier step first, then by index.
  struct QueueKey {
    bool movable;
    PipelineId pipeline;
    RegionId region;
    auto operator<=>(const QueueKey&) const = default;
  };
  struct Slot {
    std::set<QueueKey> queue{};
    std::vector<RegionId> running{};
  };
  struct Region {
    std::optional<QueueKey> key{};  ///< set while it is queued
    std::optional<SlotId> queue{};
    std::optional<NodeId> avoided_node{};
  };

  NodeId get_node(SlotId slot) const { return workers_.get_node(lease_[slot].value()); }
  bool is_held(std::optional<SlotId> slot) const { return slot && lease_[*slot]; }
  ChainId get_chain(RegionId region) const {
    return plan_.stages[plan_.steps[plan_.pipelines[lineage_.get_pipeline(region)].steps.front()].stage]
        .chain;
  }
  bool is_pinned(ChainId chain, int task) const;
  bool is_pinned(RegionId region) const;
  std::optional<SlotId> find_input_slot(ChainId chain, int task) const;
  void assign_chain(ChainId chain);
  void dequeue_region(RegionId region);
  bool is_free(SlotId slot) const;
  bool has_capacity(SlotId slot, PipelineId pipeline) const;

  std::optional<RegionAssignment> assign_wide_region();
  std::optional<RegionAssignment> assign_local_region(SlotId slot);
  std::optional<RegionAssignment> assign_node_local_region(SlotId slot);
  std::optional<RegionAssignment> assign_shared_region();
  RegionAssignment assign_region(RegionId region, SlotId slot);
  RegionAssignment occupy_slots(RegionAssignment assignment);

  const Dataflow& dataflow_;
  const Plan& plan_ = dataflow_.get_plan();
  const Lineage& lineage_;
  const WorkerRegistry& workers_;
  const SlotLease& lease_;
  bool shares_slots_;
  bool work_stealing_ = false;
  IdVector<ChainId, std::vector<std::optional<SlotId>>> task_slots_;
  IdVector<ChainId, bool> assigned_;
  IdVector<RegionId, Region> regions_;
  IdVector<SlotId, Slot> slots_;
  std::set<RegionId> wide_;
  std::set<QueueKey> shared_;
  /// Without shared slots: the movable tasks whose input each node holds. Stale entries are removed on use.
  std::map<NodeId, std::set<QueueKey>> by_input_node_;
  bool has_new_local_tasks_ = false;
  std::set<SlotId> free_;
  std::set<SlotId> dirty_slots_;  ///< slots that may be able to start a queued task
  int queued_count_ = 0;
};

}  // namespace faultline::pipeline
