#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "sim/kernel/clock.hpp"
#include "sim/resources/load.hpp"
#include "sim/resources/rate_allocator.hpp"

namespace faultline {

class Kernel;
class FlowManager;

/// The fraction range of a load to run.
struct ProgressRange {
  Fraction from = 0;
  Fraction to = 1;
};

/// Work in progress: a load that advances as a unit, at the rate of its slowest core, disk or link.
///
/// Each segment requests the rate that the whole load could reach without contention, which a timer tracks.
/// SimGrid sets the rate of a contended segment, and progress is that of the slowest segment. A flow is
/// blocked while any endpoint is down, frozen or partitioned from another, and resumes automatically unless
/// an endpoint has lost its state. Destroying it stops it and meters its compute up to get_progress().
/// Callbacks never run inside a call to the flow, and may destroy it.
class Flow final : private RateRequestOwner {
 public:
  struct Callbacks {
    Callback on_done;
    /// A fault has blocked the flow, or the blocking fault has changed. Only the endpoints can observe this.
    Callback on_blocked{};
    Callback on_unblocked{};
  };

  /// A World converts to `manager`.
  Flow(FlowManager& manager, Load load, ProgressRange range, Callbacks callbacks);
  ~Flow() override;
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  /// A fraction of the whole load, within the flow's ProgressRange.
  Fraction get_progress() const;
  /// The duration of the whole load without contention.
  Seconds get_uncontended_duration() const { return duration_; }
  /// The uncontended duration with the throttle applied.
  Seconds get_min_duration() const { return std::max(duration_, throttle_); }
  bool is_blocked() const { return blocked_; }
  bool is_progressing() const { return progressing_; }

  /// Pauses or resumes the flow, for example for a checkpoint.
  void set_paused(bool paused);
  /// Limits the rate so that the whole load takes at least `duration`. Unlimited stops the flow.
  void set_throttle(Seconds duration);
  /// Back-pressure: resets every segment to the progress of the slowest one. Flows with compute on several
  /// nodes do this periodically; call it when a known period of contention ends.
  void realign_segments();

 private:
  friend class FlowManager;
  struct Segment : Load::Segment {
    double weight = 1;
    RateRequest request{};
  };

  void merge_segments(std::vector<Load::Segment>& segments);
  void assign_weights(double streams);
  void route_segments();
  void compute_duration();
  void start_progress(bool allow_exclusive = true);
  void stop_progress();
  void stop_at_progress(Fraction reached);
  void meter_work();
  void start_or_stop_progress();
  void track_pause(bool paused);
  void update_state();
  void notify_owner();
  Fraction get_uncontended_progress() const;
  Fraction get_segment_progress(const Segment& segment) const;
  void handle_timer_expiry();
  void handle_contention() override { ++contended_count_; }
  void handle_completion() override;
  void release_requests();
  void complete_work();
  void schedule_realignment();
  bool is_blocked_by_fault() const;
  bool is_partitioned() const;
  void handle_host_change(NodeId host, const HostState& before);

  FlowManager& manager_;
  Kernel& kernel_;
  std::vector<Segment> segments_;
  std::vector<Endpoint> endpoints_;
  std::vector<std::pair<NodeId, NodeId>> connections_;
  Callbacks callbacks_;
  Work work_;  ///< excludes `copy_work_`
  Work copy_work_;
  Seconds duration_floor_;
  Seconds latency_;
  Seconds duration_;
  Seconds throttle_;
  Fraction from_;  ///< progress at the last start or stop
  Fraction to_;
  Seconds started_at_;
  Fraction unmetered_ = 0;
  Seconds unmetered_since_;
  std::optional<WorkUnit> unit_;
  std::optional<JobId> protected_job_;
  std::optional<Seconds> paused_since_;  ///< set while the flow is paused and not blocked
  std::size_t contended_count_ = 0;
  std::size_t index_ = 0;  ///< in FlowManager::flows_
  bool is_multi_node_ = false;
  bool paused_ = false;
  bool blocked_ = false;
  bool state_lost_ = false;
  bool progressing_ = false;
  bool has_requests_ = false;
  bool completed_ = false;
  Timer timer_;
  Timer alignment_timer_;
  Timer notification_timer_;
};

}  // namespace faultline
