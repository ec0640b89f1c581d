#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "models/spark/result_threads.hpp"
#include "models/spark/task_attempt.hpp"
#include "models/spark/task_set_manager.hpp"
#include "models/task/node_quota.hpp"
#include "models/task/task_engine.hpp"

namespace faultline::spark {

struct StageAttempt;

/// The task scheduler's interface to a job.
class StageOwner {
 public:
  StageOwner(task::TaskGraph& task_graph, SubmissionId id)
      : graph(task_graph), submission(id), quota(task_graph.get_dataflow().get_job().nodes) {}

  /// The owner accounts `usage`.
  virtual void handle_task_success(StageAttempt& stage, const TaskDescription& launch, MapStatus status,
                                   ResourceUsage usage) = 0;
  virtual void handle_fetch_failure(StageAttempt& stage, std::optional<ExecutorId> source) = 0;
  /// A task of a barrier stage has failed, other than by a fetch failure.
  virtual void handle_barrier_failure(StageAttempt& stage, const std::string& cause) = 0;
  virtual void abort_job(std::string cause) = 0;

  task::TaskGraph& graph;
  SubmissionId submission;
  task::NodeQuota quota;
  IdVector<FragmentId, ShuffleId> shuffles;
  Broadcasts broadcasts;

 protected:
  ~StageOwner() = default;
};

/// One attempt of a stage. It exists as long as any of its tasks runs.
struct StageAttempt {
  StageOwner& owner;
  FragmentId stage;
  int number;
  Epoch epoch;
  bool is_barrier;
  TaskSetManager tasks;

  Timer locality_wait;
  Timer speculation;
  Timer unschedulable;
  Timer heartbeat;
  std::set<AttemptId> running{};
  std::unordered_map<ExecutorId, Seconds> load_times{};  ///< when each executor has the stage's code
};

/// Offers free slots to stage attempts, in the driver's job order, and processes task results
/// (TaskSchedulerImpl).
class TaskScheduler {
 public:
  /// `on_task_end` is called after the end of a task on the executor has been processed.
  TaskScheduler(const Application& application, task::TaskEngine& driver,
                std::function<void(ExecutorId)> on_task_end);

  /// Call when `stage` is new or its tasks have changed.
  void update_stage(const std::shared_ptr<StageAttempt>& stage);
  /// Call when `stage` has succeeded.
  void complete_stage(StageAttempt& stage);
  /// Kills the running tasks of `stage` and accounts their work as `outcome`.
  void cancel_stage(StageAttempt& stage, WorkOutcome outcome);

  void schedule_offers();
  void handle_executor_resume(ExecutorId executor);
  void handle_executor_loss(ExecutorId executor, LossAttribution attribution);

 private:
  struct RunningAttempt {
    std::shared_ptr<StageAttempt> stage;
    std::unique_ptr<TaskAttempt> attempt;
    bool holds_slot = true;
  };
  struct Occupancy {
    std::vector<AttemptId> attempts;
    int unconfirmed_kills = 0;
  };

  ExecutorLocation get_location(ExecutorId executor) const { return {executor, executors_[executor].node}; }

  // Offers.
  void remove_waiting_stage(const StageAttempt& stage);
  void offer_slots(std::optional<ExecutorId> only_executor);
  void offer_to_stage(const std::shared_ptr<StageAttempt>& stage, std::optional<ExecutorId> only_executor);
  bool try_launch_task(const std::shared_ptr<StageAttempt>& stage, ExecutorId executor, Locality limit);
  bool can_launch_barrier(StageAttempt& stage) const;
  void launch_task(const std::shared_ptr<StageAttempt>& stage, int task, ExecutorId executor);
  void schedule_speculation(const std::shared_ptr<StageAttempt>& stage);
  void schedule_heartbeats(const std::shared_ptr<StageAttempt>& stage);
  void check_schedulable(StageAttempt& stage);

  // Reports.
  void receive_report(AttemptId id);
  void run_result_threads();
  void read_reports();
  void read_report(AttemptId id);
  void handle_task_failure(StageAttempt& stage, const TaskDescription& launch, const TaskReport& report);
  void record_failure(StageAttempt& stage, const TaskDescription& launch, const std::string& cause);
  RunningAttempt remove_attempt(AttemptId id);
  void discard_work(const RunningAttempt& running, WorkOutcome outcome) const;
  void kill_attempt(AttemptId id, WorkOutcome outcome);
  void record_exclusion(ExecutorLocation location);

  const Application& application_;
  World& world_ = application_.world;
  const Config& config_ = application_.config;
  Executors& executors_ = application_.executors;
  task::TaskEngine& driver_;
  std::function<void(ExecutorId)> on_task_end_;
  HealthTracker health_{config_};
  std::unordered_map<SubmissionId, std::map<FragmentId, std::shared_ptr<StageAttempt>>> waiting_;
  std::unordered_map<AttemptId, RunningAttempt> running_;
  std::unordered_map<ExecutorId, Occupancy> occupancy_;
  std::deque<AttemptId> report_queue_;
  ResultThreads<AttemptId> result_threads_{world_.get_random().derive_stream("spark result threads")};
  ExecutorId last_sender_{};
  std::int64_t launch_count_ = 0;
  Timer offer_timer_{world_.get_clock()};
  Timer report_timer_{world_.get_clock()};
  TimerGroup timers_{world_.get_clock()};
};

}  // namespace faultline::spark
