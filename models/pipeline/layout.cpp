#include "models/pipeline/layout.hpp"

#include <algorithm>
#include <utility>

namespace faultline::pipeline {
namespace {

template <class Id>
std::optional<Id>& ensure_slot_entry(std::vector<std::optional<Id>>& entries, bool wide, SlotId slot) {
  const std::size_t position = wide ? 0 : to_index(slot);
  if (entries.size() <= position) entries.resize(position + 1);
  return entries[position];
}

}  // namespace

Bytes InstanceState::compute_size(const ProgressSnapshot& snapshot) const {
  const bool needed = std::ranges::any_of(needed_by, [&](OperatorGroupId id) { return snapshot[id] < 1; });
  return needed ? initial + growth * snapshot[filled_by] : Bytes{};
}

Layout::Layout(const Dataflow& dataflow, const IdVector<SlotId, NodeId>& nodes)
    : by_slot(nodes.size()),
      dataflow_(dataflow),
      region_index_(plan_.wide.size()),
      region_slot_index_(plan_.wide.size()),
      group_index_(plan_.pipelines.size()) {
  for (const ChainId chain : plan_.chains.get_ids()) {
    assignments_.add(assign_splits(dataflow.make_splits(chain), nodes,
                                   dataflow.make_time_model(chain, static_cast<int>(nodes.size()))));
  }
  for (const StepId step : plan_.steps.get_ids()) {
    const StageId stage = plan_.steps[step].stage;
    for (const SlotId slot : nodes.get_ids()) {
      if (get_tasks(stage, slot).empty()) continue;
      const RegionSlotId region_slot = ensure_region_slot(plan_.stages[stage].component, slot);
      add_operator(ensure_group(plan_.steps[step].pipeline, region_slot), step, slot);
      if (step == plan_.stages[stage].steps.back()) add_state(stage, region_slot);
    }
  }
  link_groups();
  for (OperatorGroup& group : groups) group.usage = compute_usage(group);
}

Layout::Layout(const Dataflow& dataflow, PipelineId pipeline, IdVector<ChainId, SplitAssignment> assignments,
               std::size_t slots)
    : by_slot(slots), dataflow_(dataflow), assignments_(std::move(assignments)) {
  const OperatorGroupId id = groups.add({pipeline, RegionId{}});
  for (const SlotId slot : by_slot.get_ids())
    groups[id].region_slots.push_back(region_slots.add({RegionId{}, slot}));
  for (const StepId step : plan_.pipelines[pipeline].steps) {
    for (const SlotId slot : by_slot.get_ids()) {
      if (!get_tasks(dataflow.get_step(step).stage, slot).empty()) add_operator(id, step, slot);
    }
  }
  groups[id].usage = compute_usage(groups[id]);
}

RegionSlotId Layout::ensure_region_slot(ComponentId component, SlotId slot) {
  const bool wide = plan_.wide[component];
  std::optional<RegionId>& region = ensure_slot_entry(region_index_[component], wide, slot);
  if (!region) region = regions.add({wide});
  std::optional<RegionSlotId>& region_slot = ensure_slot_entry(region_slot_index_[component], false, slot);
  if (!region_slot) {
    region_slot = region_slots.add({*region, slot});
    regions[*region].region_slots.push_back(*region_slot);
    by_slot[slot].push_back(*region_slot);
  }
  return *region_slot;
}

OperatorGroupId Layout::ensure_group(PipelineId pipeline, RegionSlotId id) {
  RegionSlot& region_slot = region_slots[id];
  std::optional<OperatorGroupId>& group =
      ensure_slot_entry(group_index_[pipeline], plan_.pipelines[pipeline].wide, region_slot.slot);
  if (!group) {
    group = groups.add({pipeline, region_slot.region});
    regions[region_slot.region].groups.push_back(*group);
  }
  if (!std::ranges::contains(region_slot.groups, *group)) {
    region_slot.groups.push_back(*group);
    groups[*group].region_slots.push_back(id);
  }
  return *group;
}

void Layout::add_operator(OperatorGroupId id, StepId step_id, SlotId slot) {
  const Step& step = dataflow_.get_step(step_id);
  OperatorGroup& group = groups[id];
  if (group.steps.empty() || group.steps.back().step != step_id) group.steps.push_back({step_id, {}});
  Operator& added = group.steps.back().operators.emplace_back(Operator{slot, Work{}, 0});
  for (const int task : get_tasks(step.stage, slot)) {
    const Fraction remaining = 1 - dataflow_.get_saved_progress(step.pipeline, task);
    added.work += dataflow_.get_task(step.stage, task).work * (step.work * remaining);
    added.share += dataflow_.get_task(step.stage, task).share * remaining;
    group.empty = group.empty && remaining <= 0;
  }
}

void Layout::add_state(StageId stage, RegionSlotId region_slot) {
  const Bytes state = dataflow_.get_stage(stage).state;
  if (!state.is_positive()) return;
  const PipelineId filling = plan_.steps[plan_.stages[stage].fills_state].pipeline;
  InstanceState instance_state{
      stage, region_slots[region_slot].slot, ensure_group(filling, region_slot), {}, {}, {}};
  for (const StepId step : plan_.stages[stage].steps)
    instance_state.needed_by.push_back(ensure_group(plan_.steps[step].pipeline, region_slot));
  for (const int task : get_tasks(stage, instance_state.slot)) {
    const Bytes full = state * dataflow_.get_task(stage, task).share;
    const Fraction filled =
        dataflow_.get_stage(stage).stream ? 1 : dataflow_.get_saved_progress(filling, task);
    instance_state.initial += full * filled;
    instance_state.growth += full * (1 - filled);
  }
  region_slots[region_slot].stateful = true;
  regions[region_slots[region_slot].region].state.push_back(std::move(instance_state));
}

// Consecutive narrow pipelines share a stage, so a group depends only on the group in its own slot.
void Layout::link_groups() {
  for (const OperatorGroupId successor : groups.get_ids()) {
    const Pipeline& pipeline = plan_.pipelines[groups[successor].pipeline];
    const auto add_predecessor = [&](std::optional<OperatorGroupId> predecessor) {
      if (!predecessor) return;
      groups[*predecessor].successors.push_back(successor);
      ++groups[successor].predecessor_count;
    };
    for (const DependencyId dependency : pipeline.upstream) {
      const PipelineId predecessor = plan_.dependencies[dependency].from;
      if (pipeline.wide) {
        std::ranges::for_each(group_index_[predecessor], add_predecessor);
      } else {
        add_predecessor(ensure_slot_entry(group_index_[predecessor], plan_.pipelines[predecessor].wide,
                                          region_slots[groups[successor].region_slots.front()].slot));
      }
    }
  }
}

Bytes Layout::compute_input_bytes(const OperatorGroup& group, const Channel& channel,
                                  const Operator& consumer) const {
  const Bytes output = dataflow_.get_stage(channel.from).output;
  return output * (channel.exchange == Exchange::broadcast
                       ? 1 - dataflow_.get_saved_progress(group.pipeline, 0)
                       : consumer.share);
}

Bytes Layout::compute_stored_bytes(const OperatorGroup& group) const {
  Bytes stored;
  for (const StepInstances& instances : group.steps) {
    if (!plan_.is_output_stored(instances.step)) continue;
    const Bytes output = dataflow_.get_stage(instances.step).output;
    for (const Operator& instance : instances.operators) stored += output * instance.share;
  }
  return stored;
}

ResourceUsage Layout::compute_usage(const OperatorGroup& group) const {
  ResourceUsage usage{Work{}, compute_stored_bytes(group)};
  for (const StepInstances& instances : group.steps) {
    const Step& step = dataflow_.get_step(instances.step);
    const Stage& stage = dataflow_.get_stage(step.stage);
    for (const Operator& instance : instances.operators) {
      usage.work += instance.work;
      if (step.reads_storage) usage.bytes += stage.input * instance.share;
      if (stage.stream) usage.bytes += stage.stream->read_bytes * instance.share;
      if (step.writes_result) usage.bytes += stage.output * instance.share;
      for (const Channel& channel : step.inputs) usage.bytes += compute_input_bytes(group, channel, instance);
      for (const Edge& edge : step.fetches)
        usage.bytes += compute_input_bytes(group, {plan_.stages[edge.from].output, edge.exchange}, instance);
    }
  }
  return usage;
}

}  // namespace faultline::pipeline
