// With three nodes every pipeline includes r0n1, which costs the JobTracker 63, 66 or 69 s.

#include <doctest/doctest.h>

#include <format>
#include <string>

#include "tests/models/hadoop/mapreduce/scenario_fixture.hpp"
#include "tests/support/between.hpp"

namespace faultline::mapreduce {
namespace {

/// A job with no output, during whose first wave r0n1 crashes.
ScenarioFixture make_history_fixture(int map_count, const std::string& location, const std::string& expiry) {
  return {.nodes = 3,
          .workload = make_stages(map_count, "20s", 1),
          .faults = make_fault("crash", "r0n1", "5s"),
          .config = std::format(
              R"("hadoop.job.history.user.location": "{}", "mapred.tasktracker.expiry.interval": "{}")",
              location, expiry)};
}

EventLog run_with_history(int map_count, const std::string& location, const std::string& expiry) {
  return make_history_fixture(map_count, location, expiry).run();
}

TEST_CASE("a short history delays the end of its job, and a long one stalls the JobTracker at 64 KiB") {
  for (const int map_count : {6, 40}) {
    const EventLog log = run_with_history(map_count, "/logs", "100s");
    // During a stall, the running maps continue for up to 20 s.
    CHECK((log.end - run_with_history(map_count, "none", "100s").end).value() ==
          InRange{map_count == 6 ? 62.9 : 43, 69.5});
    CHECK(sum_counter(log, Counter::false_expiries) == 0);
  }
}

TEST_CASE("a stall longer than the expiry interval expires the healthy trackers, whose maps run again") {
  const EventLog log = run_with_history(40, "/logs", "30s");
  CHECK(sum_counter(log, Counter::false_expiries) == 2);
  // The 24th map fills the first packet. One more may be running, and r0n1 loses 5 s.
  CHECK(get_work(log, WorkOutcome::lost) == InRange{24 * 20, 25 * 20 + 5});
  CHECK(sum_counter(run_with_history(40, "none", "30s"), Counter::false_expiries) == 0);
}

TEST_CASE("a stall ends when the DataNode is reachable again") {
  const double close_time = run_with_history(6, "none", "100s").end.value();
  ScenarioFixture fixture = make_history_fixture(6, "/logs", "100s");
  fixture.faults = make_fault("crash", "r0n1", "5s", std::format("{}s", close_time + 10 - 5));
  CHECK(fixture.run().end.value() == doctest::Approx(close_time + 10));
}

TEST_CASE("a JobTracker that restarts during a job's last stall writes the history again and ends the job") {
  const double close_time = run_with_history(6, "none", "100s").end.value();
  ScenarioFixture fixture = make_history_fixture(6, "/logs", "100s");
  fixture.config += R"(, "jobtracker.recovery": "task")";
  fixture.faults += ", " + make_fault("kill", "master", std::format("{}s", close_time + 10), "5s");
  const EventLog log = fixture.run();
  CHECK(sum_counter(log, Counter::restarts) == 1);
  CHECK(log.end.value() - (close_time + 15) == InRange{62.9, 69.1});
}

TEST_CASE("a job that is submitted to a partitioned JobTracker waits for no DataNode") {
  const auto measure_end = [](const std::string& location) {
    ScenarioFixture fixture = make_history_fixture(6, location, "100s");
    fixture.workload = make_jobs(2, fixture.workload);
    fixture.faults = make_fault("partition", "master", "998s", "5s");
    return fixture.run().end.value();
  };
  CHECK(measure_end("/logs") == doctest::Approx(measure_end("none")));
}

}  // namespace
}  // namespace faultline::mapreduce
