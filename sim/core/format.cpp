#include "sim/core/format.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <string_view>

namespace faultline {
namespace {

/// Formats a whole number of small units as large units and a remainder.
std::string format_two_units(double small_count, double small_per_large, std::string_view large_unit,
                             std::string_view small_unit) {
  const double remainder = std::fmod(small_count, small_per_large);
  const std::string large_part =
      std::format("{:.0f} {}", std::floor(small_count / small_per_large), large_unit);
  return remainder == 0 ? large_part : std::format("{} {:.0f} {}", large_part, remainder, small_unit);
}

std::string format_absolute_duration(double seconds) {
  // Each threshold is the value at which three significant digits round up to the next unit.
  if (seconds == 0) return "0 s";
  if (seconds < 0.9995e-3) return std::format("{:.3g} us", seconds * 1e6);
  if (seconds < 0.9995) return std::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 59.95) return std::format("{:.3g} s", seconds);
  if (std::round(seconds) < 3600) return format_two_units(std::round(seconds), 60, "min", "s");
  const double minutes = std::round(seconds / 60);
  if (minutes < 24 * 60) return format_two_units(minutes, 60, "h", "min");
  return format_two_units(std::round(seconds / 3600), 24, "d", "h");
}

struct LiteralUnit {
  std::string_view name;
  double size;
};

/// Uses the last of `units` for which `amount` is at least `min_multiple` units.
std::string format_quantity_literal(double amount, std::initializer_list<LiteralUnit> units,
                                    double min_multiple) {
  LiteralUnit best_unit = *units.begin();
  for (const LiteralUnit& unit : units) best_unit = amount >= min_multiple * unit.size ? unit : best_unit;
  const double number = amount / best_unit.size;
  return (number < 9999 ? std::format("{:.4g}", number) : std::format("{:.0f}", number))
      .append(best_unit.name);
}

}  // namespace

std::string format_exact(double number) {
  const double magnitude = std::abs(number);
  const bool is_fixed = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  std::array<char, 32> buffer{};
  const std::chars_format style = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, style).ptr};
}

std::string format_duration_literal(Seconds time) {
  if (time < 1_s) return format_quantity_literal(time.value(), {{"ms", 1e-3}}, 1);
  return format_quantity_literal(time.value(), {{"s", 1}, {"min", 60}, {"h", 3600}, {"d", 86400}}, 2);
}

std::string format_size_literal(Bytes size) {
  return format_quantity_literal(
      size.value(), {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}}, 1);
}

std::string format_duration(Seconds time) {
  if (time.is_unlimited()) return "unlimited";
  return (time < 0_s ? "-" : "") + format_absolute_duration(std::abs(time.value()));
}

std::string format_size(Bytes size) {
  if (size.is_unlimited()) return "unlimited";
  constexpr std::array<std::string_view, 7> units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = size.value();
  std::size_t unit = 0;
  for (; std::abs(amount) >= 1023.5 && unit + 1 < units.size(); ++unit) amount /= 1024;
  if (unit == 0 || std::abs(amount) >= 100) return std::format("{:.0f} {}", amount, units.at(unit));
  return std::format("{:.3g} {}", amount, units.at(unit));
}

}  // namespace faultline
