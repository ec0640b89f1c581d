#pragma once

#include <map>
#include <optional>
#include <string>

#include "models/pipeline/execution.hpp"
#include "models/pipeline/restart_loop.hpp"
#include "models/runtime/engine.hpp"
#include "models/scheduling/job_scheduler.hpp"

namespace faultline::pipeline {

class Coordinator;

/// The master side of one job. An engine derives from it and implements the recovery policy.
///
/// Events only schedule run_step(), which acts on the current state and only while the master is available,
/// so a hung master needs no special handling.
class JobMaster {
 public:
  JobMaster(Coordinator& coordinator, Dataflow& dataflow);
  JobMaster(const JobMaster&) = delete;
  JobMaster& operator=(const JobMaster&) = delete;
  virtual ~JobMaster() = default;

  // Interface for Coordinator.
  JobId get_job() const { return dataflow_.get_id(); }
  SubmissionId get_submission() const { return submission_; }
  /// Called at the head of the queue: acquires the job's slots if enough are free.
  bool try_admit_job();
  void schedule_step() { schedule_step_at(now()); }
  /// Processes the current state. This may end the job and destroy the object.
  void run_step();
  /// The workers have declared the master lost. Unless `state_lost`, it resumes with its state intact.
  void handle_master_expiry(bool state_lost);
  void abandon_job() { account_work(WorkOutcome::abandoned); }
  Stall describe_stall() const;

 protected:
  /// Called when the job has its slots. After the first admission, the start-up delay still applies.
  virtual void handle_admission() = 0;
  /// Performs the actions that are due, and calls schedule_step_at() for later ones.
  virtual void advance_job() = 0;
  virtual void master_lost(bool state_lost) = 0;

  /// The exact slot count required for admission; unset if any count is acceptable.
  virtual std::optional<int> get_required_slots() const { return std::nullopt; }

  /// Called after the execution has finished: whether the result has reached the client.
  virtual bool is_result_delivered() { return true; }

  /// Called when record_failure() delays a restart, which then represents further ones.
  virtual void count_skipped_restarts(const RestartLoop::Restart& restart) {
    skipped_restart_count_ += restart.skipped_count;
  }
  /// The time for which a restart loop must run at its actual rate.
  virtual Seconds get_min_loop_duration() const { return 0_s; }

  // These four delegate to the execution by default.
  virtual void handle_slot_loss(SlotId slot) {
    if (execution_) execution_->handle_slot_loss(slot);
  }
  virtual void handle_slot_change(SlotId slot) {
    if (execution_) execution_->handle_slot_change(slot);
  }
  /// The resource usage that is neither accounted for nor committed to the dataflow.
  virtual ResourceUsage get_usage() const { return execution_ ? execution_->get_usage() : ResourceUsage{}; }
  /// Describes why an admitted job that is not in a restart loop has not ended.
  virtual Stall describe_progress() const;

  World& get_world() const { return dataflow_.get_world(); }
  Seconds now() const { return get_world().now(); }
  Dataflow& get_dataflow() const { return dataflow_; }
  const Rules& get_rules() const;
  WorkerRegistry& get_workers() const;
  SlotLease& get_lease() { return lease_; }
  const SlotLease& get_lease() const { return lease_; }
  /// Null before create_execution().
  Execution* get_execution() { return execution_ ? &*execution_ : nullptr; }

  void schedule_step_at(Seconds time) {
    if (time < step_timer_.get_due_time()) step_timer_.schedule_at(time, [this] { run_step(); });
  }
  /// Returns whether `time` has been reached; if not, schedules a step at `time`.
  bool check_deadline(Seconds time);
  /// Releases the slots and requeues the job at its original position, until enough slots are free for it to
  /// take at most `slowdown` times its duration on an idle cluster.
  void requeue_job(double slowdown);
  /// A job that needs slots is offered free slots before any queued job.
  void set_needs_slots(bool needed);
  bool needs_slots() const { return needs_slots_; }

  void create_execution(RestorePlanner plan_restore = {});
  /// Cancels all regions and destroys the execution. Returns the workers that cannot acknowledge yet.
  std::vector<WorkerId> destroy_execution(WorkOutcome outcome = WorkOutcome::lost);

  /// Records a recoverable failure. Returns `restart_time`, or a later time in a long restart loop.
  Seconds record_failure(const Failure& failure, Seconds restart_time);
  /// Whether `count`, plus the restarts that such delays have replaced, is at least `limit`.
  bool has_reached_limit(int count, int limit) const {
    return limit != unlimited_count && count + skipped_restart_count_ >= limit;
  }
  void record_progress();
  void complete_job();
  void fail(std::string cause);
  /// Fails the job and leaves the saved progress in the dataflow, for the next submission.
  void fail_retaining_checkpoint(std::string cause);
  bool has_ended() const { return outcome_.has_value(); }

 private:
  void account_work(WorkOutcome outcome);
  void remove_job_if_ended();

  Coordinator& coordinator_;
  Dataflow& dataflow_;
  SubmissionId submission_;
  SlotLease lease_;
  std::optional<Execution> execution_;
  std::optional<double> max_slowdown_;  ///< set while the job is queued
  bool needs_slots_ = false;
  std::map<std::optional<RegionId>, RestartLoop> restart_loops_;
  double skipped_restart_count_ = 0;
  int consecutive_failures_ = 0;
  Seconds last_failure_;
  std::string cause_;  ///< of the last failure
  std::optional<JobOutcome> outcome_;
  Timer step_timer_{get_world().get_clock()};
};

}  // namespace faultline::pipeline
