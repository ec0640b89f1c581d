#include "models/dataflow/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace faultline::pipeline {

Seconds compute_mean_task_time(const Stage& stage) {
  if (const auto* distribution = std::get_if<Distribution>(&stage.task_time)) return distribution->mean;
  const auto& times = std::get<std::vector<Seconds>>(stage.task_time);
  return std::ranges::fold_left(times, 0_s, std::plus{}) / static_cast<double>(times.size());
}

int get_max_parallelism(const Job& job) {
  int parallelism = 1;
  for (const Stage& stage : job.stages) parallelism = std::max(parallelism, stage.tasks);
  return parallelism;
}

int count_usable_slots(const Job& job, int nodes, int slots_per_node) {
  const double slots = static_cast<double>(std::min(nodes, job.nodes.value_or(nodes))) * slots_per_node;
  return static_cast<int>(std::min<double>(get_max_parallelism(job), slots));
}

int count_usable_nodes(const Job& job, const Cluster& cluster) {
  return count_usable_slots(job, cluster.get_node_count(), 1);
}

Seconds estimate_duration(const Stage& stage, const Cluster& cluster, int slots) {
  const Seconds io_time = (stage.input / cluster.node.disk + stage.output / cluster.node.nic) / stage.tasks;
  return std::max(compute_mean_task_time(stage), io_time) *
         std::ceil(static_cast<double>(stage.tasks) / slots);
}

Seconds estimate_duration(const Job& job, const Cluster& cluster, int slots) {
  Seconds duration;
  for (const Stage& stage : job.stages) duration += estimate_duration(stage, cluster, slots);
  return duration;
}

Seconds estimate_storage_transfer(Bytes size, const Cluster& cluster, int nodes) {
  const Storage& storage = cluster.storage;
  const Bytes per_node = size / nodes;
  const Seconds uplink_time = size / cluster.racks / cluster.rack_uplink;
  return storage.kind == StorageKind::external
             ? std::max({size / storage.bandwidth, uplink_time,
                         per_node / std::min(cluster.node.nic, storage.per_node_bandwidth)})
             : std::max({per_node * storage.replicas / cluster.node.disk,
                         cluster.racks > 1 ? uplink_time : 0_s,
                         per_node * (storage.replicas - 1) / cluster.node.nic});
}

Seconds estimate_state_transfer(const Job& job, const Cluster& cluster, int nodes) {
  Seconds time;
  for (const Stage& stage : job.stages)
    time += estimate_storage_transfer(stage.state, cluster, std::min(nodes, stage.tasks));
  return time;
}

}  // namespace faultline::pipeline
