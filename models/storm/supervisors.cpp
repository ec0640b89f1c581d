#include "models/storm/supervisors.hpp"

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "models/dataflow/arrivals.hpp"
#include "models/streaming/steady_state.hpp"

namespace faultline::storm {

using enum Worker::State;

namespace {

/// A random failure occurs within its fault occurrence. A bad record fails its task on arrival and on each
/// replay, unless it is below `low_watermark`. Returns unlimited if the failure never occurs.
Seconds get_failure_time(const DrawnFailure& failure, const streaming::ArrivalSchedule& arrivals,
                         Fraction low_watermark, Seconds now) {
  if (low_watermark >= 1) return Seconds::make_unlimited();
  if (failure.bad_record) {
    const Seconds arrival = arrivals.get_arrival_time(failure.point);
    return failure.point >= low_watermark && arrival < failure.end ? arrival : Seconds::make_unlimited();
  }
  const Seconds end =
      now < arrivals.get_end_time() ? std::min(failure.end, arrivals.get_end_time()) : failure.end;
  return end.is_unlimited() ? end : now + (end - now) * failure.point;
}

Rule make_heartbeat_rule() {
  return {"its heartbeats to the supervisor timed out", "supervisor.worker.timeout.secs"};
}

}  // namespace

Supervisors::Supervisors(World& world, const Config& config, const Topology& topology, Callbacks callbacks)
    : world_(world),
      config_(config),
      topology_(topology),
      callbacks_(std::move(callbacks)),
      statuses_(topology.get_executors().size()),
      detected_(world.cluster().get_machine_count()),
      subscription_(world.get_hosts(),
                    [this](NodeId /*host*/, const HostState& /*before*/) { schedule_sync(); }) {
  failure_monitor_.start([this] {
    const OccurrenceId first = failure_monitor_.advance_cursor();
    for (Worker& worker : workers_) draw_failures(worker, first);
  });
  failure_monitor_.advance_cursor();
}

void Supervisors::assign_worker(NodeId node, std::vector<ExecutorId> executors) {
  const Seconds now = world_.now();
  Worker& worker = workers_.emplace_back(world_, node);
  worker.executors = std::move(executors);
  worker.assigned = streaming::is_steady_start(world_) ? -Seconds::make_unlimited() : now;
  worker.unreachable_since = now;
  worker.id = ++last_id_;
  worker.discovery_time = has_started_ ? find_discovery_time() : now;
  if (worker.is_running()) launch_worker(worker);
  schedule_sync();
}

void Supervisors::unassign_worker(const Worker& worker) {
  const ExecutorStatus& status = statuses_[worker.executors.front()];
  if (status.worker_id == worker.id && status.delivery == DeliveryState::buffered)
    stale_routes_.add_route(status, worker.executors, worker.stalled_connection, find_discovery_time());
  workers_.remove_if([&](const Worker& other) { return &other == &worker; });
  schedule_sync();
}

// Nimbus notifies only the supervisors that gain or lose executors. The others poll, and a worker asks its
// own.
Seconds Supervisors::find_discovery_time() const {
  Seconds last_sync = world_.now();
  for (const Worker& worker : workers_) {
    if (!config_.sync_period.is_positive() || !worker.connected || worker.stalled_connection) continue;
    const Fraction phase = world_.get_random().derive_stream("storm syncs", worker.node).draw_fraction();
    const PeriodicSchedule syncs{config_.sync_period * phase, config_.sync_period};
    last_sync = std::max(last_sync, syncs.get_next_tick(world_.now()));
  }
  return refreshes_.get_next_tick(last_sync);
}

void Supervisors::record_detection(NodeId node, Seconds since, Rule rule) {
  if (std::exchange(detected_[node], since) != since)
    world_.record_event(event::FaultDetected{node, since, rule});
}

void Supervisors::sync_workers() {
  for (Worker& worker : workers_) sync_worker(worker);
  const bool all_listening =
      streaming::is_steady_start(world_) ||
      std::ranges::all_of(workers_, [](const Worker& worker) { return worker.state >= connecting; });
  std::vector<Worker*> activated;
  Seconds next = update_connections();
  for (Worker& worker : workers_) {
    if (worker.state == connecting && worker.discovery_time > world_.now())
      next = std::min(next, worker.discovery_time);
    if (worker.state != connecting || !all_listening || !stale_routes_.has_refreshed(worker.discovery_time) ||
        worker.stalled_connection)
      continue;
    worker.state = active;
    worker.connected = has_started_ = true;
    activated.push_back(&worker);
  }
  // A worker may start on a node that is partitioned from its peers.
  if (!activated.empty()) next = std::min(next, update_connections());
  refresh_timer_.schedule_at(next, [this] { schedule_sync(); });
  statuses_ = collect_statuses();
  callbacks_.on_change(statuses_);
  for (Worker* worker : activated) draw_failures(*worker, OccurrenceId{});
  for (Worker& worker : workers_) {
    if (worker.is_running() && std::exchange(worker.has_missed_failure, false))
      draw_failures(worker, OccurrenceId{});
  }
}

void Supervisors::sync_worker(Worker& worker) {
  if (worker.acknowledge_crash() && worker.state != down) {
    exited_on_error_ = false;
    // A restarted supervisor is not the parent of the worker that it recovers, so it sees only the heartbeat.
    const bool is_recovered = !world_.get_hosts()[worker.node].up && worker.state != launching;
    const Seconds expiry =
        worker.heartbeat_expiry.value_or(get_last_heartbeat(world_.now()) + config_.get_worker_timeout());
    handle_exit(worker);
    worker.heartbeat_expiry = is_recovered ? std::optional{expiry} : std::nullopt;
  }
  if (worker.state == down) {
    if (!worker.is_running()) {
      worker.timer.cancel();
    } else if (!worker.timer.is_set()) {
      const Seconds due = checks_.get_next_tick(std::max(
          {world_.now(), exited_on_error_ ? backoff_until_ : 0_s, worker.heartbeat_expiry.value_or(0_s)}));
      worker.timer.schedule_at(due, [this, &worker] { relaunch_worker(worker); });
    }
  } else if (worker.state != launching && !worker.kill_requested) {
    monitor_heartbeat(worker);
  }
  update_reporting(worker);
}

void Supervisors::update_reporting(Worker& worker) {
  const Hosts& hosts = world_.get_hosts();
  if (worker.state == down && hosts[worker.node].frozen) {
    // No process can start while its node hangs, so Nimbus replaces it as it does the worker of a dead node.
    worker.reported_until = -Seconds::make_unlimited();
  } else if (config_.accepts_stale_heartbeats() && worker.heartbeat_expiry > world_.now() &&
             hosts[worker.node].running && hosts.is_connected(worker.node, world_.cluster().get_master())) {
    worker.reported_until = *worker.heartbeat_expiry;
  } else {
    worker.reported_until = std::min(worker.reported_until, world_.now());
  }
  // A worker in loop-guard backoff represents many short-lived processes, each of which sends a heartbeat.
  const bool in_backoff = worker.state == down && exited_on_error_ && backoff_until_ > world_.now();
  if ((worker.state >= connecting || in_backoff) && worker.is_reachable_from(world_.cluster().get_master())) {
    worker.unreachable_since.reset();
  } else if (!worker.unreachable_since) {
    worker.unreachable_since = world_.now();
  }
}

// A frozen process does not handle the stop signal, so it runs until it is force-killed.
void Supervisors::monitor_heartbeat(Worker& worker) {
  if (!world_.get_hosts()[worker.node].frozen) {
    worker.timer.cancel();
    worker.heartbeat_expiry.reset();
    return;
  }
  if (worker.timer.is_set()) return;
  worker.heartbeat_expiry = get_last_heartbeat(world_.now()) + config_.get_worker_timeout();
  worker.timer.schedule_at(
      checks_.get_next_tick(*worker.heartbeat_expiry), [this, &worker, since = world_.now()] {
        record_detection(worker.node, since, make_heartbeat_rule());
        world_.record_event(event::RecoveryStarted{JobId{}, "a supervisor killed an unresponsive worker"});
        world_.increment_counter(Counter::false_expiries);
        worker.kill_requested = true;
        worker.timer.schedule_after(config_.shutdown_sleep, [this, &worker] {
          handle_exit(worker);
          worker.timer.schedule_after(config_.shutdown_sleep, [this, &worker] { relaunch_worker(worker); });
          schedule_sync();
        });
      });
}

std::string Supervisors::describe_colocation() const {
  std::set<NodeId> nodes;
  for (const Worker& worker : get_workers()) nodes.insert(worker.node);
  const int node_count = world_.cluster().get_node_count();
  if (nodes.size() == get_workers().size() || std::ssize(nodes) >= node_count) return "";
  return std::format("; its {} workers are on only {} of the {} nodes", get_workers().size(), nodes.size(),
                     node_count);
}

void Supervisors::handle_exit(Worker& worker) {
  worker.exit_time = worker.unreachable_since.value_or(world_.now());
  worker.state = down;
  worker.process_id = 0;
  worker.timer.cancel();
  worker.failure_timer.cancel();
  worker.has_missed_failure = false;
  world_.increment_counter(Counter::failed_attempts);
}

void Supervisors::relaunch_worker(Worker& worker) {
  if (worker.exit_time && !worker.kill_requested) {
    record_detection(
        worker.node, *worker.exit_time,
        worker.heartbeat_expiry >= checks_.get_last_tick(world_.now()) - config_.supervisor_monitor
            ? make_heartbeat_rule()
            : Rule{"its supervisor found that it had exited", "supervisor.monitor.frequency.secs"});
    world_.record_event(event::RecoveryStarted{JobId{}, "a worker exited"});
  }
  launch_worker(worker);
  schedule_sync();
}

void Supervisors::launch_worker(Worker& worker) {
  world_.record_event(event::DeploymentStarted{JobId{}});
  if (has_started_) world_.increment_counter(Counter::restarts);
  worker.state = launching;
  worker.process_id = ++last_id_;
  worker.acknowledge_crash();
  worker.kill_requested = false;
  worker.heartbeat_expiry.reset();
  const Seconds delay = streaming::is_steady_start(world_) ? 0_s : config_.launch_overhead;
  worker.timer.schedule_after(delay, [this, &worker] {
    worker.state = connecting;
    schedule_sync();
  });
}

// An exception in any task terminates its worker.
void Supervisors::draw_failures(Worker& worker, OccurrenceId first) {
  if (worker.state != active || !world_.get_attempt_faults().can_fail_attempts(worker.node)) return;
  const streaming::ArrivalSchedule arrivals(world_.get_workload().stream.value());
  const Fraction low_watermark =
      callbacks_.get_low_watermark() + (config_.is_tracking() ? -4 : 4) * arrivals.get_tolerance();
  const int attempt = ++last_id_;
  for (const ExecutorId executor : worker.executors) {
    for (const TaskId id : topology_.get_executors()[executor]) {
      const Topology::Task& task = topology_.get_tasks()[id];
      const std::vector<Edge>& inputs = topology_.get_component(id).stage->from;
      const AttemptSpec spec{.key = {JobId{}, task.stage, task.task_index, attempt, worker.node},
                             .stages = {&task.stage, 1},
                             .is_chained = std::ranges::contains(inputs, Exchange::forward, &Edge::exchange)};
      for (const DrawnFailure& failure : failure_monitor_.draw_failures(spec, first))
        schedule_failure(worker, get_failure_time(failure, arrivals, low_watermark, world_.now()),
                         failure.kind);
    }
  }
}

void Supervisors::schedule_failure(Worker& worker, Seconds time, FaultKind kind) {
  if (time >= worker.failure_timer.get_due_time()) return;
  worker.failure_timer.schedule_at(time, [this, &worker, kind, recurs = time <= world_.now()] {
    if (world_.get_hosts().probe_endpoint(worker.node, {worker.node}) != ConnectionResult::accepted) {
      worker.has_missed_failure = true;
      return;
    }
    failure_monitor_.record_failure(kind, worker.node);
    exited_on_error_ = true;
    if (!recurs) loop_guard_ = default_loop_guard;
    backoff_until_ = loop_guard_.record_failure(world_.now());
    handle_exit(worker);
    schedule_sync();
  });
}

// Of two nodes that cannot reach each other, the fault's target counts as partitioned.
IdVector<NodeId, bool> Supervisors::find_partitioned_nodes() const {
  const Hosts& hosts = world_.get_hosts();
  IdVector<NodeId, bool> partitioned(detected_.size(), false);
  if (!hosts.has_partition()) return partitioned;
  for (const Worker& worker : workers_) {
    if (hosts[worker.node].condition < HostCondition::partitioned) continue;
    const auto is_separated = [&](const Worker& peer) {
      return !partitioned[peer.node] && !hosts.is_connected(worker.node, peer.node);
    };
    if (std::ranges::any_of(workers_, is_separated)) partitioned[worker.node] = true;
  }
  return partitioned;
}

Seconds Supervisors::update_connections() {
  const Seconds now = world_.now();
  const Hosts& hosts = world_.get_hosts();
  const IdVector<NodeId, bool> partitioned = find_partitioned_nodes();
  Seconds next = stale_routes_.update_routes([&](NodeId node) {
    return hosts[node].up && std::ranges::all_of(workers_, [&](const Worker& peer) {
             return partitioned[peer.node] || hosts.is_connected(node, peer.node);
           });
  });
  for (Worker& worker : workers_) {
    const bool is_reachable = hosts[worker.node].up && !partitioned[worker.node];
    std::optional<StalledConnection>& connection = worker.stalled_connection;
    if (worker.connected && !is_reachable && !connection) connection.emplace(now, config_.tcp_retry_count);
    if (connection) connection->update_reachability(now, is_reachable);
    if (connection && now < connection->get_end_time()) {
      next = std::min(next, connection->get_end_time());
    } else {
      connection.reset();
      worker.connected = is_reachable && worker.state == active;
    }
  }
  return next;
}

ExecutorStatuses Supervisors::collect_statuses() const {
  ExecutorStatuses statuses(statuses_.size());
  for (const Worker& worker : workers_) {
    ExecutorStatus status{DeliveryState::dropped, worker.node, worker.id,
                          worker.state == active ? worker.process_id : 0};
    if (worker.connected)
      status.delivery = worker.stalled_connection || world_.get_hosts()[worker.node].frozen
                            ? DeliveryState::buffered
                            : DeliveryState::processed;
    for (const ExecutorId executor : worker.executors) statuses[executor] = status;
  }
  stale_routes_.override_statuses(statuses);
  return statuses;
}

std::optional<std::string> Supervisors::describe_stall() const {
  if (exited_on_error_ && backoff_until_ * 2 > world_.now())
    return "a task error terminates its worker repeatedly";
  const IdVector<NodeId, bool> partitioned = find_partitioned_nodes();
  const auto is_undetected = [&](const Worker& item) {
    return partitioned[item.node] && !item.unreachable_since;
  };
  if (std::ranges::any_of(workers_, is_undetected))
    return "workers cannot reach each other, but Nimbus receives all their heartbeats";
  return std::nullopt;
}

}  // namespace faultline::storm
