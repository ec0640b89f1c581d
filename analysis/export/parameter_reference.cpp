#include "analysis/export/parameter_reference.hpp"

#include <algorithm>
#include <format>

#include "analysis/report/text.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/reader.hpp"
#include "sim/scenario/native_value.hpp"

namespace faultline {
namespace {

KeyGroup make_key_group(std::string_view name, std::string summary, std::span<const Parameter> parameters) {
  KeyGroup group{std::string{name}, std::move(summary), {}};
  for (const Parameter& parameter : parameters) group.parameters.push_back(&parameter);
  return group;
}

std::vector<KeyGroup> list_key_groups(EngineCatalog catalog) {
  std::vector<KeyGroup> groups;
  for (const auto& [path, parameters] : get_scenario_sections())
    groups.push_back(make_key_group(path.empty() ? "scenario" : path, {}, parameters));
  for (const EngineSchema& engine : catalog)
    groups.push_back(
        make_key_group(engine.name, std::format("Engine: {}", engine.summary), engine.parameters));
  return groups;
}

bool contains_keyword(const KeyGroup& group, const Parameter& parameter, std::string_view keyword) {
  const std::string text = std::format("{}.{} {} {}", group.name, parameter.key,
                                       join_strings(parameter.aliases, " "), parameter.help);
  return to_lower(text).contains(to_lower(keyword));
}

std::string to_sentence(std::string_view text) {
  return std::format("{}{}", text, text.empty() || text.ends_with('.') ? "" : ".");
}

/// The real system's file and releases for the key. Each sentence begins with a space.
std::string describe_native_form(const Parameter& parameter) {
  const NativeForm& native = parameter.native;
  if (parameter.support != SupportLevel::modelled || native.file.syntax == ConfigSyntax::none) return "";
  const std::string step =
      native.step.empty() && !native.is_bare ? "" : ", in " + describe_native_step(parameter);
  return std::format(" Set in {}{}.{}{}", native.file.name, step, native.releases.empty() ? "" : " ",
                     native.releases);
}

std::string escape_table_cell(std::string_view text) {
  std::string cell;
  for (const char character : text) {
    if (std::string_view{"|<*"}.contains(character)) cell += '\\';
    cell += character;
  }
  return cell;
}

}  // namespace

std::vector<KeyGroup> find_keys(EngineCatalog catalog, std::string_view topic) {
  const std::vector<KeyGroup> all = list_key_groups(catalog);
  std::vector<KeyGroup> found;
  std::ranges::copy_if(all, std::back_inserter(found), [&](const KeyGroup& group) {
    return topic.empty() || (group.name + '.').starts_with(std::string{topic} + '.');
  });
  if (!found.empty()) return found;

  std::vector<std::string_view> names;
  for (const KeyGroup& group : all) {
    names.emplace_back(group.name);
    KeyGroup matches{group.name, group.summary, {}};
    for (const Parameter* parameter : group.parameters) {
      names.push_back(parameter->key);
      if (contains_keyword(group, *parameter, topic)) matches.parameters.push_back(parameter);
    }
    if (!matches.parameters.empty()) found.push_back(std::move(matches));
  }
  if (!found.empty()) return found;
  throw InputError{
      std::format("no engine, section or key matches \"{}\"{}", topic, format_suggestion(topic, names))};
}

std::string format_keys_text(const std::vector<KeyGroup>& groups) {
  constexpr std::string_view indent = "      ";
  std::string page;
  for (const KeyGroup& group : groups) {
    if (!page.empty()) page += '\n';
    page += wrap_text(std::format("[{}] {}", group.name, to_sentence(group.summary)));
    for (const Parameter* parameter : group.parameters) {
      page += std::format("  {}\n{}", parameter->key, wrap_text(to_sentence(parameter->help), indent));
      std::string details =
          std::format("Default: {}. Takes: {}.", describe_default(*parameter), describe_values(*parameter));
      if (!parameter->aliases.empty())
        details += std::format(" Also named: {}.", join_strings(parameter->aliases, ", "));
      page += wrap_text(details + describe_releases(*parameter) + describe_native_form(*parameter), indent);
    }
  }
  return page;
}

std::string format_keys_markdown(const std::vector<KeyGroup>& groups) {
  std::string page =
      "# Parameters\n\n"
      "The keys of a scenario file, section by section, then those of each engine's `config`. In a section's "
      "name,\n"
      "`N` and `NAME` stand for any entry. This page is the output of `faultline params --markdown`; to "
      "renew it, run\n"
      "`cmake --build build --target parameters-page`.\n";
  for (const KeyGroup& group : groups) {
    page += std::format("\n## {}\n\n", group.name);
    if (!group.summary.empty()) page += to_sentence(group.summary) + "\n\n";
    page += "| Key | Default | Takes | Meaning |\n|---|---|---|---|\n";
    for (const Parameter* parameter : group.parameters) {
      const std::string names = join_strings(parameter->aliases, "`, `");
      const std::string aliases = names.empty() ? "" : std::format(" Also named `{}`.", names);
      page += std::format("| `{}` | {} | {} | {}{} |\n", parameter->key,
                          escape_table_cell(describe_default(*parameter)),
                          escape_table_cell(describe_values(*parameter)),
                          escape_table_cell(to_sentence(parameter->help) + describe_releases(*parameter) +
                                            describe_native_form(*parameter)),
                          aliases);
    }
  }
  return page;
}

}  // namespace faultline
