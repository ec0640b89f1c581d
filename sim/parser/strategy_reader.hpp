#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/parser/entry.hpp"
#include "sim/parser/reader.hpp"

namespace faultline::reading {

/// Returns the `strategies` element for a scenario that omits it.
Element make_default_strategies(EngineCatalog catalog, const Scenario& scenario,
                                const SourceLocation& location);
/// Reads `strategies`. All other members of `scenario` must be set.
std::vector<Strategy> read_strategies(const Entry& entry, EngineCatalog catalog, const Scenario& scenario,
                                      ValidationMode validation, std::vector<Diagnostic>& diagnostics);

const EngineSchema* find_engine(EngineCatalog catalog, std::string_view name);
/// Throws InputError if `name` is unknown.
const EngineSchema& require_engine(EngineCatalog catalog, std::string_view name);
std::vector<std::string_view> find_engines_with_key(EngineCatalog catalog, std::string_view key);
std::span<const Parameter> get_strategy_parameters();
std::vector<Section> get_strategy_sections();

}  // namespace faultline::reading
