#include "sim/faults/fault_injector.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace faultline {

FaultInjector::FaultInjector(Kernel& kernel, AttemptFaults& attempt_faults, std::vector<FaultSource> sources)
    : kernel_(kernel), attempt_faults_(attempt_faults), timers_(kernel.get_clock()) {
  for (FaultSource& source : sources)
    std::visit([&](const auto& fault) { add_fault(fault, source); }, *source.fault);
}

std::vector<NodeId> FaultInjector::select_victims(const HostFault& fault, Random& random) const {
  const TargetSubset subset = fault.subset.count || fault.subset.share ? fault.subset : TargetSubset{1, {}};
  const auto slot_count = static_cast<std::size_t>(kernel_.cluster().get_node_count());
  std::vector<NodeId> victims;
  std::unordered_set<NodeId> selected;
  // A permanently lost node is skipped in favour of the next one.
  for (const std::size_t slot : random.sample_indices(slot_count, subset)) {
    for (std::size_t step = 0; step < slot_count; ++step) {
      const NodeId node =
          kernel_.get_hosts().get_replacement(static_cast<NodeId>((slot + step) % slot_count));
      if (kernel_.get_hosts()[node].permanently_lost || !selected.insert(node).second) continue;
      victims.push_back(node);
      break;
    }
  }
  return victims;
}

void FaultInjector::add_fault(const HostFault& fault, FaultSource& source) {
  for (FaultProcess& process : source.processes) add_process(fault, std::move(process));
}

void FaultInjector::add_process(const HostFault& fault, FaultProcess process) {
  auto action = [this, &fault, victims = std::move(process.victims),
                 random = process.stream.derive_stream("victims"),
                 delays = process.stream.derive_stream("spread")](const FaultInterval& interval,
                                                                  bool began_before_run) mutable {
    const std::vector<NodeId> targets =
        fault.scope == FaultScope::any_node ? select_victims(fault, random) : victims;
    if (targets.empty()) return;
    if (!fault.spread.is_positive()) {
      schedule_injection(fault, targets, interval, began_before_run, true);
      return;
    }
    // The first victim marks the start of the burst.
    for (const NodeId victim : targets) {
      const bool is_first = victim == targets.front();
      const Seconds start = interval.start + fault.spread * (is_first ? 0 : delays.draw_fraction());
      schedule_injection(fault, {victim}, {start, interval.duration},
                         began_before_run && !start.is_positive(), is_first);
    }
  };
  start_process({std::move(process.renewal), fault.notice, std::move(action)});
}

void FaultInjector::add_fault(const TaskError& fault, FaultSource& source) {
  const std::size_t error = attempt_faults_.add_task_error(fault, source.stream);
  start_process({std::move(source.processes.front().renewal), 0_s,
                 [this, error](const FaultInterval& interval, bool /*began_before_run*/) {
                   attempt_faults_.activate_error(
                       error, attempt_faults_.create_occurrence(kernel_.now(), interval.get_end()));
                   timers_.schedule_at(interval.get_end(),
                                       [this, error] { attempt_faults_.deactivate_error(error); });
                 }});
}

void FaultInjector::start_process(Process process) {
  for (const FaultInterval& interval : process.renewal.get_initial_intervals())
    process.action(interval, true);
  schedule_next_fault(processes_.emplace_back(std::move(process)));
}

void FaultInjector::schedule_next_fault(Process& process) {
  if (const std::optional<FaultInterval> interval = process.renewal.draw_next_interval()) {
    timers_.schedule_at(interval->start - process.lead_time, [this, &process, interval = *interval] {
      process.action(interval, false);
      schedule_next_fault(process);
    });
  }
}

void FaultInjector::add_fault(const FaultTrace& trace, FaultSource& source) {
  for (TraceReplay& replay : source.replays)
    replay_trace(trace, replay_nodes_.emplace_back(std::move(replay.nodes)), -replay.offset, 0);
}

// Injects the outages that are due and schedules the next. Servers without a node are mapped to the master.
void FaultInjector::replay_trace(const FaultTrace& trace, const std::vector<NodeId>& nodes, Seconds origin,
                                 std::size_t outage) {
  const Seconds lead_time = trace.effect.notice;
  while (origin + trace.outages[outage].start - lead_time <= kernel_.now()) {
    const FaultTrace::Outage& due = trace.outages[outage];
    const NodeId slot = nodes[static_cast<std::size_t>(due.server)];
    const FaultInterval interval{origin + due.start, get_replay_duration(trace, due)};
    if (kernel_.cluster().is_machine(slot) && interval.get_end() >= kernel_.now()) {
      schedule_injection(trace.effect, {kernel_.get_hosts().get_replacement(slot)}, interval,
                         interval.start < 0_s, true);
    }
    if (++outage == trace.outages.size()) {
      outage = 0;
      origin += trace.span;
    }
  }
  timers_.schedule_at(origin + trace.outages[outage].start - lead_time,
                      [=, this, &trace, &nodes] { replay_trace(trace, nodes, origin, outage); });
}

void FaultInjector::schedule_injection(const HostFault& fault, const std::vector<NodeId>& victims,
                                       const FaultInterval& interval, bool began_before_run,
                                       bool should_record) {
  // A flaky fault is recorded when an attempt fails; a fault that began before the run is not recorded.
  should_record = should_record && fault.kind != FaultKind::flaky && interval.start >= 0_s;
  auto inject_fault = [=, this, &fault] {
    const auto is_lost = [this](NodeId host) { return kernel_.get_hosts()[host].permanently_lost; };
    if (should_record && !std::ranges::all_of(victims, is_lost))
      kernel_.record_event(
          event::FaultInjected{fault.kind, victims.front(), static_cast<int>(victims.size())});
    apply_fault(fault, victims, interval);
  };
  if (began_before_run) {
    inject_fault();
    return;
  }
  if (fault.notice.is_positive()) {
    timers_.schedule_at(interval.start - fault.notice, [this, victims] {
      for (const NodeId victim : victims) kernel_.get_hosts().notify_preemption(victim);
    });
  }
  timers_.schedule_at(interval.start, std::move(inject_fault));
}

void FaultInjector::apply_fault(const HostFault& fault, const std::vector<NodeId>& victims,
                                FaultInterval interval) {
  const Cluster& cluster = kernel_.cluster();
  const auto apply_to_hosts = [&](std::vector<NodeId> hosts, Seconds duration, bool wipes_machine) {
    const Seconds end = interval.start + duration;
    if (hosts.empty() || end < kernel_.now()) return;
    const bool is_flaky = fault.kind == FaultKind::flaky;
    const auto handle = kernel_.get_hosts().apply_fault(
        {&fault, std::move(hosts), fault.peers, end.is_unlimited(), wipes_machine,
         is_flaky ? attempt_faults_.create_occurrence(kernel_.now(), end) : FaultOccurrence{}});
    if (is_flaky) attempt_faults_.notify_observers();
    timers_.schedule_at(end, [this, handle] { kernel_.get_hosts().repair_fault(handle); });
  };
  if (fault.kind == FaultKind::disk) interval.duration = 0_s;

  const bool removes_machine = fault.kind == FaultKind::crash || fault.kind == FaultKind::preempt;
  const Seconds replacement_delay = cluster.replacement_delay.value_or(Seconds::make_unlimited());
  if (!removes_machine || replacement_delay >= interval.duration) {
    apply_to_hosts(victims, interval.duration, fault.kind == FaultKind::preempt);
    return;
  }
  std::vector<NodeId> machines;
  std::vector<NodeId> service_hosts;
  for (const NodeId victim : victims)
    (cluster.is_machine(victim) ? machines : service_hosts).push_back(victim);
  apply_to_hosts(std::move(machines), replacement_delay, true);
  apply_to_hosts(std::move(service_hosts), interval.duration, false);
}

}  // namespace faultline
