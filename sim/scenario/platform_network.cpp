#include "sim/scenario/platform_network.hpp"

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"

namespace faultline {

using platform::NetLinkId;
using platform::NetPoint;
using platform::NetPointId;
using platform::Routing;

namespace {

std::vector<NetPointId> find_net_points(const platform::Network& network,
                                        std::span<const std::string> names) {
  std::vector<NetPointId> points;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(network.points, name, &NetPoint::name);
    points.push_back(static_cast<NetPointId>(found - network.points.begin()));
    if (found != network.points.end()) continue;
    std::vector<std::string_view> zones;
    for (const NetPoint& point : network.points) {
      if (point.zone && point.routing > Routing::router) zones.emplace_back(point.name);
    }
    throw InputError{"the platform has no zone or host " + quote_text(name) + format_suggestion(name, zones)};
  }
  return names.empty() ? std::vector{NetPointId{}} : points;
}

Bandwidth get_shared_rate(const platform::NetLink& link) {
  return link.is_shared ? link.bandwidth : Bandwidth::make_unlimited();
}

/// Maps each host that has only a bidirectional route to one router to its hop to that router.
std::map<NetPointId, const platform::Hop*> find_leaves(const platform::Network& network) {
  std::map<NetPointId, int> endpoint_counts;  // over the routes of all zones
  for (const NetPoint& zone : network.points) {
    for (const auto& [member, hops] : zone.hops) {
      for (const auto& [next, hop] : hops) {
        ++endpoint_counts[hop.exit];
        ++endpoint_counts[hop.entry];
      }
    }
  }
  std::map<NetPointId, const platform::Hop*> leaves;
  for (const NetPoint& zone : network.points) {
    for (const auto& [member, hops] : zone.hops) {
      if (zone.routing != Routing::shortest || hops.size() != 1 || endpoint_counts[member] != 2) continue;
      const auto& [next, hop] = *hops.begin();
      const bool has_reverse_hop = zone.hops.contains(next) && zone.hops.at(next).contains(member);
      if (has_reverse_hop && network.points[next].routing == Routing::router && !hop.links.empty())
        leaves[member] = &hop;
    }
  }
  return leaves;
}

}  // namespace

PlatformNetwork::PlatformNetwork(platform::Network network, const Options& options)
    : network_(std::move(network)) {
  select_hosts(options);
  compute_nic_rates();
}

void PlatformNetwork::select_hosts(const Options& options) {
  const std::vector<NetPointId> zones = find_net_points(network_, options.zones);
  double max_flops = 0;
  for (const NetPointId id : network_.points.get_ids()) {
    if (std::ranges::none_of(zones, [&](NetPointId zone) { return network_.is_within(id, zone); })) continue;
    const NetPoint& point = network_.points[id];
    if (point.routing == Routing::router && !gateway_) gateway_ = id;
    if (point.routing != Routing::host) continue;
    const Bandwidth disk = options.disk.value_or(point.disk.value_or(options.default_disk));
    nodes_.add({id, {options.cores.value_or(point.cores), Bandwidth::make_unlimited(), disk}, point.flops});
    max_flops = std::max(max_flops, point.flops);
  }
  if (nodes_.empty()) throw InputError{"the platform has no hosts"};
  for (Node& node : nodes_) node.speed /= max_flops;
  // Hosts and zones may be interleaved in the file, but a rack's nodes need contiguous ids.
  std::ranges::stable_sort(nodes_, {}, [&](const Node& node) { return network_.points[node.point].zone; });
}

// The hosts of a cluster, or the leaves of a router, have equal reachability, so only the first is checked.
void PlatformNetwork::compute_nic_rates() {
  const std::map<NetPointId, const platform::Hop*> leaves = find_leaves(network_);
  std::vector<NetPointId> representatives;
  std::set<NetPointId> groups;
  for (const Node& node : nodes_) {
    const NetPointId zone = *network_.points[node.point].zone;
    const NetPointId group = leaves.contains(node.point)            ? leaves.at(node.point)->entry
                             : network_.points[zone].levels.empty() ? node.point
                                                                    : zone;
    if (groups.insert(group).second) representatives.push_back(node.point);
  }
  if (representatives.size() > limits::platform_host_groups) {
    throw InputError{
        std::format(R"({} separately routed clusters and hosts exceed the limit of {}; set "zones")",
                    representatives.size(), limits::platform_host_groups),
        DiagnosticCode::limit_exceeded};
  }
  std::map<NetPointId, Bandwidth> first_hop_rates;
  for (const NetPointId from : representatives)
    first_hop_rates[from] = sum_first_hop_rates(from, representatives);
  for (Node& node : nodes_) {
    const std::vector<platform::TreeLevel>& levels =
        network_.points[*network_.points[node.point].zone].levels;
    const Bandwidth nic_rate =
        leaves.contains(node.point) ? get_shared_rate(get_links()[leaves.at(node.point)->links.front()])
        : levels.empty() ? first_hop_rates.at(node.point)
                         : get_shared_rate(get_links()[levels.front().links.front().up]) *
                               static_cast<double>(levels.front().parents * levels.front().parallel_links);
    if (nic_rate.is_positive()) node.machine.nic = nic_rate;
  }
}

Bandwidth PlatformNetwork::sum_first_hop_rates(NetPointId from, std::span<const NetPointId> hosts) const {
  std::vector<NetLinkId> route;
  std::set<NetLinkId> seen_links;
  Bandwidth total;
  for (const NetPointId to : hosts) {
    route.clear();
    if (!network_.append_route(from, to, route)) {
      throw InputError{
          std::format(R"(the platform has no route from {} to {}; add one, or select connected "zones")",
                      quote_text(network_.points[from].name), quote_text(network_.points[to].name))};
    }
    if (!route.empty() && seen_links.insert(route.front()).second)
      total += get_shared_rate(get_links()[route.front()]);
  }
  return total;
}

PlatformNetwork::Route PlatformNetwork::find_route(NodeId from, NodeId to) const {
  const auto get_point = [&](NodeId host) {
    return to_index(host) < nodes_.size() ? nodes_[host].point : gateway_;
  };
  Route route;
  if (!get_point(from) || !get_point(to) ||
      !network_.append_route(*get_point(from), *get_point(to), route.shared_links))
    return {};
  for (const NetLinkId id : route.shared_links) {
    route.latency += get_links()[id].latency;
    if (!get_links()[id].is_shared) route.max_rate = std::min(route.max_rate, get_links()[id].bandwidth);
  }
  std::erase_if(route.shared_links, [&](NetLinkId id) { return !get_links()[id].is_shared; });
  return route;
}

bool PlatformNetwork::is_single_switch() const {
  const NetPoint& first = network_.points[nodes_.front().point];
  const NetPoint& zone = network_.points[*first.zone];
  if (zone.routing != Routing::star || network_.points[nodes_.back().point].zone != first.zone ||
      first.limiter)
    return false;
  const auto [up, down] = zone.levels.front().links.front();
  if (up == down || !zone.backbone) return up != down;
  const platform::NetLink& backbone = get_links()[*zone.backbone];
  return backbone.bandwidth >=
         get_links()[up].bandwidth * (backbone.is_shared ? static_cast<double>(nodes_.size()) : 1);
}

/// Sums the distinct bottleneck links, excluding access links, of the routes that leave the first rack.
Bandwidth PlatformNetwork::estimate_rack_uplink(const Cluster& cluster) const {
  std::set<NetLinkId> bottlenecks;
  Bandwidth total;
  for (const NodeId to : nodes_.get_ids()) {
    const std::vector<NetLinkId> links =
        cluster.node_racks[to] == RackId{} ? Route{}.shared_links : find_route(NodeId{}, to).shared_links;
    if (links.size() < 3) continue;
    const NetLinkId id = *std::ranges::min_element(
        links.begin() + 1, links.end() - 1, {}, [&](NetLinkId link) { return get_links()[link].bandwidth; });
    if (bottlenecks.insert(id).second) total += get_links()[id].bandwidth;
  }
  return total.is_positive() ? total : Bandwidth::make_unlimited();
}

std::vector<std::string> PlatformNetwork::configure_cluster(Cluster& cluster) const {
  std::pair<std::optional<NetPointId>, std::size_t> rack;
  cluster.racks = 0;
  cluster.node = nodes_.front().machine;
  int min_cores = cluster.node.cores;
  double min_speed = 1;
  for (const auto& [id, machine, speed] : nodes_) {
    const NetPoint& host = network_.points[id];
    const std::vector<platform::TreeLevel>& levels = network_.points[*host.zone].levels;
    const std::pair host_rack{host.zone, levels.empty() ? 0 : host.host_index / levels.front().children};
    if (host_rack != rack) ++cluster.racks;
    rack = host_rack;
    cluster.node_racks.add(RackId{cluster.racks - 1});
    // Use the maximum of each resource, so that an estimate never understates a node's hardware.
    cluster.node = {std::max(cluster.node.cores, machine.cores), std::max(cluster.node.nic, machine.nic),
                    std::max(cluster.node.disk, machine.disk)};
    min_cores = std::min(min_cores, machine.cores);
    min_speed = std::min(min_speed, speed);
  }
  cluster.rack_uplink = estimate_rack_uplink(cluster);
  cluster.latency = find_route(NodeId{}, static_cast<NodeId>(1 % nodes_.size())).latency / 2;

  std::vector<std::string> warnings;
  if (min_cores < cluster.node.cores) {
    warnings.push_back(std::format(
        "hosts have {} to {} cores; slots default to {} per host, and tasks share the available cores",
        min_cores, cluster.node.cores, cluster.node.cores));
  }
  if (min_speed < 1)
    warnings.push_back(std::format(
        "task times apply to the fastest hosts; the slowest take {:.3g} times as long", 1 / min_speed));
  return warnings;
}

}  // namespace faultline
