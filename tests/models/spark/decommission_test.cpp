#include <cmath>
#include <format>
#include <set>

#include "tests/models/spark/spark_fixture.hpp"

namespace faultline::spark {
namespace {

// r0n1 gets notice at 21 s, in the first wave of reduces, of its preemption at 41 s. It is slightly slow, so
// that its exit does not coincide with the other executors' fetches.
pipeline::ScenarioFixture make_preemption() {
  return make_two_stages()
      .add_settings({"workload.stages.reduce.tasks=16", "spark.decommission.enabled=true"})
      .inject_faults(make_fault("preempt", "41s", "", "r0n1", R"("notice": "20s")") + ',' +
                     make_fault("slow", "29s", "", "r0n1", R"("factor": 0.9)"));
}

TEST_CASE("a decommissioning executor accepts no new task, and exits") {
  // It exits after 30 s, just after the others' fetches. Their fetches fail at 40 s, with nine reduces left.
  const EventLog log = make_preemption().run();
  CHECK(get_end_time(log) == InRange{60.2, 80.2});
  CHECK(get_lost_work(log) == make_approx(20));
  CHECK(get_end_time(make_preemption().add_settings({"spark.decommission.enabled=false"}).run()) > 150);
}

TEST_CASE("a fetch failure from an executor that has exited counts, unless the driver retains its state") {
  const pipeline::ScenarioFixture fixture =
      make_preemption().add_settings({"spark.stage.maxConsecutiveAttempts=1", "spark.stage.maxAttempts=2"});
  CHECK(get_failure_cause(fixture.run()) == match_substring("a stage reached its failure limit"));
  const pipeline::ScenarioFixture retaining =
      fixture.add_settings({"spark.scheduler.maxRetainedRemovedDecommissionExecutors=1"});
  CHECK(get_failure_cause(retaining.run()) == "");
  CHECK(get_failure_cause(retaining.add_settings({"spark.stage.maxAttempts=1"}).run()) ==
        "a stage reached spark.stage.maxAttempts");
  for (const char* setting : {"spark.stage.ignoreDecommissionFetchFailure=false", "spark.version=3.5"})
    CHECK(get_worst_outcome(retaining.add_settings({setting}).run()) == JobOutcome::failed);
}

TEST_CASE("a decommissioning executor migrates the shuffle files that fit in the notice period") {
  const pipeline::ScenarioFixture migrating =
      make_preemption().add_settings({"spark.storage.decommission.enabled=true",
                                      "spark.storage.decommission.replicationReattemptInterval=5s"});
  const EventLog log = migrating.run();
  CHECK(get_lost_work(log) == 0);
  CHECK(get_end_time(log) == make_approx(40.2 + 30));
  CHECK(get_lost_work(
            migrating.add_settings({"spark.storage.decommission.shuffleBlocks.enabled=false"}).run()) ==
        make_approx(20));

  // Two files of 1 GB, and 12 s to send 1.5 GB: one file completes if sent in sequence, otherwise none.
  const pipeline::ScenarioFixture large =
      pipeline::ScenarioFixture{"spark", R"({"name": "map", "tasks": 8, "task_time": "10s", "output": "8GB"},
          {"name": "late", "tasks": 1, "task_time": "1000s"},
          {"name": "reduce", "from": ["map", "late"], "tasks": 1, "task_time": "10s"})"}
          .add_settings({"spark.decommission.enabled=true", "spark.storage.decommission.enabled=true"})
          .inject_faults(make_fault("preempt", "100s", "", "r0n1", R"("notice": "12s")"));
  const double concurrent_loss = get_lost_work(large.run());
  CHECK(concurrent_loss >= 20);
  CHECK(get_lost_work(large.add_settings({"spark.storage.decommission.shuffleBlocks.maxThreads=1"}).run()) ==
        make_approx(concurrent_loss - 10));
}

TEST_CASE(
    "a rejected file goes to another peer, but before release 4.0 it is dropped after three rejections") {
  // r0n0 lists four peers at 5 s, and its file at 35 s. Three peers are decommissioning by then, and the
  // fourth is tried last in one run of four.
  std::string faults;
  for (const auto& [node, notice_time_s] : {std::pair{0, 5}, {1, 20}, {2, 22}, {3, 24}}) {
    faults +=
        (faults.empty() ? "" : ",") + make_fault("preempt", "1000s", "", std::format("r0n{}", node),
                                                 std::format(R"("notice": "{}s")", 1000 - notice_time_s));
  }
  const pipeline::ScenarioFixture fixture{"spark",
                                          R"({"name": "map", "tasks": 5, "task_time": "10s"},
      {"name": "late", "from": ["map"], "tasks": 1, "task_time": "300s"},
      {"name": "reduce", "from": ["map", "late"], "tasks": 1, "task_time": "10s"})",
                                          faults,
                                          {"cluster.nodes_per_rack=5", "spark.decommission.enabled=true",
                                           "spark.storage.decommission.enabled=true"}};
  const auto collect_lost_work = [&](const std::string& release) {
    std::set<long> lost_work;
    for (int run = 0; run < 24; ++run)
      lost_work.insert(
          std::lround(get_lost_work(fixture.add_settings({"spark.version=" + release}).run(run))));
    return lost_work;
  };
  CHECK(collect_lost_work("4.0") == std::set<long>{0});
  CHECK(collect_lost_work("3.5") == std::set<long>{0, 10});
}

TEST_CASE("files migrate to the fallback storage when no executor is left") {
  const pipeline::ScenarioFixture all_preempted =
      make_two_stages()
          .add_settings({"spark.decommission.enabled=true", "spark.storage.decommission.enabled=true",
                         "workload.stages.map.output=8MB", R"(cluster.storage={"kind": "external"})"})
          .inject_faults(make_fault("preempt", "41s", "59s", "r0", R"("notice": "20s")"));
  CHECK(get_lost_work(all_preempted.run()) == make_approx(80));
  const EventLog saved =
      all_preempted.add_settings({"spark.storage.decommission.fallbackStorage.path=s3a://bucket/"}).run();
  CHECK(get_lost_work(saved) == 0);
  CHECK(get_end_time(saved) == InRange{110, 111});
}

TEST_CASE(
    "a new file is migrated after the next listing, and the executor exits after the one that follows") {
  // r0n1 gets notice at 5 s, and its map ends at 10 s. It lists its files at 5, 35 and 65 s.
  const auto run_until_preemption = [](double time, const std::vector<std::string>& settings = {}) {
    return pipeline::ScenarioFixture{"spark", R"({"name": "map", "tasks": 4, "task_time": "10s"},
          {"name": "late", "from": ["map"], "tasks": 1, "task_time": "300s"},
          {"name": "reduce", "from": ["map", "late"], "tasks": 1, "task_time": "10s"})"}
        .add_settings({"spark.decommission.enabled=true", "spark.storage.decommission.enabled=true"})
        .add_settings(settings)
        .inject_faults(make_fault("preempt", std::format("{}s", time), "", "r0n1",
                                  std::format(R"("notice": "{}s")", time - 5)))
        .run();
  };
  CHECK(get_lost_work(run_until_preemption(35.5)) == make_approx(10));
  CHECK(get_lost_work(run_until_preemption(36.5)) == 0);
  CHECK(get_lost_work(
            run_until_preemption(14.5, {"spark.storage.decommission.replicationReattemptInterval=8s"})) == 0);

  // Only the loss of an executor that has not exited needs a timeout.
  const auto get_detection_time = [](const EventLog& log) {
    return get_events<event::FaultDetected>(log).at(0).time.value();
  };
  CHECK(get_detection_time(run_until_preemption(65.5)) == InRange{65.5 + 110, 65.5 + 180});
  CHECK(get_detection_time(run_until_preemption(66.5)) == make_approx(66.5));
}

}  // namespace
}  // namespace faultline::spark
