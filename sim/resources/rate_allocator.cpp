#include "sim/resources/rate_allocator.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace faultline {
namespace {

/// Relative tolerances within which rates, or offsets, are equal.
constexpr Fraction rate_tolerance = 1e-9;
constexpr Fraction offset_tolerance = 1e-13;
constexpr double no_cap = std::numeric_limits<double>::infinity();

/// SimGrid's solver makes one pass over a link's flows per distinct cap. So on a link with more requests and
/// solver flows than these thresholds, further caps are rounded up by at most 19%. Their owners still enforce
/// the exact rate.
constexpr int coarse_cap_requests = 16;
constexpr std::size_t coarse_cap_flows = 8;
double round_up_cap(double cap) { return std::exp2(std::ceil(4 * std::log2(cap)) / 4); }

/// The solver's cost is also quadratic in the links solved together, even if no flow connects them.
constexpr std::size_t links_per_solve = 16;

}  // namespace

bool RateAllocator::bind_route(RateRequest& request, const Route& route) {
  const Path path = solver_.get_topology().find_path(route);
  if (path.get_links().empty()) return false;
  request.route_state_ =
      path.get_links().size() == 1 ? &link_states_[path.get_links().front()] : &multi_link_states_[route];
  request.route_state_->path = path;
  return true;
}

bool RateAllocator::is_contended(const RouteState& state) const {
  return per_pair_ ||
         state.demand > solver_.get_capacity(state.path.get_links().front()) * (1 + rate_tolerance);
}

void RateAllocator::mark_changed(RouteState& state) {
  if (!std::exchange(state.changed, true)) changed_.push_back(&state);
}

void RateAllocator::open_request(RateRequest& request, RateRequestOwner& owner,
                                 const RateRequest::Parameters& parameters) {
  RouteState& state = *request.route_state_;
  request.owner_ = &owner;
  request.parameters_ = parameters;
  request.index_ = state.uncontended.size();
  state.uncontended.push_back(&request);
  ++state.request_count;
  state.demand += parameters.max_rate;
  if (is_contended(state)) mark_changed(state);
}

void RateAllocator::release_request(RateRequest& request) {
  RouteState& state = *request.route_state_;
  request.owner_ = nullptr;
  state.demand = --state.request_count == 0 ? 0 : state.demand - request.parameters_.max_rate;
  if (SolverFlow* flow = std::exchange(request.solver_flow_, nullptr)) {
    flow->members.erase(request.end_);
    flow->weight = flow->members.empty() ? 0 : flow->weight - request.parameters_.weight;
    flow->changed = true;
    mark_changed(state);
    return;
  }
  state.uncontended.back()->index_ = request.index_;
  state.uncontended[request.index_] = state.uncontended.back();
  state.uncontended.pop_back();
}

double RateAllocator::get_offset(const SolverFlow& flow) const {
  return flow.end_offset -
         (flow.active_weight > 0 ? solver_.get_remaining_amount(flow.id) / flow.active_weight : 0);
}

double RateAllocator::get_remaining_request_amount(const RateRequest& request) const {
  return std::max(0.0, request.end_->first - get_offset(*request.solver_flow_)) * request.parameters_.weight;
}

void RateAllocator::handle_flow_completion(SolverFlowId id) {
  SolverFlow& flow = solver_flows_[to_index(id)];
  flow.active_weight = 0;
  flow.changed = true;
  mark_changed(*flow.state);
  while (!flow.members.empty() && flow.members.begin()->first <= flow.end_offset * (1 + offset_tolerance)) {
    RateRequest& request = *flow.members.begin()->second;
    RateRequestOwner& owner = *request.owner_;
    release_request(request);
    owner.handle_completion();
  }
}

RateAllocator::SolverFlow& RateAllocator::acquire_solver_flow(RouteState& state, double cap) {
  const auto find_flow = [&] {
    return std::ranges::find_if(state.busy, [&](const SolverFlow* flow) {
      return flow->cap >= cap * (1 - rate_tolerance) && flow->cap <= cap * (1 + rate_tolerance);
    });
  };
  if (!per_pair_) {
    auto found = find_flow();
    if (found == state.busy.end() && state.request_count > coarse_cap_requests &&
        state.busy.size() >= coarse_cap_flows) {
      cap = round_up_cap(cap);
      found = find_flow();
    }
    if (found != state.busy.end()) return **found;
  }
  if (state.idle.empty()) {
    solver_flows_.push_back({&state, solver_.add_flow(state.path.get_links())});
    state.idle.push_back(&solver_flows_.back());
  }
  SolverFlow& flow = *state.busy.emplace_back(state.idle.back());
  state.idle.pop_back();
  flow.cap = cap;
  return flow;
}

void RateAllocator::mark_contended(RateRequest& request) {
  RouteState& state = *request.route_state_;
  auto& [since, amount, max_rate, weight] = request.parameters_;
  const double remaining = std::max(0.0, amount - max_rate * (solver_.get_time() - since).value());
  const bool fills_link =
      !per_pair_ && max_rate >= solver_.get_capacity(state.path.get_links().front()) * (1 - rate_tolerance);
  SolverFlow& flow = acquire_solver_flow(state, fills_link ? no_cap : max_rate / weight);
  if (!fills_link) {
    state.demand += flow.cap * weight - max_rate;
    max_rate = flow.cap * weight;
  }
  request.solver_flow_ = &flow;
  request.end_ =
      flow.members.emplace_hint(flow.members.end(), get_offset(flow) + remaining / weight, &request);
  flow.weight += weight;
  flow.changed = true;
  request.owner_->handle_contention();
}

void RateAllocator::restart_solver_flow(SolverFlow& flow) {
  const double offset = get_offset(flow);
  solver_.stop_flow(flow.id);
  flow.active_weight = flow.weight;
  flow.end_offset = flow.members.empty() ? 0 : std::max(offset, flow.members.begin()->first);
  if (!flow.members.empty())
    solver_.start_flow(flow.id, (flow.end_offset - offset) * flow.weight, flow.cap * flow.weight,
                       flow.weight);
}

void RateAllocator::flush_changes(RouteState& state) {
  state.changed = false;
  if (is_contended(state)) {
    for (RateRequest* request : state.uncontended) mark_contended(*request);
    state.uncontended.clear();
  }
  for (SolverFlow* flow : state.busy) {
    if (std::exchange(flow->changed, false)) restart_solver_flow(*flow);
    if (flow->members.empty()) state.idle.push_back(flow);
  }
  std::erase_if(state.busy, [](const SolverFlow* flow) { return flow->members.empty(); });
}

void RateAllocator::flush_changes() {
  std::size_t unsolved = 0;
  for (RouteState* state : changed_) {
    flush_changes(*state);
    if (!per_pair_ && ++unsolved % links_per_solve == 0) solver_.solve_rates();
  }
  changed_.clear();
}

}  // namespace faultline
