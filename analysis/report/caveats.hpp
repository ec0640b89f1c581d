#pragma once

#include <span>
#include <string>
#include <string_view>

#include "analysis/experiment/study.hpp"

// Warnings on the reliability of the results. Each is empty if it does not apply.
namespace faultline {

inline constexpr std::string_view weighting_note =
    "Some faults are rare, so each run was simulated with and without one, and the two results are weighted "
    "by their probabilities.";

/// A note that the runs are weighted, or that most of them are fault-free.
std::string describe_fault_coverage(const Scenario& scenario, std::span<const StrategyResult> results);
/// To append to the verdict: a sentence for each strategy whose checkpoint interval was chosen automatically,
/// and which takes no checkpoint. Each begins with a space.
std::string describe_unused_checkpoints(EngineCatalog catalog, const Scenario& scenario,
                                        std::span<const StrategyResult> results);
std::string get_missing_runs_warning(const StudyResults& results);
/// Names the first strategy that has an unsampled fault, or for which the default run count was too low.
std::string get_interval_warning(const Study& study, const StudyResults& results);

}  // namespace faultline
