#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>

#include "models/hadoop/mapreduce/job_history.hpp"
#include "models/hadoop/mapreduce/master.hpp"
#include "models/hadoop/mapreduce/rules/faulty_trackers.hpp"
#include "models/hadoop/mapreduce/task_tracker.hpp"
#include "models/hadoop/mapreduce/tracker_table.hpp"

namespace faultline::mapreduce {

struct TrackedJob : Submission {
  std::optional<Seconds> last_scan{};               ///< for stragglers; reset when the job changes
  std::unique_ptr<LogStream> configuration_copy{};  ///< set while it delays the job's start
  std::shared_ptr<JobHistory> history{};
};

/// The Hadoop 1 master, with the TaskTrackers that report to it.
class JobTracker final : public MasterBase<TrackedJob>, private TrackerLink, private TrackerTable::Owner {
 public:
  JobTracker(World& world, FileSystem& file_system, Config config);

  HadoopJobId submit(JobSpec spec, EndCallback on_end) override;
  void cancel(HadoopJobId id) override;
  Stall describe_stall(HadoopJobId id) const override;

 private:
  RunningJob* find_job(HadoopJobId id);
  TaskTracker& get_worker(NodeId node) { return workers_[to_index(node)]; }

  // Jobs: job_tracker.cpp.
  void schedule_start(HadoopJobId id);
  void start_job(HadoopJobId id);
  void stop_attempts(HadoopJobId id, WorkOutcome outcome) override;
  void handle_job_changes();
  void revisit_jobs();
  void handle_job_change(HadoopJobId id, const JobInProgress& job);
  void schedule_straggler_scan(HadoopJobId id);
  void scan_for_stragglers(HadoopJobId id);
  Fraction get_reported_progress(AttemptRef attempt);
  void handle_crash() override;
  void handle_host_change(const HostState& before) override;
  void recover_jobs();

  // History: job_tracker_history.cpp.
  void copy_job_configuration(HadoopJobId id);
  void open_history(HadoopJobId id);
  void write_history(HadoopJobId id);
  bool is_stalled() const { return blocked_history_ != nullptr; }
  void end_stall(Seconds duration);

  // Heartbeats: job_tracker_heartbeats.cpp.
  void request_heartbeat(NodeId node, int ended_attempts) override;
  std::optional<Seconds> get_next_heartbeat(NodeId node, Seconds time) const override;
  Seconds get_stall_deadline() const override;
  void handle_missing_output(NodeId holder, OutputReport output) override {
    get_worker(holder).report_unreadable_output(output);
  }
  std::optional<WorkerId> find_connected_tracker(NodeId node) const;
  Seconds get_heartbeat_interval(int trackers) const override {
    return compute_heartbeat_interval(config_, trackers);
  }
  bool needs_slot(Slot slot) override { return queue_.needs_slot(slot); }
  void handle_health_change(NodeId node) override { request_heartbeat(node, 0); }
  void handle_heartbeat(WorkerId id) override;
  void apply_report(WorkerId id, Heartbeat report);
  bool update_health(WorkerId id);
  bool assign_attempts(WorkerId id);
  bool send_kills(WorkerId id);

  // Membership: job_tracker_membership.cpp.
  void handle_silence(WorkerId id, bool is_first) override;
  void expire_launch(WorkerId id, AttemptRef attempt);
  void handle_join(WorkerId id, bool is_new_process) override;
  void handle_reconnect(WorkerId id) override;
  void handle_loss(WorkerId id) override;
  void update_usability(NodeId node);
  void record_listing(NodeId node);
  void add_host_faults(const JobInProgress& job);
  void age_faults();
  void exclude_node(NodeId node);
  void read_exclude_file();
  void handle_notice(NodeId host, const HostState& before);

  World& world_;
  Config config_;
  TrackerContext context_;
  JobQueue queue_;
  std::deque<TaskTracker> workers_;  ///< by node
  TrackerTable trackers_;
  FaultyTrackers faulty_;
  std::set<NodeId> excluded_;
  std::set<WorkerId> pending_trackers_;  ///< after a restart: hold results, have not yet reported
  Seconds launch_scan_phase_;
  std::shared_ptr<JobHistory> blocked_history_;  ///< shared, because a stall outlasts a cancelled job
  Timer aging_timer_{world_.get_clock()};
  TimerGroup timers_{world_.get_clock()};
  Hosts::Subscription notices_;
};

}  // namespace faultline::mapreduce
