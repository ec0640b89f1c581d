// Without faults and overheads, engines agree within 3% on random jobs. Each test case draws jobs on which
// the differences in docs/workload-model.md have no effect, for the engines that it compares.
// FAULTLINE_AGREEMENT_SEEDS sets the number of jobs per test case.

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/models/workload/job_generator.hpp"
#include "tests/support/simulation.hpp"

namespace faultline::workload {
namespace {

struct EngineMode {
  std::string_view name;
  std::string_view engine;
  std::string_view config{};
};

// Speculation, slow start, reserved slots and the wait for locality are scheduling policies, and are off.
constexpr EngineMode mapreduce_mode{"mapreduce", "mapreduce", R"(
    "mapred.reduce.slowstart.completed.maps": 1, "mapred.jobtracker.taskalloc.capacitypad": 0,
    "mapred.map.tasks.speculative.execution": false, "mapred.reduce.tasks.speculative.execution": false)"};
constexpr EngineMode yarn_mode{"yarn", "yarn", R"("mapreduce.job.reduce.slowstart.completedmaps": 1,
    "mapreduce.map.speculative": false, "mapreduce.reduce.speculative": false)"};
constexpr EngineMode spark_mode{"spark", "spark", R"("spark.locality.wait": "0s")"};
constexpr EngineMode trino_query{"trino-query", "trino", R"("retry-policy": "QUERY")"};
constexpr EngineMode trino_task{"trino-task", "trino", R"("retry-policy": "TASK")"};
constexpr EngineMode flink_streaming{"flink-streaming", "flink"};
constexpr EngineMode flink_batch{"flink-batch", "flink", R"("execution.runtime-mode": "BATCH")"};
constexpr EngineMode olap_pipelined{"olap", "olap"};
constexpr EngineMode olap_durable{"olap-durable", "olap", R"("olap.materialize": "all")"};
constexpr EngineMode mpi_mode{"mpi", "mpi"};
const std::vector all_modes{mapreduce_mode,  yarn_mode,   spark_mode,     trino_query, trino_task,
                            flink_streaming, flink_batch, olap_pipelined, mpi_mode};

struct Comparison {
  ClusterDraft cluster;
  std::vector<EngineMode> modes;
};

void check_agreement(std::string_view class_name, const std::function<Comparison(JobGenerator&)>& draw_job) {
  const char* seed_setting = std::getenv("FAULTLINE_AGREEMENT_SEEDS");
  const int seed_count = seed_setting != nullptr ? std::stoi(seed_setting) : 25;
  for (int seed = 0; seed < seed_count; ++seed) {
    JobGenerator generator(Random(seed).derive_stream(class_name));
    const auto [cluster, modes] = draw_job(generator);
    std::string strategies;
    for (const auto& [name, engine, config] : modes) {
      strategies += std::format(R"({}"{}": {{"engine": "{}", "overheads": "none", "config": {{{}}}}})",
                                strategies.empty() ? "" : ", ", name, engine, config);
    }
    const std::string text =
        std::format(R"({{"seed": {}, "cluster": {}, "workload": {{"stages": [{}]}}, "strategies": {{{}}}}})",
                    seed, cluster.format_json(), generator.format_stages(), strategies);
    INFO(text);
    const Scenario scenario = parse_test_scenario(text);
    std::vector<Seconds> times;
    std::string summary;
    for (const EngineMode& mode : modes) {
      const EventLog log = simulate_scenario(scenario, mode.name);
      REQUIRE(get_worst_outcome(log) == JobOutcome::succeeded);
      times.push_back(log.end);
      summary += std::format("{} {:.0f} s; ", mode.name, log.end.value());
    }
    CHECK_MESSAGE(std::ranges::max(times) / std::ranges::min(times) <= 1.03, summary);
  }
}

ClusterDraft draw_storage_cluster(JobGenerator& generator) {
  using enum Bottleneck;
  const Bottleneck bottleneck = generator.draw_element(std::array{disk, nic, uplink, storage_port, store});
  return generator.draw_cluster(bottleneck, /*is_external=*/bottleneck != disk);
}

/// Appends a stage that starts to compute only when the previous one has ended, in every engine.
StageDraft& add_barrier_stage(JobGenerator& generator, int tasks, bool has_equal_tasks, int mean_s) {
  StageDraft& stage = generator.add_stage(tasks, has_equal_tasks, mean_s);
  stage.blocking = generator.draw_boolean();
  if (generator.stages.size() > 1) {
    generator.add_edge(generator.stages.size() - 2, generator.draw_boolean() ? "all-to-all" : "broadcast",
                       /*is_build=*/!stage.blocking);
  }
  return stage;
}

StageDraft& add_forward_stage(JobGenerator& generator, bool has_equal_tasks, int mean_s) {
  StageDraft& stage = generator.add_stage(generator.stages.back().tasks, has_equal_tasks, mean_s);
  generator.add_edge(generator.stages.size() - 2, "forward");
  return stage;
}

// Exchanges are empty and end in a barrier, so neither pipelining nor materialization has an effect.
TEST_CASE("all engines agree on unequal tasks that are limited by cores and request latency") {
  check_agreement("cores", [](JobGenerator& generator) {
    const ClusterDraft cluster = draw_storage_cluster(generator);
    for (int remaining = generator.draw_integer(1, 4); remaining > 0; --remaining) {
      const int tasks = generator.draw_integer(1, 4 * cluster.count_slots());
      StageDraft& stage = add_barrier_stage(generator, tasks, false, generator.draw_integer(600, 3000));
      if (!stage.blocking && generator.draw_boolean()) stage.input = cluster.compute_bytes(5, tasks);
      for (int fused = generator.draw_integer(0, 2); fused > 0; --fused)
        add_forward_stage(generator, false, generator.draw_integer(100, 1000));
    }
    if (generator.draw_boolean())
      generator.stages.back().output = cluster.compute_bytes(1, generator.stages.back().tasks);
    return Comparison{cluster, all_modes};
  });
}

// As above. Full waves of equal tasks load all nodes equally, whichever node an engine prefers, and make an
// instance's average over its tasks exact.
TEST_CASE("all engines agree on equal tasks that are limited by cores, disks, links or storage") {
  check_agreement("storage", [](JobGenerator& generator) {
    const ClusterDraft cluster = draw_storage_cluster(generator);
    const auto draw_seconds = [&] { return generator.draw_integer(300, 3000); };
    for (int remaining = generator.draw_integer(1, 3); remaining > 0; --remaining) {
      const int tasks = generator.draw_integer(1, 4) * cluster.count_slots();
      StageDraft& stage = add_barrier_stage(generator, tasks, true, draw_seconds());
      // A pipelined engine would read a blocking stage's input while the previous stage still computes.
      if (!stage.blocking || stage.edges.empty()) stage.input = cluster.compute_bytes(draw_seconds(), tasks);
      for (int fused = generator.draw_integer(0, 2); fused > 0; --fused)
        add_forward_stage(generator, true, draw_seconds()).blocking = generator.draw_boolean();
    }
    generator.stages.back().output = cluster.compute_bytes(draw_seconds(), generator.stages.back().tasks);
    return Comparison{cluster, all_modes};
  });
}

// The store is shared by all nodes, so placement has no effect. It limits every task, so averaging has none.
TEST_CASE("all engines agree on unequal tasks that are limited by the store") {
  check_agreement("store", [](JobGenerator& generator) {
    ClusterDraft cluster = generator.draw_cluster(Bottleneck::store, /*is_external=*/true);
    cluster.latency_s = 0;
    for (int remaining = generator.draw_integer(1, 3); remaining > 0; --remaining) {
      const int tasks = generator.draw_integer(1, 4 * cluster.count_slots());
      StageDraft& stage = add_barrier_stage(generator, tasks, false, 10);
      stage.input = cluster.compute_bytes(generator.draw_integer(3000, 9000), tasks);
    }
    return Comparison{cluster, all_modes};
  });
}

/// Appends a chain of stages with full waves of equal tasks, whose exchanges take about as long as they do.
void add_shuffle_chain(JobGenerator& generator, const ClusterDraft& cluster, int stage_count) {
  for (int index = 0; index < stage_count; ++index) {
    const int tasks = generator.draw_integer(1, 3) * cluster.count_slots();
    StageDraft& stage = generator.add_stage(tasks, true, generator.draw_integer(300, 3000));
    stage.blocking = generator.draw_boolean();
    if (index > 0) generator.add_edge(index - 1, "all-to-all");
    if (index + 1 < stage_count)
      stage.output = cluster.compute_bytes(generator.draw_integer(300, 3000), tasks);
  }
}

// Hadoop is compared on one shuffle into a blocking stage, with unlimited disks: its reduces always copy to
// the disk first, and a second shuffle would be a second job.
TEST_CASE("engines that store exchanges on local disks agree on shuffles") {
  check_agreement("local", [](JobGenerator& generator) {
    using enum Bottleneck;
    ClusterDraft cluster =
        generator.draw_cluster(generator.draw_element(std::array{disk, nic, uplink}), false);
    // transfers_test.cpp bounds the error of the merged shuffle, which only some of these engines use.
    cluster.is_per_pair = true;
    add_shuffle_chain(generator, cluster, generator.draw_integer(2, 3));
    // Spark's fetch is paced by its compute but not by its writes, from which it would take the disks.
    if (cluster.bottleneck == disk && generator.stages.size() > 2) generator.stages[1].blocking = true;
    std::vector modes{spark_mode, flink_batch};
    if (generator.stages.size() == 2) {
      modes.push_back({"olap-local", "olap", R"("olap.materialize": {"s0": "local"})"});
      if (generator.stages.back().blocking && cluster.bottleneck != disk)
        modes.append_range(std::array{mapreduce_mode, yarn_mode});
    }
    return Comparison{cluster, modes};
  });
}

TEST_CASE("engines that store exchanges in external storage agree on shuffles") {
  check_agreement("durable", [](JobGenerator& generator) {
    using enum Bottleneck;
    ClusterDraft cluster =
        generator.draw_cluster(generator.draw_element(std::array{nic, uplink, storage_port, store}), true);
    // After its compute, a Trino task flushes up to 250 MiB of buffers and commits them, in two more
    // requests.
    cluster.latency_s = 0;
    cluster.limited_rate = 1e9;
    add_shuffle_chain(generator, cluster, generator.draw_integer(2, 4));
    return Comparison{cluster, {trino_task, olap_durable}};
  });
}

struct DagOptions {
  int max_tasks;
  int max_io_s;                ///< per wave, for each input and output
  std::string chain_exchange;  ///< connects some or all consecutive stages
  bool is_sequential = false;  ///< all of them
};

/// Appends an arbitrary DAG of up to six stages, with forks, joins and diamonds.
void add_random_dag(JobGenerator& generator, const ClusterDraft& cluster, const DagOptions& options) {
  for (int remaining = generator.draw_integer(2, 6); remaining > 0; --remaining) {
    const std::size_t index = generator.stages.size();
    const bool is_chained = index > 0 && (options.is_sequential || generator.draw_integer(0, 2) == 0);
    const int tasks = is_chained && options.chain_exchange == "forward"
                          ? generator.stages.back().tasks
                          : generator.draw_integer(1, options.max_tasks);
    StageDraft& stage = generator.add_stage(tasks, false, generator.draw_integer(300, 3000));
    stage.blocking = generator.draw_boolean();
    stage.output = cluster.compute_bytes(generator.draw_integer(0, options.max_io_s), tasks);
    if (is_chained) generator.add_edge(index - 1, options.chain_exchange);
    for (std::size_t from = 0; from + (is_chained ? 1 : 0) < index; ++from) {
      if (generator.draw_integer(0, static_cast<int>(index)) > 1) continue;
      const bool is_build = !stage.edges.empty() && generator.draw_boolean();
      generator.add_edge(from, is_build && generator.draw_boolean() ? "broadcast" : "all-to-all", is_build);
    }
    if (stage.edges.empty())
      stage.input = cluster.compute_bytes(generator.draw_integer(0, options.max_io_s), tasks);
  }
}

// olap does not average I/O over an instance's tasks, so it is compared only on jobs without bytes.
TEST_CASE("pipelined engines agree on arbitrary DAGs") {
  check_agreement("pipelined", [](JobGenerator& generator) {
    const ClusterDraft cluster = draw_storage_cluster(generator);
    const bool has_bytes = generator.draw_boolean();
    add_random_dag(generator, cluster, {3 * cluster.count_slots(), has_bytes ? 3000 : 0, "forward"});
    std::vector modes{trino_query, flink_streaming};
    if (!has_bytes) modes.push_back(olap_pipelined);
    return Comparison{cluster, modes};
  });
}

// The order in which ready stages get slots has no effect if one is ready at a time, or if all of them fit.
TEST_CASE("engines with a barrier after every stage agree on arbitrary DAGs without bytes") {
  check_agreement("barriers", [](JobGenerator& generator) {
    ClusterDraft cluster = draw_storage_cluster(generator);
    const bool is_sequential = generator.draw_boolean();
    const int max_tasks = 3 * cluster.count_slots();
    if (!is_sequential) cluster.cores *= 3 * 6;
    add_random_dag(generator, cluster, {max_tasks, 0, "all-to-all", is_sequential});
    return Comparison{cluster, {spark_mode, trino_task, flink_batch}};
  });
}

}  // namespace
}  // namespace faultline::workload
