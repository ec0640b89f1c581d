#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/core/diagnostic.hpp"
#include "sim/scenario/parameter.hpp"

namespace faultline {

struct Scenario;

/// A strategy's name and configuration as unparsed text.
struct StrategyText {
  std::string name;
  std::vector<std::pair<std::string, std::string>> config;
};

/// The description of an engine that the scenario reader uses.
struct EngineSchema {
  std::string_view name;
  std::string_view summary;
  std::span<const Parameter> parameters;
  /// Throws InputError with the cause and the keys if keys contradict each other or the scenario. Returns a
  /// diagnostic for each given key that cannot matter. The scenario has no strategies yet.
  std::function<std::vector<Diagnostic>(const Settings&, const Scenario&)> check_settings;
  /// If set, returns the engine's strategy for a scenario that lists no strategies.
  std::function<StrategyText(const Scenario&)> make_default_strategy;
  bool supports_streams = false;
  /// Replaces each "auto" with a value and records it in Settings::auto_values. Runs after `check_settings`.
  std::function<void(Settings&, const Scenario&)> resolve_auto{};
  bool supports_jobs = true;  ///< false if it runs streams only
};

using EngineCatalog = std::span<const EngineSchema>;

}  // namespace faultline
