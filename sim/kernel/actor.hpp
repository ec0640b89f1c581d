#pragma once

#include <optional>

#include "sim/kernel/kernel.hpp"

namespace faultline {

/// A master or worker process, bound to one host. It observes only that host.
///
/// The handlers run during fault injection, so they must defer to a timer whatever affects other processes.
class Actor {
 public:
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  NodeId get_node() const { return node_; }
  /// Whether the process has died since construction or the last acknowledge_crash().
  bool has_crashed() const { return get_host_state().incarnation != incarnation_; }
  bool is_alive() const { return !has_crashed() && get_host_state().running; }
  /// Whether the process is alive and not suspended.
  bool is_running() const { return is_alive() && !get_host_state().frozen; }
  /// Binds the actor to the host's current or next process. Returns whether it had crashed.
  bool acknowledge_crash();

  /// The result of a connection from this actor to `target`.
  ConnectionResult connect_to(Endpoint target) const {
    return kernel_.get_hosts().probe_endpoint(node_, target);
  }
  bool can_reach(Endpoint target) const { return connect_to(target) == ConnectionResult::accepted; }
  bool is_reachable_from(NodeId caller) const {
    return kernel_.get_hosts().probe_endpoint(caller, {node_}) == ConnectionResult::accepted;
  }

  /// Calls the handlers for a change of the host's state. An owner that must control the order of its actors'
  /// handlers calls this instead of subscribe_to_host().
  void dispatch_host_change(const HostState& before);
  /// From now on the handlers run for each change, after all observers that subscribed earlier.
  void subscribe_to_host();

 protected:
  Actor(Kernel& kernel, NodeId node)
      : kernel_(kernel), node_(node), incarnation_(get_host_state().incarnation) {}

  const HostState& get_host_state() const { return kernel_.get_hosts()[node_]; }

  /// The process has died and lost its memory.
  virtual void handle_crash() {}
  /// A new process has started. has_crashed() stays true until acknowledge_crash().
  virtual void handle_restart() {}
  virtual void handle_suspend() {}
  virtual void handle_resume() {}
  /// Called for every change, after the handlers above.
  virtual void handle_host_change(const HostState& /*before*/) {}

 private:
  Kernel& kernel_;
  NodeId node_;
  int incarnation_;
  std::optional<Hosts::Subscription> subscription_;
};

}  // namespace faultline
