#include "models/spark/executors.hpp"

#include <algorithm>
#include <utility>

namespace faultline::spark {

Executors::Executors(World& world, const Config& config, Callbacks callbacks)
    : world_(world),
      config_(config),
      callbacks_(std::move(callbacks)),
      by_node_(world.cluster().get_machine_count()),
      detector_(world, ProcessRole::worker,
                {.get_deadline = std::bind_front(&Executors::compute_deadline, this),
                 .on_joined = [this](WorkerId worker) { handle_join(worker); },
                 .on_lost = [this](WorkerId worker) { handle_loss(worker); },
                 .on_resumed = [this](WorkerId worker) { handle_resume(worker); },
                 .silence_rule = {"its heartbeats timed out", "spark.network.timeout"},
                 .refusal_rule = Rule{"its connection to the driver closed"}}),
      subscription_(world.get_hosts(), [this](NodeId host, const HostState& before) {
        if (world_.get_hosts()[host].preemption_pending && !before.preemption_pending) forward_notice(host);
        if (host == world_.cluster().get_master()) handle_driver_change(before);
      }) {}

// A dead process closes its connection to the driver. A crashed machine does not, even if it restarts soon.
Seconds Executors::compute_deadline(WorkerId worker, ConnectionResult response) {
  const Seconds now = world_.now();
  const std::optional<ConnectionResult> before = std::exchange(workers_[worker].response, response);
  if (workers_[worker].executors.empty() ||
      (response == ConnectionResult::refused && before != ConnectionResult::unreachable))
    return now;

  const auto compute_expiry = [&](std::string_view monitor, Seconds heartbeat, Seconds timeout,
                                  Seconds check) {
    const PeriodicSchedule heartbeats{
        heartbeat * world_.get_random().derive_stream(monitor, worker).draw_fraction(), heartbeat};
    const PeriodicSchedule checks{check * world_.get_random().derive_stream(monitor).draw_fraction(), check};
    return checks.get_next_tick(heartbeats.get_last_tick(now) + timeout);
  };
  const Seconds by_driver =
      compute_expiry("spark driver", config_.heartbeat_interval, config_.network_timeout,
                     std::min(config_.expiry_check_interval, config_.network_timeout));
  if (!config_.is_standalone() || response == ConnectionResult::refused) return by_driver;
  constexpr double worker_heartbeats = 4;  // sent by a standalone worker to its master per timeout
  const Seconds timeout = config_.worker_timeout;
  Seconds& by_master = workers_[worker].master_deadline;
  by_master =
      std::min(by_master, compute_expiry("spark master", timeout / worker_heartbeats, timeout, timeout));
  return std::min(by_driver, by_master);
}

void Executors::add_executor(WorkerId worker) {
  const NodeId node = detector_.get_node(worker);
  const auto id = static_cast<ExecutorId>(executors_.size());
  executors_.emplace_back(world_, worker, node);
  workers_[worker].executors.push_back(id);
  by_node_[node].push_back(id);
  usable_.insert(id);
  slots_.add_worker(id, config_.count_executor_slots(world_.cluster().node));
  slots_.update_usage(id, 0, ranks_());
  slots_.set_usable(id, true);
  if (world_.get_hosts()[node].preemption_pending) forward_notice(node);
  callbacks_.on_added();
}

void Executors::handle_join(WorkerId worker) {
  workers_.emplace_back();
  for (int count = config_.count_node_executors(world_.cluster().node); count > 0; --count)
    add_executor(worker);
}

// The driver attributes the loss to the tasks (out of memory, say), unless another cause is reported.
void Executors::handle_loss(WorkerId worker) {
  const Seconds by_master = workers_[worker].master_deadline;
  const bool is_host_lost = by_master <= world_.now();
  const std::vector<ExecutorId> lost_ids = workers_[worker].executors;
  for (const ExecutorId id : lost_ids)
    remove_executor(
        id, is_host_lost || (*this)[id].decommissioning ? LossAttribution::none : LossAttribution::tasks);
  if (lost_ids.empty() || by_master.is_unlimited()) return;
  const auto report_host = [this, id = lost_ids.front()] {
    const ConnectionResult response =
        world_.get_hosts().probe_endpoint(world_.cluster().get_master(), {(*this)[id].node});
    if (response == ConnectionResult::unreachable || response == ConnectionResult::frozen)
      callbacks_.on_host_lost(id);
  };
  if (is_host_lost) {
    report_host();
  } else {
    timers_.schedule_at(by_master, report_host);
  }
}

void Executors::handle_resume(WorkerId worker) {
  workers_[worker].response.reset();
  workers_[worker].master_deadline = Seconds::make_unlimited();
  if (world_.get_hosts()[detector_.get_node(worker)].preemption_pending)
    forward_notice(detector_.get_node(worker));
  const bool have_exited = std::exchange(workers_[worker].have_executors_exited, false);
  for (const ExecutorId id : std::vector(workers_[worker].executors)) {
    if (have_exited) {
      replace_executor(id);
    } else {
      callbacks_.on_resumed(id);
    }
  }
}

// Each heartbeat times out after one interval. The replacement executors register when the driver resumes.
void Executors::handle_driver_change(const HostState& before) {
  const bool is_frozen = world_.get_hosts()[world_.cluster().get_master()].frozen;
  if (is_frozen && !before.frozen) driver_freeze_time_ = world_.now();
  const Seconds exit_time = driver_freeze_time_ + config_.heartbeat_interval * config_.heartbeat_max_failures;
  if (is_frozen || !before.frozen || world_.now() < exit_time) return;
  for (Worker& worker : workers_) worker.have_executors_exited = true;
}

void Executors::forward_notice(NodeId node) {
  if (!config_.decommission) return;
  timers_.schedule_at(world_.now(), [this, node] {
    std::vector<ExecutorId> notified;
    for (const ExecutorId id : by_node_[node]) {
      if (!is_connected(id) || std::exchange((*this)[id].decommissioning, true)) continue;
      set_unusable(id);
      notified.push_back(id);
    }
    for (const ExecutorId id : notified) callbacks_.on_decommission(id);
  });
}

void Executors::set_unusable(ExecutorId id) {
  usable_.erase(id);
  slots_.set_usable(id, false);
}

void Executors::remove_executor(ExecutorId id, LossAttribution attribution) {
  Executor& executor = (*this)[id];
  if (!std::exchange(executor.registered, false)) return;
  std::erase(workers_[executor.worker].executors, id);
  set_unusable(id);
  removed_.push_back(id);
  if (executor.decommissioning) retained_decommissioned_.push_back(id);
  if (std::cmp_greater(retained_decommissioned_.size(), config_.retained_decommissioned_count)) {
    (*this)[retained_decommissioned_.front()].decommissioning = false;
    retained_decommissioned_.pop_front();
  }
  callbacks_.on_removed(id, attribution);
  for (const Callback& observer : removal_observers_) observer();
}

void Executors::retire_executor(ExecutorId id) {
  remove_executor(id, LossAttribution::none);
  if (config_.is_standalone()) callbacks_.on_host_lost(id);
}

void Executors::replace_executor(ExecutorId id) {
  if (is_connected(id)) add_executor((*this)[id].worker);
  remove_executor(id, LossAttribution::none);
}

bool Executors::is_connected(ExecutorId id) const {
  return (*this)[id].registered && detector_.is_in_contact((*this)[id].worker);
}

}  // namespace faultline::spark
