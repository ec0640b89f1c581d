#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "models/hadoop/mapreduce/ids.hpp"
#include "models/hadoop/yarn/config.hpp"
#include "sim/kernel/actor.hpp"
#include "sim/world/world.hpp"

namespace faultline::yarn {

/// One process of a NodeManager.
struct NodeManagerAddress {
  NodeId node;
  int incarnation;
};

/// An application master's calls to start and stop containers (ContainerLauncherImpl and NMProxy). A call to
/// a NodeManager that does not answer is retried, and occupies a thread of a small pool until it ends.
class ContainerLauncher {
 public:
  /// Called from a timer. `is_successful` if the addressed process has answered.
  using EndCallback = std::function<void(mapreduce::AttemptId, bool is_successful)>;

  ContainerLauncher(World& world, const Config& config, const Actor& master, EndCallback on_end);

  /// Returns true if the call succeeds immediately. Otherwise `on_end` follows.
  bool call_node_manager(mapreduce::AttemptId attempt, NodeManagerAddress address);
  bool has_call(mapreduce::AttemptId attempt) const { return calls_.contains(attempt); }
  bool is_idle() const { return calls_.empty(); }
  void handle_node_change(NodeId host);

 private:
  struct Call {
    NodeManagerAddress address;
    Timer timer;
    int retry_count = 0;
    bool is_waiting = false;  ///< for a connection or a response, or for the master to resume
  };

  bool has_restarted(NodeManagerAddress address) const;
  ConnectionResult probe_node_manager(NodeManagerAddress address) const;
  bool has_free_thread() const { return calls_.size() - queue_.size() < thread_count_; }
  void start_queued_calls();
  void try_call(mapreduce::AttemptId attempt);
  void retry_call(mapreduce::AttemptId attempt);
  void end_call(mapreduce::AttemptId attempt, bool is_successful);

  World& world_;
  const Config& config_;
  const Actor& master_;
  EndCallback on_end_;
  std::size_t thread_count_;
  std::set<NodeId> called_nodes_;
  std::map<mapreduce::AttemptId, Call> calls_;
  std::deque<mapreduce::AttemptId> queue_;  ///< the calls that wait for a thread
};

}  // namespace faultline::yarn
