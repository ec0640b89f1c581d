#pragma once

#include <map>
#include <vector>

#include "models/flink/scheduler.hpp"

namespace faultline::flink {

/// Keeps the job's initial parallelism. A region that has lost slots waits for replacements.
class DefaultScheduler final : public SchedulerBase {
 public:
  using SchedulerBase::SchedulerBase;

 private:
  /// Regions that restart when their cancellation and the backoff have ended.
  struct Restart {
    std::vector<pipeline::RegionId> regions;
    Seconds time;
    Cancellation cancellation;
  };

  void handle_admission() override;
  void schedule_tasks(const Checkpointer::Events& events) override;
  void restart_tasks(std::optional<pipeline::RegionId> region, Seconds time) override;
  Seconds get_start_up_end() const;
  void complete_restarts();
  void request_slots();
  void expire_requests();

  std::vector<Restart> restarts_;
  /// Regions that wait for slots, with their request deadlines.
  std::map<pipeline::RegionId, Seconds> requests_;
};

}  // namespace faultline::flink
