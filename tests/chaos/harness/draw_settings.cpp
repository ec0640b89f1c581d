#include <algorithm>
#include <cmath>
#include <format>
#include <optional>

#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"
#include "tests/chaos/harness/draw.hpp"

namespace faultline::chaos {
namespace {

std::string_view get_primary_name(std::string_view choice) { return split_text(choice, '|').front(); }

/// The default, or a plausible value for a key without one.
double get_typical_value(const Parameter& parameter) {
  const double fallback = parameter.fallback.empty() ? 0 : parse_quantity(parameter, parameter.fallback);
  if (fallback > 0 && std::isfinite(fallback)) return fallback;
  if (parameter.key.ends_with("memory-mb")) return 4096;
  if (parameter.key.ends_with("heap")) return 2e10;
  if (parameter.type == ValueType::count) return parameter.max == "100" ? 30 : 2;
  if (parameter.type == ValueType::size || parameter.type == ValueType::bandwidth) return 3e8;
  return parameter.type == ValueType::number ? 0.5 : 10;
}

/// Within a factor of ten of the typical value, or at a bound of the range.
JsonText draw_quantity(RandomSource& random, const Parameter& parameter) {
  const double min_value = parameter.min.empty() ? 0 : parse_quantity(parameter, parameter.min);
  const double max_value = parameter.max.empty() ? HUGE_VAL : parse_quantity(parameter, parameter.max);
  if (parameter.max == "unlimited" && random.draw_bool(0.15)) return "unlimited";
  const bool is_integer = parameter.type == ValueType::count;
  double amount = get_typical_value(parameter) * random.draw_from({0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 4.0, 10.0});
  if (random.draw_bool(0.15) && !parameter.positive && (is_integer || min_value == 0)) amount = min_value;
  amount = std::clamp(amount, min_value, max_value);

  if (is_integer) return static_cast<int>(std::ceil(amount));
  if (parameter.type == ValueType::number) return amount;
  if (parameter.type == ValueType::size) return std::format("{:.0f}B", std::ceil(amount));
  if (parameter.type == ValueType::bandwidth) return std::format("{:.0f}B/s", std::ceil(amount));
  return std::format("{:.0f}ms", std::ceil(amount * 1000));
}

/// Free text cannot be drawn from a parameter table. For most such keys only their presence matters.
JsonText draw_text(RandomSource& random, const ScenarioSummary& summary, const Parameter& parameter) {
  if (parameter.selects_release) return random.draw_bool(0.7) ? parameter.min : parameter.max;
  if (parameter.key.ends_with("address")) return random.draw_from({"host:0", "host:8041"});
  if (parameter.key.ends_with("exclude"))
    return random.draw_bool(0.3) ? "graylisted" : summary.draw_node_name(random);
  if (parameter.key.ends_with("ports")) return random.draw_from({"6700", "6700,6701"});
  if (parameter.key == "spark.master") return random.draw_from({"yarn", "spark://host:7077"});
  return parameter.fallback.empty() ? "set" : parameter.fallback;
}

JsonText draw_by_stage(RandomSource& random, const ScenarioSummary& summary, const Parameter& parameter) {
  JsonMembers stages;
  for (const std::string& stage : summary.stages) {
    if (&stage != &summary.stages.back() || random.draw_bool(0.2))
      stages.emplace_back(stage, get_primary_name(random.draw_from(parameter.member_choices)));
  }
  return JsonText::make_object(stages);
}

JsonText draw_value(RandomSource& random, const ScenarioSummary& summary, const Parameter& parameter) {
  if (parameter.allows_auto && random.draw_bool(0.15)) return "auto";
  if (parameter.type == ValueType::flag) return (parameter.fallback == "true") == random.draw_bool(0.15);
  if (parameter.type == ValueType::text) return draw_text(random, summary, parameter);
  if (parameter.type == ValueType::choice_by_name && random.draw_bool(0.6))
    return draw_by_stage(random, summary, parameter);
  if (!parameter.choices.empty()) return get_primary_name(random.draw_from(parameter.choices));
  return draw_quantity(random, parameter);
}

/// A feature switch enables a mechanism, which the following keys only tune.
bool is_feature_switch(const Parameter& parameter) {
  return parameter.type == ValueType::flag || !parameter.choices.empty() ||
         parameter.key.ends_with("checkpointing.interval") || parameter.key.ends_with("max.attempts");
}

}  // namespace

JsonMembers draw_settings(RandomSource& random, const ScenarioSummary& summary,
                          std::span<const Parameter> parameters, Fraction share) {
  JsonMembers settings;
  const auto first_key = std::ranges::find(parameters, false, &Parameter::selects_release);
  for (const Parameter& parameter : parameters) {
    const bool is_essential =
        parameter.selects_release ||
        (is_feature_switch(parameter) && (parameter.fallback.empty() || &parameter == &*first_key));
    const Fraction probability = is_essential                   ? 0.65
                                 : is_feature_switch(parameter) ? std::max(share, 0.3)
                                                                : share;
    if (parameter.structure.empty() && random.draw_bool(probability))
      settings.emplace_back(parameter.key, draw_value(random, summary, parameter));
  }
  return settings;
}

}  // namespace faultline::chaos
