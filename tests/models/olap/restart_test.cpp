// The effect of each fault kind on a query that restarts. Uses ScenarioFixture's defaults.

#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"
#include "tests/support/contains.hpp"

namespace faultline::pipeline {
namespace {

const ScenarioFixture single_scan;
/// The same work, with an all-to-all exchange.
const ScenarioFixture all_to_all_job{.stages = R"({"name": "scan", "tasks": 4, "task_time": "60s"},
                                {"name": "sum", "tasks": 4, "task_time": "40s", "from": ["scan"]})"};

void check_restart(const ScenarioFixture& fixture, double end, double lost) {
  CAPTURE(fixture.faults);
  const EventLog log = fixture.run();
  CHECK(log.affected_by_faults);
  CHECK(get_worst_outcome(log) == JobOutcome::succeeded);
  CHECK(get_end_time(log) == make_approx(end));
  CHECK(get_lost_work(log) == make_approx(lost));
  CHECK(sum_counter(log, Counter::restarts) == (lost > 0 ? 1 : 0));
}

TEST_CASE("after a crash, the other workers continue until they are cancelled or backpressured") {
  check_restart(single_scan.inject_faults(make_fault("crash", "40s", "12s")), 155, 40 + 3 * 50);
  check_restart(all_to_all_job.inject_faults(make_fault("crash", "40s", "12s")), 155, 4 * 40);
  check_restart(single_scan.inject_faults(make_fault("crash", "40s", "1s")), 155, 190);
  check_restart(single_scan.inject_faults(make_fault("preempt", "40s", "12s", "r0n1", R"("notice": "30s")")),
                155, 190);
}

TEST_CASE("the next attempt uses the available nodes") {
  const ScenarioFixture permanent = single_scan.inject_faults(make_fault("crash", "40s"));
  check_restart(permanent, 55 + 200, 190);
  check_restart(permanent.add_settings({"cluster.spares=1"}), 155, 190);
  check_restart(permanent.add_settings({"cluster.replacement.delay=14s"}), 155, 190);
  check_restart(permanent.add_settings({"cluster.replacement.delay=16s"}), 255, 190);
  check_restart(single_scan.inject_faults(make_fault("crash", "40s", "", "r1"))
                    .add_settings({"cluster.racks=2", "cluster.nodes_per_rack=2"}),
                255, 2 * 40 + 2 * 50);
  check_restart(single_scan.inject_faults(make_fault("crash", "40s", "60s", "r0")), 200, 160);
}

TEST_CASE("a killed worker is detected immediately") {
  check_restart(single_scan.inject_faults(make_fault("kill", "40s", "2s")), 145, 160);
}

TEST_CASE("a fault during the restart delay does not extend it") {
  check_restart(single_scan.inject_faults(make_fault("kill", "40s", "1s") + "," +
                                          make_fault("kill", "43s", "1s", "r0n2")),
                145, 160);
}

TEST_CASE("a hang shorter than the timeout only delays the job, and a longer one expires the worker") {
  check_restart(all_to_all_job.inject_faults(make_fault("hang", "40s", "8s")), 108, 0);
  const ScenarioFixture long_hang = single_scan.inject_faults(make_fault("hang", "40s", "12s"));
  check_restart(long_hang, 155, 190);
  CHECK(sum_counter(long_hang.run(), Counter::false_expiries) == 1);
  check_restart(long_hang.add_settings({"olap.detection.timeout=13s"}), 112, 0);
}

TEST_CASE("a partitioned worker continues, but cannot report") {
  check_restart(single_scan.inject_faults(make_fault("partition", "40s", "8s")), 100, 0);
  check_restart(single_scan.inject_faults(make_fault("partition", "95s", "8s")), 103, 0);
  check_restart(single_scan.inject_faults(make_fault("partition", "40s", "12s")), 155, 200);
}

TEST_CASE("a partition between workers stalls their exchange until it times out") {
  const auto make_partition = [](const std::string& duration) {
    return make_fault("partition", "40s", duration, "r0n1", R"("peers": ["r0n2"])");
  };
  check_restart(single_scan.inject_faults(make_partition("22s")), 100, 0);
  check_restart(all_to_all_job.inject_faults(make_partition("22s")), 122, 0);
  check_restart(
      all_to_all_job.inject_faults(make_partition("22s")).add_settings({"olap.exchange.timeout=20s"}), 165,
      160);

  const EventLog stuck = all_to_all_job.inject_faults(make_partition("")).run();
  CHECK(get_worst_outcome(stuck) == JobOutcome::stuck);
  CHECK(get_failure_cause(stuck) == "restarting repeatedly: a connection between workers timed out");
}

TEST_CASE("a slow node throttles all nodes in its exchange") {
  check_restart(all_to_all_job.inject_faults(make_fault("slow", "40s", "", "r0n1", R"("factor": 0.5)")), 160,
                0);
  check_restart(all_to_all_job.inject_faults(make_fault("slow", "40s", "20s", "r0n1", R"("factor": 0.5)")),
                110, 0);
}

TEST_CASE("task errors exhaust the attempts") {
  for (const std::string fault : {R"({"kind": "flaky", "target": "r0n1", "probability": 1})",
                                  R"({"kind": "task-error", "tasks": 1})"}) {
    const EventLog log = single_scan.inject_faults(fault).add_settings({"olap.max.attempts=3"}).run();
    CHECK(get_worst_outcome(log) == JobOutcome::failed);
    CHECK(get_failure_cause(log) == match_substring("out of attempts: a task"));
    const auto occurrences = get_events<event::FaultInjected>(log);
    REQUIRE(occurrences.size() == 3);
    // All four cores run throughout, except during two restart delays.
    CHECK(get_lost_work(log) + sum_usage(log, WorkOutcome::abandoned).work.value() ==
          make_approx(4 * (get_end_time(log) - 10)));
  }
}

TEST_CASE("a failed query can be resubmitted") {
  const ScenarioFixture single_attempt =
      single_scan.inject_faults(make_fault("crash", "40s", "12s")).add_settings({"olap.max.attempts=1"});
  CHECK(get_end_time(single_attempt.run()) == make_approx(50));
  CHECK(get_failure_cause(single_attempt.run()) == "out of attempts: a worker was lost");
  CHECK(get_end_time(single_attempt.add_settings({"tried:resubmit.delay=30s"}).run()) == make_approx(180));
}

TEST_CASE("a scan fails over to another replica, and fails if there is none") {
  const ScenarioFixture disk_loss =
      single_scan.inject_faults(make_fault("disk", "40s")).add_settings({"workload.stages.scan.input=4GB"});
  check_restart(disk_loss, 100, 0);
  const EventLog log = disk_loss.inject_faults(make_fault("disk", "40s", "", "r0")).run();
  CHECK(get_failure_cause(log) == "part of its input was lost with every replica");
  // The readers retry for a random 9 to 27 s.
  CHECK(get_end_time(log) - 40 == InRange{9, 27});
}

TEST_CASE("a job whose result is lost before its end fails, under every pipelined engine") {
  // The second task has ended, and its only replica is lost while the first still runs.
  const ScenarioFixture fixture{
      .stages = R"({"name": "scan", "task_time": ["100s", "10s"], "output": "2MB"})",
      .faults = make_fault("disk", "40s"),
      .settings = {"cluster.storage.replicas=1"}};
  ScenarioFixture streamed = fixture;
  streamed.engine = "flink";
  for (const ScenarioFixture& variant : {fixture, fixture.add_settings({"olap.recovery=fine"}), streamed}) {
    CHECK(get_failure_cause(variant.run()) == "part of its output was lost with every replica");
    CHECK(get_failure_cause(variant.add_settings({"cluster.storage.replicas=2"}).run()) == "");
  }
}

TEST_CASE("a storage outage stalls the scans") {
  check_restart(single_scan.inject_faults(make_fault("crash", "40s", "30s", "storage"))
                    .add_settings({"workload.stages.scan.input=4GB", "cluster.storage.kind=external"}),
                130, 0);
}

TEST_CASE("a coordinator loss restarts the query") {
  check_restart(single_scan.inject_faults(make_fault("hang", "40s", "8s", "master")), 100, 0);
  check_restart(single_scan.inject_faults(make_fault("hang", "95s", "8s", "master")), 103, 0);
  check_restart(single_scan.inject_faults(make_fault("crash", "40s", "30s", "master")), 170, 200);
  check_restart(single_scan.inject_faults(make_fault("kill", "40s", "2s", "master")), 145, 160);
}

TEST_CASE("planning overhead applies once, and deployment overhead to every attempt") {
  check_restart(single_scan.inject_faults(make_fault("kill", "43s", "2s"))
                    .add_settings({"olap.startup.overhead=2s", "olap.deploy.overhead=1s"}),
                43 + 5 + 1 + 100, 160);
}

TEST_CASE("a restarted query keeps its queue position") {
  const std::string stages = R"("stages": [{"name": "s", "tasks": 4, "task_time": "100s"}])";
  const EventLog log =
      single_scan.inject_faults(make_fault("crash", "40s", "12s"))
          .add_settings({"workload.stages=null", R"(workload.jobs=[{"name": "a", )" + stages +
                                                     R"(}, {"name": "b", )" + stages + "}]"})
          .run();
  const auto ends = get_events<event::JobEnded>(log);
  CHECK(ends[0].job == JobId{0});
  CHECK(ends[0].time.value() == make_approx(155));
  CHECK(ends[1].time.value() == make_approx(255));
}

}  // namespace
}  // namespace faultline::pipeline
