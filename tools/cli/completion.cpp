#include "tools/cli/completion.hpp"

#include <CLI/App.hpp>
#include <algorithm>
#include <ranges>
#include <vector>

#include "analysis/export/parameter_reference.hpp"
#include "analysis/metrics/fields.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/failure_log.hpp"
#include "sim/parser/reader.hpp"
#include "sim/scenario/presets.hpp"

namespace faultline {
namespace {

using Candidates = std::set<std::string>;

Candidates get_choices(const Parameter* parameter) {
  if (parameter == nullptr) return {};
  if (parameter->type == ValueType::flag) return {"false", "true"};
  Candidates candidates;
  for (const std::string_view choice : parameter->choices)
    candidates.emplace(split_text(choice, '|').front());
  if (parameter->allows_auto) candidates.emplace("auto");
  return candidates;
}

/// Prefixes each candidate with `partial` up to its last separator.
Candidates prepend_prefix(std::string_view separators, std::string_view partial,
                          const Candidates& candidates) {
  const std::string head{partial.substr(0, partial.find_last_of(separators) + 1)};
  return {std::from_range, candidates | std::views::transform([&](const auto& name) { return head + name; })};
}

/// Completes KEY=VALUE: the engine keys and the fixed scenario paths, then the key's choices.
Candidates complete_assignment(EngineCatalog catalog, std::string_view partial) {
  const std::size_t equals = partial.find('=');
  const std::string_view name = split_text(partial.substr(0, equals), ':').back();
  Candidates keys;
  Candidates choices;
  const auto add_keys = [&](const std::string& path, std::span<const Parameter> parameters) {
    for (const Parameter& parameter : parameters) {
      if (!parameter.structure.empty()) continue;
      const std::string key = path + std::string{parameter.key};
      keys.insert(key + '=');
      if (key == name) choices.merge(get_choices(&parameter));
    }
  };
  for (const EngineSchema& engine : catalog) add_keys("", engine.parameters);
  for (const auto& [path, parameters] : get_scenario_sections()) {
    const bool has_placeholder = to_lower(path) != path;
    if (!has_placeholder) add_keys(path.empty() ? "" : std::string{path} + '.', parameters);
  }
  return equals == std::string_view::npos ? prepend_prefix(":", partial, keys)
                                          : prepend_prefix("=,", partial, choices);
}

Candidates complete_value(EngineCatalog catalog, const CLI::Option& option, std::string_view partial) {
  std::string name = option.get_single_name();
  if (name == "set" || name == "vary") return complete_assignment(catalog, partial);
  Candidates candidates;
  if (name == "compare") {
    for (const EngineSchema& engine : catalog) candidates.emplace(engine.name);
    return prepend_prefix(",", partial, candidates);
  }
  if (name == "minimize" || name == "maximize") {
    for (const Field& field : get_all_fields()) {
      if (field.has_estimate()) candidates.insert(field.name);
    }
  } else if (name == "topic") {
    for (const KeyGroup& group : find_keys(catalog, "")) candidates.insert(group.name);
  } else if (name == "preset") {
    for (const Preset& preset : get_failure_presets()) candidates.emplace(preset.name);
  } else {
    // The other flags with choices correspond to a top-level scenario key or a failure log option.
    std::ranges::replace(name, '-', '_');
    candidates = get_choices(find_parameter(get_scenario_sections().front().parameters, name));
    candidates.merge(get_choices(find_parameter(logs::get_options_table().parameters(), name)));
  }
  return candidates;
}

Candidates complete_argument(EngineCatalog catalog, const CLI::App& command, const std::string& previous,
                             std::string_view partial) {
  const CLI::Option* flag = previous.starts_with('-') ? command.get_option_no_throw(previous) : nullptr;
  if (flag != nullptr && flag->get_items_expected_max() > 0) return complete_value(catalog, *flag, partial);
  Candidates candidates;
  for (const CLI::App* subcommand : command.get_subcommands({})) candidates.insert(subcommand->get_name());
  for (const CLI::Option* option : command.get_options()) {
    if (partial.starts_with('-')) {
      for (const std::string& name : option->get_lnames()) candidates.insert("--" + name);
    } else if (option->get_positional()) {
      candidates.merge(complete_value(catalog, *option, partial));
    }
  }
  return candidates;
}

}  // namespace

std::set<std::string> find_completions(const CLI::App& app, EngineCatalog catalog, std::string_view line) {
  std::vector<std::string_view> preceding = split_text(line, ' ');
  const std::string_view partial = preceding.back();
  preceding.pop_back();
  std::erase(preceding, "");
  if (preceding.empty()) return {};

  const CLI::App* command = &app;
  if (preceding.size() > 1) {
    const auto matches = app.get_subcommands(
        [&](const CLI::App* subcommand) { return subcommand->get_name() == preceding[1]; });
    if (matches.empty()) return {};
    command = matches.front();
  }
  Candidates candidates = complete_argument(catalog, *command, std::string{preceding.back()}, partial);
  std::erase_if(candidates, [&](const std::string& candidate) { return !candidate.starts_with(partial); });
  return candidates;
}

}  // namespace faultline
