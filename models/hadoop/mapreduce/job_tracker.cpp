// The JobTracker's job life cycle and restart recovery.

#include "models/hadoop/mapreduce/job_tracker.hpp"

#include <algorithm>
#include <utility>

#include "sim/resources/flow_manager.hpp"

namespace faultline::mapreduce {
namespace {

/// The interval between a task's progress reports.
constexpr Seconds progress_interval = 3_s;
/// Long tasks are scanned less often: the detection delay is at most this share of a task's age.
constexpr Fraction straggler_scan_share = 0.01;
/// The run starts at a random wall-clock time up to this.
constexpr Seconds max_epoch{1e9};

}  // namespace

JobTracker::JobTracker(World& world, FileSystem& file_system, Config config)
    : MasterBase(world, world.cluster().get_master()),
      world_(world),
      config_(std::move(config)),
      context_{world, file_system, config_, *this},
      trackers_(world, config_, *this,
                {.master = get_node(),
                 .slots = {config_.map_slots.value_or(world.cluster().node.cores),
                           config_.reduce_slots.value_or(world.cluster().node.cores)},
                 .expiry = config_.expiry,
                 .expiry_key = "mapred.tasktracker.expiry.interval"}),
      faulty_(config_, max_epoch * world.get_random().derive_stream("epoch").draw_fraction()),
      launch_scan_phase_(config_.expiry / 3 *
                         world.get_random().derive_stream("launch scan").draw_fraction()),
      notices_(world.get_hosts(),
               [this](NodeId host, const HostState& before) { handle_notice(host, before); }) {
  // These subscribe after the failure detector, which must read the attempts' progress before they are lost.
  for (const NodeId node : world.cluster().get_machines())
    workers_.emplace_back(context_, node).subscribe_to_host();
  subscribe_to_host();
  trackers_.start();
  if (config_.excluded_hosts) timers_.schedule_at(config_.hosts_refresh, [this] { read_exclude_file(); });
}

RunningJob* JobTracker::find_job(HadoopJobId id) {
  const auto found = submissions.find(id);
  return found == submissions.end() ? nullptr : found->second.job.get();
}

HadoopJobId JobTracker::submit(JobSpec spec, EndCallback on_end) {
  const HadoopJobId id = add_submission(std::move(spec), std::move(on_end));
  copy_job_configuration(id);
  return id;
}

void JobTracker::schedule_start(HadoopJobId id) {
  TrackedJob& submission = submissions.at(id);
  submission.configuration_copy.reset();
  const Seconds log_time = config_.get_recovery() == RecoveryLevel::none ? 0_s : config_.log_overhead;
  submission.timer.schedule_after(log_time, [this, id] { start_job(id); });
}

// A client retries while the JobTracker is unavailable: see handle_host_change().
void JobTracker::start_job(HadoopJobId id) {
  if (!is_running()) return;
  TrackedJob& submission = submissions.at(id);
  const auto request_kill = [this](AttemptRef attempt, WorkerId tracker) {
    const auto assignment = trackers_[tracker].assignments.find(attempt);
    if (assignment != trackers_[tracker].assignments.end()) assignment->second.kill_pending = true;
    trackers_.schedule_heartbeat(tracker);
  };
  const auto wake_tracker = [this](WorkerId tracker) { trackers_.schedule_heartbeat(tracker); };
  submission.job = std::make_unique<RunningJob>(world_, config_, id, submission.spec,
                                                RunningJob::Commands{request_kill, wake_tracker});
  open_history(id);
  queue_.add(id, submission.job->get_job_state());
  handle_job_changes();
}

void JobTracker::stop_attempts(HadoopJobId id, WorkOutcome outcome) {
  const RunningJob& job = *submissions.at(id).job;
  for (const AttemptId attempt : job.get_job_state().get_attempts().get_ids()) {
    if (!job.get_attempt(attempt).holds_slot()) continue;
    trackers_.release_slot(job.get_attempt(attempt).tracker, {id, attempt});
    world_.increment_counter(Counter::killed_attempts);
  }
  for (const NodeId node : job.get_nodes()) get_worker(node).purge_job(id, outcome);
  queue_.remove(id);
}

void JobTracker::cancel(HadoopJobId id) {
  MasterBase::cancel(id);
  trackers_.continue_round();
}

void JobTracker::handle_job_changes() {
  for (const auto [id, job] : queue_.take_changed_jobs()) handle_job_change(id, *job);
  trackers_.start_round();
}

// A stall drops the changes of jobs, so this must follow it.
void JobTracker::revisit_jobs() {
  for (const auto [id, job_state] : queue_.get_jobs()) handle_job_change(id, *job_state);
}

void JobTracker::handle_job_change(HadoopJobId id, const JobInProgress& job) {
  submissions.at(id).last_scan.reset();
  write_history(id);
  if (is_stalled()) return;
  if (job.get_state() == JobInProgress::State::ended) {
    if (!job.get_failure()) add_host_faults(job);
    finish_job(id);
  } else if (job.can_speculate()) {
    schedule_straggler_scan(id);
  }
}

void JobTracker::schedule_straggler_scan(HadoopJobId id) {
  TrackedJob& submission = submissions.at(id);
  const RunningJob& job = *submission.job;
  const Seconds delay =
      std::max(progress_interval, (world_.now() - job.get_last_launch()) * straggler_scan_share);
  const Seconds time = std::max(job.get_start_time() + JobInProgress::speculation_lag, world_.now() + delay);
  if (time < submission.timer.get_due_time())
    submission.timer.schedule_at(time, [this, id] { scan_for_stragglers(id); });
}

void JobTracker::scan_for_stragglers(HadoopJobId id) {
  if (!is_running()) return;
  TrackedJob& submission = submissions.at(id);
  JobInProgress& job_state = submission.job->get_job_state();
  if (job_state.can_speculate()) schedule_straggler_scan(id);
  if (submission.last_scan && world_.get_flow_manager().is_inactive_since(*submission.last_scan)) return;
  job_state.find_stragglers(
      std::max(world_.now() - submission.job->get_start_time(), JobInProgress::speculation_lag),
      [&](AttemptId attempt) { return get_reported_progress({id, attempt}); });
  if (job_state.has_stragglers()) handle_job_changes();
  submission.last_scan = world_.now();
}

// An attempt on a silent tracker keeps its last reported progress.
Fraction JobTracker::get_reported_progress(AttemptRef attempt) {
  const Tracker& tracker = trackers_[find_job(attempt.job)->get_attempt(attempt.attempt).tracker];
  const auto assignment = tracker.assignments.find(attempt);
  if (assignment == tracker.assignments.end()) return 0;
  const TaskAttempt* running = tracker.silent ? nullptr : get_worker(tracker.node).find_attempt(attempt);
  return running ? running->get_progress() : assignment->second.last_progress;
}

void JobTracker::handle_crash() {
  blocked_history_.reset();
  for (auto& [id, submission] : submissions) submission.history.reset();
  const bool opted_out = !config_.job_recovers && config_.version == Version::v1_2_1;
  if (config_.get_recovery() != RecoveryLevel::none && !opted_out) return;
  timers_.schedule_at(world_.now(), [this] {
    for (const auto [id, job_state] : queue_.get_jobs())
      finish_job(id, "the JobTracker stopped, and does not recover jobs after a restart");
  });
}

void JobTracker::handle_host_change(const HostState& /*before*/) {
  timers_.schedule_at(world_.now(), [this] {
    if (!world_.get_hosts().is_responsive(get_node())) return;
    if (acknowledge_crash()) recover_jobs();
    for (const NodeId node : excluded_) exclude_node(node);
    for (auto& [id, submission] : submissions) {
      if (!submission.job && !submission.timer.is_set() && !submission.configuration_copy) start_job(id);
      if (submission.job && submission.job->get_job_state().can_speculate()) schedule_straggler_scan(id);
    }
    handle_job_changes();
  });
}

void JobTracker::recover_jobs() {
  world_.increment_counter(Counter::restarts);
  faulty_.clear();
  for (const auto [id, job_state] : queue_.get_jobs()) {
    if (config_.get_recovery() == RecoveryLevel::job) {
      reset_job(id);
      continue;
    }
    open_history(id);
    RunningJob& job = *find_job(id);
    std::set<std::pair<TaskType, int>> resumed_tasks;
    for (const AttemptId attempt : job.get_job_state().get_attempts().get_ids()) {
      const JobInProgress::Attempt& record = job.get_attempt(attempt);
      if (!record.holds_slot()) continue;
      trackers_.release_slot(record.tracker, {id, attempt});
      TaskAttempt* running = get_worker(record.node).find_attempt({id, attempt});
      if (config_.get_recovery() == RecoveryLevel::record && running != nullptr && !record.kill_requested &&
          !is_auxiliary(record.task.type) &&
          resumed_tasks.emplace(record.task.type, record.task.index).second) {
        job.save_position(record.task, running->take_saved_position());
      }
    }
    job.get_job_state().drop_open_attempts();
    for (const WorkerId holder : job.get_job_state().get_output_trackers()) pending_trackers_.insert(holder);
  }
  for (const WorkerId id : trackers_.list_registered_trackers()) {
    trackers_[id].needs_reinit = true;
    update_usability(trackers_[id].node);
    trackers_.schedule_heartbeat(id);
  }
  revisit_jobs();
}

Stall JobTracker::describe_stall(HadoopJobId id) const {
  if (!is_running()) return {"the JobTracker is down"};
  if (is_stalled()) return {"the JobTracker is blocked on an unresponsive DataNode"};
  if (trackers_.count_usable_workers() == 0) return {"no TaskTracker is left to take tasks"};
  const RunningJob* job = submissions.at(id).job.get();
  if (job && (job->get_job_state().needs_slot(Slot::map) || job->get_job_state().needs_slot(Slot::reduce)))
    return {"tasks are waiting for an eligible TaskTracker", StallReason::unassigned_tasks};
  if (job && job->get_job_state().is_blocked_by_slow_start())
    return {"too few maps succeeded to reach mapred.reduce.slowstart.completed.maps"};
  return {"tasks are still running", StallReason::running};
}

}  // namespace faultline::mapreduce
