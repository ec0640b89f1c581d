#include "analysis/experiment/confidence.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/experiment/precision.hpp"
#include "sim/faults/rare_faults.hpp"

namespace faultline {
namespace {

/// The skewness of a mean dominated by n equal outliers is 1 / sqrt(n), so this requires seven of them.
constexpr double max_skewness = 0.4;
constexpr double runs_per_stratum = 5;

bool is_uncertain(Fraction probability) { return probability > 0 && probability < 1; }

const RunMetrics& get_natural_metrics(const RunResult& run) {
  return run.unforced_weight > 0 ? run.get_unforced_metrics() : run.actual;
}

/// Whether the entry has a randomly timed outage that starts before `end`.
bool has_random_occurrence(FaultSource& source, Seconds end) {
  for (FaultProcess& process : source.processes) {
    if (process.renewal.get_timing().start) process.renewal.draw_next_interval();
    if (process.renewal.get_next_start() < end) return true;
  }
  return std::ranges::any_of(source.replays, [&](const TraceReplay& replay) {
    const auto& trace = std::get<FaultTrace>(*source.fault);
    return std::ranges::any_of(trace.outages, [&](const FaultTrace::Outage& outage) {
      const Seconds start = outage.start - replay.offset;
      return replay.has_node(outage.server) && (start < 0_s ? start + trace.span : start) < end;
    });
  });
}

bool is_after_every_run(const FaultTiming& timing, const StrategyResult& result) {
  return std::ranges::all_of(result.runs,
                             [&](const RunResult& run) { return timing.start > run.actual.end; });
}

bool has_random_timing(const Fault& fault, const StrategyResult& result) {
  const auto is_random = [&](const auto* kind) {
    return kind != nullptr && kind->timing.interval &&
           kind->timing.interval->kind != DistributionKind::constant &&
           !is_after_every_run(kind->timing, result);
  };
  const auto* trace = std::get_if<FaultTrace>(&fault);
  return is_random(std::get_if<HostFault>(&fault)) || is_random(std::get_if<TaskError>(&fault)) ||
         (trace != nullptr && !trace->outages.empty());
}

bool has_unsampled_entry(const StrategyResult& result, const Scenario& scenario) {
  std::set<std::size_t> unsampled;
  for (std::size_t entry = 0; entry < scenario.faults.size(); ++entry) {
    // In weighted runs, an entry that could be rare is either forced or common.
    const Fault& fault = scenario.faults[entry];
    if (has_random_timing(fault, result) && !(can_be_rare(fault) && result.is_weighted()))
      unsampled.insert(entry);
  }
  for (const RunResult& run : result.runs) {
    if (unsampled.empty()) break;
    std::vector<FaultSource> sources = draw_faults(scenario, run.run);
    const Seconds end = get_natural_metrics(run).end;
    std::erase_if(unsampled, [&](std::size_t entry) { return has_random_occurrence(sources[entry], end); });
  }
  return !unsampled.empty();
}

/// Task errors and flaky nodes fail attempts by `probability`, which is never forced.
bool has_unsampled_attempt_failure(const StrategyResult& result, const Scenario& scenario) {
  const auto is_unsampled = [&](const Fault& fault, const FaultTiming& timing, int RunMetrics::* count) {
    if (is_after_every_run(timing, result)) return false;
    const bool may_be_forced = can_be_rare(fault);
    return std::ranges::none_of(result.runs, [&](const RunResult& run) {
      return get_natural_metrics(run).*count > 0 || (may_be_forced && run.actual.*count > 0);
    });
  };
  return std::ranges::any_of(scenario.faults, [&](const Fault& fault) {
    if (const auto* error = std::get_if<TaskError>(&fault))
      return is_uncertain(error->probability) && is_unsampled(fault, error->timing, &RunMetrics::task_errors);
    const auto* flaky = std::get_if<HostFault>(&fault);
    const bool is_recorded = !std::ranges::contains(result.unrecorded, "flaky_errors");
    return flaky != nullptr && is_uncertain(flaky->probability) &&
           is_unsampled(fault, flaky->timing, is_recorded ? &RunMetrics::flaky_errors : &RunMetrics::faults);
  });
}

/// The upper limit of the default run count. A run's cost is estimated from its size, not from wall-clock
/// time, so that results are reproducible.
int get_max_default_runs(const Study& study, const StudyResults& results) {
  constexpr double task_budget = 1e6;
  constexpr double tasks_per_fork = 200;
  constexpr double tasks_per_recovery = 200;
  constexpr double min_limit = 60;
  constexpr double max_limit = 2000;
  double tasks = 0;
  for (const auto& [point, strategies] : results.points) {
    const Scenario& scenario = study.points[point].scenario;
    double run_tasks = tasks_per_fork + scenario.cluster.get_machine_count();
    for (const Job& job : scenario.workload.jobs) {
      for (const Stage& stage : job.stages) run_tasks += stage.tasks;
    }
    for (const StrategyResult& result : strategies) {
      const RunMetrics& first = result.runs.front().actual;
      tasks += run_tasks + tasks_per_recovery * (first.faults - first.task_errors - first.flaky_errors);
    }
  }
  return static_cast<int>(std::clamp(task_budget / tasks, min_limit, max_limit));
}

}  // namespace

bool has_unsampled_fault(const StrategyResult& result, const Scenario& scenario) {
  return result.get_run_count() > 1 &&
         (has_unsampled_attempt_failure(result, scenario) || has_unsampled_entry(result, scenario));
}

double get_run_shortage(const StrategyResult& result, const Scenario& scenario, const Field& field) {
  if (result.get_run_count() < 2) return 0;
  double shortage = 0;
  if (result.is_weighted()) {
    const RunResult& first = result.runs.front();
    const auto strata =
        static_cast<double>(RareFaults{scenario, first.run, first.baseline.end}.get_stratum_count());
    shortage = strata * runs_per_stratum / result.get_run_count();
  }
  const std::string_view delay = result.is_stream() ? "visible_lag_s" : "job_delay_s";
  for (const std::string_view metric : {delay, std::string_view{"delay_s"}, field.metric}) {
    if (metric.empty() || (result.is_stream() && metric == "delay_s")) continue;
    shortage = std::max(
        shortage, std::pow(get_skewness_of_mean(result.collect_observations(metric)) / max_skewness, 2));
  }
  return shortage;
}

int get_default_run_count(const Study& study, const StudyResults& results, const Field& field) {
  double shortage = 0;
  for (const auto& [point, strategies] : results.points) {
    const Scenario& scenario = study.points[point].scenario;
    for (const StrategyResult& result : strategies) {
      const bool is_unsampled = has_unsampled_fault(result, scenario);
      shortage = std::max(shortage, is_unsampled ? HUGE_VAL : get_run_shortage(result, scenario, field));
    }
  }
  const int run_count = study.runs.count;
  if (shortage <= 1) return run_count;
  return std::max(run_count,
                  std::min(grow_run_count(run_count, shortage), get_max_default_runs(study, results)));
}

}  // namespace faultline
