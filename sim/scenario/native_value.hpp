#pragma once

#include <optional>
#include <string>

#include "sim/scenario/parameter.hpp"

// The real system's constraints on a value (Parameter::native). Amounts are in the base unit.
namespace faultline {

/// Returns nullopt unless `value` is a count, a number or a quantity. "unlimited" is infinity.
std::optional<double> get_amount(const Value& value);

/// Whether the native file expects a unitless number.
bool is_written_bare(const Parameter& parameter);

enum class Rounding : std::uint8_t { down, nearest, up };
/// Rounds `amount` to a value that the native file can represent: a multiple of the step, or a power of two.
/// A positive amount stays positive. The range is not applied.
double round_to_native(const Parameter& parameter, double amount, Rounding rounding);
bool is_native_multiple(const Parameter& parameter, double amount);

/// Whether the real system accepts `amount` after rounding to the step.
bool is_in_native_range(const Parameter& parameter, double amount);

/// "a power of 2, at least 4KiB"; empty if the real system's range is the model's.
std::string describe_native_range(const Parameter& parameter);
/// "multiples of 1s"; empty if the key has no step.
std::string describe_native_step(const Parameter& parameter);

}  // namespace faultline
