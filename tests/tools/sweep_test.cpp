#include "tests/support/contains.hpp"
#include "tests/tools/restart_sandbox.hpp"

namespace faultline {
namespace {

using doctest::Approx;

const std::string examples = FAULTLINE_SOURCE_DIR "/scenarios/";

double get_point_mean(const nlohmann::json& point, const char* strategy, const char* metric) {
  return point.at("strategies").at(strategy).at(metric).at("mean");
}

TEST_CASE("all points use the same faults, so a delay of one second is significant") {
  const RestartSandbox sandbox;
  const auto sweep = sandbox.run_json(
      "sweep s.json --vary olap.restart.delay=61s,60s --vary olap.exchange.timeout=1min,2min");
  const auto& points = sweep.at("points");
  CHECK(points.at(1).at("set") == R"({"olap.restart.delay": "61s", "olap.exchange.timeout": "2min"})"_json);
  CHECK(get_point_mean(points[0], "query", "completion_s") -
            get_point_mean(points[2], "query", "completion_s") ==
        Approx(get_point_mean(points[0], "query", "faults")));
  CHECK(points.at(2).at("strategies").at("query") == sandbox.run_query(""));
  CHECK(sweep.at("best").at("point") == 2);
  CHECK(sweep.at("best").at("level").size() == 1);
  CHECK(sweep.at("best").at("level").at(0).at("point") == 3);
  CHECK(sweep.at("no_effect") == nlohmann::json{"olap.exchange.timeout"});
}

TEST_CASE("a key with no effect in this Hadoop version is reported") {
  const auto result = RestartSandbox{}.run("faultline sweep " + examples +
                                           "expiry-sweep.json --runs 2 --set hadoop.version=0.20 "
                                           "--vary mapred.jobtracker.blacklist.fault-bucket-width=5,15");
  CHECK(result.err == match_substring("has no effect"));
  CHECK(result.out == match_substring("has no effect: all its values"));
}

TEST_CASE("the expiry example shows both sides of the trade-off") {
  const auto sweep = RestartSandbox{}.run_json(
      "sweep " + examples +
      "expiry-sweep.json --runs 12 --vary mapred.tasktracker.expiry.interval=5s,80s,10min");
  const auto& points = sweep.at("points");
  CHECK(sweep.at("best").at("point") == 1);
  CHECK(get_point_mean(points[0], "hadoop", "false_expiries") >
        1 + get_point_mean(points[1], "hadoop", "false_expiries"));
  CHECK(get_point_mean(points[2], "hadoop", "completion_s") >
        60 + get_point_mean(points[1], "hadoop", "completion_s"));
}

TEST_CASE("the blacklist example shows both sides of the trade-off") {
  const auto sweep =
      RestartSandbox{}.run_json("sweep " + examples +
                                "blacklist-sweep.json --runs 2 --vary mapred.max.tracker.failures=2 "
                                "--vary mapred.max.tracker.blacklists=1,8,64");
  const auto& points = sweep.at("points");
  for (const int extreme : {0, 2})
    CHECK(get_point_mean(points[extreme], "hadoop", "job_latency_s") >
          get_point_mean(points[1], "hadoop", "job_latency_s"));
  CHECK(get_point_mean(points[0], "hadoop", "healthy_listings") >
        get_point_mean(points[1], "hadoop", "healthy_listings"));
  CHECK(get_point_mean(points[2], "hadoop", "failed_attempts") >
        get_point_mean(points[1], "hadoop", "failed_attempts"));
}

TEST_CASE("the scenario may define the axes and the goal") {
  const auto sweep = RestartSandbox{}.run_json(
      R"(sweep s.json --set 'sweep={"cluster.nodes_per_rack": "1..2"}' --set 'goal={"maximize": "completion_s.p50"}')");
  CHECK(sweep.at("best").at("set").at("cluster.nodes_per_rack") == "1");
}

TEST_CASE("a break-even is found with its interval") {
  // `warm` adds 30 s at start-up to save 10 min per crash.
  const RestartSandbox sandbox;
  const std::string flags =
      R"( s.json --set olap.restart.delay=10min --set 'strategies.warm={"engine": "olap", "overheads": "none",)"
      R"( "config": {"olap.detection.timeout": "0s", "olap.restart.delay": "0s", "olap.startup.overhead": "30s"}}' --vary faults.0.every.mean=1h..30d)";
  // 30 s = 600 s (e^(W/M) - 1) at M = 73,786 s.
  const auto crossing = sandbox.run_json("break-even" + flags + " --runs 40").at("break_even").at(0);
  CHECK(crossing.at("better_below") == "warm");
  CHECK(crossing.at("better_above") == "query");
  CHECK(contains_value(crossing.at("ci95"), 73'786));
  CHECK(get_width(crossing.at("ci95")) < 73'786);
  CHECK(sandbox.run("faultline break-even" + flags + " --runs 10 --set warm:olap.startup.overhead=1d").out ==
        match_substring("query is better than warm throughout"));
}

TEST_CASE("tune finds the lowest cost that meets a deadline, and confirms it on independent runs") {
  // 12 tasks of 10 min take 2 h on one core; 5 cores take as long as 4, and 3 are too slow.
  const RestartSandbox sandbox;
  const std::string command =
      "tune s.json --set workload.stages.0.tasks=12 --set workload.stages.0.task_time=10min --set "
      "cluster.nodes_per_rack=11 "
      "--vary cluster.nodes_per_rack=2,3,5,7,11 --vary olap.exchange.timeout=1min,5min --price 1 --minimize "
      "cost --deadline 35min --require 'deadline_share>=99%' --runs 10 --out d";
  const auto tuned = sandbox.run_json(command).at("strategies").at("query");
  CHECK(tuned.at("set") == R"({"cluster.nodes_per_rack": "7", "olap.exchange.timeout": "1min"})"_json);
  CHECK(tuned.at("confirmed") == true);
  CHECK(tuned.at("gain_share").get<double>() == Approx(1 - 14.0 / 22).epsilon(0.01));
  CHECK(tuned.at("requirements").at(0).at("surely_met") == true);
  CHECK(tuned.at("snippets").at("flags") == "--set cluster.nodes_per_rack=7\n");
  CHECK(sandbox.run("faultline " + command).out ==
        match_substring("Confirmed on independent runs: mean cost is"));
  CHECK(sandbox.run_json("report d").at("points").at(1).at("strategies").at("query") == tuned.at("tuned"));
  CHECK(sandbox.run("cut -d, -f7 d/runs.csv | sed -n 2p").out == "100000000\n");
}

TEST_CASE("with no keys, tune finds Daly's interval, and keeps a timeout that no fault exercises") {
  const RestartSandbox sandbox;
  const auto tuned =
      sandbox
          .run_json(
              R"(tune s.json --runs 24 --set faults.0.every.mean=1h --set workload.scale=10 --set 'strategies.mpi={"engine": "mpi",)"
              R"( "overheads": "none", "config": {"mpi.checkpoint.interval": "1h", "mpi.checkpoint.overhead": "60s", "mpi.restore.overhead": "120s",)"
              R"( "mpi.detection.timeout": "0s", "mpi.restart.delay": "0s", "mpi.max.attempts": "unlimited"}}')")
          .at("strategies");
  CHECK_FALSE(tuned.contains("query"));
  CHECK(tuned.at("mpi").at("confirmed") == true);
  // The closed form gives 44,862 s at 10 min, near its minimum, and 1 h is 40% worse.
  CHECK(tuned.at("mpi").at("tuned").at("completion_s").at("mean").get<double>() ==
        Approx(44'862).epsilon(0.02));
  CHECK(sandbox.run("faultline tune s.json --runs 2").err == match_substring("no pauses or partitions"));
}

TEST_CASE("invalid studies exit with status 2 and report the cause") {
  const RestartSandbox sandbox;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"sweep s.json", "nothing to sweep"},
      {"sweep s.json --vary cluster.racks", "missing"},
      {"sweep s.json --vary cluster.rakcs=1,2", "racks"},
      {"sweep s.json --vary cluster.racks=1,0", "--vary cluster.racks=0"},
      {"sweep s.json --vary runs=1,2", "cannot be varied"},
      {"sweep s.json --vary seed=1..200:+1 --vary cluster.racks=1..200:+1", "over the limit"},
      {"sweep s.json --vary seed=1,2 --shard 1/2", "--out"},
      {"sweep s.json --vary seed=1,2 --shard 3/2 --out d", "K/N"},
      {"sweep s.json --vary seed=1,2 --shard 1/2 --out d --precision 1%", "shards"},
      {"sweep s.json --vary seed=1,2 --minimize speed", "speed"},
      {"sweep s.json --vary seed=1,2 --require 'availability>=99.9'", "not a valid value"},
      {"run s.json --out s.json", "cannot create the directory"},
      {"run s.json --precision 5", "precision"},
      {"tune s.json --vary olap.restart.delay=1s,soon", "soon"},
      {"tune s.json --vary olap.restrat.delay=1s,2s", "olap.restart.delay"},
      {"tune s.json --strategy qurey", "query"},
      {"break-even s.json --vary cluster.racks=1..4", "two strategies"},
      {"break-even s.json", "one range"},
      {"report .", "no results"}};
  sandbox.check_errors(cases);
}

/// A strategy that starts later than `query`, and restarts sooner.
const std::string with_standby =
    R"( --set 'strategies.standby={"engine": "olap", "overheads": "none", "config": {"olap.detection.timeout": "0s",)"
    R"( "olap.restart.delay": "1s", "olap.startup.overhead": "30s"}}')";

TEST_CASE("the value at which failures are no longer observed is not a break-even") {
  // With two attempts `query` fails more often at every MTBF, and is faster at long ones.
  const RestartSandbox sandbox;
  const std::string command = "break-even s.json --vary faults.0.every.mean=1h..3000h --runs 20" +
                              with_standby +
                              " --set query:olap.max.attempts=2 --set standby:olap.max.attempts=unlimited";
  const auto crossing = sandbox.run_json(command).at("break_even").at(0);
  CHECK(crossing.at("safer") == "standby");
  CHECK(crossing.at("ci95").is_null());
  const std::string output = sandbox.run("faultline " + command + " | tr '\\n' ' '").out;
  CHECK(output == match_substring("standby fails less below about"));
  CHECK(!output.contains("95% confidence"));
}

TEST_CASE("no fault rate is ranked best: each has its own best setting or strategy") {
  const RestartSandbox sandbox;
  const std::string rates =
      "sweep s.json --runs 10 --vary faults.0.every.mean=20h,1000h --set olap.restart.delay=1h";
  const auto get_output = [&](const std::string& extra_flags) {
    return sandbox.run("faultline " + rates + extra_flags + " | tr '\\n' ' '").out;
  };
  CHECK(get_output("") == match_substring("No point is best"));
  CHECK(get_output("").find("vs best") == std::string::npos);
  // `standby` adds 30 s per run to save 1 h per crash: 185 s at an MTBF of 20 h, and 4 s at 1000 h.
  const std::string strategies = get_output(with_standby);
  CHECK(strategies == match_substring("Best under faults.0.every.mean=20h: standby, where"));
  CHECK(strategies == match_substring("Best under faults.0.every.mean=1000h: query, where"));

  const std::string delays = " --vary olap.restart.delay=1h,1s";
  CHECK(get_output(delays) ==
        match_substring("Best under faults.0.every.mean=20h: olap.restart.delay=1s, where"));
  const auto rankings = sandbox.run_json(rates + delays).at("by_circumstances");
  CHECK(rankings.at(0).at("set") == R"({"faults.0.every.mean": "20h"})"_json);
  CHECK(rankings.at(0).at("best").at("point") == 1);
  CHECK(rankings.at(1).at("best").at("point") == 3);
}

TEST_CASE("the JSON of each command reports the value that auto selected") {
  const RestartSandbox sandbox;
  const std::string flags = " s.json --runs 2 --set olap.materialize=auto";
  const auto chosen = R"({"olap.materialize": "none"})"_json;
  const std::string delays = " --vary olap.restart.delay=1min,1s";
  CHECK(sandbox.run_json("run" + flags).at("strategies").at("query").at("auto") == chosen);
  CHECK(
      sandbox.run_json("sweep" + flags + delays).at("points").at(1).at("strategies").at("query").at("auto") ==
      chosen);
  CHECK(sandbox.run_json("tune" + flags + delays).at("strategies").at("query").at("tuned").at("auto") ==
        chosen);
}

TEST_CASE("tune keeps a separate value of a shared key for each strategy") {
  const RestartSandbox sandbox;
  const std::string command = "tune s.json --runs 10 --vary olap.restart.delay=1s,1min,5min" + with_standby;
  const auto tuned = sandbox.run_json(command).at("strategies");
  CHECK(tuned.at("query").at("snippets").at("flags") == "--set query:olap.restart.delay=1s\n");
  CHECK(tuned.at("standby").at("changed") == false);
  CHECK(tuned.at("standby").at("set").at("olap.restart.delay") == "1s");
  CHECK(sandbox.run("faultline " + command).out.find("unset") == std::string::npos);
}

TEST_CASE("with no keys, tune searches the detection timeout of YARN, Spark and Trino") {
  const auto tuned =
      RestartSandbox{}
          .run_json(
              R"(tune s.json --runs 2 --set workload.stages.0.task_time=1min --set 'strategies={"y": {"engine": "yarn"},)"
              R"( "s": {"engine": "spark"}, "t": {"engine": "trino"}}')")
          .at("strategies");
  CHECK(tuned.at("y").at("set").contains("y:yarn.nm.liveness-monitor.expiry-interval-ms"));
  CHECK(tuned.at("s").at("set").contains("s:spark.network.timeout"));
  CHECK(tuned.at("t").at("set").contains("t:query.remote-task.max-error-duration"));
}

}  // namespace
}  // namespace faultline
