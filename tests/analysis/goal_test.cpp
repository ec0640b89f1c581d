#include "analysis/experiment/goal.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "analysis/experiment/search.hpp"
#include "sim/kernel/random.hpp"
#include "tests/analysis/synthetic_results.hpp"
#include "tests/support/contains.hpp"

namespace faultline {
namespace {

Goal make_test_goal(std::optional<std::string> minimize, std::vector<std::string> require = {}) {
  ScenarioFile file;
  file.goal = {std::move(minimize), {}, std::move(require), SourceLocation::make_for_origin("here")};
  return make_goal(file);
}

struct BestAndTies {
  std::size_t best;
  std::vector<std::size_t> ties;
};

BestAndTies rank_results(const std::vector<StrategyResult>& results, const Goal& goal) {
  std::vector<const StrategyResult*> candidates;
  candidates.reserve(results.size());
  for (const StrategyResult& result : results) candidates.push_back(&result);
  const std::size_t best = find_best_index(candidates, goal);
  return {best, find_ties(candidates, best, goal)};
}

/// 100 runs, of which `count` take `outlier` seconds and the others `typical` seconds.
StrategyResult make_outlier_result(double typical, int count, double outlier) {
  std::vector<double> times(100, typical);
  std::fill_n(times.begin(), count, outlier);
  return make_timed_result("", times);
}

TEST_CASE("a setting with failures is never best unless a requirement permits them") {
  const std::vector results{make_outlier_result(10, 2, infinite_time), make_outlier_result(20, 0, 0),
                            make_outlier_result(30, 0, 0)};
  for (const Goal& goal : {make_test_goal({}), make_test_goal("completion_s"),
                           make_test_goal("completion_s.p50"), make_test_goal("node_hours")}) {
    const BestAndTies ranking = rank_results(results, goal);
    CHECK(ranking.best == 1);
    CHECK(ranking.ties == std::vector<std::size_t>{0});  // two failures are not significant
  }
  CHECK(rank_results(results, make_test_goal({}, {"success_share>=95%"})).best == 0);
  CHECK(rank_results(results, make_test_goal({}, {"success_share>=99%"})).best == 1);
}

TEST_CASE("the best mean and the best p95 can be different settings") {
  const std::vector results{make_outlier_result(10, 20, 50), make_outlier_result(25, 0, 0)};
  CHECK(rank_results(results, make_test_goal("completion_s.mean")).best == 0);
  const BestAndTies by_tail = rank_results(results, make_test_goal("completion_s.p95"));
  CHECK(by_tail.best == 1);
  CHECK(by_tail.ties.empty());
  CHECK(rank_results(results, make_test_goal("completion_s.mean", {"completion_s.p95 <= 0.5min"})).best == 1);
}

TEST_CASE("an invalid goal is rejected with its cause") {
  CHECK_THROWS_WITH_AS(make_test_goal("completon_s.p95"), match_substring("did you mean"), InputError);
  CHECK_THROWS_WITH_AS(make_test_goal("completion_s.max"), match_substring("run count"), InputError);
  CHECK_THROWS_WITH_AS(make_test_goal("cost"), match_substring("node_hour_price"), InputError);
  CHECK_THROWS_WITH_AS(make_test_goal({}, {"success_share"}), match_substring("quote it"), InputError);
  CHECK_THROWS_WITH_AS(make_test_goal({}, {"success_share>=99.9"}), match_substring("99.9"), InputError);
  CHECK_THROWS_WITH_AS(make_test_goal({}, {"completion_s<=1GiB"}), match_substring("1GiB"), InputError);
}

TEST_CASE("among equal settings, the best and its ties contain a given one with 95% probability") {
  Random random{3};
  int covered = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<StrategyResult> results;
    for (int point = 0; point < 10; ++point) {
      std::vector<double> times(10);
      for (double& get_time : times) get_time = 10 + random.draw_fraction();
      results.push_back(make_timed_result("", times));
    }
    const BestAndTies ranking = rank_results(results, {});
    if (ranking.best == 4 || std::ranges::contains(ranking.ties, 4)) ++covered;
  }
  CHECK(covered >= 186);
}

Dimension make_ordered_dimension(int size) {
  return {.values = std::vector<std::string>(size), .is_ordered = true, .current = 0};
}

/// Each run takes get_time(setting, random), where `random` is the same stream for every setting.
SearchResult run_search(const std::vector<Dimension>& space, const SearchPlan& plan,
                        const std::function<double(const Setting&, Random)>& get_time) {
  const auto run = [&](std::span<const Setting> settings, int runs) {
    std::vector<StrategyResult> results;
    for (const Setting& setting : settings) {
      std::vector<double> times;
      times.reserve(runs);
      for (int run_index = 0; run_index < runs; ++run_index)
        times.push_back(get_time(setting, Random{plan.seed}.derive_stream(run_index)));
      results.push_back(make_timed_result("", times));
    }
    return results;
  };
  return search_settings(space, plan, {[](const Setting& setting) { return setting.front() != 1; }, run})
      .value();
}

TEST_CASE("a search over three keys is within 1% of the optimum with a fifth of the grid's runs") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const auto get_true_mean = [&](const Setting& setting) {
      const double x = setting[0] - 3;
      const double y = setting[1] - static_cast<int>(seed % 5);
      return 100 + 3 * x * x + 2 * y * y + x * y + 4 * std::abs(setting[2] - 1);
    };
    const SearchResult found =
        run_search({make_ordered_dimension(5), make_ordered_dimension(5), make_ordered_dimension(5)},
                   {.goal = {}, .runs = 20, .seed = seed}, [&](const Setting& setting, Random run) {
                     return get_true_mean(setting) + 30 * run.draw_fraction() +
                            4 * run.derive_stream(setting[0], setting[1], setting[2]).draw_fraction();
                   });
    CHECK(get_true_mean(found.best) <= 101);
    CHECK(found.runs_made + 2 * std::size_t{20} <= 125 * 20 / 5);
  }
}

TEST_CASE("a key without effect stays unchanged") {
  const auto get_time = [](const Setting& setting, Random run) {
    return 100 + std::abs(setting[0] - 30) + run.draw_fraction();
  };
  const SearchResult found = run_search({make_ordered_dimension(49), make_ordered_dimension(49)},
                                        {.goal = {}, .runs = 30}, get_time);
  CHECK(std::abs(found.best[0] - 30) <= 1);
  CHECK(found.best[1] == 0);
}

TEST_CASE("a 99% success requirement adds enough runs to verify it") {
  // Faster settings fail more often: only the last has a failure rate below 1%.
  const std::vector<double> failure_rates{0.2, 0, 0.03, 0.001};
  const auto get_time = [&](const Setting& setting, Random run) {
    return run.draw_fraction() < failure_rates[setting[0]] ? infinite_time : 10 + setting[0];
  };
  const SearchResult found =
      run_search({make_ordered_dimension(4)},
                 {.goal = make_test_goal({}, {"success_share>=99%"}), .runs = 10}, get_time);
  CHECK(found.best == Setting{3});
  CHECK(found.runs > 380);
}

}  // namespace
}  // namespace faultline
