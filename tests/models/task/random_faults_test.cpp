// Random jobs under random fault intervals. Each run's work accounting is checked during the simulation.

#include <array>
#include <format>

#include "models/storage/file.hpp"
#include "tests/models/pipeline/random_job.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"

namespace faultline::task {
namespace {

std::string make_random_faults(Random rng) {
  constexpr std::array kinds{R"("crash")",
                             R"("kill")",
                             R"("hang")",
                             R"("partition")",
                             R"("preempt", "notice": "15s")",
                             R"("partition", "peers": ["r0n3"])",
                             R"("flaky", "probability": 0.5)",
                             R"("slow", "factor": 0.1)"};
  std::string faults =
      pipeline::make_fault("hang", std::format("{}s", 1 + rng.draw_index(100)), "3s", "master");
  for (std::size_t remaining = 1 + rng.draw_index(4); remaining > 0; --remaining) {
    const char* kind = kinds.at(rng.draw_index(kinds.size()));
    const std::size_t node = rng.draw_index(3);
    const std::size_t at = 1 + rng.draw_index(40);
    faults += std::format(R"(, {{"kind": {}, "target": "r0n{}", "at": "{}s", "duration": "{}s"}})", kind,
                          node, at, 1 << rng.draw_index(10));
  }
  return faults;
}

std::vector<std::string> sample_settings(Random rng, std::initializer_list<const char*> settings) {
  std::vector<std::string> selected;
  for (const char* setting : settings) {
    if (rng.draw_index(2) == 0) selected.emplace_back(setting);
  }
  return selected;
}

void check_work_conservation(const std::string& engine, const std::vector<std::string>& fixed,
                             std::initializer_list<const char*> optional_settings) {
  int lossy_runs = 0;
  constexpr int seed_count = 100;
  for (int seed = 0; seed < seed_count; ++seed) {
    const Random rng(seed);
    const pipeline::RandomJob job(rng.derive_stream("job"));
    const pipeline::ScenarioFixture fixture =
        pipeline::ScenarioFixture{engine, job.stages, make_random_faults(rng.derive_stream("faults"))}
            .add_settings({"cluster.node.cores=2", R"(cluster.storage={"kind": "external"})",
                           R"(tried:resubmit={"delay": "1min", "max": 20})"})
            .add_settings(fixed)
            .add_settings(sample_settings(
                rng.derive_stream("cluster"),
                {"cluster.spares=1", "tried:overheads=default", "cluster.transfers=per-pair"}))
            .add_settings(sample_settings(rng.derive_stream("keys"), optional_settings));
    CAPTURE(seed);
    const EventLog log = fixture.run();
    REQUIRE(pipeline::get_failure_cause(log) == "");
    CHECK(sum_usage(log, WorkOutcome::useful).work.value() == pipeline::make_approx(job.core_seconds));
    lossy_runs += pipeline::get_lost_work(log) > 0 ? 1 : 0;
  }
  CHECK(lossy_runs > seed_count / 4);
}

TEST_CASE("a job fails if part of its result is lost before it ends") {
  const pipeline::ScenarioFixture fixture =
      pipeline::ScenarioFixture{"spark", R"({"name": "s", "tasks": 5, "task_time": "10s", "output": "5MB"})",
                                pipeline::make_fault("disk", "15s")}
          .add_settings({R"(cluster.storage={"replicas": 1})"});
  CHECK(pipeline::get_failure_cause(fixture.run()) == lost_result_cause);
  CHECK(pipeline::get_failure_cause(
            fixture.add_settings({"strategies.tried.engine=trino", "retry-policy=TASK"}).run()) ==
        lost_result_cause);
  CHECK(pipeline::get_failure_cause(fixture.add_settings({"cluster.storage.replicas=2"}).run()) == "");
}

TEST_CASE("a flaky fault fails running tasks, and only during its interval") {
  const EventLog log =
      pipeline::ScenarioFixture{"spark"}
          .inject_faults(pipeline::make_fault("flaky", "50s", "1s", "r0n1", R"("probability": 1)"))
          .add_settings({"spark.task.maxFailures=100"})
          .run();
  REQUIRE_FALSE(get_events<event::FaultInjected>(log).empty());
  for (const auto& occurrence : get_events<event::FaultInjected>(log))
    CHECK(occurrence.time.value() == InRange{50, 51});
  CHECK(pipeline::get_end_time(log) <= 151);
  CHECK(pipeline::get_lost_work(log) == InRange{50, 51});
}

TEST_CASE("Spark's useful work equals the job's work under random faults") {
  check_work_conservation(
      "spark", {"spark.storage.decommission.enabled=true", "spark.speculation.quantile=0.3"},
      {"spark.executor.cores=1", "spark.network.timeout=15s", "spark.shuffle.service.enabled=true",
       "spark.speculation=true", "spark.excludeOnFailure.enabled=true", "spark.decommission.enabled=true",
       "spark.master=spark://m", "spark.files.fetchFailure.unRegisterOutputOnHost=true",
       R"(spark.stage.kinds={"s0": "barrier", "s1": "indeterminate"})"});
}

TEST_CASE("Trino's useful work equals the job's work under random faults") {
  for (const std::string policy : {"QUERY", "TASK"}) {
    CAPTURE(policy);
    check_work_conservation("trino", {"retry-policy=" + policy},
                            {"query.remote-task.max-error-duration=5s", "exchange.max-error-duration=5s",
                             "fault-tolerant-execution-max-task-split-count=2"});
  }
}

}  // namespace
}  // namespace faultline::task
