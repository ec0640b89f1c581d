#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>
#include <set>

#include "analysis/import/inputs.hpp"
#include "analysis/import/json.hpp"
#include "analysis/import/settings/settings.hpp"
#include "sim/core/format.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::import {
namespace {

/// A query's id is DATE_TIME_NUMBER_COORDINATOR, the last being five characters.
std::string get_query_name(const std::string& id) {
  const std::size_t separator = id.rfind('_');
  const bool is_query_id = separator != std::string::npos && id.size() == separator + 6 &&
                           is_numeric_id(std::string_view{id}.substr(0, separator));
  return is_query_id ? id : "query";
}

/// A stage id is QUERY.NUMBER. The rest of it is free text, and is not printed.
std::optional<std::string> get_stage_number(const std::string& id) {
  const std::string number = id.substr(id.rfind('.') + 1);
  return is_numeric_id(number) ? std::optional{number} : std::nullopt;
}

[[noreturn]] void reject_stage(const std::string& id, std::string_view cause) {
  throw InputError{std::format("stage {} {}", get_stage_number(id).value_or("with no number"), cause)};
}

/// Trino uses Flink's unit syntax: "2.94m" is in minutes, and "1kB" is 1,024 bytes.
template <class Amount>
Amount parse_statistic(JsonView value, ValueType type, std::string_view bare_unit) {
  if (!value.has_value()) return {};
  const Parameter parameter{.key = {}, .bare_unit = bare_unit, .type = type, .dialect = Dialect::flink};
  return call_with_context(SourceLocation::make_for_origin("a statistic of the query"), [&] {
    return std::get<Amount>(parse_private_value(parameter, value.get_text()));
  });
}
Seconds to_trino_time(JsonView value) { return parse_statistic<Seconds>(value, ValueType::duration, "ms"); }
Bytes to_trino_size(JsonView value) { return parse_statistic<Bytes>(value, ValueType::size, "B"); }

/// How a fragment's plan consumes its inputs.
struct PlanShape {
  std::set<std::string> builds;  ///< fragments on the build side of a join
  bool blocking = false;

  void visit_node(JsonView node, bool in_build, int depth = 0) {
    if (!node.has_value()) return;
    if (depth > 1000) throw InputError{"a plan is nested over 1000 deep"};
    const std::string type = to_lower(node["@type"].get_text());
    const bool is_partial = node["step"].get_text() == "PARTIAL" || node["partial"].get_text() == "true";
    const bool is_blocking = is_in_word_list(type, "aggregation sort topn window topnranking");
    blocking = blocking || (is_blocking && !is_partial && !in_build);
    for (const JsonView fragment : node["sourceFragmentIds"].get_items()) {
      if (in_build) builds.insert(fragment.get_text());
    }
    for (const JsonView source : node["sources"].get_items()) visit_node(source, in_build, depth + 1);
    for (const char* side : {"source", "left"}) visit_node(node[side], in_build, depth + 1);
    for (const char* side : {"right", "filteringSource"}) visit_node(node[side], true, depth + 1);
  }
};

bool is_scan(JsonView summary) { return summary["operatorType"].get_text().contains("Scan"); }

/// Scheduled time plus time blocked on a connector. Time blocked on other stages is excluded.
Seconds get_trino_work(JsonView stats) {
  Seconds work = to_trino_time(stats["totalScheduledTime"]);
  for (const JsonView summary : stats["operatorSummaries"].get_items())
    work += is_scan(summary) ? to_trino_time(summary["blockedWall"]) : 0_s;
  return work;
}

/// A task's work units: its splits, or else its parallel drivers.
std::size_t count_work_units(JsonView task_stats) {
  if (task_stats["pipelines"].get_items().empty()) return std::max(1, task_stats["totalDrivers"].get_int());
  std::size_t splits = 0;
  std::size_t drivers = 1;
  for (const JsonView pipeline : task_stats["pipelines"].get_items()) {
    const std::size_t count = std::max(0, pipeline["totalDrivers"].get_int());
    splits += std::ranges::any_of(pipeline["operatorSummaries"].get_items(), is_scan) ? count : 0;
    drivers = std::max(drivers, count);
  }
  return splits > 0 ? splits : drivers;
}

/// A task's id ends in its partition and attempt.
std::pair<std::string, int> parse_task_id(JsonView task) {
  const std::string id = task["taskStatus"]["taskId"].get_text();
  const std::vector<std::string_view> parts = split_text(id, '.');
  if (parts.size() < 4) return {id, 0};
  return {std::string{parts[2]}, static_cast<int>(std::clamp(parse_number(parts[3]).value_or(0), 0.0, 1e6))};
}

class TrinoQuery {
 public:
  explicit TrinoQuery(JsonView query) : retries_query_(query["retryPolicy"].get_text() == "QUERY") {
    // Newer versions list the stages, and older ones nest them.
    for (const JsonView stage : query["stages"]["stages"].get_items())
      listed_[stage["stageId"].get_text()] = stage;
    const JsonView root =
        listed_.empty() ? query["outputStage"] : listed_[query["stages"]["outputStageId"].get_text()];
    if (!root["stageStats"].has_value())
      throw InputError{"the query has no stages; save it from /v1/query/ID soon after it ends"};
    job.name = get_query_name(query["queryId"].get_text());
    job.submit = logs::parse_date(query["queryStats"]["createTime"].get_text(), {})
                     .value_or(Seconds::make_unlimited());
    add_stage(root, 0);
  }

  Job job;
  std::set<std::string> nodes;
  double peak_threads = 1;  ///< the maximum busy threads of one stage on a node
  bool is_pruned = false;

 private:
  /// The attempt whose results were used, for each partition.
  std::vector<JsonView> get_final_tasks(JsonView stage) {
    std::map<std::string, JsonView> last;
    int attempts = 0;
    for (const JsonView task : stage["tasks"].get_items()) {
      nodes.insert(task["taskStatus"]["nodeId"].get_text());
      const auto [partition, attempt] = parse_task_id(task);
      const std::string state = task["taskStatus"]["state"].get_text();
      if (state == "FAILED" || (retries_query_ && attempt < attempts)) continue;
      if (retries_query_ && attempt > std::exchange(attempts, attempt)) last.clear();
      JsonView& selected = last.emplace(partition, task).first->second;
      if (state == "FINISHED") selected = task;
    }
    return {std::from_range, last | std::views::values};
  }

  StageSample sample_tasks(JsonView stage, Bytes& written) {
    struct NodeUsage {
      Seconds work;
      Seconds first = Seconds::make_unlimited();
      Seconds last;
    };
    std::map<std::string, NodeUsage> usages;
    StageSample sample;
    const auto add_sample = [&](JsonView stats, Seconds work, std::size_t units) {
      unit_count_ += units;
      if (unit_count_ > limits::tasks_per_stage)
        throw InputError{
            std::format("the query's splits and drivers are over the limit of {}", limits::tasks_per_stage)};
      sample.times.insert(sample.times.end(), units, work / static_cast<double>(units));
      sample.input += to_trino_size(stats["physicalInputDataSize"]);
      sample.output += to_trino_size(stats["outputDataSize"]);
      written += to_trino_size(stats["physicalWrittenDataSize"]);
    };
    for (const JsonView task : get_final_tasks(stage)) {
      const JsonView stats = task["stats"];
      Seconds work = stats["pipelines"].get_items().empty() ? get_trino_work(stats) : 0_s;
      for (const JsonView pipeline : stats["pipelines"].get_items()) work += get_trino_work(pipeline);
      add_sample(stats, work, count_work_units(stats));
      NodeUsage& usage = usages[task["taskStatus"]["nodeId"].get_text()];
      const Seconds start = logs::parse_date(stats["createTime"].get_text(), {}).value_or(0_s);
      usage = {usage.work + work, std::min(usage.first, start),
               std::max(usage.last, start + to_trino_time(stats["elapsedTime"]))};
    }
    for (const auto& [node, usage] : usages)
      peak_threads =
          std::max(peak_threads, usage.last > usage.first ? usage.work / (usage.last - usage.first) : 0);
    if (!sample.times.empty()) return sample;
    is_pruned = true;
    const JsonView totals = stage["stageStats"];
    add_sample(totals, get_trino_work(totals), count_work_units(totals));
    return sample;
  }

  /// Returns the stage, or nothing if it writes a table, since its consumers only commit.
  std::optional<StageId> add_stage(JsonView info, std::size_t depth) {
    if (std::max(depth, job.stages.size()) >= limits::stages_per_job)
      throw InputError{std::format("the query's stages are over the limit of {}", limits::stages_per_job)};
    const std::string id = info["stageId"].get_text();
    if (!added_.insert(id).second) reject_stage(id, "is referenced twice");
    PlanShape shape;
    shape.visit_node(info["plan"]["root"], false);
    std::vector<Edge> edges;
    for (const JsonView entry : info["subStages"].get_items()) {
      const JsonView child = entry["stageId"].has_value() ? entry : listed_[entry.get_text()];
      if (!child.has_value()) reject_stage(entry.get_text(), "is not listed in the query");
      const JsonView plan = child["plan"];
      const JsonView scheme = plan["outputPartitioningScheme"].has_value() ? plan["outputPartitioningScheme"]
                                                                           : plan["partitioningScheme"];
      const bool broadcasts =
          scheme["partitioning"]["handle"]["connectorHandle"]["function"].get_text() == "BROADCAST";
      if (const auto from = add_stage(child, depth + 1))
        edges.push_back({*from, broadcasts ? Exchange::broadcast : Exchange::all_to_all,
                         shape.builds.contains(plan["id"].get_text())});
    }
    Bytes written;
    const StageSample sample = sample_tasks(info, written);
    if (edges.empty() && !info["subStages"].get_items().empty() && !sample.input.is_positive())
      return std::nullopt;
    const auto number = get_stage_number(id);
    Stage stage =
        sample.make_stage(number ? "stage-" + *number : std::format("unnumbered-{}", job.stages.size()), 0);
    stage.from = std::move(edges);
    stage.blocking = shape.blocking;
    if (written.is_positive()) stage.output = written;
    if (depth == 0 && !written.is_positive()) stage.sink = Sink::client;
    const StageId added = job.stages.add(std::move(stage));
    return written.is_positive() ? std::nullopt : std::optional{added};
  }

  bool retries_query_;
  std::map<std::string, JsonView> listed_;
  std::set<std::string> added_;
  std::size_t unit_count_ = 0;
};

void add_query(JsonView query, const std::string& path, ScenarioDraft& draft) {
  if (const std::string state = query["state"].get_text(); state != "FINISHED") {
    constexpr std::string_view known_states =
        "QUEUED WAITING_FOR_RESOURCES DISPATCHING PLANNING STARTING RUNNING FINISHING FAILED";
    throw InputError{std::format(
        "the query's state is {}, so its times cover only part of its work; import one that finished",
        is_in_word_list(state, known_states) ? quote_text(state) : "unknown")};
  }
  TrinoQuery imported{query};
  draft.add_note(path, "a Trino query of {} on {}, with a measured duration of {}",
                 format_count(imported.job.stages.size(), "stage"),
                 format_count(imported.nodes.size(), "node"),
                 format_duration(to_trino_time(query["queryStats"]["elapsedTime"])));
  if (imported.is_pruned) draft.add_note(path, "some stages list no tasks, so their work is split evenly");
  const auto cores = static_cast<int>(std::min(std::round(imported.peak_threads), 1024.0));
  draft.observe_size({static_cast<int>(imported.nodes.size()), 1, imported.nodes.empty() ? 0 : cores});
  const bool is_spooled = query["retryPolicy"].get_text() == "TASK";
  draft.jobs.push_back(is_spooled ? attach_copy_times(std::move(imported.job), true)
                                  : DraftJob{std::move(imported.job)});

  std::vector<Setting>& settings = draft.logged[SourceSystem::trino];
  if (query["retryPolicy"].has_value())
    settings.push_back({"retry-policy", query["retryPolicy"].get_text(), path});
  if (const JsonView version = query["version"]["version"]; version.has_value())
    settings.push_back({"trino.version", version.get_text(), path});
  settings.append_range(read_settings(query["session"]["systemProperties"], path));
}

}  // namespace

void import_trino_query(const std::string& path, ScenarioDraft& draft) {
  read_all_objects(path, [&](JsonView query) {
    call_with_context(SourceLocation::make_in_file(path), [&] { add_query(query, path, draft); });
  });
}

}  // namespace faultline::import
