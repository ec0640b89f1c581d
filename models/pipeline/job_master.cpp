#include "models/pipeline/job_master.hpp"

#include <algorithm>
#include <utility>

#include "models/dataflow/estimate.hpp"
#include "models/pipeline/coordinator.hpp"

namespace faultline::pipeline {
namespace {

/// A job keeps its initial slots, so it waits for more unless the slowdown is at most this factor.
constexpr double admission_slowdown = 1.1;
/// This many failures without saved progress count as a restart loop.
constexpr int restart_loop_threshold = 3;

}  // namespace

JobMaster::JobMaster(Coordinator& coordinator, Dataflow& dataflow)
    : coordinator_(coordinator),
      dataflow_(dataflow),
      submission_(coordinator.add_job(dataflow.get_id())),
      lease_(coordinator.get_workers(), dataflow.get_job().nodes,
             {.on_loss =
                  [this](SlotId slot) {
                    handle_slot_loss(slot);
                    schedule_step();
                  },
              .on_change =
                  [this](SlotId slot) {
                    handle_slot_change(slot);
                    schedule_step();
                  }}) {
  requeue_job(admission_slowdown);
}

const Rules& JobMaster::get_rules() const { return coordinator_.get_rules(); }

WorkerRegistry& JobMaster::get_workers() const { return coordinator_.get_workers(); }

void JobMaster::requeue_job(double slowdown) {
  lease_.clear();
  max_slowdown_ = slowdown;
  coordinator_.enqueue_job(submission_);
}

bool JobMaster::try_admit_job() {
  const Job& spec = dataflow_.get_job();
  const Cluster& cluster = get_world().cluster();
  // A restarted node is in the pool twice until its old worker expires.
  const int nodes = std::min(get_workers().get_pool().count_workers(), cluster.get_node_count());
  const std::optional<int> required = get_required_slots();
  const int max_slots = required.value_or(count_usable_slots(spec, nodes, get_rules().slots_per_node));
  const int slots = std::min(max_slots, lease_.count_available_slots());
  if (slots < required.value_or(1) ||
      estimate_duration(spec, cluster, slots) > estimate_duration(spec, cluster, max_slots) * *max_slowdown_)
    return false;
  max_slowdown_.reset();
  lease_.acquire_slots(slots,
                       slots < nodes ? dataflow_.get_input_locations() : std::vector<std::vector<NodeId>>{});
  handle_admission();
  schedule_step();
  return true;
}

void JobMaster::set_needs_slots(bool needed) {
  if (std::exchange(needs_slots_, needed) != needed) coordinator_.set_needs_slots(submission_, needed);
}

bool JobMaster::check_deadline(Seconds time) {
  if (time > now()) schedule_step_at(time);
  return time <= now();
}

void JobMaster::run_step() {
  if (max_slowdown_ || !coordinator_.is_running()) return;
  if (execution_) execution_->collect_reports();
  if (dataflow_.has_lost_input()) {
    fail("part of its input was lost with every replica");
  } else if (execution_ && execution_->is_finished() && is_result_delivered()) {
    execution_->commit_results();
    complete_job();
  } else {
    advance_job();
  }
  remove_job_if_ended();
}

void JobMaster::handle_master_expiry(bool state_lost) {
  if (max_slowdown_) return;
  master_lost(state_lost);
  schedule_step();
  remove_job_if_ended();
}

void JobMaster::remove_job_if_ended() {
  if (outcome_) coordinator_.remove_job(submission_, *outcome_, cause_);
}

void JobMaster::create_execution(RestorePlanner plan_restore) {
  execution_.emplace(
      dataflow_, get_workers(), lease_, get_rules(), [this] { schedule_step(); }, std::move(plan_restore));
}

std::vector<WorkerId> JobMaster::destroy_execution(WorkOutcome outcome) {
  if (!execution_) return {};
  std::vector<WorkerId> unreachable = execution_->cancel_regions(execution_->list_regions(), outcome);
  execution_->commit_progress();
  execution_.reset();
  return unreachable;
}

Seconds JobMaster::record_failure(const Failure& failure, Seconds restart_time) {
  get_world().record_event(event::RecoveryStarted{get_job(), failure.cause});
  ++consecutive_failures_;
  last_failure_ = now();
  cause_ = failure.cause;
  if (!failure.can_recur) return restart_time;
  const RestartLoop::Restart restart =
      restart_loops_[failure.region].record_failure(now(), restart_time, get_min_loop_duration());
  if (restart.skipped_count > 0) count_skipped_restarts(restart);
  return restart.time;
}

void JobMaster::record_progress() {
  consecutive_failures_ = 0;
  restart_loops_.clear();
}

void JobMaster::account_work(WorkOutcome outcome) {
  ResourceUsage usage = dataflow_.reset_progress();
  usage += get_usage();
  get_world().account_work(get_job(), outcome, usage);
}

void JobMaster::complete_job() {
  if (dataflow_.has_lost_result()) {
    fail(std::string{lost_result_cause});
    return;
  }
  account_work(WorkOutcome::useful);
  outcome_ = JobOutcome::succeeded;
}

void JobMaster::fail(std::string cause) {
  account_work(WorkOutcome::abandoned);
  outcome_ = JobOutcome::failed;
  cause_ = std::move(cause);
}

void JobMaster::fail_retaining_checkpoint(std::string cause) {
  destroy_execution(WorkOutcome::abandoned);
  outcome_ = JobOutcome::failed;
  cause_ = std::move(cause);
}

Stall JobMaster::describe_stall() const {
  if (max_slowdown_) return {"waiting for free slots"};
  if (consecutive_failures_ >= restart_loop_threshold && last_failure_ * 2 > now())
    return {"restarting repeatedly: " + cause_};
  return describe_progress();
}

Stall JobMaster::describe_progress() const {
  if (needs_slots_ && !(execution_ && execution_->is_running())) return {"waiting for free slots"};
  if (!execution_ || !execution_->is_running()) return {"waiting to be deployed or restored"};
  if (std::ranges::any_of(execution_->get_groups(), &OperatorGroup::is_stalled))
    return {unresponsive_host_cause};
  return {"still running", StallReason::running};
}

}  // namespace faultline::pipeline
