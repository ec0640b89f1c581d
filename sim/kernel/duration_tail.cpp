#include "sim/kernel/duration_tail.hpp"

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>

namespace faultline {
namespace {

double get_weibull_shape(const Distribution& distribution) {
  return distribution.kind == DistributionKind::weibull ? distribution.shape : 1;
}

}  // namespace

DistributionKind get_effective_kind(const Distribution& distribution) {
  const bool has_no_spread =
      (distribution.kind == DistributionKind::lognormal && distribution.sigma == 0) ||
      (distribution.kind == DistributionKind::uniform && distribution.min == distribution.max);
  return has_no_spread ? DistributionKind::constant : distribution.kind;
}

Seconds get_weibull_scale(const Distribution& distribution) {
  return distribution.mean / std::tgamma(1 + 1 / get_weibull_shape(distribution));
}

bool is_long_tailed(double mean, double mean_square) {
  constexpr double min_ratio = 2.5;  // 2 for an exponential distribution
  return mean_square > min_ratio * mean * mean;
}

bool is_long_tailed(const Distribution& distribution) {
  return distribution.mean.is_positive() && !distribution.mean.is_unlimited() &&
         is_long_tailed(distribution.mean.value(), get_tail_moment(distribution, 2, 0_s));
}

double get_tail_moment(const Distribution& distribution, int order, Seconds threshold) {
  const double mean = distribution.mean.value();
  if (mean == 0) return 0;
  switch (get_effective_kind(distribution)) {
    case DistributionKind::constant:
      break;
    case DistributionKind::exponential:
    case DistributionKind::weibull: {
      const double shape = get_weibull_shape(distribution);
      const double scale = get_weibull_scale(distribution).value();
      const double gamma_shape = 1 + order / shape;
      const double hazard = std::min(std::pow(threshold.value() / scale, shape), 1e300);
      return std::pow(scale, order) * std::tgamma(gamma_shape) * boost::math::gamma_q(gamma_shape, hazard);
    }
    case DistributionKind::lognormal: {
      const double sigma = distribution.sigma;
      const double score = std::log(threshold.value() / mean) / sigma + sigma * (0.5 - order);
      return std::pow(mean, order) * std::exp(order * (order - 1) * sigma * sigma / 2) *
             std::erfc(score / std::numbers::sqrt2) / 2;
    }
    case DistributionKind::uniform: {
      const double low = std::clamp(threshold, distribution.min, distribution.max).value();
      return (std::pow(distribution.max.value(), order + 1) - std::pow(low, order + 1)) /
             ((order + 1) * (distribution.max - distribution.min).value());
    }
  }
  return threshold < distribution.mean ? std::pow(mean, order) : 0;
}

Seconds draw_from_tail(const Distribution& distribution, int order, Seconds threshold, Random& draws) {
  const double target = (1 - draws.draw_fraction()) * get_tail_moment(distribution, order, threshold);
  return std::max(threshold, find_last_time(distribution.mean, [&](Seconds value) {
                    return get_tail_moment(distribution, order, value) > target;
                  }));
}

Seconds get_tail_bound(const Distribution& distribution) {
  if (distribution.kind == DistributionKind::lognormal)
    return distribution.mean * std::exp(distribution.sigma * (1.5 * distribution.sigma + 3));
  const double shape = get_weibull_shape(distribution);
  const double gamma_shape = 1 + 2 / shape;
  return get_weibull_scale(distribution) * std::pow(gamma_shape + 4 * std::sqrt(gamma_shape), 1 / shape);
}

Seconds find_last_time(Seconds first_guess, const std::function<bool(Seconds)>& predicate) {
  constexpr int bisection_steps = 80;
  Seconds low;
  Seconds high = first_guess;
  while (predicate(high)) high += high;
  for (int step = 0; step < bisection_steps; ++step) {
    const Seconds middle = (low + high) / 2;
    (predicate(middle) ? low : high) = middle;
  }
  return low;
}

}  // namespace faultline
