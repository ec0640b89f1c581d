#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/execution/runner.hpp"
#include "analysis/experiment/study.hpp"

namespace faultline {

// The format of stored results (docs/stored-results.md). It is released: a reader ignores unknown names and
// reads a missing one as zero, so names may be added but never changed.

inline constexpr int stored_format = 1;

struct Manifest {
  struct StoredPoint {
    std::vector<std::string> values;
    std::vector<Fingerprint> cells;
    std::vector<std::map<std::string, std::string>> auto_values{};  ///< each strategy's Settings::auto_values
    PointRole role = PointRole::candidate;
    bool operator==(const StoredPoint&) const = default;
  };

  std::string version;  ///< of Faultline
  std::string command;
  Fingerprint identity{};  ///< only a study with the same identity may add to the directory
  ScenarioSource source;   ///< its trace paths are relative to the directory
  std::vector<AxisText> axes;
  std::vector<StoredPoint> points;
  RunRange runs;
  int shards = 1;
  std::vector<std::string> metrics;  ///< that the runs recorded
};

/// Also writes the defaults of the engines that `base` uses, for reference.
std::string format_manifest(const Manifest& manifest, const ScenarioFile& base);
/// Throws InputError.
Manifest parse_manifest(std::string_view text, const std::string& path);

struct LoggedRun {
  Fingerprint cell{};
  RunId run{};
  RunReport report;
};

/// One line of JSON, with its newline.
std::string format_log_line(Fingerprint cell, RunId run, const RunReport& report);
/// nullopt if `line` is corrupt.
std::optional<LoggedRun> parse_log_line(std::string_view line);

/// Adds the overrides under which this release reads a stored scenario as the release that ran it did.
void migrate_manifest(Manifest& manifest);

}  // namespace faultline
