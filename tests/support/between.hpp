#pragma once

#include <ostream>

namespace faultline {

/// For `CHECK(value == InRange{low, high})`. Both bounds are inclusive.
struct InRange {
  double low;
  double high;

  friend bool operator==(double value, InRange range) { return value >= range.low && value <= range.high; }
  friend std::ostream& operator<<(std::ostream& stream, InRange range) {
    return stream << range.low << " to " << range.high;
  }
};

}  // namespace faultline
