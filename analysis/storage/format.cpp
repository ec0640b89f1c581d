#include "analysis/storage/format.hpp"

#include <nlohmann/json.hpp>

#include <format>

#include "analysis/metrics/fields.hpp"
#include "analysis/metrics/metric.hpp"
#include "analysis/metrics/serialized_fields.hpp"
#include "sim/core/limits.hpp"

namespace faultline {
namespace {

using StoredJson = nlohmann::ordered_json;

std::string dump_stored_json(const StoredJson& json, int indent) {
  return json.dump(indent, ' ', false, StoredJson::error_handler_t::replace) + '\n';
}

template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<std::optional<T>> = true;
template <class T>
constexpr bool is_vector = false;
template <class T>
constexpr bool is_vector<std::vector<T>> = true;

/// Validates the range, since nlohmann::json would truncate silently.
int read_stored_count(const StoredJson& json) {
  if (!json.is_number_integer() || json < 0 || json > unlimited_count) throw std::out_of_range{"not a count"};
  return json;
}

/// Members with their default value are omitted. JSON has no infinity, so `never` is null.
struct Codec {
  template <class T>
  static StoredJson write(const T& value) {
    if constexpr (HasFields<T>) {
      StoredJson json = StoredJson::object();
      for_each_field(value, [&]<class Member>(const char* name, const Member& member) {
        if (member != Member{}) json[name] = write(member);
      });
      return json;
    } else if constexpr (is_optional<T>) {
      return write(*value);
    } else if constexpr (is_vector<T>) {
      StoredJson json = StoredJson::array();
      for (const auto& item : value) json.push_back(write(item));
      return json;
    } else {
      return value;
    }
  }
  template <class T>
  static void read(const StoredJson& json, T& value) {
    if constexpr (HasFields<T>) {
      for_each_field(value, [&](std::string_view name, auto& member) {
        if (const auto found = json.find(name); found != json.end()) read(*found, member);
      });
    } else if constexpr (is_optional<T>) {
      read(json, value.emplace());
    } else if constexpr (is_vector<T>) {
      for (const StoredJson& item : json) read(item, value.emplace_back());
    } else if constexpr (std::is_same_v<T, int> || std::is_enum_v<T>) {
      value = T{read_stored_count(json)};
    } else {
      json.get_to(value);
    }
  }

  template <class Dimension>
  static StoredJson write(const Quantity<Dimension>& quantity) {
    return quantity.value();
  }
  template <class Dimension>
  static void read(const StoredJson& json, Quantity<Dimension>& quantity) {
    quantity =
        json.is_null() ? Quantity<Dimension>::make_unlimited() : Quantity<Dimension>{json.get<double>()};
  }

  static StoredJson write(const Fingerprint& fingerprint) {
    return std::format("{:016x}", to_index(fingerprint));
  }
  static void read(const StoredJson& json, Fingerprint& fingerprint) {
    fingerprint = Fingerprint{std::stoull(json.get<std::string>(), nullptr, 16)};
  }

  static StoredJson write(const JobOutcome& outcome) { return to_string(outcome); }
  static void read(const StoredJson& json, JobOutcome& outcome) {
    const auto* const field = std::ranges::find(outcome_fields, json.get<std::string>(), &OutcomeField::name);
    outcome = outcome_fields.at(field - outcome_fields.begin()).outcome;
  }

  static StoredJson write(const std::map<Cause, int>& causes) {
    StoredJson json = StoredJson::array();
    for (const auto& [cause, jobs] : causes)
      json.push_back({{"outcome", write(cause.outcome)}, {"cause", cause.text}, {"jobs", jobs}});
    return json;
  }
  static void read(const StoredJson& json, std::map<Cause, int>& causes) {
    for (const StoredJson& item : json) {
      Cause cause{.text = item.at("cause")};
      read(item.at("outcome"), cause.outcome);
      causes[cause] = read_stored_count(item.at("jobs"));
    }
  }

  static StoredJson write(const std::map<Counter, int>& counts) {
    StoredJson json = StoredJson::object();
    for (const auto& [counter, count] : counts) json[get_counter_name(counter)] = count;
    return json;
  }
  static void read(const StoredJson& json, std::map<Counter, int>& counts) {
    for (std::size_t index = 0; !get_counter_name(static_cast<Counter>(index)).empty(); ++index) {
      const auto counter = static_cast<Counter>(index);
      if (const auto found = json.find(get_counter_name(counter)); found != json.end())
        counts[counter] = read_stored_count(*found);
    }
  }
};

StoredJson make_defaults_json(const ScenarioFile& file) {
  StoredJson json = StoredJson::object();
  for (const EngineSchema& engine : file.catalog) {
    if (!std::ranges::contains(file.scenario.strategies, engine.name, &Strategy::engine)) continue;
    for (const Parameter& parameter : engine.parameters) {
      if (!parameter.fallback.empty()) json[engine.name][parameter.key] = parameter.fallback;
    }
  }
  return json;
}

Manifest read_manifest_json(const StoredJson& json, const std::string& path) {
  Manifest manifest;
  manifest.version = json.at("version");
  if (json.at("format") > stored_format)
    throw InputError{std::format("{}: written by Faultline {}, in a format newer than this release reads",
                                 path, manifest.version)};
  manifest.command = json.at("command");
  Codec::read(json.at("identity"), manifest.identity);
  const StoredJson& scenario = json.at("scenario");
  manifest.source = {scenario.at("path"), scenario.at("text"), {}, scenario.at("traces")};
  for (const StoredJson& change : scenario.at("set"))
    manifest.source.overrides.push_back({change.at("key"), change.at("value")});
  for (const StoredJson& axis : json.at("axes"))
    manifest.axes.push_back({axis.at("key"), axis.at("values"), SourceLocation::make_in_file(path)});
  for (const StoredJson& item : json.at("points")) {
    Manifest::StoredPoint& point = manifest.points.emplace_back();
    item.at("values").get_to(point.values);
    Codec::read(item.at("cells"), point.cells);
    if (item.contains("auto")) item.at("auto").get_to(point.auto_values);
    if (item.value("reference", false)) point.role = PointRole::reference;
    if (item.value("rejected", false)) point.role = PointRole::rejected;
  }
  manifest.runs = {RunId{read_stored_count(json.at("first_run"))}, read_stored_count(json.at("runs"))};
  manifest.shards = read_stored_count(json.at("shards"));
  json.at("metrics").get_to(manifest.metrics);
  if (manifest.runs.count < 1 || manifest.shards < 1 || manifest.points.empty())
    throw InputError{path + ": corrupt: it plans no runs"};
  if (manifest.runs.count > limits::runs || manifest.runs.first > RunId{unlimited_count - limits::runs})
    throw InputError{path + ": corrupt: its run count exceeds the limit"};
  return manifest;
}

}  // namespace

std::string format_manifest(const Manifest& manifest, const ScenarioFile& base) {
  const ScenarioSource& source = manifest.source;
  const StoredJson empty_array = StoredJson::array();
  StoredJson json{
      {"format", stored_format},
      {"version", manifest.version},
      {"command", manifest.command},
      {"identity", Codec::write(manifest.identity)},
      {"first_run", manifest.runs.first},
      {"runs", manifest.runs.count},
      {"shards", manifest.shards},
      {"scenario",
       {{"path", source.path}, {"text", source.text}, {"set", empty_array}, {"traces", source.trace_paths}}},
      {"axes", empty_array},
      {"points", empty_array},
      {"metrics", manifest.metrics},
      {"defaults", make_defaults_json(base)}};
  for (const Override& change : source.overrides)
    json["scenario"]["set"].push_back({{"key", change.key}, {"value", change.value}});
  for (const AxisText& axis : manifest.axes)
    json["axes"].push_back({{"key", axis.key}, {"values", axis.items}});
  for (const Manifest::StoredPoint& point : manifest.points) {
    json["points"].push_back(
        {{"values", point.values}, {"cells", Codec::write(point.cells)}, {"auto", point.auto_values}});
    if (point.role != PointRole::candidate)
      json["points"].back()[point.role == PointRole::reference ? "reference" : "rejected"] = true;
  }
  return dump_stored_json(json, 2);
}

Manifest parse_manifest(std::string_view text, const std::string& path) {
  try {
    return read_manifest_json(StoredJson::parse(text), path);
  } catch (const StoredJson::exception& error) {
    throw InputError{std::format("{}: not a manifest of Faultline's results: {}", path, error.what())};
  } catch (const std::logic_error&) {
    throw InputError{path + ": corrupt: a fingerprint or a count is not a number in its range"};
  }
}

std::string format_log_line(Fingerprint cell, RunId run, const RunReport& report) {
  StoredJson json{{"cell", Codec::write(cell)}, {"run", run}};
  if (const auto* result = std::get_if<RunResult>(&report)) {
    json.update(Codec::write(*result));
    if (result->baseline == result->actual) json.erase("baseline");
  } else {
    json["broken"] = std::get<RunError>(report).cause;
  }
  return dump_stored_json(json, -1);
}

std::optional<LoggedRun> parse_log_line(std::string_view line) {
  try {
    const StoredJson json = StoredJson::parse(line);
    LoggedRun logged{.run = RunId{read_stored_count(json.at("run"))}, .report = {}};
    Codec::read(json.at("cell"), logged.cell);
    if (json.contains("broken")) {
      logged.report = RunError{json.at("broken")};
      return logged;
    }
    auto& result = std::get<RunResult>(logged.report);
    Codec::read(json, result);
    if (!json.contains("baseline")) result.baseline = result.actual;
    const std::size_t jobs = result.actual.latencies.size();
    const bool is_complete = jobs > 0 && result.baseline.latencies.size() == jobs &&
                             result.get_unforced_metrics().latencies.size() == jobs;
    if (is_complete && result.unforced_weight >= 0 && result.unforced_weight < 1) return logged;
    return std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace faultline
