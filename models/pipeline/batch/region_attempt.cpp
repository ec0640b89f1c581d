#include "models/pipeline/batch/region_attempt.hpp"

#include <algorithm>
#include <utility>

#include "models/runtime/copy_cost.hpp"

namespace faultline::pipeline {
namespace {

/// The time after which Linux aborts an established connection, under the default net.ipv4.tcp_retries2.
constexpr Seconds retransmission_limit = 924.6_s;

}  // namespace

RegionAttempt::RegionAttempt(const Context& context, RegionAssignment assignment, Seconds delay,
                             std::optional<OperationSpec> restore)
    : context_(context),
      region_(assignment.region),
      slots_(std::move(assignment.slots)),
      layout_(context.dataflow, context.lineage.get_pipeline(region_), std::move(assignment.assignments),
              slots_.size()),
      attempt_(dataflow_.allocate_attempt({dataflow_.get_id(), static_cast<int>(region_)})),
      group_(*this, dataflow_, layout_, context.rules, OperatorGroupId{}) {
  for (const SlotId slot : slots_) {
    workers_.push_back(context.lease[slot].value());
    nodes_.push_back(context.workers.get_node(workers_.back()));
  }
  group_.save_progress(start_position_);
  group_.roll_back_progress();
  auto plan_restore = [this, demand = std::move(restore)] mutable {
    if (demand) {
      state_ = State::restoring;
      demand->suspect_nodes = context_.workers.get_excluded_nodes();
    }
    return demand;
  };
  const auto on_failure = [this](std::string cause, auto worker) { fail_attempt(std::move(cause), !worker); };
  deployment_.emplace(
      dataflow_.get_file_system(), context.workers, context.rules, dataflow_.get_id(),
      Deployment::Spec{workers_, delay},
      Deployment::Callbacks{std::move(plan_restore), [this] { start_processing(); }, on_failure});
}

void RegionAttempt::start_processing() {
  for (const NodeId node : nodes_)
    output_locations_.push_back(context_.results.get_service().locate_output(node));
  for (const StepInstances& instances : spec_.steps) {
    if (start_position_ > 0 || !plan_.is_output_stored(instances.step)) continue;
    for (const Partition partition : context_.lineage.list_partitions(region_, get_stage(instances)))
      context_.results.clear(partition);
  }
  state_ = State::awaiting_input;
  refresh_state();
}

void RegionAttempt::refresh_state() {
  if (state_ == State::deploying) deployment_.value().handle_host_change();
  if (state_ != State::running && state_ != State::awaiting_input) return;
  if (!std::ranges::all_of(workers_, [this](WorkerId id) { return context_.workers.is_alive(id); })) {
    stop();
  } else if (context_.rules.detects_lost_output && has_lost_output()) {
    fail_attempt("a result was lost with its disk", false);
  } else {
    check_input();
  }
}

bool RegionAttempt::has_lost_output() const {
  const auto has_lost_disk = [this](const Operator& instance) {
    return context_.results.get_service().has_lost_disk(output_locations_[to_index(instance.slot)]);
  };
  return std::ranges::any_of(spec_.steps, [&](const StepInstances& instances) {
    return is_stored_as(instances, EdgeKind::local) &&
           std::ranges::any_of(instances.operators, has_lost_disk);
  });
}

/// Calls `visit` with the producer of each local input, and with its task if only one is read.
void RegionAttempt::for_each_local_input(auto visit) const {
  for (const StepInstances& instances : spec_.steps) {
    for (const Edge& edge : plan_.steps[instances.step].fetches) {
      if (plan_.stages[edge.from].edge != EdgeKind::local) continue;
      visit(edge.from,
            edge.exchange == Exchange::forward ? context_.lineage.get_task(region_) : std::nullopt);
    }
  }
}

// If input becomes unavailable, the attempt keeps its progress and resumes from the input's new location.
void RegionAttempt::check_input() {
  FetchStatus access = context_.lineage.has_inputs(region_) ? FetchStatus::available : FetchStatus::stalled;
  if (access == FetchStatus::available) {
    for_each_local_input([&](StageId stage, std::optional<int> task) {
      access = std::max(access, context_.results.check_status(stage, task, nodes_));
    });
  }
  if (access == FetchStatus::lost) {
    fail_attempt("a stored result could not be fetched", false);
    return;
  }
  group_.update_connection_timer(fetch_timer_, access == FetchStatus::partitioned);
  has_connected_ |= access == FetchStatus::available;
  update_connect_timer();
  const State previous =
      std::exchange(state_, access == FetchStatus::available ? State::running : State::awaiting_input);
  if (state_ == State::awaiting_input) {
    group_.save_progress(get_progress());
    group_.roll_back_progress();
  } else if (previous == State::running) {
    group_.check_connections();
  } else if (group_.is_finished()) {
    handle_group_finish({});
  } else {
    group_.start(attempt_);
    context_.on_update();
  }
}

void RegionAttempt::update_connect_timer() {
  std::optional<std::pair<NodeId, NodeId>> hosts;
  if (context_.rules.connects_once && context_.lineage.has_inputs(region_)) {
    for_each_local_input([&](StageId stage, std::optional<int> task) {
      if (!hosts) hosts = context_.results.find_unreachable_source(stage, task, nodes_);
    });
  }
  if (!hosts) {
    connect_timer_.cancel();
  } else if (!connect_timer_.is_set() && has_connected_) {
    connect_timer_.schedule_after(retransmission_limit,
                                  [this] { fail_attempt("a stored result could not be fetched", false); });
  } else if (!connect_timer_.is_set()) {
    group_.start_connect_timer(connect_timer_, hosts->first, hosts->second);
  }
}

void RegionAttempt::extend_demand(OperationSpec& demand) {
  demand.load.set_work_unit({dataflow_.get_id(), static_cast<int>(region_)});
  demand.suspect_nodes = context_.workers.get_excluded_nodes();
  durable_reads_.clear();
  durable_writes_.clear();
  for (const StepInstances& instances : spec_.steps) {
    const Step& step = plan_.steps[instances.step];
    for (const Edge& edge : step.fetches) {
      for (const Operator& instance : instances.operators) {
        const NodeId node = get_node(instance.slot);
        const std::vector<Partition> partitions = context_.results.add_fetches(
            edge, step.stage, layout_.get_tasks(step.stage, instance.slot), node, demand);
        if (plan_.stages[edge.from].edge != EdgeKind::durable) continue;
        for (const Partition partition : partitions) durable_reads_.emplace_back(partition, node);
      }
    }
    if (plan_.is_output_stored(instances.step)) add_result_writes(instances, demand);
  }
}

void RegionAttempt::add_result_writes(const StepInstances& instances, OperationSpec& demand) {
  const StageId id = get_stage(instances);
  const Stage& stage = dataflow_.get_stage(id);
  for (const Operator& instance : instances.operators) {
    const NodeId node = get_node(instance.slot);
    demand.load.add_copy_compute(node,
                                 compute_copy_work(context_.rules.copy_time, stage.output * instance.share));
    for (const int task : layout_.get_tasks(id, instance.slot)) {
      const Bytes bytes = stage.output * dataflow_.get_task(id, task).share;
      if (plan_.stages[id].edge == EdgeKind::local) {
        context_.results.get_service().add_write(demand.load, node, bytes);
      } else {
        durable_writes_.emplace_back(Partition{id, task}, node, demand.writes.size());
        demand.writes.push_back({node, bytes, stage.tasks});
      }
    }
  }
}

void RegionAttempt::collect_output(Operation& operation) {
  for (const auto& [partition, node, write] : durable_writes_)
    context_.results.register_durable_partition(partition, node, operation.take_output(write));
}

void RegionAttempt::handle_group_finish(OperatorGroupId /*group*/) {
  state_ = State::finished;
  for (const StepInstances& instances : spec_.steps) {
    if (!is_stored_as(instances, EdgeKind::local)) continue;
    for (const Operator& instance : instances.operators) {
      const std::size_t index = to_index(instance.slot);
      for (const int task : layout_.get_tasks(get_stage(instances), instance.slot))
        context_.results.register_local_partition({get_stage(instances), task}, slots_[index],
                                                  workers_[index], output_locations_[index]);
    }
  }
  context_.reporting.insert(region_);
  context_.on_update();
}

void RegionAttempt::pause_for(Seconds duration) {
  if (!duration.is_positive()) return;
  group_.set_paused(true);
  pause_timer_.schedule_after(duration, [this] { group_.set_paused(false); });
}

void RegionAttempt::stop() {
  group_.abort_attempt();
  deployment_.reset();
  fetch_timer_.cancel();
  connect_timer_.cancel();
  state_ = State::failed;
}

void RegionAttempt::fail_attempt(std::string cause, bool can_recur) {
  failure_ = {std::move(cause), std::nullopt, can_recur};
  failed_in_ = state_;
  stop();
  context_.reporting.insert(region_);
  context_.on_update();
}

std::vector<StageId> RegionAttempt::list_stages(SlotId slot) const {
  std::vector<StageId> stages;
  const auto position = static_cast<SlotId>(std::ranges::find(slots_, slot) - slots_.begin());
  for (const StepInstances& instances : spec_.steps) {
    if (!layout_.get_tasks(get_stage(instances), position).empty()) stages.push_back(get_stage(instances));
  }
  return stages;
}

bool RegionAttempt::poll_completion() {
  if (state_ != State::finished) return false;
  while (completion_count_ < workers_.size() && context_.workers.is_reachable(workers_[completion_count_]))
    ++completion_count_;
  return completion_count_ == workers_.size();
}

std::optional<Failure> RegionAttempt::get_reported_failure() const {
  const bool is_delivered =
      failed_in_ == State::deploying ||
      std::ranges::any_of(workers_, [this](WorkerId id) { return context_.workers.is_reachable(id); });
  return is_delivered ? failure_ : std::nullopt;
}

std::vector<Partition> RegionAttempt::find_missing_input() const {
  std::vector<Partition> missing;
  if (failed_in_ < State::running || !context_.lineage.has_inputs(region_)) return missing;
  for (const auto& [partition, reader] : durable_reads_) {
    if (context_.results.is_lost(partition, reader)) missing.push_back(partition);
  }
  for_each_local_input([&](StageId stage, std::optional<int> task) {
    if (context_.results.check_status(stage, task, nodes_) == FetchStatus::available) return;
    const int last = task.value_or(dataflow_.get_stage(stage).tasks - 1);
    for (int producer = task.value_or(0); producer <= last; ++producer) {
      const auto is_lost = [&](NodeId node) { return context_.results.is_lost({stage, producer}, node); };
      if (std::ranges::any_of(nodes_, is_lost)) missing.push_back({stage, producer});
    }
  });
  return missing;
}

}  // namespace faultline::pipeline
