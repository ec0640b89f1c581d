#pragma once

#include <algorithm>

#include "sim/core/units.hpp"

namespace faultline {

/// Bounds the simulation cost of a job that fails endlessly. After many consecutive failures, each restart is
/// delayed by 1% of the time since the first, so the restart count is logarithmic in the horizon and time
/// advances even if attempts take none. If the cause is repaired, the job ends up to 1% late.
class RetryLoopGuard {
 public:
  RetryLoopGuard() = default;
  /// Overrides the defaults of 1000 failures and a delay of 1%.
  constexpr RetryLoopGuard(int undelayed_failures, Fraction delay_share)
      : undelayed_failures_(undelayed_failures), delay_share_(delay_share) {}

  /// Returns the earliest restart time after a failure at `now`.
  Seconds record_failure(Seconds now) {
    if (failure_count_++ == 0) first_failure_time_ = now;
    if (failure_count_ <= undelayed_failures_) return now;
    return now + std::max((now - first_failure_time_) * delay_share_, 0.01_s);
  }

 private:
  int undelayed_failures_ = 1000;
  Fraction delay_share_ = 0.01;
  int failure_count_ = 0;
  Seconds first_failure_time_;
};

}  // namespace faultline
