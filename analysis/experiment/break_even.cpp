#include "analysis/experiment/break_even.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "analysis/experiment/precision.hpp"

namespace faultline {
namespace {

/// A gap between points is not split once it is below this share of the interval, or of the value.
constexpr double min_interval_share = 0.15;
constexpr double min_value_share = 0.001;

/// The points along one axis, by numeric value.
using AxisSlice = std::map<double, const PointResult*>;

/// The first of two strategies compared with the second at one point.
struct PointComparison {
  double amount = 0;
  int sign = 0;  ///< 1 if it is better, -1 if it is worse
  bool is_significant = false;
  bool by_losses = false;
  std::optional<double> gain{};  ///< unset unless the objective decided
};

PointComparison compare_at_point(double amount, const StrategyResult& first, const StrategyResult& second,
                                 const Goal& goal, const Scenario& scenario) {
  PointComparison comparison{amount};
  Advantage advantage = compute_advantage(first, second, goal);
  if (advantage.is_better) {
    comparison.sign = 1;
  } else if (advantage = compute_advantage(second, first, goal); advantage.is_better) {
    comparison.sign = -1;
  }
  comparison.is_significant = advantage.is_significant();
  comparison.by_losses = advantage.by_losses;
  const auto gain = estimate_gain(first, second, goal, scenario);
  if (gain && std::isfinite(gain->value) && gain->value * comparison.sign >= 0) comparison.gain = gain->value;
  return comparison;
}

/// Between two significant comparisons of opposite sign. Noise may change the sign several times.
double estimate_crossing(std::span<const PointComparison> range, bool logarithmic) {
  std::vector<double> sign_changes;
  for (const auto& [left, right] : std::views::pairwise(range)) {
    if (left.sign == right.sign) continue;
    const bool has_slope = left.gain && right.gain && left.gain != right.gain;
    const double fraction = has_slope ? *left.gain / (*left.gain - *right.gain) : 0.5;
    sign_changes.push_back(interpolate_amount(left.amount, right.amount, fraction, logarithmic));
  }
  return (sign_changes.front() + sign_changes.back()) / 2;
}

void add_crossings(std::vector<Crossing>& crossings, const Crossing& prototype, const AxisSlice& slice,
                   const Goal& goal, const Scenario& scenario) {
  std::vector<PointComparison> comparisons;
  std::optional<std::size_t> last_significant;
  for (const auto& [amount, point] : slice) {
    const auto& results = point->strategies;
    const PointComparison comparison = comparisons.emplace_back(compare_at_point(
        amount, results[prototype.better_below], results[prototype.better_above], goal, scenario));
    if (!comparison.is_significant) continue;
    if (last_significant && comparisons[*last_significant].sign != comparison.sign) {
      Crossing& crossing = crossings.emplace_back(prototype);
      if (comparison.sign > 0) std::swap(crossing.better_below, crossing.better_above);
      // With deterministic faults, a failure that was not observed cannot occur.
      if (comparisons[*last_significant].by_losses != comparison.by_losses &&
          !results.front().is_deterministic)
        crossing.safer = comparison.by_losses ? crossing.better_above : crossing.better_below;
      crossing.low = comparisons[*last_significant].amount;
      crossing.high = amount;
      crossing.value = estimate_crossing(std::span{comparisons}.subspan(*last_significant),
                                         crossing.low > 0 && amount > 2 * crossing.low);
    }
    last_significant = comparisons.size() - 1;
  }
}

std::map<std::vector<std::string>, AxisSlice> group_by_other_axes(const Study& study,
                                                                  const StudyResults& results,
                                                                  std::size_t axis) {
  std::map<std::vector<std::string>, AxisSlice> slices;
  for (const PointResult& point : results.points) {
    if (study.points[point.point].role != PointRole::candidate) continue;
    std::vector<std::string> others = study.points[point.point].values;
    const auto amount = study.axes[axis].scale.parse_amount(std::exchange(others[axis], {}));
    if (amount && std::isfinite(*amount)) slices[others][*amount] = &point;
  }
  return slices;
}

/// The points of a study with one axis, by amount.
using PointsByAmount = std::multimap<double, Point>;

void assign_points(Study& study, const PointsByAmount& points) {
  study.points.assign_range(std::views::values(points));
  study.axes.front().values.clear();
  for (const Point& point : study.points) study.axes.front().values.push_back(point.values.front());
  study.set_runs(study.runs);
}

/// Splits the gaps just inside the ends of each interval. Returns false if none needs splitting.
bool split_gaps(PointsByAmount& points, Study& study, std::span<const Crossing> crossings) {
  const AxisScale& scale = study.axes.front().scale;
  const std::vector<double> amounts(std::from_range, std::views::keys(points));
  for (const auto& [left, right] : std::views::pairwise(amounts)) {
    const auto is_coarse_end = [&](const Crossing& crossing) {
      const double min_gap =
          std::max(min_interval_share * std::min(crossing.high - crossing.low, std::abs(crossing.value)),
                   min_value_share * std::max(std::abs(left), (amounts.back() - amounts.front()) * 1e-6));
      return (left == crossing.low || right == crossing.high) && right - left > min_gap;
    };
    if (std::ranges::none_of(crossings, is_coarse_end)) continue;
    const std::string text =
        scale.format_amount(left > 0 ? std::sqrt(left * right) : (left + right) / 2, (right - left) / 8);
    if (const auto amount = scale.parse_amount(text); amount && *amount > left && *amount < right)
      points.emplace(*amount, study.make_point({text}));
  }
  return points.size() > amounts.size();
}

/// The estimated factor by which the run count must grow for the widest interval.
double get_crossing_shortage(std::span<const Crossing> crossings, Fraction precision,
                             const AxisScale& scale) {
  double max_ratio = 0;
  for (const Crossing& crossing : crossings) {
    if (crossing.safer) continue;  // more runs would only move it
    const double min_margin = std::max(min_value_share * std::abs(crossing.value),
                                       scale.get_type() == ValueType::count ? 1.0 : 0.0);
    max_ratio = std::max(max_ratio, (crossing.high - crossing.low) / 2 /
                                        std::max(min_margin, precision * std::abs(crossing.value)));
  }
  return max_ratio * max_ratio;
}

/// Keeps only the points at the ends of the range and of each interval.
void prune_points(PointsByAmount& points, std::span<const Crossing> crossings) {
  std::set<double> ends{points.begin()->first, points.rbegin()->first};
  for (const Crossing& crossing : crossings) ends.insert({crossing.low, crossing.high});
  std::erase_if(points, [&](const auto& entry) { return !ends.contains(entry.first); });
}

}  // namespace

std::vector<Crossing> find_crossings(const Study& study, const StudyResults& results, const Goal& goal) {
  std::vector<Crossing> crossings;
  const std::size_t strategies = study.base.scenario.strategies.size();
  for (std::size_t axis = 0; axis < study.axes.size(); ++axis) {
    for (const auto& [others, slice] : group_by_other_axes(study, results, axis)) {
      for (std::size_t first = 0; first < strategies && slice.size() > 1; ++first) {
        for (std::size_t second = first + 1; second < strategies; ++second)
          add_crossings(crossings, {axis, others, first, second}, slice, goal, study.base.scenario);
      }
    }
  }
  return crossings;
}

StudyResults refine_crossings(Study& study, const PointRunner& run_points) {
  const Goal goal = make_goal(study.base);
  const AxisScale& scale = study.axes.front().scale;
  PointsByAmount points;
  for (const Point& point : study.points) points.emplace(*scale.parse_amount(point.values.front()), point);
  for (;;) {
    assign_points(study, points);
    StudyResults results = run_points(study.points, study.runs);
    const std::vector<Crossing> crossings = find_crossings(study, results, goal);
    if (split_gaps(points, study, crossings)) continue;
    const double shortage =
        study.base.precision ? get_crossing_shortage(crossings, *study.base.precision, scale) : 0;
    if (shortage <= 1) return results;
    if (study.runs.count >= max_precision_runs) {
      study.base.diagnostics.emplace_back(
          DiagnosticCode::limit_exceeded, "precision",
          std::format("the break-even did not reach the requested precision in {} runs; set more with --runs",
                      study.runs.count));
      return results;
    }
    study.runs.count = grow_run_count(study.runs.count, std::max(shortage, 1.5));
    prune_points(points, crossings);
  }
}

}  // namespace faultline
