#pragma once

#include <optional>

#include "models/flink/config.hpp"
#include "sim/kernel/actor.hpp"
#include "sim/world/world.hpp"

namespace faultline::flink {

/// The JobManager's leader lease in ZooKeeper or Kubernetes. No other JobManager can lead before it expires,
/// and a leader that is unreachable for too long steps down. There is no lease without high availability.
class LeaderElection final : private Actor {
 public:
  LeaderElection(World& world, const Config& config);

  /// The earliest time at which the master may act as leader; unlimited if it has stepped down.
  Seconds get_leader_time() const;
  /// The time at which the current JobManager and its ResourceManager started to lead.
  Seconds get_term_start_time() const { return leader_time_; }

 private:
  void handle_host_change(const HostState& /*before*/) override { update_lease(); }
  void update_lease();
  void schedule_takeover(Seconds time) {
    takeover_timer_.schedule_at(time, [this] { world_.get_hosts().replace_master(); });
  }

  World& world_;
  const Config& config_;
  std::optional<Seconds> unreachable_since_;
  Seconds leader_time_;
  Timer takeover_timer_{world_.get_clock()};
};

}  // namespace faultline::flink
