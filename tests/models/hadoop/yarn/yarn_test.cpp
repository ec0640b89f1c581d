// Allocating and starting a container take up to 1 s each, so each wave of tasks is up to 2 s late.

#include <doctest/doctest.h>

#include "models/hadoop/yarn/config.hpp"
#include "tests/models/hadoop/mapreduce/scenario_fixture.hpp"
#include "tests/support/between.hpp"

namespace faultline::mapreduce {
namespace {

ScenarioFixture use_yarn(ScenarioFixture fixture) {
  fixture.engine = "yarn";
  return fixture;
}

std::string get_first_cause(const EventLog& log) { return get_events<event::JobEnded>(log).at(0).cause; }

const std::string masters_on_nodes = R"("yarn.master": "resource-manager")";
const std::string short_expiry = R"("yarn.nm.liveness-monitor.expiry-interval-ms": 30000)";
const std::string dominant_calculator = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
const std::string long_last_map = R"("stages": [
    {"name": "map", "output": "9MB", "task_time": ["9s", "9s", "9s", "9s", "9s", "9s", "9s", "9s", "191s"]},
    {"name": "reduce", "from": ["map"], "blocking": true, "tasks": 4, "task_time": "10s"}])";

TEST_CASE("maps and reduces share one pool of containers") {
  const EventLog log = use_yarn({.workload = make_stages(8, "100s", 8, "50s")}).run();
  CHECK(log.end.value() == InRange{300, 313});
  CHECK(get_work(log, WorkOutcome::lost) == 0);
}

TEST_CASE(
    "memory is rounded up to the minimum allocation, and vcores count only with the dominant calculator") {
  const auto count_containers = [](const std::string& extra_config) {
    const ScenarioFixture fixture = use_yarn(
        {.workload = make_stages(1, "1s"),
         .config =
             R"("yarn.nodemanager.resource.memory-mb": 8192, "yarn.nodemanager.resource.cpu-vcores": 2)" +
             extra_config});
    const Scenario scenario = parse_test_scenario(fixture.to_json_text());
    return yarn::read_config(scenario.strategies.front().settings).count_node_containers(scenario.cluster);
  };
  CHECK(count_containers("") == 8);
  CHECK(count_containers(R"(, "mapreduce.map.memory.mb": 1536)") == 4);
  CHECK(count_containers(
            R"(, "mapreduce.map.memory.mb": 1536, "yarn.scheduler.minimum-allocation-mb": 512)") == 5);
  CHECK(count_containers(R"(, "yarn.scheduler.capacity.resource-calculator": ")" + dominant_calculator +
                         '"') == 2);
}

TEST_CASE("the task timeout usually precedes node expiry, and counts as a failed attempt") {
  int failed_count = 0;
  for (int run = 0; run < 40; ++run) {
    const EventLog log =
        use_yarn({.workload = make_stages(4, "100s"), .faults = make_fault("crash", "r0n1", "50s")}).run(run);
    CHECK(get_detection_time(log) - 50 == InRange{594, 630});
    CHECK(sum_counter(log, Counter::failed_attempts) + sum_counter(log, Counter::killed_attempts) == 1);
    CHECK(get_work(log, WorkOutcome::lost) == InRange{48, 50});
    failed_count += sum_counter(log, Counter::failed_attempts);
  }
  // Expiry is uniform on 600 to 800 s and the timeout on 594 to 630 s, so the timeout is first in 94%.
  CHECK(failed_count == InRange{32, 40});
}

TEST_CASE("an attempt on a lost node is retried only after the call to stop its container has ended") {
  const auto measure_delay = [](const std::string& fault, const std::string& cluster = "") {
    const EventLog log = use_yarn({.workload = make_stages(4, "100s"),
                                   .faults = fault,
                                   .config = short_expiry,
                                   .cluster = cluster + R"("storage": {"kind": "external"})"})
                             .run();
    // The new attempt starts one or two heartbeats after the call has ended.
    return log.end.value() - 100 - get_detection_time(log);
  };
  // 19 connections, 10 s apart.
  CHECK(measure_delay(make_fault("kill", "r0n1", "50s")) - 180 == InRange{1, 2.1});
  CHECK(measure_delay(make_fault("kill", "r0n1", "50s", "5s")) - 180 == InRange{1, 2.1});
  CHECK(measure_delay(make_fault("crash", "r0n1", "50s")) - (180 + 19 * 20) == InRange{1, 2.1});
  // Only the first two connections can precede the expiry of the ARP entry.
  CHECK(measure_delay(make_fault("crash", "r0n1", "50s"), R"("unreachable_host": "no-route",)") -
            (180 + 19 * 3) ==
        InRange{1, 2.1 + 2 * 17});
  CHECK(measure_delay(make_fault("hang", "r0n1", "50s")) - 60 == InRange{1, 2.1});
}

TEST_CASE("a job whose speculative attempt has succeeded ends when the call to stop the original does") {
  const EventLog log = use_yarn({.workload = make_stages(4, "100s"),
                                 .faults = make_fault("crash", "r0n1", "10s"),
                                 .config = R"("mapred.map.tasks.speculative.execution": true)",
                                 .cluster = R"("storage": {"kind": "external"})"})
                           .run();
  CHECK(sum_counter(log, Counter::speculative_attempts) == 1);
  CHECK(log.end.value() - 560 == InRange{200, 206});
}

TEST_CASE("each of the three history files that end a job waits for a dead DataNode") {
  // With three nodes, every pipeline includes r0n1.
  const auto measure_end = [](const std::string& storage) {
    return use_yarn({.nodes = 3,
                     .workload = make_stages(3, "10s", 1, "200s"),
                     .faults = make_fault("crash", "r0n1", "5s"),
                     .config = short_expiry + R"(, "yarn.client.nodemanager-connect.max-wait-ms": 1)",
                     .cluster = storage})
        .run()
        .end.value();
  };
  CHECK(measure_end("") - measure_end(R"("storage": {"kind": "external"})") == InRange{3 * 60, 3 * 70 + 0.1});
}

TEST_CASE("from release 3.4, a task exits after three calls to a frozen application master have timed out") {
  ScenarioFixture fixture =
      use_yarn({.workload = make_stages(4, "1000s"), .faults = make_fault("hang", "master", "50s", "400s")});
  const EventLog log = fixture.run();
  CHECK(sum_counter(log, Counter::failed_attempts) == 4);
  CHECK(get_work(log, WorkOutcome::lost) / 4 - 3 * (6 + 120) == InRange{48, 50});
  fixture.config = R"("hadoop.version": "3.3")";
  CHECK(sum_counter(fixture.run(), Counter::failed_attempts) == 0);
}

TEST_CASE("from release 3.5, containers are allocated without waiting for NodeManager heartbeats") {
  ScenarioFixture fixture = use_yarn({.nodes = 1, .cores = 8, .workload = make_stages(8, "100s")});
  CHECK(fixture.run().end.value() == InRange{101, 101.1});
  // One container without local input for each heartbeat.
  fixture.config = R"("hadoop.version": "3.4")";
  CHECK(fixture.run().end.value() == InRange{108, 108.1});
}

TEST_CASE("a lost node's finished maps run again, preempting reduces that fill the cluster") {
  const EventLog log = use_yarn({.workload = make_stages(4, "10s", 4, "500s"),
                                 .faults = make_fault("kill", "r0n1", "100s"),
                                 .config = short_expiry})
                           .run();
  REQUIRE(get_worst_outcome(log) == JobOutcome::succeeded);
  // The node's map, 87 s of its reduce, and 117 to 128 s of a preempted reduce.
  CHECK(sum_counter(log, Counter::killed_attempts) == 3);
  CHECK(get_work(log, WorkOutcome::lost) == InRange{10 + 84 + 114, 10 + 90 + 132});
}

TEST_CASE("a refused connection is retried for the full connect timeout, then reported immediately") {
  const EventLog log = use_yarn({.nodes = 8,
                                 .workload = long_last_map,
                                 .faults = R"({"kind": "kill", "target": ["r0n3", "r0n4"], "at": "150s"})",
                                 .config = R"("mapreduce.job.reduce.slowstart.completedmaps": 1)"})
                           .run();
  REQUIRE(get_worst_outcome(log) == JobOutcome::succeeded);
  CHECK(get_detection_time(log) - 200 - 180 == InRange{0, 9});
  CHECK(get_work(log, WorkOutcome::lost) == doctest::Approx(18));
}

TEST_CASE("a new reduce aborts only if a host with lost map output is among the first that it contacts") {
  // One host of 20 has lost 10 maps. Unless it is one of the five that are first asked for one map, the
  // reduce fails if it has copied at most 9, that is, if the host is among the first five that it asks for
  // all their maps: a probability of 15/20 x 5/20.
  int failed_count = 0;
  for (int run = 0; run < 60; ++run) {
    const EventLog log =
        use_yarn(
            {.nodes = 20,
             .workload = R"("stages": [{"name": "map", "tasks": 200, "task_time": "100s", "output": "200MB"},
            {"name": "reduce", "from": ["map"], "blocking": true, "tasks": 1, "task_time": "1s"}])",
             .faults = make_fault("disk", "r0n3", "950s"),
             .config =
                 R"("mapreduce.job.reduce.slowstart.completedmaps": 1, "mapreduce.reduce.maxattempts": 1)",
             .cluster = R"("storage": {"kind": "external"})"})
            .run(run);
    failed_count += get_worst_outcome(log) == JobOutcome::failed ? 1 : 0;
  }
  CHECK(failed_count == InRange{4, 20});
}

TEST_CASE("a new application master keeps the finished tasks, and a second failure ends the job") {
  ScenarioFixture fixture =
      use_yarn({.workload = make_stages(12, "100s"), .faults = make_fault("kill", "master", "150s", "5s")});
  const EventLog recovered = fixture.run();
  CHECK(get_detection_time(recovered) == 150);
  CHECK(recovered.end.value() == InRange{355, 361});
  CHECK(get_work(recovered, WorkOutcome::lost) == InRange{4 * 45, 4 * 50});

  fixture.config = R"("yarn.app.mapreduce.am.job.recovery.enable": false)";
  CHECK(get_work(fixture.run(), WorkOutcome::lost) == InRange{4 * 145, 4 * 150});
  fixture.faults += "," + make_fault("kill", "master", "250s", "5s");
  CHECK(get_first_cause(fixture.run()) == "the application master reached its attempt limit");
}

TEST_CASE("a silent application master expires after its expiry interval, and a short hang adds no delay") {
  ScenarioFixture fixture =
      use_yarn({.workload = make_stages(4, "100s"), .faults = make_fault("crash", "master", "50s", "5s")});
  CHECK(get_detection_time(fixture.run()) - 50 == InRange{900, 1200});
  fixture.config = R"("hadoop.version": "3.3.6")";
  CHECK(get_detection_time(fixture.run()) - 50 == InRange{600, 800});
  fixture.faults = make_fault("hang", "master", "50s", "20s");
  CHECK(fixture.run().end.value() == InRange{100, 102});
}

TEST_CASE("an application master occupies one container, and the loss of its node is not a failed attempt") {
  ScenarioFixture fixture =
      use_yarn({.nodes = 2,
                .workload = make_stages(2, "100s"),
                .config = masters_on_nodes + "," + short_expiry + R"(, "mapreduce.am.max-attempts": 1)"});
  CHECK(fixture.run().end.value() == InRange{200, 206});
  fixture.faults = make_fault("crash", "r0", "150s", "100s");
  fixture.cluster = R"("storage": {"kind": "external"})";
  const EventLog log = fixture.run();
  CHECK(sum_counter(log, Counter::restarts) == 1);
  CHECK(log.end.value() == InRange{350, 355});
}

TEST_CASE("a restarted ResourceManager loses its jobs, unless recovery is enabled") {
  ScenarioFixture fixture = use_yarn({.workload = make_stages(3, "100s"),
                                      .faults = make_fault("crash", "master", "50s", "5s"),
                                      .config = masters_on_nodes});
  CHECK(get_first_cause(fixture.run()) ==
        "the ResourceManager stopped, and does not recover jobs after a restart");
  fixture.config += R"(, "yarn.resourcemanager.recovery.enabled": true)";
  CHECK(fixture.run().end.value() == InRange{100, 104});
}

TEST_CASE("an unhealthy node is treated as lost") {
  const EventLog log =
      use_yarn(
          {.workload = make_stages(4, "100s"),
           .faults = R"({"kind": "slow", "resource": "disk", "factor": 0.5, "target": "r0n0", "at": "40s"})",
           .config = R"("yarn.nodemanager.health-checker.script.path": "check",
                            "yarn.nodemanager.health-checker.interval-ms": 10000)"})
          .run();
  CHECK(sum_counter(log, Counter::killed_attempts) == 1);
  CHECK(get_work(log, WorkOutcome::lost) == InRange{38, 51});
}

TEST_CASE("a job that blacklists all nodes of its pool starves") {
  const EventLog log =
      use_yarn({.nodes = 20,
                .workload = R"("jobs": [{"name": "a", "nodes": 2, )" + make_stages(40, "10s") + "}]",
                .faults = R"({"kind": "task-error", "probability": 0.5})",
                .config = R"("mapreduce.map.maxattempts": 20)"})
          .run();
  CHECK(sum_counter(log, Counter::failed_attempts) == 6);
  CHECK(get_first_cause(log) == "tasks are waiting for containers on nodes that the job has not blacklisted");
}

TEST_CASE("a straggler is speculated as soon as one task has finished") {
  const EventLog log = use_yarn({.workload = make_stages(4, "30s"),
                                 .faults = R"({"kind": "slow", "target": "r0n1", "factor": 0.1})",
                                 .config = R"("mapred.map.tasks.speculative.execution": true)"})
                           .run();
  CHECK(log.end.value() == InRange{60, 67});
  CHECK(get_work(log, WorkOutcome::speculative) == InRange{5.8, 6.7});
}

}  // namespace
}  // namespace faultline::mapreduce
