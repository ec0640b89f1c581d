#pragma once

#include <algorithm>
#include <cmath>
#include <deque>

#include "sim/core/units.hpp"

namespace faultline::storm {

/// Spouts with a backlog fill the queues upstream of the slowest bolt. A tuple expires after one to two
/// timeouts, so a wait above one timeout makes some tuples late, and a wait above two makes all late.
class QueueModel {
 public:
  /// The time that the bottleneck needs to process each of these amounts.
  struct DrainTimes {
    Seconds full_queues;  ///< the capacity of the queues
    Seconds pending;      ///< the spouts' limit on pending tuples
    Seconds backlog;      ///< the spouts' backlog
  };

  explicit QueueModel(Seconds timeout) : timeout_(timeout) {}

  /// Returns the fraction of the tuples now being processed that have timed out.
  Fraction sample_late_share(Seconds now, DrainTimes times) {
    backlog_ = times.backlog;
    max_wait_ = get_max_wait(times);
    const Seconds wait = std::min(backlog_, max_wait_);
    if (samples_.empty()) samples_.push_back({now, 0_s});
    while (samples_.size() > 1 && samples_.back().exit_time >= now + wait) samples_.pop_back();
    samples_.push_back({now + wait, wait});
    while (samples_.size() > 2 && samples_[1].exit_time <= now) samples_.pop_front();

    const WaitSample& previous = samples_[0];
    const WaitSample& next = samples_[1];
    const Fraction weight =
        next.exit_time > now ? (now - previous.exit_time) / (next.exit_time - previous.exit_time) : 1;
    wait_ = previous.wait + (next.wait - previous.wait) * weight;
    return std::clamp(wait_ / timeout_ - 1, 0.0, 1.0);
  }
  /// How long that fraction stays constant if the backlog grows by `growth` seconds per second.
  Seconds get_stable_time(double growth) const {
    constexpr double samples_per_timeout = 8;  // while the fraction of late tuples changes
    const Seconds step = timeout_ / samples_per_timeout;
    const auto get_time_to = [&](Seconds backlog) {
      const Seconds time = std::abs(growth) > 1e-9 ? (backlog - backlog_) / growth : -step;
      return time >= 0_s ? std::max(time, step) : Seconds::make_unlimited();
    };
    const Seconds peak_wait = std::ranges::max(samples_, {}, &WaitSample::wait).wait;
    if (peak_wait <= timeout_)
      return max_wait_ > timeout_ ? get_time_to(timeout_) : Seconds::make_unlimited();
    const Seconds ceiling = std::min(max_wait_, timeout_ * 2);
    if (ceiling > timeout_ && backlog_ >= ceiling && wait_ >= ceiling * (1 - 1e-6))
      return get_time_to(ceiling);
    // Nothing changes until the first tuple that has waited a full timeout is dequeued.
    return std::max(step, wait_ < timeout_ ? timeout_ - wait_ : 0_s);
  }
  /// Call when no bolt back-pressures the spouts.
  void clear() { samples_.clear(); }

 private:
  /// The wait of a tuple that was enqueued at a sample time.
  struct WaitSample {
    Seconds exit_time;
    Seconds wait;
  };

  // A late tuple stops being pending but stays queued, so a pending limit of 1.5 timeouts or more has no
  // effect.
  Seconds get_max_wait(DrainTimes times) const {
    const double excess = times.pending / timeout_ - 1;
    if (excess >= 0.5) return times.full_queues;
    return std::min(times.full_queues,
                    excess <= 0 ? times.pending : timeout_ * (2 - std::sqrt(1 - 2 * excess)));
  }

  Seconds timeout_;
  std::deque<WaitSample> samples_;
  Seconds backlog_;
  Seconds max_wait_;
  Seconds wait_;
};

}  // namespace faultline::storm
