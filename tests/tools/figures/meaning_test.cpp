#include <algorithm>

#include "tests/support/contains.hpp"
#include "tests/tools/figures/regression_sandbox.hpp"
#include "tests/tools/restart_sandbox.hpp"

namespace faultline {
namespace {

std::string join_lines(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text;
}

TEST_CASE("a run with a failed job has not succeeded, and has no negative delay") {
  const auto result = get_regression_result("negative-delay-after-job-failure", "olap");
  CHECK(result.at("jobs_failed").at("mean") == 1);
  CHECK(result.at("failed") == 1);
  CHECK(result.at("success_share") == 0);
  CHECK(result.at("job_success_share") == 0.5);
  CHECK(result.at("delay_s").is_null());
  CHECK(result.at("job_delay_s").at("min") == 0);
  CHECK_FALSE(run_regression("run", "negative-delay-after-job-failure", "--markdown").contains("save"));
  CHECK(run_regression("explain", "negative-delay-after-job-failure") ==
        match_substring("1 of its 2 jobs failed"));
}

TEST_CASE("a job that fails in the warm-up gives the others no negative delay") {
  const auto result =
      get_regression_result("negative-delay-after-job-failure", "olap", "--set workload.warmup=500ms");
  CHECK(result.at("causes").at(0).at("jobs") == 1);
  CHECK(result.at("delay_s").at("mean") == 0);
  CHECK(result.at("job_delay_s").at("mean") == 0);
}

TEST_CASE("a stream that loses records or delivers nothing has not succeeded") {
  const auto get_result = [](const std::string& flags) {
    return get_regression_result("stream-success-with-data-loss", "checkpoint", flags);
  };
  // The scenario's `expect` checks the number of lost records.
  CHECK(get_result("").at("causes").at(0).at("cause") == "the stream lost records");

  const std::string long_retention = "--set expect=null --set workload.stages.0.retention=7d";
  const auto late = get_result(long_retention);
  CHECK(late.at("visible_lag_s").at("mean") > 23 * 3600);
  CHECK(late.at("succeeded") == 1);

  const auto no_output = get_result(long_retention +
                                    " --set faults.0.at=0s"
                                    " --set faults.0.duration=25h");
  CHECK(no_output.at("lost_records").at("mean") == 0);
  CHECK(no_output.at("failed") == 1);
  CHECK(no_output.at("causes").at(0).at("cause").get<std::string>() == match_substring("delivered nothing"));
}

TEST_CASE("results stored by 0.2.0 keep their outcomes") {
  const RestartSandbox sandbox;
  sandbox.run("cp -r " FAULTLINE_SOURCE_DIR "/tests/tools/release-0.2.0/* .");
  const auto jobs = sandbox.run_json("report jobs").at("strategies").at("olap");
  CHECK(jobs.at("succeeded") == 1);
  CHECK(jobs.at("jobs_failed").at("mean") == 1);
  CHECK(jobs.at("completion_s").at("mean").get<double>() == doctest::Approx(71));
  CHECK(jobs.at("lost_capacity_core_s").is_null());
  CHECK(sandbox.run("faultline report jobs").err ==
        match_substring("keep the outcomes that Faultline 0.2.0 stored"));
  const auto stream = sandbox.run_json("report stream").at("strategies").at("checkpoint");
  CHECK(stream.at("succeeded") == 1);
  CHECK(stream.at("lost_records").at("mean").get<double>() == doctest::Approx(858e6).epsilon(0.01));
}

TEST_CASE("the monetary loss is the difference in cost from the baseline") {
  // 4 nodes x (40 s + 30 s) are billed, against 4 x 60 s.
  const std::string report = run_regression("run", "preempted-node-cost", "--markdown");
  CHECK(report == match_substring("| 0 | 0.0111 |\n"));
  CHECK(report == match_substring("largest overhead: down time (99.4%"));
}

TEST_CASE("a delay is attributed to the capacity lost to down nodes") {
  // One of four nodes is down for the whole run.
  const std::string report = run_regression("run", "initial-outage-attribution", "--markdown");
  CHECK(report == match_substring("largest overhead: down time (25.0%"));
  CHECK_FALSE(report.contains("overhead: lost work"));
  const std::string explanation =
      join_lines(run_regression("explain", "initial-outage-attribution", "--set faults.1=null"));
  CHECK(explanation == match_substring("mainly r0n1"));
  CHECK(explanation == match_substring("Capacity lost"));
}

TEST_CASE("a down node that the job does not need is not the cause of a delay") {
  const std::string flags =
      "--set cluster.nodes_per_rack=5 --set faults.1.at=5min --set faults.1.duration=0s"
      R"( --set 'strategies={"olap": {"engine": "olap", "overheads": "none"}}')";
  const auto result = get_regression_result("initial-outage-attribution", "olap", flags);
  CHECK(result.at("down_core_s").at("mean") > 1200);
  CHECK(result.at("lost_capacity_core_s").at("mean") == 0);
  CHECK(run_regression("run", "initial-outage-attribution", flags + " --markdown") ==
        match_substring("overhead: lost work"));
}

TEST_CASE("a delay is attributed to a slow node, and a wait for a repair to the down time") {
  CHECK(run_regression("run", "initial-outage-attribution",
                       "--markdown --set faults.0.kind=slow --set faults.0.factor=0.5") ==
        match_substring("restart: completion time 10 min 1 s without faults. Faults add 10 min 6 s; largest "
                        "overhead: slow hosts"));
  const std::string outage =
      R"(--markdown --set 'faults=[{"kind": "crash", "target": "r0n1", "at": "1min", "duration": "5h"}]')";
  CHECK(run_regression("run", "interval-with-long-tailed-repairs", outage) ==
        match_substring("overhead: down time"));
}

TEST_CASE("a delay is attributed to detection, although the other nodes keep working") {
  // The crash destroys 3 s of work, which runs again after spark.network.timeout, 2 min.
  const std::string flags =
      R"(--markdown --set 'strategies={"spark": {"engine": "spark"}}')"
      R"( --set 'faults=[{"kind": "crash", "target": "r0n1", "at": "3s", "duration": "1s"}]')";
  CHECK(run_regression("run", "initial-outage-attribution", flags) ==
        match_substring("overhead: waiting for detection"));
}

TEST_CASE("a stream that the engine fails reports no cost saving") {
  const std::string flags =
      R"(--markdown --price 1 --set expect=null --set 'strategies={"bare": {"engine": "flink"}}')"
      " --set faults.0.target=r0n0 --set faults.0.duration=1min";
  const std::string report = run_regression("run", "stream-success-with-data-loss", flags);
  CHECK(report == match_substring("| bare | failed |"));
  CHECK(report == match_substring("| 0 | \\- |\n"));
}

TEST_CASE("task errors do not depend on the order in which other tasks are launched") {
  // Each task fails until its own first success, regardless of the slot count.
  for (const std::string config :
       {R"("spark", "config": {"spark.task.maxFailures": 99})",
        R"("trino", "config": {"retry-policy": "TASK", "task-retry-attempts-per-task": 99})"}) {
    const auto count_failures = [&](int nodes) {
      return get_regression_result(
                 "initial-outage-attribution", "s",
                 std::format(R"(--set cluster.nodes_per_rack={} --set 'strategies={{"s": {{"engine": {}}}}}')"
                             R"( --set 'faults=[{{"kind": "task-error", "probability": 0.4}}]')",
                             nodes, config))
          .at("faults")
          .at("mean");
    };
    CHECK(count_failures(1) > 0);
    CHECK(count_failures(1) == count_failures(4));
  }
}

TEST_CASE("explain gives the probability of a rare fault, whichever was forced") {
  // 1 - exp(-1 / 2.8 - 1 / 7.75)
  for (int run = 0; run < 4; ++run) {
    CHECK(join_lines(run_regression("explain", "explain-rare-fault-probability",
                                    std::format("--run {}", run))) == match_substring("38.5% of runs"));
  }
}

}  // namespace
}  // namespace faultline
