#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "sim/kernel/event_log.hpp"
#include "sim/scenario/cluster.hpp"
#include "sim/scenario/fault.hpp"

namespace faultline {

class Clock;

/// The two processes on a node. The master, the store and the client are the `worker` of their hosts.
enum class ProcessRole : std::uint8_t { worker, datanode };

struct Endpoint {
  NodeId host;
  ProcessRole role = ProcessRole::worker;
  auto operator<=>(const Endpoint&) const = default;
};

/// The result of opening a connection.
enum class ConnectionResult : std::uint8_t {
  accepted,
  refused,      ///< the host is up but the process is not; reported immediately
  frozen,       ///< the connection opens but the process never responds
  unreachable,  ///< the host is down or partitioned
};

/// The actual state of one host.
struct HostState {
  bool up = true;       ///< the machine is running
  bool running = true;  ///< its worker process exists
  bool frozen = false;
  bool standby = false;  ///< an idle spare: it runs no worker and accepts no new blocks
  bool permanently_lost = false;
  bool preemption_pending = false;  ///< a pre-emption notice has been issued

  /// Incremented when the worker process dies. Its memory and local results last for one incarnation.
  int incarnation = 0;
  int crash_count = 0;
  /// Incremented when the disk is wiped, which loses both stored blocks and local results.
  int disk_generation = 0;
  /// Incremented when the set of hosts that this host can reach changes.
  int partition_changes = 0;

  double cpu_factor = 1;
  double disk_factor = 1;
  double network_factor = 1;
  Fraction attempt_failure_probability = 0;  ///< for an attempt started on this host

  HostCondition condition = HostCondition::up;
  bool operator==(const HostState&) const = default;
};

/// Numbers the occurrences of `flaky` and `task-error` faults in the order in which they begin.
enum class OccurrenceId : std::int32_t {};

struct FaultOccurrence {
  OccurrenceId id{};
  Seconds start{};
  Seconds end{};
};

/// One fault applied to a set of hosts, from its injection until its repair.
struct ActiveFault {
  const HostFault* fault = nullptr;
  std::vector<NodeId> victims;
  std::vector<NodeId> peers;
  bool permanent = false;
  bool wipes_machine = false;    ///< the machine is removed, and replaced by a new one with an empty disk
  FaultOccurrence occurrence{};  ///< of a flaky fault
  Seconds applied_at{};          ///< set by Hosts
};

/// The actual state of every host. Processes on a host and the network may read it; a master may not, and
/// must use a FailureDetector or reports.
class Hosts {
  static constexpr NodeId all_hosts{-1};
  /// The observed host and the subscription's sequence number.
  using ObserverKey = std::pair<NodeId, std::uint64_t>;

 public:
  using Observer = std::function<void(NodeId host, const HostState& before)>;
  using FaultHandle = std::list<ActiveFault>::iterator;

  /// Keeps an observer subscribed to `host` until destroyed. Observers run in subscription order.
  class Subscription {
   public:
    Subscription(Hosts& hosts, Observer observer, NodeId host = all_hosts);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription() { hosts_.observers_.erase(key_); }

   private:
    Hosts& hosts_;
    ObserverKey key_;
  };

  Hosts(const Cluster& cluster, const Clock& clock, EventLog& event_log);

  const HostState& operator[](NodeId host) const { return states_[host]; }
  bool has_partition() const { return !partitions_.empty(); }
  /// Whether no partition separates `a` and `b`.
  bool is_connected(NodeId a, NodeId b) const;
  /// Whether no partition separates any two of `hosts`.
  bool are_all_connected(std::span<const NodeId> hosts) const;
  ConnectionResult probe_endpoint(NodeId from, Endpoint to) const;
  /// Whether the host's process is running and not frozen, regardless of partitions.
  bool is_responsive(NodeId host) const { return states_[host].running && !states_[host].frozen; }
  /// Whether `host` has a permanent partition or a more severe permanent fault.
  bool is_permanently_unavailable(NodeId host) const;
  /// The faults that are active on `host`, oldest first.
  std::span<const ActiveFault* const> get_active_faults(NodeId host) const { return faults_by_host_[host]; }
  /// Whether a fault has ever been applied to `host` itself.
  bool has_fault_history(NodeId host) const { return ever_faulted_[host]; }

  /// A master has declared `node` lost. If a spare is ready, it joins and `node` becomes a spare. Observers
  /// are notified before this returns.
  void declare_node_lost(NodeId node);
  /// Fails over to a standby master, which has neither the old master's faults nor its state.
  void replace_master();
  /// The machine that currently fills the slot of the original `node`; `node` itself if it was never
  /// replaced.
  NodeId get_replacement(NodeId node) const { return replacements_[node]; }

  // Interface for FaultInjector.
  FaultHandle apply_fault(ActiveFault active_fault);
  void repair_fault(FaultHandle active_fault);
  void notify_preemption(NodeId node);

 private:
  HostState derive_state(NodeId host) const;
  void publish_states(const std::vector<NodeId>& hosts, const std::function<void(HostState&)>& change = {});
  bool is_usable(NodeId node) const;
  void activate_spares();

  const Cluster& cluster_;
  const Clock& clock_;
  EventLog& event_log_;
  IdVector<NodeId, HostState> states_;
  IdVector<NodeId, std::vector<const ActiveFault*>> faults_by_host_;
  IdVector<NodeId, bool> ever_faulted_;
  IdVector<NodeId, bool> standby_;
  IdVector<NodeId, NodeId> replacements_;
  std::vector<NodeId> spares_;
  std::vector<NodeId> unreplaced_nodes_;
  std::list<ActiveFault> active_faults_;
  std::vector<const ActiveFault*> partitions_;
  std::map<ObserverKey, Observer> observers_;
  std::uint64_t subscription_count_ = 0;
};

}  // namespace faultline
