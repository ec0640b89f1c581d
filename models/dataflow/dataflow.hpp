#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "models/dataflow/plan.hpp"
#include "models/dataflow/split_assignment.hpp"
#include "models/storage/file_system.hpp"

namespace faultline::pipeline {

/// A job's placement-independent state: its plan, tasks, input and committed work.
class Dataflow {
 public:
  Dataflow(FileSystem& file_system, JobId id, const PlanOptions& options);

  JobId get_id() const { return id_; }
  const Job& get_job() const { return job_; }
  const Plan& get_plan() const { return plan_; }
  FileSystem& get_file_system() const { return file_system_; }
  World& get_world() const { return file_system_.get_world(); }

  const Step& get_step(StepId step) const { return plan_.steps[step]; }
  const Stage& get_stage(StageId stage) const { return job_.stages[stage]; }
  const Stage& get_stage(StepId step) const { return get_stage(get_step(step).stage); }
  const TaskSize& get_task(StageId stage, int task) const { return tasks_[stage][task]; }
  const File& get_input(StageId stage, int task) const { return input_[stage][task]; }
  std::vector<Split> make_splits(ChainId chain) const;
  /// The input replica nodes of one task of `chain`.
  std::vector<NodeId> get_locations(ChainId chain, int task) const;
  /// The workers' side of assign_splits(): the remaining time of each task of `chain`, on `slot_count` slots.
  TaskTimeModel make_time_model(ChainId chain, int slot_count) const;
  /// The cost of the bytes that `thread` moves, in a job with `slot_count` slots.
  TransferCost make_transfer_cost(ThreadId thread, int slot_count) const;
  /// The time that one core of `node` needs for `work`, without faults or contention.
  Seconds compute_core_time(Work work, NodeId node) const;
  /// Returns the input replica nodes of each task of the stage with the largest input.
  std::vector<std::vector<NodeId>> get_input_locations() const;

  /// The progress at which a task starts in a new layout. All tasks of a wide pipeline share one value.
  Fraction get_saved_progress(PipelineId pipeline, int task) const {
    return saved_[pipeline][get_saved_index(pipeline, task)];
  }
  /// Saves `fraction` of the remaining work of a task, or of a whole wide pipeline.
  void save_progress(PipelineId pipeline, int task, Fraction fraction);
  void commit_work(ResourceUsage usage) { committed_ += usage; }
  void commit_work(File result) { results_.push_back(std::move(result)); }
  bool has_lost_result() const { return std::ranges::any_of(results_, &File::is_lost); }
  /// Records that a task failed on input whose replicas are all permanently lost.
  void mark_input_lost() { lost_input_ = true; }
  bool has_lost_input() const { return lost_input_; }
  /// Resets all progress to zero and returns the resource usage that had been committed.
  ResourceUsage reset_progress();

  /// Returns an attempt number that is unique within the job.
  int allocate_attempt() { return attempt_count_++; }
  /// Numbers attempts per work unit, so that its faults do not depend on the order of other units.
  int allocate_attempt(WorkUnit unit) { return unit_attempts_[unit]++; }

 private:
  std::size_t get_saved_index(PipelineId pipeline, int task) const {
    return plan_.pipelines[pipeline].wide ? 0 : task;
  }
  std::vector<NodeId> get_locations(StageId stage, int task) const {
    const std::vector<Extent> extents = get_input(stage, task).get_extents();
    return extents.empty() ? std::vector<NodeId>{} : file_system_.get_locations(extents.front().block);
  }

  FileSystem& file_system_;
  JobId id_;
  const Job& job_;
  Plan plan_;
  IdVector<ThreadId, Traffic> traffic_;
  IdVector<StageId, std::vector<TaskSize>> tasks_;
  IdVector<StageId, std::vector<File>> input_;
  IdVector<PipelineId, std::vector<Fraction>> saved_;
  ResourceUsage committed_;
  std::vector<File> results_;
  bool lost_input_ = false;
  int attempt_count_ = 0;
  std::map<WorkUnit, int> unit_attempts_;
};

}  // namespace faultline::pipeline
