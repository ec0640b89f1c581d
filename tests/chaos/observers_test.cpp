// Each invariant check accepts a valid run, and reports a violation when the observation is mutated.

#include "tests/chaos/harness/observers.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "analysis/execution/child_process.hpp"
#include "models/runtime/engine.hpp"
#include "tests/chaos/harness/relations.hpp"
#include "tests/chaos/harness/scenario_check.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/simulation.hpp"

namespace faultline::chaos {
namespace {

/// Two nodes with a slot each run four tasks, which each write at 50 MB/s. r0n1 is down from 15 s to 16 s.
constexpr std::string_view job_with_a_crash = R"({
  "cluster": {"nodes_per_rack": 2, "node": {"cores": 1, "nic": "100MB/s"}, "storage": {"kind": "external"}},
  "workload": {"stages": [{"tasks": 4, "task_time": "10s", "output": "2GB"}]},
  "faults": [{"kind": "crash", "target": "r0n1", "at": "15s", "duration": "1s"}],
  "strategies": {"spark": {"engine": "spark", "overheads": "none"}}, "horizon": "1h"})";

constexpr std::string_view stream_with_a_crash = R"({
  "cluster": {"nodes_per_rack": 2},
  "workload": {"duration": "5min", "stages": [{"tasks": 2, "rate": "100/s", "record_time": "1ms"}]},
  "faults": [{"kind": "kill", "target": "r0n0", "at": "15s", "duration": "1s"}],
  "strategies": {"flink": {"engine": "flink", "config": {"execution.checkpointing.interval": "10s"}}}})";

using Mutation = std::function<void(RunObservation&)>;

void check_violation(InvariantViolation (*check)(const RunObservation&), const char* expected,
                     const Mutation& mutate, std::string_view text = job_with_a_crash) {
  const std::string violation = call_in_child([&] {
    const Scenario scenario = parse_test_scenario(text);
    ResourceSolver solver{scenario.cluster};
    RunObservation observation = collect_observation(solver, scenario, FaultSelection::on);
    if (check(observation)) return std::string{"it fails the honest run"};
    mutate(observation);
    return check(observation).value_or("none");
  });
  CAPTURE(violation);
  CHECK(violation == match_substring(expected));
}

template <class Kind>
Kind& find_last_event(RunObservation& observation) {
  const auto is_kind = [](const EventLog::Entry& entry) { return std::holds_alternative<Kind>(entry.event); };
  return std::get<Kind>(
      std::find_if(observation.event_log.entries.rbegin(), observation.event_log.entries.rend(), is_kind)
          ->event);
}

Mutation make_event_appender(const Event& appended) {
  return [=](RunObservation& observation) {
    observation.event_log.entries.push_back({observation.event_log.end, appended});
  };
}

/// Scales the first flow's demand on `port` by `factor`.
Mutation make_demand_scaler(Port port, double factor) {
  return [=](RunObservation& observation) {
    for (RunObservation::Demand& demand :
         observation.flows.at(observation.intervals.front().flow_index).demands)
      demand.amount *= demand.route.port == port ? factor : 1;
  };
}

RunObservation::ProgressInterval& find_interrupted_interval(RunObservation& observation) {
  return *std::ranges::find_if(observation.intervals, [&](const RunObservation::ProgressInterval& interval) {
    return interval.until == 15_s && observation.flows[interval.flow_index].count_threads(NodeId{1}) > 0;
  });
}

TEST_CASE("the accounting check detects unaccounted, unmetered and negative work") {
  check_violation(check_accounting, "45 were metered and 46 settled",
                  make_event_appender(event::WorkAccounted{JobId{0}, WorkOutcome::lost, {Work{1}, {}}}));
  check_violation(check_accounting, "did 55 core-seconds", make_demand_scaler(Port::cores, 2));
  check_violation(check_accounting, "were settled",
                  make_event_appender(event::WorkAccounted{JobId{0}, WorkOutcome::lost, {{}, Bytes{-9}}}));
}

TEST_CASE("the result check detects work and records that are counted twice or never") {
  check_violation(check_results, "50 core-seconds reached",
                  make_event_appender(event::WorkAccounted{JobId{0}, WorkOutcome::useful, {Work{10}, {}}}));
  check_violation(check_results, "and not 40", [](RunObservation& observation) {
    find_last_event<event::WorkAccounted>(observation).outcome = WorkOutcome::lost;
  });
  check_violation(check_results, "seen twice", make_event_appender(event::RecordErrorsCounted{1, 0, 0}),
                  stream_with_a_crash);
  check_violation(check_results, "were lost", make_event_appender(event::RecordErrorsCounted{0, 1, 0}),
                  stream_with_a_crash);
  check_violation(check_results, "applied twice", make_event_appender(event::RecordErrorsCounted{0, 0, 1}),
                  stream_with_a_crash);
}

TEST_CASE("the metrics check detects out-of-order events and invalid values") {
  check_violation(check_metrics, "back in time",
                  [](RunObservation& observation) { observation.event_log.entries.back().time = 1_s; });
  check_violation(check_metrics, "detection time is -", [](RunObservation& observation) {
    find_last_event<event::FaultDetected>(observation).since = 3600_s;
  });
}

TEST_CASE("the dead-host and dead-work checks detect work during a crash, or resumed after it") {
  check_violation(
      check_dead_hosts, "r0n1 computed while it was out, at 15 s",
      [](RunObservation& observation) { find_interrupted_interval(observation).until = 15.001_s; });
  check_violation(check_dead_hosts, "r0n1 moved bytes", [](RunObservation& observation) {
    observation.flows.push_back({{}, {}, 0, {{{NodeId{1}, Port::nic_out}, 1}}});
    observation.intervals.push_back({observation.flows.size() - 1, 15.5_s, 15.6_s, 1});
  });
  check_violation(check_dead_hosts, "across a partition", [](RunObservation& observation) {
    observation.epochs.front().partitioned_pairs = {{NodeId{0}, NodeId{1}}, {NodeId{1}, NodeId{0}}};
    observation.flows.front().endpoints = {{NodeId{0}}, {NodeId{1}}};
  });
  check_violation(check_dead_work, "had died on r0n1 went on at 16 s", [](RunObservation& observation) {
    const RunObservation::ProgressInterval before = find_interrupted_interval(observation);
    observation.intervals = {before, {before.flow_index, 16_s, 21_s, 0.5}};
  });
}

TEST_CASE("the bandwidth check detects a link, a thread and a slowed node that exceed their rate") {
  check_violation(check_bandwidth, "none", make_demand_scaler(Port::nic_out, 2));
  check_violation(check_bandwidth, "beat its rate", make_demand_scaler(Port::nic_out, 2.001));
  check_violation(check_bandwidth, "beat its core", make_demand_scaler(Port::cores, 1.001));
  check_violation(check_bandwidth, "beat its rate", [](RunObservation& observation) {
    observation.epochs.front().hosts[NodeId{0}].network_factor = 0.4;
  });
  // Each of the two intervals alone is within the rate.
  check_violation(check_bandwidth, "beat its rate", [](RunObservation& observation) {
    observation.intervals.push_back(observation.intervals.front());
  });
}

TEST_CASE("the slot check detects a slot that is used twice, and a job on too many nodes") {
  check_violation(check_slots, "used 2 of its 1 slots", [](RunObservation& observation) {
    observation.intervals.push_back(observation.intervals.front());
  });
  check_violation(check_slots, "ran on over 1 nodes", [](RunObservation& observation) {
    static Scenario limited = *observation.scenario;
    limited.workload.jobs.front().nodes = 1;
    observation.scenario = &limited;
  });
}

TEST_CASE("the job-end check detects a second end, a missing cause and a false cause") {
  const auto make_end_setter = [](JobOutcome outcome, const char* cause) {
    return [=](RunObservation& observation) {
      find_last_event<event::JobEnded>(observation) = {JobId{0}, outcome, cause};
    };
  };
  check_violation(check_job_ends, "ended 2 times",
                  make_event_appender(event::JobEnded{JobId{0}, JobOutcome::succeeded, ""}));
  check_violation(check_job_ends, "with the cause ''", make_end_setter(JobOutcome::failed, ""));
  for (const char* cause : {"the master is down", "waiting for free slots", "still running", "who knows"})
    check_violation(check_job_ends, "no true cause", make_end_setter(JobOutcome::stuck, cause));
}

TEST_CASE("each metamorphic relation detects a result that depends on an irrelevant input") {
  const Scenario scenario = parse_test_scenario(job_with_a_crash);
  const auto make_leaky_reference = [&](const std::function<bool(const Scenario&)>& leaks) {
    ReferenceRun reference{job_with_a_crash, &scenario, {}};
    reference.result.actual = compute_run_metrics(simulate_scenario(scenario), scenario);
    reference.result.baseline =
        compute_run_metrics(simulate_scenario(scenario, {}, {}, FaultSelection::off), scenario);
    reference.options.simulator = [=](ResourceSolver& solver, const Scenario& changed,
                                      const Strategy& strategy, RunId run, FaultSelection faults) {
      return get_test_engines().simulate_run(solver, changed, strategy, run,
                                             leaks(changed) ? FaultSelection::off : faults);
    };
    return reference;
  };
  for (const MetamorphicRelation& relation : relations)
    CHECK_FALSE(relation.check(make_leaky_reference([](const Scenario&) { return false; })));
  CHECK(check_same_seed(make_leaky_reference([](const Scenario&) { return true; })));
  CHECK(check_added_strategy(
      make_leaky_reference([](const Scenario& changed) { return changed.strategies.size() > 1; })));
  CHECK(check_late_fault(
      make_leaky_reference([](const Scenario& changed) { return changed.faults.size() > 1; })));
}

TEST_CASE("an engine abort is reported as a violation, and does not end the campaign") {
  const std::string violation = call_in_child([] {
    const EngineType engine{
        {.name = "broken",
         .summary = "",
         .parameters = {},
         .check_settings = {},
         .make_default_strategy = {}},
        [](World&, FileSystem&, JobListener&, const Settings&) -> std::unique_ptr<Engine> { std::abort(); }};
    get_test_engines() = EngineRegistry{{&engine, 1}};
    return check_scenario(
               R"({"cluster": {"nodes_per_rack": 1}, "workload": {"stages": [{"task_time": ["1s"]}]},
                            "strategies": {"it": {"engine": "broken"}}})")
        .violations.at(0);
  });
  CHECK(violation == match_substring("breakdown: the process ended on signal 6"));
}

}  // namespace
}  // namespace faultline::chaos
