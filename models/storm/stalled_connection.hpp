#pragma once

#include <algorithm>
#include <cmath>

#include "sim/core/units.hpp"

namespace faultline::storm {

/// An established TCP connection whose peer has stopped acknowledging data. Storm has no timeout for it, so
/// it depends on Linux's retransmissions, whose interval doubles from 200 ms up to 120 s.
class StalledConnection {
 public:
  /// `retry_count` is net.ipv4.tcp_retries2.
  StalledConnection(Seconds since, int retry_count)
      : since_(since), timeout_time_(find_retransmission(Seconds::make_unlimited(), retry_count + 1)) {}

  /// The time at which it resumes, is reset or times out, unless the peer's reachability changes.
  Seconds get_end_time() const { return end_time_; }

  void update_reachability(Seconds now, bool is_reachable) {
    if (now >= end_time_) return;
    end_time_ = is_reachable ? std::min(timeout_time_, find_retransmission(now, max_count)) : timeout_time_;
  }

 private:
  static constexpr Seconds min_interval = 0.2_s;
  static constexpr Seconds max_interval = 120_s;
  static constexpr int max_count = 256;

  /// The first retransmission at or after `earliest`, or retransmission number `last_index` if that is
  /// earlier.
  Seconds find_retransmission(Seconds earliest, int last_index) const {
    Seconds delay;
    for (int index = 0; index < last_index && since_ + delay < earliest; ++index)
      delay += std::min(min_interval * std::exp2(index), max_interval);
    return since_ + delay;
  }

  Seconds since_;
  Seconds timeout_time_;
  Seconds end_time_ = timeout_time_;
};

}  // namespace faultline::storm
