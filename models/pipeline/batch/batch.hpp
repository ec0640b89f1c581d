#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <vector>

#include "models/pipeline/batch/region_attempt.hpp"
#include "models/pipeline/batch/region_checkpointer.hpp"

namespace faultline::pipeline {

struct BatchPolicy {
  Takers takers = Takers::discard;
  /// Unset: no checkpoints. Requires Takers::keep.
  std::optional<Seconds> checkpoint_interval{};
  /// The time that a region is paused for each checkpoint.
  Seconds checkpoint_pause{};
  /// A slot holds an instance of every stage, tasks are assigned in advance, and an attempt is deployed as a
  /// whole. Otherwise each region occupies any free slot exclusively and is deployed separately.
  bool shares_slots = true;
  bool one_pipeline_at_a_time = false;
  /// A local result that has bytes is recomputed only after a task fails. A failed fetch reports one
  /// partition, and any failure also recomputes the results of the workers that were lost earlier.
  bool recovers_results_on_failure = false;
};

/// Failures that the master detects at the same instant.
struct Incident {
  Failure failure;
  int failed_regions = 0;           ///< without those that another one's failure has cancelled
  std::vector<RegionId> closure{};  ///< the regions that must run again
  std::optional<FailureCase> label{};
  /// All progress is discarded.
  bool is_total = false;
};

/// A job that runs each region as soon as its inputs are available, and after a loss reruns only the recovery
/// closure. This is the master side.
class BatchExecution {
 public:
  BatchExecution(Dataflow& dataflow, WorkerRegistry& workers, SlotLease& lease, const Rules& rules,
                 BatchPolicy policy, Callback on_update);

  void handle_slot_loss(SlotId slot) { lost_slots_.push_back(slot); }
  void handle_slot_change(SlotId slot);

  /// Processes the workers' reports and computes the recovery closure of any losses. An incident must be
  /// followed by restart_regions(), or by the end of the execution.
  std::optional<Incident> detect_incident();
  /// The same for a master that has lost every running region.
  Incident fail_running_regions(Failure failure);
  /// Rolls the incident's regions back to their saved progress, to restart at `time`.
  void restart_regions(const Incident& incident, Seconds time);
  /// Acquires and releases slots and starts the ready regions. Returns the time of the next action.
  Seconds schedule_regions();

  int count_unfinished_regions() const { return lineage_.count_unfinished_regions(); }
  bool needs_slots() const {
    return dispatcher_.is_work_stealing() && lease_.count_held_slots() < count_usable_slots();
  }
  /// Returns whether a checkpoint has completed since the last call.
  bool poll_checkpoint_progress() { return std::exchange(checkpoint_advanced_, false); }
  bool is_stalled() const {
    return std::ranges::any_of(std::views::values(runs_), &RegionAttempt::is_stalled);
  }
  /// The resource usage of all work that has not been discarded.
  ResourceUsage get_usage() const;
  /// Stops all work and returns get_usage().
  ResourceUsage cancel();
  /// Commits the sink output to the dataflow.
  void commit_results();

 private:
  /// A region's resource usage over all its runs, and its progress.
  struct RegionProgress {
    ResourceUsage usage{};
    Fraction position = 0;
    Seconds not_before{};
  };
  struct RetainedPartition {
    Partition partition;
    bool stored;
  };

  World& get_world() const { return dataflow_.get_world(); }
  Seconds get_attempt_delay() const { return policy_.shares_slots ? rules_.deploy : 0_s; }
  Seconds get_deploy_delay(RegionId region) const;
  void handle_host_change();
  void schedule_check();
  void check_changed_slots();
  void collect_finished_attempts();
  void record_retained_partitions(RegionId region);
  void add_lost_slot(SlotId slot, Loss& loss);
  bool is_recovered_on_failure(Partition partition) const {
    return policy_.recovers_results_on_failure && dataflow_.get_stage(partition.stage).output.is_positive();
  }
  /// Returns the number of attempts that only repeat another one's report.
  int add_failed_attempts(std::optional<Incident>& incident, Loss& loss);
  /// Moves the first `count` of `untracked_` to `loss`.
  void add_untracked_results(std::size_t count, Loss& loss);
  void end_attempt(RegionId region);
  void enqueue_region_if_ready(RegionId region);
  void advance_pipeline();
  int count_usable_slots() const;
  void acquire_slots();
  void release_slots();
  Seconds trigger_checkpoint();
  void handle_checkpoint_end(RegionId region, std::optional<Fraction> position);

  Dataflow& dataflow_;
  const Plan& plan_ = dataflow_.get_plan();
  WorkerRegistry& workers_;
  SlotLease& lease_;
  const Rules& rules_;
  BatchPolicy policy_;
  Callback on_update_;
  Lineage lineage_{dataflow_.get_job(), plan_, policy_.takers};
  ResultStore results_{dataflow_, workers_, rules_};
  Dispatcher dispatcher_{dataflow_, lineage_, workers_, lease_, policy_.shares_slots};
  RegionCheckpointer checkpointer_;
  std::set<RegionId> reporting_;
  RegionAttempt::Context context_{dataflow_, workers_, lease_,     rules_,
                                  lineage_,  results_, reporting_, on_update_};
  std::map<RegionId, RegionAttempt> runs_;
  IdVector<RegionId, RegionProgress> progress_;
  IdVector<SlotId, std::vector<RetainedPartition>> retained_;  ///< by finished regions, per slot
  std::set<std::pair<Seconds, RegionId>> delayed_;
  std::map<RegionId, std::vector<SinkOutput>> outputs_;  ///< for the sink
  std::set<RegionId> unsaved_;  ///< finished since the last checkpoint, and holding state
  std::vector<SlotId> lost_slots_;
  std::vector<Partition> untracked_;  ///< results of lost workers, until the next failure
  std::set<SlotId> changed_slots_;
  std::set<SlotId> idle_candidates_;
  std::vector<PipelineId> pipeline_order_;
  std::optional<PipelineId> current_pipeline_;
  bool checkpoint_advanced_ = false;
  bool checkpoint_counted_ = false;
  Seconds next_checkpoint_;
  Timer check_timer_{get_world().get_clock()};
  Hosts::Subscription subscription_{
      get_world().get_hosts(),
      [this](NodeId /*host*/, const HostState& /*before*/) { handle_host_change(); }};
};

}  // namespace faultline::pipeline
