// Failure handling of BatchExecution.

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "models/pipeline/batch/batch.hpp"

namespace faultline::pipeline {

void BatchExecution::handle_slot_change(SlotId slot) {
  changed_slots_.insert(slot);
  schedule_check();
}

// The host of an untracked result is in no slot, but consumers may be waiting for its response.
void BatchExecution::handle_host_change() {
  if (!untracked_.empty()) schedule_check();
}

void BatchExecution::schedule_check() {
  results_.invalidate_cache();
  if (!check_timer_.is_set()) check_timer_.schedule_after(0_s, [this] { check_changed_slots(); });
}

void BatchExecution::check_changed_slots() {
  std::set<RegionId> affected;
  bool serves_results = !untracked_.empty();
  for (const SlotId slot : std::exchange(changed_slots_, {})) {
    affected.insert_range(dispatcher_.get_running_regions(slot));
    serves_results |= std::ranges::any_of(retained_[slot], &RetainedPartition::stored);
  }
  if (serves_results) {
    for (auto& [region, run] : runs_) run.refresh_state();
  } else {
    for (const RegionId region : affected) runs_.at(region).refresh_state();
  }
}

void BatchExecution::add_lost_slot(SlotId slot, Loss& loss) {
  for (const RegionId region : dispatcher_.get_running_regions(slot)) {
    loss.regions.push_back(region);
    loss.stages.insert_range(runs_.at(region).list_stages(slot));
  }
  for (const auto& [partition, stored] : std::exchange(retained_[slot], {})) {
    // The partition may have been recomputed in another slot.
    if (stored ? !results_.is_in_slot(partition, slot) : dispatcher_.get_slot(partition) != slot) continue;
    if (stored && !lease_[slot] && is_recovered_on_failure(partition)) {
      results_.mark_untracked(partition);
      untracked_.push_back(partition);
      continue;
    }
    (stored ? loss.results : loss.states).push_back(partition);
    if (lineage_.is_needed(partition, stored)) loss.stages.insert(partition.stage);
  }
}

int BatchExecution::add_failed_attempts(std::optional<Incident>& incident, Loss& loss) {
  const bool adds_stages = loss.stages.empty();
  std::set<Partition> reported;
  int repeat_count = 0;
  for (const RegionId region : reporting_) {
    const RegionAttempt& run = runs_.at(region);
    const std::optional<Failure> failure = run.get_reported_failure();
    if (!failure) continue;
    if (!incident) incident = {*failure};
    incident->is_total |= run.has_restore_failed();
    loss.regions.push_back(region);
    std::vector<Partition> missing = run.find_missing_input();
    if (!missing.empty() && is_recovered_on_failure(missing.front())) {
      missing.erase(missing.begin() + 1, missing.end());
      repeat_count += reported.insert(missing.front()).second ? 0 : 1;
    }
    loss.results.append_range(missing);
    if (run.get_slots().size() == 1 && lease_[run.get_slots().front()])
      dispatcher_.avoid_node(region, workers_.get_node(*lease_[run.get_slots().front()]));
    if (!adds_stages) continue;
    for (const Partition partition : missing) loss.stages.insert(partition.stage);
    if (!missing.empty()) continue;
    for (const StepId step : plan_.pipelines[lineage_.get_pipeline(region)].steps)
      loss.stages.insert(plan_.steps[step].stage);
  }
  return repeat_count;
}

void BatchExecution::add_untracked_results(std::size_t count, Loss& loss) {
  // A partition that has been recomputed since is tracked again.
  for (const Partition partition : untracked_ | std::views::take(count)) {
    if (!results_.is_tracked(partition)) loss.results.push_back(partition);
  }
  untracked_.erase(untracked_.begin(), untracked_.begin() + static_cast<std::ptrdiff_t>(count));
}

std::optional<Incident> BatchExecution::detect_incident() {
  collect_finished_attempts();
  if (lost_slots_.empty() && reporting_.empty()) return std::nullopt;
  Loss loss;
  std::optional<Incident> incident;
  // The tasks on a lost worker fail before the master stops tracking that worker's results.
  const std::size_t earlier_count = untracked_.size();
  for (const SlotId slot : lost_slots_) add_lost_slot(slot, loss);
  if (!loss.stages.empty()) incident = Incident{{"a worker was lost", std::nullopt, false}};
  const int repeat_count = add_failed_attempts(incident, loss);
  if (incident) add_untracked_results(earlier_count, loss);

  std::vector<RegionId> closure = lineage_.compute_closure(loss);
  if (!lost_slots_.empty()) {
    checkpointer_.cancel_all_checkpoints();
    dispatcher_.enable_work_stealing();  // even if nothing had started there, or the slot is never replaced
  }
  for (const SlotId slot : std::exchange(lost_slots_, {})) dispatcher_.handle_slot_change(slot);
  if (!incident) return incident;
  incident->failed_regions =
      static_cast<int>(std::set(loss.regions.begin(), loss.regions.end()).size()) - repeat_count;
  incident->label = classify_failure(dataflow_.get_job(), plan_, lineage_, loss.stages, closure);
  incident->closure = std::move(closure);
  incident->is_total |= lineage_.has_no_progress();
  return incident;
}

Incident BatchExecution::fail_running_regions(Failure failure) {
  Loss loss;
  for (const auto& [region, run] : runs_) loss.regions.push_back(region);
  return {.failure = std::move(failure),
          .failed_regions = static_cast<int>(runs_.size()),
          .closure = lineage_.compute_closure(loss),
          .is_total = lineage_.has_no_progress()};
}

void BatchExecution::restart_regions(const Incident& incident, Seconds time) {
  dispatcher_.enable_work_stealing();
  bool invalidates_results = false;
  for (const RegionId region : incident.closure) {
    if (runs_.contains(region)) {
      end_attempt(region);
    } else {
      invalidates_results = true;
    }
    checkpointer_.cancel_checkpoint(region);
    RegionProgress& progress = progress_[region];
    const Fraction saved = lineage_.get_saved_progress(region);
    std::erase_if(outputs_[region], [&](const SinkOutput& output) { return output.from >= saved; });
    const Fraction retained = saved > 0 ? saved / progress.position : 0;
    get_world().account_work(WorkUnit{dataflow_.get_id(), static_cast<int>(region)}, WorkOutcome::lost,
                             progress.usage * (1 - retained));
    progress = {progress.usage * retained, saved, time + get_attempt_delay()};
  }
  for (const RegionId region : incident.closure) enqueue_region_if_ready(region);
  if (!invalidates_results) return;
  for (auto& [region, run] : runs_) run.refresh_state();
  for (const SlotId slot : retained_.get_ids()) dispatcher_.handle_slot_change(slot);
}

}  // namespace faultline::pipeline
