#include "models/pipeline/coordinator.hpp"

#include <utility>

namespace faultline::pipeline {

Coordinator::Coordinator(FileSystem& file_system, JobListener& listener, Rules rules, Factory factory)
    : Actor(file_system.get_world(), file_system.get_world().cluster().get_master()),
      file_system_(file_system),
      listener_(listener),
      rules_(std::move(rules)),
      factory_(std::move(factory)) {
  subscribe_to_host();
  workers_.start();
}

void Coordinator::submit(JobId job) {
  const PlanOptions options =
      rules_.plan_options ? rules_.plan_options(world_.get_workload().jobs[job]) : PlanOptions{};
  jobs_[job] = factory_(*this, dataflows_.try_emplace(job, file_system_, job, options).first->second);
}

void Coordinator::enqueue_job(SubmissionId submission) {
  scheduler_.set_demand(submission, Demand::admission, true);
  newly_queued_.push_back(submission);
  schedule_offer();
}

void Coordinator::offer_slots() {
  if (!is_running()) return;
  for (const auto& [submission, job] : auto(scheduler_.get_jobs(Demand::slots))) jobs_.at(job)->run_step();
  while (const std::optional<SubmissionId> next = scheduler_.select_job(Demand::admission)) {
    if (!jobs_.at(scheduler_.get_job(*next))->try_admit_job()) break;
    scheduler_.set_demand(*next, Demand::admission, false);
  }
  for (const SubmissionId submission : std::exchange(newly_queued_, {})) {
    if (scheduler_.get_jobs(Demand::admission).contains(submission))
      world_.record_event(event::SlotsUnavailable{scheduler_.get_job(submission)});
  }
}

void Coordinator::remove_job(SubmissionId submission, JobOutcome outcome, std::string cause) {
  const JobId job = scheduler_.get_job(submission);
  scheduler_.remove_job(submission);
  jobs_.erase(job);
  if (outcome == JobOutcome::succeeded) {
    dataflows_.erase(job);
    listener_.succeeded(job);
  } else {
    listener_.failed(job, std::move(cause));
  }
}

// Workers monitor the master with the same deadline. A restarted master is detected at its first message.
void Coordinator::handle_host_change(const HostState& before) {
  if (before.condition == HostCondition::up && get_host_state().condition != HostCondition::up)
    fault_time_ = world_.now();
  if (const ConnectionResult result = connect_to({get_node()}); result != ConnectionResult::accepted) {
    const Seconds deadline = rules_.deadline(result, std::nullopt);
    if (deadline < expiry_timer_.get_due_time())
      expiry_timer_.schedule_at(deadline, [this] { expire_master(); });
    return;
  }
  expiry_timer_.cancel();
  if (has_crashed()) expiry_timer_.schedule_after(0_s, [this] { expire_master(); });
  for (const auto& [submission, job] : scheduler_.get_jobs()) jobs_.at(job)->schedule_step();
  schedule_offer();
}

void Coordinator::expire_master() {
  const bool state_lost = acknowledge_crash();
  if (const std::optional<Seconds> fault_time = std::exchange(fault_time_, std::nullopt)) {
    const Rule rule = is_running() ? Rule{"the workers connected to a new master"} : rules_.reasons.silence;
    world_.record_event(event::FaultDetected{get_node(), *fault_time, rule});
  }
  for (const auto& [submission, job] : auto(scheduler_.get_jobs()))
    jobs_.at(job)->handle_master_expiry(state_lost);
  schedule_offer();
}

void Coordinator::shut_down() {
  for (const auto& [submission, job] : scheduler_.get_jobs()) jobs_.at(job)->abandon_job();
  // Accounts for the work that failed jobs saved for a resubmission that never occurred.
  for (auto& [job, dataflow] : dataflows_)
    world_.account_work(job, WorkOutcome::abandoned, dataflow.reset_progress());
  scheduler_ = {};
  jobs_.clear();
}

}  // namespace faultline::pipeline
