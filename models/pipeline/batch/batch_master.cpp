#include "models/pipeline/batch/batch_master.hpp"

#include <algorithm>
#include <utility>

namespace faultline::pipeline {
namespace {

/// A retry runs on fewer slots instead of waiting for other jobs, unless the slowdown exceeds this factor.
constexpr double retry_slowdown = 2;

}  // namespace

bool BatchMaster::begin_attempt() {
  if (!check_deadline(start_time_)) return false;
  if (std::exchange(backing_off_, false) || get_lease().count_held_slots() < get_lease().size()) {
    // Nothing is deployed, so a worker lost in the meantime consumes no attempt.
    requeue_job(retry_slowdown);
    return false;
  }
  get_world().record_event(event::DeploymentStarted{get_job()});
  batch_.emplace(get_dataflow(), get_workers(), get_lease(), get_rules(), policy_,
                 [this] { schedule_step(); });
  return true;
}

void BatchMaster::advance_job() {
  if (!batch_ && !begin_attempt()) return;
  std::optional<Incident> incident = batch_->detect_incident();
  if (batch_->poll_checkpoint_progress() || batch_->count_unfinished_regions() < min_unfinished_)
    record_progress();
  min_unfinished_ = std::min(min_unfinished_, batch_->count_unfinished_regions());
  if (incident) handle_incident(std::move(*incident));
  if (!batch_ || has_ended()) return;
  if (batch_->count_unfinished_regions() == 0) {
    batch_->cancel();
    batch_->commit_results();
    complete_job();
    return;
  }
  schedule_step_at(batch_->schedule_regions());
  set_needs_slots(batch_->needs_slots());
  if (get_lease().count_held_slots() == 0 && check_deadline(start_time_))
    get_world().record_event(event::SlotsUnavailable{get_job()});
}

void BatchMaster::lose_master(std::string cause, bool has_state) {
  if (!batch_) return;
  Incident incident = batch_->fail_running_regions({std::move(cause), std::nullopt, false});
  incident.is_total |= !has_state;
  handle_incident(std::move(incident));
}

void BatchMaster::handle_incident(Incident incident) {
  get_world().record_event(
      event::CounterIncremented{Counter::failed_attempts, std::max(incident.failed_regions, 1)});
  const std::optional<Seconds> restart_time = judge(incident);
  if (!restart_time) return;
  get_world().increment_counter(Counter::restarts);
  start_time_ = record_failure(incident.failure, *restart_time);
  if (!incident.is_total) {
    batch_->restart_regions(incident, start_time_);
    return;
  }
  get_world().account_work(get_job(), WorkOutcome::lost, batch_->cancel());
  batch_.reset();
  set_needs_slots(false);
  backing_off_ = true;
  schedule_step_at(start_time_);
}

Stall BatchMaster::describe_progress() const {
  if (!batch_) return JobMaster::describe_progress();
  if (batch_->is_stalled()) return {unresponsive_host_cause};
  if (get_lease().count_held_slots() == 0) return {"waiting for free slots"};
  return {"still running", StallReason::running};
}

}  // namespace faultline::pipeline
