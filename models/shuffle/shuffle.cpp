#include "models/shuffle/shuffle.hpp"

#include <algorithm>
#include <utility>

#include "models/shuffle/fetcher.hpp"

namespace faultline {
namespace {

/// Every source must send to a new consumer, so new consumers are served in groups: once sending to them
/// would take the slowest source `send_threshold` of their receive time, or else after the longer of the two
/// maximum waits.
constexpr Fraction send_threshold = 0.125;
constexpr Fraction max_wait_share = 0.5;
constexpr Seconds max_wait = 2_s;
/// Sending is spread over at least this fraction of the receive time.
constexpr Fraction sending_share = 0.125;

/// The bytes that `source` must send to consumers with `shares`, if it stores `bytes`.
BytesByLocality compute_demand(const LocalityTotals<Fraction>& shares, NodeId source, Bytes bytes) {
  const auto [local, in_rack, cross_rack] = shares.split_total(source);
  const auto scale_bytes = [&](Fraction share) { return share > 1e-12 ? bytes * share : Bytes{}; };
  return {scale_bytes(local), scale_bytes(in_rack), scale_bytes(cross_rack)};
}

}  // namespace

OutputId Shuffle::publish_output(int producer, NodeId writer, Bytes bytes,
                                 std::optional<HostGeneration> written) {
  const auto [host, generation] = service_.locate_output(writer);
  const OutputId output = log_.add(producer, OutputLocation{host, written.value_or(generation)}, bytes);
  sequences_.add(senders_.advance_sequence());
  if (!log_.is_served(output, host)) log_.flag_output(output);
  if (is_merged() && log_.is_intact(output)) {
    senders_.enqueue_transfer(host, log_[output].repeat ? compute_resend_demand(producer, host, bytes)
                                                        : compute_demand(served_shares_, host, bytes));
    add_stored_bytes(host, bytes);
    check_pending_fetchers();
  }
  notify_idle_fetchers();
  return output;
}

BytesByLocality Shuffle::compute_resend_demand(int producer, NodeId host, Bytes bytes) const {
  BytesByLocality demand;
  for (const Fetcher* fetcher : fetchers_) {
    if (fetcher && fetcher->served_since_ && fetcher->is_missing(producer))
      demand.select_bucket(world_.cluster(), host, fetcher->node_) += bytes * fetcher->share_;
  }
  return demand;
}

void Shuffle::withdraw_output(OutputId output) {
  log_.withdraw_output(output);
  if (is_merged() && log_.is_intact(output)) add_stored_bytes(log_.get_host(output), -log_[output].bytes);
}

void Shuffle::drop_producer(int producer) {
  log_.add(producer, std::nullopt, {});
  sequences_.add(senders_.get_latest_sequence());
  notify_idle_fetchers();
}

void Shuffle::notify_idle_fetchers() {
  for (const FetcherId id : std::exchange(idle_, {})) {
    if (fetchers_[id]) fetchers_[id]->handle_new_output();
  }
}

Seconds Shuffle::estimate_transfer_time(NodeId node, Bytes bytes) const {
  const Machine& machine = world_.cluster().node;
  const HostState& state = world_.get_hosts()[node];
  return bytes / std::min(machine.nic * state.network_factor, machine.disk * state.disk_factor);
}

void Shuffle::add_stored_bytes(NodeId node, Bytes bytes) {
  const Cluster& cluster = world_.cluster();
  stored_total_ += bytes;
  const Bytes in_rack = stored_by_rack_[cluster.get_rack(node)] += bytes;
  max_send_time_ = std::max({max_send_time_, estimate_transfer_time(node, stored_[node] += bytes),
                             cluster.racks > 1 ? in_rack / cluster.rack_uplink : Seconds{}});
}

double Shuffle::count_consumer_connections(std::size_t outputs) const {
  return std::clamp(static_cast<double>(std::min(outputs, stored_.size())), 1.0,
                    static_cast<double>(parallel_copies_));
}

double Shuffle::count_source_connections() const {
  const double sources = static_cast<double>(std::max<std::size_t>(1, stored_.size()));
  return std::max(1.0, consumers_ * count_consumer_connections(stored_.size()) / sources);
}

// Consumers choose their sources at random, so a source is sometimes idle while requests queue at another.
// This is the balanced-job bound of a closed queueing network, with one customer per connection. The idle
// time vanishes as each consumer's connections come to cover all sources.
Fraction Shuffle::estimate_source_utilization() const {
  if (consumers_ == 0 || stored_.size() < 2 || !max_send_time_.is_positive()) return 1;
  const Machine& machine = world_.cluster().node;
  const double balanced_sources = stored_total_ / std::min(machine.nic, machine.disk) / max_send_time_;
  const double connections = count_consumer_connections(stored_.size());
  const double uncovered_share = 1 - (connections - 1) / static_cast<double>(stored_.size() - 1);
  return 1 / (1 + std::max(0.0, balanced_sources - 1) * uncovered_share / (consumers_ * connections));
}

Shuffle::FetcherId Shuffle::add_fetcher(Fetcher& fetcher) {
  ++consumers_;
  const FetcherId id = fetchers_.add(&fetcher);
  if (!is_merged()) return id;
  const Seconds receive_time = estimate_transfer_time(fetcher.node_, stored_total_ * fetcher.share_);
  if (pending_.empty()) {
    min_receive_time_ = receive_time;
    pending_timer_.schedule_after(std::max(max_wait, receive_time * max_wait_share),
                                  [this] { serve_pending_fetchers(); });
  }
  min_receive_time_ = std::min(min_receive_time_, receive_time);
  pending_.push_back(id);
  pending_share_ += fetcher.share_;
  check_pending_fetchers();
  return id;
}

void Shuffle::remove_fetcher(FetcherId id) {
  --consumers_;
  const Fetcher& fetcher = *std::exchange(fetchers_[id], nullptr);
  if (fetcher.served_since_) served_shares_.add(fetcher.node_, -fetcher.share_);
}

void Shuffle::check_pending_fetchers() {
  const Seconds send_time = max_send_time_ * pending_share_;
  if (!pending_.empty() && (stored_.empty() || send_time > min_receive_time_ * send_threshold))
    serve_pending_fetchers();
}

void Shuffle::serve_pending_fetchers() {
  pending_timer_.cancel();
  pending_share_ = 0;
  const SendSequence sequence = senders_.advance_sequence();
  LocalityTotals<Fraction> group(world_.cluster());
  for (const FetcherId id : std::exchange(pending_, {})) {
    Fetcher* fetcher = fetchers_[id];
    if (!fetcher) continue;
    group.add(fetcher->node_, fetcher->share_);
    served_shares_.add(fetcher->node_, fetcher->share_);
    fetcher->served_since_ = sequence;
  }
  // Sources cannot send faster than the new consumers receive, and a common end time needs only one SimGrid
  // solve.
  const Seconds due = world_.now() + min_receive_time_ * sending_share;
  for (const auto& [source, bytes] : stored_) {
    if (service_.probe_server(source, source) == ConnectionResult::accepted)
      senders_.enqueue_transfer(source, compute_demand(group, source, bytes), due);
  }
}

void Shuffle::notify_waiters() {
  while (!waiters_.empty() && senders_.is_sent(waiters_.begin()->first)) {
    if (Fetcher* fetcher = fetchers_[waiters_.begin()->second]) fetcher->schedule_report();
    waiters_.erase(waiters_.begin());
  }
}

void Shuffle::handle_host_change(NodeId host, const HostState& before) {
  if (!is_merged() || !world_.cluster().is_machine(host)) return;
  const HostState& state = world_.get_hosts()[host];
  const ProcessRole server = service_.get_server(host).role;
  const bool wiped = !service_.is_intact({host, HostGeneration::make_current_generation(before, server)});
  const bool stopped = wiped || (server == ProcessRole::worker && state.frozen && !before.frozen);
  const bool partition_changed = state.partition_changes != before.partition_changes;
  const auto stored = stored_.find(host);
  if (stored != stored_.end()) add_stored_bytes(host, wiped ? -stored->second : Bytes{});
  if (state.disk_factor != before.disk_factor || state.network_factor != before.network_factor)
    senders_.handle_speed_change(host);
  if (!stopped && !partition_changed) return;

  const std::vector<OutputId> outputs = log_.get_host_outputs(host);
  for (const OutputId output : outputs) log_.flag_output(output);
  for (Fetcher* fetcher : fetchers_) {
    if (!fetcher) continue;
    fetcher->requeue_unarrived_outputs(outputs);
    if (partition_changed && fetcher->node_ == host)
      fetcher->requeue_unarrived_outputs(OutputLog::make_range({}, log_.end()));
  }
  const bool isolated = !world_.get_hosts().is_connected(host, world_.cluster().get_client());
  if (stopped || isolated) senders_.cancel_transfers(host);
}

}  // namespace faultline
