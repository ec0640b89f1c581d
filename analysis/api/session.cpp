#include "analysis/api/session.hpp"

#include <sched.h>

#include <filesystem>
#include <system_error>

#include "analysis/api/rendering.hpp"
#include "analysis/api/studies.hpp"
#include "analysis/execution/worker.hpp"
#include "analysis/storage/store.hpp"

namespace faultline {
namespace {

int count_usable_cores() {
  cpu_set_t cores{};
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

template <class Function>
Expected<std::invoke_result_t<Function>> catch_errors(const Function& function) {
  const auto make_failure = [](DiagnosticCode code, const char* message) {
    return std::unexpected{std::vector{make_error(code, message)}};
  };
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
      function();
      return {};
    } else {
      return function();
    }
  } catch (const InputError& error) {
    return std::unexpected{error.get_diagnostics()};
  } catch (const CallError& error) {
    return std::unexpected{error.diagnostics};
  } catch (const CancelledError&) {
    return make_failure(DiagnosticCode::cancelled, "cancelled");
  } catch (const WorkerError& error) {
    return make_failure(DiagnosticCode::worker_unavailable, error.what());
  } catch (const std::system_error& error) {
    return make_failure(DiagnosticCode::io_error, error.what());
  } catch (const std::exception& error) {
    return make_failure(DiagnosticCode::internal_error, error.what());
  }
}

/// An existing file may contain the user's edits, so it is never overwritten.
TextOutcome write_new_scenario(const std::optional<std::string>& path,
                               const std::function<std::string()>& make_text) {
  std::error_code ignored;
  if (path && std::filesystem::exists(*path, ignored))
    throw InputError{*path + ": already exists; remove it, or choose another name"};
  if (path && !has_parent_directory(*path)) throw InputError{*path + ": its directory does not exist"};
  TextOutcome outcome{make_text()};
  if (path) replace_file(*path, outcome.text);
  return outcome;
}

}  // namespace

Session::Session(const SessionOptions& options)
    : engines_(options.custom_engines),
      worker_program_(options.worker_program),
      jobs_(options.jobs > 0 ? options.jobs : count_usable_cores()) {}

template <class Function, class... Arguments>
auto Session::execute_call(const CallOptions& call, const Function& function,
                           const Arguments&... arguments) const {
  const auto start_worker = [&] { return std::make_unique<ChildProcess>(worker_program_, worker_argument); };
  CallContext context{engines_, call, WorkerPool{{start_worker, get_catalog(), jobs_, call.stop_token}}};
  auto result = catch_errors([&] { return function(context, arguments...); });
  if constexpr (requires { result->diagnostics; }) {
    if (result) result->diagnostics.insert_range(result->diagnostics.begin(), context.diagnostics);
  }
  return result;
}

Expected<ScenarioFile> Session::load_scenario(const ScenarioInput& input) const {
  return catch_errors([&] { return load_source(engines_, input).read_scenario(); });
}

Expected<TextOutcome> Session::check_scenario(const ScenarioInput& input, const CallOptions& call) const {
  return execute_call(
      call, [&](CallContext& context) { return TextOutcome{render_summary(check_study(context, input))}; });
}

Expected<StudyOutcome> Session::run_scenario(const ScenarioInput& input, const StudyOptions& options,
                                             const CallOptions& call) const {
  return execute_call(call, execute_scenario, input, options);
}

Expected<StudyOutcome> Session::run_sweep(const ScenarioInput& input, const StudyOptions& options,
                                          const CallOptions& call) const {
  return execute_call(call, execute_sweep, input, options);
}

Expected<StudyOutcome> Session::tune_settings(const ScenarioInput& input, const StudyOptions& options,
                                              const CallOptions& call) const {
  return execute_call(call, execute_tune, input, options);
}

Expected<StudyOutcome> Session::find_break_even(const ScenarioInput& input, const StudyOptions& options,
                                                const CallOptions& call) const {
  return execute_call(call, execute_break_even, input, options);
}

Expected<TextOutcome> Session::explain_run(const ScenarioInput& input, const ExplainOptions& options,
                                           const CallOptions& call) const {
  return execute_call(call, [&](CallContext& context) {
    const ScenarioFile file = load_source(engines_, input).read_scenario();
    context.add_warnings(file.diagnostics);
    return TextOutcome{render_explanation(context.workers, file, options)};
  });
}

Expected<StudyOutcome> Session::open_results(const std::vector<std::string>& directories,
                                             const std::vector<Override>& overrides,
                                             const CallOptions& call) const {
  return execute_call(call, load_outcome, directories, overrides);
}

Expected<void> Session::merge_results(const std::vector<std::string>& directories,
                                      const StudyOutcome& outcome, const CallOptions& call) const {
  return execute_call(call, [&](CallContext& context) {
    if (directories.empty()) throw InputError{"no results directory is given"};
    merge_directories(directories, outcome.study);
    write_reports(context.workers, directories.front(), outcome.study, outcome.results);
  });
}

Expected<std::string> Session::render_report(const StudyOutcome& outcome, ReportFormat format,
                                             const CallOptions& call) const {
  return execute_call(call,
                      [&](CallContext& context) { return render_outcome(context.workers, outcome, format); });
}

Expected<TextOutcome> Session::import_scenario(const import::ImportOptions& options,
                                               const CallOptions& call) const {
  return execute_call(call, [&](CallContext& context) {
    if (options.paths.empty()) throw InputError{"no file to import is given"};
    return write_new_scenario(options.output_path, [&] {
      import::ImportResult result = import::import_scenario(options, get_catalog());
      context.add_warnings(result.notes);
      return std::move(result.text);
    });
  });
}

Expected<TextOutcome> Session::create_scenario(const std::optional<std::string>& output_path) {
  return catch_errors([&] {
    return write_new_scenario(output_path, [] { return std::string{import::get_starter_scenario()}; });
  });
}

Expected<TextOutcome> Session::fit_failure_log(const std::string& path,
                                               const import::FailureLogOptions& options, ReportFormat format,
                                               const CallOptions& call) const {
  return execute_call(call, [&](CallContext& context) {
    const import::FitResult result = import::fit_failure_log(path, options);
    context.add_warnings(result.notes);
    return TextOutcome{render_fit(result.fit, path, format)};
  });
}

}  // namespace faultline
