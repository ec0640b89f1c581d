#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "models/hadoop/mapreduce/config.hpp"

namespace faultline::mapreduce {

/// One host's recent faults, in a ring buffer of time buckets (JobTracker.FaultInfo). Times are wall-clock
/// times in whole milliseconds, and the bucket boundaries are aligned to that clock.
class FaultRing {
 public:
  FaultRing(Seconds window, Seconds bucket_width, Seconds created);

  void add(Seconds time);
  int count_faults(Seconds time);

 private:
  void rotate_buckets(std::int64_t millis);
  int& get_bucket(std::int64_t millis) {
    return buckets_[static_cast<std::size_t>(millis / width_) % buckets_.size()];
  }

  std::int64_t width_;
  std::int64_t last_rotated_;
  std::vector<int> buckets_;
};

/// The cluster-wide record of hosts that successful jobs have blacklisted (JobTracker.FaultyTrackersInfo).
/// Its list is the graylist of 1.2.1 and the blacklist of 0.20.
class FaultyTrackers {
 public:
  struct ClusterSize {
    int usable;      ///< trackers that get tasks
    int registered;  ///< includes blacklisted trackers
  };

  /// `epoch` is the wall-clock time at which the run starts.
  FaultyTrackers(const Config& config, Seconds epoch) : config_(config), epoch_(epoch) {}

  /// Returns whether this fault caused `host` to be listed.
  bool add_fault(NodeId host, Seconds now, ClusterSize cluster);
  /// Expires old faults, as each host's heartbeats do. Returns the hosts that leave the list.
  std::vector<NodeId> age_faults(Seconds now);
  /// When a host next leaves the 0.20 blacklist. The graylist has no effect, so it ages lazily.
  Seconds get_next_release() const;
  /// Called when the host's TaskTracker restarts or is excluded.
  void erase(NodeId host) { hosts_.erase(host); }
  void clear() { hosts_.clear(); }

  int count_faults(NodeId host) const { return hosts_.contains(host) ? hosts_.at(host).faults : 0; }
  bool is_listed(NodeId host) const { return hosts_.contains(host) && hosts_.at(host).listed; }
  bool is_excluded(NodeId host) const { return config_.version == Version::v0_20 && is_listed(host); }

 private:
  struct Host {
    FaultRing ring;
    Seconds last_update;
    int faults = 0;
    bool listed = false;
  };

  const Config& config_;
  Seconds epoch_;
  std::map<NodeId, Host> hosts_;
};

}  // namespace faultline::mapreduce
