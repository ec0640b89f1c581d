// Supervisors, Nimbus and its scheduler.

#include "models/storm/even_scheduler.hpp"
#include "sim/core/input_error.hpp"
#include "tests/models/storm/storm_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::storm {
namespace {

/// Matches a time within one Nimbus round after `time`.
Near match_next_round(double time) { return {time + 0.05, 0.06}; }

double get_detection_time(const EventLog& log) {
  return get_events<event::FaultDetected>(log).at(0).time.value();
}
double get_expiry_time(const EventLog& log) { return get_events<event::WorkerLost>(log).at(0).time.value(); }

/// The number of cores that `node` used at the end of the run.
double get_final_load(const EventLog& log, int node) {
  double cores = 0;
  for (const auto& computed : get_events<event::WorkComputed>(log)) {
    if (computed.node == NodeId{node} && computed.time == log.end)
      cores += to_core_time(computed.work) / (computed.time - computed.since);
  }
  return cores;
}

TEST_CASE("slots are selected round-robin over nodes, and uneven workers are shut down") {
  const auto make_pool = [](const IdVector<NodeId, int>& capacities) {
    SlotPool pool;
    for (const NodeId node : capacities.get_ids()) {
      pool.add_worker(node, capacities[node]);
      pool.set_usable(node, true);
    }
    return pool;
  };
  CHECK(select_slots(make_pool({2, 0, 3}), 4) == std::vector{NodeId{2}, NodeId{0}, NodeId{2}, NodeId{0}});
  CHECK(select_slots(make_pool({1, 0}), 4).size() == 1);
  // Ten executors on three workers are 4, 3 and 3.
  CHECK(find_uneven_workers({3, 2, 3, 3}, 10, 3) == std::vector{false, true, false, true});
}

TEST_CASE("a supervisor relaunches a worker that exits, without Nimbus") {
  const std::string faults =
      make_fault("kill", "200s", "2s") + ", " + make_fault("crash", "100s", "", "master");
  const StreamObservation observed =
      observe_run(make_storm_fixture()
                      .add_settings({"topology.acker.executors=0", "storm.worker.launch.overhead=7s"})
                      .inject_faults(faults));
  CHECK(get_detection_time(observed.log) == Near{202});
  CHECK(observed.lost == Near{9 * 150, 1});
  CHECK(sum_counter(observed.log, Counter::restarts) == 1);
  CHECK(get_worst_outcome(observed.log) == JobOutcome::succeeded);
}

TEST_CASE("a supervisor kills a worker that is frozen past its timeout, and its state is lost") {
  const ScenarioFixture fixture =
      make_storm_fixture(R"("state": "4GB")").add_settings({"nimbus.task.timeout.secs=100"});
  const EventLog log = fixture.inject_faults(make_fault("hang", "200s", "31s")).run();
  CHECK(get_detection_time(log) == Near{230});
  CHECK(get_events<event::DeploymentStarted>(log).back().time.value() == Near{236});
  CHECK(sum_usage(log, WorkOutcome::lost).bytes > Bytes{1e9});
  CHECK(sum_counter(fixture.inject_faults(make_fault("hang", "200s", "29s")).run(), Counter::restarts) == 0);
}

TEST_CASE("from Storm 2.8.5 on, Nimbus does not time out a frozen worker before its supervisor does") {
  const ScenarioFixture fixture = make_storm_fixture().add_settings({"nimbus.task.timeout.secs=10"});
  const ScenarioFixture paused = fixture.inject_faults(make_fault("hang", "200s", "25s"));
  CHECK(sum_counter(paused.run(), Counter::restarts) == 0);
  CHECK(get_expiry_time(paused.add_settings({R"(storm.version="2.8.4")"}).run()) == match_next_round(210));
  // The supervisor's timeout, and its wait of 3 s before it force-kills the worker.
  CHECK(get_expiry_time(fixture.inject_faults(make_fault("hang", "200s")).run()) == match_next_round(233));
}

TEST_CASE("after a reboot, a supervisor relaunches its worker only when the last heartbeat has timed out") {
  const EventLog log = make_storm_fixture()
                           .add_settings({"nimbus.task.timeout.secs=20"})
                           .inject_faults(make_fault("crash", "200s", "10s"))
                           .run();
  CHECK(get_events<event::DeploymentStarted>(log).back().time.value() == Near{230});
  CHECK(get_events<event::WorkerLost>(log).empty());
}

TEST_CASE("a frozen worker that both its supervisor and Nimbus expire is one false expiry") {
  CHECK(sum_counter(make_storm_fixture()
                        .add_settings({"nimbus.task.timeout.secs=31"})
                        .inject_faults(make_fault("hang", "200s", "100s"))
                        .run(),
                    Counter::false_expiries) == 1);
}

TEST_CASE("worker resumption is recorded even if the tuples need no compute") {
  ScenarioFixture fixture = make_storm_fixture().inject_faults(make_fault("kill", "200s", "2s"));
  fixture.stages =
      R"({"name": "events", "tasks": 4, "rate": "800/s"}, {"name": "count", "tasks": 4, "from": ["events"]})";
  const EventLog log = fixture.run();
  CHECK(sum_counter(log, Counter::restarts) == 1);
  CHECK(get_events<event::DataTransferred>(log).back().time > 900_s);
}

TEST_CASE("after an outage of every node, the blacklist colocates all workers on one node") {
  const EventLog log = make_storm_fixture()
                           .add_settings({"workload.duration=1h", "horizon=4000s"})
                           .inject_faults(make_fault("crash", "200s", "60s", "r0"))
                           .run();
  CHECK(get_failure_cause(log) == match_substring("its 4 workers are on only 1 of the 4 nodes"));
}

TEST_CASE("Nimbus reassigns a dead node's worker, with no launch grace period for an initial worker") {
  const EventLog log = make_storm_fixture().inject_faults(make_fault("crash", "200s", "100s")).run();
  CHECK(get_expiry_time(log) == match_next_round(230));
  CHECK(get_final_load(log, 0) == Near{0.8});
  CHECK(get_final_load(log, 1) == 0);
  CHECK(get_expiry_time(make_storm_fixture().inject_faults(make_fault("crash", "10s")).run()) ==
        match_next_round(40));
  CHECK(get_final_load(make_storm_fixture()
                           .add_settings({"cluster.spares=1"})
                           .inject_faults(make_fault("crash", "200s"))
                           .run(),
                       4) == Near{0.4});
}

TEST_CASE("a worker may be assigned to a dead node whose session has not expired") {
  const ScenarioFixture fixture =
      make_storm_fixture().add_settings({"topology.workers=3", "storm.zookeeper.session.timeout=60000"});
  const EventLog log =
      fixture.inject_faults(make_fault("crash", "200s") + ", " + make_fault("crash", "220s", "", "r0n3"))
          .run();
  CHECK(get_events<event::WorkerLost>(log).at(1).time.value() == Near{350.1, 0.12});
}

TEST_CASE("with too few slots, healthy workers restart to rebalance, and again when a node returns") {
  const EventLog log = make_storm_fixture()
                           .add_settings({"supervisor.slots.ports=6700"})
                           .inject_faults(make_fault("crash", "200s", "100s"))
                           .run();
  CHECK(sum_counter(log, Counter::restarts) == 3 + 4);
  CHECK(sum_counter(log, Counter::faulty_listings) > 0);
  CHECK(get_final_load(log, 1) == Near{0.4});
}

TEST_CASE("an idle node gets a worker only by rebalancing, after it leaves the blacklist") {
  const ScenarioFixture fixture = make_storm_fixture()
                                      .add_settings({"nimbus.even.rebalance.idle.supervisor.enabled=true",
                                                     "blacklist.scheduler.resume.time.secs=500"})
                                      .inject_faults(make_fault("crash", "200s", "100s"));
  const EventLog log = fixture.run();
  // It is missing from 220 s on, and blacklisted in the third round.
  CHECK(get_events<event::DeploymentStarted>(log).back().time.value() == match_next_round(220.2 + 500));
  CHECK(get_final_load(log, 1) == Near{0.4});
  const EventLog tolerant = fixture.add_settings({"blacklist.scheduler.tolerance.count=1000"}).run();
  CHECK(get_events<event::DeploymentStarted>(tolerant).back().time.value() == match_next_round(300));
}

TEST_CASE("nothing is reassigned while Nimbus is down, or while a new one waits for a dead supervisor") {
  const auto make_outage = [](const std::string& kind) {
    return make_storm_fixture().inject_faults(make_fault("crash", "200s") + ", " +
                                              make_fault(kind, "190s", "110s", "master"));
  };
  CHECK(get_expiry_time(make_outage("hang").run()) == match_next_round(300));
  CHECK(get_expiry_time(make_outage("crash").run()) == Near{900.1, 0.12});
  CHECK(get_expiry_time(make_outage("crash")
                            .add_settings({"storm.nimbus.standby=true",
                                           "supervisor.worker.heartbeats.max.timeout.secs=50"})
                            .run()) == Near{260.1, 0.12});
  CHECK(get_failure_cause(
            make_storm_fixture()
                .inject_faults(make_fault("crash", "200s") + ", " + make_fault("crash", "190s", "", "master"))
                .run()) == "waiting for Nimbus");
}

TEST_CASE("Nimbus does not detect a partition between workers") {
  const EventLog log = make_storm_fixture()
                           .inject_faults(make_fault("partition", "200s", "", "r0n1", R"("peers": ["r0n2"])"))
                           .run();
  CHECK(get_failure_cause(log) == match_substring("cannot reach each other"));
  CHECK(get_expiry_time(make_storm_fixture().inject_faults(make_fault("partition", "200s")).run()) ==
        match_next_round(230));
}

TEST_CASE("a task error terminates its worker, and a bad record does so on every replay") {
  const ScenarioFixture fixture = make_storm_fixture().add_settings({"storm.worker.launch.overhead=5s"});
  const EventLog flaky =
      fixture.inject_faults(make_fault("flaky", "200s", "1s", "r0n1", R"("probability": 1)")).run();
  CHECK(sum_counter(flaky, Counter::restarts) == 1);
  CHECK(get_worst_outcome(flaky) == JobOutcome::succeeded);

  const ScenarioFixture bad_record =
      fixture.inject_faults(R"({"kind": "task-error", "stage": "count", "tasks": 1})");
  const EventLog looping = bad_record.run();
  CHECK(get_failure_cause(looping) == match_substring("repeatedly"));
  // 120 launches take 600 s; then the elapsed time grows by 5% plus 5 s per launch, for one day.
  CHECK(sum_counter(looping, Counter::restarts) == Near{120 + 99, 2});
  const StreamObservation untracked = observe_run(bad_record.add_settings({"topology.acker.executors=0"}));
  CHECK(sum_counter(untracked.log, Counter::restarts) == 1);
  CHECK(untracked.lost == Near{5 * 150, 1});
}

TEST_CASE("Storm rejects a bounded job and invalid settings, and warns of settings with no effect") {
  CHECK_THROWS_WITH_AS(ScenarioFixture{.engine = "storm"}.make_scenario(),
                       doctest::Contains("storm runs streams only"), InputError);
  for (const std::string key :
       {"supervisor.slots.ports=4", "worker.heartbeat.frequency.secs=30", "storm.worker.launch.overhead=2min",
        "blacklist.scheduler.tolerance.time.secs=1ms"}) {
    CHECK_THROWS_WITH_AS(make_storm_fixture().add_settings({key}).make_scenario(),
                         doctest::Contains(key.substr(0, key.find('=')).c_str()), InputError);
  }
  CHECK(make_storm_fixture()
            .add_settings({R"(storm.version="2.8")", "nimbus.even.rebalance.idle.supervisor.enabled=true"})
            .format_diagnostics() == match_substring("nimbus.even.rebalance.idle.supervisor.enabled"));
  CHECK(make_storm_fixture().format_diagnostics() ==
        match_substring("stage count: Storm has no checkpoints"));
  CHECK(make_storm_fixture()
            .add_settings({"topology.acker.executors=0", "topology.max.spout.pending=5"})
            .format_diagnostics() == match_substring("no tuple is tracked"));
}

TEST_CASE("a bad record that arrives during a short hang fails its worker afterwards") {
  const ScenarioFixture fixture = make_storm_fixture().add_settings({"storm.worker.launch.overhead=5s"});
  const std::string bad_record = R"({"kind": "task-error", "stage": "count", "tasks": 1})";
  const auto first = get_events<event::FaultInjected>(fixture.inject_faults(bad_record).run()).at(0);
  const std::string node = fixture.make_scenario().cluster.get_host_name(first.host);
  const EventLog log =
      fixture
          .inject_faults(bad_record + "," +
                         make_fault("hang", std::format("{}s", first.time.value() - 1), "2s", node))
          .run();
  const auto faults = get_events<event::FaultInjected>(log);
  CHECK(faults.at(0).kind == FaultKind::hang);
  CHECK(faults.at(1).time.value() == Near{first.time.value() + 1, 0.01});
  CHECK(get_failure_cause(log) == match_substring("repeatedly"));
}

}  // namespace
}  // namespace faultline::storm
