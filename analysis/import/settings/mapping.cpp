#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <format>
#include <optional>
#include <ranges>
#include <set>

#include "analysis/import/settings/settings.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/parser/strategy_reader.hpp"

namespace faultline::import {
namespace {

using KeysBySource = std::map<std::string, std::set<std::string>>;

bool is_recovery_key(std::string_view key) {
  constexpr std::string_view included =
      "retry retries attempt fail fault-tol fault_tol recover restart timeout heartbeat checkpoint blacklist "
      "exclude speculat expir decommission replicat high-availability shuffle.service dynamicallocation "
      "health error-duration preempt skip exchange-manager";
  constexpr std::string_view excluded =
      ".dir .path .address .port .class .impl password secret token hadoop.fs. ipc. kerberos security";
  return contains_any_word(to_lower(key), included) && !contains_any_word(to_lower(key), excluded);
}

/// Rejects the continuation of a value wrapped onto its own line, which also parses as a key.
bool is_key_name(const Setting& setting) {
  const auto is_name_character = [](unsigned char character) {
    return std::isalnum(character) != 0 || character == '.' || character == '-' || character == '_';
  };
  return !setting.value.empty() && !setting.key.starts_with('-') &&
         std::ranges::all_of(setting.key, is_name_character);
}

/// Trino's session properties are its configuration keys with underscores.
const Parameter* match_parameter(std::span<const Parameter> parameters, Setting& setting,
                                 SourceSystem system) {
  if (const Parameter* exact = find_parameter(parameters, setting.key);
      exact != nullptr || system != SourceSystem::trino)
    return exact;
  const auto chars_match = [](char actual, char known) {
    return actual == known || (actual == '_' && (known == '.' || known == '-'));
  };
  for (const std::string_view key : list_keys(parameters)) {
    if (!std::ranges::equal(setting.key, key, chars_match)) continue;
    setting.key = key;
    return find_parameter(parameters, key);
  }
  return nullptr;
}

/// Converts Hadoop-only value syntax. Throws InputError for a value that Hadoop would silently ignore.
void read_as_hadoop(Setting& setting, const Parameter& parameter, bool is_hadoop_1) {
  const std::string_view value = trim_text(setting.value);
  const bool is_integer = parameter.type == ValueType::count || parameter.type == ValueType::duration;
  const bool is_flag = parameter.type == ValueType::flag;
  if (is_hadoop_1 && setting.key == parameter.key && setting.key.starts_with("mapred.")) {
    if ((is_integer || is_flag) && value != setting.value)
      throw InputError{"its value has surrounding whitespace, so Hadoop 1 silently uses the default"};
    if (is_flag && value != to_lower(value))
      throw InputError{"its value has upper-case letters, so Hadoop 1 silently uses the default"};
    if (is_integer && !value.starts_with("0x") &&
        value.find_first_not_of("+-0123456789") != std::string_view::npos && !value.starts_with('<') &&
        !value.starts_with('$'))
      throw InputError{"its value is not an integer, so Hadoop 1 silently uses the default"};
  }
  if (!is_integer || !value.starts_with("0x")) return;
  const char* const end = value.data() + value.size();
  if (std::int64_t number = 0; std::from_chars(value.data() + 2, end, number, 16).ptr == end)
    setting.value = std::to_string(number);
}

std::string_view select_engine(SourceSystem system, const std::vector<Setting>& settings) {
  constexpr std::array engine_names{"spark", "trino", "mapreduce", "flink", "storm"};  // by SourceSystem
  const auto is_yarn_key = [](const Setting& setting) { return setting.key.starts_with("yarn."); };
  const auto framework = std::ranges::find_last(settings, "mapreduce.framework.name", &Setting::key);
  const bool uses_yarn = framework.empty() ? std::ranges::any_of(settings, is_yarn_key)
                                           : to_lower(framework.front().value).contains("yarn");
  return system == SourceSystem::hadoop && uses_yarn ? "yarn" : engine_names.at(to_index(system));
}

/// Returns the supported release that is nearest to `number`.
std::string clamp_release(const Parameter& parameter, const std::string& number) {
  const Release release{number};
  if (release.is_before(parameter.min)) return std::string{parameter.min};
  return release.is_after(parameter.max) ? std::string{parameter.max} : number;
}

/// Separates one system's settings into used and unmodelled keys.
class SettingsMapper {
 public:
  SettingsMapper(SourceSystem system, const EngineSchema& engine, ScenarioDraft& draft)
      : system_(system), engine_(engine), draft_(draft) {}

  void map_all_settings() {
    draft_.engines.emplace_back(std::string{engine_.name});
    map_release();
    for (const Setting& setting : draft_.logged[system_]) map_setting(setting, false);
    for (const Setting& setting : draft_.configured[system_]) map_setting(setting, true);
    for (const auto& [source, keys] : unmodelled_) {
      Diagnostic& note = draft_.add_note(source, "may affect recovery, but not modelled by {}: {}",
                                         engine_.name, join_strings(keys, ", "));
      note.code = DiagnosticCode::not_modelled;
    }
  }

 private:
  /// The release determines the other keys' names and defaults. The last setting of its key applies.
  void map_release() {
    const Parameter& parameter = engine_.parameters.front();
    std::optional<Setting> setting;
    for (const auto* settings : {&draft_.logged[system_], &draft_.configured[system_]}) {
      const auto found = std::ranges::find_last(*settings, parameter.key, &Setting::key);
      if (parameter.selects_release && !found.empty()) setting = found.front();
    }
    if (!setting) return;
    try {
      const std::string_view text = trim_text(setting->value);
      const std::string number{text.substr(0, text.find_first_of("-+ "))};  // without a vendor's suffix
      if (number.find_first_not_of("0123456789.x") != std::string::npos)
        throw InputError{"its value is not a release number"};
      setting->value = clamp_release(parameter, number);
      if (setting->value != number)
        draft_.add_note(setting->source, "release {} is not supported, so {} is set to {}", number,
                        parameter.key, setting->value);
      release_.user_values[setting->key] = parse_value(parameter, setting->value);
      draft_.engines.back().settings.push_back(*setting);
    } catch (const InputError& error) {
      draft_.add_skipped_key_note(*setting, error.what());
    }
  }

  /// Drops default values unless `keeps_defaults`: a log lists hundreds of keys at their defaults.
  void map_setting(Setting setting, bool keeps_defaults) {
    const bool is_storage = system_ == SourceSystem::hadoop && setting.key.contains('.') &&
                            find_parameter(reading::get_storage_parameters(), setting.key) != nullptr;
    const std::span<const Parameter> parameters =
        is_storage ? reading::get_storage_parameters() : engine_.parameters;
    const Parameter* parameter = match_parameter(parameters, setting, system_);
    if (parameter != nullptr && parameter->selects_release) return;
    if (parameter != nullptr && parameter->type == ValueType::text && parameter->text_use == TextUse::none &&
        !is_size_or_percentage(*parameter))
      parameter = nullptr;
    if (parameter == nullptr) {
      // A job also records every file system's defaults.
      const bool is_foreign = !keeps_defaults && system_ == SourceSystem::hadoop &&
                              !setting.key.starts_with("mapred") && !setting.key.starts_with("yarn.");
      if (!is_foreign && is_key_name(setting) && is_recovery_key(setting.key))
        unmodelled_[setting.source].insert(setting.key);
      return;
    }
    try {
      if (parameter->type == ValueType::text && !setting.value.starts_with('<'))
        setting.value = redact_text(*parameter, setting.value);
      if (setting.value.find_first_of("<$") != std::string::npos)
        throw InputError{"its value is an unexpanded placeholder"};
      if (system_ == SourceSystem::hadoop) read_as_hadoop(setting, *parameter, engine_.name == "mapreduce");
      setting.value = std::string{trim_text(setting.value)};
      const Value value = parse_private_value(*parameter, setting.value);
      const std::string_view fallback = release_.get_fallback(*parameter);
      const bool is_dropped =
          !keeps_defaults && !fallback.empty() && value == parse_value(*parameter, fallback);
      if (!release_.is_in_release(*parameter, setting.key)) {
        if (is_dropped) return;
        throw InputError{std::format("release {} does not read it", release_.get_release_text(*parameter))};
      }
      std::vector<Setting>& used = is_storage ? draft_.storage : draft_.engines.back().settings;
      std::erase_if(
          used, [&](const Setting& earlier) { return find_parameter(parameters, earlier.key) == parameter; });
      if (!is_dropped) used.push_back(std::move(setting));
    } catch (const InputError& error) {
      draft_.add_skipped_key_note(setting, error.what());
    }
  }

  SourceSystem system_;
  const EngineSchema& engine_;
  ScenarioDraft& draft_;
  Settings release_;  ///< contains only the release key
  KeysBySource unmodelled_;
};

}  // namespace

void map_settings(ScenarioDraft& draft, EngineCatalog catalog) {
  auto all_settings = draft.logged;
  for (const auto& [system, settings] : draft.configured) all_settings[system].append_range(settings);
  for (const auto& [system, settings] : all_settings)
    SettingsMapper{system, reading::require_engine(catalog, select_engine(system, settings)), draft}
        .map_all_settings();
}

void report_used_keys(ScenarioDraft& draft) {
  KeysBySource used;
  for (const Setting& setting : draft.configured | std::views::values | std::views::join)
    used[setting.source];
  for (const Setting& setting : draft.storage) used[setting.source].insert(setting.key);
  for (const EngineConfig& config : draft.engines) {
    for (const Setting& setting : config.settings) used[setting.source].insert(setting.key);
  }
  used.erase("");  // settings with no source file
  for (const auto& [source, keys] : used)
    draft.add_note(source, "keys used: {}",
                   keys.empty() ? "none, so the defaults apply" : join_strings(keys, ", "));
}

}  // namespace faultline::import
