#pragma once

#include "analysis/experiment/study.hpp"
#include "analysis/metrics/fields.hpp"

namespace faultline {

/// Fewer runs may give a narrow interval by chance and stop too early.
inline constexpr int min_precision_runs = 30;
inline constexpr int max_precision_runs = 200'000;

/// The next run count, if `shortage` times `runs` seem to be needed.
int grow_run_count(int runs, double shortage);

/// The next run count for which the margin of each interval of `field` is within `precision` of its value.
/// Returns the current count once that holds.
int get_precision_run_count(const Study& study, const StudyResults& results, const Field& field,
                            Fraction precision);

}  // namespace faultline
