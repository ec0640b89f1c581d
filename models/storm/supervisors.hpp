#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "models/runtime/attempt_failure_monitor.hpp"
#include "models/storm/stale_routes.hpp"
#include "models/storm/timers.hpp"
#include "models/storm/topology.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::storm {

/// A slot's assignment and the process that runs it.
struct Worker final : Actor {
  Worker(World& world, NodeId host)
      : Actor(world, host), timer(world.get_clock()), failure_timer(world.get_clock()) {}

  enum class State : std::uint8_t {
    down,
    launching,
    connecting,  ///< waiting until all its peers listen
    active,
  };

  // State visible to Nimbus.
  NodeId node = get_node();
  std::vector<ExecutorId> executors;
  Seconds assigned;
  std::optional<Seconds> unreachable_since;  ///< set while its heartbeats do not reach Nimbus
  /// Until this time its supervisor repeats its last heartbeat to Nimbus.
  Seconds reported_until = -Seconds::make_unlimited();

  int id = 0;
  Seconds discovery_time;  ///< when its peers learn the assignment
  Timer timer;
  Timer failure_timer;
  State state = State::down;
  int process_id = 0;
  std::optional<Seconds> exit_time;
  bool kill_requested = false;
  bool has_missed_failure = false;  ///< a task failure was due while it was frozen
  bool connected = false;           ///< its peers have connections to it or to its previous process
  std::optional<StalledConnection> stalled_connection;
  /// When the last heartbeat of a frozen process, or of one that died with its host, times out in the
  /// supervisor.
  std::optional<Seconds> heartbeat_expiry;
};

/// The supervisors of all nodes. They launch their assigned workers, and relaunch one that exits or stops
/// sending heartbeats, independently of Nimbus.
class Supervisors {
 public:
  struct Callbacks {
    /// Called when executors or hosts have changed.
    std::function<void(const ExecutorStatuses&)> on_change;
    /// Returns the lowest stream position that may still be emitted.
    std::function<Fraction()> get_low_watermark;
    StaleRoutes::GetBufferedShare get_buffered_share;
  };

  Supervisors(World& world, const Config& config, const Topology& topology, Callbacks callbacks);

  const std::list<Worker>& get_workers() const { return workers_; }
  /// The send time of the last heartbeat before `time`.
  Seconds get_last_heartbeat(Seconds time) const { return heartbeats_.get_last_tick(time); }
  /// Why an executor is unavailable; empty unless the cause is a task error or a network partition.
  std::optional<std::string> describe_stall() const;
  /// A suffix for a stall cause if workers share nodes although the cluster has more nodes.
  std::string describe_colocation() const;

  // Called by Nimbus.
  void assign_worker(NodeId node, std::vector<ExecutorId> executors);
  void unassign_worker(const Worker& worker);
  /// Records the detection of a fault of `node`, once per value of `since`.
  void record_detection(NodeId node, Seconds since, Rule rule);

 private:
  void schedule_sync() {
    if (!sync_timer_.is_set()) sync_timer_.schedule_after(0_s, [this] { sync_workers(); });
  }
  /// When the last running worker learns an assignment that Nimbus makes now.
  Seconds find_discovery_time() const;
  void sync_workers();
  void sync_worker(Worker& worker);
  void update_reporting(Worker& worker);
  /// Returns the time of the next required update.
  Seconds update_connections();
  void monitor_heartbeat(Worker& worker);
  void relaunch_worker(Worker& worker);
  void launch_worker(Worker& worker);
  void handle_exit(Worker& worker);
  /// Draws failures of the worker's tasks for the active fault occurrences from `first` on.
  void draw_failures(Worker& worker, OccurrenceId first);
  void schedule_failure(Worker& worker, Seconds time, FaultKind kind);
  IdVector<NodeId, bool> find_partitioned_nodes() const;
  ExecutorStatuses collect_statuses() const;

  World& world_;
  const Config& config_;
  const Topology& topology_;
  Callbacks callbacks_;
  PeriodicSchedule heartbeats_ = make_schedule(world_, "heartbeats", config_.worker_heartbeat);
  PeriodicSchedule checks_ = make_schedule(world_, "checks", config_.supervisor_monitor);
  PeriodicSchedule refreshes_ = make_schedule(world_, "refreshes", config_.refresh_poll);
  std::list<Worker> workers_;
  StaleRoutes stale_routes_{world_, config_, callbacks_.get_buffered_share};
  ExecutorStatuses statuses_;
  IdVector<NodeId, std::optional<Seconds>> detected_;
  int last_id_ = 0;
  bool has_started_ = false;
  RetryLoopGuard loop_guard_ = default_loop_guard;
  Seconds backoff_until_;
  bool exited_on_error_ = false;  ///< the most recent process exit was caused by a task error
  Timer sync_timer_{world_.get_clock()};
  Timer refresh_timer_{world_.get_clock()};
  Hosts::Subscription subscription_;
  AttemptFailureMonitor failure_monitor_{world_, {}};
};

}  // namespace faultline::storm
