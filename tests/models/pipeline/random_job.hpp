#pragma once

#include <string>

#include "models/dataflow/plan.hpp"
#include "sim/kernel/random.hpp"

namespace faultline::pipeline {

/// A small DAG with edges of every kind, including forks and joins, and its plan options.
struct RandomJob {
  explicit RandomJob(Random random);

  Job job;
  PlanOptions options;
  double core_seconds = 0;
  /// The same job, as ScenarioFixture::stages and as `olap.materialize`.
  std::string stages;
  std::string materialize;
};

}  // namespace faultline::pipeline
