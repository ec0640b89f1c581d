// Checkpoint cost, duration and failure. Uses make_flink_fixture().

#include "tests/models/flink/flink_fixture.hpp"

namespace faultline::flink {
namespace {

/// State grows by 10 MB/s, and the store accepts 100 MB/s.
const ScenarioFixture stateful =
    make_flink_fixture(R"({"tasks": 4, "task_time": "100s", "state": "1GB"})")
        .add_settings({"cluster.storage.kind=external", "cluster.storage.bandwidth=100MB/s",
                       "cluster.storage.latency=0s", "cluster.storage.per_node_bandwidth=unlimited"});

/// The consumers are the slower side, and each processes 32 KiB in 0.1 s. Each has a quarter of each
/// producer's 4 x 2 + 8 buffers, and 3 x 2 + 8 for its remote channels. With these 30, a barrier waits 3 s.
const ScenarioFixture congested =
    make_flink_fixture(R"({"name": "scan", "tasks": 4, "task_time": "0s", "output": "128000KiB"},
                                       {"name": "sum", "tasks": 4, "task_time": "100s", "from": ["scan"]})");

double get_first_checkpoint_time(const ScenarioFixture& fixture) {
  return get_checkpoint_times(fixture.run()).at(0);
}

TEST_CASE("uploads share the store, and do not stop processing") {
  const EventLog log = stateful.run();
  CHECK(get_end_time(log) == Near{100});
  const std::vector<double> times = get_checkpoint_times(log);
  REQUIRE(times.size() == 2);
  CHECK(times[0] == Near{30 + 3});
  CHECK(times[1] == Near{63 + 6.3});
  // The third upload ran for 0.7 s before the job ended.
  CHECK(sum_protected_bytes(log) == Near{300e6 + 630e6 + 70e6, 1e6});
}

TEST_CASE("an incremental checkpoint uploads only new state") {
  const EventLog log =
      stateful.add_settings({"state.backend.type=rocksdb", "execution.checkpointing.incremental=true"}).run();
  CHECK(get_checkpoint_times(log).at(1) == Near{63 + 3.3});
  CHECK(sum_protected_bytes(log) == Near{963e6, 1e6});
}

TEST_CASE("only a completed checkpoint is restored, and all of it is read") {
  const ScenarioFixture full = stateful.add_settings({"jobmanager.execution.failover-strategy=full"});
  CHECK(get_end_time(full.inject_faults(make_fault("crash", "70s", "12s")).run()) == Near{85 + 6.3 + 37});
  CHECK(get_end_time(full.inject_faults(make_fault("crash", "69s", "12s")).run()) == Near{84 + 3 + 70});
  CHECK(get_end_time(
            full.inject_faults(make_fault("crash", "70s", "12s"))
                .add_settings({"state.backend.type=rocksdb", "execution.checkpointing.incremental=true"})
                .run()) == Near{85 + 6.3 + 37});
  // One region reads only its quarter.
  CHECK(get_end_time(stateful.inject_faults(make_fault("crash", "70s", "12s")).run()) ==
        Near{85 + 1.575 + 37});
}

TEST_CASE("the synchronous phase stops processing") {
  CHECK(get_end_time(make_flink_fixture().add_settings({"flink.checkpoint.sync.overhead=2s"}).run()) ==
        Near{100 + 3 * 2});
}

TEST_CASE("an aligned barrier waits behind queued data") {
  CHECK(get_first_checkpoint_time(congested) == Near{33, 0.05});
  CHECK(get_first_checkpoint_time(congested.add_settings({"taskmanager.memory.segment-size=4kb"})) ==
        Near{30.375});
  const ScenarioFixture flink_1 = congested.add_settings({"flink.version=1.20"});
  const std::string memory = "taskmanager.network.memory.";
  CHECK(get_first_checkpoint_time(flink_1.add_settings({memory + "buffers-per-channel=1"})) ==
        Near{32.3, 0.05});
  CHECK(get_first_checkpoint_time(flink_1.add_settings({memory + "floating-buffers-per-gate=1"})) ==
        Near{31.6, 0.05});
  // A local channel blocks its producer at the limit, before the remote ones are full.
  CHECK(get_first_checkpoint_time(flink_1.add_settings({memory + "max-buffers-per-channel=1"})) ==
        Near{30.4, 0.05});
  const ScenarioFixture debloated = congested.add_settings({memory + "buffer-debloat.enabled=true"});
  CHECK(get_first_checkpoint_time(debloated) == Near{31});
  CHECK(get_first_checkpoint_time(debloated.add_settings({memory + "buffer-debloat.target=2s"})) ==
        Near{32, 0.05});
}

TEST_CASE("two TaskManagers queue the 20 buffers per consumer that real Flink does") {
  const ScenarioFixture pair = congested.add_settings(
      {"workload.stages.0.tasks=2", "workload.stages.1.tasks=2", "workload.stages.0.output=64000KiB"});
  CHECK(get_first_checkpoint_time(pair) == Near{30 + 20 * 0.1, 0.05});
}

TEST_CASE("a region restores only the buffers that its own barriers overtook") {
  ScenarioFixture fixture = congested.add_settings(
      {"cluster.node.cores=2", "taskmanager.numberOfTaskSlots=1", "cluster.storage.kind=external",
       "cluster.storage.bandwidth=1MiB/s", "cluster.storage.latency=0s",
       "execution.checkpointing.unaligned.enabled=true"});
  fixture.stages += R"(, {"name": "list", "tasks": 4, "task_time": "0s"},
                       {"name": "count", "tasks": 4, "task_time": "100s", "from": ["list"]})";
  // The 3.75 MiB queued for "sum" take 3.75 s, and nothing is queued for "count".
  const auto measure_recovery = [&](const std::string& stage) {
    const EventLog log =
        fixture
            .inject_faults(
                R"({"kind": "task-error", "probability": 1, "at": "40s", "duration": "1s", "stage": ")" +
                stage + "\"}")
            .run();
    return get_end_time(log) - get_events<event::RecoveryStarted>(log).at(0).time.value();
  };
  CHECK(measure_recovery("sum") == Near{5 + 3.75 + 70});
  CHECK(measure_recovery("count") == Near{5 + 70});
}

TEST_CASE("no data queues after a slower producer") {
  CHECK(get_first_checkpoint_time(congested.add_settings({"workload.stages.0.task_time=101s"})) == Near{30});
}

TEST_CASE("a checkpoint that times out restarts the job, unless that is tolerated") {
  const ScenarioFixture short_timeout =
      congested.add_settings({"execution.checkpointing.timeout=2s", "horizon=1h"});
  const EventLog looping = short_timeout.run();
  CHECK(get_worst_outcome(looping) == JobOutcome::stuck);
  CHECK(get_failure_cause(looping) == "restarting repeatedly: a checkpoint timed out");
  CHECK(sum_counter(looping, Counter::restarts) == 3600 / 37);

  const EventLog tolerant =
      short_timeout.add_settings({"execution.checkpointing.tolerable-failed-checkpoints=3"}).run();
  CHECK(get_end_time(tolerant) == Near{100});
  CHECK(sum_counter(tolerant, Counter::failed_checkpoints) == 3);
}

TEST_CASE("no checkpoint completes while the store is unavailable") {
  const EventLog log = stateful.inject_faults(make_fault("crash", "20s", "30s", "storage")).run();
  CHECK(get_checkpoint_times(log).at(0) == Near{50 + 3});
  CHECK(get_end_time(log) == Near{100});
}

/// Each node keeps the only copy of its state, and r0n1 is lost at 70 s.
const ScenarioFixture unreplicated =
    make_flink_fixture(R"({"tasks": 4, "task_time": "100s", "state": "1MB"})")
        .add_settings({"cluster.storage.replicas=1", "restart-strategy.fixed-delay.attempts=5"})
        .inject_faults(make_fault("crash", "70s"));

TEST_CASE("state lost with its only replica is not restored on any node") {
  for (const std::string setting :
       {"cluster.spares=0", "cluster.spares=1", "execution.checkpointing.incremental=true",
        "jobmanager.scheduler=Adaptive"}) {
    INFO(setting);
    const ScenarioFixture fixture = unreplicated.add_settings({"state.backend.type=rocksdb", setting});
    CHECK(get_worst_outcome(fixture.run()) == JobOutcome::failed);
    CHECK(get_worst_outcome(fixture.add_settings({"cluster.storage.replicas=2"}).run()) ==
          JobOutcome::succeeded);
  }
}

TEST_CASE("a relocated region reads its state from the node that stored it") {
  // The TaskManager is dead, but its disk is intact. The first slot is free at 100 s, and the checkpoint of
  // 60 s holds 150 MB for that region.
  const ScenarioFixture moved = unreplicated.add_settings({"workload.stages.0.state=1GB"})
                                    .inject_faults(make_fault("kill", "70s", "1h"));
  CHECK(get_end_time(moved.run()) == Near{100 + 150 / 125.0 + 40});
}

}  // namespace
}  // namespace faultline::flink
