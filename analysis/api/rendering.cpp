#include "analysis/api/rendering.hpp"

#include <filesystem>
#include <format>
#include <fstream>
#include <ranges>

#include "analysis/execution/record_run.hpp"
#include "analysis/export/json.hpp"
#include "analysis/export/writers.hpp"
#include "analysis/report/builders.hpp"
#include "analysis/report/caveats.hpp"
#include "analysis/report/explanation.hpp"
#include "analysis/report/fit_report.hpp"
#include "analysis/report/shell.hpp"
#include "analysis/report/text.hpp"
#include "analysis/storage/files.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"
#include "sim/faults/rare_faults.hpp"

namespace faultline {
namespace {

constexpr std::size_t default_incident_limit = 10;

bool is_trace_file(const std::string& path) {
  std::string prefix(trace_prefix.size(), '\0');
  std::ifstream{path}.read(prefix.data(), std::ssize(prefix));
  return prefix == trace_prefix;
}

/// Prevents a mistyped `path` from overwriting the scenario or any other file that is not a trace.
void validate_trace_path(const std::string& path) {
  if (!has_parent_directory(path))
    throw InputError{std::format("--trace {}: its directory does not exist", path)};
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return;
  if (!std::filesystem::is_regular_file(path, error) ||
      (!std::filesystem::is_empty(path) && !is_trace_file(path)))
    throw InputError{std::format("--trace {}: exists and is not a trace, so it is not overwritten", path)};
}

}  // namespace

std::string render_outcome(WorkerPool& workers, const StudyOutcome& outcome, ReportFormat format) {
  const Study& study = outcome.study;
  const StudyResults& results = outcome.results;
  switch (format) {
    case ReportFormat::json:
      return outcome.kind == StudyKind::tune ? format_json_report(study, results, outcome.searches)
                                             : format_json_report(study, results);
    case ReportFormat::markdown:
      return to_markdown(build_report(study, results, workers));
    case ReportFormat::html:
      return to_html(build_report(study, results, workers));
    case ReportFormat::runs_csv:
      return format_runs_csv(study, results);
    case ReportFormat::summary_csv:
      return format_summary_csv(study, results);
    default:
      if (outcome.kind == StudyKind::tune)
        return to_text(build_tune_summary(study, results, outcome.searches));
      return to_text(outcome.kind == StudyKind::break_even ? build_break_even_summary(study, results)
                                                           : build_summary(study, results));
  }
}

void write_reports(WorkerPool& workers, const std::string& directory, const Study& study,
                   const StudyResults& results) {
  replace_file(directory + "/runs.csv", format_runs_csv(study, results));
  replace_file(directory + "/summary.csv", format_summary_csv(study, results));
  const Report report = build_report(study, results, workers);
  replace_file(directory + "/report.md", to_markdown(report));
  replace_file(directory + "/report.html", to_html(report));
}

std::string render_summary(const Study& study) {
  const Scenario& scenario = study.base.scenario;
  return wrap_text(
      std::format("{} is valid: {}; {} of {}{}.", study.source.path, describe_scale(scenario),
                  format_count(scenario.runs, "run"),
                  join_strings(scenario.strategies | std::views::transform(&Strategy::name), ", "),
                  study.axes.empty() ? "" : "; a sweep of " + format_count(study.axes.size(), "key")));
}

std::string render_explanation(WorkerPool& workers, const ScenarioFile& file, const ExplainOptions& options) {
  if (options.run < 0) throw InputError{std::format("run {}: must not be negative", options.run)};
  if (options.trace_path) validate_trace_path(*options.trace_path);
  const Scenario& scenario = file.scenario;
  std::vector<RunExplanation> explanations;
  std::vector<AnalyzedRun> runs;
  for (std::size_t strategy = 0; strategy < scenario.strategies.size(); ++strategy) {
    auto [result, event_log] = replay_run(workers, scenario, strategy, RunId{options.run});
    RunExplanation explanation =
        explain_run(runs.emplace_back(file, strategy, std::move(event_log)), result.actual, result.baseline,
                    options.all_incidents ? SIZE_MAX : default_incident_limit);
    if (result.unforced_weight > 0) {
      const RareFaults rare_faults{scenario, result.run, result.baseline.end};
      explanation.outcome +=
          std::format(" A rare fault was forced into this run; without forcing, {} of runs have one{}.",
                      format_share(rare_faults.force_rare_fault(result.baseline.end).probability),
                      result.unforced ? " within the fault-free time" : "");
    }
    explanations.push_back(std::move(explanation));
  }
  if (options.trace_path) replace_file(*options.trace_path, format_chrome_trace(runs));
  return to_text(build_explanation_summary(scenario, RunId{options.run}, explanations));
}

std::string render_fit(const fit::LogFit& log_fit, const std::string& path, ReportFormat format) {
  if (format == ReportFormat::json) return fit::format_fit_json(log_fit);
  if (format != ReportFormat::text) throw InputError{"a fit has only the formats text and json"};
  return to_text(fit::build_fit_summary(log_fit, path));
}

std::vector<Diagnostic> describe_missing_runs(const Study& study, const StudyResults& results) {
  std::vector<Diagnostic> errors;
  for (const auto& [values, strategy, run, cause] : results.errors) {
    errors.push_back(
        make_error(DiagnosticCode::internal_error,
                   std::format("run {} of strategy \"{}\" failed: {}\nTo repeat it: {}", to_index(run),
                               strategy, cause, format_rerun_command(study, values, run))));
    errors.back().strategy = strategy;
  }
  const std::vector<Shard>& shards = results.unfinished_shards;
  if (shards.empty() || (!errors.empty() && shards == std::vector{Shard{}})) return errors;
  const std::string hint =
      shards.front().count == 1
          ? "To resume"
          : std::format("Missing or unfinished shards: {}. To run one, use its --shard in",
                        join_strings(shards | std::views::transform(&Shard::to_string), ", "));
  errors.push_back(make_error(DiagnosticCode::missing_runs,
                              std::format("{} of {} are missing. {}: {}", results.missing_runs,
                                          format_count(results.planned_runs, "run"), hint, study.command)));
  return errors;
}

std::vector<Diagnostic> describe_reliability(const Study& study, const StudyResults& results) {
  std::vector<Diagnostic> diagnostics;
  if (std::string warning = get_interval_warning(study, results); !warning.empty())
    diagnostics.push_back({.code = DiagnosticCode::unreliable_interval, .message = std::move(warning)});
  diagnostics.append_range(describe_missing_runs(study, results));
  return diagnostics;
}

}  // namespace faultline
