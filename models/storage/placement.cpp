#include "models/storage/placement.hpp"

#include <algorithm>

namespace faultline {

BlockPlacement::BlockPlacement(const Cluster& cluster, Random stream)
    : cluster_(cluster),
      eligible_(cluster.get_machine_count(), false),
      racks_(static_cast<std::size_t>(cluster.racks)) {
  for (const std::size_t node : stream.sample_indices(eligible_.size(), eligible_.size()))
    racks_[cluster.get_rack(static_cast<NodeId>(node))].nodes.push_back(static_cast<NodeId>(node));
}

bool BlockPlacement::can_choose(NodeId node, std::span<const NodeId> chosen,
                                std::span<const NodeId> excluded) const {
  return eligible_[node] && !std::ranges::contains(chosen, node) && !std::ranges::contains(excluded, node);
}

std::vector<NodeId> BlockPlacement::choose_local_target(NodeId writer,
                                                        std::span<const NodeId> excluded) const {
  return cluster_.is_machine(writer) && can_choose(writer, {}, excluded) ? std::vector{writer}
                                                                         : std::vector<NodeId>{};
}

// The preferred racks for the next replica are tried first, and then, as in HDFS, any rack.
void BlockPlacement::fill_targets(std::vector<NodeId>& chosen, std::size_t replica_count,
                                  std::span<const NodeId> excluded, auto select_rack,
                                  auto select_node) const {
  const auto choose_in_rack = [&](RackId rack) {
    const std::vector<NodeId>& nodes = racks_[rack].nodes;
    for (std::size_t attempt = 0; attempt < nodes.size(); ++attempt) {
      const NodeId node = nodes[select_node(rack, attempt) % nodes.size()];
      if (!can_choose(node, chosen, excluded)) continue;
      chosen.push_back(node);
      return true;
    }
    return false;
  };
  const auto choose_if = [&](const auto& is_suitable) {
    for (std::size_t attempt = 0; attempt < racks_.size(); ++attempt) {
      const auto rack = static_cast<RackId>(select_rack(attempt) % racks_.size());
      if (is_suitable(rack) && choose_in_rack(rack)) return true;
    }
    return false;
  };
  const auto count_in_rack = [&](RackId rack) {
    return static_cast<std::size_t>(
        std::ranges::count(chosen, rack, [&](NodeId node) { return cluster_.get_rack(node); }));
  };
  const std::size_t max_per_rack = (replica_count - 1) / racks_.size() + 2;

  while (chosen.size() < replica_count) {
    const bool one_rack =
        !chosen.empty() && count_in_rack(cluster_.get_rack(chosen.front())) == chosen.size();
    if (one_rack && choose_if([&](RackId rack) { return count_in_rack(rack) == 0; })) continue;
    if (chosen.size() == 2 && choose_in_rack(cluster_.get_rack(chosen.back()))) continue;
    if (choose_if([&](RackId rack) { return count_in_rack(rack) < max_per_rack; })) continue;
    if (!choose_if([](RackId /*any*/) { return true; })) return;
  }
}

std::vector<NodeId> BlockPlacement::choose_random_targets(Random& stream) const {
  // Starts each search at a random index and continues sequentially.
  auto select_index = [&stream, first = std::size_t{}](std::size_t attempt) mutable {
    if (attempt == 0) first = stream.draw_index(INT32_MAX);
    return first + attempt;
  };
  auto select_node = [select_index](RackId /*rack*/, std::size_t attempt) mutable {
    return select_index(attempt);
  };
  std::vector<NodeId> chosen;
  fill_targets(chosen, static_cast<std::size_t>(cluster_.storage.replicas), {}, select_index, select_node);
  if (!chosen.empty()) return chosen;
  // No node is eligible now, but the block was written when all were.
  BlockPlacement earlier = *this;
  std::fill_n(earlier.eligible_.begin(), cluster_.get_node_count(), true);
  return earlier.choose_random_targets(stream);
}

void BlockPlacement::add_targets(std::vector<NodeId>& chosen, std::size_t replica_count,
                                 std::span<const NodeId> excluded) {
  const RackId origin = chosen.empty() ? RackId{0} : cluster_.get_rack(chosen.front());
  fill_targets(
      chosen, replica_count, excluded,
      [&](std::size_t /*attempt*/) { return to_index(origin) + 1 + racks_[origin].rack_cursor++; },
      [&](RackId rack, std::size_t /*attempt*/) { return racks_[rack].node_cursor++; });
}

std::vector<NodeId> BlockPlacement::choose_pipeline(NodeId writer, std::span<const NodeId> excluded) {
  std::vector<NodeId> chosen = choose_local_target(writer, excluded);
  add_targets(chosen, static_cast<std::size_t>(cluster_.storage.replicas), excluded);
  return chosen;
}

std::vector<NodeId> BlockPlacement::choose_random_pipeline(NodeId writer, std::span<const NodeId> excluded,
                                                           Random& stream) const {
  std::vector<NodeId> chosen = choose_local_target(writer, excluded);
  std::vector<std::size_t> rack_order;
  const auto select_rack = [&](std::size_t attempt) {
    if (attempt == 0) rack_order = stream.sample_indices(racks_.size(), racks_.size());
    return rack_order[attempt];
  };
  // A sequential search from an unsuitable node would favour its successor, so it is the last resort.
  const auto select_node = [&, first = std::size_t{}](RackId rack, std::size_t attempt) mutable {
    constexpr int max_draws = 16;
    const std::vector<NodeId>& nodes = racks_[rack].nodes;
    for (int draw = 0; attempt == 0 && draw < max_draws; ++draw) {
      first = stream.draw_index(nodes.size());
      if (can_choose(nodes[first], chosen, excluded)) break;
    }
    return first + attempt;
  };
  fill_targets(chosen, static_cast<std::size_t>(cluster_.storage.replicas), excluded, select_rack,
               select_node);
  return chosen;
}

}  // namespace faultline
