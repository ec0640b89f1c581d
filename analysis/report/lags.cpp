#include <algorithm>
#include <format>

#include "analysis/report/charts.hpp"
#include "analysis/report/timeline.hpp"
#include "sim/core/format.hpp"

namespace faultline {
namespace {

struct LagPoint {
  Seconds time;
  Seconds lag;
};

/// Expands the cycles that were skipped. Cycles shorter than `column_width` are replaced by their peak.
void expand_cycles(std::vector<LagPoint>& points, const event::LagRepeated& repeat, Seconds until,
                   Seconds column_width) {
  while (points.back().time > repeat.since) points.pop_back();
  const std::vector<LagPoint> cycle(
      std::ranges::lower_bound(points, repeat.since - repeat.cycle, {}, &LagPoint::time), points.end());
  if (cycle.empty()) return;
  if (repeat.cycle < column_width) {
    const Seconds peak = std::ranges::max(cycle, {}, &LagPoint::lag).lag;
    points.insert(points.end(), {{repeat.since, peak}, {until, peak}});
    return;
  }
  for (Seconds shift = repeat.cycle; repeat.since + shift < until + repeat.cycle / 2; shift += repeat.cycle) {
    for (const auto& [time, lag] : cycle) points.push_back({time + shift, lag});
  }
}

/// The maximum visible lag in each column.
std::vector<Seconds> compute_peak_lags(const AnalyzedRun& run, Seconds column_width) {
  std::vector<LagPoint> points{{}};
  for (const auto& [time, event] : run.event_log.entries) {
    if (const auto* lags = std::get_if<event::LagSampled>(&event)) points.push_back({time, lags->visible});
    if (const auto* repeat = std::get_if<event::LagRepeated>(&event))
      expand_cycles(points, *repeat, time, column_width);
  }
  // The lag of a failed stream keeps growing.
  if (const Seconds remaining = run.get_scenario().workload.stream->duration - points.back().time;
      remaining.is_positive())
    points.push_back({points.back().time + remaining, points.back().lag + remaining});

  std::vector<Seconds> peaks;
  for (std::size_t next = 1; next < points.size(); ++next) {
    const auto [from, to] = std::pair{points[next - 1], points[next]};
    const auto interpolate_lag = [&](Seconds time) {
      if (time >= to.time) return to.lag;
      if (time <= from.time) return from.lag;
      return from.lag + (to.lag - from.lag) * ((time - from.time) / (to.time - from.time));
    };
    for (auto column = static_cast<std::size_t>(from.time / column_width);
         column < Timeline::columns && column_width * static_cast<double>(column) <= to.time; ++column) {
      peaks.resize(std::max(peaks.size(), column + 1));
      const Seconds start = column_width * static_cast<double>(column);
      peaks[column] =
          std::max({peaks[column], interpolate_lag(start), interpolate_lag(start + column_width)});
    }
  }
  return peaks;
}

}  // namespace

LineChart draw_lags(std::span<const AnalyzedRun> runs, Seconds end) {
  const Seconds column_width = end / Timeline::columns;
  const ChartUnit x_unit = choose_time_unit(end);
  LineChart chart{"The age of the oldest record that is not yet visible in the sink.",
                  LineChart::Shape::line,
                  {std::format("{} from the start", x_unit.name), false, 0, end.value() / x_unit.size},
                  {}};
  Seconds max_lag;
  for (const AnalyzedRun& run : runs) {
    auto& data = chart.curves.emplace_back(run.strategy->name, chart.curves.size()).points;
    for (const Seconds peak : compute_peak_lags(run, column_width)) {
      data.push_back({column_width.value() * (static_cast<double>(data.size()) + 0.5) / x_unit.size,
                      peak.value(), format_duration(peak)});
      max_lag = std::max(max_lag, peak);
    }
  }
  const ChartUnit y_unit = choose_time_unit(max_lag);
  chart.y = {std::format("visible lag, in {}", y_unit.name), false, 0};
  for (LineChart::DataPoint& point : chart.get_points()) point.y /= y_unit.size;
  if (const auto objective = runs.front().get_scenario().workload.stream->lag_objective;
      objective && *objective <= max_lag)
    chart.reference_lines.push_back({"objective", objective->value() / y_unit.size, true});
  return chart;
}

}  // namespace faultline
