#include "sim/core/number_format.hpp"

#include <algorithm>
#include <cmath>
#include <format>

namespace faultline {
namespace {

/// A number or a share this close to a bound differs from it only by floating-point error.
constexpr double rounding_error = 1e-14;

/// Formats `value` with the decimals that show three significant digits of `scale`.
std::string format_significant(double value, double scale) {
  const int integer_digits = scale == 0 ? 1 : static_cast<int>(std::floor(std::log10(std::abs(scale)))) + 1;
  std::string text = std::format("{:.{}f}", value, std::max(0, 3 - integer_digits));
  if (text.contains('.')) {
    text.erase(text.find_last_not_of('0') + 1);
    if (text.back() == '.') text.pop_back();
  }
  return text;
}

}  // namespace

std::string format_count(std::size_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_number(double value) {
  return std::abs(value) < rounding_error ? "0" : format_significant(value, value);
}

std::string format_share(double share) {
  if (std::abs(share) < rounding_error) return "0%";
  if (std::abs(1 - share) < rounding_error) return "100%";
  return format_significant(100 * share, 100 * std::min(share, 1 - share)) + '%';
}

}  // namespace faultline
