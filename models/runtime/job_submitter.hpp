#pragma once

#include <optional>
#include <string>

#include "models/runtime/engine.hpp"
#include "models/runtime/retry_loop_guard.hpp"
#include "sim/world/world.hpp"

namespace faultline {

/// Models the clients: submits each job at its time, resubmits failed jobs, and stops the run when all have
/// ended.
class JobSubmitter final : public JobListener {
 public:
  JobSubmitter(World& world, std::optional<ResubmitPolicy> resubmit)
      : world_(world), resubmit_(resubmit), jobs_(world.get_workload().jobs.size()) {}

  void start(Engine& engine);
  /// Ends the remaining jobs as stuck. A run that ends before `horizon` was stopped for making no progress.
  void end_stuck_jobs(Seconds horizon);

  void succeeded(JobId job) override { end_job(job, JobOutcome::succeeded, {}); }
  void failed(JobId job, std::string cause) override;

 private:
  struct JobState {
    bool in_engine = false;
    bool ended = false;
    int resubmissions = 0;
    Seconds submit_time;
    Seconds failure_time;
    std::string failure_cause;
    RetryLoopGuard retry_guard;
  };

  void schedule_submission(JobId job);
  void submit_job(JobId job);
  std::string describe_stall(JobId job) const;
  void end_job(JobId job, JobOutcome outcome, std::string cause);

  World& world_;
  std::optional<ResubmitPolicy> resubmit_;
  Engine* engine_ = nullptr;
  IdVector<JobId, JobState> jobs_;
  std::size_t open_job_count_ = jobs_.size();
  TimerGroup timers_{world_.get_clock()};
};

}  // namespace faultline
