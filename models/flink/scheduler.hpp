#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/flink/checkpointer.hpp"
#include "models/flink/leader_election.hpp"
#include "models/flink/restart_strategy.hpp"
#include "models/pipeline/job_master.hpp"

namespace faultline::flink {

/// State that outlives a job's submission.
struct ClusterContext {
  const Config& config;
  const LeaderElection& leadership;
  streaming::StreamRuntime* stream_runtime;  ///< null unless the workload is a stream
};

/// Common to Flink's schedulers: checkpoints, the restart strategy and JobManager failover.
class SchedulerBase : public pipeline::JobMaster {
 public:
  SchedulerBase(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow,
                const ClusterContext& context);
  ~SchedulerBase() override;

 protected:
  /// A pending cancellation of tasks.
  struct Cancellation {
    std::vector<WorkerId> unreachable;  ///< workers that have not acknowledged it
    Seconds deadline;
  };

  /// Acquires slots and deploys the tasks that are due.
  virtual void schedule_tasks(const Checkpointer::Events& events) = 0;
  /// Cancels `region`, or all regions if it is unset, to restart no earlier than `time`.
  virtual void restart_tasks(std::optional<pipeline::RegionId> region, Seconds time) = 0;

  /// Whether it will act on the next completed checkpoint.
  virtual bool is_awaiting_checkpoint() const { return false; }

  const Config& get_config() const { return config_; }
  const LeaderElection& get_leadership() const { return leadership_; }
  Checkpointer& get_checkpointer() { return checkpointer_; }
  /// The time from the job's admission to its first deployment.
  Seconds get_start_up_time() const;
  void create_stateful_execution();
  /// Restarts or fails the job, according to the restart strategy.
  void handle_failure(pipeline::Failure failure);
  void fail_job(std::string cause);
  Cancellation make_cancellation(std::vector<WorkerId> unreachable) const;
  bool poll_cancellation(Cancellation& cancellation);

 private:
  void advance_job() final;
  void master_lost(bool state_lost) final;
  Stall describe_progress() const final;
  void count_skipped_restarts(const pipeline::RestartLoop::Restart& restart) final {
    restart_strategy_.count_skipped_restarts(restart, 1);
  }
  Seconds get_min_loop_duration() const final { return restart_strategy_.get_rate_window(); }
  /// Counts one failure for each deployed region of `groups`, unless an earlier one has cancelled it.
  void fail_groups(std::span<const pipeline::OperatorGroupId> groups, pipeline::Failure failure);
  void check_sink_timeouts();

  const Config& config_;
  const LeaderElection& leadership_;
  streaming::StreamRuntime* stream_runtime_;
  /// True for the first submission of a stream, until its first execution is created.
  bool has_initial_checkpoint_;
  RestartStrategy restart_strategy_;
  StateStore store_;
  Checkpointer checkpointer_;
};

}  // namespace faultline::flink
