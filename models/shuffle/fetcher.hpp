#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "models/shuffle/shuffle.hpp"

namespace faultline {

/// One consumer's side of a Shuffle. Its owner decides when to fetch a batch, and performs the direct
/// fetches.
class Fetcher {
 public:
  /// Called from timers.
  struct Callbacks {
    /// New outputs can be fetched, or more data has arrived.
    Callback on_changed;
    /// The owner must fetch this output directly.
    std::function<void(OutputId)> on_direct_fetch;
  };

  /// `share` is the consumer's part of every output.
  Fetcher(Shuffle& shuffle, NodeId node, Fraction share, Callbacks callbacks);
  ~Fetcher() { shuffle_.remove_fetcher(id_); }
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;

  bool is_receiving() const { return batch_.has_value(); }
  bool can_fetch() const { return !batch_ && cursor_ < log_.end(); }
  /// Starts to receive all outputs published since the previous batch, over at least `min_duration`.
  void fetch_batch(Seconds min_duration = {});
  /// The owner has fetched the output of `producer` directly.
  void mark_fetched(int producer);

  bool is_missing(int producer) const;
  /// The number of producers whose output has arrived; outputs in flight count fractionally.
  double count_arrived_outputs() const;
  /// When the last output arrived; the fetcher's start time if none has.
  Seconds get_last_arrival() const { return last_arrival_; }
  bool is_complete() const;

 private:
  friend Shuffle;

  bool has_seen_all() const { return log_.count_producers_before(cursor_) == log_.get_producer_count(); }
  bool try_include_output(OutputId output);
  void exclude_output(OutputId output);
  void receive_batch(Fraction from);
  SendSequence get_sequence() const { return std::max(sequence_, served_since_.value_or(SendSequence{})); }
  bool has_arrived(OutputId output) const;
  void requeue_unarrived_outputs(std::span<const OutputId> outputs);
  void handle_new_output() {
    idle_ = false;
    schedule_report();
  }
  void schedule_report() {
    if (!report_timer_.is_set()) report_timer_.schedule_after(0_s, [this] { report_changes(); });
  }
  void report_changes();

  Shuffle& shuffle_;
  World& world_ = shuffle_.world_;
  const OutputLog& log_ = shuffle_.log_;
  NodeId node_;
  Fraction share_;
  Callbacks callbacks_;
  OutputId batch_begin_{};
  OutputId cursor_{};
  BytesByLocality batch_bytes_;
  Seconds min_duration_;
  std::optional<Flow> batch_;
  /// The producers that the cursor has passed and whose output is still needed.
  CompactSet missing_{shuffle_.missing_producers_};
  CompactSet excluded_{shuffle_.excluded_entries_};  ///< entries that were not received in a batch
  std::size_t included_count_ = 0;  ///< the entries of the latest batch that are not excluded
  std::vector<OutputId> direct_fetches_;
  SendSequence sequence_{};  ///< the fetched batches have been sent once this number is
  std::optional<SendSequence> served_since_;
  Seconds last_arrival_ = world_.now();
  bool idle_ = false;
  Timer report_timer_{world_.get_clock()};
  Shuffle::FetcherId id_ = shuffle_.add_fetcher(*this);
};

}  // namespace faultline
