#pragma once

#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include "models/hadoop/mapreduce/health_script.hpp"
#include "models/hadoop/mapreduce/rules/heartbeat_schedule.hpp"
#include "models/hadoop/mapreduce/scheduler.hpp"
#include "models/runtime/failure_detector.hpp"
#include "models/scheduling/resource_pool.hpp"

namespace faultline::mapreduce {

/// A master's record of one registered TaskTracker or NodeManager.
struct Tracker {
  /// An attempt in one of its slots.
  struct SlotAssignment {
    Slot slot;
    Seconds assigned_at;
    Fraction last_progress = 0;  ///< saved when heartbeats stop
    bool kill_pending = false;
  };

  NodeId node;
  Timer heartbeat;  ///< set while the next heartbeat carries an update
  std::map<AttemptRef, SlotAssignment> assignments{};
  Seconds last_heartbeat{};  ///< excludes unsimulated heartbeats until `silent`
  bool silent = false;
  bool registered = true;
  bool healthy = true;
  bool needs_reinit = false;
};

/// The workers of a JobTracker or ResourceManager: their registration, expiry, health and slots. It simulates
/// only heartbeats that carry updates or commands and, while tasks are pending, one round of those with a
/// free slot.
class TrackerTable {
 public:
  class Owner {
   public:
    virtual Seconds get_heartbeat_interval(int usable_trackers) const = 0;
    /// Whether any job might use a slot of this type.
    virtual bool needs_slot(Slot slot) = 0;
    virtual void handle_heartbeat(WorkerId id) = 0;
    virtual void handle_health_change(NodeId node) = 0;
    virtual void handle_join(WorkerId id, bool is_new_process) = 0;
    /// Called before each computation of the tracker's deadline; `is_first` if its heartbeats have just
    /// stopped.
    virtual void handle_silence(WorkerId /*id*/, bool /*is_first*/) {}
    virtual void handle_reconnect(WorkerId id) = 0;
    virtual void handle_loss(WorkerId id) = 0;

   protected:
    ~Owner() = default;
  };
  struct Rules {
    NodeId master;
    PerSlot<int> slots;
    Seconds expiry;
    const char* expiry_key;
  };

  TrackerTable(World& world, const JobConfig& config, Owner& owner, Rules rules);
  /// Registers the live nodes.
  void start();
  FailureDetector& get_detector() { return detector_; }
  bool is_in_contact(WorkerId id) const { return detector_.is_in_contact(id); }

  Tracker& operator[](WorkerId id) { return trackers_[to_index(id)]; }
  const Tracker& operator[](WorkerId id) const { return trackers_[to_index(id)]; }
  /// The trackers registered for `node`, oldest first.
  const std::vector<WorkerId>& get_trackers(NodeId node) const { return by_node_[node]; }
  std::vector<WorkerId> list_registered_trackers() const {
    return {std::from_range, std::views::join(by_node_)};
  }

  /// Expires the other trackers on the node of `id`, which has the same address because of `address_key`.
  void expire_predecessors(WorkerId id, const char* address_key);
  /// Reads the result of the node's health script. Returns whether Tracker::healthy has changed.
  bool update_health(WorkerId id);
  void remove(WorkerId id);
  void set_usable(WorkerId id, bool usable);
  void assign_slot(WorkerId id, AttemptRef attempt, Slot slot);
  /// Does nothing if `attempt` holds no slot on the tracker.
  void release_slot(WorkerId id, AttemptRef attempt);

  int count_registered_trackers() const { return registered_count_; }
  int count_usable_workers() const { return slots_.map.count_usable_workers(); }
  /// Whether the tracker counts as capacity and gets tasks.
  bool is_usable(WorkerId id) const { return slots_.map[id].usable; }
  const ResourcePool<WorkerId>& get_slots(Slot slot) const { return slots_[slot]; }
  Occupancy get_occupancy(WorkerId id) const;
  Occupancy get_occupancy() const;
  SlotOffer make_offer(WorkerId id) const {
    return {id, (*this)[id].node, count_usable_workers(), usable_hosts_};
  }
  const HeartbeatSchedule& get_schedule() const { return schedule_; }
  /// The time of a tracker's latest heartbeat, simulated or not.
  Seconds get_last_heartbeat(WorkerId id) const;

  /// Simulates the tracker's next heartbeat, or one at `latest` if that is earlier.
  void schedule_heartbeat(WorkerId id, Seconds latest = Seconds::make_unlimited());
  /// Called after a scheduling change: simulates one more heartbeat of each tracker with a free slot.
  void start_round();
  /// Call after each heartbeat. After a full round with no change, further rounds would change nothing.
  void continue_round();

 private:
  void add_tracker(WorkerId id);
  Seconds compute_deadline(WorkerId id);
  void update_usage(WorkerId id, Slot slot, int delta);

  World& world_;
  const JobConfig& config_;
  Owner& owner_;
  Rules rules_;
  std::deque<HealthScript> health_scripts_;  ///< by node
  std::deque<Tracker> trackers_;
  IdVector<NodeId, std::vector<WorkerId>> by_node_;
  IdVector<NodeId, int> usable_by_node_;
  IdVector<NodeId, int> registrations_;
  IdVector<NodeId, std::optional<int>> incarnations_;  ///< at the last registration
  HeartbeatSchedule schedule_;
  PerSlot<ResourcePool<WorkerId>> slots_;
  Seconds round_end_;
  int registered_count_ = 0;
  int usable_hosts_ = 0;
  FailureDetector detector_;
};

}  // namespace faultline::mapreduce
