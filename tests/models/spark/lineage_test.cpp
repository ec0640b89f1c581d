#include <algorithm>
#include <cmath>
#include <map>

#include "tests/models/spark/spark_fixture.hpp"

namespace faultline::spark {
namespace {

const std::string third_stage = R"(, {"name": "last", "from": ["reduce"], "tasks": 8, "task_time": "10s"})";

TEST_CASE("a blocking task fetches and then computes, and stages with forward edges are fused") {
  CHECK(get_end_time(make_two_stages().run()) == make_approx(40));
  // Each node fetches 750 MB of its 1 GB from the others, at 125 MB/s.
  const pipeline::ScenarioFixture shuffling{
      "spark", R"({"name": "map", "tasks": 4, "task_time": "10s", "output": "4GB"},
      {"name": "reduce", "from": ["map"], "blocking": true, "tasks": 4, "task_time": "10s"})"};
  CHECK(get_end_time(shuffling.run()) == InRange{26, 27.001});
  CHECK(get_end_time(shuffling.add_settings({"cluster.transfers=per-pair"}).run()) == make_approx(26));
  CHECK(pipeline::sum_protected_bytes(shuffling.run()) == make_approx(4e9));
  const EventLog fused =
      shuffling.add_settings({R"(workload.stages.reduce.from=[{"stage": "map", "exchange": "forward"}])"})
          .run();
  CHECK(get_end_time(fused) == make_approx(20));
  CHECK(pipeline::sum_protected_bytes(fused) == 0);
}

TEST_CASE("the running stage's tasks whose output was on a lost executor are requeued immediately") {
  // Six maps are complete at 20 s. Two more run, followed by three waves of reduces.
  const EventLog log = make_two_stages().inject_faults(make_fault("kill", "15s")).run();
  CHECK(get_end_time(log) == make_approx(60));
  CHECK(get_lost_work(log) == make_approx(15));
  CHECK(sum_counter(log, Counter::restarts) == 0);
}

TEST_CASE("an executor loss counts as a task failure, unless another cause is reported to the driver") {
  const pipeline::ScenarioFixture fixture =
      make_one_stage(4).add_settings({"workload.scale=100", "spark.task.maxFailures=1"});
  const std::string expected_cause = "a task reached its failure limit: an executor was lost";
  for (const char* kind : {"kill", "crash", "hang"})
    CHECK(get_failure_cause(fixture.inject_faults(make_fault(kind, "50s")).run()) == expected_cause);
  const pipeline::ScenarioFixture standalone =
      fixture.add_settings({"spark.master=spark://m", "spark.worker.timeout=40"})
          .inject_faults(make_fault("crash", "50s"));
  CHECK(get_failure_cause(standalone.run()) == "");
  CHECK(get_failure_cause(standalone.add_settings(short_timeout).run()) == expected_cause);
  const pipeline::ScenarioFixture preempted =
      fixture.inject_faults(make_fault("preempt", "50s", "", "r0n1", R"("notice": "20s")"));
  CHECK(get_failure_cause(preempted.add_settings({"spark.decommission.enabled=true"}).run()) == "");

  // The only task is killed every 100 s.
  const EventLog four_kills = make_one_stage(1)
                                  .add_settings({"workload.scale=100", "cluster.nodes_per_rack=1"})
                                  .inject_faults(make_fault("kill", "100s", "1s", "r0n0") + "," +
                                                 make_fault("kill", "200s", "1s", "r0n0") + "," +
                                                 make_fault("kill", "300s", "1s", "r0n0") + "," +
                                                 make_fault("kill", "400s", "1s", "r0n0"))
                                  .run();
  CHECK(get_failure_cause(four_kills) == expected_cause);
  CHECK(get_end_time(four_kills) == make_approx(400));
}

TEST_CASE("a standalone master reports a lost host on its own timeout, even if the driver's is shorter") {
  // The reduces start at about 30 s, before the master's timeout, so they fetch from the dead host.
  const pipeline::ScenarioFixture fixture =
      make_two_stages()
          .add_settings(short_timeout)
          .add_settings(
              {"spark.master=spark://m", "spark.worker.timeout=1000", "spark.shuffle.service.enabled=true"})
          .inject_faults(make_fault("crash", "15s"));
  CHECK(sum_counter(fixture.run(), Counter::restarts) == 1);
  CHECK(sum_counter(fixture.add_settings({"spark.worker.timeout=10"}).run(), Counter::restarts) == 0);
}

TEST_CASE("lost output is accounted when it is found to be needed, not after its recomputation") {
  const auto get_lost_work = [](const EventLog& log) {
    std::map<long, double> work;
    for (const auto& entry : get_events<event::WorkAccounted>(log)) {
      if (entry.outcome == WorkOutcome::lost)
        work[std::lround(entry.time.value())] += entry.usage.work.value();
    }
    return work;
  };
  using Times = std::map<long, double>;
  CHECK(get_lost_work(make_two_stages().inject_faults(make_fault("kill", "15s")).run()) == Times{{15, 15}});
  CHECK(get_lost_work(make_two_stages(third_stage).inject_faults(make_fault("kill", "45s")).run()) ==
        Times{{45, 5}, {50, 40}});
}

TEST_CASE("the output of earlier stages is recomputed only after a fetch failure, stage by stage") {
  const EventLog two_stage_log = make_two_stages().inject_faults(make_fault("kill", "25s")).run();
  CHECK(get_recovery_start(two_stage_log) == make_approx(30));
  CHECK(get_end_time(two_stage_log) == make_approx(30.2 + 10 + 20));
  CHECK(get_lost_work(two_stage_log) == make_approx(5 + 20));
  const EventLog three_stage_log =
      make_two_stages(third_stage).inject_faults(make_fault("kill", "45s")).run();
  CHECK(get_end_time(three_stage_log) == make_approx(50.2 + 10 + 10 + 20));
  CHECK(get_lost_work(three_stage_log) == make_approx(5 + 20 + 20));
  CHECK(sum_counter(three_stage_log, Counter::restarts) == 1);
}

TEST_CASE("lost output that is never fetched again is not lost work") {
  const EventLog log = make_two_stages()
                           .add_settings({"workload.stages.reduce.tasks=1", "cluster.nodes_per_rack=8"})
                           .inject_faults(make_fault("disk", "15s"))
                           .run();
  CHECK(log.affected_by_faults);
  CHECK(get_end_time(log) == make_approx(20));
  CHECK(get_lost_work(log) == 0);
  CHECK(get_end_time(make_two_stages().inject_faults(make_fault("disk", "25s")).run()) ==
        make_approx(30.2 + 10 + 10));
}

TEST_CASE("with the shuffle service, files survive a kill but not a crash") {
  const pipeline::ScenarioFixture with_service =
      make_two_stages().add_settings({"spark.shuffle.service.enabled=true"});
  const EventLog killed = with_service.inject_faults(make_fault("kill", "25s")).run();
  CHECK(get_end_time(killed) == make_approx(50));
  CHECK(get_lost_work(killed) == make_approx(5));
  CHECK(get_lost_work(with_service.inject_faults(make_fault("crash", "25s", "1s")).run()) ==
        make_approx(5 + 20));
}

TEST_CASE("a fetch fails only after its timeouts and retries") {
  const pipeline::ScenarioFixture frozen =
      make_two_stages().add_settings(short_timeout).inject_faults(make_fault("hang", "25s"));
  CHECK(get_recovery_start(frozen.run()) == make_approx(30 + 4 * 15 + 3 * 5));
  CHECK(get_recovery_start(
            frozen.add_settings({"spark.shuffle.io.maxRetries=1", "spark.shuffle.io.retryWait=2"}).run()) ==
        make_approx(30 + 2 * 15 + 2));
  CHECK(get_recovery_start(frozen.add_settings({"spark.shuffle.io.connectionTimeout=7"}).run()) ==
        make_approx(30 + 4 * 7 + 3 * 5));
  // The second try cannot connect, and the driver reports the executor as dead.
  const pipeline::ScenarioFixture crashed = frozen.inject_faults(make_fault("crash", "25s"));
  CHECK(get_recovery_start(crashed.run()) == make_approx(30 + 15 + 5 + 15));
  CHECK(get_recovery_start(crashed.add_settings({"spark.shuffle.service.enabled=true"}).run()) ==
        make_approx(30 + 4 * 15 + 3 * 5));

  const EventLog resumed = frozen.inject_faults(make_fault("hang", "25s", "8s")).run();
  CHECK(get_end_time(resumed) == make_approx(48));
  CHECK(get_lost_work(resumed) == 0);
}

// The expected values were measured on Spark 4.1.2: see docs/validation.md.
TEST_CASE("later kills lose more work but end at the same time, and a hang takes over twice as long") {
  const pipeline::ScenarioFixture fixture =
      pipeline::ScenarioFixture{"spark", R"({"name": "a", "tasks": 24, "task_time": "5s"},
      {"name": "b", "from": ["a"], "tasks": 18, "task_time": "6s"},
      {"name": "c", "from": ["b"], "tasks": 12, "task_time": "6s"})"}
          .add_settings({"cluster.nodes_per_rack=3", "cluster.node.cores=2", "tried:overheads=default"})
          .add_settings(short_timeout);
  for (const auto& [at, lost] : {std::pair{"13s", 26.0}, {"29s", 57.0}, {"43s", 86.0}}) {
    const EventLog log = fixture.inject_faults(make_fault("kill", at)).run();
    CHECK(get_end_time(log) == InRange{80, 84});
    CHECK(get_lost_work(log) == InRange{lost * 0.9, lost * 1.1});
  }
  // The measured run is the outcome in which both of an executor's slots were offered again.
  double longest_time = 0;
  for (int run = 0; run < 8; ++run)
    longest_time =
        std::max(longest_time, get_end_time(fixture.inject_faults(make_fault("hang", "29s")).run(run)));
  CHECK(longest_time == InRange{187, 195});
}

TEST_CASE("the driver detects silent executors at periodic checks, and a standalone master earlier") {
  const pipeline::ScenarioFixture fixture =
      make_one_stage(4).add_settings({"workload.scale=100"}).inject_faults(make_fault("crash", "100s"));
  for (int run = 0; run < 10; ++run) {
    const auto get_detection_delay = [&](const std::vector<std::string>& settings) {
      return get_events<event::FaultDetected>(fixture.add_settings(settings).run(run)).at(0).time.value() -
             100;
    };
    CHECK(get_detection_delay({}) == InRange{110, 180});
    CHECK(get_detection_delay(short_timeout) == InRange{14, 16});
    CHECK(get_detection_delay({"spark.master=spark://m:7077", "spark.worker.timeout=20"}) == InRange{15, 40});
    const EventLog frozen = fixture.add_settings({"spark.master=spark://m:7077", "spark.worker.timeout=20"})
                                .inject_faults(make_fault("hang", "100s"))
                                .run(run);
    CHECK(get_events<event::FaultDetected>(frozen).at(0).time.value() == InRange{115, 140});
  }
}

TEST_CASE("one dead host with many executors exhausts a stage's attempts") {
  // The only reduce starts long after the crash, and each of its failures reports one executor.
  const pipeline::ScenarioFixture fixture =
      pipeline::ScenarioFixture{"spark", R"({"name": "late", "tasks": 1, "task_time": "100s"},
          {"name": "map", "tasks": 31, "task_time": "10s"},
          {"name": "reduce", "from": ["late", "map"], "tasks": 1, "task_time": "10s"})"}
          .add_settings(short_timeout)
          .add_settings(
              {"cluster.node.cores=8", "spark.executor.cores=1", "spark.shuffle.service.enabled=true"})
          .inject_faults(make_fault("crash", "50s"));
  const EventLog log = fixture.run();
  CHECK(get_failure_cause(log) == "a stage reached its failure limit: its input could not be fetched");
  CHECK(sum_counter(log, Counter::restarts) == 3);
  CHECK(sum_counter(fixture.add_settings({"spark.stage.maxConsecutiveAttempts=20"}).run(),
                    Counter::restarts) == InRange{7, 8});
  // Spark raises spark.stage.maxAttempts to the limit on consecutive attempts.
  CHECK(sum_counter(fixture.add_settings({"spark.stage.maxAttempts=2"}).run(), Counter::restarts) == 3);
  for (const char* mitigation :
       {"spark.files.fetchFailure.unRegisterOutputOnHost=true", "spark.executor.cores=8"}) {
    const EventLog mitigated = fixture.add_settings({mitigation}).run();
    CHECK(get_worst_outcome(mitigated) == JobOutcome::succeeded);
    CHECK(sum_counter(mitigated, Counter::restarts) == 1);
  }
  CHECK(sum_counter(fixture.add_settings({"spark.master=spark://m:7077", "spark.worker.timeout=20"}).run(),
                    Counter::restarts) == 0);
}

TEST_CASE("an indeterminate stage is recomputed in full, or aborts a job with a partial result") {
  const std::string kinds = R"(spark.stage.kinds={"map": "indeterminate"})";
  CHECK(get_failure_cause(
            make_two_stages().add_settings({kinds}).inject_faults(make_fault("kill", "25s")).run()) ==
        match_substring("indeterminate"));
  // All three stages run in three waves from 30.2 s.
  const EventLog log =
      make_two_stages(third_stage).add_settings({kinds}).inject_faults(make_fault("kill", "25s")).run();
  CHECK(get_end_time(log) == make_approx(30.2 + 90));
  CHECK(get_lost_work(log) == make_approx(80 + 30 + 5));
}

TEST_CASE("from release 4.1, a late result of an indeterminate stage's earlier output aborts the job") {
  // Three reduces have their input at 20 s and end at 120 s. The fourth is retried at 22 s, and cannot fetch.
  const pipeline::ScenarioFixture fixture =
      make_two_stages()
          .add_settings({R"(spark.stage.kinds={"map": "indeterminate"})", "workload.stages.reduce.tasks=4",
                         "workload.stages.reduce.task_time=100s"})
          .inject_faults(make_fault("kill", "21s", "1s"));
  CHECK(get_failure_cause(fixture.run()) == match_substring("indeterminate stage's earlier output"));
  CHECK(get_end_time(fixture.run()) == make_approx(120));
  const EventLog accepted = fixture.add_settings({"spark.version=4.0"}).run();
  CHECK(sum_counter(accepted, Counter::restarts) == 1);
  CHECK(get_failure_cause(accepted) == "");
}

TEST_CASE("the tasks of a barrier stage start and fail together") {
  const pipeline::ScenarioFixture fixture = make_two_stages().add_settings(
      {"workload.stages.map.tasks=4", R"(spark.stage.kinds={"map": "barrier"})"});
  const EventLog log = fixture.inject_faults(make_fault("kill", "5s", "20s")).run();
  CHECK(get_lost_work(log) == make_approx(4 * 5));
  CHECK(get_end_time(log) == make_approx(25 + 10 + 20));
  // It is recomputed in full after a fetch failure, but is determinate, so finished reduces are kept.
  const EventLog refetched = fixture.inject_faults(make_fault("kill", "25s", "1s"))
                                 .add_settings({"workload.stages.reduce.tasks=12"})
                                 .run();
  CHECK(get_failure_cause(refetched) == "");
  CHECK(get_lost_work(refetched) >= 4 * 10 + 5);
  CHECK_THROWS_WITH(fixture.add_settings({"workload.stages.map.tasks=5"}).make_scenario(),
                    doctest::Contains("there are 4 slots"));
}

TEST_CASE("broadcast data survives the loss of its executors") {
  const EventLog log =
      make_two_stages()
          .add_settings({R"(workload.stages.reduce.from=[{"stage": "map", "exchange": "broadcast"}])"})
          .inject_faults(make_fault("kill", "25s"))
          .run();
  CHECK(get_end_time(log) == make_approx(50));
  CHECK(get_lost_work(log) == make_approx(5));
}

TEST_CASE("all of an executor's tasks wait for a broadcast, which it receives once") {
  // 1 GB at 125 MB/s, to the driver and then to each executor, and two waves.
  const pipeline::ScenarioFixture fixture{
      "spark", R"({"name": "small", "tasks": 1, "task_time": "0s", "output": "1GB"},
      {"name": "join", "from": [{"stage": "small", "exchange": "broadcast"}], "tasks": 16, "task_time": "10s"})"};
  CHECK(get_end_time(fixture.add_settings({"cluster.node.cores=2"}).run()) == make_approx(8 + 8 + 20));
}

TEST_CASE("jobs fail when the driver is killed, and wait while it is frozen") {
  const EventLog killed = make_two_stages().inject_faults(make_fault("kill", "15s", "5s", "master")).run();
  CHECK(get_failure_cause(killed) == "the driver was lost");
  CHECK(sum_usage(killed, WorkOutcome::abandoned).work.value() == make_approx(60));
  CHECK(get_end_time(make_two_stages().inject_faults(make_fault("hang", "15s", "200s", "master")).run()) ==
        make_approx(215 + 20));
  // After 60 unanswered heartbeats the executors exit, so all maps run again.
  const EventLog expired = make_two_stages().inject_faults(make_fault("hang", "15s", "700s", "master")).run();
  CHECK(get_end_time(expired) == make_approx(715 + 40));
  CHECK(get_lost_work(expired) == make_approx(80));
}

}  // namespace
}  // namespace faultline::spark
