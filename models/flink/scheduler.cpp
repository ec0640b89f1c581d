#include "models/flink/scheduler.hpp"

#include <utility>

#include "models/streaming/steady_state.hpp"

namespace faultline::flink {
namespace {

/// A cancellation is sent this many times before the task is considered failed.
constexpr double max_cancel_calls = 4;

}  // namespace

SchedulerBase::SchedulerBase(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow,
                             const ClusterContext& context)
    : JobMaster(coordinator, dataflow),
      config_(context.config),
      leadership_(context.leadership),
      stream_runtime_(context.stream_runtime),
      has_initial_checkpoint_(streaming::is_steady_start(get_world()) && config_.has_checkpoints()),
      restart_strategy_(config_, get_world().get_random().derive_stream("restart jitter", get_submission())),
      store_(config_, get_lease(), stream_runtime_),
      checkpointer_({config_, store_, stream_runtime_, [this] { schedule_step(); }}, get_world(),
                    get_world().get_random().derive_stream("checkpoint phase", get_submission())) {}

SchedulerBase::~SchedulerBase() {
  checkpointer_.stop();
  if (stream_runtime_ != nullptr)
    stream_runtime_->detach_execution(get_execution() != nullptr && get_execution()->is_finished());
}

Seconds SchedulerBase::get_start_up_time() const {
  return streaming::is_steady_start(get_world()) ? 0_s : get_rules().start_up;
}

void SchedulerBase::create_stateful_execution() {
  create_execution([this](pipeline::RegionId region) { return store_.restore_region(region); });
  store_.attach_execution(*get_execution());
  if (stream_runtime_ != nullptr)
    stream_runtime_->attach_execution(*get_execution(), [this] { schedule_step(); });
  if (std::exchange(has_initial_checkpoint_, false)) store_.create_initial_checkpoint();
}

void SchedulerBase::advance_job() {
  if (!check_deadline(leadership_.get_leader_time())) return;
  while (get_execution() && !has_ended()) {
    std::optional<pipeline::Failure> failure = get_execution()->poll_failure();
    if (!failure) break;
    handle_failure(std::move(*failure));
  }
  if (!has_ended()) check_sink_timeouts();
  if (has_ended()) return;

  const Checkpointer::Events events = checkpointer_.poll_events();
  if (events.progress) record_progress();
  if (events.failover && events.failover->failed_groups.empty()) {
    handle_failure({events.failover->cause});
  } else if (events.failover) {
    fail_groups(events.failover->failed_groups, {events.failover->cause});
  }
  if (has_ended()) return;
  schedule_tasks(events);
  if (has_ended()) return;
  checkpointer_.start_checkpoint_if_due(is_awaiting_checkpoint());
  schedule_step_at(checkpointer_.get_next_event_time());
}

void SchedulerBase::check_sink_timeouts() {
  if (stream_runtime_ == nullptr ||
      !check_deadline(stream_runtime_->get_block_start_time() + config_.delivery_timeout))
    return;
  get_world().record_event(event::RuleApplied{{"a write to the sink timed out", "delivery.timeout.ms"}});
  std::vector<pipeline::OperatorGroupId> timed_out_groups;
  for (const pipeline::OperatorGroupId group : get_execution()->get_layout().groups.get_ids()) {
    if (stream_runtime_->get_partition(group).get_block_start_time() + config_.delivery_timeout <= now())
      timed_out_groups.push_back(group);
  }
  fail_groups(timed_out_groups, {"the sink did not respond"});
}

void SchedulerBase::fail_groups(std::span<const pipeline::OperatorGroupId> groups,
                                pipeline::Failure failure) {
  for (const pipeline::OperatorGroupId group : groups) {
    if (has_ended() || !get_execution()) return;
    failure.region = get_execution()->get_layout().groups[group].region;
    if (!get_execution()->is_idle(*failure.region)) handle_failure(failure);
  }
}

// A Kafka source commits its offsets with each checkpoint, and they outlive the job.
void SchedulerBase::fail_job(std::string cause) {
  checkpointer_.stop();
  if (stream_runtime_ != nullptr && config_.start_position == StartPosition::group_offsets) {
    fail_retaining_checkpoint(std::move(cause));
  } else {
    fail(std::move(cause));
  }
}

void SchedulerBase::handle_failure(pipeline::Failure failure) {
  checkpointer_.stop();
  const std::optional<Seconds> time = restart_strategy_.handle_failure(now());
  if (!time) {
    fail_job(restart_strategy_.format_cause(failure.cause));
    return;
  }
  if (config_.is_adaptive() || config_.failover == Failover::full) failure.region.reset();
  restart_tasks(failure.region, record_failure(failure, *time));
}

void SchedulerBase::master_lost(bool state_lost) {
  if (state_lost && config_.high_availability == HighAvailability::none) {
    fail_job("the JobManager was lost");
    return;
  }
  if (state_lost) restart_strategy_.clear_failures();
  if (!get_execution() || get_execution()->is_idle()) return;
  if (state_lost) {
    checkpointer_.stop();
    get_world().record_event(event::RecoveryStarted{get_job(), "a new JobManager took over"});
    restart_tasks(std::nullopt, now());
    return;
  }
  std::vector<pipeline::OperatorGroupId> unfinished_groups;
  for (const pipeline::OperatorGroup& group : get_execution()->get_groups()) {
    if (!group.is_finished()) unfinished_groups.push_back(group.get_id());
  }
  fail_groups(unfinished_groups, {"the JobManager's heartbeat timed out", std::nullopt, false});
}

Stall SchedulerBase::describe_progress() const {
  const auto cause = stream_runtime_ != nullptr ? stream_runtime_->describe_stall() : std::nullopt;
  return cause ? Stall{*cause} : JobMaster::describe_progress();
}

SchedulerBase::Cancellation SchedulerBase::make_cancellation(std::vector<WorkerId> unreachable) const {
  return {std::move(unreachable), now() + config_.ask_timeout * max_cancel_calls};
}

bool SchedulerBase::poll_cancellation(Cancellation& cancellation) {
  std::erase_if(cancellation.unreachable, [this](WorkerId worker) {
    return !get_workers().is_registered(worker) || get_workers().is_reachable(worker) ||
           get_workers().is_refusing(worker);
  });
  return cancellation.unreachable.empty() || check_deadline(cancellation.deadline);
}

}  // namespace faultline::flink
