#pragma once

#include <functional>

#include "sim/kernel/random.hpp"
#include "sim/scenario/distribution.hpp"

namespace faultline {

/// The distribution's kind, or `constant` if its variance is zero.
DistributionKind get_effective_kind(const Distribution& distribution);

/// The scale of a Weibull distribution, or of an exponential one (shape 1).
Seconds get_weibull_scale(const Distribution& distribution);

/// Whether a few large values contribute much of the mean. False for an exponential distribution.
bool is_long_tailed(double mean, double mean_square);
bool is_long_tailed(const Distribution& distribution);

/// E[D^order; D > threshold], in seconds to the power of `order`.
double get_tail_moment(const Distribution& distribution, int order, Seconds threshold);

/// Draws a value above `threshold`, with its density multiplied by D^order.
Seconds draw_from_tail(const Distribution& distribution, int order, Seconds threshold, Random& draws);

/// A value above which about 0.1% of E[D^2] lies, or less.
Seconds get_tail_bound(const Distribution& distribution);

/// The greatest time at which `predicate` is true. It must be true up to some time and false after it.
Seconds find_last_time(Seconds first_guess, const std::function<bool(Seconds)>& predicate);

}  // namespace faultline
