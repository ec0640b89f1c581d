#include <format>
#include <map>

#include "sim/core/text.hpp"
#include "sim/parser/section_readers.hpp"
#include "tests/tools/import_sandbox.hpp"

namespace faultline {
namespace {

/// Runs `command`, and checks that the fake secret is in no output and in no file of `output/`.
Sandbox::Result run_without_leak(const Sandbox& sandbox, const std::string& command) {
  Sandbox::Result result = sandbox.run("mkdir -p output && " + command);
  CHECK_MESSAGE(!to_lower(result.out + result.err).contains("faketoken"), result.out, result.err);
  CHECK(sandbox.run("grep -rli faketoken output").out == "");
  return result;
}

constexpr std::string_view import_and_run =
    "rm -rf output/* && faultline import {} --nodes 2 -o output/s.json && "
    "faultline run output/s.json --runs 1 --jobs 1 --out output/results";

TEST_CASE("a health script is imported as a placeholder") {
  const ImportSandbox sandbox;
  const std::string path =
      FAULTLINE_SOURCE_DIR "/tests/regressions/health-script-value-copied-mapred-site.xml";
  CHECK(run_without_leak(sandbox, std::format(import_and_run, path)).status == 0);
  CHECK(sandbox.run("cat output/s.json").out ==
        match_substring(R"("mapred.healthChecker.script.path": "redacted")"));
  CHECK(sandbox.run("test -s output/results/manifest.json -a -s output/results/report.html").status == 0);
}

std::string make_settings_file(const EngineSchema& engine, std::string_view value) {
  const bool is_xml = engine.name == "mapreduce" || engine.name == "yarn";
  std::vector<std::string_view> keys = list_keys(engine.parameters);
  if (is_xml) keys.append_range(list_keys(reading::get_storage_parameters()));
  keys.emplace_back("other.retry.command");
  std::string text;
  for (const std::string_view key : keys) {
    if (is_xml) {
      text += std::format("<property><name>{}</name><value>{}</value></property>\n", key, value);
    } else {
      const bool is_yaml = engine.name == "flink" || engine.name == "storm";
      text += is_yaml ? std::format("{}: '{}'\n", key, value) : std::format("{}={}\n", key, value);
    }
  }
  return is_xml ? "<configuration>" + text + "</configuration>" : text;
}

TEST_CASE("a secret in any key of any engine reaches no output") {
  const std::map<std::string_view, std::string> file_names{
      {"mapreduce", "mapred-site.xml"}, {"yarn", "yarn-site.xml"},      {"flink", "config.yaml"},
      {"spark", "spark-defaults.conf"}, {"trino", "config.properties"}, {"storm", "storm.yaml"}};
  for (const EngineSchema& engine : get_engine_catalog()) {
    if (!file_names.contains(engine.name)) continue;
    const ImportSandbox sandbox;
    const std::string& name = file_names.at(engine.name);
    for (const char* value : {"/opt/x.sh token=FAKETOKEN", "faketoken://user:FAKETOKEN@faketoken:8041",
                              "6700,FAKETOKEN", "5 FAKETOKEN", "local[FAKETOKEN]"}) {
      INFO(name, ": ", value);
      sandbox.write(name, make_settings_file(engine, value));
      const Sandbox::Result result = run_without_leak(sandbox, std::format(import_and_run, name));
      CHECK(result.status == 0);
      CHECK(result.err == match_substring("is skipped: its value is not"));
    }
  }
}

TEST_CASE("an address keeps its port, and a master its kind") {
  const ImportSandbox sandbox;
  sandbox.write(
      "yarn-site.xml",
      R"(<configuration><property name="yarn.nodemanager.address" value="${name}:8041"/></configuration>)");
  CHECK(sandbox.import_files("yarn-site.xml").text ==
        match_substring(R"("yarn.nodemanager.address": "host:8041")"));
  sandbox.write("spark-defaults.conf", "spark.master yarn\n");
  CHECK(sandbox.import_files("spark-defaults.conf").text == match_substring(R"("spark.master": "yarn")"));
}

TEST_CASE("an error does not quote the file") {
  const ImportSandbox sandbox;
  const std::map<std::string, std::string> files{
      {"alias/config.yaml", "a: *FAKETOKEN\n"},
      {"version/config.yaml", "%YAML FAKETOKEN\n---\na: 1\n"},
      {"quote/storm.yaml", "a: \"FAKETOKEN\nb: 1\n"},
      {"include/core-site.xml", R"(<configuration><xi:include href="more?FAKETOKEN"/></configuration>)"},
      {"syntax/core-site.xml", "<configuration><value>FAKETOKEN</FAKETOKEN>"},
      {"syntax/log.json", R"({"Event": FAKETOKEN})"},
      {"state/query.json", R"({"queryId": "q", "queryStats": {}, "state": "FAKETOKEN"})"},
      {"time/query.json", R"({"queryId": "q", "queryStats": {}, "state": "FINISHED",
                              "outputStage": {"stageStats": {"totalScheduledTime": "FAKETOKEN"}}})"}};
  for (const auto& [name, text] : files) {
    sandbox.write(name, text);
    const Sandbox::Result result = run_without_leak(sandbox, "faultline import " + name);
    CHECK_MESSAGE(result.status == 2, name);
    CHECK(result.err == match_substring(name));
  }
}

TEST_CASE("a log's names and reasons are copied only in the forms that the system generates") {
  const ImportSandbox sandbox;
  sandbox.write("spark.json", R"(
{"Event":"SparkListenerEnvironmentUpdate","Spark Properties":{"spark.master":"FAKETOKEN","spark.task.cpus":"FAKETOKEN"}}
{"Event":"SparkListenerJobStart","Job ID":0,"Stage Infos":[{"Stage ID":0,"Stage Name":"faketoken","Number of Tasks":1}]}
{"Event":"SparkListenerTaskEnd","Stage ID":0,"Task End Reason":{"Reason":"FAKETOKEN"},"Task Info":{"Host":"FAKETOKEN"}}
{"Event":"SparkListenerTaskEnd","Stage ID":0,"Task End Reason":{"Reason":"Success"},"Task Info":{"Launch Time":1000,"Finish Time":2000}}
)");
  sandbox.write("trino.json",
                R"({"queryId": "FAKETOKEN", "queryStats": {"elapsedTime": "1.00s"}, "state": "FINISHED",
    "retryPolicy": "FAKETOKEN", "session": {"systemProperties": {"retry_max_delay": "FAKETOKEN"}},
    "outputStage": {"stageId": "FAKETOKEN", "stageStats": {"totalScheduledTime": "1s"}}})");
  sandbox.write("rumen.json",
                R"({"jobID": "FAKETOKEN", "outcome": "SUCCESS", "submitTime": 1000, "finishTime": 4000,
    "jobProperties": {"mapred.healthChecker.script.path": "FAKETOKEN"}, "mapTasks": [{"taskID": "FAKETOKEN",
    "attempts": [{"result": "SUCCESS", "hostName": "/FAKETOKEN/FAKETOKEN", "startTime": 2000, "finishTime": 3000}]}]})");
  const Sandbox::Result result =
      run_without_leak(sandbox, "faultline import spark.json trino.json rumen.json");
  CHECK_MESSAGE(result.status == 0, result.err);
  for (const char* name : {R"("job-0")", R"("query")", R"("job")"})
    CHECK(result.out == match_substring(name));
}

TEST_CASE("an unclosed quote does not hide the keys after it") {
  const ImportSandbox sandbox;
  for (const char* text : {"env.java.opts: \"-Da=b\nheartbeat.timeout: 20s\n",
                           "a: 'b\nheartbeat.timeout: 20s\nc: d'\n", "a: \"C:\\\nheartbeat.timeout: 20s\n"}) {
    sandbox.write("flink-conf.yaml", text);
    CHECK(sandbox.import_files("flink-conf.yaml").text == match_substring(R"("heartbeat.timeout": "20s")"));
    sandbox.write("config.yaml", text);
    CHECK(sandbox.expect_error("import config.yaml") ==
          match_substring("config.yaml:1: not valid YAML: a quote is not closed"));
  }
  sandbox.write("config.yaml", "# é\na: \"b\n  c: \\\"d\"\ne: 'it''s'\nheartbeat.timeout: 20s\n");
  CHECK(sandbox.import_files("config.yaml").text == match_substring(R"("heartbeat.timeout": "20s")"));
}

}  // namespace
}  // namespace faultline
