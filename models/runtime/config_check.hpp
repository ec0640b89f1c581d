#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "sim/core/diagnostic.hpp"
#include "sim/scenario/parameter.hpp"

// The checks that the engines' EngineSchema::check_settings functions share.
namespace faultline {

/// If `applies`, each key that starts with one of `prefixes` has no effect, except `exempt_key`.
struct NoEffectRule {
  bool applies;
  std::vector<std::string_view> prefixes;
  std::string_view reason;
  std::string_view exempt_key{};
};

/// Returns one warning that lists the ignored keys in `settings`, and one for each other key there that has
/// no effect, with the reason of the first rule that covers it.
std::vector<Diagnostic> diagnose_unused_keys(std::span<const Parameter> parameters, const Settings& settings,
                                             std::initializer_list<NoEffectRule> rules);

struct DurationSetting {
  std::string_view key;
  Seconds value;
};
/// These throw an InputError that names both keys and values, unless the relation holds. `hint` ends its
/// message.
void require_less(const DurationSetting& setting, const DurationSetting& bound, std::string_view hint = {});
void require_at_least(const DurationSetting& setting, const DurationSetting& bound);

/// Throws InputError unless `name`, which the value of `key` refers to, is in `stage_names`.
void require_stage(std::string_view key, std::string_view name,
                   std::span<const std::string_view> stage_names);

}  // namespace faultline
