#include "analysis/metrics/run_metrics.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <stdexcept>

#include "analysis/trace/event_view.hpp"
#include "sim/core/input_error.hpp"

namespace faultline {
namespace {

struct JobTotals {
  int end_count = 0;
  Seconds end;
  JobOutcome outcome = JobOutcome::stuck;
  Bytes protection;
  Fraction dropped = 0;
};

IdVector<JobId, JobTotals> collect_job_totals(const EventLog& log, std::size_t job_count) {
  IdVector<JobId, JobTotals> jobs(job_count);
  for (const auto& [time, event] : log.entries) {
    if (const auto* ended = std::get_if<event::JobEnded>(&event)) {
      JobTotals& job = jobs.at(to_index(ended->job));
      ++job.end_count;
      job.end = time;
      job.outcome = ended->outcome;
    } else if (const auto* written = std::get_if<event::RecoveryDataWritten>(&event)) {
      jobs.at(to_index(written->job)).protection += written->bytes;
    } else if (const auto* dropped = std::get_if<event::DataDropped>(&event)) {
      jobs.at(to_index(dropped->job)).dropped += dropped->share;
    } else if (const auto* resubmitted = std::get_if<event::JobResubmitted>(&event)) {
      jobs.at(to_index(resubmitted->job)).dropped = 0;  // a new submission reads all of its data again
    }
  }
  for (const JobId job : jobs.get_ids()) {
    if (jobs[job].end_count != 1)
      throw std::logic_error{std::format("job {} ended {} times", to_index(job), jobs[job].end_count)};
  }
  return jobs;
}

/// The failure cause, if any, of a stream that the engine kept running.
std::optional<std::string> find_stream_failure(const StreamRunMetrics& metrics, const Stream& stream) {
  constexpr double threshold = 1 - 1e-9;
  if (metrics.lost_records >= threshold) return "the stream lost records";
  if (metrics.visible_lag >= stream.duration * threshold)
    return "the stream delivered nothing: no record became visible in the sink within workload.duration";
  return std::nullopt;
}

/// The billed machine time between `start` and `end`.
Seconds measure_machine_time(const EventLog& log, const Cluster& cluster, Seconds start, Seconds end) {
  IdVector<NodeId, bool> released(cluster.get_host_count(), false);
  int billed_count = cluster.get_machine_count();
  Seconds total;
  Seconds since = start;
  for (const auto& [time, change] : select_events<event::HostChanged>(log)) {
    const bool is_released = change.condition == HostCondition::removed;
    if (!cluster.is_machine(change.host) || is_released == released[change.host]) continue;
    const Seconds until = std::clamp(time, start, end);
    total += (until - since) * billed_count;
    since = until;
    released[change.host] = is_released;
    billed_count += is_released ? -1 : 1;
  }
  return total + (end - since) * billed_count;
}

void add_job_metrics(RunMetrics& metrics, const Job& job, const JobTotals& totals,
                     const WorkAccount& account) {
  metrics.latencies.push_back(totals.outcome == JobOutcome::succeeded ? totals.end - job.submit : never);
  if (totals.outcome == JobOutcome::failed) ++metrics.jobs_failed;
  metrics.account.useful += account.useful;
  metrics.account.lost += account.lost;
  metrics.account.speculative += account.speculative;
  metrics.account.abandoned += account.abandoned;
  metrics.protection += totals.protection;
  metrics.dropped += std::min(totals.dropped, 1.0);
}

/// Counts the events that belong to no job, from the end of the warm-up.
void add_fault_metrics(RunMetrics& metrics, const EventLog& log, Seconds warmup) {
  Seconds detection_sum;
  int detection_count = 0;
  for (const auto& [time, event] : log.entries) {
    if (warmup.is_positive() && time < warmup) continue;
    if (const auto* fault = std::get_if<event::FaultInjected>(&event)) {
      ++metrics.faults;
      if (fault->kind == FaultKind::task_error) ++metrics.task_errors;
      if (fault->kind == FaultKind::flaky) ++metrics.flaky_errors;
    }
    if (const auto* counted = std::get_if<event::CounterIncremented>(&event))
      metrics.counts[counted->counter] += counted->increment;
    if (const auto* detected = std::get_if<event::FaultDetected>(&event)) {
      detection_sum += time - detected->since;
      ++detection_count;
    }
  }
  if (detection_count > 0) metrics.detection = detection_sum / detection_count;
}

}  // namespace

int RunMetrics::count_unsuccessful_jobs() const {
  return std::ranges::fold_left(std::views::values(causes), 0, std::plus{});
}

RunMetrics compute_run_metrics(const EventLog& log, const Scenario& scenario) {
  const Workload& workload = scenario.workload;
  const auto accounts = compute_work_accounts(log, workload.jobs.size());
  auto job_totals = collect_job_totals(log, workload.jobs.size());

  RunMetrics metrics;
  if (workload.stream) {
    metrics.stream = compute_stream_metrics(log, *workload.stream, workload.warmup);
    const auto failure = find_stream_failure(*metrics.stream, *workload.stream);
    if (failure && job_totals.front().outcome == JobOutcome::succeeded) {
      job_totals.front().outcome = JobOutcome::failed;
      ++metrics.causes[{JobOutcome::failed, *failure}];
    }
  }
  Seconds start = never;
  Seconds end;
  for (const JobId id : workload.jobs.get_ids()) {
    const Job& job = workload.jobs[id];
    if (!workload.stream && job.submit < workload.warmup) continue;
    add_job_metrics(metrics, job, job_totals[id], accounts[id]);
    start = std::min(start, job.submit);
    end = std::max(end, job_totals[id].end);
  }
  if (metrics.latencies.empty()) throw InputError{"workload.warmup leaves no job to measure"};
  if (workload.stream) {
    start = std::min(workload.warmup, end);
    exclude_stream_warmup(metrics.account, metrics.protection, log, workload.warmup);
  }

  // A job that fails in the warm-up is excluded, but one that is stuck there holds its slots to the end.
  metrics.outcome = metrics.jobs_failed > 0 ? JobOutcome::failed : JobOutcome::succeeded;
  if (std::ranges::contains(job_totals, JobOutcome::stuck, &JobTotals::outcome))
    metrics.outcome = JobOutcome::stuck;
  for (const auto& [time, ended] : select_events<event::JobEnded>(log)) {
    if (ended.outcome != JobOutcome::succeeded) ++metrics.causes[{ended.outcome, ended.cause}];
  }
  metrics.completion = metrics.outcome == JobOutcome::succeeded ? end - start : never;
  metrics.machine_time = measure_machine_time(log, scenario.cluster, std::min(start, end), end);
  metrics.core_time = measure_core_time(log, scenario, {start, end}, metrics.account);
  metrics.dropped /= static_cast<double>(metrics.latencies.size());
  metrics.disturbed = log.affected_by_faults;
  metrics.end = log.end;
  add_fault_metrics(metrics, log, workload.warmup);
  return metrics;
}

}  // namespace faultline
