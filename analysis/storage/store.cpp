#include "analysis/storage/store.hpp"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <format>
#include <fstream>

#include "analysis/metrics/metric.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

namespace fs = std::filesystem;

constexpr const char* manifest_name = "manifest.json";
constexpr const char* scenario_name = "scenario.json";
constexpr const char* logs_name = "runs";
constexpr const char* inputs_name = "inputs";
constexpr const char* locks_name = ".lock";
constexpr long manifest_slot = 0;

Manifest read_manifest(const fs::path& directory) {
  const std::string path = directory / manifest_name;
  if (!fs::exists(path))
    throw InputError{std::format("{}: contains no results: {} is missing. Store results with --out",
                                 directory.string(), manifest_name)};
  return parse_manifest(read_bytes(path), path);
}

Manifest make_manifest(const Study& study, Fingerprint identity, int shards) {
  Manifest manifest{FAULTLINE_VERSION, study.command, identity, study.source, {}, {}, study.runs, shards, {}};
  for (const auto& [trace_name, path] : study.base.traces) {
    const std::string name = std::format("{:016x}-{}", to_index(compute_fingerprint(read_bytes(path))),
                                         fs::path{path}.filename().string());
    manifest.source.trace_paths[trace_name] = fs::path{inputs_name} / name;
  }
  for (const Axis& axis : study.axes) manifest.axes.push_back({axis.key, axis.values, {}});
  for (const Point& point : study.points) {
    manifest.points.push_back({point.values, point.cells, {}, point.role});
    for (const Strategy& strategy : point.scenario.strategies)
      manifest.points.back().auto_values.push_back(strategy.settings.auto_values);
  }
  for (const Metric& metric : get_all_metrics()) manifest.metrics.emplace_back(metric.name);
  return manifest;
}

void check_same_study(const fs::path& directory, const Manifest& stored, const Manifest& own) {
  if (stored.version != own.version) {
    throw InputError{
        std::format("{}: contains results of Faultline {}, which cannot be merged with those of {}. Use "
                    "another directory",
                    directory.string(), stored.version, own.version)};
  }
  if (stored.identity != own.identity) {
    throw InputError{
        std::format("{}: contains the results of another scenario, seed or sweep, which are not "
                    "modified. Use another directory. They came from: {}",
                    directory.string(), stored.command)};
  }
}

/// Requesting fewer runs keeps the stored run count and the command that produces it.
bool merge_run_count(Manifest& own, const Manifest& other) {
  if (other.runs.count <= own.runs.count) return false;
  own.runs.count = other.runs.count;
  own.command = other.command;
  own.shards = other.shards;
  return true;
}

void check_no_overwrite(const fs::path& directory) {
  for (const char* name :
       {scenario_name, logs_name, inputs_name, "runs.csv", "summary.csv", "report.html", "report.md"}) {
    // The manifest is written first, so check it last: another shard may be creating the directory.
    if (fs::exists(directory / name) && !fs::exists(directory / manifest_name))
      throw InputError{std::format(
          "{}: is not a results directory, and its {} would be overwritten. Use another directory",
          directory.string(), name)};
  }
}

/// Removes the incomplete last line that a crash or a full disk may leave.
void truncate_partial_line(const OutputFile& log, const std::string& path) {
  log.truncate(read_bytes(path).rfind('\n') + 1);
}

std::vector<fs::path> list_logs(const fs::path& directory) {
  std::vector<fs::path> logs;
  std::error_code ignored_error;
  for (const fs::directory_entry& entry : fs::directory_iterator{directory / logs_name, ignored_error}) {
    if (entry.path().extension() == ".jsonl") logs.push_back(entry.path());
  }
  return logs;
}

std::vector<Diagnostic> read_logs(const fs::path& directory, RunCache& cache) {
  std::vector<Diagnostic> warnings;
  for (const fs::path& log : list_logs(directory)) {
    std::ifstream file{log};
    if (!file) throw InputError{log.string() + ": cannot open"};
    std::vector<std::size_t> corrupt_lines;
    std::size_t line_number = 1;
    for (std::string line; std::getline(file, line); ++line_number) {
      if (auto logged = parse_log_line(line)) {
        cache.add(logged->cell, logged->run, std::move(logged->report));
      } else if (!file.eof()) {
        corrupt_lines.push_back(line_number);
      }
    }
    if (corrupt_lines.empty()) continue;
    warnings.emplace_back(DiagnosticCode::assumption, "",
                          std::format("{}:{}: skipped {}", log.string(), corrupt_lines.front(),
                                      format_count(corrupt_lines.size(), "corrupt line")));
  }
  return warnings;
}

/// This release might choose other "auto" values than the one that made the runs.
void restore_auto_values(Scenario& scenario, const Manifest::StoredPoint& stored) {
  for (std::size_t strategy = 0; strategy < scenario.strategies.size(); ++strategy) {
    for (auto& [key, value] : scenario.strategies[strategy].settings.auto_values) {
      const bool recorded =
          strategy < stored.auto_values.size() && stored.auto_values[strategy].contains(key);
      value = recorded ? stored.auto_values[strategy].at(key) : "not recorded";
    }
  }
}

bool has_outdated_success(const StudyResults& results) {
  return std::ranges::any_of(results.points, [](const PointResult& point) {
    return std::ranges::any_of(point.strategies, [](const StrategyResult& result) {
      return std::ranges::any_of(result.runs, &RunMetrics::has_outdated_success, &RunResult::actual);
    });
  });
}

Study restore_study(Manifest manifest, const fs::path& directory, std::span<const Override> changes,
                    const EngineRegistry& engines) {
  manifest.source.engines = engines;
  migrate_manifest(manifest);
  for (auto& [trace_name, path] : manifest.source.trace_paths) path = fs::absolute(directory / path);
  manifest.source.overrides.append_range(changes);
  Study study = make_study(manifest.source, manifest.source.read_scenario(), manifest.axes);
  const std::size_t strategy_count = study.base.scenario.strategies.size();
  const std::string manifest_path = directory / manifest_name;
  for (Manifest::StoredPoint& stored : manifest.points) {
    if (stored.values.size() > study.axes.size() || stored.cells.size() != strategy_count)
      throw InputError{manifest_path + ": corrupt: its points do not match its scenario"};
    Point& point = study.points.emplace_back(study.make_point(std::move(stored.values)));
    point.cells = std::move(stored.cells);
    point.role = stored.role;
    restore_auto_values(point.scenario, stored);
  }
  study.set_runs(manifest.runs);
  study.command = manifest.command;
  if (manifest.version != FAULTLINE_VERSION) study.other_release = manifest.version;
  return study;
}

}  // namespace

ResultStore::ResultStore(std::string directory, const Study& study, Fingerprint identity, Shard shard)
    : directory_(std::move(directory)), identity_(identity), shard_(shard) {
  const fs::path root{directory_};
  std::error_code error;
  fs::create_directories(root, error);
  if (error)
    throw InputError{std::format("{}: cannot create the directory: {}", directory_, error.message())};
  check_no_overwrite(root);
  locks_.emplace(root / locks_name);
  const std::string log_name = std::format("shard-{}-of-{}.jsonl", shard.number, shard.count);
  if (!locks_->try_lock_slot((static_cast<long>(shard.count) << 32U) + shard.number))
    throw InputError{std::format("{}: another process is writing {} there", directory_, log_name)};
  update_manifest(study);
  fs::create_directories(root / logs_name);
  log_.emplace(root / logs_name / log_name);
  truncate_partial_line(*log_, root / logs_name / log_name);
}

std::vector<Diagnostic> ResultStore::load_runs(RunCache& cache) const { return read_logs(directory_, cache); }

void ResultStore::append_run(Fingerprint cell, RunId run, const RunReport& report) {
  constexpr long seconds_between_syncs = 10;
  log_->append(format_log_line(cell, run, report));
  if (const long now = std::time(nullptr); now >= last_sync_ + seconds_between_syncs) {
    log_->sync();
    last_sync_ = now;
  }
}

void ResultStore::update_manifest(const Study& study) {
  const fs::path root{directory_};
  Manifest manifest = make_manifest(study, identity_, shard_.count);
  const OutputFile locks{root / locks_name};
  locks.lock(manifest_slot);
  if (fs::exists(root / manifest_name)) {
    const Manifest stored = read_manifest(root);
    check_same_study(root, stored, manifest);
    if (stored.points == manifest.points) merge_run_count(manifest, stored);
  }
  replace_file(root / manifest_name, format_manifest(manifest, study.base));
  for (const auto& [trace_name, copy] : manifest.source.trace_paths) {
    fs::create_directories(root / inputs_name);
    if (!fs::exists(root / copy)) replace_file(root / copy, read_bytes(study.base.traces.at(trace_name)));
  }
  // It may be the scenario file that is being run, with a user's edits.
  std::error_code ignored_error;
  if (!fs::equivalent(root / scenario_name, study.source.path, ignored_error)) {
    ScenarioFile resolved = study.base;
    resolved.scenario.runs = manifest.runs.count;
    replace_file(root / scenario_name, format_resolved_scenario(resolved, manifest.source.trace_paths));
  }
  manifest_ = std::move(manifest);
}

Fingerprint compute_study_identity(const Study& study, std::string_view purpose) {
  std::string text = std::format("{}\n{}\n", purpose, to_index(study.runs.first));
  for (const Strategy& strategy : study.base.scenario.strategies) text += strategy.name + '\n';
  for (const Axis& axis : study.axes) {
    text += axis.key + '\n';
    for (const std::string& value : axis.values) text += value + '\n';
  }
  for (const Point& point : study.points) {
    for (const Fingerprint cell : point.cells) text += std::to_string(to_index(cell)) + '\n';
  }
  return compute_fingerprint(text);
}

StoredStudy load_study(std::span<const std::string> directories, const EngineRegistry& engines,
                       std::span<const Override> changes) {
  Manifest manifest = read_manifest(directories.front());
  for (const std::string& directory : directories.subspan(1)) {
    const Manifest other = read_manifest(directory);
    check_same_study(directory, other, manifest);
    merge_run_count(manifest, other);
  }
  StoredStudy stored{restore_study(manifest, directories.front(), changes, engines), {}, {}};
  RunCache cache;
  for (const std::string& directory : directories) stored.warnings.append_range(read_logs(directory, cache));
  std::vector<std::string> unrecorded;
  for (const Metric& metric : get_all_metrics()) {
    if (!std::ranges::contains(manifest.metrics, metric.name)) unrecorded.emplace_back(metric.name);
  }
  cache.set_unrecorded_metrics(std::move(unrecorded));
  stored.results = cache.collect_results(stored.study.points, stored.study.runs, manifest.shards);
  if (has_outdated_success(stored.results)) {
    stored.warnings.emplace_back(
        DiagnosticCode::assumption, "",
        std::format("these runs keep the outcomes that Faultline {} stored, which count a run with a failed "
                    "job or lost records as succeeded",
                    manifest.version));
  }
  return stored;
}

void merge_directories(std::span<const std::string> directories, const Study& study) {
  const fs::path root{directories.front()};
  for (const std::string& directory : directories.subspan(1)) {
    if (fs::equivalent(root, directory)) continue;
    const OutputFile locks{root / locks_name};
    locks.lock(manifest_slot);
    fs::create_directories(root / logs_name);
    for (const fs::path& log : list_logs(directory)) {
      // Named by content hash, so that it replaces no shard's log and merging is idempotent.
      const std::string lines = read_bytes(log);
      const std::string name = std::format("merged-{:016x}.jsonl", to_index(compute_fingerprint(lines)));
      replace_file(root / logs_name / name, lines);
    }
    if (Manifest manifest = read_manifest(root); merge_run_count(manifest, read_manifest(directory)))
      replace_file(root / manifest_name, format_manifest(manifest, study.base));
  }
}

}  // namespace faultline
