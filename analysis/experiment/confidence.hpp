#pragma once

#include "analysis/experiment/study.hpp"
#include "analysis/metrics/fields.hpp"

namespace faultline {

/// Whether a random fault that is not forced occurred in none of several runs. Confidence intervals then omit
/// its effect, however narrow they are.
bool has_unsampled_fault(const StrategyResult& result, const Scenario& scenario);

/// The factor by which the run count must grow for the intervals of `field` and of the delay to be reliable:
/// every stratum of rare faults is sampled several times, and no few runs dominate the mean. At most 1 if
/// they are reliable.
double get_run_shortage(const StrategyResult& result, const Scenario& scenario, const Field& field);

/// The next run count for a study whose scenario sets none. Returns the current count once every interval is
/// reliable, or once more runs would exceed the budget.
int get_default_run_count(const Study& study, const StudyResults& results, const Field& field);

}  // namespace faultline
