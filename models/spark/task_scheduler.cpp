#include "models/spark/task_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace faultline::spark {

TaskScheduler::TaskScheduler(const Application& application, task::TaskEngine& driver,
                             std::function<void(ExecutorId)> on_task_end)
    : application_(application), driver_(driver), on_task_end_(std::move(on_task_end)) {}

void TaskScheduler::update_stage(const std::shared_ptr<StageAttempt>& stage) {
  schedule_speculation(stage);
  if (!stage->tasks.needs_slots()) return;
  waiting_[stage->owner.submission][stage->stage] = stage;
  driver_.get_scheduler().set_demand(stage->owner.submission, task::Demand::resources, true);
  schedule_offers();
}

void TaskScheduler::schedule_offers() {
  if (!offer_timer_.is_set()) offer_timer_.schedule_after(0_s, [this] { offer_slots(std::nullopt); });
}

void TaskScheduler::remove_waiting_stage(const StageAttempt& stage) {
  const auto job = waiting_.find(stage.owner.submission);
  if (job == waiting_.end()) return;
  const auto found = job->second.find(stage.stage);
  if (found != job->second.end() && found->second.get() == &stage) job->second.erase(found);
  if (!job->second.empty()) return;
  driver_.get_scheduler().set_demand(job->first, task::Demand::resources, false);
  waiting_.erase(job);
}

void TaskScheduler::offer_slots(std::optional<ExecutorId> only_executor) {
  if (!driver_.is_running()) return;
  for (std::optional<SubmissionId> job;
       (job = driver_.get_scheduler().select_job(task::Demand::resources, job));) {
    for (const auto& [id, stage] : auto(waiting_.at(*job))) {
      if (only_executor && !executors_.has_free_slot(*only_executor)) return;
      if (stage->tasks.needs_slots()) offer_to_stage(stage, stage->is_barrier ? std::nullopt : only_executor);
      if (!stage->tasks.needs_slots()) remove_waiting_stage(*stage);
      if (!executors_.has_free_slot()) return;
    }
  }
}

void TaskScheduler::offer_to_stage(const std::shared_ptr<StageAttempt>& stage,
                                   std::optional<ExecutorId> only_executor) {
  if (stage->is_barrier && !can_launch_barrier(*stage)) return;
  TaskSetManager& tasks = stage->tasks;
  PendingTasks& pending = tasks.get_pending_tasks();
  const auto& offers = executors_.get_slots().get_offers();
  const Locality allowed = stage->is_barrier ? Locality::any : pending.get_allowed_locality(world_.now());
  const std::int64_t launches_before = launch_count_;
  if (only_executor) {
    while (executors_.has_free_slot(*only_executor) && try_launch_task(stage, *only_executor, allowed)) {
    }
  }
  // An executor that accepts a task moves back in the order, so it is offered again after the others.
  for (const Locality level : {Locality::node, Locality::rack, Locality::any}) {
    if (only_executor || level < pending.get_best_locality() || level > allowed) continue;
    for (auto next = offers.begin();
         next != offers.end() && next->get_free_amount() > 0 && tasks.needs_slots();) {
      const auto offer = *next;
      next = try_launch_task(stage, offer.worker, level) ? offers.upper_bound(offer) : std::next(next);
    }
  }
  const bool slots_left = pending.size() > 0 && (only_executor ? executors_.has_free_slot(*only_executor)
                                                               : executors_.has_free_slot());
  pending.end_round(slots_left && allowed != Locality::any, world_.now());
  if (slots_left && allowed != Locality::any) {
    const Seconds interval = config_.revive_interval;
    const PeriodicSchedule revive_schedule{
        interval * world_.get_random().derive_stream("spark revivals").draw_fraction(), interval};
    stage->locality_wait.schedule_at(revive_schedule.get_next_tick(pending.get_next_level_time()),
                                     [this] { schedule_offers(); });
  }
  if (launch_count_ == launches_before) {
    check_schedulable(*stage);
  } else {
    stage->unschedulable.cancel();
    schedule_speculation(stage);
  }
}

bool TaskScheduler::can_launch_barrier(StageAttempt& stage) const {
  task::NodeQuota quota = stage.owner.quota;
  int missing_slots = stage.tasks.get_pending_tasks().size();
  for (const auto& offer : executors_.get_slots().get_offers()) {
    if (offer.get_free_amount() <= 0) break;
    const ExecutorLocation location = get_location(offer.worker);
    if (health_.is_excluded(location, world_.now()) || !quota.is_allowed(location.node)) continue;
    quota.add_task(location.node);
    missing_slots -= offer.get_free_amount();
    if (missing_slots <= 0) return true;
  }
  return false;
}

bool TaskScheduler::try_launch_task(const std::shared_ptr<StageAttempt>& stage, ExecutorId executor,
                                    Locality limit) {
  const ExecutorLocation location = get_location(executor);
  if (health_.is_excluded(location, world_.now()) || !stage->owner.quota.is_allowed(location.node))
    return false;
  const std::optional<TaskSetManager::Selection> choice = stage->tasks.select_task(location, limit);
  if (!choice) return false;
  if (choice->speculative) world_.increment_counter(Counter::speculative_attempts);
  launch_task(stage, choice->task, executor);
  return true;
}

void TaskScheduler::launch_task(const std::shared_ptr<StageAttempt>& stage, int task, ExecutorId executor) {
  StageOwner& owner = stage->owner;
  const AttemptId id{launch_count_++};
  Random random =
      world_.get_random().derive_stream("spark task", owner.submission, stage->stage, stage->number, task);
  if (stage->load_times.empty())
    world_.record_event(event::DeploymentStarted{owner.graph.get_dataflow().get_id()});
  const Seconds loaded =
      stage->load_times.try_emplace(executor, world_.now() + config_.stage_overhead).first->second;
  const Seconds start = std::max(world_.now(), loaded) + config_.task_overhead * 2 * random.draw_fraction();
  const TaskDescription message{owner.graph,  owner.shuffles, owner.broadcasts,
                                stage->stage, task,           executor,
                                stage->epoch, start,          random};
  running_.emplace(id, RunningAttempt{stage, std::make_unique<TaskAttempt>(
                                                 application_, message, [this, id] { receive_report(id); })});
  occupancy_[executor].attempts.push_back(id);
  stage->running.insert(id);
  stage->tasks.record_launch(id, task, executors_[executor].node, world_.now());
  owner.quota.add_task(executors_[executor].node);
  executors_.change_free_slots(executor, -1);
  schedule_heartbeats(stage);
}

// If a task is excluded from every executor, one idle executor is replaced, once.
void TaskScheduler::check_schedulable(StageAttempt& stage) {
  const std::optional<int> task = stage.tasks.get_pending_tasks().peek_task();
  const std::set<ExecutorId>& usable = executors_.get_usable();
  if (!config_.has_exclusion() || !task || usable.empty() || stage.unschedulable.is_set()) return;
  const auto is_excluded = [&](ExecutorId executor) {
    return health_.is_excluded(get_location(executor), world_.now()) ||
           stage.tasks.is_excluded(*task, get_location(executor));
  };
  if (!std::ranges::all_of(usable, is_excluded)) return;
  const auto idle = std::ranges::find_if(usable, [this](ExecutorId id) { return executors_.is_idle(id); });
  stage.unschedulable.schedule_after(idle == usable.end() ? 0_s : config_.unschedulable_timeout, [&stage] {
    if (stage.tasks.needs_slots()) stage.owner.abort_job("a task was excluded from every executor");
  });
  if (idle != usable.end() && config_.has_application_exclusion())
    timers_.schedule_at(world_.now(), [this, id = *idle] { executors_.replace_executor(id); });
}

TaskScheduler::RunningAttempt TaskScheduler::remove_attempt(AttemptId id) {
  RunningAttempt running = std::move(running_.extract(id).mapped());
  const TaskDescription& launch = running.attempt->get_launch();
  StageAttempt& stage = *running.stage;
  std::erase(occupancy_[launch.executor].attempts, id);
  stage.running.erase(id);
  stage.tasks.record_end(id, launch.task);
  stage.owner.quota.remove_task(executors_[launch.executor].node);
  if (stage.owner.quota.is_limited()) schedule_offers();
  return running;
}

void TaskScheduler::discard_work(const RunningAttempt& running, WorkOutcome outcome) const {
  const TaskDescription& launch = running.attempt->get_launch();
  world_.account_work(launch.graph.get_work_unit(launch.stage, launch.task), outcome,
                      running.attempt->get_usage(), executors_[launch.executor].node);
}

void TaskScheduler::kill_attempt(AttemptId id, WorkOutcome outcome) {
  const RunningAttempt running = remove_attempt(id);
  const ExecutorId executor = running.attempt->get_launch().executor;
  discard_work(running, outcome);
  world_.increment_counter(Counter::killed_attempts);
  if (running.holds_slot && executors_.is_connected(executor)) {
    executors_.change_free_slots(executor, +1);
    schedule_offers();
  } else if (running.holds_slot) {
    ++occupancy_[executor].unconfirmed_kills;
  }
  on_task_end_(executor);
}

void TaskScheduler::complete_stage(StageAttempt& stage) {
  stage.tasks.mark_zombie();
  for (const ExecutorLocation location :
       health_.record_success(stage.tasks.get_exclusions().get_history(), world_.now()))
    record_exclusion(location);
}

void TaskScheduler::cancel_stage(StageAttempt& stage, WorkOutcome outcome) {
  stage.tasks.mark_zombie();
  stage.unschedulable.cancel();
  remove_waiting_stage(stage);
  while (!stage.running.empty()) kill_attempt(*stage.running.begin(), outcome);
}

void TaskScheduler::handle_executor_resume(ExecutorId executor) {
  Occupancy& occupancy = occupancy_[executor];
  executors_.change_free_slots(executor, std::exchange(occupancy.unconfirmed_kills, 0));
  for (const AttemptId id : std::vector(occupancy.attempts)) {
    const auto found = running_.find(id);
    if (found == running_.end()) continue;
    found->second.attempt->handle_reconnect();
    schedule_heartbeats(found->second.stage);
    if (found->second.attempt->get_report()) receive_report(id);
  }
  on_task_end_(executor);
  schedule_offers();
}

void TaskScheduler::handle_executor_loss(ExecutorId executor, LossAttribution attribution) {
  read_reports();
  const std::vector<AttemptId>& attempts = occupancy_[executor].attempts;
  while (!attempts.empty()) {
    const RunningAttempt running = remove_attempt(attempts.front());
    discard_work(running, WorkOutcome::lost);
    world_.increment_counter(Counter::failed_attempts);
    if (running.stage->is_barrier ||
        (attribution == LossAttribution::tasks && running.attempt->has_started()))
      record_failure(*running.stage, running.attempt->get_launch(), "an executor was lost");
    update_stage(running.stage);
  }
  occupancy_.erase(executor);
}

}  // namespace faultline::spark
