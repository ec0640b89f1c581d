#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <vector>

#include "sim/core/units.hpp"

namespace faultline {

using Callback = std::function<void()>;
class Timer;

/// The simulation clock and event queue. Timers due at the same time fire in scheduling order.
class Clock {
 public:
  Seconds now() const { return now_; }

  /// The due time of the next timer; unlimited if none is set.
  Seconds get_next_due_time() const { return heap_.empty() ? Seconds::make_unlimited() : heap_.front().time; }
  /// Sets the current time without firing any timer.
  void advance_to(Seconds time) { now_ = time; }
  /// Fires the first timer that is due. Returns false if there is none.
  bool fire_next_timer();

 private:
  friend Timer;
  struct Entry {
    Seconds time;
    std::uint64_t sequence;
    Timer* timer;
    bool is_before(const Entry& other) const {
      return time < other.time || (time == other.time && sequence < other.sequence);
    }
  };
  void insert(Timer& timer, Seconds time);
  void erase(Timer& timer);
  void sift_entry(std::size_t heap_index, Entry entry);

  // A binary heap. Each timer stores its heap index, so cancelling it removes its entry.
  std::vector<Entry> heap_;
  std::uint64_t next_sequence_ = 0;
  Seconds now_;
};

/// One pending callback, cancelled when the timer is set again or destroyed. The callback may destroy it.
class Timer {
 public:
  explicit Timer(Clock& clock) : clock_(&clock) {}
  Timer(Timer&& other) noexcept;
  Timer& operator=(Timer&& other) noexcept;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  /// A `time` in the past fires now; an unlimited `time` never fires.
  void schedule_at(Seconds time, Callback callback);
  void schedule_after(Seconds delay, Callback callback) {
    schedule_at(clock_->now() + delay, std::move(callback));
  }
  void cancel();
  bool is_set() const { return heap_index_ != unset; }
  /// Unlimited if the timer is not set.
  Seconds get_due_time() const;

 private:
  friend Clock;
  static constexpr std::size_t unset = SIZE_MAX;

  Clock* clock_;
  std::size_t heap_index_ = unset;
  Callback callback_;
};

/// Timers that cannot be cancelled individually. All are cancelled when the group is destroyed.
class TimerGroup {
 public:
  explicit TimerGroup(Clock& clock) : clock_(clock) {}
  void schedule_at(Seconds time, Callback callback);

 private:
  Clock& clock_;
  std::list<Timer> timers_;
};

/// The ticks of a periodic event that is computed instead of simulated, such as an idle heartbeat or a scan.
struct PeriodicSchedule {
  Seconds phase;  ///< the time of any one tick
  Seconds period;

  /// The latest tick at or before `time`.
  Seconds get_last_tick(Seconds time) const;
  /// The first tick strictly after `time`.
  Seconds get_next_tick(Seconds time) const;
};

}  // namespace faultline
