#include "sim/scenario/network.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace faultline::platform {
namespace {

void append_star_route(const NetPoint& zone, const NetPoint& from, const NetPoint& to,
                       std::vector<NetLinkId>& route) {
  const std::vector<DuplexLink>& links = zone.levels.front().links;
  if (from.routing == Routing::host) route.push_back(links[from.host_index].up);
  if (zone.backbone) route.push_back(*zone.backbone);
  if (to.routing == Routing::host) route.push_back(links[to.host_index].down);
}

/// D-mod-k routing: the destination selects each parent going up, and the source selects each parallel link
/// going down. The cluster's router is above the top-level switches.
void append_fat_tree_route(const NetPoint& zone, const NetPoint& from, const NetPoint& to,
                           std::vector<NetLinkId>& route) {
  const bool exits_tree = to.routing != Routing::host;
  const bool enters_tree = from.routing != Routing::host;
  std::size_t source = enters_tree ? to.host_index : from.host_index;  // its subtree index at each level
  std::size_t target = exits_tree ? from.host_index : to.host_index;
  const std::size_t origin = source;
  std::size_t selector = target;
  std::size_t plane = 0;  // the index of the route's switch among the subtree's top switches
  std::size_t plane_count = 1;
  std::vector<NetLinkId> down;
  for (const TreeLevel& level : zone.levels) {
    if (source == target && !exits_tree && !enters_tree) break;
    const std::size_t ports = level.parents * level.parallel_links;
    const std::size_t parent = selector % level.parents;
    const std::size_t down_port = origin % level.parallel_links * level.parents + parent;
    if (!enters_tree)
      route.push_back(level.links[(source * plane_count + plane) * ports + selector % ports].up);
    if (!exits_tree) down.push_back(level.links[(target * plane_count + plane) * ports + down_port].down);
    plane += parent * plane_count;
    plane_count *= level.parents;
    selector /= ports;
    source /= level.children;
    target /= level.children;
  }
  route.insert(route.end(), down.rbegin(), down.rend());
}

/// Dijkstra's algorithm, with the link count as the weight.
std::map<NetPointId, NetPointId> compute_shortest_paths(const NetPoint& zone, NetPointId from) {
  std::map<NetPointId, NetPointId> predecessors;
  std::set<std::tuple<std::size_t, NetPointId, NetPointId>> frontier{{0, from, from}};
  while (!frontier.empty()) {
    const auto [length, member, previous] = frontier.extract(frontier.begin()).value();
    if (!predecessors.emplace(member, previous).second || !zone.hops.contains(member)) continue;
    for (const auto& [next, hop] : zone.hops.at(member))
      frontier.emplace(length + hop.links.size(), next, member);
  }
  return predecessors;
}

}  // namespace

bool Network::is_within(NetPointId point, NetPointId zone) const {
  while (point != zone && points[point].zone) point = *points[point].zone;
  return point == zone;
}

std::optional<std::vector<const Hop*>> Network::find_hops(NetPointId from, NetPointId to) const {
  const NetPoint& zone = points[*points[from].zone];
  if (zone.routing == Routing::full) {
    if (!zone.hops.contains(from) || !zone.hops.at(from).contains(to)) return std::nullopt;
    return std::vector{&zone.hops.at(from).at(to)};
  }
  std::map<NetPointId, NetPointId>& predecessors = predecessors_[from];
  if (predecessors.empty()) predecessors = compute_shortest_paths(zone, from);
  if (!predecessors.contains(to)) return std::nullopt;
  std::vector<const Hop*> hops;
  for (NetPointId member = to; member != from; member = predecessors.at(member))
    hops.push_back(&zone.hops.at(predecessors.at(member)).at(member));
  std::ranges::reverse(hops);
  return hops;
}

bool Network::append_route(NetPointId from, NetPointId to, std::vector<NetLinkId>& route) const {
  if (from == to) return true;
  NetPointId source = from;
  NetPointId target = to;
  while (points[source].zone != points[target].zone) {
    NetPointId& deeper = points[source].depth > points[target].depth ? source : target;
    deeper = *points[deeper].zone;
  }
  const NetPoint& zone = points[*points[source].zone];
  if (zone.routing >= Routing::star) {
    (zone.routing == Routing::star ? append_star_route : append_fat_tree_route)(zone, points[from],
                                                                                points[to], route);
    for (const NetPointId end : {from, to}) {
      if (points[end].limiter) route.push_back(*points[end].limiter);
    }
    return true;
  }
  const auto hops = find_hops(source, target);
  if (!hops) return false;
  for (const Hop* hop : *hops) {
    if (!append_route(from, hop->exit, route)) return false;
    route.insert(route.end(), hop->links.begin(), hop->links.end());
    from = hop->entry;
  }
  return append_route(from, to, route);
}

}  // namespace faultline::platform
