#pragma once

#include <optional>
#include <vector>

#include "models/trino/config.hpp"
#include "sim/kernel/kernel.hpp"

namespace faultline::trino {

inline constexpr Rule task_error_rule{"requests to its tasks failed for too long",
                                      "query.remote-task.max-error-duration"};
inline constexpr Rule exchange_error_rule{"requests for a task's output failed for too long",
                                          "exchange.max-error-duration"};

/// The time from the first request that gets `response` until the task fails: at least three requests must
/// have failed, and the error duration must have elapsed since the first failure. `connect_delay` is the time
/// in which a new connection to an unreachable host fails.
Seconds compute_failure_delay(const RequestPolicy& policy, ConnectionResult response, Seconds connect_delay);
/// The same, for the coordinator's requests to `node` from now on.
Seconds compute_failure_delay(const Kernel& kernel, const RequestPolicy& policy, NodeId node,
                              ConnectionResult response);

/// The delay before a query's next attempt, after `retries` earlier retries.
Seconds compute_retry_delay(const Config& config, int retries);

/// Under TASK, pauses a whole query's task scheduling after a failure (SchedulingDelayer).
class SchedulingDelayer {
 public:
  explicit SchedulingDelayer(const Config& config) : config_(config) {}

  /// Returns whether this failure starts a pause. A failure during a pause does not extend it.
  bool record_failure(Seconds now);
  Seconds get_pause_end() const { return pause_end_; }

 private:
  const Config& config_;
  std::optional<Seconds> delay_;
  Seconds pause_end_;
};

/// Estimates the memory reservation of one stage's tasks. Memory usage is not simulated, so a finished task
/// is assumed to have needed no more than the initial reservation.
class MemoryEstimator {
 public:
  MemoryEstimator(const Config& config, Bytes pool) : config_(config), pool_(pool) {}

  /// The reservation of a task that has not failed.
  Bytes estimate_memory() const;
  void record_success() { ++ended_count_; }
  /// Returns the minimum reservation of the task's next attempt.
  Bytes record_worker_loss(Bytes reserved, bool precedes_last_attempt);

 private:
  const Config& config_;
  Bytes pool_;
  int ended_count_ = 0;
  std::vector<Bytes> increased_;  ///< in descending order
};

}  // namespace faultline::trino
