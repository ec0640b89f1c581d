#include "analysis/experiment/top_candidates.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "analysis/experiment/search.hpp"
#include "analysis/metrics/verdict.hpp"
#include "analysis/report/sections.hpp"
#include "sim/kernel/random.hpp"
#include "tests/analysis/synthetic_results.hpp"
#include "tests/support/contains.hpp"

namespace faultline {
namespace {

constexpr int run_count = 20;

Goal parse_goal(GoalText text) {
  ScenarioFile file;
  file.scenario.valuation.deadline = Seconds{1000};
  file.goal = std::move(text);
  return make_goal(file);
}

/// Identical runs, each changed by `edit`.
StrategyResult make_result(const std::string& name, const std::vector<double>& latencies,
                           const std::function<void(RunMetrics&)>& edit = {}, int count = run_count) {
  StrategyResult result = make_multi_job_result(name, std::vector(count, latencies));
  result.terms.deadline = Seconds{1000};
  for (RunResult& run_settings : result.runs) {
    if (edit) edit(run_settings.actual);
  }
  return result;
}

StrategyResult make_dropping_result(const std::string& name, double time, Fraction dropped,
                                    int count = run_count) {
  return make_result(name, {time}, [&](RunMetrics& run_settings) { run_settings.dropped = dropped; }, count);
}

StrategyResult make_lossy_stream(const std::string& name, double lag, double lost_records) {
  return make_result(name, {100}, [&](RunMetrics& run_settings) {
    run_settings.stream.emplace();
    run_settings.stream->visible_lag = Seconds{lag};
    run_settings.stream->lost_records = lost_records;
  });
}

/// The first result is that of the current settings. Each other changes one key, unless `change_counts` is
/// given.
TopCandidates choose_setting(const std::vector<StrategyResult>& results, const Goal& goal = {},
                             std::vector<std::size_t> change_counts = {}) {
  StudyResults study_results;
  change_counts.resize(results.size(), 1);
  SettingCandidates settings{.current = Candidate{}};
  for (std::size_t point = 0; point < results.size(); ++point) {
    study_results.points.push_back({point, {results[point]}});
    settings.change_counts[{point, 0}] = change_counts[point];
  }
  const Scenario scenario = make_jobs_scenario({0});
  return faultline::choose_setting(study_results, goal, settings, scenario,
                                   get_shared_tail(results.size() - 1));
}

TEST_CASE("a faster setting that drops input is rejected, and the fastest correct one wins") {
  const TopCandidates top =
      choose_setting({make_dropping_result("", 100, 0), make_dropping_result("", 50, 0.15),
                      make_dropping_result("", 90, 0)});
  CHECK(top.best.point == 2);
  CHECK(top.is_significant);
  REQUIRE(top.rejected.size() == 1);
  CHECK(top.rejected[0].has_gain);
  CHECK(top.rejected[0].regressions.at(0).loss == Loss::dropped_input);
  CHECK(top.rejected[0].regressions.at(0).own_mean == doctest::Approx(0.15));
}

TEST_CASE("only a goal that limits a loss permits it, and only that loss") {
  const std::vector dropping{make_dropping_result("", 100, 0), make_dropping_result("", 50, 0.15)};
  const std::vector failing{make_result("", std::vector<double>(10, 100)),
                            make_result("", {50, 50, 50, 50, 50, 50, 50, 50, 50, infinite_time})};
  const std::vector losing{make_lossy_stream("", 100, 0), make_lossy_stream("", 50, 300)};
  const auto list_winners = [&](GoalText text) {
    const Goal goal = parse_goal(std::move(text));
    return std::vector{choose_setting(dropping, goal).best.point, choose_setting(failing, goal).best.point,
                       choose_setting(losing, goal).best.point};
  };
  const auto list_winners_with = [&](const std::string& text) { return list_winners({{}, {}, {text}}); };
  using Points = std::vector<std::size_t>;
  for (const char* unrelated : {"job_latency_s<=75s", "deadline_share>=50%", "dropped_share>=0",
                                "lost_records>=0", "job_success_share<=100%", "dropped_share<=10%",
                                "job_success_share>=95%", "success_share>=80%", "lost_records<=200"}) {
    CAPTURE(unrelated);
    CHECK(list_winners_with(unrelated) == Points{0, 0, 0});
  }
  CHECK(list_winners({"job_latency_s.p50", {}, {}}) == Points{0, 0, 0});
  CHECK(list_winners({{}, "deadline_share", {}}) == Points{0, 0, 0});
  CHECK(list_winners_with("dropped_share<=20%") == Points{1, 0, 0});
  CHECK(list_winners_with("job_success_share>=85%") == Points{0, 1, 0});
  CHECK(list_winners_with("jobs_failed<=1") == Points{0, 1, 0});
  CHECK(list_winners_with("lost_records<=400") == Points{0, 0, 1});
}

TEST_CASE("permitting lost records permits the failure that they cause") {
  StrategyResult lossy = make_lossy_stream("", 50, 300);
  for (RunResult& run_settings : lossy.runs) {
    run_settings.actual.outcome = JobOutcome::failed;
    run_settings.actual.latencies = {never};
    run_settings.actual.stream->ran_to_end = true;
  }
  const std::vector results{make_lossy_stream("", 100, 0), lossy};
  CHECK(choose_setting(results, parse_goal({{}, {}, {"lost_records<=400"}})).best.point == 1);
  CHECK(choose_setting(results, parse_goal({{}, {}, {"job_success_share>=0"}})).best.point == 0);

  for (RunResult& run_settings : lossy.runs) run_settings.actual.stream->ran_to_end = false;
  const std::vector with_early_end{make_lossy_stream("", 100, 0), lossy};
  CHECK(choose_setting(with_early_end, parse_goal({{}, {}, {"lost_records<=400"}})).best.point == 0);
}

TEST_CASE("fewer failed jobs do not offset dropped input") {
  const TopCandidates top =
      choose_setting({make_result("", {infinite_time}), make_dropping_result("", 50, 0.03)});
  CHECK(top.best.point == 0);
  CHECK(top.rejected.at(0).has_gain);
}

TEST_CASE("a setting that fails in different runs needs evidence that its failure rate is not higher") {
  const auto make_failing = [](double time, const std::vector<int>& failed_runs) {
    std::vector<double> times(run_count, time);
    for (const int run_settings : failed_runs) times[run_settings] = infinite_time;
    return make_timed_result("", times);
  };
  CHECK(choose_setting({make_failing(100, {0, 1, 2}), make_failing(50, {3, 4})}).best.point == 0);
  CHECK(choose_setting({make_failing(100, {0, 1, 2}), make_failing(50, {1, 2})}).best.point == 1);
}

TEST_CASE("among 30 equal settings, a sweep names a winner in at most 5% of trials") {
  Random random{11};
  int winner_count = 0;
  int leader_change_count = 0;
  constexpr int trial_count = 100;
  for (int trial = 0; trial < trial_count; ++trial) {
    std::vector<StrategyResult> results;
    for (int point = 0; point < 30; ++point) {
      std::vector<double> times(8);
      for (double& time : times) time = 10 + random.draw_fraction() + random.draw_fraction();
      results.push_back(make_timed_result("", times));
    }
    const TopCandidates top = choose_setting(results);
    winner_count += top.is_significant ? 1 : 0;
    leader_change_count += top.leader.point > 0 ? 1 : 0;
    CHECK(top.is_significant == (top.best.point > 0));
  }
  CHECK(leader_change_count > 80);  // 29 of 30 by chance
  CHECK(winner_count <= 5);
}

TEST_CASE("of tied winners, the one that changes the fewest keys is chosen") {
  const std::vector results{make_timed_result("", {100, 100, 100, 100}),
                            make_timed_result("", {50, 52, 50, 51}), make_timed_result("", {51, 51, 52, 50})};
  CHECK(choose_setting(results, {}, {0, 1, 1}).best.point == 1);
  CHECK(choose_setting(results, {}, {0, 2, 1}).best.point == 2);
}

TEST_CASE("a strategy does not win by dropping input or losing records") {
  CHECK(describe_verdict(
            std::vector{make_dropping_result("fast", 50, 0.15), make_dropping_result("whole", 100, 0)}) ==
        "whole wins by losing less data: it finishes 50 s (100%) later than fast. fast drops 15% of the "
        "input, against 0% for "
        "whole.");
  const std::vector streams{make_lossy_stream("fast", 5, 300), make_lossy_stream("whole", 60, 0)};
  CHECK(find_deciding_comparison(streams).leader->name == "whole");
  CHECK(describe_verdict(streams) ==
        match_substring("fast loses 300 records in an average run, against 0 for whole"));

  std::vector<double> times(run_count, 100);
  times[0] = infinite_time;
  const std::vector trade_off{make_dropping_result("fast", 50, 0.15), make_timed_result("strict", times)};
  CHECK(find_deciding_comparison(trade_off).leader->name == "strict");
  CHECK_FALSE(find_deciding_comparison(trade_off).is_decided());
  CHECK(describe_verdict(trade_off) == match_substring("There is no winner"));
}

TEST_CASE("a search compares with current settings that are outside its values") {
  // Lower indices are faster; indices below 3 drop input.
  const auto run_settings = [](std::span<const Setting> settings, int count) {
    std::vector<StrategyResult> results;
    for (const Setting& setting : settings) {
      const int value_index = setting[0] == unchanged_index ? 9 : setting[0];
      results.push_back(make_dropping_result("", 100 + value_index, value_index < 3 ? 0.1 : 0, count));
    }
    return results;
  };
  const auto search_first_values = [&](int size) {
    const std::vector<Dimension> space{{.values = std::vector<std::string>(size), .is_ordered = true}};
    return search_settings(space, {.goal = {}, .runs = 12},
                           {[](const Setting&) { return true; }, run_settings})
        .value();
  };
  CHECK(search_first_values(6).best == Setting{3});
  const SearchResult all_rejected = search_first_values(3);
  CHECK(all_rejected.best == Setting{unchanged_index});
  REQUIRE(all_rejected.rejected.size() == 3);
  CHECK(all_rejected.rejected[0].setting == Setting{0});
}

}  // namespace
}  // namespace faultline
