#pragma once

#include <vector>

#include "models/dataflow/arrivals.hpp"
#include "models/storm/config.hpp"
#include "models/storm/tuple_batch.hpp"
#include "sim/kernel/clock.hpp"

namespace faultline::storm {

/// Cumulative delivery errors.
struct ErrorTotals {
  ProcessingTotals repeated;  ///< processed more than once
  ProcessingTotals missed;    ///< never processed
};

/// A stream position and its speed.
struct Cursor {
  Fraction position;
  double speed = 0;
};

/// One spout task and its source partition: its read position, pending tuples and tuples to replay. The state
/// changes linearly from set_speed() to the next advance_time(). Tuple amounts are fractions of its stream,
/// and speeds are such fractions per second.
class Spout {
 public:
  /// State shared by all spouts of a topology.
  struct Context {
    const Config& config;
    const streaming::ArrivalSchedule& arrivals;
    Seconds complete_latency;
    PeriodicSchedule commits;
    ErrorTotals errors{};
    /// Undelivered tuples may be buffered for a process that is still alive.
    bool is_buffering = false;
  };
  /// Per unit of speed.
  struct Demand {
    ProcessingTotals executed;
    ProcessingTotals redirected;  ///< the part of `executed` that goes to the tasks that missed it
  };

  Spout(Context& context, Records records, Seconds retention, const DeliveryEstimate& estimate)
      : context_(context), records_(records), retention_(retention), estimate_(estimate) {}

  const DeliveryEstimate& get_estimate() const { return estimate_; }
  Records get_records() const { return records_; }
  double get_speed() const { return speed_; }
  /// The amount ready to emit: the replays, or else the backlog.
  Fraction get_ready_amount() const { return is_replaying() ? get_replay_size() : get_backlog(); }
  bool is_replaying() const { return retry_.get_count() > 0; }
  bool has_pending_tuples() const { return new_bucket_.get_count() + old_bucket_.get_count() > 0; }
  bool has_failures() const { return has_pending_tuples() || is_replaying(); }
  bool is_failing() const { return speed_ > 0 && emission_.failed.get_count() > 0; }
  bool is_behind() const { return get_backlog() > 0 || has_failures(); }
  bool is_finished() const { return now_ >= arrivals_.get_end_time() && !is_behind(); }
  /// The position before which all tuples are processed and acknowledged.
  Fraction get_acked_position() const;
  /// The lowest position that it may still emit, as of `now`.
  Fraction get_low_watermark(Seconds now) const;
  Seconds estimate_catch_up() const;
  /// Appends cursors for its oldest unprocessed records and its oldest unpublished records.
  void append_cursors(std::vector<Cursor>& unprocessed, std::vector<Cursor>& unpublished) const;

  /// Skips records older than the source's retention, and returns the requested speed.
  double request_speed();
  /// The maximum speed that its limits allow.
  double get_max_speed() const;
  Demand get_demand() const { return {emission_.executed, emission_.redirected}; }
  /// Emits at `speed` from now on. The fraction `late` of its tuples times out in a queue, so their
  /// processing is wasted. Returns the time of the next required update.
  Seconds set_speed(double speed, Fraction late);
  void advance_time(Seconds now);
  /// Sets whether it can commit offsets.
  void set_connected(bool connected) { connected_ = connected; }

  /// Call when task availability changes. If `resumed`, the tasks process their buffered input.
  void update_estimate(const DeliveryEstimate& estimate, bool resumed);
  /// Handles a tick of the message timeout.
  void rotate_pending_tuples();
  /// Writers of a buffered sink have exited, losing `share` of this spout's unflushed output.
  void drop_sink_buffers(Fraction share, bool spout_exited);
  /// Its process has exited; the next one starts from the committed offset.
  void rewind_to_commit();

 private:
  /// The effects of one unit of speed.
  struct Emission {
    FailedTuples failed;
    ProcessingTotals executed;
    ProcessingTotals redirected;
    ProcessingTotals repeated;
  };

  Fraction get_replay_size() const;
  Fraction get_backlog() const {
    const Fraction unread = arrivals_.get_position(now_) - read_;
    return unread > arrivals_.get_tolerance() ? unread : 0;
  }
  Fraction get_pending_quota() const;
  Fraction get_uncommitted_quota() const;
  Emission emit_new_tuples() const;
  Emission emit_replayed_tuples() const;
  void add_lost_acks(const TupleBatch& complete, FailedTuples& failed) const;
  void expire_records(Fraction cutoff);
  void discard_undelivered_tuples();

  Context& context_;
  const Config& config_ = context_.config;
  const streaming::ArrivalSchedule& arrivals_ = context_.arrivals;
  ErrorTotals& errors_ = context_.errors;
  Records records_;
  Seconds retention_;
  DeliveryEstimate estimate_;
  bool connected_ = false;

  Seconds now_;
  Fraction read_ = 0;
  Fraction committed_ = 0;
  // The two buckets of the executor's RotatingMap, excluding tuples that are acknowledged immediately.
  FailedTuples new_bucket_;
  FailedTuples old_bucket_;
  FailedTuples retry_;
  TupleBatch stale_;  ///< buffered copies of tuples that have timed out
  /// Stale copies that a resumed task has yet to process. The replay of `waiting_position_` is queued behind
  /// them.
  Fraction queued_stale_ = 0;
  Fraction waiting_position_ = 1;

  Emission emission_;
  double speed_ = 0;  ///< excludes late tuples
  double late_speed_ = 0;
  Fraction step_ = 0;  ///< the amount emitted by `step_end_`
  Seconds step_end_ = Seconds::make_unlimited();
};

}  // namespace faultline::storm
