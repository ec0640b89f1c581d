#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

#include "sim/world/world.hpp"

namespace faultline {

/// One registration with a master. A process that restarts, or returns after it expired, gets a new id.
enum class WorkerId : std::int32_t {};

/// A master's view of worker liveness. Heartbeats without payload are not simulated: when they stop, the
/// engine's rule gives the detection time.
///
/// A restarted worker joins under a new id while the old id waits for its deadline. A DataNode keeps its id
/// until it expires. A master that is down or frozen expires no workers; when it recovers, workers that are
/// still missing get a new deadline. Only `get_deadline` and `get_next_heartbeat` are called synchronously
/// during fault injection.
class FailureDetector {
 public:
  struct Callbacks {
    /// Returns when the master expires `worker`, whose heartbeats stop now and whose connections give
    /// `result`. Called again if `result` changes; the earlier deadline applies.
    std::function<Seconds(WorkerId worker, ConnectionResult result)> get_deadline;
    std::function<void(WorkerId)> on_joined;
    std::function<void(WorkerId)> on_lost;
    /// Contact is restored between the master and a worker that has not expired.
    std::function<void(WorkerId)> on_resumed{};
    /// The time of the next heartbeat of a worker that is reachable again. Unset: immediately.
    std::function<Seconds(WorkerId)> get_next_heartbeat{};
    /// The rules behind `get_deadline`, for reports. `refusal_rule`, if set, applies to refused connections.
    Rule silence_rule{};
    std::optional<Rule> refusal_rule{};
  };

  /// Monitors workers from the master's host, or DataNodes from the store's, unless `monitor_host` is set.
  FailureDetector(World& world, ProcessRole role, Callbacks callbacks,
                  std::optional<NodeId> monitor_host = {});
  /// Registers all live nodes, calling `on_joined`. Nodes that are already down are replaced by spares.
  void start();

  NodeId get_node(WorkerId worker) const { return get_registration(worker).node; }
  bool is_registered(WorkerId worker) const { return get_registration(worker).registered; }
  /// Whether a message between the master and this incarnation of `worker` would arrive now. For message
  /// delivery only, never for a master's decisions.
  bool is_in_contact(WorkerId worker) const;

  /// The master acts on a report about `worker` before its deadline, which counts as detecting the fault.
  void suspect_worker(WorkerId worker, Rule rule);
  /// Declares `worker` lost now, calling `on_lost`.
  void expire_worker(WorkerId worker, Rule rule);

 private:
  struct Registration {
    NodeId node;
    int incarnation;
    Timer expiry_timer;
    Timer resume_timer;
    bool registered = true;
    std::optional<ConnectionResult> result{};  ///< set while the master's deadline runs
    std::optional<Seconds> fault_time{};       ///< when the worker's own fault was injected
    bool interrupted = false;
    bool detected = false;
  };

  Registration& get_registration(WorkerId worker) { return registrations_[to_index(worker)]; }
  const Registration& get_registration(WorkerId worker) const { return registrations_[to_index(worker)]; }
  bool is_master_responsive() const { return hosts_.is_responsive(master_); }
  bool can_reach(NodeId node) const {
    return hosts_.probe_endpoint(master_, {node, role_}) == ConnectionResult::accepted;
  }
  bool is_known_lost(NodeId node) const;
  ConnectionResult probe_worker(const Registration& registration) const;
  void handle_host_change(NodeId host);
  void update_liveness(NodeId node);
  void update_liveness(WorkerId worker);
  void resume_worker(WorkerId worker);
  void try_register_node(NodeId node);
  void register_node(NodeId node);

  World& world_;
  Hosts& hosts_ = world_.get_hosts();
  ProcessRole role_;
  NodeId master_;
  Callbacks callbacks_;
  std::deque<Registration> registrations_;
  IdVector<NodeId, std::vector<WorkerId>> registered_;
  std::vector<NodeId> pending_nodes_;
  Timer registration_timer_{world_.get_clock()};
  Hosts::Subscription subscription_;
};

}  // namespace faultline
