// The task I/O model of docs/workload-model.md, against durations and lost work computed by hand.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"

namespace faultline::workload {
namespace {

using pipeline::get_end_time;
using pipeline::get_lost_work;
using pipeline::make_approx;
using pipeline::make_fault;
using pipeline::ScenarioFixture;

const std::vector<ScenarioFixture> engine_fixtures{
    {.engine = "mapreduce"}, {.engine = "spark"},
    {.engine = "trino"},     {.engine = "trino", .settings = {"retry-policy=TASK"}},
    {.engine = "flink"},     {.engine = "flink", .settings = {"execution.runtime-mode=BATCH"}},
    {.engine = "olap"},      {.engine = "mpi"}};

/// Checks the duration in every engine, with external storage behind the 125 MB/s NICs.
void check_duration(const std::string& stages, const std::vector<std::string>& settings, double expected_s) {
  for (ScenarioFixture fixture : engine_fixtures) {
    INFO(fixture.engine, " with ", fixture.settings.size(), " settings: ", stages);
    fixture.stages = stages;
    const double duration =
        get_end_time(fixture.add_settings({"cluster.storage.kind=external"}).add_settings(settings).run());
    // Hadoop's heartbeats launch and report the setup task, each wave and the cleanup task.
    const double max_delay_s = fixture.engine == "mapreduce" ? 4 : 1e-6;
    CHECK(duration == InRange{expected_s - 1e-6, expected_s + max_delay_s});
  }
}

TEST_CASE("a blocking stage reads and then computes while it writes, and any other overlaps all three") {
  // Each task reads for 80 s, computes for 100 s and writes for 120 s.
  const std::string stage =
      R"({"name": "a", "tasks": 4, "task_time": "100s", "input": "40GB", "output": "60GB"})";
  check_duration(stage, {}, 120);
  check_duration(stage, {"workload.stages.a.blocking=true"}, 80 + 120);
  check_duration(stage, {"workload.stages.a.blocking=true", "workload.stages.a.output=1GB"}, 80 + 100);
}

TEST_CASE("each task pays the storage latency once per phase") {
  const std::string stage =
      R"({"name": "a", "tasks": 12, "task_time": "100s", "input": "120GB", "output": "12GB"})";
  check_duration(stage, {"cluster.storage.latency=10s"}, 3 * (100 + 10));
  check_duration(stage, {"cluster.storage.latency=10s", "workload.stages.a.task_time=1s"}, 3 * (80 + 10));
  check_duration(stage, {"cluster.storage.latency=10s", "workload.stages.a.blocking=true"},
                 3 * (80 + 10 + 100 + 10));
}

TEST_CASE("stages that a forward edge connects share one thread") {
  const std::string stages = R"({"name": "a", "tasks": 4, "task_time": "30s", "input": "40GB"},
      {"name": "b", "tasks": 4, "task_time": "70s", "from": [{"stage": "a", "exchange": "forward"}]})";
  check_duration(stages, {"cluster.node.cores=2"}, 100);
  // The read of 80 s overlaps only the compute of the first stage.
  check_duration(stages, {"cluster.node.cores=2", "workload.stages.b.blocking=true"}, 80 + 70);
}

TEST_CASE("a free slot takes the next task, whatever its duration") {
  check_duration(R"({"name": "a", "task_time": ["100s", "100s", "100s", "100s", "100s", "300s"]})", {}, 400);
}

/// After 1 s, the only reduce fetches 3 x 2.5 GB from the other nodes, which takes 60 s.
ScenarioFixture make_spark_shuffle(const std::string& reduce_time) {
  return {"spark", R"({"name": "map", "tasks": 4, "task_time": "1s", "output": "10GB"},
                      {"name": "reduce", "from": ["map"], "tasks": 1, "task_time": ")" +
                       reduce_time + "\"}"};
}

TEST_CASE("a Spark task computes while it fetches, unless its stage is blocking") {
  for (const int compute_s : {1, 30, 60, 90}) {
    CAPTURE(compute_s);
    const ScenarioFixture fixture = make_spark_shuffle(std::to_string(compute_s) + "s");
    CHECK(get_end_time(fixture.run()) == doctest::Approx(1 + std::max(compute_s, 60)).epsilon(0.01));
    CHECK(get_end_time(fixture.add_settings({"workload.stages.reduce.blocking=true"}).run()) ==
          make_approx(1 + 60 + compute_s));
  }
}

TEST_CASE("a Spark task that is limited by its fetch resumes its compute when a hang ends") {
  for (const int hang_time_s : {11, 21, 31, 41, 51}) {
    CAPTURE(hang_time_s);
    const ScenarioFixture fixture =
        make_spark_shuffle("30s")
            .add_settings({"cluster.transfers=per-pair"})
            .inject_faults(make_fault("hang", std::to_string(hang_time_s) + "s", "60s", "each-node"));
    CHECK(get_end_time(fixture.run()) == InRange{1 + 60 + 60, 1 + 60 + 60 + 30.0 / 32});
  }
}

TEST_CASE("a compute-bound Spark task needs its sources until its compute is almost complete") {
  for (const std::string transfers : {"merged", "per-pair"}) {
    for (const int copy_s_per_gb : {0, 60}) {
      CAPTURE(transfers);
      CAPTURE(copy_s_per_gb);
      const ScenarioFixture fixture = make_spark_shuffle("600s").add_settings(
          {"workload.stages.map.tasks=200", "workload.stages.map.task_time=20ms",
           "spark.stage.maxConsecutiveAttempts=1", "cluster.transfers=" + transfers,
           "spark.shuffle.copy.overhead=" + std::to_string(copy_s_per_gb) + "s"});
      const double map_stage_s = 1 + 2.5 * copy_s_per_gb;
      const double reduce_s = 600 + 10 * copy_s_per_gb;
      CHECK(get_end_time(fixture.run()) == make_approx(map_stage_s + reduce_s));

      const auto count_fatal_kills = [&](const ScenarioFixture& variant) {
        const std::string time = std::to_string(map_stage_s + 0.85 * reduce_s) + "s";
        return std::ranges::count_if(std::array{"r0n0", "r0n1", "r0n2", "r0n3"}, [&](const char* node) {
          return pipeline::get_failure_cause(variant.inject_faults(make_fault("kill", time, "", node)).run())
              .contains("a stage reached its failure limit");
        });
      };
      CHECK(count_fatal_kills(fixture) == 4);
      // A blocking reduce has fetched everything, and fetches again only if its own executor is killed.
      if (copy_s_per_gb == 0)
        CHECK(count_fatal_kills(fixture.add_settings({"workload.stages.reduce.blocking=true"})) == 1);
    }
  }
}

TEST_CASE("a Spark task computes on the last blocks after its fetch") {
  // The reduce gets 12 blocks of 1 MB. The 9 remote ones take 90 s, and the last 3 of those arrive together.
  const ScenarioFixture fixture = make_spark_shuffle("60s").add_settings(
      {"workload.stages.map.tasks=12", "workload.stages.map.output=12MB", "cluster.node.nic=100kB/s"});
  const double expected_s = 3 + 90 + 60 * 3.0 / 12;
  CHECK(get_end_time(fixture.run()) == InRange{expected_s - 60.0 / 32, expected_s + 60.0 / 32});
}

TEST_CASE("a failed fetch loses the compute on the bytes that had arrived") {
  const ScenarioFixture fixture =
      make_spark_shuffle("20s").inject_faults(make_fault("kill", "31s", "1s", "each-node"));
  // Half of the input has arrived, so the reduce loses half of its 20 s. The maps lose 1 s each.
  const double tolerance_s = 20.0 / 32;
  CHECK(get_lost_work(fixture.run()) == InRange{4 + 10 - tolerance_s, 4 + 10 + tolerance_s});
  CHECK(get_lost_work(fixture.add_settings({"workload.stages.reduce.blocking=true"}).run()) ==
        make_approx(4));
}

TEST_CASE("a Spark task does not compute on input that a frozen source has not sent") {
  // The only reduce needs a quarter of its input from each node, and r0n3 is frozen until 101 s.
  // Without the limit, all 80 s of compute would be done by then.
  const ScenarioFixture fixture{"spark",
                                R"({"name": "map", "tasks": 4, "task_time": "1s", "output": "40GB"},
                                            {"name": "reduce", "from": ["map"], "tasks": 1, "task_time": "80s"})",
                                make_fault("hang", "1.001s", "100s", "r0n3"),
                                {"cluster.node.nic=100Gbps"}};
  const EventLog log = fixture.run();
  CHECK(get_lost_work(log) == 0);
  CHECK(get_end_time(log) == InRange{101 + 20 - 80.0 / 32, 101 + 20 + 2});
}

}  // namespace
}  // namespace faultline::workload
