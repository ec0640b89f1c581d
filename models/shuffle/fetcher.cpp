#include "models/shuffle/fetcher.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace faultline {

Fetcher::Fetcher(Shuffle& shuffle, NodeId node, Fraction share, Callbacks callbacks)
    : shuffle_(shuffle), node_(node), share_(share), callbacks_(std::move(callbacks)) {
  schedule_report();
}

bool Fetcher::is_missing(int producer) const {
  const std::vector<OutputId>& entries = log_.get_entries(producer);
  return entries.empty() || entries.front() >= cursor_ || missing_.contains(producer);
}

double Fetcher::count_arrived_outputs() const {
  const double passed = log_.count_producers_before(cursor_);
  const double in_flight =
      batch_ ? (passed - log_.count_producers_before(batch_begin_)) * (1 - batch_->get_progress()) : 0;
  return std::max(0.0, passed - in_flight - static_cast<double>(missing_.size()));
}

bool Fetcher::is_complete() const {
  return !batch_ && missing_.empty() && has_seen_all() && shuffle_.senders_.is_sent(get_sequence());
}

void Fetcher::fetch_batch(Seconds min_duration) {
  min_duration_ = shuffle_.is_merged() ? min_duration : Seconds{};
  batch_begin_ = std::exchange(cursor_, log_.end());
  included_count_ = to_index(cursor_) - to_index(batch_begin_);
  sequence_ = shuffle_.senders_.get_latest_sequence();
  batch_bytes_ = log_.sum_bytes(batch_begin_, cursor_, node_);
  const auto filter_output = [&](OutputId output) {
    if (try_include_output(output) || !log_[output].location) return;
    batch_bytes_.select_bucket(world_.cluster(), node_, log_.get_host(output)) -= log_[output].bytes;
    if (shuffle_.is_merged()) exclude_output(output);
  };
  if (!shuffle_.is_merged() || world_.get_hosts().has_partition()) {
    for (const OutputId output : OutputLog::make_range(batch_begin_, cursor_)) filter_output(output);
  } else {
    std::ranges::for_each(log_.get_flagged_outputs_from(batch_begin_), filter_output);
  }
  batch_bytes_ = batch_bytes_ * (shuffle_.is_merged() ? share_ : 0);
  if (!direct_fetches_.empty()) schedule_report();
  receive_batch(0);
}

// Returns whether `output` is received with the batch.
bool Fetcher::try_include_output(OutputId output) {
  const ShuffleOutput& entry = log_[output];
  if (entry.repeat && !missing_.contains(entry.producer)) return false;
  if (!entry.withdrawn && (!entry.location || (shuffle_.is_merged() && log_.is_served(output, node_)))) {
    missing_.erase(entry.producer);
    return true;
  }
  missing_.insert(entry.producer);
  if (!entry.withdrawn) direct_fetches_.push_back(output);
  return false;
}

void Fetcher::exclude_output(OutputId output) {
  excluded_.insert(to_index(output));
  if (output >= batch_begin_) --included_count_;
}

void Fetcher::receive_batch(Fraction from) {
  Load load(world_.cluster());
  load.set_work_unit({shuffle_.job_});
  load.set_min_duration(min_duration_);
  shuffle_.service_.add_receive(load, node_, batch_bytes_);
  load.set_connection_count(shuffle_.count_consumer_connections(to_index(cursor_) - to_index(batch_begin_)));
  batch_.emplace(world_, std::move(load), ProgressRange{from, 1}, Flow::Callbacks{[this] {
                   batch_.reset();
                   if (shuffle_.is_merged() && included_count_ > 0) last_arrival_ = world_.now();
                   report_changes();
                 }});
}

void Fetcher::mark_fetched(int producer) {
  missing_.erase(producer);
  last_arrival_ = world_.now();
  schedule_report();
}

// A consumer reads its sources in its own order, and a source serves its consumers in the same staggered
// order. An output has arrived when the progress of both has passed its `arrival_point`.
bool Fetcher::has_arrived(OutputId output) const {
  const NodeId source = log_.get_host(output);
  const Fraction arrival_point =
      std::fmod(static_cast<double>(to_index(source) + to_index(id_) + 1) * std::numbers::phi, 1.0);
  const Fraction received = batch_ && output >= batch_begin_ ? batch_->get_progress() : 1;
  const Fraction sent = served_since_ ? shuffle_.senders_.get_sent_fraction(
                                            source, std::max(shuffle_.sequences_[output], *served_since_))
                                      : 1;
  return arrival_point < std::min(received, sent);
}

void Fetcher::requeue_unarrived_outputs(std::span<const OutputId> outputs) {
  Bytes removed;
  for (const OutputId output : outputs) {
    if (output >= cursor_ || excluded_.contains(to_index(output)) || log_.is_served(output, node_) ||
        has_arrived(output))
      continue;
    exclude_output(output);
    missing_.insert(log_[output].producer);
    if (output >= batch_begin_) removed += log_[output].bytes * share_;
    const OutputId newest = log_.get_entries(log_[output].producer).back();
    if (newest < cursor_) direct_fetches_.push_back(newest);
    schedule_report();
  }
  if (!batch_ || !removed.is_positive() || batch_->get_progress() >= 1) return;
  const Fraction progress = batch_->get_progress();
  const Bytes remaining = batch_bytes_.get_total() * (1 - progress);
  batch_bytes_ = batch_bytes_ * (removed < remaining ? 1 - removed / remaining : 0);
  receive_batch(progress);
}

void Fetcher::report_changes() {
  report_timer_.cancel();
  for (const OutputId output : std::exchange(direct_fetches_, {})) {
    if (log_[output].location) {
      callbacks_.on_direct_fetch(output);
    } else {
      missing_.erase(log_[output].producer);
    }
  }
  if (!batch_ && !can_fetch() && !std::exchange(idle_, true)) shuffle_.idle_.push_back(id_);
  if (!batch_ && has_seen_all() && !shuffle_.senders_.is_sent(get_sequence()))
    shuffle_.waiters_.emplace(get_sequence(), id_);
  Callback{callbacks_.on_changed}();
}

}  // namespace faultline
