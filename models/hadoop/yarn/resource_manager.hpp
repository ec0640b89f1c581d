#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "models/hadoop/mapreduce/master.hpp"
#include "models/hadoop/yarn/application_master.hpp"
#include "models/scheduling/job_scheduler.hpp"

namespace faultline::yarn {

/// A job and the current attempt of its application master.
struct Application : mapreduce::Submission {
  std::unique_ptr<ApplicationMaster> master{};
  std::optional<WorkerId> container{};  ///< of the master, if it has one
  std::optional<Seconds> silent_since{};
  int failure_count = 0;
  SubmissionId submission{};

  bool needs_master() const { return !master && !result; }
};

/// YARN's master: monitors the NodeManagers, allocates their containers to jobs in scheduling order, and
/// starts each job's application master, restarting it on failure. Its host is fault-free, unless it is
/// `master`.
class ResourceManager final : public mapreduce::MasterBase<Application>,
                              private Allocator,
                              private mapreduce::TrackerTable::Owner {
 public:
  ResourceManager(World& world, FileSystem& file_system, Config config);

  HadoopJobId submit(mapreduce::JobSpec spec, EndCallback on_end) override;
  Stall describe_stall(HadoopJobId id) const override;

 private:
  enum class Demand : std::uint8_t { containers };
  /// The attempt id under which a master's own container is assigned.
  static constexpr AttemptId master_attempt{-1};

  mapreduce::TrackerTable& get_nodes() override { return nodes_; }
  bool is_reachable(NodeId caller) const override { return is_reachable_from(caller); }
  void set_demand(HadoopJobId id, bool has_demand) override {
    scheduler_.set_demand(submissions.at(id).submission, Demand::containers, has_demand);
  }
  void schedule_allocation() override;
  void allocate_containers();
  bool offer_node(WorkerId worker);

  // Nodes.
  Seconds get_heartbeat_interval(int /*usable_nodes*/) const override { return config_.node_heartbeat; }
  bool needs_slot(Slot slot) override;
  void handle_heartbeat(WorkerId worker) override;
  void handle_health_change(NodeId node) override;
  void update_health(WorkerId worker);
  void handle_join(WorkerId worker, bool is_new_process) override;
  void handle_reconnect(WorkerId worker) override;
  void handle_loss(WorkerId worker) override;
  void evict_containers(WorkerId worker);
  void handle_node_change(NodeId host, const HostState& before);
  void handle_crash() override;

  // Applications.
  bool can_start_master() const;
  void start_masters_off_cluster();
  void start_master(HadoopJobId id, NodeId host, std::optional<WorkerId> container);
  void monitor_master(HadoopJobId id);
  void restart_master(HadoopJobId id, bool is_failure);
  void stop_attempts(HadoopJobId id, WorkOutcome outcome) override;
  Application take_submission(HadoopJobId id) override;

  World& world_;
  FileSystem& file_system_;
  Config config_;
  int masters_in_containers_ = 0;
  JobScheduler<HadoopJobId, Demand> scheduler_;
  mapreduce::TrackerTable nodes_;  ///< a container is a map slot
  Seconds master_scan_phase_;
  Timer allocation_timer_{world_.get_clock()};
  TimerGroup timers_{world_.get_clock()};
  Hosts::Subscription subscription_;
};

}  // namespace faultline::yarn
