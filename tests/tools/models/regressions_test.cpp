#include <doctest/doctest.h>

#include <algorithm>
#include <format>
#include <string>
#include <string_view>

#include "tests/tools/sandbox.hpp"

namespace faultline {
namespace {

/// Runs a file of tests/regressions, and returns its output on one line. Its "expect" must hold.
std::string run_model_regression(std::string_view name, std::string_view options = {}) {
  INFO(name, " ", options);
  Sandbox::Result result = Sandbox{}.run(std::format(
      "faultline run '{}/tests/regressions/{}.json' --jobs 1 {}", FAULTLINE_SOURCE_DIR, name, options));
  CHECK_MESSAGE(result.status == 0, result.err);
  std::ranges::replace(result.out, '\n', ' ');
  return result.out;
}

TEST_CASE("a stream's start-up affects neither its lag nor its availability") {
  run_model_regression("stream-initial-checkpoint-lag");
  run_model_regression("stream-initial-checkpoint-lag", "--set workload.warmup=20min");
  run_model_regression("stream-startup-lag");
  run_model_regression("stream-startup-lag", "--set workload.warmup=5min");
}

TEST_CASE("a checkpoint costs CPU time and requests") {
  run_model_regression("checkpoint-cpu-contention");
  run_model_regression("checkpoint-request-cost");
}

TEST_CASE("a sweep does not advise checkpoints every 100 ms for a negligible gain in lag") {
  for (const std::string_view setting : {"storage.latency=1s", "storage.latency=0s", "storage=null"}) {
    INFO(setting);
    const Sandbox::Result result = Sandbox{}.run(std::format(
        "faultline sweep '{}/tests/regressions/checkpoint-request-cost.json' --jobs 1 --set cluster.{} "
        "--vary execution.checkpointing.interval=100ms,1s,10s,30s",
        FAULTLINE_SOURCE_DIR, setting));
    CHECK(result.out.contains("Keep the current settings"));
  }
}

TEST_CASE("Flink's default backend, start-up period and restart count are the real ones") {
  run_model_regression("flink-incremental-backend");
  run_model_regression("flink-standalone-slots");
  run_model_regression("flink-sink-outage-counts-one-restart");
}

TEST_CASE("a recurring task-error fault fails a long attempt in every engine") {
  run_model_regression("recurring-task-error-drawn-once");
}

TEST_CASE("fetch failures from decommissioned Spark executors that have exited abort the job") {
  run_model_regression("spark-decommission-attempts");
}

TEST_CASE("a stage's tasks, I/O and storage requests cost the same in every engine") {
  run_model_regression("task-assignment-lookahead");
  run_model_regression("blocking-stage-write-overlap");
  run_model_regression("spark-fetch-compute-overlap");
  run_model_regression("storage-latency-skipped-in-pipelines");
}

TEST_CASE("a YARN reducer with half of its input survives one failed connection") {
  run_model_regression("yarn-reducer-stall");
}

TEST_CASE("one lost disk can fail a job only if its ShuffleHandler answers with an error status") {
  run_model_regression("yarn-job-fails-on-one-disk-loss");
}

TEST_CASE("an mpi checkpoint writes the declared state by default") {
  run_model_regression("mpi-default-state-halves-checkpoint-cost");
}

TEST_CASE(
    "the verdict reports that checkpoints are not worthwhile only if an automatic interval takes none") {
  const auto run_with = [](std::string_view options) {
    return run_model_regression("default-checkpoint-interval", options);
  };
  CHECK_FALSE(run_with("").contains("it would cost more than it saves"));
  CHECK(run_with("--set expect=null --set workload.stages.0.task_time=500ms")
            .contains("checkpoint completes no checkpoint: it would cost more than it saves"));
  CHECK_FALSE(run_with("--set expect=null --set execution.checkpointing.interval=1h")
                  .contains("it would cost more than it saves"));

  const auto run_mpi_with = [&](std::string_view interval) {
    return run_with(std::format(
        R"(--set expect=null --set 'strategies={{"ranks": {{"engine": "mpi", "config": {{"mpi.checkpoint.interval": "{}"}}}}}}')",
        interval));
  };
  CHECK(
      run_mpi_with("auto").contains("ranks takes no periodic checkpoint: it would cost more than it saves"));
  CHECK_FALSE(run_mpi_with("1h").contains("it would cost more than it saves"));
}

}  // namespace
}  // namespace faultline
