#pragma once

#include <vector>

#include "sim/kernel/random.hpp"
#include "sim/scenario/workload.hpp"

namespace faultline {

/// One task of a stage, as drawn for this run.
struct TaskSize {
  Work work;
  Fraction share;  ///< of the stage's input, output and state
};

/// The result depends only on `run_stream` and the stage, so it is the same for every strategy.
std::vector<TaskSize> draw_tasks(const Random& run_stream, JobId job, StageId stage_id, const Stage& stage);

}  // namespace faultline
