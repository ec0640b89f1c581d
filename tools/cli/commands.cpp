#include "tools/cli/commands.hpp"

#include <algorithm>
#include <format>
#include <memory>
#include <utility>

#include "analysis/export/parameter_reference.hpp"
#include "analysis/export/writers.hpp"
#include "analysis/report/fit_report.hpp"
#include "analysis/report/shell.hpp"
#include "tools/cli/console.hpp"

namespace faultline {
namespace {

/// Prints warnings as they arrive, and shows a progress bar until the options are destroyed.
CallOptions make_callbacks(std::size_t max_listed = 20) {
  const auto bar = std::make_shared<ProgressBar>();
  const auto print_notes = [bar, max_listed](std::span<const Diagnostic> notes) {
    bar->erase_line();
    for (const Diagnostic& note : notes.first(std::min(notes.size(), max_listed)))
      print_message("note", note.message);
    if (notes.size() > max_listed)
      print_message("note", std::format("and {} more", notes.size() - max_listed));
  };
  return {.on_progress =
              [bar](Progress progress) { bar->show_progress(progress.completed_runs, progress.total_runs); },
          .on_warnings = print_notes};
}

/// Prints the diagnostics that make_callbacks() has not, and returns the most severe status.
ExitStatus print_diagnostics(std::span<const Diagnostic> diagnostics) {
  ExitStatus status = ExitStatus::success;
  bool has_input_error = false;
  for (const Diagnostic& diagnostic : diagnostics) {
    const auto print_diagnostic = [&](std::string_view label, ExitStatus exit_status) {
      print_message(label, diagnostic.message);
      status = std::max(status, exit_status);
    };
    switch (diagnostic.code) {
      case DiagnosticCode::unreliable_interval:
        print_diagnostic("warning", ExitStatus::success);
        break;
      case DiagnosticCode::expectation_missed:
        print_diagnostic("missed", ExitStatus::expectation_missed);
        break;
      case DiagnosticCode::internal_error:
        print_diagnostic("internal error", ExitStatus::internal_error);
        break;
      case DiagnosticCode::io_error:
      case DiagnosticCode::worker_unavailable:
        print_diagnostic("error", ExitStatus::internal_error);
        break;
      default:  // an input error is repeated for each of its keys
        if (diagnostic.severity == Severity::error && !std::exchange(has_input_error, true))
          print_diagnostic("error", ExitStatus::bad_input);
    }
  }
  return status;
}

ExitStatus print_text(const Expected<TextOutcome>& outcome) {
  if (!outcome) return print_diagnostics(outcome.error());
  print_result(outcome->text);
  return ExitStatus::success;
}

ExitStatus print_new_scenario(const Expected<TextOutcome>& outcome, const std::optional<std::string>& path) {
  if (!outcome || !path) return print_text(outcome);
  print_message("note", "wrote " + *path + "; run it with: " + format_shell_command({"run", *path}));
  return ExitStatus::success;
}

ExitStatus print_study(const Session& session, const Expected<StudyOutcome>& outcome, ReportFormat format) {
  if (!outcome) return print_diagnostics(outcome.error());
  const Expected<std::string> report = session.render_report(*outcome, format);
  if (!report) return print_diagnostics(report.error());
  print_result(*report);
  return print_diagnostics(outcome->diagnostics);
}

ExitStatus handle_study(const Session& session, decltype(&Session::run_sweep) method, const Arguments& args,
                        const StudyOptions& options) {
  const auto outcome = (session.*method)(make_scenario_input(args), options, make_callbacks());
  if (!outcome || options.shard.count == 1) return print_study(session, outcome, args.format);
  if (!outcome->results.errors.empty()) return print_diagnostics(outcome->diagnostics);
  print_message("note", std::format("shard {} is done; when all are, run: {}", options.shard.to_string(),
                                    format_shell_command({"report", options.output_directory.value_or("")})));
  return ExitStatus::success;
}

}  // namespace

ExitStatus handle_run(const Session& session, const Arguments& args) {
  return handle_study(session, &Session::run_scenario, args, make_grid_options(args));
}

ExitStatus handle_sweep(const Session& session, const Arguments& args) {
  return handle_study(session, &Session::run_sweep, args, make_grid_options(args));
}

ExitStatus handle_tune(const Session& session, const Arguments& args) {
  return handle_study(session, &Session::tune_settings, args, make_search_options(args));
}

ExitStatus handle_break_even(const Session& session, const Arguments& args) {
  return handle_study(session, &Session::find_break_even, args, make_search_options(args));
}

ExitStatus handle_report(const Session& session, const Arguments& args) {
  const auto outcome =
      session.open_results(args.directories, make_valuation_overrides(args), make_callbacks());
  const ExitStatus status = print_study(session, outcome, args.format);
  if (!outcome) return status;
  const Expected<void> merged = session.merge_results(args.directories, *outcome);
  return merged ? status : print_diagnostics(merged.error());
}

ExitStatus handle_explain(const Session& session, const Arguments& args) {
  return print_text(session.explain_run(make_scenario_input(args), args.explain, make_callbacks()));
}

ExitStatus handle_check(const Session& session, const Arguments& args) {
  return print_text(session.check_scenario(make_scenario_input(args), make_callbacks()));
}

ExitStatus handle_params(const Session& session, const Arguments& args) {
  const std::vector<KeyGroup> groups = find_keys(session.get_catalog(), args.topic);
  print_result(args.format == ReportFormat::markdown ? format_keys_markdown(groups)
                                                     : format_keys_text(groups));
  return ExitStatus::success;
}

ExitStatus handle_import(const Session& session, const Arguments& args) {
  const import::ImportOptions& options = args.import_options;
  return print_new_scenario(session.import_scenario(options, make_callbacks(SIZE_MAX)), options.output_path);
}

ExitStatus handle_fit(const Session& session, const Arguments& args) {
  if (args.list_presets) return print_text(TextOutcome{to_text(fit::build_presets_summary())});
  if (args.path.empty()) throw InputError{"a failure log or --presets is required"};
  return print_text(
      session.fit_failure_log(args.path, args.import_options.log, args.format, make_callbacks(SIZE_MAX)));
}

ExitStatus handle_init(const Session& /*session*/, const Arguments& args) {
  const std::optional<std::string>& path = args.import_options.output_path;
  return print_new_scenario(Session::create_scenario(path), path);
}

ExitStatus handle_schema(const Session& session, const Arguments& /*args*/) {
  return print_text(TextOutcome{import::format_scenario_schema(session.get_catalog())});
}

}  // namespace faultline
