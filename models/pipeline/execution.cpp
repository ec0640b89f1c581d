#include "models/pipeline/execution.hpp"

#include <algorithm>
#include <utility>

#include "models/streaming/steady_state.hpp"

namespace faultline::pipeline {

Execution::Execution(Dataflow& dataflow, WorkerRegistry& workers, SlotLease& lease, const Rules& rules,
                     Callback on_update, RestorePlanner plan_restore)
    : dataflow_(dataflow),
      workers_(workers),
      lease_(lease),
      rules_(rules),
      on_update_(std::move(on_update)),
      plan_restore_(std::move(plan_restore)),
      pending_inputs_(layout_.groups.size()),
      regions_(layout_.regions.size()),
      region_slots_(layout_.region_slots.size()) {
  GroupContext& context = *this;
  for (const OperatorGroupId id : layout_.groups.get_ids())
    saved_.add(groups_.emplace_back(context, dataflow, layout_, rules, id).get_saved_progress());
  for (const SlotId slot : nodes_.get_ids()) idle_candidates_.push_back(slot);
  for (const RegionId region : layout_.regions.get_ids()) reset_region(region);
}

std::vector<RegionId> Execution::list_regions() const {
  std::vector<RegionId> regions;
  for (const RegionId region : layout_.regions.get_ids()) regions.push_back(region);
  return regions;
}

std::vector<WorkerId> Execution::list_workers(RegionId region) const {
  std::vector<WorkerId> workers;
  for (const RegionSlotId region_slot : layout_.regions[region].region_slots) {
    if (region_slots_[region_slot].open) workers.push_back(region_slots_[region_slot].worker);
  }
  return workers;
}

// Recounts the unfinished work of a region whose groups are all at their saved progress.
void Execution::reset_region(RegionId region) {
  const Layout::Region& spec = layout_.regions[region];
  for (const OperatorGroupId id : spec.groups) pending_inputs_[id] = layout_.groups[id].predecessor_count;
  for (const OperatorGroupId id : spec.groups) {
    if (!get_group(id).is_finished()) continue;
    for (const OperatorGroupId successor : layout_.groups[id].successors) --pending_inputs_[successor];
  }
  const auto is_unfinished = [this](OperatorGroupId id) { return !get_group(id).is_finished(); };
  for (const RegionSlotId region_slot : spec.region_slots) {
    const auto count = std::ranges::count_if(layout_.region_slots[region_slot].groups, is_unfinished);
    region_slots_[region_slot].unfinished_groups = static_cast<int>(count);
    set_open(region_slot, count > 0);
    unreported_.erase(region_slot);
  }
}

void Execution::set_open(RegionSlotId region_slot, bool open) {
  if (std::exchange(region_slots_[region_slot].open, open) == open) return;
  open_slot_count_ += open ? 1 : -1;
  if (!open) idle_candidates_.push_back(layout_.region_slots[region_slot].slot);
}

std::vector<SlotId> Execution::find_vacant_slots(RegionId region) const {
  std::vector<SlotId> vacant;
  for (const RegionSlotId region_slot : layout_.regions[region].region_slots) {
    const SlotId slot = layout_.region_slots[region_slot].slot;
    if (region_slots_[region_slot].open && !lease_[slot]) vacant.push_back(slot);
  }
  return vacant;
}

void Execution::deploy_region(RegionId region) {
  for (const RegionSlotId region_slot : layout_.regions[region].region_slots) {
    if (!region_slots_[region_slot].open) continue;
    const SlotId slot = layout_.region_slots[region_slot].slot;
    region_slots_[region_slot].worker = lease_[slot].value();
    nodes_[slot] = workers_.get_node(region_slots_[region_slot].worker);
  }
  regions_[region].state = State::deploying;
  regions_[region].attempt = dataflow_.allocate_attempt();
  const auto on_failure = [this, region](std::string cause, std::optional<WorkerId> worker) {
    report_failure(region,
                   {std::move(cause), /*can_recur=*/!worker, /*known_to_master=*/worker.has_value(), worker});
  };
  regions_[region].deployment.emplace(
      dataflow_.get_file_system(), workers_, rules_, dataflow_.get_id(),
      Deployment::Spec{.workers = list_workers(region),
                       .delay = streaming::is_steady_start(world_) ? 0_s : rules_.deploy,
                       .timeout = rules_.deploy_timeout,
                       .is_refused_early = true},
      Deployment::Callbacks{[this, region] { return begin_restore(region); },
                            [this, region] { start_operator_groups(region); }, on_failure});
}

std::optional<OperationSpec> Execution::begin_restore(RegionId region) {
  regions_[region].state = State::restoring;
  for (const RegionSlotId region_slot : layout_.regions[region].region_slots)
    region_slots_[region_slot].disk_generation =
        world_.get_hosts()[nodes_[layout_.region_slots[region_slot].slot]].disk_generation;
  return plan_restore_ && !streaming::is_steady_start(world_) ? plan_restore_(region) : std::nullopt;
}

void Execution::start_operator_groups(RegionId region) {
  regions_[region].state = State::running;
  ++running_regions_;
  for (const OperatorGroupId id : layout_.regions[region].groups) {
    if (pending_inputs_[id] == 0) get_group(id).start(regions_[region].attempt);
  }
  on_update_();
}

void Execution::handle_group_finish(OperatorGroupId id) {
  const Layout::OperatorGroup& spec = layout_.groups[id];
  for (const OperatorGroupId successor : spec.successors) {
    if (--pending_inputs_[successor] == 0) get_group(successor).start(regions_[spec.region].attempt);
  }
  for (const RegionSlotId region_slot : spec.region_slots) {
    if (--region_slots_[region_slot].unfinished_groups == 0) unreported_.insert(region_slot);
  }
  on_update_();
}

void Execution::handle_group_failure(OperatorGroupId id, std::string cause) {
  report_failure(layout_.groups[id].region, {.cause = std::move(cause), .can_recur = true});
}

void Execution::report_failure(RegionId region, FailureReport failure_report) {
  std::optional<FailureReport>& first = regions_[region].failure_report;
  if (!first || (failure_report.known_to_master && !first->known_to_master))
    first = std::move(failure_report);
  failed_regions_.insert(region);
  on_update_();
}

void Execution::handle_slot_loss(SlotId slot) {
  for (const RegionSlotId region_slot : layout_.by_slot[slot]) {
    const RegionId region = layout_.region_slots[region_slot].region;
    if (region_slots_[region_slot].open && !is_idle(region))
      report_failure(region, {.cause = "a worker was lost", .known_to_master = true});
  }
}

void Execution::handle_slot_change(SlotId slot) {
  changed_slots_.insert(slot);
  if (!check_timer_.is_set()) check_timer_.schedule_after(0_s, [this] { check_changed_slots(); });
}

void Execution::check_changed_slots() {
  std::set<OperatorGroupId> groups;
  std::set<RegionId> deploying;
  for (const SlotId slot : std::exchange(changed_slots_, {})) {
    for (const RegionSlotId region_slot : layout_.by_slot[slot]) {
      const Layout::RegionSlot& spec = layout_.region_slots[region_slot];
      const RegionState& region = regions_[spec.region];
      if (region.state == State::deploying) deploying.insert(spec.region);
      if (region_slots_[region_slot].unfinished_groups == 0 || region.state < State::restoring) continue;
      check_region_slot(region_slot);
      groups.insert_range(spec.groups);
    }
  }
  for (const OperatorGroupId id : groups) get_group(id).check_connections();
  for (const RegionId region : deploying) regions_[region].deployment.value().handle_host_change();
  on_update_();
}

void Execution::check_region_slot(RegionSlotId region_slot) {
  const Layout::RegionSlot& spec = layout_.region_slots[region_slot];
  const WorkerId worker = region_slots_[region_slot].worker;
  const bool dead = !workers_.is_alive(worker);
  const bool lost_state =
      rules_.state_on_disk && spec.stateful &&
      world_.get_hosts()[nodes_[spec.slot]].disk_generation != region_slots_[region_slot].disk_generation;
  if (!dead && !lost_state) return;
  for (const OperatorGroupId id : spec.groups) get_group(id).abort_attempt();
  if (!dead) {
    report_failure(spec.region, {"a task's state was lost with its disk"});
  } else if (rules_.resets_fail_tasks && layout_.regions[spec.region].wide && workers_.is_refusing(worker)) {
    report_failure(spec.region, {.cause = "a worker was lost", .suspect = worker});
  }
}

void Execution::collect_reports() {
  std::erase_if(unreported_, [this](RegionSlotId region_slot) {
    if (workers_.is_reachable(region_slots_[region_slot].worker)) set_open(region_slot, false);
    return !region_slots_[region_slot].open;
  });
  const auto is_open = [this](RegionSlotId id) { return region_slots_[id].open; };
  for (const SlotId slot : std::exchange(idle_candidates_, {})) {
    if (std::ranges::none_of(layout_.by_slot[slot], is_open)) lease_.release_slot(slot);
  }
}

std::optional<Failure> Execution::poll_failure() {
  for (const RegionId region : failed_regions_) {
    const FailureReport& failure_report = *regions_[region].failure_report;
    if (!failure_report.known_to_master &&
        std::ranges::none_of(list_workers(region), [this](WorkerId id) { return workers_.is_reachable(id); }))
      continue;
    if (failure_report.suspect) workers_.suspect_worker(*failure_report.suspect);
    world_.increment_counter(Counter::failed_attempts);
    return Failure{failure_report.cause, region, failure_report.can_recur};
  }
  return std::nullopt;
}

std::vector<WorkerId> Execution::cancel_regions(std::span<const RegionId> regions, WorkOutcome outcome) {
  ResourceUsage lost;
  std::vector<WorkerId> unreachable;
  for (const RegionId region : regions) {
    if (is_idle(region)) continue;
    for (const WorkerId worker : list_workers(region)) {
      if (!workers_.is_reachable(worker)) unreachable.push_back(worker);
    }
    RegionState& state = regions_[region];
    if (std::exchange(state.state, State::idle) == State::running) --running_regions_;
    state.deployment.reset();
    state.failure_report.reset();
    failed_regions_.erase(region);
    for (const OperatorGroupId id : layout_.regions[region].groups)
      lost += get_group(id).roll_back_progress();
    // A restart of the whole job may use different regions, so it is accounted per job.
    if (regions.size() < regions_.size())
      world_.account_work(WorkUnit{dataflow_.get_id(), static_cast<int>(region)}, outcome,
                          std::exchange(lost, {}));
    reset_region(region);
  }
  if (lost.work.is_positive() || lost.bytes.is_positive())
    world_.account_work(dataflow_.get_id(), outcome, lost);
  return unreachable;
}

bool Execution::can_reach_slots(RegionSlotId& next) const {
  for (; to_index(next) < region_slots_.size(); next = static_cast<RegionSlotId>(to_index(next) + 1)) {
    if (region_slots_[next].open && !workers_.is_reachable(region_slots_[next].worker)) return false;
  }
  return true;
}

ProgressSnapshot Execution::capture_progress() const {
  ProgressSnapshot snapshot;
  for (const OperatorGroup& item : groups_) snapshot.add(item.get_progress());
  return snapshot;
}

bool Execution::save_progress(const ProgressSnapshot& snapshot) {
  bool advanced = false;
  for (const OperatorGroupId id : snapshot.get_ids()) {
    get_group(id).save_progress(snapshot[id]);
    advanced |=
        std::exchange(saved_[id], get_group(id).get_saved_progress()) < get_group(id).get_saved_progress();
  }
  return advanced;
}

void Execution::set_paused(bool paused) {
  pause_count_ += paused ? 1 : -1;
  for (OperatorGroup& item : groups_) item.set_paused(pause_count_ > 0);
}

ResourceUsage Execution::get_usage() const {
  ResourceUsage usage;
  for (const OperatorGroup& item : groups_) usage += item.compute_usage(item.get_progress());
  return usage;
}

void Execution::commit_results() {
  for (OperatorGroup& item : groups_) {
    for (SinkOutput& output : item.take_outputs()) dataflow_.commit_work(std::move(output.file));
  }
}

void Execution::commit_progress() {
  commit_results();
  for (const OperatorGroupId id : layout_.groups.get_ids()) {
    const Layout::OperatorGroup& spec = layout_.groups[id];
    dataflow_.commit_work(groups_[to_index(id)].compute_usage(saved_[id]));
    if (dataflow_.get_plan().pipelines[spec.pipeline].wide) {
      dataflow_.save_progress(spec.pipeline, 0, saved_[id]);
      continue;
    }
    const StepInstances& instances = spec.steps.front();
    const StageId stage = dataflow_.get_step(instances.step).stage;
    for (const int task : layout_.get_tasks(stage, instances.operators.front().slot))
      dataflow_.save_progress(spec.pipeline, task, saved_[id]);
  }
}

}  // namespace faultline::pipeline
