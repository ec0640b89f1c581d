#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/report/sections.hpp"
#include "analysis/report/table.hpp"
#include "analysis/statistics/quantiles.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

constexpr int curve_steps = 200;

/// The minimum probability of a rare fault, if its tail would be invisible on a linear scale.
std::optional<Fraction> find_rare_fault_weight(const ReportContext& context) {
  Fraction min_weight = 1;
  for (const StrategyResult& result : context.results)
    min_weight = std::min(min_weight, result.runs.front().get_weight());
  return min_weight < 0.1 ? std::optional{min_weight} : std::nullopt;
}

/// x is in seconds. y is the percentage that has ended by x or, if `tail` is set, that has not.
std::vector<LineChart::DataPoint> compute_cdf_points(const Observations& observations,
                                                     std::optional<Fraction> tail) {
  std::vector<LineChart::DataPoint> points;
  if (observations.get_entries().empty()) return points;
  const Quantiles quantiles{observations};
  for (int step = 0; step <= curve_steps; ++step) {
    const double progress = static_cast<double>(step) / curve_steps;
    const Fraction level = tail ? 1 - std::pow(*tail, progress) : progress;
    const double time = step == 0 ? quantiles.get_min() : quantiles.get_quantile(level);
    if (std::isinf(time)) break;
    if (points.size() > 1 && points.back().x == time) points.pop_back();
    const Fraction plotted_share = tail ? 1 - level : level;
    points.push_back({time, 100 * plotted_share,
                      std::format("about {} {} {}", format_share(plotted_share), tail ? "beyond" : "within",
                                  format_seconds(time))});
  }
  return points;
}

std::optional<LineChart> make_distribution_chart(const ReportContext& context) {
  const std::string_view items = context.scenario.workload.jobs.size() > 1 ? "jobs" : "runs";
  std::optional<Fraction> tail = find_rare_fault_weight(context);
  if (tail) *tail /= std::min(100, context.results.front().get_run_count());
  LineChart chart{{}, LineChart::Shape::steps, {}, {}};
  double max_time = 0;
  double min_time = HUGE_VAL;
  for (std::size_t strategy = 0; strategy < context.results.size(); ++strategy) {
    const StrategyResult& result = context.results[strategy];
    const auto points = compute_cdf_points(result.collect_observations(context.get_time_metric()), tail);
    chart.curves.emplace_back(result.name, strategy, points);
    if (points.empty()) continue;
    min_time = std::min(min_time, points.front().x);
    max_time = std::max(max_time, points.back().x);
  }
  if (max_time <= min_time * (1 + 1e-9)) return std::nullopt;

  const ChartUnit unit = choose_time_unit(Seconds{max_time});
  for (LineChart::Curve& curve : chart.curves) {
    if (!curve.points.empty()) curve.points.push_back({max_time, curve.points.back().y});
    for (LineChart::DataPoint& point : curve.points) point.x /= unit.size;
  }
  chart.x = {std::format("{}, in {}", context.get_time_label(), unit.name),
             min_time > 0 && max_time > 50 * min_time};
  if (const auto deadline = context.scenario.valuation.deadline;
      deadline && !context.scenario.workload.stream && deadline->value() >= min_time &&
      deadline->value() <= max_time) {
    chart.reference_lines.push_back({"deadline", deadline->value() / unit.size});
  }
  if (tail) {
    chart.y = {std::format("{} that take longer", items), true, 100 * *tail, 100};
    Fraction share = 1;
    while (share >= *tail) {
      chart.y.ticks.emplace(chart.y.ticks.begin(), 100 * share, format_number(100 * share) + '%');
      share /= 10;
    }
    chart.caption = "Further left and lower is better. The vertical axis is logarithmic.";
  } else {
    chart.y = {std::format("% of {} within it", items), false, 0, 100};
    chart.caption = std::format(
        "Further left is better. A curve that ends below 100% has {} that never complete.", items);
  }
  return chart;
}

}  // namespace

ReportSection make_distribution_section(const ReportContext& context) {
  if (context.results.front().count_jobs() == 1) return {};
  const std::string_view metric = context.get_time_metric();
  const auto has_mean = [&](const StrategyResult& result) { return result.get_mean(metric).has_value(); };
  if (std::ranges::none_of(context.results, has_mean)) return {};
  ReportSection section{std::format("Distribution of the {}", context.get_time_label())};
  if (auto chart = make_distribution_chart(context)) section.blocks.emplace_back(std::move(*chart));
  std::vector<Column> layout;
  layout.reserve(order_fields.size());
  for (const OrderField& field : order_fields)
    layout.push_back({std::string{field.name}, make_quantile_formatter(metric, field.value)});
  layout.at(2).description =
      "95% are within this, and a dash means that there are too few runs to estimate it";
  section.blocks.emplace_back(make_titled_table("", layout, context.results));
  return section;
}

}  // namespace faultline
