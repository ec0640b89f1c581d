#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "models/shuffle/shuffle_service.hpp"
#include "sim/resources/flow.hpp"

namespace faultline {

/// A sequence number that orders the transfers queued at senders.
enum class SendSequence : std::int32_t {};

/// The sending half of a merged shuffle: one flow per node, for its pending bytes to all consumers.
class Senders {
 public:
  struct Callbacks {
    /// is_sent() may have become true for more sequence numbers.
    Callback on_sent;
    /// How many consumers a node serves at once.
    std::function<double()> get_connection_count;
    /// The share of the time in which a node with pending bytes has a request to serve.
    std::function<Fraction()> get_utilization;
  };

  Senders(World& world, const ShuffleService& service, Callbacks callbacks)
      : world_(world), service_(service), callbacks_(std::move(callbacks)) {}

  SendSequence advance_sequence() { return latest_ = static_cast<SendSequence>(to_index(latest_) + 1); }
  SendSequence get_latest_sequence() const { return latest_; }
  /// Queues `bytes` at `node` under the latest sequence number, rate-limited to finish no earlier than `due`.
  void enqueue_transfer(NodeId node, const BytesByLocality& bytes, Seconds due = {}) {
    if (!bytes.get_total().is_positive()) return;
    Sender& sender = senders_[node];
    if (!sender.queued) sender.queued = PendingTransfer{{}, latest_, latest_, due};
    sender.queued->due = std::min(sender.queued->due, due);
    sender.queued->bytes += bytes;
    sender.queued->last = latest_;
    if (sender.flow) {
      update_throttle(sender);
    } else {
      send_next_transfer(node, sender);
    }
  }
  /// The speed of `node` has changed, and with it the uncontended duration of its flow.
  void handle_speed_change(NodeId node) {
    if (const auto found = senders_.find(node); found != senders_.end() && found->second.flow)
      update_throttle(found->second);
  }
  /// Drops all pending transfers of `node`.
  void cancel_transfers(NodeId node) {
    const auto found = senders_.find(node);
    if (found == senders_.end()) return;
    found->second.queued.reset();
    send_next_transfer(node, found->second);
    callbacks_.on_sent();
  }

  /// Whether every node has sent all transfers up to and including `sequence`.
  bool is_sent(SendSequence sequence) const { return unsent_.empty() || sequence < *unsent_.begin(); }
  /// The fraction of its transfer under `sequence` that `node` has sent.
  Fraction get_sent_fraction(NodeId node, SendSequence sequence) const {
    const auto found = senders_.find(node);
    if (found == senders_.end()) return 1;
    const Sender& sender = found->second;
    if (!sender.flow || sequence < sender.running.first) return 1;
    return sequence <= sender.running.last ? sender.flow->get_progress() : 0;
  }

 private:
  struct PendingTransfer {
    BytesByLocality bytes;
    SendSequence first;
    SendSequence last;
    Seconds due;
  };
  struct Sender {
    PendingTransfer running{};
    std::optional<PendingTransfer> queued;
    std::optional<Flow> flow;
    Seconds min_duration;  ///< of `running`, from its due time
  };

  void update_throttle(Sender& sender) const {
    // Each change restarts the flow in the solver.
    constexpr Fraction min_change = 0.01;
    Flow& flow = *sender.flow;
    const Seconds duration =
        std::max(sender.min_duration, flow.get_uncontended_duration() / callbacks_.get_utilization());
    if (std::abs((duration - flow.get_min_duration()).value()) > duration.value() * min_change)
      flow.set_throttle(duration);
  }

  void send_next_transfer(NodeId node, Sender& sender) {
    if (sender.flow) unsent_.erase(unsent_.find(sender.running.first));
    sender.flow.reset();
    if (!sender.queued) return;

    sender.running = *std::exchange(sender.queued, std::nullopt);
    unsent_.insert(sender.running.first);
    Load load(world_.cluster());
    service_.add_send(load, node, sender.running.bytes);
    load.set_connection_count(callbacks_.get_connection_count());
    sender.min_duration = sender.running.due - world_.now();
    sender.flow.emplace(world_, std::move(load), ProgressRange{}, Flow::Callbacks{[this, node, &sender] {
                          send_next_transfer(node, sender);
                          callbacks_.on_sent();
                        }});
    update_throttle(sender);
  }

  World& world_;
  const ShuffleService& service_;
  Callbacks callbacks_;
  SendSequence latest_{};
  std::map<NodeId, Sender> senders_;
  std::multiset<SendSequence> unsent_;  ///< the oldest sequence number of each busy sender
};

}  // namespace faultline
