#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "models/shuffle/compact_set.hpp"
#include "models/shuffle/output_log.hpp"
#include "models/shuffle/senders.hpp"

namespace faultline {

class Fetcher;

/// An all-to-all exchange through outputs stored on their producers' nodes.
///
/// A flow per pair of nodes would have cubic cost. So each node sends its pending bytes to all consumers as
/// one flow, each Fetcher receives all its new outputs as one flow, and a consumer has its bytes once both
/// have ended. When a source fails, its outputs that had not arrived are fetched directly, pair by pair. With
/// TransferMode::per_pair all outputs are fetched directly.
class Shuffle {
 public:
  /// Each consumer copies from up to `parallel_copies` hosts at once.
  Shuffle(World& world, JobId job, int producers, int parallel_copies, ShuffleOptions options = {})
      : world_(world),
        job_(job),
        parallel_copies_(parallel_copies),
        service_(world, options),
        log_(world.cluster(), service_, producers) {}

  const ShuffleService& get_service() const { return service_; }
  const OutputLog& get_log() const { return log_; }
  /// `written` is set for an output that was written earlier, whose loss the master may not have detected.
  OutputId publish_output(int producer, NodeId writer, Bytes bytes,
                          std::optional<HostGeneration> written = {});
  /// The master has declared `output` lost, and will publish a replacement.
  void withdraw_output(OutputId output);
  /// Consumers continue without `producer`.
  void drop_producer(int producer);

 private:
  friend Fetcher;
  enum class FetcherId : std::int32_t {};

  bool is_merged() const { return world_.cluster().transfers == TransferMode::merged; }
  double count_consumer_connections(std::size_t outputs) const;
  double count_source_connections() const;
  Fraction estimate_source_utilization() const;
  FetcherId add_fetcher(Fetcher& fetcher);
  void remove_fetcher(FetcherId id);
  BytesByLocality compute_resend_demand(int producer, NodeId host, Bytes bytes) const;
  void notify_idle_fetchers();
  void add_stored_bytes(NodeId node, Bytes bytes);
  Seconds estimate_transfer_time(NodeId node, Bytes bytes) const;
  void check_pending_fetchers();
  void serve_pending_fetchers();
  void notify_waiters();
  void handle_host_change(NodeId host, const HostState& before);

  World& world_;
  JobId job_;
  int parallel_copies_;
  ShuffleService service_;
  OutputLog log_;
  Senders senders_{world_,
                   service_,
                   {[this] { notify_waiters(); }, [this] { return count_source_connections(); },
                    [this] { return estimate_source_utilization(); }}};
  IdVector<OutputId, SendSequence> sequences_;
  std::map<NodeId, Bytes> stored_;  ///< intact and not withdrawn
  std::unordered_map<RackId, Bytes> stored_by_rack_;
  Bytes stored_total_;
  Seconds max_send_time_;  ///< the time that the slowest source needs to send all its outputs

  IdVector<FetcherId, Fetcher*> fetchers_;  ///< null once removed
  CompactSet::BitIndex missing_producers_;
  CompactSet::BitIndex excluded_entries_;
  int consumers_ = 0;
  LocalityTotals<Fraction> served_shares_{world_.cluster()};  ///< of the consumers that senders already serve
  std::vector<FetcherId> pending_;
  Fraction pending_share_ = 0;
  Seconds min_receive_time_;
  std::vector<FetcherId> idle_;
  std::multimap<SendSequence, FetcherId> waiters_;
  Timer pending_timer_{world_.get_clock()};
  Hosts::Subscription subscription_{world_.get_hosts(), std::bind_front(&Shuffle::handle_host_change, this)};
};

}  // namespace faultline
