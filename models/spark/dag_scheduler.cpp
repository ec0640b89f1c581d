#include "models/spark/dag_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace faultline::spark {
namespace {

/// Stages that fail within this delay are resubmitted together.
constexpr Seconds resubmit_delay = 0.2_s;
// A task prefers executors with this share of its shuffle input, if both stages are below the task limit.
constexpr Fraction preferred_share = 0.2;
constexpr int preference_task_limit = 1000;

}  // namespace

DagScheduler::DagScheduler(const Application& application, TaskScheduler& scheduler,
                           task::TaskGraph& task_graph, SubmissionId id, EndCallback on_end)
    : StageOwner(task_graph, id),
      application_(application),
      scheduler_(scheduler),
      on_end_(std::move(on_end)) {
  for (const FragmentId stage : graph.get_fragments()) {
    shuffles.add(application.outputs.add(graph, stage));
    stages_.add({std::vector<std::optional<TaskResult>>(graph[stage].task_count)});
    unfinished_results_ += graph[stage].is_result() ? 1 : 0;
  }
  for (const FragmentId stage : graph.get_fragments()) {
    for (const StageId member : graph[stage].stages) {
      const StageKind kind = config_.get_stage_kind(graph.get_dataflow().get_job().stages[member]);
      stages_[stage].is_barrier |= kind == StageKind::barrier;
      if (kind != StageKind::indeterminate) continue;
      stages_[stage].is_indeterminate |= !graph[stage].is_result();
      for (const FragmentId successor : find_successors(stage)) stages_[successor].is_indeterminate = true;
    }
  }
  for (const FragmentId stage : graph.get_fragments()) {
    if (graph[stage].is_result()) submit_stage(stage);
  }
}

std::vector<FragmentId> DagScheduler::find_successors(FragmentId stage) const {
  std::set<FragmentId> found;
  for (std::vector stack{stage}; !stack.empty();) {
    const FragmentId next = stack.back();
    stack.pop_back();
    for (const FragmentId consumer : graph[next].consumers) {
      if (found.insert(consumer).second) stack.push_back(consumer);
    }
  }
  return {found.begin(), found.end()};
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the job has stages
void DagScheduler::submit_stage(FragmentId stage) {
  if (closed_ || stages_[stage].state != State::idle) return;
  if (get_outputs(stage).is_complete()) {
    finish_stage(stage);
    return;
  }
  account_missing_outputs(stage);
  for (const task::FragmentInput& input : graph[stage].inputs) {
    // The driver retains broadcast data.
    if (closed_ || get_outputs(input.from).is_complete() ||
        (input.exchange == Exchange::broadcast && stages_[input.from].was_complete))
      continue;
    stages_[stage].state = State::waiting;
    stages_[input.from].is_needed |= needs_new_attempt(stage);
    submit_stage(input.from);
  }
  if (!closed_ && stages_[stage].state == State::idle) start_attempt(stage);
}

// Running tasks of earlier attempts already have their input, and may still complete the stage.
bool DagScheduler::needs_new_attempt(FragmentId stage) const {
  const StageRun& run = stages_[stage];
  std::size_t running = run.latest ? run.latest->running.size() : 0;
  for (const std::weak_ptr<StageAttempt>& weak : run.old_attempts) {
    if (const auto attempt = weak.lock()) running += attempt->running.size();
  }
  return (run.is_needed || graph[stage].is_result()) &&
         std::cmp_greater(get_outputs(stage).count_missing_outputs(), running);
}

// Missing output counts as lost work only once its recomputation is certain or complete.
void DagScheduler::account_lost_task(FragmentId stage, int task) {
  if (const std::optional<TaskResult> lost = std::exchange(stages_[stage].results[task], std::nullopt))
    world_.account_work(graph.get_work_unit(stage, task), WorkOutcome::lost, lost->usage, lost->node);
}

void DagScheduler::account_missing_outputs(FragmentId stage) {
  if (!stages_[stage].is_needed) return;
  for (const int task : get_outputs(stage).find_missing_partitions()) account_lost_task(stage, task);
}

// Indeterminate output cannot be mixed with results of its old version. Returns whether the job continues.
bool DagScheduler::roll_back_stage(FragmentId stage) {
  get_outputs(stage).clear();
  account_missing_outputs(stage);
  if (!stages_[stage].was_complete || !stages_[stage].is_indeterminate) return true;
  for (const FragmentId successor : find_successors(stage)) {
    const MapOutputs& produced = get_outputs(successor);
    if (graph[successor].is_result() && !produced.is_empty() && !produced.is_complete()) {
      abort_job("an indeterminate stage had to rerun after part of the result was committed");
      return false;
    }
  }
  return true;
}

void DagScheduler::start_attempt(FragmentId stage) {
  StageRun& run = stages_[stage];
  if (run.attempts >= std::max(config_.stage_max_attempts, config_.stage_max_consecutive_attempts)) {
    abort_job("a stage reached spark.stage.maxAttempts");
    return;
  }
  if ((run.is_indeterminate || run.is_barrier) && !graph[stage].is_result() && !roll_back_stage(stage))
    return;
  std::erase_if(run.old_attempts, [](const auto& attempt) { return attempt.expired(); });
  run.old_attempts.push_back(run.latest);
  const int tasks = graph[stage].task_count;
  PendingTasks pending(world_.cluster(), tasks, find_preferences(stage), config_.locality_wait, world_.now());
  Clock& clock = world_.get_clock();
  run.latest = std::make_shared<StageAttempt>(
      static_cast<StageOwner&>(*this), stage, run.attempts++, application_.outputs.get_epoch(),
      run.is_barrier,
      TaskSetManager{config_, std::move(pending), tasks, get_outputs(stage).find_missing_partitions()},
      Timer{clock}, Timer{clock}, Timer{clock}, Timer{clock});
  run.state = State::running;
  world_.record_event(event::SlotsUnavailable{get_job()});
  scheduler_.update_stage(run.latest);
}

PendingTasks::Preferences DagScheduler::find_preferences(FragmentId stage) const {
  const task::Fragment& fragment = graph[stage];
  PendingTasks::Preferences preferences;
  for (pipeline::Split& split : graph.get_dataflow().make_splits(stage))
    preferences.push_back(std::move(split.locations));
  const auto has_preferences = [&] { return !std::ranges::all_of(preferences, std::ranges::empty); };
  for (const task::FragmentInput& input : fragment.inputs) {
    if (has_preferences()) break;
    const MapOutputs& map_outputs = get_outputs(input.from);
    if (input.exchange == Exchange::forward) {
      for (int task = 0; task < fragment.task_count; ++task) {
        if (const auto holder = map_outputs[task].value().holder)
          preferences[task] = {application_.executors[*holder].node};
      }
    } else if (input.exchange == Exchange::all_to_all && config_.reduce_locality &&
               std::max(fragment.task_count, graph[input.from].task_count) < preference_task_limit) {
      std::ranges::fill(preferences, map_outputs.find_nodes_with(preferred_share));
    }
  }
  return has_preferences() ? preferences : PendingTasks::Preferences{};
}

void DagScheduler::handle_task_success(StageAttempt& stage, const TaskDescription& launch, MapStatus status,
                                       ResourceUsage usage) {
  StageRun& run = stages_[stage.stage];
  MapOutputs& produced = get_outputs(stage.stage);
  const bool is_current = &stage == run.latest.get() && run.state == State::running;
  // Before release 4.1, the result of an earlier attempt is accepted even if its input has since changed.
  const bool is_obsolete = run.is_indeterminate && !is_current &&
                           !(graph[stage.stage].is_result() && config_.release.is_before("4.1"));
  const bool is_stale =
      is_obsolete || (status.holder && application_.outputs.is_dropped_since(*status.holder, launch.epoch));
  const WorkUnit unit = graph.get_work_unit(stage.stage, launch.task);
  const NodeId node = application_.executors[launch.executor].node;
  if (status.holder)
    world_.record_event(event::RecoveryDataWritten{get_job(), produced.get_size(launch.task)});
  if (is_stale || (produced[launch.task] && !status.holder)) {
    world_.account_work(unit, WorkOutcome::lost, usage, node);
    if (is_obsolete && graph[stage.stage].is_result() && !produced[launch.task]) {
      abort_job("a task committed a result of an indeterminate stage's earlier output");
      return;
    }
  } else {
    account_lost_task(stage.stage, launch.task);
    run.results[launch.task] = TaskResult{usage, node};
    produced.set_status(launch.task, std::move(status));
    run.is_needed &= !produced.is_complete();
    run.latest->tasks.mark_finished(launch.task);
  }
  if (run.state == State::running ? run.latest->tasks.is_finished()
                                  : graph[stage.stage].is_result() && produced.is_complete())
    finish_stage(stage.stage);
}

// NOLINTNEXTLINE(misc-no-recursion)
void DagScheduler::finish_stage(FragmentId stage) {
  StageRun& run = stages_[stage];
  if (std::exchange(run.state, State::idle) == State::running) scheduler_.complete_stage(*run.latest);
  run.failed_attempts.clear();
  if (!get_outputs(stage).is_complete()) {
    submit_stage(stage);
    return;
  }
  const bool is_first = !std::exchange(run.was_complete, true);
  if (graph[stage].is_result()) {
    if (is_first && --unfinished_results_ == 0)
      on_end_(is_result_lost() ? task::Outcome{std::unexpect, lost_result_cause} : task::Outcome{});
    return;
  }
  application_.outputs.increment_epoch();
  for (const FragmentId consumer : graph[stage].consumers) {
    if (stages_[consumer].state != State::waiting) continue;
    stages_[consumer].state = State::idle;
    submit_stage(consumer);
  }
}

bool DagScheduler::is_result_lost() const {
  for (const FragmentId stage : graph.get_fragments()) {
    for (int task = 0; graph[stage].is_result() && task < graph[stage].task_count; ++task) {
      const std::optional<MapStatus>& part = get_outputs(stage)[task];
      if (part && part->file->is_lost()) return true;
    }
  }
  return false;
}

void DagScheduler::handle_fetch_failure(StageAttempt& stage, std::optional<ExecutorId> source) {
  if (&stage != stages_[stage.stage].latest.get()) return;
  const bool is_decommissioned = source && application_.executors[*source].decommissioning;
  const bool whole_host = config_.unregister_host && (config_.shuffle_service || is_decommissioned);
  if (source) application_.outputs.drop_outputs(*source, whole_host, stage.epoch);
  fail_attempt(stage, !(is_decommissioned && config_.ignore_decommission_fetch_failure),
               "its input could not be fetched");
}

void DagScheduler::fail_attempt(StageAttempt& stage, bool is_counted, const std::string& cause) {
  StageRun& run = stages_[stage.stage];
  if (run.state != State::running) return;
  run.state = State::failed;
  if (is_counted) run.failed_attempts.insert(stage.number);
  if (std::cmp_greater_equal(run.failed_attempts.size(), config_.stage_max_consecutive_attempts)) {
    abort_job("a stage reached its failure limit: " + cause);
    return;
  }
  if (run.is_barrier && graph[stage.stage].is_result()) {
    abort_job("a barrier result stage failed: " + cause);
    return;
  }
  if (run.is_barrier) scheduler_.cancel_stage(stage, WorkOutcome::lost);
  world_.increment_counter(Counter::restarts);
  world_.record_event(event::RecoveryStarted{get_job(), "a stage attempt failed: " + cause});
  if (resubmit_timer_.is_set()) return;
  resubmit_timer_.schedule_after(resubmit_delay, [this] {
    for (const FragmentId id : graph.get_fragments()) {
      if (stages_[id].state != State::failed) continue;
      stages_[id].state = State::idle;
      submit_stage(id);
    }
  });
}

void DagScheduler::requeue_lost_tasks(ExecutorId executor) {
  for (const FragmentId stage : graph.get_fragments()) {
    const StageRun& run = stages_[stage];
    if (run.state != State::running || run.is_barrier) continue;
    for (const int task : get_outputs(stage).find_tasks_on(executor)) {
      run.latest->tasks.requeue_task(task);
      if (run.is_needed) account_lost_task(stage, task);
    }
    scheduler_.update_stage(run.latest);
  }
}

void DagScheduler::close(WorkOutcome outcome) {
  closed_ = true;
  resubmit_timer_.cancel();
  ResourceUsage total_usage;
  for (const FragmentId stage : graph.get_fragments()) {
    StageRun& run = stages_[stage];
    run.old_attempts.push_back(run.latest);
    for (const std::weak_ptr<StageAttempt>& weak : run.old_attempts) {
      if (const auto attempt = weak.lock())
        scheduler_.cancel_stage(*attempt, outcome == WorkOutcome::useful ? WorkOutcome::lost : outcome);
    }
    for (const std::optional<TaskResult>& result : run.results)
      total_usage += result ? result->usage : ResourceUsage{};
    application_.outputs.remove(shuffles[stage]);
  }
  world_.account_work(get_job(), outcome, total_usage);
}

Stall DagScheduler::describe_stall() const {
  const bool is_running = std::ranges::any_of(
      stages_, [](const StageRun& run) { return run.latest && !run.latest->running.empty(); });
  return is_running ? Stall{"still running", StallReason::running} : Stall{"waiting for free slots"};
}

}  // namespace faultline::spark
