#pragma once

#include <cstddef>
#include <optional>

#include "analysis/statistics/observations.hpp"

namespace faultline {

/// The probability on each side of a 95% interval.
inline constexpr double tail_probability = 0.025;

/// A value and its 95% confidence interval, which may be asymmetric.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
  std::size_t runs = 0;  ///< that gave a value; one run gives no interval

  bool has_interval() const { return runs > 1; }
  double get_margin() const { return (high - low) / 2; }
  Estimate get_negated_estimate() const { return {-value, -high, -low, runs}; }
};

inline bool is_significantly_positive(const std::optional<Estimate>& estimate) {
  return estimate && estimate->has_interval() && estimate->low > 0;
}

/// The weighted mean of all finite values, or nullopt if there are none.
std::optional<Estimate> estimate_mean(const Observations& observations);

/// The skewness of that mean's sampling distribution. It is near 1 if one run dominates the mean, and falls
/// with the square root of the run count. Zero if the values differ only by rounding error.
double get_skewness_of_mean(const Observations& observations);

/// The mean of `first` minus that of `second`, with runs paired by index. A difference within rounding error
/// is zero. `tail` is the probability on each side of the interval.
std::optional<Estimate> estimate_difference(const Observations& first, const Observations& second,
                                            double tail = tail_probability);

/// The mean of values that are 0 or 1, with Wilson's interval, which stays valid if either value never
/// occurs. `upper_bound` is a known limit of the mean.
Estimate estimate_share(const Observations& observations, double upper_bound = 1);

/// The exact sign test: whether `wins` and `losses` differ significantly at the one-sided level `tail`.
bool is_sign_significant(int wins, int losses, double tail = tail_probability);

/// The critical value of Student's t for `runs` samples and the upper-tail probability `tail`.
double get_t_critical(std::size_t runs, double tail);

}  // namespace faultline
