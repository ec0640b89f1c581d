#include "tests/support/contains.hpp"
#include "tests/tools/advice/advice_sandbox.hpp"

namespace faultline {
namespace {

using doctest::Approx;

TEST_CASE("a setting that fails jobs is rejected, also with a requirement on success_share") {
  // A job of n tasks survives with probability 0.9^n: (2 x 0.185 + 0.81) / 3 = 39% of jobs.
  const AdviceSandbox sandbox;
  const std::string flags = get_regression_path("success-share-ignores-failed-jobs") +
                            " --vary spark.task.maxFailures=1,4,8 --require 'success_share>=90%' --runs 30";
  const auto tuned = sandbox.run_json("tune " + flags).at("strategies").at("spark");
  CHECK(tuned.at("set").at("spark.task.maxFailures") == "4");
  CHECK(tuned.at("snippets").empty());
  CHECK(tuned.at("rejected").at(0).at("set").at("spark.task.maxFailures") == "1");
  CHECK(get_mean(tuned.at("rejected").at(0).at("losses"), "failed_job_share") == Approx(0.61).epsilon(0.06));
  const std::string text = sandbox.read_output("sweep " + flags);
  CHECK(text == match_substring("Rejected: spark.task.maxFailures=1 fails "));
  CHECK_FALSE(text.contains("Best"));
}

TEST_CASE("every output of a tuning names the setting that drops input") {
  const AdviceSandbox sandbox;
  const std::string command = "tune " + get_regression_path("tune-hides-dropped-data") +
                              " --vary mapred.map.max.attempts=1,2,4,8 --runs 12 --out d";
  const auto tuned = sandbox.run_json(command).at("strategies").at("hadoop");
  CHECK(tuned.at("confirmed") == false);
  CHECK(tuned.at("snippets").empty());
  // Each task has one attempt, which fails with probability 0.15.
  CHECK(std::abs(get_mean(tuned.at("rejected").at(0).at("losses"), "dropped_share") - 0.15) < 0.03);
  for (const std::string& text : {sandbox.read_output(command), sandbox.read_output("report d"),
                                  sandbox.run("cat d/report.md").out, sandbox.run("cat d/report.html").out}) {
    CHECK(matches_regex(text, "Rejected: mapred.map.max.attempts=1 drops 1[0-9.]+% of the input"));
    CHECK_FALSE(text.contains("Best"));
    CHECK_FALSE(text.contains("For mapred-site.xml"));
  }
  CHECK(sandbox.run("grep dropped_share d/summary.csv | grep ',\"1\",'").out.ends_with(",rejected\n"));
}

TEST_CASE("a setting that loses records is rejected, unless the goal limits lost records") {
  const AdviceSandbox sandbox;
  // After a kill, a topology without ackers has the lower lag. After a crash it stalls on full connections.
  const std::string flags =
      get_regression_path("tune-confirms-record-loss") +
      " --vary topology.acker.executors=0,4 --runs 6 --set workload.duration=2h --set faults.0.kind=kill";
  const std::string text = sandbox.read_output("tune " + flags + " --minimize visible_lag_s");
  CHECK(text == match_substring("Rejected: topology.acker.executors=0 "));
  CHECK(matches_regex(text, "loses [0-9]+ records"));
  CHECK_FALSE(text.contains("topology.acker.executors: 0"));
  const std::string permitted = sandbox.read_output("tune " + flags + " --require 'lost_records<=10000000'");
  CHECK(permitted.ends_with("topology.acker.executors: 0 "));
  CHECK(matches_regex(permitted, "Confirmed.*loses [0-9]+ records"));
}

TEST_CASE("a sweep runs the current settings when its grid lacks them") {
  const AdviceSandbox sandbox;
  const std::string command = "sweep " + get_regression_path("tune-hides-dropped-data") +
                              " --vary mapred.map.max.attempts=1,2 --runs 10 --out d";
  const auto sweep = sandbox.run_json(command);
  CHECK(sweep.at("points").size() == 2);
  CHECK(sweep.at("reference_points").size() == 1);
  CHECK(sweep.at("best").at("set").at("mapred.map.max.attempts") == "4");
  CHECK(sweep.at("best").at("point").is_null());
  CHECK(sweep.at("best").at("rejected").size() == 2);
  CHECK(sandbox.run_json("report d") == sweep);
  // One attempt drops 15%, and two drop 0.15^2 = 2.25%.
  const auto permitted = sandbox.run_json("report d --require 'dropped_share<=25%'").at("best");
  CHECK(permitted.at("point") == 0);
  CHECK(permitted.at("snippets").at("mapred-site.xml").get<std::string>() ==
        match_substring("<value>1</value>"));
  CHECK(sandbox.read_output("report d --require 'completion_s<=270s'") ==
        match_substring("No point meets the requirements without failing more jobs or losing more data."));
}

TEST_CASE("each environment has its own reference point") {
  const auto rankings =
      AdviceSandbox{}
          .run_json(
              "sweep s.json --runs 10 --vary faults.0.every.mean=2h,100h --vary olap.restart.delay=5min,9min")
          .at("by_circumstances");
  REQUIRE(rankings.size() == 2);
  for (const auto& ranking : rankings) {
    CHECK(ranking.at("best").at("is_current") == true);
    CHECK(ranking.at("best").at("set").at("olap.restart.delay") == "60s");
    CHECK(ranking.at("best").at("set").at("faults.0.every.mean") ==
          ranking.at("set").at("faults.0.every.mean"));
  }
}

TEST_CASE("an insignificant gain gets neither Best nor a snippet") {
  const AdviceSandbox sandbox;
  const std::string flags =
      get_regression_path("insignificant-winner") + " --vary execution.checkpointing.interval=";
  const std::string sweep = "sweep " + flags + "60s,61s,62s --out d";
  const std::string tune = "tune " + flags + "58s,60s,62s,64s --seed 3";
  for (const std::string& text :
       {sandbox.read_output(sweep), sandbox.run("cat d/report.md").out, sandbox.read_output(tune)}) {
    CHECK(text == match_substring("Keep the current settings"));
    CHECK_FALSE(text.contains("Best"));
    CHECK_FALSE(text.contains("For config.yaml"));
  }
  const auto best = sandbox.run_json(sweep).at("best");
  CHECK(best.at("point") == 0);
  CHECK(best.at("significant") == false);
  CHECK(best.at("level").size() == 2);
  const auto tuned = sandbox.run_json(tune).at("strategies").at("flink");
  CHECK(tuned.at("changed") == false);
  CHECK(tuned.at("snippets").empty());
}

TEST_CASE("a requirement that no point meets is reported, and gets no snippet") {
  const AdviceSandbox sandbox;
  const std::string sweep = "sweep " + get_regression_path("sweep-unmet-requirement");
  CHECK(sandbox.read_output(sweep) == match_substring("No point meets the requirements."));
  CHECK(sandbox.read_output(sweep + " --markdown") == match_substring("No point meets the requirements."));
  // The query takes 3,600 s without faults, and 6,289 s at an MTBF of 1 h.
  CHECK(sandbox.read_output(
            "sweep s.json --runs 20 --vary faults.0.every.mean=1h,1000h --require 'completion_s<=62min'") ==
        match_substring("The requirements are not met under faults.0.every.mean=1h."));
  for (const std::string command : {"sweep", "tune"}) {
    const std::string text = sandbox.read_output(
        command + " s.json --runs 10 --vary olap.restart.delay=1s,60s --require 'completion_s<=10min'");
    CHECK(matches_regex(text, "No (point|setting) meets the requirements"));
    CHECK_FALSE(text.contains("--set"));
  }
}

TEST_CASE("a sweep of an expiry shows detection time beside false expiries") {
  // The 90 s hang exceeds the 20 s expiry, and is detected at the next check.
  const std::string text =
      AdviceSandbox{}.read_output("sweep " + get_regression_path("sweep-false-expiry-column"));
  CHECK(matches_regex(text, R"(detection time +false expiries 20s +2[0-9.]+ s +1 10min \(now\) +- +0 )"));
}

TEST_CASE("a sweep with a significant winner ends with its snippet") {
  // Without speculation, a crash costs the expiry interval.
  const AdviceSandbox sandbox;
  const std::string command = "sweep " + get_regression_path("sweep-false-expiry-column") +
                              R"( --set 'faults=[{"kind": "crash", "target": "r0n1", "at": "30s"}]')"
                              " --set mapred.map.tasks.speculative.execution=false";
  const std::string markdown = sandbox.read_output(command +
                                                   " --vary mapred.tasktracker.expiry.interval=20s,10min "
                                                   "--vary mapred.reduce.max.attempts=8,4 --markdown");
  CHECK(matches_regex(markdown, R"(\| 20s \|[^|★]*\|[^|]*★ best)"));
  CHECK(markdown == match_substring("<value>20000</value>"));
  CHECK_FALSE(markdown.contains("<name>mapred.reduce.max.attempts"));
  const std::string text = sandbox.read_output(command);
  CHECK(text == match_substring("Best: mapred.tasktracker.expiry.interval=20s"));
  CHECK(
      text.ends_with("<name>mapred.tasktracker.expiry.interval</name>   <value>20000</value> </property> "));
}

TEST_CASE("a sweep of a timeout prints a skewed interval's bounds, and warns before its snippet") {
  const AdviceSandbox sandbox;
  // No wait for the dead node's NodeManager or DataNode may hide the effect of the expiry interval.
  const std::string command = "sweep " + get_regression_path("yarn-capacity-snippet") +
                              R"( --set 'faults=[{"kind": "crash", "target": "r0n1", "at": "30s"}]')"
                              " --set hadoop.version=3.3 --set cluster.storage.kind=external"
                              " --set yarn.client.nodemanager-connect.max-wait-ms=1s"
                              " --vary yarn.nm.liveness-monitor.expiry-interval-ms=1s";
  const std::string text = sandbox.read_output(command);
  CHECK(matches_regex(text, "settings, by [0-9][^,]* to [^,]* at 95% confidence"));
  CHECK(text == match_substring("10min (now)"));
  for (const std::string& output : {text, sandbox.read_output(command + " --markdown")})
    CHECK(matches_regex(output, "no pauses or partitions.*For yarn-site.xml"));
  CHECK_FALSE(
      sandbox.read_output("sweep " + get_regression_path("sweep-false-expiry-column")).contains("no pauses"));
}

TEST_CASE("a sweep of a blacklist threshold shows failed attempts and blacklisted healthy nodes") {
  const AdviceSandbox sandbox;
  const std::string flags = get_regression_path("success-share-ignores-failed-jobs") +
                            " --runs 4 --set spark.excludeOnFailure.enabled=true --set "
                            "faults.0.probability=0.2 --set spark.task.maxFailures=9"
                            " --vary spark.excludeOnFailure.stage.maxFailedTasksPerExecutor=1,100";
  CHECK(
      matches_regex(sandbox.read_output("sweep " + flags), "failed attempts +healthy blacklisted +by a job"));
  CHECK_FALSE(
      sandbox.read_output("sweep s.json --runs 4 --vary olap.restart.delay=1s,60s").contains("listed"));
}

}  // namespace
}  // namespace faultline
