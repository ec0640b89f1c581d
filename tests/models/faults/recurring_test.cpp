// In every engine, each occurrence of a flaky or task-error fault draws once for each running attempt.

#include <cmath>
#include <format>

#include "models/pipeline/failure_model.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"

namespace faultline {
namespace {

using pipeline::ScenarioFixture;

constexpr int run_count = 100;

/// One single-core node with one slot, for each engine that runs bounded jobs.
std::vector<ScenarioFixture> make_bounded_fixtures(const std::string& stages) {
  std::vector<ScenarioFixture> fixtures;
  for (const char* engine : {"mapreduce", "yarn", "spark", "trino", "flink", "olap", "mpi"})
    fixtures.push_back({.engine = engine, .stages = stages, .settings = {"cluster.nodes_per_rack=1"}});
  fixtures[0] = fixtures[0].add_settings({"mapred.tasktracker.map.tasks.maximum=1"});
  fixtures[1] = fixtures[1].add_settings({"cluster.nodes_per_rack=2"});
  fixtures.push_back(fixtures[3].add_settings({"retry-policy=TASK"}));
  fixtures.push_back(fixtures[4].add_settings({"execution.runtime-mode=BATCH"}));
  return fixtures;
}

/// Checks the share of runs in which no attempt fails, within 3.5 standard errors.
void check_survival(const ScenarioFixture& fixture, double expected) {
  INFO(fixture.engine, " with ", fixture.settings.back(), " under ", fixture.faults);
  const Scenario scenario = fixture.make_scenario();
  int survivors = 0;
  for (int run = 0; run < run_count; ++run)
    survivors +=
        get_events<event::FaultInjected>(simulate_scenario(scenario, {}, RunId{run})).empty() ? 1 : 0;
  CHECK(std::abs(survivors - expected * run_count) <= 3.5 * std::sqrt(run_count * expected * (1 - expected)));
}

/// Ten occurrences fall in the first 1,000 s: at 50 s, 150 s and so on.
std::string make_recurring_fault(std::string_view kind, double probability) {
  return std::format(
      R"({{"kind": "{}", "probability": {}, "at": "50s", "every": "100s", "duration": "1s"{}}})", kind,
      probability, kind == "flaky" ? R"(, "target": "each-node")" : "");
}

const std::string long_task = R"({"tasks": 1, "task_time": "1000s"})";

TEST_CASE("one attempt survives ten occurrences with the same probability in every engine") {
  std::vector<ScenarioFixture> fixtures = make_bounded_fixtures(long_task);
  for (const char* engine : {"flink", "storm"}) {
    fixtures.push_back({.engine = engine,
                        .stages = R"({"tasks": 1, "rate": "100/s", "record_time": "1ms"})",
                        .settings = {"cluster.nodes_per_rack=1", "workload.duration=1000s"}});
  }
  for (const ScenarioFixture& fixture : fixtures) {
    for (const char* kind : {"task-error", "flaky"})
      check_survival(fixture.inject_faults(make_recurring_fault(kind, 0.1)), std::pow(0.9, 10));
  }
}

TEST_CASE("an occurrence does not affect the tasks that wait for a slot") {
  for (const ScenarioFixture& fixture : make_bounded_fixtures(R"({"tasks": 5, "task_time": "200s"})")) {
    // The YARN cluster has a second node, and Trino runs several tasks on a core.
    if (fixture.engine == "yarn" || fixture.settings.back() == "retry-policy=TASK") continue;
    check_survival(fixture.inject_faults(make_recurring_fault("task-error", 0.1)), std::pow(0.9, 10));
  }
}

TEST_CASE("another fault's occurrences do not add draws for a permanent fault") {
  const std::string faults =
      R"({"kind": "task-error", "probability": 0.3}, )" + make_recurring_fault("flaky", 1e-9);
  for (const ScenarioFixture& fixture : make_bounded_fixtures(long_task))
    check_survival(fixture.inject_faults(faults), 0.7);
}

TEST_CASE("a failure falls within its own occurrence, also with a permanent fault and after a hang") {
  const std::string faults = R"({"kind": "task-error", "probability": 1e-9},
      {"kind": "task-error", "probability": 1, "at": "100s", "duration": "20s"},
      {"kind": "hang", "target": "each-node", "at": "99s", "duration": "3s"})";
  for (const ScenarioFixture& fixture : make_bounded_fixtures(long_task)) {
    INFO(fixture.engine, " with ", fixture.settings.back());
    const auto failures = get_events<event::FaultInjected>(fixture.inject_faults(faults).run());
    const auto first = std::ranges::find(failures, FaultKind::task_error, &event::FaultInjected::kind);
    REQUIRE(first != failures.end());
    CHECK(first->time >= 102_s);
    CHECK(first->time <= 120_s);
  }
}

TEST_CASE("automatic settings count every occurrence, and each as one failure of a job at most") {
  const ScenarioFixture fixture{.engine = "mpi", .stages = R"({"tasks": 4, "task_time": "999s"})"};
  const Scenario errors = fixture.inject_faults(make_recurring_fault("task-error", 0.5)).make_scenario();
  CHECK(pipeline::estimate_attempt_hazards(errors, JobId{}).front() == doctest::Approx(10 * std::log(2)));
  CHECK(pipeline::estimate_recurring_failure_rate(errors, JobId{}, 4) * 100 == doctest::Approx(1 - 1 / 16.0));
  CHECK(pipeline::estimate_permanent_failure_rate(errors, JobId{}, 4) == 0);

  const Scenario flaky =
      fixture
          .inject_faults(R"({"kind": "flaky", "target": "any-node", "probability": 0.2, "duration": "1s",
                      "every": {"dist": "exponential", "mean": "100s"}})")
          .make_scenario();
  CHECK(pipeline::estimate_attempt_hazards(flaky, JobId{}).front() == doctest::Approx(10 * 0.2 / 4));
  CHECK(pipeline::estimate_recurring_failure_rate(flaky, JobId{}, 4) * 100 == doctest::Approx(0.2));
}

}  // namespace
}  // namespace faultline
