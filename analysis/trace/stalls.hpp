#pragma once

#include <cstdint>
#include <vector>

#include "analysis/trace/span.hpp"
#include "sim/kernel/event_log.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// What a stalled job is waiting for.
enum class RecoveryPhase : std::uint8_t {
  detection,  ///< for the master to detect a fault, or to declare the worker lost
  back_off,   ///< for its tasks to be cancelled and the restart delay to pass
  slots,      ///< after that, for slots to deploy on
  restore,    ///< from that deployment to the first work
  outage,     ///< for the master, the storage, or a stream's source or sink to recover
};

inline constexpr std::size_t recovery_phase_count = to_index(RecoveryPhase::outage) + 1;

/// An interval in which no task of a job computed or copied anything, because of a failure.
struct StallInterval {
  JobId job;
  RecoveryPhase phase;
  Span span;
};

/// In order of start time. The stalls of one job never overlap.
std::vector<StallInterval> find_stalls(const EventLog& log, const Scenario& scenario);

}  // namespace faultline
