#include "sim/scenario/native_value.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {
namespace {

std::string get_step_text(const Parameter& parameter) {
  const bool has_unit = parameter.type == ValueType::duration || parameter.type == ValueType::size;
  if (parameter.native.file.syntax == ConfigSyntax::none || !has_unit) return "";
  if (!parameter.native.step.empty()) return std::string{parameter.native.step};
  if (is_written_bare(parameter)) return std::format("1{}", parameter.bare_unit);
  return parameter.type == ValueType::size ? "1B" : "1ms";
}

double round_to_integer(double number, Rounding rounding) {
  const double nearest = std::round(number);
  const bool is_integer = std::abs(number - nearest) <= 1e-13 * std::abs(number);
  if (is_integer || rounding == Rounding::nearest) return nearest;
  return rounding == Rounding::up ? std::ceil(number) : std::floor(number);
}

}  // namespace

std::optional<double> get_amount(const Value& value) {
  if (const auto* count = std::get_if<int>(&value)) return *count == unlimited_count ? HUGE_VAL : *count;
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* duration = std::get_if<Seconds>(&value)) return duration->value();
  if (const auto* size = std::get_if<Bytes>(&value)) return size->value();
  return std::nullopt;
}

bool is_written_bare(const Parameter& parameter) {
  const ConfigSyntax syntax = parameter.native.file.syntax;
  return parameter.native.is_bare || syntax == ConfigSyntax::hadoop_xml || syntax == ConfigSyntax::storm_yaml;
}

double round_to_native(const Parameter& parameter, double amount, Rounding rounding) {
  if (amount <= 0 || std::isinf(amount)) return amount;
  if (parameter.native.is_power_of_two) return std::exp2(round_to_integer(std::log2(amount), rounding));
  const std::string step_text = get_step_text(parameter);
  if (step_text.empty()) return amount;
  const double step = parse_quantity(parameter, step_text);
  return step * std::max(1.0, round_to_integer(amount / step, rounding));
}

bool is_native_multiple(const Parameter& parameter, double amount) {
  return std::isinf(amount) ||
         std::abs(round_to_native(parameter, amount, Rounding::nearest) - amount) <= 1e-13 * std::abs(amount);
}

bool is_in_native_range(const Parameter& parameter, double amount) {
  const NativeForm& native = parameter.native;
  if (std::isinf(amount)) return true;  // written as NativeForm::unlimited
  if (native.is_power_of_two && !is_native_multiple(parameter, amount)) return false;
  if (!native.max.empty() && amount > parse_quantity(parameter, native.max)) return false;
  if (native.min.empty()) return true;
  const double min = parse_quantity(parameter, native.min);
  return native.excludes_min ? amount > min : amount >= min;
}

std::string describe_native_range(const Parameter& parameter) {
  const NativeForm& native = parameter.native;
  std::vector<std::string> parts;
  if (native.is_power_of_two) parts.emplace_back("a power of 2");
  if (!native.min.empty())
    parts.push_back(std::format("{} {}", native.excludes_min ? "above" : "at least", native.min));
  if (!native.max.empty()) parts.push_back(std::format("at most {}", native.max));
  return join_strings(parts, ", ");
}

std::string describe_native_step(const Parameter& parameter) {
  const std::string step = get_step_text(parameter);
  return step.empty() ? "" : "multiples of " + step;
}

}  // namespace faultline
