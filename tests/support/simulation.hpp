#pragma once

#include <string_view>

#include "sim/scenario/scenario.hpp"
#include "sim/world/world.hpp"
#include "tests/support/records.hpp"

namespace faultline {

/// Parses a scenario with the full engine catalog.
Scenario parse_test_scenario(std::string_view scenario_json);

/// Runs one strategy (by default the first) in a forked process and verifies its work accounting. An abort or
/// exception in that process fails the test.
EventLog simulate_scenario(const Scenario& scenario, std::string_view strategy = {}, RunId run = {},
                           FaultSelection faults = FaultSelection::on);
EventLog simulate_scenario(std::string_view scenario_json, std::string_view strategy = {}, RunId run = {},
                           FaultSelection faults = FaultSelection::on);

}  // namespace faultline
