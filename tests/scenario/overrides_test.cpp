#include <doctest/doctest.h>

#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

constexpr std::string_view two_strategies = R"({
  "cluster": {"nodes_per_rack": 3, "storage": {"replicas": 2}},
  "workload": {"stages": [{"name": "map", "tasks": 8, "task_time": "10s"}]},
  "faults": [{"kind": "crash", "target": "r0n0", "at": "1s", "duration": "5s"},
             {"kind": "hang", "target": "any-node", "every": {"dist": "weibull", "mean": "1h", "shape": 0.7}}],
  "strategies": {"v1.2": {"engine": "batch", "config": {"old.expiry": 1000}},
                 "v1": {"engine": "batch"},
                 "flink": {"engine": "stream"}}
})";

Scenario apply_overrides(const std::vector<Override>& overrides) {
  return parse_test_scenario(two_strategies, overrides).scenario;
}
const auto& get_user_values(const Scenario& scenario, std::size_t strategy_index) {
  return scenario.strategies.at(strategy_index).settings.user_values;
}
FaultTiming get_fault_timing(const Scenario& scenario, std::size_t fault_index) {
  return std::get<HostFault>(scenario.faults.at(fault_index)).timing;
}

TEST_CASE("an engine key override applies to each strategy with that key and replaces any alias") {
  const Scenario scenario =
      apply_overrides({{"batch.expiry", "2min"}, {"max.attempts", "7"}, {"v1:old.expiry", "3000"}});
  CHECK(get_user_values(scenario, 0).at("batch.expiry") == Value{120_s});
  CHECK(get_user_values(scenario, 1).at("batch.expiry") == Value{3_s});
  CHECK(!get_user_values(scenario, 2).contains("batch.expiry"));
  CHECK(get_user_values(scenario, 2).at("max.attempts") == Value{7});
}

TEST_CASE("default strategies reflect other overrides and accept strategy overrides") {
  const Scenario scenario =
      parse_small_scenario(
          {{"heartbeat.timeout", "1 m"}, {"rerun:overheads", "none"}, {"cluster.racks", "5"}})
          .scenario;
  CHECK(!scenario.strategies[0].settings.overheads);
  CHECK(get_user_values(scenario, 1).at("heartbeat.timeout") == Value{60_s});
  CHECK(get_user_values(scenario, 1).at("max.attempts") == Value{5});
}

TEST_CASE("path overrides set nested values") {
  const Scenario scenario = apply_overrides({{"runs", "3"},
                                             {"runs", "4"},
                                             {"cluster.node.cores", "16"},
                                             {"dfs.replication", "1"},
                                             {"workload.stages.map.tasks", "9"},
                                             {"faults.0.at", "2min"},
                                             {"faults.0.duration", "null"},
                                             {"faults.1.every.mean", "2h"},
                                             {"strategies.v1.2.resubmit.max", "2"},
                                             {"strategies.flink.config.heartbeat.timeout", "20s"}});
  CHECK(scenario.runs == 4);
  CHECK(scenario.cluster.node.cores == 16);
  CHECK(scenario.cluster.storage.replicas == 1);
  CHECK(scenario.workload.jobs.front().stages.front().tasks == 9);
  CHECK(get_fault_timing(scenario, 0).start == 120_s);
  CHECK(!get_fault_timing(scenario, 0).duration);
  CHECK(get_fault_timing(scenario, 1).interval ==
        Distribution{DistributionKind::weibull, 7200_s, 0.7, 0, 0_s, 0_s});
  CHECK(scenario.strategies[0].resubmit->max == 2);
  CHECK(!scenario.strategies[1].resubmit);
  CHECK(get_user_values(scenario, 2).at("heartbeat.timeout") == Value{20_s});
}

TEST_CASE("overrides add and remove entries") {
  CHECK(apply_overrides({{"faults", "[]"}}).faults.empty());
  CHECK(get_fault_timing(apply_overrides({{"faults.0", "null"}}), 0).interval.has_value());
  CHECK(apply_overrides({{"faults.2.kind", "kill"}, {"faults.2.target", "master"}}).faults.size() == 3);
  const Scenario scenario = apply_overrides({{"strategies.v1", "null"}, {"strategies.new.engine", "stream"}});
  REQUIRE(scenario.strategies.size() == 3);
  CHECK(scenario.strategies[1].name == "flink");
  CHECK(scenario.strategies[2].name == "new");
}

TEST_CASE("an error message identifies the override") {
  const auto get_error = [](const char* key, const char* value) {
    return get_parse_error(two_strategies, {{key, value}});
  };
  CHECK_CONTAINS(get_error("faults.0.at", "40"),
                 R"(s.json: --set faults.0.at=40: faults.0.at: "40" has no unit)");
  CHECK_CONTAINS(get_error("cluster.rakcs", "2"), "--set cluster.rakcs=2: cluster.rakcs: unknown key");
  CHECK_CONTAINS(get_error("racks", "2"), R"(did you mean "cluster.racks"?)");
  CHECK_CONTAINS(get_error("heartbeat.timeuot", "2s"), R"(did you mean "heartbeat.timeout"?)");
  CHECK_CONTAINS(get_error("flnik:max.attempts", "2"), R"(unknown strategy "flnik"; did you mean "flink"?)");
  CHECK_CONTAINS(get_error("faults.5.at", "1s"), R"(no entry "5": its size is 2)");
  CHECK_CONTAINS(get_error("faults.0.duration.mean", "1s"), R"(duration is the single value "5s")");
  CHECK_CONTAINS(get_error("faults", "[1,"), "--set faults=[1,: not valid JSON");
  CHECK_CONTAINS(
      get_parse_error(two_strategies, {{"strategies.flink", "null"}, {"heartbeat.timeout", "1min"}}),
      "no strategy has this key: it belongs to stream");
}

}  // namespace
}  // namespace faultline::test
