#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/parser/reader.hpp"

namespace faultline {

// Queries on a resolved scenario: overrides are applied and default strategies are added.

/// Returns a scenario file with all overrides applied. Traces in `trace_paths` are replaced.
std::string format_resolved_scenario(const ScenarioFile& file, const TracePathMap& trace_paths);

/// Formats `element` in the syntax of Override::value.
std::string format_override_value(const reading::Element& element);
/// Splits a list of override values at the commas that are outside JSON values.
std::vector<std::string> split_values(std::string_view list);

/// A hash of all inputs that determine a strategy's runs, including the contents of traces.
enum class Fingerprint : std::uint64_t {};
/// Returns one fingerprint per strategy.
std::vector<Fingerprint> compute_fingerprints(const ScenarioFile& file);
Fingerprint compute_fingerprint(std::string_view text);

/// The parameter and value that an override key refers to.
struct KeyInfo {
  const Parameter* parameter = nullptr;       ///< null if unknown
  std::optional<std::string> current_value;   ///< as written, else the default; unset if strategies differ
  std::vector<std::size_t> strategy_indices;  ///< for an engine key: the affected strategies
};
KeyInfo find_key_info(const ScenarioFile& file, std::string_view key);

}  // namespace faultline
