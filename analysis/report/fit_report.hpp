#pragma once

#include <string>

#include "analysis/report/report.hpp"
#include "analysis/statistics/log_fit.hpp"

namespace faultline::fit {

/// Used if the log has no repair times. Without repairs, a long job would run out of nodes.
inline constexpr Seconds default_repair_time{3600};

std::string get_distribution_name(DistributionKind dist);
/// In scenario syntax: "14.2h" for a constant, else a JSON object.
std::string format_distribution(const Distribution& dist);

/// An entry of `faults`: per node if the fleet size is known, else for a cluster as large as the log's.
std::string format_fault_entry(const LogFit& fit);
/// The assumptions of that entry, and the clusters that it applies to.
std::string describe_fault_entry(const LogFit& fit);

Report build_fit_summary(const LogFit& fit, const std::string& path);
Report build_presets_summary();

}  // namespace faultline::fit
