#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "models/dataflow/dataflow.hpp"

namespace faultline::pipeline {

enum class OperatorGroupId : std::int32_t {};
enum class RegionSlotId : std::int32_t {};

/// The progress of each operator group.
using ProgressSnapshot = IdVector<OperatorGroupId, Fraction>;

/// One operator instance in one step, with its remaining work when the layout was made.
struct Operator {
  SlotId slot;
  Work work;
  Fraction share;  ///< of the stage's bytes
};

/// The instances of one step within an operator group.
struct StepInstances {
  StepId step;
  std::vector<Operator> operators;
};

/// The operator state of one instance.
struct InstanceState {
  StageId stage;
  SlotId slot;
  OperatorGroupId filled_by;
  std::vector<OperatorGroupId> needed_by;
  Bytes initial;
  Bytes growth;

  Bytes compute_size(const ProgressSnapshot& snapshot) const;
};

/// A job's remaining work, assigned to a set of slots.
class Layout {
 public:
  /// Instances that share one progress value: a whole wide pipeline, or one slot's part of a narrow one.
  struct OperatorGroup {
    PipelineId pipeline;
    RegionId region;
    std::vector<StepInstances> steps{};  ///< producers first
    std::vector<RegionSlotId> region_slots{};
    std::vector<OperatorGroupId> successors{};
    int predecessor_count = 0;
    ResourceUsage usage{};
    bool empty = true;  ///< it had no remaining work
  };

  /// Instances that are deployed and fail together, because edges connect them.
  struct Region {
    bool wide;
    std::vector<OperatorGroupId> groups{};
    std::vector<RegionSlotId> region_slots{};
    std::vector<InstanceState> state{};
  };

  /// A region's instances in one slot.
  struct RegionSlot {
    RegionId region;
    SlotId slot;
    std::vector<OperatorGroupId> groups{};
    bool stateful = false;
  };

  Layout(const Dataflow& dataflow, const IdVector<SlotId, NodeId>& nodes);
  /// A layout of one operator group of `pipeline`, with given `assignments` and no state tracking.
  Layout(const Dataflow& dataflow, PipelineId pipeline, IdVector<ChainId, SplitAssignment> assignments,
         std::size_t slots);

  std::span<const int> get_tasks(StageId stage, SlotId slot) const {
    return assignments_[plan_.stages[stage].chain][slot];
  }
  /// The bytes that `consumer` receives from `channel`.
  Bytes compute_input_bytes(const OperatorGroup& group, const Channel& channel,
                            const Operator& consumer) const;
  /// The bytes of stored results that `group` writes.
  Bytes compute_stored_bytes(const OperatorGroup& group) const;
  static const StepInstances& find_instances(const OperatorGroup& group, StepId step) {
    return *std::ranges::find(group.steps, step, &StepInstances::step);
  }

  IdVector<OperatorGroupId, OperatorGroup> groups;
  IdVector<RegionId, Region> regions;
  IdVector<RegionSlotId, RegionSlot> region_slots;
  IdVector<SlotId, std::vector<RegionSlotId>> by_slot;

 private:
  void add_operator(OperatorGroupId id, StepId step_id, SlotId slot);
  void add_state(StageId stage, RegionSlotId region_slot);
  void link_groups();
  ResourceUsage compute_usage(const OperatorGroup& group) const;
  RegionSlotId ensure_region_slot(ComponentId component, SlotId slot);
  OperatorGroupId ensure_group(PipelineId pipeline, RegionSlotId id);

  /// Has one entry for a wide pipeline or component, and one per slot for a narrow one.
  template <class Id>
  using SlotIndex = std::vector<std::optional<Id>>;

  const Dataflow& dataflow_;
  const Plan& plan_ = dataflow_.get_plan();
  IdVector<ChainId, SplitAssignment> assignments_;
  IdVector<ComponentId, SlotIndex<RegionId>> region_index_;
  IdVector<ComponentId, SlotIndex<RegionSlotId>> region_slot_index_;
  IdVector<PipelineId, SlotIndex<OperatorGroupId>> group_index_;
};

}  // namespace faultline::pipeline
