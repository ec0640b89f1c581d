#include "models/task/task_graph.hpp"

namespace faultline::task {
namespace {

pipeline::PlanOptions make_fusion_options(const Job& job) {
  using pipeline::EdgeKind;
  const IdVector<StageId, int> consumers = job.count_consumers();
  pipeline::PlanOptions options{.edges = IdVector<StageId, EdgeKind>(job.stages.size(), EdgeKind::local)};
  for (const Stage& stage : job.stages) {
    for (const Edge& edge : stage.from) {
      if (edge.exchange == Exchange::forward && consumers[edge.from] == 1)
        options.edges[edge.from] = EdgeKind::pipelined;
    }
  }
  return options;
}

}  // namespace

TaskGraph::TaskGraph(FileSystem& file_system, JobId id)
    : dataflow_(file_system, id, make_fusion_options(file_system.get_world().get_workload().jobs[id])) {
  const Job& job = dataflow_.get_job();
  const pipeline::Plan& plan = dataflow_.get_plan();
  for (const std::vector<StageId>& chain : plan.chains)
    fragments_.add({chain, job.stages[chain.back()].tasks, pipeline::plan_task_phases(job, chain)});
  for (const StageId stage : job.stages.get_ids()) {
    const FragmentId consumer = plan.stages[stage].chain;
    for (const Edge& edge : job.stages[stage].from) {
      const FragmentId from = plan.stages[edge.from].chain;
      if (from == consumer) continue;
      fragments_[consumer].inputs.push_back({from, edge.exchange, stage});
      Fragment& producer = fragments_[from];
      producer.consumers.push_back(consumer);
      (edge.exchange == Exchange::broadcast ? producer.is_broadcast : producer.is_partitioned) = true;
    }
  }
}

std::vector<FragmentInput> TaskGraph::list_inputs(const pipeline::TaskPhase& phase) const {
  std::vector<FragmentInput> inputs;
  inputs.reserve(phase.inputs.size());
  for (const auto& [reader, edge] : phase.inputs)
    inputs.push_back({dataflow_.get_plan().stages[edge.from].chain, edge.exchange, reader});
  return inputs;
}

Fraction TaskGraph::get_share(FragmentId fragment, int task) const {
  return dataflow_.get_task(fragments_[fragment].stages.back(), task).share;
}

Bytes TaskGraph::get_output_size(FragmentId fragment, int task) const {
  return get_last_stage(fragment).output * get_share(fragment, task);
}

Bytes TaskGraph::get_input_size(const FragmentInput& input, int task) const {
  if (input.exchange == Exchange::forward) return get_output_size(input.from, task);
  const Bytes total = get_last_stage(input.from).output;
  return input.exchange == Exchange::broadcast ? total : total * dataflow_.get_task(input.reader, task).share;
}

}  // namespace faultline::task
