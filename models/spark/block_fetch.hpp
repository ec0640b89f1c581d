#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "models/shuffle/fetcher.hpp"
#include "models/spark/map_outputs.hpp"

namespace faultline::spark {

/// One task's fetch of one input. The shuffle serves healthy sources in bulk; each other source is retried
/// individually, as in RetryingBlockTransferor.
class BlockFetch {
 public:
  /// `failed` is the executor whose block could not be fetched, if any. Called from a timer.
  using EndCallback = std::function<void(std::optional<ExecutorId> failed)>;
  struct FetchSpec {
    Fraction share;                         ///< of each source's output
    std::optional<OutputId> single_source;  ///< set for a forward edge
    Seconds compute_time{};                 ///< that the task needs to consume this input
  };

  BlockFetch(const Application& application, ExecutorId executor, std::shared_ptr<Locations> locations,
             FetchSpec spec, Random order, EndCallback on_end);

  Fraction get_progress() const;
  /// The progress in complete blocks, which are all that a task can compute on.
  Fraction get_usable_progress() const { return get_progress() * (1 - share_in_flight_); }

 private:
  enum class RequestState : std::uint8_t {
    unsent,
    connecting,
    sent,
    timing_out  ///< sent to a server that does not respond
  };
  struct QueuedSource {
    OutputId source;
    RequestState state = RequestState::unsent;
    bool is_remainder = false;  ///< see queue_remainder()
  };
  struct Request {
    OutputId source;
    RequestState state;
    Timer timer;
    bool is_remainder;
    int retries = 0;
    Seconds due_time{};  ///< the earliest end of `flow`
    std::optional<Flow> flow{};
  };
  using Handle = std::list<Request>::iterator;

  Bytes compute_input_size(std::optional<OutputId> single_source) const;
  Fraction compute_share_in_flight(std::optional<OutputId> single_source) const;
  double count_requests_per_source() const;
  Seconds compute_due_time();
  void update_throttle(Request& request);

  // Connections.
  ConnectionResult probe_source(OutputId source) const;
  ExecutorId get_connection_key(OutputId source) const;
  Connection& get_connection(OutputId source) { return connections_[get_connection_key(source)]; }
  bool is_connection_open(OutputId source);
  bool is_failing_fast(const Connection& connection) const;
  bool is_failing_fast(OutputId source) const;
  void reset_connections();

  // Requests.
  bool is_merged() const { return world_.cluster().transfers == TransferMode::merged; }
  void queue_source(OutputId source);
  void queue_remainder(OutputId source);
  void handle_host_changes();
  void handle_executor_removal();
  void send_requests();
  void send_request(Handle request);
  bool check_rejection(Handle request);
  void await_connection(Handle request);
  void await_response(Handle request);
  void check_timeout(Handle request);
  void retry_request(Handle request, bool has_connect_failed);
  void finish_fetch(std::optional<OutputId> failed);

  World& world_;
  const Config& config_;
  Executors& executors_;
  ExecutorId executor_;
  std::shared_ptr<Locations> locations_;
  const ShuffleService& service_ = locations_->shuffle.get_service();
  const OutputLog& log_ = locations_->shuffle.get_log();
  NodeId node_ = executors_[executor_].node;
  Fraction share_;
  Bytes input_size_;
  Seconds min_duration_;      ///< the fetch cannot lead the compute by more than the bytes in flight
  Fraction share_in_flight_;  ///< of the input, in blocks that are partly received
  Random order_;
  EndCallback on_end_;
  std::map<ExecutorId, Connection>& connections_ = executors_[executor_].connections;
  Seconds start_time_ = world_.now();
  int paced_count_ = 0;
  bool had_connections_ = true;
  std::size_t orphan_count_ = 0;  ///< the entries of Locations::get_orphans() that have been checked
  std::vector<QueuedSource> queue_;
  std::set<OutputId> remainders_;  ///< the sources whose remainder is queued or in flight
  std::list<Request> requests_;
  std::optional<Fetcher> fetcher_;
  Timer end_timer_{world_.get_clock()};
  Timer removal_timer_{world_.get_clock()};
  std::vector<NodeId> changed_hosts_;
  Timer host_timer_{world_.get_clock()};
  std::optional<Hosts::Subscription> host_subscription_;
  Executors::RemovalSubscription subscription_{
      executors_, [this] { removal_timer_.schedule_after(0_s, [this] { handle_executor_removal(); }); }};
};

}  // namespace faultline::spark
