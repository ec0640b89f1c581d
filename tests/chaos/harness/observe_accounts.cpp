#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/metrics/run_metrics.hpp"
#include "sim/world/tasks.hpp"
#include "tests/chaos/harness/observers.hpp"
#include "tests/support/records.hpp"

namespace faultline::chaos {
namespace {

bool is_greater(Work a, Work b) { return a > b + Work{1e-5} + b * 1e-7; }
bool is_different(Work a, Work b) { return is_greater(a, b) || is_greater(b, a); }

Work compute_job_work(const Scenario& scenario, JobId job) {
  const Random run_stream = Random{scenario.seed}.derive_stream(RunId{0});
  const auto& stages = scenario.workload.jobs[job].stages;
  Work work;
  for (const StageId stage : stages.get_ids()) {
    for (const TaskSize& task : draw_tasks(run_stream, job, stage, stages[stage])) work += task.work;
  }
  return work;
}

/// The record errors that a stream's settings and history permit.
struct AllowedErrors {
  bool duplicates = false;
  bool losses = false;
  bool overcounts = false;
};

AllowedErrors get_allowed_errors(const RunObservation& observation) {
  AllowedErrors allowed;
  const Job& job = observation.scenario->workload.jobs.front();
  const bool overridden = observation.find_setting("sink.delivery-guarantee").has_value();
  const auto has_sink = [&](Sink kind, std::string_view guarantee) {
    if (overridden) return observation.has_choice("sink.delivery-guarantee", guarantee);
    for (const StageId stage : job.stages.get_ids()) {
      if (job.stages[stage].sink == kind && job.count_consumers()[stage] == 0) return true;
    }
    return false;
  };
  const bool buffered = has_sink(Sink::buffered, "none");
  const bool resubmitted = !get_events<event::JobResubmitted>(observation.event_log).empty();
  allowed.duplicates = buffered || has_sink(Sink::flushing, "at-least-once") || resubmitted;
  allowed.overcounts = observation.has_choice("execution.checkpointing.mode", "AT_LEAST_ONCE");
  allowed.duplicates |= allowed.overcounts;

  const Seconds length = observation.event_log.end;
  const bool may_expire =
      has_sink(Sink::transactional, "exactly-once") &&
      length > observation.get_setting_or("transaction.timeout.ms", Seconds::make_unlimited());
  allowed.losses =
      buffered || may_expire || observation.has_choice("scan.startup.mode", "latest-offset") ||
      std::ranges::any_of(job.stages, [&](const Stage& stage) { return stage.stream->retention < length; });
  if (observation.get_strategy().engine != "storm") return allowed;

  constexpr std::string_view guarantee = "storm.kafka.processing.guarantee";
  const bool has_ackers = observation.get_setting_or("topology.acker.executors", 1) > 0;
  const bool at_most_once =
      observation.find_setting(guarantee) ? observation.has_choice(guarantee, "AT_MOST_ONCE") : !has_ackers;
  allowed.duplicates = allowed.overcounts = !at_most_once;
  allowed.losses |= at_most_once || !has_ackers || observation.has_choice(guarantee, "NO_GUARANTEE");
  return allowed;
}

InvariantViolation check_stream_records(const RunObservation& observation, const AllowedErrors& allowed) {
  // Errors of less than half a record are not observable.
  for (const auto& errors : get_events<event::RecordErrorsCounted>(observation.event_log)) {
    if (errors.duplicate_records > 0.5 && !allowed.duplicates)
      return std::format("{} records were seen twice", errors.duplicate_records);
    if (errors.lost_records > 0.5 && !allowed.losses)
      return std::format("{} records were lost", errors.lost_records);
    if (errors.overcounted_records > 0.5 && !allowed.overcounts)
      return std::format("{} records were applied twice", errors.overcounted_records);
  }
  return std::nullopt;
}

}  // namespace

InvariantViolation check_accounting(const RunObservation& observation) {
  struct WorkTotals {
    Work done;
    Work metered;
    Work accounted;
  };
  IdVector<JobId, WorkTotals> jobs(observation.scenario->workload.jobs.size());
  for (const RunObservation::ProgressInterval& interval : observation.intervals) {
    const RunObservation::ObservedFlow& flow = observation.flows[interval.flow_index];
    for (const auto& [route, amount] : flow.demands) {
      if (route.port != Port::cores) continue;
      if (!flow.unit) return "cores ran for no job";
      jobs[flow.unit->job].done += Work{amount * interval.fraction};
    }
  }
  for (const auto& computed : get_events<event::WorkComputed>(observation.event_log))
    jobs[computed.unit.job].metered += computed.work;
  for (const auto& accounted : get_events<event::WorkAccounted>(observation.event_log)) {
    const auto [work, bytes] = accounted.usage;
    if (!(work > Work{-1e-6} && bytes > Bytes{-1}))
      return std::format("{} core-seconds and {} bytes were settled", work.value(), bytes.value());
    jobs[accounted.job].accounted += work;
  }
  for (const JobId job : jobs.get_ids()) {
    const auto [done, metered, accounted] = jobs[job];
    if (is_different(done, metered) || is_different(metered, accounted)) {
      return std::format("job {} did {} core-seconds, of which {} were metered and {} settled", to_index(job),
                         done.value(), metered.value(), accounted.value());
    }
  }
  return std::nullopt;
}

InvariantViolation check_results(const RunObservation& observation) {
  const Scenario& scenario = *observation.scenario;
  IdVector<JobId, Work> useful(scenario.workload.jobs.size());
  IdVector<JobId, bool> may_be_incomplete(useful.size(), false);
  if (scenario.workload.stream) {
    const AllowedErrors allowed = get_allowed_errors(observation);
    if (InvariantViolation violation = check_stream_records(observation, allowed)) return violation;
    may_be_incomplete.front() = allowed.losses;
  }
  for (const auto& [time, logged] : observation.event_log.entries) {
    if (const auto* accounted = std::get_if<event::WorkAccounted>(&logged);
        accounted && accounted->outcome == WorkOutcome::useful)
      useful[accounted->job] += accounted->usage.work;
    if (const auto* dropped = std::get_if<event::DataDropped>(&logged))
      may_be_incomplete[dropped->job] = true;
  }
  for (const auto& ended : get_events<event::JobEnded>(observation.event_log)) {
    const Work expected =
        ended.outcome == JobOutcome::succeeded ? compute_job_work(scenario, ended.job) : Work{};
    if (is_greater(useful[ended.job], expected) ||
        (is_greater(expected, useful[ended.job]) && !may_be_incomplete[ended.job])) {
      return std::format("{} core-seconds reached the result of job {}, and not {}",
                         useful[ended.job].value(), to_index(ended.job), expected.value());
    }
  }
  return std::nullopt;
}

InvariantViolation check_metrics(const RunObservation& observation) {
  const EventLog& event_log = observation.event_log;
  if (!std::ranges::is_sorted(event_log.entries, {}, &EventLog::Entry::time))
    return "the record goes back in time";
  const RunMetrics metrics = compute_run_metrics(event_log, *observation.scenario);
  const CoreTime& cores = metrics.core_time;
  const StreamRunMetrics stream = metrics.stream.value_or(StreamRunMetrics{});
  const std::initializer_list<std::pair<std::string_view, double>> values{
      {"lost bytes", metrics.account.lost.bytes.value()},
      {"protection bytes", metrics.protection.value()},
      {"machine time", metrics.machine_time.value()},
      {"detection time", metrics.detection.value_or(0_s).value()},
      {"core time in protection", cores.protection.value()},
      {"core time in restores", cores.restore.value()},
      {"core time in detection", cores.detection.value()},
      {"core time in back-off", cores.back_off.value()},
      {"core time down", cores.down.value()},
      {"idle core time", cores.compute_idle_time(metrics.account).value()},
      {"lag", stream.max_lag.value()},
      {"visible lag", stream.visible_lag.value()},
      {"availability", stream.availability.value_or(0)},
      {"unavailability", 1 - stream.availability.value_or(0)},
      {"duplicate records", stream.duplicate_records},
      {"lost records", stream.lost_records},
      {"overcounted records", stream.overcounted_records}};
  for (const auto& [name, value] : values) {
    if (!std::isfinite(value) || value < -1e-3) return std::format("{} is {}", name, value);
  }
  return std::nullopt;
}

}  // namespace faultline::chaos
