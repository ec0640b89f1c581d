#include "analysis/trace/capacity_timeline.hpp"

#include <algorithm>
#include <utility>

#include "analysis/trace/core_time.hpp"
#include "analysis/trace/event_view.hpp"

namespace faultline {
namespace {

struct CapacityChange {
  double demand = 0;
  int unavailable_machines = 0;  ///< idle spares included
  int down_machines = 0;
  bool is_host_change = false;
};

std::map<Seconds, CapacityChange> list_capacity_changes(const EventLog& log, const Scenario& scenario,
                                                        std::span<const HostFaultInterval> host_faults) {
  const Cluster& cluster = scenario.cluster;
  std::map<Seconds, CapacityChange> changes{{0_s, {.is_host_change = true}}};
  for (const auto& [host, condition, span] : host_faults) {
    if (!cluster.is_machine(host) || condition == HostCondition::degraded) continue;
    for (const auto& [time, change] : {std::pair{span.from, 1}, {span.to, -1}}) {
      changes[time].is_host_change = true;
      changes[time].unavailable_machines += change;
      if (is_down(condition)) changes[time].down_machines += change;
    }
  }
  if (host_faults.empty()) return changes;  // the demand matters only during a fault
  for (const auto& [time, ended] : select_events<event::JobEnded>(log)) {
    const Job& job = scenario.workload.jobs[ended.job];
    const int parallelism = get_parallelism(job, cluster);
    changes[std::min(job.submit, time)].demand += parallelism;
    changes[time].demand -= parallelism;
  }
  return changes;
}

}  // namespace

CapacityTimeline::CapacityTimeline(const EventLog& log, const Scenario& scenario,
                                   std::span<const HostFaultInterval> host_faults) {
  const Cluster& cluster = scenario.cluster;
  const double cores = cluster.node.cores;
  CapacityChange state;
  Step step;
  Seconds previous;
  for (const auto& [time, change] : list_capacity_changes(log, scenario, host_faults)) {
    for (const auto rate :
         {&Rates::demand, &Rates::missing_cores, &Rates::missing_cores_per_machine, &Rates::is_short})
      step.integrals.*rate += step.rates.*rate * (time - previous).value();
    previous = time;
    if (step.rates.is_short > 0) step.shortage_end = time;
    state.demand += change.demand;
    state.unavailable_machines += change.unavailable_machines;
    state.down_machines += change.down_machines;
    const double demand = std::min(state.demand, cluster.get_node_count() * cores);
    const double available = (cluster.get_machine_count() - state.unavailable_machines) * cores;
    if (change.is_host_change) available_cores_[time] = available;
    const double missing = state.down_machines > 0 ? std::max(0.0, demand - available) : 0;
    step.rates = {.demand = demand,
                  .missing_cores = missing,
                  .missing_cores_per_machine = missing / std::max(1, state.down_machines),
                  .is_short = missing > 0 ? 1.0 : 0.0};
    steps_.emplace_hint(steps_.end(), time, step);
  }
}

double CapacityTimeline::integrate_rate(Span span, double Rates::* rate) const {
  if (span.is_empty()) return 0;
  const auto integrate_until = [&](Seconds time) {
    const auto& [start, step] = *std::prev(steps_.upper_bound(std::max(time, 0_s)));
    return step.integrals.*rate + step.rates.*rate * std::max(time - start, 0_s).value();
  };
  return integrate_until(span.to) - integrate_until(span.from);
}

Seconds CapacityTimeline::get_shortage_end(Seconds time) const {
  const Step& step = std::prev(steps_.upper_bound(time))->second;
  return step.rates.is_short > 0 ? time : step.shortage_end;
}

Work CapacityTimeline::get_available_core_time(Span span, int parallelism) const {
  Work total;
  for (auto step = std::prev(available_cores_.upper_bound(std::max(span.from, 0_s))); !span.is_empty();) {
    const double cores = std::min<double>(parallelism, step->second);
    const Seconds until = ++step == available_cores_.end() ? span.to : std::min(step->first, span.to);
    total += to_work(until - std::exchange(span.from, until)) * cores;
  }
  return total;
}

}  // namespace faultline
