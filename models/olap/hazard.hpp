#pragma once

#include <algorithm>
#include <cmath>

#include "sim/core/units.hpp"

namespace faultline::olap {

/// Poisson failures, each of which costs `downtime` and the work of the current segment.
struct Hazard {
  double rate;  ///< per second
  Seconds downtime;

  /// The expected number of failures before a segment of length `segment` completes.
  double estimate_failures(Seconds segment) const {
    constexpr double max_exponent = 200;  // e to this power is treated as infinite
    return std::expm1(std::min(rate * segment.value(), max_exponent));
  }
  /// The expected delay of `work` that is saved after every `segment`.
  Seconds estimate_delay(Seconds work, Seconds segment) const {
    if (rate * segment.value() <= 0) return {};
    return (Seconds{1 / rate} + downtime) * (estimate_failures(segment) * (work / segment)) - work;
  }
  /// The expected maximum delay among `parallelism` independent tasks.
  // A task's nonzero delay is modeled with an exponential tail of matching mean and variance.
  Seconds estimate_max_delay(Seconds work, Seconds segment, int parallelism) const {
    const double mean = estimate_delay(work, segment).value();
    if (mean <= 0) return {};
    const double retries = estimate_failures(segment);
    const double per_failure = mean / (retries * (work / segment));
    const double spread = std::min(segment.value() / std::sqrt(12.0), 1 / rate);
    const double variance =
        (work / segment) * retries * (spread * spread + (1 + retries) * per_failure * per_failure);
    const Fraction hit_probability = -std::expm1(-rate * work.value());
    const double conditional_mean = mean / hit_probability;
    const double deviation = std::sqrt(
        std::max(0.0, (variance + mean * mean) / hit_probability - conditional_mean * conditional_mean));
    double harmonic = 0;
    for (int count = 2; count <= parallelism; ++count)
      harmonic += (1 - std::pow(1 - hit_probability, count)) / count;
    const Fraction any_probability = 1 - std::pow(1 - hit_probability, parallelism);
    return Seconds{conditional_mean * any_probability +
                   deviation * std::max(0.0, harmonic + hit_probability - any_probability)};
  }
};

}  // namespace faultline::olap
