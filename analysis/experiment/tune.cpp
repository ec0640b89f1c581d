#include "analysis/experiment/tune.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <stdexcept>

#include "analysis/metrics/verdict.hpp"

namespace faultline {
namespace {

/// Per strategy. The other rejected settings keep their results from the search.
constexpr std::size_t max_rejected_points = 4;

std::vector<std::string> get_axis_values(const Study& study, std::span<const Dimension> dimensions,
                                         const Setting& setting) {
  std::vector<std::string> values(study.axes.size());
  for (const auto& [dimension, index] : std::views::zip(dimensions, setting)) {
    if (index != unchanged_index) values[dimension.axis] = dimension.values[index];
  }
  return values;
}

/// Runs only `strategy` at each setting that the search tries.
SearchResult search_strategy(Study& study, std::size_t strategy, std::span<const Dimension> dimensions,
                             const SearchPlan& plan, const PointRunner& run_points) {
  std::map<Setting, std::optional<Point>> points;  // unset if invalid
  std::optional<std::string> first_error;
  const auto is_valid = [&](const Setting& setting) {
    const auto [entry, is_new] = points.try_emplace(setting);
    if (!is_new) return entry->second.has_value();
    try {
      Point& point = entry->second.emplace(study.make_point(get_axis_values(study, dimensions, setting)));
      point.scenario.strategies = {point.scenario.strategies[strategy]};
      point.cells = {point.cells[strategy]};
    } catch (const InputError& error) {
      if (!first_error) first_error = error.what();
    }
    return entry->second.has_value();
  };
  const auto run_settings = [&](std::span<const Setting> settings, int runs) {
    std::vector<Point> batch;
    for (const Setting& setting : settings) {
      if (!is_valid(setting)) throw std::logic_error{"the search ran an invalid setting"};
      batch.push_back(*points.at(setting));
    }
    std::vector<StrategyResult> results;
    for (PointResult& point : run_points(batch, {RunId{}, runs}).points)
      results.push_back(std::move(point.strategies.front()));
    return results;
  };
  const auto found = search_settings(dimensions, plan, {is_valid, run_settings});
  if (!found) throw InputError{first_error.value_or("")};
  if (first_error)
    study.base.diagnostics.emplace_back(DiagnosticCode::invalid_value, "",
                                        "invalid settings are skipped, such as " + *first_error);
  return *found;
}

/// Adds the points that need confirmation runs to `study`.
TuningResult add_search_points(Study& study, std::size_t strategy, std::span<const Dimension> dimensions,
                               const SearchResult& search) {
  TuningResult tuning{.strategy = strategy, .search = search};
  bool is_change = false;
  for (const auto& [dimension, value_index] : std::views::zip(dimensions, search.best)) {
    tuning.axes.push_back(dimension.axis);
    if (value_index == dimension.current || value_index == unchanged_index) continue;
    is_change = true;
    const bool is_end = value_index == 0 || value_index + 1 == static_cast<int>(dimension.values.size());
    if (is_end && dimension.is_ordered && dimension.values.size() > 2)
      tuning.at_range_end.push_back(dimension.axis);
  }
  if (is_change) {
    tuning.point = study.points.size();
    study.points.push_back(study.make_point(get_axis_values(study, dimensions, search.best)));
  }
  for (const auto& [setting, regressions] : search.rejected) {
    RejectedPoint& rejected =
        tuning.rejected.emplace_back(get_axis_values(study, dimensions, setting), regressions);
    if (tuning.rejected.size() > max_rejected_points) continue;
    rejected.point = study.points.size();
    study.points.emplace_back(study.make_point(rejected.values)).role = PointRole::rejected;
  }
  return tuning;
}

}  // namespace

void check_axes(Study& study) {
  study.replace_parser_notes(get_search_notes(study));
  for (const std::string& warning : list_timeout_warnings(study))
    study.base.diagnostics.push_back({.message = warning});
  for (std::size_t axis_index = 0; axis_index < study.axes.size(); ++axis_index) {
    const Axis& axis = study.axes[axis_index];
    std::size_t error_count = 0;
    for (const std::string& value : axis.values) {
      std::vector<std::string> values(study.axes.size());
      values[axis_index] = value;
      try {
        study.make_point(std::move(values));
      } catch (const InputError&) {
        // The value may only conflict with another key; the search skips such points.
        if (!axis.scale.is_valid_value(value) || ++error_count == axis.values.size()) throw;
      }
    }
  }
}

std::vector<TuningResult> tune_study(Study& study, const PointRunner& run_points) {
  const Scenario& scenario = study.base.scenario;
  const Goal goal = make_goal(study.base);
  const SearchPlan plan{goal, goal.get_min_runs(scenario), study.runs.count, scenario.seed, scenario};
  std::vector<TuningResult> searches;
  int confirmation_runs = plan.runs;
  for (std::size_t strategy = 0; strategy < scenario.strategies.size(); ++strategy) {
    const std::vector<Dimension> dimensions = make_dimensions(study, strategy);
    if (dimensions.empty()) continue;
    const SearchResult search = search_strategy(study, strategy, dimensions, plan, run_points);
    searches.push_back(add_search_points(study, strategy, dimensions, search));
    confirmation_runs = std::max(confirmation_runs, search.confirmation_runs);
  }
  study.set_runs({first_confirmation_run, confirmation_runs});
  return searches;
}

Confirmation confirm_winner(const Study& study, const StudyResults& results, const TuningResult& tuning) {
  Goal goal = make_goal(study.base);
  const StrategyResult& current = get_candidate_result(results, {0, tuning.strategy});
  const StrategyResult& winner = get_candidate_result(results, {tuning.point, tuning.strategy});
  const auto winner_count =
      static_cast<std::size_t>(std::ranges::count(study.points, PointRole::candidate, &Point::role) - 1);
  Confirmation confirmation{&current, &winner, tuning.point > 0};
  confirmation.advantage = compute_advantage(winner, current, goal, get_shared_tail(winner_count));
  confirmation.regressions = find_regressions(winner, current, goal);
  confirmation.meets_requirements = goal.is_met_by(winner);
  confirmation.current_meets_requirements = goal.is_met_by(current);
  if (goal.objective == nullptr && winner.is_stream() &&
      !compare_results(winner, current).has_availability_gap())
    goal.objective = &get_field("visible_lag_s.mean");
  confirmation.effective_goal = goal;
  confirmation.gain = estimate_gain(winner, current, goal, study.base.scenario);
  const double value = goal.get_primary_field(study.base.scenario).get_value(current).value_or(0);
  if (confirmation.gain && value != 0 && std::isfinite(value) && std::isfinite(confirmation.gain->value))
    confirmation.gain_share = confirmation.gain->value / std::abs(value);
  return confirmation;
}

std::vector<RejectedPoint> measure_rejected_points(const Study& study, const StudyResults& results,
                                                   const TuningResult& tuning) {
  const Goal goal = make_goal(study.base);
  std::vector<RejectedPoint> rejected = tuning.rejected;
  for (RejectedPoint& entry : rejected) {
    if (!entry.point) continue;
    std::vector<LossComparison> regressions =
        find_regressions(get_candidate_result(results, {*entry.point, tuning.strategy}),
                         get_candidate_result(results, {0, tuning.strategy}), goal);
    if (regressions.empty()) {
      entry.point.reset();
    } else {
      entry.regressions = std::move(regressions);
    }
  }
  return rejected;
}

}  // namespace faultline
