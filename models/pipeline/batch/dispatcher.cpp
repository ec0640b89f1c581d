#include "models/pipeline/batch/dispatcher.hpp"

#include <algorithm>
#include <utility>

namespace faultline::pipeline {

Dispatcher::Dispatcher(const Dataflow& dataflow, const Lineage& lineage, const WorkerRegistry& workers,
                       const SlotLease& lease, bool shares_slots)
    : dataflow_(dataflow),
      lineage_(lineage),
      workers_(workers),
      lease_(lease),
      shares_slots_(shares_slots),
      assigned_(plan_.chains.size(), false),
      regions_(lineage.count_unfinished_regions()) {
  for (const auto& chain : plan_.chains)
    task_slots_.emplace_back(dataflow.get_job().stages[chain.front()].tasks);
  for (int slot = 0; slot < lease.size(); ++slot) handle_slot_change(SlotId{slot});
}

bool Dispatcher::is_pinned(ChainId chain, int task) const {
  return std::ranges::any_of(plan_.chains[chain], [&](StageId stage) {
    return lineage_.is_needed(Partition{stage, task}, /*stored=*/false) ||
           std::ranges::any_of(plan_.stages[stage].steps, [&](StepId step) {
             const RegionId region = lineage_.get_region(plan_.steps[step].pipeline, task);
             return lineage_.get_status(region) == Lineage::Status::running;
           });
  });
}

bool Dispatcher::is_pinned(RegionId region) const {
  const int task = *lineage_.get_task(region);
  // Fast path: the region's own state is the usual cause, and is cheaper to find in a long chain.
  const auto holds_state = [&](DependencyId id) {
    return !plan_.dependencies[id].stored && lineage_.is_needed(id, task);
  };
  return std::ranges::any_of(plan_.pipelines[lineage_.get_pipeline(region)].upstream, holds_state) ||
         is_pinned(get_chain(region), task);
}

// The slot of the producer whose stored output `task` reads over a forward edge.
std::optional<SlotId> Dispatcher::find_input_slot(ChainId chain, int task) const {
  for (const StageId stage : plan_.chains[chain]) {
    for (const Edge& edge : dataflow_.get_job().stages[stage].from) {
      const bool reads =
          edge.exchange == Exchange::forward && plan_.stages[edge.from].edge != EdgeKind::pipelined;
      if (reads && is_held(get_slot({edge.from, task}))) return get_slot({edge.from, task});
    }
  }
  return std::nullopt;
}

void Dispatcher::assign_chain(ChainId chain) {
  assigned_[chain] = true;
  std::vector<std::optional<SlotId>>& task_slots = task_slots_[chain];
  std::vector<SlotId> held;
  IdVector<SlotId, NodeId> nodes;
  for (const SlotId slot : slots_.get_ids()) {
    if (!is_held(slot)) continue;
    held.push_back(slot);
    nodes.add(get_node(slot));
  }
  std::vector<Split> splits = dataflow_.make_splits(chain);
  for (int task = 0; std::cmp_less(task, splits.size()); ++task) {
    if (const auto slot = find_input_slot(chain, task)) splits[task].locations = {get_node(*slot)};
    if (is_pinned(chain, task))
      splits[task].pinned =
          static_cast<SlotId>(std::ranges::lower_bound(held, task_slots[task].value()) - held.begin());
  }
  const SplitAssignment assigned =
      assign_splits(splits, nodes, dataflow_.make_time_model(chain, static_cast<int>(nodes.size())));
  for (const SlotId position : assigned.get_ids()) {
    for (const int task : assigned[position]) task_slots[task] = held[to_index(position)];
  }
}

void Dispatcher::enqueue_region(RegionId region) {
  const std::optional<int> task = lineage_.get_task(region);
  if (!task) {
    wide_.insert(region);
    return;
  }
  dequeue_region(region);
  Region& state = regions_[region];
  const QueueKey key = state.key.emplace(!is_pinned(region), lineage_.get_pipeline(region), region);
  ++queued_count_;
  const ChainId chain = get_chain(region);
  if (key.movable) {
    const std::optional<SlotId> input_slot = find_input_slot(chain, *task);
    if (input_slot) {
      task_slots_[chain][*task] = input_slot;
    } else if (!shares_slots_) {
      for (const NodeId node : dataflow_.get_locations(chain, *task)) {
        if (node != state.avoided_node) has_new_local_tasks_ |= by_input_node_[node].insert(key).second;
      }
    } else if (!assigned_[chain] && lease_.count_held_slots() > 0) {
      assign_chain(chain);
    }
  }
  const std::optional<SlotId> task_slot = task_slots_[chain][*task];
  if (!key.movable || (is_held(task_slot) && get_node(*task_slot) != state.avoided_node)) {
    state.queue = task_slot;
    slots_[task_slot.value()].queue.insert(key);
    dirty_slots_.insert(*task_slot);
  }
  if (key.movable && (work_stealing_ || !state.queue)) shared_.insert(key);
}

void Dispatcher::dequeue_region(RegionId region) {
  Region& state = regions_[region];
  if (!state.key) return;
  if (state.queue) slots_[*state.queue].queue.erase(*state.key);
  shared_.erase(*state.key);
  state.key.reset();
  state.queue.reset();
  --queued_count_;
}

void Dispatcher::enable_work_stealing() {
  if (std::exchange(work_stealing_, true)) return;
  for (const Region& region : regions_) {
    if (region.key && region.key->movable) shared_.insert(*region.key);
  }
}

void Dispatcher::handle_slot_change(SlotId slot) {
  slots_.resize(lease_.size());
  if (is_held(slot)) {
    dirty_slots_.insert(slot);
    if (is_free(slot)) free_.insert(slot);
    return;
  }
  free_.erase(slot);
  for (const QueueKey& key : std::set(slots_[slot].queue)) {
    dequeue_region(key.region);
    if (lineage_.is_ready(key.region)) enqueue_region(key.region);
  }
}

void Dispatcher::vacate_slots(RegionId region, std::span<const SlotId> slots) {
  for (const SlotId slot : slots) {
    std::erase(slots_[slot].running, region);
    handle_slot_change(slot);
  }
}

// A region that waits for input must not block its producer.
bool Dispatcher::is_free(SlotId slot) const {
  return std::ranges::none_of(slots_[slot].running,
                              [this](RegionId other) { return lineage_.has_inputs(other); });
}

bool Dispatcher::has_capacity(SlotId slot, PipelineId pipeline) const {
  if (!shares_slots_) return is_free(slot);
  for (const RegionId other : slots_[slot].running) {
    if (!lineage_.has_inputs(other)) continue;
    // The phases of a chain's tasks share one thread.
    if (!plan_.pipelines[pipeline].wide && lineage_.get_task(other) &&
        get_chain(other) == get_chain(lineage_.get_region(pipeline, 0)))
      return false;
    for (const StepId step : plan_.pipelines[pipeline].steps) {
      for (const StepId sibling : plan_.stages[plan_.steps[step].stage].steps) {
        if (plan_.steps[sibling].pipeline == lineage_.get_pipeline(other)) return false;
      }
    }
  }
  return true;
}

std::optional<RegionAssignment> Dispatcher::assign_next_region() {
  if (lease_.count_held_slots() == 0) return std::nullopt;
  if (std::optional<RegionAssignment> wide = assign_wide_region()) return wide;
  if (std::exchange(has_new_local_tasks_, false)) dirty_slots_.insert_range(free_);
  while (!dirty_slots_.empty()) {
    const SlotId slot = *dirty_slots_.begin();
    if (std::optional<RegionAssignment> local = assign_local_region(slot)) return local;
    dirty_slots_.erase(slot);
  }
  std::optional<RegionAssignment> stolen = assign_shared_region();
  return stolen || dirty_slots_.empty() ? stolen : assign_next_region();
}

std::optional<RegionAssignment> Dispatcher::assign_wide_region() {
  std::erase_if(wide_, [this](RegionId region) { return !lineage_.is_ready(region); });
  // A join that reruns its build step waits for the slots in which its probe step still runs.
  const auto next = std::ranges::find_if(wide_, [this](RegionId region) {
    for (const SlotId slot : slots_.get_ids()) {
      if (!has_capacity(slot, lineage_.get_pipeline(region))) return false;
    }
    return true;
  });
  if (next == wide_.end()) return std::nullopt;
  RegionAssignment assignment{
      wide_.extract(next).value(), {}, IdVector<ChainId, SplitAssignment>(task_slots_.size())};
  std::set<ChainId> chains;
  for (const StepId step : plan_.pipelines[lineage_.get_pipeline(assignment.region)].steps)
    chains.insert(plan_.stages[plan_.steps[step].stage].chain);
  IdVector<SlotId, std::optional<SlotId>> positions(slots_.size());
  for (const ChainId chain : chains) {
    assign_chain(chain);
    for (const std::optional<SlotId> task_slot : task_slots_[chain]) {
      if (positions[*task_slot]) continue;
      positions[*task_slot] = static_cast<SlotId>(assignment.slots.size());
      assignment.slots.push_back(*task_slot);
    }
  }
  for (const ChainId chain : chains) {
    SplitAssignment& assigned = assignment.assignments[chain] = SplitAssignment(assignment.slots.size());
    for (int task = 0; std::cmp_less(task, task_slots_[chain].size()); ++task)
      assigned[*positions[*task_slots_[chain][task]]].push_back(task);
  }
  return occupy_slots(std::move(assignment));
}

std::optional<RegionAssignment> Dispatcher::assign_local_region(SlotId slot) {
  const std::set<QueueKey>& queue = slots_[slot].queue;
  for (auto next = queue.begin(); next != queue.end();) {
    const QueueKey key = *next++;
    if (!has_capacity(slot, key.pipeline)) {
      next = queue.upper_bound({key.movable, key.pipeline, RegionId{unlimited_count}});
    } else if (!lineage_.is_ready(key.region)) {
      dequeue_region(key.region);
    } else if (is_pinned(key.region) &&
               task_slots_[get_chain(key.region)][*lineage_.get_task(key.region)] != slot) {
      enqueue_region(key.region);
    } else {
      return assign_region(key.region, slot);
    }
  }
  return shares_slots_ ? std::nullopt : assign_node_local_region(slot);
}

std::optional<RegionAssignment> Dispatcher::assign_node_local_region(SlotId slot) {
  if (!is_held(slot) || !is_free(slot)) return std::nullopt;
  std::set<QueueKey>& queue = by_input_node_[get_node(slot)];
  while (!queue.empty()) {
    const QueueKey key = queue.extract(queue.begin()).value();
    const Region& state = regions_[key.region];
    if (state.key == key && state.avoided_node != get_node(slot) && lineage_.is_ready(key.region) &&
        !is_pinned(key.region))
      return assign_region(key.region, slot);
  }
  return std::nullopt;
}

std::optional<RegionAssignment> Dispatcher::assign_shared_region() {
  while (!shared_.empty() && !free_.empty()) {
    const RegionId region = shared_.begin()->region;
    const auto other_slot = std::ranges::find_if(
        free_, [&](SlotId slot) { return get_node(slot) != regions_[region].avoided_node; });
    const SlotId slot = other_slot == free_.end() ? *free_.begin() : *other_slot;
    if (!is_free(slot)) {
      free_.erase(slot);
    } else if (!lineage_.is_ready(region)) {
      dequeue_region(region);
    } else if (is_pinned(region)) {
      enqueue_region(region);
    } else {
      return assign_region(region, slot);
    }
  }
  return std::nullopt;
}

RegionAssignment Dispatcher::assign_region(RegionId region, SlotId slot) {
  dequeue_region(region);
  const int task = *lineage_.get_task(region);
  task_slots_[get_chain(region)][task] = slot;
  RegionAssignment assignment{
      region, {slot}, IdVector<ChainId, SplitAssignment>(to_index(get_chain(region)) + 1)};
  assignment.assignments[get_chain(region)] = {{task}};
  return occupy_slots(std::move(assignment));
}

RegionAssignment Dispatcher::occupy_slots(RegionAssignment assignment) {
  for (const SlotId slot : assignment.slots) {
    slots_[slot].running.push_back(assignment.region);
    free_.erase(slot);
  }
  return assignment;
}

}  // namespace faultline::pipeline
