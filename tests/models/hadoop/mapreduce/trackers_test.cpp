// Tracker crashes, freezes and partitions, and the resulting fetch failures. The heartbeat interval is 0.3 s.

#include <doctest/doctest.h>

#include "tests/models/hadoop/mapreduce/scenario_fixture.hpp"
#include "tests/support/between.hpp"

namespace faultline::mapreduce {
namespace {

const std::string one_minute_expiry = R"("mapred.tasktracker.expiry.interval": "60s")";

TEST_CASE("case 8: a job survives the loss of a tracker and reruns its finished map") {
  const EventLog log = ScenarioFixture{.nodes = 2,
                                       .workload = make_stages(10, "10s", 1),
                                       .faults = make_fault("kill", "r0n1", "15s"),
                                       .config = R"("mapred.tasktracker.expiry.interval": 10000)"}
                           .run();
  CHECK(get_worst_outcome(log) == JobOutcome::succeeded);
  CHECK(get_detection_time(log) == InRange{24.7, 28.4});
  CHECK(get_work(log, WorkOutcome::lost) == InRange{14.4, 15});
  CHECK(get_work(log, WorkOutcome::useful) == doctest::Approx(110));
  CHECK(sum_counter(log, Counter::failed_attempts) == 0);
  // The finished map, the running map, and the reduce if it ran on that tracker.
  CHECK(sum_counter(log, Counter::killed_attempts) == InRange{2, 3});
}

TEST_CASE("case 9: a restarted tracker expires its predecessor immediately only if it has the same name") {
  ScenarioFixture fixture{.workload = make_stages(4, "100s"),
                          .faults = make_fault("kill", "r0n1", "10s", "50s")};
  CHECK(get_detection_time(fixture.run()) == InRange{609.7, 810});
  fixture.config = R"("mapred.task.tracker.report.address": "127.0.0.1:50050")";
  const EventLog log = fixture.run();
  CHECK(get_detection_time(log) == 60);
  CHECK(log.end.value() == InRange{160, 161.5});
  CHECK(sum_counter(log, Counter::killed_attempts) == 1);
}

TEST_CASE("case 10: an expired tracker's finished work is discarded, and it rejoins with no attempts") {
  const EventLog log = ScenarioFixture{.nodes = 2,
                                       .workload = make_stages(8, "300s"),
                                       .faults = make_fault("partition", "r0n1", "10s", "890s")}
                           .run();
  CHECK(get_detection_time(log) == InRange{609.7, 810});
  CHECK(sum_counter(log, Counter::false_expiries) == 1);
  // Its writes are local, but HDFS is unreachable, so the map stalls from 10 s on.
  CHECK(get_work(log, WorkOutcome::lost) == InRange{9.7, 10});
  CHECK(sum_node_work(log, NodeId{1}, 900_s) >= 600);

  const EventLog shuffled = ScenarioFixture{.nodes = 2,
                                            .workload = make_stages(8, "300s", 1),
                                            .faults = make_fault("partition", "r0n1", "10s", "890s")}
                                .run();
  CHECK(get_work(shuffled, WorkOutcome::lost) == doctest::Approx(300));
}

TEST_CASE(
    "a hang shorter than the expiry interval only delays the job; a longer one loses the tracker's work") {
  ScenarioFixture fixture{.workload = make_stages(4, "100s"),
                          .faults = make_fault("hang", "r0n1", "50s", "59s"),
                          .config = one_minute_expiry};
  const EventLog short_hang = fixture.run();
  CHECK(short_hang.end.value() == InRange{159, 159.7});
  CHECK(sum_counter(short_hang, Counter::false_expiries) == 0);
  CHECK(get_work(short_hang, WorkOutcome::lost) == 0);

  fixture.faults = make_fault("hang", "r0n1", "50s", "81s");
  const EventLog expired = fixture.run();
  CHECK(sum_counter(expired, Counter::false_expiries) == 1);
  CHECK(get_work(expired, WorkOutcome::lost) == InRange{49.7, 50});
  CHECK(expired.end.value() - get_detection_time(expired) == InRange{100, 101.5});
}

TEST_CASE("case 11a: an attempt that is never reported as started is FAILED, or KILLED with its tracker") {
  // The only tracker gets its map within 0.3 s and freezes before its next heartbeat. Either expiry scan may
  // run first.
  int failed_count = 0;
  for (int run = 0; run < 20; ++run) {
    const EventLog log = ScenarioFixture{.nodes = 1,
                                         .workload = make_stages(1, "10s"),
                                         .faults = make_fault("hang", "r0n0", "0.3s", "900s")}
                             .run(run);
    CHECK(get_detection_time(log) == InRange{600, 800.3});
    CHECK(sum_counter(log, Counter::failed_attempts) + sum_counter(log, Counter::killed_attempts) == 1);
    failed_count += sum_counter(log, Counter::failed_attempts);
  }
  CHECK(failed_count == InRange{3, 17});
}

TEST_CASE("case 11b: an attempt fails if it makes no progress for longer than the task timeout") {
  const auto run_with_outage = [](const std::string& duration, const std::string& config = "") {
    return ScenarioFixture{.workload = make_stages(1, "100s"),
                           .faults = make_fault("hang", "storage", "50s", duration),
                           .config = config}
        .run();
  };
  CHECK(sum_counter(run_with_outage("600s"), Counter::failed_attempts) == 0);
  const EventLog timed_out = run_with_outage("600.3s");
  CHECK(sum_counter(timed_out, Counter::failed_attempts) == 1);
  CHECK(get_work(timed_out, WorkOutcome::lost) == InRange{49.7, 50});
  CHECK(sum_counter(run_with_outage("5000s", R"("mapred.task.timeout": 0)"), Counter::failed_attempts) == 0);
}

TEST_CASE("speculation replaces a dead tracker's running map before expiry, unless it was nearly complete") {
  ScenarioFixture fixture{.workload = make_stages(4, "100s"),
                          .faults = make_fault("crash", "r0n1", "50s"),
                          .config = R"("mapred.map.tasks.speculative.execution": true)",
                          .cluster = R"("storage": {"kind": "external"})"};
  const EventLog early = fixture.run();
  CHECK(early.end.value() == InRange{200, 202});
  CHECK(sum_counter(early, Counter::speculative_attempts) == 1);
  CHECK(get_work(early, WorkOutcome::speculative) == 0);
  fixture.faults = make_fault("crash", "r0n1", "90s");
  CHECK(fixture.run().end.value() == InRange{789, 992});
}

TEST_CASE("a speculative attempt finishes first, and the straggler's work is accounted as speculative") {
  ScenarioFixture fixture{.workload = make_stages(4, "100s"),
                          .faults = R"({"kind": "slow", "target": "r0n1", "factor": 0.1})",
                          .config = R"("mapred.map.tasks.speculative.execution": true)"};
  const EventLog log = fixture.run();
  CHECK(log.end.value() == InRange{200, 202});
  CHECK(get_work(log, WorkOutcome::speculative) == InRange{19.9, 20.2});
  fixture.config = "";
  CHECK(fixture.run().end.value() == InRange{1000, 1001});
}

/// Eight reducers start at 200 s, after a fault at 150 s has made the first output of r0n1 unreachable.
ScenarioFixture make_late_shuffle(const std::string& faults, const std::string& config = "") {
  return {
      .nodes = 8,
      .workload = R"("stages": [
            {"name": "map", "output": "9MB", "task_time": ["9s", "9s", "9s", "9s", "9s", "9s", "9s", "9s", "191s"]},
            {"name": "reduce", "from": ["map"], "blocking": true, "tasks": 7, "task_time": "10s"}])",
      .faults = faults,
      .config = R"("mapred.reduce.slowstart.completed.maps": 1, "mapred.tasktracker.expiry.interval": "5h")" +
                config};
}

/// Returns the first run in which the long map is not on r0n1.
EventLog run_with_idle_target(const ScenarioFixture& fixture) {
  for (int run = 0;; ++run) {
    EventLog log = fixture.run(run);
    if (sum_node_work(log, NodeId{1}) - sum_node_work(log, NodeId{1}, 100_s) < 10) return log;
  }
}

TEST_CASE(
    "detection by fetch failure reports takes increasingly long for restarted, refusing, silent hosts") {
  const auto measure_report_delay = [](const std::string& faults, const std::string& config = "") {
    const EventLog log = run_with_idle_target(make_late_shuffle(faults, config));
    CHECK(get_worst_outcome(log) == JobOutcome::succeeded);
    CHECK(get_work(log, WorkOutcome::lost) == doctest::Approx(9));
    CHECK(sum_counter(log, Counter::failed_attempts) >= 1);
    return get_detection_time(log) - 200;
  };
  // The limit stays below the number of copied maps, so that no reducer aborts first.
  const std::string limit = R"(, "mapreduce.reduce.shuffle.maxfetchfailures": 5)";
  const double backoffs = 12.999 + 16.899 + 21.969 + 28.560;
  CHECK(measure_report_delay(make_fault("kill", "r0n1", "150s", "1s"), limit) == InRange{0, 2});
  CHECK(measure_report_delay(make_fault("kill", "r0n1", "150s"), limit) - backoffs == InRange{0, 2});
  CHECK(measure_report_delay(make_fault("crash", "r0n1", "150s"), limit) - backoffs - 5 * 180 ==
        InRange{0, 2});
  // A frozen host accepts the connection, so the first read that times out is reported.
  CHECK(measure_report_delay(make_fault("hang", "r0n1", "150s"), limit) - 180 == InRange{0, 2});
}

TEST_CASE("a reducer retries a partitioned source until it is reachable again") {
  const EventLog log =
      run_with_idle_target(make_late_shuffle(make_fault("partition", "r0n1", "150s", "100s")));
  CHECK(get_work(log, WorkOutcome::lost) == 0);
  // The connection is retried every 30 s and succeeds at 260 s; the reduce takes 10 s.
  CHECK(log.end.value() == InRange{270, 273});
}

TEST_CASE("a tracker with a failed disk reports the lost output at the first fetch") {
  const EventLog log = run_with_idle_target(make_late_shuffle(make_fault("disk", "r0n1", "150s")));
  CHECK(get_work(log, WorkOutcome::lost) == doctest::Approx(9));
  CHECK(sum_counter(log, Counter::failed_attempts) == 1);
  CHECK(log.end.value() == InRange{219, 223});
}

TEST_CASE("a partition between workers causes no expiry and is resolved by fetch failures") {
  const EventLog log = ScenarioFixture{.nodes = 8,
                                       .workload = make_stages(8, "10s", 8),
                                       .faults = R"({"kind": "partition", "target": "r0n0",
                          "peers": ["r0n1", "r0n2", "r0n3", "r0n4", "r0n5", "r0n6", "r0n7"]})",
                                       .config = one_minute_expiry}
                           .run();
  CHECK(get_worst_outcome(log) == JobOutcome::succeeded);
  CHECK(sum_counter(log, Counter::false_expiries) == 0);
  CHECK(sum_counter(log, Counter::failed_attempts) >= 2);
  CHECK(log.end.value() > 2216);
}

TEST_CASE("a reducer keeps the output copied from a host before its crash, and waits for the rest") {
  for (const std::string mode : {"merged", "per-pair"}) {
    CAPTURE(mode);
    const auto count_started_reducers = [&](const std::string& at) {
      // Seven reducers each fetch 2 GB from 10 s on, and then compute for 1000 s.
      const EventLog log = ScenarioFixture{.nodes = 8,
                                           .workload = R"("stages": [
        {"name": "map", "tasks": 8, "task_time": "10s", "output": "16GB"},
        {"name": "reduce", "from": ["map"], "blocking": true, "tasks": 8, "task_time": "1000s"}])",
                                           .faults = make_fault("crash", "r0n1", at),
                                           .config = one_minute_expiry,
                                           .cluster = R"("transfers": ")" + mode + "\""}
                               .run();
      int started_before_expiry = 0;
      for (const auto& computed : get_events<event::WorkComputed>(log))
        started_before_expiry +=
            computed.work > Work{900} && computed.since.value() < get_detection_time(log) ? 1 : 0;
      return started_before_expiry;
    };
    CHECK(count_started_reducers("11s") == 0);
    CHECK(count_started_reducers(mode == "merged" ? "20s" : "27s") == InRange{1, 6});
    CHECK(count_started_reducers("40s") == 7);
  }
}

TEST_CASE("a node permanently partitioned from the start is detected, by HDFS too, and replaced by a spare") {
  const EventLog log =
      ScenarioFixture{
          .workload = R"("stages": [{"name": "map", "tasks": 4, "task_time": "100s", "output": "4GB"}])",
          .faults = R"({"kind": "partition", "target": "r0n1"})",
          .cluster = R"("spares": 1)"}
          .run();
  CHECK(log.end.value() == InRange{100, 101});
  CHECK(sum_node_work(log, NodeId{4}) == doctest::Approx(100));
}

TEST_CASE("a hang in progress at time 0 is not treated as a crash") {
  const ScenarioFixture fixture{.workload = make_stages(4, "100s"),
                                .faults = R"({"kind": "hang", "target": "r0n1", "duration": "1s"})"};
  Scenario scenario = parse_test_scenario(fixture.to_json_text());
  scenario.strategies = {{.name = "restart",
                          .engine = "olap",
                          .settings = {.user_values = {}, .overheads = false},
                          .resubmit = {}}};
  CHECK(simulate_scenario(scenario).end.value() == InRange{101, 101.1});
}

TEST_CASE(
    "input survives a crash of all nodes at submission, and a replacement does not inherit a slowdown") {
  ScenarioFixture fixture{
      .workload = R"("stages": [{"name": "map", "tasks": 4, "task_time": "100s", "input": "4MB"}])",
      .faults = R"({"kind": "crash", "target": "r0", "duration": "1s"})"};
  CHECK(get_worst_outcome(fixture.run()) == JobOutcome::succeeded);
  fixture.faults =
      R"({"kind": "slow", "target": "r0n1", "factor": 0.1}, {"kind": "crash", "target": "r0n1"})";
  fixture.cluster = R"("replacement": {"delay": "20s"})";
  CHECK(fixture.run().end.value() == InRange{120, 121});
}

TEST_CASE("a spare replaces a lost tracker") {
  ScenarioFixture fixture{.nodes = 2,
                          .workload = make_stages(2, "500s"),
                          .faults = make_fault("kill", "r0n1", "10s"),
                          .config = one_minute_expiry};
  CHECK(fixture.run().end.value() == InRange{1000, 1002});
  fixture.cluster = R"("spares": 1)";
  const EventLog log = fixture.run();
  CHECK(log.end.value() - get_detection_time(log) == InRange{500, 501.5});
  CHECK(sum_node_work(log, NodeId{2}) == doctest::Approx(500));
}

}  // namespace
}  // namespace faultline::mapreduce
