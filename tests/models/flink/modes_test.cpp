// Unaligned checkpoints, a stream's state, local recovery and the loss of the JobManager.

#include "tests/models/streaming/stream_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::flink {
namespace {

using streaming::observe_run;

const std::vector<std::string> slow_store{"cluster.storage.kind=external",
                                          "cluster.storage.bandwidth=100MB/s", "cluster.storage.latency=0s",
                                          "cluster.storage.per_node_bandwidth=unlimited"};
const std::string unaligned = "execution.checkpointing.unaligned.enabled=true";

/// Catches up from 85 s to 185 s, with 30 buffers or 3.84 s of work queued for each consumer.
const ScenarioFixture catching_up =
    streaming::make_keyed_fixture().inject_faults(make_fault("crash", "70s", "12s"));
/// A full upload or restore takes 10 s.
const ScenarioFixture large_state =
    streaming::make_stream_fixture().add_settings(slow_store).add_settings({"workload.stages.0.state=1GB"});

TEST_CASE("barriers queue only while a stream lags") {
  const std::vector<double> times = get_checkpoint_times(catching_up.run());
  CHECK(times.at(1) == Near{60});
  CHECK(times.at(2) == Near{115 + 3.84, 0.05});
}

TEST_CASE("unaligned barriers overtake the queues, which are stored and restored with them") {
  const ScenarioFixture fixture =
      catching_up.add_settings(slow_store).add_settings({unaligned, "cluster.storage.bandwidth=4MiB/s"});
  CHECK(get_checkpoint_times(fixture.run()).at(2) == Near{115 + 0.9375});
  // At the third checkpoint, at 176.875 s, only 1,625 records remain.
  CHECK(sum_protected_bytes(fixture.run()) == Near{2 * 3.75 * 1048576 + 1625 * 1024, 1000});
  // It had reached 60 + 30 x 1.25 s, and resumes processing at 145 + 0.9375 s.
  CHECK(
      observe_run(fixture.inject_faults(fixture.faults + "," + make_fault("crash", "130s", "12s"))).max_lag ==
      Near{145.9375 - 97.5});
  const ScenarioFixture aligned_first =
      fixture.add_settings({"execution.checkpointing.aligned-checkpoint-timeout=3072ms"});
  CHECK(get_checkpoint_times(aligned_first.run()).at(2) == Near{115 + 3.072 + 0.1875});
}

TEST_CASE(
    "aligned checkpoint timeouts during catch-up cause a restart loop, and unaligned checkpoints do not") {
  const ScenarioFixture short_timeout =
      catching_up.add_settings({"execution.checkpointing.timeout=3s", "horizon=1h"});
  const streaming::StreamObservation looping = observe_run(short_timeout);
  CHECK(get_worst_outcome(looping.log) == JobOutcome::stuck);
  CHECK(get_failure_cause(looping.log) == "restarting repeatedly: a checkpoint timed out");
  CHECK(looping.visible_lag == Near{940});
  CHECK(Seconds{looping.catch_ups.at(0)}.is_unlimited());
  CHECK(observe_run(short_timeout.add_settings({unaligned})).catch_ups.at(0) == Near{100});
}

TEST_CASE("checkpoints can be less frequent or disabled during a backlog") {
  // From 140 s to 340 s the lag exceeds one interval.
  const ScenarioFixture lagging =
      streaming::make_stream_fixture().inject_faults(make_fault("crash", "70s", "70s"));
  const std::string key = "execution.checkpointing.interval-during-backlog=";
  CHECK(get_checkpoint_times(lagging.run()).at(2) == Near{145});
  CHECK(get_checkpoint_times(lagging.add_settings({key + "100s"}).run()).at(2) == Near{185});
  CHECK(get_checkpoint_times(lagging.add_settings({key + "0"}).run()).at(2) == Near{355});
}

TEST_CASE("a stream's state size is constant, and increments contain only the changes") {
  CHECK(sum_protected_bytes(large_state.run()) == Near{25e9, 1e7});
  const ScenarioFixture incremental =
      large_state.add_settings({"state.backend.type=rocksdb", "execution.checkpointing.incremental=true",
                                "workload.stages.0.state_change=1MB/s"});
  const std::vector<double> times = get_checkpoint_times(incremental.run());
  CHECK(times.at(0) == Near{30 + 0.3});
  CHECK(times.at(1) == Near{60.3 + 0.3});
  // The restore reads all state.
  CHECK(observe_run(incremental.inject_faults(make_fault("crash", "80s", "12s"))).max_lag ==
        Near{95 + 10 - 60.3});
  CHECK(large_state.add_settings({"state.backend.type=rocksdb", "execution.checkpointing.incremental=true"})
            .format_diagnostics() == match_substring("state_change"));
}

TEST_CASE("with local recovery only the lost worker's state is read from storage") {
  const ScenarioFixture crashed = large_state.inject_faults(make_fault("crash", "50s", "12s"));
  const ScenarioFixture local = crashed.add_settings({"execution.state-recovery.from-local=true"});
  CHECK(observe_run(crashed).max_lag == Near{65 + 10 - 30});
  CHECK(observe_run(local).max_lag == Near{65 + 2.5 - 30});
  CHECK(observe_run(local.add_settings({"jobmanager.scheduler=Adaptive"})).max_lag == Near{65 + 2.5 - 30});
  CHECK(observe_run(local.add_settings({"execution.checkpointing.local-backup.enabled=false"})).max_lag ==
        Near{45});
  // A full copy must be read from the disk, and an incremental one need not.
  const ScenarioFixture slow_disk = local.add_settings({"cluster.node.disk=50MB/s"});
  CHECK(observe_run(slow_disk).max_lag == Near{65 + 5 - 30});
  CHECK(sum_protected_bytes(local.inject_faults("").run()) == Near{50e9, 1e7});
  CHECK(sum_protected_bytes(
            local.inject_faults("")
                .add_settings({"state.backend.type=rocksdb", "execution.checkpointing.incremental=true"})
                .run()) == Near{25e9, 1e7});
}

TEST_CASE("threads limit the state upload and restore rate when the store does not") {
  // Each of four instances holds 0.25 GB, and has its own node, which processing leaves idle.
  const ScenarioFixture fixture =
      large_state.add_settings({"flink.state.copy.overhead=64s", "flink.state.rebuild.overhead=16s",
                                "workload.stages.0.record_time=1us"});
  const ScenarioFixture rocksdb = fixture.add_settings({"state.backend.type=rocksdb"});
  CHECK(get_checkpoint_times(fixture.run()).at(0) == Near{30 + 16});
  CHECK(get_checkpoint_times(rocksdb.run()).at(0) == Near{30 + 16});
  const std::string crash = make_fault("crash", "50s", "12s");
  CHECK(observe_run(fixture.inject_faults(crash)).max_lag == Near{65 + 16 + 4 - 30});
  CHECK(observe_run(rocksdb.inject_faults(crash)).max_lag == Near{65 + 16 - 30});

  // With more cores RocksDB uses four, and the heap backend one.
  for (const ScenarioFixture& variant : {fixture, rocksdb}) {
    const ScenarioFixture single_task = variant.add_settings(
        {"workload.stages.0.tasks=1", "workload.stages.0.state=250MB", "cluster.node.cores=8",
         R"(cluster.storage={"kind": "external", "latency": "0s"})"});
    CHECK(get_checkpoint_times(single_task.run()).at(0) ==
          Near{variant.settings == fixture.settings ? 30 + 16.0 : 30 + 4.0});
  }
}

TEST_CASE("rescaling invalidates local copies") {
  const ScenarioFixture scaled_down =
      large_state.inject_faults(make_fault("crash", "50s"))
          .add_settings({"execution.state-recovery.from-local=true", "scheduler-mode=reactive",
                         "workload.stages.0.record_time=1ms"});
  CHECK(observe_run(scaled_down).max_lag == Near{65 + 10 - 30});
}

TEST_CASE("a standalone cluster does not wait for slots") {
  const EventLog log = make_flink_fixture()
                           .inject_faults(make_fault("crash", "70s"))
                           .add_settings({"resourcemanager.standalone.start-up-time=100s",
                                          "jobmanager.execution.failover-strategy=full",
                                          "restart-strategy.fixed-delay.attempts=3"})
                           .run();
  CHECK(get_failure_cause(log) == "out of restarts: no slots became free");
  CHECK(get_end_time(log) == Near{100 + 2 * 5.05});
}

TEST_CASE("a job survives a JobManager loss only with high availability") {
  // It rolls back to 60 s, and has 40 s of work left.
  const ScenarioFixture lost =
      make_flink_fixture().inject_faults(make_fault("crash", "70s", "20s", "master"));
  CHECK(get_failure_cause(lost.run()) == "the JobManager was lost");
  const ScenarioFixture zookeeper = lost.add_settings({"high-availability.type=zookeeper"});
  const ScenarioFixture kubernetes = lost.add_settings({"high-availability.type=kubernetes"});
  CHECK(get_end_time(zookeeper.run()) == Near{130 + 40});
  CHECK(get_end_time(
            zookeeper.add_settings({"high-availability.zookeeper.client.session-timeout=30s"}).run()) ==
        Near{100 + 40});
  CHECK(get_end_time(kubernetes.run()) == Near{90 + 40});
  CHECK(get_end_time(
            kubernetes.add_settings({"high-availability.kubernetes.leader-election.lease-duration=25s"})
                .run()) == Near{95 + 40});
  for (const std::string kind : {"crash", "hang", "partition"}) {
    CAPTURE(kind);
    const EventLog log = kubernetes.inject_faults(make_fault(kind, "70s", "", "master"))
                             .add_settings({"kubernetes.jobmanager.replicas=2", "heartbeat.timeout=50s"})
                             .run();
    CHECK(get_end_time(log) == Near{85 + 40});
    REQUIRE(get_events<event::FaultDetected>(log).size() == 1);
    CHECK(get_events<event::FaultDetected>(log).front().since == 70_s);
  }
}

TEST_CASE("a leader that is unreachable for too long steps down") {
  const ScenarioFixture paused = make_flink_fixture()
                                     .inject_faults(make_fault("hang", "40s", "45s", "master"))
                                     .add_settings({"heartbeat.timeout=50s"});
  const ScenarioFixture zookeeper = paused.add_settings({"high-availability.type=zookeeper"});
  const ScenarioFixture kubernetes = paused.add_settings({"high-availability.type=kubernetes"});
  CHECK(get_end_time(paused.run()) == Near{100});
  CHECK(get_end_time(zookeeper.run()) == Near{85 + 70});
  CHECK(get_end_time(
            zookeeper.add_settings({"high-availability.zookeeper.client.tolerate-suspended-connections=true"})
                .run()) == Near{100});
  CHECK(get_end_time(kubernetes.run()) == Near{85 + 70});
  CHECK(get_end_time(kubernetes
                         .add_settings({"high-availability.kubernetes.leader-election.renew-deadline=46s",
                                        "high-availability.kubernetes.leader-election.lease-duration=46s"})
                         .run()) == Near{100});
}

TEST_CASE("a leader that has stepped down does not fail the job for lack of slots") {
  const ScenarioFixture partitioned =
      make_flink_fixture()
          .inject_faults(make_fault("partition", "70s", "1000s", "master"))
          .add_settings({"high-availability.type=kubernetes", "jobmanager.scheduler=Adaptive"});
  const EventLog log = partitioned.run();
  CHECK(get_failure_cause(log) == "");
  CHECK(get_end_time(log) == Near{1070 + 40});
}

TEST_CASE("Flink's own limits on checkpoints hold") {
  CHECK_THROWS_WITH(
      catching_up.add_settings({unaligned, "execution.checkpointing.max-concurrent-checkpoints=2"})
          .make_scenario(),
      doctest::Contains("must be 1"));
  CHECK(catching_up.add_settings({unaligned, "execution.checkpointing.mode=AT_LEAST_ONCE"})
            .format_diagnostics() == match_substring("has no effect"));
}

}  // namespace
}  // namespace faultline::flink
