#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "models/pipeline/deployment.hpp"
#include "models/pipeline/operator_group.hpp"
#include "models/pipeline/workers.hpp"

namespace faultline::pipeline {

struct Failure {
  std::string cause;
  std::optional<RegionId> region{};  ///< unset: the whole job
  /// The failure can repeat without a new host fault.
  bool can_recur = true;
};

/// Returns the resource demand of restoring a region's saved state, if it has any.
using RestorePlanner = std::function<std::optional<OperationSpec>(RegionId)>;

/// A job placed on its slots. Deploys and cancels regions for the master, runs their operator groups on the
/// workers, and delivers the workers' reports when they are reachable.
class Execution final : private GroupContext {
 public:
  /// `lease` must have no vacant slot. Nothing runs until it is deployed. `on_update` is called when the
  /// master has reports to process.
  Execution(Dataflow& dataflow, WorkerRegistry& workers, SlotLease& lease, const Rules& rules,
            Callback on_update, RestorePlanner plan_restore);

  Dataflow& get_dataflow() const { return dataflow_; }
  const Layout& get_layout() const { return layout_; }
  /// The node on which `slot` was last deployed.
  NodeId get_node(SlotId slot) const override { return nodes_[slot]; }
  const std::deque<OperatorGroup>& get_groups() const { return groups_; }
  std::deque<OperatorGroup>& get_groups() { return groups_; }
  std::vector<RegionId> list_regions() const;
  void exclude_lost_nodes(OperationSpec& demand) const {
    demand.suspect_nodes = workers_.get_excluded_nodes();
  }

  // Commands from the master.
  /// Returns the slots that `region` needs and that are vacant in the lease.
  std::vector<SlotId> find_vacant_slots(RegionId region) const;
  /// `region` must be idle and have no vacant slots.
  void deploy_region(RegionId region);
  /// Rolls `regions` back to their saved progress and accounts for the discarded work as `outcome`. Returns
  /// the workers that cannot acknowledge the cancellation yet.
  std::vector<WorkerId> cancel_regions(std::span<const RegionId> regions,
                                       WorkOutcome outcome = WorkOutcome::lost);

  // Reports to the master.
  void handle_slot_loss(SlotId slot);
  /// Processes the reports of finished instances and releases the slots that become idle.
  void collect_reports();
  /// The next failure that reaches the master, which must cancel its region before the next call.
  std::optional<Failure> poll_failure();
  bool is_finished() const { return open_slot_count_ == 0; }
  bool is_idle(RegionId region) const { return regions_[region].is_idle(); }
  /// Whether no region is deployed.
  bool is_idle() const { return std::ranges::all_of(regions_, &RegionState::is_idle); }
  /// Whether every region has been deployed and restored.
  bool is_running() const { return running_regions_ == regions_.size(); }
  /// Advances `next` past the region slots that the master can reach. Returns true if it reaches all.
  bool can_reach_slots(RegionSlotId& next) const;

  // Snapshots.
  ProgressSnapshot capture_progress() const;
  const ProgressSnapshot& get_saved_progress() const { return saved_; }
  /// Returns whether any group's saved progress advanced.
  bool save_progress(const ProgressSnapshot& snapshot);
  /// Pauses or resumes all operator groups. Calls nest.
  void set_paused(bool paused);
  void realign_flows() {
    for (OperatorGroup& item : groups_) item.realign_flows();
  }

  /// Worker side: the state of the host of `slot` has changed.
  void handle_slot_change(SlotId slot);
  /// The resource usage of all work in this layout that has not been discarded.
  ResourceUsage get_usage() const;
  /// Commits the saved progress to the dataflow, for the next layout. Every region must be idle.
  void commit_progress();
  /// Commits the groups' sink output to the dataflow.
  void commit_results();

 private:
  enum class State : std::uint8_t { idle, deploying, restoring, running };

  struct FailureReport {
    std::string cause;
    bool can_recur = false;
    bool known_to_master = false;  ///< otherwise a worker must report it
    std::optional<WorkerId> suspect{};
  };
  struct RegionState {
    State state = State::idle;
    int attempt = 0;
    std::optional<FailureReport> failure_report{};
    std::optional<Deployment> deployment{};
    bool is_idle() const { return state == State::idle; }
  };
  struct RegionSlotState {
    bool open = false;  ///< the master has not received its completion report
    int unfinished_groups = 0;
    WorkerId worker{};
    int disk_generation = 0;
  };

  int get_slot_count() const override { return static_cast<int>(nodes_.size()); }
  void extend_demand(OperationSpec& demand) override { exclude_lost_nodes(demand); }
  void handle_group_finish(OperatorGroupId id) override;
  void handle_group_failure(OperatorGroupId id, std::string cause) override;
  void handle_group_stall() override { on_update_(); }

  OperatorGroup& get_group(OperatorGroupId id) { return groups_[to_index(id)]; }
  /// The workers of the open slots of `region`.
  std::vector<WorkerId> list_workers(RegionId region) const;
  void reset_region(RegionId region);
  void set_open(RegionSlotId region_slot, bool open);
  std::optional<OperationSpec> begin_restore(RegionId region);
  void start_operator_groups(RegionId region);
  void report_failure(RegionId region, FailureReport failure_report);
  void check_changed_slots();
  void check_region_slot(RegionSlotId region_slot);

  Dataflow& dataflow_;
  World& world_ = dataflow_.get_world();
  WorkerRegistry& workers_;
  SlotLease& lease_;
  const Rules& rules_;
  Callback on_update_;
  RestorePlanner plan_restore_;  ///< unset: state is never saved
  IdVector<SlotId, NodeId> nodes_ = lease_.get_nodes();
  Layout layout_{dataflow_, nodes_};
  std::deque<OperatorGroup> groups_;
  ProgressSnapshot saved_;
  IdVector<OperatorGroupId, int> pending_inputs_;  ///< number of unfinished predecessors
  IdVector<RegionId, RegionState> regions_;
  IdVector<RegionSlotId, RegionSlotState> region_slots_;
  int open_slot_count_ = 0;
  std::size_t running_regions_ = 0;
  int pause_count_ = 0;
  std::set<RegionSlotId> unreported_;
  std::set<RegionId> failed_regions_;
  std::vector<SlotId> idle_candidates_;
  std::set<SlotId> changed_slots_;
  Timer check_timer_{world_.get_clock()};
};

}  // namespace faultline::pipeline
