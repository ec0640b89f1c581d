#include <doctest/doctest.h>

#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

// With one spare, r0 is machines 0-2 and 6, r1 is 3-5, the master is 7 and storage is 8.
template <class Kind = HostFault>
Kind parse_fault(const std::string& keys) {
  return std::get<Kind>(parse_small_scenario({{"cluster.spares", "1"}, {"faults.0", '{' + keys + '}'}})
                            .scenario.faults.front());
}

std::vector<int> to_host_numbers(const std::vector<NodeId>& hosts) {
  std::vector<int> result;
  result.reserve(hosts.size());
  for (const NodeId host : hosts) result.push_back(static_cast<int>(host));
  return result;
}

TEST_CASE("fault targets resolve to hosts and scopes") {
  const auto parse_hosts = [](const std::string& target) {
    return to_host_numbers(parse_fault(R"("kind": "crash", "target": )" + target).hosts);
  };
  CHECK(parse_hosts(R"("r1n2")") == std::vector{5});
  CHECK(parse_hosts(R"("r0")") == std::vector{0, 1, 2, 6});
  CHECK(parse_hosts(R"("R0N3")") == std::vector{6});
  CHECK(parse_hosts(R"(["storage", "r1n0", "master", "r1"])") == std::vector{3, 4, 5, 7, 8});
  CHECK(parse_fault(R"("kind": "kill", "target": "any-node", "count": 2)").scope == FaultScope::any_node);
  CHECK(parse_fault(R"("kind": "hang", "target": "each-rack")").scope == FaultScope::each_rack);

  const HostFault flaky = parse_fault(R"("kind": "flaky", "share": "1%", "probability": 0.3)");
  CHECK(flaky.scope == FaultScope::each_node);
  CHECK(flaky.subset.share == 0.01);
  CHECK(flaky.probability == 0.3);
}

TEST_CASE("fault timing and kind-specific keys are parsed") {
  const HostFault preempt =
      parse_fault(R"("kind": "preempt", "target": "r1", "at": "1min", "notice": "30s", "spread": "5s",
                                     "every": {"dist": "exponential", "mean": "1h"}, "duration": "0s")");
  CHECK(preempt.kind == FaultKind::preempt);
  CHECK(preempt.timing.start == 60_s);
  CHECK(preempt.timing.interval->kind == DistributionKind::exponential);
  CHECK(preempt.timing.interval->mean == 3600_s);
  CHECK(preempt.timing.duration == Distribution::make_constant(0_s));
  CHECK(preempt.notice == 30_s);
  CHECK(preempt.spread == 5_s);

  const HostFault slow =
      parse_fault(R"("kind": "slow", "target": "r0n0", "resource": "disk", "factor": 0.25)");
  CHECK(slow.resource == Resource::disk);
  CHECK(slow.factor == 0.25);
  CHECK(slow.notice == 0_s);
  CHECK(!slow.timing.start);
  CHECK(!slow.timing.duration);
  CHECK(to_host_numbers(
            parse_fault(R"("kind": "partition", "target": "r0", "peers": ["r1", "master"])").peers) ==
        std::vector{3, 4, 5, 7});
}

TEST_CASE("a fault with no effect produces a warning") {
  const Override slow{"faults.0",
                      R"({"kind": "slow", "target": "r0", "resource": "disk", "factor": 0.5, "at": "1h"})"};
  CHECK(parse_small_scenario({slow}).diagnostics.empty());
  CHECK_CONTAINS(parse_small_scenario({slow, {"cluster.node.disk", "unlimited"}}).diagnostics.at(0).message,
                 "is unlimited");
  CHECK_CONTAINS(parse_small_scenario({slow, {"horizon", "1min"}}).diagnostics.at(0).message,
                 "beyond the horizon");
}

TEST_CASE("task-error keys are parsed") {
  const auto bad_records =
      parse_fault<TaskError>(R"("kind": "task-error", "stage": "map", "tasks": 3, "jobs": ["job0"])");
  CHECK(bad_records.stage == "map");
  CHECK(bad_records.tasks == 3);
  CHECK(bad_records.jobs == std::vector{JobId{0}});
  const auto random_errors =
      parse_fault<TaskError>(R"("kind": "task-error", "probability": "5%", "jobs": "10%")");
  CHECK(random_errors.probability == 0.05);
  CHECK(random_errors.job_share == 0.1);
}

TEST_CASE("invalid faults are rejected") {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"("target": "r0")", R"("kind", "trace" or "preset" is required)"},
      {R"("kind": "crahs", "target": "r0")", R"(did you mean "crash"?)"},
      {R"("kind": "crash")", R"("target" is required)"},
      {R"("kind": "crash", "target": "r2")", "unknown rack r2: the racks are r0 to r1"},
      {R"("kind": "crash", "target": "r1n3")", "unknown node r1n3: the rack has n0 to n2"},
      {R"("kind": "crash", "target": "r1n")", "unknown host"},
      {R"("kind": "crash", "target": "any_node")", R"(did you mean "any-node"?)"},
      {R"("kind": "crash", "target": ["r0", "each-node"])", "only as the sole target"},
      {R"("kind": "crash", "target": [])", "empty"},
      {R"("kind": "crash", "target": "sink")", "only a stream has"},
      {R"("kind": "crash", "target": "r1", "count": 4)", "4 exceeds the number of targets, 3"},
      {R"("kind": "crash", "target": "r1", "count": 1, "share": 0.5)", R"(conflicts with "count")"},
      {R"("kind": "crash", "target": "r1", "every": "0s")", "above 0"},
      {R"("kind": "crash", "target": "r1", "every": {"dist": "exponential", "mean": "0s"})", "above 0"},
      {R"("kind": "crash", "target": "each-node", "every": "50ms")", "140 fault occurrences per second"},
      {R"("kind": "crash", "target": "r1", "notice": "1s")", "only to a preempt"},
      {R"("kind": "crash", "target": "r1", "fleet": 9)", "only with"},
      {R"("kind": "hang", "target": "r1", "probability": 0.1)", "only to flaky"},
      {R"("kind": "disk", "target": "r1", "duration": "1s")", "which is permanent"},
      {R"("kind": "disk", "target": "storage")", "a disk fault applies only to nodes"},
      {R"("kind": "flaky", "target": "r1")", R"("probability" is required)"},
      {R"("kind": "slow", "target": "r1", "factor": 4)", "at most 1"},
      {R"("kind": "slow", "target": "master", "factor": 0.5)", "master has no modelled resources"},
      {R"("kind": "slow", "target": "storage", "factor": 0.5)", "only external"},
      {R"("kind": "partition", "target": "r0n0", "peers": "r0n0")", "from itself"},
      {R"("kind": "task-error", "target": "r0", "tasks": 1)", "independent of nodes"},
      {R"("kind": "task-error", "tasks": 1, "probability": 0.1)", "exactly one"},
      {R"("kind": "task-error", "stage": "reduce", "tasks": 3)", "3 exceeds the stage's task count, 2"},
      {R"("kind": "task-error", "stage": "redcue", "tasks": 1)", R"(did you mean "reduce"?)"},
      {R"("kind": "task-error", "jobs": ["nightly"], "tasks": 1)", "unknown job"},
      {R"("trace": "log.json", "at": "1s")", R"(conflicts with "trace")"},
  };
  for (const auto& invalid_case : cases)
    CHECK_CONTAINS(capture_error([&] { parse_fault(invalid_case.first); }), invalid_case.second);
}

}  // namespace
}  // namespace faultline::test
