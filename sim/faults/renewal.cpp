#include "sim/faults/renewal.hpp"

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>
#include <span>

#include "sim/kernel/duration_tail.hpp"

namespace faultline {
namespace {

constexpr int max_past_intervals = 10'000;

/// How long before the latest occurrence an interval may have begun and still be active.
Seconds get_look_back_time(const Distribution& duration) {
  constexpr Seconds ten_years{10 * 365 * 86'400.0};
  return std::max(duration.mean * 100, std::min(get_tail_bound(duration), ten_years));
}

double compute_normal_tail(double deviations) { return std::erfc(deviations / std::numbers::sqrt2) / 2; }

double compute_weibull_hazard(const Distribution& gap, Seconds time) {
  return std::pow(time / gap.mean * std::tgamma(1 + 1 / gap.shape), gap.shape);
}

double compute_lognormal_z_score(const Distribution& gap, Seconds time) {
  return std::log(time / gap.mean) / gap.sigma + gap.sigma / 2;
}

/// -ln of the probability that a gap is longer than `time`.
double compute_gap_hazard(const Distribution& gap, Seconds time) {
  switch (get_effective_kind(gap)) {
    case DistributionKind::constant:
      break;
    case DistributionKind::exponential:
      return time / gap.mean;
    case DistributionKind::weibull:
      return compute_weibull_hazard(gap, time);
    case DistributionKind::lognormal:
      return -std::log(compute_normal_tail(compute_lognormal_z_score(gap, time)));
    case DistributionKind::uniform:
      return -std::log(std::clamp((gap.max - time) / (gap.max - gap.min), 0.0, 1.0));
  }
  return time < gap.mean ? 0 : HUGE_VAL;
}

/// -ln of the probability that a window of length `time` has no occurrence: E[max(gap - time, 0)] / E[gap].
double compute_residual_hazard(const Distribution& gap, Seconds time) {
  switch (get_effective_kind(gap)) {
    case DistributionKind::constant:
      break;
    case DistributionKind::exponential:
      return time / gap.mean;
    case DistributionKind::weibull:
      return -std::log(
          boost::math::gamma_q(1 / gap.shape, std::min(compute_weibull_hazard(gap, time), 1e300)));
    case DistributionKind::lognormal: {
      const double score = compute_lognormal_z_score(gap, time);
      return -std::log(std::max(
          0.0, compute_normal_tail(score - gap.sigma) - time / gap.mean * compute_normal_tail(score)));
    }
    case DistributionKind::uniform:
      if (time <= gap.min) break;
      return compute_gap_hazard(gap, time) - std::log(std::max(0.0, (gap.max - time) / gap.mean / 2));
  }
  return -std::log1p(-std::min(1.0, time / gap.mean));
}

}  // namespace

RenewalProcess::RenewalProcess(const FaultTiming& timing, const Random& stream, bool staggered)
    : timing_(&timing), stream_(stream) {
  if (timing.start) {
    next_start_ = *timing.start;
  } else if (!timing.interval) {
    past_.push_back(draw_interval(0_s, stream_));
  } else if (timing.interval->kind == DistributionKind::constant && !staggered) {
    next_start_ = timing.interval->mean;
  } else {
    stationary_ = true;
    const Seconds gap = stream_.draw_length_biased_gap(*timing.interval);
    next_start_ = gap * stream_.draw_fraction();
    age_ = gap - next_start_;
    // A node that failed permanently before the run is not part of the cluster.
    if (!timing.duration || timing.duration->mean.is_unlimited()) return;
    Random past = stream_.derive_stream("past");
    draw_history(draw_interval(0_s, past), past);
  }
}

void RenewalProcess::draw_history(FaultInterval latest, Random& draws) {
  const Seconds earliest = latest.start - get_look_back_time(*timing_->duration);
  FaultInterval interval = latest;
  for (int count = 0; interval.start > earliest && count < max_past_intervals; ++count) {
    add_past_interval(interval);
    interval = draw_interval(interval.start - draws.draw_duration(*timing_->interval), draws);
  }
}

void RenewalProcess::add_past_interval(const FaultInterval& interval) {
  if (!interval.get_end().is_positive()) return;
  past_.push_back(interval);
  past_end_ = std::max(past_end_, interval.get_end());
}

std::vector<FaultInterval> RenewalProcess::get_initial_intervals() const {
  std::vector<FaultInterval> intervals;
  for (const FaultInterval& interval : past_) {
    if (!stationary_ || interval.get_end() > age_)
      intervals.push_back({interval.start - age_, interval.duration});
  }
  return intervals;
}

FaultInterval RenewalProcess::draw_interval(Seconds start, Random& stream) const {
  return {start, timing_->duration ? stream.draw_duration(*timing_->duration) : Seconds::make_unlimited()};
}

std::optional<FaultInterval> RenewalProcess::draw_next_interval() {
  if (next_start_.is_unlimited()) return std::nullopt;
  FaultInterval interval = draw_interval(next_start_, stream_);
  if (interval.duration > max_duration_) {
    Random retries = stream_.derive_stream("limited", interval_count_);
    while (interval.duration > max_duration_) interval = draw_interval(next_start_, retries);
  }
  if (forced_duration_ && forced_duration_->first == interval_count_)
    interval.duration = forced_duration_->second;
  ++interval_count_;
  next_start_ += timing_->interval ? stream_.draw_duration(*timing_->interval) : Seconds::make_unlimited();
  return interval;
}

WaitingTime RenewalProcess::get_waiting_time() const {
  // With no initial interval, the time of the last occurrence does not affect the run, so it is averaged out.
  return age_ < past_end_ ? WaitingTime{&*timing_->interval, WaitingTime::Origin::occurrence, age_}
                          : WaitingTime{&*timing_->interval, WaitingTime::Origin::arbitrary_time, past_end_};
}

// Conditional on one occurrence, a renewal process has independent gaps in both directions.
void RenewalProcess::redraw_given_interval(const FaultInterval& interval, Random draws) {
  if (-interval.start > timing_->interval->mean * max_past_intervals) {
    // Too old to affect the latest occurrences.
    add_past_interval({interval.start + age_, interval.duration});
    return;
  }
  std::vector<FaultInterval> intervals{interval};
  next_start_ = interval.start + draws.draw_duration(*timing_->interval);
  for (; next_start_ < 0_s; next_start_ += draws.draw_duration(*timing_->interval))
    intervals.push_back(draw_interval(next_start_, draws));
  age_ = -intervals.back().start;
  past_.clear();
  past_end_ = 0_s;
  for (FaultInterval& shifted : intervals) shifted.start += age_;
  for (const FaultInterval& later : std::span{intervals}.subspan(1)) add_past_interval(later);
  draw_history(intervals.front(), draws);
}

double WaitingTime::compute_hazard(Seconds time) const {
  if (!time.is_positive()) return 0;
  const auto hazard_function = origin == Origin::occurrence ? compute_gap_hazard : compute_residual_hazard;
  const double total = hazard_function(*gap, elapsed + time);
  return std::isinf(total) ? total : std::max(0.0, total - hazard_function(*gap, elapsed));
}

Seconds WaitingTime::invert_hazard(double level) const {
  return find_last_time(gap->mean, [&](Seconds time) { return compute_hazard(time) < level; });
}

}  // namespace faultline
