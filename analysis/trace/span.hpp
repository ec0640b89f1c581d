#pragma once

#include <algorithm>

#include "sim/core/units.hpp"

namespace faultline {

/// An interval of simulated time.
struct Span {
  Seconds from;
  Seconds to;

  bool operator==(const Span&) const = default;
  Seconds get_length() const { return std::max(to - from, 0_s); }
  bool is_empty() const { return to <= from; }
  Span clip_to(Span other) const { return {std::max(from, other.from), std::min(to, other.to)}; }
};

}  // namespace faultline
