#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/input_error.hpp"
#include "sim/core/source_location.hpp"
#include "sim/scenario/catalog.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

namespace reading {
class FileCache;
struct Element;
}  // namespace reading

/// One `--set KEY=VALUE`. The key is an engine key, `STRATEGY:KEY`, or a path such as `faults.0.at`.
struct Override {
  std::string key;
  std::string value;           ///< plain text, or JSON; `null` removes the key
  std::string flag = "--set";  ///< the originating option, for messages
};

/// Maps a trace name, as written in the scenario, to a file path.
using TracePathMap = std::map<std::string, std::string>;

/// One unparsed sweep axis.
struct AxisText {
  std::string key;
  std::vector<std::string> items;  ///< values and ranges
  SourceLocation location{};       ///< for messages
};

/// The unparsed objective of a sweep or a search.
struct GoalText {
  std::optional<std::string> minimize;
  std::optional<std::string> maximize;
  std::vector<std::string> constraints;
  SourceLocation location{};  ///< for messages
};

/// One entry of `expect`. The strategy exists and `low` <= `high`; `field` is not validated.
struct Expectation {
  std::string strategy;
  std::string field;          ///< "completion_s.p95" or "succeeded"
  SourceLocation location{};  ///< for messages
  double low = 0;
  double high = 0;
};

/// Stored results are read with `model_only`, because the release that wrote them may lack the native checks.
enum class ValidationMode : std::uint8_t { model_and_native, model_only };

struct ScenarioFile {
  Scenario scenario;
  std::vector<Expectation> expectations;
  std::vector<AxisText> sweep;
  GoalText goal;
  std::optional<Fraction> precision;
  TracePathMap traces;                               ///< the path from which each trace was read
  std::shared_ptr<const reading::Element> document;  ///< see resolved.hpp
  bool has_default_runs = false;                     ///< Scenario::runs is only the initial run count
  std::vector<Diagnostic> diagnostics{};             ///< assumptions, and keys that have no effect
  ValidationMode validation = ValidationMode::model_and_native;
  std::shared_ptr<reading::FileCache> file_cache{};  ///< has the contents of `traces`
  EngineCatalog catalog{};                           ///< with which it was read
};

/// A scenario's parsed JSON, and the files that scenarios built from it have read. Copies share both. Not
/// thread-safe.
struct ScenarioDocument {
  std::string path;
  std::shared_ptr<const reading::Element> root;
  std::shared_ptr<reading::FileCache> file_cache;
};

/// Checks only the syntax. Throws InputError.
ScenarioDocument parse_scenario_document(std::string_view text, const std::string& path);
/// Applies `overrides` to a copy of the tree, then reads and checks it as parse_scenario() does. Each
/// referenced file is read at most once per document.
ScenarioFile build_scenario(const ScenarioDocument& document, EngineCatalog catalog,
                            std::span<const Override> overrides = {}, const TracePathMap& trace_paths = {},
                            ValidationMode validation = ValidationMode::model_and_native);

/// Reads and validates a scenario, applying `overrides` in order. Throws InputError.
ScenarioFile read_scenario(const std::string& path, EngineCatalog catalog,
                           std::span<const Override> overrides = {});
/// Like read_scenario(), but from `text`. Messages refer to `path`, and traces are resolved relative to it
/// unless `trace_paths` maps them.
ScenarioFile parse_scenario(std::string_view text, const std::string& path, EngineCatalog catalog,
                            std::span<const Override> overrides = {}, const TracePathMap& trace_paths = {},
                            ValidationMode validation = ValidationMode::model_and_native);

/// The keys of one object type. describe_values() and describe_default() format them.
struct Section {
  std::string_view path;  ///< "cluster.node"; empty for the top level; `N` and `NAME` are wildcards
  std::span<const Parameter> parameters;
};

/// Returns all keys of a scenario file except the engine keys.
std::span<const Section> get_scenario_sections();

}  // namespace faultline
