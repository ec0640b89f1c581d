#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/spark/task_scheduler.hpp"

namespace faultline::spark {

/// Runs one job's stages. A stage's inputs are checked only at submission, so lost output is recomputed after
/// a fetch failure, stage by stage, and only for the missing tasks.
class DagScheduler final : public task::TaskEngine::Submission, private StageOwner {
 public:
  /// Must call close().
  using EndCallback = std::function<void(task::Outcome)>;

  DagScheduler(const Application& application, TaskScheduler& scheduler, task::TaskGraph& task_graph,
               SubmissionId id, EndCallback on_end);

  /// Requeues the running stages' tasks whose output is on `executor`. Call before dropping that output.
  void requeue_lost_tasks(ExecutorId executor);
  void close(WorkOutcome outcome) override;
  Stall describe_stall() const override;

 private:
  enum class State : std::uint8_t { idle, waiting, running, failed };
  struct TaskResult {
    ResourceUsage usage;
    NodeId node;
  };
  struct StageRun {
    std::vector<std::optional<TaskResult>> results;  ///< latest per task, until accounted as lost
    bool is_barrier = false;
    bool is_indeterminate = false;
    State state = State::idle;
    bool was_complete = false;
    bool is_needed = false;  ///< the job requires its complete output
    int attempts = 0;
    std::set<int> failed_attempts{};
    std::shared_ptr<StageAttempt> latest{};
    std::vector<std::weak_ptr<StageAttempt>> old_attempts{};
  };

  void handle_task_success(StageAttempt& stage, const TaskDescription& launch, MapStatus status,
                           ResourceUsage usage) override;
  void handle_fetch_failure(StageAttempt& stage, std::optional<ExecutorId> source) override;
  void handle_barrier_failure(StageAttempt& stage, const std::string& cause) override {
    fail_attempt(stage, true, cause);
  }
  void abort_job(std::string cause) override { on_end_(std::unexpected(std::move(cause))); }

  JobId get_job() const { return graph.get_dataflow().get_id(); }
  MapOutputs& get_outputs(FragmentId stage) const { return application_.outputs[shuffles[stage]]; }
  std::vector<FragmentId> find_successors(FragmentId stage) const;
  void submit_stage(FragmentId stage);
  bool needs_new_attempt(FragmentId stage) const;
  void account_lost_task(FragmentId stage, int task);
  void account_missing_outputs(FragmentId stage);
  bool roll_back_stage(FragmentId stage);
  void start_attempt(FragmentId stage);
  PendingTasks::Preferences find_preferences(FragmentId stage) const;
  void finish_stage(FragmentId stage);
  bool is_result_lost() const;
  void fail_attempt(StageAttempt& stage, bool is_counted, const std::string& cause);

  const Application& application_;
  World& world_ = application_.world;
  const Config& config_ = application_.config;
  TaskScheduler& scheduler_;
  EndCallback on_end_;
  IdVector<FragmentId, StageRun> stages_;
  int unfinished_results_ = 0;
  bool closed_ = false;
  Timer resubmit_timer_{world_.get_clock()};
};

}  // namespace faultline::spark
