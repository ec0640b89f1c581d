#include "models/storm/stale_routes.hpp"

#include <algorithm>
#include <utility>

namespace faultline::storm {
namespace {

/// Data that has left Netty needs no flush. Linux grants twice net.core.wmem_max, which is 208 KiB on most
/// hosts.
constexpr Bytes socket_buffer_size{2 * 212992};

}  // namespace

void StaleRoutes::add_route(const ExecutorStatus& status, std::vector<ExecutorId> executors,
                            std::optional<StalledConnection> connection, Seconds refresh_time) {
  routes_.push_back({status, std::move(executors), connection, refresh_time});
}

Seconds StaleRoutes::get_phase_end(const Route& route) const {
  if (route.phase == Phase::awaiting_refresh) return route.refresh_time;
  const Seconds end = route.connection.value().get_end_time();
  // The next refresh is scheduled only when the blocked one returns.
  return config_.refresh_poll +
         (route.phase == Phase::flushing ? std::min(end, route.refresh_time + config_.flush_timeout) : end);
}

void StaleRoutes::refresh_route(Route& route) {
  const bool is_stalled = route.connection && world_.now() < route.connection->get_end_time();
  const Fraction share = is_stalled ? get_buffered_share_(route.status.worker_id) : 0;
  route.refresh_time = world_.now();
  if (share >= 1) {
    route.phase = Phase::awaiting_lock;
    world_.record_event(
        event::RuleApplied{{"full connections to an unreachable worker block its peers until TCP gives up",
                            "net.ipv4.tcp_retries2"}});
  } else {
    route.phase = config_.high_watermark * share > socket_buffer_size ? Phase::flushing : Phase::closed;
  }
}

Seconds StaleRoutes::update_routes(const std::function<bool(NodeId)>& is_reachable) {
  const Seconds now = world_.now();
  for (Route& route : routes_) {
    if (route.connection) route.connection->update_reachability(now, is_reachable(route.status.node));
    if (route.phase != Phase::awaiting_refresh && get_phase_end(route) <= now) route.phase = Phase::closed;
  }
  const auto is_closed = [](const Route& route) { return route.phase == Phase::closed; };
  std::erase_if(routes_, is_closed);
  for (Route& route : routes_) {
    if (route.phase == Phase::awaiting_refresh && has_refreshed(route.refresh_time)) refresh_route(route);
  }
  std::erase_if(routes_, is_closed);
  Seconds next = Seconds::make_unlimited();
  for (const Route& route : routes_) {
    if (get_phase_end(route) > now) next = std::min(next, get_phase_end(route));
    if (route.connection && route.connection->get_end_time() > now)
      next = std::min(next, route.connection->get_end_time());
  }
  return next;
}

bool StaleRoutes::has_refreshed(Seconds refresh_time) const {
  return refresh_time <= world_.now() && std::ranges::none_of(routes_, [&](const Route& route) {
           return (route.phase == Phase::awaiting_lock || route.phase == Phase::flushing) &&
                  route.refresh_time < refresh_time;
         });
}

void StaleRoutes::override_statuses(ExecutorStatuses& statuses) const {
  for (const Route& route : routes_) {
    if (route.phase == Phase::flushing) continue;
    const bool is_open = !route.connection || world_.now() < route.connection->get_end_time();
    for (const ExecutorId executor : route.executors)
      statuses[executor] = {is_open ? DeliveryState::buffered : DeliveryState::dropped, route.status.node,
                            route.status.worker_id};
  }
}

}  // namespace faultline::storm
