#include <algorithm>
#include <functional>

#include "analysis/import/inputs.hpp"
#include "analysis/import/json.hpp"
#include "analysis/import/workloads/hadoop_jobs.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline::import {
namespace {

// Both formats use -1 for an unknown value.
Seconds to_hadoop_time(JsonView milliseconds) { return std::max(0_s, milliseconds.get_time()); }
Bytes to_hadoop_size(JsonView bytes) { return Bytes{std::max(0.0, bytes.get_number())}; }

Bytes get_known_size(JsonView preferred, JsonView other) {
  return to_hadoop_size(preferred.get_number(-1) >= 0 ? preferred : other);
}

void add_rumen_tasks(JsonView tasks, HadoopPhase phase, HadoopJob& job) {
  for (const JsonView task : tasks.get_items()) {
    const std::vector<JsonView> attempts = task["attempts"].get_items();
    for (const JsonView attempt : attempts) {
      if (!attempt["result"].has_value()) continue;
      const bool is_map = phase == HadoopPhase::map;
      const JsonView id = task["taskID"];
      job.attempts.push_back(
          {.phase = phase,
           .outcome = parse_outcome(attempt["result"].get_text()),
           .task = id.has_value() ? id.get_text() : std::to_string(job.attempts.size()),
           .host = attempt["hostName"].get_text(),
           .assigned = attempts.size() == 1 ? to_hadoop_time(task["startTime"]) : 0_s,
           .start = to_hadoop_time(attempt["startTime"]),
           .shuffle_end = is_map ? 0_s : to_hadoop_time(attempt["shuffleFinished"]),
           .finish = to_hadoop_time(attempt["finishTime"]),
           .read = get_known_size(attempt["hdfsBytesRead"], task["inputBytes"]),
           .emitted = to_hadoop_size(attempt[is_map ? "mapOutputBytes" : "reduceShuffleBytes"]),
           .written = get_known_size(attempt["hdfsBytesWritten"], task["outputBytes"])});
    }
  }
}

HadoopJob parse_rumen_job(JsonView logged) {
  HadoopJob job{.id = logged["jobID"].get_text(),
                .outcome = parse_outcome(logged["outcome"].get_text()),
                .submit = to_hadoop_time(logged["submitTime"]),
                .launch = to_hadoop_time(logged["launchTime"]),
                .finish = to_hadoop_time(logged["finishTime"]),
                .maps = logged["mapTasks"].get_items().size(),
                .reduces = logged["reduceTasks"].get_items().size()};
  // A trace that ends before its job does lacks the tasks that had not started.
  if (!job.finish.is_positive()) {
    job.maps = std::max(job.maps, static_cast<std::size_t>(std::max(0, logged["totalMaps"].get_int())));
    job.reduces =
        std::max(job.reduces, static_cast<std::size_t>(std::max(0, logged["totalReduces"].get_int())));
  }
  add_rumen_tasks(logged["mapTasks"], HadoopPhase::map, job);
  add_rumen_tasks(logged["reduceTasks"], HadoopPhase::reduce, job);
  add_rumen_tasks(logged["otherTasks"], HadoopPhase::other, job);
  return job;
}

/// "job_201102040848_0119" also matches "0119" and "119".
bool matches_job_id(std::string_view id, std::string_view name) {
  std::string_view number = id.substr(id.rfind('_') + 1);
  while (number.size() > name.size() && number.starts_with('0')) number.remove_prefix(1);
  return name == id || name == number;
}

void read_counters(JsonView counters, HadoopAttempt& attempt) {
  for (const JsonView group : counters["groups"].get_items()) {
    for (const JsonView counter : group["counts"].get_items()) {
      const std::string name = counter["name"].get_text();
      const Bytes value = to_hadoop_size(counter["value"]);
      // One pair for each file system: HDFS, S3A and so on. FILE is the local disk.
      if (name.ends_with("_BYTES_READ") && !name.starts_with("FILE_")) attempt.read += value;
      if (name.ends_with("_BYTES_WRITTEN") && !name.starts_with("FILE_")) attempt.written += value;
      if (name == (attempt.phase == HadoopPhase::map ? "MAP_OUTPUT_BYTES" : "REDUCE_SHUFFLE_BYTES"))
        attempt.emitted = value;
    }
  }
}

void read_attempt_event(std::string_view type, JsonView fields, HadoopAttempt& attempt) {
  attempt.phase = type.starts_with("MAP_") ? HadoopPhase::map : HadoopPhase::other;
  if (type.starts_with("REDUCE_")) attempt.phase = HadoopPhase::reduce;
  attempt.task = fields["taskid"].get_text();
  if (type.ends_with("_STARTED")) {
    attempt.start = to_hadoop_time(fields["startTime"]);
    attempt.outcome = HadoopOutcome::killed;  // unless an end event follows
    return;
  }
  attempt.outcome = type.ends_with("_FINISHED") ? HadoopOutcome::succeeded
                                                : parse_outcome(type.substr(type.rfind('_') + 1));
  if (const std::string host = fields["hostname"].get_text(); !host.empty() && host != "UNKNOWN")
    attempt.host = fields["rackname"].get_text() + '/' + host;
  attempt.shuffle_end = to_hadoop_time(fields["shuffleFinishTime"]);
  attempt.finish = to_hadoop_time(fields["finishTime"]);
  read_counters(fields["counters"], attempt);
}

void read_job_event(std::string_view type, JsonView fields, HadoopJob& job) {
  if (type == "JOB_SUBMITTED") {
    job.id = fields["jobid"].get_text();
    job.submit = to_hadoop_time(fields["submitTime"]);
  } else if (type == "JOB_INITED") {
    job.launch = to_hadoop_time(fields["launchTime"]);
    job.maps = std::max(0, fields["totalMaps"].get_int());
    job.reduces = std::max(0, fields["totalReduces"].get_int());
  } else if (type == "JOB_FINISHED" || type == "JOB_FAILED" || type == "JOB_KILLED") {
    job.finish = to_hadoop_time(fields["finishTime"]);
    job.outcome = type == "JOB_FINISHED" ? HadoopOutcome::succeeded : HadoopOutcome::failed;
  }
}

}  // namespace

void import_rumen_trace(const std::string& path, JobSelection selection, ScenarioDraft& draft) {
  HadoopJobImporter jobs{path, draft};
  std::vector<Setting> properties;
  std::size_t truncated_count = 0;
  std::set<std::string> missing(selection.begin(), selection.end());
  read_all_objects(path, [&](JsonView job) {
    const auto matches_job = std::bind_front(matches_job_id, job["jobID"].get_text());
    if (!selection.empty() && std::erase_if(missing, matches_job) == 0) return;
    const HadoopJob parsed = parse_rumen_job(job);
    if (parsed.submit.is_positive() && !parsed.finish.is_positive()) ++truncated_count;
    jobs.add_job(parsed);
    if (properties.empty()) properties = read_settings(job["jobProperties"], path);
  });
  if (!missing.empty()) reject_file(path, "has no job {}", quote_text(*missing.begin()));
  jobs.finish_import(properties);
  if (truncated_count > 0) {
    draft.add_note(
        path,
        "the trace has no end for {}, so the workload may be incomplete. TraceBuilder 1.2.1 stops at "
        "the first finished map that was lost with its tracker; import a run without that failure",
        format_count(truncated_count, "job"));
  }
}

void import_rumen_topology(const std::string& path, ScenarioDraft& draft) {
  const auto is_host = [](JsonView node) { return node["children"].get_items().empty(); };
  ClusterSize size{.racks = 0};
  read_all_objects(path, [&](JsonView root) {
    for (std::vector pending{root}; !pending.empty();) {
      const std::vector<JsonView> children = pending.back()["children"].get_items();
      pending.pop_back();
      const auto hosts = std::ranges::count_if(children, is_host);
      size.nodes += static_cast<int>(hosts);
      size.racks += hosts > 0 ? 1 : 0;
      pending.append_range(children);
    }
  });
  if (size.nodes == 0) reject_file(path, "the topology has no hosts");
  draft.add_note(path, "a topology of {} in {}", format_count(size.nodes, "host"),
                 format_count(size.racks, "rack"));
  draft.topology = size;
}

void import_job_history(const std::string& path, ScenarioDraft& draft) {
  HadoopJob job;
  std::map<std::string, HadoopAttempt> attempts;
  for_each_object(path, [&](JsonView event) {
    const std::string type = event["type"].get_text();
    for (const auto& [record, fields] : event["event"].get_members()) {
      read_job_event(type, fields, job);
      if (type.contains("_ATTEMPT_"))
        read_attempt_event(type, fields, attempts[fields["attemptId"].get_text()]);
    }
  });
  for (auto& [id, attempt] : attempts) job.attempts.push_back(std::move(attempt));
  HadoopJobImporter jobs{path, draft};
  jobs.add_job(job);
  jobs.finish_import({{"mapreduce.framework.name", "yarn", path}});
}

}  // namespace faultline::import
