#pragma once

#include <span>

#include "analysis/experiment/study.hpp"
#include "analysis/report/report.hpp"

namespace faultline {

class WorkerPool;

/// The point that a report details: the only one, a sweep's best, or the current settings.
struct ReportContext {
  const Study& study;
  const Point& point;
  ScenarioFile file;  ///< with the point's overrides applied
  std::span<const StrategyResult> results;
  WorkerPool& workers;
  const Scenario& scenario = point.scenario;

  /// The metric that ranks strategies: completion time, job latency or visible lag.
  std::string_view get_time_metric() const;
  std::string get_time_label() const;
};

/// A summary with only the scenario's name, description, scale and seed. `runs` describes what was run.
Report begin_summary(const Scenario& scenario, std::string_view runs);
std::vector<ReportTable> make_result_tables(const Scenario& scenario,
                                            std::span<const StrategyResult> results);
/// One sentence that names the winner and the margin, or says why there is none.
std::string describe_verdict(std::span<const StrategyResult> results);
/// The short form of make_failures_section().
ReportSection make_failures_list(const Scenario& scenario, std::span<const StrategyResult> results);

// A section without content has no blocks.

/// One sentence per strategy on its cost and the cause of it.
BulletList describe_strategy_costs(const ReportContext& context);
ReportSection make_failures_section(const ReportContext& context);
ReportSection make_costs_section(const ReportContext& context);
ReportSection make_core_time_section(const ReportContext& context);
ReportSection make_distribution_section(const ReportContext& context);
ReportSection make_runs_section(const ReportContext& context);
ReportSection make_assumptions_section(const ReportContext& context);

}  // namespace faultline
