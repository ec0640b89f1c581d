#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "models/pipeline/stream/stream_partition.hpp"
#include "models/streaming/lag_monitor.hpp"
#include "models/streaming/miscount_reporter.hpp"

namespace faultline::streaming {

/// The state of a stream from source to sink over a whole run. An engine attaches each layout of the job and
/// reports checkpoints; it throttles the operator groups, tracks sink output and records stream events.
class StreamRuntime final : private StreamProgress {
 public:
  /// The workload of `world` must be a stream.
  StreamRuntime(World& world, const ConnectorConfig& connectors);

  /// Call before deployment. `on_blocked` runs when the sink blocks or unblocks a partition.
  void attach_execution(pipeline::Execution& execution, Callback on_blocked);
  /// Call when the job has ended, before its execution is destroyed.
  void detach_execution(bool succeeded);
  /// Call at the end of the run.
  void close();

  const StreamPartition& get_partition(pipeline::OperatorGroupId group) const {
    return partitions_[to_index(group)];
  }
  /// The age of the oldest unprocessed record.
  Seconds get_lag() const {
    return partitions_.empty() ? 0_s : context_.arrivals.get_lag(get_processed_position(), world_.now());
  }
  /// The earliest time since which a partition is blocked on the sink; unlimited if none is.
  Seconds get_block_start_time() const;
  /// Why a deployed stream has not finished; empty if the cause is its workers.
  std::optional<std::string> describe_stall() const;
  bool has_transactional_sink() const;
  bool is_sink_slow() const { return world_.get_hosts()[world_.cluster().get_sink()].cpu_factor < 1; }

  /// Marks that the job has a checkpoint of the source positions at time 0.
  void mark_initial_checkpoint() { context_.has_checkpoint = true; }
  /// Call when `barriers` reach the sinks. Returns the groups with a transaction that has timed out.
  std::vector<pipeline::OperatorGroupId> prepare_commit(const pipeline::ProgressSnapshot& barriers);
  /// Call when the checkpoint of `barriers` is complete.
  void commit_checkpoint(const pipeline::ProgressSnapshot& barriers);
  /// Counts source `records` that are in the restored state and will be read again.
  void add_overcounted_records(Records records) { overcounted_ += records; }
  /// Recomputes the rate of every partition, for example after other flows have ended.
  void update_rates();

  // For an engine that fast-forwards over identical checkpoint cycles.
  // Records the lags and returns which partitions have a backlog; empty if one is stalled or other flows run.
  std::optional<std::vector<bool>> sample_backlogs();
  /// Counts host, rate and layout changes, and partition skips.
  int count_changes() const;
  /// The groups progressed by `advance` in the last `cycle`, with full queues if `saturated`. Returns how
  /// many such cycles fit before the next event, and throttles the groups for that duration.
  int begin_fast_forward(const pipeline::ProgressSnapshot& advance, Seconds cycle, bool saturated);
  /// Call after `cycle` has repeated from `since` until now; `barriers` are those of the last repetition.
  void end_fast_forward(Seconds since, Seconds cycle, const pipeline::ProgressSnapshot& barriers);

 private:
  Fraction get_processed_position() const override {
    return get_min_position(&StreamPartition::get_position);
  }
  Fraction get_visible_position() const override {
    return get_min_position(&StreamPartition::get_visible_position);
  }
  bool is_flowing() const override {
    return !partitions_.empty() && std::ranges::all_of(partitions_, &StreamPartition::is_flowing);
  }
  bool is_behind() const override { return std::ranges::any_of(partitions_, &StreamPartition::is_behind); }
  Seconds estimate_catch_up() const override;
  Fraction get_min_position(Fraction (StreamPartition::*position)() const) const;

  void add_partition(pipeline::Execution& execution, pipeline::OperatorGroup& group, bool has_run);
  event::RecordErrorsCounted sum_miscounts() const;
  event::RecordErrorsCounted end_warmup();
  /// Calls `visit` with each sink partition and the stream position of its barrier.
  void for_each_sink(const pipeline::ProgressSnapshot& barriers, auto visit) const;
  void handle_host_change();
  void schedule_rate_change();
  bool has_other_flows() const;
  void poll_contention();
  Seconds find_next_event_time();
  void schedule_commit(Seconds time);

  World& world_;
  StreamPartition::Context context_;
  std::map<std::pair<StageId, int>, SinkPartition> sinks_;  ///< by sink stage and task index
  std::deque<StreamPartition> partitions_;
  LagMonitor lag_monitor_{world_, context_.arrivals, *this};
  MiscountReporter miscounts_{world_, [this] { return end_warmup(); }};
  Records overcounted_;
  bool succeeded_ = false;
  int change_count_ = 0;
  bool had_other_flows_ = false;
  Timer update_timer_{world_.get_clock()};
  Timer rate_timer_{world_.get_clock()};
  Timer poll_timer_{world_.get_clock()};
  Timer commit_timer_{world_.get_clock()};
  Hosts::Subscription subscription_;
};

}  // namespace faultline::streaming
