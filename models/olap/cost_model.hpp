#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "models/dataflow/plan.hpp"
#include "sim/scenario/cluster.hpp"

namespace faultline::olap {

/// The busy time of each resource kind at its most loaded instance. The duration is the maximum.
class PipelineCost {
 public:
  enum class Resource : std::uint8_t {
    cores,
    disk,
    nic_in,
    nic_out,
    uplink_in,
    uplink_out,
    store_in,
    store_out,
    count
  };

  void add_busy_time(Resource resource, Seconds time) { busy_.at(to_index(resource)) += time; }
  void add_thread(Seconds time) { longest_thread_ = std::max(longest_thread_, time); }
  /// The threads of a node share `node_time` of further CPU time, in proportion to their work.
  void extend_threads(Seconds node_time, int core_count);
  /// Adds `share` of `other`, which runs concurrently.
  void add_concurrent_cost(const PipelineCost& other, Fraction share) {
    add_thread(other.longest_thread_ * share);
    for (std::size_t resource_index = 0; resource_index < busy_.size(); ++resource_index)
      busy_.at(resource_index) += other.busy_.at(resource_index) * share;
  }
  Seconds get_duration() const { return std::max(longest_thread_, std::ranges::max(busy_)); }

 private:
  Seconds longest_thread_;
  std::array<Seconds, to_index(Resource::count)> busy_{};
};

/// The distribution of a stage's tasks over the nodes.
struct StagePlacement {
  int nodes;
  int waves;
  Seconds longest_instance;
  Seconds busiest_node_work;
  Fraction busiest_node_share;  ///< of the stage's bytes
};

/// Estimates fault-free runtimes from a job's sizes and the cluster's rates.
class CostModel {
 public:
  CostModel(const Job& job, const Cluster& cluster, int nodes, int slots_per_node, Seconds copy_time);

  const StagePlacement& get_placement(StageId stage) const { return placements_[stage]; }
  int get_slot_count() const { return slots_; }
  /// With `checkpoints`, includes the upload of all state.
  PipelineCost estimate_cost(const pipeline::Plan& plan, pipeline::PipelineId pipeline,
                             bool checkpoints) const;
  /// The number of other nodes' DataNodes that one task of `pipeline` needs for durable results.
  int count_remote_datanodes(const pipeline::Plan& plan, pipeline::PipelineId pipeline) const;

 private:
  void add_exchange(PipelineCost& cost, StageId from, StageId to, Exchange kind) const;
  void add_durable_read(PipelineCost& cost, Bytes bytes, StageId reader, bool is_local) const;
  void add_durable_write(PipelineCost& cost, Bytes bytes, StageId writer) const;
  /// The CPU time on the busiest node of `stage` if the stage writes or reads back `bytes`.
  Seconds estimate_copy_time(StageId stage, Bytes bytes) const;
  Bytes compute_input_bytes(StageId from, StageId to, Exchange kind) const {
    return job_.stages[from].output *
           (kind == Exchange::broadcast ? std::min(job_.stages[to].tasks, slots_) : 1);
  }

  const Job& job_;
  const Cluster& cluster_;
  int nodes_;
  int slots_;
  Seconds copy_time_;  ///< per GB
  IdVector<StageId, StagePlacement> placements_;
};

}  // namespace faultline::olap
