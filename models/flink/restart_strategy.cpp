#include "models/flink/restart_strategy.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace faultline::flink {

std::optional<Seconds> RestartStrategy::handle_failure(Seconds now) {
  switch (type_) {
    case RestartType::fixed_delay:
      if (attempts_++ >= config_.fixed_attempts) break;
      return now + config_.fixed_delay;
    case RestartType::failure_rate:
      while (!failure_times_.empty() && now - failure_times_.front() > config_.rate_interval)
        failure_times_.pop_front();
      failure_times_.push_back(now);
      if (std::cmp_greater(failure_times_.size(), config_.rate_failures)) break;
      return now + config_.rate_delay;
    case RestartType::exponential_delay:
      if (now <= next_restart_) return next_restart_;
      if (now - next_restart_ >= config_.reset_threshold) attempts_ = 0;
      next_restart_ = now + compute_exponential_delay();
      if (++attempts_ > config_.attempts_before_reset) break;
      return next_restart_;
    case RestartType::disable:
      break;
  }
  return std::nullopt;
}

void RestartStrategy::count_skipped_restarts(const pipeline::RestartLoop::Restart& restart,
                                             int failure_count) {
  if (type_ == RestartType::fixed_delay && config_.fixed_attempts != unlimited_count) {
    attempts_ += restart.skipped_count * failure_count;
  } else if (type_ == RestartType::exponential_delay && config_.attempts_before_reset != unlimited_count) {
    // Other regions' failures merge into this restart.
    attempts_ += restart.skipped_count;
    next_restart_ = restart.time;
  }
}

void RestartStrategy::clear_failures() {
  attempts_ = 0;
  failure_times_.clear();
  next_restart_ = -Seconds::make_unlimited();
}

// Flink computes in whole milliseconds, and adds the jitter before it applies the limits.
Seconds RestartStrategy::compute_exponential_delay() {
  constexpr double max_delay_ms = 1e18;
  const double initial = std::round(config_.initial_backoff.value() * 1000);
  const double exact =
      std::floor(std::min(max_delay_ms, initial * std::pow(config_.backoff_multiplier, attempts_)));
  const double jittered = exact + std::trunc(exact * config_.jitter * (2 * jitter_.draw_fraction() - 1));
  return std::max(config_.initial_backoff, std::min(Seconds{jittered / 1000}, config_.max_backoff));
}

}  // namespace faultline::flink
