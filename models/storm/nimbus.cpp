#include "models/storm/nimbus.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "models/streaming/steady_state.hpp"

namespace faultline::storm {

Nimbus::Nimbus(World& world, const Config& config, const Topology& topology, Supervisors& supervisors)
    : Actor(world, world.cluster().get_master()),
      world_(world),
      config_(config),
      topology_(topology),
      supervisors_(supervisors),
      sessions_(world.cluster().get_machine_count()),
      subscription_(world.get_hosts(), [this](NodeId host, const HostState& /*before*/) {
        if (world_.cluster().is_machine(host)) update_session(host);
        schedule_round();
      }) {
  subscribe_to_host();
  for (const NodeId node : sessions_.get_ids()) {
    if (can_reach({node})) continue;
    sessions_[node].unreachable_since = -Seconds::make_unlimited();
    if (is_leader()) world.get_hosts().declare_node_lost(node);
  }
  dispatch_host_change(get_host_state());
}

// A Nimbus that is partitioned from all nodes has also lost ZooKeeper, and therefore its leadership.
bool Nimbus::is_leader() const {
  if (!is_running()) return false;
  if (get_host_state().condition != HostCondition::partitioned) return true;
  for (const NodeId node : sessions_.get_ids()) {
    if (world_.get_hosts().is_connected(get_node(), node)) return true;
  }
  return false;
}

bool Nimbus::is_present(NodeId node) const {
  const std::optional<Seconds>& since = sessions_[node].unreachable_since;
  return !world_.get_hosts()[node].standby && (!since || world_.now() < *since + config_.session_timeout);
}

void Nimbus::update_session(NodeId node) {
  std::optional<Seconds>& since = sessions_[node].unreachable_since;
  if (can_reach({node})) {
    since.reset();
  } else if (!since) {
    since = world_.now();
  }
}

void Nimbus::handle_crash() {
  acknowledge_crash();
  is_recovering_ = true;
  recovery_start_.reset();
  blacklist_.clear();
  for (SupervisorSession& session : sessions_) session.is_expected = false;
}

void Nimbus::handle_host_change(const HostState& /*before*/) {
  for (const NodeId node : sessions_.get_ids()) update_session(node);
  if (is_leader()) {
    failover_timer_.cancel();
  } else if (config_.nimbus_standby && !failover_timer_.is_set()) {
    failover_timer_.schedule_after(config_.session_timeout, [this] {
      world_.record_event(
          event::RuleApplied{{"a standby Nimbus became the leader", "storm.zookeeper.session.timeout"}});
      world_.get_hosts().replace_master();
    });
  }
}

void Nimbus::submit_topology() {
  is_submitted_ = true;
  round_timer_.schedule_after(0_s, [this] { run_round(); });
}

void Nimbus::schedule_round() {
  const Seconds next = rounds_.get_next_tick(world_.now());
  if (is_submitted_ && next < round_timer_.get_due_time())
    round_timer_.schedule_at(next, [this] { run_round(); });
}

bool Nimbus::has_recovered() {
  if (!is_recovering_) return true;
  if (!recovery_start_) recovery_start_ = world_.now();
  const auto has_reported = [this](const Worker& worker) {
    return !sessions_[worker.node].unreachable_since;
  };
  is_recovering_ = !std::ranges::all_of(supervisors_.get_workers(), has_reported) &&
                   world_.now() - *recovery_start_ <= config_.recovery_timeout;
  return !is_recovering_;
}

void Nimbus::run_round() {
  SlotPool slots;
  for (const NodeId node : sessions_.get_ids()) slots.add_worker(node, slots_per_node_);
  for (const Worker& worker : supervisors_.get_workers()) slots.update_usage(worker.node, +1);
  if (!is_leader()) {
    // The topology was assigned before this outage.
    if (!streaming::is_steady_start(world_)) return;
    mark_usable_nodes(slots);
    assign_executors(slots);
    return;
  }
  if (has_recovered()) {
    expire_workers(slots);
    update_blacklist(slots);
    mark_usable_nodes(slots);
    if (config_.rebalances) rebalance_workers(slots);
    assign_executors(slots);
  }
  if (needs_round()) schedule_round();
  if (!round_timer_.is_set())
    round_timer_.schedule_at(rounds_.get_next_tick(blacklist_.get_next_release()), [this] { run_round(); });
}

bool Nimbus::needs_round() const {
  const auto is_missing = [](const SupervisorSession& item) {
    return item.is_expected && item.unreachable_since;
  };
  const auto is_unreachable = [](const Worker& worker) { return worker.unreachable_since.has_value(); };
  return is_recovering_ || reassigned_ || std::ranges::any_of(sessions_, is_missing) ||
         std::ranges::any_of(supervisors_.get_workers(), is_unreachable);
}

// The worker's port is unavailable until the next round.
void Nimbus::unassign_worker(const Worker& worker, SlotPool& slots) {
  slots.update_usage(worker.node, -1);
  slots.set_capacity(worker.node, slots[worker.node].capacity - 1);
  supervisors_.unassign_worker(worker);
}

void Nimbus::expire_workers(SlotPool& slots) {
  const Seconds now = world_.now();
  std::vector<const Worker*> timed_out;
  for (const Worker& worker : supervisors_.get_workers()) {
    if (worker.unreachable_since &&
        now - std::max(supervisors_.get_last_heartbeat(*worker.unreachable_since), worker.reported_until) >=
            config_.get_task_timeout() &&
        now - worker.assigned >= config_.get_launch_timeout())
      timed_out.push_back(&worker);
  }
  for (const Worker* worker : timed_out) {
    const NodeId node = worker->node;
    if (slots[node].capacity == slots_per_node_) {
      const bool was_launching =
          now - worker->assigned < config_.get_launch_timeout() + config_.nimbus_monitor;
      const Rule rule =
          was_launching ? Rule{"it sent no heartbeat within the launch timeout", "nimbus.task.launch.secs"}
                        : Rule{"its heartbeats to Nimbus timed out", "nimbus.task.timeout.secs"};
      supervisors_.record_detection(node, worker->unreachable_since.value(), rule);
      world_.record_event(event::WorkerLost{node, rule});
      if (worker->state == Worker::State::active && !worker->kill_requested)
        world_.increment_counter(Counter::false_expiries);
    }
    unassign_worker(*worker, slots);
    if (sessions_[node].unreachable_since) world_.get_hosts().declare_node_lost(node);
  }
  if (!timed_out.empty())
    world_.record_event(event::RecoveryStarted{JobId{}, "Nimbus reassigned a worker's executors"});
  reassigned_ = !timed_out.empty();
}

void Nimbus::update_blacklist(const SlotPool& slots) {
  for (const NodeId node : sessions_.get_ids()) {
    const bool present = is_present(node);
    if (present ? slots[node].capacity < slots_per_node_ && config_.counts_bad_slots
                : sessions_[node].is_expected)
      blacklist_.record_bad_round(node, world_.now());
    if (!present && slots[node].used == 0 && sessions_[node].unreachable_since)
      world_.get_hosts().declare_node_lost(node);
  }
  for (const NodeId node : blacklist_.finish_round(world_.now()))
    world_.increment_counter(world_.get_hosts().has_fault_history(node) ? Counter::faulty_listings
                                                                        : Counter::healthy_listings);
  for (const NodeId node : sessions_.get_ids()) {
    bool& is_expected = sessions_[node].is_expected;
    is_expected = is_present(node) || (is_expected && !blacklist_.is_always_bad(node));
  }
}

void Nimbus::mark_usable_nodes(SlotPool& slots) {
  for (const NodeId node : sessions_.get_ids())
    slots.set_usable(node, is_present(node) && !blacklist_.contains(node));
  for (const NodeId node : sessions_.get_ids()) {
    if (!blacklist_.contains(node) || !is_present(node)) continue;
    if (slots.get_total_used() + slots.get_total_free() < target_workers_) {
      blacklist_.release_node(node);
      world_.record_event(event::RuleApplied{
          {"too few slots were free, so Nimbus released blacklisted nodes and colocated workers on them",
           "blacklist.scheduler.tolerance.count"}});
    } else {
      // A blacklisted node offers only the slots that this round frees.
      slots.set_capacity(node, slots[node].used);
    }
    slots.set_usable(node, true);
  }
}

void Nimbus::rebalance_workers(SlotPool& slots) {
  int eligible_nodes = 0;
  for (const NodeId node : sessions_.get_ids())
    eligible_nodes += is_present(node) && !blacklist_.contains(node) ? 1 : 0;
  if (slots.get_total_used() < target_workers_ || eligible_nodes == 0) return;
  for (const NodeId idle : sessions_.get_ids()) {
    if (slots[idle].used > 0 || sessions_[idle].unreachable_since) continue;
    while (slots.get_free_amount(idle) > 0 && slots[idle].used < target_workers_ / eligible_nodes) {
      const auto entry = std::ranges::max_element(slots.get_entries(), {}, &SlotPool::Entry::used);
      if (entry->used <= slots[idle].used + 1) break;
      const auto busiest = static_cast<NodeId>(entry - slots.get_entries().begin());
      const Worker& worker =
          *std::ranges::find_last(supervisors_.get_workers(), busiest, &Worker::node).begin();
      std::vector<ExecutorId> executors = worker.executors;
      world_.record_event(event::RecoveryStarted{JobId{}, "Nimbus moved a worker to an idle node"});
      unassign_worker(worker, slots);
      supervisors_.assign_worker(idle, std::move(executors));
      slots.update_usage(idle, +1);
      reassigned_ = true;
    }
  }
}

void Nimbus::assign_executors(SlotPool& slots) {
  std::vector<const Worker*> live;
  std::vector<int> sizes;
  for (const Worker& worker : supervisors_.get_workers()) {
    live.push_back(&worker);
    sizes.push_back(static_cast<int>(worker.executors.size()));
  }
  const int executor_count = static_cast<int>(topology_.get_executors().size());
  const int usable = std::min(target_workers_, slots.get_total_used() + slots.get_total_free());
  if (usable == 0) world_.record_event(event::SlotsUnavailable{JobId{}});
  if (usable == 0 ||
      (usable == std::ssize(live) && std::accumulate(sizes.begin(), sizes.end(), 0) == executor_count))
    return;

  IdVector<ExecutorId, bool> assigned(topology_.get_executors().size(), false);
  const std::vector<bool> uneven = find_uneven_workers(sizes, executor_count, usable);
  for (const auto [worker, is_uneven] : std::views::zip(live, uneven)) {
    for (const ExecutorId executor : worker->executors) assigned[executor] = !is_uneven;
    if (!is_uneven) continue;
    slots.update_usage(worker->node, -1);
    supervisors_.unassign_worker(*worker);
  }
  if (std::ranges::contains(uneven, true))
    world_.record_event(event::RecoveryStarted{
        JobId{}, "Nimbus redistributed the executors over a different number of workers"});

  const std::vector<NodeId> nodes = select_slots(slots, usable - slots.get_total_used());
  std::vector<std::vector<ExecutorId>> assignments(nodes.size());
  for (std::size_t next_index = 0; const ExecutorId executor : assigned.get_ids()) {
    if (!assigned[executor] && !nodes.empty()) assignments[next_index++ % nodes.size()].push_back(executor);
  }
  for (auto [node, executors] : std::views::zip(nodes, assignments))
    supervisors_.assign_worker(node, std::move(executors));
  reassigned_ = true;
}

std::string Nimbus::describe_stall() const {
  if (!is_leader() || is_recovering_) return "waiting for Nimbus";
  return supervisors_.get_workers().empty() ? "waiting for slots" : "waiting for its workers to start";
}

}  // namespace faultline::storm
