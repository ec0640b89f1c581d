#include <doctest/doctest.h>

#include <cmath>
#include <format>

#include "analysis/metrics/run_metrics.hpp"
#include "analysis/report/timeline.hpp"
#include "analysis/trace/core_time.hpp"
#include "analysis/trace/incidents.hpp"
#include "sim/parser/resolved.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/engines.hpp"
#include "tests/support/records.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

using doctest::Approx;

/// By default, 800 core-seconds in one pipeline on four nodes of two cores, with one spare.
struct AnalyzedRunFixture {
  AnalyzedRunFixture(std::string_view strategy, std::string_view faults, RunId run_id = {},
                     std::string_view nodes = "4")
      : file(parse_scenario(std::format(R"({{
          "cluster": {{"nodes_per_rack": {}, "spares": 1, "node": {{"cores": 2}}, "storage": {{"kind": "external"}}}},
          "workload": {{"stages": [{{"name": "a", "tasks": 8, "task_time": "50s"}},
                                   {{"name": "b", "from": ["a"], "tasks": 8, "task_time": "50s"}}]}},
          "faults": [{}], "strategies": {{"it": {{"overheads": "none", {}}}}}, "horizon": "2h"}})",
                                        nodes, faults, strategy),
                            "test.json", get_engine_catalog())),
        run(file, 0, simulate_scenario(file.scenario, {}, run_id)),
        metrics(compute_run_metrics(run.event_log, file.scenario)) {}

  /// Protection, detection, back-off, restore, down and idle.
  std::vector<long> get_core_time_parts() const {
    const CoreTime& time = metrics.core_time;
    std::vector<long> rounded;
    for (const Work part : {time.protection, time.detection, time.back_off, time.restore, time.down,
                            time.compute_idle_time(metrics.account)})
      rounded.push_back(std::lround(part.value()));
    return rounded;
  }
  double sum_work(WorkCategory category, Span span = {0_s, never}) const {
    double total = 0;
    for (const WorkInterval& interval : run.work.intervals)
      total += interval.category == category
                   ? interval.span.clip_to(span).get_length().value() * interval.cores
                   : 0;
    return total;
  }
  std::string format_incidents() const {
    std::string text;
    for (const Incident& incident : find_incidents(run)) {
      text += std::format("{:.0f} {}\n", incident.time.value(), incident.title);
      for (const auto& [time, sentence] : incident.steps)
        text += std::format("{:.0f} {}\n", time.value(), sentence);
    }
    return text;
  }

  ScenarioFile file;
  AnalyzedRun run;
  RunMetrics metrics;
};

constexpr std::string_view restart_strategy = R"("engine": "olap", "config": {
  "olap.detection.timeout": "20s", "olap.restart.delay": "5s", "olap.deploy.overhead": "3s"})";
constexpr std::string_view checkpoint_strategy = R"("engine": "mpi", "config": {
  "mpi.checkpoint.interval": "30s", "mpi.checkpoint.overhead": "10s", "mpi.detection.timeout": "20s",
  "mpi.restart.delay": "5s", "mpi.restore.overhead": "7s", "mpi.max.attempts": 100})";
constexpr std::string_view rerun_strategy = R"("engine": "mapreduce", "config": {
  "mapred.tasktracker.expiry.interval": "5min", "mapred.map.tasks.speculative.execution": false,
  "mapred.reduce.tasks.speculative.execution": false})";

std::string make_crash_json(int seconds) {
  return std::format(R"({{"kind": "crash", "target": "r0n1", "at": "{}s"}})", seconds);
}

// Work runs from 3 s until the crash at 30 s, which is detected at 50 s. It restarts at 58 s and ends at 158
// s.
TEST_CASE("all core time of a restart is accounted for") {
  const AnalyzedRunFixture fixture{restart_strategy, make_crash_json(30)};
  CHECK(fixture.metrics.core_time.cluster_total.value() == Approx(158 * 10));
  CHECK(fixture.get_core_time_parts() ==
        std::vector<long>{0, 20L * 6, 5L * 8, 3L * 8, 128L * 2, 50L * 2 + 3L * 8});
  CHECK(fixture.sum_work(WorkCategory::lost, {3_s, 30_s}) == Approx(27 * 8));
  CHECK(fixture.sum_work(WorkCategory::redone, {58_s, 85_s}) == Approx(27 * 8));
  CHECK(fixture.sum_work(WorkCategory::useful, {85_s, 158_s}) == Approx(73 * 8));
}

TEST_CASE("an explanation has the rule and its key, the lost work, the case and the resume time") {
  const std::string explanation =
      AnalyzedRunFixture{restart_strategy, make_crash_json(30)}.format_incidents();
  CHECK(explanation.starts_with(
      "30 r0n1 crashed.\n50 Detected: the detection timeout expired (olap.detection.timeout = 20s).\n"));
  CHECK(explanation == match_substring("50 Case: base data and intermediate."));
  CHECK(explanation == match_substring("50 Lost work: 216 core-seconds of compute.\n"));
  CHECK(explanation == match_substring("58 Recomputation started. Total stall time: 20 s waiting "
                                       "for detection, 5 s back-off, 3 s restore.\n"));
  CHECK(explanation.ends_with("85 Recomputation completed.\n"));
}

TEST_CASE("a hung node that a spare replaces is not reported as recovered") {
  const std::string explanation =
      AnalyzedRunFixture{restart_strategy, R"({"kind": "hang", "target": "r0n1", "at": "30s"})"}
          .format_incidents();
  CHECK(explanation == match_substring("50 Its worker was stopped.\n"));
  CHECK_FALSE(explanation.contains("The host recovered"));
}

TEST_CASE("the incident of a fault that fails the job includes the abandoned work") {
  const std::string explanation =
      AnalyzedRunFixture{R"("engine": "olap", "config": {"olap.max.attempts": 1})", make_crash_json(30)}
          .format_incidents();
  CHECK(explanation.starts_with("30 r0n1 crashed.\n"));
  CHECK(explanation == match_substring("60 Lost work: 240 core-seconds of compute.\n"));
}

TEST_CASE("the slot wait is separate from the preceding back-off") {
  // The crash is detected at 50 s and the back-off ends at 55 s, but the nodes recover only at 130 s.
  const std::string outage = R"({"kind": "crash", "target": "r0", "at": "30s", "duration": "100s"})";
  const std::string flink =
      R"("engine": "flink", "config": {"heartbeat.interval": "1ms", "heartbeat.timeout": "20s",
    "restart-strategy.type": "fixed-delay", "restart-strategy.fixed-delay.delay": "5s")";
  const std::string fine_grained =
      R"("engine": "olap", "config": {"olap.recovery": "fine", "olap.checkpoint.interval": "10s",
    "olap.detection.timeout": "20s", "olap.restart.delay": "5s"})";
  for (const std::string& strategy :
       {std::string{restart_strategy}, fine_grained, std::string{checkpoint_strategy}, flink + '}',
        flink + R"(, "jobmanager.scheduler": "Adaptive"})"}) {
    CAPTURE(strategy);
    const std::string explanation = AnalyzedRunFixture{strategy, outage}.format_incidents();
    CHECK(explanation == match_substring(" 5 s back-off, 1 min 15 s waiting for slots"));
  }
  // The spare replaces one of two nodes, so six cores wait for the other.
  const AnalyzedRunFixture one_node_short{
      checkpoint_strategy,
      R"({"kind": "crash", "target": ["r0n1", "r0n2"], "at": "20s", "duration": "100s"})"};
  CHECK(one_node_short.metrics.core_time.back_off.value() == Approx(5 * 6));
  CHECK(one_node_short.metrics.core_time.slot_wait.value() == Approx(75 * 6));
}

TEST_CASE("checkpoint pauses count as protection, and only work after the last checkpoint is lost") {
  CHECK(AnalyzedRunFixture{checkpoint_strategy, ""}.get_core_time_parts() ==
        std::vector<long>{30L * 8, 0, 0, 0, 0, 130L * 2});
  // The checkpoint from 30 s to 40 s completes. Work resumes from it at 77 s and ends at 167 s.
  const AnalyzedRunFixture after{checkpoint_strategy, make_crash_json(45)};
  CHECK(after.get_core_time_parts() ==
        std::vector<long>{30L * 8, 20L * 6, 5L * 8, 7L * 8, 122L * 2, 65L * 2});
  CHECK(after.sum_work(WorkCategory::lost, {40_s, 45_s}) == Approx(5 * 8).epsilon(0.25));
  CHECK(after.sum_work(WorkCategory::lost, {0_s, 37_s}) == 0);
}

TEST_CASE("a crash ends a checkpoint pause, and the remaining wait counts as detection") {
  CHECK(AnalyzedRunFixture{checkpoint_strategy, make_crash_json(35)}.get_core_time_parts() ==
        std::vector<long>{35L * 8, 20L * 6, 5L * 8, 7L * 8, 162L * 2, 55L * 2});
}

TEST_CASE("an undetected hang counts as detection time, and a master outage as down time") {
  const AnalyzedRunFixture hang{restart_strategy,
                                R"({"kind": "hang", "target": "r0n1", "at": "30s", "duration": "10s"})"};
  CHECK(hang.get_core_time_parts() == std::vector<long>{0, 10L * 6, 0, 0, 10L * 2, 113L * 2 + 3L * 8});
  const AnalyzedRunFixture master{
      restart_strategy, R"({"kind": "crash", "target": "master", "at": "0.5s", "duration": "60s"})"};
  CHECK(master.metrics.core_time.down.value() >= 40 * 8);
  CHECK(master.metrics.core_time.detection == Work{});
}

TEST_CASE("MapReduce loses only the crashed node's work, and stalls only after the other tasks end") {
  const AnalyzedRunFixture fixture{rerun_strategy, make_crash_json(30)};
  for (const WorkInterval& interval : fixture.run.work.intervals) {
    if (interval.category == WorkCategory::lost) CHECK(interval.node == NodeId{1});
    if (interval.category == WorkCategory::redone) CHECK(interval.span.from > 300_s);
  }
  CHECK(fixture.sum_work(WorkCategory::redone) == Approx(fixture.metrics.account.lost.work.value()));
  CHECK(fixture.sum_work(WorkCategory::redone) > 40);
  REQUIRE(!fixture.run.stalls.empty());
  const StallInterval& longest = *std::ranges::max_element(
      fixture.run.stalls, {}, [](const StallInterval& entry) { return entry.span.get_length(); });
  CHECK(longest.phase == RecoveryPhase::detection);
  CHECK(longest.span.from > 50_s);
  CHECK(longest.span.to == get_events<event::WorkerLost>(fixture.run.event_log).at(0).time);
  CHECK(fixture.format_incidents() == match_substring("(mapred.tasktracker.expiry.interval = 5min)"));
}

TEST_CASE("under random faults, core time sums to the total, intervals match the ledger, and keys exist") {
  constexpr std::string_view faults = R"(
    {"kind": "crash", "target": "any-node", "every": {"dist": "exponential", "mean": "200s"}, "duration": "40s"},
    {"kind": "kill", "target": "any-node", "every": {"dist": "exponential", "mean": "300s"}, "duration": "20s"},
    {"kind": "hang", "target": "any-node", "every": {"dist": "exponential", "mean": "200s"}, "duration": "70s"},
    {"kind": "partition", "target": "any-node", "every": {"dist": "exponential", "mean": "200s"}, "duration": "90s"},
    {"kind": "slow", "target": "r0n2", "factor": 0.5}, {"kind": "task-error", "probability": 0.01})";
  for (
      const std::string_view strategy : std::initializer_list<std::string_view>{
          restart_strategy, checkpoint_strategy, R"("engine": "mapreduce")", R"("engine": "yarn")",
          R"("engine": "spark")",
          R"("engine": "spark", "config": {"spark.speculation": true, "spark.network.timeout": "30s"})",
          R"("engine": "trino", "config": {"retry-policy": "QUERY"})",
          R"("engine": "trino", "config": {"retry-policy": "TASK"})",
          R"("engine": "olap", "config": {"olap.recovery": "fine", "olap.checkpoint.interval": "10s", "olap.checkpoint.overhead": "1s"})",
          R"("engine": "flink", "config": {"execution.checkpointing.interval": "10s"})",
          R"("engine": "flink", "resubmit": {"delay": "9s"})"}) {
    Work lost;
    for (const RunId run_id : IdRange<RunId>{8}) {
      CAPTURE(strategy);
      CAPTURE(to_index(run_id));
      const AnalyzedRunFixture fixture{strategy, faults, run_id};
      const auto& [useful, discarded, speculative, abandoned] = fixture.metrics.account;
      const CoreTime& time = fixture.metrics.core_time;
      const Work busy = useful.work + discarded.work + speculative.work + abandoned.work + time.protection +
                        time.detection + time.back_off + time.slot_wait + time.restore + time.down;
      CHECK((busy + time.compute_idle_time(fixture.metrics.account)).value() ==
            Approx(fixture.metrics.end.value() * 10));
      CHECK(busy < time.cluster_total);
      CHECK(fixture.sum_work(WorkCategory::useful) + fixture.sum_work(WorkCategory::redone) ==
            Approx(useful.work.value()));
      CHECK(fixture.sum_work(WorkCategory::lost) == Approx(discarded.work.value()));
      CHECK(fixture.sum_work(WorkCategory::speculative) == Approx(speculative.work.value()));
      CHECK(fixture.sum_work(WorkCategory::abandoned) == Approx(abandoned.work.value()));
      const auto check_rules = [&](const auto& rule_events) {
        for (const auto& entry : rule_events) {
          CHECK(entry.rule.description != nullptr);
          if (entry.rule.key != nullptr)
            CHECK(find_key_info(fixture.file, entry.rule.key).parameter != nullptr);
        }
      };
      check_rules(get_events<event::FaultDetected>(fixture.run.event_log));
      check_rules(get_events<event::RuleApplied>(fixture.run.event_log));
      lost += discarded.work;
    }
    CHECK(lost.is_positive());
  }
}

TEST_CASE("a timeline of 4,000 nodes has few rows, with one for the nodes of each fault") {
  const AnalyzedRunFixture fixture{
      restart_strategy,
      make_crash_json(30) + R"(, {"kind": "crash", "target": ["r0n90", "r0n900", "r0n2000"], "at": "90s"})",
      {},
      "4000"};
  const Timeline timeline = draw_timeline({&fixture.run, 1}, 200_s);
  REQUIRE(timeline.rows.size() == 11);
  CHECK(timeline.rows[1] == "r0n1");
  CHECK(timeline.rows[2] == "r0n90 +2 more");
  const Timeline::Panel& panel = timeline.panels.at(0);
  CHECK(panel.markers.at(0).column == 60);
  CHECK(panel.markers.at(1).column == 100);
  CHECK(std::ranges::contains(panel.segments, ColorRole::lost, &Timeline::Segment::color));
}

}  // namespace
}  // namespace faultline
