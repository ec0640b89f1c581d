#include "models/hadoop/mapreduce/task_attempt.hpp"

#include <ranges>
#include <utility>
#include <vector>

#include "models/hadoop/mapreduce/task_tracker.hpp"
#include "models/runtime/copy_cost.hpp"
#include "models/shuffle/shuffle.hpp"

namespace faultline::mapreduce {

TaskAttempt::TaskAttempt(TaskTracker& tracker, const LaunchAction& launch)
    : tracker_(tracker),
      world_(tracker.get_context().world),
      config_(tracker.get_context().config),
      node_(tracker.get_node()),
      launch_(launch) {
  phase_timer_.schedule_after(config_.launch_overhead, [this] { start(); });
}

Fraction TaskAttempt::get_progress() const {
  if (phase_ == Phase::launching || phase_ == Phase::failed || !is_data_task()) return 0;
  if (launch_.task.type == TaskType::map) return get_position();
  return phase_ == Phase::shuffling ? copier_->get_progress() / 3 : (2 + get_position()) / 3;
}

Bytes TaskAttempt::get_shuffle_bytes() const {
  return launch_.task.type == TaskType::reduce ? launch_.job->shuffle_bytes * get_spec().share : Bytes{};
}

// The usage when the input is read up to `position`, including the shuffle.
ResourceUsage TaskAttempt::compute_usage(Fraction position) const {
  if (phase_ == Phase::launching || phase_ == Phase::failed || !is_data_task()) return {};
  if (phase_ == Phase::shuffling) return {{}, get_shuffle_bytes() * copier_->get_progress()};
  ResourceUsage total{get_spec().work, get_spec().output};
  for (const TaskSpec::Phase& phase : get_spec().phases) {
    for (const Extent& extent : phase.reads) total.bytes += extent.bytes;
  }
  ResourceUsage usage = total * (position - start_);
  usage.bytes += get_shuffle_bytes();
  return usage;
}

AttemptSpec TaskAttempt::make_attempt_spec() const {
  const auto make_key = [&](StageId stage, int task) {
    return TaskAttemptKey{launch_.job->owner, stage, task, launch_.ordinal, node_};
  };
  if (!is_data_task()) return {make_key({}, -static_cast<int>(launch_.task.type)), {}};
  return {.key = make_key(get_spec().step->output_stage, get_spec().index),
          .stages = get_spec().step->stages,
          .skips_bad_records = launch_.skips_bad_record};
}

OperationSpec TaskAttempt::make_operation_spec(std::size_t phase, Fraction from) const {
  const TaskSpec& task = get_spec();
  OperationSpec spec{Load(world_.cluster())};
  spec.load.set_work_unit(launch_.job->get_work_unit(launch_.task));
  const bool is_last = phase + 1 == task.phases.size();
  const Work work = task.phases[phase].work;
  const auto add_copy = [&](Bytes bytes) {
    spec.load.add_copy_compute(node_, compute_copy_work(config_.copy_time, bytes));
  };
  add_copy(task.phases[phase].intermediate_bytes);
  if (is_last || work.is_positive()) {
    spec.load.add_compute(node_, work);
    // A reduce merges its copied input from the disk while it computes.
    const Bytes merged = get_shuffle_bytes() * (task.work.is_positive() ? work / task.work : 1);
    spec.load.add_disk_io({node_}, merged);
    add_copy(merged);
  }
  for (const Extent& extent : task.phases[phase].reads) spec.reads.push_back({node_, extent});
  if (!is_last) return spec;

  const Destination destination = task.step->destination;
  const bool is_durable = destination == Destination::intermediate || destination == Destination::result;
  if (destination == Destination::shuffle || destination == Destination::intermediate) add_copy(task.output);
  if (destination == Destination::client)
    spec.load.add_transfer({node_}, {world_.cluster().get_client()}, task.output);
  if (destination == Destination::shuffle)
    launch_.shuffle->get_service().add_write(spec.load, node_, task.output);
  // Resuming from a saved position requires durable output, which must be read back.
  if (is_durable ||
      (destination == Destination::shuffle && config_.get_recovery() == RecoveryLevel::record)) {
    spec.writes.push_back(
        {node_, task.output,
         world_.get_workload().jobs[launch_.job->owner].stages[task.step->output_stage].tasks});
  }
  if (launch_.resume_from && destination == Destination::shuffle && from < 1) {
    for (const Extent& extent : launch_.resume_from->output.get_extents())
      spec.reads.push_back({node_, {extent.block, extent.bytes / (1 - from)}});
  }
  return spec;
}

void TaskAttempt::start() {
  if (!is_data_task()) {
    phase_ = Phase::working;
    // A setup or cleanup task can fail only by the occurrences that are active at its start.
    for (const DrawnFailure& failure : monitor_.draw_failures(make_attempt_spec(), {})) {
      if (!launch_.is_cleanup) monitor_.update_pending_failure(failure.locate_failure(0, 1), node_);
    }
    phase_timer_.schedule_after(launch_.is_cleanup ? 0_s : config_.setup_overhead, [this] { finish_work(); });
  } else if (launch_.task.type == TaskType::reduce) {
    phase_ = Phase::shuffling;
    copier_.emplace(world_, config_, tracker_.get_context().link, node_, launch_,
                    ReduceCopier::Callbacks{
                        [this] { start_work(); }, [this] { fail_attempt(FailureReason::shuffle); },
                        [this](OutputId output) { tracker_.report_failed_fetch({launch_.id.job, output}); }});
  } else {
    start_work();
  }
}

void TaskAttempt::start_work() {
  phase_ = Phase::working;
  copier_.reset();
  const auto make_demand = [this](std::size_t phase, Fraction from) {
    return task::PhasedOperation::Demand{make_operation_spec(phase, from)};
  };
  std::vector work(std::from_range, get_spec().phases | std::views::transform(&TaskSpec::Phase::work));
  operation_.emplace(
      tracker_.get_context().file_system,
      task::PhasedOperation::Spec{node_, std::move(work), make_demand, start_},
      Operation::Callbacks{[this] { finish_work(); },
                           [this](const std::string& /*cause*/) { fail_attempt(FailureReason::storage); },
                           [this](bool stalled) { update_stall(stalled); }});
  monitor_.start([this] { apply_faults(); });
  apply_faults();
  if (config_.get_recovery() == RecoveryLevel::record) schedule_save();
}

void TaskAttempt::apply_faults() {
  if (!operation_ || !operation_->is_computing() || !world_.get_hosts().is_responsive(node_)) return;
  monitor_.apply_occurrences(make_attempt_spec(), get_position(), operation_->get_uncontended_rate(),
                             [this] { operation_->set_stop_position(monitor_.get_stop_position()); });
}

void TaskAttempt::schedule_save() {
  phase_timer_.schedule_after(config_.save_interval, [this] {
    operation_->set_paused(true);
    phase_timer_.schedule_after(config_.log_overhead, [this] {
      saved_ = get_position();
      operation_->set_paused(false);
      schedule_save();
    });
  });
}

void TaskAttempt::update_stall(bool stalled) {
  apply_faults();
  stall_timer_.cancel();
  if (stalled && config_.task_timeout.is_positive())
    stall_timer_.schedule_after(tracker_.get_context().link.get_stall_deadline() - world_.now(),
                                [this] { fail_attempt(FailureReason::timeout); });
}

void TaskAttempt::finish_work() {
  if (monitor_.record_pending_failure()) {
    fail_attempt(monitor_.is_bad_record() ? FailureReason::bad_record : FailureReason::error);
    return;
  }
  if (!is_data_task()) {
    schedule_success(0_s);
    return;
  }
  const Destination destination = get_spec().step->destination;
  output_ = operation_->take_output();
  if (destination == Destination::shuffle || destination == Destination::intermediate) {
    const Bytes local = destination == Destination::shuffle ? get_spec().output : Bytes{};
    world_.record_event(event::RecoveryDataWritten{launch_.job->owner, local + output_.size()});
  }
  position_ = 1;
  // Slightly below 1, so that an attempt that resumes here still reads the saved output back.
  saved_ = std::max(saved_, 1 - 1e-6);
  operation_.reset();
  phase_timer_.cancel();
  stall_timer_.cancel();
  if (destination != Destination::shuffle && config_.commit_overhead.is_positive()) {
    report_phase(Phase::awaiting_commit);
  } else {
    schedule_success(0_s);
  }
}

void TaskAttempt::commit_output() {
  if (phase_ == Phase::awaiting_commit) schedule_success(config_.commit_overhead);
}

void TaskAttempt::schedule_success(Seconds delay) {
  phase_ = Phase::committing;
  if (config_.get_recovery() >= RecoveryLevel::task) delay += config_.log_overhead;
  if (delay.is_positive()) {
    phase_timer_.schedule_after(delay, [this] { report_phase(Phase::succeeded); });
  } else {
    report_phase(Phase::succeeded);
  }
}

void TaskAttempt::fail_attempt(FailureReason failure) {
  if (failure == FailureReason::shuffle)
    world_.record_event(event::RuleApplied{
        {"a reducer aborted after repeated fetch failures", "mapreduce.reduce.shuffle.connect.timeout"}});
  if (failure == FailureReason::timeout)
    world_.record_event(
        event::RuleApplied{{"a task made no progress within its timeout",
                            config_.is_yarn() ? "mapreduce.task.timeout" : "mapred.task.timeout"}});
  discard_work(WorkOutcome::lost);
  failure_ = failure;
  report_phase(Phase::failed);
}

void TaskAttempt::report_phase(Phase phase) {
  phase_ = phase;
  has_update_ = true;
  tracker_.handle_attempt_change();
}

std::optional<AttemptStatus> TaskAttempt::take_status() {
  using State = AttemptStatus::State;
  if (!std::exchange(has_update_, false) && phase_ != Phase::awaiting_commit) return std::nullopt;
  if (phase_ == Phase::failed) return AttemptStatus{launch_.id, State::failed, failure_};
  if (phase_ == Phase::succeeded)
    return AttemptStatus{launch_.id, State::succeeded, {}, compute_usage(1), std::move(output_)};
  return AttemptStatus{launch_.id, State::commit_pending};
}

void TaskAttempt::handle_reconnect() {
  if (copier_) copier_->handle_reconnect();
}

// Spilled map output and copied reduce input are lost; a map with no reducers stores nothing on the disk.
void TaskAttempt::handle_disk_failure() {
  if (!is_data_task() || phase_ == Phase::launching || phase_ == Phase::failed) return;
  const bool is_reduce = launch_.task.type == TaskType::reduce;
  if (is_reduce ? phase_ <= Phase::working : get_spec().step->destination == Destination::shuffle)
    fail_attempt(FailureReason::local_disk);
}

void TaskAttempt::handle_resume(Seconds freeze_duration) {
  if (phase_ <= Phase::working && !config_.is_yarn() && config_.task_timeout.is_positive() &&
      freeze_duration > config_.task_timeout)
    fail_attempt(FailureReason::timeout);
}

void TaskAttempt::discard_work(WorkOutcome outcome) {
  const ResourceUsage usage = compute_usage(get_position());
  world_.account_work(launch_.job->get_work_unit(launch_.task), outcome,
                      {usage.work - saved_usage_.work, usage.bytes - saved_usage_.bytes}, node_);
  saved_usage_ = {};
  position_ = get_position();
  phase_ = Phase::failed;
  operation_.reset();
  copier_.reset();
  output_ = {};
  phase_timer_.cancel();
  stall_timer_.cancel();
}

SavedPosition TaskAttempt::take_saved_position() {
  if (phase_ == Phase::failed || saved_ <= start_) return {start_, {}, {}};
  saved_usage_ = compute_usage(saved_);
  saved_usage_.bytes -= get_shuffle_bytes();
  SavedPosition saved{saved_, saved_usage_,
                      operation_ ? operation_->take_output(saved_) : std::move(output_)};
  discard_work(WorkOutcome::lost);
  return saved;
}

}  // namespace faultline::mapreduce
