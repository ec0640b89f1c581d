#include "models/streaming/lag_monitor.hpp"

#include <utility>

namespace faultline::streaming {

LagMonitor::LagMonitor(World& world, const ArrivalSchedule& arrivals, const StreamProgress& progress)
    : world_(world), arrivals_(arrivals), progress_(progress) {
  const Seconds lag = arrivals.get_lag(0, world.now());
  world.record_event(event::LagSampled{lag, lag});
}

void LagMonitor::begin_change() {
  if (flush_timer_.is_set() || world_.now() > arrivals_.get_end_time()) return;
  record_lags();
  flush_timer_.schedule_after(0_s, [this] { flush(); });
}

void LagMonitor::flush() {
  flush_timer_.cancel();
  record_lags();
  if (world_.now() <= arrivals_.get_end_time()) track_catch_up();
}

void LagMonitor::record_lags() {
  if (world_.now() > arrivals_.get_end_time()) return;
  world_.record_event(event::LagSampled{arrivals_.get_lag(progress_.get_processed_position(), world_.now()),
                                        arrivals_.get_lag(progress_.get_visible_position(), world_.now())});
}

// After a slowdown ends, draining any backlog counts as a catch-up.
void LagMonitor::handle_host_change(NodeId host, const HostState& before) {
  const HostState& state = world_.get_hosts()[host];
  disrupted_ |= state.cpu_factor > before.cpu_factor || state.disk_factor > before.disk_factor ||
                state.network_factor > before.network_factor;
}

// A second disruption before the backlog is drained extends the same catch-up.
void LagMonitor::track_catch_up() {
  if (!progress_.is_flowing()) {
    disrupted_ = has_flowed_;
    return;
  }
  has_flowed_ = true;
  const bool behind = progress_.is_behind();
  if (std::exchange(disrupted_, false) && behind && !resume_time_) {
    resume_time_ = world_.now();
    first_forecast_ = progress_.estimate_catch_up();
  }
  if (!resume_time_) return;
  if (!behind) {
    world_.record_event(event::BacklogCleared{world_.now() - *resume_time_});
    resume_time_.reset();
  } else if (world_.now() >= arrivals_.get_end_time()) {
    const Seconds elapsed = world_.now() - *resume_time_;
    const Seconds remaining = progress_.estimate_catch_up();
    const bool is_diverging = elapsed > first_forecast_ && remaining > first_forecast_;
    forecast_ = is_diverging ? Seconds::make_unlimited() : elapsed + remaining;
  }
}

void LagMonitor::close(bool succeeded) {
  record_lags();
  if (!resume_time_) return;
  if (!succeeded) forecast_ = Seconds::make_unlimited();
  if (forecast_) world_.record_event(event::BacklogCleared{*forecast_});
}

}  // namespace faultline::streaming
