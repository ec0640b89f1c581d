#pragma once

#include <doctest/doctest.h>

#include "tests/chaos/harness/scenario_check.hpp"
#include "tests/support/simulation.hpp"

namespace faultline::chaos {

/// Runs every invariant check on a scenario, and returns its event log.
inline EventLog simulate_checked(std::string_view text) {
  for (const std::string& violation : check_scenario(text, CheckDepth::one_run).violations)
    FAIL_CHECK(violation);
  return simulate_scenario(text);
}

}  // namespace faultline::chaos
