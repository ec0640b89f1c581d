#include "models/pipeline/operator_group.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "models/dataflow/arrivals.hpp"
#include "sim/world/connection.hpp"

namespace faultline::pipeline {

void OperatorGroup::start(int attempt) {
  if (state_ != State::waiting) return;
  state_ = State::running;
  attempt_ = attempt;
  attempt_start_ = saved_;
  monitor_.start([this] {
    if (apply_faults(get_progress())) notify_change();
  });
  start_operation(saved_);
  apply_faults(saved_);  // not get_progress(): zero-length work is already at 1
  check_connections();
  open_connections();
  notify_change();
}

void OperatorGroup::start_operation(Fraction position) {
  start_position_ = position;
  const auto on_failed = [this](std::string cause) {
    if (has_lost_input()) dataflow_.mark_input_lost();
    fail_attempt(std::move(cause));
  };
  const auto on_stalled = [this](bool stalled) {
    stalled_ = stalled;
    apply_faults(get_progress());
    context_.handle_group_stall();
    notify_change();
  };
  operation_.emplace(dataflow_.get_file_system(), make_demand(),
                     ProgressRange{position, std::max(position, get_stop_position())},
                     Operation::Callbacks{[this] { handle_operation_end(); }, on_failed, on_stalled});
  if (paused_) operation_->set_paused(true);
}

void OperatorGroup::skip_input(Fraction position) {
  skipped_.push_back({get_progress(), position});
  start_operation(position);
}

ResourceUsage OperatorGroup::compute_usage(Fraction position) const {
  Fraction done = position;
  for (const ProgressRange& gap : skipped_) done -= std::clamp(position, gap.from, gap.to) - gap.from;
  return spec_.usage * done;
}

bool OperatorGroup::has_lost_input() const {
  for (const StepInstances& instances : spec_.steps) {
    const Step& step = dataflow_.get_step(instances.step);
    if (!step.reads_storage) continue;
    for (const Operator& instance : instances.operators) {
      for (const int task : layout_.get_tasks(step.stage, instance.slot)) {
        if (dataflow_.get_saved_progress(step.pipeline, task) < 1 &&
            dataflow_.get_input(step.stage, task).is_lost())
          return true;
      }
    }
  }
  return false;
}

OperationSpec OperatorGroup::make_demand() {
  OperationSpec demand{Load{world_.cluster()}};
  if (const auto& input = world_.get_workload().stream)
    demand.load.set_min_duration(input->duration / streaming::max_replay_factor);
  add_threads(demand.load);
  for (const StepInstances& instances : spec_.steps) {
    for (const Channel& channel : dataflow_.get_step(instances.step).inputs) {
      if (channel.exchange != Exchange::forward) add_exchange(channel, instances, demand.load);
    }
    add_storage(instances, demand);
  }
  demand.load.set_work_unit({dataflow_.get_id(), static_cast<int>(spec_.region)});
  sink_writes_ = demand.writes.size();
  context_.extend_demand(demand);
  return demand;
}

void OperatorGroup::add_threads(Load& load) const {
  // The steps of one thread have the same tasks, and so have operators in the same slots.
  std::map<ThreadId, std::vector<Operator>> threads;
  for (const auto& [step, operators] : spec_.steps) {
    const auto [entry, is_new] = threads.try_emplace(dataflow_.get_step(step).thread, operators);
    if (is_new) continue;
    for (auto [sum, instance] : std::views::zip(entry->second, operators)) sum.work += instance.work;
  }
  const bool has_latency = get_request_latency(world_.cluster()).is_positive();
  for (const auto& [thread, operators] : threads) {
    for (const Operator& instance : operators) {
      load.add_compute(context_.get_node(instance.slot), instance.work);
      if (has_latency) load.set_min_duration(compute_request_bound(thread, instance));
    }
  }
}

Seconds OperatorGroup::compute_request_bound(ThreadId thread, const Operator& instance) const {
  const StageId stage = dataflow_.get_step(dataflow_.get_plan().threads[thread].front()).stage;
  double request_count = 0;
  for (const int task : layout_.get_tasks(stage, instance.slot))
    request_count += 1 - dataflow_.get_saved_progress(spec_.pipeline, task);
  if (request_count <= 1) return 0_s;
  const TransferCost cost = dataflow_.make_transfer_cost(thread, context_.get_slot_count());
  if (!cost.get_latency().is_positive()) return 0_s;
  const int other_count = std::min(dataflow_.get_stage(stage).tasks, context_.get_slot_count()) - 1;
  const Seconds transfer_time =
      cost.estimate_time(instance.share, (1 - instance.share) / std::max(other_count, 1));
  return std::max(dataflow_.compute_core_time(instance.work, context_.get_node(instance.slot)),
                  transfer_time) +
         cost.get_latency() * (request_count - 1);
}

void OperatorGroup::add_exchange(const Channel& channel, const StepInstances& consumers, Load& load) const {
  const Bytes output = dataflow_.get_stage(channel.from).output;
  std::vector<NodeBytes> senders;
  std::vector<NodeBytes> receivers;
  for (const Operator& producer : Layout::find_instances(spec_, channel.from).operators)
    senders.push_back({context_.get_node(producer.slot), output * producer.share});
  receivers.reserve(consumers.operators.size());
  for (const Operator& consumer : consumers.operators)
    receivers.push_back(
        {context_.get_node(consumer.slot), layout_.compute_input_bytes(spec_, channel, consumer)});
  load.add_exchange(senders, receivers);
}

void OperatorGroup::add_storage(const StepInstances& instances, OperationSpec& demand) const {
  const Step& step = dataflow_.get_step(instances.step);
  const Stage& stage = dataflow_.get_stage(step.stage);
  for (const Operator& instance : instances.operators) {
    const NodeId node = context_.get_node(instance.slot);
    if (step.reads_storage && stage.input.is_positive()) {
      for (const int task : layout_.get_tasks(step.stage, instance.slot)) {
        const Fraction saved = dataflow_.get_saved_progress(step.pipeline, task);
        for (const Extent& extent : dataflow_.get_input(step.stage, task).get_extents(saved))
          demand.reads.push_back({node, extent});
      }
    }
    if (stage.stream) demand.load.add_receive({node}, {}, stage.stream->read_bytes * instance.share);
    const Bytes result = stage.output * instance.share;
    if (!step.writes_result || !result.is_positive()) continue;
    if (stage.stream) {
      demand.load.add_send({node}, {}, result);
    } else if (stage.sink == Sink::client) {
      demand.load.add_transfer({node}, {world_.cluster().get_client()}, result);
    } else {
      demand.writes.push_back({node, result, std::min(stage.tasks, context_.get_slot_count())});
    }
  }
}

bool OperatorGroup::apply_faults(Fraction from) {
  if (!is_running() || is_stalled()) return false;
  const OccurrenceId first = monitor_.advance_cursor();
  bool is_earlier = false;
  for (const auto& [step, operators] : spec_.steps) {
    if (dataflow_.get_step(step).phase != Phase::process) continue;
    for (const Operator& instance : operators)
      is_earlier |= offer_failures(dataflow_.get_step(step), instance.slot, first, from);
  }
  if (is_earlier) start_operation(from);
  return is_earlier;
}

bool OperatorGroup::offer_failures(const Step& step, SlotId slot, OccurrenceId first, Fraction from) {
  const NodeId node = context_.get_node(slot);
  if (!world_.get_attempt_faults().can_fail_attempts(node)) return false;
  const bool is_chained = std::ranges::any_of(dataflow_.get_stage(step.stage).from, [this](const Edge& edge) {
    return edge.exchange == Exchange::forward &&
           dataflow_.get_plan().stages[edge.from].edge == EdgeKind::pipelined;
  });
  const std::span<const int> tasks = layout_.get_tasks(step.stage, slot);
  const Fraction task_span = (1 - attempt_start_) / static_cast<double>(tasks.size());
  Fraction task_end = attempt_start_;
  bool is_earlier = false;
  for (const int task : tasks) {
    const Fraction task_start = std::exchange(task_end, task_end + task_span);
    const Fraction origin = dataflow_.get_saved_progress(step.pipeline, task);
    if (origin >= 1) continue;
    const AttemptSpec attempt{.key = {dataflow_.get_id(), step.stage, task, attempt_, node},
                              .stages = {&step.stage, 1},
                              .is_chained = is_chained};
    for (DrawnFailure failure : monitor_.draw_failures(attempt, first)) {
      const Fraction to = hooks_ ? hooks_->predict_progress(failure.end)
                                 : failure.predict_progress(world_.now(), get_progress(), get_capacity());
      if (failure.bad_record) failure.point = (failure.point - origin) / (1 - origin);
      // An instance of a bounded job runs its tasks sequentially, so a task may miss the occurrence.
      const bool is_exposed = failure.bad_record || hooks_ || (to >= task_start && from < task_end);
      if (is_exposed) is_earlier |= monitor_.update_pending_failure(failure.locate_failure(from, to), node);
    }
  }
  return is_earlier;
}

void OperatorGroup::handle_operation_end() {
  if (std::optional<std::string> cause = monitor_.record_pending_failure()) {
    fail_attempt(std::move(*cause));
  } else {
    stop(State::finished);
    context_.handle_group_finish(id_);
  }
}

void OperatorGroup::fail_attempt(std::string cause) {
  stop(State::failed);
  context_.handle_group_failure(id_, std::move(cause));
}

void OperatorGroup::stop(State state) {
  last_progress_ = get_progress();
  if (operation_) {
    for (std::size_t write = 0; write < sink_writes_; ++write)
      outputs_.push_back({start_position_, operation_->take_output(write)});
    context_.collect_output(*operation_);
  }
  operation_.reset();
  connection_timer_.cancel();
  stalled_ = false;
  state_ = state;
  notify_change();
}

ResourceUsage OperatorGroup::roll_back_progress() {
  stop(saved_ >= 1 ? State::finished : State::waiting);
  std::erase_if(outputs_, [this](const SinkOutput& output) { return output.from >= saved_; });
  if (hooks_) hooks_->on_rollback();
  ResourceUsage lost = compute_usage(std::exchange(last_progress_, saved_));
  lost += compute_usage(saved_) * -1;
  std::erase_if(skipped_, [this](const ProgressRange& gap) { return gap.from >= saved_; });
  for (ProgressRange& gap : skipped_) gap.to = std::min(gap.to, saved_);
  return lost;
}

void OperatorGroup::set_paused(bool paused) {
  paused_ = paused;
  if (operation_) operation_->set_paused(paused);
  notify_change();
}

void OperatorGroup::check_connections() {
  std::set<NodeId> nodes;
  if (is_running() && world_.get_hosts().has_partition()) {
    for (const RegionSlotId id : spec_.region_slots)
      nodes.insert(context_.get_node(layout_.region_slots[id].slot));
  }
  const std::vector hosts(std::from_range, nodes);
  update_connection_timer(connection_timer_, !hosts.empty() && !world_.get_hosts().are_all_connected(hosts));
}

void OperatorGroup::update_connection_timer(Timer& timer, bool is_partitioned) {
  if (!is_partitioned) {
    timer.cancel();
  } else if (!timer.is_set()) {
    schedule_connection_failure(timer, rules_.connection_timeout);
  }
}

void OperatorGroup::open_connections() {
  if (!rules_.connects_once || !connection_timer_.is_set()) return;
  for (const RegionSlotId consumer : spec_.region_slots) {
    for (const RegionSlotId producer : spec_.region_slots) {
      const NodeId from = context_.get_node(layout_.region_slots[consumer].slot);
      const NodeId to = context_.get_node(layout_.region_slots[producer].slot);
      if (world_.get_hosts().is_connected(from, to)) continue;
      start_connect_timer(connection_timer_, from, to);
      return;
    }
  }
}

void OperatorGroup::start_connect_timer(Timer& timer, NodeId from, NodeId to) {
  schedule_connection_failure(timer,
                              compute_connect_failure_delay(world_, from, to, rules_.connection_timeout));
}

void OperatorGroup::schedule_connection_failure(Timer& timer, Seconds delay) {
  timer.schedule_after(delay, [this] {
    world_.record_event(event::RuleApplied{rules_.reasons.connection});
    fail_attempt("a connection between workers timed out");
  });
}

}  // namespace faultline::pipeline
