// Output visible to a sink reader. Uses make_stream_fixture(): 200 records/s per node.

#include "tests/models/streaming/stream_fixture.hpp"

namespace faultline::streaming {
namespace {

const ScenarioFixture keyed = make_keyed_fixture();
/// All tasks roll back from 70 s to 60 s, and resume at 85 s.
const ScenarioFixture crashed = keyed.inject_faults(make_fault("crash", "70s", "12s"));
const std::string flushing = "workload.stages.1.sink=flushing";

void check_delivery(const ScenarioFixture& fixture, double duplicates, double lost) {
  INFO(fixture.faults, " ", fixture.settings.back());
  const StreamObservation observed = observe_run(fixture);
  CHECK(observed.log.affected_by_faults);
  CHECK(get_failure_cause(observed.log) == "");
  CHECK(observed.duplicates == Near{duplicates, duplicates > 0 ? 2.0 : 0});
  CHECK(observed.lost == Near{lost, lost > 0 ? 2.0 : 0});
}

TEST_CASE("a transactional sink publishes each record once, and a flushing sink duplicates the replay") {
  check_delivery(crashed, 0, 0);
  check_delivery(crashed.add_settings({flushing}), 8000, 0);
  check_delivery(crashed.add_settings({"sink.delivery-guarantee=at-least-once"}), 8000, 0);
  check_delivery(crashed.add_settings({flushing, "workload.stages.1.selectivity=0.1"}), 800, 0);
  // Regions that are not back-pressured keep writing until they are cancelled.
  check_delivery(
      make_stream_fixture().inject_faults(crashed.faults).add_settings({"workload.stages.0.sink=flushing"}),
      200 * (10 + 3 * 20), 0);
}

TEST_CASE("a second failure during the replay duplicates it again") {
  // Between 85 s and 89 s the position advanced from 60 s to 65 s.
  check_delivery(
      keyed.inject_faults(crashed.faults + "," + make_fault("crash", "89s", "12s")).add_settings({flushing}),
      800 * (10 + 5), 0);
}

TEST_CASE("a buffered sink loses a failed writer's unflushed records from before the checkpoint") {
  const ScenarioFixture buffered = crashed.add_settings({"workload.stages.1.sink=buffered"});
  check_delivery(buffered, 8000 - 200, 0);
  check_delivery(buffered.add_settings({"sink.buffer-flush.interval=25s"}), 6000, 200 * 15);
  CHECK(observe_run(keyed.add_settings({"workload.stages.1.sink=buffered", "sink.buffer-flush.interval=25s"}))
            .visible_lag == Near{25});
}

TEST_CASE("output is visible after the commit") {
  CHECK(observe_run(keyed.add_settings({"flink.sink.commit.overhead=4s"})).visible_lag == Near{34});
}

TEST_CASE("a missed commit is retried on restore, unless its transaction has timed out") {
  // The transaction opened at 30 s, and the other writers commit at 64 s. The restore is at 162 s.
  const ScenarioFixture missed =
      keyed.inject_faults(make_fault("crash", "62s", "100s")).add_settings({"flink.sink.commit.overhead=4s"});
  check_delivery(missed.add_settings({"transaction.timeout.ms=133000"}), 0, 0);
  check_delivery(missed.add_settings({"transaction.timeout.ms=131000"}), 0, 200 * 30);
  check_delivery(missed.inject_faults(make_fault("crash", "62s", "100s", "sink"))
                     .add_settings({"transaction.timeout.ms=131000"}),
                 0, 800 * 30);
}

TEST_CASE("an open transaction that times out fails its task, regardless of tolerable failures") {
  const ScenarioFixture slow =
      keyed.add_settings({"transaction.timeout.ms=20000", "horizon=1h",
                          "execution.checkpointing.tolerable-failed-checkpoints=unlimited"});
  CHECK(get_failure_cause(slow.run()) ==
        "restarting repeatedly: a transaction timed out before its checkpoint");
}

TEST_CASE("records older than the source's retention are lost") {
  check_delivery(crashed.add_settings({"workload.stages.0.retention=26s"}), 0, 0);
  const ScenarioFixture short_retention = crashed.add_settings({"workload.stages.0.retention=20s"});
  check_delivery(short_retention, 0, 800 * 5);
  check_delivery(short_retention.add_settings({flushing}), 800 * 5, 0);
  check_delivery(short_retention.add_settings({flushing, "workload.stages.0.retention=10s"}), 0, 800 * 5);
  CHECK(sum_usage(short_retention.run(), WorkOutcome::useful).work.value() == Near{3.2 * 995});
}

TEST_CASE("an overloaded stream loses the records that it cannot process") {
  // It processes 1,000 of 2,000 records/s, until the last records expire at 1,100 s.
  const StreamObservation observed = observe_run(make_stream_fixture().add_settings(
      {"workload.stages.0.rate=2000/s", "workload.stages.0.retention=100s"}));
  CHECK(observed.lost == Near{2e6 - 1.1e6, 5000});
  CHECK(observed.max_lag == Near{100, 2.6});
}

TEST_CASE("without checkpoints, scan.startup.mode selects between a replay and a gap") {
  const ScenarioFixture no_checkpoints =
      crashed.add_settings({flushing, "execution.checkpointing.interval=null"});
  check_delivery(no_checkpoints, 800 * 70, 0);
  const ScenarioFixture latest = no_checkpoints.add_settings({"scan.startup.mode=latest-offset"});
  check_delivery(latest, 0, 800 * 15);
  CHECK(observe_run(latest).max_lag == Near{15});
  CHECK(get_lost_work(latest.run()) == 0);
  check_delivery(crashed.add_settings({"scan.startup.mode=latest-offset"}), 0, 0);
}

TEST_CASE("a resubmitted job continues from its group's offsets, or reads everything again") {
  const ScenarioFixture resubmitted =
      crashed.add_settings({"restart-strategy.type=none", "strategies.tried.resubmit.delay=5s"});
  check_delivery(resubmitted, 0, 0);
  check_delivery(resubmitted.add_settings({flushing}), 800 * 10, 0);
  check_delivery(resubmitted.add_settings({"scan.startup.mode=earliest-offset"}), 800 * 60, 0);
}

TEST_CASE("at-least-once mode overcounts the records processed past a barrier") {
  const std::vector<std::string> at_least_once{"execution.checkpointing.mode=AT_LEAST_ONCE",
                                               "flink.checkpoint.barrier-spread=1s"};
  check_delivery(crashed.add_settings(at_least_once), 400, 0);
  CHECK(observe_run(crashed.add_settings(at_least_once)).overcounted == Near{400, 2});
  check_delivery(crashed.add_settings(at_least_once).add_settings({flushing}), 8400, 0);
  check_delivery(make_stream_fixture().inject_faults(crashed.faults).add_settings(at_least_once), 0, 0);
  CHECK(observe_run(crashed).overcounted == 0);
  // During the catch-up each consumer has 30 buffers of 32 records queued, and processes half of them.
  const ScenarioFixture two_crashes =
      keyed.inject_faults(crashed.faults + "," + make_fault("crash", "130s", "12s"));
  CHECK(observe_run(two_crashes.add_settings(at_least_once)).overcounted == Near{400 + 4 * 480, 2});
}

}  // namespace
}  // namespace faultline::streaming
