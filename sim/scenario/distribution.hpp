#pragma once

#include <cstdint>

#include "sim/core/units.hpp"

namespace faultline {

enum class DistributionKind : std::uint8_t { constant, exponential, weibull, lognormal, uniform };

/// The probability distribution of a duration.
struct Distribution {
  DistributionKind kind = DistributionKind::constant;
  Seconds mean{};
  double shape = 1;  ///< Weibull only
  double sigma = 0;  ///< lognormal only: the standard deviation of the logarithm
  Seconds min{};     ///< uniform only
  Seconds max{};     ///< uniform only

  static constexpr Distribution make_constant(Seconds value) { return {.mean = value}; }
  bool operator==(const Distribution&) const = default;
};

}  // namespace faultline
