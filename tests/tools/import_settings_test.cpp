#include <format>

#include "tests/tools/import_sandbox.hpp"

namespace faultline {
namespace {

std::string format_property(std::string_view name, std::string_view value, std::string_view extra_xml = "") {
  return std::format("<property><name> {} </name><value>{}</value>{}</property>\n", name, value, extra_xml);
}

const Value& get_setting(const Scenario& scenario, const std::string& key) {
  return scenario.strategies.front().settings.user_values.at(key);
}

TEST_CASE("Hadoop's files finalize, override, include and reference each other's keys") {
  const ImportSandbox sandbox;
  sandbox.write("conf/core-site.xml",
                "<configuration>" + format_property("mapred.map.max.attempts", "7", "<final>true</final>") +
                    format_property("mapred.reduce.max.attempts", "${tries}") +
                    format_property("mapred.task.timeout", "${c}${zz}${c}") +
                    format_property("mapred.max.tracker.failures", " 7 ") +
                    format_property("mapred.tasktracker.expiry.interval", "5000") +
                    format_property("fs.s3.awsSecretAccessKey", "hunter2") + "</configuration>");
  sandbox.write("conf/mapred-site.xml",
                R"(<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/>
                  <xi:include href="absent.xml"><xi:fallback/></xi:include>)" +
                    format_property("mapred.map.max.attempts", "2") + format_property("tries", "0x10") +
                    format_property("c", "1") +
                    format_property("mapreduce.jobtracker.expire.trackers.interval", "60000") +
                    format_property("mapred.reduce.max.attempts", "") +
                    format_property("mapred.job.retry.wait", "hunter3") + "</configuration>");
  sandbox.write("conf/more.xml",
                R"(<configuration><property name="dfs.replication" value="2"/></configuration>)");
  const auto scenario = sandbox.import_files("conf");
  CHECK(get_setting(scenario, "mapred.map.max.attempts") == Value{7});
  CHECK(get_setting(scenario, "mapred.reduce.max.attempts") == Value{16});
  CHECK(get_setting(scenario, "mapred.tasktracker.expiry.interval") == Value{60_s});
  CHECK(scenario.strategies.front().settings.user_values.size() == 3);
  CHECK(scenario.cluster.storage.replicas == 2);
  CHECK(scenario.notes ==
        match_substring("mapred.max.tracker.failures is skipped: its value has surrounding whitespace"));
  CHECK(scenario.notes == match_substring("mapred.task.timeout is skipped"));
  CHECK(scenario.notes == match_substring("not modelled by mapreduce: mapred.job.retry.wait"));
  CHECK((scenario.text + scenario.notes).find("hunter") == std::string::npos);

  sandbox.write("bad.xml", "<configuration>\n<property></configuration>");
  CHECK(sandbox.expect_error("import bad.xml") == match_substring("bad.xml:2:"));
}

TEST_CASE("Flink's keys are the same flat or nested") {
  const ImportSandbox sandbox;
  sandbox.write("config.yaml",
                "execution:\n  checkpointing:\n    interval: 3 min  # often\nheartbeat.timeout: "
                "20000\ns3.secret-key: hunter2\n");
  sandbox.write(
      "flink-conf.yaml",
      "env.java.opts: -Da: *b\nexecution.checkpointing.interval: 180000 # often\nheartbeat.timeout: 20s\n");
  for (const char* name : {"config.yaml", "flink-conf.yaml"}) {
    const auto scenario = sandbox.import_files(name);
    CHECK(get_setting(scenario, "execution.checkpointing.interval") == Value{180_s});
    CHECK(get_setting(scenario, "heartbeat.timeout") == Value{20_s});
    CHECK(!scenario.text.contains("hunter"));
  }
}

TEST_CASE("Flink's files select its release, and whether missing slots are awaited") {
  const ImportSandbox sandbox;
  sandbox.write("flink-conf.yaml", "heartbeat.timeout: 20s\n");
  const auto standalone = sandbox.import_files("flink-conf.yaml");
  CHECK(standalone.text == match_substring(R"("flink.version": "1.20")"));
  CHECK(!standalone.text.contains("start-up-time"));
  sandbox.write("job.yaml",
                "kind: FlinkDeployment\nspec:\n  flinkVersion: v2_1\n  flinkConfiguration:\n"
                "    heartbeat.timeout: 20s\n");
  const auto deployment = sandbox.import_files("job.yaml");
  CHECK(get_setting(deployment, "flink.version") == Value{std::string{"2.1"}});
  CHECK(get_setting(deployment, "resourcemanager.standalone.start-up-time") == Value{0_s});
}

TEST_CASE("storm.yaml imports its keys, its ports and a runnable stream") {
  const ImportSandbox sandbox;
  sandbox.write("conf/storm.yaml",
                "storm.zookeeper.auth.password: hunter2\nnimbus.seeds: [a, b]\nnimbus.task.timeout.secs: "
                "45\ntopology.max.spout.pending: null\nsupervisor.slots.ports:\n  - 6700\n  - 6701\n");
  const auto scenario = sandbox.import_files("conf");
  CHECK(scenario.strategies.front().engine == "storm");
  CHECK(get_setting(scenario, "nimbus.task.timeout.secs") == Value{45_s});
  CHECK(get_setting(scenario, "supervisor.slots.ports") == Value{std::string{"6700,6701"}});
  CHECK(!scenario.text.contains("hunter"));
  CHECK(sandbox.run("faultline import conf --compare flink -o s.json && faultline run s.json").status == 0);
}

std::string make_outage_csv(int count) {
  std::string table = "node,start_h,downtime_min\n";
  for (int day = 0; day < count; ++day) table += std::format("n{},{},30\n", day, 24 * day + (day % 2) * 5);
  return table;
}

TEST_CASE("a failure log is fitted per node, or replayed if it is too short") {
  const ImportSandbox sandbox;
  sandbox.write("long.csv", make_outage_csv(21));
  const auto fault = std::get<HostFault>(sandbox.import_files("long.csv --fleet 50").faults.front());
  CHECK(fault.scope == FaultScope::each_node);
  CHECK(fault.timing.interval->mean == 50 * 86400_s);
  CHECK(fault.timing.duration->mean == 1800_s);
  CHECK(std::get<FaultTrace>(sandbox.import_files("long.csv --replay --where downtime_min=30").faults.front())
            .outages.size() == 21);
  CHECK(sandbox.run("faultline fit long.csv").out == match_substring(R"("target": "any-node")"));

  sandbox.write("short.csv", make_outage_csv(5));
  CHECK(std::holds_alternative<FaultTrace>(sandbox.import_files("short.csv").faults.front()));
  CHECK(sandbox.expect_error("fit short.csv") == match_substring("too little data"));
  CHECK(sandbox.run("mkdir sub && faultline import short.csv -o sub/s.json && faultline check sub/s.json")
            .status == 0);
  CHECK(sandbox.expect_error("import short.csv -o long.csv") == match_substring("already exists"));
}

TEST_CASE("the starter scenario runs, and the schema lists every engine's keys") {
  const ImportSandbox sandbox;
  CHECK(sandbox.run("faultline init s.json && faultline run s.json --runs 2").status == 0);
  const std::string schema = sandbox.run("faultline schema").out;
  for (const EngineSchema& engine : get_engine_catalog()) {
    for (const std::string_view key : list_keys(engine.parameters))
      CHECK(schema.find(std::format(R"("{}": {{)", key)) != std::string::npos);
  }
}

}  // namespace
}  // namespace faultline
