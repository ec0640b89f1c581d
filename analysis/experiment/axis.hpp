#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/parser/resolved.hpp"

namespace faultline {

/// The amount at `fraction` of the distance between `from` and `to`.
double interpolate_amount(double from, double to, double fraction, bool logarithmic);

/// Converts one key's values to and from numbers in the base unit (seconds, bytes, bytes per second).
class AxisScale {
 public:
  /// `example` determines the type if `parameter` does not.
  AxisScale(const Parameter* parameter, std::string_view example);

  const Parameter& get_parameter() const { return parameter_; }
  ValueType get_type() const { return parameter_.type; }
  bool is_numeric() const { return get_type() > ValueType::flag && get_type() < ValueType::distribution; }
  /// Whether `text` is known to be valid for the key, regardless of conflicts with other keys.
  bool is_valid_value(std::string_view text) const;
  /// nullopt if `text` is not a quantity. "unlimited" is infinite.
  std::optional<double> parse_amount(std::string_view text) const;
  /// A valid value of the key in a readable unit, with the fewest digits that are within `tolerance` of the
  /// finite `amount`. It is also valid in the real system.
  std::string format_amount(double amount, double tolerance = 0) const;

 private:
  Parameter parameter_;
};

/// A key and the values that it takes in a study.
struct Axis {
  std::string key;
  AxisScale scale;
  std::vector<std::string> values;     ///< in override syntax
  std::optional<std::string> current;  ///< the scenario's value, or the default
  bool is_continuous = false;          ///< a range without steps: a search may interpolate
  std::vector<Diagnostic> notes{};     ///< on values that were changed for the real system

  bool is_current(std::string_view value) const;
  /// `count` values from the first to the last, logarithmic if the range is wide. For a continuous axis.
  std::vector<std::string> make_spaced_values(int count) const;
  /// The values as numbers. Empty unless all are finite numbers.
  std::vector<double> get_amounts() const;
  /// Whether the values are spread more evenly on a logarithmic scale.
  bool is_logarithmic() const;
};

double count_combinations(std::span<const Axis> axes);
/// Each combination of one value per axis. The first axis changes slowest.
std::vector<std::vector<std::string>> list_combinations(std::span<const Axis> axes);

/// Expands the ranges to values that the real system accepts. A listed value is rounded up to the real
/// system's step, so that a snippet sets what was simulated. Throws InputError.
Axis make_axis(const AxisText& text, const ScenarioFile& file);

}  // namespace faultline
