#pragma once

#include "sim/scenario/scenario.hpp"

// Approximations from information that a scheduler has in advance. They guide decisions and are never
// reported as results.
namespace faultline::pipeline {

/// The maximum number of slots that `job` can use.
int get_max_parallelism(const Job& job);
/// The maximum number of slots that `job` can use on `nodes` nodes.
int count_usable_slots(const Job& job, int nodes, int slots_per_node);
/// The number of nodes that `job` uses when it runs alone in the cluster.
int count_usable_nodes(const Job& job, const Cluster& cluster);

Seconds compute_mean_task_time(const Stage& stage);
/// The duration of `stage` on `slots` slots, in whole waves of tasks.
Seconds estimate_duration(const Stage& stage, const Cluster& cluster, int slots);
Seconds estimate_duration(const Job& job, const Cluster& cluster, int slots);
/// The time that `nodes` nodes take to write all of the job's state to storage.
Seconds estimate_state_transfer(const Job& job, const Cluster& cluster, int nodes);
/// The time that `nodes` nodes take to write `size` to durable storage.
Seconds estimate_storage_transfer(Bytes size, const Cluster& cluster, int nodes);

}  // namespace faultline::pipeline
