#include "analysis/import/workloads/spark_log.hpp"

#include <algorithm>
#include <cctype>

#include "analysis/import/json.hpp"
#include "analysis/import/settings/settings.hpp"
#include "sim/core/text.hpp"

namespace faultline::import {
namespace {

/// Skips events without task data, mainly SQL plans, which are most of a log. Spark writes the name first.
bool is_relevant_event(std::string_view event) {
  constexpr std::string_view prefix = R"({"Event":")";
  if (!event.starts_with(prefix)) return true;
  event.remove_prefix(prefix.size());
  return event.starts_with("SparkListener") && !event.starts_with("SparkListenerTaskStart") &&
         !event.starts_with("SparkListenerBlock") && !event.starts_with("SparkListenerStageCompleted");
}

/// The METHOD of "METHOD at FILE:LINE". A free-text description instead of a call site returns "stage".
std::string get_call_site_method(std::string_view name) {
  const std::string_view method = name.substr(0, name.find(" at "));
  const auto is_letter = [](unsigned char character) { return std::isalpha(character) != 0; };
  const bool is_method = !method.empty() && method.size() <= 30 && std::ranges::all_of(method, is_letter) &&
                         std::islower(static_cast<unsigned char>(method.front())) != 0;
  const bool has_line_number = method.size() < name.size() && is_numeric_id(name.substr(name.rfind(':') + 1));
  return is_method && has_line_number ? std::string{method} : "stage";
}

std::string get_end_reason(const std::string& name) {
  constexpr std::string_view known_reasons =
      "Success Resubmitted FetchFailed ExceptionFailure TaskResultLost TaskKilled TaskCommitDenied "
      "ExecutorLostFailure";
  return is_in_word_list(name, known_reasons) ? name : "UnknownReason";
}

/// Divides the summed duration of a task's requests by the most that can be in flight: as many as fit in
/// the default spark.reducer.maxSizeInFlight. A request holds one source's blocks, up to a fifth of that
/// size.
Seconds estimate_fetch_time(JsonView reads, std::size_t executor_count) {
  constexpr Bytes max_in_flight = 48_MiB;
  constexpr Bytes target_request_size = max_in_flight / 5;
  const Bytes bytes{reads["Remote Bytes Read"].get_number()};
  const double blocks = reads["Remote Blocks Fetched"].get_number();
  if (!bytes.is_positive() || blocks < 1 || executor_count < 2) return 0_s;
  const double sources = std::min(blocks, static_cast<double>(executor_count - 1));
  const Bytes request_size = std::max(bytes / blocks, std::min(bytes / sources, target_request_size));
  return reads["Remote Requests Duration"].get_time() /
         std::max(std::min(bytes, max_in_flight) / request_size, 1.0);
}

class SparkLogParser {
 public:
  void handle_event(JsonView event, const std::string& path) {
    const std::string name = event["Event"].get_text();
    if (name == "SparkListenerTaskEnd") end_task(event, path);
    if (name == "SparkListenerStageSubmitted") submit_stage(event["Stage Info"]);
    if (name == "SparkListenerJobStart") start_job(event);
    if (name == "SparkListenerJobEnd") end_job(event);
    if (name == "SparkListenerExecutorAdded") add_executor(event);
    if (name == "SparkListenerExecutorRemoved") remove_executor(event["Executor ID"].get_text());
    if (name == "SparkListenerApplicationEnd") log_.has_ended = true;
    if (name == "SparkListenerLogStart" && event["Spark Version"].has_value())
      log_.properties.push_back({"spark.version", event["Spark Version"].get_text(), path});
    if (name == "SparkListenerEnvironmentUpdate")
      log_.properties.append_range(read_settings(event["Spark Properties"], path));
  }

  SparkLog finish_log() {
    if (!orphan_stages_.empty()) log_.jobs[SparkJobId{-1}] = {orphan_submit_, {}, orphan_stages_, {}};
    if (log_.size.nodes == 0) {  // Before Spark 1.3, executors are not logged.
      log_.size.nodes = static_cast<int>(running_.size());
      for (const auto& [host, tasks] : running_)
        log_.size.cores = std::max(log_.size.cores, tasks.get_peak());
    }
    return std::move(log_);
  }

 private:
  /// Returns whether the stage is new.
  bool declare_stage(JsonView info) {
    const auto [entry, is_new] = log_.stages.try_emplace(SparkStageId{info["Stage ID"].get_int()});
    if (!is_new) return false;
    SparkStage& stage = entry->second;
    stage.name = get_call_site_method(info["Stage Name"].get_text());
    stage.tasks = std::max(0, info["Number of Tasks"].get_int());
    for (const JsonView parent : info["Parent IDs"].get_items())
      stage.parents.push_back(SparkStageId{parent.get_int()});
    for (const JsonView rdd : info["RDD Info"].get_items())
      stage.last_rdd = std::max(stage.last_rdd, rdd["RDD ID"].get_int());
    return true;
  }

  void submit_stage(JsonView info) {
    const SparkStageId id{info["Stage ID"].get_int()};
    // A busy driver drops events, so the start event of a stage's job may be missing.
    if (declare_stage(info)) {
      if (orphan_stages_.empty()) orphan_submit_.reset();
      if (!orphan_submit_ && info["Submission Time"].has_value())
        orphan_submit_ = info["Submission Time"].get_time();
      orphan_stages_.push_back(id);
    }
    // A stage runs only its missing partitions.
    if (info["Stage Attempt ID"].get_int() == 0)
      log_.stages[id].tasks = std::max(0, info["Number of Tasks"].get_int());
  }

  void start_job(JsonView event) {
    SparkJob& job = log_.jobs[SparkJobId{event["Job ID"].get_int()}];
    if (event["Submission Time"].has_value()) job.submit = event["Submission Time"].get_time();
    bool lacks_parents = false;
    for (const JsonView info : event["Stage Infos"].get_items()) {
      if (declare_stage(info)) job.stages.push_back(SparkStageId{info["Stage ID"].get_int()});
      lacks_parents = !info["Parent IDs"].has_value();
    }
    std::ranges::sort(job.stages);
    for (std::size_t next = 1; lacks_parents && next < job.stages.size(); ++next) {
      log_.stages[job.stages[next]].parents = {job.stages[next - 1]};
      log_.lacks_parents = true;
    }
    if (!job.submit) untimed_job_ = &job;
  }

  void end_job(JsonView event) {
    const auto [entry, is_new] = log_.jobs.try_emplace(SparkJobId{event["Job ID"].get_int()});
    SparkJob& job = entry->second;
    if (is_new) job = {orphan_submit_, {}, std::exchange(orphan_stages_, {}), {}};
    if (event["Completion Time"].has_value()) job.end = event["Completion Time"].get_time();
    job.succeeded = event["Job Result"]["Result"].get_text() == "JobSucceeded";
  }

  void add_executor(JsonView event) {
    const std::string id = event["Executor ID"].get_text();
    const JsonView info = event["Executor Info"];
    remove_executor(id);
    const Executor& executor = executors_[id] = {info["Host"].get_text(), info["Total Cores"].get_int()};
    ++hosts_[executor.host];
    cores_ += executor.cores;
  }

  void remove_executor(const std::string& id) {
    const auto removed = executors_.extract(id);
    if (!removed) return;
    cores_ -= removed.mapped().cores;
    if (--hosts_[removed.mapped().host] == 0) hosts_.erase(removed.mapped().host);
  }

  /// Dynamic allocation adds and removes executors. The cluster size is the peak while tasks run.
  void measure_cluster() {
    if (cores_ <= peak_cores_) return;
    peak_cores_ = cores_;
    log_.size.nodes = static_cast<int>(hosts_.size());
    log_.size.cores = static_cast<int>(std::clamp(cores_ / log_.size.nodes + 0.5, 1.0, 1024.0));
  }

  void end_task(JsonView event, const std::string& path) {
    const JsonView info = event["Task Info"];
    const Seconds launch = info["Launch Time"].get_time();
    require_milliseconds(launch, path);
    const Seconds duration =
        launch.is_positive() ? std::max(0_s, info["Finish Time"].get_time() - launch) : 0_s;
    const std::string reason = get_end_reason(event["Task End Reason"]["Reason"].get_text());
    ++log_.task_ends[reason];
    log_.task_time += duration;
    measure_cluster();
    if (log_.size.nodes == 0) running_[info["Host"].get_text()].add(launch, launch + duration);
    if (untimed_job_ != nullptr)
      untimed_job_->submit = std::min(untimed_job_->submit.value_or(launch), launch);
    if (reason != "Success") {
      log_.unsuccessful_time += duration;
      return;
    }

    SparkStage& stage = log_.stages[SparkStageId{event["Stage ID"].get_int()}];
    stage.writes_shuffle = event["Task Type"].get_text() == "ShuffleMapTask";
    // "Index" is relative to one stage attempt, and the partition is logged only since Spark 3.3.
    int partition = info["Partition ID"].get_int(-1);
    if (partition < 0 && event["Stage Attempt ID"].get_int() == 0) partition = info["Index"].get_int();
    if (partition < 0) partition = -1 - static_cast<int>(stage.times.size());
    if (stage.tasks > 0 && stage.times.size() >= stage.tasks) return;
    const JsonView metrics = event["Task Metrics"];
    const JsonView reads = metrics["Shuffle Read Metrics"];
    const SparkTask task{duration, std::clamp(reads["Fetch Wait Time"].get_time(), 0_s, duration),
                         estimate_fetch_time(reads, executors_.size())};
    if (!stage.times.emplace(partition, task).second) return;
    stage.input += Bytes{metrics["Input Metrics"]["Bytes Read"].get_number()};
    stage.shuffled += Bytes{metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"].get_number()};
    stage.written += Bytes{metrics["Output Metrics"]["Bytes Written"].get_number()};
    stage.result += Bytes{metrics["Result Size"].get_number()};
  }

  struct Executor {
    std::string host;
    int cores = 0;
  };

  SparkLog log_;
  std::map<std::string, Executor> executors_;  ///< by id
  std::map<std::string, int> hosts_;           ///< executor count by host
  double cores_ = 0;
  double peak_cores_ = 0;
  std::map<std::string, ConcurrencyCounter> running_;
  SparkJob* untimed_job_ = nullptr;  ///< Spark 1 logs no submission time; the first launch is used
  std::vector<SparkStageId> orphan_stages_;
  std::optional<Seconds> orphan_submit_;
};

}  // namespace

SparkLog read_spark_log(std::span<const std::string> parts) {
  SparkLogParser parser;
  for (const std::string& path : parts) {
    const bool is_complete = for_each_object(path, [&](JsonView event) { parser.handle_event(event, path); },
                                             {.filter = is_relevant_event});
    if (!is_complete && &path != &parts.back())
      reject_file(path, "is truncated, but is not the last part of the log");
  }
  return parser.finish_log();
}

}  // namespace faultline::import
