#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "models/dataflow/plan.hpp"

namespace faultline::pipeline {

/// One task's partition of a stage's output or state.
struct Partition {
  StageId stage;
  int task;
  auto operator<=>(const Partition&) const = default;
};

/// What a fault has destroyed.
struct Loss {
  std::vector<RegionId> regions{};   ///< that were running
  std::vector<Partition> results{};  ///< stored output, local or durable
  std::vector<Partition> states{};   ///< held in memory for the stage's next step
  std::set<StageId> stages{};        ///< that lost needed work; only for classify_failure()
};

/// The policy for a consumer when a producer whose output it has read runs again.
enum class Takers : std::uint8_t {
  discard,  ///< it restarts, since the new output may differ: Flink, and `coarse`
  keep,     ///< it drops duplicates, which needs deterministic output: Spark, Trino, and `fine`
};

/// The recovery closure: which regions of a plan have run, and which must run again after a loss.
///
/// A region is a wide pipeline, or one task of a narrow one, so every pipelined edge is inside a region.
/// Regions are connected by stored results, which persist until they are lost, and by in-memory state, which
/// is consumed when its consumer starts.
class Lineage {
 public:
  enum class Status : std::uint8_t { waiting, running, finished };

  Lineage(const Job& job, const Plan& plan, Takers consumer_policy);

  IdRange<RegionId> get_regions() const { return regions_.get_ids(); }
  std::vector<RegionId> list_regions(PipelineId pipeline) const;
  RegionId get_region(PipelineId pipeline, int task) const {
    return static_cast<RegionId>(to_index(pipelines_[pipeline].first) + (is_wide(pipeline) ? 0 : task));
  }
  PipelineId get_pipeline(RegionId region) const { return regions_[region].pipeline; }
  /// Unset for a wide region.
  std::optional<int> get_task(RegionId region) const;
  /// The partitions of `stage` that `region` produces.
  std::vector<Partition> list_partitions(RegionId region, StageId stage) const;

  Status get_status(RegionId region) const { return regions_[region].status; }
  /// The progress at which `region` starts its next run.
  Fraction get_saved_progress(RegionId region) const { return regions_[region].saved; }
  int count_unfinished_regions(PipelineId pipeline) const { return pipelines_[pipeline].unfinished; }
  int count_unfinished_regions() const { return unfinished_; }
  /// Whether no work is running, finished or saved.
  bool has_no_progress() const;
  /// Whether the producers of all of the region's remaining inputs have finished.
  bool has_inputs(RegionId region) const;
  bool is_ready(RegionId region) const { return get_status(region) == Status::waiting && has_inputs(region); }

  /// Whether a consumer still needs the finished producer's partition `task` of `dependency`.
  bool is_needed(DependencyId dependency, int task) const;
  /// The same for any consumer of the `stored` output of `partition`, or else of its state.
  bool is_needed(Partition partition, bool stored) const;
  /// Whether `region` has finished and holds state, none of which has been consumed.
  bool has_state(RegionId region) const;

  void start_region(RegionId region);
  /// Returns the consumers whose inputs may now be complete.
  std::vector<RegionId> finish_region(RegionId region);
  /// A checkpoint contains the region's progress and state, so it needs no state from upstream regions.
  void save_progress(RegionId region, Fraction position) { regions_[region].saved = position; }
  /// Returns the regions that must run again after `loss`, and resets them to `waiting`.
  std::vector<RegionId> compute_closure(const Loss& loss);
  /// Resets the running regions to `waiting`, as if they had not started or consumed any input.
  void reset_running_regions();

 private:
  struct Region {
    PipelineId pipeline;
    Status status = Status::waiting;
    Fraction saved = 0;
  };
  struct PipelineCounts {
    RegionId first;
    int size;
    int unfinished;
    int started = 0;  ///< running or finished
  };

  bool is_wide(PipelineId pipeline) const { return plan_.pipelines[pipeline].wide; }
  /// The regions of pipeline `other` that `dependency` connects to `region`.
  std::vector<RegionId> find_connected_regions(const Dependency& dependency, RegionId region,
                                               PipelineId other) const;
  void reset_region(RegionId region, std::vector<RegionId>& closure);
  void reset_producers(RegionId region, std::vector<RegionId>& closure);
  void reset_consumers(RegionId region, std::vector<RegionId>& closure);

  const Job& job_;
  const Plan& plan_;
  Takers consumer_policy_;
  IdVector<RegionId, Region> regions_;
  IdVector<PipelineId, PipelineCounts> pipelines_;
  IdVector<StageId, std::set<int>> lost_results_;  ///< lost results of finished producers, not yet needed
  int unfinished_ = 0;
};

/// Classifies a failure by what the failed node held.
enum class FailureCase : std::uint8_t {
  base_data,              ///< only scans
  intermediate,           ///< operators whose inputs are all readable
  base_and_intermediate,  ///< both
  two_levels,  ///< an operator and its intermediate producer, or one whose input must be recomputed
};

/// `lost_stages` lost work on the failed node, and `closure` is the recovery closure of that loss.
FailureCase classify_failure(const Job& job, const Plan& plan, const Lineage& lineage,
                             const std::set<StageId>& lost_stages, std::span<const RegionId> closure);

}  // namespace faultline::pipeline
