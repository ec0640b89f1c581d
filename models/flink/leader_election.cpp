#include "models/flink/leader_election.hpp"

#include <algorithm>
#include <utility>

namespace faultline::flink {
namespace {

/// A ZooKeeper client reports its connection suspended after this fraction of the session timeout.
constexpr Fraction suspension_point = 2.0 / 3;

/// The time for which a leader may be unreachable before it steps down.
Seconds get_step_down_timeout(const Config& config) {
  if (config.high_availability == HighAvailability::kubernetes) return config.renew_deadline;
  return config.session_timeout * (config.tolerates_suspension ? 1 : suspension_point);
}

}  // namespace

LeaderElection::LeaderElection(World& world, const Config& config)
    : Actor(world, world.cluster().get_master()), world_(world), config_(config) {
  subscribe_to_host();
  update_lease();
}

Seconds LeaderElection::get_leader_time() const {
  const bool stepped_down =
      unreachable_since_ && world_.now() - *unreachable_since_ >= get_step_down_timeout(config_);
  return stepped_down ? Seconds::make_unlimited() : leader_time_;
}

void LeaderElection::update_lease() {
  const Seconds now = world_.now();
  if (config_.high_availability == HighAvailability::none) {
    if (get_host_state().running && acknowledge_crash()) leader_time_ = now;
    return;
  }
  // The client host represents everything outside the cluster, including the lease service.
  if (!is_reachable_from(world_.cluster().get_client())) {
    const bool is_zookeeper = config_.high_availability == HighAvailability::zookeeper;
    const Seconds lease_duration = is_zookeeper ? config_.session_timeout : config_.lease_duration;
    if (!unreachable_since_) {
      unreachable_since_ = now;
      if (config_.job_managers > 1) schedule_takeover(now + lease_duration);
    }
    if (has_crashed()) leader_time_ = *unreachable_since_ + lease_duration;
    return;
  }
  const bool is_new = acknowledge_crash();
  if (is_new) leader_time_ = std::max(leader_time_, now);
  if (!unreachable_since_) return;
  takeover_timer_.cancel();
  const Seconds downtime = now - *std::exchange(unreachable_since_, std::nullopt);
  if (!is_new && downtime >= get_step_down_timeout(config_)) schedule_takeover(now);
}

}  // namespace faultline::flink
