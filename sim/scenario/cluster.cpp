#include "sim/scenario/cluster.hpp"

#include <algorithm>
#include <format>

#include "sim/scenario/platform_network.hpp"

namespace faultline {

const Machine& Cluster::get_machine(NodeId host) const {
  return network && is_machine(host) ? network->get_nodes()[host].machine : node;
}

std::vector<NodeId> Cluster::get_rack_machines(RackId rack) const {
  const int id = static_cast<int>(rack);
  std::vector<NodeId> members;
  if (network) {
    const auto nodes = std::ranges::equal_range(node_racks, rack);
    for (auto iterator = nodes.begin(); iterator != nodes.end(); ++iterator)
      members.push_back(static_cast<NodeId>(iterator - node_racks.begin()));
    return members;
  }
  members.reserve(nodes_per_rack + spares / racks + 1);
  for (int slot = 0; slot < nodes_per_rack; ++slot) members.push_back(NodeId{id * nodes_per_rack + slot});
  for (int spare = id; spare < spares; spare += racks) members.push_back(NodeId{get_node_count() + spare});
  return members;
}

std::string Cluster::get_host_name(NodeId host) const {
  if (host == get_master()) return "master";
  if (host == get_store()) return "storage";
  if (host == get_client()) return "client";
  if (host == get_source()) return "source";
  if (host == get_sink()) return "sink";
  const int id = static_cast<int>(host);
  const RackId rack = get_rack(host);
  if (network)
    return std::format("r{}n{}", to_index(rack), id - static_cast<int>(get_rack_machines(rack)[0]));
  const int spare = id - get_node_count();
  const int slot = spare < 0 ? id % nodes_per_rack : nodes_per_rack + spare / racks;
  return std::format("r{}n{}", to_index(rack), slot);
}

}  // namespace faultline
