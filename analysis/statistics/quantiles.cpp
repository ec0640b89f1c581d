#include "analysis/statistics/quantiles.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/kernel/random.hpp"

namespace faultline {
namespace {

/// The relative rounding error by which a sum of weights may differ from an exact level.
constexpr double weight_tolerance = 1e-11;
constexpr int resample_count = 100;

/// The difference of two infinite times is zero.
double subtract_times(double first, double second) { return first == second ? 0 : first - second; }

}  // namespace

Quantiles::Quantiles(const Observations& observations) : run_count_(observations.get_run_count()) {
  sorted_.reserve(observations.get_entries().size());
  for (std::size_t run = 0; run < run_count_; ++run) {
    for (const auto& [value, weight] : observations.get_run(run)) sorted_.push_back({value, weight, run});
  }
  if (!std::ranges::is_sorted(sorted_, {}, &Entry::value))
    std::ranges::stable_sort(sorted_, {}, &Entry::value);
  double total = 0;
  cumulative_weights_.reserve(sorted_.size());
  for (const Entry& entry : sorted_) cumulative_weights_.push_back(total += entry.weight);
}

std::size_t Quantiles::find_index(double level) const {
  const double target_weight = std::min(level, 1.0) * cumulative_weights_.back() * (1 - weight_tolerance);
  return std::ranges::lower_bound(cumulative_weights_, target_weight) - cumulative_weights_.begin();
}

bool Quantiles::can_resolve(double level, Determinism determinism) const {
  const Entry& entry = sorted_[find_index(level)];
  if (entry.weight * (1 - weight_tolerance) <= (1 - level) * cumulative_weights_.back()) return true;
  return determinism == Determinism::deterministic &&
         std::ranges::equal_range(sorted_, entry.value, {}, &Entry::value).size() >= run_count_;
}

Estimate Quantiles::estimate_quantile(double level) const {
  const double value = get_quantile(level);
  if (run_count_ < 2) return {value, value, value, run_count_};
  // The margin of the share of the weight in the first `count` values.
  const auto compute_margin = [&](std::size_t count) {
    const double share = count == 0 ? 0 : cumulative_weights_[count - 1] / cumulative_weights_.back();
    std::vector<double> residuals(run_count_);
    for (std::size_t rank = 0; rank < sorted_.size(); ++rank)
      residuals[sorted_[rank].run] += sorted_[rank].weight * ((rank < count ? 1 : 0) - share);
    const double squares = std::inner_product(residuals.begin(), residuals.end(), residuals.begin(), 0.0);
    return std::sqrt(squares) / cumulative_weights_.back() * get_t_critical(run_count_, tail_probability);
  };
  // Ties form one block: the quantile leaves it only through an error in the share below or above it.
  const auto ties = std::ranges::equal_range(sorted_, value, {}, &Entry::value);
  const auto below = static_cast<std::size_t>(ties.begin() - sorted_.begin());
  const double upward = compute_margin(below + ties.size());
  const double downward = ties.size() > 1 ? compute_margin(below) : upward;
  return {value, get_quantile(level - downward), get_quantile(level + upward), run_count_};
}

std::vector<double> Quantiles::resample_quantile(double level) const {
  Random random{0};
  std::vector<double> values;
  std::vector<double> copies;
  for (int resample = 0; resample < resample_count; ++resample) {
    copies.assign(run_count_, 0);
    for (std::size_t draw = 0; draw < run_count_; ++draw) ++copies[random.draw_index(run_count_)];
    double tail = 0;
    for (const Entry& entry : sorted_) tail += entry.weight * copies[entry.run];
    tail *= 1 - level + weight_tolerance;
    std::size_t rank = sorted_.size() - 1;
    while (rank > 0 && (tail -= sorted_[rank].weight * copies[sorted_[rank].run]) >= 0) --rank;
    values.push_back(sorted_[rank].value);
  }
  return values;
}

Estimate estimate_difference(const Quantiles& first, const Quantiles& second, double level, std::size_t runs,
                             double tail) {
  const double value = subtract_times(first.get_quantile(level), second.get_quantile(level));
  if (runs < 2) return {value, value, value, runs};
  std::vector<double> gaps = first.resample_quantile(level);
  std::ranges::transform(gaps, second.resample_quantile(level), gaps.begin(), subtract_times);
  if (!std::isfinite(value) || !std::ranges::all_of(gaps, [](double gap) { return std::isfinite(gap); })) {
    const auto [min_gap, max_gap] = std::ranges::minmax(gaps);
    return {value, std::min(min_gap, value), std::max(max_gap, value), runs};
  }
  double squares = 0;
  for (const double gap : gaps) squares += (gap - value) * (gap - value);
  const double half_width = std::sqrt(squares / resample_count) * get_t_critical(runs, tail);
  return {value, value - half_width, value + half_width, runs};
}

std::optional<Summary> compute_summary(const Observations& observations, Determinism determinism) {
  const auto mean = estimate_mean(observations);
  if (!mean) return std::nullopt;
  const Quantiles quantiles{observations};
  const auto get_percentile = [&](double level) {
    return quantiles.can_resolve(level, determinism) ? std::optional{quantiles.get_quantile(level)}
                                                     : std::nullopt;
  };
  return Summary{.mean = *mean,
                 .min = quantiles.get_min(),
                 .p50 = quantiles.get_quantile(0.5),
                 .p95 = get_percentile(0.95),
                 .p99 = get_percentile(0.99),
                 .max = quantiles.get_max()};
}

}  // namespace faultline
