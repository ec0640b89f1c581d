// Seeded topologies under seeded faults, all of which are repaired.

#include <format>

#include "tests/models/storm/storm_fixture.hpp"

namespace faultline::storm {
namespace {

std::string pick_choice(Random& random, const std::vector<std::string>& choices) {
  return choices[random.draw_index(choices.size())];
}

ScenarioFixture make_random_topology(Random& random) {
  const auto tasks = 1 + random.draw_index(7);
  ScenarioFixture fixture{
      .engine = "storm",
      .stages = std::format(
          R"({{"name": "s0", "tasks": {}, "rate": "500/s", "record_size": "{}", "record_time": "{}", "selectivity": {}, "skew": {}}})",
          tasks, pick_choice(random, {"0B", "100B", "20kB"}), pick_choice(random, {"0s", "100us"}),
          pick_choice(random, {"0.3", "1", "2.5"}), tasks > 1 ? pick_choice(random, {"1", "1.5"}) : "1")};
  for (std::size_t stage = 1, stages = 1 + random.draw_index(4); stage < stages; ++stage) {
    fixture.stages += std::format(
        R"(, {{"name": "s{}", "tasks": {}, "record_time": "{}", "selectivity": {}, "state": "1MB", "from": [{{"stage": "s{}", "exchange": "{}"}}]}})",
        stage, tasks, pick_choice(random, {"0s", "20us", "100us"}), pick_choice(random, {"0.5", "1"}),
        random.draw_index(stage),
        pick_choice(random, {"all-to-all", "all-to-all", "forward", stage == 1 ? "broadcast" : "forward"}));
  }
  fixture.faults = make_fault("kill", "150s", "1s", "r0n0");
  for (std::size_t fault = random.draw_index(6); fault > 0; --fault) {
    const std::string kind = pick_choice(random, {"crash", "kill", "hang", "partition", "slow", "flaky"});
    const std::string target = kind == "flaky"
                                   ? "r0n2"
                                   : pick_choice(random, {"r0n0", "r0n1", "r0n2", "r0n3", "r0n1", "source",
                                                          "sink", kind == "slow" ? "r0n0" : "master"});
    fixture.faults += ", " + make_fault(kind, std::format("{}s", 100 + random.draw_index(300)),
                                        pick_choice(random, {"2s", "25s", "70s", "200s"}), target,
                                        kind == "slow"    ? R"("factor": 0.05)"
                                        : kind == "flaky" ? R"("probability": 0.5)"
                                                          : "");
  }
  return fixture.add_settings({"workload.duration=500s", "topology.executor.receive.buffer.size=256",
                               "cluster.spares=" + pick_choice(random, {"0", "1"}),
                               "topology.workers=" + pick_choice(random, {"1", "3", "4", "9"}),
                               "topology.message.timeout.secs=" + pick_choice(random, {"10", "30"}),
                               "topology.max.spout.pending=" + pick_choice(random, {"0", "50", "2000"}),
                               "storm.worker.launch.overhead=" + pick_choice(random, {"0s", "10s"}),
                               "supervisor.slots.ports=" + pick_choice(random, {"6700", "6700,6701,6702"})});
}

TEST_CASE("with ackers no record is lost; without ackers no record is duplicated") {
  int duplicating = 0;
  int losing = 0;
  for (int seed = 0; seed < 100; ++seed) {
    Random random{static_cast<std::uint64_t>(seed)};
    const ScenarioFixture fixture = make_random_topology(random);
    INFO("seed ", seed, ": ", fixture.stages, " under ", fixture.faults);
    double work = 0;
    const Scenario scenario = fixture.make_scenario();
    for (const Stage& stage : scenario.workload.jobs.front().stages)
      work += std::get<Distribution>(stage.task_time).mean.value() * stage.tasks;

    const StreamObservation acked = observe_run(fixture);
    REQUIRE(get_failure_cause(acked.log) == "");
    CHECK(sum_usage(acked.log, WorkOutcome::useful).work.value() == doctest::Approx(work).epsilon(1e-5));
    const EventLog fault_free = simulate_scenario(scenario, {}, {}, FaultSelection::off);
    CHECK(sum_usage(acked.log, WorkOutcome::useful).bytes.value() ==
          doctest::Approx(sum_usage(fault_free, WorkOutcome::useful).bytes.value()).epsilon(1e-5));
    CHECK(acked.lost == 0);
    CHECK(acked.visible_lag <= acked.max_lag + 1e-6);
    duplicating += acked.duplicates > 0 ? 1 : 0;

    const StreamObservation unacked = observe_run(fixture.add_settings({"topology.acker.executors=0"}));
    REQUIRE(get_failure_cause(unacked.log) == "");
    CHECK(unacked.duplicates == 0);
    CHECK(get_lost_work(unacked.log) == 0);
    CHECK(sum_usage(unacked.log, WorkOutcome::useful).work.value() <= work * (1 + 1e-6));
    losing += unacked.lost > 0 ? 1 : 0;
  }
  CHECK(duplicating > 80);
  CHECK(losing > 20);
}

}  // namespace
}  // namespace faultline::storm
