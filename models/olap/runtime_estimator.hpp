#pragma once

#include <algorithm>

#include "models/olap/cost_model.hpp"
#include "models/olap/materialization.hpp"

namespace faultline::olap {

/// Estimates a job's mean runtime with a Markov chain whose state is the set of available results. Failure
/// transitions come from the recovery closure, computed on a reduced job in which each stage has two tasks:
/// the failed node's share, and the rest.
class RuntimeEstimator {
 public:
  explicit RuntimeEstimator(const OptimizerInput& input);

  Seconds estimate_runtime(const EdgeKinds& edges) const;

 private:
  class ChainBuilder;

  const OptimizerInput& input_;
  const Job& job_ = input_.scenario.workload.jobs[input_.job];
  Job reduced_job_;
  int nodes_ = std::min(input_.scenario.cluster.get_node_count(), job_.nodes.value_or(unlimited_count));
  int slots_per_node_ = input_.config.slots_per_node.value_or(input_.scenario.cluster.node.cores);
  Seconds downtime_ =
      input_.failure_model.detection_time + input_.config.restart_delay + input_.config.deploy_overhead;
  /// The hazard of an error in one task attempt.
  IdVector<StageId, double> error_hazards_ = pipeline::estimate_attempt_hazards(input_.scenario, input_.job);
  Cluster cluster_ = pipeline::apply_permanent_faults(input_.scenario);
  CostModel full_model_{job_, cluster_, nodes_, slots_per_node_, input_.config.copy_time};
  CostModel degraded_model_;  ///< without the nodes that are unavailable after a failure
};

}  // namespace faultline::olap
