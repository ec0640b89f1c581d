#pragma once

#include "models/flink/config.hpp"
#include "models/runtime/engine.hpp"
#include "sim/kernel/hosts.hpp"

namespace faultline {
namespace flink {

/// The time at which a process expires if all heartbeats from `now` on get `result`. The JobManager polls all
/// TaskManagers at once, so they share one `phase`.
Seconds compute_heartbeat_deadline(const Config& config, Fraction phase, Seconds now,
                                   ConnectionResult result);

}  // namespace flink

/// Apache Flink, on bounded input or a stream.
EngineType make_flink_engine();

}  // namespace faultline
