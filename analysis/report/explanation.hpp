#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/metrics/run_metrics.hpp"
#include "analysis/report/report.hpp"
#include "analysis/trace/incidents.hpp"

namespace faultline {

struct RunExplanation {
  std::string strategy;
  std::string outcome;  ///< a predicate whose subject is the strategy: "succeeded after 4 min."
  std::vector<Incident> incidents;
  std::string summary;
};

/// Keeps the `max_incidents` costliest incidents and summarizes the others.
RunExplanation explain_run(const AnalyzedRun& run, const RunMetrics& actual, const RunMetrics& baseline,
                           std::size_t max_incidents);

/// Preformatted lines: the outcome, then each incident with its steps.
std::string format_explanation(const RunExplanation& explanation);
/// The output of `explain`.
Report build_explanation_summary(const Scenario& scenario, RunId run,
                                 std::span<const RunExplanation> explanations);

}  // namespace faultline
