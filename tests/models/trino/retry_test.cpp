#include <cmath>

#include "models/trino/rules.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"
#include "tests/support/contains.hpp"

namespace faultline::trino {
namespace {

using namespace pipeline;  // NOLINT(google-build-using-namespace)

/// Twelve splits of 100 s on four one-core nodes, and a final stage with no work, in release 434.
ScenarioFixture make_query(const std::string& policy) {
  return ScenarioFixture{"trino", R"({"name": "scan", "tasks": 12, "task_time": "100s"},
      {"name": "sum", "from": ["scan"], "blocking": true, "tasks": 4, "task_time": "0s", "sink": "client"})"}
      .add_settings({"trino.version=434", "retry-policy=" + policy});
}

const std::string short_timeout = "query.remote-task.max-error-duration=30s";
const std::string task_error = R"({"kind": "task-error", "stage": "scan", "tasks": 1})";

TEST_CASE("NONE fails when an error timeout expires, for every kind of worker fault") {
  const ScenarioFixture killed = make_query("NONE").inject_faults(make_fault("kill", "50s"));
  CHECK(get_failure_cause(killed.run()) == "a worker was lost");
  CHECK(get_end_time(killed.run()) == make_approx(50 + 300));
  CHECK(get_end_time(killed.add_settings({short_timeout}).run()) == make_approx(50 + 30));
  CHECK(get_end_time(killed.add_settings({"exchange.max-error-duration=20s"}).run()) == make_approx(50 + 20));
  CHECK(get_end_time(killed.inject_faults(make_fault("kill", "50s", "7s")).run()) == make_approx(57));

  // The error timer starts at the first failed request, and three must fail. The third follows a delay of 50
  // ms.
  const ScenarioFixture min_timeout = killed.add_settings({"query.remote-task.max-error-duration=1s"});
  CHECK(get_end_time(min_timeout.inject_faults(make_fault("hang", "50s")).run()) ==
        make_approx(50 + 3 * 10 + 0.05));
  CHECK(get_end_time(min_timeout.inject_faults(make_fault("hang", "50s"))
                         .add_settings({"scheduler.http-client.request-timeout=20s"})
                         .run()) == make_approx(50 + 3 * 20 + 0.05));
  CHECK(get_end_time(min_timeout.inject_faults(make_fault("crash", "50s")).run()) ==
        make_approx(50 + 10 + 2 * 5 + 0.05));
  CHECK(get_end_time(min_timeout.inject_faults(make_fault("crash", "50s"))
                         .add_settings({"scheduler.http-client.connect-timeout=1s"})
                         .run()) == make_approx(50 + 10 + 2 + 0.05));

  const EventLog resumed = killed.inject_faults(make_fault("hang", "50s", "200s")).run();
  CHECK(get_worst_outcome(resumed) == JobOutcome::succeeded);
  CHECK(get_end_time(resumed) == make_approx(500));
}

TEST_CASE("QUERY reruns the whole query on the remaining workers") {
  const ScenarioFixture fixture =
      make_query("QUERY").add_settings({short_timeout}).inject_faults(make_fault("kill", "50s"));
  const EventLog log = fixture.run();
  CHECK(get_end_time(log) == make_approx(50 + 30 + 10 + 400));
  CHECK(get_lost_work(log) == make_approx(4 * 50));
  CHECK(get_end_time(fixture.add_settings({"retry-initial-delay=25s"}).run()) ==
        make_approx(50 + 30 + 25 + 400));
  CHECK(get_worst_outcome(fixture.add_settings({"query_retry_attempts=0"}).run()) == JobOutcome::failed);
  // The result is also held until the exchange with the dead worker has timed out.
  CHECK(get_end_time(fixture.add_settings({"exchange.max-error-duration=10m"}).run()) ==
        make_approx(50 + 600));
  CHECK(get_end_time(fixture.add_settings({"exchange.max-error-duration=10m"})
                         .inject_faults(make_fault("kill", "50s", "500s"))
                         .run()) == make_approx(550));
}

TEST_CASE("QUERY waits 10, 20, 40 and 60 s between its five attempts") {
  const auto get_retry_delays = [](const ScenarioFixture& fixture) {
    const EventLog log = fixture.inject_faults(task_error).run();
    CHECK(get_failure_cause(log) == "retry limit reached: a task threw an error");
    std::vector<long> delays;
    for (const auto& recovery : get_events<event::RecoveryStarted>(log))
      delays.push_back(std::lround(
          (get_events<event::DeploymentStarted>(log).at(delays.size() + 1).time - recovery.time).value()));
    return delays;
  };
  CHECK(get_retry_delays(make_query("QUERY")) == std::vector<long>{10, 20, 40, 60});
  CHECK(get_retry_delays(make_query("QUERY").add_settings(
            {"retry-delay-scale-factor=1.5", "retry-max-delay=25s"})) == std::vector<long>{10, 10, 20, 25});
}

TEST_CASE("QUERY fails on a large result unless it can spool it") {
  const ScenarioFixture fixture =
      ScenarioFixture{
          "trino",
          R"({"name": "scan", "tasks": 4, "task_time": "100s", "output": "128MiB", "sink": "client"})"}
          .add_settings({"retry-policy=QUERY"});
  const EventLog log = fixture.run();
  CHECK(get_failure_cause(log) == match_substring("overflowed exchange.deduplication-buffer-size"));
  CHECK(get_end_time(log) == InRange{24.99, 25.02});
  CHECK(get_end_time(fixture.add_settings({"exchange.deduplication-buffer-size=128MB"}).run()) ==
        make_approx(100));
  CHECK(get_end_time(fixture.add_settings({"retry-policy=NONE"}).run()) == make_approx(100));
  const EventLog spooled = fixture.add_settings({"exchange-manager.name=filesystem"}).run();
  CHECK(get_end_time(spooled) == make_approx(100 + (128 << 20) / 125e6));
  CHECK(sum_protected_bytes(spooled) == make_approx(128 << 20));
}

TEST_CASE("a dead worker leaves the discovery list long before its tasks fail") {
  // One query, submitted at `submit`, after the kill.
  const auto uses_dead_worker = [](const std::string& submit, const std::vector<std::string>& settings) {
    const ScenarioFixture fixture = make_query("NONE").add_settings(
        {R"(workload={"jobs": [{"name": "q", "submit": ")" + submit +
         R"(", "stages": [{"name": "s", "tasks": 4, "task_time": "1s"}]}]})"});
    return get_worst_outcome(fixture.add_settings(settings).inject_faults(make_fault("kill", "1s")).run()) ==
           JobOutcome::failed;
  };
  CHECK(uses_dead_worker("8s", {}));
  CHECK_FALSE(uses_dead_worker("13.1s", {}));
  CHECK(uses_dead_worker("20s", {"failure-detector.threshold=0.3"}));
  CHECK(uses_dead_worker("20s", {"failure-detector.heartbeat-interval=10s"}));
}

TEST_CASE("TASK writes and reads every exchanged byte") {
  const ScenarioFixture fixture =
      ScenarioFixture{"trino", R"({"name": "scan", "tasks": 4, "task_time": "0s", "output": "4GB"},
      {"name": "sum", "from": ["scan"], "tasks": 4, "task_time": "0s"})"}
          .add_settings(
              {R"(cluster.storage={"kind": "external", "bandwidth": "unlimited", "per_node_bandwidth": "100MB/s", "latency": "0s"})"});
  CHECK(get_end_time(fixture.run()) == make_approx(750 / 125.0));
  const EventLog log = fixture.add_settings({"retry-policy=TASK"}).run();
  CHECK(get_end_time(log) == make_approx(10 + 10));
  CHECK(sum_protected_bytes(log) == make_approx(4e9));
}

TEST_CASE("TASK reads a join's build side before it computes") {
  // 1 GB at 125 MB/s, written to storage and then read.
  const auto make_join = [](const std::string& build) {
    return ScenarioFixture{"trino", R"({"name": "small", "tasks": 1, "task_time": "0s", "output": "1GB"},
      {"name": "join", "tasks": 4, "task_time": "10s", "from": [{"stage": "small", "exchange": "broadcast", "build": )" +
                                        build + "}]}"}
        .add_settings({"retry-policy=TASK",
                       R"(cluster.storage={"kind": "external", "bandwidth": "unlimited", "latency": "0s"})"});
  };
  CHECK(get_end_time(make_join("true").run()) == make_approx(8 + 8 + 10));
  CHECK(get_end_time(make_join("false").run()) == make_approx(8 + 10));
  const EventLog killed = make_join("true").inject_faults(make_fault("kill", "12s", "1s")).run();
  CHECK(get_lost_work(killed) == 0);
  CHECK(sum_usage(killed, WorkOutcome::lost).bytes.value() == make_approx(0.5e9));
}

TEST_CASE("TASK keeps finished tasks, and starts none during its backoff") {
  // The lost task fails at 195 s. The healthy workers idle from 200 s to 205 s, with five tasks left.
  const ScenarioFixture fixture = make_query("TASK").inject_faults(make_fault("kill", "135s"));
  const EventLog log = fixture.run();
  CHECK(get_end_time(log) == make_approx(205 + 200));
  CHECK(get_lost_work(log) == make_approx(35));
  for (const auto& computed : get_events<event::WorkComputed>(log))
    CHECK_FALSE(computed.since.value() == InRange{101, 204.9});
  CHECK(get_end_time(fixture.add_settings({"retry-initial-delay=0s"}).run()) == make_approx(400));
  CHECK(get_end_time(fixture.inject_faults(make_fault("hang", "135s", "50s")).run()) == make_approx(350));
}

TEST_CASE("a scheduling pause is not extended, and each later pause is longer") {
  const Config config = get_config_table().bind();
  SchedulingDelayer delayer(config);
  std::vector<double> ends;
  for (const Seconds time : {0_s, 9_s, 100_s, 200_s, 300_s, 9000_s}) {
    delayer.record_failure(time);
    ends.push_back(delayer.get_pause_end().value());
  }
  CHECK(ends == std::vector<double>{10, 10, 120, 240, 360, 9060});
}

TEST_CASE("a task's fifth failure fails the query") {
  CHECK(sum_counter(make_query("TASK").inject_faults(task_error).run(), Counter::failed_attempts) == 5);
  const EventLog log =
      make_query("TASK").add_settings({"task-retry-attempts-per-task=1"}).inject_faults(task_error).run();
  CHECK(sum_counter(log, Counter::failed_attempts) == 2);
  CHECK(get_failure_cause(log) == "a task reached its retry limit: a task threw an error");
}

TEST_CASE("tasks lost with a worker reserve more memory, which reduces their concurrency") {
  // Two lost tasks restart at 120 s on the other two-core node.
  const ScenarioFixture fixture =
      ScenarioFixture{"trino"}
          .add_settings({"retry-policy=TASK", "cluster.nodes_per_rack=2", "cluster.node.cores=2"})
          .inject_faults(make_fault("kill", "50s"));
  CHECK(get_end_time(fixture.run()) == make_approx(120 + 200));
  for (const char* setting :
       {"fault-tolerant-execution.memory-requirement-increase-on-worker-crash-enabled=false",
        "fault-tolerant-execution-task-memory-growth-factor=1"}) {
    CHECK(get_end_time(fixture.add_settings({setting}).run()) == make_approx(120 + 100));
  }
  const ScenarioFixture large_heap = fixture.add_settings({"trino.worker.heap=50GB"});
  CHECK(get_end_time(large_heap.run()) == make_approx(120 + 100));
  CHECK(get_end_time(large_heap.add_settings({"memory.heap-headroom-per-node=21GB"}).run()) ==
        make_approx(120 + 200));
  CHECK(get_end_time(large_heap.add_settings({"fault_tolerant_execution_task_memory=6GB"}).run()) ==
        make_approx(120 + 200));

  for (const Fraction quantile : {0.9, 0.5}) {
    const Config config =
        get_config_table().bind({{{"fault-tolerant-execution-task-memory-estimation-quantile", quantile}}});
    MemoryEstimator estimator(config, Bytes::make_unlimited());
    for (int task = 0; task < 4; ++task) estimator.record_success();
    estimator.record_worker_loss(config.task_memory, false);
    CHECK(estimator.estimate_memory() / config.task_memory == (quantile > 0.8 ? 3 : 1));
  }
}

TEST_CASE("a dead worker that is still listed is assigned the tasks that request a node during the pause") {
  // Its task fails after 2 s. The next one starts there at 62 s and fails at 64 s.
  const ScenarioFixture fixture = make_query("TASK")
                                      .add_settings({"query.remote-task.max-error-duration=2s"})
                                      .inject_faults(make_fault("kill", "50s"));
  const EventLog log = fixture.run();
  CHECK(sum_counter(log, Counter::failed_attempts) == 2);
  CHECK(get_events<event::RecoveryStarted>(log).at(1).time.value() == make_approx(64));

  // With two cores it frees memory for two tasks, if two request a node.
  const ScenarioFixture two_cores = fixture.add_settings({"cluster.node.cores=2"});
  CHECK(sum_counter(two_cores.run(), Counter::failed_attempts) == 4);
  CHECK(sum_counter(two_cores.add_settings({"max-tasks-waiting-for-node-per-stage=1"}).run(),
                    Counter::failed_attempts) == 3);
}

TEST_CASE("TASK waits for a worker for the allowed-no-matching-node-period") {
  const ScenarioFixture fixture = make_query("TASK").inject_faults(make_fault("kill", "50s", "", "r0"));
  CHECK(get_failure_cause(fixture.run()) == "no worker was available to run a task");
  CHECK(get_end_time(fixture.run()) == InRange{57 + 120, 62.1 + 120});
  const ScenarioFixture long_timeout =
      fixture.inject_faults(make_fault("kill", "50s", "950s", "r0"))
          .add_settings({"node-scheduler.allowed-no-matching-node-period=1h"});
  CHECK(get_end_time(long_timeout.run()) == InRange{1005 + 300, 1010 + 300});
  CHECK(get_end_time(long_timeout.add_settings({"failure-detector.warmup-interval=1m"}).run()) ==
        InRange{1060 + 300, 1065 + 300});
}

TEST_CASE("splits are packed into tasks, and run on up to max-drivers-per-task drivers") {
  const ScenarioFixture four_cores = make_query("NONE").add_settings({"cluster.node.cores=4"});
  CHECK(get_end_time(four_cores.run()) == make_approx(100));
  CHECK(get_end_time(four_cores.add_settings({"task.max-drivers-per-task=1"}).run()) == make_approx(300));
  const ScenarioFixture packed =
      make_query("TASK").add_settings({"fault-tolerant-execution-max-task-split-count=6"});
  CHECK(get_end_time(packed.run()) == make_approx(600));
  CHECK(get_end_time(packed.add_settings({"fault-tolerant-execution-standard-split-size=128MB"}).run()) ==
        make_approx(400));
  CHECK(get_end_time(
            packed
                .add_settings(
                    {"fault-tolerant-execution-arbitrary-distribution-compute-task-target-size-min=64MB"})
                .run()) == make_approx(300));
  CHECK(get_end_time(packed.add_settings({"cluster.node.cores=6", "task.max-drivers-per-task=2"}).run()) ==
        make_approx(300));
}

TEST_CASE("a split that waits for a driver also waits for the copying of earlier splits") {
  // Each of a task's six splits copies 1 MB in 10 s. Each task of the final stage reads 3 MB back.
  const ScenarioFixture fixture = make_query("TASK").add_settings(
      {"fault-tolerant-execution-max-task-split-count=6", "task.max-drivers-per-task=1",
       "cluster.node.cores=6", "cluster.node.nic=100Gbps", "workload.stages.scan.output=12MB",
       "trino.exchange.copy.overhead=10000s"});
  CHECK(get_end_time(fixture.run()) == InRange{6 * 110 + 30, 6 * 110 + 30.01});
}

TEST_CASE("overheads add to the query time, and a coordinator loss fails the query") {
  CHECK(get_end_time(make_query("NONE")
                         .add_settings({"trino.planning.overhead=1s", "trino.deploy.overhead=2s"})
                         .run()) == make_approx(303));
  CHECK(
      get_end_time(
          make_query("TASK").add_settings({"trino.planning.overhead=1s", "trino.task.overhead=2s"}).run()) ==
      make_approx(309));
  for (const char* policy : {"NONE", "QUERY", "TASK"})
    CHECK(get_failure_cause(
              make_query(policy).inject_faults(make_fault("kill", "50s", "5s", "master")).run()) ==
          "the coordinator was lost");
  CHECK(make_query("NONE").add_settings({"retry-max-delay=1s"}).format_diagnostics() ==
        match_substring("no effect: retry-policy is NONE"));
}

TEST_CASE("TASK queues a resubmitted query behind those that already wait") {
  // One worker has memory for one task, and every task of the first query fails.
  const EventLog log =
      make_query("TASK")
          .inject_faults(R"({"kind": "task-error", "stage": "bad", "tasks": 3})")
          .add_settings(
              {"cluster.nodes_per_rack=1", "task-retry-attempts-per-task=0",
               "fault-tolerant-execution-task-memory=500GB", R"(strategies.tried.resubmit={"max": 2})",
               R"(workload={"jobs": [{"name": "a", "stages": [{"name": "bad", "tasks": 3, "task_time": "100s"}]},
            {"name": "b", "submit": "1s", "stages": [{"name": "good", "tasks": 1, "task_time": "100s"}]}]})"})
          .run();
  const Seconds first_failure = get_events<event::FaultInjected>(log).at(0).time;
  const auto first_end = get_events<event::JobEnded>(log).at(0);
  CHECK(first_end.job == JobId{1});
  CHECK(first_end.time.value() == make_approx(first_failure.value() + 100));
}

}  // namespace
}  // namespace faultline::trino
