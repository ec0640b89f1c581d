#pragma once

#include "sim/kernel/event_log.hpp"

namespace faultline {

/// One job's resource usage by WorkOutcome.
struct WorkAccount {
  ResourceUsage useful;
  ResourceUsage lost;
  ResourceUsage speculative;
  ResourceUsage abandoned;

  bool operator==(const WorkAccount&) const = default;
};

/// Sums a run's resource usage by job. Throws std::logic_error unless the total equals the metered compute.
IdVector<JobId, WorkAccount> compute_work_accounts(const EventLog& event_log, std::size_t job_count);

}  // namespace faultline
