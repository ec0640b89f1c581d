// Region scheduling, slot allocation and checkpoints.

#include "models/pipeline/batch/batch.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

namespace faultline::pipeline {

BatchExecution::BatchExecution(Dataflow& dataflow, WorkerRegistry& workers, SlotLease& lease,
                               const Rules& rules, BatchPolicy policy, Callback on_update)
    : dataflow_(dataflow),
      workers_(workers),
      lease_(lease),
      rules_(rules),
      policy_(policy),
      on_update_(std::move(on_update)),
      checkpointer_(
          dataflow, lineage_, workers, rules.copy_time,
          {[this](Partition partition) { return lease_[dispatcher_.get_slot(partition).value()].value(); },
           std::bind_front(&BatchExecution::handle_checkpoint_end, this)}),
      progress_(lineage_.count_unfinished_regions(), {.not_before = get_world().now() + get_attempt_delay()}),
      retained_(lease.size()),
      next_checkpoint_(get_world().now() + get_attempt_delay() +
                       policy.checkpoint_interval.value_or(Seconds::make_unlimited())) {
  if (!policy.shares_slots) dispatcher_.enable_work_stealing();
  if (policy.one_pipeline_at_a_time) {
    // In a pairwise plan, a pipeline's last step follows every step that it depends on.
    for (const PipelineId pipeline : plan_.pipelines.get_ids()) pipeline_order_.push_back(pipeline);
    std::ranges::sort(pipeline_order_, std::greater{},
                      [&](PipelineId id) { return plan_.pipelines[id].steps.back(); });
  }
  for (const RegionId region : lineage_.get_regions()) enqueue_region_if_ready(region);
}

void BatchExecution::enqueue_region_if_ready(RegionId region) {
  if (!lineage_.is_ready(region) ||
      (!pipeline_order_.empty() && lineage_.get_pipeline(region) != current_pipeline_))
    return;
  if (progress_[region].not_before > get_world().now()) {
    delayed_.emplace(progress_[region].not_before, region);
  } else {
    dispatcher_.enqueue_region(region);
  }
}

void BatchExecution::advance_pipeline() {
  const auto first = std::find_if(pipeline_order_.rbegin(), pipeline_order_.rend(), [this](PipelineId id) {
    return lineage_.count_unfinished_regions(id) > 0;
  });
  if (first == pipeline_order_.rend() || std::exchange(current_pipeline_, *first) == *first) return;
  for (const RegionId region : lineage_.list_regions(*current_pipeline_)) enqueue_region_if_ready(region);
}

void BatchExecution::collect_finished_attempts() {
  for (auto next = reporting_.begin(); next != reporting_.end();) {
    const RegionId region = *next++;
    if (!runs_.at(region).poll_completion()) continue;
    end_attempt(region);
    for (const RegionId consumer : lineage_.finish_region(region)) {
      if (const auto run = runs_.find(consumer); run != runs_.end()) run->second.refresh_state();
      enqueue_region_if_ready(consumer);
    }
    record_retained_partitions(region);
    if (policy_.checkpoint_interval && lineage_.has_state(region)) unsaved_.insert(region);
    if (lineage_.count_unfinished_regions(lineage_.get_pipeline(region)) > 0) continue;
    for (const SlotId slot : retained_.get_ids()) idle_candidates_.insert(slot);
  }
}

void BatchExecution::record_retained_partitions(RegionId region) {
  for (const DependencyId id : plan_.pipelines[lineage_.get_pipeline(region)].downstream) {
    const Dependency& dependency = plan_.dependencies[id];
    if (dependency.stored && plan_.stages[dependency.stage].edge == EdgeKind::durable) continue;
    for (const Partition partition : lineage_.list_partitions(region, dependency.stage))
      retained_[dispatcher_.get_slot(partition).value()].push_back({partition, dependency.stored});
  }
}

void BatchExecution::end_attempt(RegionId region) {
  const auto found = runs_.find(region);
  RegionAttempt& run = found->second;
  run.stop();
  for (SinkOutput& output : run.take_outputs()) outputs_[region].push_back(std::move(output));
  progress_[region].usage += run.get_usage();
  progress_[region].position = run.get_progress();
  if (run.get_stored_bytes().is_positive())
    get_world().record_event(event::RecoveryDataWritten{dataflow_.get_id(), run.get_stored_bytes()});
  dispatcher_.vacate_slots(region, run.get_slots());
  idle_candidates_.insert_range(run.get_slots());
  reporting_.erase(region);
  runs_.erase(found);
}

Seconds BatchExecution::schedule_regions() {
  acquire_slots();
  advance_pipeline();
  while (!delayed_.empty() && delayed_.begin()->first <= get_world().now())
    enqueue_region_if_ready(delayed_.extract(delayed_.begin()).value().second);
  if (!policy_.shares_slots) acquire_slots();
  while (std::optional<RegionAssignment> assignment = dispatcher_.assign_next_region()) {
    const RegionId region = assignment->region;
    lineage_.start_region(region);
    runs_.try_emplace(region, context_, std::move(*assignment), get_deploy_delay(region),
                      checkpointer_.make_restore_demand(region));
  }
  release_slots();
  return std::min(trigger_checkpoint(),
                  delayed_.empty() ? Seconds::make_unlimited() : delayed_.begin()->first);
}

// A task's later steps need no new deployment.
Seconds BatchExecution::get_deploy_delay(RegionId region) const {
  const bool is_continuation =
      std::ranges::any_of(plan_.pipelines[lineage_.get_pipeline(region)].upstream,
                          [&](DependencyId id) { return !plan_.dependencies[id].stored; });
  return is_continuation ? 0_s : rules_.deploy - get_attempt_delay();
}

int BatchExecution::count_usable_slots() const {
  int usable = policy_.shares_slots ? 0 : static_cast<int>(runs_.size()) + dispatcher_.count_queued_regions();
  for (const Step& step : plan_.steps) {
    const int unfinished = lineage_.count_unfinished_regions(step.pipeline);
    usable = std::max(usable, plan_.pipelines[step.pipeline].wide
                                  ? unfinished * dataflow_.get_stage(step.stage).tasks
                                  : unfinished);
  }
  const double nodes =
      std::min(get_world().cluster().get_node_count(), dataflow_.get_job().nodes.value_or(unlimited_count));
  return static_cast<int>(std::min<double>(usable, nodes * rules_.slots_per_node));
}

void BatchExecution::acquire_slots() {
  if (workers_.get_pool().count_available_slots({}) == 0 || !needs_slots()) return;
  const int target = count_usable_slots();
  lease_.reserve_slots(target);
  retained_.resize(lease_.size());
  std::vector<SlotId> vacant;
  for (const SlotId slot : retained_.get_ids()) {
    if (!lease_[slot] && std::cmp_less(vacant.size(), target - lease_.count_held_slots()))
      vacant.push_back(slot);
  }
  lease_.fill_slots(vacant);
  for (const SlotId slot : vacant) dispatcher_.handle_slot_change(slot);
}

// A worker deletes a job's local results when their slot is released.
void BatchExecution::release_slots() {
  const std::set<SlotId> candidates = std::exchange(idle_candidates_, {});
  if (candidates.empty() || get_world().get_workload().jobs.size() == 1) return;
  const int usable = count_usable_slots();
  const auto is_needed = [this](const RetainedPartition& item) {
    return lineage_.is_needed(item.partition, item.stored);
  };
  for (auto slot = candidates.rbegin(); slot != candidates.rend() && lease_.count_held_slots() > usable;
       ++slot) {
    if (!lease_[*slot] || !dispatcher_.is_idle(*slot) ||
        std::any_of(retained_[*slot].rbegin(), retained_[*slot].rend(), is_needed))
      continue;
    Loss loss;
    add_lost_slot(*slot, loss);
    lineage_.compute_closure(loss);
    lease_.release_slot(*slot);
    dispatcher_.handle_slot_change(*slot);
  }
}

// A checkpoint starts when the interval has elapsed and the previous one has ended.
Seconds BatchExecution::trigger_checkpoint() {
  if (checkpointer_.is_busy()) return Seconds::make_unlimited();
  if (next_checkpoint_ > get_world().now()) return next_checkpoint_;
  next_checkpoint_ = get_world().now() + *policy_.checkpoint_interval;
  checkpoint_counted_ = false;
  for (const RegionId region : std::exchange(unsaved_, {})) {
    if (lineage_.has_state(region) && checkpointer_.can_checkpoint(region))
      checkpointer_.start_checkpoint(region, 1);
  }
  for (auto& [region, run] : runs_) {
    const Fraction position = run.get_progress();
    if (!run.is_active() || position <= lineage_.get_saved_progress(region) || position >= 1 ||
        !checkpointer_.can_checkpoint(region))
      continue;
    checkpointer_.start_checkpoint(region, position);
    run.pause_for(policy_.checkpoint_pause);
  }
  const bool all_stalled = std::ranges::all_of(std::views::values(runs_), &RegionAttempt::is_stalled);
  return all_stalled ? Seconds::make_unlimited() : next_checkpoint_;
}

void BatchExecution::handle_checkpoint_end(RegionId region, std::optional<Fraction> position) {
  if (position) lineage_.save_progress(region, *position);
  checkpoint_advanced_ |= position.has_value();
  if (!std::exchange(checkpoint_counted_, true))
    get_world().increment_counter(position ? Counter::checkpoints : Counter::failed_checkpoints);
  if (const auto run = runs_.find(region); run != runs_.end()) run->second.realign_flows();
  on_update_();
}

ResourceUsage BatchExecution::get_usage() const {
  ResourceUsage usage;
  for (const RegionProgress& progress : progress_) usage += progress.usage;
  for (const auto& [region, run] : runs_) usage += run.get_usage();
  return usage;
}

void BatchExecution::commit_results() {
  for (auto& [region, outputs] : std::exchange(outputs_, {})) {
    for (SinkOutput& output : outputs) dataflow_.commit_work(std::move(output.file));
  }
}

ResourceUsage BatchExecution::cancel() {
  checkpointer_.cancel_all_checkpoints();
  while (!runs_.empty()) end_attempt(runs_.begin()->first);
  return get_usage();
}

}  // namespace faultline::pipeline
