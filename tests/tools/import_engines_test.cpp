#include <nlohmann/json.hpp>

#include "tests/support/shared_file.hpp"
#include "tests/tools/import_sandbox.hpp"

namespace faultline {
namespace {

TEST_CASE("Spark's and Trino's settings are copied without their secrets") {
  const ImportSandbox sandbox;
  sandbox.write("spark-defaults.conf",
                "# note\r\nspark.master  spark://me:hunter1@head:7077\r\nspark.task.maxFailures=\\\r\n  9\r\n"
                "spark.executor.cores : 16\r\nspark.executor.extraJavaOptions -Dpassword=hunter2\r\n"
                "spark.executor.heartbeatInterval 1h\r\nspark.dynamicAllocation.enabled true\r\n");
  const auto spark = sandbox.import_files("spark-defaults.conf");
  CHECK(spark.strategies.front().settings.user_values.at("spark.task.maxFailures") == Value{9});
  CHECK(spark.cluster.node.cores == 16);
  CHECK(spark.text == match_substring("spark://host"));
  CHECK(spark.notes == match_substring("spark.executor.heartbeatInterval is skipped"));
  CHECK(spark.notes == match_substring("not modelled by spark: spark.dynamicAllocation.enabled"));

  sandbox.write("etc/config.properties",
                "retry-policy=TASK\nretry-initial-delay=1m\ndiscovery.uri=http://me:hunter3@head\n");
  const auto trino = sandbox.import_files("etc");
  CHECK(trino.strategies.front().settings.user_values.at("retry-initial-delay") == Value{60_s});
  CHECK((spark.text + spark.notes + trino.text + trino.notes).find("hunter") == std::string::npos);
}

TEST_CASE("Trino's release comes from a query, a server log or its keys, and selects the names that apply") {
  const ImportSandbox sandbox;
  const auto import_values = [&](const std::string& files) {
    return sandbox.import_files(files).strategies.front().settings.user_values;
  };
  sandbox.write(
      "config.properties",
      "retry-policy=TASK\nmax-tasks-waiting-for-node-per-query=7\nmemory.heap-headroom-per-node=20%\n");
  const auto newest = import_values("config.properties");
  CHECK_FALSE(newest.contains("trino.version"));
  CHECK(newest.at("max-tasks-waiting-for-node-per-query") == Value{7});
  CHECK(newest.at("memory.heap-headroom-per-node") == Value{std::string{"20%"}});

  sandbox.write("q.json",
                R"({"queryId": "q", "state": "FINISHED", "queryStats": {}, "version": {"version": "434-e.1"},
    "retryPolicy": "TASK", "outputStage": {"stageId": "q.0", "stageStats": {"totalScheduledTime": "1.00m"}}})");
  const auto oldest = import_values("q.json config.properties");
  CHECK(oldest.at("trino.version") == Value{std::string{"434"}});
  CHECK_FALSE(oldest.contains("trino.exchange.copy.overhead"));
  CHECK_FALSE(oldest.contains("max-tasks-waiting-for-node-per-query"));
  CHECK_FALSE(oldest.contains("memory.heap-headroom-per-node"));

  sandbox.write("old.properties", "failure-detector.threshold=0.2\n");
  CHECK(import_values("old.properties").at("trino.version") == Value{std::string{"476"}});
  for (const std::string line :
       {"Trino version: 470", "\n   \x1b[36mTrino version:     \x1b[0m\x1b[33m470\x1b[0m"}) {
    sandbox.write("server.log",
                  "2026-01-01T00:00:00.000Z\tINFO\tmain\tio.trino.server.Server\t" + line + '\n');
    CHECK(import_values("server.log old.properties").at("trino.version") == Value{std::string{"470"}});
  }
}

TEST_CASE("the tutorial's files import, and run under every engine for bounded jobs") {
  std::string engines;
  for (const EngineSchema& engine : get_engine_catalog()) {
    if (engine.name != "storm") engines += " --compare " + std::string{engine.name};
  }
  const Sandbox::Result result =
      Sandbox{}.run("cp " FAULTLINE_SOURCE_DIR
                    "/docs/tutorial/* . && faultline import eventlog.gz outages.csv --fleet 20 -o s.json" +
                    engines + " && faultline run s.json --runs 1 --set faults=null --json");
  REQUIRE_MESSAGE(result.status == 0, result.err);
  const nlohmann::json strategies = nlohmann::json::parse(result.out)["strategies"];
  CHECK(strategies["spark"]["completion_s"]["mean"].get<double>() == doctest::Approx(2313).epsilon(0.1));
  for (const nlohmann::json& strategy : strategies) CHECK(strategy["succeeded"].get<int>() == 1);
}

TEST_CASE("imported measured runs reproduce their real durations") {
  for (const auto& [file, flags, seconds] :
       {std::tuple{"spark-eventlogs/spark-3stage-clean-a.jsonl.gz", " --job 1", 53.562},
        {"spark-eventlogs/spark-2stage-clean.jsonl.gz", " --job 1", 54.08},
        {"trino-queries/trino-none-clean.query.json.gz", "", 30.969},
        {"trino-queries/trino-task-clean.query.json.gz", "", 31.325}}) {
    const auto path = find_shared_file(std::string{"data/measured/"} + file);
    if (!path) continue;
    const Sandbox::Result result =
        Sandbox{}.run("faultline import -o s.json " + *path + flags + " && faultline run s.json --json");
    REQUIRE_MESSAGE(result.status == 0, result.err);
    CHECK(nlohmann::json::parse(result.out)["strategies"].front()["completion_s"]["mean"].get<double>() ==
          doctest::Approx(seconds).epsilon(0.05));
  }
}

}  // namespace
}  // namespace faultline
