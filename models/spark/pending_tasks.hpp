#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/scenario/cluster.hpp"

namespace faultline::spark {

/// A task's locality level relative to its input.
enum class Locality : std::uint8_t { node, rack, any };

/// The pending tasks of a stage attempt and their allowed locality level. Implements delay scheduling: each
/// locality wait allows the next level, and a round with no rejected slot resets the wait.
class PendingTasks {
 public:
  using Filter = std::function<bool(int task)>;
  /// The preferred nodes of each task of the stage. Empty if no task has any.
  using Preferences = std::vector<std::vector<NodeId>>;

  PendingTasks(const Cluster& cluster, int stage_tasks, Preferences preferences, Seconds wait, Seconds now);

  int size() const { return size_; }
  /// Inserts `task` ahead of all pending tasks.
  void push(int task);
  void erase(int task);
  std::optional<int> peek_task();
  /// Takes the task with the best locality, up to `limit`.
  std::optional<int> take_task(NodeId node, Locality limit, const Filter& filter);

  /// The best locality level that any task can have.
  Locality get_best_locality() const { return preferences_.empty() ? Locality::any : Locality::node; }
  Locality get_allowed_locality(Seconds now);
  /// Ends a round of offers. `rejected` is whether a free slot was rejected for locality.
  void end_round(bool rejected, Seconds now);
  /// The time at which the next level is allowed; unlimited if all are.
  Seconds get_next_level_time() const {
    return level_ == Locality::any ? Seconds::make_unlimited() : level_start_ + locality_wait_;
  }

 private:
  /// The next task is last. Tasks that are no longer pending are removed lazily.
  using Stack = std::vector<int>;

  std::optional<int> pop_task(Stack& stack, Locality level, const Filter& filter);

  const Cluster& cluster_;
  Preferences preferences_;
  Seconds locality_wait_;
  std::vector<bool> is_pending_;
  int size_ = 0;
  Stack all_;
  std::unordered_map<NodeId, Stack> by_node_;
  std::unordered_map<RackId, Stack> by_rack_;
  Locality level_ = get_best_locality();
  Seconds level_start_;
  std::optional<Locality> best_launched_;  ///< in this round
  bool rejected_ = false;
};

}  // namespace faultline::spark
