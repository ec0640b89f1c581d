// Regression tests for incorrect stuck causes that chaos seeds found.

#include <doctest/doctest.h>

#include <format>

#include "tests/chaos/passes.hpp"
#include "tests/support/between.hpp"

namespace faultline::chaos {
namespace {

std::string get_end_cause(const EventLog& event_log) {
  return get_events<event::JobEnded>(event_log).at(0).cause;
}

TEST_CASE("a job that waits for crashed storage is reported as stalled, not running") {
  for (const char* strategy : {R"("spark")", R"("trino", "config": {"retry-policy": "TASK"})",
                               R"("mapreduce", "config": {"mapred.task.timeout": 0})",
                               R"("yarn", "config": {"mapreduce.task.timeout": 0})"}) {
    const EventLog event_log = simulate_checked(std::format(R"({{
      "cluster": {{"nodes_per_rack": 1}}, "workload": {{"stages": [{{"task_time": ["100s"], "input": "1GB"}}]}},
      "faults": [{{"kind": "crash", "target": "storage", "at": "50s"}}], "horizon": "1h",
      "strategies": {{"it": {{"engine": {}}}}}}})",
                                                            strategy));
    CHECK(get_end_cause(event_log) == "stalled by an unresponsive worker or storage");
  }
}

TEST_CASE("a job paused for a checkpoint that cannot be stored is reported as stalled") {
  CHECK(get_end_cause(simulate_checked(R"({
    "cluster": {"nodes_per_rack": 1}, "workload": {"stages": [{"task_time": ["100s"], "state": "1GB"}]},
    "faults": [{"kind": "crash", "target": "storage"}],
    "strategies": {"it": {"engine": "mpi", "config": {"mpi.checkpoint.interval": "40s"}}}})")) ==
        "stalled by an unresponsive worker or storage");
}

TEST_CASE("a reader with no known replica waits for the NameNode, and resumes when it recovers") {
  const auto run_name_node_outage = [](std::string_view duration) {
    return simulate_checked(std::format(R"({{
      "cluster": {{"nodes_per_rack": 1}}, "workload": {{"stages": [{{"task_time": ["10s"], "input": "1MB"}}]}},
      "faults": [{{"kind": "crash", "target": "storage", "duration": "{}"}},
                 {{"kind": "crash", "target": "r0n0", "duration": "1s"}}],
      "strategies": {{"it": {{"engine": "spark", "overheads": "none"}}}}}})",
                                        duration));
  };
  CHECK(get_end_cause(run_name_node_outage("unlimited")) == "stalled by an unresponsive worker or storage");
  // The reader waits for a random 0 to 3 s before it retries.
  CHECK(run_name_node_outage("1000s").end.value() - (1000 + 10) == InRange{0, 3});
}

TEST_CASE("a job whose master is permanently partitioned reports that cause") {
  CHECK(get_end_cause(simulate_checked(R"({
    "cluster": {"nodes_per_rack": 1}, "workload": {"stages": [{"task_time": ["100s"]}]},
    "faults": [{"kind": "partition", "target": "master", "at": "50s"}],
    "strategies": {"it": {"engine": "mpi", "config": {"mpi.detection.timeout": "unlimited"}}}})")) ==
        "the master is partitioned from all nodes");
}

TEST_CASE("a job that has finished on a node partitioned from the master is not reported as running") {
  CHECK(get_end_cause(simulate_checked(R"({
    "cluster": {"nodes_per_rack": 2, "node": {"cores": 1}}, "workload": {"stages": [{"task_time": ["100s", "100s"]}]},
    "faults": [{"kind": "partition", "target": "r0n0", "peers": "master", "at": "50s"}],
    "strategies": {"it": {"engine": "mpi", "config": {"mpi.detection.timeout": "unlimited"}}}})")) ==
        "stalled by an unresponsive worker or storage");
}

TEST_CASE("task errors that ended long ago are not the stuck cause of a topology with no nodes") {
  CHECK(get_end_cause(simulate_checked(R"({
    "cluster": {"nodes_per_rack": 1}, "workload": {"duration": "60s", "stages": [{"tasks": 1, "rate": "1000/s"}]},
    "faults": [{"kind": "task-error", "probability": 1, "duration": "200s"}, {"kind": "hang", "target": "r0", "at": "55s"}],
    "strategies": {"it": {"engine": "storm"}}})")) == "waiting for slots");
}

}  // namespace
}  // namespace faultline::chaos
