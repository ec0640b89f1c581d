#include <doctest/doctest.h>

#include "analysis/experiment/goal.hpp"
#include "analysis/export/writers.hpp"
#include "analysis/report/advice.hpp"
#include "analysis/report/sections.hpp"
#include "tests/analysis/synthetic_results.hpp"
#include "tests/support/contains.hpp"

namespace faultline {
namespace {

StrategyResult make_stream_result(const std::string& name, const StreamRunMetrics& stream) {
  StrategyResult result = make_timed_result(name, {100, 100});
  for (RunResult& run : result.runs) run.actual.stream = stream;
  return result;
}

StreamRunMetrics make_lag_metrics(Seconds visible, std::optional<Fraction> availability) {
  return {.max_lag = 1_s, .visible_lag = visible, .availability = availability, .catch_ups = {}};
}

TEST_CASE("availability counts the time above the objective, including skipped cycles") {
  // Every 10 s the visible lag rises from 0 to 10 s. Events inside the repeated range are not counted.
  EventLog log;
  log.entries = {
      {0_s, event::LagSampled{0_s, 0_s}},     {10_s, event::LagSampled{1_s, 10_s}},
      {10_s, event::LagSampled{0_s, 0_s}},    {11_s, event::LagSampled{0_s, 9_s}},
      {90_s, event::LagRepeated{10_s, 10_s}}, {90_s, event::LagSampled{0_s, 0_s}},
      {100_s, event::LagSampled{0_s, 4_s}},   {100_s, event::JobEnded{{}, JobOutcome::succeeded, ""}}};
  const StreamRunMetrics metrics = compute_stream_metrics(log, {100_s, {1}, 6_s});
  CHECK(metrics.availability.value() == doctest::Approx(1 - 9 * 4 / 100.0));
  CHECK(metrics.visible_lag == 10_s);
  CHECK(metrics.max_lag == 1_s);
  CHECK_FALSE(compute_stream_metrics(log, {100_s, {1}, {}}).availability);
}

TEST_CASE("streams rank by availability, then by visible lag") {
  CHECK(describe_verdict(std::vector{make_stream_result("fresh", make_lag_metrics(10_s, 0.9)),
                                     make_stream_result("steady", make_lag_metrics(50_s, 0.99))}) ==
        "steady wins: it meets the objective 99% of the time, against 90% for fresh.");
  StreamRunMetrics duplicating = make_lag_metrics(10_s, 1);
  duplicating.duplicate_records = 5;
  CHECK(describe_verdict(std::vector{make_stream_result("steady", make_lag_metrics(50_s, 1)),
                                     make_stream_result("fresh", duplicating)}) ==
        "fresh wins: it has 40 s less visible lag than steady, though it duplicates records.");
}

/// The cluster has 1,000 core-seconds.
StrategyResult make_protected_result(Seconds visible_lag, double protection_core_s,
                                     Fraction availability = 1) {
  StrategyResult result = make_stream_result("", make_lag_metrics(visible_lag, availability));
  for (RunResult& run : result.runs) {
    run.actual.core_time.cluster_total = Work{1000};
    run.actual.core_time.protection = Work{protection_core_s};
  }
  return result;
}

TEST_CASE("protection time decides a stream's ranking only if the gain in lag is negligible") {
  ScenarioFile file;
  file.scenario.workload.stream = Stream{100_s, {1}, 60_s};
  const Goal goal = make_goal(file);
  const StrategyResult frequent = make_protected_result(1_s, 120);
  const StrategyResult infrequent = make_protected_result(3.5_s, 20);
  CHECK(compute_advantage(infrequent, frequent, goal).is_significant());
  CHECK_FALSE(compute_advantage(frequent, infrequent, goal).is_better);
  // The thresholds are 5% of 60 s and 1% of 1,000 core-seconds.
  CHECK(compute_advantage(frequent, make_protected_result(4.5_s, 20), goal).is_better);
  CHECK(compute_advantage(frequent, make_protected_result(3.5_s, 111), goal).is_better);
  CHECK(compute_advantage(frequent, make_protected_result(3.5_s, 20, 0.99), goal).is_better);

  // The reported gain is in lag, and the saved core time is reported separately.
  Goal lag_goal = goal;
  lag_goal.objective = &get_field("visible_lag_s.mean");
  CHECK(compute_advantage(frequent, infrequent, lag_goal).is_better);
  CHECK(estimate_gain(infrequent, frequent, lag_goal, file.scenario).value().value == doctest::Approx(-2.5));
  CHECK(estimate_gain(infrequent, frequent, goal, file.scenario).value().value == 0);
  CHECK(describe_protection_saving(infrequent, frequent) ==
        " Protection takes 2% of the cluster's core time, against 12% now.");
  CHECK(describe_protection_saving(frequent, infrequent) == "");
}

TEST_CASE("an infinite catch-up time is distinguished from no catch-up") {
  StreamRunMetrics lagging = make_lag_metrics(10_s, {});
  Scenario scenario;
  scenario.workload.stream = Stream{100_s, {1}, {}};
  const auto format_lag_table = [&] {
    return to_text(
        {{}, {make_result_tables(scenario, std::vector{make_stream_result("a", lagging)}).front()}});
  };
  CHECK(format_lag_table().find("never\n") == std::string::npos);
  lagging.catch_ups = {never};
  CHECK(format_lag_table() == match_substring("never\n"));
}

}  // namespace
}  // namespace faultline
