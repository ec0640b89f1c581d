#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/statistics/log_fit.hpp"
#include "sim/core/diagnostic.hpp"
#include "sim/scenario/catalog.hpp"

// Converts external files to scenarios. No function prints or writes a file. Each throws InputError on
// invalid input.
namespace faultline::import {

struct FailureLogOptions {
  Settings settings{};         ///< keys of logs::get_options_table()
  std::optional<int> fleet{};  ///< the number of monitored nodes, including those that never failed
};

struct ImportOptions {
  std::vector<std::string> paths{};  ///< files or directories; at least one
  /// Where the caller will save the scenario: the source of its name and the base of its relative paths. If
  /// unset, its paths are absolute.
  std::optional<std::string> output_path{};
  std::vector<std::string> jobs{};     ///< job ids of a Spark event log or Rumen trace; empty selects all
  std::vector<std::string> compare{};  ///< additional engines
  std::optional<int> nodes{};
  std::optional<int> cores{};
  bool all_tasks = false;  ///< list every task's time instead of a distribution
  FailureLogOptions log{};
  bool replay = false;  ///< replay failure logs instead of fitting distributions
  std::optional<std::string> preset{};
};

struct ImportResult {
  std::string text;               ///< a valid scenario
  std::vector<Diagnostic> notes;  ///< assumptions and skipped input
};

struct FitResult {
  fit::LogFit fit;                ///< has enough data
  std::vector<Diagnostic> notes;  ///< column roles, assumptions and skipped rows
};

ImportResult import_scenario(const ImportOptions& options, EngineCatalog catalog);
FitResult fit_failure_log(const std::string& path, const FailureLogOptions& options);
/// Returns a commented example scenario.
std::string_view get_starter_scenario();
/// Returns the JSON Schema of scenario files.
std::string format_scenario_schema(EngineCatalog catalog);

}  // namespace faultline::import
