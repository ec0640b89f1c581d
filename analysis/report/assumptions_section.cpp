#include <algorithm>
#include <format>

#include "analysis/report/sections.hpp"
#include "sim/core/number_format.hpp"
#include "sim/parser/resolved.hpp"

namespace faultline {
namespace {

ReportTable make_settings_table() {
  return {.rows = {{"key", "value", "source", "description"}}, .kind = ReportTable::Kind::text};
}

Details make_engine_settings(const ScenarioFile& file, const Strategy& strategy) {
  const EngineSchema& engine = *std::ranges::find(file.catalog, strategy.engine, &EngineSchema::name);
  ReportTable table = make_settings_table();
  std::size_t given_count = 0;
  for (const Parameter& parameter : engine.parameters) {
    const std::string key{parameter.key};
    const std::optional<std::string> value = find_key_info(file, strategy.name + ':' + key).current_value;
    const bool is_auto = strategy.settings.auto_values.contains(key);
    const bool is_given = is_auto || strategy.settings.user_values.contains(key);
    const char* origin = is_auto                                              ? "auto"
                         : is_given                                           ? "set"
                         : parameter.overhead && !strategy.settings.overheads ? "no overheads"
                                                                              : "default";
    table.rows.insert(
        is_given ? table.rows.begin() + static_cast<std::ptrdiff_t>(++given_count) : table.rows.end(),
        {key, value.value_or(is_given ? "see the scenario" : "unset"), origin, parameter.help});
  }
  std::string title = std::format("Settings of {}: {} set, {} by default", strategy.name, given_count,
                                  engine.parameters.size() - given_count);
  return {std::move(title),
          {Paragraph{std::format("Engine {}. {}", engine.name, engine.summary)}, std::move(table)}};
}

Details make_scenario_defaults(const ScenarioFile& file) {
  ReportTable table = make_settings_table();
  table.note = "In a key, N and NAME stand for each entry that does not set it.";
  for (const auto& [path, parameters] : get_scenario_sections()) {
    for (const Parameter& parameter : parameters) {
      const std::string key = std::format("{}{}{}", path, path.empty() ? "" : ".", parameter.key);
      if (!parameter.fallback.empty() && find_key_info(file, key).current_value == parameter.fallback)
        table.rows.push_back({key, parameter.fallback, "default", parameter.help});
    }
  }
  return {"Defaults of the cluster, the workload and the faults", {std::move(table)}};
}

}  // namespace

ReportSection make_assumptions_section(const ReportContext& context) {
  const Cluster& cluster = context.scenario.cluster;
  const std::string replicas = "on the nodes, in " + format_count(cluster.storage.replicas, "replica");
  BulletList assumptions{
      {std::format("The machines are identical, with {} each. Durable data is {}.",
                   format_count(cluster.node.cores, "core"),
                   cluster.storage.kind == StorageKind::dfs ? replicas : "in an external store"),
       "Only the scenario's faults occur. Confidence intervals cover sampling error, not errors in the "
       "scenario or in the engine models."}};
  for (const Diagnostic& diagnostic : context.file.diagnostics) {
    // Another release may have resolved "auto" differently. The settings below have the values that it used.
    if (!context.study.other_release || diagnostic.code != DiagnosticCode::auto_value)
      assumptions.items.push_back(diagnostic.message);
  }
  if (context.study.other_release) {
    assumptions.items.push_back(std::format(
        "Faultline {} simulated these runs. The defaults below, and the settings of default strategies, are "
        "those of the current release; manifest.json and scenario.json have those of the runs.",
        *context.study.other_release));
  }
  ReportSection section{
      "Assumptions",
      {std::move(assumptions), Details{"The scenario", {Listing{format_resolved_scenario(context.file, {})}}},
       make_scenario_defaults(context.file)}};
  for (const Strategy& strategy : context.file.scenario.strategies)
    section.blocks.emplace_back(make_engine_settings(context.file, strategy));
  section.blocks.emplace_back(Paragraph{"To reproduce the results:"});
  section.blocks.emplace_back(Listing{context.study.command});
  return section;
}

}  // namespace faultline
