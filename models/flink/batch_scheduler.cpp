#include "models/flink/batch_scheduler.hpp"

#include <algorithm>

namespace faultline::flink {

pipeline::PlanOptions make_blocking_plan_options(const Job& job) {
  pipeline::PlanOptions options{IdVector<StageId, pipeline::EdgeKind>(job.stages.size())};
  for (const Stage& stage : job.stages) {
    for (const Edge& edge : stage.from) {
      if (edge.exchange != Exchange::forward || stage.from.size() > 1)
        options.edges[edge.from] = pipeline::EdgeKind::local;
    }
  }
  return options;
}

BatchScheduler::BatchScheduler(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow,
                               const Config& config, const LeaderElection& leadership)
    : BatchMaster(
          coordinator, dataflow,
          {.takers = pipeline::Takers::discard, .shares_slots = false, .recovers_results_on_failure = true}),
      config_(config),
      leadership_(leadership) {}

std::optional<Seconds> BatchScheduler::judge(pipeline::Incident& incident) {
  // While there is no leader, the next leader's start time is unknown, and advance_job() waits for it.
  const Seconds leader_time = leadership_.get_leader_time();
  Seconds time = leader_time.is_unlimited() ? now() : std::max(now(), leader_time);
  if (taking_over_) return time;
  incident.is_total |= config_.failover == Failover::full;
  // Each failed region counts as a separate failure.
  incident_failure_count_ = config_.failover == Failover::full ? 1 : std::max(incident.failed_regions, 1);
  for (int failure = 0; failure < incident_failure_count_; ++failure) {
    const std::optional<Seconds> restart = restart_strategy_.handle_failure(now());
    if (!restart) {
      fail(restart_strategy_.format_cause(incident.failure.cause));
      return std::nullopt;
    }
    time = std::max(time, *restart);
  }
  return time;
}

void BatchScheduler::master_lost(bool state_lost) {
  if (!state_lost) {
    lose_master("the JobManager's heartbeat timed out", false);
  } else if (config_.high_availability == HighAvailability::none) {
    fail("the JobManager was lost");
  } else {
    restart_strategy_.clear_failures();
    taking_over_ = true;
    lose_master("the JobManager was lost", config_.batch_job_recovery);
    taking_over_ = false;
  }
}

}  // namespace faultline::flink
