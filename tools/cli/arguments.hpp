#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/api/session.hpp"

namespace faultline {

/// The arguments of all commands. Each command binds its flags to the members that it uses.
struct Arguments {
  std::string path;                      ///< of a scenario or a failure log
  std::vector<std::string> assignments;  ///< KEY=VALUE
  std::vector<std::string> strategies;
  ReportFormat format = ReportFormat::text;
  int jobs = 0;

  // Shorthand for --set, so the scenario's limits apply to them.
  std::optional<int> runs;
  std::optional<std::string> precision;
  std::optional<std::string> seed;
  std::optional<std::string> sampling;
  std::optional<std::string> deadline;
  std::optional<std::string> price;
  std::optional<std::string> minimize;
  std::optional<std::string> maximize;
  std::vector<std::string> require;

  StudyOptions study;  ///< without the axes and the shard
  std::vector<std::string> vary;
  std::optional<std::string> shard;
  ExplainOptions explain;
  import::ImportOptions import_options;
  std::vector<std::string> directories;
  std::string topic;
  std::string partial_line;
  bool list_presets = false;
};

// Each throws InputError on invalid input.

ScenarioInput make_scenario_input(const Arguments& args);
/// The overrides that price and rank results.
std::vector<Override> make_valuation_overrides(const Arguments& args);
/// Adds the axes of --vary. A bare key has no items.
StudyOptions make_search_options(const Arguments& args);
/// Also adds the shard of --shard, or else of the Slurm job array task if results are stored.
StudyOptions make_grid_options(const Arguments& args);

}  // namespace faultline
