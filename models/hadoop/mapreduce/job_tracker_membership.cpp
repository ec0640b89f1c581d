// Tracker registration, expiry, blacklisting and exclusion in the JobTracker.

#include <algorithm>

#include "models/hadoop/mapreduce/job_tracker.hpp"

namespace faultline::mapreduce {

void JobTracker::handle_notice(NodeId host, const HostState& before) {
  if (!config_.exclude_on_notice || !world_.cluster().is_machine(host) ||
      world_.get_hosts()[host].preemption_pending == before.preemption_pending)
    return;
  // The replacement is a different machine.
  excluded_.erase(host);
  if (!before.preemption_pending) timers_.schedule_at(world_.now(), [this, host] { exclude_node(host); });
}

void JobTracker::handle_silence(WorkerId id, bool is_first) {
  Tracker& tracker = trackers_[id];
  if (is_first) {
    for (auto& [attempt, assignment] : tracker.assignments) {
      if (const TaskAttempt* running = get_worker(tracker.node).find_attempt(attempt))
        assignment.last_progress = running->get_progress();
      // ExpireLaunchingTasks: only a silent tracker can fail to report an attempt as started.
      if (assignment.assigned_at < tracker.last_heartbeat) continue;
      timers_.schedule_at(compute_expiry_time(config_.expiry, launch_scan_phase_, assignment.assigned_at),
                          [this, id, launched = attempt] { expire_launch(id, launched); });
    }
  }
  // A restarted JobTracker resets every tracker's expiry interval.
  if (has_crashed()) tracker.last_heartbeat = world_.now();
}

void JobTracker::expire_launch(WorkerId id, AttemptRef attempt) {
  const Tracker& tracker = trackers_[id];
  const auto assignment = tracker.assignments.find(attempt);
  if (!is_running() || !tracker.silent || assignment == tracker.assignments.end() ||
      assignment->second.assigned_at < tracker.last_heartbeat)
    return;
  trackers_.get_detector().suspect_worker(
      id, {"a task sent to it never started", "mapred.tasktracker.expiry.interval"});
  trackers_.release_slot(id, attempt);
  get_worker(tracker.node).kill_attempt(attempt, WorkOutcome::lost);
  find_job(attempt.job)->get_job_state().fail_attempt(attempt.attempt, FailureReason::never_launched);
  handle_job_changes();
}

void JobTracker::handle_join(WorkerId id, bool is_new_process) {
  const NodeId node = trackers_[id].node;
  if (excluded_.contains(node)) {
    trackers_.remove(id);
    return;
  }
  // A tracker that returns after expiry is reinitialized, and keeps its fault count.
  get_worker(node).reset();
  if (is_new_process) {
    faulty_.erase(node);
    if (config_.has_fixed_port()) trackers_.expire_predecessors(id, "mapred.task.tracker.report.address");
  }
  update_health(id);
  update_usability(node);
  handle_job_changes();
}

void JobTracker::handle_reconnect(WorkerId id) {
  const Tracker& tracker = trackers_[id];
  if (!tracker.registered) return;
  get_worker(tracker.node).handle_reconnect();
  trackers_.schedule_heartbeat(id, world_.now());
  handle_job_changes();
}

void JobTracker::handle_loss(WorkerId id) {
  const Tracker& tracker = trackers_[id];
  if (!tracker.registered) return;
  const Seconds last_heartbeat = trackers_.get_last_heartbeat(id);
  for (const JobQueue::Job job : queue_.get_jobs()) {
    job.job_state->handle_tracker_loss(id, [&](AttemptId attempt) {
      return tracker.assignments.at({job.id, attempt}).assigned_at < last_heartbeat;
    });
  }
  trackers_.remove(id);
  pending_trackers_.erase(id);
  handle_job_changes();
}

void JobTracker::update_usability(NodeId node) {
  for (const WorkerId id : trackers_.get_trackers(node)) {
    trackers_.set_usable(id, trackers_[id].healthy && !faulty_.is_excluded(node));
    if (trackers_.is_usable(id)) continue;
    for (const JobQueue::Job job : queue_.get_jobs()) job.job_state->release_host(node);
  }
}

void JobTracker::record_listing(NodeId node) {
  world_.increment_counter(world_.get_hosts().has_fault_history(node) ? Counter::faulty_listings
                                                                      : Counter::healthy_listings);
}

void JobTracker::add_host_faults(const JobInProgress& job) {
  for (const NodeId host : job.get_blacklist().get_hosts()) {
    age_faults();
    if (!faulty_.add_fault(host, world_.now(),
                           {trackers_.count_usable_workers(), trackers_.count_registered_trackers()}))
      continue;
    record_listing(host);
    update_usability(host);
    age_faults();
  }
}

void JobTracker::age_faults() {
  for (const NodeId host : faulty_.age_faults(world_.now())) update_usability(host);
  aging_timer_.schedule_at(faulty_.get_next_release(), [this] {
    age_faults();
    handle_job_changes();
  });
}

// The tracker is lost at once. It is refused at its next heartbeat, and shuts down.
void JobTracker::exclude_node(NodeId node) {
  excluded_.insert(node);
  if (!is_running()) return;
  faulty_.erase(node);
  for (const WorkerId id : std::vector(trackers_.get_trackers(node)))
    trackers_.get_detector().expire_worker(id, {"it was excluded from the cluster"});
  get_worker(node).reset();
}

void JobTracker::read_exclude_file() {
  const ExcludeList list = read_exclude_list(config_, world_.cluster());
  age_faults();
  for (const NodeId node : world_.cluster().get_machines()) {
    if (std::ranges::contains(list.nodes, node) || (list.graylisted && faulty_.is_listed(node)))
      exclude_node(node);
  }
}

}  // namespace faultline::mapreduce
