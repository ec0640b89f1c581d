#pragma once

#include "sim/world/world.hpp"

namespace faultline::streaming {

/// A stream starts in steady state: a deployment at time 0 represents an already running job, and has no
/// start-up, launch or restore cost.
inline bool is_steady_start(const World& world) {
  return world.get_workload().stream && !world.now().is_positive();
}

}  // namespace faultline::streaming
