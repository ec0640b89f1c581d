// Replays a small job with one fault at every event time, on each host in turn.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <set>
#include <string>

#include "tests/support/engines.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

constexpr double workload_core_seconds = 6 * 10 + 2 * 8;

Scenario make_small_job(std::string_view fault) {
  return parse_test_scenario(std::format(R"({{
    "cluster": {{"racks": 2, "nodes_per_rack": 2, "node": {{"cores": 1, "nic": "1Gbps", "disk": "200MB/s"}}}},
    "workload": {{"stages": [
      {{"name": "map", "tasks": 6, "task_time": "10s", "input": "600MB", "output": "600MB"}},
      {{"name": "reduce", "from": ["map"], "blocking": true, "tasks": 2, "task_time": "8s", "output": "200MB"}}]}},
    "faults": [{}],
    "strategies": {{
      "hadoop": {{"engine": "mapreduce", "resubmit": {{"delay": "1s"}}, "config": {{
        "mapred.tasktracker.expiry.interval": "15s", "jobtracker.recovery": "task"}}}},
      "hadoop-record": {{"engine": "mapreduce", "resubmit": {{"delay": "1s"}}, "overheads": "none", "config": {{
        "jobtracker.recovery": "record", "jobtracker.record.interval": "4s"}}}},
      "yarn": {{"engine": "yarn", "resubmit": {{"delay": "1s"}}}},
      "yarn-on-nodes": {{"engine": "yarn", "resubmit": {{"delay": "1s"}}, "overheads": "none", "config": {{
        "yarn.master": "resource-manager", "yarn.resourcemanager.recovery.enabled": true,
        "yarn.nm.liveness-monitor.expiry-interval-ms": 15000}}}},
      "flink": {{"engine": "flink", "resubmit": {{"delay": "1s"}}, "config": {{
        "execution.checkpointing.interval": "5s", "heartbeat.interval": "2s", "heartbeat.timeout": "10s"}}}},
      "spark": {{"engine": "spark", "resubmit": {{"delay": "1s"}}, "config": {{
        "spark.network.timeout": "15s", "spark.decommission.enabled": true, "spark.storage.decommission.enabled": true}}}},
      "trino-query": {{"engine": "trino", "resubmit": {{"delay": "1s"}}, "config": {{
        "retry-policy": "QUERY", "query.remote-task.max-error-duration": "10s"}}}},
      "trino-task": {{"engine": "trino", "resubmit": {{"delay": "1s"}}, "config": {{
        "retry-policy": "TASK", "query.remote-task.max-error-duration": "10s"}}}},
      "restart": {{"engine": "olap", "resubmit": {{"delay": "1s"}}, "config": {{"olap.recovery": "restart"}}}},
      "coarse": {{"engine": "olap", "config": {{"olap.recovery": "coarse", "olap.materialize": {{"map": "local"}}}}}},
      "flink-batch": {{"engine": "flink", "resubmit": {{"delay": "1s"}}, "config": {{
        "execution.runtime-mode": "BATCH", "restart-strategy.type": "exponential-delay"}}}},
      "mpi": {{"engine": "mpi", "resubmit": {{"delay": "10s"}}, "config": {{
        "mpi.checkpoint.interval": "12s", "mpi.max.attempts": 2}}}},
      "hybrid": {{"engine": "olap", "config": {{
        "olap.recovery": "fine", "olap.materialize": "all", "olap.checkpoint.interval": "8s"}}}}
    }},
    "horizon": "1d"}})",
                                         fault));
}

/// The same amount of work, as a stream.
Scenario make_small_stream(std::string_view fault) {
  return parse_test_scenario(std::format(R"({{
    "cluster": {{"racks": 2, "nodes_per_rack": 2, "node": {{"cores": 1, "nic": "1Gbps", "disk": "200MB/s"}}}},
    "workload": {{"duration": "38s", "stages": [
      {{"name": "read", "tasks": 4, "rate": "1000/s", "record_size": "1kB", "record_time": "0.5ms"}},
      {{"name": "count", "from": ["read"], "tasks": 4, "record_time": "1.5ms", "state": "200MB", "state_change": "1MB/s"}}]}},
    "faults": [{}],
    "strategies": {{
      "aligned": {{"engine": "flink", "config": {{"high-availability.type": "zookeeper", "state.backend.type": "rocksdb",
        "execution.checkpointing.interval": "15s", "execution.checkpointing.min-pause": "15s", "heartbeat.timeout": "10s"}}}},
      "unaligned": {{"engine": "flink", "config": {{"high-availability.type": "kubernetes", "kubernetes.jobmanager.replicas": 2,
        "execution.checkpointing.interval": "15s", "execution.checkpointing.min-pause": "15s", "heartbeat.timeout": "10s",
        "execution.checkpointing.unaligned.enabled": true, "execution.checkpointing.incremental": true,
        "state.backend.type": "rocksdb", "execution.state-recovery.from-local": true, "scheduler-mode": "reactive"}}}},
      "storm": {{"engine": "storm", "config": {{"topology.max.spout.pending": 1000, "nimbus.task.launch.secs": 15}}}}
    }}}})",
                                         fault));
}

/// Every start and end time in a run, and the midpoint of each gap longer than 1 s.
std::set<Seconds> list_event_times(const EventLog& event_log) {
  std::set<Seconds> instants;
  for (const EventLog::Entry& entry : event_log.entries) instants.insert(entry.time);
  for (const auto& computed : get_events<event::WorkComputed>(event_log)) instants.insert(computed.since);
  Seconds before;
  for (const Seconds instant : std::set(instants)) {
    if (instant - before > 1_s) instants.insert((before + instant) / 2);
    before = instant;
  }
  instants.erase(event_log.end);
  return instants;
}

Seconds get_max_lag(const EventLog& event_log) {
  Seconds max_lag;
  for (const auto& lags : get_events<event::LagSampled>(event_log)) max_lag = std::max(max_lag, lags.visible);
  return max_lag;
}

/// simulate_scenario() verifies each run's accounting. Every fault is repaired, so every job must succeed.
void replay_fault(Scenario scenario, std::string_view fault, const std::vector<NodeId>& targets) {
  auto& host_fault = std::get<HostFault>(scenario.faults.front());
  for (const Strategy& strategy : scenario.strategies) {
    CAPTURE(strategy.name);
    int affected_count = 0;
    const EventLog baseline = simulate_scenario(scenario, strategy.name, {}, FaultSelection::off);
    for (const Seconds instant : list_event_times(baseline)) {
      for (const NodeId target : targets) {
        INFO(fault, " moved to ", scenario.cluster.get_host_name(target), " at ", instant.value());
        host_fault.timing.start = instant;
        host_fault.hosts = {target};
        EventLog event_log;
        REQUIRE_NOTHROW(event_log = simulate_scenario(scenario, strategy.name));
        REQUIRE(event_log.affected_by_faults);
        REQUIRE(get_events<event::JobEnded>(event_log).front().cause == "");
        REQUIRE(sum_usage(event_log, WorkOutcome::useful).work.value() ==
                doctest::Approx(workload_core_seconds));
        for (const auto& errors : get_events<event::RecordErrorsCounted>(event_log)) {
          REQUIRE(errors.lost_records == 0);
          REQUIRE((errors.duplicate_records == 0 || strategy.engine == "storm"));
        }
        const bool lost_work = sum_usage(event_log, WorkOutcome::lost).work.is_positive();
        // A lag of zero is subject to rounding error.
        const bool lag_differs = std::abs((get_max_lag(event_log) - get_max_lag(baseline)).value()) > 1e-9;
        affected_count += event_log.end != baseline.end || lost_work || lag_differs ? 1 : 0;
      }
    }
    const bool targets_storage =
        host_fault.kind == FaultKind::disk || targets.front() == scenario.cluster.get_store();
    // Storm keeps no files, and a running topology needs no Nimbus.
    const bool storm_unaffected = targets_storage || targets.front() == scenario.cluster.get_master();
    CHECK((affected_count == 0) == (storm_unaffected && strategy.engine == "storm"));
  }
}

void replay_job_and_stream(std::string_view fault, const std::vector<NodeId>& targets) {
  replay_fault(make_small_job(fault), fault, targets);
  replay_fault(make_small_stream(fault), fault, targets);
}

const std::vector nodes{NodeId{0}, NodeId{1}, NodeId{2}, NodeId{3}};
const std::vector master{NodeId{4}};
const std::vector storage{NodeId{5}};

std::string make_timed_fault(std::string_view kind, std::string_view duration,
                             std::string_view extra_keys = "") {
  return std::format(R"({{"kind": "{}", "target": "r0n0", "at": "1s", "duration": "{}"{}}})", kind, duration,
                     extra_keys);
}

TEST_CASE("every engine is replayed") {
  std::set<std::string> engines;
  for (const Scenario& scenario : {make_small_job(""), make_small_stream("")}) {
    for (const Strategy& strategy : scenario.strategies) engines.insert(strategy.engine);
  }
  CHECK(engines.size() == get_engine_catalog().size());
}

TEST_CASE("a crash at any instant") {
  replay_job_and_stream(make_timed_fault("crash", "100s"), nodes);
  replay_job_and_stream(make_timed_fault("crash", "1s"), nodes);
}

TEST_CASE("a kill or a pre-emption at any instant") {
  replay_job_and_stream(make_timed_fault("kill", "5s"), nodes);
  replay_job_and_stream(make_timed_fault("preempt", "100s", R"(, "notice": "5s")"), nodes);
}

TEST_CASE("a hang at any instant") {
  replay_job_and_stream(make_timed_fault("hang", "3s"), nodes);
  replay_job_and_stream(make_timed_fault("hang", "100s"), nodes);
}

TEST_CASE("a partition at any instant") {
  replay_job_and_stream(make_timed_fault("partition", "100s"), nodes);
  replay_job_and_stream(make_timed_fault("partition", "100s", R"(, "peers": ["r0n1", "r1n0"])"), nodes);
}

TEST_CASE("a slow, flaky or disk fault at any instant") {
  replay_job_and_stream(make_timed_fault("slow", "100s", R"(, "factor": 0.1)"), nodes);
  replay_job_and_stream(make_timed_fault("flaky", "5s", R"(, "probability": 1)"), nodes);
  replay_job_and_stream(R"({"kind": "disk", "target": "r0n0", "at": "1s"})", nodes);
}

TEST_CASE("a fault of the master or the NameNode at any instant") {
  for (const std::string_view kind : {"crash", "kill", "hang", "partition"}) {
    replay_job_and_stream(make_timed_fault(kind, "30s"), master);
    replay_job_and_stream(make_timed_fault(kind, "30s"), storage);
  }
}

TEST_CASE("a fault of a stream's source or sink at any instant") {
  for (const std::string& fault :
       {make_timed_fault("crash", "200s"), make_timed_fault("slow", "30s", R"(, "factor": 0.1)")}) {
    const Scenario scenario = make_small_stream(fault);
    replay_fault(scenario, fault, {scenario.cluster.get_source(), scenario.cluster.get_sink()});
  }
}

TEST_CASE("an interval of task errors at any instant") {
  Scenario scenario =
      make_small_job(R"({"kind": "task-error", "probability": 1, "at": "1s", "duration": "2s"})");
  for (const Strategy& strategy : scenario.strategies) {
    std::size_t fault_count = 0;
    for (const Seconds instant :
         list_event_times(simulate_scenario(scenario, strategy.name, {}, FaultSelection::off))) {
      INFO(strategy.name, " at ", instant.value());
      std::get<TaskError>(scenario.faults.front()).timing.start = instant;
      const EventLog event_log = simulate_scenario(scenario, strategy.name);
      REQUIRE(get_worst_outcome(event_log) == JobOutcome::succeeded);
      REQUIRE(sum_usage(event_log, WorkOutcome::useful).work.value() ==
              doctest::Approx(workload_core_seconds));
      fault_count += get_events<event::FaultInjected>(event_log).size();
    }
    CHECK(fault_count > 0);
  }
}

}  // namespace
}  // namespace faultline
