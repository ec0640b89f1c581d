#pragma once

#include "models/olap/config.hpp"
#include "models/pipeline/failure_model.hpp"

namespace faultline::olap {

/// One job, and the information that is available to an optimizer in advance.
struct OptimizerInput {
  const Scenario& scenario;
  JobId job;
  const Config& config;
  pipeline::FailureModel failure_model;
};

using EdgeKinds = IdVector<StageId, pipeline::EdgeKind>;

/// Selects the outputs to materialize for the minimum expected runtime.
EdgeKinds select_edges(const OptimizerInput& input);

}  // namespace faultline::olap
