#include <algorithm>
#include <cmath>
#include <format>
#include <functional>
#include <map>
#include <ranges>

#include "analysis/report/charts.hpp"
#include "analysis/report/sweep.hpp"
#include "analysis/report/table.hpp"

namespace faultline {
namespace {

using AxisValues = std::vector<std::string>;

ChartUnit choose_chart_unit(const Field& field, double max_value) {
  if (field.get_unit() == FieldUnit::share) return {"percent", 0.01};
  if (field.get_unit() == FieldUnit::seconds) return choose_time_unit(Seconds{max_value});
  return field.get_unit() == FieldUnit::bytes ? ChartUnit{"GiB", (1024_MiB).value()} : ChartUnit{};
}

/// From 0 for the best value to 1 for the worst, on a logarithmic scale if all are positive.
double compute_color_intensity(double field_value, double min_value, double max_value, bool is_maximized) {
  const auto get_offset = [&](double value) {
    return min_value > 0 ? std::log(value / min_value) : value - min_value;
  };
  if (get_offset(max_value) < 1e-9) return 0;
  const double fraction = get_offset(field_value) / get_offset(max_value);
  return is_maximized ? 1 - fraction : fraction;
}

/// The coordinate of `value` on `axis`: its amount if all values are numeric, else its index.
std::optional<double> find_coordinate(const Axis& axis, const std::string& value) {
  const std::optional<double> amount = axis.scale.parse_amount(value);
  if (!axis.get_amounts().empty()) return amount && std::isfinite(*amount) ? amount : std::nullopt;
  auto match = std::ranges::find(axis.values, value);
  if (match == axis.values.end() && amount)
    match = std::ranges::find(axis.values, amount,
                              [&](const std::string& listed) { return axis.scale.parse_amount(listed); });
  return match == axis.values.end() ? std::nullopt : std::optional<double>{match - axis.values.begin()};
}

/// Builds the charts of the slices through one point of a sweep.
class SliceChartBuilder {
 public:
  SliceChartBuilder(const Sweep& sweep, const Point& center) : sweep_(sweep), center_(center.values) {
    for (std::size_t point = 0; point < sweep_.results.points.size(); ++point) {
      const Point& grid_point = sweep_.get_point({point, 0});
      if (grid_point.role != PointRole::reference) points_[grid_point.values] = point;
    }
    if (center.role != PointRole::reference) return;
    // Slices must lie on the grid.
    for (std::size_t axis = 0; axis < center_.size(); ++axis) {
      const Axis& varied = axes_[axis];
      const auto current = std::ranges::find_if(varied.values, std::bind_front(&Axis::is_current, &varied));
      if (center_[axis].empty())
        center_[axis] = current == varied.values.end() ? varied.values.front() : *current;
    }
  }

  /// False for a search, which keeps only its winners and the current settings.
  bool is_grid() const {
    return std::ranges::all_of(points_, [&](const auto& entry) {
      return entry.first.size() == axes_.size() && !std::ranges::contains(entry.first, "");
    });
  }

  std::optional<LineChart> make_line_chart(std::size_t index, const Field& field) const {
    const Axis& axis = axes_[index];
    LineChart chart{
        describe_fixed_axes(index, index), LineChart::Shape::points, {axis.key, axis.is_logarithmic()}, {}};
    chart.caption += "Bands are 95% confidence intervals. At a hollow point, some jobs failed or got stuck.";

    std::map<double, std::size_t> slice;
    for (const auto& [values, point] : points_) {
      const std::optional<double> x =
          is_in_slice(values, index) ? find_coordinate(axis, values[index]) : std::nullopt;
      if (!x) continue;
      slice[*x] = point;
      chart.x.ticks.emplace_back(*x, values[index]);
    }
    if (slice.size() < 2) return std::nullopt;
    std::ranges::sort(chart.x.ticks);
    for (std::size_t strategy = 0; strategy < strategies_.size(); ++strategy) {
      auto& curve = chart.curves.emplace_back(strategies_[strategy].name, strategy);
      for (const auto& [x, point] : slice) {
        if (auto data_point = make_data_point({point, strategy}, x, index, field))
          curve.points.push_back(std::move(*data_point));
      }
    }
    add_reference_lines(chart, index);
    return scale_y_values(chart, field) ? std::optional{std::move(chart)} : std::nullopt;
  }

  /// Over the first two axes, with one color scale for all strategies.
  std::vector<ReportTable> make_heat_maps(const Field& field) const {
    std::vector<ReportTable> maps;
    for (std::size_t strategy = 0; strategy < strategies_.size(); ++strategy) {
      if (sweep_.findings.all.by_strategy[strategy].candidates.size() > 1)
        maps.push_back(make_heat_map(strategy, field));
    }
    std::vector<double*> shades;
    for (Cell& cell :
         maps | std::views::transform(&ReportTable::rows) | std::views::join | std::views::join) {
      if (cell.shade) shades.push_back(&*cell.shade);
    }
    if (shades.empty()) return {};
    const auto [min_value, max_value] =
        std::ranges::minmax(shades | std::views::transform([](const double* shade) { return *shade; }));
    const bool is_maximized = sweep_.findings.goal.is_maximized(sweep_.scenario);
    for (double* shade : shades) *shade = compute_color_intensity(*shade, min_value, max_value, is_maximized);
    return maps;
  }

 private:
  bool is_in_slice(AxisValues values, std::size_t axis) const {
    values[axis] = center_[axis];
    return values == center_;
  }

  std::string describe_fixed_axes(std::size_t first, std::size_t last) const {
    AxisValues others = center_;
    std::fill(others.begin() + static_cast<std::ptrdiff_t>(first),
              others.begin() + static_cast<std::ptrdiff_t>(last) + 1, "");
    return last - first + 1 < center_.size() ? std::format("With {}. ", describe_point(sweep_.study, others))
                                             : "";
  }

  std::optional<LineChart::DataPoint> make_data_point(Candidate candidate, double x, std::size_t axis,
                                                      const Field& field) const {
    const StrategyResult& result = sweep_.get_result(candidate);
    const std::optional<Estimate> estimate = field.get_estimate(result);
    if (!estimate || !std::isfinite(estimate->value)) return std::nullopt;
    LineChart::DataPoint data_point{x, estimate->value,
                                    std::format("{} at {}", format_field_value(field, estimate->value),
                                                sweep_.get_point(candidate).values[axis])};
    if (estimate->has_interval() && std::isfinite(estimate->high))
      data_point.band = {std::max(estimate->low, std::min(estimate->value, 0.0)), estimate->high};
    if (result.count_succeeded_jobs() < result.count_jobs())
      data_point.highlight = LineChart::Highlight::partial;
    if (get_status(sweep_.findings, candidate) == CandidateStatus::best &&
        candidate == sweep_.findings.get_ranking(candidate.point).overall.best)
      data_point.highlight = LineChart::Highlight::best;
    return data_point;
  }

  void add_reference_lines(LineChart& chart, std::size_t index) const {
    const Axis& axis = axes_[index];
    chart.x.min = chart.x.ticks.front().first;
    chart.x.max = chart.x.ticks.back().first;
    const std::optional<double> current_x =
        axis.current ? find_coordinate(axis, *axis.current) : std::nullopt;
    if (current_x && current_x >= chart.x.min && current_x <= chart.x.max) {
      chart.reference_lines.push_back({"current", *current_x});
    } else if (axis.current) {
      chart.caption += std::format(" The current setting, {}, is outside the chart.", *axis.current);
    }
    for (const Crossing& crossing : sweep_.findings.crossings) {
      if (!crossing.safer && crossing.axis == index && is_in_slice(crossing.others, index))
        chart.reference_lines.push_back(
            {"break-even " + axis.scale.format_amount(crossing.value, (crossing.high - crossing.low) / 20),
             crossing.value});
    }
  }

  /// Returns false if `chart` has no data.
  static bool scale_y_values(LineChart& chart, const Field& field) {
    auto points = chart.get_points();
    if (points.begin() == points.end()) return false;
    const auto [min_value, max_value] =
        std::ranges::minmax(points | std::views::transform(&LineChart::DataPoint::y));
    const ChartUnit unit = choose_chart_unit(field, max_value);
    chart.y = {std::format("{}{}{}", get_field_label(field), unit.name.empty() ? "" : ", in ", unit.name),
               min_value > 0 && max_value > 30 * min_value};
    if (unit.size < 1) chart.y.max = 100;
    for (auto& [x, y, text, band, highlight] : points) {
      y /= unit.size;
      if (band)
        band = {std::max(band->first / unit.size, chart.y.is_logarithmic ? y / 10 : 0),
                band->second / unit.size};
    }
    return true;
  }

  /// The shades are the raw values of `field`.
  ReportTable make_heat_map(std::size_t strategy, const Field& field) const {
    const Axis& row_axis = axes_[0];
    const Axis& column_axis = axes_[1];
    ReportTable map{{CellRow{""}},
                    std::format("{}: {}, by {} (rows) and {} (columns)", strategies_[strategy].name,
                                get_field_label(field), row_axis.key, column_axis.key),
                    describe_fixed_axes(0, 1) + "Lighter is better.",
                    ReportTable::Kind::heat_map};
    map.rows.front().append_range(column_axis.values);
    AxisValues values = center_;
    for (const std::string& row_value : row_axis.values) {
      values[0] = row_value;
      CellRow& row = map.rows.emplace_back(CellRow{row_value});
      for (const std::string& column_value : column_axis.values) {
        values[1] = column_value;
        const auto point = points_.find(values);
        row.push_back(point == points_.end() ? Cell{no_value}
                                             : make_heat_cell({point->second, strategy}, field));
      }
    }
    return map;
  }

  Cell make_heat_cell(Candidate candidate, const Field& field) const {
    Cell cell = make_field_formatter(field)(sweep_.get_result(candidate));
    const CandidateStatus status = get_status(sweep_.findings, candidate);
    if (status == CandidateStatus::best) cell.text += " ★ best";
    if (status == CandidateStatus::rejected) cell.text += " ✕ rejected";
    if (is_current(sweep_.study, sweep_.get_point(candidate).values)) cell.text += " ● current";
    if (const auto value = field.get_value(sweep_.get_result(candidate)); value && std::isfinite(*value))
      cell.shade = value;
    return cell;
  }

  const Sweep& sweep_;
  const std::vector<Axis>& axes_ = sweep_.study.axes;
  const std::vector<Strategy>& strategies_ = sweep_.scenario.strategies;
  AxisValues center_;
  std::map<AxisValues, std::size_t> points_;
};

}  // namespace

std::vector<Block> make_sweep_charts(const Sweep& sweep, const Point& center) {
  const SliceChartBuilder builder{sweep, center};
  if (!builder.is_grid()) return {};
  std::vector<Block> charts;
  const Field& primary = sweep.get_primary_field();
  const Field& success = get_field("job_success_share");
  if (sweep.study.axes.size() > 1) charts.append_range(builder.make_heat_maps(primary));
  const auto is_varying = [](const LineChart::Curve& curve) {
    return std::ranges::any_of(curve.points, [&](const LineChart::DataPoint& data_point) {
      return std::abs(data_point.y - curve.points.front().y) > 1e-9;
    });
  };
  for (std::size_t axis = 0; axis < sweep.study.axes.size(); ++axis) {
    if (auto chart = builder.make_line_chart(axis, primary)) charts.emplace_back(std::move(*chart));
    auto success_chart = &primary == &success ? std::nullopt : builder.make_line_chart(axis, success);
    if (success_chart && std::ranges::any_of(success_chart->curves, is_varying))
      charts.emplace_back(std::move(*success_chart));
  }
  return charts;
}

}  // namespace faultline
