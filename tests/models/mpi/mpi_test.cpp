// Uses ScenarioFixture's defaults.

#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"
#include "tests/support/contains.hpp"

namespace faultline::pipeline {
namespace {

const ScenarioFixture solver{.engine = "mpi",
                             .stages = R"({"name": "solve", "tasks": 4, "task_time": "100s"})"};
/// Checkpoints from 30 s to 32 s, from 62 s to 64 s, and from 94 s to 96 s.
const ScenarioFixture checkpointed =
    solver.add_settings({"mpi.checkpoint.interval=30s", "mpi.checkpoint.overhead=2s"});
/// Each rank also has 1 GB of state, which takes 10 s to transfer.
const ScenarioFixture large_state = checkpointed.add_settings(
    {"workload.stages.solve.state=4GB", "mpi.checkpoint.state=whole", "cluster.storage.kind=external",
     "cluster.storage.latency=0s", "cluster.storage.per_node_bandwidth=100MB/s"});

EventLog check_mpi(const ScenarioFixture& fixture, double end, double lost) {
  CAPTURE(fixture.faults);
  const EventLog log = fixture.run();
  CHECK(log.affected_by_faults == !fixture.faults.empty());
  CHECK(get_failure_cause(log) == "");
  CHECK(get_end_time(log) == make_approx(end));
  CHECK(get_lost_work(log) == make_approx(lost));
  return log;
}

TEST_CASE("by default the loss of one rank ends the job") {
  const EventLog log =
      solver.inject_faults(make_fault("crash", "40s")).add_settings({"mpi.max.attempts=null"}).run();
  CHECK(get_failure_cause(log) == "aborted: a rank was lost");
  CHECK(get_end_time(log) == make_approx(50));
  CHECK(sum_usage(log, WorkOutcome::abandoned).work.value() == make_approx(160));
}

TEST_CASE("by default a crash is detected after the mean of Open MPI's keepalive timeout") {
  const ScenarioFixture fixture = solver.inject_faults(make_fault("crash", "40s"))
                                      .add_settings({"mpi.max.attempts=null", "mpi.detection.timeout=null"});
  CHECK(get_end_time(fixture.run()) == make_approx(40 + (180 + 480) / 2.0));
}

TEST_CASE("each kind of fault stops all ranks") {
  check_mpi(solver.inject_faults(make_fault("crash", "40s", "12s")), 155, 160);
  check_mpi(solver.inject_faults(make_fault("kill", "40s", "1s")), 145, 160);
  check_mpi(solver.inject_faults(make_fault("hang", "40s", "8s")), 108, 0);
  check_mpi(solver.inject_faults(make_fault("hang", "40s", "12s")), 155, 160);
  check_mpi(solver.inject_faults(make_fault("partition", "40s", "12s", "r0n1", R"("peers": ["r0n2"])")), 155,
            160);
  check_mpi(solver.inject_faults(make_fault("slow", "40s", "", "r0n1", R"("factor": 0.5)")), 160, 0);
  check_mpi(solver.inject_faults(make_fault("kill", "40s", "1s", "master")), 145, 160);
  const EventLog task_error_log = solver.inject_faults(R"({"kind": "task-error", "tasks": 1})")
                                      .add_settings({"mpi.max.attempts=2"})
                                      .run();
  CHECK(get_failure_cause(task_error_log) == "aborted: a task threw an error");
  CHECK(sum_counter(task_error_log, Counter::restarts) == 1);
}

TEST_CASE("a job restarts only when all its ranks have slots") {
  check_mpi(checkpointed.inject_faults(make_fault("crash", "40s", "60s")), 100 + 74, 4 * 8);
  const ScenarioFixture permanent = solver.inject_faults(make_fault("crash", "40s"));
  check_mpi(permanent.add_settings({"cluster.spares=1"}), 155, 160);
  check_mpi(permanent.add_settings({"cluster.node.cores=2"}), 155, 160);
  CHECK(get_failure_cause(permanent.add_settings({"cluster.node.cores=2", "mpi.ranks.per.node=1"}).run()) ==
        "waiting for free slots");
  check_mpi(solver.inject_faults(R"({"kind": "crash", "target": "r0n1", "duration": "20s"})"), 120, 0);
}

TEST_CASE("no checkpoint follows the last work segment") {
  CHECK(sum_counter(check_mpi(checkpointed, 106, 0), Counter::checkpoints) == 3);
  CHECK(sum_counter(check_mpi(checkpointed.add_settings({"mpi.checkpoint.interval=25s"}), 106, 0),
                    Counter::checkpoints) == 3);
  check_mpi(checkpointed.add_settings({"mpi.checkpoint.interval=25s"})
                .inject_faults(make_fault("hang", "40s", "8s")),
            114, 0);
}

TEST_CASE("a checkpoint counts only once it is complete") {
  check_mpi(checkpointed.inject_faults(make_fault("crash", "65s", "1s")), 80 + 42, 4 * 1);
  const EventLog interrupted =
      check_mpi(checkpointed.inject_faults(make_fault("crash", "63s", "1s")), 78 + 74, 4 * 30);
  CHECK(sum_counter(interrupted, Counter::failed_checkpoints) == 1);
}

TEST_CASE("every restart incurs the launch and restore overheads, and a fault during them repeats them") {
  const ScenarioFixture fixture =
      checkpointed.add_settings({"mpi.restore.overhead=7s", "mpi.launch.overhead=1s"});
  check_mpi(fixture.inject_faults(make_fault("kill", "11s", "1s")), 16 + 8 + 106, 40);
  check_mpi(fixture.inject_faults(make_fault("kill", "11s", "1s") + "," + make_fault("kill", "20s", "1s")),
            25 + 8 + 106, 40);
}

TEST_CASE("state is written at the lower of the node and store bandwidths") {
  CHECK(sum_protected_bytes(check_mpi(large_state, 136, 0)) == make_approx(12e9));
  check_mpi(large_state.add_settings({"cluster.storage.bandwidth=200MB/s"}), 166, 0);
  CHECK(sum_protected_bytes(check_mpi(large_state.add_settings({"mpi.checkpoint.state=growing"}),
                                      106 + 3 + 6 + 9, 0)) == make_approx(7.2e9));
  // The second checkpoint ends at 84 s, and reading it takes 10 s.
  check_mpi(large_state.inject_faults(make_fault("kill", "90s", "1s")), 95 + 10 + 52, 4 * 6);
  check_mpi(large_state.inject_faults(make_fault("crash", "80s", "20s", "storage")), 156, 0);
  // The last 4 s of that write take twice as long.
  check_mpi(large_state.inject_faults(
                make_fault("slow", "80s", "8s", "r0n1", R"("factor": 0.4, "resource": "network")")),
            140, 0);
}

TEST_CASE("a checkpoint and its restore pay for their CPU, and the commit for its request") {
  // Copying a rank's 1 GB overlaps the transfer of 10 s.
  check_mpi(large_state.add_settings({"mpi.checkpoint.copy.overhead=4s"}), 136, 0);
  const ScenarioFixture slow_copy = large_state.add_settings({"mpi.checkpoint.copy.overhead=15s"});
  check_mpi(slow_copy, 100 + 3 * 17, 0);
  check_mpi(slow_copy.inject_faults(make_fault("kill", "100s", "1s")), 105 + 15 + 57, 4 * 6);
  check_mpi(large_state.add_settings({"cluster.storage.latency=1s"}), 136 + 3 * 2, 0);
  // The overhead and the copy take 60 s.
  CHECK(large_state
            .add_settings({"mpi.checkpoint.interval=auto", "workload.stages.solve.task_time=10000s",
                           "mpi.checkpoint.copy.overhead=58s"})
            .inject_faults(
                R"({"kind": "crash", "target": "each-node", "every": {"dist": "exponential", "mean": "4h"}})")
            .format_diagnostics() == match_substring("to 617.891s"));
}

TEST_CASE("a resubmitted job resumes from its checkpoint") {
  const ScenarioFixture single_attempt =
      large_state.inject_faults(make_fault("kill", "90s", "1s")).add_settings({"mpi.max.attempts=1"});
  check_mpi(single_attempt.add_settings({"tried:resubmit.delay=30s", "mpi.restore.overhead=3s"}),
            123 + 10 + 52, 4 * 6);
  CHECK(sum_usage(single_attempt.run(), WorkOutcome::abandoned).work.value() == make_approx(4 * 66));
}

TEST_CASE("a job whose checkpoint is lost restarts from zero") {
  const ScenarioFixture fixture =
      checkpointed.add_settings({"workload.stages.solve.state=4GB", "cluster.storage.replicas=1"});
  const EventLog log =
      fixture.inject_faults(make_fault("kill", "70s", "1s") + "," + make_fault("disk", "70s")).run();
  CHECK(get_failure_cause(log) == "");
  // The readers retry for a random 9 to 27 s.
  CHECK(get_end_time(log) - (75 + 5 + 106) == InRange{9, 27});
  CHECK(get_lost_work(log) == make_approx(4 * 66));
}

TEST_CASE("a preemption notice can trigger a checkpoint") {
  const ScenarioFixture fixture =
      solver.inject_faults(make_fault("preempt", "50s", "1s", "r0n1", R"("notice": "10s")"));
  check_mpi(fixture, 165, 200);
  check_mpi(fixture.add_settings({"mpi.checkpoint.on.notice=true"}), 125, 40);
}

TEST_CASE("collectives add latency and transfer time") {
  // 10,000 all-reduces, each of 2 messages over 2 hops.
  const ScenarioFixture fixture = solver.add_settings(
      {"mpi.collective.interval=10ms", "mpi.collective.size=0B", "cluster.latency=100us"});
  check_mpi(fixture, 104, 0);
  check_mpi(fixture.add_settings({"cluster.racks=2", "cluster.nodes_per_rack=2"}), 108, 0);
  // With more data it is 4 messages, which carry 2 x 3/4 of it at 125 MB/s.
  check_mpi(fixture.add_settings({"mpi.collective.size=1MB"}), 108 + 120, 0);
  check_mpi(fixture.add_settings({"mpi.collective.size=1MB", "mpi.collective.efficiency=0.5"}), 108 + 240, 0);
  check_mpi(fixture.add_settings({"mpi.collective.size=1MB"})
                .inject_faults(make_fault("slow", "114s", "", "r0n1", R"("factor": 0.5)")),
            114 + (200 + 8 + 240) / 2.0, 0);
}

TEST_CASE("the stages of a DAG share one checkpoint") {
  const ScenarioFixture fixture{.engine = "mpi",
                                .stages = R"({"name": "a", "tasks": 4, "task_time": "50s"},
                                 {"name": "b", "tasks": 2, "task_time": "50s", "blocking": true, "from": ["a"]})",
                                .settings = {"mpi.checkpoint.interval=30s"}};
  check_mpi(fixture.inject_faults(make_fault("kill", "55s", "1s")), 60 + 70, 4 * 20 + 2 * 5);
  check_mpi(fixture.inject_faults(make_fault("kill", "70s", "1s")), 75 + 40, 2 * 10);
}

TEST_CASE("auto selects the optimum for the failure distribution, and ignores faults with a fixed time") {
  const ScenarioFixture fixture = solver.add_settings(
      {"mpi.checkpoint.interval=auto", "mpi.checkpoint.overhead=60s", "workload.scale=100"});
  const ScenarioFixture by_node = fixture.inject_faults(
      R"({"kind": "crash", "target": "each-node", "every": {"dist": "exponential", "mean": "4h"}})");
  CHECK(by_node.format_diagnostics() == match_substring("sets mpi.checkpoint.interval to 617.891s"));
  CHECK(get_end_time(simulate_scenario(by_node.make_scenario(), {}, {}, FaultSelection::off)) ==
        make_approx(10000 + 16 * 60));
  CHECK(fixture.inject_faults(make_fault("crash", "40s", "1s")).format_diagnostics() ==
        match_substring("to unlimited"));

  // A rack's outage is one failure of the job, however few of its nodes the job uses.
  const ScenarioFixture by_rack =
      fixture.add_settings({"cluster.nodes_per_rack=64"})
          .inject_faults(
              R"({"kind": "crash", "target": "each-rack", "every": {"dist": "exponential", "mean": "1h"}})");
  CHECK(by_rack.format_diagnostics() == match_substring("to 617.891s"));
  // Four tasks with a hazard of 25/36 each in 10,000 s also fail once an hour.
  CHECK(fixture.inject_faults(R"({"kind": "task-error", "probability": 0.50064821})").format_diagnostics() ==
        match_substring("to 617.89"));
}

TEST_CASE("auto counts a trace's outages as the fault kind that they are replayed as") {
  const auto get_interval = [](const std::string& kind) {
    return solver.add_settings({"mpi.checkpoint.interval=auto", "mpi.detection.timeout=30d"})
        .inject_faults(R"({"trace": ")" FAULTLINE_SOURCE_DIR R"(/docs/tutorial/outages.csv", "kind": ")" +
                       kind + "\"}")
        .make_scenario()
        .strategies.front()
        .settings.auto_values.at("mpi.checkpoint.interval");
  };
  CHECK(get_interval("crash") != "unlimited");
  // No hang exceeds the timeout, and a lost disk does not abort the job.
  CHECK(get_interval("hang") == "unlimited");
  CHECK(get_interval("disk") == "unlimited");
}

TEST_CASE("the interval is measured in work, so a slow rank adds no checkpoints") {
  check_mpi(checkpointed.inject_faults(R"({"kind": "slow", "target": "r0n1", "factor": 0.25})"), 400 + 3 * 2,
            0);
}

TEST_CASE("replayed and simulated checkpoints give the same results") {
  const auto make_recurring = [](const std::string& kind, const std::string& target,
                                 const std::string& extra = "") {
    return R"({"kind": ")" + kind + R"(", "target": ")" + target +
           R"(", "every": {"dist": "exponential", "mean": "900s"}, "duration": "7s")" + extra + "}";
  };
  const ScenarioFixture fixture =
      large_state
          .add_settings(
              {"workload.scale=10", "workload.stages.solve.state=400MB", "cluster.storage.latency=50ms"})
          .inject_faults(make_recurring("crash", "any-node") + "," + make_recurring("hang", "any-node") +
                         "," + make_recurring("slow", "any-node", R"(, "factor": 0.3)") + "," +
                         make_recurring("crash", "storage"));
  for (int run = 0; run < 10; ++run) {
    const ScenarioFixture sized =
        fixture.add_settings({run % 2 == 0 ? "mpi.checkpoint.state=whole" : "mpi.checkpoint.state=growing"});
    const EventLog simulated = sized.add_settings({"cluster.transfers=per-pair"}).run(run);
    const EventLog replayed = sized.run(run);
    CHECK(simulated.affected_by_faults);
    CHECK(get_end_time(replayed) == make_approx(get_end_time(simulated)));
    CHECK(sum_protected_bytes(replayed) == make_approx(sum_protected_bytes(simulated)));
  }
}

}  // namespace
}  // namespace faultline::pipeline
