#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace faultline {

/// "1 run", "3 runs".
std::string format_count(std::size_t count, std::string_view noun);
/// Three significant digits, with no exponent: "0.0123", "45.6", "7890".
std::string format_number(double value);
/// A percentage with enough digits to distinguish it from 0% and 100%: "97%", "99.9912%".
std::string format_share(double share);

}  // namespace faultline
