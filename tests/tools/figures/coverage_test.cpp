#include "tests/tools/figures/regression_sandbox.hpp"
#include "tests/tools/restart_sandbox.hpp"

namespace faultline {
namespace {

int count_covering_seeds(std::string_view name, double true_delay, const std::string& flags = "") {
  int count = 0;
  for (int seed = 1; seed <= 20; ++seed) {
    const auto result = get_regression_result(name, "mpi", std::format("--seed {} {}", seed, flags));
    const auto& interval = result.at("delay_s").at("ci95");
    CHECK(get_width(interval) < 3 * true_delay);
    count += contains_value(interval, true_delay) ? 1 : 0;
  }
  return count;
}

// In each case a one-hour job needs all four nodes and has no checkpoint. tools/check-statistics derives the
// true delays with a model of that job that shares no code with the simulator.

TEST_CASE("intervals cover under the lanl preset") {
  CHECK(count_covering_seeds("interval-undercovers-with-lanl-preset", 44.5) >= 18);
}

TEST_CASE("intervals cover with long-tailed repair times") {
  CHECK(count_covering_seeds("interval-with-long-tailed-repairs", 1733.5) >= 18);
}

TEST_CASE("intervals cover when a frequent fault hides a rare replayed one, also with --precision") {
  CHECK(count_covering_seeds("precision-stops-before-rare-trace-fault", 62.8) >= 18);
  CHECK(count_covering_seeds("precision-stops-before-rare-trace-fault", 62.8, "--precision 1%") >= 18);
}

TEST_CASE("a fault that starts after every run adds no runs") {
  const auto result = RestartSandbox{}.run_query(
      R"(--set 'faults=[{"kind": "task-error", "probability": 0.5, "at": "5h"}]')");
  CHECK(result.at("runs") == 20);
  CHECK_FALSE(result.contains("unseen_fault"));
}

TEST_CASE("the default run count grows until a rare attempt failure has occurred often enough") {
  const RestartSandbox sandbox;
  const std::string flaky_beside_hangs =
      R"(--set 'faults=[{"kind": "flaky", "target": "r0n0", "probability": 0.02},
      {"kind": "hang", "target": "r0n1", "every": "10min", "duration": "0s"}]' --set olap.detection.timeout=1min)";
  const auto result = sandbox.run_query(flaky_beside_hangs);
  const int run_count = result.at("runs");
  CHECK(result.at("flaky_errors").at("mean").get<double>() * run_count >= 6);
  // 2% of attempts fail, after half an hour on average, and the next starts a minute later.
  CHECK(contains_value(result.at("delay_s").at("ci95"), 0.02 / 0.98 * 1860));
  CHECK(sandbox.run_query(flaky_beside_hangs + " --runs 20").at("runs") == 20);

  CHECK(sandbox.run_query(flaky_beside_hangs + " --out d") == result);
  CHECK(sandbox.run_json("report d").at("strategies").at("query") == result);
}

}  // namespace
}  // namespace faultline
