// Guarantees over random plans, settings and faults.

#include <algorithm>
#include <format>

#include "sim/kernel/random.hpp"
#include "tests/models/streaming/stream_fixture.hpp"

namespace faultline::streaming {
namespace {

constexpr int case_count = 120;
constexpr double records_per_source = 400 * 1000;

std::string pick_choice(Random& random, std::initializer_list<const char*> choices) {
  return *(choices.begin() + random.draw_index(choices.size()));
}

/// One or two sources and a downstream chain. Each record takes 0.3 ms per stage and reaches the sink once.
struct RandomStream {
  ScenarioFixture fixture;
  double records = 0;
  double work = 0;
  std::string sink_key;
};

std::string make_random_faults(Random& random) {
  std::string faults = R"({"kind": "task-error", "probability": 0.02})";
  for (std::size_t count = 1 + random.draw_index(5); count > 0; --count) {
    const std::string kind =
        pick_choice(random, {"crash", "crash", "kill", "hang", "partition", "slow", "preempt"});
    const std::string target = kind == "slow" || kind == "preempt"
                                   ? pick_choice(random, {"r0n0", "r0n2"})
                                   : pick_choice(random, {"r0n0", "r0n1", "r0n2", "r0n3", "r0", "master",
                                                          "storage", "source", "sink"});
    // Compilers differ in the order in which they evaluate arguments.
    const std::string duration = pick_choice(random, {"1s", "8s", "40s", "200s"});
    faults += "," + make_fault(kind, std::format("{:.1f}s", random.draw_fraction() * 1010), duration, target,
                               kind == "slow" ? R"("factor": 0.1)" : "");
  }
  return faults;
}

RandomStream make_random_stream(int seed) {
  Random random = Random{7}.derive_stream(seed);
  const std::string tasks = pick_choice(random, {"1", "3", "4", "9"});
  const std::size_t sources = 1 + random.draw_index(2);
  const std::size_t stages = sources + (sources - 1) + random.draw_index(3);
  RandomStream generated;
  generated.records = records_per_source * static_cast<double>(sources);
  std::string text;
  for (std::size_t stage = 0; stage < stages; ++stage) {
    std::string inputs;
    for (std::size_t from = stage == sources ? 0 : stage - 1; stage >= sources && from < stage; ++from) {
      inputs += std::format(R"({}{{"stage": "s{}", "exchange": "{}"}})", inputs.empty() ? "" : ",", from,
                            pick_choice(random, {"forward", "forward", "all-to-all"}));
    }
    text += std::format(
        R"({}{{"name": "s{}", "tasks": {}, "record_time": "0.3ms", "state": "{}", "state_change": "1MB/s", {}}})",
        stage == 0 ? "" : ",", stage, tasks, pick_choice(random, {"0B", "50MB", "1GB"}),
        stage < sources ? R"("rate": "400/s", "record_size": "1kB")" : R"("from": [)" + inputs + "]");
    generated.work += 0.0003 * (stage < sources ? records_per_source : generated.records);
  }
  generated.sink_key = std::format("workload.stages.{}.sink=", stages - 1);
  generated.fixture =
      make_stream_fixture(text)
          .inject_faults(make_random_faults(random))
          .add_settings(
              {"strategies.tried.overheads=default", "high-availability.type=kubernetes",
               "heartbeat.interval=2s", "execution.checkpointing.min-pause=0s",
               "execution.checkpointing.interval=" + pick_choice(random, {"5s", "30s", "200s"}),
               "execution.checkpointing.incremental=true",
               "state.backend.type=" + pick_choice(random, {"rocksdb", "hashmap"}),
               "execution.checkpointing.unaligned.enabled=" + pick_choice(random, {"true", "false"}),
               "execution.state-recovery.from-local=" + pick_choice(random, {"true", "false"}),
               "kubernetes.jobmanager.replicas=" + pick_choice(random, {"1", "2"}),
               "jobmanager.scheduler=" + pick_choice(random, {"Default", "Adaptive"}),
               "jobmanager.execution.failover-strategy=" + pick_choice(random, {"region", "full"}),
               "taskmanager.numberOfTaskSlots=" + pick_choice(random, {"1", "2"})});
  return generated;
}

double get_work(const StreamObservation& observed, WorkOutcome outcome) {
  return sum_usage(observed.log, outcome).work.value();
}

TEST_CASE("each record counts exactly once with a transactional sink") {
  int rolled_back = 0;
  for (int seed = 0; seed < case_count; ++seed) {
    const RandomStream generated = make_random_stream(seed);
    INFO("seed ", seed, ": ", generated.fixture.stages, " under ", generated.fixture.faults);
    const StreamObservation observed = observe_run(generated.fixture);
    REQUIRE(get_failure_cause(observed.log) == "");
    CHECK(observed.duplicates == 0);
    CHECK(observed.lost == 0);
    CHECK(observed.overcounted == 0);
    CHECK(get_work(observed, WorkOutcome::useful) == Near{generated.work, 1e-4});
    CHECK(observed.visible_lag >= observed.max_lag - 1e-4);
    rolled_back += get_work(observed, WorkOutcome::lost) > 0 ? 1 : 0;
  }
  CHECK(rolled_back > case_count / 2);
}

// Work accounting measures compute independently of positions, so it cross-checks the record counts.
TEST_CASE("other sinks duplicate reprocessed records, except those lost in failed buffers") {
  int lossy = 0;
  for (int seed = 0; seed < case_count; ++seed) {
    const RandomStream generated = make_random_stream(seed);
    INFO("seed ", seed, ": ", generated.fixture.stages, " under ", generated.fixture.faults);
    const StreamObservation flushed =
        observe_run(generated.fixture.add_settings({generated.sink_key + "flushing"}));
    const double replayed = get_work(flushed, WorkOutcome::lost) / generated.work * generated.records;
    CHECK(flushed.duplicates == Near{replayed, 0.01});
    CHECK(flushed.lost == 0);

    const StreamObservation buffered = observe_run(
        generated.fixture.add_settings({generated.sink_key + "buffered", "sink.buffer-flush.interval=20s"}));
    CHECK(buffered.duplicates <= replayed + 0.01);
    lossy += buffered.lost > 0 ? 1 : 0;
  }
  CHECK(lossy > case_count / 10);
}

TEST_CASE("a transactional sink loses only expired records, and duplicates only overcounted ones") {
  int expired = 0;
  int overcounted = 0;
  for (int seed = 0; seed < case_count; ++seed) {
    const RandomStream generated = make_random_stream(seed);
    INFO("seed ", seed, ": ", generated.fixture.stages, " under ", generated.fixture.faults);
    const StreamObservation short_retention =
        observe_run(generated.fixture.add_settings({"workload.stages.0.retention=30s"}));
    CHECK(
        short_retention.lost ==
        Near{(1 - get_work(short_retention, WorkOutcome::useful) / generated.work) * generated.records, 0.1});
    CHECK(short_retention.duplicates == 0);
    expired += short_retention.lost > 0 ? 1 : 0;

    const StreamObservation at_least_once =
        observe_run(generated.fixture.add_settings({"execution.checkpointing.mode=AT_LEAST_ONCE"}));
    CHECK(at_least_once.duplicates == Near{at_least_once.overcounted, 0.01});
    CHECK(at_least_once.lost == 0);
    overcounted += at_least_once.duplicates > 0 ? 1 : 0;
  }
  CHECK(expired > case_count / 4);
  CHECK(overcounted > case_count / 10);
}

TEST_CASE("fast-forwarding repeated checkpoints matches simulating each one") {
  int shortened = 0;
  for (int seed = 0; seed < case_count; ++seed) {
    const RandomStream generated = make_random_stream(seed);
    INFO("seed ", seed, ": ", generated.fixture.stages, " under ", generated.fixture.faults);
    // With external storage every upload uses the same route, so the cycles are identical.
    ScenarioFixture fixture =
        generated.fixture.add_settings({"workload.slo.lag=20s", "cluster.storage.kind=external",
                                        generated.sink_key + (seed % 2 == 0 ? "transactional" : "flushing")});
    if (seed % 3 == 0) fixture = fixture.add_settings({"workload.scale=" + std::to_string(2 + seed % 7)});
    // Rounding breaks ties in a new split assignment, which changes the attempts that an error fails.
    if (std::ranges::contains(fixture.settings, "jobmanager.scheduler=Adaptive")) {
      fixture = fixture.add_settings({"faults.0.probability=1e-12"});
    }
    const StreamObservation fast_forwarded = observe_run(fixture);
    const StreamObservation stepped = observe_run(fixture.add_settings({"flink.checkpoint.replay=false"}));
    CHECK(get_events<event::LagRepeated>(stepped.log).empty());
    shortened += get_events<event::LagRepeated>(fast_forwarded.log).empty() ? 0 : 1;
    CHECK(fast_forwarded.max_lag == Near{stepped.max_lag, 1e-3});
    CHECK(fast_forwarded.visible_lag == Near{stepped.visible_lag, 1e-3});
    CHECK(fast_forwarded.availability == Near{stepped.availability, 5e-4});
    CHECK(fast_forwarded.duplicates == Near{stepped.duplicates, 1});
    CHECK(sum_counter(fast_forwarded.log, Counter::checkpoints) ==
          sum_counter(stepped.log, Counter::checkpoints));
    CHECK(sum_protected_bytes(fast_forwarded.log) ==
          doctest::Approx(sum_protected_bytes(stepped.log)).epsilon(1e-3));
  }
  CHECK(shortened > case_count / 2);
}

}  // namespace
}  // namespace faultline::streaming
