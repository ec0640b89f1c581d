#include <algorithm>
#include <format>
#include <string>
#include <vector>

#include "models/trino/rules.hpp"
#include "sim/core/input_error.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"
#include "tests/support/contains.hpp"

namespace faultline::trino {
namespace {

using namespace pipeline;  // NOLINT(google-build-using-namespace)

Config bind_release(int release) {
  return get_config_table().bind({{{"trino.version", std::to_string(release)}}});
}

TEST_CASE("each Trino default changes in the release that changed it") {
  for (int release = 434; release <= 484; ++release) {
    CAPTURE(release);
    const Config config = bind_release(release);
    CHECK(config.request_timeout == (release < 439 ? 10_s : 20_s));
    CHECK(config.get_task_policy().error_duration == (release < 448 ? 300_s : 60_s));
    CHECK(config.exchange_error_duration == (release < 448 ? 300_s : 60_s));
    CHECK(config.waiting_tasks == (release < 461 ? 5 : 50));
    CHECK(config.no_node_period == (release < 480 ? 120_s : 600_s));
    CHECK(config.uses_http2 == (release >= 480 || (release >= 463 && release < 467)));
  }
}

TEST_CASE("the failure delay equals that of a request-by-request replay of Trino's back-off") {
  const Random random{16};
  for (int index = 0; index < 200; ++index) {
    Random draws = random.derive_stream("policy", index);
    const RequestPolicy policy{100_s * draws.draw_fraction(), 0.1_s + 20_s * draws.draw_fraction(), 5_s,
                               index % 2 == 0};
    const Seconds request_time =
        policy.uses_http2 ? policy.request_timeout : std::min(3_s, policy.request_timeout);
    std::vector backoffs{0_s, 0.05_s, 0.1_s, 0.2_s};
    backoffs.resize(1000, 0.5_s);
    Seconds elapsed;
    for (std::size_t failure_count = 1; failure_count < 3 || elapsed < policy.error_duration; ++failure_count)
      elapsed += backoffs[failure_count - 1] + request_time;
    CHECK(compute_failure_delay(policy, ConnectionResult::unreachable, 3_s).value() ==
          make_approx((policy.request_timeout + elapsed).value()));
  }
}

TEST_CASE("under HTTP/1.1 new connections to a dead host fail sooner on one subnet") {
  // The worker is lost at 1 s and stays listed. After 100 s its ARP entry has expired, so the two requests
  // that follow the first one of a new query's task take 3 s each instead of 5 s.
  const ScenarioFixture fixture =
      ScenarioFixture{"trino"}
          .inject_faults(make_fault("crash", "1s"))
          .add_settings(
              {R"(workload={"jobs": [{"submit": "100s", "stages": [{"name": "s", "tasks": 4, "task_time": "1s"}]}]})",
               "retry-policy=TASK", "task-retry-attempts-per-task=0",
               "query.remote-task.max-error-duration=1s", "node-manager.http-client.request-timeout=1h",
               "internal-communication.http2.enabled=false"});
  CHECK(get_end_time(fixture.run()) == make_approx(100 + 20 + 2 * 5 + 0.05));
  CHECK(get_end_time(fixture.add_settings({"cluster.unreachable_host=no-route"}).run()) ==
        make_approx(100 + 20 + 2 * 3 + 0.05));
}

TEST_CASE("from 477 a worker leaves the list one refresh after its poll has failed") {
  const auto uses_failed_worker = [](const std::string& kind, double delay_s, int run_index) {
    const std::string workload = std::format(
        R"(workload={{"jobs": [{{"submit": "{}s", "stages": [{{"name": "s", "tasks": 4, "task_time": "1s"}}]}}]}})",
        1 + delay_s);
    const ScenarioFixture fixture = ScenarioFixture{"trino"}.inject_faults(make_fault(kind, "1s"));
    return get_worst_outcome(fixture.add_settings({workload, "node-manager.http-client.request-timeout=8s"})
                                 .run(run_index)) == JobOutcome::failed;
  };
  for (int run_index = 0; run_index < 5; ++run_index) {
    CHECK(uses_failed_worker("kill", 4.99, run_index));
    CHECK_FALSE(uses_failed_worker("kill", 10.01, run_index));
    CHECK(uses_failed_worker("hang", 9.99, run_index));
    CHECK_FALSE(uses_failed_worker("hang", 15.01, run_index));
  }
}

TEST_CASE("a new query waits five minutes for a worker, and a retry does not wait") {
  const std::string workload =
      R"(workload={"jobs": [{"submit": "20s", "stages": [{"name": "s", "tasks": 4, "task_time": "100s"}]}]})";
  for (const std::string policy : {"NONE", "TASK"}) {
    const ScenarioFixture fixture =
        ScenarioFixture{"trino"}.add_settings({"retry-policy=" + policy, workload});
    const EventLog log = fixture.inject_faults(make_fault("kill", "1s", "1000s", "r0")).run();
    CHECK(get_failure_cause(log) == "no worker was available to run a task");
    CHECK(get_end_time(log) == make_approx(20 + 300));
    // The first poll after the restart succeeds, and the next refresh lists the workers.
    CHECK(get_end_time(fixture.inject_faults(make_fault("kill", "1s", "199s", "r0")).run()) ==
          InRange{305, 310});
  }
  const EventLog log = ScenarioFixture{"trino"}
                           .add_settings({"retry-policy=QUERY"})
                           .inject_faults(make_fault("kill", "50s", "", "r0"))
                           .run();
  CHECK(get_end_time(log) == make_approx(50 + 60 + 10 + 20 + 40 + 60));
}

TEST_CASE("from 455 a task's last attempt reserves a whole worker") {
  const Bytes pool{1e12};
  for (const int release : {454, 455}) {
    const Config config = bind_release(release);
    MemoryEstimator estimator{config, pool};
    CHECK(estimator.record_worker_loss(Bytes{1e9}, false) == Bytes{3e9});
    CHECK(estimator.record_worker_loss(Bytes{1e9}, true) == (release < 455 ? Bytes{3e9} : pool));
  }
}

TEST_CASE("queries get memory in the order of their requests, and from 461 in turn") {
  // One task of 10 s runs at a time. The short query arrives while five tasks of the long one request a
  // worker.
  const ScenarioFixture fixture = ScenarioFixture{"trino"}.add_settings(
      {"retry-policy=TASK", "cluster.nodes_per_rack=1",
       R"(workload={"jobs": [{"name": "long", "stages": [{"name": "s", "tasks": 20, "task_time": "10s"}]},
          {"name": "short", "submit": "1s", "stages": [{"name": "s", "tasks": 1, "task_time": "10s"}]}]})"});
  const auto get_first_end = [&](const std::string& release) {
    return get_events<event::JobEnded>(fixture.add_settings({"trino.version=" + release}).run())
        .at(0)
        .time.value();
  };
  CHECK(get_first_end("460") == make_approx(10 + 5 * 10 + 10));
  CHECK(get_first_end("461") == make_approx(10 + 10 + 10));
}

TEST_CASE("the headroom is a size or, from 476, a percentage") {
  const auto get_pool = [](const std::string& headroom) {
    const Settings settings{
        {{"trino.worker.heap", Bytes{0x1p33}}, {"memory.heap-headroom-per-node", headroom}}};
    return get_config_table().bind(settings).get_memory_pool({}).value();
  };
  CHECK(get_pool("25%") == 6 * 0x1p30);
  CHECK(get_pool("1GB") == 7 * 0x1p30);
  for (const std::string headroom : {"0%", "100%", "x%", "%", "large", "-1GB"})
    CHECK_THROWS_AS(
        ScenarioFixture{"trino"}.add_settings({"memory.heap-headroom-per-node=" + headroom}).make_scenario(),
        InputError);
  CHECK_THROWS_AS(ScenarioFixture{"trino"}
                      .add_settings({"trino.version=475", "memory.heap-headroom-per-node=25%"})
                      .make_scenario(),
                  InputError);
}

TEST_CASE("spooling pays for its CPU, its last buffers, its commit and the delivery of the result") {
  const auto make_spooled_query = [](const std::string& output) {
    return ScenarioFixture{
        "trino", R"({"name": "scan", "tasks": 1, "task_time": "100s", "output": ")" + output + R"("},
                                       {"name": "sum", "from": ["scan"], "tasks": 1, "task_time": "100s"})"}
        .add_settings(
            {"retry-policy=TASK", R"(cluster.storage={"kind": "external", "per_node_bandwidth": "1MiB/s"})"});
  };
  CHECK(get_end_time(make_spooled_query("4MiB").run()) == make_approx(100 + 4 + 100));
  const ScenarioFixture large = make_spooled_query("50MiB");
  CHECK(get_end_time(large.run()) == make_approx(100 + 2.5 + 100));
  CHECK(get_end_time(large.add_settings({"trino.exchange.copy.overhead=100s"}).run()) ==
        make_approx(202.5 + 2 * 100 * 50 * 0x1p20 / 1e9));

  // The write and the commit take one request each, and the coordinator's read a third.
  const ScenarioFixture result =
      ScenarioFixture{
          "trino",
          R"({"name": "scan", "tasks": 1, "task_time": "100s", "output": "1.25MB", "sink": "client"})"}
          .add_settings({"retry-policy=TASK", R"(cluster.storage={"kind": "external", "latency": "1s"})"});
  CHECK(get_end_time(result.run()) == make_approx(100 + 3 * 1 + 2 * 0.01));
}

}  // namespace
}  // namespace faultline::trino
