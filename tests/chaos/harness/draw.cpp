#include "tests/chaos/harness/draw.hpp"

#include <algorithm>
#include <format>

#include "sim/parser/reader.hpp"
#include "tests/support/engines.hpp"

namespace faultline::chaos {
namespace {

JsonMembers draw_racks(RandomSource& random, ScenarioSummary& summary) {
  if (random.draw_bool(0.04)) {
    summary.racks = summary.nodes_per_rack = summary.cores = 2;
    return {{"platform", FAULTLINE_SOURCE_DIR "/tests/chaos/files/two-sites.xml"}};
  }
  summary.racks = random.draw_from({1, 1, 2, 2, 3});
  summary.nodes_per_rack = random.draw_from({1, 2, 2, 3, 3, 4, 7});
  summary.cores = random.draw_from({1, 2, 2, 4});
  JsonMembers cluster{
      {"racks", summary.racks},
      {"nodes_per_rack", summary.nodes_per_rack},
      {"node", JsonText::make_object({{"cores", summary.cores},
                                      {"nic", random.draw_from({"1Gbps", "1Gbps", "10Gbps", "unlimited"})},
                                      {"disk", random.draw_from({"100MB/s", "500MB/s", "unlimited"})}})}};
  if (random.draw_bool(0.4)) cluster.emplace_back("rack_uplink", random.draw_from({"500Mbps", "2Gbps"}));
  if (random.draw_bool(0.3)) cluster.emplace_back("spares", random.draw_from({1, 1, 3}));
  if (random.draw_bool(0.2)) cluster.emplace_back("latency", random.draw_from({"50us", "1ms", "100ms"}));
  if (random.draw_bool(0.15)) cluster.emplace_back("transfers", "per-pair");
  return cluster;
}

/// Keys drawn from parameter tables are stored separately, since the parser may reject some of them.
struct ScenarioDraft {
  JsonMembers top;
  JsonMembers cluster;
  JsonMembers strategy;
  JsonMembers storage;
  JsonMembers config;

  std::string to_json() const {
    JsonMembers root = top;
    JsonMembers full_cluster = cluster;
    JsonMembers full_strategy = strategy;
    full_cluster.emplace_back("storage", JsonText::make_object(storage));
    full_strategy.emplace_back("config", JsonText::make_object(config, ",\n    "));
    root.emplace_back("cluster", JsonText::make_object(full_cluster));
    root.emplace_back("strategies", JsonText::make_object({{"drawn", JsonText::make_object(full_strategy)}}));
    return JsonText::make_object(root, ",\n ").get_json() + "\n";
  }

  /// Removes the key at `path`, or else the last engine key. Returns false if none is left.
  bool remove_rejected_key(std::string_view path) {
    const auto erase_key = [&](JsonMembers& keys, const std::string& prefix) {
      return std::erase_if(keys, [&](const auto& member) { return path == prefix + member.first; }) > 0;
    };
    if (erase_key(config, "strategies.drawn.config.") || erase_key(storage, "cluster.storage.")) return true;
    if (config.empty()) return false;
    config.pop_back();
    return true;
  }
};

JsonMembers draw_storage(RandomSource& random, ScenarioSummary& summary) {
  summary.external_storage = random.draw_bool(0.3);
  const std::string_view kind = summary.external_storage ? "external" : "dfs";
  const auto section = std::ranges::find(get_scenario_sections(), "cluster.storage", &Section::path);
  std::vector<Parameter> kind_parameters;
  for (const Parameter& parameter : section->parameters) {
    // The keys of a dfs are those that HDFS has.
    const bool is_external = parameter.native.file.syntax == ConfigSyntax::none;
    if (parameter.key != "kind" && is_external == summary.external_storage)
      kind_parameters.push_back(parameter);
  }
  JsonMembers storage = draw_settings(random, summary, kind_parameters, random.draw_from({0.0, 0.2, 0.5}));
  storage.emplace_back("kind", kind);
  return storage;
}

const EngineSchema& draw_engine(RandomSource& random) {
  // Engines with more keys are drawn more often.
  std::vector<const EngineSchema*> engines;
  for (const EngineSchema& engine : get_engine_catalog())
    engines.insert(engines.end(), 2 + engine.parameters.size() / 40, &engine);
  return *random.draw_from(engines);
}

bool can_run_bounded_jobs(const EngineSchema& engine) {
  try {
    parse_scenario(
        std::format(
            R"({{"cluster": {{"nodes_per_rack": 1}}, "workload": {{"stages": [{{"task_time": ["1s"]}}]}},
                                  "strategies": {{"it": {{"engine": "{}"}}}}}})",
            engine.name),
        "probe.json", get_engine_catalog());
    return true;
  } catch (const InputError&) {
    return false;
  }
}

ScenarioDraft draw_draft(Seed seed) {
  // Each part has its own random stream, so that a new key or engine does not change the other parts.
  const Random root_stream{static_cast<std::uint64_t>(seed)};
  RandomSource random{root_stream.derive_stream("cluster")};
  ScenarioSummary summary;
  ScenarioDraft draft;
  draft.cluster = draw_racks(random, summary);
  if (random.draw_bool(0.2))
    draft.cluster.emplace_back("replacement",
                               JsonText::make_object({{"delay", random.draw_from({0_s, 30_s, 900_s})}}));
  draft.storage = draw_storage(random, summary);

  random = RandomSource{root_stream.derive_stream("strategy")};
  const EngineSchema& engine = draw_engine(random);
  summary.stream = engine.supports_streams && (random.draw_bool(0.45) || !can_run_bounded_jobs(engine));
  draft.strategy = {{"engine", engine.name}};
  if (random.draw_bool(0.35)) draft.strategy.emplace_back("overheads", "none");
  const bool resubmits = random.draw_bool(0.5);
  const bool unlimited_retries = resubmits && random.draw_bool(0.05);
  if (resubmits) {
    draft.strategy.emplace_back(
        "resubmit", JsonText::make_object(
                        {{"delay", random.draw_from({0_s, 5_s, 120_s})},
                         {"max", unlimited_retries ? JsonText{"unlimited"} : random.draw_from({1, 3, 10})}}));
  }

  random = RandomSource{root_stream.derive_stream("workload")};
  draft.top.emplace_back("workload", draw_workload(random, summary));

  random = RandomSource{root_stream.derive_stream("faults")};
  using enum FaultProfile;
  const FaultProfile profile = random.draw_from({transient, transient, transient, permanent, recurring});
  draft.top.emplace_back("faults",
                         JsonText::make_array(draw_fault_entries(random, summary, profile), ",\n    "));
  // The cost of anything that can continue until the horizon is proportional to the horizon.
  draft.top.emplace_back("horizon", profile == recurring                  ? "1h"
                                    : summary.stream || unlimited_retries ? "1d"
                                                                          : "30d");
  draft.top.emplace_back("sampling", has_relations(seed) ? "rare" : "plain");
  draft.top.emplace_back("runs", 1);
  draft.top.emplace_back("seed", random.draw_int(0, 999'999));

  random = RandomSource{root_stream.derive_stream("config")};
  const double keys = random.draw_from({2.0, 6.0, 15.0, 30.0});
  draft.config = draw_settings(random, summary, engine.parameters,
                               std::min(0.7, keys / static_cast<double>(engine.parameters.size())));
  return draft;
}

}  // namespace

std::string ScenarioSummary::draw_node_name(RandomSource& random) const {
  const int rack = random.draw_int(0, racks - 1);
  return std::format("r{}n{}", rack, random.draw_int(0, nodes_per_rack - 1));
}

std::string draw_scenario(Seed seed) {
  for (ScenarioDraft draft = draw_draft(seed);;) {
    std::string text = draft.to_json();
    try {
      parse_scenario(text, "drawn.json", get_engine_catalog());
      return text;
    } catch (const InputError& error) {
      if (!draft.remove_rejected_key(error.get_diagnostics().front().key))
        return text;  // checking the scenario will report the error
    }
  }
}

}  // namespace faultline::chaos
