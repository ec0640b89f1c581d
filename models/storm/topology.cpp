#include "models/storm/topology.hpp"

#include <algorithm>
#include <cmath>

#include "models/dataflow/plan.hpp"
#include "sim/world/tasks.hpp"

namespace faultline::storm {
namespace {

/// The outcome for one tuple's tree.
using TreeEstimate = DeliveryEstimate;

TreeEstimate combine_trees(const TreeEstimate& a, const TreeEstimate& b) {
  return {a.complete * b.complete, a.full + b.full, a.of_complete * b.complete + b.of_complete * a.complete,
          a.executed + b.executed};
}

/// A task emits floor(`mean`) or ceil(`mean`) tuples.
TreeEstimate repeat_tree(const TreeEstimate& tree, double mean) {
  const double floor_count = std::floor(mean);
  const Fraction extra_probability = mean - floor_count;
  const double all_complete = std::pow(tree.complete, floor_count);
  const double all_but_one = floor_count > 0 ? floor_count * std::pow(tree.complete, floor_count - 1) : 0;
  return {all_complete * (1 - extra_probability * (1 - tree.complete)), tree.full * mean,
          tree.of_complete *
              ((1 - extra_probability) * all_but_one + extra_probability * (floor_count + 1) * all_complete),
          tree.executed * mean};
}

/// The outcome for a tuple routed by key to one of a stage's tasks, and for one broadcast to all of them.
struct FanOutEstimate {
  TreeEstimate keyed;
  TreeEstimate broadcast;

  void add(const TreeEstimate& tree, Fraction share) {
    keyed = {keyed.complete - (1 - tree.complete) * share, keyed.full + tree.full * share,
             keyed.of_complete + tree.of_complete * share, keyed.executed + tree.executed * share};
    if (keyed.complete < 1e-12) keyed.complete = 0;
    broadcast = combine_trees(broadcast, tree);
  }
};

}  // namespace

Topology::Topology(const World& world, const Config& config)
    : worker_count_(config.workers.value_or(world.cluster().get_node_count())) {
  const Job& job = world.get_workload().jobs.front();
  for (const StageId id : job.stages.get_ids()) add_component(job, id);
  add_tasks(world, job);
  for (int acker = 0; acker < config.ackers.value_or(worker_count_); ++acker)
    ackers_.push_back(executors_.add({}));

  Records read;
  Records applied;
  for (const Component& component : components_) {
    read += component.stage->stream.value().read;
    if (component.stage->state.is_positive()) applied += component.input_records;
    // The last two hops are to the acker and back to the spout.
    complete_latency_ =
        std::max(complete_latency_, component.latency + config.hop_overhead * (component.depth + 2));
  }
  for (Component& component : components_) {
    if (component.stage->state.is_positive() && applied.is_positive())
      component.per_record.applied = Records{read / applied};
  }
}

void Topology::add_component(const Job& job, StageId id) {
  const Stage& stage = job.stages[id];
  const Throughput& throughput = stage.stream.value();
  Component component{&stage, 0, throughput.read};
  for (const Component& earlier : components_) component.first_task += earlier.stage->tasks;
  Bytes input_bytes;
  for (const Edge& edge : stage.from) {
    Component& producer = components_[edge.from];
    const double copies = edge.exchange == Exchange::broadcast ? stage.tasks : 1;
    component.input_records += producer.stage->stream.value().emitted * copies;
    input_bytes += producer.stage->output * copies;
    component.depth = std::max(component.depth, producer.depth + 1);
    component.latency = std::max(component.latency, producer.latency);
    producer.consumers.emplace_back(id, edge.exchange);
    wide_ |= edge.exchange != Exchange::forward;
  }
  if (component.input_records.is_positive()) {
    component.selectivity = throughput.emitted / component.input_records;
    component.read_size = throughput.read_bytes / component.input_records.value();
    component.input_size = input_bytes / component.input_records.value();
    if (throughput.emitted.is_positive()) component.emitted_size = stage.output / throughput.emitted.value();
    const Seconds record_time =
        std::get<Distribution>(stage.task_time).mean * (stage.tasks / component.input_records.value());
    component.latency += record_time;
    component.per_record = {to_work(record_time), component.read_size + component.input_size, {}, {}};
    if (job.count_consumers()[id] == 0) {
      component.per_record.written = Records{component.selectivity};
      component.per_record.bytes += component.emitted_size * component.selectivity;
    }
  }
  components_.add(std::move(component));
}

// A forward edge is a localOrShuffleGrouping, whose tuples stay in their worker.
void Topology::add_tasks(const World& world, const Job& job) {
  const pipeline::Plan plan(job);
  IdVector<pipeline::ChainId, std::size_t> first_executor;
  for (const std::vector<StageId>& chain : plan.chains) {
    first_executor.add(executors_.size());
    executors_.resize(executors_.size() + job.stages[chain.front()].tasks);
  }
  for (const StageId id : job.stages.get_ids()) {
    for (int task_index = 0;
         const TaskSize& size : draw_tasks(world.get_random(), JobId{}, id, job.stages[id])) {
      const auto executor = static_cast<ExecutorId>(first_executor[plan.stages[id].chain] + task_index);
      const TaskId task = tasks_.add({id, task_index++, executor, size.share});
      executors_[executor].push_back(task);
      if (job.stages[id].from.empty() && size.share > 0) spouts_.push_back(task);
    }
  }
}

std::vector<DeliveryEstimate> Topology::estimate_delivery(const IdVector<TaskId, bool>& unavailable) const {
  IdVector<TaskId, TreeEstimate> trees(tasks_.size());
  IdVector<StageId, FanOutEstimate> fan_outs(components_.size());
  for (std::size_t task_index = tasks_.size(); task_index-- > 0;) {
    const auto id = static_cast<TaskId>(task_index);
    const Task& task = tasks_[id];
    const Component& component = components_[task.stage];
    TreeEstimate emitted;
    for (const auto& [consumer, exchange] : component.consumers) {
      const TreeEstimate& routed =
          exchange == Exchange::broadcast ? fan_outs[consumer].broadcast : fan_outs[consumer].keyed;
      emitted = combine_trees(emitted, exchange == Exchange::forward
                                           ? trees[components_[consumer].get_task(task.task_index)]
                                           : routed);
    }
    const TreeEstimate tree =
        combine_trees({1, component.per_record, component.per_record, component.per_record},
                      repeat_tree(emitted, component.selectivity));
    trees[id] = unavailable[id] ? TreeEstimate{0, tree.full} : tree;
    fan_outs[task.stage].add(trees[id], task.share);
  }
  std::vector<DeliveryEstimate> estimates;
  estimates.reserve(spouts_.size());
  for (const TaskId spout : spouts_) {
    const TreeEstimate& tree = trees[spout];
    const double records = get_records(spout).value();
    estimates.push_back(
        {tree.complete, tree.full * records, tree.of_complete * records, tree.executed * records});
  }
  return estimates;
}

}  // namespace faultline::storm
