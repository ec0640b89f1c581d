#include "models/olap/cost_model.hpp"

#include <map>
#include <vector>

#include "models/dataflow/split_assignment.hpp"
#include "models/runtime/copy_cost.hpp"
#include "sim/world/tasks.hpp"

namespace faultline::olap {
namespace {

int divide_ceil(int count, int divisor) { return (count + divisor - 1) / divisor; }

using enum PipelineCost::Resource;

/// Adds `bytes` that move between racks, spread evenly over the uplinks.
void add_cross_rack_transfer(PipelineCost& cost, const Cluster& cluster, Bytes bytes) {
  for (const auto uplink : {uplink_in, uplink_out})
    cost.add_busy_time(uplink, bytes / cluster.racks / cluster.rack_uplink);
}

}  // namespace

void PipelineCost::extend_threads(Seconds node_time, int core_count) {
  const Seconds job_time = busy_.at(to_index(cores)) * core_count;
  if (job_time.is_positive()) longest_thread_ += node_time * (longest_thread_ / job_time);
  add_busy_time(cores, node_time / core_count);
}

CostModel::CostModel(const Job& job, const Cluster& cluster, int nodes, int slots_per_node, Seconds copy_time)
    : job_(job), cluster_(cluster), nodes_(nodes), slots_(nodes * slots_per_node), copy_time_(copy_time) {
  for (const StageId id : job.stages.get_ids()) {
    const Stage& stage = job.stages[id];
    // Representative task sizes, independent of any run's seed.
    Work total;
    std::vector<Seconds> durations;
    for (const TaskSize& task : draw_tasks(Random{0}.derive_stream("typical"), {}, id, stage)) {
      total += task.work;
      durations.push_back(to_core_time(task.work));
    }
    const int waves = divide_ceil(stage.tasks, slots_);
    const int tasks_per_node = divide_ceil(stage.tasks, nodes);
    const Work mean = total / stage.tasks;
    const Work others = mean * (tasks_per_node - waves);
    const Work longest = to_work(pipeline::compute_makespan(durations, slots_));
    placements_.add({std::min(stage.tasks, nodes), waves, to_core_time(longest),
                     to_core_time(longest + others),
                     (std::max<double>(stage.skew, waves) + tasks_per_node - waves) / stage.tasks});
  }
}

Seconds CostModel::estimate_copy_time(StageId stage, Bytes bytes) const {
  return to_core_time(compute_copy_work(copy_time_, bytes * placements_[stage].busiest_node_share));
}

void CostModel::add_exchange(PipelineCost& cost, StageId from, StageId to, Exchange kind) const {
  if (kind == Exchange::forward) return;
  const Bytes bytes = compute_input_bytes(from, to, kind);
  const auto nic = cluster_.node.nic;
  const StagePlacement& senders = placements_[from];
  const StagePlacement& receivers = placements_[to];
  cost.add_busy_time(nic_out, bytes * (senders.busiest_node_share * (1 - 1.0 / receivers.nodes)) / nic);
  cost.add_busy_time(nic_in, bytes * (receivers.busiest_node_share * (1 - 1.0 / senders.nodes)) / nic);
  add_cross_rack_transfer(cost, cluster_, bytes * (1 - 1.0 / cluster_.racks));
}

void CostModel::add_durable_read(PipelineCost& cost, Bytes bytes, StageId reader, bool is_local) const {
  const Storage& storage = cluster_.storage;
  const Bytes busiest = bytes * placements_[reader].busiest_node_share;
  if (storage.kind == StorageKind::external) {
    cost.add_busy_time(store_out, bytes / storage.bandwidth);
    cost.add_busy_time(nic_in, busiest / std::min(cluster_.node.nic, storage.per_node_bandwidth));
    cost.add_busy_time(uplink_in, bytes / cluster_.racks / cluster_.rack_uplink);
    return;
  }
  const Fraction remote = is_local ? 0 : std::max(0.0, 1 - static_cast<double>(storage.replicas) / nodes_);
  cost.add_busy_time(disk, (busiest * (1 - remote) + bytes * remote / nodes_) / cluster_.node.disk);
  cost.add_busy_time(nic_in, busiest * remote / cluster_.node.nic);
  cost.add_busy_time(nic_out, bytes * remote / nodes_ / cluster_.node.nic);
  const Fraction off_rack =
      is_local ? 0 : std::max(0.0, 1 - std::min(2.0, 1.0 * storage.replicas) / cluster_.racks);
  add_cross_rack_transfer(cost, cluster_, bytes * off_rack);
}

void CostModel::add_durable_write(PipelineCost& cost, Bytes bytes, StageId writer) const {
  const Storage& storage = cluster_.storage;
  const Bytes busiest = bytes * placements_[writer].busiest_node_share;
  if (storage.kind == StorageKind::external) {
    cost.add_busy_time(store_in, bytes / storage.bandwidth);
    cost.add_busy_time(nic_out, busiest / std::min(cluster_.node.nic, storage.per_node_bandwidth));
    cost.add_busy_time(uplink_out, bytes / cluster_.racks / cluster_.rack_uplink);
    return;
  }
  const int copies = std::min(storage.replicas, nodes_) - 1;
  cost.add_busy_time(disk, (busiest + bytes * copies / nodes_) / cluster_.node.disk);
  if (copies == 0) return;
  cost.add_busy_time(nic_out, (busiest + bytes * (copies - 1) / nodes_) / cluster_.node.nic);
  cost.add_busy_time(nic_in, bytes * copies / nodes_ / cluster_.node.nic);
  if (cluster_.racks > 1) add_cross_rack_transfer(cost, cluster_, bytes);
}

PipelineCost CostModel::estimate_cost(const pipeline::Plan& plan, pipeline::PipelineId pipeline,
                                      bool checkpoints) const {
  using pipeline::EdgeKind;
  PipelineCost cost;
  std::map<pipeline::ThreadId, Seconds> thread_times;
  Seconds result_copy_time;
  Seconds state_copy_time;
  for (const pipeline::StepId step_id : plan.pipelines[pipeline].steps) {
    const pipeline::Step& step = plan.steps[step_id];
    const Stage& stage = job_.stages[step.stage];
    const StagePlacement& placement = placements_[step.stage];
    cost.add_thread(thread_times[step.thread] += placement.longest_instance * step.work);
    cost.add_busy_time(cores, placement.busiest_node_work * step.work / cluster_.node.cores);
    if (step.reads_storage) add_durable_read(cost, stage.input, step.stage, true);
    for (const auto& [from, kind] : step.inputs) add_exchange(cost, plan.steps[from].stage, step.stage, kind);
    for (const Edge& edge : step.fetches) {
      const Bytes bytes = compute_input_bytes(edge.from, step.stage, edge.exchange);
      result_copy_time += estimate_copy_time(step.stage, bytes);
      if (plan.stages[edge.from].edge == EdgeKind::durable) {
        add_durable_read(cost, bytes, step.stage, edge.exchange == Exchange::forward);
      } else {
        cost.add_busy_time(disk, bytes * placements_[edge.from].busiest_node_share / cluster_.node.disk);
        add_exchange(cost, edge.from, step.stage, edge.exchange);
      }
    }
    const EdgeKind stored =
        plan.is_output_stored(step_id) ? plan.stages[step.stage].edge : EdgeKind::pipelined;
    const Bytes node_output = stage.output * placement.busiest_node_share;
    if (stored != EdgeKind::pipelined) result_copy_time += estimate_copy_time(step.stage, stage.output);
    if (stored == EdgeKind::local) cost.add_busy_time(disk, node_output / cluster_.node.disk);
    if (stored == EdgeKind::durable || (step.writes_result && stage.sink == Sink::storage)) {
      add_durable_write(cost, stage.output, step.stage);
    } else if (step.writes_result) {
      cost.add_busy_time(nic_out, node_output / cluster_.node.nic);
    }
    if (checkpoints && step_id == plan.stages[step.stage].fills_state) {
      add_durable_write(cost, stage.state, step.stage);
      state_copy_time += estimate_copy_time(step.stage, stage.state);
    }
  }
  cost.extend_threads(result_copy_time, cluster_.node.cores);
  cost.add_busy_time(cores, state_copy_time / cluster_.node.cores);
  return cost;
}

int CostModel::count_remote_datanodes(const pipeline::Plan& plan, pipeline::PipelineId pipeline) const {
  if (cluster_.storage.kind == StorageKind::external) return 0;
  const auto is_durable = [&](StageId stage) {
    return plan.stages[stage].edge == pipeline::EdgeKind::durable && job_.stages[stage].output.is_positive();
  };
  int others = 0;
  for (const pipeline::StepId id : plan.pipelines[pipeline].steps) {
    const pipeline::Step& step = plan.steps[id];
    if (plan.is_output_stored(id) && is_durable(step.stage))
      others += (cluster_.storage.replicas - 1) * divide_ceil(nodes_, job_.stages[step.stage].tasks);
    for (const Edge& edge : step.fetches) {
      if (is_durable(edge.from) && edge.exchange != Exchange::forward) others += job_.stages[edge.from].tasks;
    }
  }
  return std::min(others, nodes_ - 1);
}

}  // namespace faultline::olap
