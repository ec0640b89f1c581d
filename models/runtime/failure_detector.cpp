#include "models/runtime/failure_detector.hpp"

#include <algorithm>
#include <utility>

namespace faultline {

FailureDetector::FailureDetector(World& world, ProcessRole role, Callbacks callbacks,
                                 std::optional<NodeId> monitor_host)
    : world_(world),
      role_(role),
      master_(monitor_host.value_or(role == ProcessRole::worker ? world.cluster().get_master()
                                                                : world.cluster().get_store())),
      callbacks_(std::move(callbacks)),
      registered_(world.cluster().get_machine_count()),
      subscription_(world.get_hosts(),
                    [this](NodeId host, const HostState& /*before*/) { handle_host_change(host); }) {}

void FailureDetector::start() {
  for (const NodeId node : world_.cluster().get_machines()) {
    if (role_ == ProcessRole::worker && is_known_lost(node)) hosts_.declare_node_lost(node);
  }
  if (!is_master_responsive()) return;
  for (const NodeId node : world_.cluster().get_machines()) {
    if (is_known_lost(node)) continue;
    register_node(node);
    update_liveness(registered_[node].back());
  }
}

// A temporary hang or partition is treated as having just begun.
bool FailureDetector::is_known_lost(NodeId node) const {
  const bool exists = role_ == ProcessRole::worker ? hosts_[node].running : hosts_[node].up;
  return !exists || (hosts_.is_permanently_unavailable(node) && !can_reach(node));
}

ConnectionResult FailureDetector::probe_worker(const Registration& registration) const {
  const ConnectionResult result = hosts_.probe_endpoint(master_, {registration.node, role_});
  const bool restarted =
      role_ == ProcessRole::worker && hosts_[registration.node].incarnation != registration.incarnation;
  return restarted && result != ConnectionResult::unreachable ? ConnectionResult::refused : result;
}

bool FailureDetector::is_in_contact(WorkerId worker) const {
  return is_registered(worker) && is_master_responsive() &&
         probe_worker(get_registration(worker)) == ConnectionResult::accepted;
}

void FailureDetector::handle_host_change(NodeId host) {
  if (host == master_) {
    for (const NodeId node : world_.cluster().get_machines()) update_liveness(node);
  } else if (world_.cluster().is_machine(host)) {
    update_liveness(host);
  }
}

void FailureDetector::update_liveness(NodeId node) {
  for (const WorkerId worker : registered_[node]) update_liveness(worker);
  pending_nodes_.push_back(node);
  if (!registration_timer_.is_set())
    registration_timer_.schedule_after(0_s, [this] {
      for (const NodeId pending : std::exchange(pending_nodes_, {})) try_register_node(pending);
    });
}

void FailureDetector::update_liveness(WorkerId worker) {
  Registration& state = get_registration(worker);
  const ConnectionResult result = probe_worker(state);
  if (result != ConnectionResult::accepted && !state.fault_time) state.fault_time = world_.now();

  if (!is_master_responsive()) {
    state.expiry_timer.cancel();
    state.resume_timer.cancel();
    state.result.reset();
    state.interrupted = true;
  } else if (result != ConnectionResult::accepted) {
    state.resume_timer.cancel();
    state.interrupted = true;
    if (std::exchange(state.result, result) == result) return;
    const Seconds deadline = callbacks_.get_deadline(worker, result);
    if (deadline >= state.expiry_timer.get_due_time()) return;
    state.expiry_timer.schedule_at(deadline, [this, worker, result] {
      const bool by_refusal = result == ConnectionResult::refused && callbacks_.refusal_rule;
      expire_worker(worker, by_refusal ? *callbacks_.refusal_rule : callbacks_.silence_rule);
    });
  } else if (state.interrupted && !state.resume_timer.is_set()) {
    state.resume_timer.schedule_at(
        callbacks_.get_next_heartbeat ? callbacks_.get_next_heartbeat(worker) : world_.now(),
        [this, worker] { resume_worker(worker); });
  }
}

void FailureDetector::resume_worker(WorkerId worker) {
  Registration& state = get_registration(worker);
  state.expiry_timer.cancel();
  state.result.reset();
  state.fault_time.reset();
  state.interrupted = false;
  state.detected = false;
  if (callbacks_.on_resumed) callbacks_.on_resumed(worker);
}

void FailureDetector::try_register_node(NodeId node) {
  if (!is_master_responsive() || !can_reach(node)) return;
  if (std::ranges::none_of(registered_[node], [this](WorkerId worker) { return is_in_contact(worker); }))
    register_node(node);
}

void FailureDetector::register_node(NodeId node) {
  const auto worker = static_cast<WorkerId>(registrations_.size());
  registrations_.push_back(
      {node, hosts_[node].incarnation, Timer{world_.get_clock()}, Timer{world_.get_clock()}});
  registered_[node].push_back(worker);
  callbacks_.on_joined(worker);
}

void FailureDetector::suspect_worker(WorkerId worker, Rule rule) {
  Registration& state = get_registration(worker);
  if (role_ != ProcessRole::worker) return;
  if (!state.fault_time) {
    // Heartbeats still arrive, so only the report shows the fault.
    world_.record_event(event::RuleApplied{rule});
  } else if (!std::exchange(state.detected, true)) {
    world_.record_event(event::FaultDetected{state.node, *state.fault_time, rule});
  }
}

void FailureDetector::expire_worker(WorkerId worker, Rule rule) {
  Registration& state = get_registration(worker);
  if (!state.registered) return;
  if (state.fault_time) suspect_worker(worker, rule);
  if (role_ == ProcessRole::worker) world_.record_event(event::WorkerLost{state.node, rule});
  const bool alive = hosts_[state.node].incarnation == state.incarnation;
  if (role_ == ProcessRole::worker && alive && state.interrupted)
    world_.increment_counter(Counter::false_expiries);
  state.registered = false;
  state.expiry_timer.cancel();
  state.resume_timer.cancel();
  std::erase(registered_[state.node], worker);

  // A restarted process needs no spare.
  if (role_ == ProcessRole::worker && registered_[state.node].empty()) hosts_.declare_node_lost(state.node);
  update_liveness(state.node);
  callbacks_.on_lost(worker);
}

}  // namespace faultline
