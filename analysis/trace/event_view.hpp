#pragma once

#include <ranges>
#include <utility>

#include "sim/kernel/event_log.hpp"

namespace faultline {

/// A view of the events of one type, as pairs of time and event.
template <class Kind>
auto select_events(const EventLog& log) {
  const auto has_type = [](const auto& entry) { return std::holds_alternative<Kind>(entry.event); };
  return log.entries | std::views::filter(has_type) | std::views::transform([](const EventLog::Entry& entry) {
           return std::pair<Seconds, const Kind&>{entry.time, std::get<Kind>(entry.event)};
         });
}

}  // namespace faultline
