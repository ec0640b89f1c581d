#include "models/spark/exclusion.hpp"
#include "tests/models/spark/spark_fixture.hpp"

namespace faultline::spark {
namespace {

const std::string flaky = R"({"kind": "flaky", "target": "r0n1", "probability": 1})";
const std::string task_error = R"({"kind": "task-error", "tasks": 1})";

TEST_CASE("executors and tasks reserve the configured number of cores") {
  const pipeline::ScenarioFixture fixture = make_one_stage(48).add_settings({"cluster.node.cores=4"});
  CHECK(get_end_time(fixture.run()) == make_approx(30));
  CHECK(get_end_time(fixture.add_settings({"spark.executor.cores=3"}).run()) == make_approx(40));
  CHECK(get_end_time(fixture.add_settings({"spark.task.cpus=2"}).run()) == make_approx(60));
  CHECK_THROWS_WITH(fixture.add_settings({"spark.executor.cores=5"}).make_scenario(),
                    doctest::Contains("but a node has 4 cores"));
  CHECK(fixture.add_settings({"spark.ui.enabled=false"}).format_diagnostics() ==
        match_substring("the model ignores these keys: spark.ui.enabled"));
  CHECK(fixture.add_settings({"spark.speculation.quantile=0.5"}).format_diagnostics() ==
        match_substring("no effect: spark.speculation is false"));
}

TEST_CASE("the task overhead applies per task, and the stage overhead once per executor") {
  CHECK(get_end_time(make_two_stages().add_settings({"spark.stage.overhead=1s"}).run()) == make_approx(42));
  const EventLog log =
      make_one_stage(400).add_settings({"spark.task.overhead=1s", "cluster.nodes_per_rack=1"}).run();
  CHECK(get_end_time(log) == InRange{4400 - 40, 4400 + 40});
}

TEST_CASE("jobs are scheduled in FIFO order, each within its node limit") {
  const EventLog log = make_one_stage(1)
                           .add_settings({R"(workload={"jobs": [
      {"name": "a", "nodes": 2, "stages": [{"name": "s", "tasks": 6, "task_time": "10s"}]},
      {"name": "b", "stages": [{"name": "s", "tasks": 8, "task_time": "10s"}]}]})"})
                           .run();
  CHECK(get_events<event::JobEnded>(log).at(0).time.value() == make_approx(30));
  CHECK(get_end_time(log) == make_approx(40));
}

TEST_CASE("tasks wait for the nodes that store their input") {
  // The node of the only map starts a reduce at 10 s, and the others after the locality wait.
  const pipeline::ScenarioFixture fixture = make_two_stages().add_settings(
      {"workload.stages.map.tasks=1", "workload.stages.reduce.tasks=4", "spark.locality.wait=3s"});
  CHECK(get_end_time(fixture.run()) == InRange{23, 24});
  CHECK(get_end_time(fixture.add_settings({"spark.scheduler.revive.interval=1ms"}).run()) ==
        InRange{23, 23.001});
  CHECK(get_end_time(fixture.add_settings({"spark.shuffle.reduceLocality.enabled=false"}).run()) ==
        make_approx(20));
  CHECK(get_end_time(fixture.add_settings({"spark.locality.wait=1h"}).run()) == make_approx(50));
}

TEST_CASE("a slow task gets a speculative attempt") {
  const pipeline::ScenarioFixture fixture =
      make_one_stage(4).inject_faults(R"({"kind": "slow", "target": "r0n1", "factor": 0.1})");
  CHECK(get_end_time(fixture.run()) == make_approx(100));
  const pipeline::ScenarioFixture speculating =
      fixture.add_settings({"spark.speculation=true", "spark.speculation.interval=7s"});
  const EventLog log = speculating.run();
  CHECK(get_end_time(log) == make_approx(35 + 10));
  CHECK(sum_usage(log, WorkOutcome::speculative).work.value() == make_approx(4.5));
  CHECK(sum_counter(log, Counter::speculative_attempts) == 1);
  CHECK(get_end_time(speculating.add_settings({"spark.speculation.multiplier=1.5"}).run()) ==
        make_approx(21 + 10));
  CHECK(get_end_time(speculating.add_settings({"spark.speculation.minTaskRuntime=50s"}).run()) ==
        make_approx(56 + 10));
  CHECK(get_end_time(speculating.add_settings({"spark.speculation.quantile=1"}).run()) == make_approx(100));
}

TEST_CASE("a task's fourth error aborts the job") {
  const EventLog log = make_one_stage(4).inject_faults(task_error).run();
  CHECK(get_failure_cause(log) == "a task reached its failure limit: a task threw an error");
  CHECK(sum_counter(log, Counter::failed_attempts) == 4);
  CHECK(sum_counter(
            make_one_stage(4).inject_faults(task_error).add_settings({"spark.task.maxFailures=7"}).run(),
            Counter::failed_attempts) == 7);
}

TEST_CASE("exclusion moves a task off a flaky node") {
  const pipeline::ScenarioFixture fixture =
      make_one_stage(4).add_settings({"workload.scale=10"}).inject_faults(flaky);
  const EventLog log = fixture.add_settings({"spark.excludeOnFailure.enabled=true"}).run();
  CHECK(get_end_time(log) == make_approx(200));
  CHECK(sum_counter(log, Counter::failed_attempts) == 1);
  CHECK(sum_counter(fixture.run(), Counter::failed_attempts) > 1);

  // Two failures exclude the executor for the first stage, whose success excludes it for the second.
  const pipeline::ScenarioFixture longer =
      make_two_stages()
          .add_settings({"spark.excludeOnFailure.enabled=true", "workload.stages.map.tasks=30"})
          .inject_faults(flaky);
  const EventLog excluded = longer.run();
  CHECK(sum_counter(excluded, Counter::faulty_job_listings) == 1);
  CHECK(sum_counter(excluded, Counter::faulty_listings) == 1);
  CHECK(sum_counter(excluded, Counter::failed_attempts) ==
        3);  // The slot is offered again before the second failure is processed.
  CHECK(sum_counter(longer.add_settings({"spark.excludeOnFailure.timeout=1s"}).run(),
                    Counter::failed_attempts) > 3);
}

TEST_CASE("a task excluded from every executor gets one replacement executor, and then aborts the job") {
  const pipeline::ScenarioFixture fixture =
      make_one_stage(1)
          .add_settings({"cluster.nodes_per_rack=1", "spark.excludeOnFailure.enabled=true"})
          .inject_faults(task_error);
  const EventLog log = fixture.run();
  CHECK(get_failure_cause(log) == "a task was excluded from every executor");
  CHECK(sum_counter(log, Counter::failed_attempts) == 2);
  CHECK(get_end_time(log) == make_approx(get_events<event::FaultInjected>(log).back().time.value() + 120));
  CHECK(get_end_time(fixture.add_settings({"spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout=20"})
                         .run()) == make_approx(get_end_time(log) - 100));
}

TEST_CASE("each excludeOnFailure threshold controls its own exclusion") {
  const auto make_config = [](const std::string& key, Value value) {
    Settings settings{{{"spark.excludeOnFailure.enabled", true}}};
    settings.user_values["spark.excludeOnFailure." + key] = std::move(value);
    return get_config_table().bind(settings);
  };
  const ExecutorLocation first{ExecutorId{0}, NodeId{0}};
  const ExecutorLocation second{ExecutorId{1}, NodeId{0}};
  const ExecutorLocation third{ExecutorId{2}, NodeId{0}};
  const auto get_exclusions = [&](const Config& config) {
    StageExclusions stage(config);
    for (const ExecutorLocation location : {first, second}) {
      for (const int task : {0, 1}) stage.record_failure(task, location, 0_s);
    }
    HealthTracker health(config);
    health.record_success(stage.get_history(), 0_s);
    return std::vector{stage.is_excluded(0, third),    stage.is_excluded(first),
                       stage.is_excluded(third),       health.is_excluded(first, 1_s),
                       health.is_excluded(third, 1_s), health.is_excluded(third, 3600_s)};
  };
  CHECK(get_exclusions(make_config("enabled", true)) == std::vector{true, true, true, true, true, false});
  CHECK(get_exclusions(make_config("task.maxTaskAttemptsPerNode", 3)) ==
        std::vector{false, true, true, true, true, false});
  CHECK(get_exclusions(make_config("stage.maxFailedTasksPerExecutor", 3)) ==
        std::vector{true, false, false, true, true, false});
  CHECK(get_exclusions(make_config("stage.maxFailedExecutorsPerNode", 3)) ==
        std::vector{true, true, false, true, true, false});
  CHECK(get_exclusions(make_config("application.maxFailedTasksPerExecutor", 3)) ==
        std::vector{true, true, true, false, false, false});
  CHECK(get_exclusions(make_config("application.maxFailedExecutorsPerNode", 3)) ==
        std::vector{true, true, true, true, false, false});

  for (const int limit : {1, 2}) {
    const Config config = make_config("task.maxTaskAttemptsPerExecutor", limit);
    StageExclusions stage(config);
    stage.record_failure(0, first, 0_s);
    CHECK(stage.is_excluded(0, first) == (limit == 1));
  }
  for (const bool enabled : {false, true}) {
    const Config config = make_config("application.fetchFailure.enabled", enabled);
    HealthTracker health(config);
    health.record_fetch_failure(first, 0_s);
    CHECK(health.is_excluded(first, 1_s) == enabled);
  }
}

TEST_CASE("exclusion for the application and for stages can be enabled separately") {
  const pipeline::ScenarioFixture fixture =
      make_two_stages()
          .add_settings({"workload.stages.map.tasks=30", "spark.task.maxFailures=100"})
          .inject_faults(flaky);
  const auto has_listings = [&](const std::vector<std::string>& settings) {
    const EventLog log = fixture.add_settings(settings).run();
    return std::pair{sum_counter(log, Counter::faulty_job_listings) > 0,
                     sum_counter(log, Counter::faulty_listings) > 0};
  };
  CHECK(has_listings({"spark.excludeOnFailure.taskAndStage.enabled=true"}) == std::pair{true, false});
  CHECK(has_listings({"spark.excludeOnFailure.application.enabled=true"}) == std::pair{false, true});
  CHECK(has_listings({"spark.excludeOnFailure.enabled=true",
                      "spark.excludeOnFailure.application.enabled=false"}) == std::pair{true, false});
  CHECK(has_listings({"spark.version=3.5", "spark.excludeOnFailure.application.enabled=true"}) ==
        std::pair{false, false});
  CHECK(has_listings({"spark.version=4.0", "spark.blacklist.enabled=true"}) == std::pair{true, true});
  CHECK(has_listings({"spark.version=4.1", "spark.blacklist.enabled=true"}) == std::pair{false, false});
}

TEST_CASE("a task that reads its records at a normal rate gets its speculative attempt later") {
  const pipeline::ScenarioFixture fixture = make_one_stage(4).add_settings(
      {"workload.stages.map.input=4kB", R"(cluster.storage={"kind": "external", "latency": "0s"})",
       "spark.speculation=true", "spark.executor.heartbeatInterval=1s"});
  const std::string disabled = "spark.speculation.efficiency.enabled=false";
  // One task takes 25 s for five times the records of the others, which take 5 s.
  const pipeline::ScenarioFixture skewed = fixture.add_settings({"workload.stages.map.skew=2.5"});
  CHECK(sum_counter(skewed.run(), Counter::speculative_attempts) == 0);
  CHECK(sum_counter(skewed.add_settings({disabled}).run(), Counter::speculative_attempts) == 1);

  // The last rate that a crashed executor reported was normal. The threshold is 30 s, or 15 s in release 3.5.
  const pipeline::ScenarioFixture crashed = fixture.inject_faults(make_fault("crash", "5s"));
  CHECK(get_end_time(crashed.run()) == InRange{60 + 10, 70.2});
  CHECK(get_end_time(crashed.add_settings({disabled}).run()) == InRange{30 + 10, 40.2});
  CHECK(get_end_time(crashed.add_settings({"spark.version=3.5"}).run()) == InRange{30 + 10, 40.2});
  CHECK(get_end_time(fixture.inject_faults(R"({"kind": "slow", "target": "r0n1", "factor": 0.1})").run()) ==
        InRange{30 + 10, 40.2});
}

}  // namespace
}  // namespace faultline::spark
