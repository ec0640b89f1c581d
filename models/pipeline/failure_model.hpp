#pragma once

#include "sim/scenario/scenario.hpp"

// Estimates from the distributions of future faults, never from their sampled times.
namespace faultline::pipeline {

/// The mean time between fault occurrences that stop a worker, for a job of `duration`; unlimited if none.
Seconds estimate_time_between_faults(const Scenario& scenario, Seconds duration);

struct FailureModel {
  double node_rate = 0;    ///< expiries per second of one worker
  double master_rate = 0;  ///< expiries per second of the master
  /// The mean time until an expired worker is replaced; may be unlimited.
  Seconds outage;
  /// The mean time for which a failed worker stalls a client of its stored blocks.
  Seconds stall_time;
  Seconds detection_time;  ///< the mean time until a failed worker expires

  /// The mean time between failures of a job on `nodes` nodes.
  Seconds compute_mtbf(int nodes) const { return Seconds{1 / (node_rate * nodes + master_rate)}; }
};

/// Counts recurring faults and failure logs. A hang or partition counts if it exceeds `detection_timeout`. An
/// occurrence on several nodes is one job failure, so the rate per node depends on `nodes`.
FailureModel estimate_failure_model(const Scenario& scenario, Seconds detection_timeout, int nodes);
/// By stage, the hazard that permanent or recurring `flaky` and `task-error` faults fail one task attempt.
IdVector<StageId, double> estimate_attempt_hazards(const Scenario& scenario, JobId job);
/// Failures per second from permanent `flaky` and `task-error` faults, for a pipelined job on `slots` slots.
double estimate_permanent_failure_rate(const Scenario& scenario, JobId job, int slots);
/// The same for recurring faults. An occurrence counts at most once, however many tasks it fails.
double estimate_recurring_failure_rate(const Scenario& scenario, JobId job, int slots);
/// Returns the cluster with permanent `slow` faults applied to the external store's bandwidth.
Cluster apply_permanent_faults(const Scenario& scenario);

/// The highest probability that a `flaky` or `task-error` fault fails an attempt; zero if there are none.
Fraction find_max_attempt_failure_probability(const Scenario& scenario);

}  // namespace faultline::pipeline
