#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "sim/world/world.hpp"

namespace faultline {

using Measurements = std::vector<double>;

/// Runs `script` in a forked process, on a world with no engine, and returns its measurements. `cluster` is a
/// scenario's cluster object and `faults` the entries of its `faults` list.
Measurements run_in_world(std::string_view cluster, std::string_view faults,
                          const std::function<void(World&, Measurements&)>& script, RunId run = {});

/// Checks that each value of `actual` is within `tolerance` of `expected`.
void check_measurements(const Measurements& actual, const Measurements& expected, double tolerance = 1e-6);

}  // namespace faultline
