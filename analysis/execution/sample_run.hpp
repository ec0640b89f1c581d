#pragma once

#include <functional>

#include "analysis/metrics/run_metrics.hpp"
#include "sim/faults/faults.hpp"

namespace faultline {

/// Runs the one to three simulations of a run: with faults; without, unless no fault had any effect; and, if
/// only some faults are rare, with the common ones only.
RunResult sample_run(const Scenario& scenario, RunId run,
                     const std::function<RunMetrics(FaultSelection)>& simulate);

/// Whether a value on which all `runs` agree is exact: every fault has a fixed time, a fixed duration and a
/// certain effect. Random task times would show in a second run, so they matter only if `runs` is 1.
bool is_deterministic_scenario(const Scenario& scenario, int runs);

}  // namespace faultline
