#include <doctest/doctest.h>

#include <algorithm>
#include <format>
#include <random>
#include <set>

#include "sim/core/text.hpp"
#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

using EdgeSet = std::set<std::pair<std::string, std::string>>;

/// Generates a random DAG with its stages in random order, and adds its edges to `edges`.
std::string make_random_stages(std::mt19937& random, EdgeSet& edges) {
  std::vector<std::string> stages(1 + random() % 10);
  for (std::size_t consumer = 0; consumer < stages.size(); ++consumer) {
    std::vector<std::string> from;
    for (std::size_t producer = 0; producer < consumer; ++producer) {
      if (random() % 3 != 0) continue;
      from.push_back(std::format(R"("s{}")", producer));
      edges.emplace(std::format("s{}", producer), std::format("s{}", consumer));
    }
    stages[consumer] = std::format(R"({{"name": "s{}", "task_time": ["1s"], "from": [{}]}})", consumer,
                                   join_strings(from, ","));
  }
  std::ranges::shuffle(stages, random);
  return std::format("[{}]", join_strings(stages, ","));
}

TEST_CASE("topological sorting preserves the edges of a random DAG") {
  std::mt19937 random{1};
  for (int iteration = 0; iteration < 200; ++iteration) {
    EdgeSet expected_edges;
    const Job job = parse_small_scenario({{"workload.stages", make_random_stages(random, expected_edges)}})
                        .scenario.workload.jobs.front();
    EdgeSet actual_edges;
    for (const StageId consumer : job.stages.get_ids()) {
      for (const Edge& edge : job.stages[consumer].from) {
        CHECK(edge.from < consumer);
        actual_edges.emplace(job.stages[edge.from].name, job.stages[consumer].name);
      }
    }
    CHECK(actual_edges == expected_edges);
  }
}

TEST_CASE("every machine name resolves to that machine as a fault target") {
  std::mt19937 random{2};
  for (int iteration = 0; iteration < 30; ++iteration) {
    const Override size{"cluster", std::format(R"({{"racks": {}, "nodes_per_rack": {}, "spares": {}}})",
                                               1 + random() % 4, 1 + random() % 4, random() % 7)};
    const Cluster cluster = parse_small_scenario({size}).scenario.cluster;
    for (const NodeId machine : cluster.get_machines()) {
      const ScenarioFile file = parse_small_scenario(
          {size, {"faults.0.kind", "crash"}, {"faults.0.target", cluster.get_host_name(machine)}});
      CHECK(std::get<HostFault>(file.scenario.faults.front()).hosts == std::vector{machine});
    }
  }
}

TEST_CASE("a mutated file is accepted, or rejected with a line and column") {
  constexpr std::string_view valid_text =
      R"({"cluster": {"racks": 2, "nodes_per_rack": 3, "node": {"nic": "1Gbps"}}, // note
    "workload": {"stages": [{"name": "a", "tasks": 2, "task_time": {"dist": "uniform", "min": "1s", "max": "3s"}},
                            {"name": "b", "task_time": ["1s", "2min"], "output": "64MiB", "from": [{"stage": "a"}]}]},
    "faults": [{"kind": "partition", "target": ["r0n1", "r1"], "peers": "master", "every": "1h", "share": 0.5}],
    "strategies": {"x": {"engine": "stream", "config": {"heartbeat.timeout": "PT30S"}}}, "expect": {"x.failed": [0, 1]}})";
  constexpr std::string_view alphabet = "{}[]\",:-.e0199 \n\\/*%sn";
  std::mt19937 random{3};
  int accepted_count = 0;
  for (int iteration = 0; iteration < 5000; ++iteration) {
    std::string text{valid_text};
    text.replace(random() % text.size(), random() % 3, random() % 3, alphabet[random() % alphabet.size()]);
    const std::string outcome = get_parse_error(text);
    CAPTURE(outcome);
    accepted_count += outcome == "accepted" ? 1 : 0;
    CHECK((outcome == "accepted" ||
           (outcome.starts_with("s.json:") && outcome.find_first_of("123456789") == 7)));
  }
  CHECK(accepted_count > 500);
  CHECK(accepted_count < 2500);
}

}  // namespace
}  // namespace faultline::test
