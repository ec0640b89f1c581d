#include "models/pipeline/stream/stream_runtime.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "sim/resources/flow_manager.hpp"

namespace faultline::streaming {
namespace {

/// Interval between rate updates while other flows may contend with the partitions.
constexpr Seconds poll_interval = 1_s;
/// Gives a task with no records a defined position.
constexpr Fraction min_task_share = 1e-12;
constexpr double max_cycles = 1e9;

}  // namespace

StreamRuntime::StreamRuntime(World& world, const ConnectorConfig& connectors)
    : world_(world),
      context_{world, ArrivalSchedule{world.get_workload().stream.value()}, connectors,
               [this] { lag_monitor_.begin_change(); }},
      subscription_(world.get_hosts(),
                    [this](NodeId /*host*/, const HostState& /*before*/) { handle_host_change(); }) {
  schedule_rate_change();
  poll_timer_.schedule_after(0_s, [this] { poll_contention(); });
}

void StreamRuntime::attach_execution(pipeline::Execution& execution, Callback on_blocked) {
  lag_monitor_.begin_change();
  ++change_count_;
  context_.on_blocked = std::move(on_blocked);
  const bool has_run = !partitions_.empty();
  partitions_.clear();
  for (pipeline::OperatorGroup& group : execution.get_groups()) add_partition(execution, group, has_run);
}

// Tasks assigned to one partition pool their backlogs, so they share one position from then on.
void StreamRuntime::add_partition(pipeline::Execution& execution, pipeline::OperatorGroup& group,
                                  bool has_run) {
  pipeline::Dataflow& dataflow = execution.get_dataflow();
  const pipeline::Layout::OperatorGroup& group_layout = group.get_spec();
  const bool is_wide = dataflow.get_plan().pipelines[group_layout.pipeline].wide;
  const StageId source = dataflow.get_step(group_layout.steps.front().step).stage;
  const pipeline::SlotId slot = group_layout.steps.front().operators.front().slot;
  std::vector<int> tasks{0};
  if (!is_wide) tasks.assign_range(execution.get_layout().get_tasks(source, slot));
  if (!group_layout.empty)
    std::erase_if(tasks,
                  [&](int task) { return dataflow.get_saved_progress(group_layout.pipeline, task) >= 1; });

  const Fraction first = dataflow.get_saved_progress(group_layout.pipeline, tasks.front());
  Fraction total_share = 0;
  Fraction weighted_offset = 0;
  for (const int task : tasks) {
    const Fraction share = std::max(min_task_share, dataflow.get_task(source, task).share);
    total_share += share;
    weighted_offset += share * (dataflow.get_saved_progress(group_layout.pipeline, task) - first);
  }
  const Fraction origin = first + weighted_offset / total_share;

  std::vector<SinkPartition*> sinks;
  for (const int task : tasks) {
    const Fraction saved = dataflow.get_saved_progress(group_layout.pipeline, task);
    for (const pipeline::StepInstances& instances : group_layout.steps) {
      const pipeline::Step& step = dataflow.get_step(instances.step);
      if (!step.writes_result) continue;
      const Stage& sink_stage = dataflow.get_stage(step.stage);
      const Records records =
          sink_stage.stream.value().emitted * (is_wide ? 1 : dataflow.get_task(step.stage, task).share);
      const auto entry =
          sinks_.try_emplace({step.stage, task}, context_.connectors.sink.value_or(sink_stage.sink), records,
                             context_.connectors.transaction_timeout);
      sinks.push_back(&entry.first->second);
      sinks.back()->shift_positions(origin - saved);
    }
    if (saved != origin) dataflow.save_progress(group_layout.pipeline, task, (origin - saved) / (1 - saved));
  }
  partitions_.emplace_back(context_, execution, group, origin, std::move(sinks), has_run);
}

void StreamRuntime::detach_execution(bool succeeded) {
  succeeded_ = succeeded;
  context_.on_blocked = nullptr;
  for (StreamPartition& partition : partitions_)
    succeeded ? partition.mark_finished() : partition.restore_saved_progress();
  context_.has_checkpoint = false;
  if (!succeeded) return;
  for (auto& [task, sink] : sinks_) sink.commit_all_output(world_.now());
}

void StreamRuntime::close() {
  lag_monitor_.close(succeeded_);
  miscounts_.report_totals(sum_miscounts());
}

// Counts as a change, so that fast-forwarding does not repeat a cycle of the warm-up.
event::RecordErrorsCounted StreamRuntime::end_warmup() {
  ++change_count_;
  update_rates();
  for (StreamPartition& partition : partitions_) partition.update_sinks();
  return sum_miscounts();
}

event::RecordErrorsCounted StreamRuntime::sum_miscounts() const {
  Records duplicates;
  Records lost;
  for (const auto& [task, sink] : sinks_) {
    duplicates += sink.get_duplicates();
    lost += sink.get_lost_records();
  }
  return {duplicates.value(), lost.value(), overcounted_.value()};
}

Fraction StreamRuntime::get_min_position(Fraction (StreamPartition::*position)() const) const {
  Fraction minimum = partitions_.empty() ? 0 : 1;
  for (const StreamPartition& partition : partitions_) minimum = std::min(minimum, (partition.*position)());
  return minimum;
}

Seconds StreamRuntime::estimate_catch_up() const {
  Seconds maximum;
  for (const StreamPartition& partition : partitions_)
    maximum = std::max(maximum, partition.estimate_catch_up());
  return maximum;
}

Seconds StreamRuntime::get_block_start_time() const {
  Seconds since = Seconds::make_unlimited();
  for (const StreamPartition& partition : partitions_)
    since = std::min(since, partition.get_block_start_time());
  return since;
}

std::optional<std::string> StreamRuntime::describe_stall() const {
  if (!std::ranges::any_of(partitions_, &StreamPartition::has_flow)) return std::nullopt;
  if (!get_block_start_time().is_unlimited()) return sink_stall_cause;
  if (std::ranges::any_of(partitions_, &StreamPartition::is_starved)) return source_stall_cause;
  if (std::ranges::all_of(partitions_, &StreamPartition::is_flowing)) return backlog_stall_cause;
  return std::nullopt;
}

void StreamRuntime::for_each_sink(const pipeline::ProgressSnapshot& barriers, auto visit) const {
  for (const auto& [partition, barrier] : std::views::zip(partitions_, barriers)) {
    for (SinkPartition* sink : partition.get_sinks()) visit(*sink, partition.to_position(barrier));
  }
}

bool StreamRuntime::has_transactional_sink() const {
  return std::ranges::any_of(std::views::values(sinks_), &SinkPartition::is_transactional);
}

std::vector<pipeline::OperatorGroupId> StreamRuntime::prepare_commit(
    const pipeline::ProgressSnapshot& barriers) {
  std::vector<pipeline::OperatorGroupId> timed_out_groups;
  for (const pipeline::OperatorGroupId group : barriers.get_ids()) {
    const StreamPartition& partition = get_partition(group);
    for (SinkPartition* sink : partition.get_sinks()) {
      if (!sink->prepare_commit(partition.to_position(barriers[group]), world_.now()))
        timed_out_groups.push_back(group);
    }
  }
  return timed_out_groups;
}

void StreamRuntime::commit_checkpoint(const pipeline::ProgressSnapshot& barriers) {
  context_.has_checkpoint = true;
  for_each_sink(barriers, std::mem_fn(&SinkPartition::mark_checkpointed));
  schedule_commit(std::min(commit_timer_.get_due_time(), world_.now() + context_.connectors.commit_time));
}

void StreamRuntime::schedule_commit(Seconds time) {
  commit_timer_.schedule_at(time, [this] {
    lag_monitor_.begin_change();
    for (StreamPartition& partition : partitions_) partition.commit_sinks();
  });
}

void StreamRuntime::update_rates() {
  lag_monitor_.begin_change();
  for (StreamPartition& partition : partitions_) partition.update_rates();
}

void StreamRuntime::handle_host_change() {
  ++change_count_;
  if (!update_timer_.is_set()) update_timer_.schedule_after(0_s, [this] { update_rates(); });
}

void StreamRuntime::schedule_rate_change() {
  rate_timer_.schedule_at(context_.arrivals.find_rate_change(world_.now()), [this] {
    ++change_count_;
    update_rates();
    schedule_rate_change();
  });
}

bool StreamRuntime::has_other_flows() const {
  return std::cmp_greater(world_.get_flow_manager().get_flow_count(),
                          std::ranges::count_if(partitions_, &StreamPartition::has_flow));
}

// A group without backlog has no event of its own, so it would not detect contention. Other flows start only
// when a timer fires, so while there are none it suffices to poll after each timer.
void StreamRuntime::poll_contention() {
  const bool contended = has_other_flows();
  if (std::exchange(had_other_flows_, contended)) update_rates();
  poll_timer_.schedule_at(contended ? world_.now() + poll_interval : world_.get_clock().get_next_due_time(),
                          [this] { poll_contention(); });
}

std::optional<std::vector<bool>> StreamRuntime::sample_backlogs() {
  lag_monitor_.flush();
  if (has_other_flows() || !std::ranges::all_of(partitions_, &StreamPartition::is_flowing))
    return std::nullopt;
  return std::vector<bool>(std::from_range, partitions_ | std::views::transform(&StreamPartition::is_behind));
}

int StreamRuntime::count_changes() const {
  int count = change_count_;
  for (const StreamPartition& partition : partitions_) count += partition.get_skip_count();
  return count;
}

// Ignores this object's own timers: the fast-forwarded cycles account for their effects.
Seconds StreamRuntime::find_next_event_time() {
  const Seconds commit_time = commit_timer_.get_due_time();
  commit_timer_.cancel();
  poll_timer_.cancel();
  for (StreamPartition& partition : partitions_) partition.cancel_update();
  const Seconds next_event = world_.get_clock().get_next_due_time();
  schedule_commit(commit_time);
  had_other_flows_ = false;
  poll_timer_.schedule_after(0_s, [this] { poll_contention(); });
  return next_event;
}

int StreamRuntime::begin_fast_forward(const pipeline::ProgressSnapshot& advance, Seconds cycle,
                                      bool saturated) {
  // The last cycle must end before the next event.
  constexpr double margin = 1e-6;
  double cycles = max_cycles;
  for (const auto& [partition, step] : std::views::zip(partitions_, advance))
    cycles = std::min(cycles, partition.count_repeats(step, cycle, saturated) - margin);
  if (cycles < 1) return 0;
  // A growing lag peaks in the last cycle, so that cycle is simulated.
  const double simulated_cycles = is_behind() ? 1 : 0;
  cycles = std::min(cycles, (find_next_event_time() - world_.now()) / cycle - margin - simulated_cycles);
  if (cycles < 1) {
    update_rates();
    return 0;
  }
  for (const auto& [partition, step] : std::views::zip(partitions_, advance))
    partition.apply_cycle_rate(step, cycle);
  return static_cast<int>(cycles);
}

void StreamRuntime::end_fast_forward(Seconds since, Seconds cycle,
                                     const pipeline::ProgressSnapshot& barriers) {
  for_each_sink(barriers, [&](SinkPartition& sink, Fraction position) {
    sink.commit_through_position(position, world_.now() - cycle);
  });
  if (since < context_.arrivals.get_end_time()) world_.record_event(event::LagRepeated{since, cycle});
  update_rates();
  lag_monitor_.flush();
}

}  // namespace faultline::streaming
