#include "models/task/task_engine.hpp"

#include <utility>

namespace faultline::task {

TaskEngine::TaskEngine(FileSystem& file_system, JobListener& listener, Seconds client_timeout,
                       std::string loss_cause)
    : Actor(file_system.get_world(), file_system.get_world().cluster().get_master()),
      file_system_(file_system),
      listener_(listener),
      client_timeout_(client_timeout),
      loss_cause_(std::move(loss_cause)) {
  subscribe_to_host();
}

void TaskEngine::submit(JobId job) {
  queued_.push_back(job);
  start_queued_jobs();
}

void TaskEngine::start_queued_jobs() {
  if (!is_running()) return;
  for (const JobId job : std::exchange(queued_, {})) {
    submissions_[job] = scheduler_.add_job(job);
    running_[job] = start_job(graphs_.try_emplace(job, file_system_, job).first->second, submissions_[job]);
  }
}

void TaskEngine::finish_job(JobId job, Outcome outcome) {
  auto entry = running_.extract(job);
  if (entry.empty()) return;
  closed_.insert(std::move(entry))
      .position->second->close(outcome ? WorkOutcome::useful : WorkOutcome::abandoned);
  timers_.schedule_at(get_world().now(), [this, job, outcome = std::move(outcome)] {
    closed_.erase(job);
    scheduler_.remove_job(submissions_.extract(job).mapped());
    if (outcome) {
      graphs_.erase(job);
      listener_.succeeded(job);
    } else {
      listener_.failed(job, outcome.error());
    }
  });
}

void TaskEngine::handle_host_change(const HostState& /*before*/) {
  if (crash_time_)
    failure_timer_.schedule_at(*crash_time_ + (get_host_state().up ? 0_s : client_timeout_),
                               [this] { fail_running_jobs(); });
  start_timer_.schedule_after(0_s, [this] {
    if (is_running()) resume_scheduling();
    start_queued_jobs();
  });
}

void TaskEngine::fail_running_jobs() {
  get_world().record_event(
      event::FaultDetected{get_node(), crash_time_.value(), {"the master crashed and lost its jobs"}});
  while (!running_.empty()) finish_job(running_.begin()->first, std::unexpected(loss_cause_));
  crash_time_.reset();
  acknowledge_crash();
}

Stall TaskEngine::describe_stall(JobId job) const {
  return is_running() && running_.contains(job) ? running_.at(job)->describe_stall()
                                                : Stall{"the master is down"};
}

void TaskEngine::shut_down() {
  for (const auto& [job, submission] : running_) submission->close(WorkOutcome::abandoned);
  running_.clear();
  closed_.clear();
}

}  // namespace faultline::task
