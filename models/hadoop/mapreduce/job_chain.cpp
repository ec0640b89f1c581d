#include "models/hadoop/mapreduce/job_chain.hpp"

#include <algorithm>

namespace faultline::mapreduce {
namespace {

class ChainPlanner {
 public:
  explicit ChainPlanner(const Job& job)
      : job_(job), step_by_stage_(job.stages.size()), consumer_counts_(job.count_consumers()) {}

  JobChain plan_rounds() {
    for (const StageId stage : job_.stages.get_ids()) add_to_step(stage);
    for (const StepId step : chain_.steps.get_ids()) {
      if (is_reduce(step)) add_shuffle_round(step);
    }
    for (const StepId step : chain_.steps.get_ids()) {
      if (chain_.steps[step].destination == Destination::shuffle) continue;
      if (!is_reduce(step)) chain_.steps[step].round = chain_.rounds.add({{step}});
      const StageId last = chain_.steps[step].output_stage;
      if (consumer_counts_[last] > 0) continue;
      chain_.steps[step].destination =
          job_.stages[last].sink == Sink::client ? Destination::client : Destination::result;
    }
    for (const Step& step : chain_.steps) {
      for (const Step::StoredInput& input : step.stored_inputs)
        chain_.rounds[step.round].dependencies.push_back(chain_.steps[input.from].round);
    }
    return std::move(chain_);
  }

 private:
  bool has_shuffle_input(StageId stage) const {
    return std::ranges::contains(job_.stages[stage].from, Exchange::all_to_all, &Edge::exchange);
  }
  bool is_reduce(StepId step) const {
    return !chain_.steps[step].stages.empty() && has_shuffle_input(chain_.steps[step].stages.front());
  }

  void add_to_step(StageId stage) {
    const std::vector<Edge>& edges = job_.stages[stage].from;
    const auto fused =
        has_shuffle_input(stage) ? edges.end() : std::ranges::find_if(edges, [&](const Edge& edge) {
          return edge.exchange == Exchange::forward && consumer_counts_[edge.from] == 1;
        });
    step_by_stage_[stage] = fused == edges.end() ? chain_.steps.add({}) : step_by_stage_[fused->from];
    Step& step = chain_.steps[step_by_stage_[stage]];
    step.stages.push_back(stage);
    step.output_stage = stage;
    for (auto edge = edges.begin(); edge != edges.end(); ++edge) {
      if (edge == fused || edge->exchange == Exchange::all_to_all) continue;
      step.stored_inputs.push_back({step_by_stage_[edge->from], edge->exchange == Exchange::broadcast});
    }
  }

  void add_shuffle_round(StepId reduce) {
    const RoundId round = chain_.rounds.add({{}, reduce});
    chain_.steps[reduce].round = round;
    for (const Edge& edge : job_.stages[chain_.steps[reduce].stages.front()].from) {
      if (edge.exchange != Exchange::all_to_all) continue;
      StepId map = step_by_stage_[edge.from];
      if (is_reduce(map) || consumer_counts_[edge.from] > 1)
        map = chain_.steps.add({{}, edge.from, {{map, false}}});
      chain_.steps[map].destination = Destination::shuffle;
      chain_.steps[map].round = round;
      chain_.rounds[round].maps.push_back(map);
    }
  }

  const Job& job_;
  JobChain chain_;
  IdVector<StageId, StepId> step_by_stage_;
  IdVector<StageId, int> consumer_counts_;
};

}  // namespace

JobChain plan_chain(const Job& job) { return ChainPlanner(job).plan_rounds(); }

}  // namespace faultline::mapreduce
