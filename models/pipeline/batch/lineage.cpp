#include "models/pipeline/batch/lineage.hpp"

#include <algorithm>
#include <utility>

namespace faultline::pipeline {

Lineage::Lineage(const Job& job, const Plan& plan, Takers consumer_policy)
    : job_(job), plan_(plan), consumer_policy_(consumer_policy), lost_results_(job.stages.size()) {
  for (const PipelineId id : plan.pipelines.get_ids()) {
    const int size = is_wide(id) ? 1 : job.stages[plan.steps[plan.pipelines[id].steps.front()].stage].tasks;
    pipelines_.add({static_cast<RegionId>(regions_.size()), size, size});
    regions_.insert(regions_.end(), size, {id});
    unfinished_ += size;
  }
}

std::vector<RegionId> Lineage::list_regions(PipelineId pipeline) const {
  std::vector<RegionId> result(pipelines_[pipeline].size);
  for (int task = 0; task < pipelines_[pipeline].size; ++task) result[task] = get_region(pipeline, task);
  return result;
}

std::optional<int> Lineage::get_task(RegionId region) const {
  if (is_wide(get_pipeline(region))) return std::nullopt;
  return static_cast<int>(to_index(region) - to_index(pipelines_[get_pipeline(region)].first));
}

std::vector<Partition> Lineage::list_partitions(RegionId region, StageId stage) const {
  if (const std::optional<int> task = get_task(region)) return {{stage, *task}};
  std::vector<Partition> partitions(job_.stages[stage].tasks);
  for (int task = 0; task < job_.stages[stage].tasks; ++task) partitions[task] = {stage, task};
  return partitions;
}

bool Lineage::has_no_progress() const {
  return std::ranges::all_of(pipelines_, [](const PipelineCounts& item) { return item.started == 0; }) &&
         std::ranges::all_of(regions_, [](const Region& item) { return item.saved == 0; });
}

bool Lineage::has_inputs(RegionId region) const {
  const std::optional<int> task = get_task(region);
  const bool needs_state = get_status(region) == Status::waiting && get_saved_progress(region) == 0;
  for (const DependencyId id : plan_.pipelines[get_pipeline(region)].upstream) {
    const Dependency& dependency = plan_.dependencies[id];
    if (!dependency.stored && !needs_state) continue;
    const bool available = dependency.pointwise && task
                               ? get_status(get_region(dependency.from, *task)) == Status::finished
                               : count_unfinished_regions(dependency.from) == 0;
    if (!available) return false;
  }
  return true;
}

bool Lineage::is_needed(DependencyId dependency, int task) const {
  const auto& [from, to, stage, stored, pointwise] = plan_.dependencies[dependency];
  if (get_status(get_region(from, task)) != Status::finished) return false;
  if (!pointwise) return count_unfinished_regions(to) > 0;
  const RegionId consumer = get_region(to, task);
  return stored ? get_status(consumer) != Status::finished
                : get_status(consumer) == Status::waiting && get_saved_progress(consumer) == 0;
}

bool Lineage::is_needed(Partition partition, bool stored) const {
  return std::ranges::any_of(plan_.stages[partition.stage].dependencies, [&](DependencyId id) {
    return plan_.dependencies[id].stored == stored && is_needed(id, partition.task);
  });
}

bool Lineage::has_state(RegionId region) const {
  const std::optional<int> task = get_task(region);
  bool found = false;
  for (const DependencyId id : plan_.pipelines[get_pipeline(region)].downstream) {
    const Dependency& dependency = plan_.dependencies[id];
    if (dependency.stored) continue;
    found = is_needed(id, task.value_or(0)) && (task || pipelines_[dependency.to].started == 0);
    if (!found) break;
  }
  return found;
}

std::vector<RegionId> Lineage::find_connected_regions(const Dependency& dependency, RegionId region,
                                                      PipelineId other) const {
  const std::optional<int> task = get_task(region);
  return dependency.pointwise && task ? std::vector{get_region(other, *task)} : list_regions(other);
}

void Lineage::start_region(RegionId region) {
  regions_[region].status = Status::running;
  ++pipelines_[get_pipeline(region)].started;
}

std::vector<RegionId> Lineage::finish_region(RegionId region) {
  const PipelineId pipeline = get_pipeline(region);
  regions_[region].status = Status::finished;
  --pipelines_[pipeline].unfinished;
  --unfinished_;
  std::vector<RegionId> consumers;
  for (const DependencyId id : plan_.pipelines[pipeline].downstream) {
    const Dependency& dependency = plan_.dependencies[id];
    if (!dependency.pointwise && count_unfinished_regions(pipeline) > 0) continue;
    for (const RegionId consumer : find_connected_regions(dependency, region, dependency.to)) {
      if (get_status(consumer) != Status::finished && has_inputs(consumer)) consumers.push_back(consumer);
    }
  }
  return consumers;
}

std::vector<RegionId> Lineage::compute_closure(const Loss& loss) {
  std::vector<RegionId> needed;
  for (const auto& [stage, task] : loss.results) {
    const RegionId producer = get_region(plan_.steps[plan_.stages[stage].output].pipeline, task);
    if (get_status(producer) == Status::finished) lost_results_[stage].insert(task);
    if (is_needed(Partition{stage, task}, true)) needed.push_back(producer);
  }
  for (const auto& [stage, task] : loss.states) {
    for (const DependencyId id : plan_.stages[stage].dependencies) {
      const Dependency& dependency = plan_.dependencies[id];
      if (!dependency.stored && is_needed(id, task)) needed.push_back(get_region(dependency.from, task));
    }
  }
  std::vector<RegionId> closure;
  for (const RegionId region : loss.regions) reset_region(region, closure);
  for (const RegionId region : needed) reset_region(region, closure);
  for (std::size_t next = 0; next < closure.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
    reset_producers(closure[next], closure);
    if (consumer_policy_ == Takers::discard) reset_consumers(closure[next], closure);
  }
  return closure;
}

void Lineage::reset_running_regions() {
  std::vector<RegionId> closure;
  for (const RegionId region : get_regions()) {
    if (get_status(region) == Status::running) reset_region(region, closure);
  }
}

void Lineage::reset_region(RegionId region, std::vector<RegionId>& closure) {
  const Status previous = std::exchange(regions_[region].status, Status::waiting);
  if (previous == Status::waiting) return;
  closure.push_back(region);
  PipelineCounts& counts = pipelines_[get_pipeline(region)];
  --counts.started;
  if (previous == Status::running) return;
  ++counts.unfinished;
  ++unfinished_;

  // A checkpoint cannot restore output that was produced before it.
  const std::optional<int> task = get_task(region);
  for (const DependencyId id : plan_.pipelines[get_pipeline(region)].downstream) {
    if (!plan_.dependencies[id].stored) continue;
    std::set<int>& lost = lost_results_[plan_.dependencies[id].stage];
    if (task ? lost.erase(*task) > 0 : !std::exchange(lost, {}).empty()) regions_[region].saved = 0;
  }
}

void Lineage::reset_producers(RegionId region, std::vector<RegionId>& closure) {
  const std::optional<int> task = get_task(region);
  for (const DependencyId id : plan_.pipelines[get_pipeline(region)].upstream) {
    const Dependency& dependency = plan_.dependencies[id];
    const std::set<int>& lost = lost_results_[dependency.stage];
    if (!dependency.stored) {
      if (get_saved_progress(region) > 0) continue;
      for (const RegionId producer : find_connected_regions(dependency, region, dependency.from)) {
        if (get_status(producer) == Status::finished) reset_region(producer, closure);
      }
    } else if (dependency.pointwise && task) {
      if (lost.contains(*task)) reset_region(get_region(dependency.from, *task), closure);
    } else {
      while (!lost.empty()) reset_region(get_region(dependency.from, *lost.begin()), closure);
    }
  }
}

void Lineage::reset_consumers(RegionId region, std::vector<RegionId>& closure) {
  for (const DependencyId id : plan_.pipelines[get_pipeline(region)].downstream) {
    const Dependency& dependency = plan_.dependencies[id];
    if (pipelines_[dependency.to].started == 0) continue;
    for (const RegionId consumer : find_connected_regions(dependency, region, dependency.to))
      reset_region(consumer, closure);
  }
}

FailureCase classify_failure(const Job& job, const Plan& plan, const Lineage& lineage,
                             const std::set<StageId>& lost_stages, std::span<const RegionId> closure) {
  std::set<StageId> rerun;
  for (const RegionId region : closure) {
    for (const StepId step : plan.pipelines[lineage.get_pipeline(region)].steps)
      rerun.insert(plan.steps[step].stage);
  }
  const auto is_scan = [&](StageId stage) { return job.stages[stage].from.empty(); };
  bool inputs_readable = true;
  for (const StageId stage : lost_stages) {
    for (const Edge& edge : job.stages[stage].from) {
      if (lost_stages.contains(edge.from) && !is_scan(edge.from)) return FailureCase::two_levels;
      inputs_readable = inputs_readable && !rerun.contains(edge.from);
    }
  }
  if (std::ranges::all_of(lost_stages, is_scan)) return FailureCase::base_data;
  if (std::ranges::any_of(lost_stages, is_scan)) return FailureCase::base_and_intermediate;
  return inputs_readable ? FailureCase::intermediate : FailureCase::two_levels;
}

}  // namespace faultline::pipeline
