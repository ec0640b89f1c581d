#include "models/dataflow/task_io.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

namespace faultline::pipeline {
namespace {

Bytes sum_edge_bytes(const Job& job, std::ranges::input_range auto&& edges) {
  Bytes bytes;
  for (const Edge& edge : edges) bytes += job.stages[edge.from].output;
  return bytes;
}

/// Returns a stage's edges in the groups that it consumes sequentially. The last group is not a build side,
/// and may be empty.
std::vector<std::vector<Edge>> group_edges(const Stage& stage, bool one_edge_per_group) {
  std::vector<std::vector<Edge>> groups;
  for (const bool build : {true, false}) {
    groups.emplace_back();
    for (const Edge& edge : stage.from) {
      if (edge.build != build) continue;
      if (one_edge_per_group && !groups.back().empty()) groups.emplace_back();
      groups.back().push_back(edge);
    }
    if (build && groups.back().empty()) groups.pop_back();
  }
  return groups;
}

}  // namespace

std::vector<StagePart> split_stage(const Job& job, StageId id, bool one_edge_per_part) {
  const Stage& stage = job.stages[id];
  std::vector<std::vector<Edge>> groups = group_edges(stage, one_edge_per_part);
  std::vector<Edge> last_edges = std::move(groups.back());
  groups.pop_back();

  // A join that is not blocking divides its compute in proportion to the bytes of its inputs.
  const auto is_probe = [](const Edge& edge) { return !edge.build; };
  const Bytes probe_bytes = stage.input + sum_edge_bytes(job, stage.from | std::views::filter(is_probe));
  const Bytes total_bytes = stage.input + sum_edge_bytes(job, stage.from);
  const bool divides_work = !stage.blocking && probe_bytes.is_positive();
  std::vector<StagePart> parts;
  Fraction remaining = 1;
  for (std::vector<Edge>& edges : groups) {
    const Fraction work = divides_work ? sum_edge_bytes(job, edges) / total_bytes : 0;
    parts.push_back({.phase = Phase::build, .work = work, .edges = std::move(edges)});
    remaining = std::max(remaining - work, 0.0);
  }
  if (stage.blocking && (!last_edges.empty() || stage.input.is_positive())) {
    parts.push_back({Phase::read, 0, /*reads_storage=*/true, std::move(last_edges)});
    parts.push_back({Phase::process, 1});
  } else {
    parts.push_back({Phase::process, remaining, /*reads_storage=*/true, std::move(last_edges)});
  }
  return parts;
}

std::vector<TaskPhase> plan_task_phases(const Job& job, std::span<const StageId> stages) {
  std::map<StageId, std::vector<TaskPhase>> unconsumed;
  for (const StageId stage : stages) {
    std::vector<TaskPhase> phases;
    for (const StagePart& part : split_stage(job, stage)) {
      TaskPhase phase;
      for (const Edge& edge : part.edges) {
        const auto fused = unconsumed.extract(edge.from);
        if (!fused) {
          phase.inputs.push_back({stage, edge});
          continue;
        }
        // The producer's last phase overlaps the part that consumes it.
        std::vector<TaskPhase>& earlier = fused.mapped();
        phase.computes.append_range(earlier.back().computes);
        phase.scans.append_range(earlier.back().scans);
        phase.inputs.append_range(earlier.back().inputs);
        earlier.pop_back();
        phases.append_range(earlier | std::views::as_rvalue);
      }
      phase.computes.push_back({stage, part.work});
      if (part.reads_storage && job.stages[stage].input.is_positive()) phase.scans.push_back(stage);
      phases.push_back(std::move(phase));
    }
    unconsumed.emplace(stage, std::move(phases));
  }
  return stages.empty() ? std::vector<TaskPhase>(1) : std::move(unconsumed.at(stages.back()));
}

Seconds get_request_latency(const Cluster& cluster) {
  // The store is beyond the core switch.
  constexpr double hop_count = 4;
  return cluster.storage.kind == StorageKind::external ? cluster.storage.latency + cluster.latency * hop_count
                                                       : 0_s;
}

TransferCost::TransferCost(const Cluster& cluster, const Traffic& traffic, int instance_count, int node_count)
    : instance_count_(instance_count), instances_per_node_(instance_count_ / node_count) {
  const Storage& storage = cluster.storage;
  const Bytes storage_bytes = traffic.storage_read + traffic.storage_written;
  if (storage_bytes.is_positive()) latency_ = get_request_latency(cluster);
  const Bytes exchanged = std::max(traffic.received, traffic.sent);
  const Fraction remote = 1 - 1.0 / node_count;
  Bytes nic_bytes = exchanged * remote;
  Bytes uplink_bytes = exchanged * (1 - 1.0 / cluster.racks);
  Bytes disk_bytes = traffic.local_disk;
  if (storage.kind == StorageKind::external) {
    const Bytes one_way = std::max(traffic.storage_read, traffic.storage_written);
    nic_bytes = std::max(traffic.received * remote + traffic.storage_read,
                         traffic.sent * remote + traffic.storage_written);
    uplink_bytes = std::max(uplink_bytes, one_way);
    node_time_ = storage_bytes / storage.per_node_bandwidth;
    shared_time_ = one_way / storage.bandwidth;
  } else {
    const int replicas = std::min(storage.replicas, cluster.get_node_count());
    nic_bytes += traffic.storage_written * (replicas - 1);
    if (cluster.racks > 1 && replicas > 1) uplink_bytes += traffic.storage_written;
    disk_bytes += traffic.storage_read + traffic.storage_written * replicas;
  }
  node_time_ = std::max({node_time_, nic_bytes / cluster.node.nic, disk_bytes / cluster.node.disk});
  shared_time_ = std::max(shared_time_, uplink_bytes / cluster.racks / cluster.rack_uplink);
}

// Under max-min sharing, another instance takes at most as many bytes as this one before this one ends.
Seconds TransferCost::estimate_time(Fraction share, Fraction other_share) const {
  const Fraction competing = std::min(share, other_share);
  return std::max(node_time_ * (share + competing * (instances_per_node_ - 1)),
                  shared_time_ * (share + competing * (instance_count_ - 1)));
}

}  // namespace faultline::pipeline
