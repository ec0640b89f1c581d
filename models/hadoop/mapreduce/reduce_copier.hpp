#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "models/hadoop/mapreduce/protocol.hpp"
#include "models/hadoop/mapreduce/rules/fetch_failures.hpp"
#include "models/runtime/process_timer.hpp"
#include "models/shuffle/fetcher.hpp"

namespace faultline::mapreduce {

/// A reducer's shuffle (ReduceTask.ReduceCopier). A Fetcher reads healthy sources in bulk; the outputs that
/// it rejects are copied host by host, with Hadoop's timeouts, backoff and failure reports.
class ReduceCopier {
 public:
  struct Callbacks {
    Callback on_done;   ///< may destroy the copier
    Callback on_abort;  ///< may destroy the copier
    std::function<void(OutputId)> on_fetch_failure;
  };

  ReduceCopier(World& world, const JobConfig& config, TrackerLink& link, NodeId node,
               const LaunchAction& launch, Callbacks callbacks);

  /// The fraction of map outputs copied.
  Fraction get_progress() const { return fetcher_.count_arrived_outputs() / log_.get_producer_count(); }
  /// Called when the tracker can reach the JobTracker again.
  void handle_reconnect() { schedule_poll(); }

 private:
  /// A source's position in this reducer's fetch order, which differs between reducers.
  enum class FetchRank : std::int64_t {};
  struct Source {
    enum class State : std::uint8_t { idle, connected, backing_off };
    Source(World& world, NodeId reducer, NodeId node) : host(node), timer(world, reducer) {}
    NodeId host;
    std::deque<OutputId> outputs;
    State state = State::idle;
    std::size_t copy_count = 0;  ///< number of `outputs` in the current flow
    bool timing_out = false;
    bool requests_one_output = false;
    std::optional<Flow> flow;
    ProcessTimer timer;
  };

  /// One failed attempt to connect, until the next.
  struct ConnectStep {
    Seconds duration;
    Seconds timeout_used;
  };

  FetchRank get_rank(NodeId host) const;
  bool is_among_first_hosts(NodeId host) const;
  int estimate_copied_outputs(NodeId host) const;
  void update_state();
  void schedule_poll();
  void enqueue_output(OutputId output);
  void connect_sources();
  int count_stalled_copies() const;
  ConnectStep plan_connect_step(NodeId host, ConnectionResult response, Seconds remaining) const;
  void connect_source(Source& source, Seconds elapsed);
  void copy_outputs(Source& source);
  bool commit_copied_outputs(Source& source);
  void handle_failure(Source& source, FetchError error);
  void disconnect_source(Source& source);
  void mark_ready(Source& source);

  World& world_;
  const JobConfig& config_;
  TrackerLink& link_;
  NodeId node_;
  HadoopJobId job_;
  Fraction share_;
  const ShuffleService& service_;
  const OutputLog& log_;
  Callbacks callbacks_;
  Random order_;
  Seconds start_time_ = world_.now();
  std::optional<Seconds> first_poll_;
  std::optional<Seconds> last_poll_;
  Seconds idle_since_ = start_time_;
  bool receiving_ = false;
  int connection_count_ = 0;
  std::map<FetchRank, Source> sources_;
  std::set<FetchRank> ready_;
  FetchFailures failures_{config_};
  Timer poll_timer_{world_.get_clock()};
  Timer end_timer_{world_.get_clock()};
  Fetcher fetcher_;
};

}  // namespace faultline::mapreduce
