#include "models/storm/spout.hpp"

#include <algorithm>
#include <utility>

namespace faultline::storm {
namespace {

/// Steps whose end times differ by less than this end together.
constexpr Seconds time_epsilon = 1e-7_s;
/// The number of tuples that repeatedly hash to a dead acker decays geometrically; below this it is zero.
constexpr Records min_tuples{0.01};
constexpr Fraction unlimited_quota = Seconds::make_unlimited().value();

}  // namespace

// Tuples that pass a filter have both a higher failure probability and a higher cost than the rest.
Fraction Spout::get_replay_size() const {
  return std::max(retry_.get_count(), (retry_.dropped.cost + retry_.unacked.cost).get_ratio(estimate_.full));
}

Fraction Spout::get_acked_position() const {
  return config_.is_tracking() ? std::min({read_, new_bucket_.get_oldest_position(),
                                           old_bucket_.get_oldest_position(), retry_.get_oldest_position()})
                               : read_;
}

Fraction Spout::get_low_watermark(Seconds now) const {
  const bool is_held = config_.is_tracking() && (has_failures() || is_failing());
  return is_held || is_replaying() ? std::min(get_acked_position(), retry_.get_oldest_position())
                                   : read_ + speed_ * (now - now_).value();
}

Fraction Spout::get_pending_quota() const {
  const int limit = config_.max_spout_pending.value_or(0);
  if (limit == 0 || limit == unlimited_count || !config_.is_tracking()) return unlimited_quota;
  const Fraction max_pending = limit / records_.value();
  const Fraction quota = max_pending - new_bucket_.get_count() - old_bucket_.get_count();
  return quota > max_pending * 1e-9 ? quota : 0;
}

Fraction Spout::get_uncommitted_quota() const {
  if (config_.max_uncommitted == unlimited_count || !config_.is_tracking()) return unlimited_quota;
  const Fraction quota = config_.max_uncommitted / records_.value() - (read_ - get_acked_position());
  return quota > arrivals_.get_tolerance() || !has_failures() ? quota : 0;
}

Seconds Spout::estimate_catch_up() const {
  if (!is_behind()) return 0_s;
  const Fraction remaining = get_backlog() + get_replay_size();
  const Seconds tick = has_pending_tuples() ? config_.message_timeout : 0_s;
  if (remaining <= 0 || get_pending_quota() <= 0 || get_uncommitted_quota() <= 0) return tick;
  return std::max(tick, arrivals_.estimate_drain_time(remaining, speed_));
}

double Spout::get_max_speed() const {
  double speed = arrivals_.get_mean_speed() * streaming::max_replay_factor;
  if (!config_.is_tracking()) return speed;
  if (config_.max_spout_pending.value_or(0) > 0 && context_.complete_latency.is_positive())
    speed =
        std::min(speed, *config_.max_spout_pending / records_.value() / context_.complete_latency.value());
  if (config_.max_uncommitted != unlimited_count && !is_replaying())
    speed = std::min(speed, config_.max_uncommitted / records_.value() / config_.commit_period.value());
  return speed;
}

void Spout::add_lost_acks(const TupleBatch& complete, FailedTuples& failed) const {
  failed.unacked +=
      TupleBatch{complete.count, complete.cost, complete.cost, 1, 0, estimate_.complete}.scale_by(
          1 - estimate_.acked);
}

Spout::Emission Spout::emit_new_tuples() const {
  Emission emission{{}, estimate_.executed, {}, {}};
  emission.failed.dropped += {.count = 1 - estimate_.complete,
                              .cost = estimate_.get_incomplete_cost(),
                              .executed = estimate_.get_incomplete_executed_totals(),
                              .complete_share = estimate_.complete};
  add_lost_acks({estimate_.complete, estimate_.of_complete}, emission.failed);
  return emission;
}

// A key routes a tuple identically each time, so it fails again while the task that dropped it is
// unavailable.
Spout::Emission Spout::emit_replayed_tuples() const {
  Emission emission;
  const Fraction complete_share = estimate_.complete;
  const bool is_idle = estimate_.full.work.is_positive() && !estimate_.executed.work.is_positive();
  const auto replay_batch = [&](TupleBatch FailedTuples::* kind, Fraction failure_probability) {
    const Fraction failed_share = is_idle ? 1 : failure_probability;
    const TupleBatch batch = (retry_.*kind).scale_by(1 / get_replay_size());
    const TupleBatch complete = batch.scale_by(1 - failed_share);
    TupleBatch failed = batch.scale_by(failed_share);
    failed.executed = failed.cost.scale_by_ratio(estimate_.get_incomplete_executed_totals(),
                                                 estimate_.get_incomplete_cost());
    failed.complete_share = complete_share;
    emission.failed.*kind += failed;
    add_lost_acks(complete, emission.failed);
    emission.executed += complete.cost + failed.executed;
    emission.redirected += complete.get_unprocessed_totals();
    emission.repeated += batch.executed;
  };
  const Fraction dropped_baseline = retry_.dropped.complete_share;
  const Fraction any_fails = complete_share < 1 ? 1 : 0;
  replay_batch(&FailedTuples::dropped,
               complete_share > dropped_baseline ? (1 - complete_share) / (1 - dropped_baseline) : any_fails);
  const Fraction unacked_baseline = retry_.unacked.complete_share;
  const Fraction all_fail = complete_share > 0 ? 0 : 1;
  replay_batch(&FailedTuples::unacked,
               complete_share < unacked_baseline ? 1 - complete_share / unacked_baseline : all_fail);
  return emission;
}

void Spout::expire_records(Fraction cutoff) {
  for (TupleBatch* tuples : {&retry_.dropped, &retry_.unacked}) {
    if (tuples->count > 0) errors_.missed += tuples->take_tuples_before(cutoff).get_unprocessed_totals();
  }
  if (cutoff - read_ > arrivals_.get_tolerance()) {
    errors_.missed += estimate_.full * (cutoff - read_);
    read_ = cutoff;
  }
  committed_ = std::max(committed_, std::min(cutoff, get_acked_position()));
}

double Spout::request_speed() {
  if (!retention_.is_unlimited()) expire_records(arrivals_.get_position(now_ - retention_));
  emission_ = is_replaying() ? emit_replayed_tuples() : emit_new_tuples();
  if (get_pending_quota() <= 0 || (!is_replaying() && get_uncommitted_quota() <= 0)) return 0;
  return get_ready_amount() > 0 ? get_max_speed() : std::min(get_max_speed(), arrivals_.get_speed(now_));
}

Seconds Spout::set_speed(double speed, Fraction late) {
  speed_ = speed * (1 - late);
  late_speed_ = speed * late;
  step_ = unlimited_quota;
  const double rate = arrivals_.get_speed(now_);
  if (is_replaying()) {
    step_ = queued_stale_ > 0 ? std::min(queued_stale_, get_replay_size()) : get_replay_size();
  } else {
    if (get_backlog() > 0 && speed_ > rate) step_ = get_backlog() * speed_ / (speed_ - rate);
    if (is_failing() || has_pending_tuples()) step_ = std::min(step_, get_uncommitted_quota());
  }
  if (is_failing()) step_ = std::min(step_, get_pending_quota() / emission_.failed.get_count());
  step_end_ = speed_ > 0 ? now_ + Seconds{step_ / speed_} : Seconds::make_unlimited();
  const bool may_expire = speed > 0 && !retention_.is_unlimited() && (speed_ != rate || is_replaying());
  if (!may_expire) return step_end_;
  return std::min(step_end_,
                  arrivals_.get_next_expiry(std::min(read_, retry_.get_oldest_position()), retention_, now_));
}

void Spout::advance_time(Seconds now) {
  const Seconds before = std::exchange(now_, now);
  const Fraction acked_before = get_acked_position();
  const Fraction amount = now >= step_end_ - time_epsilon ? step_ : speed_ * (now - before).value();
  if (late_speed_ > 0) errors_.repeated += emission_.executed * (late_speed_ * (now - before).value());
  if (amount > 0) {
    FailedTuples source;
    if (is_replaying()) {
      const Fraction share = std::min(1.0, amount / get_replay_size());
      source = {retry_.dropped.take_oldest_tuples(share), retry_.unacked.take_oldest_tuples(share)};
      source.unacked += source.dropped;
      errors_.repeated += emission_.repeated * amount;
    } else {
      source.dropped = source.unacked = TupleBatch{}.assign_range(read_, read_ + amount);
      read_ += amount;
    }
    new_bucket_.dropped +=
        emission_.failed.dropped.scale_by(amount).assign_range(source.dropped.from, source.dropped.to);
    new_bucket_.unacked +=
        emission_.failed.unacked.scale_by(amount).assign_range(source.unacked.from, source.unacked.to);
    discard_undelivered_tuples();
  }
  queued_stale_ =
      is_replaying() && queued_stale_ - amount > arrivals_.get_tolerance() ? queued_stale_ - amount : 0;
  if (const Seconds commit = context_.commits.get_last_tick(now); connected_ && commit > before)
    committed_ = std::max(committed_, acked_before + (get_acked_position() - acked_before) *
                                                         ((commit - before) / (now - before)));
  speed_ = late_speed_ = 0;
  step_end_ = Seconds::make_unlimited();
}

void Spout::discard_undelivered_tuples() {
  if (context_.is_buffering) return;
  stale_ = {};
  if (!config_.is_tracking())
    errors_.missed += std::exchange(new_bucket_, {}).dropped.get_unprocessed_totals();
}

void Spout::append_cursors(std::vector<Cursor>& unprocessed, std::vector<Cursor>& unpublished) const {
  const auto add_cursor = [&](Cursor cursor, bool is_published) {
    unprocessed.push_back(cursor);
    if (!is_published) unpublished.push_back(cursor);
  };
  add_cursor({read_, is_replaying() ? 0 : speed_}, false);
  if (queued_stale_ > 0) add_cursor({waiting_position_}, true);
  const bool keeps_failures = speed_ > 0 && (config_.is_tracking() || context_.is_buffering);
  for (const auto kind : {&FailedTuples::dropped, &FailedTuples::unacked}) {
    const bool is_published = kind == &FailedTuples::unacked;
    const TupleBatch& next = retry_.*kind;
    if (next.count > 0)
      add_cursor({next.from, (next.to - next.from) * speed_ / get_replay_size()}, is_published);
    Fraction oldest = std::min((new_bucket_.*kind).from, (old_bucket_.*kind).from);
    if (keeps_failures && (emission_.failed.*kind).count > 0)
      oldest = std::min(oldest, !is_replaying() ? read_
                                : is_published  ? retry_.get_oldest_position()
                                                : next.from);
    if (oldest < 1) add_cursor({oldest}, is_published);
  }
}

void Spout::update_estimate(const DeliveryEstimate& estimate, bool resumed) {
  const DeliveryEstimate before = std::exchange(estimate_, estimate);
  const auto get_recovered_amount = [](Fraction previous, Fraction current) {
    return current > previous ? (current - previous) / (1 - previous) : 0;
  };
  const auto finish_pending_tuples = [&](TupleBatch FailedTuples::* kind, Fraction share) {
    for (FailedTuples* bucket : {&new_bucket_, &old_bucket_}) {
      const TupleBatch batch = (bucket->*kind).take_uniform_share(share);
      if (kind == &FailedTuples::dropped || batch.get_unprocessed_totals() != ProcessingTotals{})
        retry_.*kind +=
            {batch.count, batch.get_unprocessed_totals(), {}, batch.from, batch.to, before.complete};
    }
  };
  if (resumed) {
    const Fraction share = get_recovered_amount(before.complete, estimate.complete);
    finish_pending_tuples(&FailedTuples::dropped, share);
    finish_pending_tuples(&FailedTuples::unacked, get_recovered_amount(before.acked, estimate.acked));
    const TupleBatch stale = stale_.take_uniform_share(share);
    waiting_position_ =
        std::min({read_, retry_.get_oldest_position(), queued_stale_ > 0 ? waiting_position_ : 1});
    queued_stale_ += stale.count;
    retry_.unacked += stale.assign_range(read_, read_);
  }
  discard_undelivered_tuples();
}

void Spout::rotate_pending_tuples() {
  FailedTuples expired = std::exchange(old_bucket_, std::exchange(new_bucket_, {}));
  if (records_ * expired.unacked.count < min_tuples) expired.unacked = {};
  const ProcessingTotals buffered = expired.dropped.get_unprocessed_totals();
  if (context_.is_buffering) stale_ += {expired.dropped.count, buffered, buffered, 1, 0, 1};
  retry_ += expired;
}

// Records that are read again count as neither lost nor duplicate.
void Spout::drop_sink_buffers(Fraction share, bool spout_exited) {
  const Fraction flushed = std::max(0.0, read_ - arrivals_.get_speed(now_) * config_.flush_interval.value());
  const Fraction reread = spout_exited && config_.can_rewind() ? read_ - std::max(flushed, committed_) : 0;
  errors_.missed.written += estimate_.full.written * (share * (read_ - flushed - reread));
  errors_.repeated.written -= estimate_.full.written * (share * reread);
}

void Spout::rewind_to_commit() {
  queued_stale_ = 0;
  FailedTuples outstanding = std::exchange(retry_, {});
  outstanding += std::exchange(new_bucket_, {});
  outstanding += std::exchange(old_bucket_, {});
  if (!config_.can_rewind()) {
    errors_.missed += outstanding.dropped.get_unprocessed_totals();
    return;
  }
  // Untracked tuples are committed regardless of outcome; only those after the commit are read again.
  if (!config_.is_tracking())
    errors_.missed += outstanding.dropped.take_tuples_before(committed_).get_unprocessed_totals();
  retry_.dropped = outstanding.dropped;
  const ProcessingTotals cost =
      (estimate_.full * (read_ - committed_)).subtract_clamped(outstanding.dropped.cost);
  const Fraction count = read_ - committed_ - outstanding.dropped.count;
  if (count > arrivals_.get_tolerance())
    retry_.unacked = {count,      cost,  cost.subtract_clamped(outstanding.unacked.get_unprocessed_totals()),
                      committed_, read_, 1};
}

}  // namespace faultline::storm
