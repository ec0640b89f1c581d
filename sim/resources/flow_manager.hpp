#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/kernel/hosts.hpp"
#include "sim/kernel/kernel.hpp"
#include "sim/resources/flow.hpp"
#include "sim/resources/rate_allocator.hpp"
#include "sim/resources/resource_solver.hpp"
#include "sim/resources/topology.hpp"

namespace faultline {

/// Observes each flow's demands and progress, so that tests can verify a run independently.
class FlowObserver {
 public:
  /// A later flow may have the same address.
  virtual void handle_flow_start(const Flow& flow, std::span<const Endpoint> endpoints,
                                 std::optional<WorkUnit> unit) = 0;
  /// One thread or transfer of the most recently started flow. `amount` is in core-seconds or bytes.
  virtual void handle_demand(const Route& route, double amount) = 0;
  /// From `since` until now, `flow` completed `fraction` of its whole load.
  virtual void handle_progress(const Flow& flow, Seconds since, Fraction fraction) = 0;

 protected:
  ~FlowObserver() = default;
};

/// Tracks all flows of a run, and notifies them of host changes.
class FlowManager {
 public:
  FlowManager(ResourceSolver& solver, Kernel& kernel);

  RateAllocator& get_allocator() { return allocator_; }
  std::size_t get_flow_count() const { return flows_.size(); }
  /// Whether no flow is using any core, disk or link.
  bool is_idle() const { return exclusive_flow_ == nullptr && requesting_count_ == 0; }
  /// Whether no flow has progressed, and no host has changed, at or after `time`.
  bool is_inactive_since(Seconds time) const { return progressing_count_ == 0 && last_activity_ < time; }
  /// The compute that flows have completed but not yet recorded.
  Work get_unmetered_work() const;
  /// Whether a fault blocks some of the job's own work, and none of that work is progressing.
  bool is_stalled(JobId job) const;
  void set_observer(FlowObserver& observer) { observer_ = &observer; }

 private:
  friend Flow;

  void add_flow(Flow& flow);
  void remove_flow(Flow& flow);
  /// Whether `flow` is the only active flow and needs no rate requests. If it joins such a flow, both open
  /// theirs.
  bool try_run_exclusively(Flow& flow);
  /// Whether `flow` only models a delay inside a process.
  static bool is_delay(const Flow& flow) {
    return flow.segments_.empty() && flow.duration_floor_.is_positive();
  }
  void handle_flow_start(const Flow& flow) { progressing_count_ += is_delay(flow) ? 0 : 1; }
  void handle_flow_stop(const Flow& flow);
  void handle_host_change(NodeId host, const HostState& before);

  ResourceSolver& solver_;
  Kernel& kernel_;
  RateAllocator allocator_;
  std::vector<Flow*> flows_;
  Flow* exclusive_flow_ = nullptr;
  FlowObserver* observer_ = nullptr;
  int requesting_count_ = 0;
  int progressing_count_ = 0;
  Seconds last_activity_;
  IdVector<LinkId, double> link_totals_;  ///< scratch space: all zero except in Flow::compute_duration()
  Hosts::Subscription subscription_;
};

}  // namespace faultline
