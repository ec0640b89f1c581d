#pragma once

#include <algorithm>
#include <optional>

#include "sim/scenario/workload.hpp"

namespace faultline::streaming {

inline constexpr Seconds lag_resolution = 0.001_s;
/// Upper bound on the backlog read rate of a zero-cost stream, as a multiple of its arrival rate.
inline constexpr double max_replay_factor = 1e6;

/// The arrival times of a stream's records. A position is a fraction of the stream's total record count, and
/// a speed is that fraction per second.
class ArrivalSchedule {
 public:
  explicit ArrivalSchedule(const Stream& stream) : stream_(stream) {}

  Seconds get_end_time() const { return stream_.duration; }
  /// Positions that differ by less than this are equal.
  Fraction get_tolerance() const { return 1e-5_s / get_end_time(); }

  Fraction get_position(Seconds time) const {
    return stream_.integrate_profile(std::clamp(time, 0_s, get_end_time())) / volume_;
  }
  /// The arrival time of the first record after `position`; unlimited if there is none.
  Seconds get_arrival_time(Fraction position) const;
  /// The age at `time` of the first record after `position`; zero if it has not arrived.
  Seconds get_lag(Fraction position, Seconds time) const {
    return std::max(0_s, time - get_arrival_time(position));
  }

  double get_speed(Seconds time) const;
  double get_mean_speed() const { return 1_s / get_end_time(); }
  /// The time of the next speed change after `time`; unlimited after the end.
  Seconds find_rate_change(Seconds time) const;
  /// The next position at which the arrival speed changes. A reader's lag changes slope there, or drops after
  /// a zero-rate interval.
  std::optional<Fraction> find_breakpoint(Fraction position) const;

  // For a reader that is at `position` and advances at `speed`.
  // The next lag sample time. Lag is interpolated linearly, so both sides of a breakpoint are sampled.
  Seconds get_next_sample(Fraction position, double speed, Seconds now) const;
  /// The next time to skip the records that are older than `retention`.
  Seconds get_next_expiry(Fraction position, Seconds retention, Seconds now) const;
  /// The time to drain `backlog` at `speed` while records arrive at their mean rate.
  Seconds estimate_drain_time(Fraction backlog, double speed) const;

 private:
  // A time returned by find_rate_change() maps to the step that it starts, regardless of rounding.
  std::size_t get_step_index(Seconds time) const {
    return static_cast<std::size_t>(time / stream_.get_step_duration() + 1e-9);
  }

  static constexpr Seconds day = 86400_s;
  const Stream& stream_;
  double volume_ = stream_.integrate_profile(stream_.duration);
  double daily_volume_ = stream_.integrate_profile(day);
};

}  // namespace faultline::streaming
