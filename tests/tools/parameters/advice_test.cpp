#include <doctest/doctest.h>

#include <format>

#include "tests/support/contains.hpp"
#include "tests/tools/sandbox.hpp"

namespace faultline {
namespace {

Sandbox::Result run_regression(std::string_view command, std::string_view name, std::string_view flags = "") {
  Sandbox::Result result = Sandbox{}.run(std::format("faultline {} {}/tests/regressions/{}.json --jobs 1 {}",
                                                     command, FAULTLINE_SOURCE_DIR, name, flags));
  REQUIRE_MESSAGE(result.status == 0, result.err);
  return result;
}

TEST_CASE("a short Spark timeout is in whole seconds, and is printed with the check interval") {
  const std::string output = run_regression("tune", "spark-short-timeout").out;
  const std::string prefix = "\nspark.network.timeout ";
  REQUIRE(output == match_substring(prefix));
  const int seconds = std::stoi(output.substr(output.rfind(prefix) + prefix.size()));
  CHECK(seconds > 10);  // the heartbeat interval
  CHECK(seconds < 60);
  CHECK(output ==
        match_substring(std::format("{0}{1}s\nspark.network.timeoutInterval {1}s\n", prefix, seconds)));
}

TEST_CASE("a failure detector key is advised only for the Trino releases that start with it") {
  const std::string axis = "--vary failure-detector.threshold=0.01,0.5";
  const std::string output =
      run_regression("tune", "trino-detector-snippet", axis + " --set trino.version=476").out;
  CHECK(output == match_substring("Confirmed on independent runs."));
  CHECK(output == match_substring("\nfailure-detector.threshold=0.01\n# On the coordinator only"));
  const Sandbox::Result newest = run_regression("tune", "trino-detector-snippet", axis);
  CHECK(newest.err == match_substring("failure-detector.threshold has no effect in release 484"));
  CHECK_FALSE(newest.out.contains("config.properties"));
}

TEST_CASE("Trino's default error durations are those of its newest release") {
  run_regression("run", "trino-query-retry");
}

TEST_CASE("no limit on Storm's pending tuples is null") {
  CHECK(run_regression("tune", "storm-pending-snippet", "--vary topology.max.spout.pending=0,1").out ==
        match_substring("For storm.yaml:\ntopology.max.spout.pending: null\n"));
}

TEST_CASE("rounding error prints as zero") {
  const std::string output =
      run_regression("tune", "storm-pending-snippet", "--vary topology.max.spout.pending=1,unlimited").out;
  CHECK(output == match_substring("Confirmed"));
  CHECK_FALSE(output.contains("e-1"));
  CHECK_FALSE(output.contains("0.00000"));
}

TEST_CASE("a Kubernetes lease is at least the renew deadline, which exceeds 2.2 retry periods") {
  const std::string lease = "high-availability.kubernetes.leader-election.lease-duration";
  const std::string deadline = "high-availability.kubernetes.leader-election.renew-deadline";
  CHECK(run_regression("tune", "flink-kubernetes-lease", "--runs 2 --vary " + lease).out ==
        match_substring("Keep the current settings"));
  CHECK(run_regression("tune", "flink-kubernetes-lease",
                       std::format("--runs 2 --set {}=12s --vary {}=11500ms,12s,15s", deadline, lease))
            .out == match_substring(std::format("\n{}: 12 s\n", lease)));
  const std::string command =
      "run " FAULTLINE_SOURCE_DIR "/tests/regressions/flink-kubernetes-lease.json --set ";
  Sandbox{}.check_errors({{command + lease + "=14s", "renew-deadline above"},
                          {command + lease + "=500ms", "11001ms"},
                          {command + deadline + "=11s", "11001ms"}});
}

TEST_CASE("the Capacity Scheduler's keys go to its own file") {
  CHECK(run_regression("tune", "yarn-capacity-snippet",
                       "--vary yarn.scheduler.capacity.maximum-am-resource-percent=0.1,0.5")
            .out == match_substring("For capacity-scheduler.xml:\n<property>"));
}

TEST_CASE("Flink's network buffers are valid, and advised only for the release that reads them") {
  CHECK(run_regression("tune", "flink-buffer-snippets", "--vary taskmanager.memory.segment-size=256B..32KiB")
            .out == match_substring("\ntaskmanager.memory.segment-size: 4 kb\n"));
  CHECK(run_regression("tune", "flink-buffer-snippets",
                       "--set flink.version=1.20 --vary taskmanager.network.memory.buffers-per-channel=0,2 "
                       "--vary taskmanager.network.memory.max-buffers-per-channel=1,10")
            .out == match_substring("For config.yaml:\ntaskmanager.network.memory."));
}

TEST_CASE("Flink's failure rate is finite, and a producer's property is a connector option") {
  CHECK(run_regression("tune", "flink-stream-snippets",
                       "--set restart-strategy.type=failure-rate --set faults.0.duration=1min "
                       "--set execution.checkpointing.incremental=true --set state.backend.type=rocksdb "
                       "--vary restart-strategy.failure-rate.max-failures-per-interval=1,unlimited")
            .out == match_substring("max-failures-per-interval: 1000000\n"));
  CHECK(run_regression("tune", "flink-stream-snippets",
                       "--set transaction.timeout.ms=30s --vary transaction.timeout.ms=30s,15min --minimize "
                       "lost_records.mean")
            .out ==
        match_substring("For sink connector options:\n'properties.transaction.timeout.ms' = '900000',\n"));
}

TEST_CASE("a Flink key keeps the name that was given") {
  const std::string key = "jobmanager.adaptive-scheduler.resource-stabilization-timeout";
  CHECK(run_regression("tune", "flink-adaptive-snippet", "--vary " + key + "=10s,5min").out ==
        match_substring("For config.yaml:\n" + key + ": 10 s\n"));
}

TEST_CASE("a note on a key with a longer name does not remove the interval from the search") {
  const Sandbox::Result result = run_regression("tune", "tune-key-substring-match");
  CHECK(result.err == match_substring("interval-during-backlog has no effect"));
  CHECK(result.out == match_substring("\nexecution.checkpointing.interval: "));
  CHECK(result.out == run_regression("tune", "tune-key-substring-match",
                                     "--set execution.checkpointing.interval-during-backlog=null")
                          .out);
}

TEST_CASE("the notes of a sweep or a search apply to all its points") {
  const std::string name = "sweep-false-no-effect-note";
  const std::string note = "restart-strategy.fixed-delay.delay has no effect";
  for (const char* command : {"sweep", "tune"}) {
    CHECK_FALSE(run_regression(command, name, "--runs 2").err.contains("has no effect"));
    CHECK_FALSE(run_regression(command, name, "--runs 2 --set restart-strategy.type=exponential-delay")
                    .err.contains("has no effect"));
    CHECK(run_regression(command, name,
                         "--runs 2 --set sweep=null --set restart-strategy.type=exponential-delay "
                         "--vary restart-strategy.fixed-delay.delay=1s,2s")
              .err == match_substring(note));
  }
  CHECK(run_regression("sweep", "spark-short-timeout", "--runs 2 --vary spark.network.timeout=20s,30s,2min")
            .err == match_substring("(where spark.network.timeout is 20s or 30s)"));
}

}  // namespace
}  // namespace faultline
