#pragma once

#include <variant>
#include <vector>

#include "sim/kernel/event_log.hpp"

namespace faultline {

template <class Kind>
struct TimedEvent : Kind {
  Seconds time;
};

/// The events of one kind, each with its `time`.
template <class Kind>
std::vector<TimedEvent<Kind>> get_events(const EventLog& event_log) {
  std::vector<TimedEvent<Kind>> found;
  for (const EventLog::Entry& entry : event_log.entries) {
    if (const auto* event = std::get_if<Kind>(&entry.event)) found.push_back({*event, entry.time});
  }
  return found;
}

int sum_counter(const EventLog& event_log, Counter counter);
/// The usage with `outcome`, summed over all jobs. A resubmitted job's abandoned work counts as lost.
ResourceUsage sum_usage(const EventLog& event_log, WorkOutcome outcome);
/// The worst of the jobs' outcomes: stuck, then failed.
JobOutcome get_worst_outcome(const EventLog& event_log);

}  // namespace faultline
