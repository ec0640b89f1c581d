#include <algorithm>
#include <format>
#include <numeric>
#include <set>
#include <utility>

#include "sim/core/format.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/file_cache.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/parser/swim.hpp"

namespace faultline::reading {
namespace {

struct WorkloadKeys : SwimModel {
  std::optional<std::string> trace;
  double scale = 1;
  Seconds warmup;

  int max_jobs = 0;
  std::optional<Seconds> duration;
};

const Table<WorkloadKeys>& get_workload_table() {
  static const Table<WorkloadKeys> table{
      make_structured_row("stages", "list of objects", "One job. Set one of stages, jobs and trace."),
      make_structured_row("jobs", "list of objects", "Several jobs."),
      {&WorkloadKeys::trace, {.key = "trace", .help = "A SWIM file of jobs, plain or .gz."}},
      {&WorkloadKeys::duration,
       {.key = "duration", .help = "Makes the job a stream of this length.", .min = "1s", .max = "10y"}},
      make_structured_row("slo", "object", "stream: the objective that defines availability."),
      {&WorkloadKeys::scale,
       {.key = "scale",
        .fallback = "1",
        .help = "Multiplies all compute and bytes.",
        .max = "1000000",
        .positive = true}},
      {&WorkloadKeys::warmup,
       {.key = "warmup",
        .fallback = "0s",
        .help = "The metrics exclude jobs submitted, or stream time, before this time."}},
      {&WorkloadKeys::map_rate,
       {.key = "map_rate",
        .fallback = "10MB/s",
        .help = "trace: map throughput per core, in bytes read plus written.",
        .min = "1B/s"}},
      {&WorkloadKeys::reduce_rate,
       {.key = "reduce_rate",
        .fallback = "10MB/s",
        .help = "trace: reduce throughput per core, in bytes read plus written.",
        .min = "1B/s"}},
      {&WorkloadKeys::split_size,
       {.key = "split_size", .fallback = "64MiB", .help = "trace: maximum bytes per map task.", .min = "1B"}},
      {&WorkloadKeys::bytes_per_reduce,
       {.key = "bytes_per_reduce",
        .fallback = "1GiB",
        .help = "trace: maximum bytes per reduce task.",
        .min = "1B"}},
      {&WorkloadKeys::max_jobs,
       {.key = "max_jobs",
        .fallback = "unlimited",
        .help = "trace: uses only this many of the earliest jobs.",
        .min = "1",
        .max = "unlimited"}}};
  return table;
}

struct ObjectiveKeys {
  Seconds lag;
};

const Table<ObjectiveKeys>& get_objective_table() {
  static const Table<ObjectiveKeys> table{
      {&ObjectiveKeys::lag,
       {.key = "lag", .help = "Maximum delay until a record is visible in the sink.", .positive = true}}};
  return table;
}

std::optional<Stream> read_stream(const Fields& fields, const WorkloadKeys& keys) {
  if (!keys.duration) {
    fields.reject_keys({"slo"}, R"(applies only to a stream, which requires "duration")");
    return std::nullopt;
  }
  fields.reject_keys({"jobs", "trace"},
                     R"(conflicts with "duration": a stream is one job, given as "stages")");
  if (keys.warmup >= *keys.duration)
    fields.throw_at("warmup", "must be less than the duration, {}", format_duration(*keys.duration));
  Stream stream{*keys.duration, {}, {}};
  if (const auto objective = fields.find_entry("slo"))
    stream.lag_objective = read_object(*objective, get_objective_table()).lag;
  return stream;
}

struct JobKeys {
  std::optional<std::string> name;
  Seconds submit;
  Seconds queued;
  int nodes = 0;
};

const Table<JobKeys>& get_job_table() {
  static const Table<JobKeys> table{
      {&JobKeys::name, {.key = "name", .help = "Unique. Unset: job0, job1, ..."}},
      {&JobKeys::submit, {.key = "submit", .fallback = "0s", .help = "The submission time.", .max = "10y"}},
      {&JobKeys::queued,
       {.key = "queued",
        .fallback = "0s",
        .help = "The admission delay before the engine receives the job. Included in its latency.",
        .max = "7d"}},
      make_structured_row("stages", "list of objects", "See workload.stages.", /*optional=*/false),
      {&JobKeys::nodes,
       {.key = "nodes",
        .fallback = "unlimited",
        .help = "Maximum number of nodes in use at once.",
        .min = "1",
        .max = "unlimited"}}};
  return table;
}

std::vector<Job> read_job_list(const Entry& list) {
  std::vector<Job> jobs;
  std::set<std::string> names;
  for (const Entry& entry : list.get_items_or_self()) {
    const Fields fields{entry, get_job_table().parameters()};
    const JobKeys keys = fields.bind_table(get_job_table());
    Job job{.name = keys.name.value_or(std::format("job{}", jobs.size())),
            .submit = keys.submit,
            .stages = read_stages(fields.require_key("stages")),
            .nodes = keys.nodes == unlimited_count ? std::nullopt : std::optional{keys.nodes},
            .queued = keys.queued};
    if (!names.insert(job.name).second)
      fields.throw_at("name", "duplicate job name {}", quote_text(job.name));
    jobs.push_back(std::move(job));
  }
  return jobs;
}

std::vector<Job> read_jobs(const Fields& fields, const WorkloadKeys& keys, const ScenarioDocument& document,
                           Stream* stream) {
  if (keys.trace) {
    fields.reject_keys({"stages", "jobs"}, R"(conflicts with "trace")");

    const std::string path = resolve_path(document.path, *keys.trace);
    return fields.require_key("trace").call_with_context(
        [&] { return make_swim_jobs(document.file_cache->get_swim_rows(path), path, keys); });
  }
  fields.reject_keys({"map_rate", "reduce_rate", "split_size", "bytes_per_reduce", "max_jobs"},
                     R"(applies only with "trace")");
  if (const auto list = fields.find_entry("jobs")) {
    fields.reject_keys({"stages"}, R"(conflicts with "jobs": each job has its own stages)");
    return read_job_list(*list);
  }
  if (!fields.has_key("stages"))
    fields.get_object().throw_error(R"("stages", "jobs" or "trace" is required)",
                                    DiagnosticCode::missing_key);
  return {{.name = "job0", .submit = 0_s, .stages = read_stages(fields.require_key("stages"), stream)}};
}

void apply_scale(Stage& stage, double scale) {
  for (Bytes* size : {&stage.input, &stage.output, &stage.state}) *size = *size * scale;
  if (std::optional<Throughput>& stream = stage.stream) {
    for (Bytes* size : {&stream->read_bytes, &stream->state_change}) *size = *size * scale;
    for (Records* records : {&stream->read, &stream->emitted}) *records = *records * scale;
  }
  if (auto* distribution = std::get_if<Distribution>(&stage.task_time)) {
    for (Seconds* time : {&distribution->mean, &distribution->min, &distribution->max}) *time = *time * scale;
  } else {
    for (Seconds& time : std::get<std::vector<Seconds>>(stage.task_time)) time = time * scale;
  }
}

/// Assumes one core on each of `parallelism` nodes, and adds the longest task.
Seconds estimate_compute_time(const Stage& stage, int parallelism) {
  if (const auto* distribution = std::get_if<Distribution>(&stage.task_time))
    return distribution->mean * stage.tasks / parallelism + distribution->mean * stage.skew;
  const auto& times = std::get<std::vector<Seconds>>(stage.task_time);
  return std::accumulate(times.begin(), times.end(), 0_s) / parallelism + std::ranges::max(times);
}

/// Assumes that every byte passes through the slowest of the disks, links, uplinks and the store.
Seconds estimate_transfer_time(const Cluster& cluster, const Job& job, const Stage& stage, int parallelism) {
  const Storage& storage = cluster.storage;
  const bool is_external = storage.kind == StorageKind::external;
  Bytes total_bytes = stage.input + (stage.output + stage.state) * (is_external ? 1 : storage.replicas);
  for (const Edge& edge : stage.from)
    total_bytes += job.stages[edge.from].output * (edge.exchange == Exchange::broadcast ? stage.tasks : 1);
  Bandwidth rate = std::min(std::min(cluster.node.nic, cluster.node.disk) * parallelism, cluster.rack_uplink);
  if (is_external) rate = std::min({rate, storage.bandwidth, storage.per_node_bandwidth * parallelism});
  return total_bytes * stage.skew / rate;
}

}  // namespace

Workload read_workload(const Entry& entry, const ScenarioDocument& document) {
  const Fields fields{entry, get_workload_table().parameters()};
  const WorkloadKeys keys = fields.bind_table(get_workload_table());
  std::optional<Stream> stream = read_stream(fields, keys);
  std::vector<Job> jobs = read_jobs(fields, keys, document, stream ? &*stream : nullptr);
  std::ranges::stable_sort(jobs, {}, &Job::submit);
  jobs.resize(std::min<std::size_t>(jobs.size(), keys.max_jobs));
  if (const Seconds last = jobs.back().submit; !stream && keys.warmup > last)
    fields.throw_at("warmup", "excludes every job: the last is submitted at {}", format_duration(last));

  Workload workload{.jobs = {}, .warmup = keys.warmup, .stream = std::move(stream)};
  std::int64_t task_count = 0;
  for (Job& job : jobs) {
    for (Stage& stage : job.stages) {
      apply_scale(stage, keys.scale);
      task_count += stage.tasks;
    }
    workload.jobs.add(std::move(job));
  }
  entry.check_limit(task_count, limits::tasks, "tasks");
  return workload;
}

Seconds compute_default_horizon(const Cluster& cluster, const Workload& workload) {
  // A stream that has not cleared its backlog by then has insufficient throughput.
  if (workload.stream) return std::min(workload.stream->duration * 2 + 86400_s, limits::simulated_time);
  constexpr Seconds min_horizon{30 * 86400.0};
  constexpr double margin = 100;
  Seconds serial_time;
  for (const Job& job : workload.jobs) {
    for (const Stage& stage : job.stages) {
      const int parallelism =
          std::min({stage.tasks, cluster.get_node_count(), job.nodes.value_or(unlimited_count)});
      serial_time += estimate_compute_time(stage, parallelism) +
                     estimate_transfer_time(cluster, job, stage, parallelism);
    }
  }
  return std::min(workload.jobs.back().submit + std::max(min_horizon, margin * serial_time),
                  limits::simulated_time);
}

std::vector<Section> get_workload_sections() {
  std::vector<Section> sections = get_stage_sections();
  sections.insert(sections.begin(), {"workload", get_workload_table().parameters()});
  sections.push_back({"workload.jobs.N", get_job_table().parameters()});
  sections.push_back({"workload.slo", get_objective_table().parameters()});
  return sections;
}

}  // namespace faultline::reading
