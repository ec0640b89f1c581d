#include <algorithm>
#include <format>
#include <map>
#include <tuple>

#include "tests/chaos/harness/observers.hpp"

namespace faultline::chaos {
namespace {

/// A node's slots according to the engine's documentation, computed independently of the engine's code.
struct SlotCapacity {
  enum class SlotUnit : std::uint8_t {
    task,      ///< one flow
    pipeline,  ///< one thread of each stage of a job
  };
  int count = 0;
  SlotUnit unit = SlotUnit::pipeline;
};

SlotCapacity compute_slot_capacity(const RunObservation& observation) {
  using enum SlotCapacity::SlotUnit;
  const std::string& engine = observation.get_strategy().engine;
  const int cores = observation.scenario->cluster.node.cores;
  const auto get_or_cores = [&](std::string_view key) { return observation.get_setting_or(key, cores); };
  if (engine == "storm") return {unlimited_count};  // its slots hold processes, with any number of threads
  if (engine == "mapreduce") {
    return {get_or_cores("mapred.tasktracker.map.tasks.maximum") +
                get_or_cores("mapred.tasktracker.reduce.tasks.maximum"),
            task};
  }
  if (engine == "yarn") {
    const int memory = observation.get_setting_or("yarn.nodemanager.resource.memory-mb", 0);
    const int vcores = get_or_cores("yarn.nodemanager.resource.cpu-vcores");
    if (memory == 0) return {vcores, task};
    const int step = observation.get_setting_or("yarn.scheduler.minimum-allocation-mb", 1);
    const int fit =
        memory / ((observation.get_setting_or("mapreduce.map.memory.mb", 1) + step - 1) / step * step);
    const bool counts_cores =
        observation.has_choice("yarn.scheduler.capacity.resource-calculator",
                               "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator");
    return {counts_cores ? std::min(vcores, fit) : fit, task};
  }
  if (engine == "spark") {
    const int executor = get_or_cores("spark.executor.cores");
    return {cores / executor * (executor / observation.get_setting_or("spark.task.cpus", 1)), task};
  }
  if (observation.has_choice("retry-policy", "TASK")) {
    const Bytes task_memory = observation.get_setting_or("fault-tolerant-execution-task-memory", Bytes{});
    const Bytes heap = observation.get_setting_or("trino.worker.heap", Bytes{});
    // The generator leaves text keys, such as memory.heap-headroom-per-node, at their defaults.
    const Bytes pool = heap * 0.7;
    return {heap.is_positive() ? std::max(1, static_cast<int>(pool / task_memory + 1e-6)) : cores, task};
  }
  for (const std::string_view key : {"taskmanager.numberOfTaskSlots", "olap.slots.per.node",
                                     "mpi.ranks.per.node", "task.max-drivers-per-task"}) {
    if (observation.find_setting(key)) return {get_or_cores(key)};
  }
  return {cores};
}

/// Threads start or stop on a node.
struct ThreadCountChange {
  Seconds time;
  int threads;
  NodeId node;
  JobId job;

  bool operator<(const ThreadCountChange& other) const {
    return std::tie(time, threads) < std::tie(other.time, other.threads);
  }
};

std::vector<ThreadCountChange> list_thread_changes(const RunObservation& observation,
                                                   SlotCapacity::SlotUnit unit) {
  std::vector<ThreadCountChange> changes;
  for (const auto& [flow_index, since, until, fraction] : observation.intervals) {
    const RunObservation::ObservedFlow& flow = observation.flows[flow_index];
    if (!flow.unit || until <= since) continue;
    for (const auto [node, role] : flow.endpoints) {
      int threads = role == ProcessRole::worker ? flow.count_threads(node) : 0;
      if (threads == 0) continue;
      if (unit == SlotCapacity::SlotUnit::task) threads = 1;
      changes.push_back({since, threads, node, flow.unit->job});
      changes.push_back({until, -threads, node, flow.unit->job});
    }
  }
  std::sort(changes.begin(), changes.end());
  return changes;
}

/// A master that has lost contact with a node reassigns its work, although the node may continue running it.
Seconds find_first_contact_loss(const RunObservation& observation) {
  const auto has_contact_loss = [&](const RunObservation::Epoch& epoch) {
    return std::ranges::any_of(epoch.hosts,
                               [](const HostState& host) {
                                 return host.condition == HostCondition::partitioned ||
                                        host.condition == HostCondition::hung;
                               }) ||
           epoch.hosts[observation.scenario->cluster.get_master()].condition != HostCondition::up;
  };
  const auto found = std::ranges::find_if(observation.epochs, has_contact_loss);
  return found == observation.epochs.end() ? Seconds::make_unlimited() : found->since;
}

}  // namespace

InvariantViolation check_slots(const RunObservation& observation) {
  const Cluster& cluster = observation.scenario->cluster;
  const IdVector<JobId, Job>& jobs = observation.scenario->workload.jobs;
  const SlotCapacity slots = compute_slot_capacity(observation);
  const Seconds contact_until = find_first_contact_loss(observation);
  IdVector<JobId, std::map<NodeId, int>> threads(jobs.size());
  IdVector<NodeId, int> used_slots(cluster.get_host_count(), 0);
  for (const ThreadCountChange& change : list_thread_changes(observation, slots.unit)) {
    const Job& job = jobs[change.job];
    const int per_slot = slots.unit == SlotCapacity::SlotUnit::task ? 1 : static_cast<int>(job.stages.size());
    const auto count_slots = [&](int count) { return (count + per_slot - 1) / per_slot; };
    int& running = threads[change.job][change.node];
    used_slots[change.node] += count_slots(running + change.threads) - count_slots(running);
    running += change.threads;
    if (running == 0) threads[change.job].erase(change.node);
    if (used_slots[change.node] > slots.count) {
      return std::format("{} used {} of its {} slots at {} s", cluster.get_host_name(change.node),
                         used_slots[change.node], slots.count, change.time.value());
    }
    if (job.nodes && change.time < contact_until && std::ssize(threads[change.job]) > *job.nodes)
      return std::format("job {} ran on over {} nodes at {} s", to_index(change.job), *job.nodes,
                         change.time.value());
  }
  return std::nullopt;
}

}  // namespace faultline::chaos
