#include "analysis/import/workloads/hadoop_jobs.hpp"

#include <algorithm>
#include <format>

#include "analysis/import/settings/settings.hpp"
#include "analysis/statistics/distribution_fit.hpp"
#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::import {
namespace {

std::string get_slots_key_suffix(HadoopPhase phase) {
  return std::format(".tasktracker.{}.tasks.maximum", phase == HadoopPhase::map ? "map" : "reduce");
}

/// Excludes a reduce's shuffle time before `maps_end`: it is wait time, which the engine simulates.
Seconds get_work_time(const HadoopAttempt& attempt, Seconds maps_end = {}) {
  return attempt.finish - std::clamp(std::min(attempt.shuffle_end, maps_end), attempt.start, attempt.finish);
}

/// Host clocks differ, so only an attempt's own times are comparable, and some of those are missing.
bool is_usable(const HadoopAttempt& attempt) {
  return attempt.outcome == HadoopOutcome::succeeded && attempt.start.is_positive() &&
         attempt.finish >= attempt.start;
}

Seconds get_last_map_end(const HadoopJob& job) {
  Seconds end;
  for (const HadoopAttempt& attempt : job.attempts) {
    if (attempt.phase == HadoopPhase::map && is_usable(attempt)) end = std::max(end, attempt.finish);
  }
  return end;
}

Job make_chain(const HadoopJob& logged) {
  StageSample maps;
  StageSample reduces;
  Bytes fetched;
  const Seconds maps_end = get_last_map_end(logged);
  std::set<std::string_view> seen_tasks;
  for (const HadoopAttempt& attempt : logged.attempts) {
    if (attempt.phase == HadoopPhase::other || !is_usable(attempt)) continue;
    if (!seen_tasks.insert(attempt.task).second) continue;
    const bool is_map = attempt.phase == HadoopPhase::map;
    StageSample& sample = is_map ? maps : reduces;
    sample.times.push_back(get_work_time(attempt, maps_end));
    if (is_map) sample.input += attempt.read;
    sample.output += is_map && logged.reduces > 0 ? attempt.emitted : attempt.written;
    if (!is_map) fetched += attempt.emitted;
  }
  const bool is_job_id = logged.id.starts_with("job_") && is_numeric_id(logged.id.substr(4));
  Job job;
  job.name = is_job_id ? logged.id : "job";
  job.submit = logged.submit.is_positive() ? logged.submit : Seconds::make_unlimited();
  if (logged.submit.is_positive()) job.queued = std::clamp(logged.launch - logged.submit, 0_s, 7 * 86400_s);
  if (maps.times.empty()) return job;
  const StageId map = job.stages.add(maps.make_stage("map", logged.maps));
  if (reduces.times.empty()) return job;
  // A map's own counter is taken before combining and compression.
  if (fetched.is_positive() && reduces.times.size() >= logged.reduces) job.stages[map].output = fetched;
  Stage reduce = reduces.make_stage("reduce", logged.reduces);
  reduce.from = {{.from = map}};
  reduce.blocking = true;
  job.stages.add(std::move(reduce));
  return job;
}

}  // namespace

HadoopOutcome parse_outcome(std::string_view name) {
  const std::string lower = to_lower(name);
  if (lower.starts_with("succe")) return HadoopOutcome::succeeded;
  return lower == "killed" ? HadoopOutcome::killed : HadoopOutcome::failed;
}

void HadoopJobImporter::record_attempt(const HadoopAttempt& attempt) {
  if (is_usable(attempt) && attempt.assigned.is_positive())
    launch_times_.push_back(std::max(0_s, attempt.start - attempt.assigned));
  if (attempt.phase == HadoopPhase::other) {
    if (is_usable(attempt)) setup_times_.push_back(get_work_time(attempt));
    return;
  }
  ++attempts_.at(to_index(attempt.outcome));
  if (attempt.host.empty()) return;
  const std::size_t slash = attempt.host.rfind('/');
  if (slash != std::string::npos && slash > 0) racks_.insert(attempt.host.substr(0, slash));
  ConcurrencyCounter& running = hosts_[attempt.host.substr(slash + 1)].at(to_index(attempt.phase));
  if (is_usable(attempt)) running.add(attempt.start, attempt.finish);
}

void HadoopJobImporter::add_job(const HadoopJob& job) {
  if (job_count_++ == 0) require_milliseconds(job.submit, path_);
  tasks_ = {tasks_[0] + job.maps, tasks_[1] + job.reduces};
  for (const HadoopAttempt& attempt : job.attempts) record_attempt(attempt);
  Job chain = make_chain(job);
  if (chain.stages.empty()) {
    ++skipped_count_;
    return;
  }
  draft_.jobs.push_back(attach_copy_times(std::move(chain)));
  if (job.outcome != HadoopOutcome::succeeded) ++unsuccessful_count_;
  if (job.submit.is_positive() && job.finish > job.submit) makespans_.push_back(job.finish - job.submit);
}

/// The maximum of the observed peak and the configured slots: job properties come from the client, and may
/// differ from the TaskTrackers'.
int HadoopJobImporter::estimate_slots(HadoopPhase phase, const std::vector<Setting>& properties) const {
  double slot_count = 1;
  for (const auto& [host, running] : hosts_)
    slot_count = std::max<double>(slot_count, running.at(to_index(phase)).get_peak());
  for (const Setting& property : properties) {
    if (property.key.ends_with(get_slots_key_suffix(phase)))
      slot_count = std::max(slot_count, parse_number(property.value).value_or(0));
  }
  return static_cast<int>(std::min(slot_count, 500.0));
}

void HadoopJobImporter::finish_import(const std::vector<Setting>& properties) {
  if (skipped_count_ == job_count_) reject_file(path_, "no map succeeded, so there are no task times");
  draft_.add_note(path_,
                  "{} of Hadoop with {} and {} on {}. Attempts: {} succeeded, {} failed, {} killed. Median "
                  "measured job duration: {}",
                  format_count(job_count_, "job"), format_count(tasks_[0], "map"),
                  format_count(tasks_[1], "reduce"), format_count(hosts_.size(), "host"), attempts_[0],
                  attempts_[1], attempts_[2], format_duration(fit::fit_sample(makespans_).median));
  if (skipped_count_ > 0) draft_.add_note(path_, "jobs skipped because no map succeeded: {}", skipped_count_);
  if (unsuccessful_count_ > 0)
    draft_.add_note(path_,
                    "{} did not succeed; unsuccessful tasks are extrapolated from successful ones, and "
                    "reduces are skipped if none succeeded",
                    format_count(unsuccessful_count_, "job"));

  std::vector<Setting>& settings = draft_.logged[SourceSystem::hadoop];
  settings.append_range(properties);
  // One core per slot, since the task times already include any core sharing.
  int cores = 0;
  for (const HadoopPhase phase : {HadoopPhase::map, HadoopPhase::reduce}) {
    const int slot_count = estimate_slots(phase, properties);
    cores += slot_count;
    settings.push_back({"mapred" + get_slots_key_suffix(phase), std::to_string(slot_count), path_});
  }
  draft_.observe_size({static_cast<int>(hosts_.size()), std::max(1, static_cast<int>(racks_.size())), cores});
  const auto add_median = [&](const char* key, const std::vector<Seconds>& times) {
    settings.push_back({key, format_duration_literal(fit::fit_sample(times).median), path_});
  };
  // YARN, which has no setup tasks, times a task from its container request, not from the allocation.
  if (setup_times_.empty()) launch_times_.clear();
  add_median("hadoop.task.launch.overhead", launch_times_);
  if (!setup_times_.empty()) add_median("hadoop.job.setup.overhead", setup_times_);
  const auto is_yarn = [](const Setting& property) {
    return property.key == "mapreduce.framework.name" && property.value == "yarn";
  };
  // A job's launch delay includes the start of its ApplicationMaster.
  if (std::ranges::any_of(properties, is_yarn)) settings.push_back({"yarn.am.start.overhead", "0s", path_});
  // Attempt times include these overheads.
  for (const char* key : {"hadoop.task.commit.overhead", "hadoop.shuffle.sleep.overhead"})
    settings.push_back({key, "0s", path_});
}

}  // namespace faultline::import
