#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "models/storm/blacklist.hpp"
#include "models/storm/even_scheduler.hpp"
#include "models/storm/supervisors.hpp"
#include "models/storm/timers.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::storm {

/// Storm's master, with its default scheduler. Rounds in which nothing could change are not simulated.
class Nimbus final : private Actor {
 public:
  Nimbus(World& world, const Config& config, const Topology& topology, Supervisors& supervisors);

  void submit_topology();
  /// Call when a worker's heartbeats may have stopped.
  void schedule_round();
  /// Why unavailable executors are not reassigned to other workers.
  std::string describe_stall() const;

 private:
  /// A supervisor's ZooKeeper session state.
  struct SupervisorSession {
    std::optional<Seconds> unreachable_since;
    bool is_expected = false;
  };

  bool is_leader() const;
  bool is_present(NodeId node) const;
  void handle_crash() override;
  void handle_host_change(const HostState& before) override;
  void update_session(NodeId node);
  bool has_recovered();
  void run_round();
  void unassign_worker(const Worker& worker, SlotPool& slots);
  void expire_workers(SlotPool& slots);
  void update_blacklist(const SlotPool& slots);
  void mark_usable_nodes(SlotPool& slots);
  void rebalance_workers(SlotPool& slots);
  void assign_executors(SlotPool& slots);
  bool needs_round() const;

  World& world_;
  const Config& config_;
  const Topology& topology_;
  Supervisors& supervisors_;
  int slots_per_node_ = config_.count_slots();
  int target_workers_ =
      std::min(topology_.get_worker_count(), static_cast<int>(topology_.get_executors().size()));
  PeriodicSchedule rounds_ = make_schedule(world_, "rounds", config_.nimbus_monitor);
  IdVector<NodeId, SupervisorSession> sessions_;
  Blacklist blacklist_{config_};
  bool is_submitted_ = false;
  bool reassigned_ = false;     ///< the last round changed the assignment
  bool is_recovering_ = false;  ///< restarted, and waiting for the supervisors' reports
  std::optional<Seconds> recovery_start_;
  Timer round_timer_{world_.get_clock()};
  Timer failover_timer_{world_.get_clock()};
  Hosts::Subscription subscription_;
};

}  // namespace faultline::storm
