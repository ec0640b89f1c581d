#pragma once

#include <optional>
#include <string_view>

#include "sim/scenario/parameter.hpp"

namespace faultline {

/// Parses all of `text` as a finite number; nullopt on failure.
std::optional<double> parse_number(std::string_view text);

/// Parses a number and a unit according to the parameter's type and dialect, and converts to the base unit.
/// "unlimited" is infinity. The range is not checked. Throws InputError.
double parse_quantity(const Parameter& parameter, std::string_view text);

}  // namespace faultline
