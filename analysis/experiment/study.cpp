#include "analysis/experiment/study.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "sim/core/limits.hpp"

namespace faultline {
namespace {

void check_study_size(const Study& study, double points, int runs) {
  const std::size_t strategies = study.base.scenario.strategies.size();
  if (points * static_cast<double>(strategies) * runs <= limits::study_runs) return;
  throw InputError{std::format(
      "{}: {} runs of {} strategies{} exceed the limit of {} total runs", study.source.path, runs, strategies,
      points > 1 ? std::format(" at {:.0f} points", points) : "", limits::study_runs)};
}

/// With two aliases of one key, the later axis would override the earlier one.
void check_distinct_axis(const std::vector<Axis>& axes, const AxisText& added, const ScenarioFile& base) {
  const KeyInfo added_key = find_key_info(base, added.key);
  for (const Axis& axis : axes) {
    const KeyInfo axis_key = find_key_info(base, axis.key);
    const bool overlaps = added_key.parameter == axis_key.parameter &&
                          std::ranges::find_first_of(added_key.strategy_indices, axis_key.strategy_indices) !=
                              added_key.strategy_indices.end();
    if (overlaps || axis.key == added.key || axis.key.starts_with(added.key + '.'))
      throw InputError{added.location, "overrides the axis " + axis.key, DiagnosticCode::invalid_value,
                       added.key};
  }
}

}  // namespace

ScenarioFile ScenarioSource::read_scenario(std::span<const Override> extra_overrides) const {
  std::vector<Override> all_overrides = overrides;
  all_overrides.append_range(extra_overrides);
  if (!document) document = parse_scenario_document(text, path);
  return build_scenario(*document, engines.get_catalog(), all_overrides, trace_paths, checks);
}

std::vector<Override> Study::get_point_overrides(std::span<const std::string> values) const {
  std::vector<Override> changes;
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (!values[axis].empty()) changes.push_back({axes[axis].key, values[axis], "--vary"});
  }
  return changes;
}

std::vector<Override> Study::get_run_overrides(std::span<const std::string> values) const {
  std::vector<Override> changes = source.overrides;
  changes.append_range(get_point_overrides(values));
  std::erase_if(changes, [](const Override& change) {
    return change.key == "runs" || change.key == "precision" || change.key.starts_with("goal.");
  });
  return changes;
}

Point Study::make_point(std::vector<std::string> values) {
  ScenarioFile file = values.empty() ? base : source.read_scenario(get_point_overrides(values));
  if (!std::ranges::equal(file.scenario.strategies, base.scenario.strategies, {}, &Strategy::name,
                          &Strategy::name)) {
    throw InputError{source.path + ": an axis may change a strategy, but not add or remove one"};
  }
  if (values.empty()) file.diagnostics.resize(parser_note_count);
  base.traces.insert(file.traces.begin(), file.traces.end());
  std::vector<Fingerprint> cells = compute_fingerprints(file);
  return {std::move(values), std::move(file.scenario), std::move(cells), std::move(file.diagnostics)};
}

void Study::replace_parser_notes(std::span<const Diagnostic> notes) {
  std::vector<Diagnostic> all_notes(std::from_range, notes);
  all_notes.append_range(base.diagnostics | std::views::drop(std::exchange(parser_note_count, notes.size())));
  base.diagnostics = std::move(all_notes);
}

void Study::set_runs(RunRange range) {
  check_study_size(*this, static_cast<double>(points.size()), range.count);
  runs = range;
  base.scenario.runs = range.count;
  for (Point& point : points) point.scenario.runs = range.count;
}

Study make_study(ScenarioSource source, ScenarioFile base, std::span<const AxisText> axes) {
  Study study{std::move(source), std::move(base)};
  study.parser_note_count = study.base.diagnostics.size();
  for (const AxisText& text : axes) {
    check_distinct_axis(study.axes, text, study.base);
    study.base.diagnostics.append_range(study.axes.emplace_back(make_axis(text, study.base)).notes);
  }
  study.runs.count = study.base.scenario.runs;
  return study;
}

void add_grid(Study& study) {
  const double size = count_combinations(study.axes);
  if (size > limits::sweep_points) {
    throw InputError{std::format("{}: the sweep has {:.0f} points, over the limit of {}; use tune instead",
                                 study.source.path, size, limits::sweep_points)};
  }
  check_study_size(study, size, study.runs.count);
  RunRange runs = study.runs;
  for (std::vector<std::string>& values : list_combinations(study.axes)) {
    study.points.push_back(study.make_point(std::move(values)));
    runs.count = std::max(runs.count, study.points.back().scenario.runs);
  }
  study.set_runs(runs);
  study.replace_parser_notes(merge_point_diagnostics(study.axes, study.points));
}

}  // namespace faultline
