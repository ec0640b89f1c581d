// Compares merged transfers with one flow per pair of nodes. docs/validation.md has more cases.

#include <doctest/doctest.h>

#include <format>

#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

struct SortCase {
  std::string_view bottleneck;
  int racks;
  std::string_view task_time;
  int gib_per_node;
  std::string_view disk;
  std::string_view uplink;
  std::size_t crash_run_count;  ///< HDFS timeouts make single runs differ by over 10%
};

Scenario make_sort_scenario(const SortCase& sort_case, bool crash) {
  const int size = sort_case.racks * 10;
  return parse_test_scenario(std::format(
      R"({{"cluster": {{"racks": {0}, "nodes_per_rack": 10, "rack_uplink": "{1}", "node": {{"nic": "1Gbps", "disk": "{2}"}}}},
           "workload": {{"stages": [
             {{"name": "map", "tasks": {3}, "task_time": "{4}", "input": "{5}GiB", "output": "{5}GiB"}},
             {{"name": "reduce", "from": ["map"], "blocking": true, "tasks": {6}, "task_time": "{4}", "output": "{5}GiB"}}]}},
           "faults": [{7}]}})",
      sort_case.racks, sort_case.uplink, sort_case.disk, 8 * size, sort_case.task_time,
      sort_case.gib_per_node * size, size,
      crash ? R"({"kind": "crash", "target": "r1n3", "at": "30s"})" : ""));
}

TEST_CASE("merged and per-pair transfers agree on completion time within 5%") {
  for (const SortCase& sort_case : {SortCase{"cores", 10, "20s", 1, "unlimited", "unlimited", 0},
                                    SortCase{"cores", 3, "20s", 1, "unlimited", "unlimited", 20},
                                    SortCase{"NICs", 3, "2s", 4, "unlimited", "unlimited", 12},
                                    SortCase{"uplinks", 2, "2s", 4, "unlimited", "2Gbps", 40},
                                    SortCase{"disks", 2, "2s", 4, "60MB/s", "unlimited", 40}}) {
    for (const bool crash : {false, true}) {
      if (crash && sort_case.crash_run_count == 0) continue;
      Scenario scenario = make_sort_scenario(sort_case, crash);
      // Speculation of a late reducer depends on a few seconds; docs/validation.md reports that error
      // separately.
      scenario.strategies.front().settings.user_values["mapred.reduce.tasks.speculative.execution"] = false;
      for (const Strategy& strategy : scenario.strategies) {
        INFO(strategy.name, ", bound by ", sort_case.bottleneck, ", crash: ", crash);
        const auto sum_run_times = [&](TransferMode mode) {
          scenario.cluster.transfers = mode;
          Seconds total;
          for (const RunId run : IdRange<RunId>{crash ? sort_case.crash_run_count : 1U}) {
            const EventLog event_log = simulate_scenario(scenario, strategy.name, run);
            REQUIRE(get_worst_outcome(event_log) == JobOutcome::succeeded);
            REQUIRE(sum_usage(event_log, WorkOutcome::lost).work.is_positive() == crash);
            total += event_log.end;
          }
          return total;
        };
        CHECK(sum_run_times(TransferMode::merged) / sum_run_times(TransferMode::per_pair) ==
              doctest::Approx(1).epsilon(0.05).scale(0));
      }
    }
  }
}

TEST_CASE("a merged shuffle with few connections per source idles as a per-pair one does") {
  Scenario scenario = parse_test_scenario(R"({
    "cluster": {"racks": 2, "nodes_per_rack": 4, "node": {"cores": 2, "nic": "1Gbps"}, "storage": {"kind": "external"}},
    "workload": {"stages": [{"name": "a", "tasks": 16, "task_time": "1s", "output": "160GB"},
                            {"name": "b", "from": ["a"], "tasks": 16, "task_time": "1s"}]},
    "strategies": {"spark": {"engine": "spark"}, "yarn": {"engine": "yarn"}, "mapreduce": {"engine": "mapreduce",
                   "config": {"mapred.reduce.tasks.speculative.execution": false}}}})");
  for (const Strategy& strategy : scenario.strategies) {
    INFO(strategy.name);
    const auto sum_run_times = [&](TransferMode mode) {
      scenario.cluster.transfers = mode;
      Seconds total;
      for (const RunId run : IdRange<RunId>{20U})
        total += simulate_scenario(scenario, strategy.name, run).end;
      return total;
    };
    CHECK(sum_run_times(TransferMode::merged) / sum_run_times(TransferMode::per_pair) ==
          doctest::Approx(1).epsilon(0.05).scale(0));
  }
}

}  // namespace
}  // namespace faultline
