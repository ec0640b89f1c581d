#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "models/trino/config.hpp"
#include "sim/kernel/actor.hpp"
#include "sim/world/world.hpp"

namespace faultline::trino {

inline constexpr std::string_view no_worker_cause = "no worker was available to run a task";

/// The coordinator's record of one worker process, which decides whether that worker is listed as active.
class WorkerMonitor : public Actor {
 public:
  struct Context {
    World& world;
    const Config& config;
    PeriodicSchedule refreshes;  ///< when the coordinator rebuilds its list
    std::function<void(NodeId, bool listed)> on_change;
  };

  WorkerMonitor(const Context& context, NodeId node) : Actor(context.world, node), context_(context) {}

  bool is_listed() const { return is_listed_; }
  /// Call when the state of the worker or the coordinator changes.
  virtual void update_worker() = 0;

 protected:
  const Context& get_context() const { return context_; }
  Seconds now() const { return context_.world.now(); }
  /// The result of a request from the coordinator.
  ConnectionResult probe_worker() const {
    return context_.world.get_hosts().probe_endpoint(context_.world.cluster().get_master(), {get_node()});
  }
  void set_listed(bool is_listed);

 private:
  const Context& context_;
  bool is_listed_ = probe_worker() == ConnectionResult::accepted;
};

/// The coordinator's list of workers that may get new tasks. It is independent of task error timeouts: a
/// failed worker leaves the list within seconds.
class Discovery {
 public:
  using ChangeCallback = std::function<void(NodeId, bool listed)>;

  /// A new query's wait for an active worker (ClusterSizeMonitor).
  class WorkerWait {
   public:
    /// Calls `on_timeout`, which may destroy this object, if no worker is listed from now until the timeout.
    WorkerWait(const Discovery& discovery, Callback on_timeout);

   private:
    Timer timer_;
  };

  /// Calls `on_change` for every machine before returning.
  Discovery(World& world, const Config& config, const ChangeCallback& on_change);

  bool has_workers() const { return listed_count_ > 0; }

 private:
  int listed_count_ = 0;
  int change_count_ = 0;
  WorkerMonitor::Context context_;
  std::vector<std::unique_ptr<WorkerMonitor>> monitors_;
  Hosts::Subscription subscription_;
};

}  // namespace faultline::trino
