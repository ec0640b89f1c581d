#include "analysis/report/snippet.hpp"

#include <algorithm>
#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <cmath>
#include <format>
#include <utility>

#include "analysis/report/shell.hpp"
#include "sim/core/format.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/overrides.hpp"
#include "sim/parser/resolved.hpp"
#include "sim/parser/strategy_reader.hpp"
#include "sim/scenario/native_value.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {
namespace {

struct NativeUnit {
  std::string_view suffix;
  double size;
};

/// In the first unit in which `decimals` digits are exact, or else in the last.
std::string format_in_unit(double amount, std::initializer_list<NativeUnit> units, int decimals = 0) {
  const auto* found = std::ranges::find_if(units, [&](const NativeUnit& unit) {
    return amount >= unit.size && std::abs(std::remainder(amount, unit.size / std::pow(10, decimals))) < 1e-9;
  });
  if (found == units.end()) --found;
  return std::format("{:.{}f}{}", amount / found->size, decimals, found->suffix);
}

std::string format_native_size(ConfigSyntax syntax, double bytes) {
  if (syntax == ConfigSyntax::spark_properties)
    return format_in_unit(bytes, {{"g", 0x1p30}, {"m", 0x1p20}, {"k", 0x1p10}, {"b", 1}});
  if (syntax == ConfigSyntax::trino_properties)
    return format_in_unit(bytes, {{"GB", 0x1p30}, {"MB", 0x1p20}, {"kB", 0x1p10}, {"B", 1}});
  return format_in_unit(bytes, {{" gb", 0x1p30}, {" mb", 0x1p20}, {" kb", 0x1p10}, {" b", 1}});
}

/// Only Trino accepts decimals.
std::string format_native_duration(ConfigSyntax syntax, double seconds) {
  if (syntax == ConfigSyntax::spark_properties) return format_in_unit(seconds, {{"s", 1}, {"ms", 1e-3}});
  if (syntax == ConfigSyntax::trino_properties)
    return format_in_unit(seconds, {{"h", 3600}, {"m", 60}, {"s", 1}, {"ms", 1e-3}}, 2);
  return format_in_unit(seconds, {{" h", 3600}, {" min", 60}, {" s", 1}, {" ms", 1e-3}});
}

double replace_unlimited_amount(const Parameter& parameter, double amount) {
  const NativeForm& native = parameter.native;
  const std::string_view text = native.unlimited.empty() ? native.max : native.unlimited;
  if (text.empty()) {
    const bool is_too_large =
        std::isinf(amount) || (parameter.type == ValueType::count && amount > unlimited_count);
    return is_too_large ? unlimited_count : amount;
  }
  const double limit = parse_quantity(parameter, text);
  return std::isinf(amount) || (limit > 0 && amount > limit) ? limit : amount;
}

std::string format_native_text(const Parameter& parameter, std::string text) {
  if (parameter.text_use == TextUse::port_list && !trim_text(text).starts_with('[')) return '[' + text + ']';
  if (parameter.bare_unit == "B" && !trim_text(text).ends_with('%')) {  // a size or a percentage
    const Parameter size{.key = {}, .type = ValueType::size, .dialect = parameter.dialect};
    return format_native_size(parameter.native.file.syntax, parse_quantity(size, text));
  }
  if (!text.ends_with(parameter.native.suffix)) text += parameter.native.suffix;
  return text;
}

/// A count, number or quantity in the base unit, formatted per Parameter::native and rounded up to its step.
std::string format_native_amount(const Parameter& parameter, double amount) {
  amount = round_to_native(parameter, replace_unlimited_amount(parameter, amount), Rounding::up);
  if (amount == 0 && parameter.native.zero_is_unset) return std::string{parameter.native.unset};
  if (parameter.type == ValueType::count || parameter.type == ValueType::number) return format_exact(amount);
  if (is_written_bare(parameter)) return std::format("{:.0f}", amount / parse_quantity(parameter, "1"));
  const ConfigSyntax syntax = parameter.native.file.syntax;
  if (parameter.type == ValueType::size) return format_native_size(syntax, amount);
  return format_native_duration(syntax, amount);
}

/// Any value but "auto".
std::string format_native_value(const Parameter& parameter, const Value& value) {
  if (const auto amount = get_amount(value)) return format_native_amount(parameter, *amount);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* choice = std::get_if<Choice>(&value))
    return std::string{split_text(parameter.choices.at(std::to_underlying(*choice)), '|').front()};
  return format_native_text(parameter, std::get<std::string>(value));
}

std::string format_config_entry(ConfigSyntax syntax, std::string_view key, std::string_view value) {
  switch (syntax) {
    case ConfigSyntax::hadoop_xml:
      return std::format("<property>\n  <name>{}</name>\n  <value>{}</value>\n</property>\n", key,
                         boost::property_tree::xml_parser::encode_char_entities(std::string{value}));
    case ConfigSyntax::flink_sql_options:
      return std::format("'{}' = '{}',\n", key, value);
    case ConfigSyntax::spark_properties:
      return std::format("{} {}\n", key, value);
    case ConfigSyntax::flink_yaml:
    case ConfigSyntax::storm_yaml:
      return std::format("{}: {}\n", key, value);
    case ConfigSyntax::trino_properties:
    case ConfigSyntax::none:
      break;
  }
  return std::format("{}={}\n", key, value);
}

std::string format_config_comment(ConfigSyntax syntax, std::string_view text) {
  if (syntax == ConfigSyntax::hadoop_xml) return std::format("<!-- {} -->\n", text);
  return std::format("{} {}\n", syntax == ConfigSyntax::flink_sql_options ? "--" : "#", text);
}

/// One change, with its key looked up and its value parsed.
struct ParsedChange {
  const Override* source = nullptr;
  KeyInfo key_info{};
  std::optional<Value> value{};  ///< unset if the change removes the key, or the key is scenario-only
};

bool has_native_form(const Parameter* parameter) {
  return parameter != nullptr && parameter->native.file.syntax != ConfigSyntax::none;
}

ParsedChange parse_change(const Override& change, const ScenarioFile& file) {
  ParsedChange parsed{&change, find_key_info(file, change.key)};
  if (!has_native_form(parsed.key_info.parameter) || trim_text(change.value) == "null") return parsed;
  const reading::Element element =
      reading::parse_override_value(change.value, SourceLocation::make_for_origin(change.key));
  parsed.value = reading::read_value(reading::Entry{element}, *parsed.key_info.parameter);
  return parsed;
}

/// The name that the user gave, if the real system reads it.
std::string_view get_native_name(const Parameter& parameter, std::string_view given_key = {}) {
  if (!parameter.native.key.empty()) return parameter.native.key;
  if (!parameter.native.file.accepts_aliases || given_key.ends_with(parameter.key)) return parameter.key;
  const auto alias = std::ranges::find_if(parameter.aliases,
                                          [&](std::string_view name) { return given_key.ends_with(name); });
  return alias == parameter.aliases.end() ? parameter.key : *alias;
}

/// The same, or else the first of the key's names that the selected release reads.
std::string_view get_release_name(const Parameter& parameter, std::string_view given_key,
                                  const Settings& settings) {
  std::vector names{get_native_name(parameter, given_key)};
  names.append_range(list_keys({&parameter, 1}));
  const auto found = std::ranges::find_if(
      names, [&](std::string_view name) { return settings.is_in_release(parameter, name); });
  return found == names.end() ? std::string_view{} : *found;
}

bool is_required(const RequiredSetting& setting, const Parameter& parameter, const Value& value) {
  if (setting.test == ValueTest::always) return true;
  const Value operand = parse_value(parameter, setting.operand);
  if (setting.test == ValueTest::below) return get_amount(value) < get_amount(operand);
  if (setting.test == ValueTest::above) return get_amount(value) > get_amount(operand);
  return (value == operand) == (setting.test == ValueTest::equal);
}

class SnippetWriter {
 public:
  SnippetWriter(std::span<const Override> changes, const ScenarioFile& file) : file_(file) {
    for (const Override& change : changes) changes_.push_back(parse_change(change, file));
  }

  std::vector<Snippet> write_snippets() && {
    for (const ParsedChange& change : changes_) write_change(change);
    return std::move(snippets_);
  }

 private:
  /// The settings of the strategy that a change applies to, after all the changes.
  struct ChangedStrategy {
    std::span<const Parameter> parameters{};
    Settings settings{};
    std::vector<const Parameter*> changed{};
  };

  ChangedStrategy apply_changes(const KeyInfo& key_info) const {
    if (key_info.strategy_indices.empty()) return {};
    const std::size_t index = key_info.strategy_indices.back();
    const Strategy& strategy = file_.scenario.strategies[index];
    ChangedStrategy result{reading::require_engine(file_.catalog, strategy.engine).parameters,
                           strategy.settings};
    for (const ParsedChange& change : changes_) {
      if (!std::ranges::contains(change.key_info.strategy_indices, index)) continue;
      const std::string key{change.key_info.parameter->key};
      result.settings.user_values.erase(key);
      if (change.value) result.settings.user_values.emplace(key, *change.value);
      result.changed.push_back(change.key_info.parameter);
    }
    return result;
  }

  /// The upper bound that the model uses instead of the key's value, if the value is clamped.
  static std::optional<Value> get_clamped_value(const Parameter& parameter, const ChangedStrategy& strategy) {
    if (!parameter.native.upper_bound.clamps) return std::nullopt;
    const auto bound = strategy.settings.resolve_value(
        *find_parameter(strategy.parameters, parameter.native.upper_bound.key));
    const bool exceeds =
        strategy.settings.resolve_value(parameter).and_then(get_amount) > bound.and_then(get_amount);
    return exceeds ? bound : std::nullopt;
  }

  void write_change(const ParsedChange& change) {
    const Parameter* parameter = change.key_info.parameter;
    const auto amount = change.value.and_then(get_amount);
    // Results of an older release may hold a value that the real system rejects.
    const bool is_native = has_native_form(parameter) && (change.value || !parameter->native.unset.empty()) &&
                           (!amount || is_in_native_range(*parameter, *amount));
    if (!is_native) {
      append_text(
          "", std::format("--set {}\n", quote_shell_arg(change.source->key + '=' + change.source->value)));
      return;
    }
    const ChangedStrategy strategy = apply_changes(change.key_info);
    const std::string_view name = get_release_name(*parameter, change.source->key, strategy.settings);
    if (name.empty()) return;
    if (!change.value) {
      write_entry(*parameter, name, parameter->native.unset);
      return;
    }
    const Value value = get_clamped_value(*parameter, strategy).value_or(*change.value);
    write_entry(*parameter, name, format_native_value(*parameter, value));
    write_required_settings(*parameter, value, strategy);
    write_bounded_keys(*parameter, strategy);
  }

  void write_entry(const Parameter& parameter, std::string_view name, std::string_view value) {
    const NativeForm& native = parameter.native;
    const ConfigSyntax syntax = native.file.syntax;
    if (!native.releases.empty() && name == get_native_name(parameter))
      append_text(native.file.name, format_config_comment(syntax, native.releases));
    append_text(native.file.name, format_config_entry(syntax, name, value));
  }

  void write_required_settings(const Parameter& parameter, const Value& value,
                               const ChangedStrategy& strategy) {
    const ConfigFile& file = parameter.native.file;
    for (const RequiredSetting& setting : parameter.native.required_settings) {
      if (!is_required(setting, parameter, value) || strategy.settings.user_values.contains(setting.key))
        continue;
      if (setting.key.empty()) {
        append_text(file.name, format_config_comment(file.syntax, setting.comment));
        continue;
      }
      const std::string text =
          setting.value.empty()
              ? format_native_amount(parameter, get_amount(value).value_or(0) * setting.factor)
              : std::string{setting.value};
      append_text(file.name, format_config_entry(file.syntax, setting.key, text));
    }
  }

  /// Lowers each key that now exceeds `bound`, as the model did.
  void write_bounded_keys(const Parameter& bound, const ChangedStrategy& strategy) {
    for (const Parameter& parameter : strategy.parameters) {
      if (parameter.native.upper_bound.key != bound.key ||
          std::ranges::contains(strategy.changed, &parameter))
        continue;
      if (const auto value = get_clamped_value(parameter, strategy))
        write_entry(parameter, get_native_name(parameter), format_native_value(parameter, *value));
    }
  }

  void append_text(std::string_view file_name, const std::string& text) {
    auto snippet = std::ranges::find(snippets_, file_name, &Snippet::file);
    if (snippet == snippets_.end()) snippet = snippets_.insert(snippet, {std::string{file_name}, ""});
    snippet->text += text;
  }

  const ScenarioFile& file_;
  std::vector<ParsedChange> changes_;
  std::vector<Snippet> snippets_;
};

}  // namespace

std::vector<Snippet> make_snippets(std::span<const Override> changes, const ScenarioFile& file) {
  return SnippetWriter{changes, file}.write_snippets();
}

}  // namespace faultline
