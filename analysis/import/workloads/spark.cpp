#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "analysis/import/inputs.hpp"
#include "analysis/import/workloads/spark_log.hpp"
#include "sim/core/format.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline::import {
namespace {

using StageSet = std::set<SparkStageId>;

/// Spark jobs that share shuffle output, such as those of one adaptive query. They form one DAG.
struct JobGroup {
  std::set<SparkJobId> jobs;
  StageSet stages;
};

/// Whether the stage's tasks computed while they fetched. A task that reads all its input first waits for the
/// whole fetch. If the difference is too small to matter, the stage is assumed to sort, group or join.
bool overlaps_fetch(const SparkStage& stage) {
  constexpr Fraction min_share_of_fetch = 0.25;
  constexpr Fraction min_share_of_duration = 0.02;
  Seconds duration;
  Seconds fetch_time;
  Seconds hidden;
  for (const SparkTask& task : stage.times | std::views::values) {
    duration += task.duration;
    fetch_time += task.fetch_time;
    hidden += task.fetch_time - task.fetch_wait;
  }
  return hidden > fetch_time * min_share_of_fetch && hidden > duration * min_share_of_duration;
}

Seconds compute_mean_fetch_wait(const SparkStage& stage) {
  Seconds total;
  for (const SparkTask& task : stage.times | std::views::values) total += task.fetch_wait;
  return total / static_cast<double>(stage.times.size());
}

class SparkJobBuilder {
 public:
  explicit SparkJobBuilder(const SparkLog& log) : log_(log) {
    std::map<int, SparkStageId> by_rdd;
    for (const auto& [id, stage] : log.stages) {
      const auto earlier = by_rdd.find(stage.last_rdd);
      const bool is_repeat = earlier != by_rdd.end() &&
                             (stage.times.empty() ||
                              (stage.writes_shuffle && stage.tasks < log.stages.at(earlier->second).tasks));
      if (is_repeat) {
        sources_[id] = earlier->second;
      } else if (!stage.times.empty()) {
        sources_[id] = id;
        if (stage.writes_shuffle && stage.last_rdd >= 0) by_rdd[stage.last_rdd] = id;
      }
    }
  }

  /// The job's stages that ran tasks, and all their ancestors.
  StageSet get_lineage(const SparkJob& job) const {
    StageSet stages;
    std::vector<SparkStageId> pending = job.stages;
    std::erase_if(pending, [&](SparkStageId id) { return !sources_.contains(id) || sources_.at(id) != id; });
    while (!pending.empty()) {
      const SparkStageId id = pending.back();
      pending.pop_back();
      if (stages.insert(id).second) pending.append_range(get_parents(id));
    }
    return stages;
  }

  DraftJob make_job(const JobGroup& group) const {
    DraftJob job;
    job.name = std::format("job-{}", static_cast<int>(*group.jobs.rbegin()));
    job.submit = Seconds::make_unlimited();
    for (const SparkJobId id : group.jobs)
      job.submit = std::min(job.submit, log_.jobs.at(id).submit.value_or(job.submit));
    std::map<SparkStageId, StageId> stage_ids;
    for (const SparkStageId id : group.stages) {
      Stage stage = make_stage(id);
      for (const SparkStageId parent : get_parents(id)) {
        if (stage_ids.contains(parent)) stage.from.push_back({.from = stage_ids.at(parent)});
      }
      stage.blocking = !stage.from.empty() && !overlaps_fetch(log_.stages.at(id));
      stage_ids[id] = job.stages.add(std::move(stage));
    }
    const IdVector<StageId, CopyTime> copy_times = compute_copy_times(job);
    for (const auto& [logged_id, id] : stage_ids) {
      const auto [read, write] = copy_times[id];
      // A blocking stage copies its input during the fetch, whose wait is already excluded from its times.
      const Seconds overlap =
          job.stages[id].blocking ? compute_mean_fetch_wait(log_.stages.at(logged_id)) : 0_s;
      job.copy_times[id] = std::max(0_s, read - overlap) + write;
    }
    return job;
  }

 private:
  StageSet get_parents(SparkStageId id) const {
    StageSet parents;
    for (const SparkStageId parent : log_.stages.at(id).parents) {
      if (sources_.contains(parent) && sources_.at(parent) < id) parents.insert(sources_.at(parent));
    }
    return parents;
  }

  Stage make_stage(SparkStageId id) const {
    const SparkStage& logged = log_.stages.at(id);
    const bool returns_result = !logged.writes_shuffle && !logged.written.is_positive();
    // The simulator adds a blocking stage's fetch to its time, and hides that of any other stage.
    const auto get_time = [includes_wait = overlaps_fetch(logged)](const SparkTask& task) {
      return includes_wait ? task.duration : task.duration - task.fetch_wait;
    };
    StageSample sample{{std::from_range, logged.times | std::views::values | std::views::transform(get_time)},
                       logged.input,
                       logged.written};
    if (logged.writes_shuffle) sample.output = logged.shuffled;
    if (returns_result) sample.output = logged.result;
    const std::string method = logged.name.empty() ? "stage" : logged.name;
    Stage stage = sample.make_stage(std::format("{}-{}", method, static_cast<int>(id)), logged.tasks);
    if (returns_result) stage.sink = Sink::client;
    return stage;
  }

  const SparkLog& log_;
  std::map<SparkStageId, SparkStageId> sources_;  ///< maps each stage to the stage that ran its tasks
};

/// If merging would exceed limits::stages_per_job, the group is unchanged and `job` starts a new one.
void merge_into_groups(JobGroup job, std::vector<JobGroup>& groups,
                       std::map<SparkStageId, std::size_t>& owners) {
  std::set<std::size_t> related;
  std::erase_if(job.stages, [&](SparkStageId id) {
    if (owners.contains(id)) related.insert(owners.at(id));
    return owners.contains(id);
  });
  for (const std::size_t group_index : related) {
    if (job.stages.size() + groups[group_index].stages.size() > limits::stages_per_job) continue;
    job.jobs.merge(groups[group_index].jobs);
    job.stages.merge(groups[group_index].stages);
  }
  for (const SparkStageId id : job.stages) owners[id] = groups.size();
  groups.push_back(std::move(job));
}

std::string describe_log(const SparkLog& log) {
  const auto count_jobs = [&](std::optional<bool> outcome) {
    return std::ranges::count_if(log.jobs, [&](const auto& job) { return job.second.succeeded == outcome; });
  };
  std::string ends;
  for (const auto& [reason, count] : log.task_ends)
    ends += std::format("{}{} {}", ends.empty() ? "" : ", ", count, reason);
  return std::format(
      "a Spark event log{}. Jobs: {} succeeded, {} failed, {} unfinished. Task ends: {}. Task time: {:.3f} "
      "s, {:.3f} s of it in unsuccessful attempts",
      log.has_ended ? "" : " of an unfinished application", count_jobs(true), count_jobs(false),
      count_jobs(std::nullopt), ends, log.task_time.value(), log.unsuccessful_time.value());
}

/// The jobs in `selection`, or all jobs if it is empty.
std::vector<SparkJobId> select_jobs(const SparkLog& log, JobSelection selection, const std::string& path) {
  std::vector<SparkJobId> ids;
  std::set<std::string> missing(selection.begin(), selection.end());
  for (const auto& [id, job] : log.jobs) {
    const std::string number = std::to_string(static_cast<int>(id));
    if (missing.erase(number) + missing.erase("job-" + number) > 0 || selection.empty()) ids.push_back(id);
  }
  if (missing.empty()) return ids;
  reject_file(path, "has no job {}; its jobs are numbered from {} to {}", quote_text(*missing.begin()),
              static_cast<int>(log.jobs.begin()->first), static_cast<int>(log.jobs.rbegin()->first));
}

void report_incomplete_jobs(const SparkLog& log, const std::vector<JobGroup>& groups, const std::string& path,
                            ScenarioDraft& draft) {
  std::size_t partial = 0;
  std::size_t incomplete = 0;
  for (const JobGroup& group : groups) {
    for (const SparkStageId id : group.stages)
      partial += log.stages.at(id).times.size() < log.stages.at(id).tasks ? 1 : 0;
    for (const SparkJobId id : group.jobs) incomplete += log.jobs.at(id).succeeded == true ? 0 : 1;
  }
  if (partial > 0)
    draft.add_note(path, "tasks that never succeeded are extrapolated in {}", format_count(partial, "stage"));
  if (incomplete > 0)
    draft.add_note(path, "{} did not succeed; stages with no successful task are skipped",
                   format_count(incomplete, "job"));
  if (log.lacks_parents)
    draft.add_note(path, "the log has no Parent IDs, so each job's stages are chained in order");
}

}  // namespace

void import_spark_log(std::span<const std::string> parts, JobSelection selection, ScenarioDraft& draft) {
  const std::string& path = parts.front();
  const SparkLog log = read_spark_log(parts);
  if (log.jobs.empty() || !log.task_ends.contains("Success"))
    reject_file(path, "no task succeeded in this Spark log, so there are no task times");
  draft.add_note(path, "{}", describe_log(log));

  const SparkJobBuilder builder{log};
  std::vector<JobGroup> groups;
  std::map<SparkStageId, std::size_t> owners;
  for (const SparkJobId id : select_jobs(log, selection, path)) {
    const SparkJob& job = log.jobs.at(id);
    merge_into_groups({{id}, builder.get_lineage(job)}, groups, owners);
    if (!selection.empty() && job.submit && job.end)
      draft.add_note(path, "measured duration of job {}: {}", static_cast<int>(id),
                     format_duration(*job.end - *job.submit));
  }
  report_incomplete_jobs(log, groups, path, draft);
  std::erase_if(groups, [](const JobGroup& group) { return group.stages.empty(); });
  if (groups.empty()) reject_file(path, "no task of the selected jobs succeeded");
  for (const JobGroup& group : groups) draft.jobs.push_back(builder.make_job(group));
  if (std::ranges::any_of(groups, [](const JobGroup& group) { return group.jobs.size() > 1; }))
    draft.add_note(path, "jobs that share shuffle output are merged, under the name of the last one");

  draft.observe_size(log.size);
  std::vector<Setting>& settings = draft.logged[SourceSystem::spark];
  settings.append_range(log.properties);
  for (const char* key : {"spark.task.overhead", "spark.stage.overhead"})
    settings.push_back({key, "0s", path});  // tasks' times include them
}

}  // namespace faultline::import
