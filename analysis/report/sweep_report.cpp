#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "analysis/experiment/space.hpp"
#include "analysis/report/caveats.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/sweep.hpp"
#include "analysis/report/text.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

std::string join_axis_keys(const Study& study) {
  return join_strings(study.axes | std::views::transform(&Axis::key), ", ");
}

/// The conclusions that the summary and the full report share.
std::vector<ReportSection> make_finding_sections(const Sweep& sweep, std::size_t max_crossings,
                                                 bool includes_verdicts) {
  std::vector<ReportSection> sections;
  const auto add_paragraph = [&](const std::string& text) { sections.push_back({{}, {Paragraph{text}}}); };
  for (const std::size_t axis : sweep.findings.ineffective_axes)
    add_paragraph(sweep.study.axes[axis].key + " has no effect: all its values gave identical runs.");
  BulletList crossings;
  for (const Crossing& crossing : take_first_items(sweep.findings.crossings, max_crossings))
    crossings.items.push_back(describe_crossing(sweep.study, crossing));
  if (sweep.findings.crossings.size() > max_crossings)
    crossings.items.emplace_back("--json lists the others.");
  if (!crossings.items.empty()) sections.push_back({"Break-even", {std::move(crossings)}});

  std::vector<std::string> verdicts = describe_rejections(sweep);
  if (includes_verdicts) verdicts.append_range(list_sweep_verdicts(sweep));
  sections.emplace_back();
  for (const std::string& verdict : verdicts) sections.back().blocks.emplace_back(Paragraph{verdict});
  for (const std::string& warning : list_timeout_warnings(sweep.study)) add_paragraph(warning + '.');
  sections.append_range(make_sweep_snippets(sweep));
  return sections;
}

ReportSection make_sweep_section(const Sweep& sweep, const Point& center) {
  constexpr std::size_t max_visible_rows = 12;
  const SweepAnalysis& findings = sweep.findings;
  ReportSection section{"Sweep results", make_sweep_charts(sweep, center)};
  if (findings.goal.is_stated())
    section.blocks.emplace_back(make_goal_paragraph(findings.goal, sweep.scenario));
  for (std::size_t strategy = 0; strategy < sweep.scenario.strategies.size(); ++strategy) {
    ReportTable table = make_sweep_table(sweep, strategy);
    std::string name = std::exchange(table.rows.front().front().text, join_axis_keys(sweep.study));
    if (findings.all.by_strategy[strategy].candidates.size() > max_visible_rows) {
      section.blocks.emplace_back(Details{"All points of " + name, {std::move(table)}});
    } else {
      table.title = std::move(name);
      section.blocks.emplace_back(std::move(table));
    }
  }
  // The report opens with the verdict of one environment.
  const bool has_other_verdicts = has_setting_axis(sweep.study) && !findings.by_environment.empty();
  for (const auto& [title, blocks] : make_finding_sections(sweep, SIZE_MAX, has_other_verdicts)) {
    section.blocks.emplace_back(Paragraph{title, Paragraph::Style::heading});
    section.blocks.append_range(blocks);
  }
  return section;
}

/// The point with the scenario's own values, or else the middle one.
std::size_t find_central_point(const Sweep& sweep) {
  for (std::size_t point = 0; point < sweep.results.points.size(); ++point) {
    if (is_current(sweep.study, sweep.get_point({point, 0}).values)) return point;
  }
  return sweep.results.points.size() / 2;
}

/// For a sweep without setting axes: its crossings if they are few, and the verdict at `point`.
SweepVerdict make_environment_verdict(const Sweep& sweep, std::size_t point) {
  constexpr std::size_t max_crossings = 2;
  std::string point_verdict =
      std::format("With {}: {}", describe_point(sweep.study, sweep.get_point({point, 0}).values),
                  describe_verdict(sweep.results.points[point].strategies));
  if (const std::string unmet = describe_unmet_environments(sweep); !unmet.empty())
    point_verdict += ' ' + unmet;
  if (sweep.findings.crossings.empty() || sweep.findings.crossings.size() > max_crossings)
    return {point_verdict};
  std::string crossings;
  for (const Crossing& crossing : sweep.findings.crossings)
    crossings += describe_crossing(sweep.study, crossing) + ' ';
  return {crossings, point_verdict};
}

}  // namespace

Report build_sweep_summary(const Sweep& sweep) {
  constexpr std::size_t max_crossings = 8;
  const Scenario& scenario = sweep.scenario;
  Report report =
      begin_summary(scenario, std::format("{} at each of {}", format_count(sweep.study.runs.count, "run"),
                                          format_count(count_grid_points(sweep.study), "point")));
  report.summary.emplace_back(Paragraph{.text = join_axis_keys(sweep.study), .label = "Varied: "});
  if (sweep.findings.goal.is_stated())
    report.summary.emplace_back(make_goal_paragraph(sweep.findings.goal, scenario));
  for (std::size_t strategy = 0; strategy < scenario.strategies.size(); ++strategy)
    report.add_untitled_section(make_sweep_table(sweep, strategy));
  const auto is_weighted = [&](Candidate candidate) { return sweep.get_result(candidate).is_weighted(); };
  if (std::ranges::any_of(sweep.findings.all.overall.candidates, is_weighted))
    report.add_untitled_section(Paragraph{std::string{weighting_note}, Paragraph::Style::note});
  report.sections.append_range(make_finding_sections(sweep, max_crossings, true));
  return report;
}

std::size_t add_sweep_overview(Report& report, const Sweep& sweep) {
  const bool has_settings = has_setting_axis(sweep.study);
  const std::size_t central_point = find_central_point(sweep);
  const Ranking& ranking = sweep.findings.get_ranking(central_point);
  const auto [best, details] =
      has_settings ? make_sweep_verdict(sweep, ranking) : make_environment_verdict(sweep, central_point);
  report.summary.insert(report.summary.end(),
                        {Paragraph{best, Paragraph::Style::verdict}, Paragraph{details}});

  const std::size_t point_index = has_settings ? ranking.overall.best.point : central_point;
  const Point& point = sweep.get_point({point_index, 0});
  if (has_settings)
    report.summary.emplace_back(
        Paragraph{std::format("With {}:", describe_point(sweep.study, point.values))});
  report.sections.push_back(make_sweep_section(sweep, point));
  return point_index;
}

}  // namespace faultline
