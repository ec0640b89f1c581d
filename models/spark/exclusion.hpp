#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "models/spark/executors.hpp"

namespace faultline::spark {

/// An executor and its node.
struct ExecutorLocation {
  ExecutorId executor;
  NodeId node;
  auto operator<=>(const ExecutorLocation&) const = default;
};

/// The executors and nodes excluded for one stage attempt (TaskSetExcludelist).
class StageExclusions {
 public:
  struct Failures {
    int count = 0;
    Seconds last_time;
  };
  /// By executor, and then by task.
  using History = std::map<ExecutorLocation, std::map<int, Failures>>;

  explicit StageExclusions(const Config& config) : config_(config) {}

  /// Returns whether this failure excludes the executor for the whole stage attempt.
  bool record_failure(int task, ExecutorLocation location, Seconds now);
  bool is_excluded(ExecutorLocation location) const {
    return executors_.contains(location.executor) || nodes_.contains(location.node);
  }
  bool is_excluded(int task, ExecutorLocation location) const;
  const History& get_history() const { return history_; }

 private:
  const Config& config_;
  History history_;
  std::map<std::pair<int, NodeId>, int> failures_on_node_;
  std::set<ExecutorId> executors_;
  std::map<NodeId, int> excluded_on_node_;
  std::set<NodeId> nodes_;
};

/// Temporary application-wide exclusions (HealthTracker). Failures count only once their stage has succeeded,
/// so that a bug in a task cannot exclude the whole cluster.
class HealthTracker {
 public:
  explicit HealthTracker(const Config& config) : config_(config) {}

  /// Returns the newly excluded executors.
  std::vector<ExecutorLocation> record_success(const StageExclusions::History& history, Seconds now);
  /// Returns whether this failure excludes the executor or its node.
  bool record_fetch_failure(ExecutorLocation source, Seconds now);
  bool is_excluded(ExecutorLocation location, Seconds now) const;

 private:
  const Config& config_;
  std::map<ExecutorId, std::vector<Seconds>> failures_;
  std::map<NodeId, std::map<ExecutorId, Seconds>> executors_until_;
  std::map<NodeId, Seconds> nodes_until_;
};

}  // namespace faultline::spark
