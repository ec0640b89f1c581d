// The four failure cases under each recovery mode. Uses ScenarioFixture's defaults, except that every
// instance has its own core and `fine` takes a checkpoint every 30 s. A crashed node restarts after 12 s.

#include <format>

#include "tests/models/pipeline/random_job.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"
#include "tests/support/contains.hpp"

namespace faultline::pipeline {
namespace {

struct ExpectedCost {
  double end;
  double lost;
};

ScenarioFixture make_query(const std::string& stages, const std::string& materialize = "none") {
  return {.stages = stages,
          .settings = {"cluster.node.cores=4", "olap.slots.per.node=1", "olap.checkpoint.interval=30s",
                       "olap.materialize=" + materialize}};
}

EventLog check_cost(const ScenarioFixture& fixture, const std::string& recovery, ExpectedCost cost) {
  CAPTURE(recovery);
  const EventLog log = fixture.add_settings({"olap.recovery=" + recovery}).run();
  CHECK(get_worst_outcome(log) == JobOutcome::succeeded);
  CHECK(get_end_time(log) == make_approx(cost.end));
  CHECK(get_lost_work(log) == make_approx(cost.lost));
  return log;
}

/// The random time for which the readers of a lost block retry, in a query that otherwise ends at `base_end`.
double measure_retry_time(const ScenarioFixture& fixture, const std::string& recovery, double base_end) {
  const double retry_time =
      get_end_time(fixture.add_settings({"olap.recovery=" + recovery}).run()) - base_end;
  CHECK(retry_time == InRange{9, 27});
  return retry_time;
}

void check_case(const ScenarioFixture& fixture, const std::string& at, Counter label, ExpectedCost restart,
                ExpectedCost coarse, ExpectedCost fine) {
  const ScenarioFixture faulty = fixture.inject_faults(make_fault("crash", at, "12s"));
  for (const EventLog& log : {check_cost(faulty, "restart", restart), check_cost(faulty, "coarse", coarse),
                              check_cost(faulty, "fine", fine)}) {
    CHECK(sum_counter(log, Counter::restarts) == 1);
    CHECK(sum_counter(log, label) == 1);
  }
}

const std::string scan_then_join = R"({"name": "scan", "tasks": 4, "task_time": "20s"},
                                      {"name": "join", "tasks": 4, "task_time": "100s", "from": ["scan"]})";

TEST_CASE("case 1: the node held base data") {
  const ScenarioFixture fixture = make_query(R"({"name": "scan", "tasks": 4, "task_time": "100s"},
                               {"name": "sum", "tasks": 1, "task_time": "20s", "from": ["scan"]})",
                                             "all");
  // No output has been delivered, so only the one scan reruns: from zero, or from 30 s.
  check_case(fixture, "40s", Counter::base_data_losses, {175, 190}, {175, 40}, {145, 10});
  // After rows have been sent, the consumer and so all five instances roll back.
  check_case(fixture.add_settings({"olap.materialize=none", "workload.stages.sum.task_time=100s"}), "40s",
             Counter::base_data_losses, {155, 200}, {155, 200}, {125, 50});
}

TEST_CASE("case 2: the node held an operator whose input is readable") {
  for (const std::string edge : {"durable", "local"}) {
    // The one scan ends at 20 s on another node.
    check_case(make_query(scan_then_join, R"({"scan": ")" + edge + "\"}")
                   .add_settings({"workload.stages.scan.tasks=1"}),
               "70s", Counter::intermediate_losses, {205, 20 + 50 + 3 * 60}, {185, 50}, {145, 10});
  }
}

TEST_CASE("case 3: the node held base data and its consumer") {
  check_case(make_query(scan_then_join).add_settings({"workload.stages.scan.task_time=100s"}), "40s",
             Counter::base_and_intermediate_losses, {155, 8 * 40}, {155, 8 * 40}, {125, 8 * 10});
  // All joins stall at 70 s. The lost scan reruns from 85 s, and the others keep their work only under
  // `fine`.
  check_case(make_query(scan_then_join, R"({"scan": "local"})"), "70s", Counter::base_and_intermediate_losses,
             {205, 80 + 200}, {205, 20 + 200}, {165, 20 + 10});
}

TEST_CASE("case 4: the node held two intermediate levels") {
  const std::string stages =
      scan_then_join + R"(, {"name": "sum", "tasks": 4, "task_time": "100s", "from": ["join"]})";
  check_case(make_query(stages, R"({"scan": "durable"})"), "70s", Counter::two_level_losses,
             {205, 80 + 8 * 50}, {185, 8 * 50}, {145, 8 * 10});
  // Without materialization, the released scans are recomputed: only the checkpoint at 60 s saves work.
  check_case(make_query(stages).add_settings({"workload.stages.join.blocking=true"}), "70s",
             Counter::two_level_losses, {205, 80 + 8 * 50}, {205, 80 + 8 * 50}, {145, 8 * 10});
}

TEST_CASE("durable task output survives its node, and other nodes run the node's queued tasks") {
  // Two of the node's four tasks are finished. The other two run at 100 s, when the other nodes are idle.
  const ScenarioFixture fixture = make_query(R"({"name": "scan", "tasks": 16, "task_time": "25s"})")
                                      .inject_faults(make_fault("crash", "60s"));
  check_cost(fixture, "coarse", {125, 10});
  check_cost(fixture, "restart", {75 + 150, 60 + 3 * 70});
}

TEST_CASE("a blocking stage writes each task's output while it computes") {
  const ScenarioFixture fixture =
      make_query(R"({"name": "a", "tasks": 8, "task_time": "20s", "blocking": true, "output": "8GB"},
                               {"name": "b", "tasks": 4, "task_time": "1s", "from": [{"stage": "a"}]})",
                 "all")
          .add_settings({"cluster.storage.kind=external", "cluster.storage.latency=0s",
                         "cluster.storage.per_node_bandwidth=100MB/s"});
  // Twice 20 s of compute, which hides 10 s of writing, and then 20 s of reading.
  const EventLog log = check_cost(fixture, "coarse", {60, 0});
  CHECK(sum_protected_bytes(log) == make_approx(8e9));
  check_cost(fixture.inject_faults(make_fault("kill", "35s", "1s")), "coarse", {40 + 20 + 20, 15});
  check_cost(fixture.add_settings({"olap.materialize=none"}), "coarse", {40, 0});
}

TEST_CASE("a local result costs one disk write and one disk read") {
  const ScenarioFixture fixture =
      make_query(scan_then_join, R"({"scan": "local"})")
          .add_settings({"workload.stages.scan.output=40GB", "cluster.node.disk=50MB/s"});
  check_cost(fixture, "coarse", {200 + 200, 0});
}

TEST_CASE("consumers that sample their producers stay near the bandwidth bound") {
  // Each of 100 nodes sends 99% of 1.25 GB, which takes 9.9 s.
  const EventLog log =
      make_query(
          R"({"name": "a", "tasks": 100, "task_time": "0s", "output": "125GB"}, {"name": "b", "tasks": 100, "task_time": "0s", "from": ["a"]})",
          R"({"a": "local"})")
          .add_settings({"cluster.nodes_per_rack=100"})
          .run();
  CHECK(get_end_time(log) > 9.89);
  CHECK(get_end_time(log) < 9.9 * 1.05);
}

TEST_CASE("a lost disk is detected by its readers") {
  const ScenarioFixture fixture =
      make_query(scan_then_join, R"({"scan": "local"})").inject_faults(make_fault("disk", "70s"));
  check_cost(fixture, "coarse", {195, 20 + 200});
  // A block with one replica: its readers first retry.
  const ScenarioFixture stored = fixture.add_settings(
      {"olap.materialize=all", "cluster.storage.replicas=1", "workload.stages.scan.output=4GB"});
  check_cost(stored, "coarse", {195 + measure_retry_time(stored, "coarse", 195), 20 + 200});
}

TEST_CASE("a hung or partitioned source node stalls its readers") {
  const ScenarioFixture fixture =
      make_query(scan_then_join, R"({"scan": "local"})").add_settings({"workload.stages.scan.tasks=1"});
  check_cost(fixture.inject_faults(make_fault("hang", "70s", "8s", "r0n0")), "coarse", {128, 0});
  const ScenarioFixture partitioned =
      fixture.inject_faults(make_fault("partition", "70s", "25s", "r0n1", R"("peers": ["r0n0"])"));
  check_cost(partitioned, "coarse", {145, 0});
  // The reader times out at 90 s, and the scan reruns.
  check_cost(partitioned.add_settings({"olap.exchange.timeout=20s"}), "coarse", {215, 20 + 50 + 3 * 70});
}

TEST_CASE("checkpoints cost a pause and an upload, and a restore costs a read") {
  const ScenarioFixture fixture =
      make_query(R"({"name": "sum", "tasks": 4, "task_time": "100s", "state": "4GB"})")
          .add_settings({"cluster.storage.kind=external", "cluster.storage.latency=0s",
                         "cluster.storage.per_node_bandwidth=100MB/s"});
  const EventLog log = check_cost(fixture, "fine", {100, 0});
  CHECK(sum_counter(log, Counter::checkpoints) == 3);
  CHECK(sum_protected_bytes(log) == make_approx(0.9 * 4e9));
  check_cost(fixture.add_settings({"olap.checkpoint.overhead=2s"}), "fine", {106, 0});
  // The upload of 300 MB lasts from 60 s to 63 s.
  check_cost(fixture.inject_faults(make_fault("kill", "64s", "1s")), "fine", {69 + 6 + 40, 4});
  check_cost(fixture.inject_faults(make_fault("kill", "62s", "1s")), "fine", {67 + 3 + 70, 32});
}

TEST_CASE("a checkpoint covers finished tasks that still hold state") {
  const ScenarioFixture fixture = make_query(R"({"name": "a", "task_time": ["100s", "10s"]},
      {"name": "sort", "tasks": 2, "task_time": "0s", "blocking": true, "from": [{"stage": "a", "exchange": "forward"}]},
      {"name": "b", "tasks": 1, "task_time": "10s", "from": ["sort"]})")
                                      .inject_faults(make_fault("kill", "95s", "1s"));
  check_cost(fixture, "coarse", {120, 10});
  check_cost(fixture, "fine", {110, 0});
  // State lost with its worker cannot be checkpointed, even before the master detects the loss.
  check_cost(fixture.inject_faults(make_fault("crash", "25s", "1s")), "fine", {110, 10});
}

TEST_CASE("a query whose checkpoint is unreadable restarts from zero") {
  const ScenarioFixture fixture =
      make_query(R"({"name": "sum", "tasks": 4, "task_time": "100s", "state": "4GB"})")
          .add_settings({"cluster.storage.replicas=1"})
          .inject_faults(make_fault("kill", "70s", "1s") + "," + make_fault("disk", "70s"));
  const double failure_time = 75 + measure_retry_time(fixture, "fine", 75 + 5 + 100);
  check_cost(fixture, "fine", {failure_time + 5 + 100, 70 + 3 * failure_time});
}

TEST_CASE("two-at-a-time runs one producer and its consumer at a time") {
  const ScenarioFixture fixture = make_query(R"({"name": "a", "tasks": 4, "task_time": "30s"},
                               {"name": "b", "tasks": 4, "task_time": "20s"},
                               {"name": "union", "tasks": 4, "task_time": "10s", "from": ["a", "b"]},
                               {"name": "sum", "tasks": 4, "task_time": "40s", "from": ["union"]})");
  check_cost(fixture, "coarse", {40, 0});
  check_cost(fixture.add_settings({"olap.schedule=two-at-a-time"}), "coarse", {30 + 20 + 40, 0});
}

TEST_CASE("every recovery counts as an attempt, and a coordinator loss discards all progress") {
  const ScenarioFixture fixture = make_query(scan_then_join, "all");
  const ScenarioFixture twice =
      fixture.inject_faults(make_fault("kill", "30s", "1s") + "," + make_fault("kill", "40s", "1s", "r0n2"));
  check_cost(twice.add_settings({"olap.max.attempts=3"}), "coarse", {145, 30});
  CHECK(get_worst_outcome(twice.add_settings({"olap.max.attempts=2", "olap.recovery=coarse"}).run()) ==
        JobOutcome::failed);
  check_cost(fixture.inject_faults(make_fault("kill", "70s", "1s", "master")), "fine", {195, 280});
}

TEST_CASE("a retry does not wait for the blocks of an expired node") {
  const ScenarioFixture fixture =
      make_query(R"({"name": "scan", "tasks": 4, "task_time": "100s", "input": "4GB", "output": "4GB"})")
          .add_settings({"cluster.spares=1"})
          .inject_faults(make_fault("crash", "40s"));
  CHECK(get_end_time(fixture.run()) == make_approx(155));
}

TEST_CASE("olap.materialize is validated against the workload") {
  CHECK_THROWS_WITH(make_query(scan_then_join, R"({"scn": "local"})").make_scenario(),
                    match_substring(R"(did you mean "scan")"));
  CHECK_THROWS_WITH(make_query(scan_then_join, R"({"scan": "disk"})").make_scenario(),
                    match_substring("is not a valid choice"));
  CHECK(make_query(scan_then_join, R"({"join": "local"})").format_diagnostics() ==
        match_substring("no stage reads its output"));
  CHECK(make_query(scan_then_join, "all").format_diagnostics() == match_substring("saves no work"));
  check_cost(make_query(scan_then_join, R"({"job0.scan": "durable"})"), "coarse", {120, 0});
}

TEST_CASE("random plans under random faults complete all their work exactly once") {
  const auto make_recurring = [](const std::string& kind, const std::string& extra) {
    return R"({"kind": ")" + kind +
           R"(", "target": "any-node", "every": {"dist": "exponential", "mean": "400s"})" + extra + "},";
  };
  const std::string duration = R"(, "duration": {"dist": "exponential", "mean": "15s"})";
  const std::string faults =
      make_recurring("crash", duration) + make_recurring("kill", duration) +
      make_recurring("hang", duration) + make_recurring("partition", duration) +
      make_recurring("partition", duration + R"(, "peers": ["r0n0"])") +
      R"({"kind": "disk", "target": "r0n2", "every": {"dist": "exponential", "mean": "300s"}},
                                {"kind": "task-error", "probability": 0.02})";
  int recoveries = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const RandomJob random{Random{static_cast<std::uint64_t>(seed)}};
    ScenarioFixture fixture{
        .stages = random.stages,
        .faults = faults,
        .settings = {"olap.materialize=" + random.materialize, "olap.checkpoint.interval=7s",
                     "cluster.node.disk=200MB/s", "olap.exchange.timeout=8s",
                     "cluster.spares=" + std::to_string(seed % 2)}};
    if (random.options.schedule == Schedule::two_at_a_time)
      fixture.settings.emplace_back("olap.schedule=two-at-a-time");
    if (seed % 3 == 0) {
      const std::string job = R"({"stages": [)" + random.stages + "]}";
      fixture = fixture.add_settings({"workload.stages=null", std::format("workload.jobs=[{0},{0}]", job)});
    }
    for (const std::string recovery : {"coarse", "fine"}) {
      INFO(recovery, " with seed ", seed, ": ", random.stages, " ", random.materialize);
      EventLog log;
      REQUIRE_NOTHROW(log = fixture.add_settings({"olap.recovery=" + recovery}).run(seed));
      for (const auto& ended : get_events<event::JobEnded>(log)) REQUIRE(ended.cause == "");
      REQUIRE(sum_usage(log, WorkOutcome::useful).work.value() ==
              make_approx(random.core_seconds * (seed % 3 == 0 ? 2 : 1)));
      recoveries += sum_counter(log, Counter::restarts);
    }
  }
  CHECK(recoveries > 200);
}

}  // namespace
}  // namespace faultline::pipeline
