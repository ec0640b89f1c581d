#pragma once

#include <map>

#include "models/hadoop/mapreduce/protocol.hpp"
#include "models/hadoop/mapreduce/task_attempt.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::mapreduce {

/// The state shared by all TaskTrackers.
struct TrackerContext {
  World& world;
  FileSystem& file_system;
  const JobConfig& config;
  TrackerLink& link;
};

/// The worker on one node, across restarts. It runs attempts and buffers their status for its next heartbeat.
/// On YARN it represents one job's containers on the node.
class TaskTracker final : public Actor {
 public:
  TaskTracker(const TrackerContext& context, NodeId node) : Actor(context.world, node), context_(context) {}

  const TrackerContext& get_context() const { return context_; }

  // The heartbeat and the commands in its response.
  Heartbeat build_heartbeat();
  void launch_attempt(const LaunchAction& launch) { attempts_.try_emplace(launch.id, *this, launch); }
  void commit_attempt(AttemptRef id) { attempts_.at(id).commit_output(); }
  void kill_attempt(AttemptRef id, WorkOutcome outcome);
  /// Kills all attempts of `job`.
  void purge_job(HadoopJobId job, WorkOutcome outcome);
  /// Drops all attempts and unsent reports.
  void reset();
  void handle_reconnect();

  /// Null if the attempt is not on this tracker.
  TaskAttempt* find_attempt(AttemptRef id);

  void handle_attempt_change();
  void report_failed_fetch(OutputReport output);
  void report_unreadable_output(OutputReport output);

 private:
  void handle_crash() override { reset(); }
  void handle_suspend() override { frozen_since_ = context_.world.now(); }
  void handle_resume() override;
  void handle_host_change(const HostState& before) override;

  const TrackerContext& context_;
  std::map<AttemptRef, TaskAttempt> attempts_;
  Heartbeat pending_;
  Seconds frozen_since_;
};

}  // namespace faultline::mapreduce
