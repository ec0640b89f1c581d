#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "sim/core/units.hpp"
#include "sim/resources/topology.hpp"

namespace faultline {

/// One SimGrid flow over fixed links. Restarting a flow costs far less than creating one.
enum class SolverFlowId : std::int32_t {};

/// Weighted max-min sharing of the cluster's links, and the event loop. The only class that calls SimGrid.
/// SimGrid cannot be reset, so a process constructs one solver and runs it once; fork to run it again.
class ResourceSolver {
 public:
  /// The callbacks that the event loop invokes each time the clock advances.
  struct Driver {
    /// A flow has transferred its whole amount. It must be stopped before the clock advances.
    std::function<void(SolverFlowId)> handle_completion;
    /// Fires the timers that are due. Returns the time of the next timer: unlimited if there is none.
    std::function<Seconds()> process_timers;
  };

  explicit ResourceSolver(const Cluster& cluster);
  ~ResourceSolver();
  ResourceSolver(const ResourceSolver&) = delete;
  ResourceSolver& operator=(const ResourceSolver&) = delete;

  const Topology& get_topology() const { return topology_; }

  std::size_t get_link_count() const { return capacities_.size(); }
  /// In bytes per second, or cores.
  double get_capacity(LinkId link) const { return capacities_[link]; }
  /// `capacity` must be positive, and infinite exactly if the link's nominal capacity is.
  void set_capacity(LinkId link, double capacity);

  /// The new flow is idle.
  SolverFlowId add_flow(std::span<const LinkId> links);
  /// Starts transferring `amount` on an idle flow, at no more than `max_rate`.
  void start_flow(SolverFlowId flow, double amount, double max_rate, double weight);
  double get_remaining_amount(SolverFlowId flow) const;
  void stop_flow(SolverFlowId flow);
  /// Recomputes the rates on the links whose flows have changed. Advancing the clock also does so.
  void solve_rates();

  Seconds get_time() const { return now_; }
  /// Returns when no event is pending, or after stop_event_loop().
  void run_event_loop(const Driver& driver);
  void stop_event_loop() { stopped_ = true; }

 private:
  struct SimGrid;
  Seconds dispatch_events(const Driver& driver);

  Topology topology_;
  IdVector<LinkId, double> capacities_ = topology_.get_nominal_capacities();
  std::unique_ptr<SimGrid> simgrid_;
  Seconds now_;
  bool stopped_ = false;
};

}  // namespace faultline
