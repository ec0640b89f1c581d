#pragma once

#include <optional>
#include <set>
#include <utility>

#include "models/hadoop/mapreduce/config.hpp"
#include "models/hadoop/mapreduce/ids.hpp"
#include "sim/kernel/clock.hpp"

namespace faultline::mapreduce {

/// JobTracker.getNextHeartbeatInterval.
Seconds compute_heartbeat_interval(const Config& config, int trackers);
/// TaskTracker.getHeartbeatInterval: the delay after the last heartbeat, given `ended_attempts`.
Seconds compute_heartbeat_delay(const Config& config, Seconds interval, int ended_attempts);
/// JobTracker.ExpireTrackers and ExpireLaunchingTasks: the first scan at which more than `expiry` has elapsed
/// since `time`. `phase` is the time of any one scan.
Seconds compute_expiry_time(Seconds expiry, Seconds phase, Seconds time);

/// The heartbeat times of all TaskTrackers. They share one interval, each with its own phase, so that the
/// next heartbeat with a free slot is found without simulating the others.
class HeartbeatSchedule {
 public:
  explicit HeartbeatSchedule(Seconds interval) : interval_(interval) {}

  Seconds get_interval() const { return interval_; }
  void set_interval(Seconds now, Seconds interval);
  void add(WorkerId tracker, Fraction phase);
  PeriodicSchedule get_heartbeats(WorkerId tracker) const {
    return {origin_ + interval_ * phases_[tracker], interval_};
  }

  void set_free(WorkerId tracker, Slot slot, bool free);
  /// The tracker with a free `slot` whose heartbeat is the first after `now`.
  std::optional<WorkerId> find_next_free_tracker(Slot slot, Seconds now) const;

 private:
  Fraction get_phase(Seconds time) const;

  Seconds origin_;
  Seconds interval_;
  IdVector<WorkerId, Fraction> phases_;
  PerSlot<std::set<std::pair<Fraction, WorkerId>>> free_;
};

}  // namespace faultline::mapreduce
