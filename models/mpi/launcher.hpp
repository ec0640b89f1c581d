#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "models/mpi/checkpointer.hpp"
#include "models/pipeline/job_master.hpp"

namespace faultline::mpi {

/// State that one submission of a job passes to the next.
struct RestartState {
  bool has_run = false;
  int ranks = 0;
  RestartFiles files{};
};

/// One job's launcher, and the wrapper script that restarts the job.
class Launcher final : public pipeline::JobMaster {
 public:
  Launcher(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow, const Config& config,
           RestartState& restart_state)
      : JobMaster(coordinator, dataflow), config_(config), restart_state_(restart_state) {}

 private:
  enum class Phase : std::uint8_t { waiting, relaunching, running };

  std::optional<int> get_required_slots() const override;
  void handle_admission() override {
    if (restart_state_.ranks == 0) restart_state_.ranks = get_lease().size();
  }
  void advance_job() override;
  void master_lost(bool state_lost) override;
  void handle_slot_loss(pipeline::SlotId slot) override;
  void handle_slot_change(pipeline::SlotId slot) override;

  bool acquire_rank_slots();
  void launch_ranks();
  void throttle_for_collectives();
  void trigger_checkpoint_if_due();
  void abort_attempt(const pipeline::Failure& failure);
  void discard_execution();

  Config config_;
  RestartState& restart_state_;
  Phase phase_ = Phase::waiting;
  Seconds phase_end_;  ///< of `waiting` or `relaunching`
  int attempts_ = 0;
  std::optional<pipeline::Failure> failure_;
  std::optional<Checkpointer> checkpointer_;
  Seconds unsaved_work_;  ///< since the last checkpoint, up to `running_since_`
  std::optional<Seconds> running_since_;
  double speed_ = 1;  ///< since `running_since_`
  bool has_notice_ = false;
  /// Which groups were running when the throttle was set; empty if it must be recomputed.
  std::vector<bool> throttled_groups_;
  std::set<NodeId> preempting_nodes_;
};

}  // namespace faultline::mpi
