// The effect of each fault kind on a bounded job, under each scheduler. Uses make_flink_fixture().

#include "tests/models/flink/flink_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::flink {
namespace {

/// Four regions, one on each node.
const ScenarioFixture scans = make_flink_fixture();
/// The same work in one region.
const ScenarioFixture keyed = make_flink_fixture(R"({"name": "scan", "tasks": 4, "task_time": "60s"},
                                   {"name": "sum", "tasks": 4, "task_time": "40s", "from": ["scan"]})");

EventLog check_run(const ScenarioFixture& fixture, double end, double lost, int restarts = 1) {
  INFO(fixture.faults, " ", fixture.settings.back());
  EventLog log = fixture.run();
  CHECK(log.affected_by_faults);
  CHECK(get_failure_cause(log) == "");
  CHECK(get_end_time(log) == Near{end, 0.1});
  CHECK(get_lost_work(log) == Near{lost, 0.1});
  CHECK(sum_counter(log, Counter::restarts) == restarts);
  return log;
}

TEST_CASE("a crash rolls its region, or all regions, back to the last checkpoint") {
  const std::string crash = make_fault("crash", "70s", "12s");
  check_run(scans.inject_faults(crash), 85 + 40, 10);
  check_run(scans.inject_faults(crash).add_settings({"jobmanager.execution.failover-strategy=full"}), 125,
            10 + 3 * 20);
  check_run(keyed.inject_faults(crash), 125, 4 * 10);
  check_run(keyed.inject_faults(make_fault("preempt", "70s", "12s", "r0n1", R"("notice": "30s")")), 125,
            4 * 10);
  check_run(keyed.inject_faults(make_fault("crash", "20s", "12s")), 35 + 100, 4 * 20);
}

TEST_CASE("no checkpoint completes while a worker is unresponsive") {
  const EventLog log = check_run(scans.inject_faults(make_fault("crash", "55s", "12s")), 70 + 70, 25);
  CHECK(get_checkpoint_times(log).at(1) == Near{70 + 30});
}

TEST_CASE("without checkpoints a job fails, or restarts from zero") {
  const ScenarioFixture no_checkpoints = keyed.inject_faults(make_fault("crash", "70s", "12s"))
                                             .add_settings({"execution.checkpointing.interval=null"});
  check_run(no_checkpoints, 185, 4 * 70);
  const EventLog log = no_checkpoints.add_settings({"restart-strategy.type=null"}).run();
  CHECK(get_failure_cause(log) == "restarts are disabled: a worker was lost");
  CHECK(get_end_time(log) == Near{80});
  CHECK(sum_usage(log, WorkOutcome::abandoned).work.value() == Near{280});
}

TEST_CASE("the default scheduler waits for its slots") {
  const ScenarioFixture permanent = keyed.inject_faults(make_fault("crash", "70s"));
  check_run(permanent.add_settings({"cluster.spares=1"}), 125, 40);
  check_run(permanent.add_settings({"cluster.replacement.delay=100s"}), 170 + 40, 40);
  check_run(permanent.add_settings({"cluster.replacement.delay=100s", "slot.request.timeout=82s",
                                    "resourcemanager.standalone.start-up-time=0"}),
            172 + 40, 40, 2);
  const EventLog log = permanent.add_settings({"restart-strategy.fixed-delay.attempts=1"}).run();
  CHECK(get_failure_cause(log) == "out of restarts: no slots became free");
  CHECK(get_end_time(log) == Near{300});  // the end of the start-up period
}

TEST_CASE("the adaptive scheduler continues with fewer nodes") {
  // The remaining work of four tasks takes two waves on three slots.
  const ScenarioFixture permanent = scans.inject_faults(make_fault("crash", "70s"));
  check_run(permanent.add_settings({"scheduler-mode=reactive"}), 85 + 80, 10 + 3 * 20);
  const ScenarioFixture adaptive = permanent.add_settings({"jobmanager.scheduler=Adaptive"});
  check_run(adaptive, 95 + 80, 70);
  check_run(adaptive.add_settings({"jobmanager.adaptive-scheduler.resource-stabilization-timeout=25s"}),
            110 + 80, 70);
  check_run(adaptive.add_settings({"jobmanager.adaptive-scheduler.resource-wait-timeout=3s"}), 88 + 80, 70);
  CHECK(get_failure_cause(adaptive.inject_faults(make_fault("crash", "70s", "", "r0")).run()) ==
        "no slots became free");
}

TEST_CASE("the adaptive scheduler scales up at a checkpoint") {
  // From 25 s, two slots each do 100 s of work and one does 200 s. The node restarts at 40 s.
  const ScenarioFixture fixture =
      scans.inject_faults(make_fault("crash", "10s", "30s")).add_settings({"scheduler-mode=reactive"});
  check_run(fixture, 55 + 85, 10 + 3 * 20, 2);
  check_run(fixture.add_settings({"jobmanager.adaptive-scheduler.scaling-interval.min=45s"}), 85 + 70, 70, 2);
  check_run(fixture.add_settings({"jobmanager.adaptive-scheduler.scaling-interval.min=45s",
                                  "jobmanager.adaptive-scheduler.rescale-trigger.max-delay=5s"}),
            75 + 85, 70 + 3 * 20, 2);
}

TEST_CASE("scaling up stops waiting for a checkpoint after max-checkpoint-failures") {
  // It runs on three nodes from 25 s, and is ready to scale up at 55 s. Checkpoints fail at 56 s and 86 s.
  const ScenarioFixture fixture =
      scans.inject_faults(make_fault("crash", "10s", "30s") + "," + make_fault("hang", "0s", "", "storage"))
          .add_settings({"flink.version=2.3", "scheduler-mode=reactive", "execution.checkpointing.timeout=1s",
                         "execution.checkpointing.tolerable-failed-checkpoints=unlimited"});
  CHECK(get_end_time(fixture.run()) == Near{86 + 100});
  CHECK(get_end_time(
            fixture.add_settings({"jobmanager.adaptive-scheduler.rescale-trigger.max-checkpoint-failures=1"})
                .run()) == Near{56 + 100});
}

TEST_CASE("the default strategy continues without a dead node, and survives a master loss") {
  const Scenario scenario =
      parse_test_scenario(R"({"cluster": {"nodes_per_rack": 4, "node": {"cores": 1}}, "faults": [)" +
                          make_fault("crash", "1000s") + "," + make_fault("kill", "2000s", "20s", "master") +
                          R"(], "workload": {"stages": [{"tasks": 120, "task_time": "100s"}]}})");
  // 8,000 core-seconds on three nodes, and under a minute for each fault.
  CHECK(get_end_time(simulate_scenario(scenario, "checkpoint")) == Near{1000 + 8000 / 3.0 + 75, 75});
}

TEST_CASE("scaling up to only some of the slots waits for the stabilization timeout") {
  // Two nodes from 25 s, three from 40 s. With a third slot one instance still has two tasks.
  const ScenarioFixture fixture =
      scans.inject_faults(make_fault("crash", "10s", "30s") + "," + make_fault("crash", "10s", "", "r0n2"))
          .add_settings({"scheduler-mode=reactive"});
  const auto get_rescale_time = [](const ScenarioFixture& variant) {
    double last = 0;
    for (const auto& counted : get_events<event::CounterIncremented>(variant.run())) {
      if (counted.counter == Counter::restarts) last = counted.time.value();
    }
    return last;
  };
  CHECK(get_rescale_time(fixture) == Near{115});
  CHECK(get_rescale_time(fixture.add_settings(
            {"jobmanager.adaptive-scheduler.executing.resource-stabilization-timeout=20s"})) == Near{85});
  CHECK(get_rescale_time(fixture.add_settings({"flink.scale-up=if-faster"})) == Near{20});
}

TEST_CASE("peers detect a killed worker immediately, but its slots remain registered") {
  const ScenarioFixture killed =
      keyed.inject_faults(make_fault("kill", "70s")).add_settings({"cluster.spares=1"});
  check_run(killed, 75 + 40, 40);
  // Expired after 12 s: the deployments at 75 s and 80 s are refused.
  check_run(killed.add_settings({"heartbeat.rpc-failure-threshold=12000", "heartbeat.timeout=50s"}),
            85.04 + 40, 40, 3);
  // A region with no peers waits for the heartbeats.
  check_run(scans.inject_faults(killed.faults)
                .add_settings({"cluster.spares=1", "heartbeat.rpc-failure-threshold=-1"}),
            125, 10);
}

TEST_CASE("a hang delays the job by its duration, unless the worker expires") {
  check_run(keyed.inject_faults(make_fault("hang", "70s", "9s")), 109, 0, 0);
  const EventLog log = check_run(keyed.inject_faults(make_fault("hang", "70s", "11s")), 125, 40);
  CHECK(sum_counter(log, Counter::false_expiries) == 1);
}

TEST_CASE("a partition between workers ends with a timeout") {
  const ScenarioFixture partitioned =
      keyed.inject_faults(make_fault("partition", "70s", "100s", "r0n1", R"("peers": ["r0n2"])"));
  check_run(partitioned, 200, 0, 0);
  check_run(partitioned.add_settings({"taskmanager.network.netty.client.connectTimeoutSec=98"}), 173 + 40,
            40);
  check_run(keyed.inject_faults(make_fault("partition", "70s", "12s")), 125, 40);
}

TEST_CASE("cancellation waits for an unresponsive worker") {
  // The kill fails the job at 70 s; the frozen worker delays the restart by four ask timeouts.
  const ScenarioFixture fixture =
      keyed.inject_faults(make_fault("hang", "69s") + "," + make_fault("kill", "70s", "1s", "r0n2"))
          .add_settings({"cluster.spares=1", "heartbeat.timeout=60s"});
  // It is deployed to at 110 s; after a timeout and its expiry at 129 s, the spare is used.
  check_run(fixture, 129 + 40, 36, 2);
  check_run(fixture.add_settings({"pekko.ask.timeout=20s"}), 129 + 40, 36, 1);
}

TEST_CASE("a slow node slows its region") {
  check_run(keyed.inject_faults(make_fault("slow", "70s", "20s", "r0n1", R"("factor": 0.5)")), 110, 0, 0);
}

TEST_CASE("a lost disk affects only the state that is on it") {
  const ScenarioFixture fixture = make_flink_fixture(R"({"tasks": 4, "task_time": "100s", "state": "4B"})")
                                      .inject_faults(make_fault("disk", "70s"));
  check_run(fixture, 100, 0, 0);
  check_run(fixture.add_settings({"state.backend.type=rocksdb"}), 75 + 40, 10);
}

TEST_CASE("a bad record exhausts the restarts, and random errors do not fail a job") {
  const EventLog bad = scans.inject_faults(R"({"kind": "task-error", "tasks": 1})")
                           .add_settings({"restart-strategy.fixed-delay.attempts=3"})
                           .run();
  CHECK(get_failure_cause(bad) == "out of restarts: a task threw an error");
  CHECK(sum_counter(bad, Counter::failed_attempts) == 4);

  const EventLog flaky =
      scans.inject_faults(R"({"kind": "flaky", "target": "r0", "probability": 0.8})").run();
  CHECK(get_worst_outcome(flaky) == JobOutcome::succeeded);
  CHECK(sum_counter(flaky, Counter::failed_attempts) > 0);
  CHECK(sum_counter(flaky, Counter::failed_attempts) == get_events<event::FaultInjected>(flaky).size());
}

TEST_CASE("one lost worker with several regions can exhaust fixed-delay at once") {
  const ScenarioFixture fixture =
      make_flink_fixture(R"({"tasks": 8, "task_time": "100s"})")
          .inject_faults(make_fault("crash", "70s", "12s"))
          .add_settings({"taskmanager.numberOfTaskSlots=2", "restart-strategy.fixed-delay.attempts=1"});
  CHECK(get_worst_outcome(fixture.run()) == JobOutcome::failed);
  CHECK(get_worst_outcome(
            fixture
                .add_settings({"restart-strategy.type=exponential-delay",
                               "restart-strategy.exponential-delay.attempts-before-reset-backoff=1"})
                .run()) == JobOutcome::succeeded);
}

TEST_CASE("startup overhead applies once, and deployment overhead to every attempt") {
  // Ticks count from the start of the deployment, so the checkpoints hold 27 s and 57 s of work.
  check_run(keyed.inject_faults(make_fault("crash", "70s", "12s"))
                .add_settings({"flink.startup.overhead=2s", "flink.deploy.overhead=3s"}),
            88 + 43, 4 * 8);
}

TEST_CASE("contradictory settings are rejected, and settings with no effect produce a warning") {
  CHECK_THROWS_WITH(scans.add_settings({"heartbeat.interval=1min"}).make_scenario(),
                    doctest::Contains("at least heartbeat.interval"));
  CHECK(scans.add_settings({"restart-strategy.type=none"}).format_diagnostics() ==
        match_substring("fixed-delay.delay has no effect"));
  CHECK(scans.format_diagnostics() == "");
}

TEST_CASE("keys that cannot change a result are accepted with a warning") {
  for (const std::string setting : {"state.checkpoints.num-retained=2", "execution.checkpointing.dir=s3://x",
                                    "task.cancellation.timeout=3min"}) {
    CHECK(scans.add_settings({setting}).format_diagnostics() ==
          match_substring("the model ignores these keys"));
  }
  for (const std::string setting :
       {"execution.batch.speculative.enabled=false", "state.checkpoint-storage=filesystem",
        "taskmanager.registration.timeout=300000"}) {
    CHECK(scans.add_settings({setting}).format_diagnostics() == match_substring("only its default"));
  }
  CHECK(scans.add_settings({"jobmanager.scheduler=AdaptiveBatch", "execution.runtime-mode=BATCH"})
            .format_diagnostics() == match_substring("jobmanager.scheduler has no effect"));
}

TEST_CASE("settings that would change a real job but not the model are rejected") {
  for (const std::string setting :
       {"execution.batch.speculative.enabled=true", "state.backend.type=forst",
        "execution.checkpointing.storage=jobmanager", "taskmanager.registration.timeout=1min"}) {
    CHECK_THROWS_WITH(scans.add_settings({setting}).make_scenario(), doctest::Contains("is not modelled"));
  }
  CHECK_THROWS_WITH(scans.add_settings({"jobmanager.scheduler=AdaptiveBatch"}).make_scenario(),
                    doctest::Contains("requires execution.runtime-mode BATCH"));
}

TEST_CASE("a deployment does not time out after its unresponsive worker has recovered") {
  // The deployment is due at 3 s, waits for the worker until 7 s, and would have timed out at 13 s.
  check_run(keyed.inject_faults(make_fault("hang", "1s", "6s")).add_settings({"flink.deploy.overhead=3s"}),
            7 + 100, 0, 0);
}

}  // namespace
}  // namespace faultline::flink
