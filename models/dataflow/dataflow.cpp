#include "models/dataflow/dataflow.hpp"

#include "models/dataflow/estimate.hpp"
#include "sim/scenario/platform_network.hpp"

namespace faultline::pipeline {
namespace {

/// Added to the time of every task, so that tasks that cost nothing are also spread over the slots.
constexpr Seconds min_task_time = 1e-9_s;

StageId find_largest_reader(const Job& job, const auto& stages) {
  StageId largest = *stages.begin();
  for (const StageId stage : stages) {
    if (job.stages[stage].input > job.stages[largest].input) largest = stage;
  }
  return largest;
}

// A broadcast is received once per instance, whichever tasks that runs, so it is not part of the Traffic.
void add_fetch_traffic(const Edge& edge, EdgeKind kind, Bytes bytes, Traffic& traffic) {
  if (edge.exchange == Exchange::broadcast) return;
  (kind == EdgeKind::durable ? traffic.storage_read : traffic.local_disk) += bytes;
  if (kind == EdgeKind::local && edge.exchange == Exchange::all_to_all) traffic.received += bytes;
}

IdVector<ThreadId, Traffic> compute_traffic(const Job& job, const Plan& plan) {
  IdVector<ThreadId, Traffic> by_thread(plan.threads.size());
  for (const StepId id : plan.steps.get_ids()) {
    const Step& step = plan.steps[id];
    const Stage& stage = job.stages[step.stage];
    Traffic& traffic = by_thread[step.thread];
    if (step.reads_storage) traffic.storage_read += stage.input;
    if (step.writes_result)
      (stage.sink == Sink::storage ? traffic.storage_written : traffic.sent) += stage.output;
    if (plan.is_output_stored(id)) {
      const bool is_durable = plan.stages[step.stage].edge == EdgeKind::durable;
      (is_durable ? traffic.storage_written : traffic.local_disk) += stage.output;
    }
    for (const auto& [from, exchange] : step.inputs) {
      if (exchange != Exchange::all_to_all) continue;
      const Bytes bytes = job.stages[plan.steps[from].stage].output;
      traffic.received += bytes;
      by_thread[plan.steps[from].thread].sent += bytes;
    }
    for (const Edge& edge : step.fetches)
      add_fetch_traffic(edge, plan.stages[edge.from].edge, job.stages[edge.from].output, traffic);
  }
  return by_thread;
}

}  // namespace

Dataflow::Dataflow(FileSystem& file_system, JobId id, const PlanOptions& options)
    : file_system_(file_system),
      id_(id),
      job_(get_world().get_workload().jobs[id]),
      plan_(job_, options),
      traffic_(compute_traffic(job_, plan_)) {
  for (const StageId stage : job_.stages.get_ids()) {
    tasks_.add(draw_tasks(get_world().get_random(), id, stage, job_.stages[stage]));
    input_.add(file_system.create_input(id, stage, tasks_[stage]));
  }
  for (const Pipeline& pipeline : plan_.pipelines)
    saved_.emplace_back(pipeline.wide ? 1 : get_stage(pipeline.steps.front()).tasks, 0.0);
}

std::vector<Split> Dataflow::make_splits(ChainId chain) const {
  const StageId reader = find_largest_reader(job_, plan_.chains[chain]);
  std::vector<Split> splits(tasks_[reader].size());
  for (int task = 0; task < job_.stages[reader].tasks; ++task)
    splits[task].locations = get_locations(reader, task);
  return splits;
}

std::vector<NodeId> Dataflow::get_locations(ChainId chain, int task) const {
  return get_locations(find_largest_reader(job_, plan_.chains[chain]), task);
}

TaskTimeModel Dataflow::make_time_model(ChainId chain, int slot_count) const {
  // A stream's tasks never end, so each slot gets the same number of them.
  const Stage& first_stage = job_.stages[plan_.chains[chain].front()];
  if (first_stage.stream) return [](int /*task*/, NodeId /*node*/) { return 1_s; };
  std::map<ThreadId, TransferCost> costs;
  for (const StageId stage : plan_.chains[chain]) {
    for (const StepId step : plan_.stages[stage].steps)
      costs.emplace(get_step(step).thread, make_transfer_cost(get_step(step).thread, slot_count));
  }
  return [this, costs = std::move(costs), mean_share = 1.0 / first_stage.tasks](int task, NodeId node) {
    Seconds total;
    for (const auto& [thread, cost] : costs) {
      Work work;
      Fraction share = 0;
      for (const StepId step : plan_.threads[thread]) {
        const TaskSize& size = get_task(get_step(step).stage, task);
        work += size.work * get_step(step).work;
        share += size.share / static_cast<double>(plan_.threads[thread].size());
      }
      const Seconds time = std::max(compute_core_time(work, node), cost.estimate_time(share, mean_share));
      const PipelineId pipeline = get_step(plan_.threads[thread].front()).pipeline;
      total += (time + cost.get_latency() + min_task_time) * (1 - get_saved_progress(pipeline, task));
    }
    return total;
  };
}

TransferCost Dataflow::make_transfer_cost(ThreadId thread, int slot_count) const {
  const Cluster& cluster = get_world().cluster();
  const int instances = std::min(get_stage(plan_.threads[thread].front()).tasks, slot_count);
  return {cluster, traffic_[thread], instances, std::min(instances, count_usable_nodes(job_, cluster))};
}

Seconds Dataflow::compute_core_time(Work work, NodeId node) const {
  const Cluster& cluster = get_world().cluster();
  return to_core_time(work) / (cluster.network ? cluster.network->get_nodes()[node].speed : 1);
}

std::vector<std::vector<NodeId>> Dataflow::get_input_locations() const {
  const StageId reader = find_largest_reader(job_, job_.stages.get_ids());
  std::vector<std::vector<NodeId>> locations(tasks_[reader].size());
  for (int task_index = 0; task_index < job_.stages[reader].tasks; ++task_index)
    locations[task_index] = get_locations(reader, task_index);
  return locations;
}

void Dataflow::save_progress(PipelineId pipeline, int task, Fraction fraction) {
  Fraction& position = saved_[pipeline][get_saved_index(pipeline, task)];
  position = fraction >= 1 ? 1 : position + (1 - position) * fraction;
}

ResourceUsage Dataflow::reset_progress() {
  for (std::vector<Fraction>& positions : saved_) std::ranges::fill(positions, 0.0);
  results_.clear();
  lost_input_ = false;
  return std::exchange(committed_, {});
}

}  // namespace faultline::pipeline
