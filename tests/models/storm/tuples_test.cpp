// Tuple delivery. While r0n1 is down, three spouts emit 600 tuples/s. A quarter are dropped before its bolt
// task, and a quarter of the rest are processed but hash to its acker.

#include <algorithm>

#include "tests/models/storm/storm_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::storm {
namespace {

const std::string killed = make_fault("kill", "200s", "20s");

double get_useful_work(const EventLog& log) { return sum_usage(log, WorkOutcome::useful).work.value(); }

TEST_CASE("with no fault a topology follows its source from time 0") {
  const StreamObservation observed =
      observe_run(make_storm_fixture().add_settings({"storm.worker.launch.overhead=12s"}));
  CHECK(observed.log.end.value() == Near{1000});
  CHECK(observed.max_lag == Near{0});
  CHECK(observed.catch_ups.empty());
  CHECK(observed.duplicates + observed.lost == 0);
  CHECK(get_useful_work(observed.log) == Near{1600});
}

TEST_CASE("dropped tuples are replayed, and those whose acker died are duplicated") {
  const StreamObservation observed =
      observe_run(make_storm_fixture(R"("record_time": "1.5ms", "state": "4GB")").inject_faults(killed));
  CHECK(observed.duplicates == Near{12000 * 3 / 16.0, 1});
  CHECK(observed.overcounted == Near{2250, 1});
  CHECK(observed.lost == 0);
  CHECK(get_lost_work(observed.log) == Near{3000 * 0.0005 + 2250 * 0.002});
  CHECK(get_useful_work(observed.log) == Near{1600});
  // The dead task's state, the wasted reads, and the bytes that were read, sent and written twice.
  CHECK(sum_usage(observed.log, WorkOutcome::lost).bytes.value() == Near{1e9 + 3000 * 100 + 2250 * 300, 500});
}

TEST_CASE("a dropped tuple waits between one and two timeouts") {
  std::vector<double> lags;
  lags.reserve(30);
  for (int run = 0; run < 30; ++run)
    lags.push_back(
        observe_run(make_storm_fixture().inject_faults(make_fault("kill", "200s", "1s")), run).visible_lag);
  CHECK(std::ranges::min(lags) == Near{32, 2});
  CHECK(std::ranges::max(lags) == Near{58, 2});
}

TEST_CASE("a single acker causes no duplicates if it survives, and duplicates all tuples if it dies") {
  const ScenarioFixture fixture = make_storm_fixture().add_settings({"topology.acker.executors=1"});
  CHECK(observe_run(fixture.inject_faults(killed)).duplicates == Near{0, 1});
  CHECK(observe_run(fixture.inject_faults(make_fault("kill", "200s", "20s", "r0n0"))).duplicates ==
        Near{9000, 1});
}

TEST_CASE("with no ackers dropped tuples are lost, and the dead spout's core limits its catch-up") {
  const StreamObservation observed =
      observe_run(make_storm_fixture().add_settings({"topology.acker.executors=0"}).inject_faults(killed));
  CHECK(observed.lost == Near{3000, 1});
  CHECK(observed.duplicates == 0);
  CHECK(observed.max_lag == Near{20});
  // At x tuples/s, its node needs 0.5 x + 1.5 (600 + x) / 4 ms per second, so x is 885.7.
  REQUIRE(observed.catch_ups.size() == 1);
  CHECK(observed.catch_ups[0] == Near{4000 / (775 / 0.875 - 200)});
}

TEST_CASE("a restarted spout reads from its last commit") {
  const ScenarioFixture fixture =
      make_storm_fixture()
          .add_settings({"topology.acker.executors=1", "storm.kafka.offset.commit.period.ms=40000"})
          .inject_faults(killed);
  double sum = 0;
  for (int run = 0; run < 40; ++run) {
    const StreamObservation observed = observe_run(fixture, run);
    CHECK(observed.duplicates <= 40 * 200);
    CHECK(observed.max_lag >= 20 + observed.duplicates / 200 - 0.01);
    sum += observed.duplicates;
  }
  CHECK(sum / 40 == Near{20 * 200, 900});
  const StreamObservation no_guarantee =
      observe_run(fixture.add_settings({"storm.kafka.processing.guarantee=NO_GUARANTEE"}));
  CHECK(no_guarantee.lost == Near{3000, 1});
  CHECK(no_guarantee.duplicates == Near{observe_run(fixture).duplicates, 1});
}

TEST_CASE("a spout stops at its limit of pending tuples, or of uncommitted offsets") {
  CHECK(
      observe_run(make_storm_fixture().add_settings({"topology.max.spout.pending=140"}).inject_faults(killed))
          .duplicates == Near{3 * 140 * 3 / 7.0, 1});
  CHECK(observe_run(make_storm_fixture()
                        .add_settings({"storm.kafka.max.uncommitted.offsets=160"})
                        .inject_faults(killed))
            .duplicates == Near{3 * 160 * 3 / 16.0, 1});
}

TEST_CASE("a low topology.max.spout.pending limits the throughput") {
  // Each tuple is pending for 2 ms of compute and three hops of 16 ms, so 5 pending give 100 tuples/s.
  CHECK(make_storm_fixture()
            .add_settings({"topology.max.spout.pending=5", "storm.hop.overhead=16ms"})
            .run()
            .end.value() == Near{2000});
}

TEST_CASE("in a long outage a tuple hashes to the dead acker repeatedly") {
  const ScenarioFixture fixture =
      make_storm_fixture(R"("record_time": "0.1ms")")
          .add_settings({"nimbus.task.timeout.secs=1h", "topology.message.timeout.secs=1",
                         "workload.stages.0.record_time=0s"});
  // A geometric series with ratio 1/4, at intervals of 2 s.
  CHECK(observe_run(fixture.inject_faults(make_fault("kill", "100s", "60s"))).duplicates ==
        Near{450 * (60 / 4.0 + 58.5 / 16 + 56.5 / 64 + 54 / 192.0), 30});
}

TEST_CASE("a tree fails if any branch fails, and its other branches are duplicated") {
  ScenarioFixture fixture =
      make_storm_fixture()
          .add_settings({"topology.acker.executors=1", "workload.stages.0.selectivity=2",
                         "workload.stages.1.record_time=0.1ms"})
          .inject_faults(killed);
  // Exactly one of two branches is dropped with probability 6/16.
  CHECK(observe_run(fixture).duplicates == Near{12000 * 6 / 16.0, 1});
  const StreamObservation filtered = observe_run(fixture.add_settings({"workload.stages.0.selectivity=0.1"}));
  CHECK(filtered.duplicates == Near{0, 1});
  CHECK(get_useful_work(filtered.log) == Near{400 + 8});
  fixture =
      fixture.add_settings({"workload.stages.0.selectivity=1",
                            R"(workload.stages.1.from=[{"stage": "events", "exchange": "broadcast"}])"});
  CHECK(observe_run(fixture).duplicates == Near{12000 * 3, 3});
}

TEST_CASE("replays go to the task that dropped them, and are limited by its capacity") {
  const ScenarioFixture fixture =
      make_storm_fixture(R"("record_time": "4ms")")
          .add_settings({"workload.stages.0.record_time=0s", "workload.stages.0.tasks=1",
                         "topology.acker.executors=1", "topology.message.timeout.secs=100",
                         "workload.duration=2000s"});
  // r0n2 has only a bolt task. It missed 200 tuples, needs 0.8 s for them, and then has 20% headroom.
  const StreamObservation observed =
      observe_run(fixture.inject_faults(make_fault("kill", "200s", "1s", "r0n2")));
  REQUIRE(observed.catch_ups.size() == 1);
  CHECK(observed.catch_ups[0] == Near{observed.visible_lag - 1 + 0.8 + 0.8 * 4});
}

TEST_CASE("a short hang duplicates no tuple, and a long hang duplicates those that timed out") {
  const ScenarioFixture fixture = make_storm_fixture().add_settings({"topology.acker.executors=1"});
  const StreamObservation paused = observe_run(fixture.inject_faults(make_fault("hang", "200s", "20s")));
  CHECK(paused.duplicates == 0);
  CHECK(get_lost_work(paused.log) == 0);
  CHECK(paused.max_lag == Near{20.25, 0.25});  // its spout shares a core with the buffered tuples
  CHECK(get_useful_work(paused.log) == Near{1600});

  // Each of three connections buffers 1,000 tuples. They are full after 20 s, and then all spouts block.
  const StreamObservation frozen =
      observe_run(fixture
                      .add_settings({"topology.worker.timeout.secs=600",
                                     "storm.messaging.netty.buffer.high.watermark=100000"})
                      .inject_faults(make_fault("hang", "200s", "100s")));
  CHECK(frozen.duplicates == Near{3000, 1});
  CHECK(get_useful_work(frozen.log) == Near{1600});
}

TEST_CASE("during a sink outage the queues fill and their tuples time out") {
  const ScenarioFixture fixture = make_storm_fixture();
  CHECK(observe_run(fixture.inject_faults(make_fault("crash", "200s", "20s", "sink"))).duplicates == 0);
  const StreamObservation observed =
      observe_run(fixture.inject_faults(make_fault("crash", "200s", "100s", "sink")));
  CHECK(observed.duplicates == Near{4 * 1024, 1});
  CHECK(observed.visible_lag == Near{100});
  // The oldest record's replay waits behind 1,024 stale tuples. Each takes 1.5 ms, and up to 0.5 ms more
  // while the spout on the same core emits replays.
  CHECK(observed.max_lag == Near{100 + 1024 * 0.00175, 1024 * 0.00025});
  CHECK(get_failure_cause(fixture.inject_faults(make_fault("crash", "200s", "", "sink")).run()) ==
        "waiting for the sink");
}

TEST_CASE("a backlog whose queue wait exceeds the timeout never drains, unless pending tuples are limited") {
  const ScenarioFixture source_outage =
      make_storm_fixture().inject_faults(make_fault("crash", "200s", "300s", "source"));
  const StreamObservation observed = observe_run(source_outage);
  CHECK(observed.catch_ups.at(0) == Near{300 * 800 / 1200.0});
  CHECK(observed.duplicates == 0);

  // 32,768 tuples take 65 s at 500 tuples/s.
  const ScenarioFixture large_queues =
      source_outage.add_settings({"topology.executor.receive.buffer.size=32768"});
  CHECK(get_failure_cause(large_queues.run()) == match_substring("time out in full queues"));
  CHECK(observe_run(large_queues.add_settings({"topology.max.spout.pending=10000"})).catch_ups.at(0) ==
        Near{200});
  // 16,384 take 32.8 s, so 9.2% are late. That starts when the first have waited about 31.4 s, and ends 31.4
  // s after the backlog of 120 s has shrunk to 31.4 s.
  const double late = 32.768 / 30 - 1;
  const double late_duration = (120 - 31.4 * 0.6 - 31.4) / (0.6 - late) + 31.4;
  CHECK(observe_run(source_outage.add_settings({"topology.executor.receive.buffer.size=16384"})).duplicates ==
        Near{2000 * late * late_duration, 600});
}

TEST_CASE("records older than the retention are lost") {
  const ScenarioFixture fixture = make_storm_fixture().add_settings({"workload.stages.0.retention=100s"});
  CHECK(observe_run(fixture.inject_faults(make_fault("crash", "200s", "300s", "source"))).lost ==
        Near{200 * 800, 1});
}

TEST_CASE("a buffered sink loses the acknowledged records that its dead writer had not flushed") {
  const ScenarioFixture fixture =
      make_storm_fixture(R"("sink": "buffered")").add_settings({"storm.sink.flush.interval=5s"});
  CHECK(observe_run(fixture).visible_lag == Near{5});
  CHECK(observe_run(fixture.inject_faults(killed)).lost == Near{5 * 200, 1});
}

TEST_CASE("a slow node throttles all spouts, or only its own with forward edges") {
  const std::string slow = R"({"kind": "slow", "target": "r0n1", "factor": 0.2})";
  const ScenarioFixture fixture =
      make_storm_fixture().add_settings({"workload.stages.0.retention=1s"}).inject_faults(slow);
  CHECK(observe_run(fixture).lost == Near{400000, 800});
  CHECK(observe_run(
            fixture.add_settings({R"(workload.stages.1.from=[{"stage": "events", "exchange": "forward"}])"}))
            .lost == Near{100000, 200});
}

TEST_CASE("link bandwidth limits a topology, and the lag follows a varying rate") {
  // Each node receives its quarter of the source, and three quarters of its bolt's input: 7/16 of all bytes.
  CHECK(make_storm_fixture().add_settings({"workload.stages.0.record_size=500kB"}).run().end.value() ==
        Near{1000 * 400.0 * 7 / 16 / 125});
  // Half a day at 3,000/s accumulates a backlog at 1,000/s, whose last record is read 6 h later.
  const ScenarioFixture peak = make_storm_fixture().add_settings(
      {"workload.duration=1d", R"(workload.stages.0.rate=["3000/s", "100/s"])"});
  CHECK(observe_run(peak).max_lag == Near{6 * 3600});
}

}  // namespace
}  // namespace faultline::storm
