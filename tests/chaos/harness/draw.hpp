#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/scenario/parameter.hpp"
#include "tests/chaos/harness/json_text.hpp"
#include "tests/chaos/harness/random_source.hpp"

namespace faultline::chaos {

enum class Seed : std::uint64_t {};

/// Metamorphic relations cost ten runs, so only one seed in twenty checks them.
constexpr bool has_relations(Seed seed) { return to_index(seed) % 20 == 0; }

/// A valid scenario file with one strategy and one run.
std::string draw_scenario(Seed seed);

// Generators for the parts of a scenario.

/// The properties of earlier parts that later generators depend on.
struct ScenarioSummary {
  int racks = 0;
  int nodes_per_rack = 0;
  int cores = 0;
  bool external_storage = false;
  bool stream = false;
  std::vector<std::string> jobs;    ///< if there are several
  std::vector<std::string> stages;  ///< of the first job
  Seconds length;                   ///< approximate fault-free duration

  std::string draw_node_name(RandomSource& random) const;
};

JsonText draw_workload(RandomSource& random, ScenarioSummary& summary);

enum class FaultProfile : std::uint8_t {
  transient,  ///< every fault is repaired
  permanent,  ///< some are permanent
  recurring,  ///< some recur until the horizon
};
std::vector<JsonText> draw_fault_entries(RandomSource& random, const ScenarioSummary& summary,
                                         FaultProfile profile);

/// An in-range value for about `share` of `parameters`. The values may conflict with each other.
JsonMembers draw_settings(RandomSource& random, const ScenarioSummary& summary,
                          std::span<const Parameter> parameters, Fraction share);

}  // namespace faultline::chaos
