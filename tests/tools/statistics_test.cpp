#include "tests/support/contains.hpp"
#include "tests/tools/restart_sandbox.hpp"

namespace faultline {
namespace {

using doctest::Approx;

TEST_CASE("the interval covers the closed form for both rare and frequent faults") {
  for (const double mtbf : {360'000.0, 3600.0}) {
    const auto points =
        RestartSandbox{}
            .run_json("sweep s.json --vary seed=1..30:+1 --runs 10 --set faults.0.every.mean=" +
                      std::to_string(mtbf) + 's')
            .at("points");
    int covered = 0;
    for (const auto& point : points) {
      covered += contains_value(point.at("strategies").at("query").at("completion_s").at("ci95"),
                                RestartSandbox::get_expected_time(mtbf))
                     ? 1
                     : 0;
    }
    CHECK(covered >= 25);
  }
}

TEST_CASE("when 1% of runs have a fault, 20 weighted runs are more precise than 1,000 plain runs") {
  const RestartSandbox sandbox;
  const auto rare = sandbox.run_query("--runs 20");
  const auto plain = sandbox.run_query("--runs 1000 --sampling plain");
  CHECK(rare.at("weighted") == true);
  CHECK(plain.at("weighted") == false);
  CHECK(get_width(rare.at("delay_s").at("ci95")) < get_width(plain.at("delay_s").at("ci95")));
  CHECK(rare.at("faults").at("mean").get<double>() == Approx(0.01).epsilon(0.002));
}

TEST_CASE("shares and percentiles are weighted too") {
  const RestartSandbox sandbox;
  const auto single_attempt = sandbox.run_query("--set olap.max.attempts=1");
  CHECK(single_attempt.at("failed") == 20);
  CHECK(single_attempt.at("success_share").get<double>() == Approx(std::exp(-0.01)).epsilon(1e-12));
  CHECK(single_attempt.at("completion_s").at("p99") == 3600);
  CHECK(single_attempt.at("completion_s").at("max").is_null());
  CHECK(sandbox.run("faultline run s.json --set olap.max.attempts=1").out ==
        match_substring("0.995% of runs failed"));

  // With M = 20 h, a run ends within W + D + t, for t < W, with probability e^(-W/M) (1 + t/M), to 4 digits.
  const auto result =
      sandbox.run_query("--set faults.0.every.mean=20h --runs 400 --deadline 91min --price 3");
  CHECK(contains_value(result.at("deadline_ci95"), std::exp(-0.05) * 1.025));
  CHECK(get_width(result.at("deadline_ci95")) < 0.01);
  CHECK(result.at("completion_s").at("p95") == 3600);
  CHECK(result.at("completion_s").at("p99").get<double>() ==
        Approx(3660 + 72'000 * (0.99 * std::exp(0.05) - 1)).epsilon(0.03));
  CHECK(result.at("cost").at("mean").get<double>() ==
        Approx(result.at("completion_s").at("mean").get<double>() * 2 * 3 / 3600));
}

TEST_CASE("a rare fault is sampled over the run's duration including the frequent faults") {
  // A node at half speed makes the query take two hours, which doubles its exposure.
  const auto result = RestartSandbox{}.run_query(
      R"(--set olap.max.attempts=1 --set faults.0.target=r0n0 --set 'faults.1={"kind": "slow", "target": "r0n0", "factor": 0.5}')");
  CHECK(result.at("baseline_s").at("mean").get<double>() == Approx(3600));
  CHECK(result.at("completion_s").at("mean").get<double>() == Approx(7200));
  CHECK(result.at("success_share").get<double>() == Approx(std::exp(-0.02)));
}

TEST_CASE("tail percentiles are withheld until there are enough runs") {
  const RestartSandbox sandbox;
  const auto get_completion = [&](int runs) {
    return sandbox.run_query("--set faults.0.every.mean=1h --sampling plain --runs " + std::to_string(runs))
        .at("completion_s");
  };
  CHECK(get_completion(19).at("withheld") == nlohmann::json{"p95", "p99"});
  CHECK(get_completion(20).at("p95").is_number());
  CHECK(get_completion(100).at("p99").is_number());
}

TEST_CASE("--precision adds runs until the interval is that narrow") {
  const auto result = RestartSandbox{}.run_query("--set faults.0.every.mean=2h --precision 2%");
  const double mean = result.at("completion_s").at("mean");
  CHECK(result.at("runs") > 100);
  CHECK(get_width(result.at("completion_s").at("ci95")) / 2 <= 0.02 * mean);
  CHECK(get_width(result.at("completion_s").at("ci95")) / 2 > 0.01 * mean);
}

TEST_CASE("a forced fault does not hide a fault that never occurred") {
  const RestartSandbox sandbox;
  const auto make_error_flag = [](const std::string& probability) {
    return R"( --set 'faults.1={"kind": "task-error", "probability": )" + probability + "}'";
  };
  // The rule of three requires 3 / 2% runs.
  CHECK(sandbox.run_query("--precision 2%").at("runs") == 30);
  CHECK(sandbox.run_query("--precision 2%" + make_error_flag("1e-9")).at("runs") >= 150);
  CHECK(sandbox.run("faultline run s.json --runs 20" + make_error_flag("1e-9")).err ==
        match_substring("never occurred in 20 runs"));
  CHECK(sandbox.run("faultline run s.json --runs 20 --set faults.0.every.mean=1h" + make_error_flag("1e-9"))
            .err == match_substring("never occurred"));
  CHECK(sandbox.run("faultline run s.json --runs 20 --set faults.0.every.mean=100y --sampling plain").err ==
        match_substring("never occurred"));
  CHECK(sandbox.run("faultline run s.json --runs 20 --markdown" + make_error_flag("1e-9")).out ==
        match_substring("> A random fault that is not forced never occurred in 20 runs"));
  const auto at_limit = sandbox.run_query(make_error_flag("1e-9"));
  CHECK(at_limit.at("unseen_fault") == true);
  CHECK(at_limit.at("runs") == 2000);
  CHECK_FALSE(sandbox.run_query("").contains("unseen_fault"));
  CHECK(sandbox.run("faultline run s.json" + make_error_flag("0.3")).err == "");
  CHECK(sandbox.run("faultline run s.json").err == "");
}

TEST_CASE("a single run gives percentiles only if the scenario is deterministic") {
  const RestartSandbox sandbox;
  const std::string hang =
      R"(--runs 1 --set 'faults=[{"kind": "hang", "target": "r0n0", "at": "1min", "duration": "5s"}]')";
  const std::string random = R"(={"dist": "exponential", "mean": "1h"}')";
  const auto get_p99 = [&](const std::string& flags) {
    return sandbox.run_query(hang + flags).at("completion_s").at("p99");
  };
  CHECK(get_p99("").is_number());
  CHECK(get_p99(" --set 'faults.0.duration" + random).is_null());
  CHECK(get_p99(" --set 'workload.stages.0.task_time" + random).is_null());
}

}  // namespace
}  // namespace faultline
