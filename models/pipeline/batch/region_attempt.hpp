#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "models/pipeline/batch/dispatcher.hpp"
#include "models/pipeline/batch/result_store.hpp"
#include "models/pipeline/execution.hpp"

namespace faultline::pipeline {

/// One attempt of one region, on the worker side: it is deployed, restores state, and runs as one group.
class RegionAttempt final : private GroupContext {
 public:
  /// Shared by all attempts of one job.
  struct Context {
    Dataflow& dataflow;
    WorkerRegistry& workers;
    const SlotLease& lease;
    const Rules& rules;
    const Lineage& lineage;
    ResultStore& results;
    std::set<RegionId>& reporting;  ///< an attempt adds its region when it finishes or fails
    /// Called after that, and when an attempt starts or stops making progress.
    Callback on_update;
  };

  /// Starts at the lineage's saved progress, after `delay` and `restore`.
  RegionAttempt(const Context& context, RegionAssignment assignment, Seconds delay,
                std::optional<OperationSpec> restore);

  /// Rechecks the attempt's hosts and input.
  void refresh_state();
  void pause_for(Seconds duration);
  /// Stops the attempt permanently and retains its output.
  void stop();

  std::span<const SlotId> get_slots() const { return slots_; }
  bool is_active() const { return state_ == State::running || state_ == State::awaiting_input; }
  bool is_stalled() const { return state_ != State::running || group_.is_stalled(); }
  Fraction get_progress() const { return group_.get_progress(); }
  ResourceUsage get_usage() const { return spec_.usage * (get_progress() - start_position_); }
  Bytes get_stored_bytes() const {
    return layout_.compute_stored_bytes(spec_) * (get_progress() - start_position_);
  }
  /// The stages that have an instance in the job's `slot`.
  std::vector<StageId> list_stages(SlotId slot) const;
  std::vector<SinkOutput> take_outputs() { return group_.take_outputs(); }
  void realign_flows() { group_.realign_flows(); }

  // Reports, which are delivered only from reachable workers.
  bool poll_completion();
  std::optional<Failure> get_reported_failure() const;
  bool has_restore_failed() const { return failed_in_ == State::restoring; }
  /// The stored input that a failed attempt could not read.
  std::vector<Partition> find_missing_input() const;

 private:
  enum class State : std::uint8_t { deploying, restoring, running, awaiting_input, finished, failed };

  NodeId get_node(SlotId position) const override { return nodes_[to_index(position)]; }
  int get_slot_count() const override { return context_.lease.size(); }
  void extend_demand(OperationSpec& demand) override;
  void collect_output(Operation& operation) override;
  void handle_group_finish(OperatorGroupId group) override;
  void handle_group_failure(OperatorGroupId /*group*/, std::string cause) override {
    fail_attempt(std::move(cause), true);
  }
  void handle_group_stall() override { context_.on_update(); }

  StageId get_stage(const StepInstances& instances) const { return plan_.steps[instances.step].stage; }
  /// Whether the step stores its output, and does so as `kind`.
  bool is_stored_as(const StepInstances& instances, EdgeKind kind) const {
    return plan_.is_output_stored(instances.step) && plan_.stages[get_stage(instances)].edge == kind;
  }
  void add_result_writes(const StepInstances& instances, OperationSpec& demand);
  void start_processing();
  bool has_lost_output() const;
  void for_each_local_input(auto visit) const;
  void check_input();
  void update_connect_timer();
  void fail_attempt(std::string cause, bool can_recur);

  const Context& context_;
  Dataflow& dataflow_ = context_.dataflow;
  const Plan& plan_ = dataflow_.get_plan();
  RegionId region_;
  std::vector<SlotId> slots_;
  std::vector<WorkerId> workers_;
  std::vector<NodeId> nodes_;
  std::vector<OutputLocation> output_locations_;  ///< by slot, when processing started
  Layout layout_;
  const Layout::OperatorGroup& spec_ = layout_.groups.front();
  Fraction start_position_ = context_.lineage.get_saved_progress(region_);
  int attempt_;
  State state_ = State::deploying;
  std::vector<std::pair<Partition, NodeId>> durable_reads_;
  std::vector<std::tuple<Partition, NodeId, std::size_t>> durable_writes_;
  bool has_connected_ = false;  ///< to the hosts of its local inputs
  std::size_t completion_count_ = 0;
  std::optional<Failure> failure_;
  std::optional<State> failed_in_;
  std::optional<Deployment> deployment_;
  OperatorGroup group_;
  Timer fetch_timer_{dataflow_.get_world().get_clock()};  ///< for a fetch across a partition
  Timer connect_timer_{dataflow_.get_world().get_clock()};
  Timer pause_timer_{dataflow_.get_world().get_clock()};
};

}  // namespace faultline::pipeline
