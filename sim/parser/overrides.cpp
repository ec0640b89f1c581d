#include "sim/parser/overrides.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "sim/core/limits.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/parser/strategy_reader.hpp"

namespace faultline::reading {
namespace {

constexpr std::string_view strategies_path = "strategies.";
constexpr std::string_view config_path = "config.";

std::string_view get_first_segment(std::string_view path) { return path.substr(0, path.find('.')); }

bool has_dotted_keys(std::string_view path) {
  return path.starts_with("expect.") || path.starts_with("sweep.");
}

/// Whether `path` starts with `name`, which may itself contain dots.
bool has_path_prefix(std::string_view path, std::string_view name) {
  return path.starts_with(name) && (path.size() == name.size() || path[name.size()] == '.');
}

std::vector<std::string_view> list_child_keys(const Element& object) {
  return {std::from_range, object.children | std::views::transform(&Element::key)};
}

void assign_element(Element& element, Element value) {
  value.key = std::move(element.key);
  element = std::move(value);
}

}  // namespace

Element parse_override_value(std::string_view text, const SourceLocation& location) {
  text = trim_text(text);
  const bool is_json = text == "null" || text.find_first_of("{[\"") == 0;
  if (is_json) return parse_document(text, location);
  return {.kind = Element::Kind::scalar, .location = location, .text = std::string{text}};
}

const Element* find_item(const Element& list, std::string_view segment) {
  for (std::size_t index = 0; index < list.children.size(); ++index) {
    if (segment == std::to_string(index)) return &list.children[index];
  }
  for (const Element& item : list.children) {
    const Element* name = item.find_child("name");
    if (name != nullptr && name->text == segment) return &item;
  }
  return nullptr;
}

std::vector<Element*> find_trace_elements(Element& root) {
  std::vector<Element*> traces;
  const auto collect_traces = [&](Element& object) {
    for (Element& child : object.children) {
      if ((child.key == "trace" || child.key == "platform") && child.kind == Element::Kind::scalar)
        traces.push_back(&child);
    }
  };
  for (Element& section : root.children) {
    if (section.key == "cluster" || section.key == "workload" || section.key == "faults")
      collect_traces(section);
    if (section.key == "faults") std::ranges::for_each(section.children, collect_traces);
  }
  return traces;
}

void replace_traces(Element& root, const TracePathMap& trace_paths) {
  for (Element* trace : find_trace_elements(root)) {
    if (const auto found = trace_paths.find(trace->text); found != trace_paths.end())
      trace->text = found->second;
  }
}

OverrideEdit::OverrideEdit(const Override& source_override, const std::string& scenario_path,
                           EngineCatalog catalog, std::span<const Parameter> top_keys)
    : key_(trim_text(source_override.key)),
      location_(SourceLocation::make_for_origin(
          std::format("{} {}={}", source_override.flag, source_override.key, source_override.value),
          scenario_path)),
      value_(parse_override_value(source_override.value, location_)),
      catalog_(catalog) {
  if (split_text(key_, '.').size() > limits::nesting_depth)
    throw_error(std::format("path depth exceeds the limit of {}", limits::nesting_depth),
                DiagnosticCode::limit_exceeded);
  if (is_within_strategies() || find_parameter(top_keys, get_first_segment(key_)) != nullptr) return;
  const Parameter* storage_parameter = find_parameter(get_storage_parameters(), key_);
  if (storage_parameter == nullptr || storage_parameter->key == key_) reject_key(top_keys);
  key_.insert(0, storage_path);  // A native HDFS key.
}

bool OverrideEdit::is_within_strategies() const {
  if (has_dotted_keys(key_)) return false;
  return key_.starts_with(strategies_path) || key_.contains(':') ||
         !find_engines_with_key(catalog_, key_).empty();
}

void OverrideEdit::apply_override(Element& root) const {
  const std::string_view key = key_;
  if (has_dotted_keys(key)) {
    set_parameter(ensure_child(root, get_first_segment(key)), {},
                  key.substr(get_first_segment(key).size() + 1));
  } else if (key.starts_with(strategies_path)) {
    set_strategies_path(ensure_child(root, "strategies"), key.substr(strategies_path.size()));
  } else if (const std::size_t colon = key.rfind(':'); colon != std::string_view::npos) {
    set_strategy_key(require_strategy(ensure_child(root, "strategies"), key.substr(0, colon)),
                     key.substr(colon + 1));
  } else if (is_within_strategies()) {
    update_all_strategies(ensure_child(root, "strategies"));
  } else if (key.starts_with(storage_path)) {
    Element& storage = ensure_child(ensure_child(root, "cluster"), "storage");
    set_parameter(storage, get_storage_parameters(), key.substr(storage_path.size()));
  } else {
    set_path(root, key);
  }
}

void OverrideEdit::throw_error(std::string_view cause, DiagnosticCode code) const {
  throw InputError{location_, cause, code, key_};
}

void OverrideEdit::reject_key(std::span<const Parameter> top_keys) const {
  std::vector<std::string> paths;
  for (const Section& section : get_scenario_sections()) {
    if (find_parameter(top_keys, get_first_segment(section.path)) == nullptr) continue;
    for (const Parameter& parameter : section.parameters)
      paths.push_back(std::format("{}.{}", section.path, parameter.key));
  }
  std::vector<std::string_view> keys = list_keys(top_keys);
  keys.insert(keys.end(), paths.begin(), paths.end());
  for (const EngineSchema& engine : catalog_) keys.append_range(list_keys(engine.parameters));
  throw_error("unknown engine key or scenario path" + format_suggestion(key_, keys),
              DiagnosticCode::unknown_key);
}

void OverrideEdit::set_path(Element& parent, std::string_view path) const {
  const std::string_view segment = get_first_segment(path);
  Element& child = ensure_child(parent, segment);
  if (segment.size() < path.size()) {
    set_path(child, path.substr(segment.size() + 1));
  } else if (parent.kind == Element::Kind::list && value_.kind == Element::Kind::null) {
    parent.children.erase(parent.children.begin() + (&child - parent.children.data()));
  } else {
    assign_element(child, value_);
  }
}

/// Returns the child for `segment`, creating it if absent: an object member, or an item appended to a list.
Element& OverrideEdit::ensure_child(Element& parent, std::string_view segment) const {
  using enum Element::Kind;
  if (parent.kind == null) parent.kind = logs::is_digits(segment) ? list : object;
  if (parent.kind == scalar) {
    throw_error(std::format("{} is the single value {}, which has no {}",
                            parent.key.empty() ? "the item" : parent.key, quote_text(parent.text),
                            quote_text(segment)));
  }
  if (parent.kind == object) {
    const auto found = std::ranges::find(parent.children, segment, &Element::key);
    if (found != parent.children.end()) return *found;
    return parent.children.emplace_back(Element{.location = location_, .key = std::string{segment}});
  }
  if (const Element* item = find_item(parent, segment)) return parent.children[item - parent.children.data()];
  if (segment != std::to_string(parent.children.size())) {
    throw_error(std::format("{} has no entry {}: its size is {}, and indices start at 0", parent.key,
                            quote_text(segment), parent.children.size()));
  }
  return parent.children.emplace_back(Element{.location = location_});
}

/// Replaces `key` under any alias that the file uses.
void OverrideEdit::set_parameter(Element& object, std::span<const Parameter> parameters,
                                 std::string_view key) const {
  if (const Parameter* parameter = find_parameter(parameters, key)) {
    std::erase_if(object.children,
                  [&](const Element& child) { return find_parameter(parameters, child.key) == parameter; });
  }
  assign_element(ensure_child(object, key), value_);
}

void OverrideEdit::set_strategies_path(Element& strategies, std::string_view path) const {
  std::string name{get_first_segment(path)};
  for (const std::string_view key : list_child_keys(strategies)) {
    if (has_path_prefix(path, key) && key.size() > name.size()) name = key;
  }
  if (name.size() == path.size()) {
    if (value_.kind == Element::Kind::null) require_strategy(strategies, name);
    assign_element(ensure_child(strategies, name), value_);
    return;
  }
  const std::string_view key = path.substr(name.size() + 1);
  if (key == "engine") ensure_child(strategies, name);  // Setting `engine` creates the strategy.
  set_strategy_key(require_strategy(strategies, name), key);
}

Element& OverrideEdit::require_strategy(Element& strategies, std::string_view name) const {
  if (strategies.find_child(name) != nullptr) return ensure_child(strategies, name);
  throw_error("unknown strategy " + quote_text(name) + format_suggestion(name, list_child_keys(strategies)),
              DiagnosticCode::unknown_key);
}

void OverrideEdit::set_strategy_key(Element& strategy, std::string_view key) const {
  if (key.starts_with(config_path)) {
    set_config_key(strategy, key.substr(config_path.size()));
  } else if (find_parameter(get_strategy_parameters(), get_first_segment(key)) != nullptr) {
    set_path(strategy, key);
  } else {
    set_config_key(strategy, key);
  }
}

void OverrideEdit::update_all_strategies(Element& strategies) const {
  bool is_used = false;
  for (Element& strategy : strategies.children) {
    if (find_parameter(get_engine_parameters(strategy), key_) == nullptr) continue;
    set_config_key(strategy, key_);
    is_used = true;
  }
  if (is_used) return;
  const std::string engines = join_alternatives(find_engines_with_key(catalog_, key_));
  throw_error("no strategy has this key: it belongs to " + engines, DiagnosticCode::unknown_key);
}

void OverrideEdit::set_config_key(Element& strategy, std::string_view key) const {
  const std::span<const Parameter> parameters = get_engine_parameters(strategy);
  set_parameter(ensure_child(strategy, "config"), parameters, key);
}

std::span<const Parameter> OverrideEdit::get_engine_parameters(const Element& strategy) const {
  const Element* name = strategy.find_child("engine");
  const EngineSchema* engine = name == nullptr ? nullptr : find_engine(catalog_, name->text);
  return engine == nullptr ? std::span<const Parameter>{} : engine->parameters;
}

}  // namespace faultline::reading
