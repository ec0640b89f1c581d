#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

#include "analysis/import/importer.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/reader.hpp"

namespace faultline::import {
namespace {

using Schema = nlohmann::ordered_json;

// Any key may be null and any scalar may be a string, so the types are permissive. The parser is stricter.

Schema make_ref(std::string_view path) { return {{"$ref", std::format("#/definitions/{}", path)}}; }
Schema make_any_of(std::initializer_list<Schema> choices) { return {{"anyOf", Schema::array_t(choices)}}; }
Schema make_list(const Schema& item) { return {{"type", {"array", "null"}}, {"items", item}}; }
Schema make_quantity() { return {{"type", {"string", "number", "null"}}}; }

bool is_section(std::string_view path) {
  return std::ranges::contains(get_scenario_sections(), path, &Section::path);
}

Schema make_enum(std::span<const std::string_view> choices, bool automatic) {
  Schema names = Schema::array();
  for (const std::string_view choice : choices) {
    for (const std::string_view name : split_text(choice, '|')) {
      names.push_back(name);
      if (to_lower(name) != name) names.push_back(to_lower(name));
      if (const Schema literal = Schema::parse(name, nullptr, false);
          literal.is_number() || literal.is_boolean())
        names.push_back(literal);
    }
  }
  if (automatic) names.push_back("auto");
  names.push_back(nullptr);
  return {{"enum", names}};
}

/// The schema of a structured key. The scenario sections define the contents of most.
Schema make_structure_schema(const std::string& path) {
  const Schema distribution = make_any_of({make_quantity(), make_ref("DISTRIBUTION")});
  if (path == "faults") return make_any_of({make_list(make_ref("faults.N")), make_ref("faults.N")});
  if (path == "workload.jobs.N.stages") return make_list(make_ref("workload.stages.N"));
  if (path == "workload.stages.N.task_time") return make_any_of({distribution, make_list(make_quantity())});
  if (path == "workload.stages.N.from") {
    const Schema edge = make_any_of({make_quantity(), make_ref(path + ".N")});
    return make_any_of({make_list(edge), edge});
  }
  if (path == "faults.N.target")
    return {{"examples",
             {"any-node", "each-node", "each-rack", "master", "storage", "source", "sink", "r0", "r0n0"}}};
  if (is_section(path)) return {{"allOf", {make_ref(path)}}};
  if (is_section(path + ".N")) return make_list(make_ref(path + ".N"));
  if (is_section(path + ".NAME"))
    return {{"type", {"object", "null"}}, {"additionalProperties", make_ref(path + ".NAME")}};
  return Schema::object();
}

Schema make_value_schema(const Parameter& parameter) {
  switch (parameter.type) {
    case ValueType::flag:
      return {{"type", {"boolean", "string", "null"}}};
    case ValueType::distribution:
      return make_any_of({make_quantity(), make_ref("DISTRIBUTION")});
    case ValueType::choice:
      return make_enum(parameter.choices, parameter.allows_auto);
    case ValueType::choice_by_name:
      return make_any_of(
          {make_enum(parameter.choices, parameter.allows_auto),
           {{"type", "object"}, {"additionalProperties", make_enum(parameter.member_choices, false)}}});
    default:
      return make_quantity();
  }
}

Schema make_object_schema(std::span<const Parameter> parameters, std::string_view path) {
  Schema schema{{"type", {"object", "null"}}, {"additionalProperties", false}};
  for (const Parameter& parameter : parameters) {
    Schema value =
        parameter.structure.empty()
            ? make_value_schema(parameter)
            : make_structure_schema(std::format("{}{}{}", path, path.empty() ? "" : ".", parameter.key));
    value["description"] = std::format("{} Takes: {}.", parameter.help, describe_values(parameter));
    if (!parameter.fallback.empty()) value["default"] = parameter.fallback;
    if (describe_default(parameter) == "required" && parameter.key != "nodes_per_rack")
      schema["required"].push_back(parameter.key);
    for (const std::string_view key : list_keys({&parameter, 1})) schema["properties"][key] = value;
  }
  return schema;
}

/// The keys of `config` depend on the sibling key `engine`.
void add_engines(Schema& definitions, EngineCatalog catalog) {
  Schema strategy = definitions["strategies.NAME"];
  for (const EngineSchema& engine : catalog) {
    const std::string name = std::format("engine.{}", engine.name);
    definitions[name] = make_object_schema(engine.parameters, name);
    strategy["properties"]["engine"]["enum"].push_back(engine.name);
    Schema rule;
    rule["if"]["properties"]["engine"]["const"] = engine.name;
    rule["then"]["properties"]["config"] = make_ref(name);
    strategy["allOf"].push_back(rule);
  }
  definitions["strategies.NAME"] = strategy;
}

}  // namespace

std::string format_scenario_schema(EngineCatalog catalog) {
  Schema schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                {"title", "Faultline scenario"},
                {"allowComments", true}};
  Schema definitions;
  for (const Section& section : get_scenario_sections())
    (section.path.empty() ? schema : definitions[section.path] = Schema::object())
        .update(make_object_schema(section.parameters, section.path));
  add_engines(definitions, catalog);
  for (const char* size : {"nodes_per_rack", "platform"})
    definitions["cluster"]["anyOf"].push_back({{"required", Schema::array({size})}});
  schema["type"] = "object";
  schema["definitions"] = definitions;
  return schema.dump(2) + '\n';
}

}  // namespace faultline::import
