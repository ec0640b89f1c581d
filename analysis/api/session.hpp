#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/experiment/tune.hpp"
#include "analysis/import/importer.hpp"
#include "models/simulate.hpp"

// The CMake target faultline::session defines this as the path of the installed command.
#ifndef FAULTLINE_WORKER_PROGRAM
#define FAULTLINE_WORKER_PROGRAM "faultline"
#endif

// The library's API. See docs/library.md.
namespace faultline {

struct SessionOptions {
  std::vector<EngineType> custom_engines{};
  /// A program that calls run_program() with at least these engines. A bare name is searched on PATH.
  std::string worker_program = FAULTLINE_WORKER_PROGRAM;
  int jobs = 0;  ///< concurrent runs in each call; 0 means one per core
};

/// Counts the runs that a call simulates. A search or `precision` increases the total as it proceeds.
struct Progress {
  std::size_t completed_runs = 0;
  std::size_t total_runs = 0;
};

/// The callbacks run on the calling thread.
struct CallOptions {
  std::function<void(Progress)> on_progress{};
  /// Receives the warnings about the input as soon as they are known. The result also contains them.
  std::function<void(std::span<const Diagnostic>)> on_warnings{};
  std::stop_token stop_token{};
};

struct ScenarioInput {
  std::string path;
  /// If set, `path` is not read; it locates traces and is used in messages.
  std::optional<std::string> text{};
  std::vector<Override> overrides{};
  std::vector<std::string> strategies{};  ///< the strategies to keep; empty keeps all
};

struct StudyOptions {
  std::vector<AxisText> axes{};                   ///< empty: the scenario's `sweep`
  std::optional<std::string> output_directory{};  ///< stores runs and reports; the same call resumes them
  int first_run = 0;                              ///< not for searches
  Shard shard{};                                  ///< not for searches
  std::string command{};                          ///< shown in reports as the origin of the results
};

struct ExplainOptions {
  int run = 0;
  bool all_incidents = false;               ///< instead of the ten costliest
  std::optional<std::string> trace_path{};  ///< also writes a Chrome trace
};

enum class StudyKind : std::uint8_t { grid, tune, break_even };

struct StudyOutcome {
  Study study;
  StudyResults results;
  StudyKind kind = StudyKind::grid;
  std::vector<TuningResult> searches{};  ///< of StudyKind::tune
  /// Warnings, and the errors that leave the results usable: failed or missing runs, missed expectations and
  /// unwritten report files.
  std::vector<Diagnostic> diagnostics{};
};

struct TextOutcome {
  std::string text;
  std::vector<Diagnostic> diagnostics{};  ///< warnings
};

enum class ReportFormat : std::uint8_t { text, json, markdown, html, runs_csv, summary_csv };

/// Threads may call a session concurrently. No call prints, forks the caller, or throws for invalid input or
/// an I/O error.
class Session {
 public:
  /// Throws std::invalid_argument if two engines have the same name.
  explicit Session(const SessionOptions& options = {});

  EngineCatalog get_catalog() const { return engines_.get_catalog(); }

  /// The result refers to this session's catalog.
  Expected<ScenarioFile> load_scenario(const ScenarioInput& input) const;
  /// Also validates the goal, the expectations and the sweep. The text summarizes the scenario.
  Expected<TextOutcome> check_scenario(const ScenarioInput& input, const CallOptions& call = {}) const;

  Expected<StudyOutcome> run_scenario(const ScenarioInput& input, const StudyOptions& options = {},
                                      const CallOptions& call = {}) const;
  Expected<StudyOutcome> run_sweep(const ScenarioInput& input, const StudyOptions& options = {},
                                   const CallOptions& call = {}) const;
  Expected<StudyOutcome> tune_settings(const ScenarioInput& input, const StudyOptions& options = {},
                                       const CallOptions& call = {}) const;
  Expected<StudyOutcome> find_break_even(const ScenarioInput& input, const StudyOptions& options = {},
                                         const CallOptions& call = {}) const;
  Expected<TextOutcome> explain_run(const ScenarioInput& input, const ExplainOptions& options = {},
                                    const CallOptions& call = {}) const;

  /// Reads the output directories of one study. `overrides` may change only the valuation and the goal.
  Expected<StudyOutcome> open_results(const std::vector<std::string>& directories,
                                      const std::vector<Override>& overrides = {},
                                      const CallOptions& call = {}) const;
  /// Copies all runs into the first directory and rewrites its reports. `outcome` is from open_results().
  Expected<void> merge_results(const std::vector<std::string>& directories, const StudyOutcome& outcome,
                               const CallOptions& call = {}) const;
  /// Markdown and HTML simulate up to two runs again.
  Expected<std::string> render_report(const StudyOutcome& outcome, ReportFormat format,
                                      const CallOptions& call = {}) const;

  /// Also writes the scenario to `options.output_path`, if set, which must not exist.
  Expected<TextOutcome> import_scenario(const import::ImportOptions& options,
                                        const CallOptions& call = {}) const;
  /// Returns a commented example, and writes it as import_scenario() does.
  static Expected<TextOutcome> create_scenario(const std::optional<std::string>& output_path = {});
  /// `format` is text or JSON.
  Expected<TextOutcome> fit_failure_log(const std::string& path,
                                        const import::FailureLogOptions& options = {},
                                        ReportFormat format = ReportFormat::text,
                                        const CallOptions& call = {}) const;

 private:
  /// Calls `function` with a new CallContext, and converts its exceptions to diagnostics.
  template <class Function, class... Arguments>
  auto execute_call(const CallOptions& call, const Function& function, const Arguments&... arguments) const;

  EngineRegistry engines_;
  std::string worker_program_;
  int jobs_;
};

}  // namespace faultline
