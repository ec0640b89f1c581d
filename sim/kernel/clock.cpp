#include "sim/kernel/clock.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace faultline {

bool Clock::fire_next_timer() {
  if (get_next_due_time() > now_) return false;
  Timer& timer = *heap_.front().timer;
  erase(timer);
  std::exchange(timer.callback_, nullptr)();
  return true;
}

void Clock::insert(Timer& timer, Seconds time) {
  heap_.emplace_back();
  sift_entry(heap_.size() - 1, {std::max(time, now_), next_sequence_++, &timer});
}

void Clock::erase(Timer& timer) {
  const std::size_t vacant_index = std::exchange(timer.heap_index_, Timer::unset);
  const Entry last = heap_.back();
  heap_.pop_back();
  if (vacant_index < heap_.size()) sift_entry(vacant_index, last);
}

void Clock::sift_entry(std::size_t heap_index, Entry entry) {
  const auto move_entry = [&](std::size_t source) {
    heap_[heap_index] = heap_[source];
    heap_[heap_index].timer->heap_index_ = heap_index;
    heap_index = source;
  };
  while (heap_index > 0 && entry.is_before(heap_[(heap_index - 1) / 2])) move_entry((heap_index - 1) / 2);
  for (std::size_t child = 2 * heap_index + 1; child < heap_.size(); child = 2 * heap_index + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].is_before(heap_[child])) ++child;
    if (!heap_[child].is_before(entry)) break;
    move_entry(child);
  }
  heap_[heap_index] = entry;
  entry.timer->heap_index_ = heap_index;
}

Timer::Timer(Timer&& other) noexcept : clock_(other.clock_) { *this = std::move(other); }

Timer& Timer::operator=(Timer&& other) noexcept {
  if (this == &other) return *this;
  cancel();
  clock_ = other.clock_;
  heap_index_ = std::exchange(other.heap_index_, unset);
  callback_ = std::move(other.callback_);
  if (is_set()) clock_->heap_[heap_index_].timer = this;
  return *this;
}

void Timer::schedule_at(Seconds time, Callback callback) {
  cancel();
  if (time.is_unlimited()) return;
  callback_ = std::move(callback);
  clock_->insert(*this, time);
}

void Timer::cancel() {
  if (is_set()) clock_->erase(*this);
}

Seconds Timer::get_due_time() const {
  return is_set() ? clock_->heap_[heap_index_].time : Seconds::make_unlimited();
}

void TimerGroup::schedule_at(Seconds time, Callback callback) {
  if (time.is_unlimited()) return;
  const auto timer = timers_.emplace(timers_.end(), clock_);
  timer->schedule_at(time, [this, timer, callback = std::move(callback)] {
    timers_.erase(timer);
    callback();
  });
}

namespace {

/// Times that differ only by rounding error count as equal.
double count_periods(const PeriodicSchedule& schedule, Seconds time) {
  const Seconds tolerance{1e-9 + 1e-14 * std::abs(time.value())};
  return std::floor((time + tolerance - schedule.phase) / schedule.period);
}

}  // namespace

Seconds PeriodicSchedule::get_last_tick(Seconds time) const {
  return std::min(time, phase + period * count_periods(*this, time));
}

Seconds PeriodicSchedule::get_next_tick(Seconds time) const {
  return time.is_unlimited() ? time : phase + period * (count_periods(*this, time) + 1);
}

}  // namespace faultline
