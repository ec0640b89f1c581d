#include "models/hadoop/mapreduce/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace faultline::mapreduce {
namespace {

/// No slots are reserved in a cluster of up to this many trackers.
constexpr int max_unpadded_trackers = 3;

class TaskAssigner {
 public:
  TaskAssigner(const Config& config, JobQueue& queue, const SlotOffer& offer, const Occupancy& tracker,
               const Occupancy& cluster)
      : config_(config), queue_(queue), offer_(offer), tracker_(tracker), cluster_(cluster) {}

  std::vector<AttemptRef> assign_all_tasks() {
    if (!assign_auxiliary_task(Slot::map) && !assign_auxiliary_task(Slot::reduce)) {
      assign_maps();
      assign_reduce();
    }
    return std::move(assigned_);
  }

 private:
  bool add_assignment(HadoopJobId job, std::optional<AttemptId> attempt) {
    if (attempt) assigned_.push_back({job, *attempt});
    return attempt.has_value();
  }

  bool assign_auxiliary_task(Slot slot) {
    if (!tracker_.has_free_slot(slot)) return false;
    for (const auto& [request, obtain] :
         {std::pair{RequestType::job_cleanup, &JobInProgress::obtain_job_cleanup},
          std::pair{to_cleanup_request(slot), &JobInProgress::obtain_task_cleanup},
          std::pair{RequestType::job_setup, &JobInProgress::obtain_job_setup}}) {
      for (const auto& [position, job] : queue_.get_requesters(request)) {
        if (add_assignment(job.id, (job.job_state->*obtain)(offer_, slot))) return true;
      }
    }
    return false;
  }

  /// A tracker fills its slots only up to the cluster's load factor.
  int count_available_slots(Slot slot) const {
    if (!tracker_.has_free_slot(slot)) return 0;
    const double allowed =
        std::ceil(queue_.count_unfinished_tasks(slot) * tracker_.slots[slot] / cluster_.slots[slot]);
    return static_cast<int>(std::min<double>(allowed, tracker_.slots[slot])) - tracker_.used[slot];
  }

  bool exceeds_padding(Slot slot) const {
    const double tasks = queue_.count_reduce_job_tasks(slot);
    const int padding = offer_.tracker_count <= max_unpadded_trackers
                            ? 0
                            : std::min(tracker_.slots[slot], static_cast<int>(config_.capacity_pad * tasks));
    return tasks > 0 && cluster_.used[slot] + padding >= cluster_.slots[slot];
  }

  void assign_maps() {
    int remaining = count_available_slots(Slot::map);
    if (remaining > 1 && exceeds_padding(Slot::map)) remaining = 1;
    while (remaining > 0 && assign_map()) --remaining;
  }

  /// Returns whether more maps may be assigned: a non-local map is the last of its heartbeat.
  bool assign_map() {
    for (const auto& [position, job] : queue_.get_requesters(RequestType::map)) {
      if (add_assignment(job.id, job.job_state->obtain_local_map(offer_))) return true;
      if (add_assignment(job.id, job.job_state->obtain_task(offer_, Slot::map))) return false;
    }
    return false;
  }

  void assign_reduce() {
    if (count_available_slots(Slot::reduce) <= 0) return;
    const bool first_job_only = exceeds_padding(Slot::reduce);
    for (const auto& [position, job] :
         first_job_only ? queue_.get_jobs_with_reduces() : queue_.get_requesters(RequestType::reduce)) {
      if (add_assignment(job.id, job.job_state->obtain_task(offer_, Slot::reduce)) || first_job_only) return;
    }
  }

  const Config& config_;
  JobQueue& queue_;
  const SlotOffer& offer_;
  const Occupancy& tracker_;
  const Occupancy& cluster_;
  std::vector<AttemptRef> assigned_;
};

}  // namespace

std::vector<AttemptRef> assign_tasks(const Config& config, JobQueue& queue, const SlotOffer& offer,
                                     const Occupancy& tracker, const Occupancy& cluster) {
  return TaskAssigner(config, queue, offer, tracker, cluster).assign_all_tasks();
}

}  // namespace faultline::mapreduce
