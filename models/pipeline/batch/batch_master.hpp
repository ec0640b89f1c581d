#pragma once

#include <optional>
#include <string>

#include "models/pipeline/batch/batch.hpp"
#include "models/pipeline/job_master.hpp"

namespace faultline::pipeline {

/// The master side of a job that runs as a BatchExecution. An engine decides whether and when it restarts
/// after an incident.
class BatchMaster : public JobMaster {
 public:
  BatchMaster(Coordinator& coordinator, Dataflow& dataflow, BatchPolicy policy)
      : JobMaster(coordinator, dataflow), policy_(policy) {}

 protected:
  /// Returns the restart time, or calls fail(). May set `incident.is_total`.
  virtual std::optional<Seconds> judge(Incident& incident) = 0;

  /// Discards the running regions after a master failure, and the finished ones too unless `has_state`.
  void lose_master(std::string cause, bool has_state);
  void advance_job() override;

 private:
  void handle_admission() final {
    start_time_ = now() + (std::exchange(was_admitted_, true) ? 0_s : get_rules().start_up);
  }
  void handle_slot_loss(SlotId slot) final {
    if (batch_) batch_->handle_slot_loss(slot);
  }
  void handle_slot_change(SlotId slot) final {
    if (batch_) batch_->handle_slot_change(slot);
  }
  ResourceUsage get_usage() const final { return batch_ ? batch_->get_usage() : ResourceUsage{}; }
  Stall describe_progress() const final;

  void handle_incident(Incident incident);
  bool begin_attempt();

  BatchPolicy policy_;
  std::optional<BatchExecution> batch_;
  int min_unfinished_ = unlimited_count;
  bool was_admitted_ = false;
  bool backing_off_ = false;
  Seconds start_time_;
};

}  // namespace faultline::pipeline
