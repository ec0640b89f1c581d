#pragma once

#include <string_view>

#include "models/runtime/retry_loop_guard.hpp"
#include "sim/world/world.hpp"

namespace faultline::storm {

/// Each loop iteration updates every spout, so backoff starts earlier and grows faster than for job restarts.
inline constexpr RetryLoopGuard default_loop_guard{120, 0.05};

/// The schedule of a Storm timer, with one seeded phase for the whole cluster.
inline PeriodicSchedule make_schedule(const World& world, std::string_view name, Seconds period) {
  return {period * world.get_random().derive_stream("storm", name).draw_fraction(), period};
}

}  // namespace faultline::storm
