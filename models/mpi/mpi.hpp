#pragma once

#include "models/runtime/engine.hpp"

namespace faultline {
namespace mpi {

/// The work between checkpoints that minimizes the mean runtime under Poisson failures, which may also occur
/// during a checkpoint. It is independent of the restart cost.
Seconds compute_optimal_interval(Seconds time_between_failures, Seconds checkpoint_cost);

}  // namespace mpi

/// Ranks that run in lockstep, and all abort when one is lost.
EngineType make_mpi_engine();

}  // namespace faultline
