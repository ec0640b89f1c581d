#include "sim/resources/topology.hpp"

#include <cmath>

#include "sim/scenario/platform_network.hpp"

namespace faultline {
namespace {

constexpr std::size_t ports_per_host = 5;

}  // namespace

Topology::Topology(const Cluster& cluster) : cluster_(cluster) {
  const Storage& storage = cluster.storage;
  const bool external = storage.kind == StorageKind::external;
  const double unlimited = Bandwidth::make_unlimited().value();
  for (const NodeId host : IdRange<NodeId>{cluster.get_host_count()}) {
    const bool is_machine = cluster.is_machine(host);
    const Bandwidth nic = external && host == cluster.get_store() ? storage.bandwidth : cluster.node.nic;
    capacities_.insert(
        capacities_.end(),
        {is_machine ? cluster.node.cores : unlimited, is_machine ? cluster.node.disk.value() : unlimited,
         is_machine && external ? storage.per_node_bandwidth.value() : unlimited, nic.value(), nic.value()});
  }
  // An uplink that its rack cannot saturate is left unlimited, so that it does not couple the rack's flows.
  const auto largest_rack = static_cast<double>(cluster.get_rack_machines(RackId{0}).size());
  const bool oversubscribed = cluster.rack_uplink < cluster.node.nic * largest_rack;
  capacities_.insert(capacities_.end(), 2 * static_cast<std::size_t>(cluster.racks),
                     oversubscribed ? cluster.rack_uplink.value() : unlimited);
  if (cluster.network) add_platform_links();
}

// Each node keeps ports with its own links' capacity, which slow faults scale and stream endpoints share.
void Topology::add_platform_links() {
  const PlatformNetwork& network = *cluster_.network;
  for (const NodeId node : network.get_nodes().get_ids()) {
    const auto& [point, machine, speed] = network.get_nodes()[node];
    core_speeds_.add(speed);
    capacities_[get_link(node, Port::cores)] = machine.cores * speed;
    capacities_[get_link(node, Port::disk)] = machine.disk.value();
    capacities_[get_link(node, Port::nic_out)] = capacities_[get_link(node, Port::nic_in)] =
        machine.nic.value();
  }
  first_platform_link_ = capacities_.size();
  for (const platform::NetLink& platform_link : network.get_links())
    capacities_.add(platform_link.bandwidth.value());
}

Path Topology::find_platform_path(NodeId from, NodeId to) const {
  const auto [entry, is_new] =
      platform_paths_.try_emplace(to_index(from) * cluster_.get_host_count() + to_index(to));
  std::vector<LinkId>& links = entry->second;
  if (is_new) {
    links = {get_link(from, Port::nic_out), get_link(to, Port::nic_in)};
    std::erase_if(links, [this](LinkId port) { return !std::isfinite(capacities_[port]); });
    for (const platform::NetLinkId platform_link : cluster_.network->find_route(from, to).shared_links)
      links.push_back(static_cast<LinkId>(first_platform_link_ + to_index(platform_link)));
  }
  return Path{links};
}

LinkId Topology::get_link(NodeId host, Port port) const {
  if (port < Port::uplink_out) return static_cast<LinkId>(to_index(host) * ports_per_host + to_index(port));
  return static_cast<LinkId>(cluster_.get_host_count() * ports_per_host +
                             2 * to_index(cluster_.get_rack(host)) + (port == Port::uplink_in ? 1 : 0));
}

Path Topology::find_path(const Route& route) const {
  if (route.peer && cluster_.network) return find_platform_path(route.host, *route.peer);
  Path path;
  const auto add_link = [&](NodeId host, Port port) {
    if (port >= Port::uplink_out && !cluster_.is_machine(host)) return;
    if (std::isfinite(capacities_[get_link(host, port)])) path.add(get_link(host, port));
  };
  add_link(route.host, route.port);
  if (!route.peer) return path;
  add_link(*route.peer, Port::nic_in);
  if (cluster_.get_rack(route.host) != cluster_.get_rack(*route.peer)) {
    add_link(route.host, Port::uplink_out);
    add_link(*route.peer, Port::uplink_in);
  }
  return path;
}

}  // namespace faultline
