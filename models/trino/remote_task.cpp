#include "models/trino/remote_task.hpp"

#include <utility>

#include "models/trino/rules.hpp"

namespace faultline::trino {

RemoteTask::RemoteTask(World& world, const Config& config, NodeId node, Callbacks callbacks)
    : world_(world), config_(config), node_(node), callbacks_(std::move(callbacks)) {
  handle_host_change();
}

void RemoteTask::poll_status() {
  const Hosts& hosts = world_.get_hosts();
  const NodeId master = world_.cluster().get_master();
  const ConnectionResult response = hosts.probe_endpoint(master, {node_});
  if (!hosts.is_responsive(master)) {
    error_timer_.cancel();
    return;
  }
  if (response != ConnectionResult::accepted) {
    const Seconds due =
        world_.now() + compute_failure_delay(world_, config_.get_task_policy(), node_, response);
    if (due < error_timer_.get_due_time())
      error_timer_.schedule_at(due, [this] { report_result({"a worker was lost", true}); });
    return;
  }
  error_timer_.cancel();
  if (!incarnation_) incarnation_ = hosts[node_].incarnation;
  if (incarnation_ != hosts[node_].incarnation) {
    report_result({"a worker was lost", true});
  } else if (result_) {
    report_result(*result_);
  } else if (world_.now() < start_time_) {
    poll_timer_.schedule_at(start_time_, [this] { poll_status(); });
  } else if (!run_) {
    callbacks_.on_start(run_, [this](std::optional<std::string> error) {
      usage_ = run_->get_usage();
      if (!error) output_ = run_->take_output();
      result_ = {std::move(error)};
      run_.reset();
      poll_status();
    });
  }
}

}  // namespace faultline::trino
