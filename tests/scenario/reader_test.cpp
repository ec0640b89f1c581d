#include <doctest/doctest.h>

#include <ostream>

#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

Job parse_job(const std::string& stages) {
  return parse_small_scenario({{"workload.stages", stages}}).scenario.workload.jobs.front();
}
std::string get_stages_error(const std::string& stages) {
  return get_override_error({{"workload.stages", stages}});
}

Distribution parse_task_time(const std::string& text) {
  const Scenario scenario = parse_small_scenario({{"workload.stages.0.task_time", text}}).scenario;
  return std::get<Distribution>(scenario.workload.jobs.front().stages.front().task_time);
}

TEST_CASE("only the cluster size and the workload are required") {
  const Scenario scenario =
      parse_test_scenario(
          R"({"cluster": {"nodes_per_rack": 2}, "workload": {"stages": [{"tasks": 1, "task_time": "1s"}]}})")
          .scenario;
  const Cluster& cluster = scenario.cluster;
  CHECK(scenario.name == "s");
  CHECK(cluster.get_node_count() == 2);
  CHECK(cluster.node.cores == 4);
  CHECK(cluster.node.nic.value() == 1.25e9);
  CHECK(cluster.node.disk.value() == 5e8);
  CHECK(cluster.rack_uplink.is_unlimited());
  CHECK(!cluster.replacement_delay);
  CHECK(cluster.storage.replicas == 3);
  CHECK_FALSE(cluster.storage.block_size.has_value());
  CHECK(2 * cluster.storage.recheck_interval + 10 * cluster.storage.heartbeat_interval == 630_s);
  CHECK(scenario.runs == 1);
  CHECK(scenario.seed == 1);
  CHECK(scenario.horizon == 2'592'000_s);
  REQUIRE(scenario.strategies.size() == 2);
  CHECK(scenario.strategies[0].name == "rerun");
  CHECK(scenario.strategies[1].engine == "stream");
}

TEST_CASE("the default run count and horizon depend on the scenario") {
  CHECK(parse_small_scenario({{"faults.0", R"({"kind": "crash", "target": "r0", "at": "1s"})"}})
            .scenario.runs == 20);
  CHECK(parse_small_scenario({{"workload.stages.1.task_time", R"({"dist": "exponential", "mean": "1s"})"}})
            .scenario.runs == 20);
  // Two waves of ten-day maps on one core per node.
  CHECK(parse_small_scenario({{"workload.stages.0.task_time", "10d"}}).scenario.horizon >=
        100 * 20 * 86'400_s);
  // A terabyte through a 1 MB/s store.
  CHECK(parse_small_scenario({{"workload.stages.0.input", "1TB"},
                              {"cluster.storage", R"({"kind": "external", "bandwidth": "1MB/s"})"}})
            .scenario.horizon >= 100 * 1e6_s);
  CHECK(parse_small_scenario({{"seed", "18446744073709551615"}}).scenario.seed == UINT64_MAX);
  CHECK_CONTAINS(get_override_error({{"seed", "1.5"}}), "not a whole number");
}

TEST_CASE("an error message has the file, line, column, path and cause") {
  CHECK(get_parse_error(
            "{\n  // é\n  \"cluster\": {\"nodes_per_rack\": 2, /* é */ \"rakcs\": 1}, \"workload\": {}}") ==
        R"(s.json:3:44: cluster.rakcs: unknown key; did you mean "racks"?)");
  CHECK(get_parse_error("{\"runs\": 1,\r\n \"runs\": 2}") ==
        R"(s.json:2:2: duplicate key "runs" (first on line 1))");
  CHECK(get_parse_error(R"({"runs": 1,})") ==
        "s.json:1:12: not valid JSON: remove the comma before this '}'");
  CHECK(get_parse_error("{}") == R"(s.json:1:1: "cluster" is required)");
  CHECK(get_parse_error(R"({"cluster": 3})") == R"(s.json:1:2: cluster: expected an object {...}, not "3")");
  CHECK_CONTAINS(
      get_parse_error("{\"cluster\": {\"nodes_per_rack\": 1},\n\"workload\": {\"stages\": [{\"task_time\": "
                      "[\"1s\", 25]}]}}"),
      R"(s.json:2:46: workload.stages.0.task_time.1: "25" has no unit)");
  CHECK_CONTAINS(get_parse_error(""), "empty");
  CHECK_CONTAINS(get_parse_error(std::string(100'000, '[')), "nesting depth exceeds the limit of 32");
  CHECK_CONTAINS(capture_error([] { read_scenario("absent.json", get_fake_catalog()); }),
                 "absent.json: cannot open: No such file");
  CHECK_CONTAINS(capture_error([] { read_scenario(".", get_fake_catalog()); }), "Is a directory");
  CHECK(get_parse_error("\xEF\xBB\xBF" + std::string{small_scenario}) == "accepted");
}

TEST_CASE("cluster keys are parsed and validated") {
  const Cluster cluster =
      parse_small_scenario(
          {{"cluster.spares", "3"},
           {"cluster.replacement.delay", "2min"},
           {"cluster.transfers", "per-pair"},
           {"cluster.storage", R"({"dfs.socket.timeout": 20000, "dfs.heartbeat.interval": 5})"}})
          .scenario.cluster;
  CHECK(cluster.replacement_delay == 120_s);
  CHECK(cluster.transfers == TransferMode::per_pair);
  CHECK(cluster.storage.socket_timeout == 20_s);
  CHECK(cluster.storage.heartbeat_interval == 5_s);
  CHECK(cluster.get_rack_machines(RackId{0}) ==
        std::vector{NodeId{0}, NodeId{1}, NodeId{2}, NodeId{6}, NodeId{8}});
  CHECK(cluster.get_host_name(NodeId{5}) == "r1n2");
  CHECK(cluster.get_host_name(NodeId{8}) == "r0n4");
  CHECK(cluster.get_host_name(cluster.get_store()) == "storage");

  CHECK_CONTAINS(get_override_error({{"cluster.storage.socket_timeout", "60"}}), "has no unit");
  CHECK_CONTAINS(get_override_error({{"cluster.storage.bandwidth", "1GB/s"}}), "applies only with");
  CHECK_CONTAINS(get_override_error({{"cluster.storage", R"({"kind": "external", "replicas": 2})"}}),
                 "applies only with");
  CHECK_CONTAINS(get_override_error({{"cluster.storage", R"({"replicas": 2, "dfs.replication": 2})"}}),
                 R"(is already set as "replicas")");
  CHECK_CONTAINS(get_override_error({{"cluster.racks", "2e9"}}),
                 "6000000000 nodes and spares exceed the limit");
  CHECK_CONTAINS(get_override_error({{"cluster.node.nic", "0Gbps"}}), "out of range");
  CHECK_CONTAINS(get_override_error({{"cluster.cores", "2"}}), "belongs in cluster.node");
}

TEST_CASE("stages are sorted topologically, and state gets its default") {
  const Job job = parse_job(R"([
    {"name": "join", "tasks": 2, "task_time": "1s", "output": "5MiB", "blocking": true, "sink": "client",
     "from": [{"stage": "small", "exchange": "broadcast", "build": true}, {"stage": "large", "exchange": "forward"}]},
    {"name": "large", "task_time": ["1s", "3s"], "output": "100MiB"},
    {"name": "small", "tasks": 1, "task_time": "1s", "output": "2MiB", "blocking": true, "state": "0B"}])");
  REQUIRE(job.stages.size() == 3);
  const Stage& join = job.stages.back();
  CHECK(job.stages.front().name == "large");
  CHECK(job.stages.front().tasks == 2);
  CHECK(job.stages.front().state == 0_MiB);
  CHECK(job.stages[StageId{1}].state == 0_MiB);
  CHECK(join.state == 7_MiB);
  CHECK(join.sink == Sink::client);
  CHECK(join.from[0].from == StageId{1});
  CHECK(join.from[0].exchange == Exchange::broadcast);
  CHECK(join.from[1].from == StageId{0});
  CHECK(job.count_consumers()[StageId{1}] == 1);
}

TEST_CASE("invalid stages are rejected") {
  CHECK_CONTAINS(get_stages_error(R"([{"name": "tail", "task_time": ["1s"], "from": "a"},
                              {"name": "a", "task_time": ["1s"], "from": "b"},
                              {"name": "b", "task_time": ["1s"], "from": "a"}])"),
                 "cycle: a reads b reads a");
  CHECK_CONTAINS(get_stages_error("[]"), "empty");
  CHECK_CONTAINS(get_override_error({{"workload.stages.1.from", "reduce"}}), "cycle: reduce reads reduce");
  CHECK_CONTAINS(get_override_error({{"workload.stages.1.from", "mpa"}}),
                 R"(unknown stage "mpa"; did you mean "map"?)");
  CHECK_CONTAINS(get_override_error({{"workload.stages.1.from.1", "map"}}), "listed twice");
  CHECK_CONTAINS(
      get_override_error({{"workload.stages.1.from.0", R"({"stage": "map", "exchange": "forward"})"}}),
      "equal task counts");
  CHECK_CONTAINS(get_override_error({{"workload.stages.1.name", "map"}}), "duplicate stage name");
  CHECK_CONTAINS(get_override_error({{"workload.stages.1.skew", "2.5"}}), "2.5 exceeds the task count, 2");
  CHECK_CONTAINS(get_override_error({{"workload.stages.1.task_time", R"(["1s"])"}}),
                 "is 2, but task_time lists 1");
  CHECK_CONTAINS(get_override_error({{"workload.stages.0.sink", "client"}}), "only to a final stage");
  CHECK_CONTAINS(get_override_error({{"workload.stages.0.tasks", "1e9"}}), "exceed the limit");
  CHECK_CONTAINS(get_override_error({{"workload.stages.0.rate", "8/s"}}), "only to a stream");
  CHECK_CONTAINS(get_override_error({{"workload.duration", "1h"}}), "does not apply to a stream");
  CHECK_CONTAINS(get_override_error({{"workload.split_size", "1GB"}}), R"(only with "trace")");
}

TEST_CASE("distributions are parsed and validated") {
  CHECK(parse_task_time(R"({"dist": "Weibull", "mean": "2min", "shape": 0.7})") ==
        Distribution{DistributionKind::weibull, 120_s, 0.7, 0, 0_s, 0_s});
  CHECK(parse_task_time(R"({"dist": "lognormal", "mean": "2s", "sigma": 1.5})").sigma == 1.5);
  for (const char* text : {R"({"dist": "uniform", "min": "2s", "max": "8s"})",
                           R"({"dist": "uniform", "mean": "5s", "max": "8s"})",
                           R"({"dist": "uniform", "mean": "5s", "min": "2s"})"}) {
    CHECK(parse_task_time(text) == Distribution{DistributionKind::uniform, 5_s, 1, 0, 2_s, 8_s});
  }
  const auto get_error = [](const char* text) { return capture_error([&] { parse_task_time(text); }); };
  CHECK_CONTAINS(get_error(R"({"dist": "exponential", "mean": "1s", "shape": 2})"),
                 R"(only with "dist": "weibull")");
  CHECK_CONTAINS(get_error(R"({"dist": "exponential", "mean": "1s", "max": "2s"})"),
                 R"(only with "dist": "uniform")");
  CHECK_CONTAINS(get_error(R"({"dist": "weibull", "mean": "1s"})"), R"("shape" is required)");
  CHECK_CONTAINS(get_error(R"({"dist": "uniform", "mean": "1s", "max": "3s"})"), "twice the mean");
  CHECK_CONTAINS(get_error(R"({"dist": "uniform", "mean": "1s", "min": "3s"})"), "min <= mean <= max");
  CHECK_CONTAINS(get_error(R"({"dist": "uniform", "mean": "2s", "min": "1s", "max": "5s"})"),
                 "midpoint of min and max, 3 s");
}

TEST_CASE("jobs are sorted by submit time, which scale does not change") {
  const Override jobs{"workload", R"({"scale": 3, "warmup": "5s", "jobs": [
    {"name": "late", "submit": "1min", "nodes": 2,
     "stages": [{"task_time": ["1s", "2s"], "input": "1MiB", "output": "2MiB", "blocking": true}]},
    {"stages": [{"tasks": 4, "task_time": {"dist": "uniform", "min": "1s", "max": "3s"}}]}]})"};
  const Scenario scenario = parse_small_scenario({jobs}).scenario;
  const Job& early = scenario.workload.jobs.front();
  const Job& late = scenario.workload.jobs.back();
  CHECK(early.name == "job1");
  CHECK(!early.nodes);
  CHECK(std::get<Distribution>(early.stages.front().task_time) ==
        Distribution{DistributionKind::uniform, 6_s, 1, 0, 3_s, 9_s});
  CHECK(late.submit == 60_s);
  CHECK(late.nodes == 2);
  CHECK(std::get<std::vector<Seconds>>(late.stages.front().task_time) == std::vector{3_s, 6_s});
  CHECK(late.stages.front().input == 3_MiB);
  CHECK(late.stages.front().state == 6_MiB);
  CHECK(scenario.workload.warmup == 5_s);
  CHECK(scenario.horizon == 2'592'060_s);

  CHECK_CONTAINS(get_override_error({jobs, {"workload.warmup", "2min"}}), "excludes every job");
  CHECK_CONTAINS(get_override_error({jobs, {"horizon", "30s"}}), "after the last job's submission");
  CHECK_CONTAINS(get_override_error({jobs, {"workload.jobs.1.name", "late"}}), "duplicate job name");
}

TEST_CASE("strategies keep their order and are validated by their engines") {
  const Override strategies{"strategies", R"({
    "z": {"engine": "stream", "config": {"heartbeat.interval": 2000}, "resubmit": {"delay": "1min", "max": "unlimited"}},
    "a": {"engine": "batch", "overheads": "none", "config": {"old.expiry": "60000", "batch.speculate": "false"}}})"};
  const ScenarioFile file = parse_small_scenario({strategies});
  const Strategy& z = file.scenario.strategies.front();
  const Strategy& a = file.scenario.strategies.back();
  CHECK(z.settings.user_values.at("heartbeat.interval") == Value{2_s});
  CHECK(z.settings.overheads);
  CHECK(z.resubmit->max == unlimited_count);
  CHECK(a.settings.user_values.at("batch.expiry") == Value{60_s});
  CHECK(a.settings.user_values.at("batch.speculate") == Value{false});
  CHECK(!a.settings.overheads);
  REQUIRE(file.diagnostics.size() == 1);
  CHECK(file.diagnostics.front().message == "strategy z: nothing fails");

  CHECK_CONTAINS(get_override_error({strategies, {"z:batch.expiry", "1s"}}), "a key of batch, not of stream");
  CHECK_CONTAINS(get_override_error({strategies, {"a:batch.expriy", "1s"}}),
                 R"(did you mean "batch.expiry"?)");
  CHECK_CONTAINS(get_override_error({strategies, {"a:dfs.replication", "1"}}), "belongs in cluster.storage");
  CHECK_CONTAINS(get_override_error({strategies, {"a:engine", "bacth"}}), R"(did you mean "batch"?)");
  CHECK_CONTAINS(
      get_override_error({strategies, {"heartbeat.timeout", "1s"}}),
      "--set heartbeat.timeout=1s: strategies.z.config.heartbeat.timeout: heartbeat.timeout must be");
  CHECK_CONTAINS(get_override_error({{"strategies", "{}"}}), "is empty");
}

TEST_CASE("expectations are parsed and validated") {
  const ScenarioFile file = parse_test_scenario(
      R"({"cluster": {"nodes_per_rack": 1}, "workload": {"stages": [{"task_time": ["1s"]}]},
    "strategies": {"v1": {"engine": "batch"}, "v1.2": {"engine": "batch"}},
    "expect": {"v1.2.completion_s.p95": [0, 9.5], "v1.succeeded": [1, 1]}})");
  REQUIRE(file.expectations.size() == 2);
  CHECK(file.expectations[0].strategy == "v1.2");
  CHECK(file.expectations[0].field == "completion_s.p95");
  CHECK(file.expectations[0].location.to_string() == "s.json:3:16");
  CHECK(file.expectations[0].high == 9.5);
  CHECK(file.expectations[1].strategy == "v1");
  CHECK_CONTAINS(get_override_error({{"expect.rerun.failed", "[2, 1]"}}), "low bound exceeds");
  CHECK_CONTAINS(get_override_error({{"expect.rerun.failed", "1"}}), "expected [low, high]");
  CHECK_CONTAINS(get_override_error({{"expect.rreun.failed", "[1, 1]"}}), R"(did you mean "rerun"?)");
}

TEST_CASE("every key has help text and a default within its range") {
  int key_count = 0;
  for (const Section& section : get_scenario_sections()) {
    for (const Parameter& parameter : section.parameters) {
      CAPTURE(parameter.key);
      CHECK(!parameter.help.empty());
      CHECK(!describe_values(parameter).empty());
      if (!parameter.fallback.empty()) CHECK_NOTHROW(parse_value(parameter, parameter.fallback));
      ++key_count;
    }
  }
  CHECK(key_count > 80);
}

}  // namespace
}  // namespace faultline::test
