#include "analysis/experiment/axis.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "analysis/experiment/study.hpp"
#include "analysis/report/snippet.hpp"
#include "sim/core/text.hpp"
#include "tests/support/contains.hpp"

namespace faultline {
namespace {

const ScenarioSource three_engine_source{"s.json",
                                         R"({
  "cluster": {"nodes_per_rack": 4},
  "workload": {"stages": [{"name": "scan", "tasks": 4, "task_time": "100s"}]},
  "faults": [{"kind": "crash", "target": "any-node", "every": {"dist": "exponential", "mean": "2h"}}],
  "strategies": {"h": {"engine": "mapreduce", "config": {"mapreduce.job.maxtaskfailures.per.tracker": 3}},
                 "f": {"engine": "flink"}, "o": {"engine": "olap"}}})",
                                         {}};

Axis make_test_axis(const std::string& key, std::string_view values) {
  return make_axis({key, split_values(values), SourceLocation::make_for_origin("here")},
                   three_engine_source.read_scenario());
}

std::string expand_values(const std::string& key, std::string_view values) {
  return join_strings(make_test_axis(key, values).values, " ");
}

TEST_CASE("ranges expand in the unit of the key") {
  CHECK(expand_values("olap.restart.delay", "30s..2min:4") == "30s 1min 90s 2min");
  CHECK(expand_values("olap.restart.delay", "1s..1000s:log:4") == "1s 10s 100s 1000s");
  CHECK(expand_values("olap.restart.delay", "15s..5min:x2") == "15s 30s 1min 2min 4min");
  CHECK(expand_values("olap.restart.delay", "0..1s:+250ms,1h") == "0 250ms 500ms 750ms 1s 1h");
  CHECK(expand_values("olap.restart.delay", "1000s..1002s:3") == "1000s 1001s 1002s");
  CHECK(expand_values("mapred.tasktracker.expiry.interval", "60000..180000:3") == "60000 2min 180000");
  CHECK(expand_values("mapred.jobtracker.blacklist.fault-bucket-width", "1..3:9") == "1 2min 3min");
  CHECK(expand_values("cluster.racks", "5..2") == "5 4 3 2");
  CHECK(expand_values("cluster.racks", "1..4:log:9") == "1 2 3 4");
  CHECK(expand_values("cluster.node.nic", "1Gbps..3Gbps:3") == "1Gbps 250MB/s 3Gbps");
  CHECK(expand_values("workload.stages.scan.input", "256MiB..4GiB:x4") == "256MiB 1GiB 4GiB");
  CHECK(expand_values("workload.stages.0.task_time", "1min..3min:3") == "1min 2min 3min");
  CHECK(expand_values("faults.0.every.shape", "0.5..1:3") == "0.5 0.75 1");
  CHECK(make_test_axis("faults.0.every.mean", "1h..30d").values.size() == 9);
}

TEST_CASE("a list may contain JSON, and a path is not a range") {
  CHECK(expand_values("faults.0.target", R"(["r0n0", "r0n1"], master)") == R"(["r0n0", "r0n1"] master)");
  CHECK(expand_values("workload.trace", "../a.tsv,../b.tsv") == "../a.tsv ../b.tsv");
}

TEST_CASE("an invalid range is rejected with its cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"1..10", "with its unit"}, {"1s..", "with its unit"},   {"0..1s:log", "above zero"},
      {"1s..2s:x1", "above 1"},   {"1s..2s:+0", "above zero"}, {"1s..2s:fast", "A..B:log"},
      {"1s..1s", "must differ"},  {"1s..1d:+1ms", "at most"},  {"1s,,2s", "missing"},
      {"1s..unlimited", "finite"}};
  for (const auto& row : cases) {
    CHECK_THROWS_WITH_AS(make_test_axis("olap.restart.delay", row.first), match_substring(row.second),
                         InputError);
  }
}

TEST_CASE("an axis has the scenario's current value and detects logarithmic spacing") {
  CHECK(make_test_axis("mapred.max.tracker.failures", "1,2").current == "3");
  CHECK(make_test_axis("h:mapred.tasktracker.expiry.interval", "1s").is_current("10min"));
  Axis unlimited_axis = make_test_axis("olap.max.attempts", "3");
  unlimited_axis.current = "unlimited";
  CHECK_FALSE(unlimited_axis.is_current("3"));
  CHECK(unlimited_axis.is_current("unlimited"));
  CHECK(make_test_axis("faults.0.every.mean", "1h").current == "2h");
  CHECK(make_test_axis("dfs.replication", "1").current == "3");
  CHECK_FALSE(make_test_axis("execution.checkpointing.interval", "1s").current);
  CHECK(make_test_axis("cluster.racks", "1,10,100").is_logarithmic());
  CHECK_FALSE(make_test_axis("cluster.racks", "10,20,30").is_logarithmic());
}

TEST_CASE("the first axis changes slowest, and an unaffected strategy shares its runs") {
  Study study = make_study(
      three_engine_source, three_engine_source.read_scenario(),
      std::vector<AxisText>{{"olap.restart.delay", {"1s", "2s"}}, {"heartbeat.timeout", {"20s", "30s"}}});
  add_grid(study);
  REQUIRE(study.points.size() == 4);
  CHECK(study.points[1].values == std::vector<std::string>{"1s", "30s"});
  CHECK(study.points[0].cells[0] == study.points[3].cells[0]);
  CHECK(study.points[0].cells[1] != study.points[1].cells[1]);
  CHECK(study.points[0].cells[2] == study.points[1].cells[2]);
}

TEST_CASE("a grid replaces the parser's notes and keeps those that were appended") {
  ScenarioFile base = three_engine_source.read_scenario();
  base.diagnostics.push_back({.code = DiagnosticCode::auto_value, .key = "only in the base"});
  const std::vector<AxisText> axes{{"mapred.tasktracker.expiry.interval", {"10.0005s", "1min"}}};
  Study study = make_study(three_engine_source, base, axes);
  add_grid(study);
  const std::vector<Diagnostic>& notes = study.base.diagnostics;
  CHECK_FALSE(std::ranges::contains(notes, "only in the base", &Diagnostic::key));
  REQUIRE(std::ranges::count(notes, DiagnosticCode::not_native, &Diagnostic::code) == 1);
  CHECK(notes.back().message == match_substring("10.0005s is rounded up to 10.001s"));
}

TEST_CASE("two aliases of one key are rejected as separate axes") {
  const std::vector<AxisText> axes{{"mapred.task.timeout", {"1s"}}, {"h:mapreduce.task.timeout", {"2s"}}};
  CHECK_THROWS_WITH_AS(make_study(three_engine_source, three_engine_source.read_scenario(), axes),
                       match_substring("overrides the axis"), InputError);
}

TEST_CASE("snippets use the native units of each system") {
  const std::vector<Override> changes{{"h:mapred.tasktracker.expiry.interval", "1.5min"},
                                      {"execution.checkpointing.interval", "2.5s"},
                                      {"mapred.jobtracker.blacklist.fault-timeout-window", "2h"},
                                      {"heartbeat.timeout", "120s"},
                                      {"cluster.storage.replicas", "2"},
                                      {"hadoop.version", "0.20"},
                                      {"olap.restart.delay", "1 s"}};
  const std::vector<Snippet> snippets = make_snippets(changes, three_engine_source.read_scenario());
  REQUIRE(snippets.size() == 4);
  CHECK(snippets[0].file == "mapred-site.xml");
  CHECK(snippets[0].text ==
        match_substring("<name>mapred.tasktracker.expiry.interval</name>\n  <value>90000</value>"));
  CHECK(snippets[0].text == match_substring("<value>120</value>"));
  CHECK(snippets[1].file == "config.yaml");
  CHECK(snippets[1].text == "execution.checkpointing.interval: 2500 ms\nheartbeat.timeout: 2 min\n");
  CHECK(snippets[2].file == "hdfs-site.xml");
  CHECK(snippets[2].text == match_substring("<name>dfs.replication</name>"));
  CHECK(snippets[3].text == "--set hadoop.version=0.20\n--set 'olap.restart.delay=1 s'\n");
}

TEST_CASE("Storm snippets use integers in the unit of each key") {
  ScenarioSource source = three_engine_source;
  source.overrides = {{"strategies", R"({"s": {"engine": "storm"}})"},
                      {"workload", R"({"duration": "1h", "stages": [{"tasks": 1, "rate": "1/s"}]})"}};
  const std::vector<Override> changes{{"nimbus.task.timeout.secs", "44.5s"},
                                      {"storm.zookeeper.session.timeout", "1min"},
                                      {"supervisor.worker.shutdown.sleep.secs", "500ms"},
                                      {"supervisor.slots.ports", "6700,6701"},
                                      {"storm.nimbus.standby", "true"}};
  const std::vector<Snippet> snippets = make_snippets(changes, source.read_scenario());
  REQUIRE(snippets.size() == 2);
  CHECK(snippets[0].file == "storm.yaml");
  CHECK(snippets[0].text ==
        "nimbus.task.timeout.secs: 45\nstorm.zookeeper.session.timeout: 60000\n"
        "supervisor.worker.shutdown.sleep.secs: 1\nsupervisor.slots.ports: [6700,6701]\n");
  CHECK(snippets[1].text == "--set storm.nimbus.standby=true\n");
}

TEST_CASE("Spark and Trino snippets use their own files and syntax") {
  ScenarioSource source = three_engine_source;
  source.overrides = {{"strategies", R"({"s": {"engine": "spark"}, "t": {"engine": "trino"}})"}};
  const std::vector<Override> changes{{"s:spark.network.timeout", "2min"},
                                      {"spark.locality.wait", "2.5s"},
                                      {"spark.worker.timeout", "1.5min"},
                                      {"spark.stage.maxAttempts", "unlimited"},
                                      {"query.remote-task.max-error-duration", "120s"},
                                      {"retry_max_delay", "100s"},
                                      {"exchange.deduplication-buffer-size", "64MiB"},
                                      {"spark.task.overhead", "1s"},
                                      {"trino.worker.heap", "8GB"}};
  const std::vector<Snippet> snippets = make_snippets(changes, source.read_scenario());
  REQUIRE(snippets.size() == 3);
  CHECK(snippets[0].file == "spark-defaults.conf");
  CHECK(snippets[0].text ==
        "spark.network.timeout 120s\nspark.locality.wait 2500ms\nspark.worker.timeout 90\n"
        "spark.stage.maxAttempts 2147483647\n");
  CHECK(snippets[1].file == "config.properties");
  CHECK(snippets[1].text ==
        "query.remote-task.max-error-duration=2.00m\nretry-max-delay=100.00s\n"
        "exchange.deduplication-buffer-size=64MB\n");
  CHECK(snippets[2].text == "--set spark.task.overhead=1s\n--set trino.worker.heap=8GB\n");
}

}  // namespace
}  // namespace faultline
