#include <cmath>
#include <set>

#include "models/spark/result_threads.hpp"
#include "tests/models/spark/spark_fixture.hpp"

namespace faultline::spark {
namespace {

const std::string no_route = "cluster.unreachable_host=no-route";

TEST_CASE("a new connection to a crashed host fails by its timeout, or once the ARP entry has expired") {
  // The fetches start at 30 s, and the driver removes the executor by 146 s.
  const pipeline::ScenarioFixture fixture =
      make_two_stages()
          .add_settings({"spark.executor.heartbeatInterval=1s", "spark.network.timeoutInterval=1s"})
          .inject_faults(make_fault("crash", "25s"));
  CHECK(get_recovery_start(fixture.run()) == make_approx(30 + 120 + 5 + 120));
  CHECK(get_recovery_start(fixture.add_settings({no_route}).run()) == make_approx(30 + 120 + 5 + 3));
  CHECK(get_recovery_start(fixture.add_settings({"spark.shuffle.io.connectionCreationTimeout=7"}).run()) ==
        make_approx(30 + 120 + 5 + 7));
  CHECK(get_recovery_start(fixture.add_settings({no_route, "spark.shuffle.service.enabled=true"}).run()) ==
        make_approx(30 + 120 + 3 * (5 + 3)));
}

TEST_CASE("an idle connection to a shuffle service is closed, so the first try must connect too") {
  // The first wave fetches at 20 s, and the second at 220 s.
  const pipeline::ScenarioFixture fixture =
      make_two_stages()
          .add_settings(
              {"workload.stages.reduce.task_time=200s", no_route, "spark.shuffle.service.enabled=true"})
          .inject_faults(make_fault("crash", "25s"));
  CHECK(get_recovery_start(fixture.run()) == make_approx(220 + 3 + 3 * (5 + 3)));
}

TEST_CASE("a task that starts just after a failed connection fails at once") {
  // The fetches fail at 65 s. All three slots are then free for two maps and six reduces.
  const pipeline::ScenarioFixture fixture = make_two_stages()
                                                .add_settings(short_timeout)
                                                .add_settings({"workload.stages.reduce.tasks=9"})
                                                .inject_faults(make_fault("crash", "25s"));
  std::set<long> failure_counts;
  for (int run = 0; run < 5; ++run) {
    const EventLog log = fixture.run(run);
    CHECK(get_end_time(log) == make_approx(65.2 + 10 + 20));
    failure_counts.insert(std::lround(sum_counter(log, Counter::failed_attempts)));
  }
  CHECK(failure_counts.contains(1 + 3 + 1));  // the lost task, three fetches, and the one launched after them
}

TEST_CASE("a fetch in flight is retried once before the driver is asked about its source") {
  // Each reduce fetches 30 MB from 10 s on, which takes 24 s.
  const pipeline::ScenarioFixture fixture{
      "spark",
      R"({"name": "map", "tasks": 4, "task_time": "10s", "output": "160MB"},
         {"name": "reduce", "from": ["map"], "blocking": true, "tasks": 4, "task_time": "10s"})",
      make_fault("kill", "12s"),
      {"cluster.node.nic=10Mbps"}};
  for (const char* transfers : {"cluster.transfers=merged", "cluster.transfers=per-pair"})
    CHECK(get_recovery_start(fixture.add_settings({transfers}).run()) == make_approx(12 + 5));

  // After a notice at 9.5 s, r0n1 gets no reduce and exits at its first check.
  const pipeline::ScenarioFixture exiting =
      fixture.inject_faults(make_fault("preempt", "100s", "", "r0n1", R"("notice": "90.5s")"))
          .add_settings({"spark.decommission.enabled=true"});
  for (const char* transfers : {"cluster.transfers=merged", "cluster.transfers=per-pair"})
    CHECK(get_recovery_start(exiting.add_settings({transfers}).run()) == make_approx(10.5 + 5));
}

TEST_CASE("the dispatcher's one step precedes a result thread's three with probability 7/8") {
  constexpr int race_count = 4000;
  ResultThreads<int> threads{Random{1}};
  int dispatcher_wins = 0;
  for (int race = 0; race < race_count; ++race) {
    threads.clear();
    threads.add_report(race);
    dispatcher_wins += threads.run_until_dispatcher_step().empty() ? 1 : 0;
  }
  CHECK(dispatcher_wins == InRange{3500 - 80, 3500 + 80});  // the standard deviation is 21
}

TEST_CASE("a freed slot gets another task if it is offered before its fetch failure is read") {
  // The fetches fail at 105 s. Two maps and five reduces then run on three slots, or on two if one hangs
  // again.
  const pipeline::ScenarioFixture fixture =
      make_two_stages().add_settings(short_timeout).inject_faults(make_fault("hang", "25s"));
  std::set<long> end_times;
  for (int run = 0; run < 30; ++run) end_times.insert(std::lround(get_end_time(fixture.run(run))));
  CHECK(end_times == std::set<long>{105 + 10 + 20, 105 + 10 + 30});
}

}  // namespace
}  // namespace faultline::spark
