// The CPU time and requests of checkpoints and stored exchanges, in Flink and in olap.

#include "analysis/metrics/run_metrics.hpp"
#include "tests/models/streaming/stream_fixture.hpp"

namespace faultline::flink {
namespace {

const std::vector<std::string> unlimited_transfers{"cluster.node.nic=unlimited",
                                                   R"(cluster.storage={"kind": "external"})"};
const std::string growing_state = R"({"tasks": 4, "task_time": "100s", "state": "4GB"})";

/// Each takes one checkpoint, at 60 s, when an instance has 0.6 GB that take 6 core-seconds to copy.
std::vector<ScenarioFixture> make_checkpointed_fixtures() {
  return {make_flink_fixture(growing_state)
              .add_settings(unlimited_transfers)
              .add_settings({"execution.checkpointing.interval=60s", "execution.checkpointing.min-pause=60s",
                             "flink.state.copy.overhead=10s", "taskmanager.numberOfTaskSlots=1"}),
          ScenarioFixture{.stages = growing_state}
              .add_settings(unlimited_transfers)
              .add_settings({"olap.recovery=fine", "olap.checkpoint.interval=60s", "olap.copy.overhead=10s",
                             "olap.slots.per.node=1"})};
}

void check_costs(const ScenarioFixture& fixture, double end, double useful, double lost, double protection) {
  INFO(fixture.engine, " ", fixture.settings.back(), " ", fixture.faults);
  const RunMetrics metrics = compute_run_metrics(fixture.run(), fixture.make_scenario());
  CHECK(metrics.completion.value() == Near{end});
  CHECK(metrics.account.useful.work.value() == Near{useful});
  CHECK(metrics.account.lost.work.value() == Near{lost});
  CHECK(metrics.core_time.protection.value() == Near{protection});
}

TEST_CASE("a checkpoint's CPU time delays a job only on saturated cores, and is neither useful nor lost") {
  for (const ScenarioFixture& fixture : make_checkpointed_fixtures()) {
    check_costs(fixture, 100 + 6, 400, 0, 4 * 6);
    check_costs(fixture.add_settings({"cluster.node.cores=2"}), 100, 400, 0, 4 * 6);
  }
}

TEST_CASE("a restore pays the same CPU time, which does not count as protection") {
  // The task has done 74 s of work at the crash, and restarts at 95 s.
  for (const ScenarioFixture& fixture : make_checkpointed_fixtures()) {
    // olap's timer continues, so at 120 s it copies the state of another 19 s.
    const double later_copy = fixture.engine == "olap" ? 1.9 : 0;
    check_costs(fixture.inject_faults(make_fault("crash", "80s", "12s")), 95 + 6 + 40 + later_copy, 400, 14,
                4 * 6 + later_copy);
  }
}

TEST_CASE("a stored exchange costs its writers and its readers the same CPU time in both engines") {
  const std::string stages = R"({"name": "map", "tasks": 4, "task_time": "10s", "output": "4GB"},
                                {"name": "sum", "tasks": 4, "task_time": "10s", "from": ["map"]})";
  const ScenarioFixture olap = ScenarioFixture{.stages = stages}
                                   .add_settings(unlimited_transfers)
                                   .add_settings({"olap.recovery=coarse", "olap.copy.overhead=2s"});
  const ScenarioFixture flink =
      ScenarioFixture{.engine = "flink", .stages = stages}
          .add_settings(unlimited_transfers)
          .add_settings({"flink.shuffle.copy.overhead=2s", "execution.runtime-mode=BATCH"});
  for (const ScenarioFixture& fixture : {flink, olap.add_settings({"olap.materialize=all"}),
                                         olap.add_settings({R"(olap.materialize={"map": "local"})"})}) {
    check_costs(fixture, 12 + 12, 80, 0, 8 * 2);
    // The task's own thread copies, so idle cores do not help.
    check_costs(fixture.add_settings({"cluster.node.cores=8"}), 12 + 12, 80, 0, 8 * 2);
  }
  check_costs(olap, 20, 80, 0, 0);
}

TEST_CASE("olap materializes a result only while that saves more than its CPU time") {
  const ScenarioFixture fixture =
      ScenarioFixture{.stages = R"({"name": "map", "tasks": 4, "task_time": "100s", "output": "4GB"},
                                   {"name": "sum", "tasks": 4, "task_time": "100s", "from": ["map"]})",
                      .faults = R"({"kind": "crash", "target": "each-node", "duration": "1s",
                                    "every": {"dist": "exponential", "mean": "1h"}})"}
          .add_settings(unlimited_transfers)
          .add_settings({"olap.recovery=coarse", "olap.materialize=auto"});
  const auto get_choice = [&](const std::string& copy_time) {
    const Scenario scenario = fixture.add_settings({"olap.copy.overhead=" + copy_time}).make_scenario();
    return scenario.strategies.front().settings.auto_values.at("olap.materialize");
  };
  // One run in five fails and loses about 100 s, which is less than copying 1 GB twice at 30 s.
  CHECK(get_choice("0s") == R"({"map": "durable"})");
  CHECK(get_choice("30s") == "none");
}

/// Each request takes 1 s, and each instance writes one small file.
const ScenarioFixture slow_requests =
    make_flink_fixture(R"({"tasks": 4, "task_time": "100s", "state": "4MB"})")
        .add_settings(unlimited_transfers)
        .add_settings({"cluster.storage.latency=1s"});

TEST_CASE("a checkpoint's metadata is written after its files") {
  const auto get_first_time = [](const ScenarioFixture& fixture) {
    return get_checkpoint_times(fixture.run()).at(0);
  };
  CHECK(get_first_time(slow_requests) == Near{30 + 2});
  CHECK(get_first_time(slow_requests.add_settings({"high-availability.type=zookeeper"})) == Near{30 + 3});
  CHECK(get_first_time(slow_requests.add_settings({"workload.stages.0.state=0B"})) == Near{30 + 1});
  CHECK(get_first_time(make_flink_fixture().add_settings({"flink.checkpoint.request.overhead=2s"})) ==
        Near{32});
  // 1.2 GB are 18 files of 64 MiB, of which the busiest of four threads uploads five.
  CHECK(get_first_time(slow_requests.add_settings(
            {"state.backend.type=rocksdb", "workload.stages.0.state=16GB"})) == Near{30 + 5 + 1});
  ScenarioFixture olap{.stages = slow_requests.stages, .settings = unlimited_transfers};
  CHECK(get_first_time(olap.add_settings({"cluster.storage.latency=1s", "olap.recovery=fine"})) ==
        Near{60 + 2});
}

TEST_CASE("checkpoints start no faster than subsumed ones are deleted") {
  const auto get_last_cycle = [](const std::string& thread_count) {
    const std::vector<double> times = get_checkpoint_times(
        slow_requests
            .add_settings({"execution.checkpointing.interval=100ms", "execution.checkpointing.min-pause=0s",
                           "jobmanager.io-pool.size=" + thread_count})
            .run());
    return times.back() - times.at(times.size() - 2);
  };
  // Four state files, the metadata and their directory.
  CHECK(get_last_cycle("1") == Near{6});
  CHECK(get_last_cycle("6") == Near{2});
}

TEST_CASE("each instance's files cost CPU time at any size") {
  check_costs(make_flink_fixture(R"({"tasks": 4, "task_time": "100s", "state": "4B"})")
                  .add_settings({"flink.checkpoint.file.overhead=1s"}),
              100 + 3, 400, 0, 4 * 3);
}

TEST_CASE("a commit pauses processing only if a sink is transactional") {
  const ScenarioFixture fixture =
      streaming::make_stream_fixture().add_settings({"flink.sink.commit.overhead=2s"});
  CHECK(streaming::observe_run(fixture).max_lag == Near{2});
  CHECK(streaming::observe_run(fixture.add_settings({"sink.delivery-guarantee=at-least-once"})).max_lag ==
        Near{0});
}

}  // namespace
}  // namespace faultline::flink
