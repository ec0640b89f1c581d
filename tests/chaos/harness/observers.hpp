#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tests/chaos/harness/run_observation.hpp"

namespace faultline::chaos {

/// A description of the first violation that a check found, if any.
using InvariantViolation = std::optional<std::string>;

/// Each job's compute, as executed by the flows, is metered and then accounted exactly once.
InvariantViolation check_accounting(const RunObservation& observation);
/// A successful job has done each task's work once, and a stream's sink meets its delivery guarantee.
InvariantViolation check_results(const RunObservation& observation);
/// The event log is in time order, and the reported metrics are finite and non-negative.
InvariantViolation check_metrics(const RunObservation& observation);
/// No process that is dead, frozen or partitioned from its peers computes or sends.
InvariantViolation check_dead_hosts(const RunObservation& observation);
/// Work lost with its worker does not resume from that point, unless its job was redeployed.
InvariantViolation check_dead_work(const RunObservation& observation);
/// No cores, disk or link, and no single thread, does more in any interval than its rate allows.
InvariantViolation check_bandwidth(const RunObservation& observation);
/// No node exceeds its slot count, and no job exceeds its node limit.
InvariantViolation check_slots(const RunObservation& observation);
/// Each job ends once, with a cause unless it succeeds. Without recurring faults, a stuck cause is valid.
InvariantViolation check_job_ends(const RunObservation& observation);

struct Invariant {
  std::string_view name;
  InvariantViolation (*check)(const RunObservation&);
};

inline constexpr Invariant invariants[]{// NOLINT(modernize-avoid-c-arrays): its length follows the list
                                        {"ledger", check_accounting},   {"rows", check_results},
                                        {"measures", check_metrics},    {"dead hosts", check_dead_hosts},
                                        {"dead work", check_dead_work}, {"bandwidth", check_bandwidth},
                                        {"slots", check_slots},         {"endings", check_job_ends}};

}  // namespace faultline::chaos
