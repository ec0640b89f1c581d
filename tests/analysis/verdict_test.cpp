#include <doctest/doctest.h>

#include "analysis/report/sections.hpp"
#include "tests/analysis/synthetic_results.hpp"
#include "tests/support/contains.hpp"

namespace faultline {
namespace {

std::string get_verdict(const std::vector<StrategyResult>& results) { return describe_verdict(results); }

TEST_CASE("paired differences decide even if the separate intervals overlap") {
  // The differences 9, 10 and 11 have a standard error of 0.577; t(2 degrees) = 4.303.
  CHECK(get_verdict({make_timed_result("slow", {20, 100, 180}), make_timed_result("fast", {11, 90, 169})}) ==
        "fast wins: it finishes 10 s (10%) sooner than slow, +/- 2.48 s at 95% confidence.");
}

TEST_CASE("a difference within its interval is not significant") {
  CHECK(get_verdict({make_timed_result("a", {10, 30, 20}), make_timed_result("b", {20, 23, 20})}) ==
        match_substring("No significant difference in 3 runs: a finishes 1 s"));
}

TEST_CASE("a rounding error does not produce a winner") {
  CHECK(get_verdict({make_timed_result("a", {0.1 + 0.2, 0.1 + 0.2}), make_timed_result("b", {0.3, 0.3})}) ==
        "No significant difference in 2 runs: a finishes at the same time as b.");
}

TEST_CASE("the winner must significantly beat every other strategy, not only the second") {
  CHECK(get_verdict({make_timed_result("erratic", {1, 1, 58}), make_timed_result("best", {10, 10, 10}),
                     make_timed_result("second", {11, 11, 11})}) ==
        match_substring("No significant difference in 3 runs: best finishes 10 s (50%) sooner than erratic"));
}

TEST_CASE("success ranks before time") {
  std::vector<double> flaky_times(6, infinite_time);
  flaky_times.insert(flaky_times.end(), 4, 10);
  const StrategyResult steady = make_timed_result("steady", std::vector<double>(10, 15));
  CHECK(get_verdict({make_timed_result("lucky", flaky_times), steady}) ==
        "steady wins: it succeeded in 10 of 10 runs, against 4 for lucky, but finishes 5 s (50%) later than "
        "lucky "
        "where both succeed.");

  flaky_times.assign(10, 10);
  flaky_times[3] = infinite_time;
  CHECK(get_verdict({make_timed_result("lucky", flaky_times), steady}) ==
        match_substring(
            "No significant difference in 10 runs: steady succeeded in 10 of 10 runs, against 9 for lucky"));
}

TEST_CASE("a rare failure of both strategies counts only if its probability differs materially") {
  // One forced fault in four is fatal; the others cost the time to recover.
  const auto make_forced_result = [](const std::string& name, Fraction probability, double recovery_time) {
    StrategyResult result =
        make_timed_result(name, {recovery_time, recovery_time, recovery_time, infinite_time});
    for (RunResult& run : result.runs) {
      run.baseline = make_run_metrics({100});
      run.unforced_weight = 1 - probability;
    }
    return result;
  };
  CHECK(get_verdict({make_forced_result("slow", 0.1, 900), make_forced_result("fast", 0.11, 150)}) ==
        match_substring("fast finishes"));
  CHECK(get_verdict({make_forced_result("slow", 0.1, 900), make_forced_result("fast", 0.2, 150)}) ==
        match_substring("slow succeeded in 97.5% of runs, against 95% for fast"));
}

TEST_CASE("failing the long jobs does not make a strategy rank as faster") {
  const auto drops = make_multi_job_result("drops", std::vector(6, std::vector<double>{12, infinite_time}));
  const auto keeps = make_multi_job_result("keeps", std::vector(6, std::vector<double>{9, 500}));
  CHECK(get_verdict({drops, keeps}) ==
        "keeps wins: it succeeded in 12 of 12 jobs, against 6 for drops, and finishes the average job 3 s "
        "(25%) "
        "sooner than drops where both succeed.");
}

TEST_CASE("several jobs are ranked by latency, not by makespan") {
  const auto fifo = make_multi_job_result("fifo", {{10, 50}, {10, 50}});
  const auto shared = make_multi_job_result("shared", {{40, 40}, {40, 40}});
  CHECK(get_verdict({shared, fifo}) ==
        "fifo wins: it finishes the average job 10 s (25%) sooner than shared.");
}

TEST_CASE("a single run produces no winner") {
  CHECK(
      get_verdict({make_timed_result("a", {40}), make_timed_result("b", {30})}) ==
      "In this one run b finishes 10 s (25%) sooner than a; one run gives no interval, so use --runs before "
      "choosing.");
}

TEST_CASE("with nothing to compare, the verdict describes the outcome") {
  CHECK(get_verdict({make_timed_result("a", {infinite_time}), make_timed_result("b", {infinite_time})}) ==
        "There is no winner: no job succeeded in any run.");
  StrategyResult single = make_timed_result("a", {20, 40, infinite_time});
  for (RunResult& run : single.runs) run.baseline = make_run_metrics({20});
  CHECK(get_verdict({single}) ==
        "a succeeded in 2 of 3 runs, which took 30 s on average, 10 s of it because of faults.");
}

}  // namespace
}  // namespace faultline
