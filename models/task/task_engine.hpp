#pragma once

#include <cstdint>
#include <expected>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/runtime/engine.hpp"
#include "models/scheduling/job_scheduler.hpp"
#include "models/task/task_graph.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::task {

enum class Demand : std::uint8_t {
  resources,  ///< the job has tasks that wait for slots or memory
  update,     ///< the job has changed since the last scheduling round
};
using Scheduler = JobScheduler<JobId, Demand>;
/// Success, or the cause of a job's failure.
using Outcome = std::expected<void, std::string>;

/// A master that keeps its jobs only in memory, so that they fail when it crashes.
class TaskEngine : public Engine, public Actor {
 public:
  /// The master's state for one submission.
  class Submission {
   public:
    virtual ~Submission() = default;
    /// Stops its tasks and accounts its work as `outcome`.
    virtual void close(WorkOutcome outcome) = 0;
    virtual Stall describe_stall() const = 0;
  };

  void submit(JobId job) final;
  std::string why_stuck(JobId job) const final { return describe_stall(job).cause; }
  Stall describe_stall(JobId job) const final;
  void shut_down() final;

  World& get_world() const { return file_system_.get_world(); }
  Scheduler& get_scheduler() { return scheduler_; }
  /// Closes `job` immediately, then reports and destroys it from a timer.
  void finish_job(JobId job, Outcome outcome);

 protected:
  /// Clients declare a silent master lost after `client_timeout`.
  TaskEngine(FileSystem& file_system, JobListener& listener, Seconds client_timeout, std::string loss_cause);

  /// Called only while the master is running.
  virtual std::unique_ptr<Submission> start_job(TaskGraph& graph, SubmissionId submission) = 0;
  /// Called when the master runs again.
  virtual void resume_scheduling() = 0;
  const std::map<JobId, std::unique_ptr<Submission>>& get_running_jobs() const { return running_; }

 private:
  void handle_crash() final { crash_time_ = crash_time_.value_or(get_world().now()); }
  void handle_host_change(const HostState& before) final;
  void fail_running_jobs();
  void start_queued_jobs();

  FileSystem& file_system_;
  JobListener& listener_;
  Seconds client_timeout_;
  std::string loss_cause_;
  std::map<JobId, TaskGraph> graphs_;
  std::map<JobId, std::unique_ptr<Submission>> running_;
  std::map<JobId, std::unique_ptr<Submission>> closed_;
  std::vector<JobId> queued_;
  Scheduler scheduler_;
  std::map<JobId, SubmissionId> submissions_;  ///< of the running jobs
  std::optional<Seconds> crash_time_;          ///< set until its jobs have failed
  Timer failure_timer_{get_world().get_clock()};
  Timer start_timer_{get_world().get_clock()};
  TimerGroup timers_{get_world().get_clock()};
};

}  // namespace faultline::task
