#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "models/dataflow/dataflow.hpp"
#include "models/pipeline/batch/result_store.hpp"

namespace faultline::pipeline {

/// Per-region checkpoints: the region's progress, and the state added since the previous checkpoint.
class RegionCheckpointer {
 public:
  struct Callbacks {
    /// Returns the worker that has a task's state in memory.
    std::function<WorkerId(Partition)> get_worker;
    /// Called when a checkpoint ends. `position` is the saved progress, or unset on failure.
    std::function<void(RegionId, std::optional<Fraction> position)> on_end;
  };

  RegionCheckpointer(Dataflow& dataflow, const Lineage& lineage, const WorkerRegistry& workers,
                     Seconds copy_time, Callbacks callbacks)
      : dataflow_(dataflow),
        lineage_(lineage),
        workers_(workers),
        copy_time_(copy_time),
        callbacks_(std::move(callbacks)) {}

  /// False if the region writes results to local disks, which a checkpoint cannot restore.
  bool can_checkpoint(RegionId region) const;
  void start_checkpoint(RegionId region, Fraction position);
  void cancel_checkpoint(RegionId region);
  void cancel_all_checkpoints() {
    while (is_busy()) cancel_checkpoint(pending_.begin()->first);
  }
  bool is_busy() const { return !pending_.empty(); }
  /// The demand of restoring a region's saved state; nullopt if there is none.
  std::optional<OperationSpec> make_restore_demand(RegionId region) const;

 private:
  struct Upload {
    std::vector<Partition> partitions{};  ///< by write index
    Bytes bytes{};
    std::optional<Operation> operation{};
    std::optional<Flow> commit{};
  };

  NodeId get_node(Partition partition) const { return workers_.get_node(callbacks_.get_worker(partition)); }
  void commit_checkpoint(RegionId region, Fraction position);
  Bytes compute_state_size(StepId step) const;
  /// Calls `visit` with each of the region's tasks and its state size at `position`.
  void for_each_state(RegionId region, Fraction position, auto visit) const;

  Dataflow& dataflow_;
  const Plan& plan_ = dataflow_.get_plan();
  const Lineage& lineage_;
  const WorkerRegistry& workers_;
  Seconds copy_time_;  ///< per GB
  Callbacks callbacks_;
  std::map<Partition, File> files_;
  std::map<RegionId, Upload> pending_;
};

}  // namespace faultline::pipeline
