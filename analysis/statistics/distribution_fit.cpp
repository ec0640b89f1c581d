#include "analysis/statistics/distribution_fit.hpp"

#include <algorithm>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

namespace faultline::fit {
namespace {

double compute_mean(std::span<const Seconds> values, const auto& function) {
  double sum = 0;
  for (const Seconds value : values) sum += function(value);
  return sum / static_cast<double>(values.size());
}

double compute_log(Seconds value) { return std::log(value.value()); }

double compute_cdf(const FittedDistribution& fitted, Seconds value) {
  if (fitted.kind == DistributionKind::lognormal)
    return std::erfc(-std::log(value / fitted.scale) / fitted.shape / std::numbers::sqrt2) / 2;
  return -std::expm1(-std::pow(value / fitted.scale, fitted.shape));
}

double compute_log_density(const FittedDistribution& fitted, Seconds value) {
  const double relative = std::log(value / fitted.scale);
  if (fitted.kind == DistributionKind::lognormal)
    return -compute_log(value) - std::log(fitted.shape * std::sqrt(2 * std::numbers::pi)) -
           std::pow(relative / fitted.shape, 2) / 2;
  return std::log(fitted.shape) - compute_log(value) + fitted.shape * relative -
         std::exp(fitted.shape * relative);
}

/// `critical` is the 5% critical value of ks_distance * sqrt(count) for parameters estimated from the same
/// data (Lilliefors). The usual 1.36 would accept nearly any distribution.
FittedDistribution evaluate_fit(FittedDistribution fitted, std::span<const Seconds> sorted, double critical) {
  const auto count = static_cast<double>(sorted.size());
  double rank = 0;
  for (const Seconds value : sorted) {
    const double share = compute_cdf(fitted, value);
    fitted.ks_distance = std::max({fitted.ks_distance, share - rank / count, (rank + 1) / count - share});
    fitted.log_likelihood += compute_log_density(fitted, value);
    ++rank;
  }
  fitted.rejected = fitted.ks_distance * std::sqrt(count) > critical;
  return fitted;
}

std::vector<FittedDistribution> fit_distributions(std::span<const Seconds> sorted) {
  const std::optional<double> shape = fit_weibull_shape(sorted, {});
  if (!shape) return {};
  const Seconds mean{compute_mean(sorted, [](Seconds value) { return value.value(); })};
  const double moment =
      compute_mean(sorted, [&](Seconds value) { return std::pow(value / sorted.back(), *shape); });
  const double mu = compute_mean(sorted, compute_log);
  const double sigma =
      std::sqrt(compute_mean(sorted, [&](Seconds value) { return std::pow(compute_log(value) - mu, 2); }));
  return {evaluate_fit({DistributionKind::exponential, mean}, sorted, 1.094),
          evaluate_fit({DistributionKind::weibull, sorted.back() * std::pow(moment, 1 / *shape), *shape},
                       sorted, 0.874),
          evaluate_fit({DistributionKind::lognormal, Seconds{std::exp(mu)}, sigma}, sorted, 0.895)};
}

Distribution fit_with_mean(std::vector<FittedDistribution> fits, std::span<const Seconds> sorted,
                           Seconds mean) {
  Distribution distribution = Distribution::make_constant(mean);
  if (fits.empty()) return distribution;
  for (FittedDistribution& fitted : fits)
    fitted = evaluate_fit(
        {fitted.kind, fitted.scale * (fits.front().scale / fitted.get_mean()), fitted.shape}, sorted, 0);
  const FittedDistribution& best = *std::ranges::min_element(fits, {}, &FittedDistribution::compute_aic);
  distribution.kind = best.kind;
  if (best.kind == DistributionKind::weibull) distribution.shape = std::max(best.shape, 0.1);
  if (best.kind == DistributionKind::lognormal) distribution.sigma = std::min(best.shape, 5.0);
  return distribution;
}

}  // namespace

Seconds FittedDistribution::get_mean() const {
  return scale *
         (kind == DistributionKind::lognormal ? std::exp(shape * shape / 2) : std::tgamma(1 + 1 / shape));
}

const FittedDistribution& SampleFit::get_best_fit() const {
  return *std::ranges::min_element(fits, {}, &FittedDistribution::compute_aic);
}

double SampleFit::get_shape_margin() const {
  constexpr double relative_error = 0.7797;  // for one value: sqrt(6) / pi
  return 1.96 * relative_error * fits.at(1).shape / std::sqrt(static_cast<double>(count - zero_count));
}

SampleFit fit_sample(std::vector<Seconds> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const std::size_t count = values.size();
  const auto zero_count = static_cast<std::size_t>(std::ranges::count(values, 0_s));
  const Seconds mean = std::accumulate(values.begin(), values.end(), 0_s) / static_cast<double>(count);
  const std::span<const Seconds> positive = std::span{values}.subspan(zero_count);
  const std::vector<FittedDistribution> fits = fit_distributions(positive);
  const Seconds median = (values[(count - 1) / 2] + values[count / 2]) / 2;
  return {count, zero_count, mean, median, fits, fit_with_mean(fits, positive, mean)};
}

std::optional<double> fit_weibull_shape(std::span<const Seconds> observed,
                                        std::span<const Seconds> censored) {
  if (observed.size() < min_sample_size) return std::nullopt;
  std::vector<double> logarithms;
  for (const std::span<const Seconds> part : {observed, censored}) {
    for (const Seconds value : part) logarithms.push_back(compute_log(value));
  }
  const double max_log = std::ranges::max(logarithms);
  const double mean_observed = compute_mean(observed, compute_log);
  // The derivative of the profile log-likelihood (scale eliminated). It increases with the shape.
  const auto compute_slope = [&](double shape) {
    double weights = 0;
    double sum = 0;
    for (const double value : logarithms) {
      const double weight = std::exp(shape * (value - max_log));
      weights += weight;
      sum += weight * value;
    }
    return sum / weights - 1 / shape - mean_observed;
  };
  constexpr double min_shape = 0.01;
  constexpr double max_shape = 100;
  if (compute_slope(min_shape) >= 0 || compute_slope(max_shape) <= 0) return std::nullopt;
  std::uintmax_t max_iterations = 200;
  return boost::math::tools::toms748_solve(compute_slope, min_shape, max_shape,
                                           boost::math::tools::eps_tolerance<double>{40}, max_iterations)
      .first;
}

}  // namespace faultline::fit
