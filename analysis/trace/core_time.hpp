#pragma once

#include "analysis/trace/span.hpp"
#include "sim/kernel/work_accounts.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// The core time not spent on compute. With the ledger's account, it sums to `cluster_total`.
struct CoreTime {
  Work cluster_total;  ///< every core of every machine, from the first submission to the last end
  Work protection;     ///< paused for checkpoints, or copying protected bytes
  // Stalled with their job: see RecoveryPhase.
  Work restore;
  Work detection;
  Work back_off;
  Work slot_wait;
  Work down;  ///< on machines that were down, or stalled by an outage
  // Causes of delay, which overlap the parts above and idle time.
  Work lost_capacity{};  ///< see CapacityTimeline; includes the resulting slot waits, and outages
  Work slowdown{};       ///< see estimate_slowdown()
  Work undetected{};     ///< see measure_undetected_time()
  Work copy{};           ///< the part of `protection` that is not a pause

  bool operator==(const CoreTime&) const = default;
  /// The remainder: unused slots, spares, start-up, and waiting for disks and links.
  Work compute_idle_time(const WorkAccount& account) const;
};

/// The maximum number of cores that `job` can use.
int get_parallelism(const Job& job, const Cluster& cluster);

/// `account` holds what was computed in `window`.
CoreTime measure_core_time(const EventLog& log, const Scenario& scenario, Span window,
                           const WorkAccount& account);

}  // namespace faultline
