#pragma once

#include <optional>
#include <vector>

#include "models/hadoop/mapreduce/tracker_table.hpp"
#include "models/hadoop/yarn/containers.hpp"
#include "models/hadoop/yarn/rules.hpp"
#include "models/storage/log_stream.hpp"

namespace faultline::yarn {

/// The ResourceManager interface that an application master uses.
class Allocator {
 public:
  virtual mapreduce::TrackerTable& get_nodes() = 0;
  /// Whether the ResourceManager would serve a call from `caller`.
  virtual bool is_reachable(NodeId caller) const = 0;
  /// A job without demand is offered no containers.
  virtual void set_demand(HadoopJobId id, bool has_demand) = 0;
  /// Called when a container has been requested or freed.
  virtual void schedule_allocation() = 0;

 protected:
  ~Allocator() = default;
};

/// One attempt of a job's application master (MRAppMaster). Heartbeats that change nothing are not simulated.
class ApplicationMaster final : public Actor {
 public:
  /// `on_end` is called from a timer when the job ends, and may destroy the master.
  ApplicationMaster(World& world, FileSystem& file_system, const Config& config, Allocator& allocator,
                    HadoopJobId id, mapreduce::RunningJob& job, NodeId host, Callback on_end);

  bool needs_containers() const { return requests_.map + requests_.reduce > 0; }
  /// Handles a NodeManager heartbeat as CapacityScheduler does: any number of local containers, then one
  /// non-local container. Returns whether any was assigned.
  bool offer_node(WorkerId worker);
  void handle_unusable_node(WorkerId worker);
  void handle_node_change(NodeId host, const HostState& before);
  /// Stops all attempts.
  void stop(WorkOutcome outcome) { containers_.release_all_containers(outcome); }

  // Commands from the RunningJob.
  void kill_attempt(AttemptId attempt) { kill_queue_.push_back(attempt); }
  void poll_worker(WorkerId worker);

 private:
  void handle_timeout(AttemptId attempt);
  void handle_launch_failure(AttemptId attempt);
  void stop_attempt(AttemptId attempt, WorkOutcome outcome,
                    std::optional<mapreduce::FailureReason> failure = {});
  void handle_container_stop(AttemptId attempt);
  void close_history(int copy_count);
  void unregister_job();
  bool assign_container(std::optional<AttemptId> attempt, WorkerId worker);
  void apply_report(mapreduce::Heartbeat report);
  void handle_job_change();
  void schedule_heartbeat(Seconds after);
  void send_heartbeat();
  TaskCounts get_task_counts();
  bool preempt_reduces();
  void schedule_speculation(Seconds delay);
  bool speculate_task(Slot slot);

  World& world_;
  FileSystem& file_system_;
  const Config& config_;
  Allocator& allocator_;
  HadoopJobId id_;
  mapreduce::RunningJob& job_;
  mapreduce::JobInProgress& job_state_ = job_.get_job_state();
  mapreduce::TrackerTable& nodes_ = allocator_.get_nodes();
  Callback on_end_;
  Containers containers_;
  PeriodicSchedule heartbeats_{world_.now() + config_.master_start_overhead, config_.master_heartbeat};
  std::optional<LogStream> history_;  ///< the open history file, if the storage is HDFS
  PerSlot<int> requests_;
  PerSlot<int> stopping_;  ///< attempts that wait for their containers to be stopped
  PerSlot<TaskStatistics> stats_;
  std::vector<AttemptId> kill_queue_;
  std::optional<Seconds> starving_since_;
  bool started_ = false;
  bool closing_ = false;
  bool is_history_closed_ = false;
  ProcessTimer phase_timer_{world_, get_node()};
  Timer heartbeat_timer_{world_.get_clock()};
  Timer speculation_timer_{world_.get_clock()};
};

}  // namespace faultline::yarn
