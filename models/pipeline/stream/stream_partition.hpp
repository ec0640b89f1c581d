#pragma once

#include <optional>
#include <vector>

#include "models/dataflow/arrivals.hpp"
#include "models/pipeline/execution.hpp"
#include "models/streaming/sink_partition.hpp"

namespace faultline::streaming {

/// One operator group's partition of a stream. It throttles the group to the source rate, or runs it at full
/// capacity while there is a backlog, and forwards the group's output positions to its sink partitions.
///
/// It outlives its layout and keeps its position until the next one. A `progress` parameter is the group's.
class StreamPartition {
 public:
  /// State shared by all partitions of a stream.
  struct Context {
    World& world;
    ArrivalSchedule arrivals;
    ConnectorConfig connectors;
    /// Called before any change to a partition's position, speed or visible output.
    Callback on_change;
    /// Called when the sink blocks or unblocks a partition.
    Callback on_blocked{};
    /// The job has saved the source positions.
    bool has_checkpoint = false;

    bool should_skip_to_latest() const { return connectors.restarts_at_latest && !has_checkpoint; }
  };

  /// `origin` is the stream position at group progress 0.
  StreamPartition(const Context& context, pipeline::Execution& execution, pipeline::OperatorGroup& group,
                  Fraction origin, std::vector<SinkPartition*> sinks, bool has_run);
  StreamPartition(const StreamPartition&) = delete;
  StreamPartition& operator=(const StreamPartition&) = delete;

  Fraction to_position(Fraction progress) const { return origin_ + (1 - origin_) * progress; }
  Fraction get_position() const { return deployed_ ? to_position(group_.get_progress()) : idle_position_; }
  /// The position up to which output is visible to sink readers.
  Fraction get_visible_position() const;
  /// Whether it is consuming records, or is paused only by a checkpoint.
  bool is_flowing() const;
  bool is_starved() const { return starved_; }
  bool is_behind() const { return get_backlog() > arrivals_.get_tolerance(); }
  /// The group progress that the currently readable records represent.
  Fraction get_available_progress() const {
    return is_behind() && !starved_ ? get_backlog() / (1 - origin_) : 0;
  }
  /// The time to drain the backlog while records arrive at their mean rate.
  Seconds estimate_catch_up() const {
    return is_behind() ? arrivals_.estimate_drain_time(get_backlog(), max_speed_) : 0_s;
  }
  /// The time since which it is blocked on the sink; unlimited if it is not.
  Seconds get_block_start_time() const { return blocked_since_; }
  bool has_flow() const { return deployed_ && group_.is_running(); }
  const std::vector<SinkPartition*>& get_sinks() const { return sinks_; }

  /// Recomputes the group's rate and retries a pending commit.
  void update_rates();
  /// Updates the sinks' duplicate and lost record counts to the current time.
  void update_sinks();
  /// Applies a checkpoint-complete notification.
  void commit_sinks();
  /// Rolls the group back to its saved progress.
  void restore_saved_progress();
  /// Call when the group has finished, before it is destroyed.
  void mark_finished();

  // For fast-forwarding over checkpoints. The group progressed by `advance` in the last `cycle`.
  // The number of times that cycle would repeat; `saturated` means that the queues are full.
  double count_repeats(Fraction advance, Seconds cycle, bool saturated) const;
  /// Cancels the timer until the next update_rates().
  void cancel_update() { timer_.cancel(); }
  /// Throttles a partition with backlog to the cycle's mean rate, which includes checkpoint overhead.
  void apply_cycle_rate(Fraction advance, Seconds cycle) {
    if (has_flow() && is_behind()) group_.throttle_flow(cycle / advance);
  }
  /// The number of times it has skipped records.
  int get_skip_count() const { return skip_count_; }

 private:
  /// An operator instance that reads the source or writes to the sink.
  struct ConnectorInstance {
    pipeline::SlotId slot;
    Fraction share;
    NodeId node{};
    int incarnation = 0;
  };

  Seconds get_time() const { return context_.world.now(); }
  Fraction get_backlog() const { return arrivals_.get_position(get_time()) - get_position(); }
  void handle_deployment();
  Fraction predict_progress(Seconds time) const;
  bool can_reach(NodeId host, const std::vector<ConnectorInstance>& instances) const;
  Fraction get_failed_share() const;
  void skip_records(Fraction target);
  void apply_throttle(bool is_overdue);
  double count_linear_cycles(Fraction step, Seconds cycle) const;
  void schedule_update(Seconds time) {
    if (time < timer_.get_due_time()) timer_.schedule_at(time, [this] { update_rates(); });
  }

  const Context& context_;
  const ArrivalSchedule& arrivals_ = context_.arrivals;
  const Hosts& hosts_ = context_.world.get_hosts();
  const Cluster& cluster_ = context_.world.cluster();
  std::optional<Seconds> objective_ = context_.world.get_workload().stream.value().lag_objective;
  pipeline::Execution& execution_;
  pipeline::OperatorGroup& group_;
  Fraction origin_;
  std::vector<SinkPartition*> sinks_;
  std::vector<ConnectorInstance> readers_;
  std::vector<ConnectorInstance> writers_;
  Seconds retention_ = Seconds::make_unlimited();

  bool has_run_;
  bool deployed_ = false;             ///< `group_` may be accessed only while true
  Fraction idle_position_ = origin_;  ///< the position while not deployed
  int skip_count_ = 0;
  bool starved_ = false;
  bool commit_pending_ = true;
  Seconds blocked_since_ = Seconds::make_unlimited();
  double max_speed_ = 0;
  Fraction buffered_ = 0;
  Seconds catch_up_time_ = Seconds::make_unlimited();
  Timer timer_{context_.world.get_clock()};
};

}  // namespace faultline::streaming
