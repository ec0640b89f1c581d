#pragma once

#include <vector>

#include "models/hadoop/mapreduce/config.hpp"
#include "models/hadoop/mapreduce/job_queue.hpp"

namespace faultline::mapreduce {

/// The total and used slots of one tracker, or of the whole cluster.
struct Occupancy {
  PerSlot<int> slots;
  PerSlot<int> used;

  bool has_free_slot(Slot slot) const { return used[slot] < slots[slot]; }
};

/// Assigns tasks for one heartbeat, from jobs in scheduling order: a single auxiliary task
/// (JobTracker.getSetupAndCleanupTasks), or else maps and at most one reduce (JobQueueTaskScheduler).
std::vector<AttemptRef> assign_tasks(const Config& config, JobQueue& queue, const SlotOffer& offer,
                                     const Occupancy& tracker, const Occupancy& cluster);

}  // namespace faultline::mapreduce
