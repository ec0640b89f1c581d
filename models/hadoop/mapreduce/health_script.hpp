#pragma once

#include <algorithm>
#include <utility>

#include "models/hadoop/mapreduce/job_config.hpp"
#include "sim/kernel/actor.hpp"
#include "sim/world/world.hpp"

namespace faultline::mapreduce {

/// A node's health script, which reports ERROR while the node is slow or flaky. Only runs that change the
/// result are simulated.
class HealthScript final : private Actor {
 public:
  HealthScript(World& world, const JobConfig& config, NodeId node, Callback on_change)
      : Actor(world, node), world_(world), config_(config), on_change_(std::move(on_change)) {
    subscribe_to_host();
  }

  bool is_healthy() const { return healthy_; }

 private:
  /// The script also runs when the worker starts.
  void handle_restart() override { healthy_ = run_check(); }
  void handle_host_change(const HostState& /*before*/) override {
    timer_.cancel();
    if (run_check() == healthy_) return;
    const Seconds interval = config_.health_interval;
    const PeriodicSchedule schedule{
        interval * world_.get_random().derive_stream("health", get_node()).draw_fraction(), interval};
    timer_.schedule_at(schedule.get_next_tick(world_.now()), [this] {
      healthy_ = run_check();
      on_change_();
    });
  }
  bool run_check() const {
    if (config_.health_script.value_or("").empty() || config_.version == Version::v0_20) return true;
    const HostState& state = get_host_state();
    return state.attempt_failure_probability == 0 &&
           std::min({state.cpu_factor, state.disk_factor, state.network_factor}) >= 1;
  }

  World& world_;
  const JobConfig& config_;
  Callback on_change_;
  bool healthy_ = run_check();
  Timer timer_{world_.get_clock()};
};

}  // namespace faultline::mapreduce
