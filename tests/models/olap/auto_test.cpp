// olap.materialize: "auto".

#include <algorithm>

#include "models/olap/runtime_estimator.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::pipeline {
namespace {

std::string make_recurring_crash(const std::string& mean) {
  return R"({"kind": "crash", "target": "any-node", "duration": "1s", "every": {"dist": "exponential", "mean": ")" +
         mean + "\"}}";
}

/// Four blocking stages of 100 s. Their outputs take 100 s, 5 s and 20 s to write.
const ScenarioFixture uneven_outputs{
    .stages = R"({"name": "a", "tasks": 4, "task_time": "100s", "blocking": true, "output": "20GB"},
      {"name": "b", "tasks": 4, "task_time": "100s", "blocking": true, "output": "1GB", "from": ["a"]},
      {"name": "c", "tasks": 4, "task_time": "100s", "blocking": true, "output": "4GB", "from": ["b"]},
      {"name": "d", "tasks": 4, "task_time": "100s", "blocking": true, "from": ["c"]})",
    .settings = {"olap.recovery=coarse", "olap.materialize=auto", "cluster.node.nic=10Gbps",
                 "cluster.node.disk=40MB/s", "cluster.storage.kind=external",
                 "cluster.storage.per_node_bandwidth=50MB/s"}};

double estimate_runtime(const ScenarioFixture& fixture, const olap::EdgeKinds& edges) {
  const Scenario scenario = fixture.make_scenario();
  const olap::Config config = olap::get_config_table().bind(scenario.strategies.front().settings);
  const olap::OptimizerInput input{
      scenario,
      {},
      config,
      estimate_failure_model(scenario, config.detection_timeout, scenario.cluster.get_node_count())};
  return olap::RuntimeEstimator(input).estimate_runtime(edges).value();
}

TEST_CASE("the runtime estimate matches closed forms") {
  using enum EdgeKind;
  const std::vector<std::string> instant{"olap.recovery=coarse", "olap.detection.timeout=0s",
                                         "olap.restart.delay=30s"};
  const ScenarioFixture chain =
      ScenarioFixture{.stages = R"({"name": "a", "tasks": 1, "task_time": "600s", "blocking": true},
                                         {"name": "b", "tasks": 1, "task_time": "600s", "blocking": true, "from": ["a"]},
                                         {"name": "c", "tasks": 1, "task_time": "600s", "from": ["b"]})",
                      .faults = make_recurring_crash("3600s"),
                      .settings = instant}
          .add_settings({"cluster.nodes_per_rack=1"});
  CHECK(estimate_runtime(chain, {durable, durable, pipelined}) == make_approx(1975.0149));
  CHECK(estimate_runtime(chain, {pipelined, pipelined, pipelined}) == make_approx(2354.85821));
  // The last of twenty tasks that retry individually, by Monte Carlo.
  const ScenarioFixture twenty{.stages = R"({"name": "a", "tasks": 20, "task_time": "600s"})",
                               .faults = make_recurring_crash("180s"),
                               .settings = instant};
  CHECK(estimate_runtime(twenty.add_settings({"cluster.nodes_per_rack=20"}), {pipelined}) ==
        doctest::Approx(1152.1).epsilon(0.01));
}

TEST_CASE("auto materializes more as the failure rate grows, the cheapest outputs first") {
  CHECK(uneven_outputs.format_diagnostics() == match_substring("olap.materialize to none"));
  CHECK(uneven_outputs.inject_faults(make_recurring_crash("30d")).format_diagnostics() ==
        match_substring("to none"));
  CHECK(uneven_outputs.inject_faults(make_recurring_crash("1h")).format_diagnostics() ==
        match_substring(R"(to {"b": "durable"})"));
  CHECK(uneven_outputs.inject_faults(make_recurring_crash("5min")).format_diagnostics() ==
        match_substring(R"("b": "durable", "c": "durable"})"));
  CHECK(uneven_outputs.inject_faults(R"({"kind": "task-error", "probability": 0.1})").format_diagnostics() ==
        match_substring(R"("b": ")"));
  CHECK(uneven_outputs.inject_faults(R"({"kind": "flaky", "target": "r0n1", "probability": 0.4})")
            .format_diagnostics() == match_substring(R"("b": ")"));
}

TEST_CASE("auto ignores the times of the run's fault occurrences") {
  CHECK(uneven_outputs.inject_faults(make_fault("crash", "390s", "1s")).format_diagnostics() ==
        match_substring("to none"));
  const ScenarioFixture random = uneven_outputs.inject_faults(make_recurring_crash("10min"));
  CHECK(random.add_settings({"seed=2"}).format_diagnostics() == random.format_diagnostics());
}

TEST_CASE("auto chooses separately for each job") {
  const auto make_job = [](const std::string& name, const std::string& time) {
    return R"({"name": ")" + name +
           R"(", "stages": [{"name": "a", "tasks": 4, "blocking": true, "output": "1GB", "task_time": ")" +
           time + R"("}, {"name": "b", "tasks": 4, "from": ["a"], "task_time": ")" + time + "\"}]}";
  };
  const ScenarioFixture fixture =
      uneven_outputs.inject_faults(make_recurring_crash("1h"))
          .add_settings({"workload.stages=null",
                         "workload.jobs=[" + make_job("short", "1s") + "," + make_job("long", "1h") + "]"});
  CHECK(fixture.format_diagnostics() == match_substring(R"(to {"long.a": "durable"})"));
  CHECK(sum_protected_bytes(simulate_scenario(fixture.make_scenario(), {}, {}, FaultSelection::off)) ==
        make_approx(1e9));
}

/// The mean over many runs of the job, with the same faults for every materialization.
double simulate_mean_runtime(const ScenarioFixture& fixture, double gap) {
  constexpr int jobs = 150;
  Scenario scenario = fixture.add_settings({"horizon=unlimited"}).make_scenario();
  scenario.workload.jobs.resize(jobs, scenario.workload.jobs.front());
  for (int make_job = 0; make_job < jobs; ++make_job)
    scenario.workload.jobs[JobId{make_job}].submit = Seconds{gap * make_job};
  double total = 0;
  for (const auto& ended : get_events<event::JobEnded>(simulate_scenario(scenario)))
    total += ended.time.value() - gap * static_cast<double>(ended.job);
  return total / jobs;
}

TEST_CASE("the auto choice is within 3% of the best of all subsets") {
  for (const std::string mtbf : {"2min", "10min", "1h", "1d"}) {
    CAPTURE(mtbf);
    const ScenarioFixture fixture = uneven_outputs.inject_faults(make_recurring_crash(mtbf));
    double best = Seconds::make_unlimited().value();
    for (unsigned subset = 0; subset < 8; ++subset) {
      const auto format_edge = [&](unsigned bit) {
        return std::string{(subset & bit) != 0 ? R"("durable")" : R"("pipelined")"};
      };
      best =
          std::min(best, simulate_mean_runtime(
                             fixture.add_settings({R"(olap.materialize={"a":)" + format_edge(1) + R"(,"b":)" +
                                                   format_edge(2) + R"(,"c":)" + format_edge(4) + "}"}),
                             2e4));
    }
    CHECK(simulate_mean_runtime(fixture, 2e4) < best * 1.03);
  }
}

}  // namespace
}  // namespace faultline::pipeline
