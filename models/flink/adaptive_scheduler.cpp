#include "models/flink/adaptive_scheduler.hpp"

#include <algorithm>

#include "models/dataflow/estimate.hpp"
#include "models/streaming/steady_state.hpp"

namespace faultline::flink {
namespace {

/// Estimates are approximate, so a rescale must cut the remaining time below this ratio.
constexpr double max_rescale_ratio = 0.9;

}  // namespace

int AdaptiveScheduler::get_desired_slot_count() const {
  return pipeline::count_usable_slots(get_dataflow().get_job(), get_world().cluster().get_node_count(),
                                      get_rules().slots_per_node);
}

void AdaptiveScheduler::handle_admission() {
  pending_restart_ = PendingRestart{make_cancellation({}), get_start_up_time()};
}

void AdaptiveScheduler::restart_tasks(std::optional<pipeline::RegionId> /*region*/, Seconds time) {
  get_checkpointer().stop();
  pending_restart_ = PendingRestart{make_cancellation(destroy_execution()), time - now()};
  get_world().increment_counter(Counter::restarts);
  schedule_step();
}

void AdaptiveScheduler::schedule_tasks(const Checkpointer::Events& events) {
  if (!pending_restart_) {
    try_scale_up(events);
    return;
  }
  if (pending_restart_->cancellation) {
    if (!poll_cancellation(*pending_restart_->cancellation)) return;
    pending_restart_->cancellation.reset();
    pending_restart_->waiting_since = now() + pending_restart_->backoff;
  }
  if (!check_deadline(pending_restart_->waiting_since)) return;
  wait_for_resources();
  if (pending_restart_) get_world().record_event(event::SlotsUnavailable{get_job()});
}

void AdaptiveScheduler::wait_for_resources() {
  set_needs_slots(true);
  get_lease().acquire_slots(get_desired_slot_count());
  const bool timed_out =
      check_deadline(pending_restart_->waiting_since + get_config().get_resource_wait_timeout());
  if (get_lease().count_held_slots() == 0) {
    pending_restart_->sufficient_since.reset();
    if (timed_out) fail_job("no slots became free");
    return;
  }
  if (!pending_restart_->sufficient_since) pending_restart_->sufficient_since = now();
  if (get_lease().count_held_slots() >= get_desired_slot_count() || timed_out ||
      pending_restart_->rescaling || streaming::is_steady_start(get_world()) ||
      check_deadline(*pending_restart_->sufficient_since + get_config().get_stabilization_timeout())) {
    deploy_job();
  }
}

void AdaptiveScheduler::deploy_job() {
  pending_restart_.reset();
  rescale_.reset();
  declined_slots_ = 0;
  deploy_time_ = now();
  set_needs_slots(get_lease().size() < get_desired_slot_count());
  create_stateful_execution();
  for (const pipeline::RegionId region : get_execution()->list_regions())
    get_execution()->deploy_region(region);
  get_checkpointer().start(*get_execution());
}

void AdaptiveScheduler::try_scale_up(const Checkpointer::Events& events) {
  if (get_lease().size() >= get_desired_slot_count()) return;
  if (events.completed > 0) declined_slots_ = 0;
  const int slots = std::min(get_desired_slot_count(),
                             get_lease().count_held_slots() + get_lease().count_available_slots());
  if (slots <= get_lease().size()) {
    rescale_.reset();
    return;
  }
  if (!should_rescale(slots, events) || slots <= declined_slots_) return;
  if (get_config().scale_up == ScaleUp::if_faster && !get_world().get_workload().stream &&
      !is_rescale_faster(slots)) {
    declined_slots_ = slots;
    return;
  }
  get_world().record_event(event::RecoveryStarted{get_job(), "the job restarted to use more slots"});
  restart_tasks(std::nullopt, now());
  get_lease().acquire_slots(slots);
  // Flink 1 waits for resources again, as after a failure.
  pending_restart_->rescaling = !get_config().release.is_before("2.0");
}

// Flink 2 waits for a completed checkpoint, so that the restart loses almost no work.
bool AdaptiveScheduler::should_rescale(int slots, const Checkpointer::Events& events) {
  if (get_config().release.is_before("2.0")) return check_deadline(deploy_time_ + get_config().cooldown);
  if (!rescale_) rescale_ = RescaleRequest{now()};
  if (!rescale_->ready_since) {
    const Seconds stable =
        rescale_->since + (slots < get_desired_slot_count() ? get_config().rescale_stabilization : 0_s);
    if (!check_deadline(std::max(stable, deploy_time_ + get_config().cooldown))) return false;
    rescale_->ready_since = now();
    if (get_config().rescale_triggers_checkpoint) get_checkpointer().request_checkpoint();
  }
  rescale_->failed_checkpoints += events.failed;
  return events.completed > 0 || rescale_->failed_checkpoints >= get_config().rescale_checkpoint_failures ||
         check_deadline(*rescale_->ready_since + get_config().get_rescale_delay());
}

bool AdaptiveScheduler::is_rescale_faster(int slots) {
  const Job& job = get_dataflow().get_job();
  const Cluster& cluster = get_world().cluster();
  const pipeline::Layout& layout = get_execution()->get_layout();
  // By stage: the slowest instance's remaining tasks, and the largest unsaved fraction of one task.
  IdVector<StageId, double> backlog(job.stages.size());
  IdVector<StageId, Fraction> unsaved(job.stages.size());
  for (const pipeline::OperatorGroup& group : get_execution()->get_groups()) {
    const Fraction remaining = 1 - group.get_progress();
    for (const pipeline::StepInstances& instances : group.get_spec().steps) {
      const pipeline::Step& step = get_dataflow().get_step(instances.step);
      if (step.phase != pipeline::Phase::process) continue;
      for (const pipeline::Operator& instance : instances.operators) {
        const double tasks = instance.share * job.stages[step.stage].tasks;
        const auto assigned = static_cast<double>(layout.get_tasks(step.stage, instance.slot).size());
        backlog[step.stage] = std::max(backlog[step.stage], tasks * remaining);
        unsaved[step.stage] =
            std::max(unsaved[step.stage], tasks / assigned * (1 - group.get_saved_progress()));
      }
    }
  }
  Seconds current_time;
  Seconds rescaled_time =
      get_rules().deploy + pipeline::estimate_state_transfer(job, cluster, cluster.get_node_count());
  for (const StageId id : job.stages.get_ids()) {
    const Stage& stage = job.stages[id];
    current_time += pipeline::estimate_duration(stage, cluster, stage.tasks) * backlog[id];
    rescaled_time += pipeline::estimate_duration(stage, cluster, slots) * unsaved[id];
  }
  return rescaled_time < current_time * max_rescale_ratio;
}

}  // namespace faultline::flink
