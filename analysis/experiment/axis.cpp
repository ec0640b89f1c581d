#include "analysis/experiment/axis.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>
#include <set>
#include <utility>

#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/native_value.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {
namespace {

constexpr int default_value_count = 9;
constexpr std::string_view range_forms = "A..B, A..B:N, A..B:log, A..B:log:N, A..B:+STEP or A..B:xFACTOR";

struct NamedUnit {
  std::string_view name;
  double size;
};

/// The largest first.
std::vector<NamedUnit> get_units(ValueType type) {
  switch (type) {
    case ValueType::duration:
      return {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}, {"ms", 1e-3}};
    case ValueType::size:
      return {{"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"B", 1}};
    case ValueType::bandwidth:
      return {{"GB/s", 1e9}, {"MB/s", 1e6}, {"kB/s", 1e3}, {"B/s", 1}};
    default:
      return {{"", 1}};
  }
}

double round_to_digits(double value, int digits) {
  return std::stod(std::format("{:.{}e}", value, digits - 1));
}

bool is_close(double first, double second) {
  return std::isfinite(second) && std::abs(first - second) <= 1e-9 * std::abs(second);
}

/// A value in override syntax, and its amount in the base unit.
struct RangeValue {
  std::string text;
  double amount;
};

RangeValue parse_range_value(const AxisScale& scale, std::string_view text) {
  const auto amount = scale.parse_amount(text);
  if (!amount || std::isinf(*amount))
    throw InputError{quote_text(text) + " is not a finite value of this key, with its unit"};
  if (std::abs(*amount) > 1e30 || (*amount != 0 && std::abs(*amount) < 1e-30))
    throw InputError{quote_text(text) + " is too large or too small for a range"};
  return {std::string{text}, *amount};
}

/// The values of a range are evenly spaced on a linear or a logarithmic scale.
struct Spacing {
  bool logarithmic = false;
  double steps = default_value_count - 1;  ///< a final partial step is dropped
};

Spacing read_spacing(std::string_view text, const AxisScale& scale, double from, double to) {
  Spacing spacing{.logarithmic = text.starts_with("log") || text.starts_with('x')};
  if (spacing.logarithmic && std::min(from, to) <= 0)
    throw InputError{"a logarithmic range must be above zero"};
  if (text.starts_with('x')) {
    const auto factor = parse_number(text.substr(1));
    if (!factor || *factor <= 1) throw InputError{"the factor of a range must be above 1"};
    spacing.steps = std::abs(std::log(to / from)) / std::log(*factor);
  } else if (text.starts_with('+')) {
    const double step = parse_range_value(scale, text.substr(1)).amount;
    if (step <= 0) throw InputError{"the step of a range must be above zero"};
    spacing.steps = std::abs(to - from) / step;
  } else if (!text.empty() && text != "log") {
    const auto count = parse_number(text.substr(text.starts_with("log:") ? 4 : 0));
    if (!count || *count < 2 || *count != std::floor(*count))
      throw InputError{std::format("a range is {}, where N is at least 2", range_forms)};
    spacing.steps = *count - 1;
  } else if (scale.get_parameter().native.is_power_of_two) {
    spacing = {.logarithmic = true, .steps = std::round(std::abs(std::log2(to / from)))};
  } else if (scale.get_type() == ValueType::count && !spacing.logarithmic &&
             std::abs(to - from) < 2 * default_value_count) {
    spacing.steps = std::abs(to - from);
  }
  if (spacing.steps > limits::sweep_points)
    throw InputError{std::format("a range has at most {} steps", limits::sweep_points)};
  return spacing;
}

/// Narrows a range to the values that the real system accepts. An unchanged end keeps its text.
std::pair<RangeValue, RangeValue> get_native_ends(const RangeValue& first, const RangeValue& last,
                                                  const AxisScale& scale) {
  const Parameter& parameter = scale.get_parameter();
  const double from = first.amount;
  const double to = last.amount;
  if (from == to) throw InputError{"the ends of a range must differ"};
  const auto [lower_end, upper_end] = std::minmax(from, to);
  const double native_min = scale.parse_amount(parameter.native.min).value_or(-HUGE_VAL);
  const double native_max = scale.parse_amount(parameter.native.max).value_or(HUGE_VAL);
  const double low = round_to_native(parameter, std::max(lower_end, native_min), Rounding::up);
  const double high = round_to_native(parameter, std::min(upper_end, native_max), Rounding::down);
  if (low > high || (high > upper_end && !is_close(high, upper_end)) ||
      !is_in_native_range(parameter, high)) {
    const std::string range = describe_native_range(parameter);
    throw InputError{
        std::format("no value of the range is valid in {}, which takes only {}", parameter.native.file.name,
                    range.empty() ? describe_native_step(parameter) : "a value that is " + range)};
  }
  const auto move_end = [&](const RangeValue& end, double amount) {
    return is_close(amount, end.amount) ? end : parse_range_value(scale, scale.format_amount(amount));
  };
  return {move_end(first, from < to ? low : high), move_end(last, from < to ? high : low)};
}

std::vector<std::string> interpolate_range(const RangeValue& first, const RangeValue& last, Spacing spacing,
                                           const AxisScale& scale) {
  const auto interpolate = [&](double step) {
    return interpolate_amount(first.amount, last.amount, step / spacing.steps, spacing.logarithmic);
  };
  std::vector<RangeValue> values{first};
  for (int step = 1; step <= spacing.steps * (1 + 1e-9); ++step) {
    const double amount = interpolate(step);
    const bool is_round = is_close(round_to_digits(amount, 6), amount);
    const double tolerance = is_round ? 0 : std::abs(amount - interpolate(step - 1)) / 8;
    RangeValue value = is_close(amount, last.amount)
                           ? last
                           : parse_range_value(scale, scale.format_amount(amount, tolerance));
    if (value.amount != values.back().amount) values.push_back(std::move(value));
  }
  // An end may be an exclusive minimum.
  std::erase_if(values,
                [&](const auto& value) { return !is_in_native_range(scale.get_parameter(), value.amount); });
  return {std::from_range, values | std::views::transform(&RangeValue::text)};
}

std::vector<std::string> expand_range(std::string_view range, const AxisScale& scale) {
  const std::string_view ends = range.substr(0, range.find(':'));
  const RangeValue from = parse_range_value(scale, trim_text(ends.substr(0, ends.find(".."))));
  const RangeValue to = parse_range_value(scale, trim_text(ends.substr(ends.find("..") + 2)));
  const auto [first, last] = get_native_ends(from, to, scale);
  if (first.amount == last.amount) return {first.text};
  const std::string_view spacing = trim_text(range.substr(std::min(range.size(), ends.size() + 1)));
  return interpolate_range(first, last, read_spacing(spacing, scale, first.amount, last.amount), scale);
}

bool is_range(std::string_view item, const AxisScale& scale) {
  return scale.is_numeric() && item.find("..") < item.find(':') && item.find_first_of("{[\"") != 0;
}

/// The largest gap between adjacent values, as a share of their range.
double compute_max_gap_share(const std::vector<double>& sorted) {
  const auto gaps =
      sorted | std::views::pairwise_transform([](double low, double high) { return high - low; });
  return std::ranges::max(gaps) / (sorted.back() - sorted.front());
}

/// A value outside the real system's range is left for the scenario parser to reject.
std::string round_listed_value(const std::string& value, Axis& axis) {
  const Parameter& parameter = axis.scale.get_parameter();
  const auto amount = axis.scale.parse_amount(value);
  if (!amount || !axis.scale.is_valid_value(value) || is_native_multiple(parameter, *amount)) return value;
  std::string rounded_value = axis.scale.format_amount(round_to_native(parameter, *amount, Rounding::up));
  axis.notes.emplace_back(
      DiagnosticCode::not_native, axis.key,
      std::format("{}: {} is rounded up to {}, as {} takes only {}", axis.key, value, rounded_value,
                  parameter.native.file.name, describe_native_step(parameter)));
  return rounded_value;
}

AxisScale make_scale(const Parameter* parameter, std::string_view example, ValidationMode checks) {
  if (parameter == nullptr || checks == ValidationMode::model_and_native) return {parameter, example};
  Parameter unconstrained = *parameter;
  unconstrained.native = {};
  return {&unconstrained, example};
}

}  // namespace

double interpolate_amount(double from, double to, double fraction, bool logarithmic) {
  return logarithmic ? from * std::pow(to / from, fraction) : std::lerp(from, to, fraction);
}

AxisScale::AxisScale(const Parameter* parameter, std::string_view example) {
  using enum ValueType;
  if (parameter != nullptr && parameter->structure.empty()) {
    parameter_ = *parameter;
    if (parameter_.type == distribution) parameter_.type = duration;
    return;
  }
  for (const ValueType type : {number, duration, size, bandwidth, ValueType::text}) {
    parameter_.type = type;
    if (parse_amount(example)) break;
  }
}

std::optional<double> AxisScale::parse_amount(std::string_view text) const {
  if (!is_numeric()) return std::nullopt;
  try {
    return parse_quantity(parameter_, text);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string AxisScale::format_amount(double amount, double tolerance) const {
  if (get_type() == ValueType::count) return std::format("{:.0f}", amount);
  const double native_amount = round_to_native(parameter_, amount, Rounding::nearest);
  tolerance = std::max(0.0, tolerance - std::abs(native_amount - amount));
  amount = native_amount;
  const std::vector<NamedUnit> units = get_units(get_type());
  for (int digits = 2;; ++digits) {
    for (const NamedUnit& unit : units) {
      const double scaled = round_to_digits(amount / unit.size, digits);
      const bool is_readable = scaled == 1 || scaled >= 2 || &unit == &units.back();
      const bool is_near = std::abs(scaled * unit.size - amount) <= tolerance + 1e-11 * std::abs(amount);
      if (is_readable && is_near && (digits > 15 || is_native_multiple(parameter_, scaled * unit.size)))
        return std::format("{:.15g}{}", scaled, unit.name);
    }
  }
}

bool AxisScale::is_valid_value(std::string_view text) const {
  try {
    const auto amount = get_amount(parse_value(parameter_, text));
    return !parameter_.key.empty() && (!amount || is_in_native_range(parameter_, *amount));
  } catch (const InputError&) {
    return false;
  }
}

bool Axis::is_current(std::string_view value) const {
  if (!current) return false;
  const auto amount = scale.parse_amount(value);
  const auto current_amount = scale.parse_amount(*current);
  return amount && current_amount ? *amount == *current_amount || is_close(*amount, *current_amount)
                                  : to_lower(value) == to_lower(*current);
}

std::vector<std::string> Axis::make_spaced_values(int count) const {
  const std::vector<double> amounts = get_amounts();
  const auto [min_amount, max_amount] = std::ranges::minmax(amounts);
  const bool is_wide = min_amount > 0 && (max_amount >= 8 * min_amount || is_logarithmic());
  return interpolate_range({values.front(), amounts.front()}, {values.back(), amounts.back()},
                           {is_wide, count - 1.0}, scale);
}

std::vector<double> Axis::get_amounts() const {
  std::vector<double> amounts;
  for (const std::string& value : values) {
    const auto amount = scale.parse_amount(value);
    if (!amount || std::isinf(*amount)) return {};
    amounts.push_back(*amount);
  }
  return amounts;
}

bool Axis::is_logarithmic() const {
  std::vector<double> sorted = get_amounts();
  std::ranges::sort(sorted);
  if (sorted.size() < 3 || sorted.front() <= 0) return false;
  const double linear_gap = compute_max_gap_share(sorted);
  for (double& amount : sorted) amount = std::log(amount);
  return compute_max_gap_share(sorted) < linear_gap;
}

double count_combinations(std::span<const Axis> axes) {
  double count = 1;
  for (const Axis& axis : axes) count *= static_cast<double>(axis.values.size());
  return count;
}

std::vector<std::vector<std::string>> list_combinations(std::span<const Axis> axes) {
  std::vector<std::vector<std::string>> grid(1);
  for (const Axis& axis : axes) {
    for (const std::vector<std::string>& prefix : std::exchange(grid, {})) {
      for (const std::string& value : axis.values) grid.emplace_back(prefix).push_back(value);
    }
  }
  return grid;
}

Axis make_axis(const AxisText& text, const ScenarioFile& file) try {
  for (const std::string_view fixed : {"runs", "precision", "sweep", "goal", "expect"}) {
    if (split_text(text.key, '.').front() == fixed) throw InputError{"this key cannot be varied"};
  }
  if (text.items.empty() || std::ranges::contains(text.items, "")) throw InputError{"a value is missing"};
  const KeyInfo key_info = find_key_info(file, text.key);
  const std::string_view first = text.items.front();
  const AxisScale scale = make_scale(key_info.parameter, first.substr(0, first.find("..")), file.validation);
  Axis axis{text.key, scale, {}, key_info.current_value};
  std::set<std::string> seen;
  for (const std::string& item : text.items) {
    for (std::string& value : is_range(item, axis.scale) ? expand_range(item, axis.scale)
                                                         : std::vector{round_listed_value(item, axis)}) {
      if (seen.insert(value).second) axis.values.push_back(std::move(value));
    }
    if (seen.size() > limits::sweep_points + 1)
      throw InputError{std::format("the number of values exceeds the limit of {}", limits::sweep_points)};
  }
  axis.is_continuous = text.items.size() == 1 && axis.values.size() > 1 && is_range(first, axis.scale) &&
                       (!first.contains(':') || first.ends_with(":log"));
  return axis;
} catch (const InputError& error) {
  throw error.add_context(text.location, text.key);
}

}  // namespace faultline
