#include "models/hadoop/mapreduce/rules/heartbeat_schedule.hpp"

#include <algorithm>
#include <cmath>

namespace faultline::mapreduce {

Seconds compute_heartbeat_interval(const Config& config, int trackers) {
  if (config.version == Version::v0_20) return std::max(3_s, Seconds{std::ceil(trackers / 100.0)});
  const double millis = std::trunc(1000 * config.heartbeat_scaling * trackers / config.heartbeats_per_second);
  return Seconds{std::max(300.0, millis) / 1000};
}

Seconds compute_heartbeat_delay(const Config& config, Seconds interval, int ended_attempts) {
  if (!config.out_of_band || config.version == Version::v0_20) return interval;
  const double divisor = static_cast<double>(ended_attempts) * config.out_of_band_damper + 1;
  return Seconds{std::floor(std::round(interval.value() * 1000) / divisor) / 1000};
}

Seconds compute_expiry_time(Seconds expiry, Seconds phase, Seconds time) {
  return PeriodicSchedule{phase, expiry / 3}.get_next_tick(time + expiry);
}

Fraction HeartbeatSchedule::get_phase(Seconds time) const {
  return (time - PeriodicSchedule{origin_, interval_}.get_last_tick(time)) / interval_;
}

void HeartbeatSchedule::set_interval(Seconds now, Seconds interval) {
  if (interval == interval_) return;
  origin_ = now - interval * get_phase(now);
  interval_ = interval;
}

void HeartbeatSchedule::add(WorkerId tracker, Fraction phase) {
  phases_.resize(std::max(phases_.size(), to_index(tracker) + 1));
  phases_[tracker] = phase;
}

void HeartbeatSchedule::set_free(WorkerId tracker, Slot slot, bool free) {
  if (free) {
    free_[slot].emplace(phases_[tracker], tracker);
  } else {
    free_[slot].erase({phases_[tracker], tracker});
  }
}

std::optional<WorkerId> HeartbeatSchedule::find_next_free_tracker(Slot slot, Seconds now) const {
  const auto& trackers = free_[slot];
  if (trackers.empty()) return std::nullopt;
  const auto wrap_around = [&](auto position) {
    return position == trackers.end() ? trackers.begin() : position;
  };
  // Rounding may select a tracker whose heartbeat is exactly now; then its successor is earlier.
  const auto first = wrap_around(trackers.lower_bound({get_phase(now), WorkerId{}}));
  const auto second = wrap_around(std::next(first));
  return get_heartbeats(first->second).get_next_tick(now) <= get_heartbeats(second->second).get_next_tick(now)
             ? first->second
             : second->second;
}

}  // namespace faultline::mapreduce
