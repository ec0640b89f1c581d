// Regression tests for bugs that chaos seeds found, each reduced to a minimal scenario.

#include <doctest/doctest.h>

#include <format>

#include "tests/chaos/passes.hpp"

namespace faultline::chaos {
namespace {

TEST_CASE(
    "a reducer whose in-rack bytes are negative by rounding error still receives the cross-rack bytes") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"racks": 2, "nodes_per_rack": 7, "rack_uplink": "2Gbps"}, "seed": 256601,
    "workload": {"stages": [
      {"name": "s0", "tasks": 24, "task_time": "100s", "input": "1MB"},
      {"name": "s1", "from": [{"stage": "s0", "exchange": "forward"}], "tasks": 24, "skew": 2, "output": "2GB",
       "task_time": {"dist": "lognormal", "mean": "30s", "sigma": 0.8}},
      {"from": ["s1"], "tasks": 24, "task_time": "0s"}]},
    "strategies": {"it": {"engine": "yarn", "config": {
      "yarn.master": "resource-manager", "mapreduce.reduce.speculative": false}}}})");
  CHECK(get_worst_outcome(event_log) == JobOutcome::succeeded);
}

TEST_CASE("combined slow faults leave a node at least 1e-6 of its speed") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 1, "node": {"cores": 1}},
    "workload": {"stages": [{"tasks": 2, "task_time": "1s"}]},
    "faults": [{"kind": "slow", "target": "r0", "factor": 1e-5}, {"kind": "slow", "target": "r0", "factor": 1e-9}],
    "strategies": {"it": {"engine": "olap", "overheads": "none", "config": {"olap.slots.per.node": 2}}}})");
  CHECK(event_log.end.value() == doctest::Approx(2e6));
}

TEST_CASE("the Hadoop jobs of one chain share its node limit") {
  for (const char* engine : {"mapreduce", "yarn"}) {
    const EventLog event_log = simulate_checked(std::format(R"({{
      "cluster": {{"nodes_per_rack": 3, "node": {{"cores": 1}}}},
      "workload": {{"jobs": [{{"nodes": 1, "stages": [{{"task_time": ["100s"]}}, {{"task_time": ["100s"]}}]}}]}},
      "strategies": {{"it": {{"engine": "{}", "overheads": "none"}}}}}})",
                                                            engine));
    CHECK(event_log.end.value() == doctest::Approx(200).epsilon(0.05));
  }
}

TEST_CASE("the expiry of a restarted tracker's old registration does not let the job use a second host") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 2, "node": {"cores": 1}},
    "workload": {"jobs": [{"nodes": 1, "stages": [{"tasks": 3, "task_time": "100s"}]}]},
    "faults": [{"kind": "kill", "target": "r0", "at": "10s", "duration": "1s"}],
    "strategies": {"it": {"engine": "mapreduce", "config": {"mapred.tasktracker.expiry.interval": "30s"}}}})");
  CHECK(event_log.end > 11_s + 3 * 100_s);
}

TEST_CASE(
    "reducers on a job's only host, which it has blacklisted, do not block its maps from another host") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"racks": 2, "nodes_per_rack": 4}, "seed": 879485,
    "workload": {"jobs": [{"nodes": 1, "stages": [
      {"name": "map", "tasks": 13, "task_time": {"dist": "lognormal", "mean": "30s", "sigma": 0.8}},
      {"from": ["map"], "tasks": 5, "task_time": "10s"}]}]},
    "faults": [{"kind": "flaky", "target": "each-rack", "probability": 0.6, "duration": "700s"}],
    "strategies": {"it": {"engine": "mapreduce"}}})");
  CHECK(sum_counter(event_log, Counter::faulty_job_listings) > 0);
  CHECK(get_worst_outcome(event_log) != JobOutcome::stuck);
}

/// Two tasks of 100 s on two nodes, with a 300 s executor timeout.
EventLog simulate_two_tasks(std::string_view stage_keys, std::string_view faults) {
  return simulate_checked(std::format(R"({{
    "cluster": {{"nodes_per_rack": 2, "node": {{"cores": 1}}}},
    "workload": {{"stages": [{{"tasks": 2, "task_time": "100s"{}}}]}},
    "faults": [{}],
    "strategies": {{"it": {{"engine": "spark", "overheads": "none", "config": {{"spark.network.timeout": "300s"}}}}}}}})",
                                      stage_keys, faults));
}

TEST_CASE("a flaky fault does not resume a task whose executor has died") {
  const EventLog event_log = simulate_two_tasks("", R"(
    {"kind": "crash", "target": "r0", "at": "10s", "duration": "1s"},
    {"kind": "flaky", "target": "r0", "probability": 1, "at": "20s", "duration": "30s"})");
  CHECK(sum_usage(event_log, WorkOutcome::lost).work.value() == doctest::Approx(2 * 10));
}

TEST_CASE("a write timeout does not resume a task whose executor has died") {
  const EventLog event_log = simulate_two_tasks(R"(, "output": "1GB")", R"(
    {"kind": "crash", "target": "r0n0", "at": "10s", "duration": "1s"},
    {"kind": "crash", "target": "r0n1", "at": "10s", "duration": "200s"})");
  CHECK(sum_usage(event_log, WorkOutcome::lost).work.value() == doctest::Approx(2 * 10));
}

TEST_CASE("a node that is in the pool twice does not make a job wider than its cluster") {
  // The second job is admitted while the first worker of r0n0 is dead but not yet detected.
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 2, "node": {"cores": 1}},
    "workload": {"jobs": [{"stages": [{"task_time": ["0s"]}]},
                          {"submit": "20s", "stages": [{"tasks": 3, "task_time": "100s"}]}]},
    "faults": [{"kind": "crash", "target": "r0n0", "at": "10s", "duration": "1s"}],
    "strategies": {"it": {"engine": "mpi", "config": {"mpi.max.attempts": 3}}}})");
  CHECK(get_worst_outcome(event_log) == JobOutcome::succeeded);
}

TEST_CASE("a write does not wait for a dead worker that had nothing to write") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 2}, "seed": 200418,
    "workload": {"stages": [
      {"name": "s1", "tasks": 1, "task_time": {"dist": "lognormal", "mean": "30s", "sigma": 0.8}, "output": "2GB", "blocking": true},
      {"task_time": ["0s", "0s"]}]},
    "faults": [{"kind": "kill", "target": "any-node", "at": "25s"}, {"kind": "disk", "target": "each-node", "at": "25s"}],
    "strategies": {"it": {"engine": "mpi", "config": {"mpi.checkpoint.interval": "20s"}}}})");
  CHECK(get_worst_outcome(event_log) == JobOutcome::failed);
}

TEST_CASE("a replay storm leaves no negative bytes to abandon") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 3},
    "workload": {"duration": "900s", "stages": [{"name": "spout", "tasks": 8, "rate": "1000/s", "record_size": "10kB"},
                                                {"from": ["spout"], "tasks": 5, "record_time": "4500us"}]},
    "faults": [{"kind": "crash", "target": "sink", "duration": "2000s"},
               {"kind": "crash", "target": "r0n2", "at": "2625.145s", "duration": "7.7s"}],
    "strategies": {"it": {"engine": "storm"}}})");
  CHECK(get_worst_outcome(event_log) == JobOutcome::stuck);
}

TEST_CASE("untracked tuples that were never processed are not lost work when they are read again") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 1},
    "workload": {"duration": "300s", "stages": [{"name": "spout", "tasks": 3, "rate": "1000/s"},
                                                {"from": ["spout"], "tasks": 3, "record_time": "400us"}]},
    "faults": [{"kind": "task-error", "probability": 1, "at": "153.445s", "duration": "45s"}, {"kind": "crash", "target": "sink"}],
    "strategies": {"it": {"engine": "storm", "config": {"storm.kafka.processing.guarantee": "NO_GUARANTEE"}}}})");
  CHECK(sum_usage(event_log, WorkOutcome::lost).work.value() == doctest::Approx(0));
}

TEST_CASE("a query whose workers all die during deployment runs when they restart") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 1}, "workload": {"stages": [{"task_time": ["5s"]}]},
    "faults": [{"kind": "kill", "target": "r0", "at": "0.6s", "duration": "45s"}],
    "strategies": {"it": {"engine": "olap"}}})");
  CHECK(event_log.end.value() == doctest::Approx(0.6 + 45 + 5));
}

TEST_CASE("a Flink batch job continues after a JobManager outage longer than its lease") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 1}, "workload": {"stages": [{"task_time": ["100s"]}]},
    "faults": [{"kind": "crash", "target": "master", "at": "10s", "duration": "70s"}],
    "strategies": {"it": {"engine": "flink", "overheads": "none", "config": {
      "high-availability.type": "zookeeper", "execution.runtime-mode": "BATCH"}}}})");
  CHECK(event_log.end.value() == doctest::Approx(10 + 70 + 100));
}

TEST_CASE("two Flink jobs that each hold part of their slots do not deadlock") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 4, "node": {"cores": 1}},
    "workload": {"jobs": [{"stages": [{"name": "a", "tasks": 2, "task_time": "100s"}, {"from": ["a"], "tasks": 2, "task_time": "1s"}]},
                          {"stages": [{"name": "a", "tasks": 2, "task_time": "100s"}, {"from": ["a"], "tasks": 2, "task_time": "1s"}]}]},
    "faults": [{"kind": "crash", "target": ["r0n0", "r0n3"], "at": "50s"}],
    "strategies": {"it": {"engine": "flink", "config": {"execution.checkpointing.interval": "20s"}}}})");
  CHECK(get_worst_outcome(event_log) == JobOutcome::succeeded);
  CHECK(event_log.end > 50_s + 300_s);
}

TEST_CASE("a join does not rebuild in a slot where it is still probing") {
  const EventLog event_log = simulate_checked(R"({
    "cluster": {"nodes_per_rack": 3, "node": {"cores": 1}},
    "workload": {"stages": [
      {"name": "probe", "tasks": 3, "task_time": "50s", "output": "300MB"},
      {"name": "build", "tasks": 3, "task_time": "5s", "output": "20MB"},
      {"from": [{"stage": "probe", "exchange": "forward"}, {"stage": "build", "build": true}], "tasks": 3, "task_time": "100s"}]},
    "faults": [{"kind": "kill", "target": "r0n1", "at": "40s", "duration": "0.5s"}],
    "strategies": {"it": {"engine": "olap", "config": {"olap.recovery": "fine"}}}})");
  CHECK(sum_counter(event_log, Counter::restarts) == 1);
}

TEST_CASE("a fault beyond the horizon does not change how a stream's checkpoints are skipped") {
  const CheckResult result = check_scenario(R"({
    "cluster": {"nodes_per_rack": 3}, "horizon": "1h",
    "workload": {"duration": "900s", "stages": [{"tasks": 8, "rate": "1000/s", "record_time": "7200us"}]},
    "faults": [{"kind": "hang", "target": "source", "at": "478.302s", "duration": "2000s"},
               {"kind": "slow", "target": "sink", "factor": 0.7, "duration": "2000s"}],
    "strategies": {"it": {"engine": "flink", "config": {
      "execution.checkpointing.interval": "40s", "taskmanager.numberOfTaskSlots": 1}}}})");
  CHECK(result.violations.empty());
}

}  // namespace
}  // namespace faultline::chaos
