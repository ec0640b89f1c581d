#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "models/spark/exclusion.hpp"
#include "models/spark/pending_tasks.hpp"
#include "models/spark/speculation_candidates.hpp"
#include "models/spark/speculator.hpp"

namespace faultline::spark {

/// Tracks the tasks of one stage attempt and selects the next to launch, like Spark's class of this name.
class TaskSetManager {
 public:
  struct Selection {
    int task;
    bool speculative;
  };

  /// `tasks` are the indexes of the stage's tasks to run.
  TaskSetManager(const Config& config, PendingTasks pending, int stage_tasks, std::span<const int> tasks);

  bool is_finished() const { return unfinished_count_ == 0; }
  /// A zombie launches no more tasks, but its running tasks continue.
  bool is_zombie() const { return zombie_; }
  void mark_zombie() { zombie_ = true; }
  bool needs_slots() const { return !zombie_ && (pending_.size() > 0 || !speculatable_.empty()); }
  PendingTasks& get_pending_tasks() { return pending_; }
  StageExclusions& get_exclusions() { return exclusions_; }
  bool is_excluded(int task, ExecutorLocation location) const {
    return exclusions_.is_excluded(location) || exclusions_.is_excluded(task, location);
  }

  std::optional<Selection> select_task(ExecutorLocation location, Locality limit);
  void record_launch(AttemptId attempt, int task, NodeId node, Seconds now);
  /// Removes `attempt`. Requeues `task`, unless it has finished or has another attempt.
  void record_end(AttemptId attempt, int task);
  /// Call before record_end(). Returns the task's other attempts.
  std::vector<AttemptId> record_success(AttemptId attempt, int task, Seconds now, Fraction input_share);
  /// Returns the task's failure count.
  int record_error(int task) { return ++tasks_[task].error_count; }
  /// Called when any attempt of the stage has finished `task`.
  void mark_finished(int task);
  /// Called when the output of the finished `task` is lost.
  void requeue_task(int task);

  /// A heartbeat reports that `attempt` has read `read_share` of the stage's records.
  void record_heartbeat(AttemptId attempt, int task, Seconds now, Fraction read_share);
  /// The time at which the next task becomes speculatable; unlimited if none will.
  Seconds get_speculation_time() const;
  void mark_speculatable(Seconds now);

 private:
  struct Attempt {
    AttemptId id;
    Seconds launch_time;
    double read_rate = 0;  ///< in shares of the stage's records per second, as last reported
  };
  struct Task {
    bool is_required = false;
    bool finished = false;
    int error_count = 0;
    std::vector<Attempt> attempts{};
    std::vector<NodeId> tried_nodes{};
  };

  void add_candidate(const Attempt& attempt, int task);
  std::optional<SpeculationCandidates::Deadline> find_first_deadline() const;

  const Config& config_;
  PendingTasks pending_;
  StageExclusions exclusions_;
  Speculator speculator_;
  std::vector<Task> tasks_;
  int task_count_;
  int unfinished_count_ = task_count_;
  bool zombie_ = false;
  SpeculationCandidates candidates_;  ///< the only attempt of each task that is not yet speculatable
  std::set<int> speculatable_;
};

}  // namespace faultline::spark
