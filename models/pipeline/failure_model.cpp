#include "models/pipeline/failure_model.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "models/dataflow/estimate.hpp"

namespace faultline::pipeline {
namespace {

double get_subset_size(const HostFault& fault, double total) {
  return fault.subset.count ? *fault.subset.count : total * fault.subset.share.value_or(1);
}

double count_fault_processes(const HostFault& fault, const Cluster& cluster) {
  if (fault.scope == FaultScope::each_node) return get_subset_size(fault, cluster.get_node_count());
  return fault.scope == FaultScope::each_rack ? get_subset_size(fault, cluster.racks) : 1;
}

double compute_occurrence_rate(const HostFault& fault, const Cluster& cluster, Seconds duration) {
  if (fault.kind == FaultKind::slow || fault.kind == FaultKind::flaky) return 0;
  if (!fault.timing.interval) return fault.timing.start ? 1_s / duration : 0;
  return count_fault_processes(fault, cluster) * (1_s / fault.timing.interval->mean);
}

/// The probability that an occurrence expires a process. A hang or partition must exceed `timeout`;
/// non-constant distributions are treated as exponential.
Fraction compute_expiry_probability(FaultKind kind, const std::optional<Distribution>& duration,
                                    Seconds timeout) {
  if (kind == FaultKind::disk) return 0;
  if (!duration || (kind != FaultKind::hang && kind != FaultKind::partition)) return 1;
  if (duration->kind == DistributionKind::constant) return duration->mean > timeout ? 1 : 0;
  return std::exp(-(timeout / duration->mean));
}

/// The number of nodes that one occurrence affects.
double count_affected_nodes(const HostFault& fault, const Cluster& cluster) {
  if (fault.scope == FaultScope::listed)
    return get_subset_size(fault, static_cast<double>(fault.hosts.size()));
  if (fault.scope == FaultScope::each_rack)
    return static_cast<double>(cluster.get_node_count()) / cluster.racks;
  const bool has_subset = fault.scope == FaultScope::any_node && (fault.subset.count || fault.subset.share);
  return has_subset ? get_subset_size(fault, cluster.get_node_count()) : 1;
}

/// The probability that an occurrence affects any of a job's `nodes` nodes, for any placement.
Fraction compute_hit_probability(const HostFault& fault, const Cluster& cluster, int nodes) {
  const long affected_count = std::max(1L, std::lround(count_affected_nodes(fault, cluster)));
  Fraction miss_probability = 1;
  for (long hit = 0; hit < affected_count && miss_probability > 0; ++hit)
    miss_probability *= 1 - std::min(1.0, nodes / static_cast<double>(cluster.get_node_count() - hit));
  return 1 - miss_probability;
}

Seconds get_mean_duration(const FaultTiming& timing) {
  return timing.duration ? timing.duration->mean : Seconds::make_unlimited();
}

bool is_permanent(const FaultTiming& timing) { return !timing.interval && !timing.start && !timing.duration; }

/// A `flaky` or `task-error` fault that applies to one job. Faults with a fixed time are excluded.
struct AttemptRisk {
  const FaultTiming* timing;
  Fraction probability;  ///< that one occurrence fails one exposed attempt
  std::optional<std::string> stage{};
  const HostFault* flaky = nullptr;

  bool matches_stage(const Stage& other) const { return stage.value_or(other.name) == other.name; }
};

std::vector<AttemptRisk> find_attempt_risks(const Scenario& scenario, JobId job) {
  std::vector<AttemptRisk> risks;
  for (const Fault& fault : scenario.faults) {
    if (const auto* error = std::get_if<TaskError>(&fault)) {
      if (error->jobs.empty() || std::ranges::contains(error->jobs, job))
        risks.push_back({&error->timing, error->probability * error->job_share.value_or(1), error->stage});
    } else if (const auto* host = std::get_if<HostFault>(&fault); host && host->kind == FaultKind::flaky) {
      risks.push_back({&host->timing, host->probability, std::nullopt, host});
    }
  }
  std::erase_if(
      risks, [](const AttemptRisk& risk) { return !risk.timing->interval && !is_permanent(*risk.timing); });
  return risks;
}

/// The hazard of one task attempt of `stage`. Zero for a certain failure, which no setting can mitigate.
double estimate_hazard(const AttemptRisk& risk, const Stage& stage, const Cluster& cluster) {
  if (!risk.matches_stage(stage)) return 0;
  Fraction probability = risk.probability;
  if (risk.flaky != nullptr) {
    const double nodes =
        count_fault_processes(*risk.flaky, cluster) * count_affected_nodes(*risk.flaky, cluster);
    probability *= std::min(1.0, nodes / cluster.get_node_count());
  }
  Fraction survival = 1 - probability;
  if (const std::optional<Distribution>& interval = risk.timing->interval) {
    // The attempt is exposed to the occurrence active at its start, and to each that begins while it runs.
    const Fraction active =
        risk.timing->duration ? std::min(1.0, risk.timing->duration->mean / interval->mean) : 1;
    const double occurrences = active + compute_mean_task_time(stage) / interval->mean;
    if (interval->kind != DistributionKind::constant) return occurrences * probability;
    const double whole_occurrences = std::floor(occurrences);
    if (probability < 1)
      return -whole_occurrences * std::log1p(-probability) -
             std::log1p(-(occurrences - whole_occurrences) * probability);
    survival = 1 - occurrences;
  }
  return survival > 0 ? -std::log(survival) : 0;
}

/// The number of a job's attempts that run during one occurrence, summed over all nodes.
double count_exposed_attempts(const AttemptRisk& risk, const Job& job, int slots) {
  const Seconds duration = get_mean_duration(*risk.timing);
  double attempts = 0;
  for (const Stage& stage : job.stages) {
    const bool is_chained = std::ranges::contains(stage.from, Exchange::forward, &Edge::exchange);
    if (!risk.matches_stage(stage) || (risk.flaky != nullptr && is_chained)) continue;
    const Seconds task_time = compute_mean_task_time(stage);
    const double tasks = stage.tasks;
    attempts += task_time.is_positive() ? std::min(tasks, slots * (1 + duration / task_time)) : tasks;
  }
  return attempts;
}

/// Accumulates the times in `model` as rate-weighted sums.
void add_node_failures(FailureModel& model, const Cluster& cluster, Seconds detection_timeout, double rate,
                       FaultKind kind, Seconds fault_duration) {
  if (rate <= 0) return;
  const bool loses_machine = kind == FaultKind::crash || kind == FaultKind::preempt;
  Seconds outage = fault_duration;
  if (loses_machine && cluster.replacement_delay) outage = std::min(outage, *cluster.replacement_delay);
  model.node_rate += rate;
  model.outage += outage * rate;
  if (loses_machine || kind == FaultKind::partition)
    model.stall_time += std::min(outage, cluster.storage.socket_timeout) * rate;
  if (kind != FaultKind::kill) model.detection_time += detection_timeout * rate;
}

}  // namespace

Seconds estimate_time_between_faults(const Scenario& scenario, Seconds duration) {
  double rate = 0;
  for (const Fault& fault : scenario.faults) {
    if (const auto* host = std::get_if<HostFault>(&fault)) {
      rate += compute_occurrence_rate(*host, scenario.cluster, duration);
    } else if (const auto* trace = std::get_if<FaultTrace>(&fault)) {
      rate += static_cast<double>(trace->outages.size()) * scenario.cluster.get_node_count() /
              trace->fleet_size * (1_s / trace->span);
    }
  }
  return rate > 0 ? 1_s / rate : Seconds::make_unlimited();
}

FailureModel estimate_failure_model(const Scenario& scenario, Seconds detection_timeout, int nodes) {
  const Cluster& cluster = scenario.cluster;
  FailureModel model;
  const auto add_failures =
      std::bind_front(add_node_failures, std::ref(model), std::cref(cluster), detection_timeout);
  for (const Fault& fault : scenario.faults) {
    if (const auto* trace = std::get_if<FaultTrace>(&fault)) {
      for (const FaultTrace::Outage& outage : trace->outages) {
        const FaultKind kind = trace->effect.kind;
        const Seconds fault_duration = std::min(outage.duration, trace->span);
        const Fraction expiry_probability =
            compute_expiry_probability(kind, Distribution::make_constant(fault_duration), detection_timeout);
        add_failures(expiry_probability * (1_s / trace->span) / trace->fleet_size, kind, fault_duration);
      }
    } else if (const auto* host = std::get_if<HostFault>(&fault); host && host->timing.interval) {
      const double rate = compute_occurrence_rate(*host, cluster, {}) *
                          compute_expiry_probability(host->kind, host->timing.duration, detection_timeout);
      if (std::ranges::contains(host->hosts, cluster.get_master())) {
        model.master_rate += rate;
      } else if (host->scope != FaultScope::listed || cluster.is_machine(std::ranges::min(host->hosts))) {
        add_failures(rate * compute_hit_probability(*host, cluster, nodes) / nodes, host->kind,
                     get_mean_duration(host->timing));
      }
    }
  }
  if (model.node_rate <= 0) return model;
  model.outage = cluster.spares > 0 ? 0_s : model.outage / model.node_rate;
  model.stall_time = model.stall_time / model.node_rate;
  model.detection_time = model.detection_time / model.node_rate;
  return model;
}

IdVector<StageId, double> estimate_attempt_hazards(const Scenario& scenario, JobId job) {
  const std::vector<AttemptRisk> risks = find_attempt_risks(scenario, job);
  IdVector<StageId, double> hazards;
  for (const Stage& stage : scenario.workload.jobs[job].stages) {
    double hazard = 0;
    for (const AttemptRisk& risk : risks) hazard += estimate_hazard(risk, stage, scenario.cluster);
    hazards.add(hazard);
  }
  return hazards;
}

double estimate_permanent_failure_rate(const Scenario& scenario, JobId job, int slots) {
  const Job& spec = scenario.workload.jobs[job];
  double hazard = 0;
  for (const AttemptRisk& risk : find_attempt_risks(scenario, job)) {
    if (risk.timing->interval) continue;
    for (const Stage& stage : spec.stages)
      hazard += estimate_hazard(risk, stage, scenario.cluster) * stage.tasks;
  }
  return hazard / std::max(1_s, estimate_duration(spec, scenario.cluster, slots)).value();
}

double estimate_recurring_failure_rate(const Scenario& scenario, JobId job, int slots) {
  const Cluster& cluster = scenario.cluster;
  const Job& spec = scenario.workload.jobs[job];
  double rate = 0;
  for (const AttemptRisk& risk : find_attempt_risks(scenario, job)) {
    const std::optional<Distribution>& interval = risk.timing->interval;
    if (!interval) continue;
    double occurrence_rate = 1_s / interval->mean;
    double attempts = count_exposed_attempts(risk, spec, slots);
    if (risk.flaky != nullptr) {
      // Counts only occurrences on the job's nodes, and only the attempts on the affected nodes.
      const Fraction hit = compute_hit_probability(*risk.flaky, cluster, count_usable_nodes(spec, cluster));
      occurrence_rate *= count_fault_processes(*risk.flaky, cluster) * hit;
      attempts *= count_affected_nodes(*risk.flaky, cluster) / cluster.get_node_count() / hit;
    }
    rate += occurrence_rate * (1 - std::pow(1 - risk.probability, attempts));
  }
  return rate;
}

Cluster apply_permanent_faults(const Scenario& scenario) {
  Cluster cluster = scenario.cluster;
  for (const Fault& fault : scenario.faults) {
    const auto* slow = std::get_if<HostFault>(&fault);
    if (!slow || slow->kind != FaultKind::slow || !is_permanent(slow->timing)) continue;
    if (std::ranges::contains(slow->hosts, cluster.get_store()))
      cluster.storage.bandwidth = cluster.storage.bandwidth * slow->factor;
  }
  return cluster;
}

Fraction find_max_attempt_failure_probability(const Scenario& scenario) {
  Fraction max_probability = 0;
  for (const Fault& fault : scenario.faults) {
    if (const auto* error = std::get_if<TaskError>(&fault)) {
      max_probability = std::max(max_probability, error->tasks > 0 ? 1 : error->probability);
    } else if (const auto* host = std::get_if<HostFault>(&fault); host && host->kind == FaultKind::flaky) {
      max_probability = std::max(max_probability, host->probability);
    }
  }
  return max_probability;
}

}  // namespace faultline::pipeline
