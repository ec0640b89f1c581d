#include "analysis/metrics/stream_run_metrics.hpp"

#include <algorithm>
#include <utility>

namespace faultline {
namespace {

/// The two lags over time, and the time for which the visible lag exceeded the objective. Peaks and late time
/// count from the end of the warm-up.
class LagCurve {
 public:
  struct Point {
    Seconds time;
    event::LagSampled lags;
    Seconds late_time;  ///< cumulative
  };

  LagCurve(Seconds objective, Seconds warmup) : objective_(objective), warmup_(warmup) {}

  const std::vector<Point>& get_points() const { return points_; }
  const event::LagSampled& get_peaks() const { return peaks_; }

  void add_point(Seconds time, event::LagSampled lags) {
    if (time < warmup_) {
      points_.push_back({time, lags, 0_s});
      return;
    }
    if (const Point before = points_.back(); before.time < warmup_) {
      const Fraction share = (warmup_ - before.time) / (time - before.time);
      const auto interpolate = [share](Seconds from, Seconds to) { return from + (to - from) * share; };
      peaks_ = {interpolate(before.lags.processing, lags.processing),
                interpolate(before.lags.visible, lags.visible)};
      points_.push_back({warmup_, peaks_, 0_s});
    }
    peaks_ = {std::max(peaks_.processing, lags.processing), std::max(peaks_.visible, lags.visible)};
    const Point& last = points_.back();
    const auto [low, high] = std::minmax(last.lags.visible, lags.visible);
    const Fraction late_share =
        high <= objective_ ? 0 : (low >= objective_ ? 1 : (high - objective_) / (high - low));
    points_.push_back({time, lags, last.late_time + (time - last.time) * late_share});
  }

  void repeat_cycle(const event::LagRepeated& repeat, Seconds until) {
    while (points_.back().time > repeat.since) points_.pop_back();
    // There is a point at the start of the cycle, within rounding error.
    const auto start =
        std::ranges::lower_bound(points_, repeat.since - repeat.cycle * (1 + 1e-6), {}, &Point::time);
    Point last = points_.back();
    last.late_time += (last.late_time - start->late_time) * ((until - repeat.since) / repeat.cycle);
    last.time = until;
    points_.push_back(last);
  }

 private:
  Seconds objective_;
  Seconds warmup_;
  event::LagSampled peaks_;
  std::vector<Point> points_{Point{}};
};

/// Subtracts up to `work` from `usage`, with proportional bytes. Returns the remainder of `work`.
Work deduct_work(ResourceUsage& usage, Work work) {
  if (!usage.work.is_positive() || !work.is_positive()) return work;
  const Work deducted = std::min(work, usage.work);
  usage = usage * (1 - deducted / usage.work);
  return work - deducted;
}

}  // namespace

StreamRunMetrics compute_stream_metrics(const EventLog& log, const Stream& stream, Seconds warmup) {
  StreamRunMetrics metrics;
  LagCurve curve(stream.lag_objective.value_or(Seconds::make_unlimited()), warmup);
  for (const auto& [time, event] : log.entries) {
    if (const auto* lags = std::get_if<event::LagSampled>(&event)) {
      curve.add_point(time, *lags);
    } else if (const auto* repeat = std::get_if<event::LagRepeated>(&event)) {
      curve.repeat_cycle(*repeat, time);
    } else if (const auto* caught_up = std::get_if<event::BacklogCleared>(&event)) {
      if (time >= warmup) metrics.catch_ups.push_back(caught_up->duration);
    } else if (const auto* miscounted = std::get_if<event::RecordErrorsCounted>(&event)) {
      metrics.duplicate_records = miscounted->duplicate_records;
      metrics.lost_records = miscounted->lost_records;
      metrics.overcounted_records = miscounted->overcounted_records;
    } else if (const auto* ended = std::get_if<event::JobEnded>(&event)) {
      metrics.ran_to_end = ended->outcome == JobOutcome::succeeded;
    }
  }
  if (const LagCurve::Point last = curve.get_points().back();
      !metrics.ran_to_end && last.time < stream.duration) {
    const Seconds remaining = stream.duration - last.time;
    curve.add_point(stream.duration, {last.lags.processing + remaining, last.lags.visible + remaining});
  }
  metrics.max_lag = curve.get_peaks().processing;
  metrics.visible_lag = curve.get_peaks().visible;
  if (stream.lag_objective)
    metrics.availability =
        std::max(0.0, 1 - curve.get_points().back().late_time / (stream.duration - warmup));
  return metrics;
}

void exclude_stream_warmup(WorkAccount& account, Bytes& protection, const EventLog& log, Seconds warmup) {
  if (!warmup.is_positive()) return;
  Work computed;
  ResourceUsage lost;
  ResourceUsage abandoned;
  bool is_resubmitted_later = false;
  for (const auto& [time, event] : log.entries) {
    if (const auto* compute = std::get_if<event::WorkComputed>(&event); compute && compute->since < warmup) {
      computed += compute->work * (time <= warmup ? 1 : (warmup - compute->since) / (time - compute->since));
    } else if (std::holds_alternative<event::JobResubmitted>(event)) {
      lost += std::exchange(abandoned, {});
      is_resubmitted_later = time >= warmup;
    } else if (time >= warmup) {
      continue;
    } else if (const auto* accounted = std::get_if<event::WorkAccounted>(&event)) {
      (accounted->outcome == WorkOutcome::lost ? lost : abandoned) += accounted->usage;
    } else if (const auto* written = std::get_if<event::RecoveryDataWritten>(&event)) {
      protection -= written->bytes;
    }
  }
  const auto subtract_usage = [](ResourceUsage& usage, ResourceUsage part) {
    usage = {std::max(usage.work - part.work, Work{}), std::max(usage.bytes - part.bytes, Bytes{})};
  };
  subtract_usage(account.lost, lost);
  subtract_usage(account.abandoned, abandoned);
  protection = std::max(protection, Bytes{});

  // Work that is unaccounted at the end of the warm-up takes the outcome of its submission.
  Work unaccounted = computed - lost.work - abandoned.work;
  if (is_resubmitted_later) unaccounted = deduct_work(account.lost, unaccounted);
  for (ResourceUsage* usage : {&account.useful, &account.abandoned, &account.lost})
    unaccounted = deduct_work(*usage, unaccounted);
}

}  // namespace faultline
