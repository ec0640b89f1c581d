#include "sim/parser/resolved.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <format>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "sim/core/text.hpp"
#include "sim/parser/file_cache.hpp"
#include "sim/parser/overrides.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/parser/strategy_reader.hpp"

namespace faultline {
namespace {

using reading::Element;
using OrderedJson = nlohmann::ordered_json;

/// Converts `text` to a JSON number or boolean if it round-trips exactly, else to a string.
OrderedJson to_scalar_json(const std::string& text) {
  OrderedJson parsed = OrderedJson::parse(text, nullptr, /*allow_exceptions=*/false);
  return (parsed.is_number() || parsed.is_boolean()) && parsed.dump() == text ? parsed : OrderedJson(text);
}

OrderedJson to_element_json(const Element& element) {
  if (element.kind == Element::Kind::null) return nullptr;
  if (element.kind == Element::Kind::scalar) return to_scalar_json(element.text);
  OrderedJson json = element.kind == Element::Kind::list ? OrderedJson::array() : OrderedJson::object();
  for (const Element& child : element.children) {
    if (json.is_array()) {
      json.push_back(to_element_json(child));
    } else if (child.kind != Element::Kind::null) {
      json[child.key] = to_element_json(child);
    }
  }
  return json;
}

OrderedJson to_document_json(const ScenarioFile& file, const TracePathMap& trace_paths) {
  Element root = *file.document;
  reading::replace_traces(root, trace_paths);
  return to_element_json(root);
}

/// Sorts the keys, so that the result is independent of their order.
std::string format_canonical_json(const OrderedJson& json) {
  return nlohmann::json(json).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

const Element* find_element(const Element& root, std::string_view path) {
  const Element* element = &root;
  for (const std::string_view segment : split_text(path, '.')) {
    element = element->kind == Element::Kind::list ? reading::find_item(*element, segment)
                                                   : element->find_child(segment);
    if (element == nullptr) break;
  }
  return element;
}

bool matches_path_pattern(std::span<const std::string_view> segments, std::string_view pattern) {
  const auto matches_segment = [](std::string_view segment, std::string_view expected) {
    return segment == expected || expected == "N" || expected == "NAME";
  };
  return pattern.empty() ? segments.empty()
                         : std::ranges::equal(segments, split_text(pattern, '.'), matches_segment);
}

const Parameter* find_path_parameter(std::string_view path) {
  std::vector<std::string_view> segments = split_text(path, '.');
  if (segments.size() > 4 && segments[1] == "jobs")
    segments.erase(segments.begin() + 1, segments.begin() + 3);
  for (const Section& section : get_scenario_sections()) {
    const bool is_in_section =
        matches_path_pattern(std::span{segments}.first(segments.size() - 1), section.path);
    if (is_in_section || section.path == "DISTRIBUTION")
      return find_parameter(section.parameters, segments.back());
  }
  return nullptr;
}

std::optional<std::string> get_text_or_default(const Element* element, const Parameter* parameter) {
  if (element != nullptr && element->kind != Element::Kind::null)
    return element->kind == Element::Kind::scalar ? std::optional{element->text} : std::nullopt;
  if (parameter == nullptr || parameter->fallback.empty()) return std::nullopt;
  return std::string{parameter->fallback};
}

/// Searches `object` for the parameter's key and all its aliases.
std::optional<std::string> find_parameter_text(const Element* object, const Parameter& parameter) {
  const Element* explicit_value = nullptr;
  for (const std::string_view name : list_keys({&parameter, 1})) {
    if (object != nullptr && explicit_value == nullptr) explicit_value = object->find_child(name);
  }
  return get_text_or_default(explicit_value, &parameter);
}

KeyInfo find_engine_key_info(const ScenarioFile& file, std::string_view key) {
  KeyInfo info;
  std::set<std::optional<std::string>> values;
  for (std::size_t index = 0; index < file.scenario.strategies.size(); ++index) {
    const Strategy& strategy = file.scenario.strategies[index];
    std::string_view engine_key = key;
    for (const std::string& prefix :
         {strategy.name + ':', std::format("strategies.{}.", strategy.name), std::string{"config."}}) {
      if (engine_key.starts_with(prefix)) engine_key.remove_prefix(prefix.size());
    }
    const Parameter* parameter =
        find_parameter(reading::require_engine(file.catalog, strategy.engine).parameters, engine_key);
    if (parameter == nullptr) continue;
    info.parameter = parameter;
    info.strategy_indices.push_back(index);
    const bool is_zeroed = parameter->overhead && !strategy.settings.overheads &&
                           !strategy.settings.user_values.contains(parameter->key);
    const Element* config =
        file.document->find_child("strategies")->find_child(strategy.name)->find_child("config");
    const auto auto_value = strategy.settings.auto_values.find(std::string{parameter->key});
    Parameter in_release = *parameter;
    in_release.fallback = strategy.settings.get_fallback(*parameter);
    values.insert(auto_value != strategy.settings.auto_values.end() ? auto_value->second
                  : is_zeroed ? "0"
                              : find_parameter_text(config, in_release));
  }
  if (values.size() == 1) info.current_value = *values.begin();
  return info;
}

}  // namespace

std::string format_resolved_scenario(const ScenarioFile& file, const TracePathMap& trace_paths) {
  OrderedJson json{{"name", file.scenario.name}};
  json.update(to_document_json(file, trace_paths));
  json["runs"] = file.scenario.runs;
  json["seed"] = file.scenario.seed;
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

std::string format_override_value(const Element& element) {
  return element.kind == Element::Kind::scalar ? element.text
                                               : format_canonical_json(to_element_json(element));
}

std::vector<std::string> split_values(std::string_view list) {
  std::vector<std::string> values;
  std::string value;
  for (const std::string_view part : split_text(list, ',')) {
    value += part;
    const bool is_json = trim_text(value).find_first_of("{[\"") == 0;
    if (is_json && !OrderedJson::accept(value)) {
      value += ',';
    } else {
      values.emplace_back(trim_text(std::exchange(value, {})));
    }
  }
  if (!value.empty()) values.push_back(value.substr(0, value.size() - 1));  // its parser reports the error
  return values;
}

Fingerprint compute_fingerprint(std::string_view text) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, UINT64_MAX, UINT64_MAX, true, true> crc;  // CRC-64/XZ
  crc.process_bytes(text.data(), text.size());
  return Fingerprint{crc.checksum()};
}

std::vector<Fingerprint> compute_fingerprints(const ScenarioFile& file) {
  TracePathMap trace_hashes;
  for (const auto& [name, path] : file.traces)
    trace_hashes[name] = std::to_string(to_index(compute_fingerprint(file.file_cache->get_contents(path))));
  const OrderedJson document = to_document_json(file, trace_hashes);
  OrderedJson shared_json{{"seed", file.scenario.seed}, {"sampling", to_index(file.scenario.sampling)}};
  for (const char* key : {"cluster", "workload", "faults", "horizon"})
    shared_json[key] = document.value(key, OrderedJson{});
  const std::string shared_text = format_canonical_json(shared_json);
  std::vector<Fingerprint> fingerprints;
  fingerprints.reserve(file.scenario.strategies.size());
  for (const Strategy& strategy : file.scenario.strategies) {
    fingerprints.push_back(compute_fingerprint(
        shared_text + format_canonical_json(document.at("strategies").at(strategy.name))));
  }
  return fingerprints;
}

KeyInfo find_key_info(const ScenarioFile& file, std::string_view key) {
  if (KeyInfo info = find_engine_key_info(file, key); info.parameter != nullptr) return info;
  using reading::storage_path;
  const std::string_view storage_key = key.substr(key.starts_with(storage_path) ? storage_path.size() : 0);
  if (const Parameter* parameter = find_parameter(reading::get_storage_parameters(), storage_key))
    return {parameter, find_parameter_text(find_element(*file.document, "cluster.storage"), *parameter), {}};
  std::string path{key};
  if (const std::size_t colon = path.rfind(':'); colon != std::string::npos)
    path = "strategies." + path.replace(colon, 1, ".");
  const Parameter* parameter = find_path_parameter(path);
  return {parameter, get_text_or_default(find_element(*file.document, path), parameter), {}};
}

}  // namespace faultline
