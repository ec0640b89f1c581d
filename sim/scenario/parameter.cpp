#include "sim/scenario/parameter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "sim/core/input_error.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {
namespace {

bool allows_unlimited(const Parameter& parameter) { return parameter.max == "unlimited"; }

std::vector<std::string_view> list_choice_names(const Parameter& parameter) {
  std::vector<std::string_view> names;
  names.reserve(parameter.choices.size());
  for (const std::string_view choice : parameter.choices) names.push_back(split_text(choice, '|').front());
  if (parameter.allows_auto) names.emplace_back("auto");
  return names;
}

std::string describe_range(const Parameter& parameter) {
  const std::string_view min = parameter.min.empty() ? "0" : parameter.min;
  const bool excludes_min = parameter.positive && parameter.min.empty();
  std::string lower = excludes_min ? "above 0" : std::format("at least {}", min);
  if (allows_unlimited(parameter)) return lower + R"(, or "unlimited")";
  if (parameter.max.empty()) return lower;
  return excludes_min ? std::format("above 0 and at most {}", parameter.max)
                      : std::format("from {} to {}", min, parameter.max);
}

/// Describes the intersection of the model's range and the real system's range.
std::string describe_limits(Parameter parameter) {
  const NativeForm& native = parameter.native;
  if (native.excludes_min && !native.min.empty() && parameter.max.empty() && native.max.empty())
    return std::format(", above {}", native.min);
  if (native.excludes_min) {
    parameter.positive = true;
  } else if (!native.min.empty()) {
    parameter.min = native.min;
  }
  if (!native.max.empty() && !allows_unlimited(parameter)) parameter.max = native.max;
  const bool is_bounded = parameter.positive || !parameter.min.empty() || !parameter.max.empty();
  return (native.is_power_of_two ? ", a power of 2" : "") +
         (is_bounded ? ", " + describe_range(parameter) : "");
}

bool parse_flag(std::string_view text) {
  const std::string lower_text = to_lower(trim_text(text));
  if (lower_text != "true" && lower_text != "false")
    throw InputError{quote_text(text) + " is neither true nor false"};
  return lower_text == "true";
}

Choice parse_choice(const Parameter& parameter, std::string_view text) {
  const std::string lower_text = to_lower(trim_text(text));
  for (std::size_t index = 0; index < parameter.choices.size(); ++index) {
    for (const std::string_view name : split_text(parameter.choices[index], '|')) {
      if (to_lower(name) == lower_text) return static_cast<Choice>(index);
    }
  }
  throw InputError{quote_text(text) + " is not a valid choice" +
                   format_suggestion(lower_text, list_choice_names(parameter))};
}

double parse_in_range(const Parameter& parameter, std::string_view text) {
  const double amount = parse_quantity(parameter, text);
  if (std::isinf(amount) && !allows_unlimited(parameter)) throw InputError{"cannot be unlimited"};
  const bool is_too_low = amount < (parameter.min.empty() ? 0 : parse_quantity(parameter, parameter.min));
  const bool is_too_high = !parameter.max.empty() && amount > parse_quantity(parameter, parameter.max);
  if (is_too_low || is_too_high || (parameter.positive && amount == 0)) {
    throw InputError{
        std::format("{} is out of range: it must be {}", quote_text(text), describe_range(parameter))};
  }
  return amount;
}

int parse_count(const Parameter& parameter, std::string_view text) {
  const double amount = parse_in_range(parameter, text);
  // Java systems use Long.MAX_VALUE for "unlimited".
  if (std::isinf(amount) || (allows_unlimited(parameter) && amount >= 0x1p63)) return unlimited_count;
  if (amount != std::floor(amount)) throw InputError{quote_text(text) + " is not a whole number"};
  if (std::abs(amount) > unlimited_count)
    throw InputError{
        std::format("{} is out of range: it must be at most {}", quote_text(text), unlimited_count)};
  return static_cast<int>(amount);
}

std::string parse_release(const Parameter& parameter, std::string_view text) {
  const Release release{text};
  if (release.is_before(parameter.min) || release.is_after(parameter.max)) {
    throw InputError{std::format("release {} is not supported: it must be {}", quote_text(text),
                                 describe_range(parameter))};
  }
  return std::string{trim_text(text)};
}

std::string describe_release_range(const ReleaseRange& range) {
  if (range.since.empty()) return std::format("before {}", range.before);
  return std::format("from {}{}{}", range.since, range.before.empty() ? "" : " and before ", range.before);
}

}  // namespace

Value parse_value(const Parameter& parameter, std::string_view text) {
  if (parameter.selects_release) return parse_release(parameter, text);
  if (parameter.allows_auto && to_lower(trim_text(text)) == "auto") return Auto{};
  switch (parameter.type) {
    case ValueType::flag:
      return parse_flag(text);
    case ValueType::count:
      return parse_count(parameter, text);
    case ValueType::number:
      return parse_in_range(parameter, text);
    case ValueType::duration:
      return Seconds{parse_in_range(parameter, text)};
    case ValueType::size:
      return Bytes{parse_in_range(parameter, text)};
    case ValueType::bandwidth:
      return Bandwidth{parse_in_range(parameter, text)};
    case ValueType::distribution:
      return Distribution::make_constant(Seconds{parse_in_range(parameter, text)});
    case ValueType::choice:
      return parse_choice(parameter, text);
    case ValueType::choice_by_name:
      return ChoiceByName{parse_choice(parameter, text)};
    case ValueType::text:
      break;
  }
  return std::string{text};
}

const Parameter* find_parameter(std::span<const Parameter> parameters, std::string_view key) {
  for (const Parameter& parameter : parameters) {
    if (parameter.key == key || std::ranges::contains(parameter.aliases, key)) return &parameter;
  }
  return nullptr;
}

std::vector<std::string_view> list_keys(std::span<const Parameter> parameters) {
  std::vector<std::string_view> keys;
  for (const Parameter& parameter : parameters) {
    keys.push_back(parameter.key);
    keys.append_range(parameter.aliases);
  }
  return keys;
}

std::string describe_values(const Parameter& parameter) {
  static constexpr std::array<std::string_view, std::variant_size_v<Value>> type_names{
      "true or false", "whole number", "number", "duration", "size", "rate", "duration or distribution",
      "text"};
  if (!parameter.structure.empty()) return std::string{parameter.structure};
  if (parameter.selects_release) return "release number, " + describe_range(parameter);
  if (parameter.type == ValueType::choice) return join_alternatives(list_choice_names(parameter));
  if (parameter.type == ValueType::choice_by_name) {
    return std::format("{}; or an object that gives {} by name",
                       join_alternatives(list_choice_names(parameter)),
                       join_alternatives(parameter.member_choices));
  }

  std::string description{type_names.at(static_cast<std::size_t>(parameter.type))};
  if (parameter.type == ValueType::flag || parameter.type == ValueType::text) return description;
  description += describe_limits(parameter);
  if (parameter.allows_auto) description += R"(, or "auto")";
  if (!parameter.bare_unit.empty())
    description += std::format("; a bare number is in {}", parameter.bare_unit);
  return description;
}

std::string describe_default(const Parameter& parameter) {
  if (!parameter.fallback.empty()) return std::string{parameter.fallback};
  return parameter.optional ? "unset" : "required";
}

std::string describe_releases(const Parameter& parameter) {
  std::string text;
  if (!parameter.releases.since.empty() || !parameter.releases.before.empty())
    text += std::format(" Only in releases {}.", describe_release_range(parameter.releases));
  for (const auto& [before, fallback] : parameter.earlier_defaults)
    text += std::format(" Default before {}: {}.", before, fallback.empty() ? "unset" : fallback);
  for (const auto& [name, releases] : parameter.release_names)
    text += std::format(" The name {} is read {}.", name, describe_release_range(releases));
  return text;
}

Settings Settings::get_job_settings(std::size_t job) const {
  Settings job_settings{user_values, overheads};
  for (const auto& [key, values] : job_values) job_settings.user_values[key] = values.at(job);
  return job_settings;
}

bool Settings::is_auto(std::string_view key) const {
  const auto found = user_values.find(key);
  return found != user_values.end() && std::holds_alternative<Auto>(found->second);
}

std::string_view Settings::get_release_text(const Parameter& parameter) const {
  const auto found = user_values.find(parameter.release_key);
  return found == user_values.end() ? parameter.default_release : std::get<std::string>(found->second);
}

bool Settings::is_in_release(const Parameter& parameter, std::string_view name) const {
  if (parameter.release_key.empty()) return true;
  const Release release{get_release_text(parameter)};
  return parameter.releases.contains(release) &&
         std::ranges::all_of(parameter.release_names, [&](const ReleaseName& entry) {
           return entry.name != name || entry.releases.contains(release);
         });
}

std::string_view Settings::get_fallback(const Parameter& parameter) const {
  for (const auto& [before, fallback] : parameter.earlier_defaults) {
    if (Release{get_release_text(parameter)}.is_before(before)) return fallback;
  }
  return parameter.fallback;
}

std::optional<Value> Settings::resolve_value(const Parameter& parameter) const {
  if (const auto found = user_values.find(parameter.key); found != user_values.end()) return found->second;
  if (parameter.overhead && !overheads) {
    Parameter zero_parameter = parameter;
    zero_parameter.min = {};
    zero_parameter.positive = false;
    return parse_value(zero_parameter, "0");
  }
  if (const std::string_view fallback = get_fallback(parameter); !fallback.empty())
    return parse_value(parameter, fallback);
  if (parameter.optional) return std::nullopt;
  throw InputError{quote_text(parameter.key) + " is required", {parameter.key}, DiagnosticCode::missing_key};
}

}  // namespace faultline
