// Rules that depend on Flink's release, its cluster and its connectors. Uses make_flink_fixture().

#include "tests/models/streaming/stream_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::flink {
namespace {

std::vector<double> get_recovery_times(const ScenarioFixture& fixture) {
  std::vector<double> times;
  for (const auto& recovery : get_events<event::RecoveryStarted>(fixture.run()))
    times.push_back(recovery.time.value());
  return times;
}

TEST_CASE("the default backend ignores the incremental flag") {
  const ScenarioFixture fixture = make_flink_fixture(R"({"tasks": 4, "task_time": "100s", "state": "1MB"})")
                                      .add_settings({"execution.checkpointing.incremental=true"});
  CHECK(sum_protected_bytes(fixture.run()) == Near{300e3 + 600e3 + 900e3, 1e3});
  CHECK(fixture.format_diagnostics() == match_substring("set state.backend.type to rocksdb"));
}

TEST_CASE("each release scales up by its own rule") {
  // The job restarts on three nodes at 25 s, and its cool-down ends at 55 s, long before a periodic
  // checkpoint.
  const ScenarioFixture fixture =
      make_flink_fixture()
          .inject_faults(make_fault("crash", "10s", "30s"))
          .add_settings({"scheduler-mode=reactive", "execution.checkpointing.interval=1000s",
                         "execution.checkpointing.min-pause=1000s"});
  CHECK(get_end_time(fixture.add_settings({"flink.version=1.20"}).run()) == Near{55 + 100});
  CHECK(get_end_time(fixture.add_settings({"flink.version=2.3"}).run()) == Near{25 + 200});
  CHECK(get_end_time(fixture.run()) == Near{55 + 85});
}

TEST_CASE("a key of another release produces a warning") {
  const ScenarioFixture fixture = make_flink_fixture();
  CHECK(fixture.add_settings({"taskmanager.network.memory.buffers-per-channel=1"}).format_diagnostics() ==
        match_substring("has no effect in release 2.4"));
  const ScenarioFixture flink_1 =
      fixture.add_settings({"flink.version=1.20.3", "jobmanager.scheduler=Adaptive"});
  CHECK(flink_1.add_settings({"jobmanager.adaptive-scheduler.submission.resource-wait-timeout=1s"})
            .format_diagnostics() == match_substring("has no effect in release 1.20.3"));
  CHECK(
      flink_1.add_settings({"jobmanager.adaptive-scheduler.resource-wait-timeout=1s"}).format_diagnostics() ==
      "");
}

TEST_CASE("slot requests fail at once after the start-up period, which each JobManager begins anew") {
  const ScenarioFixture fixture =
      make_flink_fixture(R"({"tasks": 4, "task_time": "1000s"})")
          .inject_faults(make_fault("crash", "400s", "100s"))
          .add_settings({"restart-strategy.fixed-delay.attempts=3", "high-availability.type=kubernetes"});
  const EventLog log = fixture.run();
  CHECK(get_failure_cause(log) == "out of restarts: no slots became free");
  CHECK(get_end_time(log) == Near{410 + 3 * 5.05});
  CHECK(get_failure_cause(fixture.add_settings({"resourcemanager.standalone.start-up-time=0"}).run()) == "");
  CHECK(
      get_failure_cause(
          fixture.inject_faults(fixture.faults + "," + make_fault("crash", "200s", "20s", "master")).run()) ==
      "");
}

TEST_CASE("a restart limit above 1,000 is reached on time") {
  // The loop starts at 410 s, and each restart takes its delay of 1 s and a slot request of 50 ms.
  const ScenarioFixture fixture = make_flink_fixture(R"({"tasks": 4, "task_time": "1000s"})")
                                      .inject_faults(make_fault("crash", "400s", "1h"))
                                      .add_settings({"jobmanager.execution.failover-strategy=full",
                                                     "restart-strategy.fixed-delay.delay=1s",
                                                     "restart-strategy.fixed-delay.attempts=2000"});
  const ScenarioFixture exponential = fixture.add_settings(
      {"restart-strategy.type=exponential-delay", "restart-strategy.exponential-delay.max-backoff=1s",
       "restart-strategy.exponential-delay.attempts-before-reset-backoff=2000"});
  // The first 1,000 failures take less than the interval, in which 1,143 occur.
  const ScenarioFixture failure_rate = fixture.add_settings(
      {"restart-strategy.type=failure-rate", "restart-strategy.failure-rate.failure-rate-interval=20min",
       "restart-strategy.failure-rate.max-failures-per-interval=1100"});
  for (const auto& [limited, limit] : {std::pair{fixture, 2000}, {exponential, 2000}, {failure_rate, 1100}}) {
    INFO(limited.settings.back());
    const EventLog log = limited.run();
    CHECK(get_failure_cause(log) == "out of restarts: no slots became free");
    CHECK(get_end_time(log) == Near{410 + limit * 1.05, 0.01 * limit * 1.05});
  }
  // The outage takes 3,419 restarts.
  CHECK(get_failure_cause(fixture.add_settings({"restart-strategy.fixed-delay.attempts=3500"}).run()) == "");
  const EventLog endless =
      fixture.inject_faults(make_fault("crash", "400s"))
          .add_settings({"restart-strategy.fixed-delay.attempts=2147483647", "horizon=365d"})
          .run();
  CHECK(get_worst_outcome(endless) == JobOutcome::stuck);
  CHECK(sum_counter(endless, Counter::restarts) < 3000);
}

TEST_CASE(
    "each region counts against the restart strategy when its sink, transaction or JobManager times out") {
  const ScenarioFixture regions =
      streaming::make_stream_fixture().add_settings({"jobmanager.execution.failover-strategy=region"});
  const ScenarioFixture sink_outage = regions.inject_faults(make_fault("crash", "70s", "32s", "sink"));
  for (const ScenarioFixture& fixture : {sink_outage.add_settings({"delivery.timeout.ms=30s"}),
                                         sink_outage.add_settings({"transaction.timeout.ms=35s"}),
                                         regions.inject_faults(make_fault("hang", "70s", "12s", "master"))}) {
    INFO(fixture.settings.back());
    const std::string attempts = "restart-strategy.fixed-delay.attempts=";
    CHECK(get_failure_cause(fixture.add_settings({attempts + "3"}).run()) ==
          match_substring("out of restarts"));
    CHECK(get_failure_cause(fixture.add_settings({attempts + "4"}).run()) == "");
    CHECK(get_failure_cause(
              fixture.add_settings({attempts + "1", "jobmanager.execution.failover-strategy=full"}).run()) ==
          "");
  }
}

TEST_CASE("a new connection to a partitioned TaskManager follows cluster.unreachable_host") {
  // The established connection fails at 130 s, when the ARP entry has expired, and the job restarts at 135 s.
  const ScenarioFixture fixture =
      streaming::make_keyed_fixture()
          .inject_faults(make_fault("partition", "70s", "150s", "r0n1", R"("peers": ["r0n2"])"))
          .add_settings({"taskmanager.network.netty.client.connectTimeoutSec=60"});
  CHECK(get_recovery_times(fixture).at(1) == Near{135 + 60});
  CHECK(get_recovery_times(fixture.add_settings({"cluster.unreachable_host=no-route"})).at(1) ==
        Near{135 + 3});
}

TEST_CASE("a batch task's connection to a crashed producer follows cluster.unreachable_host") {
  // The producer ends at 105 s and crashes. Its consumers connect at 200 s, and its heartbeats outlast them.
  const ScenarioFixture fixture = make_flink_fixture(R"({"name": "scan", "tasks": 1, "task_time": "10s"},
                            {"name": "join", "tasks": 4, "task_time": "10s", "from": ["scan"]})")
                                      .inject_faults(make_fault("crash", "106s", "", "r0n0"))
                                      .add_settings({"execution.runtime-mode=BATCH",
                                                     "flink.deploy.overhead=95s", "heartbeat.timeout=300s"});
  CHECK(get_recovery_times(fixture).at(0) == Near{200 + 120});
  CHECK(get_recovery_times(fixture.add_settings({"cluster.unreachable_host=no-route"})).at(0) ==
        Near{200 + 3});
}

/// Eight scans of 20 s in two waves, and then four joins of 10 s.
const ScenarioFixture two_waves =
    make_flink_fixture(R"({"name": "scan", "tasks": 8, "task_time": "20s", "output": "8kB"},
                          {"name": "join", "tasks": 4, "task_time": "10s", "from": ["scan"]})")
        .add_settings({"execution.runtime-mode=BATCH"});

TEST_CASE("a lost TaskManager's finished results are recomputed only after a consumer fails") {
  const EventLog log = two_waves.inject_faults(make_fault("crash", "25s"))
                           .add_settings({"cluster.spares=1", "restart-strategy.fixed-delay.attempts=2"})
                           .run();
  // The running scan runs again from 40 s, and the joins connect at 60 s. Their failures count as one.
  CHECK(get_failure_cause(log) == "");
  CHECK(get_end_time(log) == Near{60 + 120 + 5 + 20 + 10});
}

TEST_CASE("consumers wait for a lost TaskManager's results until its host responds") {
  // The joins stall at 45 s and fail at 145 s. Then two scans run again.
  for (const std::string kind : {"hang", "crash"}) {
    INFO(kind);
    const EventLog log = two_waves.inject_faults(make_fault(kind, "45s", "100s")).run();
    CHECK(get_end_time(log) == Near{145 + 5 + 20 + 10});
  }
}

TEST_CASE("a task that writes to a lost disk finishes, and its consumer fails") {
  const ScenarioFixture fixture = two_waves.inject_faults(make_fault("disk", "25s"));
  CHECK(get_recovery_times(fixture).at(0) == Near{40});
  CHECK(get_end_time(fixture.run()) == Near{40 + 2 * (5 + 20) + 10});
}

TEST_CASE("each result on a lost disk costs one restart") {
  const EventLog log = two_waves.inject_faults(make_fault("disk", "45s")).run();
  CHECK(sum_counter(log, Counter::restarts) == 2);
  CHECK(get_end_time(log) == Near{45 + 2 * (5 + 20) + 10});
}

}  // namespace
}  // namespace faultline::flink
