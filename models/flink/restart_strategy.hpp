#pragma once

#include <deque>
#include <optional>
#include <string>

#include "models/flink/config.hpp"
#include "models/pipeline/restart_loop.hpp"
#include "sim/kernel/random.hpp"

namespace faultline::flink {

/// Flink's RestartBackoffTimeStrategy, of the type that `config` selects.
class RestartStrategy {
 public:
  RestartStrategy(const Config& config, Random jitter) : config_(config), jitter_(jitter) {}

  /// Counts a failure. Returns the restart time, or nullopt if the job fails permanently.
  std::optional<Seconds> handle_failure(Seconds now);
  /// Counts the restarts that a delayed `restart` replaces, each after `failure_count` simultaneous failures.
  void count_skipped_restarts(const pipeline::RestartLoop::Restart& restart, int failure_count);
  /// The interval of a finite failure-rate limit, else zero. A loop that outlasts it never reaches the limit.
  Seconds get_rate_window() const {
    return type_ == RestartType::failure_rate && config_.rate_failures != unlimited_count
               ? config_.rate_interval
               : 0_s;
  }
  /// A new JobManager has no record of earlier failures.
  void clear_failures();
  /// The cause of the job's failure when handle_failure() allows no restart.
  std::string format_cause(const std::string& cause) const {
    return (type_ == RestartType::disable ? "restarts are disabled: " : "out of restarts: ") + cause;
  }

 private:
  Seconds compute_exponential_delay();

  const Config& config_;
  RestartType type_ = config_.get_restart_type();
  Random jitter_;
  double attempts_ = 0;  ///< fractional after skipped restarts
  std::deque<Seconds> failure_times_;
  Seconds next_restart_ = -Seconds::make_unlimited();
};

}  // namespace faultline::flink
