#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "sim/kernel/random.hpp"
#include "sim/scenario/distribution.hpp"
#include "sim/scenario/fault.hpp"

namespace faultline {

/// The remaining time to the next occurrence of a renewal process, after `elapsed` has already passed.
struct WaitingTime {
  enum class Origin : std::uint8_t { occurrence, arbitrary_time };

  const Distribution* gap = nullptr;
  Origin origin = Origin::arbitrary_time;
  Seconds elapsed;

  /// The cumulative hazard, possibly infinite: the wait exceeds `time` with probability exp(-hazard).
  double compute_hazard(Seconds time) const;
  /// The last time at which the hazard is still below `level`.
  Seconds invert_hazard(double level) const;

  bool operator==(const WaitingTime&) const = default;
};

/// The interval during which one fault occurrence is active.
struct FaultInterval {
  Seconds start;
  Seconds duration;  ///< unlimited if the fault is permanent

  Seconds get_end() const { return start + duration; }
};

/// The intervals of one fault process, in order. A process with `every` and no `at` is stationary, so the run
/// starts at an arbitrary point of it.
class RenewalProcess {
 public:
  /// `staggered` gives a process with a constant gap a random phase, too.
  RenewalProcess(const FaultTiming& timing, const Random& stream, bool staggered);

  /// The intervals that began before the run and are still active at its start.
  std::vector<FaultInterval> get_initial_intervals() const;
  std::optional<FaultInterval> draw_next_interval();

  // The rest is for rare-failure sampling, on a stationary process before any draw_next_interval() call.

  const FaultTiming& get_timing() const { return *timing_; }
  bool is_stationary() const { return stationary_; }
  /// The distribution of the time to the next occurrence, given the initial intervals.
  WaitingTime get_waiting_time() const;
  Seconds get_next_start() const { return next_start_; }
  void set_next_start(Seconds start) { next_start_ = start; }
  /// Forces the duration of a future interval; `interval_index` counts calls of draw_next_interval().
  void set_duration(std::size_t interval_index, Seconds duration) {
    forced_duration_ = {interval_index, duration};
  }
  /// Conditions the duration of every future interval on being at most `max_duration`.
  void limit_durations(Seconds max_duration) { max_duration_ = max_duration; }
  /// Redraws the whole process, conditional on containing `interval`, which starts before the run.
  void redraw_given_interval(const FaultInterval& interval, Random draws);

 private:
  FaultInterval draw_interval(Seconds start, Random& stream) const;
  void add_past_interval(const FaultInterval& interval);
  void draw_history(FaultInterval latest, Random& draws);

  const FaultTiming* timing_;
  Random stream_;
  bool stationary_ = false;
  Seconds age_;  ///< since the last occurrence before the run
  Seconds next_start_ = Seconds::make_unlimited();
  std::vector<FaultInterval> past_;  ///< intervals that end after that occurrence, relative to it
  Seconds past_end_;                 ///< the latest end in `past_`
  std::size_t interval_count_ = 0;
  std::optional<std::pair<std::size_t, Seconds>> forced_duration_;
  Seconds max_duration_ = Seconds::make_unlimited();
};

}  // namespace faultline
