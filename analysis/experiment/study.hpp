#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/experiment/axis.hpp"
#include "analysis/metrics/strategy_result.hpp"
#include "models/simulate.hpp"

namespace faultline {

/// The inputs needed to parse a scenario again with additional overrides.
struct ScenarioSource {
  std::string path;
  std::string text;
  std::vector<Override> overrides;
  TracePathMap trace_paths{};
  ValidationMode checks = ValidationMode::model_and_native;
  EngineRegistry engines{};
  /// Set by the first read_scenario(), after which `path` and `text` must not change.
  mutable std::optional<ScenarioDocument> document{};

  /// Throws InputError.
  ScenarioFile read_scenario(std::span<const Override> extra_overrides = {}) const;
};

enum class PointRole : std::uint8_t {
  candidate,
  reference,  ///< the current settings, added to a sweep whose grid lacks them
  rejected    ///< had higher losses than the current settings in a search; run again to measure them
};

/// The scenario at one value of each axis.
struct Point {
  std::vector<std::string> values;  ///< an empty or missing value leaves the scenario's value unchanged
  Scenario scenario;
  /// One per strategy. A strategy that an axis does not affect has the same cell, and so the same runs, at
  /// several points.
  std::vector<Fingerprint> cells;
  std::vector<Diagnostic> diagnostics{};
  PointRole role = PointRole::candidate;
};

struct RunRange {
  RunId first{};
  int count = 0;

  RunId get_run_id(int offset) const { return static_cast<RunId>(to_index(first) + offset); }
  RunId get_end() const { return get_run_id(count); }
};

/// The work of `run` (one point, no axes) or `sweep`. Every point has the same strategies.
struct Study {
  ScenarioSource source;
  ScenarioFile base;  ///< with no axis applied; has the traces of all points, and the notes that hold for all
  std::vector<Axis> axes{};
  std::vector<Point> points{};  ///< every combination, the first axis changing slowest
  RunRange runs{};
  std::string command{};                       ///< the shell command that started it
  std::optional<std::string> other_release{};  ///< the version that made its runs, if not this one
  std::size_t parser_note_count = 0;           ///< at the front of base.diagnostics

  /// The overrides that change the base scenario to the axis `values`.
  std::vector<Override> get_point_overrides(std::span<const std::string> values) const;
  /// All overrides, the source's included, that a single run at `values` depends on.
  std::vector<Override> get_run_overrides(std::span<const std::string> values) const;
  /// Parses the scenario at `values`. Throws InputError.
  Point make_point(std::vector<std::string> values);
  /// Replaces the notes from parsing the base scenario, and keeps those that were appended to them.
  void replace_parser_notes(std::span<const Diagnostic> notes);
  /// Sets the number of runs, in each point's scenario too.
  void set_runs(RunRange range);
};

/// A study with its axes and no points yet. Throws InputError.
Study make_study(ScenarioSource source, ScenarioFile base, std::span<const AxisText> axes);
/// Parses and validates every point of the grid. Throws InputError.
void add_grid(Study& study);

/// Whether `diagnostics` report that `key` has no effect on `strategy`.
bool has_no_effect(std::span<const Diagnostic> diagnostics, std::string_view key, std::string_view strategy);

/// Merges the points' diagnostics into notes on the whole study. A diagnostic of only some points names them,
/// or is omitted if it reports that a key has no effect and the key has an effect elsewhere.
std::vector<Diagnostic> merge_point_diagnostics(std::span<const Axis> axes, std::span<const Point> points);

/// For a search, whose points are not known in advance: the notes on the current settings, and those that
/// hold throughout a coarse grid over the axes. A key is reported to have no effect only if it has none on
/// that grid.
std::vector<Diagnostic> get_search_notes(const Study& study);

/// One of N parts of a study's runs.
struct Shard {
  int number = 1;  ///< from 1
  int count = 1;

  auto operator<=>(const Shard&) const = default;
  /// In the syntax of --shard.
  std::string to_string() const { return std::to_string(number) + '/' + std::to_string(count); }
};

/// A run that threw or aborted: an internal error.
struct RunErrorInfo {
  std::vector<std::string> values;  ///< of its point
  std::string strategy;
  RunId run{};
  std::string cause;
};

struct PointResult {
  std::size_t point = 0;                   ///< an index into Study::points
  std::vector<StrategyResult> strategies;  ///< each has at least one run
};

struct StudyResults {
  std::vector<PointResult> points;  ///< omits a point if one of its strategies has no run
  std::size_t planned_runs = 0;
  std::size_t missing_runs = 0;  ///< includes the runs with errors
  std::vector<Shard> unfinished_shards{};
  std::vector<RunErrorInfo> errors{};
};

/// Simulates the given runs of the given points, or returns their cached results.
using PointRunner = std::function<StudyResults(std::span<const Point>, RunRange)>;

}  // namespace faultline
