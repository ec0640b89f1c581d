#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/trace/span.hpp"
#include "sim/kernel/event_log.hpp"

namespace faultline {

/// The final classification of compute. `redone` is useful work that recomputes lost work.
enum class WorkCategory : std::uint8_t { useful, redone, lost, speculative, abandoned };

/// Compute on one node, at a constant rate.
struct WorkInterval {
  JobId job;
  NodeId node;
  WorkCategory category;
  Span span;
  double cores;
};

/// The interval in which discarded work was recomputed.
struct ReworkInterval {
  Seconds start;
  std::optional<Seconds> end;  ///< unset if it was never fully recomputed, or partly lost again
};

struct WorkHistory {
  std::vector<WorkInterval> intervals;
  std::map<std::size_t, ReworkInterval> reworks;  ///< by the log index of the event that discarded the work
};

/// Engines report only how much of a work unit is discarded. That is always its latest work, and the same
/// amount of the unit's subsequent work is classified as `redone`.
WorkHistory trace_work(const EventLog& log);

}  // namespace faultline
