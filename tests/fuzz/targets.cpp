#include "tests/fuzz/targets.hpp"

#include <array>
#include <filesystem>
#include <fstream>

#include "analysis/api/studies.hpp"
#include "analysis/experiment/goal.hpp"
#include "analysis/export/json.hpp"
#include "analysis/export/writers.hpp"
#include "analysis/import/inputs.hpp"
#include "analysis/metrics/expectations.hpp"
#include "analysis/report/fit_report.hpp"
#include "analysis/statistics/log_fit.hpp"
#include "analysis/storage/store.hpp"
#include "sim/core/text.hpp"
#include "tests/support/engines.hpp"
#include "tools/cli/arguments.hpp"

namespace faultline::fuzz {
namespace {

std::string write_input_file(const std::string& directory, std::string_view name, std::string_view text) {
  const std::filesystem::path path = std::filesystem::path{directory} / name;
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // Some file systems flush a file that is truncated.
  std::ofstream{path, std::ios::binary} << text;
  return path;
}

/// The rest of each line of `lines` that starts with `flag` and a space.
std::vector<std::string> get_flag_values(std::string_view flag, std::string_view lines) {
  std::vector<std::string> values;
  for (const std::string_view line : split_text(lines, '\n')) {
    if (line.starts_with(std::string{flag} + ' ')) values.emplace_back(line.substr(flag.size() + 1));
  }
  return values;
}

/// `flags` are lines of "--set KEY=VALUE" and "--vary KEY=VALUES".
void read_scenario_file(const std::string& directory, std::string_view text, std::string_view flags) {
  if (!std::filesystem::exists(directory + "/outages.csv"))
    write_input_file(directory, "outages.csv", "node,start,downtime_min\na,2024-01-01,30\nb,2024-01-20,5\n");
  Arguments arguments;
  arguments.path = write_input_file(directory, "scenario.json", text);
  arguments.assignments = get_flag_values("--set", flags);
  arguments.vary = get_flag_values("--vary", flags);
  const ScenarioSource source = load_source({}, make_scenario_input(arguments));
  const ScenarioFile file = source.read_scenario();
  check_fields(file.expectations);
  make_goal(file);
  format_resolved_scenario(file, {});
  Study study =
      make_study(source, file, arguments.vary.empty() ? file.sweep : make_search_options(arguments).axes);
  std::vector<std::string> corner;
  corner.reserve(study.axes.size());
  for (const Axis& axis : study.axes) corner.push_back(axis.values.back());
  study.make_point(corner);
}

/// `options` are lines such as "date_order day-first".
void read_log(const std::string& directory, std::string_view text, std::string_view options) {
  import::FailureLogOptions log_options;
  for (const Parameter& parameter : logs::get_options_table().parameters()) {
    for (const std::string& value : get_flag_values(parameter.key, options))
      log_options.settings.user_values[std::string{parameter.key}] = parse_value(parameter, value);
  }
  const logs::FailureLog log =
      import::load_failure_log(write_input_file(directory, "log", text), log_options);
  const int fleet = log.estimate_fleet_size(10);
  logs::make_trace(log, fleet, std::nullopt);
  if (const fit::LogFit fit = fit::fit_log(log, fleet); fit.has_enough_data()) {
    to_text(fit::build_fit_summary(fit, "log"));
    fit::format_fit_json(fit);
  }
}

void read_trace_or_platform(const std::string& directory, std::string_view text, std::string_view /*extra*/) {
  write_input_file(directory, "data", text);
  const std::string parts =
      text.starts_with('<')
          ? R"("cluster": {"platform": "data"}, "workload": {"stages": [{"name": "a", "tasks": 1}]})"
          : R"("cluster": {"racks": 1, "nodes_per_rack": 4}, "workload": {"trace": "data"})";
  ScenarioSource{
      directory + "/scenario.json", '{' + parts + R"(, "strategies": {"a": {"engine": "olap"}}})", {}}
      .read_scenario();
}

/// Some file formats are identified by their `extension`.
void read_import(const std::string& directory, std::string_view text, std::string_view extension) {
  const bool is_known = extension == ".yaml" || extension == ".properties";
  const std::string path =
      write_input_file(directory, "input" + std::string{is_known ? extension : ""}, text);
  import::import_scenario({.paths = {path}}, get_engine_catalog());
}

void read_store(const std::string& directory, std::string_view manifest, std::string_view runs) {
  // Every planned run is looked up, which is slow and adds no coverage.
  if (parse_manifest(manifest, "manifest.json").runs.count > 10'000) return;
  write_input_file(directory, "manifest.json", manifest);
  write_input_file(directory, "runs/shard-1-of-1.jsonl", runs);
  const StoredStudy stored = load_study(std::array{directory}, {});
  make_goal(stored.study.base);
  format_json_report(stored.study, stored.results);
  format_runs_csv(stored.study, stored.results);
  format_summary_csv(stored.study, stored.results);
}

}  // namespace

void FuzzTarget::run_input(const std::string& directory, std::string_view input) const {
  const std::string_view text = input.substr(0, input.find(input_separator));
  read(directory, text, input.substr(std::min(text.size() + 1, input.size())));
}

std::span<const FuzzTarget> get_targets() {
  static constexpr std::array all_targets{FuzzTarget{"scenario", read_scenario_file},
                                          FuzzTarget{"failure-log", read_log},
                                          FuzzTarget{"trace", read_trace_or_platform},
                                          FuzzTarget{"import", read_import}, FuzzTarget{"store", read_store}};
  return all_targets;
}

}  // namespace faultline::fuzz
