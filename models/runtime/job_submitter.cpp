#include "models/runtime/job_submitter.hpp"

#include <algorithm>

#include "sim/resources/flow_manager.hpp"

namespace faultline {
namespace {

/// A job that fails sooner than this is assumed to have failed on the same fault again.
constexpr Seconds min_attempt_duration = 1_s;
/// From this many resubmissions on, repeated failure is reported as the reason why a job is stuck.
constexpr int resubmission_loop_threshold = 20;

}  // namespace

void JobSubmitter::start(Engine& engine) {
  engine_ = &engine;
  schedule_submission(JobId{0});
}

void JobSubmitter::schedule_submission(JobId job) {
  if (to_index(job) == jobs_.size()) return;
  timers_.schedule_at(world_.get_workload().jobs[job].submit, [this, job] {
    world_.record_event(event::JobSubmitted{job});
    schedule_submission(static_cast<JobId>(to_index(job) + 1));
    if (const Seconds queued = world_.get_workload().jobs[job].queued; queued.is_positive()) {
      timers_.schedule_at(world_.now() + queued, [this, job] { submit_job(job); });
    } else {
      submit_job(job);
    }
  });
}

void JobSubmitter::submit_job(JobId job) {
  jobs_[job].in_engine = true;
  jobs_[job].submit_time = world_.now();
  engine_->submit(job);
}

void JobSubmitter::failed(JobId job, std::string cause) {
  JobState& state = jobs_[job];
  if (!resubmit_ || state.resubmissions >= resubmit_->max) {
    end_job(job, JobOutcome::failed, std::move(cause));
    return;
  }
  ++state.resubmissions;
  state.in_engine = false;
  state.failure_time = world_.now();
  state.failure_cause = cause;
  world_.record_event(event::RecoveryStarted{job, std::move(cause)});
  world_.record_event(event::JobResubmitted{job});
  if (state.failure_time - state.submit_time >= min_attempt_duration) state.retry_guard = {};
  timers_.schedule_at(
      std::max(state.failure_time + resubmit_->delay, state.retry_guard.record_failure(state.failure_time)),
      [this, job] { submit_job(job); });
}

std::string JobSubmitter::describe_stall(JobId job) const {
  const JobState& state = jobs_[job];
  if (state.resubmissions >= resubmission_loop_threshold && state.failure_time * 2 > world_.now())
    return "resubmitted repeatedly: " + state.failure_cause;
  if (!state.in_engine) return "waiting to be submitted";
  // A master cannot observe that the tasks in its slots are blocked on an unresponsive host.
  const auto [cause, reason] = engine_->describe_stall(job);
  if (reason != StallReason::running && reason != StallReason::unassigned_tasks) return cause;
  const Cluster& cluster = world_.cluster();
  int partitioned_count = 0;
  for (const NodeId node : cluster.get_machines())
    partitioned_count += world_.get_hosts().is_connected(cluster.get_master(), node) ? 0 : 1;
  if (partitioned_count == cluster.get_machine_count()) return "the master is partitioned from all nodes";
  const bool awaits_report =
      partitioned_count > 0 && reason == StallReason::running && world_.get_flow_manager().is_idle();
  return awaits_report || world_.get_flow_manager().is_stalled(job) ? unresponsive_host_cause : cause;
}

void JobSubmitter::end_stuck_jobs(Seconds horizon) {
  const std::string prefix = world_.now() < horizon ? "stopped early without progress: " : "";
  for (const JobId job : jobs_.get_ids()) {
    if (!jobs_[job].ended) end_job(job, JobOutcome::stuck, prefix + describe_stall(job));
  }
}

void JobSubmitter::end_job(JobId job, JobOutcome outcome, std::string cause) {
  jobs_[job].ended = true;
  world_.record_event(event::JobEnded{job, outcome, std::move(cause)});
  if (--open_job_count_ == 0) world_.stop();
}

}  // namespace faultline
