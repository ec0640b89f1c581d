#include "analysis/trace/core_time.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>

#include "analysis/trace/capacity_timeline.hpp"
#include "analysis/trace/event_view.hpp"
#include "analysis/trace/host_faults.hpp"
#include "analysis/trace/stalls.hpp"
#include "models/dataflow/estimate.hpp"

namespace faultline {
namespace {

Work sum_computed_work(const WorkAccount& account) {
  return account.useful.work + account.lost.work + account.speculative.work + account.abandoned.work;
}

Work measure_down_time(const EventLog& log, const Cluster& cluster,
                       const std::vector<HostFaultInterval>& host_faults, Span window) {
  Work total;
  std::multimap<NodeId, Span> partitions;
  for (const auto& [host, condition, span] : host_faults) {
    if (!cluster.is_machine(host) || !is_down(condition)) continue;
    total += to_work(span.clip_to(window).get_length()) * cluster.node.cores;
    if (condition == HostCondition::partitioned) partitions.emplace(host, span.clip_to(window));
  }
  if (partitions.empty()) return total;
  // A partitioned node keeps computing, and the ledger already counts that work.
  for (const auto& [time, computed] : select_events<event::WorkComputed>(log)) {
    const Span span{computed.since, time};
    if (span.is_empty()) continue;
    for (auto [partition, last] = partitions.equal_range(computed.node); partition != last; ++partition)
      total -= computed.work * (span.clip_to(partition->second).get_length() / span.get_length());
  }
  return std::max(total, Work{});
}

Work get_core_time(const event::WorkPaused& pause, Seconds end, Span window) {
  return to_work(Span{pause.since, end}.clip_to(window).get_length()) * pause.cores;
}

Work get_core_time(const event::CopyComputed& copy, Seconds end, Span window) {
  const Span span{copy.since, end};
  return span.is_empty() ? Work{} : copy.work * (span.clip_to(window).get_length() / span.get_length());
}

template <class Kind>
Work measure_protection_time(const EventLog& log, Span window) {
  std::vector<std::pair<Seconds, Work>> costs;
  Work total;
  for (const auto& [time, event] : log.entries) {
    if (const auto* cost = std::get_if<Kind>(&event)) {
      total += costs.emplace_back(time, get_core_time(*cost, time, window)).second;
    } else if (const auto* repeat = std::get_if<event::LagRepeated>(&event)) {
      // The skipped checkpoints cost the same as those of the last simulated cycle.
      const Span cycle{repeat->since - repeat->cycle, repeat->since};
      for (; !costs.empty() && costs.back().first > cycle.from; costs.pop_back())
        total += costs.back().second * ((time - repeat->since) / repeat->cycle);
    }
  }
  return total;
}

bool can_be_active(const FaultTiming& timing, Span span) {
  const Seconds start = timing.start.value_or(0_s);
  const bool has_known_end =
      !timing.interval && timing.duration && timing.duration->kind == DistributionKind::constant;
  return start < span.to && (!has_known_end || start + timing.duration->mean > span.from);
}

/// The minimum speed factor of the `slow` faults on `host` during `span`; 1 if none can affect the run.
double get_slow_factor(const Scenario& scenario, NodeId host, Span span, bool moved_bytes) {
  double factor = 1;
  for (const Fault& fault : scenario.faults) {
    const auto* slow = std::get_if<HostFault>(&fault);
    if (slow == nullptr || slow->kind != FaultKind::slow || !can_be_active(slow->timing, span)) continue;
    const bool is_target = slow->scope == FaultScope::listed ? std::ranges::contains(slow->hosts, host)
                                                             : scenario.cluster.is_machine(host);
    if (is_target && (moved_bytes || slow->resource.value_or(Resource::cpu) == Resource::cpu))
      factor = std::min(factor, slow->factor);
  }
  return factor;
}

std::optional<std::pair<NodeId, Span>> get_activity(const EventLog::Entry& entry) {
  if (const auto* computed = std::get_if<event::WorkComputed>(&entry.event))
    return {{computed->node, {computed->since, entry.time}}};
  if (const auto* transferred = std::get_if<event::DataTransferred>(&entry.event))
    return {{transferred->node, {transferred->since, entry.time}}};
  return std::nullopt;
}

/// The core time of machines that had work when a fault occurred, from then until a master detected it. That
/// work is stalled even while the rest of its job continues.
Work measure_undetected_time(const EventLog& log, const Cluster& cluster, Span window) {
  // By machine and fault start. Several masters or jobs may detect one fault; the last detection counts.
  std::map<std::pair<NodeId, Seconds>, Seconds> detection_times;
  for (const auto& [time, detection] : select_events<event::FaultDetected>(log)) {
    if (cluster.is_machine(detection.host)) detection_times[{detection.host, detection.since}] = time;
  }
  Work total;
  for (auto entry = log.entries.begin(); entry != log.entries.end() && !detection_times.empty(); ++entry) {
    const auto activity = get_activity(*entry);
    if (!activity) continue;
    const auto [node, span] = *activity;
    const auto last = detection_times.upper_bound({node, span.to + 0.001_s});
    for (auto fault = detection_times.lower_bound({node, span.from}); fault != last;
         fault = detection_times.erase(fault))
      total +=
          to_work(Span{fault->first.second, fault->second}.clip_to(window).get_length()) * cluster.node.cores;
  }
  return total;
}

/// Estimates the core time lost to `slow` faults: a host's relative slowdown times the time in which jobs
/// used it. A slow disk or link counts only if `moved_bytes` is true.
Work estimate_slowdown(const EventLog& log, const Scenario& scenario,
                       std::span<const HostFaultInterval> host_faults, const CapacityTimeline& capacity,
                       Span window, bool moved_bytes) {
  struct SlowInterval {
    Span span;
    double factor;
    Seconds busy_time{};
  };
  Work total;
  std::multimap<NodeId, SlowInterval> intervals;
  for (const auto& [host, condition, span] : host_faults) {
    const double factor =
        condition == HostCondition::degraded ? get_slow_factor(scenario, host, span, moved_bytes) : 1;
    if (factor == 1) continue;
    if (scenario.cluster.is_machine(host)) {
      intervals.emplace(host, SlowInterval{span.clip_to(window), factor});
    } else if (moved_bytes || scenario.workload.stream) {
      total += capacity.get_demand(span.clip_to(window)) * (1 - factor);
    }
  }
  if (intervals.empty()) return total;
  for (const EventLog::Entry& entry : log.entries) {
    const auto activity = get_activity(entry);
    if (!activity) continue;
    for (auto [found, last] = intervals.equal_range(activity->first); found != last; ++found)
      found->second.busy_time += activity->second.clip_to(found->second.span).get_length();
  }
  for (const auto& [host, interval] : intervals)
    total += to_work(std::min(interval.busy_time, interval.span.get_length())) * scenario.cluster.node.cores *
             (1 - interval.factor);
  return total;
}

}  // namespace

int get_parallelism(const Job& job, const Cluster& cluster) {
  return pipeline::count_usable_slots(job, cluster.get_node_count(), cluster.node.cores);
}

Work CoreTime::compute_idle_time(const WorkAccount& account) const {
  return std::max(cluster_total - sum_computed_work(account) - protection - restore - detection - back_off -
                      slot_wait - down,
                  Work{});
}

CoreTime measure_core_time(const EventLog& log, const Scenario& scenario, Span window,
                           const WorkAccount& account) {
  const Cluster& cluster = scenario.cluster;
  const std::vector<HostFaultInterval> host_faults = find_host_faults(log);
  CoreTime time;
  time.cluster_total = to_work(window.get_length()) * cluster.get_machine_count() * cluster.node.cores;
  Work remaining = std::max(time.cluster_total - sum_computed_work(account), Work{});
  remaining -= time.down = std::min(remaining, measure_down_time(log, cluster, host_faults, window));
  time.copy = std::min(remaining, measure_protection_time<event::CopyComputed>(log, window));
  time.protection = std::min(remaining, time.copy + measure_protection_time<event::WorkPaused>(log, window));
  remaining -= time.protection;

  const CapacityTimeline capacity{log, scenario, host_faults};
  std::array<Work, recovery_phase_count> waits{};
  Work waited;
  Work waited_for_repair;
  for (const auto& [job, phase, span] : find_stalls(log, scenario)) {
    const Span stall = span.clip_to(window);
    const Work cores =
        capacity.get_available_core_time(stall, get_parallelism(scenario.workload.jobs[job], cluster));
    waits.at(to_index(phase)) += cores;
    waited += cores;
    if (phase == RecoveryPhase::slots && cores.is_positive())
      waited_for_repair += cores * (capacity.get_shortage_time(stall) / stall.get_length());
  }
  // Concurrently stalled jobs may count the same cores.
  const double scale = waited > remaining ? remaining / waited : 1;
  const auto get_scaled_wait = [&](RecoveryPhase phase) { return waits.at(to_index(phase)) * scale; };
  time.detection = get_scaled_wait(RecoveryPhase::detection);
  time.back_off = get_scaled_wait(RecoveryPhase::back_off);
  time.slot_wait = get_scaled_wait(RecoveryPhase::slots);
  time.restore = get_scaled_wait(RecoveryPhase::restore);
  time.lost_capacity = std::min(capacity.get_lost_core_time(window), time.down) + waited_for_repair * scale +
                       get_scaled_wait(RecoveryPhase::outage);
  time.down += get_scaled_wait(RecoveryPhase::outage);
  time.undetected = measure_undetected_time(log, cluster, window);
  time.slowdown = estimate_slowdown(log, scenario, host_faults, capacity, window,
                                    (account.useful.bytes + account.lost.bytes).is_positive());
  return time;
}

}  // namespace faultline
