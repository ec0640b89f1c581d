#include "models/dataflow/plan.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

namespace faultline::pipeline {
namespace {

/// Union-find. The root of each set is its lowest member.
template <class Id>
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count = 0) {
    while (parents_.size() < count) add();
  }

  void add() { parents_.add(static_cast<Id>(parents_.size())); }
  Id find_root(Id member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void merge_sets(Id a, Id b) {
    const Id first = find_root(a);
    const Id second = find_root(b);
    parents_[std::max(first, second)] = std::min(first, second);
  }

  /// Returns each member's set, numbered from zero.
  template <class SetId>
  IdVector<Id, SetId> number_sets() {
    IdVector<Id, SetId> numbers;
    int count = 0;
    for (const Id member : parents_.get_ids())
      numbers.add(find_root(member) == member ? SetId{count++} : numbers[find_root(member)]);
    return numbers;
  }

 private:
  IdVector<Id, Id> parents_;
};

template <class Id, class T>
decltype(auto) ensure_element(IdVector<Id, T>& elements, Id id) {
  elements.resize(std::max(elements.size(), to_index(id) + 1));
  return elements[id];
}

class PipelineBuilder {
 public:
  PipelineBuilder(const Job& job, const PlanOptions& options, Plan& plan)
      : job_(job), options_(options), plan_(plan) {}

  void add_stage(StageId id, bool is_last) {
    StagePlan& stage_plan = plan_.stages[id];
    std::optional<StepId> previous;
    for (const StagePart& part : split_stage(job_, id, is_pairwise())) {
      stage_plan.process =
          add_consumer({id, part.phase, part.work, part.reads_storage}, part.edges, previous);
      stage_plan.fills_state = previous.value_or(stage_plan.process);
      previous = stage_plan.process;
    }
    await_stored_inputs(id);
    const bool is_deferred = is_pairwise() && !is_last && stage_plan.edge == EdgeKind::pipelined &&
                             !plan_.steps[stage_plan.process].inputs.empty();
    stage_plan.output = is_deferred ? add_step({id, Phase::emit}, stage_plan.process) : stage_plan.process;
    plan_.steps[stage_plan.output].writes_result = is_last;
  }

  void build_pipelines() {
    const auto numbers = step_sets_.number_sets<PipelineId>();
    for (const StepId id : plan_.steps.get_ids()) {
      Step& step = plan_.steps[id];
      step.pipeline = numbers[id];
      Pipeline& pipeline = ensure_element(plan_.pipelines, step.pipeline);
      pipeline.steps.push_back(id);
      pipeline.wide |= options_.lockstep;
      for (const Channel& channel : step.inputs) pipeline.wide |= channel.exchange != Exchange::forward;
    }
    for (const auto& [earlier, later, fetch] : order_) {
      const StageId stage = plan_.steps[earlier].stage;
      const DependencyId id =
          plan_.dependencies.add({numbers[earlier], numbers[later], stage, fetch.has_value(),
                                  fetch.value_or(Exchange::forward) == Exchange::forward});
      plan_.pipelines[numbers[earlier]].downstream.push_back(id);
      plan_.pipelines[numbers[later]].upstream.push_back(id);
      plan_.stages[stage].dependencies.push_back(id);
    }
  }

 private:
  /// Step `earlier` ends before step `later` starts.
  struct StepOrder {
    StepId earlier;
    StepId later;
    std::optional<Exchange> fetch;  ///< set if `later` reads the stored output of `earlier`
  };

  bool is_pairwise() const { return options_.schedule == Schedule::two_at_a_time; }
  bool is_stored(const Edge& edge) const { return plan_.stages[edge.from].edge != EdgeKind::pipelined; }

  /// A task whose inputs are all stored starts when all are complete, even if it reads them in several steps.
  void await_stored_inputs(StageId stage) {
    const std::vector<Edge>& edges = job_.stages[stage].from;
    if (!std::ranges::all_of(edges, [this](const Edge& edge) { return is_stored(edge); })) return;
    const std::vector<StepId>& steps = plan_.stages[stage].steps;
    for (const StepId later : steps | std::views::drop(1)) {
      for (const Edge& edge : plan_.steps[later].fetches)
        order_.push_back({plan_.stages[edge.from].output, steps.front(), edge.exchange});
    }
  }

  StepId add_step(Step step, std::optional<StepId> after) {
    const StepId id = plan_.steps.add(std::move(step));
    plan_.stages[plan_.steps[id].stage].steps.push_back(id);
    step_sets_.add();
    consumed_.add(false);
    for (const Channel& channel : plan_.steps[id].inputs) {
      step_sets_.merge_sets(channel.from, id);
      consumed_[channel.from] = true;
    }
    for (const Edge& edge : plan_.steps[id].fetches)
      order_.push_back({plan_.stages[edge.from].output, id, edge.exchange});
    if (after) order_.push_back({*after, id, std::nullopt});
    return id;
  }

  StepId add_consumer(Step step, const std::vector<Edge>& edges, std::optional<StepId> after) {
    // Only a producer with another consumer can have ended already.
    const bool may_be_late =
        has_fork_ && !std::ranges::all_of(edges, [this](const Edge& edge) { return is_stored(edge); });
    const std::set<StepId> ended = may_be_late ? find_predecessors(edges, after) : std::set<StepId>{};
    for (const Edge& edge : edges) {
      if (is_stored(edge)) {
        step.fetches.push_back(edge);
        continue;
      }
      StepId from = plan_.stages[edge.from].output;
      if (ended.contains(step_sets_.find_root(from)) || (is_pairwise() && consumed_[from]))
        from = add_step({edge.from, Phase::emit}, from);
      step.inputs.push_back({from, edge.exchange});
    }
    return add_step(std::move(step), after);
  }

  /// Returns the roots of the pipelines that must end before a step with input `edges` can start.
  std::set<StepId> find_predecessors(const std::vector<Edge>& edges, std::optional<StepId> after) {
    IdVector<StepId, std::vector<StepId>> predecessors(plan_.steps.size());
    for (const StepOrder& order : order_)
      predecessors[step_sets_.find_root(order.later)].push_back(order.earlier);
    std::vector<StepId> pending;
    if (after) pending.push_back(*after);
    for (const Edge& edge : edges) {
      const StepId from = plan_.stages[edge.from].output;
      pending.append_range(is_stored(edge) ? std::vector{from} : predecessors[step_sets_.find_root(from)]);
    }
    std::set<StepId> ended;
    while (!pending.empty()) {
      const StepId root = step_sets_.find_root(pending.back());
      pending.pop_back();
      if (ended.insert(root).second) pending.append_range(predecessors[root]);
    }
    return ended;
  }

  const Job& job_;
  const PlanOptions& options_;
  Plan& plan_;
  bool has_fork_ = std::ranges::max(job_.count_consumers()) > 1;
  DisjointSets<StepId> step_sets_;
  IdVector<StepId, bool> consumed_;
  std::vector<StepOrder> order_;
};

void group_stages(const Job& job, bool lockstep, Plan& plan) {
  DisjointSets<StageId> chained(job.stages.size());
  DisjointSets<StageId> connected(job.stages.size());
  for (const StageId stage : job.stages.get_ids()) {
    if (lockstep) connected.merge_sets(StageId{0}, stage);
    for (const Edge& edge : job.stages[stage].from) {
      connected.merge_sets(edge.from, stage);
      const bool pipelined = plan.stages[edge.from].edge == EdgeKind::pipelined;
      if (pipelined && edge.exchange == Exchange::forward) chained.merge_sets(edge.from, stage);
    }
  }
  const auto chains = chained.number_sets<ChainId>();
  const auto components = connected.number_sets<ComponentId>();
  for (const StageId stage : job.stages.get_ids()) {
    plan.stages[stage].chain = chains[stage];
    plan.stages[stage].component = components[stage];
    ensure_element(plan.chains, chains[stage]).push_back(stage);
    auto wide = ensure_element(plan.wide, components[stage]);
    wide = wide || lockstep;
    for (const Edge& edge : job.stages[stage].from) wide = wide || edge.exchange != Exchange::forward;
  }
}

void assign_threads(const Job& job, Plan& plan) {
  for (const Pipeline& pipeline : plan.pipelines) {
    std::map<ChainId, ThreadId> by_chain;
    for (const StepId id : pipeline.steps) {
      Step& step = plan.steps[id];
      const auto [entry, is_new] = by_chain.try_emplace(plan.stages[step.stage].chain);
      if (is_new || job.stages[step.stage].stream) entry->second = plan.threads.add({});
      step.thread = entry->second;
      plan.threads[step.thread].push_back(id);
    }
  }
}

}  // namespace

Plan::Plan(const Job& job, const PlanOptions& options) : stages(job.stages.size()) {
  const IdVector<StageId, int> consumers = job.count_consumers();
  for (const StageId stage : options.edges.get_ids()) {
    if (consumers[stage] > 0) stages[stage].edge = options.edges[stage];
  }
  group_stages(job, options.lockstep, *this);
  PipelineBuilder builder(job, options, *this);
  for (const StageId stage : job.stages.get_ids()) builder.add_stage(stage, consumers[stage] == 0);
  builder.build_pipelines();
  assign_threads(job, *this);
}

}  // namespace faultline::pipeline
