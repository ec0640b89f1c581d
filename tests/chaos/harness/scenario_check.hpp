#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tests/chaos/harness/draw.hpp"

namespace faultline::chaos {

struct CheckResult {
  /// Each is "CHECK: description". Includes aborts, exceptions and hangs.
  std::vector<std::string> violations;
  /// Tags for what the run exercised, such as "spark: lost work".
  std::set<std::string> coverage;
};

enum class CheckDepth : std::uint8_t {
  one_run,   ///< the run with its faults, under every invariant check
  thorough,  ///< also its baseline and any run that rare-failure sampling adds, and the metamorphic relations
};

/// Checks the first strategy of a scenario file, in child processes.
CheckResult check_scenario(std::string_view text, CheckDepth depth = CheckDepth::thorough);
/// Like check_scenario(), for the scenario generated from `seed`.
CheckResult check_seed(Seed seed);

}  // namespace faultline::chaos
