#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "models/storm/stalled_connection.hpp"
#include "models/storm/topology.hpp"

namespace faultline::storm {

/// The workers' connections to unresponsive workers that Nimbus has unassigned. The thread that refreshes a
/// worker's routes closes them, and blocks while one of them cannot be flushed.
class StaleRoutes {
 public:
  /// Returns the share of the high watermark that each peer has buffered for a worker.
  using GetBufferedShare = std::function<Fraction(int worker_id)>;

  StaleRoutes(World& world, const Config& config, GetBufferedShare get_buffered_share)
      : world_(world), config_(config), get_buffered_share_(std::move(get_buffered_share)) {}

  /// Peers keep sending to `status` at least until `refresh_time`. `connection` is empty if its host
  /// responds.
  void add_route(const ExecutorStatus& status, std::vector<ExecutorId> executors,
                 std::optional<StalledConnection> connection, Seconds refresh_time);
  /// Call when a host has changed, and again at the returned time.
  Seconds update_routes(const std::function<bool(NodeId)>& is_reachable);
  /// Whether the peers have run the refresh that was due at `refresh_time`.
  bool has_refreshed(Seconds refresh_time) const;
  /// Replaces the statuses of the executors whose tuples still go to an old worker.
  void override_statuses(ExecutorStatuses& statuses) const;

 private:
  enum class Phase : std::uint8_t {
    awaiting_refresh,
    awaiting_lock,  ///< the transfer thread holds the routes' lock while it waits for the full connection
    flushing,       ///< the route is replaced, but the old connection has unsent data
    closed,
  };
  struct Route {
    ExecutorStatus status;
    std::vector<ExecutorId> executors;
    std::optional<StalledConnection> connection;
    Seconds refresh_time;
    Phase phase = Phase::awaiting_refresh;
  };

  Seconds get_phase_end(const Route& route) const;
  void refresh_route(Route& route);

  World& world_;
  const Config& config_;
  GetBufferedShare get_buffered_share_;
  std::vector<Route> routes_;
};

}  // namespace faultline::storm
