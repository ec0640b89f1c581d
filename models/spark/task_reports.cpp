// The part of TaskScheduler that processes executors' messages: task results and heartbeats.

#include <algorithm>
#include <utility>

#include "models/spark/task_scheduler.hpp"

namespace faultline::spark {
namespace {

/// Bounds the cost of simulating very short heartbeat intervals.
constexpr Seconds min_sampling_interval = 1_s;

/// The task's part of the records that its stage reads. Spark counts stored and shuffled records only.
Fraction get_input_share(const TaskDescription& launch) {
  const pipeline::Dataflow& dataflow = launch.graph.get_dataflow();
  for (const StageId id : launch.graph[launch.stage].stages) {
    const auto is_shuffled = [id](const task::FragmentInput& input) {
      return input.reader == id && input.exchange != Exchange::broadcast;
    };
    if (dataflow.get_stage(id).input.is_positive() ||
        std::ranges::any_of(launch.graph[launch.stage].inputs, is_shuffled))
      return dataflow.get_task(id, launch.task).share;
  }
  return 0;
}

/// The part of its records that the attempt has read. A blocking stage computes only after it has read all.
Fraction get_read_fraction(const TaskAttempt& attempt) {
  const TaskDescription& launch = attempt.get_launch();
  const pipeline::Dataflow& dataflow = launch.graph.get_dataflow();
  const std::vector<StageId>& stages = launch.graph[launch.stage].stages;
  const Work computed = attempt.get_usage().work;
  if (!computed.is_positive()) return 0;
  if (dataflow.get_stage(stages.front()).blocking) return 1;
  Work total;
  for (const StageId id : stages) total += dataflow.get_task(id, launch.task).work;
  return std::min(1.0, computed / total);
}

}  // namespace

void TaskScheduler::schedule_speculation(const std::shared_ptr<StageAttempt>& stage) {
  const Seconds due = stage->tasks.get_speculation_time();
  if (stage->is_barrier || due.is_unlimited()) return;
  const PeriodicSchedule checks{{}, config_.speculation_interval};
  const Seconds time = checks.get_next_tick(std::max(due, world_.now()));
  stage->speculation.schedule_at(time, [this, weak = std::weak_ptr{stage}] {
    weak.lock()->tasks.mark_speculatable(world_.now());
    update_stage(weak.lock());
  });
}

// The last rate that an executor reported remains valid while it is silent.
void TaskScheduler::schedule_heartbeats(const std::shared_ptr<StageAttempt>& stage) {
  if (!config_.speculation || !config_.speculation_efficiency || stage->heartbeat.is_set()) return;
  const Seconds interval = std::max(config_.heartbeat_interval, min_sampling_interval);
  const PeriodicSchedule heartbeats{
      interval * world_.get_random().derive_stream("spark task metrics").draw_fraction(), interval};
  stage->heartbeat.schedule_at(heartbeats.get_next_tick(world_.now()), [this, weak = std::weak_ptr{stage}] {
    const std::shared_ptr<StageAttempt> sampled = weak.lock();
    for (const AttemptId id : sampled->running) {
      const TaskAttempt& attempt = *running_.at(id).attempt;
      const TaskDescription& launch = attempt.get_launch();
      if (!executors_.is_connected(launch.executor)) continue;
      sampled->tasks.record_heartbeat(id, launch.task, world_.now(),
                                      get_input_share(launch) * get_read_fraction(attempt));
      schedule_heartbeats(sampled);
    }
    schedule_speculation(sampled);
  });
}

// The dispatcher thread passes a report to the result threads, and then offers the freed slot. A slot that is
// offered before the failure is read gets a task of a stage attempt that is about to fail. Only the reports
// that one executor sends together are close enough in time to interleave.
void TaskScheduler::receive_report(AttemptId id) {
  const ExecutorId executor = running_.at(id).attempt->get_launch().executor;
  if (!executors_.is_connected(executor)) return;
  if (std::exchange(last_sender_, executor) != executor) read_reports();
  run_result_threads();
  const auto found = running_.find(id);
  if (found == running_.end() || !std::exchange(found->second.holds_slot, false)) return;
  report_queue_.push_back(id);
  if (found->second.attempt->get_report().value().kind != TaskReport::Kind::success)
    result_threads_.add_report(id);
  executors_.change_free_slots(executor, +1);
  run_result_threads();
  offer_slots(executor);
  report_timer_.schedule_after(0_s, [this] { read_reports(); });
}

void TaskScheduler::run_result_threads() {
  for (const AttemptId id : result_threads_.run_until_dispatcher_step()) {
    if (running_.contains(id)) read_report(id);
  }
}

void TaskScheduler::read_reports() {
  result_threads_.clear();
  while (!report_queue_.empty()) {
    const AttemptId id = report_queue_.front();
    report_queue_.pop_front();
    if (running_.contains(id)) read_report(id);
  }
}

void TaskScheduler::read_report(AttemptId id) {
  const std::shared_ptr<StageAttempt> stage = running_.at(id).stage;
  const TaskAttempt& attempt = *running_.at(id).attempt;
  const TaskDescription& launch = attempt.get_launch();
  const TaskReport& report = attempt.get_report().value();
  if (report.kind == TaskReport::Kind::success) {
    for (const AttemptId duplicate :
         stage->tasks.record_success(id, launch.task, world_.now(), get_input_share(launch))) {
      const bool is_connected =
          executors_.is_connected(running_.at(duplicate).attempt->get_launch().executor);
      kill_attempt(duplicate, is_connected ? WorkOutcome::speculative : WorkOutcome::lost);
    }
  }
  const RunningAttempt running = remove_attempt(id);
  if (report.kind == TaskReport::Kind::success) {
    stage->owner.handle_task_success(*stage, launch, report.status, attempt.get_usage());
    schedule_speculation(stage);
  } else {
    discard_work(running, WorkOutcome::lost);
    handle_task_failure(*stage, launch, report);
    update_stage(stage);
  }
  on_task_end_(launch.executor);
}

void TaskScheduler::handle_task_failure(StageAttempt& stage, const TaskDescription& launch,
                                        const TaskReport& report) {
  world_.increment_counter(Counter::failed_attempts);
  if (report.kind == TaskReport::Kind::fetch_failure) {
    stage.tasks.mark_zombie();
    if (report.source) {
      executors_.suspect_executor(*report.source);
      if (health_.record_fetch_failure(get_location(*report.source), world_.now()))
        record_exclusion(get_location(*report.source));
    }
    stage.owner.handle_fetch_failure(stage, report.source);
    return;
  }
  record_failure(stage, launch, report.cause);
}

void TaskScheduler::record_failure(StageAttempt& stage, const TaskDescription& launch,
                                   const std::string& cause) {
  if (stage.tasks.is_zombie()) return;
  if (stage.is_barrier) {
    stage.owner.handle_barrier_failure(stage, cause);
    return;
  }
  const ExecutorLocation location = get_location(launch.executor);
  if (config_.has_exclusion() &&
      stage.tasks.get_exclusions().record_failure(launch.task, location, world_.now())) {
    world_.increment_counter(world_.get_hosts().has_fault_history(location.node)
                                 ? Counter::faulty_job_listings
                                 : Counter::healthy_job_listings);
  }
  if (stage.tasks.record_error(launch.task) >= config_.task_max_failures)
    stage.owner.abort_job("a task reached its failure limit: " + cause);
}

void TaskScheduler::record_exclusion(ExecutorLocation location) {
  world_.increment_counter(world_.get_hosts().has_fault_history(location.node) ? Counter::faulty_listings
                                                                               : Counter::healthy_listings);
  timers_.schedule_at(world_.now() + config_.exclusion_timeout, [this] { schedule_offers(); });
}

}  // namespace faultline::spark
