#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "models/hadoop/mapreduce/job_spec.hpp"
#include "sim/scenario/cluster.hpp"

namespace faultline::mapreduce {

/// The pending tasks of one type, in the order of JobInProgress.findNewMapTask.
class TaskQueue {
 public:
  /// Whether a retried task may run on the requesting tracker.
  using Filter = std::function<bool(int task)>;

  explicit TaskQueue(std::size_t count) : started_(count, false), unstarted_count_(count) {}
  void index_locations(std::span<const TaskSpec> tasks, const Cluster& cluster);

  bool empty() const { return unstarted_count_ == 0 && retries_.empty(); }
  std::size_t size() const { return unstarted_count_ + retries_.size(); }
  bool has_retries() const { return !retries_.empty(); }
  bool has_started_any() const { return unstarted_count_ < started_.size(); }
  bool has_started_all() const { return unstarted_count_ == 0; }
  void add_retry(int task, int failures) { retries_.emplace(-failures, task); }

  /// Takes a retry (any location, most failures first), else a node-local task, else a rack-local one.
  std::optional<int> take_local_task(NodeId node, RackId rack, const Filter& filter);
  /// Takes a retry, else the first unstarted task.
  std::optional<int> take_any_task(const Filter& filter);

 private:
  /// Task indexes in descending order. Started tasks are removed lazily.
  using Stack = std::vector<int>;

  std::optional<int> take_retry(const Filter& filter);
  template <class Location>
  std::optional<int> pop_task(std::unordered_map<Location, Stack>& stacks, Location location);
  int mark_started(std::size_t task);

  std::vector<bool> started_;
  std::size_t unstarted_count_;
  std::size_t first_unstarted_ = 0;
  std::set<std::pair<int, int>> retries_;
  std::unordered_map<NodeId, Stack> by_node_;
  std::unordered_map<RackId, Stack> by_rack_;
};

}  // namespace faultline::mapreduce
