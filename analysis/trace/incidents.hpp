#pragma once

#include <string>
#include <vector>

#include "analysis/trace/analyzed_run.hpp"

namespace faultline {

/// A fault and its consequences. Events that name no node belong to the most recently active incident.
struct Incident {
  struct Step {
    Seconds time;
    std::string sentence;
  };
  Seconds time;
  std::string title;
  std::vector<Step> steps;  ///< in time order
  Work lost;
  Seconds stall_time;
  Work lost_capacity{};
  std::vector<NodeId> hosts{};
};

/// In time order.
std::vector<Incident> find_incidents(const AnalyzedRun& run);

}  // namespace faultline
