#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "models/storm/spout.hpp"

namespace faultline::storm {

/// The minimum position of several cursors, each advancing at its own speed.
class LowWatermark {
 public:
  LowWatermark() = default;
  LowWatermark(std::vector<Cursor> cursors, Seconds since) : cursors_(std::move(cursors)), since_(since) {}

  Fraction get_position(Seconds time) const { return find_min_cursor(time).position; }

  /// When the lag next changes slope: at a rate breakpoint, or when another cursor becomes the minimum.
  Seconds get_next_sample(const streaming::ArrivalSchedule& arrivals, Seconds now) const {
    const Cursor lowest = find_min_cursor(now);
    if (lowest.speed <= 0 || now >= arrivals.get_end_time()) return Seconds::make_unlimited();
    Seconds next = arrivals.get_next_sample(lowest.position, lowest.speed, now);
    for (const Cursor& cursor : cursors_) {
      if (cursor.speed >= lowest.speed * (1 - 1e-9)) continue;
      const Seconds crossover{(extrapolate_position(cursor, now) - lowest.position) /
                              (lowest.speed - cursor.speed)};
      next = std::min(next, now + std::max(crossover, streaming::lag_resolution));
    }
    return next;
  }

 private:
  Fraction extrapolate_position(const Cursor& cursor, Seconds time) const {
    return cursor.position + cursor.speed * (time - since_).value();
  }
  Cursor find_min_cursor(Seconds time) const {
    std::pair minimum{cursors_.empty() ? 0.0 : 1.0, 0.0};
    for (const Cursor& cursor : cursors_)
      minimum = std::min(minimum, {extrapolate_position(cursor, time), cursor.speed});
    return {minimum.first, minimum.second};
  }

  std::vector<Cursor> cursors_;
  Seconds since_;
};

}  // namespace faultline::storm
