#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "sim/core/units.hpp"
#include "sim/resources/resource_solver.hpp"

namespace faultline {

/// Receives RateAllocator's notifications about the requests that it owns.
class RateRequestOwner {
 public:
  virtual ~RateRequestOwner() = default;
  /// A request has become contended; SimGrid sets its rate from now on.
  virtual void handle_contention() = 0;
  /// A contended request has transferred its whole amount and has been released.
  virtual void handle_completion() = 0;
};

/// The demand of one flow segment on its route. Its address must not change until it is released.
class RateRequest {
 public:
  /// Amounts are in bytes or core-seconds.
  struct Parameters {
    Seconds since;
    double amount = 0;
    double max_rate = 0;
    double weight = 1;  ///< links are shared max-min, by weight
  };

  bool is_open() const { return owner_ != nullptr; }
  bool is_contended() const { return solver_flow_ != nullptr; }

 private:
  friend class RateAllocator;
  struct RouteState;
  struct SolverFlow;
  using RequestsByEnd = std::multimap<double, RateRequest*>;

  RouteState* route_state_ = nullptr;
  RateRequestOwner* owner_ = nullptr;
  SolverFlow* solver_flow_ = nullptr;
  Parameters parameters_;
  std::size_t index_ = 0;        ///< among its route's uncontended requests
  RequestsByEnd::iterator end_;  ///< its entry in `solver_flow_->members`
};

/// The requests on one route.
struct RateRequest::RouteState {
  Path path;
  double demand = 0;  ///< the sum of their `max_rate`
  int request_count = 0;
  bool changed = false;
  std::vector<RateRequest*> uncontended;
  std::vector<SolverFlow*> busy;
  std::vector<SolverFlow*> idle;
};

/// Contended requests with the same cap per unit of weight. Max-min sharing gives them the same rate per unit
/// of weight, so they form one SimGrid flow, which lasts until the first of them completes. Offsets are
/// amounts per unit of weight.
struct RateRequest::SolverFlow {
  RouteState* state;
  SolverFlowId id;
  double cap = 0;
  double weight = 0;
  RequestsByEnd members{};
  double end_offset = 0;     ///< the offset at which the SimGrid flow ends
  double active_weight = 0;  ///< zero while the SimGrid flow is stopped
  bool changed = false;
};

/// Passes only contended requests to SimGrid. Requests that together fit their link each get their
/// `max_rate`, as they would in SimGrid, and their owners time them. TransferMode::per_pair disables this
/// optimization: each request is a SimGrid flow.
class RateAllocator {
 public:
  explicit RateAllocator(ResourceSolver& solver) : solver_(solver) {}

  /// Binds `request` to `route`. Returns false if no link of the route can limit it.
  bool bind_route(RateRequest& request, const Route& route);
  static std::span<const LinkId> get_links(const RateRequest& request) {
    return request.route_state_->path.get_links();
  }

  void open_request(RateRequest& request, RateRequestOwner& owner, const RateRequest::Parameters& parameters);
  void release_request(RateRequest& request);
  /// `request` must be contended.
  double get_remaining_request_amount(const RateRequest& request) const;

  void handle_flow_completion(SolverFlowId id);
  /// Passes the changes to SimGrid. Called before the clock advances, so a link is solved once per instant.
  void flush_changes();

 private:
  using RouteState = RateRequest::RouteState;
  using SolverFlow = RateRequest::SolverFlow;

  bool is_contended(const RouteState& state) const;
  double get_offset(const SolverFlow& flow) const;
  void mark_changed(RouteState& state);
  void mark_contended(RateRequest& request);
  SolverFlow& acquire_solver_flow(RouteState& state, double cap);
  void restart_solver_flow(SolverFlow& flow);
  void flush_changes(RouteState& state);

  ResourceSolver& solver_;
  bool per_pair_ = solver_.get_topology().get_cluster().transfers == TransferMode::per_pair;
  IdVector<LinkId, RouteState> link_states_ = IdVector<LinkId, RouteState>(solver_.get_link_count());
  std::map<Route, RouteState> multi_link_states_;  ///< for routes over several links
  std::deque<SolverFlow> solver_flows_;            ///< indexed by SolverFlowId
  std::vector<RouteState*> changed_;
};

}  // namespace faultline
