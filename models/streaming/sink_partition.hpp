#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "sim/scenario/workload.hpp"

namespace faultline::streaming {

/// The behavior of an engine's source and sink connectors.
struct ConnectorConfig {
  /// A source that restarts without a saved position reads only new records.
  bool restarts_at_latest = false;
  /// If set, overrides the kind of every sink.
  std::optional<Sink> sink;
  /// The delay from a checkpoint's completion to the commit of its transactions.
  Seconds commit_time;
  /// The time from a transaction's start until the sink's server aborts it.
  Seconds transaction_timeout = Seconds::make_unlimited();
  /// The time for which a buffered sink retains records.
  Seconds flush_interval;
};

/// One partition of a sink and the output visible to its reader. It tracks only stream positions: a range
/// that is published twice counts as duplicates, and a range that is never published counts as lost.
class SinkPartition {
 public:
  /// `records` is this partition's record count for the whole stream.
  SinkPartition(Sink kind, Records records, Seconds transaction_timeout)
      : kind_(kind), records_(records), timeout_(transaction_timeout) {}

  bool is_transactional() const { return kind_ == Sink::transactional; }
  bool is_buffered() const { return kind_ == Sink::buffered; }

  /// The writers start or restart at `position`.
  void open(Fraction position, Seconds now) {
    written_ = position;
    open_time_ = now;
  }
  /// The writers skip the range between `from` and `to`.
  void skip_range(Fraction from, Fraction to) {
    write(from);
    written_ = to;
  }
  /// The writers are at `position`, of which `buffered` is not yet flushed.
  void advance_writers(Fraction position, Fraction buffered) {
    if (!is_transactional()) write(position - get_unflushed_output(buffered));
  }
  /// The writers are idle at `position`, so their buffers are flushed.
  void flush_buffers(Fraction position) {
    if (is_buffered()) write(position);
  }
  /// The writers stop at `reached` and will resume from `saved`. The fraction `failed` of them cannot flush
  /// the last `buffered` of their output.
  void abort_writers(Fraction reached, Fraction saved, Fraction buffered, Fraction failed);
  /// The writers have reached the end of the stream; commits all their output.
  void commit_all_output(Seconds now);

  // Two-phase commit; applies only to a transactional sink.
  // Closes the open transaction at a barrier. Returns false if it has timed out, which fails its writers.
  bool prepare_commit(Fraction position, Seconds now);
  /// The transactions up to `position` are in a completed checkpoint and survive writer failures.
  void mark_checkpointed(Fraction position) {
    for (Transaction& transaction : transactions_) transaction.checkpointed |= transaction.to <= position;
  }
  /// Commits checkpointed transactions, except for the `failed` fraction of writers. An expired one is lost.
  void commit_transactions(Seconds now, Fraction failed = 0);
  /// Equivalent to any number of checkpoints committed before their timeout, the last at `open_time`.
  void commit_through_position(Fraction position, Seconds open_time);

  /// Adds `offset` to all positions.
  void shift_positions(Fraction offset);

  /// The position visible to a reader when the writers are at `position` with `buffered` unflushed.
  Fraction get_visible_position(Fraction position, Fraction buffered) const {
    return is_transactional() ? published_ : std::max(published_, position - get_unflushed_output(buffered));
  }
  /// The writer position from which new output is visible immediately; 0 for a transactional sink.
  Fraction get_replay_end(Fraction buffered) const {
    return is_transactional() ? 0 : published_ + get_unflushed_output(buffered);
  }
  Records get_duplicates() const { return records_ * duplicates_; }
  Records get_lost_records() const { return records_ * lost_; }

 private:
  struct Transaction {
    Seconds open_time;
    Fraction from;
    Fraction to;
    bool checkpointed = false;
    Fraction uncommitted = 1;  ///< fraction of its writers
  };

  void write(Fraction to);
  void publish_range(Fraction from, Fraction to);
  Fraction get_unflushed_output(Fraction buffered) const { return is_buffered() ? buffered : 0; }

  Sink kind_;
  Records records_;
  Seconds timeout_;
  Fraction written_ = 0;  ///< output beyond this position is not yet accounted for
  Fraction published_ = 0;
  Fraction duplicates_ = 0;
  Fraction lost_ = 0;
  Seconds open_time_;
  std::vector<Transaction> transactions_;
};

}  // namespace faultline::streaming
