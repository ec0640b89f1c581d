// Batch mode on ScenarioFixture's cluster, with a fixed delay of 5 s.

#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::pipeline {
namespace {

/// One scan of 20 s on r0n0, and then four joins, of which the one on r0n0 is short.
const ScenarioFixture batch_job{
    .engine = "flink",
    .stages = R"({"name": "scan", "tasks": 1, "task_time": "20s"},
                                   {"name": "join", "task_time": ["10s", "100s", "100s", "100s"], "from": ["scan"]})",
    .settings = {"execution.runtime-mode=BATCH", "restart-strategy.type=fixed-delay",
                 "restart-strategy.fixed-delay.delay=5s", "restart-strategy.fixed-delay.attempts=10",
                 "heartbeat.interval=1ms", "heartbeat.timeout=10s"}};

void check_batch(const ScenarioFixture& fixture, double end, double lost) {
  CAPTURE(fixture.faults);
  const EventLog log = fixture.run();
  CHECK(get_failure_cause(log) == "");
  CHECK(get_end_time(log) == doctest::Approx(end).epsilon(1e-3));
  CHECK(get_lost_work(log) == doctest::Approx(lost).epsilon(1e-3));
}

TEST_CASE("exchanges are blocking, unless they are forward or configured as pipelined") {
  const ScenarioFixture wide =
      batch_job.add_settings({"cluster.node.cores=2", "workload.stages.scan.tasks=4"});
  check_batch(wide, 120, 0);
  check_batch(wide.add_settings({"execution.runtime-mode=AUTOMATIC"}), 120, 0);
  check_batch(wide.add_settings({"execution.batch-shuffle-mode=ALL_EXCHANGES_PIPELINED"}), 100, 0);
  // Chained stages are deployed once, and so is a blocking stage.
  check_batch(wide.add_settings({"flink.deploy.overhead=1s",
                                 R"(workload.stages.join.from=[{"stage": "scan", "exchange": "forward"}])"}),
              121, 0);
  check_batch(wide.add_settings({"flink.deploy.overhead=1s", "workload.stages.join.blocking=true"}), 122, 0);
}

TEST_CASE("batch mode takes no checkpoints, and by default does not restart") {
  const ScenarioFixture fixture = batch_job.add_settings({"execution.checkpointing.interval=10s"});
  CHECK(sum_counter(fixture.run(), Counter::checkpoints) == 0);
  CHECK(fixture.format_diagnostics() == match_substring("has no effect: execution.runtime-mode is BATCH"));
  CHECK(get_failure_cause(fixture.add_settings({"restart-strategy.type=null"})
                              .inject_faults(make_fault("crash", "70s"))
                              .run()) == match_substring("restarts are disabled"));
}

TEST_CASE("only the lost task reruns, unless failover is full") {
  check_batch(batch_job.inject_faults(make_fault("crash", "70s")), 185, 50);
  check_batch(batch_job.inject_faults(make_fault("crash", "70s"))
                  .add_settings({"jobmanager.execution.failover-strategy=full", "cluster.spares=1"}),
              205, 20 + 10 + 50 + 2 * 60);
}

TEST_CASE("a lost result restarts all its consumers, including finished ones") {
  check_batch(
      batch_job.inject_faults(make_fault("crash", "70s", "", "r0n0")).add_settings({"cluster.spares=1"}), 205,
      20 + 10 + 3 * 50);
}

TEST_CASE("each region that fails counts against the restart strategy") {
  const ScenarioFixture fixture =
      batch_job
          .add_settings({"cluster.nodes_per_rack=2", "cluster.node.cores=2",
                         "workload.stages.join.task_time=100s", "workload.stages.join.tasks=4"})
          .inject_faults(make_fault("crash", "70s", "12s"));
  check_batch(fixture.add_settings({"restart-strategy.fixed-delay.attempts=2"}), 185, 100);
  CHECK(get_failure_cause(fixture.add_settings({"restart-strategy.fixed-delay.attempts=1"}).run()) ==
        match_substring("out of restarts"));
}

TEST_CASE("a new JobManager keeps finished tasks only with job recovery") {
  const ScenarioFixture fixture = batch_job.inject_faults(make_fault("kill", "70s", "1s", "master"));
  CHECK(get_failure_cause(fixture.run()) == "the JobManager was lost");
  const ScenarioFixture with_ha = fixture.add_settings({"high-availability.type=zookeeper"});
  const EventLog restarted = with_ha.run();
  const EventLog recovered = with_ha.add_settings({"execution.batch.job-recovery.enabled=true"}).run();
  CHECK(get_end_time(restarted) - get_end_time(recovered) == make_approx(20));
  CHECK(get_lost_work(restarted) - get_lost_work(recovered) == make_approx(30));
}

}  // namespace
}  // namespace faultline::pipeline
