#include <format>

#include "tests/support/contains.hpp"
#include "tests/tools/advice/advice_sandbox.hpp"

namespace faultline {
namespace {

TEST_CASE("a bound on a percentile permits no loss, and a bound on the mean does") {
  // One attempt drops 15% of the input.
  const AdviceSandbox sandbox;
  const auto count_rejected = [&](const std::string& goal) {
    return sandbox.run_json("report d " + goal).at("best").at("rejected").size();
  };
  sandbox.run_json("sweep " + get_regression_path("tune-hides-dropped-data") +
                   " --vary mapred.map.max.attempts=1,4 --runs 10 --out d");
  CHECK(count_rejected("--require 'dropped_share.p50<=25%'") == 1);
  CHECK(count_rejected("--minimize dropped_share.p50") == 1);
  CHECK(count_rejected("--require 'dropped_share.mean<=25%'") == 0);
  CHECK(sandbox.read_output("sweep " + get_regression_path("success-share-ignores-failed-jobs") +
                            " --vary spark.task.maxFailures=2,4 --runs 20 --require 'jobs_failed.p50<=0'") ==
        match_substring("rejected"));
}

TEST_CASE("a setting that disables exactly-once is rejected, unless the goal limits duplicates") {
  const AdviceSandbox sandbox;
  for (const std::string_view command : {"tune", "sweep"}) {
    CAPTURE(command);
    const std::string arguments =
        std::format("{} {} --vary sink.delivery-guarantee=at-least-once,exactly-once", command,
                    get_regression_path("tune-gives-up-exactly-once"));
    const std::string output = sandbox.read_output(arguments);
    CHECK(matches_regex(output, "Rejected: sink.delivery-guarantee=at-least-once duplicates [0-9]+ records"));
    CHECK(output == match_substring("Keep the current settings"));
    const std::string permitted = sandbox.read_output(arguments + " --require 'duplicate_records<=10000000'");
    CHECK(matches_regex(permitted,
                        "(Confirmed|Best).*It duplicates [0-9]+ records in an average run, against 0 now"));
  }
}

TEST_CASE("a checkpointing mode that overcounts records is rejected") {
  const auto rejected = AdviceSandbox{}
                            .run_json("sweep " + get_regression_path("tune-gives-up-exactly-once") +
                                      " --set flink.checkpoint.barrier-spread=1s --vary "
                                      "execution.checkpointing.mode=AT_LEAST_ONCE,EXACTLY_ONCE")
                            .at("best")
                            .at("rejected");
  REQUIRE(rejected.size() == 1);
  CHECK(get_mean(rejected.at(0).at("losses"), "overcounted_records") > 0);
}

TEST_CASE("more duplicates are reported but not rejected if the current settings have some") {
  // A restart replays the records since the last checkpoint, so a longer interval duplicates more.
  const std::string output = AdviceSandbox{}.read_output(
      "sweep " + get_regression_path("tune-gives-up-exactly-once") +
      " --set sink.delivery-guarantee=at-least-once --vary execution.checkpointing.interval=2min,20min "
      "--maximize duplicate_records.p50 --runs 20");
  CHECK_FALSE(output.contains("Rejected"));
  CHECK(
      matches_regex(output, "Best.*It duplicates [0-9]+ records in an average run, against [1-9][0-9]+ now"));
}

TEST_CASE("a setting that replays lost records is recommended, and its duplicates are reported") {
  const std::string output =
      AdviceSandbox{}.read_output("sweep " + get_regression_path("tune-confirms-record-loss") +
                                  " --set topology.acker.executors=0 --vary topology.acker.executors=0,4 "
                                  "--runs 8 --set workload.duration=2h");
  CHECK(matches_regex(output, "Best: topology.acker.executors=4.*duplicates [0-9]+ records"));
}

TEST_CASE("a rejection states whether the increase is significant") {
  // One attempt fails a job in 97% of runs. Three such runs are not significant (p = 1/8), and twelve are.
  const AdviceSandbox sandbox;
  const std::string command = "sweep " + get_regression_path("success-share-ignores-failed-jobs") +
                              " --vary spark.task.maxFailures=1,8 --set spark.task.maxFailures=8 --runs ";
  CHECK(
      sandbox.read_output(command + "3") ==
      match_substring(
          "The difference is not significant: more --runs, or a limit such as --require 'success_share>=X'"));
  const std::string output = sandbox.read_output(command + "12");
  CHECK(output == match_substring("Rejected"));
  CHECK_FALSE(output.contains("The difference is not significant"));
}

}  // namespace
}  // namespace faultline
