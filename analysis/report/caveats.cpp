#include "analysis/report/caveats.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/experiment/confidence.hpp"
#include "analysis/experiment/goal.hpp"
#include "sim/core/number_format.hpp"
#include "sim/parser/strategy_reader.hpp"

namespace faultline {
namespace {

bool has_no_checkpoint(const RunResult& run) {
  const RunMetrics& baseline = run.baseline;
  return baseline.outcome == JobOutcome::succeeded && !baseline.counts.contains(Counter::checkpoints) &&
         !baseline.counts.contains(Counter::failed_checkpoints);
}

/// Whether `strategy` is its engine's default strategy, with that strategy's value of `parameter`.
bool has_default_value(const Strategy& strategy, const EngineSchema& engine, const Parameter& parameter,
                       const Scenario& scenario) {
  if (!engine.make_default_strategy) return false;
  const StrategyText defaults = engine.make_default_strategy(scenario);
  return strategy.name == defaults.name && std::ranges::any_of(defaults.config, [&](const auto& entry) {
           return entry.first == parameter.key &&
                  parse_value(parameter, entry.second) == strategy.settings.resolve_value(parameter);
         });
}

}  // namespace

std::string describe_unused_checkpoints(EngineCatalog catalog, const Scenario& scenario,
                                        std::span<const StrategyResult> results) {
  std::string sentences;
  for (const Strategy& strategy : scenario.strategies) {
    const auto result = std::ranges::find(results, strategy.name, &StrategyResult::name);
    if (result == results.end() || !std::ranges::all_of(result->runs, has_no_checkpoint)) continue;
    const EngineSchema& engine = reading::require_engine(catalog, strategy.engine);
    const auto interval =
        std::ranges::find(engine.parameters, TuningRole::checkpoint_interval, &Parameter::role);
    if (interval == engine.parameters.end()) continue;
    if (strategy.settings.auto_values.contains(std::string{interval->key})) {
      sentences += std::format(
          " {} takes no periodic checkpoint: it would cost more than it saves at the failure rate of the "
          "recurring faults.",
          result->name);
    } else if (has_default_value(strategy, engine, *interval, scenario)) {
      sentences += std::format(
          " {} completes no checkpoint: it would cost more than it saves, as the job ends before one is "
          "stored.",
          result->name);
    }
  }
  return sentences;
}

std::string describe_fault_coverage(const Scenario& scenario, std::span<const StrategyResult> results) {
  if (scenario.faults.empty()) return "The scenario has no faults.";
  if (std::ranges::any_of(results, &StrategyResult::is_weighted)) return std::string{weighting_note};
  const std::size_t runs = std::ranges::min_element(results, {}, &StrategyResult::get_run_count)->runs.size();
  std::size_t faulted_runs = 0;
  for (std::size_t run = 0; run < runs; ++run) {
    const auto has_fault = [&](const StrategyResult& result) {
      const RunMetrics& metrics = result.runs[run].actual;
      return metrics.faults > 0 || metrics.disturbed;
    };
    if (std::ranges::any_of(results, has_fault)) ++faulted_runs;
  }
  if (faulted_runs * 2 >= runs) return {};
  const std::string_view advice = "Use more runs, or a longer job, to measure the cost of faults.";
  if (faulted_runs == 0) return std::format("No fault occurred in any run. {}", advice);
  return std::format("No fault occurred in most runs ({} of {}). {}", runs - faulted_runs, runs, advice);
}

std::string get_missing_runs_warning(const StudyResults& results) {
  if (results.missing_runs == 0) return {};
  return std::format("Incomplete: {} of {} are missing from these results.", results.missing_runs,
                     format_count(results.planned_runs, "run"));
}

std::string get_interval_warning(const Study& study, const StudyResults& results) {
  for (const auto& [point, strategies] : results.points) {
    for (const StrategyResult& result : strategies) {
      if (!has_unsampled_fault(result, study.points[point].scenario)) continue;
      return std::format(
          "A random fault that is not forced never occurred in {} of \"{}\"{}, so the results and their "
          "intervals exclude it. It may still occur in up to {} of runs; use more --runs.",
          format_count(result.runs.size(), "run"), result.name,
          study.axes.empty() ? "" : " at one or more points",
          format_share(1 - std::pow(2 * tail_probability, 1.0 / result.get_run_count())));
    }
  }
  if (!study.base.has_default_runs) return {};
  const Goal goal = make_goal(study.base);
  for (const auto& [point, strategies] : results.points) {
    const Scenario& scenario = study.points[point].scenario;
    for (const StrategyResult& result : strategies) {
      if (get_run_shortage(result, scenario, goal.get_primary_field(scenario)) <= 1) continue;
      return std::format(
          "A few of the {} of \"{}\" dominate its means{}, so their intervals may be too narrow; use more "
          "--runs.",
          format_count(result.runs.size(), "run"), result.name,
          study.axes.empty() ? "" : " at one or more points");
    }
  }
  return {};
}

}  // namespace faultline
