#pragma once

#include <optional>

#include "models/flink/scheduler.hpp"

namespace faultline::flink {

/// Restarts the whole job on the available slots, and rescales it when more become available.
class AdaptiveScheduler final : public SchedulerBase {
 public:
  using SchedulerBase::SchedulerBase;

 private:
  /// The state from cancellation until redeployment.
  struct PendingRestart {
    std::optional<Cancellation> cancellation;
    Seconds backoff;  ///< starts once the tasks are cancelled
    bool rescaling = false;
    Seconds waiting_since{};
    std::optional<Seconds> sufficient_since{};
  };
  /// More slots are available than the job uses.
  struct RescaleRequest {
    Seconds since;
    std::optional<Seconds> ready_since{};  ///< from then on it waits only for a checkpoint
    int failed_checkpoints = 0;
  };

  void handle_admission() override;
  void schedule_tasks(const Checkpointer::Events& events) override;
  void restart_tasks(std::optional<pipeline::RegionId> region, Seconds time) override;
  bool is_awaiting_checkpoint() const override { return rescale_ && rescale_->ready_since; }

  int get_desired_slot_count() const;
  void wait_for_resources();
  void deploy_job();
  bool should_rescale(int slots, const Checkpointer::Events& events);
  void try_scale_up(const Checkpointer::Events& events);
  bool is_rescale_faster(int slots);

  std::optional<PendingRestart> pending_restart_;
  std::optional<RescaleRequest> rescale_;
  int declined_slots_ = 0;  ///< a slot count that does not justify a restart; reset by a checkpoint
  Seconds deploy_time_;
};

}  // namespace faultline::flink
