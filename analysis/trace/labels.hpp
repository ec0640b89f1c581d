#pragma once

#include <span>
#include <string>
#include <string_view>

#include "analysis/trace/analyzed_run.hpp"

namespace faultline {

// The labels used in explanations, charts and traces.

/// "crashed", "got preempted".
std::string_view get_fault_verb(FaultKind kind);
/// "degraded", "unreachable".
std::string_view to_string(HostCondition condition);
std::string_view to_string(WorkCategory category);
std::string_view to_string(RecoveryPhase phase);

/// "r1n3", "r1n3 and r1n4", or "25 nodes (r1n0, r1n1, r1n2, ...)".
std::string format_hosts(const Cluster& cluster, std::span<const NodeId> hosts);

/// "its heartbeats stopped for too long (heartbeat.timeout = 50s)".
std::string describe_rule(const AnalyzedRun& run, Rule rule);

/// A sentence on the counted event, or empty if explanations omit it.
std::string_view describe_counter(Counter counter);

/// "12 core-seconds", "3.5 core-hours".
std::string format_work(Work work);

}  // namespace faultline
