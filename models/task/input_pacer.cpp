#include "models/task/input_pacer.hpp"

#include <algorithm>
#include <utility>

namespace faultline::task {
namespace {

/// The operation stops above the first lead, and resumes at the input's rate near the second.
constexpr Fraction stop_lead = InputPacer::max_lead * 3 / 4;
constexpr Fraction resume_lead = InputPacer::max_lead / 4;
/// Stalled input is polled after this fraction of the time for which it has been stalled.
constexpr Fraction stalled_poll_share = 1.0 / 16;
/// Shorter intervals may not advance the clock.
constexpr Seconds min_poll_interval = 0.001_s;

}  // namespace

InputPacer::InputPacer(Clock& clock, Operation& operation, std::function<Fraction()> get_input_progress)
    : clock_(clock), operation_(operation), get_input_progress_(std::move(get_input_progress)) {
  update_throttle();
}

void InputPacer::set_stalled(bool stalled) {
  if (stalled) {
    timer_.cancel();
  } else {
    // A sample that includes the stall would understate the input's rate.
    sample_time_ = last_advance_time_ = clock_.now();
    update_throttle();
  }
}

void InputPacer::update_throttle() {
  const Seconds own_duration{1 / operation_.get_uncontended_rate()};
  if (!own_duration.is_positive()) return;
  const Fraction arrived = get_input_progress_();
  const Fraction lead = operation_.get_progress() - arrived;
  const Seconds now = clock_.now();
  const Seconds elapsed = now - std::exchange(sample_time_, now);
  const Fraction advance = arrived - std::exchange(input_progress_, arrived);
  const bool is_arriving = advance > 0 && elapsed.is_positive();
  // The duration of the whole input at its recent rate.
  const Seconds input_duration = is_arriving ? elapsed / advance : 0_s;
  (is_arriving ? last_advance_time_ : arrival_start_time_) = now;
  // A rate is extrapolated for no longer than it has been observed.
  const Seconds max_delay =
      is_arriving ? now - arrival_start_time_ : (now - last_advance_time_) * stalled_poll_share;

  Seconds delay;
  if (lead > stop_lead) {
    throttle_ = Seconds::make_unlimited();
    delay = is_arriving ? std::min(input_duration * (lead - resume_lead), max_delay)
                        : std::max(own_duration * resume_lead, max_delay);
  } else {
    if (throttle_.is_unlimited()) throttle_ = input_duration;
    if (lead < 0) throttle_ = 0_s;
    delay = std::max(own_duration * (max_lead - lead), std::min(throttle_ * (max_lead - lead), max_delay));
  }
  operation_.set_throttle(throttle_);
  timer_.schedule_after(std::max(delay, min_poll_interval), [this] { update_throttle(); });
}

}  // namespace faultline::task
