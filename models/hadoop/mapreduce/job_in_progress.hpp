#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/hadoop/mapreduce/job_config.hpp"
#include "models/hadoop/mapreduce/job_spec.hpp"
#include "models/hadoop/mapreduce/rules/host_share.hpp"
#include "models/hadoop/mapreduce/rules/job_blacklist.hpp"
#include "models/hadoop/mapreduce/rules/skip_ranges.hpp"
#include "models/hadoop/mapreduce/task_queue.hpp"
#include "sim/kernel/event_log.hpp"

namespace faultline::mapreduce {

/// A tracker's request for tasks.
struct SlotOffer {
  WorkerId tracker;
  NodeId node;
  int tracker_count;  ///< usable trackers in the cluster
  int host_count;     ///< hosts of those trackers
};

/// The reason for an attempt's FAILED state.
enum class FailureReason : std::uint8_t {
  error,
  bad_record,
  storage,
  local_disk,
  timeout,
  shuffle,
  never_launched,
  output_lost
};

/// The kinds of attempt for which a job can request a slot.
enum class RequestType : std::uint8_t { job_cleanup, job_setup, map_cleanup, reduce_cleanup, map, reduce };
inline constexpr std::array request_types{RequestType::job_cleanup, RequestType::job_setup,
                                          RequestType::map_cleanup, RequestType::reduce_cleanup,
                                          RequestType::map,         RequestType::reduce};

constexpr RequestType to_cleanup_request(Slot slot) {
  return slot == Slot::map ? RequestType::map_cleanup : RequestType::reduce_cleanup;
}
constexpr std::array<RequestType, 4> get_request_types(Slot slot) {
  return {RequestType::job_cleanup, RequestType::job_setup, to_cleanup_request(slot),
          slot == Slot::map ? RequestType::map : RequestType::reduce};
}

/// Receives a job's events on behalf of the rest of the JobTracker.
class JobObserver {
 public:
  /// Requests a kill. JobInProgress::handle_kill() follows once the attempt has stopped.
  virtual void kill_attempt(AttemptId attempt) = 0;
  /// The commit-pending `attempt` may now be allowed to commit.
  virtual void handle_commit_release(AttemptId attempt) = 0;
  /// The finished `task` must run again.
  virtual void handle_result_loss(TaskId task) = 0;
  /// `task` has failed permanently, and the job continues without it.
  virtual void handle_task_drop(TaskId task) = 0;
  virtual void handle_blacklisting(NodeId host) = 0;
  virtual void increment_counter(Counter counter) = 0;

 protected:
  ~JobObserver() = default;
};

/// One job's state in the JobTracker or application master: selects the attempts to start and processes their
/// status reports.
class JobInProgress {
 public:
  enum class State : std::uint8_t { preparing, running, closing, ended };

  struct Attempt {
    enum class State : std::uint8_t { running, commit_pending, awaits_cleanup, cleaning, ended };
    TaskId task;
    WorkerId tracker;  ///< holds its slot; a task-cleanup attempt may run elsewhere
    NodeId node;       ///< where the task ran
    Slot slot;
    int ordinal;  ///< among the attempts of its task
    bool skips_bad_record;
    State state = State::running;
    std::optional<FailureReason> failure{};  ///< during cleanup: FAILED if set, else KILLED
    bool kill_requested = false;

    bool holds_slot() const { return state != State::awaits_cleanup && state != State::ended; }
  };

  JobInProgress(const JobConfig& config, const Cluster& cluster, const JobSpec& spec, JobObserver& observer);

  /// `callback` runs in each call that may change the job's state, requests or unfinished tasks.
  void set_change_callback(std::function<void()> callback) { on_change_ = std::move(callback); }

  State get_state() const { return state_; }
  /// Set once the job has failed.
  const std::optional<std::string>& get_failure() const { return failure_; }
  const IdVector<AttemptId, Attempt>& get_attempts() const { return attempts_; }
  const JobBlacklist& get_blacklist() const { return blacklist_; }
  /// The attempt whose result is the task's output.
  std::optional<AttemptId> get_successful_attempt(TaskId id) const { return get_task(id).successful_attempt; }

  // Scheduling: job_scheduling.cpp.
  int count_tasks(Slot slot) const { return static_cast<int>(get_task_set(slot).tasks.size()); }
  int count_pending_tasks(Slot slot) const { return static_cast<int>(get_task_set(slot).queue.size()); }
  bool has_retries(Slot slot) const { return get_task_set(slot).queue.has_retries(); }
  int count_active_attempts(Slot slot) const { return get_task_set(slot).attempt_count; }
  int count_finished_tasks(Slot slot) const { return get_task_set(slot).finished_count; }
  bool is_past_slow_start() const;
  /// The tasks that count towards the cluster load; 0 for reduces before slow start.
  int count_unfinished_tasks(Slot slot) const;
  bool has_request(RequestType request) const;
  /// Whether a tracker with a free `slot` might be assigned an attempt.
  bool needs_slot(Slot slot) const;
  std::optional<AttemptId> obtain_job_cleanup(const SlotOffer& offer, Slot slot);
  std::optional<AttemptId> obtain_task_cleanup(const SlotOffer& offer, Slot slot);
  std::optional<AttemptId> obtain_job_setup(const SlotOffer& offer, Slot slot);
  std::optional<AttemptId> obtain_local_map(const SlotOffer& offer);
  /// Launches any pending task, or else a speculative attempt.
  std::optional<AttemptId> obtain_task(const SlotOffer& offer, Slot slot);
  /// Stops counting `host`, which gets no more tasks, towards the job's host limit.
  void release_host(NodeId host) { hosts_.release_host(host); }
  /// In 0.20, permanently failed maps do not count towards slow start, and can make it unreachable.
  bool is_blocked_by_slow_start() const { return get_task_set(Slot::map).is_done() && !is_past_slow_start(); }
  bool can_speculate() const { return can_speculate(Slot::map) || can_speculate(Slot::reduce); }
  /// TaskInProgress.hasSpeculativeTask, for a job of this `age` and the reported `progress`.
  void find_stragglers(Seconds age, const std::function<Fraction(AttemptId)>& progress);
  bool can_speculate(Slot slot) const;
  bool can_speculate_task(TaskId id) const;
  /// Requests a speculative attempt of a task that an external speculator has selected.
  void add_straggler(TaskId id);
  int count_stragglers(Slot slot) const { return static_cast<int>(get_task_set(slot).stragglers.size()); }
  bool has_stragglers() const { return count_stragglers(Slot::map) + count_stragglers(Slot::reduce) > 0; }
  static constexpr Seconds speculation_lag = 60_s;

  // Status reports.
  /// Returns whether attempt `id` may commit.
  bool request_commit(AttemptId id);
  /// Returns whether the result is accepted: false for a duplicate or a task-cleanup attempt.
  bool complete_attempt(AttemptId id);
  void fail_attempt(AttemptId id, FailureReason failure);
  /// The attempt has stopped, but its task is not retried until a cleanup has ended: in Hadoop 1 a
  /// task-cleanup attempt, and on YARN that of its container, which handle_kill() reports.
  void await_cleanup(AttemptId id, std::optional<FailureReason> failure);
  void handle_kill(AttemptId id) { close_attempt(id, attempts_[id].failure); }
  /// Returns whether this report fails the map. See should_fail_map().
  bool report_fetch_failure(AttemptId map, int reduce_count);
  /// `is_started` returns whether the tracker had reported an attempt as running.
  void handle_tracker_loss(WorkerId tracker, const std::function<bool(AttemptId)>& is_started);
  /// Keeps only the finished tasks, as after a JobTracker restart.
  void drop_open_attempts();
  /// The trackers that store the output of finished maps.
  std::vector<WorkerId> get_output_trackers() const;
  void fail_job(std::string cause);

 private:
  struct Task {
    int failure_count = 0;
    int launch_count = 0;
    int fetch_reports = 0;
    bool is_failed = false;
    std::optional<AttemptId> successful_attempt;
    std::optional<AttemptId> committer;
    std::vector<AttemptId> active;
    std::vector<NodeId> failed_on;
    SkipRanges skipping;
  };
  struct TaskSet {
    explicit TaskSet(std::size_t count) : tasks(count), queue(count) {}
    std::vector<Task> tasks;
    TaskQueue queue;
    std::set<int> running;
    std::deque<int> stragglers;
    int attempt_count = 0;  ///< active attempts only
    int finished_count = 0;
    int failed_count = 0;

    bool is_done() const { return finished_count + failed_count == static_cast<int>(tasks.size()); }
  };
  /// The job's attempts on one tracker.
  struct TrackerAttempts {
    NodeId node;
    std::set<AttemptId> open{};
    std::vector<AttemptId> finished_maps{};
  };

  TaskSet& get_task_set(TaskType type) { return sets_[to_index(type)]; }
  const TaskSet& get_task_set(TaskType type) const { return sets_[to_index(type)]; }
  const TaskSet& get_task_set(Slot slot) const { return get_task_set(to_task_type(slot)); }
  Task& get_task(TaskId id) { return get_task_set(id.type).tasks[id.index]; }
  const Task& get_task(TaskId id) const { return get_task_set(id.type).tasks[id.index]; }
  SkipRanges::Rules get_skip_rules(TaskType type) const;

  bool accept_offer(const SlotOffer& offer);
  TaskQueue::Filter make_host_filter(const SlotOffer& offer, TaskType type) const;
  std::optional<AttemptId> obtain_auxiliary_task(const SlotOffer& offer, Slot slot, TaskType type);
  std::optional<int> take_straggler(const SlotOffer& offer, Slot slot);
  AttemptId launch_attempt(TaskId id, const SlotOffer& offer, Slot slot);
  void occupy_slot(AttemptId id, const SlotOffer& offer);

  bool needs_cleanup(const Attempt& attempt) const {
    return !is_auxiliary(attempt.task.type) && !config_.is_yarn();
  }
  void release_slot(AttemptId id, Attempt::State state);
  void close_attempt(AttemptId id, std::optional<FailureReason> failure);
  void deactivate_attempt(AttemptId id);
  void invalidate_result(AttemptId id, std::optional<FailureReason> failure);
  void retry_or_fail_task(AttemptId id, std::optional<FailureReason> failure);
  void fail_task(TaskId id, FailureReason failure);
  void add_host_failure(NodeId host);
  void kill_attempts(TaskId id);
  void update_state();

  const JobConfig& config_;
  const Cluster& cluster_;
  const JobSpec& spec_;
  JobObserver& observer_;
  std::function<void()> on_change_ = [] {};
  State state_ = State::preparing;
  std::optional<std::string> failure_;
  std::vector<TaskSet> sets_;  ///< by TaskType
  IdVector<AttemptId, Attempt> attempts_;
  PerSlot<std::deque<AttemptId>> cleanup_queue_;
  std::map<WorkerId, TrackerAttempts> by_tracker_;
  HostShare hosts_{spec_.host_quota, spec_.max_hosts};
  JobBlacklist blacklist_;
};

}  // namespace faultline::mapreduce
