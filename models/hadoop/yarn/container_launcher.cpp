#include "models/hadoop/yarn/container_launcher.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/world/connection.hpp"

namespace faultline::yarn {
namespace {

using mapreduce::AttemptId;

/// yarn.app.mapreduce.am.containerlauncher.thread-count-limit
constexpr std::size_t max_thread_count = 500;

}  // namespace

ContainerLauncher::ContainerLauncher(World& world, const Config& config, const Actor& master,
                                     EndCallback on_end)
    : world_(world),
      config_(config),
      master_(master),
      on_end_(std::move(on_end)),
      thread_count_(static_cast<std::size_t>(config.launcher_threads)) {}

bool ContainerLauncher::has_restarted(NodeManagerAddress address) const {
  return world_.get_hosts()[address.node].incarnation != address.incarnation;
}

// Unless the port is fixed, a restarted NodeManager listens on another one.
ConnectionResult ContainerLauncher::probe_node_manager(NodeManagerAddress address) const {
  const ConnectionResult result = master_.connect_to({address.node});
  return result != ConnectionResult::unreachable && has_restarted(address) && !config_.has_fixed_port()
             ? ConnectionResult::refused
             : result;
}

bool ContainerLauncher::call_node_manager(AttemptId attempt, NodeManagerAddress address) {
  called_nodes_.insert(address.node);
  if (thread_count_ < std::min(max_thread_count, called_nodes_.size()))
    thread_count_ =
        std::min(max_thread_count, called_nodes_.size() + static_cast<std::size_t>(config_.launcher_threads));
  if (queue_.empty() && has_free_thread() && master_.is_running() && !has_restarted(address) &&
      probe_node_manager(address) == ConnectionResult::accepted)
    return true;
  calls_.emplace(attempt, Call{address, Timer{world_.get_clock()}});
  queue_.push_back(attempt);
  start_queued_calls();
  return false;
}

void ContainerLauncher::start_queued_calls() {
  for (; !queue_.empty() && has_free_thread(); queue_.pop_front())
    calls_.at(queue_.front()).timer.schedule_after(0_s, [this, attempt = queue_.front()] {
      try_call(attempt);
    });
}

void ContainerLauncher::try_call(AttemptId attempt) {
  Call& call = calls_.at(attempt);
  call.is_waiting = true;
  if (!master_.is_running()) return;
  switch (probe_node_manager(call.address)) {
    case ConnectionResult::accepted:
      end_call(attempt, !has_restarted(call.address));
      break;
    case ConnectionResult::refused:
      retry_call(attempt);
      break;
    case ConnectionResult::frozen:
      // A call that times out after it has connected is not retried.
      call.timer.schedule_after(config_.node_command_timeout, [this, attempt] { end_call(attempt, false); });
      break;
    case ConnectionResult::unreachable:
      call.timer.schedule_after(compute_connect_failure_delay(world_, master_.get_node(), call.address.node,
                                                              config_.ipc_connect_timeout),
                                [this, attempt] { retry_call(attempt); });
      break;
  }
}

// The maximum wait only sets the number of retries: the time that the connections take is not counted.
void ContainerLauncher::retry_call(AttemptId attempt) {
  Call& call = calls_.at(attempt);
  call.is_waiting = false;
  if (call.retry_count++ < std::floor(config_.node_connect_wait / config_.node_connect_interval + 1e-9)) {
    call.timer.schedule_after(config_.node_connect_interval, [this, attempt] { try_call(attempt); });
    return;
  }
  world_.record_event(
      event::RuleApplied{{"an application master retried a call to a dead NodeManager until its limit",
                          "yarn.client.nodemanager-connect.max-wait-ms"}});
  end_call(attempt, false);
}

void ContainerLauncher::end_call(AttemptId attempt, bool is_successful) {
  if (!master_.is_running()) {
    calls_.at(attempt).is_waiting = true;
    return;
  }
  calls_.erase(attempt);
  start_queued_calls();
  on_end_(attempt, is_successful);
}

void ContainerLauncher::handle_node_change(NodeId host) {
  for (auto& [attempt, call] : calls_) {
    if (!call.is_waiting || (host != call.address.node && host != master_.get_node())) continue;
    const ConnectionResult result = probe_node_manager(call.address);
    if (!call.timer.is_set() || result == ConnectionResult::accepted || result == ConnectionResult::refused)
      call.timer.schedule_after(0_s, [this, id = attempt] { try_call(id); });
  }
}

}  // namespace faultline::yarn
