#include "sim/scenario/quantity.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <limits>
#include <string>

#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

/// A unit as a ratio to the base unit. The division makes "9ms" and "0.009s" the same double.
struct Unit {
  double multiplier = 1;
  double divisor = 1;
};

std::optional<Unit> find_time_unit(std::string_view name, Dialect dialect) {
  struct NamedUnit {
    std::string_view names;
    Unit unit;
  };
  static constexpr std::array units{
      NamedUnit{"ns nano nanos nanosecond nanoseconds", {1, 1e9}},
      NamedUnit{"us µs μs micro micros microsecond microseconds", {1, 1e6}},
      NamedUnit{"ms msec milli millis millisecond milliseconds", {1, 1e3}},
      NamedUnit{"s sec secs second seconds", {1}},
      NamedUnit{"m min mins minute minutes", {60}},
      NamedUnit{"h hr hrs hour hours", {3600}},
      NamedUnit{"d day days", {86400}},
      NamedUnit{"w week weeks", {7 * 86400}},
      NamedUnit{"y yr year years", {365 * 86400}},
  };
  if (name == "M" && dialect == Dialect::scenario) return std::nullopt;  // Ambiguous: it may mean months.
  const std::string lower = to_lower(name);
  for (const NamedUnit& named_unit : units) {
    if (is_in_word_list(lower, named_unit.names)) return named_unit.unit;
  }
  return std::nullopt;
}

/// Removes a prefix such as "k", "Mi", "giga" or "gibi" from `name` and returns its factor.
double consume_unit_prefix(std::string_view& name, bool always_binary) {
  constexpr std::array<std::string_view, 5> prefixes{"kibi kilo ki k", "mebi mega mi m", "gibi giga gi g",
                                                     "tebi tera ti t", "pebi peta pi p"};
  const std::string lower = to_lower(name);
  for (std::size_t power = 1; power <= prefixes.size(); ++power) {
    for (const std::string_view prefix : split_text(prefixes.at(power - 1), ' ')) {
      if (!lower.starts_with(prefix)) continue;
      name.remove_prefix(prefix.size());
      return std::pow(always_binary || prefix.ends_with('i') ? 1024 : 1000, power);
    }
  }
  return 1;
}

std::optional<Unit> find_size_unit(std::string_view name, Dialect dialect) {
  std::string_view base = name;
  const double factor = consume_unit_prefix(base, dialect == Dialect::flink);
  if (base.empty() && dialect != Dialect::scenario) return Unit{consume_unit_prefix(name, true)};  // "128m"
  const bool means_bits = base == "b" && name != to_lower(name) && dialect != Dialect::flink;      // "Gb"
  if (means_bits || !is_in_word_list(to_lower(base), "b byte bytes")) return std::nullopt;
  return Unit{factor};
}

std::optional<Unit> find_rate_unit(std::string_view name) {
  std::string_view base = name;
  const double factor = consume_unit_prefix(base, false);
  const std::string lower = to_lower(base);
  // Only letter case distinguishes bits from bytes, so "mb/s" and "GBPS" are ambiguous.
  const bool is_case_ambiguous = name == to_lower(name) && base.starts_with("b/");
  if (is_in_word_list(base, "B/s B/S B/sec Bps") || is_in_word_list(lower, "byte/s bytes/s"))
    return Unit{factor};
  const bool is_bit_symbol = is_in_word_list(base, "b/s b/sec bps") && !is_case_ambiguous;
  if (is_bit_symbol || is_in_word_list(lower, "bit bit/s bits/s")) return Unit{factor, 8};
  return std::nullopt;
}

std::optional<Unit> find_unit(const Parameter& parameter, std::string_view name) {
  switch (parameter.type) {
    case ValueType::duration:
    case ValueType::distribution:
      return find_time_unit(name, parameter.dialect);
    case ValueType::size:
      return find_size_unit(name, parameter.dialect);
    case ValueType::bandwidth:
      return find_rate_unit(name);
    case ValueType::number:
      if (name == "%") return Unit{1, 100};
      [[fallthrough]];
    default:
      return name == parameter.bare_unit ? std::optional{Unit{}} : std::nullopt;
  }
}

std::string_view describe_expected_format(ValueType type) {
  switch (type) {
    case ValueType::duration:
    case ValueType::distribution:
      return R"(a duration such as "90s" or "10min" (ns, us, ms, s, min, h, d, w, y))";
    case ValueType::size:
      return R"(a size such as "64MiB" or "2GB")";
    case ValueType::bandwidth:
      return R"(a rate such as "200MB/s" (bytes) or "10Gbps" (bits))";
    case ValueType::count:
      return "a whole number";
    default:
      return R"(a number such as 0.05 or "5%")";
  }
}

[[noreturn]] void reject_quantity(const Parameter& parameter, std::string_view text, std::string_view cause) {
  throw InputError{
      std::format("{} {}: expected {}", quote_text(text), cause, describe_expected_format(parameter.type))};
}

/// Removes a leading finite number from `text` and returns it.
std::optional<double> consume_number(std::string_view& text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number + 0.0;  // Converts -0 to 0.
}

/// Removes the unit name, which extends to the next digit, from the start of `text` and returns it.
std::string_view consume_unit(std::string_view& text) {
  const std::string_view name = text.substr(0, text.find_first_of("0123456789"));
  text.remove_prefix(name.size());
  return trim_text(name);
}

/// Parses terms with strictly decreasing units, such as "1h 30min", into seconds.
std::optional<double> parse_compound_duration(std::string_view text, Dialect dialect) {
  double total = 0;
  double last_unit = std::numeric_limits<double>::infinity();
  do {
    const auto number = consume_number(text);
    const auto unit = find_time_unit(consume_unit(text), dialect);
    if (!number || *number < 0 || !unit || unit->multiplier / unit->divisor >= last_unit) return std::nullopt;
    last_unit = unit->multiplier / unit->divisor;
    total += *number * unit->multiplier / unit->divisor;
  } while (!text.empty());
  return std::isfinite(total) ? std::optional{total} : std::nullopt;
}

/// Also parses Flink's subset of ISO 8601, in which the largest unit is days, so "M" always means minutes.
std::optional<double> parse_multi_unit_duration(std::string_view text, Dialect dialect) {
  const bool is_iso = dialect == Dialect::flink && (text.starts_with('P') || text.starts_with('p'));
  if (!is_iso) return parse_compound_duration(text, dialect);
  std::string terms = to_lower(text.substr(1));
  if (terms.find_first_of("ymw") < terms.find('t')) return std::nullopt;
  std::erase(terms, 't');
  return parse_compound_duration(terms, dialect);
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  text = trim_text(text);
  const auto number = consume_number(text);
  return text.empty() ? number : std::nullopt;
}

double parse_quantity(const Parameter& parameter, std::string_view text) {
  std::string_view remainder = trim_text(text);
  if (to_lower(remainder) == "unlimited") return std::numeric_limits<double>::infinity();
  if (parameter.type == ValueType::duration || parameter.type == ValueType::distribution) {
    if (const auto seconds = parse_multi_unit_duration(remainder, parameter.dialect)) return *seconds;
  }

  const auto number = consume_number(remainder);
  if (!number) reject_quantity(parameter, text, "does not start with a finite number");
  if (remainder.starts_with(','))
    reject_quantity(parameter, text, "has a comma (use a decimal point and no thousands separators)");
  const std::string_view name = remainder.empty() ? parameter.bare_unit : trim_text(remainder);
  if (name.empty() && *number == 0) return 0;

  const auto unit = find_unit(parameter, name);
  if (!unit)
    reject_quantity(parameter, text, name.empty() ? "has no unit" : "has an invalid or ambiguous unit");
  const double amount = *number * unit->multiplier / unit->divisor;
  if (!std::isfinite(amount)) reject_quantity(parameter, text, "is too large");
  return amount;
}

}  // namespace faultline
