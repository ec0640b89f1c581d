#include "analysis/statistics/estimate.hpp"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace faultline {
namespace {

/// A smaller relative difference is rounding error.
constexpr double relative_epsilon = 1e-10;

/// A ratio of sums, and each run's linearized residual.
struct RatioEstimate {
  double value = 0;
  std::vector<double> residuals;  ///< they sum to zero
  std::size_t runs = 0;           ///< that gave a value
};

std::optional<RatioEstimate> compute_weighted_mean(const Observations& observations) {
  // Sums are relative to the first value, so that equal values give exactly that value.
  const auto all = observations.get_entries();
  const auto first = std::ranges::find_if(all, [](const auto& entry) { return std::isfinite(entry.value); });
  if (first == all.end()) return std::nullopt;
  const double origin = first->value;

  RatioEstimate ratio{.value = 0, .residuals = std::vector<double>(observations.get_run_count())};
  std::vector<double> weights(observations.get_run_count());
  double sum = 0;
  double total_weight = 0;
  for (std::size_t run = 0; run < weights.size(); ++run) {
    for (const auto& [value, weight] : observations.get_run(run)) {
      if (!std::isfinite(value)) continue;
      ratio.residuals[run] += weight * (value - origin);
      weights[run] += weight;
    }
    sum += ratio.residuals[run];
    total_weight += weights[run];
    if (weights[run] > 0) ++ratio.runs;
  }
  const double shift = sum / total_weight;
  ratio.value = origin + shift;
  for (std::size_t run = 0; run < weights.size(); ++run)
    ratio.residuals[run] = (ratio.residuals[run] - shift * weights[run]) / total_weight;
  return ratio;
}

double sum_squares(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

double get_skewness(const RatioEstimate& ratio, double deviation) {
  double skewness = 0;
  for (const double residual : ratio.residuals)
    skewness += (residual / deviation) * (residual / deviation) * (residual / deviation);
  return skewness;
}

// Most runs are fast and a few are very slow, so Student's interval undercovers on the slow side. That side
// is widened by the Cornish-Fisher term for the skewness.
Estimate compute_interval(const RatioEstimate& ratio, double tail) {
  const double deviation = std::sqrt(sum_squares(ratio.residuals));
  if (ratio.runs < 2 || deviation == 0) return {ratio.value, ratio.value, ratio.value, ratio.runs};
  const auto count = static_cast<double>(ratio.runs);
  const double error = deviation * std::sqrt(count / (count - 1));
  const double t_critical = get_t_critical(ratio.runs, tail);
  const double skew_term = get_skewness(ratio, deviation) * (2 * t_critical * t_critical + 1) / 6;
  return {.value = ratio.value,
          .low = ratio.value - error * (t_critical + std::max(0.0, -skew_term)),
          .high = ratio.value + error * (t_critical + std::max(0.0, skew_term)),
          .runs = ratio.runs};
}

}  // namespace

double get_t_critical(std::size_t runs, double tail) {
  return quantile(boost::math::students_t{static_cast<double>(runs - 1)}, 1 - tail);
}

std::optional<Estimate> estimate_mean(const Observations& observations) {
  const auto ratio = compute_weighted_mean(observations);
  return ratio ? std::optional{compute_interval(*ratio, tail_probability)} : std::nullopt;
}

double get_skewness_of_mean(const Observations& observations) {
  constexpr double min_deviation = 1e-8;  // a difference of two times near zero keeps their rounding error
  const auto ratio = compute_weighted_mean(observations);
  if (!ratio) return 0;
  const double deviation = std::sqrt(sum_squares(ratio->residuals));
  return deviation > std::max(min_deviation, relative_epsilon * std::abs(ratio->value))
             ? get_skewness(*ratio, deviation)
             : 0;
}

std::optional<Estimate> estimate_difference(const Observations& first, const Observations& second,
                                            double tail) {
  auto ratio = compute_weighted_mean(first);
  const auto other = compute_weighted_mean(second);
  if (!ratio || !other) return std::nullopt;
  const double epsilon = relative_epsilon * std::max(std::abs(ratio->value), std::abs(other->value));
  ratio->value -= other->value;
  ratio->runs = std::min(ratio->runs, other->runs);
  for (std::size_t run = 0; run < ratio->residuals.size(); ++run)
    ratio->residuals[run] -= other->residuals.at(run);
  Estimate estimate = compute_interval(*ratio, tail);
  for (double* bound : {&estimate.value, &estimate.low, &estimate.high}) {
    if (std::abs(*bound) <= epsilon) *bound = 0;
  }
  return estimate;
}

Estimate estimate_share(const Observations& observations, double upper_bound) {
  const RatioEstimate ratio = compute_weighted_mean(observations).value();
  const double share = std::clamp(ratio.value / upper_bound, 0.0, 1.0);

  // For multi-job and weighted runs, use the number of Bernoulli trials that has the same variance.
  auto trials = static_cast<double>(ratio.runs);
  if (const double variance = sum_squares(ratio.residuals);
      variance > std::pow(relative_epsilon * ratio.value, 2)) {
    double total_weight = 0;
    for (const auto& entry : observations.get_entries()) total_weight += entry.weight;
    trials = std::clamp(share * (1 - share) * upper_bound * upper_bound / variance, trials,
                        std::max(trials, total_weight));
  }
  const double correction = std::pow(quantile(boost::math::normal{}, 1 - tail_probability), 2) / trials;
  const double center = (share + correction / 2) / (1 + correction);
  const double margin = std::sqrt(correction * (share * (1 - share) + correction / 4)) / (1 + correction);
  return {.value = ratio.value,
          .low = share == 0 ? 0 : upper_bound * (center - margin),
          .high = share == 1 ? ratio.value : upper_bound * (center + margin),
          .runs = ratio.runs};
}

bool is_sign_significant(int wins, int losses, double tail) {
  const boost::math::binomial null_distribution{static_cast<double>(wins + losses), 0.5};
  return cdf(null_distribution, std::min(wins, losses)) < tail;
}

}  // namespace faultline
