#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "models/runtime/failure_detector.hpp"
#include "models/scheduling/resource_pool.hpp"
#include "models/shuffle/output_log.hpp"
#include "models/spark/config.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::spark {

enum class ExecutorId : std::int32_t {};
/// The version of the driver's map output registry. A task carries the epoch of its stage attempt.
enum class Epoch : std::int32_t {};

/// Whether an executor's loss counts as a failure of its running tasks.
enum class LossAttribution : std::uint8_t { none, tasks };

/// An executor's connection to a faulty shuffle server, which all its tasks share.
struct Connection {
  std::optional<Seconds> response_deadline{};  ///< the connection is closed from then on
  std::optional<Seconds> failure_time{};       ///< of the latest connection attempt, which may be pending
};

struct Executor final : Actor {
  Executor(World& world, WorkerId registration, NodeId host) : Actor(world, host), worker(registration) {}

  WorkerId worker;
  NodeId node = get_node();

  // The driver's state.
  bool registered = true;
  bool decommissioning = false;  ///< forgotten after removal, unless it is among the retained executors

  // The executor's own state.
  Epoch epoch{};
  /// By remote executor; with the shuffle service, by the first executor of the remote host.
  std::map<ExecutorId, Connection> connections;
  std::optional<Seconds> last_fetch_time;
};

/// All executors ever registered with the driver, their free slots, and the detection of their loss.
class Executors {
 public:
  struct Callbacks {
    Callback on_added;
    std::function<void(ExecutorId, LossAttribution)> on_removed;
    /// A standalone master reports the loss of the executor's host.
    std::function<void(ExecutorId)> on_host_lost;
    /// The executor is reachable again.
    std::function<void(ExecutorId)> on_resumed;
    std::function<void(ExecutorId)> on_decommission;
  };

  /// Calls an observer after each executor's removal, until destroyed. The observer must not subscribe or
  /// unsubscribe.
  class RemovalSubscription {
   public:
    RemovalSubscription(Executors& executors, Callback observer)
        : observers_(executors.removal_observers_),
          position_(observers_.insert(observers_.end(), std::move(observer))) {}
    RemovalSubscription(const RemovalSubscription&) = delete;
    RemovalSubscription& operator=(const RemovalSubscription&) = delete;
    ~RemovalSubscription() { observers_.erase(position_); }

   private:
    std::list<Callback>& observers_;
    std::list<Callback>::iterator position_;
  };

  Executors(World& world, const Config& config, Callbacks callbacks);
  void start() { detector_.start(); }

  Executor& operator[](ExecutorId id) { return executors_[to_index(id)]; }
  const Executor& operator[](ExecutorId id) const { return executors_[to_index(id)]; }
  /// All executors that have ever run on `node`.
  const std::vector<ExecutorId>& get_on_node(NodeId node) const { return by_node_[node]; }
  /// The executors that accept tasks.
  const std::set<ExecutorId>& get_usable() const { return usable_; }
  /// Ties between equally loaded executors are broken at random.
  const ResourcePool<ExecutorId>& get_slots() const { return slots_; }
  /// In order of removal.
  const std::vector<ExecutorId>& get_removed() const { return removed_; }
  bool has_free_slot(ExecutorId id) const { return slots_.get_free_amount(id) > 0; }
  bool has_free_slot() const { return slots_.get_total_free() > 0; }
  bool is_idle(ExecutorId id) const { return slots_[id].used == 0; }

  void change_free_slots(ExecutorId id, int delta) { slots_.update_usage(id, -delta, ranks_()); }
  /// A decommissioned executor exits and notifies the driver.
  void retire_executor(ExecutorId id);
  /// The cluster manager starts a replacement executor.
  void replace_executor(ExecutorId id);
  void suspect_executor(ExecutorId id) {
    detector_.suspect_worker((*this)[id].worker, {"a fetch from it failed", "spark.shuffle.io.maxRetries"});
  }

  /// The driver's answer to IsExecutorAlive.
  bool is_active(ExecutorId id) const { return usable_.contains(id); }

  // The actual state, for the executor side and for message delivery.
  bool is_connected(ExecutorId id) const;
  bool is_alive(ExecutorId id) const { return (*this)[id].registered && (*this)[id].is_alive(); }
  /// The process that serves shuffle files. Faults affect the shuffle service as they do a DataNode.
  ProcessRole get_server_role() const {
    return config_.shuffle_service ? ProcessRole::datanode : ProcessRole::worker;
  }

 private:
  struct Worker {
    std::vector<ExecutorId> executors{};
    std::optional<ConnectionResult> response{};
    Seconds master_deadline = Seconds::make_unlimited();  ///< host expiry by a standalone master
    bool have_executors_exited = false;                   ///< while the driver was frozen
  };

  void set_unusable(ExecutorId id);
  Seconds compute_deadline(WorkerId worker, ConnectionResult response);
  void add_executor(WorkerId worker);
  void remove_executor(ExecutorId id, LossAttribution attribution);
  void handle_join(WorkerId worker);
  void handle_loss(WorkerId worker);
  void handle_resume(WorkerId worker);
  void handle_driver_change(const HostState& before);
  void forward_notice(NodeId node);

  World& world_;
  const Config& config_;
  Callbacks callbacks_;
  ResourcePool<ExecutorId> slots_;
  Random ranks_ = world_.get_random().derive_stream("spark offers");
  std::deque<Executor> executors_;
  IdVector<WorkerId, Worker> workers_;
  IdVector<NodeId, std::vector<ExecutorId>> by_node_;
  std::set<ExecutorId> usable_;
  std::vector<ExecutorId> removed_;
  std::deque<ExecutorId> retained_decommissioned_;
  std::list<Callback> removal_observers_;
  Seconds driver_freeze_time_;
  TimerGroup timers_{world_.get_clock()};
  FailureDetector detector_;
  Hosts::Subscription subscription_;
};

}  // namespace faultline::spark
