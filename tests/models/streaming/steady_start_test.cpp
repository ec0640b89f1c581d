// A stream is running at time 0 with a completed checkpoint, and metrics exclude workload.warmup.

#include <format>

#include "analysis/metrics/run_metrics.hpp"
#include "tests/models/storm/storm_fixture.hpp"

namespace faultline::streaming {
namespace {

/// Each of the four nodes has 1 GB of state, which takes 10 s to transfer, and changes 1 MB per 10 s.
const ScenarioFixture stateful = make_stream_fixture().add_settings(
    {"workload.stages.0.state=4GB", "workload.stages.0.state_change=400kB/s", "cluster.storage.kind=external",
     "cluster.storage.bandwidth=400MB/s", "state.backend.type=rocksdb",
     "execution.checkpointing.incremental=true"});

RunMetrics measure_fixture(const ScenarioFixture& fixture) {
  return compute_run_metrics(fixture.run(), fixture.make_scenario());
}

TEST_CASE("a stream has no start-up cost at time 0") {
  const ScenarioFixture slow_start =
      stateful.add_settings({"flink.startup.overhead=20s", "flink.deploy.overhead=20s"});
  const ScenarioFixture slow_launch =
      storm::make_storm_fixture().add_settings({"storm.worker.launch.overhead=20s"});
  for (const ScenarioFixture& fixture :
       {slow_start, slow_start.add_settings({"scheduler-mode=reactive"}), slow_launch,
        slow_launch.inject_faults(make_fault("crash", "0s", "100s", "master"))}) {
    INFO(fixture.settings.back(), " under ", fixture.faults);
    CHECK(observe_run(fixture).max_lag == Near{0});
  }
}

TEST_CASE("a stream's first incremental checkpoint uploads only what has changed") {
  const EventLog log = stateful.run();
  CHECK(get_events<event::RecoveryDataWritten>(log).front().bytes.value() == Near{30 * 400e3, 1e3});
  CHECK(get_checkpoint_times(log).front() == Near{30.03});
}

TEST_CASE("a fault before the first periodic checkpoint restores all state from the initial one") {
  // The crash is detected at 20 s, the job is deployed at 25 s, and it reads 4 GB at 400 MB/s.
  const ScenarioFixture after_crash = stateful.inject_faults(make_fault("crash", "10s", "12s"));
  for (const char* setting :
       {"scheduler-mode=null", "scheduler-mode=reactive", "scan.startup.mode=latest-offset"}) {
    INFO(setting);
    const StreamObservation observed = observe_run(after_crash.add_settings({setting}));
    CHECK(sum_counter(observed.log, Counter::restarts) == 1);
    CHECK(observed.max_lag == Near{35});
    CHECK(observed.lost == 0);
  }
  CHECK(observe_run(after_crash.add_settings({"execution.checkpointing.interval=null"})).max_lag == Near{25});
}

TEST_CASE("the initial checkpoint is stored on DataNodes, and is lost with them") {
  const EventLog log = make_stream_fixture()
                           .add_settings({"workload.stages.0.state=4GB", "cluster.storage.replicas=1",
                                          "cluster.spares=1", "restart-strategy.fixed-delay.attempts=2"})
                           .inject_faults(make_fault("crash", "10s"))
                           .run();
  CHECK(sum_counter(log, Counter::lost_blocks) > 0);
  CHECK(get_worst_outcome(log) == JobOutcome::failed);
}

TEST_CASE("a warm-up that ends during a catch-up excludes the earlier lag") {
  // The lag is 25 s at 85 s and falls by 0.25 s each second: 15 s at 125 s, and 10 s at 145 s.
  const RunMetrics metrics = measure_fixture(
      make_stream_fixture()
          .inject_faults(make_fault("crash", "70s", "12s"))
          .add_settings({"workload.stages.0.sink=flushing", "workload.slo.lag=10s", "workload.warmup=125s"}));
  const StreamRunMetrics& stream = metrics.stream.value();
  CHECK(stream.max_lag.value() == Near{15});
  CHECK(stream.availability.value() == Near{1 - 20 / 875.0, 1e-4});
  CHECK(stream.duplicate_records == 0);
  CHECK(metrics.faults == 0);
  CHECK(metrics.account.lost.work.value() == 0);
  CHECK(metrics.account.useful.work.value() == Near{(875 + 15) * 3.2, 0.1});
  CHECK(metrics.machine_time.value() == Near{4 * 875});
}

TEST_CASE("checkpoints that are fast-forwarded after the warm-up are counted") {
  const RunMetrics metrics =
      measure_fixture(stateful.add_settings({"workload.warmup=500s", "workload.slo.lag=20s"}));
  CHECK(metrics.stream.value().visible_lag.value() == Near{30.06});
  // Checkpoints complete at 30.03 s x 17 to 33.
  CHECK(metrics.counts.at(Counter::checkpoints) == 17);
  CHECK(metrics.protection.value() == Near{17 * 30.03 * 400e3, 1e4});
  CHECK(metrics.stream.value().availability.value() == Near{1 - 17 * 10.06 / 500, 1e-3});
}

TEST_CASE("a random fault that ends within the warm-up does not affect the metrics") {
  const std::vector<ScenarioFixture> fixtures{
      make_stream_fixture().add_settings({"workload.stages.0.sink=flushing"}),
      make_stream_fixture().add_settings({"workload.stages.0.sink=buffered"}), storm::make_storm_fixture(),
      storm::make_storm_fixture().add_settings({"topology.acker.executors=0"})};
  Random random{14};
  for (std::size_t sample = 0; sample < 16; ++sample) {
    const ScenarioFixture fixture =
        fixtures[sample % fixtures.size()]
            .add_settings({"workload.slo.lag=5s"})
            .inject_faults(make_fault("crash", std::format("{}s", 5 + random.draw_index(100)),
                                      std::format("{}s", 5 + random.draw_index(10))));
    INFO(fixture.settings[fixture.settings.size() - 2], " under ", fixture.faults);
    const RunMetrics full_run = measure_fixture(fixture);
    REQUIRE(full_run.faults == 1);
    CHECK(full_run.stream.value().duplicate_records + full_run.stream.value().lost_records > 0);

    const int warmup = 500 + static_cast<int>(random.draw_index(400));
    const RunMetrics after_warmup =
        measure_fixture(fixture.add_settings({std::format("workload.warmup={}s", warmup)}));
    const StreamRunMetrics& stream = after_warmup.stream.value();
    CHECK(stream.max_lag.value() == Near{0});
    CHECK(stream.availability == 1);
    CHECK(stream.catch_ups.empty());
    CHECK(stream.duplicate_records + stream.lost_records + stream.overcounted_records == Near{0});
    CHECK(after_warmup.account.lost.work.value() == Near{0});
    CHECK(after_warmup.account.useful.work.value() ==
          Near{(1000 - warmup) * (fixture.engine == "storm" ? 1.6 : 3.2)});
  }
}

TEST_CASE("a fault after the warm-up counts in full") {
  for (const ScenarioFixture& fixture :
       {make_stream_fixture().add_settings({"workload.stages.0.sink=buffered"}),
        storm::make_storm_fixture()}) {
    INFO(fixture.engine);
    const ScenarioFixture after_crash = fixture.inject_faults(make_fault("crash", "520s", "12s"));
    const RunMetrics full_run = measure_fixture(after_crash);
    const RunMetrics after_warmup = measure_fixture(after_crash.add_settings({"workload.warmup=515s"}));
    CHECK(full_run.stream.value().duplicate_records > 0);
    CHECK(after_warmup.stream.value().duplicate_records == Near{full_run.stream.value().duplicate_records});
    CHECK(after_warmup.stream.value().lost_records == Near{full_run.stream.value().lost_records});
    CHECK(after_warmup.stream.value().max_lag.value() == Near{full_run.stream.value().max_lag.value()});
    CHECK(after_warmup.account.lost.work.value() == Near{full_run.account.lost.work.value()});
  }
}

}  // namespace
}  // namespace faultline::streaming
