// Runs numbered rows through random plans with injected faults, and reruns the recovery closure.

#include <algorithm>
#include <map>

#include "models/pipeline/batch/lineage.hpp"
#include "tests/models/pipeline/random_job.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"

namespace faultline::pipeline {
namespace {

/// A multiset: the count of each row.
using RowCounts = std::map<int, int>;

void add_rows(RowCounts& into, const RowCounts& from) {
  for (const auto& [row, row_count] : from) into[row] += row_count;
}

class RowEngine {
 public:
  /// Unless `deterministic`, each attempt of a producer routes its rows to different consumers.
  RowEngine(const RandomJob& random, Takers consumer_policy, bool deterministic, Random rng)
      : job_(random.job),
        plan_(job_, random.options),
        lineage_(job_, plan_, consumer_policy),
        consumer_policy_(consumer_policy),
        deterministic_(deterministic),
        rng_(rng) {}

  /// Returns the rows in all sinks.
  RowCounts run(int faults) {
    while (lineage_.count_unfinished_regions() > 0) {
      std::vector<RegionId> runnable;
      for (const RegionId region : lineage_.get_regions()) {
        if (lineage_.get_status(region) != Lineage::Status::finished && lineage_.has_inputs(region))
          runnable.push_back(region);
      }
      if (runnable.empty()) throw std::logic_error{"nothing can run"};
      const RegionId region = runnable[rng_.draw_index(runnable.size())];
      if (rng_.draw_index(8) == 0 && faults-- > 0) {
        inject_fault();
      } else if (lineage_.is_ready(region)) {
        start_region(region);
      } else {
        finish_region(region);
      }
    }
    RowCounts sink_rows;
    for (const auto& [partition, rows] : sinks_) add_rows(sink_rows, rows);
    return sink_rows;
  }

  int get_rerun_count() const { return reruns_; }

 private:
  struct Output {
    RowCounts rows;
    std::uint64_t shuffle;
  };
  using StepTask = std::pair<StepId, int>;
  struct RegionInputs {
    std::map<StepTask, RowCounts> state;
    std::map<Partition, Output> fetched;
  };

  const std::vector<StepId>& get_steps(RegionId region) const {
    return plan_.pipelines[lineage_.get_pipeline(region)].steps;
  }

  // A run fetches some of its stored input at its start and the rest at its end. `at` throws if it is
  // missing.
  void fetch_inputs(RegionId region, bool fetch_all) {
    for (const StepId step : get_steps(region)) {
      for (const Edge& edge : plan_.steps[step].fetches) {
        for (int task = 0; task < job_.stages[edge.from].tasks; ++task) {
          if (edge.exchange == Exchange::forward && lineage_.get_task(region).value_or(task) != task)
            continue;
          if (fetch_all || rng_.draw_index(2) == 0)
            runs_[region].fetched.try_emplace({edge.from, task}, results_.at({edge.from, task}));
        }
      }
    }
  }

  void start_region(RegionId region) {
    lineage_.start_region(region);
    if (lineage_.get_saved_progress(region) > 0) {
      runs_[region] = checkpoints_.at(region);
      return;
    }
    runs_[region] = {};
    for (const StepId step : get_steps(region)) {
      const StageId stage = plan_.steps[step].stage;
      if (step == plan_.stages[stage].steps.front()) continue;
      for (const Partition partition : lineage_.list_partitions(region, stage)) {
        runs_[region].state[{step, partition.task}] = memory_.at({step, partition.task});
        memory_.erase({step, partition.task});
      }
    }
    fetch_inputs(region, false);
    if (consumer_policy_ == Takers::keep && rng_.draw_index(3) == 0) {
      checkpoints_[region] = runs_[region];
      lineage_.save_progress(region, 0.5);
    }
  }

  static void route_rows(RowCounts& into, const Output& output, Exchange exchange, int producer, int consumer,
                         int consumers) {
    for (const auto& [row, row_count] : output.rows) {
      const int target =
          exchange == Exchange::forward
              ? producer
              : static_cast<int>(Random{output.shuffle}.derive_stream(row).draw_index(consumers));
      if (exchange == Exchange::broadcast || target == consumer) into[row] += row_count;
    }
  }

  RowCounts compute_rows(const Step& step, int task, const RegionInputs& inputs,
                         const std::map<StepTask, Output>& outputs) const {
    const Stage& stage = job_.stages[step.stage];
    RowCounts rows;
    for (int row = 0; row < 6 && stage.from.empty() && step.phase == Phase::process; ++row) {
      rows[static_cast<int>(step.stage) * 1000 + task * 10 + row] = 1;
    }
    for (const Channel& channel : step.inputs) {
      for (const auto& [step_task, output] : outputs) {
        if (step_task.first == channel.from)
          route_rows(rows, output, channel.exchange, step_task.second, task, stage.tasks);
      }
    }
    for (const Edge& edge : step.fetches) {
      for (const auto& [partition, output] : inputs.fetched) {
        if (partition.stage == edge.from)
          route_rows(rows, output, edge.exchange, partition.task, task, stage.tasks);
      }
    }
    return rows;
  }

  void finish_region(RegionId region) {
    fetch_inputs(region, true);
    std::map<StepTask, Output> outputs;
    for (const StepId id : get_steps(region)) {
      const Step& step = plan_.steps[id];
      for (const Partition partition : lineage_.list_partitions(region, step.stage)) {
        RowCounts rows = compute_rows(step, partition.task, runs_[region], outputs);
        add_rows(rows, runs_[region].state[{id, partition.task}]);
        outputs[{id, partition.task}] = {rows, deterministic_ ? 0 : rng_()};
        if (plan_.is_output_stored(id)) results_[partition] = outputs[{id, partition.task}];
        if (step.writes_result) sinks_[partition] = rows;
        for (const StepId later : plan_.stages[step.stage].steps) {
          if (later > id && is_state_successor(id, later)) memory_[{later, partition.task}] = rows;
        }
      }
    }
    runs_.erase(region);
    lineage_.finish_region(region);
  }

  // The output buffered for a late consumer is that of the stage's output step.
  bool is_state_successor(StepId earlier, StepId later) const {
    const StagePlan& stage = plan_.stages[plan_.steps[later].stage];
    return earlier ==
           (later > stage.output ? stage.output : *std::prev(std::ranges::find(stage.steps, later)));
  }

  void inject_fault() {
    Loss loss;
    for (const auto& [region, inputs] : runs_) {
      if (rng_.draw_index(3) == 0) loss.regions.push_back(region);
    }
    for (const auto& [partition, output] : results_) {
      if (rng_.draw_index(5) == 0) loss.results.push_back(partition);
    }
    for (const auto& [step_task, rows] : memory_) {
      if (rng_.draw_index(5) == 0)
        loss.states.push_back({plan_.steps[step_task.first].stage, step_task.second});
    }
    for (const Partition partition : loss.results) results_.erase(partition);
    for (const Partition partition : loss.states) {
      for (const StepId step : plan_.stages[partition.stage].steps) memory_.erase({step, partition.task});
    }
    for (const RegionId region : lineage_.compute_closure(loss)) {
      runs_.erase(region);
      ++reruns_;
    }
  }

  const Job& job_;
  Plan plan_;
  Lineage lineage_;
  Takers consumer_policy_;
  bool deterministic_;
  Random rng_;
  std::map<RegionId, RegionInputs> runs_;
  std::map<RegionId, RegionInputs> checkpoints_;
  std::map<StepTask, RowCounts> memory_;  ///< by the step that will consume it
  std::map<Partition, Output> results_;
  std::map<Partition, RowCounts> sinks_;
  int reruns_ = 0;
};

/// Each row reaches the sinks once per path to them, and a broadcast creates a path to each task.
RowCounts compute_expected_rows(const Job& job) {
  IdVector<StageId, int> paths(job.stages.size());
  RowCounts rows;
  for (int stage_index = static_cast<int>(job.stages.size()) - 1; stage_index >= 0; --stage_index) {
    const Stage& stage = job.stages[StageId{stage_index}];
    const int path_count = std::max(paths[StageId{stage_index}], 1);
    for (const Edge& edge : stage.from)
      paths[edge.from] += path_count * (edge.exchange == Exchange::broadcast ? stage.tasks : 1);
    for (int row = 0; row < stage.tasks * 6 && stage.from.empty(); ++row)
      rows[stage_index * 1000 + row / 6 * 10 + row % 6] = path_count;
  }
  return rows;
}

int count_incorrect_plans(Takers consumer_policy, bool deterministic) {
  int incorrect = 0;
  int reruns = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const RandomJob random{Random{seed}};
    RowEngine engine(random, consumer_policy, deterministic, Random{seed}.derive_stream("faults"));
    RowCounts rows;
    REQUIRE_NOTHROW(rows = engine.run(5));
    incorrect += rows == compute_expected_rows(random.job) ? 0 : 1;
    reruns += engine.get_rerun_count();
  }
  CHECK(reruns > 500);
  return incorrect;
}

TEST_CASE("Takers::discard counts each row exactly once, even with nondeterministic producers") {
  CHECK(count_incorrect_plans(Takers::discard, false) == 0);
}

TEST_CASE("Takers::keep counts each row exactly once only if producers are deterministic") {
  CHECK(count_incorrect_plans(Takers::keep, true) == 0);
  CHECK(count_incorrect_plans(Takers::keep, false) > 10);
}

}  // namespace
}  // namespace faultline::pipeline
