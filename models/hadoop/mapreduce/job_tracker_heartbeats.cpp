// Selects the heartbeats to simulate and processes them (JobTracker.heartbeat).

#include <utility>

#include "models/hadoop/mapreduce/job_tracker.hpp"

namespace faultline::mapreduce {

std::optional<WorkerId> JobTracker::find_connected_tracker(NodeId node) const {
  const std::vector<WorkerId>& ids = trackers_.get_trackers(node);
  if (ids.empty() || !trackers_.is_in_contact(ids.back())) return std::nullopt;
  return ids.back();
}

void JobTracker::request_heartbeat(NodeId node, int ended_attempts) {
  const std::optional<WorkerId> id = find_connected_tracker(node);
  if (!id) return;
  const Seconds interval = trackers_.get_schedule().get_interval();
  const Seconds delay = compute_heartbeat_delay(config_, interval, ended_attempts);
  trackers_.schedule_heartbeat(
      *id, delay < interval ? trackers_.get_last_heartbeat(*id) + delay : Seconds::make_unlimited());
}

std::optional<Seconds> JobTracker::get_next_heartbeat(NodeId node, Seconds time) const {
  if (is_stalled()) return std::nullopt;
  return find_connected_tracker(node).transform(
      [&](WorkerId id) { return trackers_.get_schedule().get_heartbeats(id).get_next_tick(time); });
}

// The stall must exceed the timeout, on a clock with millisecond resolution.
Seconds JobTracker::get_stall_deadline() const { return world_.now() + config_.task_timeout + 0.001_s; }

void JobTracker::handle_heartbeat(WorkerId id) {
  if (is_stalled()) return;
  if (!is_running() || !trackers_.is_in_contact(id)) {
    trackers_.continue_round();
    return;
  }
  Tracker& tracker = trackers_[id];
  tracker.heartbeat.cancel();
  tracker.last_heartbeat = world_.now();
  const bool restarted = std::exchange(tracker.needs_reinit, false);
  if (restarted) get_worker(tracker.node).reset();
  pending_trackers_.erase(id);

  Heartbeat report = get_worker(tracker.node).build_heartbeat();
  const bool has_updates = update_health(id) || restarted || !report.statuses.empty() ||
                           !report.failed_fetches.empty() || !report.unreadable_outputs.empty();
  apply_report(id, std::move(report));
  const bool assigned = assign_attempts(id);
  if (send_kills(id) || assigned || has_updates) {
    handle_job_changes();
  } else {
    trackers_.continue_round();
  }
}

void JobTracker::apply_report(WorkerId id, Heartbeat report) {
  const Tracker& tracker = trackers_[id];
  for (AttemptStatus& status : report.statuses) {
    const HadoopJobId job_id = status.id.job;
    RunningJob& job = *find_job(job_id);
    if (status.state == AttemptStatus::State::commit_pending) {
      if (job.get_job_state().request_commit(status.id.attempt))
        get_worker(tracker.node).commit_attempt(status.id);
      continue;
    }
    trackers_.release_slot(id, status.id);
    if (status.state == AttemptStatus::State::succeeded) {
      job.complete_attempt(std::move(status));
    } else {
      job.get_job_state().fail_attempt(status.id.attempt, status.failure);
    }
    write_history(job_id);
  }
  for (const auto& [job_id, output] : report.failed_fetches) {
    RunningJob* job = find_job(job_id);
    if (!job) continue;
    const AttemptId map = job->get_producer(output);
    if (job->get_job_state().report_fetch_failure(map,
                                                  job->get_job_state().count_active_attempts(Slot::reduce)))
      trackers_.get_detector().suspect_worker(job->get_attempt(map).tracker, fetch_failure_rule);
  }
  for (const auto& [job_id, output] : report.unreadable_outputs) {
    if (RunningJob* job = find_job(job_id))
      job->get_job_state().fail_attempt(job->get_producer(output), FailureReason::output_lost);
  }
}

// Returns whether the tracker's health has changed.
bool JobTracker::update_health(WorkerId id) {
  if (!trackers_.update_health(id)) return false;
  if (!trackers_[id].healthy) record_listing(trackers_[id].node);
  update_usability(trackers_[id].node);
  return true;
}

bool JobTracker::assign_attempts(WorkerId id) {
  const Tracker& tracker = trackers_[id];
  if (!trackers_.is_usable(id) || !pending_trackers_.empty() || is_stalled()) return false;
  const std::vector<AttemptRef> assignments = assign_tasks(
      config_, queue_, trackers_.make_offer(id), trackers_.get_occupancy(id), trackers_.get_occupancy());
  for (const AttemptRef assigned : assignments) {
    RunningJob& job = *find_job(assigned.job);
    trackers_.assign_slot(id, assigned, job.get_attempt(assigned.attempt).slot);
    get_worker(tracker.node).launch_attempt(job.prepare_launch(assigned.attempt, tracker.node));
  }
  return !assignments.empty();
}

bool JobTracker::send_kills(WorkerId id) {
  std::vector<AttemptRef> kill_list;
  for (const auto& [attempt, assignment] : trackers_[id].assignments) {
    if (assignment.kill_pending) kill_list.push_back(attempt);
  }
  for (const AttemptRef attempt : kill_list) {
    RunningJob& job = *find_job(attempt.job);
    get_worker(trackers_[id].node).kill_attempt(attempt, job.get_kill_outcome());
    trackers_.release_slot(id, attempt);
    job.get_job_state().handle_kill(attempt.attempt);
  }
  return !kill_list.empty();
}

}  // namespace faultline::mapreduce
