#include "models/task/task_run.hpp"

#include <utility>

namespace faultline::task {

TaskRun::TaskRun(TaskGraph& graph, TaskRange range, NodeId node, ExchangePlanner add_exchanges,
                 EndCallback on_end, ClientDelivery delivery)
    : graph_(graph),
      range_(range),
      node_(node),
      add_exchanges_(std::move(add_exchanges)),
      delivery_(delivery) {
  monitor_.start([this] { apply_faults(); });
  std::vector<Work> work;
  for (const pipeline::TaskPhase& phase : fragment_.phases) {
    Work& phase_work = work.emplace_back();
    for (int task = range.first; task < range.first + range.count; ++task)
      phase_work += compute_work(phase, task);
  }
  const auto on_done = [this, on_end] { on_end(monitor_.record_pending_failure()); };
  operation_.emplace(
      dataflow_.get_file_system(),
      PhasedOperation::Spec{node, std::move(work),
                            [this](std::size_t phase, Fraction /*from*/) { return make_demand(phase); }},
      Operation::Callbacks{on_done, std::move(on_end), [this](bool /*stalled*/) { apply_faults(); }});
  apply_faults();
}

Work TaskRun::compute_work(const pipeline::TaskPhase& phase, int task) const {
  Work total;
  for (const auto& [stage, work] : phase.computes) total += dataflow_.get_task(stage, task).work * work;
  return total;
}

PhasedOperation::Demand TaskRun::make_demand(std::size_t phase_index) {
  const pipeline::TaskPhase& phase = fragment_.phases[phase_index];
  const bool writes_output = phase_index + 1 == fragment_.phases.size();
  PhasedOperation::Demand demand{{Load{world_.cluster()}}};
  for (int task = range_.first; task < range_.first + range_.count; ++task)
    demand.work += compute_work(phase, task);
  demand.spec.load.set_work_unit(graph_.get_work_unit(range_.fragment, range_.first));
  earlier_usage_ += phase_usage_;
  phase_usage_ = {{}, add_exchanges_(graph_.list_inputs(phase), writes_output, demand)};
  if (writes_output && fragment_.is_result()) add_result(demand.spec);
  add_tasks(phase, writes_output, demand);
  return demand;
}

void TaskRun::add_tasks(const pipeline::TaskPhase& phase, bool writes_output,
                        PhasedOperation::Demand& demand) {
  OperationSpec& spec = demand.spec;
  spec.load.add_copy_compute(node_, demand.copy_work);
  const bool is_queued = range_.threads < range_.count;
  const Seconds latency = phase.scans.empty() ? 0_s : pipeline::get_request_latency(world_.cluster());
  std::vector<Seconds> durations;
  for (int task = range_.first; task < range_.first + range_.count; ++task) {
    const Work work = compute_work(phase, task);
    if (writes_output || work.is_positive()) spec.load.add_compute(node_, work);
    phase_usage_.work += work;
    const Fraction copy_share = demand.work.is_positive() ? work / demand.work : 1.0 / range_.count;
    if (is_queued) durations.push_back(to_core_time(work + demand.copy_work * copy_share) + latency);
    for (const StageId stage : phase.scans) {
      const File& input = dataflow_.get_input(stage, task);
      phase_usage_.bytes += input.size();
      for (const Extent& extent : input.get_extents()) spec.reads.push_back({node_, extent});
    }
  }
  if (is_queued) spec.load.set_min_duration(pipeline::compute_makespan(durations, range_.threads) - latency);
}

void TaskRun::add_result(OperationSpec& spec) {
  Bytes result;
  for (int task = range_.first; task < range_.first + range_.count; ++task)
    result += graph_.get_output_size(range_.fragment, task);
  const bool is_for_client = graph_.get_last_stage(range_.fragment).sink == Sink::client;
  if (!result.is_positive() || (is_for_client && delivery_ == ClientDelivery::by_engine)) return;
  phase_usage_.bytes += result;
  if (is_for_client) {
    spec.load.add_transfer({node_}, {world_.cluster().get_client()}, result);
  } else {
    spec.writes.push_back({node_, result, fragment_.task_count});
  }
}

ResourceUsage TaskRun::get_usage() const {
  ResourceUsage usage = earlier_usage_;
  return usage += phase_usage_ * operation_->get_phase_progress();
}

// An attempt that is stalled or only reads runs no user code, so only the occurrences still active when it
// computes again apply.
void TaskRun::apply_faults() {
  if (!operation_->is_computing() || world_.get_hosts()[node_].incarnation != incarnation_) return;
  if (!attempt_ && world_.get_attempt_faults().can_fail_attempts(node_))
    attempt_ = dataflow_.allocate_attempt(graph_.get_work_unit(range_.fragment, range_.first));
  const TaskAttemptKey key{dataflow_.get_id(), fragment_.stages.back(), range_.first, attempt_.value_or(0),
                           node_};
  monitor_.apply_occurrences({key, fragment_.stages, range_.count}, operation_->get_progress(),
                             operation_->get_uncontended_rate(),
                             [this] { operation_->set_stop_position(monitor_.get_stop_position()); });
}

}  // namespace faultline::task
