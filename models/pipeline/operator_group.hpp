#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/pipeline/layout.hpp"
#include "models/pipeline/rules.hpp"
#include "models/runtime/attempt_failure_monitor.hpp"
#include "models/storage/operation.hpp"

namespace faultline::pipeline {

/// The sink output of one operation of a group, which started at progress `from`.
struct SinkOutput {
  Fraction from;
  File file;
};

/// The context that the operator groups of one execution share.
class GroupContext {
 public:
  virtual NodeId get_node(SlotId slot) const = 0;
  /// The number of slots of the whole job.
  virtual int get_slot_count() const = 0;
  /// Adds to a group's demand when it starts.
  virtual void extend_demand(OperationSpec& demand) = 0;
  /// Called before a group's operation is destroyed, whether or not it has finished.
  virtual void collect_output(Operation& /*operation*/) {}

  virtual void handle_group_finish(OperatorGroupId group) = 0;
  virtual void handle_group_failure(OperatorGroupId group, std::string cause) = 0;
  /// Called when a fault stalls a group, and when the stall ends.
  virtual void handle_group_stall() = 0;

 protected:
  ~GroupContext() = default;
};

/// Running operator instances that share one progress fraction. This is the worker side.
class OperatorGroup {
 public:
  /// Callbacks for the group's input stream.
  struct StreamHooks {
    /// Called when the group starts, stops, stalls or resumes.
    Callback on_change;
    /// Called before a rollback.
    Callback on_rollback;
    /// Predicts the group's progress at the given time.
    std::function<Fraction(Seconds)> predict_progress;
  };

  OperatorGroup(GroupContext& context, Dataflow& dataflow, const Layout& layout, const Rules& rules,
                OperatorGroupId id)
      : context_(context), dataflow_(dataflow), layout_(layout), rules_(rules), id_(id) {}

  OperatorGroupId get_id() const { return id_; }
  const Layout::OperatorGroup& get_spec() const { return spec_; }
  /// As a fraction of the work that remained when the layout was made.
  Fraction get_progress() const { return operation_ ? operation_->get_progress() : last_progress_; }
  /// The progress at which it restarts after a rollback.
  Fraction get_saved_progress() const { return saved_; }
  bool is_running() const { return state_ == State::running; }
  bool is_finished() const { return state_ == State::finished; }
  bool is_stalled() const { return stalled_ || state_ == State::failed; }
  /// The current maximum progress per second.
  double get_max_rate() const { return operation_ ? operation_->get_max_rate() : 0; }

  /// The maximum progress per second if it were neither paused nor throttled.
  double get_capacity() const { return operation_ ? operation_->get_uncontended_rate() : 0; }
  bool is_paused() const { return paused_; }
  /// The progress at which it will finish or fail, unless it is stopped earlier.
  Fraction get_stop_position() const { return monitor_.get_stop_position(); }
  /// The resource usage up to `position`.
  ResourceUsage compute_usage(Fraction position) const;

  /// Does nothing unless the state is `waiting`.
  void start(int attempt);
  /// Stops the group, or prevents its start, until it is rolled back.
  void abort_attempt() {
    if (state_ != State::finished) stop(State::failed);
  }
  /// Returns the discarded resource usage.
  ResourceUsage roll_back_progress();
  void save_progress(Fraction position) { saved_ = std::max(saved_, position); }
  /// Moves out the sink output that was in storage when the group last stopped.
  std::vector<SinkOutput> take_outputs() { return std::exchange(outputs_, {}); }

  void set_paused(bool paused);
  void realign_flows() {
    if (operation_) operation_->realign_segments();
  }
  void set_stream_hooks(StreamHooks hooks) { hooks_ = std::move(hooks); }
  /// As for a Flow; applies until the group stops. The group must be running.
  void throttle_flow(Seconds duration) { operation_->set_throttle(duration); }
  /// Skips unavailable input up to `position`. The group must be running.
  void skip_input(Fraction position);
  /// Runs the connection timeout while a partition separates the group's workers.
  void check_connections();
  /// Runs `timer` while `is_partitioned`. The group fails if that lasts for the connection timeout.
  void update_connection_timer(Timer& timer, bool is_partitioned);
  /// Fails the group when a connection that `from` opens now to the unreachable `to` fails, unless `timer` is
  /// cancelled first.
  void start_connect_timer(Timer& timer, NodeId from, NodeId to);

 private:
  enum class State : std::uint8_t { waiting, running, failed, finished };

  OperationSpec make_demand();
  bool has_lost_input() const;
  void add_threads(Load& load) const;
  /// The duration of one slot's tasks in `thread` with their storage requests; zero if those add no time.
  Seconds compute_request_bound(ThreadId thread, const Operator& instance) const;
  void open_connections();
  void schedule_connection_failure(Timer& timer, Seconds delay);
  void add_exchange(const Channel& channel, const StepInstances& consumers, Load& load) const;
  void add_storage(const StepInstances& instances, OperationSpec& demand) const;
  /// Applies new fault occurrences. Returns whether they make the pending failure earlier.
  bool apply_faults(Fraction from);
  bool offer_failures(const Step& step, SlotId slot, OccurrenceId first, Fraction from);
  void start_operation(Fraction position);
  void handle_operation_end();
  void notify_change() const {
    if (hooks_) hooks_->on_change();
  }
  void fail_attempt(std::string cause);
  void stop(State state);

  GroupContext& context_;
  Dataflow& dataflow_;
  World& world_ = dataflow_.get_world();
  const Layout& layout_;
  const Rules& rules_;
  OperatorGroupId id_;
  const Layout::OperatorGroup& spec_ = layout_.groups[id_];
  Fraction saved_ = spec_.empty ? 1 : 0;
  Fraction last_progress_ = saved_;
  State state_ = spec_.empty ? State::finished : State::waiting;
  bool stalled_ = false;
  bool paused_ = false;
  int attempt_ = 0;
  Fraction attempt_start_ = 0;
  AttemptFailureMonitor monitor_{world_, {.fails_at_end = true}};
  Fraction start_position_ = 0;
  std::size_t sink_writes_ = 0;
  std::vector<SinkOutput> outputs_;
  std::vector<ProgressRange> skipped_;
  std::optional<StreamHooks> hooks_;
  std::optional<Operation> operation_;
  Timer connection_timer_{world_.get_clock()};
};

}  // namespace faultline::pipeline
