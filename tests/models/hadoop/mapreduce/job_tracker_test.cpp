// Blacklists, exclusion, bad records, multiple jobs, and JobTracker restarts.

#include <doctest/doctest.h>

#include "tests/models/hadoop/mapreduce/scenario_fixture.hpp"
#include "tests/support/between.hpp"

namespace faultline::mapreduce {
namespace {

const std::string flaky_node = R"({"kind": "flaky", "target": "r0n0", "probability": 1})";
const std::string min_thresholds = R"("mapred.max.tracker.failures": 1, "mapred.max.tracker.blacklists": 1)";

int count_faults_after(const EventLog& log, Seconds time) {
  int fault_count = 0;
  for (const auto& occurrence : get_events<event::FaultInjected>(log))
    fault_count += occurrence.time >= time ? 1 : 0;
  return fault_count;
}

TEST_CASE("a job stops using a host after four failures there") {
  const EventLog log =
      ScenarioFixture{.nodes = 8, .workload = make_stages(200, "10s"), .faults = flaky_node}.run();
  CHECK(sum_counter(log, Counter::failed_attempts) == 4);
  CHECK(sum_counter(log, Counter::faulty_job_listings) == 1);
  CHECK(sum_counter(log, Counter::faulty_listings) == 0);
}

TEST_CASE("case 17: a host that fails every job's maps is graylisted and still used; 0.20 stops using it") {
  ScenarioFixture fixture{.nodes = 3,
                          .workload = make_jobs(2, make_stages(9, "10s")),
                          .faults = flaky_node,
                          .config = min_thresholds};
  const EventLog graylist_log = fixture.run();
  for (const auto& end : get_events<event::JobEnded>(graylist_log))
    CHECK(end.outcome == JobOutcome::succeeded);
  CHECK(sum_counter(graylist_log, Counter::faulty_listings) == 1);
  CHECK(sum_counter(graylist_log, Counter::faulty_job_listings) == 2);
  CHECK(count_faults_after(graylist_log, 1000_s) > 0);

  fixture.config += R"(, "hadoop.version": "0.20")";
  const EventLog blacklist_log = fixture.run();
  CHECK(sum_counter(blacklist_log, Counter::faulty_listings) == 1);
  CHECK(count_faults_after(blacklist_log, 1000_s) == 0);
}

TEST_CASE("case 9: a restarted process clears its host's faults") {
  const EventLog log = ScenarioFixture{.nodes = 3,
                                       .workload = make_jobs(2, make_stages(9, "10s")),
                                       .faults = flaky_node + "," + make_fault("kill", "r0n0", "100s", "1s"),
                                       .config = min_thresholds + R"(, "hadoop.version": "0.20")"}
                           .run();
  CHECK(count_faults_after(log, 1000_s) > 0);
  CHECK(sum_counter(log, Counter::faulty_listings) == 2);
}

TEST_CASE("case 18: failed jobs add no host faults") {
  const EventLog log = ScenarioFixture{.nodes = 8,
                                       .workload = make_jobs(5, make_stages(16, "10s")),
                                       .faults = flaky_node + R"(, {"kind": "task-error", "tasks": 1})",
                                       .config = min_thresholds}
                           .run();
  for (const auto& end : get_events<event::JobEnded>(log)) CHECK(end.outcome == JobOutcome::failed);
  CHECK(sum_counter(log, Counter::faulty_job_listings) > 0);
  CHECK(sum_counter(log, Counter::faulty_listings) + sum_counter(log, Counter::healthy_listings) == 0);
}

TEST_CASE("a job with task errors that succeeds causes healthy hosts to be listed") {
  const EventLog log = ScenarioFixture{.nodes = 8,
                                       .workload = make_stages(80, "10s"),
                                       .faults = R"({"kind": "task-error", "probability": 0.1})",
                                       .config = min_thresholds}
                           .run();
  REQUIRE(get_worst_outcome(log) == JobOutcome::succeeded);
  CHECK(sum_counter(log, Counter::healthy_job_listings) == 2);
  CHECK(sum_counter(log, Counter::healthy_listings) == 2);
}

TEST_CASE("case 22: an unhealthy node gets no new tasks, keeps its running ones, and is reused on recovery") {
  const EventLog log =
      ScenarioFixture{
          .nodes = 2,
          .workload = make_stages(12, "100s"),
          .faults =
              R"({"kind": "slow", "resource": "disk", "factor": 0.5, "target": "r0n0", "at": "10s", "duration": "290s"})",
          .config = R"("mapred.healthChecker.script.path": "/etc/health")"}
          .run();
  CHECK(sum_counter(log, Counter::faulty_listings) == 1);
  CHECK(sum_counter(log, Counter::killed_attempts) == 0);
  CHECK(sum_node_work(log, NodeId{0}) - sum_node_work(log, NodeId{0}, 300_s) == doctest::Approx(100));
  CHECK(sum_node_work(log, NodeId{0}, 300_s) >= 400);
}

TEST_CASE("case 23: an excluded host is declared lost immediately and cannot rejoin") {
  const EventLog graylisted =
      ScenarioFixture{
          .nodes = 2,
          .workload = make_jobs(2, make_stages(4, "10s")),
          .faults = flaky_node,
          .config =
              min_thresholds + R"(, "mapred.hosts.exclude": "graylisted", "hadoop.hosts.refresh.at": "999s")"}
          .run();
  CHECK(sum_counter(graylisted, Counter::faulty_listings) == 1);
  CHECK(count_faults_after(graylisted, 999_s) == 0);
  CHECK(graylisted.end.value() == InRange{1040, 1042});

  const EventLog named =
      ScenarioFixture{.nodes = 2,
                      .workload = make_stages(2, "100s"),
                      .config = R"("mapred.hosts.exclude": "r0n1", "hadoop.hosts.refresh.at": "40s")"}
          .run();
  CHECK(get_work(named, WorkOutcome::lost) == InRange{39.7, 40});
  CHECK(named.end.value() == InRange{200, 202});
}

TEST_CASE("excluding a node on its preemption notice avoids the expiry interval") {
  ScenarioFixture fixture{
      .workload = make_stages(3, "100s"),
      .faults = R"({"kind": "preempt", "target": ["r0n0", "r0n1"], "at": "50s", "notice": "30s"})",
      .cluster = R"("storage": {"kind": "external"})"};
  CHECK(fixture.run().end.value() > 749);
  fixture.config = R"("hadoop.exclude.on.notice": true)";
  CHECK(fixture.run().end.value() == InRange{120, 202});
}

TEST_CASE("a bad record fails the job, or drops its task, or is skipped at the fourth attempt") {
  ScenarioFixture fixture{.workload = make_stages(10, "10s", 1),
                          .faults = R"({"kind": "task-error", "stage": "map", "tasks": 1})"};
  const EventLog failed = fixture.run();
  CHECK(get_events<event::JobEnded>(failed).at(0).cause == "a map reached its attempt limit: a bad record");
  CHECK(sum_counter(failed, Counter::failed_attempts) == 4);
  CHECK(get_work(failed, WorkOutcome::useful) == 0);

  fixture.config = R"("mapred.max.map.failures.percent": 10)";
  const EventLog tolerated = fixture.run();
  CHECK(get_events<event::DataDropped>(tolerated).at(0).share == doctest::Approx(0.1));
  CHECK(get_work(tolerated, WorkOutcome::useful) == doctest::Approx(100));

  fixture.config = R"("mapred.skip.map.max.skip.records": 1)";
  const EventLog skipped = fixture.run();
  CHECK(sum_counter(skipped, Counter::failed_attempts) == 3);
  CHECK(get_work(skipped, WorkOutcome::useful) == doctest::Approx(110));
}

TEST_CASE("in 0.20 a dropped map can make the slow start threshold unreachable") {
  const EventLog log =
      ScenarioFixture{.workload = make_stages(10, "10s", 1),
                      .faults = R"({"kind": "task-error", "stage": "map", "tasks": 1})",
                      .config = R"("hadoop.version": "0.20", "mapred.max.map.failures.percent": 10,
                                           "mapred.reduce.slowstart.completed.maps": 1)"}
          .run();
  CHECK(get_worst_outcome(log) == JobOutcome::stuck);
  CHECK(get_events<event::JobEnded>(log).at(0).cause ==
        "too few maps succeeded to reach mapred.reduce.slowstart.completed.maps");
}

TEST_CASE("jobs are scheduled in FIFO order, concurrently if slots allow, each within its node limit") {
  const auto get_job_ends = [](const std::string& limit) {
    return get_events<event::JobEnded>(
        ScenarioFixture{.workload = R"("jobs": [{"name": "a", )" + limit + make_stages(6, "100s") +
                                    R"(}, {"name": "b", )" + make_stages(2, "50s") + "}]"}
            .run());
  };
  const auto unlimited = get_job_ends("");
  CHECK(unlimited.at(0).time.value() == InRange{150, 151});
  CHECK(unlimited.at(1).time.value() == InRange{200, 201});
  const auto limited = get_job_ends(R"("nodes": 2, )");
  CHECK(limited.at(0).time.value() == InRange{50, 51});
  CHECK(limited.at(1).time.value() == InRange{300, 302});
}

TEST_CASE("a job chain writes each job's output to HDFS, where it survives a crash") {
  const EventLog log = ScenarioFixture{.workload = R"("stages": [
      {"name": "a", "tasks": 4, "task_time": "10s", "output": "4MB"},
      {"name": "b", "tasks": 4, "task_time": "10s", "output": "8MB", "from": ["a"], "blocking": true},
      {"name": "c", "tasks": 4, "task_time": "100s", "from": ["b"], "blocking": true}])",
                                       .faults = make_fault("kill", "r0n1", "75s"),
                                       .config = R"("mapred.tasktracker.expiry.interval": "10s")"}
                           .run();
  CHECK(get_work(log, WorkOutcome::useful) == doctest::Approx(480));
  CHECK(get_work(log, WorkOutcome::lost) == InRange{51, 55});
  Bytes protected_bytes;
  for (const auto& written : get_events<event::RecoveryDataWritten>(log)) protected_bytes += written.bytes;
  // The first shuffle, b's output, and the second shuffle with one of its four maps run twice.
  CHECK(protected_bytes.value() == doctest::Approx(4e6 + 8e6 + 10e6));
}

/// Two waves of 100 s on four slots; the JobTracker is down from 175 s to 180 s.
EventLog run_with_restart(const std::string& config, const std::string& workload = make_stages(8, "100s")) {
  return ScenarioFixture{
      .workload = workload, .faults = make_fault("kill", "master", "175s", "5s"), .config = config}
      .run();
}

TEST_CASE("case 26: a restarted JobTracker reruns a job from scratch, unless the job opted out") {
  const std::string recover = R"("mapred.jobtracker.restart.recover": true)";
  const EventLog recovered = run_with_restart(recover);
  CHECK(recovered.end.value() == InRange{380, 381.5});
  CHECK(get_work(recovered, WorkOutcome::lost) == InRange{4 * 179, 4 * 180});
  CHECK(get_worst_outcome(run_with_restart(recover + R"(, "mapreduce.job.restart.recover": false)")) ==
        JobOutcome::failed);
  CHECK(get_worst_outcome(run_with_restart("")) == JobOutcome::failed);
}

TEST_CASE("task-level recovery keeps finished tasks, and record-level recovery also saved positions") {
  const EventLog task = run_with_restart(R"("jobtracker.recovery": "task")");
  CHECK(task.end.value() == InRange{280, 281.5});
  CHECK(get_work(task, WorkOutcome::lost) == InRange{4 * 79, 4 * 80.3});

  // The second wave last saved its position after 60 s of work.
  const EventLog log = run_with_restart(R"("jobtracker.recovery": "record")");
  CHECK(log.end.value() == InRange{220, 221.5});
  CHECK(get_work(log, WorkOutcome::lost) == InRange{4 * 19, 4 * 20.3});
  CHECK(get_work(log, WorkOutcome::useful) == doctest::Approx(800));
}

TEST_CASE("record-level recovery does not rerun an attempt that finished while the JobTracker was down") {
  const EventLog log = ScenarioFixture{.workload = make_stages(4, "100s"),
                                       .faults = make_fault("crash", "master", "95s", "10s"),
                                       .config = R"("jobtracker.recovery": "record")"}
                           .run();
  CHECK(log.end.value() == InRange{105, 106.5});
  CHECK(get_work(log, WorkOutcome::lost) < 0.01);
}

TEST_CASE("an exclude list read while the JobTracker is frozen applies when it resumes") {
  const EventLog log =
      ScenarioFixture{.workload = make_stages(8, "100s"),
                      .faults = make_fault("hang", "master", "5s", "10s"),
                      .config = R"("mapred.hosts.exclude": "r0n1", "hadoop.hosts.refresh.at": "10s")"}
          .run();
  CHECK(sum_node_work(log, NodeId{1}) == InRange{14.7, 15});
}

TEST_CASE("a job whose finished output has lost every replica fails") {
  const EventLog log =
      ScenarioFixture{.workload = make_stages(8, "100s"), .faults = make_fault("disk", "r0", "150s")}.run();
  CHECK(sum_counter(log, Counter::lost_blocks) == 4);
  CHECK(get_events<event::JobEnded>(log).at(0).cause == "part of its output was lost with every replica");
}

TEST_CASE("recovery logging adds overhead to a fault-free run") {
  const auto run_fault_free = [](const std::string& level) {
    return ScenarioFixture{
        .workload = make_stages(4, "100s", 1),
        .config = R"("jobtracker.log.overhead": "2s", "jobtracker.recovery": ")" + level + "\""}
        .run();
  };
  const double baseline = run_fault_free("none").end.value();
  // One record for the job; one each for the map and the reduce; three saved positions for the map.
  CHECK(run_fault_free("job").end.value() - baseline == InRange{1.4, 2.6});
  CHECK(run_fault_free("task").end.value() - baseline == InRange{5.4, 6.6});
  CHECK(run_fault_free("record").end.value() - baseline == InRange{11.4, 12.6});
}

}  // namespace
}  // namespace faultline::mapreduce
