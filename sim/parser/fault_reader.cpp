

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <set>
#include <span>

#include "sim/core/format.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/fault_entry.hpp"
#include "sim/parser/file_cache.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/logs/failure_log.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/scenario/presets.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::reading {
namespace {

const Table<FaultKeys>& get_fault_table() {
  static const Table<FaultKeys> table{
      {&FaultKeys::kind,
       {.key = "kind",
        .help = "The fault type. Required unless trace or preset is set.",
        .choices = {"crash", "preempt", "kill", "hang", "partition", "slow", "flaky", "disk", "task-error"}}},
      make_structured_row(
          "target",
          "a node, a rack, master, storage, source, sink, a list of these, any-node, each-node or each-rack",
          "The affected hosts."),
      {&FaultKeys::count,
       {.key = "count",
        .help = "Size of a seeded subset of target; per occurrence for any-node.",
        .min = "1"}},
      {&FaultKeys::share,
       {.key = "share", .help = "Like count, as a fraction; at least one.", .max = "1", .positive = true}},
      {&FaultKeys::at, {.key = "at", .help = "The time of the first or only occurrence."}},
      {&FaultKeys::every,
       {.key = "every",
        .help = "The interval between occurrences. Without at and every, the fault is active from the start.",
        .positive = true}},
      {&FaultKeys::duration,
       {.key = "duration",
        .fallback = "unlimited",
        .help = "Duration of an occurrence.",
        .max = "unlimited"}},
      {&FaultKeys::spread,
       {.key = "spread", .fallback = "0s", .help = "Each target fails at a random time in this window."}},
      {&FaultKeys::notice,
       {.key = "notice", .fallback = "2min", .help = "preempt: the advance warning time."}},
      make_structured_row("peers", "a node, a rack, master, storage, or a list of these",
                          "partition: the unreachable hosts. Unset: all non-targets."),
      {&FaultKeys::resource,
       {.key = "resource", .help = "slow: the resource. Unset: all.", .choices = {"cpu", "disk", "network"}}},
      {&FaultKeys::factor,
       {.key = "factor", .help = "slow: the remaining fraction of speed.", .max = "1", .positive = true}},
      {&FaultKeys::probability,
       {.key = "probability", .help = "flaky, task-error: failure probability per attempt.", .max = "1"}},
      {&FaultKeys::stage, {.key = "stage", .help = "task-error: the affected stage. Unset: all."}},
      {&FaultKeys::tasks, {.key = "tasks", .help = "task-error: the number of tasks that always fail."}},
      make_structured_row("jobs", "list of job names, or a share",
                          "task-error: the affected jobs. Unset: all."),
      {&FaultKeys::preset,
       {.key = "preset",
        .help = "A failure model measured on a real cluster; faultline fit --presets lists the sources.",
        .choices = list_names(get_failure_presets())}},
      {&FaultKeys::frequency,
       {.key = "frequency",
        .fallback = "1",
        .help = "preset: the failure rate multiplier.",
        .min = "0.001",
        .max = "1000000"}},
      {&FaultKeys::trace,
       {.key = "trace",
        .help = "A failure log to replay: a table, InfiniteHBD's JSON or a spot availability series."}},
      {&FaultKeys::fleet,
       {.key = "fleet",
        .help = "trace: the number of monitored servers. Unset: the servers in the log or the cluster's "
                "nodes, whichever is more.",
        .min = "1",
        .max = "1000000"}}};
  return table;
}

/// The parameters of FaultKeys and of LogOptions.
std::span<const Parameter> get_fault_parameters() {
  static const std::vector<Parameter> parameters{
      std::from_range,
      std::array{get_fault_table().parameters(), logs::get_options_table().parameters()} | std::views::join};
  return parameters;
}

void read_preset(const FaultEntry& entry, ScenarioFile& file) {
  for (const Parameter& parameter : get_fault_parameters()) {
    if (parameter.key == "preset" || parameter.key == "frequency") continue;
    entry.fields.reject_keys({parameter.key},
                             R"(conflicts with "preset"; faultline fit --presets prints editable entries)");
  }
  const std::string origin = entry.fields.require_key("preset").get_location().to_string();
  const Element items = parse_document(get_failure_presets()[to_index(*entry.keys.preset)].faults,
                                       SourceLocation::make_for_origin(origin));
  for (const Entry& item : Entry{items, "preset"}.get_items()) {
    FaultEntry preset_entry{item, file};
    preset_entry.keys.every->mean = preset_entry.keys.every->mean / entry.keys.frequency;
    file.scenario.faults.emplace_back(read_host_fault(preset_entry));
  }
}

void read_affected_jobs(const Entry& entry, const Workload& workload, TaskError& error) {
  if (!entry.is_list() && (parse_number(entry.get_text()) || trim_text(entry.get_text()).ends_with('%'))) {
    error.job_share = std::get<double>(
        read_value(entry, {.key = "jobs", .max = "1", .positive = true, .type = ValueType::number}));
    return;
  }
  const std::vector<std::string_view> names = list_names(workload.jobs);
  std::set<JobId> jobs;
  for (const Entry& item : entry.get_items_or_self())
    jobs.insert(static_cast<JobId>(item.require_name("job", item.get_text(), names)));
  error.jobs.assign(jobs.begin(), jobs.end());
}

void check_stage(const Fields& fields, const Workload& workload, const TaskError& error) {
  std::set<std::string_view> names;
  int max_task_count = 0;
  for (const JobId job : workload.jobs.get_ids()) {
    if (!error.jobs.empty() && !std::ranges::binary_search(error.jobs, job)) continue;
    for (const Stage& stage : workload.jobs[job].stages) {
      names.insert(stage.name);
      if (!error.stage || stage.name == *error.stage) max_task_count = std::max(max_task_count, stage.tasks);
    }
  }
  if (error.stage)
    fields.require_key("stage").require_name("stage", *error.stage, std::vector{std::from_range, names});
  if (error.tasks > max_task_count)
    fields.throw_at("tasks", "{} exceeds the stage's task count, {}", error.tasks, max_task_count);
}

TaskError read_task_error(const FaultEntry& entry) {
  if (entry.keys.probability.has_value() == entry.keys.tasks.has_value())
    entry.fields.get_object().throw_error(
        R"(a task-error requires exactly one of "probability" and "tasks")");
  TaskError error;
  error.stage = entry.keys.stage;
  error.probability = entry.keys.probability.value_or(0);
  error.tasks = entry.keys.tasks.value_or(0);
  error.timing = entry.read_timing(1);
  if (const auto jobs = entry.fields.find_entry("jobs"))
    read_affected_jobs(*jobs, entry.scenario.workload, error);
  check_stage(entry.fields, entry.scenario.workload, error);
  return error;
}

FaultKind read_replay_kind(const FaultEntry& fault, const logs::FailureLog& log) {
  using enum FaultKind;
  const FaultKind kind = fault.keys.kind.value_or(log.is_availability ? preempt : crash);
  if (kind == slow || kind == flaky || kind == task_error)
    fault.fields.reject_keys({"kind"},
                             R"(must be crash, preempt, kill, hang, partition or disk with "trace")");
  fault.reject_inapplicable_keys(kind);
  return kind;
}

std::optional<Seconds> read_default_repair(const Fields& fields, const FaultKeys& keys,
                                           const logs::FailureLog& log) {
  if (keys.kind == FaultKind::disk) return 0_s;
  const auto has_no_repair = [](const logs::Failure& failure) { return !failure.repair; };
  if (log.has_repairs() && std::ranges::none_of(log.failures, has_no_repair))
    fields.reject_keys({"duration"}, "conflicts with the log's own outage durations");
  if (keys.duration.kind != DistributionKind::constant)
    fields.reject_keys({"duration"}, R"(must be a constant with "trace")");
  if (fields.has_key("duration")) return keys.duration.mean;
  if (!log.has_repairs())
    fields.require_key("trace").throw_error(R"(the log has no repair times, so "duration" is required)",
                                            DiagnosticCode::missing_key);
  return std::nullopt;
}

FaultTrace read_trace(const FaultEntry& entry, const ScenarioDocument& document) {
  const Fields& fields = entry.fields;
  const FaultKeys& keys = entry.keys;
  const Cluster& cluster = entry.scenario.cluster;
  fields.reject_keys({"target", "count", "share", "at", "every", "spread", "peers", "resource", "factor",
                      "probability", "stage", "tasks", "jobs"},
                     R"(conflicts with "trace", which defines the outages)");
  const Entry file = fields.require_key("trace");
  const logs::LogOptions options = fields.bind_table(logs::get_options_table());
  const std::string path = resolve_path(document.path, *keys.trace);
  const logs::FailureLog& log =
      *file.call_with_context([&] { return &document.file_cache->get_failure_log(path, options); });
  const int fleet_size = keys.fleet.value_or(log.estimate_fleet_size(cluster.get_node_count()));
  if (fleet_size < log.get_min_fleet_size())
    fields.throw_at("fleet", "{} is below the {} servers in the log", fleet_size, log.get_min_fleet_size());

  const FaultKind kind = read_replay_kind(entry, log);
  FaultTrace trace = logs::make_trace(log, fleet_size, read_default_repair(fields, keys, log));
  trace.effect.kind = kind;
  if (kind == FaultKind::preempt) trace.effect.notice = keys.notice;

  const Seconds mtbf = trace.span * fleet_size / static_cast<double>(trace.outages.size());
  entry.check_rate("trace", cluster.get_machine_count() / mtbf.value());
  if (!keys.fleet && !log.is_availability) {
    entry.add_warning(
        "trace",
        std::format(
            R"(the log names {} servers; assuming a fleet of {}, the node MTBF is {} (set "fleet" to the actual number))",
            log.server_count, fleet_size, format_duration(mtbf)));
  }
  for (const std::string& warning : log.warnings) entry.add_warning("trace", warning);
  return trace;
}

/// Stored runs need their log only for replay, so a log that this release rejects produces only a warning.
FaultTrace read_stored_trace(const FaultEntry& entry, const ScenarioDocument& document) {
  try {
    return read_trace(entry, document);
  } catch (const InputError& error) {
    entry.add_warning(
        "trace",
        std::format("the stored runs are unchanged, but this release rejects their log: {}", error.what()));
    return {.outages = {}, .span = 1_s, .fleet_size = 1};
  }
}

}  // namespace

FaultEntry::FaultEntry(const Entry& entry, ScenarioFile& file)
    : fields(entry, get_fault_parameters()),
      keys(fields.bind_table(get_fault_table())),
      scenario(file.scenario),
      warnings(file.diagnostics) {}

void FaultEntry::reject_inapplicable_keys(FaultKind kind) const {
  using enum FaultKind;
  if (kind != preempt) fields.reject_keys({"notice"}, "applies only to a preempt fault");
  if (kind != partition) fields.reject_keys({"peers"}, "applies only to a partition");
  if (kind != slow) fields.reject_keys({"resource", "factor"}, "applies only to a slow fault");
  if (kind != flaky && kind != task_error)
    fields.reject_keys({"probability"}, "applies only to flaky and task-error faults");
  if (kind != task_error)
    fields.reject_keys({"stage", "tasks", "jobs"}, "applies only to a task-error fault");
  if (kind == task_error)
    fields.reject_keys({"target", "count", "share", "spread"},
                       "does not apply to a task-error fault, which is independent of nodes; use flaky");
  if (kind == disk) fields.reject_keys({"duration"}, "does not apply to a disk fault, which is permanent");
}

FaultTiming FaultEntry::read_timing(int process_count) const {
  if (keys.every) check_rate("every", process_count / keys.every->mean.value());
  if (keys.at && *keys.at >= scenario.horizon)
    add_warning("at", "is beyond the horizon, so the fault never occurs");
  FaultTiming timing{.start = keys.at, .interval = keys.every, .duration = std::nullopt};
  if (!keys.duration.mean.is_unlimited()) timing.duration = keys.duration;
  return timing;
}

void FaultEntry::check_rate(std::string_view key, double rate) const {
  if (rate <= limits::faults_per_second) return;
  fields.require_key(key).throw_error(
      std::format("{:.3g} fault occurrences per second exceed the limit of {}", rate,
                  limits::faults_per_second),
      DiagnosticCode::limit_exceeded);
}

void FaultEntry::add_warning(std::string_view key, std::string_view text) const {
  warnings.push_back(fields.get_or_parent(key).make_warning(text));
}

void read_fault(const Entry& entry, const ScenarioDocument& document, ScenarioFile& file) {
  const FaultEntry fault{entry, file};
  if (fault.keys.preset) {
    read_preset(fault, file);
    return;
  }
  fault.fields.reject_keys({"frequency"}, R"(applies only with "preset")");
  std::vector<Fault>& faults = file.scenario.faults;
  if (fault.keys.trace) {
    const bool is_stored = file.validation == ValidationMode::model_only;
    faults.emplace_back(is_stored ? read_stored_trace(fault, document) : read_trace(fault, document));
    return;
  }
  for (const Parameter& option : logs::get_options_table().parameters())
    fault.fields.reject_keys({"fleet", option.key}, R"(applies only with "trace")");
  if (!fault.keys.kind)
    entry.throw_error(R"("kind", "trace" or "preset" is required)", DiagnosticCode::missing_key);
  fault.reject_inapplicable_keys(*fault.keys.kind);
  const bool is_task_error = fault.keys.kind == FaultKind::task_error;
  faults.push_back(is_task_error ? Fault{read_task_error(fault)} : Fault{read_host_fault(fault)});
}

Section get_fault_section() { return {"faults.N", get_fault_parameters()}; }

}  // namespace faultline::reading
