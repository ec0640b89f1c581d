#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/scenario/cluster.hpp"
#include "sim/scenario/workload.hpp"

// The task I/O model of every engine: the order in which a task reads, computes and writes, and the cost of
// its storage requests. docs/workload-model.md describes it.
namespace faultline::pipeline {

enum class Phase : std::uint8_t {
  build,    ///< consumes the build-side inputs
  read,     ///< a blocking stage reads storage and the other inputs
  process,  ///< computes and produces the output; unless the stage is blocking, it also reads
  emit,     ///< sends buffered output
};

/// A part of a stage whose reads and compute overlap.
struct StagePart {
  Phase phase;
  Fraction work = 0;  ///< of the stage's compute
  bool reads_storage = false;
  std::vector<Edge> edges{};
};

/// Returns a stage's parts in execution order. The last one is its `process` phase.
std::vector<StagePart> split_stage(const Job& job, StageId id, bool one_edge_per_part = false);

/// The parts of fused stages that overlap within one task.
struct TaskPhase {
  struct Compute {
    StageId stage;
    Fraction work;
  };
  struct Input {
    StageId reader;
    Edge edge;
  };

  std::vector<Compute> computes{};
  std::vector<StageId> scans{};  ///< the stages whose `input` it reads from storage
  std::vector<Input> inputs{};   ///< from stages outside the task
};

/// Returns the phases of a task that runs `stages`, which are in topological order and each have one consumer
/// among them, except the last. There is at least one phase, and the last one writes the output.
std::vector<TaskPhase> plan_task_phases(const Job& job, std::span<const StageId> stages);

/// The time that a task waits in each phase that reads or writes durable storage. An Operation charges it
/// once, so one that represents several consecutive tasks must add it for the others.
Seconds get_request_latency(const Cluster& cluster);

/// The bytes that all tasks of a stage move in one phase.
struct Traffic {
  Bytes storage_read{};
  Bytes storage_written{};
  Bytes received{};  ///< from other workers
  Bytes sent{};      ///< to other workers or the client
  Bytes local_disk{};
};

/// The time that one of a stage's concurrent instances needs for its part of some Traffic.
class TransferCost {
 public:
  /// The stage has `instance_count` instances, spread evenly over `node_count` nodes.
  TransferCost(const Cluster& cluster, const Traffic& traffic, int instance_count, int node_count);

  /// The time to move `share` of the bytes while each other instance moves `other_share`, without latency.
  Seconds estimate_time(Fraction share, Fraction other_share) const;
  /// Per task; zero if the traffic does not use durable storage.
  Seconds get_latency() const { return latency_; }

 private:
  Seconds node_time_;    ///< for all bytes through the disk and links of one node
  Seconds shared_time_;  ///< for all bytes through the store and the uplinks
  Seconds latency_;
  double instance_count_;
  double instances_per_node_;
};

}  // namespace faultline::pipeline
