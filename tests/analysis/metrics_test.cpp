#include <doctest/doctest.h>

#include "analysis/metrics/metric.hpp"
#include "sim/core/input_error.hpp"
#include "tests/analysis/synthetic_results.hpp"

namespace faultline {
namespace {

constexpr JobId job0{0};
constexpr JobId job1{1};
constexpr JobId job2{2};

EventLog make_event_log(std::vector<EventLog::Entry> entries) {
  const Seconds end = entries.back().time;
  return {std::move(entries), end, true};
}

event::JobEnded make_success_event(JobId job) { return {job, JobOutcome::succeeded, ""}; }

Sample sample_metric(std::string_view metric, const RunMetrics& actual, const RunMetrics& baseline = {}) {
  return get_metric(metric).sample({actual, baseline, {}});
}

TEST_CASE("the metrics of a single job") {
  const RunMetrics run = compute_run_metrics(
      make_event_log({
          {150_s, event::FaultInjected{FaultKind::crash, NodeId{1}}},
          {160_s, event::FaultInjected{FaultKind::hang, NodeId{2}}},
          {170_s, event::FaultDetected{NodeId{2}, 160_s}},
          {180_s, event::FaultDetected{NodeId{1}, 150_s}},
          {180_s, event::CounterIncremented{Counter::restarts}},
          {190_s, event::CounterIncremented{Counter::restarts}},
          {200_s, event::RecoveryDataWritten{job0, Bytes{7}}},
          {300_s, event::RecoveryDataWritten{job0, Bytes{8}}},
          {1000_s, event::WorkComputed{NodeId{0}, 100_s, Work{135}}},
          {1000_s, event::WorkAccounted{job0, WorkOutcome::useful, {Work{100}, Bytes{1000}}}},
          {1000_s, event::WorkAccounted{job0, WorkOutcome::lost, {Work{30}, Bytes{300}}}},
          {1000_s, event::WorkAccounted{job0, WorkOutcome::speculative, {Work{5}, Bytes{50}}}},
          {1000_s, make_success_event(job0)},
      }),
      make_jobs_scenario({100}));
  CHECK(run.outcome == JobOutcome::succeeded);
  const std::vector<std::pair<std::string, Sample>> expected{
      {"completion_s", {900}},   {"baseline_s", {800}}, {"useful_work_s", {100}},
      {"lost_work_s", {30}},     {"lost_bytes", {300}}, {"speculative_work_s", {5}},
      {"abandoned_work_s", {0}}, {"node_hours", {1}},   {"protection_bytes", {15}},
      {"faults", {2}},           {"detection_s", {20}}, {"restarts", {2}},
      {"checkpoints", {0}},      {"lost_blocks", {0}},  {"job_latency_s", {900}},
      {"job_delay_s", {100}},    {"jobs_failed", {0}},  {"dropped_share", {0}},
      {"max_lag_s", {}}};
  for (const auto& row : expected) {
    CAPTURE(row.first);
    CHECK(sample_metric(row.first, run, make_run_metrics({800})) == row.second);
  }
}

TEST_CASE("a failed job has an infinite completion time and keeps its cause") {
  const RunMetrics run = compute_run_metrics(
      make_event_log({{50_s, event::WorkComputed{NodeId{0}, 0_s, Work{40}}},
                      {50_s, event::WorkAccounted{job0, WorkOutcome::abandoned, {Work{40}, Bytes{}}}},
                      {50_s, event::JobEnded{job0, JobOutcome::failed, "gave up"}}}),
      make_jobs_scenario({0}));
  CHECK(run.outcome == JobOutcome::failed);
  CHECK(run.causes.at({JobOutcome::failed, "gave up"}) == 1);
  CHECK(sample_metric("completion_s", run) == Sample{infinite_time});
  CHECK(sample_metric("abandoned_work_s", run) == Sample{40});
  CHECK(sample_metric("node_hours", run) == Sample{200.0 / 3600});
  CHECK(sample_metric("detection_s", run).empty());
}

TEST_CASE("a run of several jobs succeeds only if every job succeeds") {
  const Scenario scenario = make_jobs_scenario({0, 10, 20});
  const auto measure_with_outcome = [&](JobOutcome outcome) {
    return compute_run_metrics(make_event_log({{30_s, make_success_event(job1)},
                                               {40_s, make_success_event(job0)},
                                               {70_s, event::JobEnded{job2, outcome, "why"}}}),
                               scenario);
  };
  const RunMetrics failed = measure_with_outcome(JobOutcome::failed);
  CHECK(failed.outcome == JobOutcome::failed);
  CHECK(sample_metric("completion_s", failed) == Sample{infinite_time});
  CHECK(sample_metric("jobs_failed", failed) == Sample{1});
  CHECK(sample_metric("job_latency_s", failed) == Sample{40, 20, infinite_time});
  CHECK(sample_metric("job_delay_s", failed, make_run_metrics({35, infinite_time, 5})) ==
        Sample{5, infinite_time});
  // The first job gains 10 s from the failed job's slots, which counts only if the baseline fails too.
  CHECK(sample_metric("job_delay_s", failed, make_run_metrics({50, 15, 5})) == Sample{0, 5, infinite_time});
  CHECK(sample_metric("job_delay_s", failed, make_run_metrics({50, 15, infinite_time})) == Sample{-10, 5});

  const RunMetrics stuck = measure_with_outcome(JobOutcome::stuck);
  CHECK(stuck.outcome == JobOutcome::stuck);
  CHECK(sample_metric("completion_s", stuck) == Sample{infinite_time});
  CHECK(sample_metric("jobs_failed", stuck) == Sample{0});
}

TEST_CASE("spares are billed, and released machines are not") {
  Scenario scenario = make_jobs_scenario({100});
  scenario.cluster.spares = 1;
  const RunMetrics run = compute_run_metrics(
      make_event_log({
          {50_s, event::HostChanged{NodeId{0}, HostCondition::removed}},
          {200_s, event::HostChanged{NodeId{0}, HostCondition::up}},
          {300_s, event::HostChanged{NodeId{1}, HostCondition::crashed}},
          {400_s, event::HostChanged{scenario.cluster.get_master(), HostCondition::removed}},
          {900_s, event::HostChanged{NodeId{2}, HostCondition::removed}},
          {1100_s, make_success_event(job0)},
      }),
      scenario);
  CHECK(run.machine_time.value() == 5 * 1000 - 100 - 200);
}

TEST_CASE("dropped data is capped per job, then averaged") {
  const RunMetrics run = compute_run_metrics(make_event_log({{1_s, event::DataDropped{job0, 0.75}},
                                                             {2_s, event::DataDropped{job0, 0.75}},
                                                             {3_s, event::DataDropped{job1, 0.25}},
                                                             {4_s, event::JobResubmitted{job1}},
                                                             {5_s, event::DataDropped{job1, 0.5}},
                                                             {9_s, make_success_event(job0)},
                                                             {9_s, make_success_event(job1)}}),
                                             make_jobs_scenario({0, 0}));
  CHECK(run.dropped == 0.75);
}

TEST_CASE("the warm-up is excluded from the metrics") {
  Scenario scenario = make_jobs_scenario({0, 100});
  scenario.workload.warmup = 60_s;
  const EventLog log = make_event_log({
      {10_s, event::FaultInjected{FaultKind::crash, NodeId{1}}},
      {20_s, event::FaultDetected{NodeId{1}, 10_s}},
      {20_s, event::CounterIncremented{Counter::restarts}},
      {110_s, event::FaultInjected{FaultKind::crash, NodeId{2}}},
      {120_s, event::RecoveryDataWritten{job0, Bytes{9}}},
      {130_s, event::WorkComputed{NodeId{0}, 0_s, Work{12}}},
      {130_s, event::WorkAccounted{job1, WorkOutcome::useful, {Work{5}, Bytes{}}}},
      {130_s, make_success_event(job1)},
      {500_s, event::WorkAccounted{job0, WorkOutcome::abandoned, {Work{7}, Bytes{}}}},
      {500_s, event::JobEnded{job0, JobOutcome::failed, "gave up"}},
  });
  const RunMetrics run = compute_run_metrics(log, scenario);
  CHECK(sample_metric("completion_s", run) == Sample{30});
  CHECK(sample_metric("job_latency_s", run) == Sample{30});
  CHECK(sample_metric("useful_work_s", run) == Sample{5});
  CHECK(sample_metric("faults", run) == Sample{1});
  CHECK(run.machine_time == 120_s);
  CHECK(sample_metric("detection_s", run).empty());
  for (const char* metric : {"abandoned_work_s", "protection_bytes", "restarts", "jobs_failed"}) {
    CHECK(sample_metric(metric, run) == Sample{0});
  }
  scenario.workload.warmup = 101_s;
  CHECK_THROWS_AS(compute_run_metrics(log, scenario), InputError);
}

TEST_CASE("an inconsistent event log throws") {
  const EventLog unbalanced =
      make_event_log({{1_s, event::WorkComputed{NodeId{0}, 0_s, Work{1}}}, {1_s, make_success_event(job0)}});
  CHECK_THROWS_WITH(compute_run_metrics(unbalanced, make_jobs_scenario({0})),
                    doctest::Contains("work accounting mismatch"));
  CHECK_THROWS_WITH(
      compute_run_metrics(make_event_log({{1_s, make_success_event(job0)}}), make_jobs_scenario({0, 0})),
      "job 1 ended 0 times");
}

}  // namespace
}  // namespace faultline
