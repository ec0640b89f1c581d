#include "sim/kernel/hosts.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "sim/kernel/clock.hpp"

namespace faultline {
namespace {

using std::ranges::binary_search;

/// Whether `victim` is a victim of `partition` and is separated by it from `other`.
bool is_separated(const ActiveFault& partition, NodeId victim, NodeId other) {
  if (victim == other || !binary_search(partition.victims, victim)) return false;
  return partition.peers.empty() ? !binary_search(partition.victims, other)
                                 : binary_search(partition.peers, other);
}

void apply_slowdown(HostState& state, const HostFault& fault) {
  // Slowdown factors multiply, and the solver cannot represent rates near its precision.
  constexpr double min_factor = 1e-6;
  const auto scale_factor = [&](Resource resource, double& factor) {
    if (fault.resource.value_or(resource) == resource) factor = std::max(min_factor, factor * fault.factor);
  };
  scale_factor(Resource::cpu, state.cpu_factor);
  scale_factor(Resource::disk, state.disk_factor);
  scale_factor(Resource::network, state.network_factor);
}

HostCondition get_condition(const ActiveFault& active_fault) {
  switch (active_fault.fault->kind) {
    case FaultKind::crash:
    case FaultKind::preempt:
      return active_fault.wipes_machine ? HostCondition::removed : HostCondition::crashed;
    case FaultKind::kill:
      return HostCondition::killed;
    case FaultKind::hang:
      return HostCondition::hung;
    case FaultKind::partition:
      return HostCondition::partitioned;
    case FaultKind::slow:
    case FaultKind::flaky:
      return HostCondition::degraded;
    case FaultKind::disk:
    case FaultKind::task_error:
      break;
  }
  return HostCondition::up;
}

}  // namespace

Hosts::Subscription::Subscription(Hosts& hosts, Observer observer, NodeId host)
    : hosts_(hosts), key_(host, hosts.subscription_count_++) {
  hosts.observers_.emplace(key_, std::move(observer));
}

Hosts::Hosts(const Cluster& cluster, const Clock& clock, EventLog& event_log)
    : cluster_(cluster),
      clock_(clock),
      event_log_(event_log),
      states_(cluster.get_host_count()),
      faults_by_host_(cluster.get_host_count()),
      ever_faulted_(cluster.get_host_count(), false),
      standby_(cluster.get_host_count(), false) {
  for (const NodeId machine : cluster.get_machines()) {
    standby_[machine] = static_cast<int>(machine) >= cluster.get_node_count();
    (standby_[machine] ? spares_ : replacements_).push_back(machine);
  }
  publish_states(spares_);
}

bool Hosts::is_connected(NodeId a, NodeId b) const {
  return std::ranges::none_of(partitions_, [&](const ActiveFault* partition) {
    return is_separated(*partition, a, b) || is_separated(*partition, b, a);
  });
}

bool Hosts::are_all_connected(std::span<const NodeId> hosts) const {
  for (const ActiveFault* partition : partitions_) {
    // If any victim is separated from a host, then so is the first or the last.
    std::vector<NodeId> victims;
    for (const NodeId host : hosts) {
      if (binary_search(partition->victims, host)) victims.push_back(host);
    }
    if (victims.empty()) continue;
    for (const NodeId host : hosts) {
      if (is_separated(*partition, victims.front(), host) || is_separated(*partition, victims.back(), host))
        return false;
    }
  }
  return true;
}

ConnectionResult Hosts::probe_endpoint(NodeId from, Endpoint to) const {
  const HostState& state = states_[to.host];
  if (!state.up || !is_connected(from, to.host)) return ConnectionResult::unreachable;
  if (to.role == ProcessRole::datanode && cluster_.is_machine(to.host)) return ConnectionResult::accepted;
  if (!state.running) return ConnectionResult::refused;
  return state.frozen ? ConnectionResult::frozen : ConnectionResult::accepted;
}

bool Hosts::is_permanently_unavailable(NodeId host) const {
  return std::ranges::any_of(faults_by_host_[host], [](const ActiveFault* active_fault) {
    return active_fault->permanent && get_condition(*active_fault) >= HostCondition::partitioned;
  });
}

Hosts::FaultHandle Hosts::apply_fault(ActiveFault active_fault) {
  active_fault.applied_at = clock_.now();
  std::ranges::sort(active_fault.victims);
  std::ranges::sort(active_fault.peers);
  const auto handle = active_faults_.insert(active_faults_.end(), std::move(active_fault));
  const FaultKind kind = handle->fault->kind;
  if (kind == FaultKind::partition) partitions_.push_back(&*handle);
  for (const NodeId victim : handle->victims) {
    // Replacing the machine clears its slow and flaky faults.
    if (handle->wipes_machine) {
      std::erase_if(faults_by_host_[victim],
                    [](const ActiveFault* old) { return get_condition(*old) == HostCondition::degraded; });
    }
    faults_by_host_[victim].push_back(&*handle);
    ever_faulted_[victim] = true;
  }
  event_log_.affected_by_faults = true;
  publish_states(handle->victims, [&](HostState& state) {
    if (handle->wipes_machine || kind == FaultKind::disk) ++state.disk_generation;
    if (kind == FaultKind::partition) ++state.partition_changes;
    if (kind == FaultKind::preempt) state.preemption_pending = false;
  });
  return handle;
}

void Hosts::repair_fault(FaultHandle active_fault) {
  const bool partition = std::erase(partitions_, &*active_fault) > 0;
  const std::vector<NodeId> victims = std::move(active_fault->victims);
  for (const NodeId victim : victims) std::erase(faults_by_host_[victim], &*active_fault);
  active_faults_.erase(active_fault);
  publish_states(victims, [&](HostState& state) { state.partition_changes += partition ? 1 : 0; });
  std::erase_if(unreplaced_nodes_, [this](NodeId node) { return is_usable(node); });
  activate_spares();
}

void Hosts::notify_preemption(NodeId node) {
  event_log_.affected_by_faults = true;
  publish_states({node}, [](HostState& state) { state.preemption_pending = true; });
}

void Hosts::declare_node_lost(NodeId node) {
  if (spares_.empty() || standby_[node] || std::ranges::contains(unreplaced_nodes_, node)) return;
  unreplaced_nodes_.push_back(node);
  activate_spares();
}

void Hosts::replace_master() {
  const NodeId master = cluster_.get_master();
  for (ActiveFault& active_fault : active_faults_) std::erase(active_fault.victims, master);
  faults_by_host_[master].clear();
  publish_states({master}, [](HostState& state) {
    ++state.incarnation;
    ++state.partition_changes;
  });
}

bool Hosts::is_usable(NodeId node) const {
  return std::ranges::all_of(faults_by_host_[node], [](const ActiveFault* active_fault) {
    return get_condition(*active_fault) <= HostCondition::degraded;
  });
}

void Hosts::activate_spares() {
  while (!unreplaced_nodes_.empty()) {
    const auto ready = std::ranges::find_if(spares_, [this](NodeId spare) { return is_usable(spare); });
    if (ready == spares_.end()) return;
    const NodeId spare = *ready;
    const NodeId lost = unreplaced_nodes_.front();
    unreplaced_nodes_.erase(unreplaced_nodes_.begin());
    spares_.erase(ready);
    spares_.push_back(lost);
    std::ranges::replace(replacements_, lost, spare);
    standby_[lost] = true;
    standby_[spare] = false;
    publish_states({lost, spare});
  }
}

HostState Hosts::derive_state(NodeId host) const {
  const HostState& before = states_[host];
  HostState state;
  state.standby = standby_[host];
  state.condition = state.standby ? HostCondition::standby : HostCondition::up;
  for (const ActiveFault* active_fault : faults_by_host_[host]) {
    const HostFault& fault = *active_fault->fault;
    const HostCondition condition = get_condition(*active_fault);
    state.condition = std::max(state.condition, condition);
    state.permanently_lost |= condition >= HostCondition::crashed && active_fault->permanent;
    if (fault.kind == FaultKind::hang) state.frozen = true;
    if (fault.kind == FaultKind::slow) apply_slowdown(state, fault);
    if (fault.kind == FaultKind::flaky)
      state.attempt_failure_probability += (1 - state.attempt_failure_probability) * fault.probability;
  }
  state.up = state.condition < HostCondition::crashed;
  state.running = state.condition < HostCondition::standby;
  state.frozen &= state.running;
  state.preemption_pending = before.preemption_pending;
  state.incarnation = before.incarnation + (before.running && !state.running ? 1 : 0);
  state.crash_count = before.crash_count + (before.up && !state.up ? 1 : 0);
  state.disk_generation = before.disk_generation;
  state.partition_changes = before.partition_changes;
  return state;
}

// All states are updated before any observer runs, so that none sees a partly applied fault.
void Hosts::publish_states(const std::vector<NodeId>& hosts, const std::function<void(HostState&)>& change) {
  std::vector<std::pair<NodeId, HostState>> changed;
  for (const NodeId host : hosts) {
    HostState state = derive_state(host);
    if (change) change(state);
    if (state == states_[host]) continue;
    if (state.condition != states_[host].condition) {
      event_log_.entries.emplace_back(clock_.now(), event::HostChanged{host, state.condition});
    }
    changed.emplace_back(host, std::exchange(states_[host], state));
  }
  std::vector<std::tuple<std::uint64_t, std::size_t, NodeId>> calls;
  for (std::size_t index = 0; index < changed.size(); ++index) {
    for (const NodeId observed : {all_hosts, changed[index].first}) {
      for (auto entry = observers_.lower_bound({observed, 0});
           entry != observers_.end() && entry->first.first == observed; ++entry)
        calls.emplace_back(entry->first.second, index, observed);
    }
  }
  std::ranges::sort(calls);
  for (const auto& [sequence, index, observed] : calls) {
    // An earlier observer may have ended this subscription.
    if (const auto entry = observers_.find({observed, sequence}); entry != observers_.end())
      entry->second(changed[index].first, changed[index].second);
  }
}

}  // namespace faultline
