#pragma once

#include <vector>

#include "models/dataflow/dataflow.hpp"

// Shared by the engines that schedule, run and retry individual tasks: Spark, and Trino under TASK.
namespace faultline::task {

using FragmentId = pipeline::ChainId;

/// Stored output that a fragment reads.
struct FragmentInput {
  FragmentId from;
  Exchange exchange;
  StageId reader;
};

/// Stages fused into one task: a stage, and those that reach it by forward edges and have no other consumer.
struct Fragment {
  std::vector<StageId> stages;  ///< the last stage produces the fragment's output
  int task_count = 0;
  std::vector<pipeline::TaskPhase> phases{};
  std::vector<FragmentInput> inputs{};
  std::vector<FragmentId> consumers{};
  bool is_broadcast = false;    ///< every task of some consumer reads all of its output
  bool is_partitioned = false;  ///< each task of some consumer reads one partition

  bool is_result() const { return consumers.empty(); }
};

/// A job split into fragments, with its tasks and input. It is reused for resubmission after a failure.
class TaskGraph {
 public:
  TaskGraph(FileSystem& file_system, JobId id);

  pipeline::Dataflow& get_dataflow() { return dataflow_; }
  const pipeline::Dataflow& get_dataflow() const { return dataflow_; }
  IdRange<FragmentId> get_fragments() const { return fragments_.get_ids(); }
  const Fragment& operator[](FragmentId fragment) const { return fragments_[fragment]; }

  WorkUnit get_work_unit(FragmentId fragment, int task) const {
    return {dataflow_.get_id(), static_cast<int>(fragment), task};
  }
  const Stage& get_last_stage(FragmentId fragment) const {
    return dataflow_.get_stage(fragments_[fragment].stages.back());
  }
  std::vector<FragmentInput> list_inputs(const pipeline::TaskPhase& phase) const;
  /// The fraction of the fragment's output that `task` produces.
  Fraction get_share(FragmentId fragment, int task) const;
  Bytes get_output_size(FragmentId fragment, int task) const;
  /// The bytes that `task` reads from `input`.
  Bytes get_input_size(const FragmentInput& input, int task) const;

 private:
  pipeline::Dataflow dataflow_;
  IdVector<FragmentId, Fragment> fragments_;
};

}  // namespace faultline::task
