#include "models/runtime/config_check.hpp"

#include <algorithm>
#include <format>
#include <string>

#include "sim/core/format.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

bool covers_key(const NoEffectRule& rule, std::string_view key) {
  return rule.applies && key != rule.exempt_key &&
         std::ranges::any_of(rule.prefixes, [&](std::string_view prefix) { return key.starts_with(prefix); });
}

[[noreturn]] void reject_durations(const DurationSetting& setting, std::string_view relation,
                                   const DurationSetting& bound, std::string_view hint = {}) {
  throw InputError{
      std::format("{} must be {} {} (effective values: {} and {}){}", setting.key, relation, bound.key,
                  format_duration_literal(setting.value), format_duration_literal(bound.value), hint),
      {setting.key, bound.key}};
}

}  // namespace

std::vector<Diagnostic> diagnose_unused_keys(std::span<const Parameter> parameters, const Settings& settings,
                                             std::initializer_list<NoEffectRule> rules) {
  std::vector<Diagnostic> diagnostics;
  std::vector<std::string_view> ignored_keys;
  for (const Parameter& parameter : parameters) {
    const std::string key{parameter.key};
    if (!settings.user_values.contains(key) || parameter.support == SupportLevel::default_only) continue;
    const auto* rule = std::ranges::find_if(
        rules, [&](const NoEffectRule& candidate) { return covers_key(candidate, key); });
    if (parameter.support == SupportLevel::ignored) {
      ignored_keys.push_back(parameter.key);
    } else if (rule != rules.end()) {
      diagnostics.push_back(
          {DiagnosticCode::no_effect, key, std::format("{} has no effect: {}", key, rule->reason)});
    }
  }
  if (!ignored_keys.empty()) {
    diagnostics.insert(diagnostics.begin(),
                       {.code = DiagnosticCode::not_modelled,
                        .message = "the model ignores these keys: " + join_strings(ignored_keys, ", ")});
  }
  return diagnostics;
}

void require_less(const DurationSetting& setting, const DurationSetting& bound, std::string_view hint) {
  if (setting.value >= bound.value) reject_durations(setting, "less than", bound, hint);
}

void require_at_least(const DurationSetting& setting, const DurationSetting& bound) {
  if (setting.value < bound.value) reject_durations(setting, "at least", bound);
}

void require_stage(std::string_view key, std::string_view name,
                   std::span<const std::string_view> stage_names) {
  if (std::ranges::contains(stage_names, name)) return;
  throw InputError{std::format("{} refers to unknown stage {}{}", key, quote_text(name),
                               format_suggestion(name, stage_names)),
                   {key}};
}

}  // namespace faultline
