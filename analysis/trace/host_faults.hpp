#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/trace/event_view.hpp"
#include "analysis/trace/span.hpp"
#include "sim/kernel/event_log.hpp"

namespace faultline {

/// Whether a fault makes a host in this condition unavailable.
constexpr bool is_down(HostCondition condition) {
  return condition >= HostCondition::partitioned && condition != HostCondition::standby;
}

/// An interval in which a host's condition was not `up`.
struct HostFaultInterval {
  NodeId host;
  HostCondition condition;
  Span span;
};

/// In order of start time.
inline std::vector<HostFaultInterval> find_host_faults(const EventLog& log) {
  std::vector<HostFaultInterval> intervals;
  std::unordered_map<NodeId, std::size_t> open_intervals;
  for (const auto& [time, change] : select_events<event::HostChanged>(log)) {
    if (const auto previous = open_intervals.extract(change.host))
      intervals[previous.mapped()].span.to = time;
    if (change.condition == HostCondition::up) continue;
    open_intervals[change.host] = intervals.size();
    intervals.push_back({change.host, change.condition, {time, log.end}});
  }
  return intervals;
}

}  // namespace faultline
