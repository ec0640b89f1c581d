#include "analysis/api/studies.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include "analysis/api/rendering.hpp"
#include "analysis/api/study_runner.hpp"
#include "analysis/experiment/break_even.hpp"
#include "analysis/experiment/goal.hpp"
#include "analysis/experiment/precision.hpp"
#include "analysis/experiment/reference.hpp"
#include "analysis/metrics/expectations.hpp"
#include "sim/core/suggest.hpp"
#include "sim/parser/files.hpp"

namespace faultline {
namespace {

/// Finalists differ less than strategies do, so they need more runs than the default of a comparison.
constexpr int default_search_runs = 200;
constexpr int initial_grid_size = 5;
constexpr int max_first_run = 1'000'000'000;  // later run ids must not overflow

std::vector<AxisText> get_axes(const StudyOptions& options, const ScenarioFile& file) {
  return options.axes.empty() ? file.sweep : options.axes;
}

Study read_study(const CallContext& context, const ScenarioInput& input, const StudyOptions& options,
                 bool is_sweep) {
  if (options.first_run < 0 || options.first_run > max_first_run)
    throw InputError{std::format("first run {}: expected 0 to {}", options.first_run, max_first_run)};
  ScenarioSource source = load_source(context.engines, input);
  const ScenarioFile base = source.read_scenario();
  check_fields(base.expectations);
  const Goal goal = make_goal(base);
  Study study =
      make_study(std::move(source), base, is_sweep ? get_axes(options, base) : std::vector<AxisText>{});
  study.command = options.command;
  study.runs.first = RunId{options.first_run};
  if (base.precision) study.runs.count = std::max(study.runs.count, min_precision_runs);
  if (const int min_runs = goal.get_min_runs(base.scenario);
      !study.axes.empty() && min_runs > study.runs.count) {
    study.base.diagnostics.emplace_back(
        DiagnosticCode::assumption, "runs",
        std::format("using {} runs, the minimum for the goal's percentile", min_runs));
    study.runs.count = min_runs;
  }
  return study;
}

/// Reads and validates every point of the study.
Study plan_grid(CallContext& context, const ScenarioInput& input, const StudyOptions& options,
                bool is_sweep) {
  Study study = read_study(context, input, options, is_sweep);
  add_grid(study);
  add_reference_points(study);
  context.add_warnings(study.base.diagnostics);
  return study;
}

StudyOutcome execute_grid(CallContext& context, Study study, const StudyOptions& options) {
  const Shard shard = options.shard;
  if (shard.number < 1 || shard.number > shard.count || (shard.count > 1 && !options.output_directory))
    throw InputError{
        std::format("shard {}: expected K/N with K from 1 to N, and an output directory", shard.to_string())};
  if (shard.count > 1 && study.base.precision)
    throw InputError{"precision needs all runs in one process, so it cannot be used with shards; use --runs"};
  StudyRunner runner{context, study, options};
  StudyResults results = runner.run_to_precision(study);
  StudyOutcome outcome{std::move(study), std::move(results)};
  if (shard.count > 1) {
    std::erase_if(outcome.results.unfinished_shards, [&](const Shard& other) { return other != shard; });
    outcome.diagnostics = describe_missing_runs(outcome.study, outcome.results);
    return outcome;
  }
  runner.finish_outcome(outcome);
  // Expectations apply only to the unmodified scenario.
  if (outcome.results.missing_runs > 0 || !outcome.study.axes.empty()) return outcome;
  for (std::string& miss :
       find_unmet_expectations(outcome.study.base.expectations, outcome.results.points.front().strategies))
    outcome.diagnostics.push_back(make_error(DiagnosticCode::expectation_missed, std::move(miss)));
  return outcome;
}

Study begin_search(const StudyOptions& options, const ScenarioSource& source, const ScenarioFile& base,
                   std::span<const AxisText> axes) {
  if (options.first_run != 0 || options.shard != Shard{})
    throw InputError{"a search accepts neither a first run nor a shard"};
  Study study = make_study(source, base, axes);
  study.command = options.command;
  if (!find_key_info(base, "runs").current_value && study.runs.count > 1)
    study.runs.count = default_search_runs;
  study.runs.count = std::max(study.runs.count, make_goal(base).get_min_runs(base.scenario));
  return study;
}

/// Throws if a run is missing: continuing without a failed run would bias the search.
StudyResults require_all_runs(const Study& study, StudyResults results) {
  if (results.missing_runs == 0) return results;
  results.unfinished_shards.clear();
  std::vector<Diagnostic> errors = describe_missing_runs(study, results);
  errors.push_back(
      make_error(DiagnosticCode::internal_error, "the search cannot continue without these runs"));
  throw CallError{std::move(errors)};
}

/// Calls `search` with a PointRunner, and stores the points that it adds to `study`.
template <class Search>
auto run_search(CallContext& context, StudyRunner& runner, Study& study, const Search& search) {
  const std::size_t reported_count = study.base.diagnostics.size();
  auto result = search(study, [&](std::span<const Point> points, RunRange runs) {
    return require_all_runs(study, runner.run_points(points, runs));
  });
  context.add_warnings(std::span{study.base.diagnostics}.subspan(reported_count));
  runner.update_manifest(study);
  return result;
}

}  // namespace

ScenarioSource load_source(const EngineRegistry& engines, const ScenarioInput& input) {
  ScenarioSource source{.path = input.path,
                        .text = input.text ? *input.text : reading::read_file(input.path),
                        .overrides = input.overrides,
                        .engines = engines};
  if (input.strategies.empty()) return source;
  const std::vector<Strategy> strategies = source.read_scenario().scenario.strategies;
  const std::vector<std::string_view> names(std::from_range,
                                            strategies | std::views::transform(&Strategy::name));
  for (const std::string& name : input.strategies) {
    if (!std::ranges::contains(names, name))
      throw InputError{std::format("--strategy {}: the scenario has no such strategy{}", name,
                                   format_suggestion(name, names))};
  }
  source.overrides.push_back({"expect", "null"});
  for (const std::string_view name : names) {
    if (!std::ranges::contains(input.strategies, name))
      source.overrides.push_back({std::format("strategies.{}", name), "null"});
  }
  return source;
}

Study check_study(CallContext& context, const ScenarioInput& input) {
  Study study = read_study(context, input, {}, /*is_sweep=*/true);
  check_axes(study);
  context.add_warnings(study.base.diagnostics);
  return study;
}

StudyOutcome execute_scenario(CallContext& context, const ScenarioInput& input, const StudyOptions& options) {
  if (!options.axes.empty()) throw InputError{"run_scenario accepts no axes; use run_sweep"};
  Study study = plan_grid(context, input, options, /*is_sweep=*/false);
  if (!study.base.sweep.empty() || study.base.goal.location.source != nullptr)
    context.add_warning(
        "this runs the scenario as written; its sweep or goal is for faultline sweep and tune");
  return execute_grid(context, std::move(study), options);
}

StudyOutcome execute_sweep(CallContext& context, const ScenarioInput& input, const StudyOptions& options) {
  Study study = plan_grid(context, input, options, /*is_sweep=*/true);
  if (study.axes.empty())
    throw InputError{R"(nothing to sweep: use --vary KEY=a,b,c, or give the scenario a "sweep")"};
  return execute_grid(context, std::move(study), options);
}

StudyOutcome execute_tune(CallContext& context, const ScenarioInput& input, const StudyOptions& options) {
  const ScenarioSource source = load_source(context.engines, input);
  const ScenarioFile base = source.read_scenario();
  std::vector<AxisText> axes = get_axes(options, base);
  const std::vector<Diagnostic> notes = remove_environment_axes(axes);
  if (axes.empty() && !options.axes.empty())
    throw InputError{"--vary: nothing to tune: " + notes.front().message};
  Study study = begin_search(options, source, base, complete_axes(std::move(axes), source, base));
  study.base.diagnostics.append_range(notes);
  study.points.push_back(study.make_point({}));
  study.runs.first = first_confirmation_run;
  check_axes(study);
  context.add_warnings(study.base.diagnostics);

  StudyRunner runner{context, study, options, "tune"};
  std::vector<TuningResult> searches = run_search(context, runner, study, tune_study);
  StudyResults results = require_all_runs(study, runner.run_to_precision(study));
  StudyOutcome outcome{std::move(study), std::move(results), StudyKind::tune, std::move(searches)};
  runner.finish_outcome(outcome);
  return outcome;
}

StudyOutcome execute_break_even(CallContext& context, const ScenarioInput& input,
                                const StudyOptions& options) {
  const ScenarioSource source = load_source(context.engines, input);
  const ScenarioFile base = source.read_scenario();
  Study study = begin_search(options, source, base, get_axes(options, base));
  if (study.axes.size() != 1 || study.axes.front().get_amounts().size() < 2)
    throw InputError{
        "break-even needs one range of finite values, such as --vary faults.0.every.mean=1h..30d"};
  if (base.scenario.strategies.size() < 2)
    throw InputError{source.path + ": break-even needs two strategies"};
  if (Axis& axis = study.axes.front(); axis.is_continuous)
    axis.values = axis.make_spaced_values(initial_grid_size);
  add_grid(study);
  context.add_warnings(study.base.diagnostics);

  StudyRunner runner{context, study, options, "break-even"};
  StudyResults results = run_search(context, runner, study, refine_crossings);
  StudyOutcome outcome{std::move(study), std::move(results), StudyKind::break_even};
  runner.finish_outcome(outcome);
  return outcome;
}

StudyOutcome load_outcome(CallContext& context, std::span<const std::string> directories,
                          std::span<const Override> overrides) {
  if (directories.empty()) throw InputError{"no results directory is given"};
  // Any other override would describe the stored runs with settings that they did not have.
  const auto is_goal = [](const Override& change) { return change.key.starts_with("goal."); };
  for (const Override& change : overrides) {
    if (!is_goal(change) && change.key != "deadline" && change.key != "node_hour_price")
      throw InputError{change.key + ": cannot be changed in stored results"};
  }
  auto [study, results, warnings] = load_study(directories, context.engines, overrides);
  make_goal(study.base);
  if (study.axes.empty() && std::ranges::any_of(overrides, is_goal))
    throw InputError{directories.front() +
                     ": a goal ranks the points of a sweep, and these are the results of one run command"};
  context.add_warnings(warnings);
  StudyOutcome outcome{std::move(study), std::move(results)};
  outcome.diagnostics = describe_reliability(outcome.study, outcome.results);
  return outcome;
}

}  // namespace faultline
