#pragma once

#include <optional>

#include "models/flink/leader_election.hpp"
#include "models/flink/restart_strategy.hpp"
#include "models/pipeline/batch/batch_master.hpp"

namespace faultline::flink {

/// Batch mode with blocking exchanges. Each task is a region, and its result stays on its TaskManager.
class BatchScheduler final : public pipeline::BatchMaster {
 public:
  BatchScheduler(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow, const Config& config,
                 const LeaderElection& leadership);

 private:
  void advance_job() override {
    if (check_deadline(leadership_.get_leader_time())) BatchMaster::advance_job();
  }
  std::optional<Seconds> judge(pipeline::Incident& incident) override;
  void master_lost(bool state_lost) override;
  void count_skipped_restarts(const pipeline::RestartLoop::Restart& restart) override {
    restart_strategy_.count_skipped_restarts(restart, incident_failure_count_);
  }
  Seconds get_min_loop_duration() const override { return restart_strategy_.get_rate_window(); }

  const Config& config_;
  const LeaderElection& leadership_;
  RestartStrategy restart_strategy_{
      config_, get_world().get_random().derive_stream("restart jitter", get_submission())};
  int incident_failure_count_ = 1;  ///< of the last incident
  bool taking_over_ = false;
};

/// Operators connected only by forward edges are chained, and every other exchange is blocking.
pipeline::PlanOptions make_blocking_plan_options(const Job& job);

}  // namespace faultline::flink
