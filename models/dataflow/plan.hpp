#pragma once

#include <cstdint>
#include <vector>

#include "models/dataflow/task_io.hpp"
#include "sim/scenario/workload.hpp"

namespace faultline::pipeline {

enum class StepId : std::int32_t {};
enum class PipelineId : std::int32_t {};
/// Stages connected by pipelined forward edges. Their tasks are assigned together.
enum class ChainId : std::int32_t {};
/// Stages connected by edges of any kind.
enum class ComponentId : std::int32_t {};
/// The unit of placement, failure and retry.
enum class RegionId : std::int32_t {};
enum class DependencyId : std::int32_t {};
/// Steps that share one thread in each slot: those of one chain and pipeline. In a stream, each step has its
/// own.
enum class ThreadId : std::int32_t {};

/// How a stage's output reaches its consumers.
enum class EdgeKind : std::uint8_t {
  pipelined,  ///< discarded when consumed
  local,      ///< materialized by the producer's worker
  durable,    ///< materialized in the file system
};

/// Which stages run concurrently.
enum class Schedule : std::uint8_t {
  all_at_once,
  two_at_a_time,  ///< one producer and its consumer, which buffers its result until its own consumer starts
};

/// Engine-specific options for planning a job.
struct PlanOptions {
  IdVector<StageId, EdgeKind> edges{};  ///< empty: all are pipelined
  Schedule schedule = Schedule::all_at_once;
  bool lockstep = false;  ///< every pipeline is wide, regardless of its edges
};

/// A pipelined edge.
struct Channel {
  StepId from;
  Exchange exchange;
};

/// The part of a stage that runs within one pipeline.
struct Step {
  StageId stage;
  Phase phase;
  Fraction work = 0;  ///< of the stage's compute
  bool reads_storage = false;
  bool writes_result = false;
  std::vector<Channel> inputs{};
  std::vector<Edge> fetches{};  ///< inputs that were stored
  PipelineId pipeline{};
  ThreadId thread{};
};

/// Output or state of pipeline `from` that pipeline `to` requires.
struct Dependency {
  PipelineId from;
  PipelineId to;
  StageId stage;   ///< that owns the output or state
  bool stored;     ///< otherwise it is state, held in memory between two steps of the stage
  bool pointwise;  ///< each task needs only the partition with its own index
};

/// Steps that run concurrently.
struct Pipeline {
  std::vector<StepId> steps;  ///< producers first
  std::vector<DependencyId> upstream;
  std::vector<DependencyId> downstream;
  bool wide = false;  ///< an all-to-all or broadcast edge connects all its instances
};

struct StagePlan {
  ChainId chain{};
  ComponentId component{};
  EdgeKind edge{};  ///< pipelined for a last stage
  StepId process{};
  StepId fills_state{};
  StepId output{};            ///< the step that consumers read from, unless they start after it ends
  std::vector<StepId> steps;  ///< in order of creation
  std::vector<DependencyId> dependencies;  ///< on its output and its state
};

/// A job's DAG, split into pipelines at blocking stages, build inputs and stored results. If a consumer can
/// start only after its producer has ended, as in a diamond, the producer buffers that output and emits it in
/// a later step.
struct Plan {
  explicit Plan(const Job& job, const PlanOptions& options = {});

  /// Whether `step` writes output that its consumers fetch.
  bool is_output_stored(StepId step) const {
    const StagePlan& stage = stages[steps[step].stage];
    return stage.edge != EdgeKind::pipelined && stage.output == step;
  }

  IdVector<StepId, Step> steps;
  IdVector<PipelineId, Pipeline> pipelines;
  IdVector<DependencyId, Dependency> dependencies;
  IdVector<StageId, StagePlan> stages;
  IdVector<ChainId, std::vector<StageId>> chains;
  IdVector<ThreadId, std::vector<StepId>> threads;
  /// Whether a component has an all-to-all or broadcast edge.
  IdVector<ComponentId, bool> wide;
};

}  // namespace faultline::pipeline
