#include "models/dataflow/arrivals.hpp"

#include <cmath>

namespace faultline::streaming {
namespace {

/// Expiry checks per retention period for a reader whose lag exceeds the retention.
constexpr double expiry_check_count = 20;

}  // namespace

// Probes slightly past `position`; otherwise rounding leaves one record pending over a zero-rate interval.
Seconds ArrivalSchedule::get_arrival_time(Fraction position) const {
  const Fraction probe = position + 2 * get_tolerance();
  if (probe >= 1) return Seconds::make_unlimited();
  const double days = std::floor(probe * volume_ / daily_volume_);
  double remaining = probe * volume_ - days * daily_volume_;
  Seconds time = day * days;
  for (const double rate : stream_.daily_profile) {
    const double volume = rate * stream_.get_step_duration().value();
    if (remaining < volume)
      return time + Seconds{std::max(0.0, remaining - 2 * get_tolerance() * volume_) / rate};
    remaining -= volume;
    time += stream_.get_step_duration();
  }
  return time;
}

double ArrivalSchedule::get_speed(Seconds time) const {
  return time < get_end_time()
             ? stream_.daily_profile[get_step_index(time) % stream_.daily_profile.size()] / volume_
             : 0;
}

Seconds ArrivalSchedule::find_rate_change(Seconds time) const {
  if (time >= get_end_time()) return Seconds::make_unlimited();
  const std::vector<double>& rates = stream_.daily_profile;
  const std::size_t current = get_step_index(time);
  for (std::size_t step = current + 1; step < current + rates.size(); ++step) {
    if (rates[step % rates.size()] != rates[current % rates.size()])
      return std::min(get_end_time(), stream_.get_step_duration() * static_cast<double>(step));
  }
  return get_end_time();
}

std::optional<Fraction> ArrivalSchedule::find_breakpoint(Fraction position) const {
  const Seconds change = find_rate_change(get_arrival_time(std::max(0.0, position)));
  if (change >= get_end_time()) return std::nullopt;
  return get_position(change) - 2 * get_tolerance();
}

Seconds ArrivalSchedule::get_next_sample(Fraction position, double speed, Seconds now) const {
  if (now >= get_end_time() || get_position(now) - position <= get_tolerance())
    return Seconds::make_unlimited();
  const std::optional<Fraction> breakpoint = find_breakpoint(position);
  if (!breakpoint) return Seconds::make_unlimited();
  const Seconds delay{std::max(0.0, *breakpoint - position) / speed};
  return now + (delay > lag_resolution * 2 ? delay - lag_resolution : delay + lag_resolution);
}

Seconds ArrivalSchedule::get_next_expiry(Fraction position, Seconds retention, Seconds now) const {
  return now + std::max(retention - get_lag(position, now), retention / expiry_check_count);
}

Seconds ArrivalSchedule::estimate_drain_time(Fraction backlog, double speed) const {
  const double net_speed = speed - get_mean_speed();
  return net_speed > 1e-9 * speed ? Seconds{backlog / net_speed} : Seconds::make_unlimited();
}

}  // namespace faultline::streaming
