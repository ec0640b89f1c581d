#pragma once

#include <compare>
#include <limits>

namespace faultline {

/// A number with a dimension, stored in the dimension's base unit.
template <class Dimension>
class Quantity {
 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(double value) : value_(value) {}
  static constexpr Quantity make_unlimited() { return Quantity{std::numeric_limits<double>::infinity()}; }

  constexpr double value() const { return value_; }
  constexpr bool is_unlimited() const { return *this == make_unlimited(); }
  constexpr bool is_positive() const { return value_ > 0; }

  constexpr auto operator<=>(const Quantity&) const = default;
  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  constexpr Quantity operator-() const { return Quantity{-value_}; }
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity{a.value_ + b.value_}; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity{a.value_ - b.value_}; }
  friend constexpr Quantity operator*(Quantity a, double factor) { return Quantity{a.value_ * factor}; }
  friend constexpr Quantity operator*(double factor, Quantity a) { return a * factor; }
  friend constexpr Quantity operator/(Quantity a, double divisor) { return Quantity{a.value_ / divisor}; }
  friend constexpr double operator/(Quantity a, Quantity b) { return a.value_ / b.value_; }

 private:
  double value_ = 0;
};

/// A duration, or a time relative to the start of the run.
using Seconds = Quantity<struct SecondsDimension>;
using Bytes = Quantity<struct BytesDimension>;
/// Bytes per second.
using Bandwidth = Quantity<struct BandwidthDimension>;
/// Core-seconds of compute.
using Work = Quantity<struct WorkDimension>;
/// A ratio or a probability, from 0 to 1.
using Fraction = double;

/// The value of "unlimited" in an integer setting.
inline constexpr int unlimited_count = std::numeric_limits<int>::max();

constexpr Seconds operator/(Bytes size, Bandwidth rate) { return Seconds{size.value() / rate.value()}; }
constexpr Work to_work(Seconds time) { return Work{time.value()}; }
constexpr Seconds to_core_time(Work work) { return Seconds{work.value()}; }

constexpr Seconds operator""_s(long double value) { return Seconds{static_cast<double>(value)}; }
constexpr Seconds operator""_s(unsigned long long value) { return Seconds{static_cast<double>(value)}; }
constexpr Bytes operator""_MiB(unsigned long long value) { return Bytes{static_cast<double>(value << 20U)}; }

}  // namespace faultline
