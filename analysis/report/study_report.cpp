#include <format>

#include "analysis/report/builders.hpp"
#include "analysis/report/caveats.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/sweep.hpp"
#include "analysis/report/table.hpp"
#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

using Style = Paragraph::Style;

std::string describe_runs(const Study& study) {
  const Scenario& scenario = study.base.scenario;
  return std::format(
      "{}; {} of {}{}{}, seed {}.", describe_scale(scenario), format_count(study.runs.count, "simulated run"),
      scenario.strategies.size() > 1 ? "each strategy" : scenario.strategies.front().name,
      study.axes.empty() ? "" : " at each of " + format_count(count_grid_points(study), "point"),
      scenario.strategies.size() > 1 ? ", under the same faults" : "", scenario.seed);
}

std::string describe_run_verdict(const Study& study, const StudyResults& results) {
  const std::span<const StrategyResult> strategies = results.points.front().strategies;
  // Another release may have chosen different checkpoint intervals.
  return describe_verdict(strategies) +
         (study.other_release ? ""
                              : describe_unused_checkpoints(study.source.engines.get_catalog(),
                                                            study.points.front().scenario, strategies));
}

ReportSection make_results_section(const ReportContext& context) {
  ReportSection section{"Results"};
  section.blocks.append_range(make_result_tables(context.scenario, context.results));
  return section;
}

Report build_run_summary(const Study& study, const StudyResults& results) {
  const Scenario& scenario = study.points.front().scenario;
  const std::span<const StrategyResult> strategies = results.points.front().strategies;
  Report report =
      begin_summary(scenario, format_count(scenario.runs, "run") +
                                  (strategies.size() > 1 ? " of each strategy under the same faults" : ""));
  for (ReportTable& table : make_result_tables(scenario, strategies))
    report.add_untitled_section(std::move(table));
  report.sections.push_back(make_failures_list(scenario, strategies));
  report.add_untitled_section(Paragraph{describe_fault_coverage(scenario, strategies), Style::note});
  report.add_untitled_section(Paragraph{describe_run_verdict(study, results), Style::verdict});
  return report;
}

}  // namespace

std::string_view ReportContext::get_time_metric() const {
  // Not a stream's availability, which is not a time.
  return scenario.workload.stream ? "visible_lag_s" : Goal{}.get_primary_field(scenario).metric;
}

std::string ReportContext::get_time_label() const { return get_metric_label(get_time_metric()); }

std::string describe_scale(const Scenario& scenario) {
  const Cluster& cluster = scenario.cluster;
  return std::format(
      "{} in {}{}, {}", format_count(cluster.get_node_count(), "node"), format_count(cluster.racks, "rack"),
      cluster.spares > 0 ? " and " + format_count(cluster.spares, "spare") : "",
      scenario.workload.stream ? "a stream of " + format_duration(scenario.workload.stream->duration)
                               : format_count(scenario.workload.jobs.size(), "job"));
}

Report begin_summary(const Scenario& scenario, std::string_view runs) {
  const std::string_view separator = scenario.name.empty() || scenario.description.empty() ? "" : ": ";
  return {std::format("{}{}{}", scenario.name, separator, scenario.description),
          {Paragraph{std::format("{}; {}, seed {}", describe_scale(scenario), runs, scenario.seed),
                     Style::note}}};
}

Report build_summary(const Study& study, const StudyResults& results) {
  Report report;
  if (!results.points.empty())
    report = study.axes.empty() ? build_run_summary(study, results) : build_sweep_summary({study, results});
  report.add_untitled_section(Paragraph{get_missing_runs_warning(results), Style::warning});
  return report;
}

Report build_report(const Study& study, const StudyResults& results, WorkerPool& workers) {
  const Scenario& scenario = study.base.scenario;
  Report report{scenario.name.empty() ? study.source.path : scenario.name,
                {Paragraph{scenario.description}, Paragraph{describe_runs(study), Style::note},
                 Paragraph{get_missing_runs_warning(results), Style::warning},
                 Paragraph{get_interval_warning(study, results), Style::warning}}};
  if (results.points.empty()) return report;

  if (study.axes.empty())
    report.summary.emplace_back(Paragraph{describe_run_verdict(study, results), Style::verdict});
  const auto& [point_index, strategies] =
      results.points[study.axes.empty() ? 0 : add_sweep_overview(report, {study, results})];
  const Point& point = study.points[point_index];
  ScenarioFile file =
      point.values.empty() ? study.base : study.source.read_scenario(study.get_point_overrides(point.values));
  file.scenario.strategies = point.scenario.strategies;  // with the "auto" values that the runs used
  const ReportContext context{study, point, std::move(file), strategies, workers};
  report.summary.emplace_back(describe_strategy_costs(context));
  report.summary.emplace_back(Paragraph{describe_fault_coverage(point.scenario, strategies), Style::note});

  const Paragraph point_note{std::format("With {}.", describe_point(study, point.values)), Style::note};
  for (const auto make_section :
       {make_failures_section, make_costs_section, make_core_time_section, make_runs_section,
        make_distribution_section, make_results_section, make_assumptions_section}) {
    ReportSection section = make_section(context);
    if (section.blocks.empty()) continue;
    if (!study.axes.empty()) section.blocks.insert(section.blocks.begin(), point_note);
    report.sections.push_back(std::move(section));
  }
  return report;
}

}  // namespace faultline
