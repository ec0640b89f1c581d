#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "models/hadoop/mapreduce/running_job.hpp"
#include "models/hadoop/mapreduce/task_tracker.hpp"
#include "models/hadoop/yarn/config.hpp"
#include "models/hadoop/yarn/container_launcher.hpp"

namespace faultline::yarn {

using mapreduce::AttemptId;
using mapreduce::HadoopJobId;
using mapreduce::PerSlot;
using mapreduce::Slot;

/// One application master's task containers and its connection to each. Tasks report to it directly, not
/// through their NodeManagers, and time out if their reports stop (TaskHeartbeatHandler).
class Containers final : private mapreduce::TrackerLink {
 public:
  struct Container {
    WorkerId worker;
    NodeId node;
    int incarnation;  ///< of the NodeManager that it was allocated on
    Timer timeout;
    Timer status_call;  ///< set while the task tries to reach the master
    std::optional<Seconds> launch_time{};
    std::optional<Fraction> last_progress{};  ///< set while unreachable from the master
  };
  struct Callbacks {
    /// Called from timers.
    std::function<void(mapreduce::Heartbeat)> on_report;
    std::function<void(AttemptId)> on_timeout;
    std::function<void(AttemptId)> on_launch_failure;
    std::function<void(AttemptId)> on_stopped;
    std::function<void(AttemptId, WorkerId)> on_release;
  };

  Containers(World& world, FileSystem& file_system, const Config& config, HadoopJobId id,
             mapreduce::RunningJob& job, const Actor& master, Callbacks callbacks);

  const std::map<AttemptId, Container>& get_all() const { return containers_; }
  /// The progress last reported to the master.
  Fraction get_progress(AttemptId attempt);
  int count_shuffling_reduces();

  void add(AttemptId attempt, WorkerId worker, NodeId node);
  /// Starts the attempts in the containers added since the last call.
  void launch_pending_attempts();
  void commit_attempt(AttemptId attempt) {
    get_tracker(containers_.at(attempt).node).commit_attempt({id_, attempt});
  }
  /// Requests another report from the node of `attempt`.
  void poll_attempt(AttemptId attempt) { request_heartbeat(containers_.at(attempt).node, 0); }
  /// Stops `attempt` if it is still running, and frees its container.
  void release_container(AttemptId attempt, WorkOutcome outcome);
  /// Also asks the NodeManager to stop the container. If that does not succeed immediately, returns false,
  /// and `on_stopped` follows.
  bool stop_container(AttemptId attempt, WorkOutcome outcome);
  bool has_pending_calls() const { return !launcher_.is_idle(); }
  void release_all_containers(WorkOutcome outcome);
  std::vector<AttemptId> get_attempts(NodeId node) const;
  void handle_node_change(NodeId host, const HostState& before);

 private:
  struct Node {
    Node(const mapreduce::TrackerContext& context, NodeId node) : tracker(context, node) {}
    mapreduce::TaskTracker tracker;
    std::set<AttemptId> attempts;
  };

  void request_heartbeat(NodeId node, int ended_attempts) override;
  std::optional<Seconds> get_next_heartbeat(NodeId node, Seconds time) const override;
  Seconds get_stall_deadline() const override { return compute_deadline(world_.now()); }
  void handle_missing_output(NodeId /*holder*/, mapreduce::OutputReport /*output*/) override {}

  mapreduce::TaskTracker& get_tracker(NodeId node) { return nodes_.at(node).tracker; }
  bool can_reach(NodeId node) const { return master_.is_running() && master_.can_reach({node}); }
  bool is_connected(const Container& container) const;
  Seconds compute_deadline(Seconds last_report) const;
  void start_attempt(AttemptId attempt);
  void handle_call_end(AttemptId attempt, bool is_successful);
  void update_timeout(AttemptId attempt);
  void send_status(AttemptId attempt, int failure_count);
  void deliver_reports();

  World& world_;
  const Config& config_;
  HadoopJobId id_;
  mapreduce::RunningJob& job_;
  const Actor& master_;
  Callbacks callbacks_;
  mapreduce::TrackerContext context_;
  ContainerLauncher launcher_{world_, config_, master_, std::bind_front(&Containers::handle_call_end, this)};
  Random phases_ = world_.get_random().derive_stream("application master", id_);
  PeriodicSchedule timeout_checks_{config_.timeout_check * phases_.draw_fraction(), config_.timeout_check};
  std::map<NodeId, Node> nodes_;
  std::map<AttemptId, Container> containers_;
  std::set<AttemptId> unlaunched_;
  std::set<NodeId> nodes_to_poll_;
  Timer report_timer_{world_.get_clock()};
};

}  // namespace faultline::yarn
