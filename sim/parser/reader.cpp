#include "sim/parser/reader.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <format>
#include <ranges>
#include <utility>

#include "sim/core/format.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/file_cache.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/overrides.hpp"
#include "sim/parser/resolved.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/parser/strategy_reader.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {
namespace reading {
namespace {

struct TopLevelKeys : Valuation {
  std::optional<std::string> name;
  std::optional<std::string> description;
  std::optional<int> runs;
  std::optional<Seconds> horizon;
  Sampling sampling = Sampling::rare;
  std::optional<Fraction> precision;
};

const Table<TopLevelKeys>& get_top_level_table() {
  static const Table<TopLevelKeys> table{
      {&TopLevelKeys::name, {.key = "name", .help = "Shown in results. Unset: the file name."}},
      {&TopLevelKeys::description, {.key = "description", .help = "The question that the scenario answers."}},
      make_structured_row("cluster", "object", "The machines, network and storage.",
                          /*optional=*/false),
      make_structured_row("workload", "object", "The jobs, the same for every strategy.",
                          /*optional=*/false),
      make_structured_row("faults", "list of objects", "The faults, the same for every strategy."),
      make_structured_row("strategies", "object, by name",
                          "The strategies to compare. Unset: mapreduce, checkpoint and restart."),
      {&TopLevelKeys::runs,
       {.key = "runs",
        .help = "Runs per strategy. Unset: at least 20, until the confidence intervals are reliable; 1 for "
                "a deterministic scenario.",
        .min = "1",
        .max = "10000000"}},
      Parameter{.key = "seed",
                .fallback = "1",
                .help = "The random seed. Equal seeds give equal results.",
                .structure = "whole number, below 2^64"},
      {&TopLevelKeys::horizon,
       {.key = "horizon",
        .help = "A run that exceeds this time is reported as stuck. Unset: derived from the workload.",
        .max = "unlimited",
        .positive = true}},
      {&TopLevelKeys::sampling,
       {.key = "sampling",
        .fallback = "rare",
        .help = "rare: importance sampling of rare faults. plain: plain Monte Carlo sampling.",
        .choices = {"rare", "plain"}}},
      {&TopLevelKeys::precision,
       {.key = "precision",
        .help = "Adds runs until each 95% confidence interval is within this fraction of its estimate.",
        .max = "1",
        .positive = true}},
      {&TopLevelKeys::deadline,
       {.key = "deadline",
        .help = "Results include the probability that a job ends within this time of its submission.",
        .positive = true}},
      {&TopLevelKeys::node_hour_price,
       {.key = "node_hour_price", .help = "Used to report a run's cost, in any currency.", .positive = true}},
      make_structured_row("sweep", "object", "The values or range of each key that sweep and tune vary."),
      make_structured_row("goal", "object", "The objective of sweep and tune. Unset: the default ranking."),
      make_structured_row("$schema", "text", "For editors: the output file of faultline schema."),
      make_structured_row("expect", "object", "[low, high] for STRATEGY.METRIC.STAT or STRATEGY.COUNT.")};
  return table;
}

// Only the structure of `sweep` and `goal` is validated here. Keys, values and result fields are validated
// where they are used.

const Table<GoalText>& get_goal_table() {
  static const Table<GoalText> table{
      {&GoalText::minimize, {.key = "minimize", .help = "A metric, such as completion_s.p95 or cost."}},
      {&GoalText::maximize, {.key = "maximize", .help = "A metric, such as deadline_share."}},
      make_structured_row("require", "list of texts", "Constraints, such as success_share>=99.9%.")};
  return table;
}

std::vector<AxisText> read_sweep(const Entry& entry) {
  std::vector<AxisText> axes;
  for (const Entry& member : entry.get_members()) {
    if (member.is_null()) continue;
    AxisText& axis = axes.emplace_back(AxisText{member.get_key(), {}, member.get_location()});
    if (member.is_list() || member.is_object()) {
      for (const Entry& item : member.get_items_or_self())
        axis.items.push_back(format_override_value(item.get_element()));
    } else {
      axis.items = split_values(member.get_text());
    }
  }
  return axes;
}

GoalText read_goal(const Entry& entry) {
  const Fields fields{entry, get_goal_table().parameters()};
  GoalText goal = fields.bind_table(get_goal_table());
  goal.location = entry.get_location();
  if (goal.minimize) fields.reject_keys({"maximize"}, R"(conflicts with "minimize")");
  goal.constraints = fields.read_strings("require");
  return goal;
}

std::uint64_t read_seed(const Fields& fields) {
  const auto entry = fields.find_entry("seed");
  const std::string_view text = entry ? trim_text(entry->get_text())
                                      : find_parameter(get_top_level_table().parameters(), "seed")->fallback;
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  const std::string_view remainder = text.substr(end - text.data());
  if (error != std::errc{} || !(remainder.empty() || remainder == ".0"))
    fields.throw_at("seed", "{} is not a whole number from 0 to 2^64 - 1", quote_text(text));
  return seed;
}

Seconds read_horizon(const Fields& fields, const TopLevelKeys& keys, const Scenario& scenario) {
  // A stream must drain after its last record, so a horizon equal to its duration counts as unset.
  const std::optional<Stream>& stream = scenario.workload.stream;
  if (!keys.horizon || (stream && keys.horizon == stream->duration))
    return compute_default_horizon(scenario.cluster, scenario.workload);
  if (stream && *keys.horizon < stream->duration)
    fields.throw_at("horizon", "must be at least the stream's duration, {}",
                    format_duration(stream->duration));
  if (const Seconds last = scenario.workload.jobs.back().submit; *keys.horizon <= last)
    fields.throw_at("horizon", "must be after the last job's submission, at {}", format_duration(last));
  return std::min(*keys.horizon, limits::simulated_time);
}

int get_default_run_count(const Scenario& scenario) {
  constexpr int min_sample_size = 20;
  const auto is_random = [](const Stage& stage) {
    const auto* distribution = std::get_if<Distribution>(&stage.task_time);
    return distribution != nullptr && distribution->kind != DistributionKind::constant;
  };
  const auto has_random_stage = [&](const Job& job) { return std::ranges::any_of(job.stages, is_random); };
  const bool is_stochastic =
      !scenario.faults.empty() || std::ranges::any_of(scenario.workload.jobs, has_random_stage);
  return is_stochastic ? min_sample_size : 1;
}

/// Reads all sections except `strategies` and `expect`.
ScenarioFile read_shared_sections(const Fields& fields, const ScenarioDocument& document,
                                  ValidationMode validation) {
  const TopLevelKeys keys = fields.bind_table(get_top_level_table());
  ScenarioFile file;
  file.validation = validation;
  file.file_cache = document.file_cache;
  Scenario& scenario = file.scenario;
  scenario.name = keys.name.value_or(std::filesystem::path{document.path}.stem().string());
  scenario.description = keys.description.value_or("");
  scenario.seed = read_seed(fields);
  scenario.sampling = keys.sampling;
  scenario.valuation = {keys.deadline, keys.node_hour_price};
  file.precision = keys.precision;
  if (const auto sweep = fields.find_entry("sweep")) file.sweep = read_sweep(*sweep);
  if (const auto goal = fields.find_entry("goal")) file.goal = read_goal(*goal);
  scenario.cluster = read_cluster(fields.require_key("cluster"), document, file.diagnostics);
  scenario.workload = read_workload(fields.require_key("workload"), document);
  scenario.horizon = read_horizon(fields, keys, scenario);
  if (const auto faults = fields.find_entry("faults")) {
    for (const Entry& entry : faults->is_object() ? faults->get_items_or_self() : faults->get_items())
      read_fault(entry, document, file);
  }
  scenario.runs = keys.runs.value_or(get_default_run_count(scenario));
  file.has_default_runs = !keys.runs;
  return file;
}

double read_bound(const Entry& entry) {
  if (to_lower(entry.get_text()) == "unlimited") return Seconds::make_unlimited().value();
  const auto bound = parse_number(entry.get_text());
  if (!bound) entry.throw_error(quote_text(entry.get_text()) + " is not a unitless number");
  return *bound;
}

Expectation read_expectation(const Entry& entry, const std::vector<Strategy>& strategies) {
  const std::vector<std::string_view> names = list_names(strategies);
  std::string_view strategy;
  for (const std::string_view name : names) {
    if (entry.get_key().starts_with(std::format("{}.", name)) && name.size() > strategy.size())
      strategy = name;
  }
  if (strategy.empty()) {
    entry.throw_error("expected STRATEGY.METRIC.STAT or STRATEGY.COUNT" +
                      format_suggestion(split_text(entry.get_key(), '.').front(), names));
  }
  if (!entry.is_list() || entry.get_items().size() != 2) entry.throw_error("expected [low, high]");
  Expectation expectation{.strategy = std::string{strategy},
                          .field = entry.get_key().substr(strategy.size() + 1),
                          .location = entry.get_location(),
                          .low = read_bound(entry.get_items().front()),
                          .high = read_bound(entry.get_items().back())};
  if (expectation.low > expectation.high) entry.throw_error("the low bound exceeds the high bound");
  return expectation;
}

void add_default_strategies(Element& root, EngineCatalog catalog, const Scenario& scenario,
                            const std::string& path) {
  std::erase_if(root.children, [](const Element& child) {
    return child.key == "strategies" && child.kind == Element::Kind::null;
  });
  if (root.find_child("strategies") != nullptr) return;
  const SourceLocation location = SourceLocation::make_for_origin("default strategies", path);
  root.children.push_back(make_default_strategies(catalog, scenario, location));
}

}  // namespace
}  // namespace reading

ScenarioFile read_scenario(const std::string& path, EngineCatalog catalog,
                           std::span<const Override> overrides) {
  return parse_scenario(reading::read_file(path), path, catalog, overrides);
}

ScenarioFile parse_scenario(std::string_view text, const std::string& path, EngineCatalog catalog,
                            std::span<const Override> overrides, const TracePathMap& trace_paths,
                            ValidationMode validation) {
  return build_scenario(parse_scenario_document(text, path), catalog, overrides, trace_paths, validation);
}

ScenarioDocument parse_scenario_document(std::string_view text, const std::string& path) {
  reading::Element root = reading::parse_document(text, SourceLocation::make_at_file_start(path));
  return {path, std::make_shared<const reading::Element>(std::move(root)),
          std::make_shared<reading::FileCache>()};
}

ScenarioFile build_scenario(const ScenarioDocument& document, EngineCatalog catalog,
                            std::span<const Override> overrides, const TracePathMap& trace_paths,
                            ValidationMode validation) {
  using namespace reading;  // NOLINT(google-build-using-namespace)
  const std::string& path = document.path;
  Element root = *document.root;
  const std::span<const Parameter> top_keys = get_top_level_table().parameters();
  if (root.kind != Element::Kind::object) Entry{root}.throw_error("a scenario must be one JSON object {...}");
  std::vector<OverrideEdit> deferred_edits;
  for (const Override& override_entry : overrides) {
    OverrideEdit edit{override_entry, path, catalog, top_keys};
    if (edit.is_within_strategies()) {
      deferred_edits.push_back(std::move(edit));
    } else {
      edit.apply_override(root);
    }
  }
  replace_traces(root, trace_paths);
  ScenarioFile file = read_shared_sections(Fields{Entry{root}, top_keys}, document, validation);
  file.catalog = catalog;
  for (const Element* trace : find_trace_elements(root))
    file.traces[trace->text] = resolve_path(path, trace->text);

  add_default_strategies(root, catalog, file.scenario, path);
  for (const OverrideEdit& edit : deferred_edits) edit.apply_override(root);
  const Fields fields{Entry{root}, top_keys};

  file.scenario.strategies =
      read_strategies(fields.require_key("strategies"), catalog, file.scenario, validation, file.diagnostics);
  if (const auto expect = fields.find_entry("expect")) {
    for (const Entry& entry : expect->get_members()) {
      if (!entry.is_null()) file.expectations.push_back(read_expectation(entry, file.scenario.strategies));
    }
  }
  file.document = std::make_shared<const Element>(std::move(root));
  return file;
}

std::span<const Section> get_scenario_sections() {
  using namespace reading;  // NOLINT(google-build-using-namespace)
  static const std::vector<Section> sections{
      std::from_range, std::vector<std::vector<Section>>{{{"", get_top_level_table().parameters()}},
                                                         get_cluster_sections(),
                                                         get_workload_sections(),
                                                         {get_fault_section()},
                                                         get_strategy_sections(),
                                                         {{"goal", get_goal_table().parameters()},
                                                          get_distribution_section()}} |
                           std::views::join};
  return sections;
}

}  // namespace faultline
