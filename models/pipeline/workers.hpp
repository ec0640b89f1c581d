#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "models/dataflow/split_assignment.hpp"
#include "models/pipeline/rules.hpp"
#include "models/pipeline/slot_pool.hpp"
#include "models/runtime/failure_detector.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::pipeline {

class SlotLease;

/// The worker process that runs the operators in its slots: an OLAP worker, a TaskManager or MPI ranks.
class OperatorWorker final : public Actor {
 public:
  OperatorWorker(World& world, NodeId node) : Actor(world, node) {}
  void notify_leases() const;

  std::vector<std::pair<SlotLease*, SlotId>> allocations;
  std::optional<ConnectionResult> last_result;  ///< set while the master cannot reach it

 private:
  void handle_host_change(const HostState& /*before*/) override { notify_leases(); }
};

/// The registered workers, their slots and the leases on them. A worker's events go only to its leases.
class WorkerRegistry {
 public:
  /// `on_slot_freed` is called whenever a slot becomes free.
  WorkerRegistry(World& world, const Rules& rules, Callback on_slot_freed);
  void start() { detector_.start(); }

  const SlotPool& get_pool() const { return pool_; }
  NodeId get_node(WorkerId worker) const { return detector_.get_node(worker); }
  void suspect_worker(WorkerId worker) { detector_.suspect_worker(worker, {"a connection to it failed"}); }
  bool is_registered(WorkerId worker) const { return detector_.is_registered(worker); }
  /// Blocks new allocations on `node` without expiring its workers.
  void set_blocked(NodeId node, bool blocked);
  /// The nodes that were declared lost and have not rejoined; empty unless Rules::excludes_lost_nodes.
  const std::vector<NodeId>& get_excluded_nodes() const { return excluded_nodes_; }

  // Actual state, for the worker side and for message delivery.
  bool is_reachable(WorkerId worker) const { return detector_.is_in_contact(worker); }
  bool is_alive(WorkerId worker) const { return processes_[to_index(worker)].is_alive(); }
  /// Whether a call from the master would be refused: the host responds, but the process is dead.
  bool is_refusing(WorkerId worker) const;

 private:
  friend SlotLease;

  OperatorWorker& get_process(WorkerId worker) { return processes_[to_index(worker)]; }
  void handle_registration(WorkerId worker);
  void handle_worker_loss(WorkerId worker);

  World& world_;
  const Rules& rules_;
  Callback on_slot_freed_;
  std::vector<NodeId> excluded_nodes_;
  std::set<NodeId> blocked_nodes_;
  SlotPool pool_;
  std::deque<OperatorWorker> processes_;
  FailureDetector detector_;
  Hosts::Subscription subscription_;
};

/// One job's slots. A slot is vacant until it is filled, and again once it is released or its worker is lost.
class SlotLease {
 public:
  struct Callbacks {
    std::function<void(SlotId)> on_loss;
    /// The state or reachability of the slot's host has changed. May be called during fault injection.
    std::function<void(SlotId)> on_change;
  };

  SlotLease(WorkerRegistry& workers, std::optional<int> max_nodes, Callbacks callbacks)
      : workers_(workers), max_nodes_(max_nodes), callbacks_(std::move(callbacks)) {}
  SlotLease(const SlotLease&) = delete;
  SlotLease& operator=(const SlotLease&) = delete;
  ~SlotLease() { clear(); }

  std::optional<WorkerId> operator[](SlotId slot) const { return slots_[slot]; }
  /// Includes vacant slots.
  int size() const { return static_cast<int>(slots_.size()); }
  int count_held_slots() const { return held_count_; }
  /// The number of additional slots that it could acquire now.
  int count_available_slots() const { return workers_.pool_.count_available_slots(get_worker_limit()); }
  /// The node of each slot. No slot may be vacant.
  IdVector<SlotId, NodeId> get_nodes() const;

  /// Fills as many `vacant` slots as possible, in order, each on a `preferred` node if possible.
  void fill_slots(std::span<const SlotId> vacant, std::span<const std::vector<NodeId>> preferred = {});
  /// Acquires slots until it holds `count` or none are free, and renumbers them without vacancies.
  void acquire_slots(int count, std::span<const std::vector<NodeId>> preferred = {});
  /// Adds vacant slots until size() is at least `count`.
  void reserve_slots(int count) { slots_.resize(std::max(count, size())); }
  void release_slot(SlotId slot);
  void clear();

 private:
  friend OperatorWorker;
  friend WorkerRegistry;
  std::optional<SlotPool::WorkerLimit> get_worker_limit() const;
  void occupy_slot(SlotId slot, WorkerId worker);
  WorkerId vacate_slot(SlotId slot);

  WorkerRegistry& workers_;
  std::optional<int> max_nodes_;
  Callbacks callbacks_;
  IdVector<SlotId, std::optional<WorkerId>> slots_;
  int held_count_ = 0;
};

}  // namespace faultline::pipeline
