#pragma once

#include "analysis/metrics/stream_run_metrics.hpp"
#include "tests/models/flink/flink_fixture.hpp"

namespace faultline::streaming {

using flink::get_checkpoint_times;
using flink::get_end_time;
using flink::get_failure_cause;
using flink::get_lost_work;
using flink::make_fault;
using flink::Near;
using flink::ScenarioFixture;
using flink::sum_protected_bytes;

/// The Flink fixture's cluster and settings, with 800 records/s for 1,000 s. Its capacity is 1,000 records/s.
inline ScenarioFixture make_stream_fixture(
    std::string stages = R"({"name": "events", "tasks": 4, "rate": "800/s",
                                                   "record_size": "100B", "record_time": "4ms"})") {
  return flink::make_flink_fixture(std::move(stages))
      .add_settings({"workload.duration=1000s", "jobmanager.execution.failover-strategy=full"});
}

/// The same work in one region. The consumers are the bottleneck; each processes a 32 KiB buffer in 0.128 s.
inline ScenarioFixture make_keyed_fixture() {
  return make_stream_fixture(R"({"name": "events", "tasks": 4, "rate": "800/s", "record_size": "1KiB"},
                         {"name": "count", "tasks": 4, "record_time": "4ms", "from": ["events"]})");
}

/// A run's event log and its stream metrics as plain numbers.
struct StreamObservation {
  EventLog log;
  double max_lag;
  double visible_lag;
  double availability;
  std::vector<double> catch_ups;
  double duplicates;
  double lost;
  double overcounted;
};

inline StreamObservation observe_run(const ScenarioFixture& fixture, int run = 0) {
  const Scenario scenario = fixture.make_scenario();
  EventLog log = simulate_scenario(scenario, {}, RunId{run});
  const StreamRunMetrics metrics = compute_stream_metrics(log, scenario.workload.stream.value());
  std::vector<double> catch_ups;
  catch_ups.reserve(metrics.catch_ups.size());
  for (const Seconds time : metrics.catch_ups) catch_ups.push_back(time.value());
  return {std::move(log),
          metrics.max_lag.value(),
          metrics.visible_lag.value(),
          metrics.availability.value_or(-1),
          std::move(catch_ups),
          metrics.duplicate_records,
          metrics.lost_records,
          metrics.overcounted_records};
}

}  // namespace faultline::streaming
