// Backlog, lag and catch-up. Uses make_stream_fixture(): a backlog of 1 s takes 4 s to drain.

#include "models/dataflow/arrivals.hpp"
#include "tests/models/streaming/stream_fixture.hpp"

namespace faultline::streaming {
namespace {

const ScenarioFixture base_fixture = make_stream_fixture();
/// Rolls back to 60 s, and resumes at 85 s.
const std::string crash = make_fault("crash", "70s", "12s");

double get_useful_work(const StreamObservation& observed) {
  return sum_usage(observed.log, WorkOutcome::useful).work.value();
}

TEST_CASE("records arrive according to the daily profile") {
  constexpr Seconds hour = 3600_s;
  const Stream stream{hour * 48, {1, 0, 3, 3}, {}};
  const ArrivalSchedule arrivals(stream);
  CHECK(arrivals.get_position(hour * 3) == doctest::Approx(0.5 / 14));
  CHECK(arrivals.get_position(hour * 39) == doctest::Approx(9.5 / 14));
  CHECK(arrivals.get_position(hour * 50) == 1);
  CHECK(arrivals.get_arrival_time(9.5 / 14) / hour == doctest::Approx(39));
  CHECK(arrivals.get_arrival_time(arrivals.get_position(hour * 6)) / hour == doctest::Approx(12));
  CHECK(arrivals.get_lag(arrivals.get_position(hour * 6), hour * 11) == 0_s);
  CHECK(arrivals.get_speed(hour * 12) == doctest::Approx(3 * arrivals.get_speed(hour * 24)).scale(0));
  CHECK(arrivals.find_rate_change(hour * 12) == hour * 24);
  CHECK(arrivals.find_rate_change(hour * 36) == hour * 48);
}

TEST_CASE("a stream with enough capacity has no lag, and publishes output at each checkpoint") {
  const StreamObservation observed = observe_run(base_fixture.add_settings({"workload.slo.lag=20s"}));
  CHECK(get_end_time(observed.log) == Near{1000});
  CHECK(get_useful_work(observed) == Near{3200});
  CHECK(observed.max_lag == Near{0});
  CHECK(observed.visible_lag == Near{30});
  CHECK(observed.availability == Near{1 - 33 * 10 / 1000.0, 1e-6});
  CHECK(observed.catch_ups.empty());
  CHECK(sum_counter(observed.log, Counter::checkpoints) == 33);
}

TEST_CASE("the backlog is the checkpoint's age plus the outage") {
  const StreamObservation observed = observe_run(base_fixture.inject_faults(crash));
  CHECK(observed.max_lag == Near{25});
  CHECK(observed.catch_ups.at(0) == Near{100});
  CHECK(observed.visible_lag == Near{115 - 60});
  CHECK(get_lost_work(observed.log) == Near{0.8 * (10 + 3 * 20)});
  CHECK(get_useful_work(observed) == Near{3200});
}

TEST_CASE("80,000 records a second, a checkpoint of 40 s and an outage of 70 s take 440 s to catch up") {
  const StreamObservation observed = observe_run(
      base_fixture.inject_faults(make_fault("crash", "100s", "12s"))
          .add_settings({"workload.stages.0.rate=80k/s", "workload.stages.0.record_time=40us",
                         "execution.checkpointing.interval=60s", "execution.checkpointing.min-pause=60s",
                         "restart-strategy.fixed-delay.delay=60s"}));
  CHECK(observed.max_lag == Near{110});
  CHECK(observed.catch_ups.at(0) == Near{440});
}

TEST_CASE("a flushing sink's visible lag grows only until the replay reaches new records") {
  // r0n1 stopped at 70 s and reaches that position again at 85 + 10 / 1.25 s. The lag then falls by 0.25 s/s.
  const StreamObservation observed = observe_run(base_fixture.inject_faults(crash).add_settings(
      {"workload.stages.0.sink=flushing", "workload.slo.lag=10s"}));
  CHECK(observed.visible_lag == Near{23});
  CHECK(observed.availability == Near{1 - (145 - 80) / 1000.0, 1e-4});
}

TEST_CASE("one region catches up while the others keep running") {
  const StreamObservation observed = observe_run(
      base_fixture.inject_faults(crash).add_settings({"jobmanager.execution.failover-strategy=region"}));
  CHECK(get_lost_work(observed.log) == Near{8});
  CHECK(observed.catch_ups.at(0) == Near{100});
}

TEST_CASE("a hang, a slowdown and a source or sink outage each cause a backlog") {
  for (const auto& [fault, lag, catch_up] :
       {std::tuple{make_fault("hang", "70s", "8s"), 8.0, 32.0},
        {make_fault("crash", "70s", "50s", "source"), 50, 200},
        {make_fault("partition", "70s", "50s", "source", R"("peers": ["r0n2"])"), 50, 200},
        {make_fault("hang", "70s", "50s", "sink"), 50, 200},
        {make_fault("slow", "70s", "40s", "r0n1", R"("factor": 0.4)"), 20, 80},
        {make_fault("slow", "70s", "40s", "sink", R"("factor": 0.4)"), 20, 80}}) {
    CAPTURE(fault);
    const StreamObservation observed = observe_run(base_fixture.inject_faults(fault));
    CHECK(observed.max_lag == Near{lag});
    REQUIRE(observed.catch_ups.size() == 1);
    CHECK(observed.catch_ups[0] == Near{catch_up});
    CHECK(sum_counter(observed.log, Counter::restarts) == 0);
  }
}

TEST_CASE("checkpoints continue during a source outage, but not during a sink outage") {
  CHECK(get_checkpoint_times(base_fixture.inject_faults(make_fault("crash", "70s", "50s", "source")).run())
            .at(2) == Near{90});
  CHECK(get_checkpoint_times(base_fixture.inject_faults(make_fault("crash", "70s", "50s", "sink")).run())
            .at(2) == Near{120});
  const StreamObservation observed =
      observe_run(base_fixture.inject_faults(make_fault("crash", "70s", "50s", "sink"))
                      .add_settings({"delivery.timeout.ms=30000"}));
  CHECK(sum_counter(observed.log, Counter::restarts) == 1);
  CHECK(observed.max_lag == Near{120 - 60});
}

TEST_CASE("a catch-up truncated by the end of the stream reports its full estimated duration") {
  const StreamObservation observed =
      observe_run(base_fixture.inject_faults(crash).add_settings({"workload.duration=125s"}));
  CHECK(observed.catch_ups.at(0) == Near{100});
  CHECK(get_end_time(observed.log) == Near{85 + 65 / 1.25});
}

TEST_CASE("with too little headroom a stream never catches up") {
  // One of the three remaining slots has two tasks, and processes 0.625 s of their input per second.
  const StreamObservation observed = observe_run(
      base_fixture.inject_faults(make_fault("crash", "70s")).add_settings({"scheduler-mode=reactive"}));
  CHECK(observed.max_lag == Near{25 + 915 * 0.375});
  CHECK(Seconds{observed.catch_ups.at(0)}.is_unlimited());
  CHECK(get_end_time(observed.log) == Near{85 + 940 / 0.625});
  CHECK(get_useful_work(observed) == Near{3200});
}

TEST_CASE("a stream catches up after it scales up again") {
  // At 175 s, the first checkpoint with four nodes, the two colocated tasks lag by 25 + 90 x 0.375 s.
  const StreamObservation observed =
      observe_run(base_fixture.inject_faults(make_fault("crash", "70s", "100s"))
                      .add_settings({"scheduler-mode=reactive"}));
  CHECK(observed.max_lag == Near{58.75});
  CHECK(observed.catch_ups.at(0) == Near{90 + 4 * 58.75, 0.1});
  CHECK(observed.duplicates + observed.lost == 0);
}

TEST_CASE("a backlog builds at the daily peak and drains after it") {
  const StreamObservation observed = observe_run(base_fixture.add_settings(
      {R"(workload.stages.0.rate=["500/s", "1250/s", "500/s", "0/s"])", "workload.duration=2d",
       "workload.stages.0.sink=flushing", "workload.slo.lag=1min", "execution.checkpointing.interval=10min",
       "execution.checkpointing.min-pause=10min"}));
  // The peak's last record waits 6 h x 0.25, but it is the oldest record only after the peak.
  CHECK(observed.max_lag == Near{21600 * 0.25, 120});
  // The objective is violated from 5 min into the peak until 1 min before the backlog drains, 3 h after it.
  CHECK(observed.availability == Near{1 - (21600 - 300 + 10800 - 60) / 86400.0, 1e-4});
  CHECK(get_useful_work(observed) == Near{2 * 21600 * 2250 * 0.004});
}

TEST_CASE("the slowest link, a skewed task or a broadcast sets the capacity") {
  const auto get_max_lag = [](const ScenarioFixture& fixture) { return observe_run(fixture).max_lag; };
  // Each node would need 200 MB/s, and has 125.
  CHECK(get_max_lag(base_fixture.add_settings({"workload.stages.0.record_size=1MB"})) == Near{375});
  CHECK(get_max_lag(base_fixture.add_settings(
            {"workload.stages.0.record_size=100kB", "workload.stages.0.selectivity=10"})) == Near{375});
  CHECK(get_max_lag(base_fixture.add_settings({"workload.stages.0.skew=2"})) == Near{375});
  CHECK(get_max_lag(base_fixture.add_settings({"workload.scale=2"})) == Near{375});
  CHECK(get_max_lag(make_keyed_fixture().add_settings(
            {"workload.stages.0.selectivity=0.5",
             R"(workload.stages.1.from=[{"stage": "events", "exchange": "broadcast"}])"})) == Near{375});
}

TEST_CASE("an upload that uses half of a busy link throttles the stream") {
  // The stream needs 100 of each link's 125 MB/s. It and the 625 MB upload each get 62.5 MB/s for 10 s.
  const StreamObservation observed = observe_run(base_fixture.add_settings(
      {"workload.stages.0.record_size=500kB", "workload.stages.0.record_time=1ms",
       "workload.stages.0.state=2500MB", "cluster.storage.kind=external",
       "cluster.storage.bandwidth=unlimited", "cluster.storage.per_node_bandwidth=unlimited"}));
  CHECK(observed.max_lag == Near{3.75, 0.05});
  CHECK(get_checkpoint_times(observed.log).at(0) == Near{40, 0.1});
  CHECK(observed.catch_ups.empty());
}

TEST_CASE("a stream that cannot finish reports the cause") {
  CHECK(get_failure_cause(base_fixture.add_settings({"workload.scale=10", "horizon=2h"}).run()) ==
        "too slow to process its backlog");
  CHECK(get_failure_cause(base_fixture.inject_faults(make_fault("crash", "70s", "", "source"))
                              .add_settings({"horizon=1h"})
                              .run()) == "waiting for the source");
}

TEST_CASE("a task-error interval fails only the attempts that run during it") {
  for (const std::string& fault :
       {std::string{R"({"kind": "task-error", "probability": 1, "at": "100s", "duration": "20s"})"},
        make_fault("flaky", "100s", "20s", "r0n1", R"("probability": 1)")}) {
    CAPTURE(fault);
    const EventLog log = base_fixture.inject_faults(fault).run();
    const auto occurrences = get_events<event::FaultInjected>(log);
    REQUIRE(occurrences.size() > 0);
    CHECK(occurrences.front().time >= 100_s);
    CHECK(occurrences.back().time <= 120_s);
    CHECK(get_end_time(log) == Near{1000});
  }
}

TEST_CASE("with no strategies, only Flink runs a stream, and meets its lag objective") {
  const ScenarioFixture fixture = base_fixture.inject_faults(make_fault("crash", "500s", "", "master"))
                                      .add_settings({"workload.slo.lag=1min"});
  CHECK_THROWS_WITH(fixture.add_settings({"strategies.tried.engine=olap"}).make_scenario(),
                    doctest::Contains("bounded jobs only"));
  const Scenario scenario = parse_test_scenario(
      R"({"cluster": {"nodes_per_rack": 4}, "faults": [)" + fixture.faults +
      R"(], "workload": {"duration": "1000s", "slo": {"lag": "1min"}, "stages": [)" + fixture.stages + "]}}");
  const EventLog log = simulate_scenario(scenario, "checkpoint");
  CHECK(sum_counter(log, Counter::restarts) == 1);
  CHECK(compute_stream_metrics(log, scenario.workload.stream.value()).availability == 1);
}

TEST_CASE("a failed stream is unavailable for its remaining duration") {
  const StreamObservation observed = observe_run(
      base_fixture.inject_faults(crash).add_settings({"restart-strategy.type=none", "workload.slo.lag=40s"}));
  CHECK(get_worst_outcome(observed.log) == JobOutcome::failed);
  CHECK(observed.visible_lag == Near{940});
  CHECK(observed.availability == Near{0.1, 1e-6});
}

/// A day with four `rates`, for a job that can process 2,000 records/s.
ScenarioFixture make_daily_fixture(const std::string& rates, const std::string& interval) {
  return make_stream_fixture(R"({"tasks": 4, "record_time": "2ms", "sink": "flushing", "rate": [)" + rates +
                             "]}")
      .add_settings({"workload.duration=1d", "workload.slo.lag=9000s",
                     "execution.checkpointing.min-pause=null",
                     "execution.checkpointing.interval=" + interval});
}

TEST_CASE("the lag peaks when the last record of a rate peak is read") {
  // That record arrives at 12:00 and is read at 15:00. The lag has grown by 1/3 s per second since 6:00.
  for (const std::string interval : {"null", "1h", "1min"}) {
    INFO("interval ", interval);
    const StreamObservation low_rate =
        observe_run(make_daily_fixture(R"("1000/s", "3000/s", "100/s", "1000/s")", interval));
    CHECK(low_rate.max_lag == Near{10800});
    CHECK(low_rate.availability == Near{1 - (5400 + 1800 / 19.0) / 86400, 1e-6});
    const StreamObservation zero_rate =
        observe_run(make_daily_fixture(R"("1000/s", "3000/s", "0/s", "1000/s")", interval));
    CHECK(zero_rate.max_lag == Near{10800});
    CHECK(zero_rate.availability == Near{1 - 5400 / 86400.0, 1e-6});
  }
}

TEST_CASE("the lag drops by the length of a zero-rate interval when the reader reaches it") {
  // The record of 6:00 is read at 15:00, and the next arrived at 12:00. The lag then stays at 3 h.
  const StreamObservation observed =
      observe_run(make_daily_fixture(R"("5000/s", "0/s", "2000/s", "2000/s")", "null")
                      .add_settings({"workload.slo.lag=4h"}));
  CHECK(observed.max_lag == Near{9 * 3600});
  CHECK(observed.availability == Near{1 - (15 - 4 / 0.6) / 24, 1e-6});
}

TEST_CASE("a buffered sink flushes during a zero-rate interval") {
  const StreamObservation observed =
      observe_run(make_daily_fixture(R"("1000/s", "0/s", "1000/s", "1000/s")", "null")
                      .add_settings({"workload.stages.0.sink=buffered"}));
  CHECK(observed.visible_lag == Near{1});
  CHECK(observed.availability == 1);
}

TEST_CASE("checkpoints are not fast-forwarded across a change of the lag's slope") {
  for (const std::string rates :
       {R"("5000/s", "0/s", "2000/s", "2000/s")", R"("3000/s", "100/s", "6000/s", "500/s")",
        R"("4000/s", "500/s", "2500/s", "1000/s")"}) {
    for (const std::string sink : {"flushing", "transactional"}) {
      INFO(rates, " into a sink that is ", sink);
      const ScenarioFixture fixture =
          make_daily_fixture(rates, "2min")
              .add_settings({"workload.stages.0.sink=" + sink, "workload.slo.lag=1h"});
      const StreamObservation fast_forwarded = observe_run(fixture);
      const StreamObservation stepped = observe_run(fixture.add_settings({"flink.checkpoint.replay=false"}));
      CHECK(!get_events<event::LagRepeated>(fast_forwarded.log).empty());
      CHECK(fast_forwarded.max_lag == Near{stepped.max_lag});
      CHECK(fast_forwarded.visible_lag == Near{stepped.visible_lag});
      CHECK(fast_forwarded.availability == Near{stepped.availability, 5e-4});
    }
  }
}

}  // namespace
}  // namespace faultline::streaming
