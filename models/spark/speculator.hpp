#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <set>

#include "models/spark/config.hpp"

namespace faultline::spark {

/// Computes how long a task of a stage attempt may run before it gets a speculative attempt.
class Speculator {
 public:
  Speculator(const Config& config, int task_count)
      : config_(config), min_finished_(std::max(1.0, std::floor(config.speculation_quantile * task_count))) {}

  /// `input_share` is the task's part of the stage's records; zero if the stage reads none.
  void record_success(Seconds duration, Fraction input_share) {
    if (!config_.speculation) return;
    finished_share_ += input_share;
    finished_time_ += duration;
    upper_half_.insert(duration);
    lower_half_.insert(upper_half_.extract(upper_half_.begin()));
    if (lower_half_.size() > upper_half_.size())
      upper_half_.insert(lower_half_.extract(std::prev(lower_half_.end())));
  }

  /// Unlimited while `finished_count` is below the speculation quantile.
  Seconds get_threshold(int finished_count) const {
    if (upper_half_.empty() || finished_count < min_finished_) return Seconds::make_unlimited();
    return std::max(*upper_half_.begin() * config_.speculation_multiplier, config_.speculation_min_runtime);
  }

  /// The read rate, in shares per second, from which a task's threshold is extended. Always positive.
  double get_min_efficient_rate() const {
    if (!config_.speculation_efficiency || finished_share_ <= 0 || !finished_time_.is_positive())
      return std::numeric_limits<double>::infinity();
    return std::max(finished_share_ * config_.process_rate_multiplier / finished_time_.value(),
                    std::numeric_limits<double>::min());
  }

 private:
  const Config& config_;
  double min_finished_;
  Fraction finished_share_ = 0;
  Seconds finished_time_;
  // The two halves of the sorted durations. The median is the first element of `upper_half_`.
  std::multiset<Seconds> lower_half_;
  std::multiset<Seconds> upper_half_;
};

}  // namespace faultline::spark
