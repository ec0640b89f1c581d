#include <algorithm>
#include <format>

#include "analysis/report/builders.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/sweep.hpp"
#include "analysis/report/table.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

/// The first strategy's value, and each other strategy's difference from it.
ReportTable make_break_even_table(const Study& study, const StudyResults& results, const Goal& goal) {
  const Scenario& scenario = study.base.scenario;
  const Field& primary = goal.get_primary_field(scenario);
  ReportTable table{{CellRow{"value"}},
                    std::format("{} by {}", get_field_label(primary), study.axes.front().key)};
  for (const Strategy& strategy : scenario.strategies) table.rows.front().emplace_back(strategy.name);
  for (const auto& [point, strategies] : results.points) {
    CellRow& row = table.rows.emplace_back(CellRow{study.points[point].values.front()});
    for (const StrategyResult& result : strategies) {
      Cell& cell = row.emplace_back(make_field_formatter(primary)(result));
      if (&result != &strategies.front())
        cell.text = format_signed_gap(result, strategies.front(), goal, scenario);
    }
  }
  return table;
}

/// For two strategies without a significant crossing.
std::string describe_no_crossing(const StudyResults& results, std::size_t first, std::size_t second,
                                 const Goal& goal) {
  const auto count_significant = [&](std::size_t own, std::size_t other) {
    return static_cast<std::size_t>(std::ranges::count_if(results.points, [&](const PointResult& point) {
      return compute_advantage(point.strategies[own], point.strategies[other], goal).is_significant();
    }));
  };
  if (count_significant(second, first) > 0) std::swap(first, second);
  const std::string& leader = results.points.front().strategies[first].name;
  const std::string& runner_up = results.points.front().strategies[second].name;
  const std::size_t significant_count = count_significant(first, second);
  if (significant_count == results.points.size())
    return std::format("{} is better than {} throughout this range.", leader, runner_up);
  const auto is_trade_off = [&](const PointResult& point) {
    const auto is_better_with_losses = [&](std::size_t own, std::size_t other) {
      const Advantage advantage = compute_advantage(point.strategies[own], point.strategies[other], goal);
      return advantage.has_evidence && advantage.has_higher_loss;
    };
    return is_better_with_losses(first, second) || is_better_with_losses(second, first);
  };
  if (significant_count == 0 && std::ranges::any_of(results.points, is_trade_off))
    return std::format(
        "Neither {} nor {} is better in this range: the one that leads fails more jobs or loses more data.",
        leader, runner_up);
  if (significant_count == 0)
    return std::format("{} and {} are not significantly different anywhere in this range.", leader,
                       runner_up);
  return std::format(
      "{} is significantly better than {} at {} of {}, and significantly worse at none. A wider range or "
      "more runs may show a break-even.",
      leader, runner_up, significant_count, format_count(results.points.size(), "value"));
}

}  // namespace

std::string describe_crossing(const Study& study, const Crossing& crossing) {
  const Axis& axis = study.axes[crossing.axis];
  const std::vector<Strategy>& strategies = study.base.scenario.strategies;
  const std::string others =
      study.axes.size() > 1 ? "With " + describe_point(study, crossing.others) + ", " : "";
  const std::string value = axis.scale.format_amount(crossing.value, (crossing.high - crossing.low) / 20);
  if (crossing.safer) {
    const bool is_below = crossing.safer == crossing.better_below;
    return std::format(
        "{}{} fails less {} about {}={}. This is not a break-even point, only the limit at which a "
        "difference in failures is detectable in {}, and more runs may move it. Beyond it {} leads, but may "
        "still fail more.",
        others, strategies[*crossing.safer].name, is_below ? "below" : "above", axis.key, value,
        format_count(study.runs.count, "run"),
        strategies[is_below ? crossing.better_above : crossing.better_below].name);
  }
  return std::format("{}{} is better below {}={}, and {} above it (between {} and {}, at 95% confidence).",
                     others, strategies[crossing.better_below].name, axis.key, value,
                     strategies[crossing.better_above].name, axis.scale.format_amount(crossing.low),
                     axis.scale.format_amount(crossing.high));
}

Report build_break_even_summary(const Study& study, const StudyResults& results) {
  const Scenario& scenario = study.base.scenario;
  const Goal goal = make_goal(study.base);
  Report report = begin_summary(scenario, format_count(study.runs.count, "run") + " at each value");
  report.add_untitled_section(make_break_even_table(study, results, goal));
  std::vector<Block>& verdicts = report.sections.emplace_back().blocks;
  const std::vector<Crossing> crossings = find_crossings(study, results, goal);
  for (const Crossing& crossing : crossings)
    verdicts.emplace_back(Paragraph{describe_crossing(study, crossing)});
  for (std::size_t first = 0; first < scenario.strategies.size(); ++first) {
    for (std::size_t second = first + 1; second < scenario.strategies.size(); ++second) {
      const auto matches_pair = [&](const Crossing& crossing) {
        return std::minmax(crossing.better_below, crossing.better_above) == std::minmax(first, second);
      };
      if (std::ranges::none_of(crossings, matches_pair))
        verdicts.emplace_back(Paragraph{describe_no_crossing(results, first, second, goal)});
    }
  }
  return report;
}

}  // namespace faultline
