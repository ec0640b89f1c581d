#include "models/flink/checkpoint_coordinator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace faultline::flink {
namespace {

constexpr double max_queued_requests = 1000;
constexpr Seconds millisecond = 0.001_s;

}  // namespace

CheckpointCoordinator::CheckpointCoordinator(const Config& config)
    : period_(std::max(config.interval.value(), config.min_pause)),
      backlog_period_(config.backlog_interval == 0_s ? Seconds::make_unlimited()
                                                     : config.backlog_interval.value_or(0_s)),
      min_pause_(config.min_pause),
      timeout_(config.checkpoint_timeout),
      max_concurrent_(config.max_concurrent),
      tolerable_failures_(config.tolerable_failures) {}

void CheckpointCoordinator::start(Seconds now, Fraction sample) {
  const double choices = std::round((period_ - min_pause_) / millisecond) + 1;
  next_tick_ = now + min_pause_ + millisecond * std::floor(sample * choices);
  last_start_ = now;
}

void CheckpointCoordinator::stop() {
  next_tick_ = requested_time_ = Seconds::make_unlimited();
  is_waiting_for_cleanup_ = false;
  queued_ = 0;
  pending_.clear();
}

void CheckpointCoordinator::drop_ticks(Seconds now) {
  if (next_tick_ < now) next_tick_ += period_ * std::ceil((now - next_tick_) / period_);
}

double CheckpointCoordinator::consume_ticks(Seconds until) {
  const double ticks = std::floor((until - next_tick_) / period_) + 1;
  next_tick_ += period_ * ticks;
  return ticks;
}

std::optional<CheckpointId> CheckpointCoordinator::trigger_checkpoint(Seconds now, bool backlog) {
  if (next_tick_ <= now) {
    queued_ = static_cast<int>(std::min(max_queued_requests, queued_ + consume_ticks(now)));
    should_check_queue_ = true;
  }
  is_waiting_for_cleanup_ = now < get_cleanup_wait_end();
  if (is_waiting_for_cleanup_) return std::nullopt;
  if (requested_time_ <= now) {
    requested_time_ = Seconds::make_unlimited();
    if (pending_.empty() && now >= pause_end_) return add_checkpoint(now);
  }
  if (!std::exchange(should_check_queue_, false) || queued_ == 0 || !has_capacity()) return std::nullopt;
  --queued_;
  if (now < pause_end_) {
    next_tick_ = pause_end_;
    return std::nullopt;
  }
  if (backlog && now < last_start_ + backlog_period_) {
    queued_ = 0;
    next_tick_ = std::min(next_tick_, last_start_ + backlog_period_);
    return std::nullopt;
  }
  return add_checkpoint(now);
}

void CheckpointCoordinator::request_checkpoint(Seconds now) {
  if (pending_.empty()) requested_time_ = std::max(now, pause_end_);
}

CheckpointId CheckpointCoordinator::add_checkpoint(Seconds now) {
  last_start_ = now;
  const CheckpointId id{next_id_++};
  pending_[id] = now + timeout_;
  return id;
}

void CheckpointCoordinator::skip_cycles(int cycles, Seconds cycle) {
  const Seconds delay = cycle * cycles;
  for (Seconds* time : {&pause_end_, &last_start_, &threads_free_time_}) *time += delay;
  for (Seconds& end : cleanup_ends_) end += delay;
  if (cycle == period_ || min_pause_.is_positive()) {
    next_tick_ += delay;
  } else {
    // They run back to back, while the timer keeps its phase and the queue grows.
    queued_ = static_cast<int>(
        std::clamp(queued_ + consume_ticks(last_start_) - cycles, 0.0, max_queued_requests - 1));
  }
  for (auto& [id, expiry] : pending_) expiry += delay;
}

std::optional<CheckpointId> CheckpointCoordinator::find_expired_checkpoint(Seconds now) const {
  if (pending_.empty() || pending_.begin()->second > now) return std::nullopt;
  return pending_.begin()->first;
}

// Ticks that can only be queued need no event: trigger_checkpoint() counts them when capacity is free.
Seconds CheckpointCoordinator::get_next_event_time() const {
  const Seconds expiry = pending_.empty() ? Seconds::make_unlimited() : pending_.begin()->second;
  if (is_waiting_for_cleanup_) return std::min(get_cleanup_wait_end(), expiry);
  return has_capacity() ? std::min({next_tick_, requested_time_, expiry}) : expiry;
}

void CheckpointCoordinator::complete_checkpoint(CheckpointId id, Seconds now) {
  pending_.erase(pending_.begin(), pending_.upper_bound(id));
  pause_end_ = now + min_pause_;
  failures_ = 0;
  should_check_queue_ = true;
}

// The state files and `_metadata` are deleted in parallel, and then their directory.
void CheckpointCoordinator::start_cleanup(Seconds now, double file_count, Seconds request_time,
                                          int thread_count) {
  while (!cleanup_ends_.empty() && cleanup_ends_.front() <= now) cleanup_ends_.pop_front();
  const Seconds start = std::max(now, threads_free_time_);
  const Seconds end = start + request_time * (std::ceil((file_count + 1) / thread_count) + 1);
  cleanup_ends_.insert(std::ranges::upper_bound(cleanup_ends_, end), end);
  cleanup_load_ = request_time * ((file_count + 2) / thread_count);
  threads_free_time_ = start + cleanup_load_;
}

Seconds CheckpointCoordinator::get_cleanup_wait_end() const {
  return cleanup_ends_.size() > max_concurrent_ ? cleanup_ends_[cleanup_ends_.size() - max_concurrent_ - 1]
                                                : 0_s;
}

bool CheckpointCoordinator::fail_checkpoint(CheckpointId id) {
  if (pending_.erase(id) == 0) return false;
  should_check_queue_ = true;
  if (++failures_ <= tolerable_failures_) return false;
  failures_ = 0;
  return true;
}

}  // namespace faultline::flink
