#include "sim/parser/strategy_reader.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "sim/core/limits.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/scenario/native_value.hpp"

namespace faultline::reading {
namespace {

enum class Overheads : std::uint8_t { standard, none };

struct StrategyKeys {
  std::string engine;
  Overheads overheads = Overheads::standard;
};

const Table<StrategyKeys>& get_strategy_table() {
  static const Table<StrategyKeys> table{
      {&StrategyKeys::engine, {.key = "engine", .help = "The system that runs the workload."}},
      make_structured_row("config", "object", "Engine settings, with native units and defaults."),
      {&StrategyKeys::overheads,
       {.key = "overheads",
        .fallback = "default",
        .help = "none sets the start-up, deployment and commit costs to zero, unless config sets them.",
        .choices = {"default", "none"}}},
      make_structured_row("resubmit", "object", "Resubmission of a failed job.")};
  return table;
}

const Table<ResubmitPolicy>& get_resubmit_table() {
  static const Table<ResubmitPolicy> table{
      {&ResubmitPolicy::delay,
       {.key = "delay", .fallback = "0s", .help = "The time from failure to resubmission."}},
      {&ResubmitPolicy::max,
       {.key = "max", .fallback = "3", .help = "Maximum number of resubmissions.", .max = "unlimited"}}};
  return table;
}

[[noreturn]] void reject_stream(const Entry& engine, EngineCatalog catalog) {
  const auto names = catalog | std::views::filter(&EngineSchema::supports_streams) |
                     std::views::transform(&EngineSchema::name) | std::ranges::to<std::vector>();
  const std::string hint = names.empty() ? "" : "; use " + join_alternatives(names);
  engine.throw_error(engine.get_text() + " runs bounded jobs only, and this workload is a stream" + hint);
}

Fields read_config(const Entry& entry, const EngineSchema& engine, EngineCatalog catalog) {
  const auto explain_key = [&](std::string_view key) -> std::string {
    const std::vector<std::string_view> owners = find_engines_with_key(catalog, key);
    if (!owners.empty())
      return std::format("this is a key of {}, not of {}", join_alternatives(owners), engine.name);
    if (find_parameter(get_storage_parameters(), key) != nullptr)
      return "belongs in cluster.storage, which all strategies share";
    return find_parameter(get_strategy_parameters(), key) != nullptr
               ? R"(belongs in the strategy, outside "config")"
               : "";
  };
  return {entry, engine.parameters, explain_key};
}

/// Attributes an engine's error to a key that it names, preferring one from the command line.
Entry find_error_entry(const InputError& error, const Fields& config, const EngineSchema& engine) {
  std::optional<Entry> mentioned_entry;
  for (const Parameter& parameter : engine.parameters) {
    const auto entry = config.find_entry(parameter.key);
    if (!entry || !std::ranges::contains(error.get_diagnostics(), parameter.key, &Diagnostic::key)) continue;
    if (!mentioned_entry || entry->get_location().line == 0) mentioned_entry = entry;
  }
  return mentioned_entry.value_or(config.get_object());
}

std::vector<Diagnostic> check_strategy(const Strategy& strategy, const Fields& config,
                                       const EngineSchema& engine, const Scenario& scenario) {
  try {
    for (const Parameter& parameter : engine.parameters) strategy.settings.resolve_value(parameter);
    return engine.check_settings ? engine.check_settings(strategy.settings, scenario)
                                 : std::vector<Diagnostic>{};
  } catch (const InputError& error) {
    find_error_entry(error, config, engine).throw_error(error.what(), error.get_diagnostics().front().code);
  }
}

void check_native_range(const Entry& entry, const Parameter& parameter, double amount,
                        std::vector<Diagnostic>& diagnostics) {
  if (!is_in_native_range(parameter, amount)) {
    entry.throw_error(std::format("{} is not valid in {}: it must be {}", quote_text(entry.get_text()),
                                  parameter.native.file.name, describe_native_range(parameter)));
  }
  if (is_native_multiple(parameter, amount)) return;
  diagnostics.push_back({DiagnosticCode::not_native, std::string{parameter.key},
                         std::format("{} is simulated as given, but {} accepts only {}", parameter.key,
                                     parameter.native.file.name, describe_native_step(parameter))});
}

void check_upper_bound(const Fields& config, const Parameter& parameter, const Parameter& bound,
                       const Settings& settings, std::vector<Diagnostic>& diagnostics) {
  const double limit = settings.resolve_value(bound).and_then(get_amount).value_or(HUGE_VAL);
  if (settings.resolve_value(parameter).and_then(get_amount).value_or(0) <= limit) return;
  const std::string cause =
      std::format("the real system does not support {} above {}", parameter.key, bound.key);
  if (!parameter.native.upper_bound.clamps)
    config.find_entry(bound.key).value_or(config.get_or_parent(parameter.key)).throw_error(cause);
  diagnostics.push_back({DiagnosticCode::not_native, std::string{parameter.key},
                         cause + "; the simulation uses the lower value, so set both"});
}

/// Throws InputError for a value that prevents the real system from starting. Returns a diagnostic for each
/// value that it accepts only in another form.
std::vector<Diagnostic> check_native_values(const Fields& config, std::span<const Parameter> parameters,
                                            const Settings& settings) {
  std::vector<Diagnostic> diagnostics;
  for (const Parameter& parameter : parameters) {
    if (const auto entry = config.find_entry(parameter.key)) {
      if (const auto amount = settings.resolve_value(parameter).and_then(get_amount))
        check_native_range(*entry, parameter, *amount, diagnostics);
    }
    if (const std::string_view bound_key = parameter.native.upper_bound.key; !bound_key.empty())
      check_upper_bound(config, parameter, *find_parameter(parameters, bound_key), settings, diagnostics);
  }
  return diagnostics;
}

/// Removes each key that the selected release does not read, and returns a diagnostic for it.
std::vector<Diagnostic> remove_keys_of_other_releases(const Fields& config, const EngineSchema& engine,
                                                      Settings& settings) {
  std::vector<Diagnostic> diagnostics;
  for (const Parameter& parameter : engine.parameters) {
    const auto entry = config.find_entry(parameter.key);
    if (!entry || settings.is_in_release(parameter, entry->get_key())) continue;
    settings.user_values.erase(std::string{parameter.key});
    diagnostics.push_back({DiagnosticCode::no_effect, std::string{parameter.key},
                           std::format("{} has no effect in release {}, which {} selects.{}",
                                       entry->get_key(), settings.get_release_text(parameter),
                                       parameter.release_key, describe_releases(parameter))});
  }
  return diagnostics;
}

Strategy read_strategy(const Entry& entry, EngineCatalog catalog, const Scenario& scenario,
                       ValidationMode validation, std::vector<Diagnostic>& diagnostics) {
  if (trim_text(entry.get_key()).empty()) entry.throw_error("the strategy name is empty");
  const auto explain_key = [&](std::string_view key) {
    return find_engines_with_key(catalog, key).empty() ? "" : R"(belongs in "config")";
  };
  const Fields fields{entry, get_strategy_parameters(), explain_key};
  const StrategyKeys keys = fields.bind_table(get_strategy_table());
  const EngineSchema& engine =
      *fields.require_key("engine").call_with_context([&] { return &require_engine(catalog, keys.engine); });
  if (scenario.workload.stream && !engine.supports_streams)
    reject_stream(fields.require_key("engine"), catalog);

  const Element empty_config{.kind = Element::Kind::object, .location = entry.get_location()};
  const Fields config =
      read_config(fields.find_entry("config").value_or(Entry{empty_config, "strategies." + entry.get_key()}),
                  engine, catalog);
  Strategy strategy{entry.get_key(), std::string{engine.name}, config.read_settings()};
  strategy.settings.overheads = keys.overheads != Overheads::none;
  if (const auto resubmit = fields.find_entry("resubmit"))
    strategy.resubmit = read_object(*resubmit, get_resubmit_table());

  auto strategy_diagnostics = remove_keys_of_other_releases(config, engine, strategy.settings);
  strategy_diagnostics.append_range(check_strategy(strategy, config, engine, scenario));
  if (validation == ValidationMode::model_and_native)
    strategy_diagnostics.append_range(check_native_values(config, engine.parameters, strategy.settings));
  if (engine.resolve_auto) engine.resolve_auto(strategy.settings, scenario);
  for (const auto& [key, value] : strategy.settings.auto_values)
    strategy_diagnostics.push_back(
        {DiagnosticCode::auto_value, key, std::format(R"("auto" sets {} to {})", key, value)});
  for (Diagnostic& diagnostic : strategy_diagnostics) {
    diagnostic.strategy = strategy.name;
    diagnostic.location = config.get_or_parent(diagnostic.key).get_location();
    diagnostic.message = std::format("strategy {}: {}", strategy.name, diagnostic.message);
    diagnostics.push_back(std::move(diagnostic));
  }
  return strategy;
}

}  // namespace

Element make_default_strategies(EngineCatalog catalog, const Scenario& scenario,
                                const SourceLocation& location) {
  using enum Element::Kind;
  Element strategies{.kind = object, .location = location, .key = "strategies"};
  for (const EngineSchema& engine : catalog) {
    if (!engine.make_default_strategy || (scenario.workload.stream && !engine.supports_streams)) continue;
    const StrategyText text = engine.make_default_strategy(scenario);
    Element config{.kind = object, .location = location, .key = "config"};
    for (const auto& [key, value] : text.config)
      config.children.push_back({.kind = scalar, .location = location, .key = key, .text = value});
    const Element name{
        .kind = scalar, .location = location, .key = "engine", .text = std::string{engine.name}};
    strategies.children.push_back(
        {.kind = object, .location = location, .key = text.name, .children = {name, config}});
  }
  return strategies;
}

std::vector<Strategy> read_strategies(const Entry& entry, EngineCatalog catalog, const Scenario& scenario,
                                      ValidationMode validation, std::vector<Diagnostic>& diagnostics) {
  const std::vector<Entry> members = entry.get_members();
  entry.check_limit(members.size(), limits::strategies, "strategies");
  std::vector<Strategy> strategies;
  for (const Entry& member : members) {
    if (!member.is_null())
      strategies.push_back(read_strategy(member, catalog, scenario, validation, diagnostics));
  }
  if (strategies.empty()) entry.throw_error("is empty; omit it to compare the default strategies");
  return strategies;
}

const EngineSchema* find_engine(EngineCatalog catalog, std::string_view name) {
  const auto found = std::ranges::find(catalog, to_lower(trim_text(name)), &EngineSchema::name);
  return found == catalog.end() ? nullptr : &*found;
}

const EngineSchema& require_engine(EngineCatalog catalog, std::string_view name) {
  if (const EngineSchema* engine = find_engine(catalog, name)) return *engine;
  throw InputError{"unknown engine " + quote_text(name) + format_suggestion(name, list_names(catalog))};
}

std::vector<std::string_view> find_engines_with_key(EngineCatalog catalog, std::string_view key) {
  std::vector<std::string_view> names;
  for (const EngineSchema& engine : catalog) {
    if (find_parameter(engine.parameters, key) != nullptr) names.push_back(engine.name);
  }
  return names;
}

std::span<const Parameter> get_strategy_parameters() { return get_strategy_table().parameters(); }

std::vector<Section> get_strategy_sections() {
  return {{"strategies.NAME", get_strategy_parameters()},
          {"strategies.NAME.resubmit", get_resubmit_table().parameters()}};
}

}  // namespace faultline::reading
