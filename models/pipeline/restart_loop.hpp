#pragma once

#include <algorithm>

#include "models/runtime/retry_loop_guard.hpp"

namespace faultline::pipeline {

/// A RetryLoopGuard that also counts the restarts that its delays replace, so that restart limits still
/// apply.
class RestartLoop {
 public:
  struct Restart {
    Seconds time;
    double skipped_count = 0;
  };

  /// Records a failure at `now` that the engine would restart at `restart_time`. The restart is not delayed
  /// until the loop has lasted `min_duration`.
  Restart record_failure(Seconds now, Seconds restart_time, Seconds min_duration) {
    if (failure_count_ == 0) start_time_ = now;
    if (failure_count_ > 0 && !delay_end_.is_positive())
      period_ = std::max(min_period, (now - start_time_) / failure_count_);
    ++failure_count_;
    const Seconds time = guard_.record_failure(now);
    if (time <= restart_time) return {restart_time};
    if (now - start_time_ < min_duration) return {std::max(restart_time, now + min_period)};
    // Concurrent tasks can share a loop, so their delays may overlap.
    const Seconds added_delay = time - std::max(restart_time, delay_end_);
    delay_end_ = time;
    return {time, added_delay / period_};
  }

 private:
  /// Time must advance even if attempts take none.
  static constexpr Seconds min_period = 0.01_s;

  RetryLoopGuard guard_;
  int failure_count_ = 0;
  Seconds start_time_;
  Seconds period_ = min_period;  ///< the mean time between the failures before the first delay
  Seconds delay_end_;
};

}  // namespace faultline::pipeline
