#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/scenario/distribution.hpp"

namespace faultline::fit {

/// With fewer positive values, the uncertainty of a Weibull shape exceeds half of its value.
inline constexpr std::size_t min_sample_size = 10;

/// A distribution fitted by maximum likelihood.
struct FittedDistribution {
  DistributionKind kind = DistributionKind::exponential;
  Seconds scale;     ///< the exponential's mean, the Weibull's scale, the lognormal's median
  double shape = 1;  ///< the Weibull's shape, the lognormal's sigma
  double log_likelihood = 0;
  double ks_distance = 0;  ///< the Kolmogorov-Smirnov distance between the fitted and the empirical CDF
  bool rejected = false;   ///< by the KS test, at 5%

  Seconds get_mean() const;
  double compute_aic() const { return (kind == DistributionKind::exponential ? 2 : 4) - 2 * log_likelihood; }
};

/// Statistics of a sample of durations, and the distributions fitted to its positive values.
struct SampleFit {
  std::size_t count = 0;
  std::size_t zero_count = 0;
  Seconds mean;  ///< zeros included, as in the median
  Seconds median;
  /// Exponential, Weibull and lognormal. Empty if the values are too few or all equal.
  std::vector<FittedDistribution> fits;
  /// For a scenario: the best fit when constrained to the sample mean. This preserves rates and total down
  /// time, whereas the mean of a fitted lognormal may be off by a large factor.
  Distribution distribution;

  /// The fit with the lowest AIC.
  const FittedDistribution& get_best_fit() const;
  /// Half the width of the Weibull shape's 95% interval.
  double get_shape_margin() const;
};

SampleFit fit_sample(std::vector<Seconds> values);

/// The Weibull shape of the positive times in `observed`, given the right-censored times in `censored`.
std::optional<double> fit_weibull_shape(std::span<const Seconds> observed, std::span<const Seconds> censored);

}  // namespace faultline::fit
