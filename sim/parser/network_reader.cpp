#include "sim/parser/network_reader.hpp"

#include <algorithm>
#include <format>
#include <utility>

#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/xml.hpp"
#include "sim/scenario/parameter.hpp"

namespace faultline::platform {
namespace {

using reading::XmlElement;

template <class T>
T parse_attribute(const XmlElement& element, std::string_view attribute, std::string_view text,
                  const Parameter& parameter) {
  try {
    return std::get<T>(parse_value(parameter, text));
  } catch (const InputError& error) {
    element.throw_error(std::format("{}: {}", attribute, error.what()));
  }
}

Bandwidth read_bandwidth(const XmlElement& element, std::string_view attribute) {
  return parse_attribute<Bandwidth>(
      element, attribute, element.require_attribute(attribute),
      {.key = {}, .bare_unit = "Bps", .min = "1Bps", .type = ValueType::bandwidth});
}

Seconds read_latency(const XmlElement& element, std::string_view attribute) {
  return parse_attribute<Seconds>(element, attribute, element.get_attribute(attribute, "0"),
                                  {.key = {}, .bare_unit = "s", .max = "1min", .type = ValueType::duration});
}

std::size_t parse_count_attribute(const XmlElement& element, std::string_view attribute,
                                  std::string_view text, std::string_view min = "1") {
  return parse_attribute<int>(element, attribute, text, {.key = {}, .min = min, .type = ValueType::count});
}

/// "1Gf" uses the same prefixes as a size. A list gives one speed per power state.
double read_flops(const XmlElement& element) {
  const std::string speeds = element.require_attribute("speed");
  const std::vector<std::string_view> states = split_text(speeds, ',');
  const std::size_t state =
      parse_count_attribute(element, "pstate", element.get_attribute("pstate", "0"), "0");
  if (state >= states.size()) element.throw_error(std::format("pstate: speed has no entry {}", state));
  const std::string_view speed = trim_text(states[state]);
  try {
    return std::get<Bytes>(parse_value({.key = {}, .positive = true, .type = ValueType::size},
                                       std::format("{}bytes", speed.substr(0, speed.find('f')))))
        .value();
  } catch (const InputError&) {
    element.throw_error("speed: " + quote_text(speed) + R"( is not a speed such as "1Gf")");
  }
}

struct LinkSpec {
  NetLink properties;
  bool is_split = false;
};

void check_platform_limit(const XmlElement& element, double count, std::size_t limit, std::string_view noun) {
  if (count <= static_cast<double>(limit)) return;
  element.throw_error(std::format("the platform exceeds the limit of {} {}", limit, noun),
                      DiagnosticCode::limit_exceeded);
}

LinkSpec read_link_spec(const XmlElement& element, std::string_view bandwidth, std::string_view latency,
                        const std::string& policy) {
  const bool is_split = policy == "SPLITDUPLEX" || policy == "FULLDUPLEX";
  if (!is_split && policy != "SHARED" && policy != "FATPIPE")
    element.throw_error("sharing policy " + quote_text(policy) + " is not SHARED, SPLITDUPLEX or FATPIPE");
  return {{read_bandwidth(element, bandwidth), read_latency(element, latency), policy != "FATPIPE"},
          is_split};
}

NetPoint read_host(const XmlElement& element) {
  NetPoint host{.name = {}, .flops = read_flops(element)};
  host.cores = parse_attribute<int>(element, "core", element.get_attribute("core", "1"),
                                    {.key = {}, .min = "1", .max = "1024", .type = ValueType::count});
  for (const XmlElement& disk : element.children) {
    if (disk.name != "disk") continue;
    // The model has one rate per disk: the harmonic mean of the read and write rates.
    host.disk =
        host.disk.value_or(Bandwidth{}) + Bandwidth{2 / (1 / read_bandwidth(disk, "read_bw").value() +
                                                         1 / read_bandwidth(disk, "write_bw").value())};
  }
  return host;
}

/// Parses a list such as "1-3,7".
std::vector<std::size_t> read_radicals(const XmlElement& cluster) {
  const std::string text = cluster.require_attribute("radical");
  std::vector<std::size_t> numbers;
  for (const std::string_view range : split_text(text, ',')) {
    const std::vector<std::string_view> bounds = split_text(range, '-');
    const std::size_t first = parse_count_attribute(cluster, "radical", bounds.front(), "0");
    const std::size_t last = parse_count_attribute(cluster, "radical", bounds.back(), "0");
    if (bounds.size() > 2 || last < first)
      cluster.throw_error("radical: " + quote_text(range) + " is not a range such as 0-15");
    check_platform_limit(cluster, static_cast<double>(numbers.size() + last - first + 1),
                         limits::platform_hosts, "hosts");
    for (std::size_t number = first; number <= last; ++number) numbers.push_back(number);
  }
  return numbers;
}

/// Parses "2;4,4;1,2;1,2": the level count, then the children, parents and parallel links per level.
std::vector<TreeLevel> read_tree_levels(const XmlElement& cluster, std::size_t host_count) {
  constexpr std::string_view attribute = "topo_parameters";
  const std::string text = cluster.require_attribute(attribute);
  const std::vector<std::string_view> parts = split_text(text, ';');
  const std::size_t depth = parse_count_attribute(cluster, attribute, parts.front());
  const auto has_all_levels = [&](std::string_view part) { return split_text(part, ',').size() == depth; };
  if (parts.size() != 4 || !std::all_of(parts.begin() + 1, parts.end(), has_all_levels))
    cluster.throw_error(
        R"(topo_parameters: expected a level count and three lists, such as "2;4,4;1,2;1,2")");
  std::vector<TreeLevel> levels;
  double leaf_count = 1;
  for (std::size_t level = 0; level < depth; ++level) {
    const auto read_count = [&](std::size_t part) {
      return parse_count_attribute(cluster, attribute, split_text(parts[part], ',')[level]);
    };
    levels.push_back({read_count(1), read_count(2), read_count(3)});
    leaf_count *= static_cast<double>(levels.back().children);
  }
  if (leaf_count != static_cast<double>(host_count))
    cluster.throw_error(
        std::format("the fat tree has {:.0f} leaves, but radical lists {} hosts", leaf_count, host_count));
  return levels;
}

class NetworkReader {
 public:
  Network read(const XmlElement& root) {
    if (root.name != "platform") root.throw_error("expected <platform>");
    if (!root.get_attribute("version").starts_with('4'))
      root.throw_error("only version 4 is supported; simgrid_update_xml converts older files");
    read_members(root, network_.points.add({.name = "", .routing = Routing::full}));
    return std::move(network_);
  }

 private:
  void read_members(const XmlElement& parent, NetPointId zone) {
    for (const XmlElement& element : parent.children) {
      reject_profiles(element);
      const std::string& name = element.name;
      if (name == "zone" || name == "AS") {
        read_members(element,
                     add_point(element, zone,
                               {.name = element.require_attribute("id"), .routing = read_routing(element)}));
      } else if (name == "cluster") {
        read_cluster(element, zone);
      } else if (name == "host") {
        NetPoint host = read_host(element);
        host.name = element.require_attribute("id");
        add_point(element, zone, std::move(host));
      } else if (name == "router") {
        add_point(element, zone, {.name = element.require_attribute("id"), .routing = Routing::router});
      } else if (name == "link") {
        const DuplexLink link = add_link(read_link_spec(element, "bandwidth", "latency",
                                                        element.get_attribute("sharing_policy", "SHARED")));
        if (!links_.emplace(element.require_attribute("id"), link).second)
          element.throw_error("duplicate id " + quote_text(element.get_attribute("id")));
      } else if (name == "route" || name == "zoneRoute" || name == "ASroute") {
        read_route(element, zone);
      } else if (name != "prop" && name != "config" && name != "actor" && name != "process") {
        element.throw_error(
            "is not supported; expected zone, cluster, host, router, link, route or zoneRoute");
      }
    }
  }

  static void reject_profiles(const XmlElement& element) {
    for (const auto& [attribute, value] : element.attributes) {
      if (attribute.ends_with("_file") && !value.empty())
        element.throw_error(attribute + R"(: profiles are not supported; use "faults")");
    }
  }

  static Routing read_routing(const XmlElement& zone) {
    const std::string routing = to_lower(zone.require_attribute("routing"));
    if (routing == "full" || routing == "none") return Routing::full;
    if (routing == "floyd" || routing.starts_with("dijkstra")) return Routing::shortest;
    zone.throw_error("routing: " + quote_text(zone.get_attribute("routing")) +
                     " is not Full, Floyd, Dijkstra or None");
  }

  NetPointId add_point(const XmlElement& element, NetPointId zone, NetPoint point) {
    if (point.routing == Routing::host)
      check_platform_limit(element, ++host_count_, limits::platform_hosts, "hosts");
    point.zone = zone;
    point.depth = network_.points[zone].depth + 1;
    if (!names_.emplace(point.name, static_cast<NetPointId>(network_.points.size())).second)
      element.throw_error("duplicate id " + quote_text(point.name));
    return network_.points.add(std::move(point));
  }

  DuplexLink add_link(const LinkSpec& link) {
    const NetLinkId up = network_.links.add(link.properties);
    return {up, link.is_split ? network_.links.add(link.properties) : up};
  }

  void read_cluster(const XmlElement& element, NetPointId parent) {
    const std::string topology = element.get_attribute("topology", "FLAT");
    if (topology != "FLAT" && topology != "FAT_TREE")
      element.throw_error("topology: " + quote_text(topology) + " is not FLAT or FAT_TREE");
    const bool is_flat = topology == "FLAT";
    if (!is_flat && !element.get_attribute("limiter_link").empty())
      element.throw_error("limiter_link is supported only in a FLAT cluster");
    const std::vector<std::size_t> numbers = read_radicals(element);
    NetPoint cluster{.name = element.require_attribute("id"),
                     .routing = is_flat ? Routing::star : Routing::fat_tree};
    cluster.levels =
        is_flat ? std::vector<TreeLevel>{{numbers.size()}} : read_tree_levels(element, numbers.size());
    if (is_flat && !element.get_attribute("bb_bw").empty())
      cluster.backbone = add_link(read_link_spec(element, "bb_bw", "bb_lat",
                                                 element.get_attribute("bb_sharing_policy", "SHARED")))
                             .up;
    const LinkSpec link =
        read_link_spec(element, "bw", "lat", element.get_attribute("sharing_policy", "SPLITDUPLEX"));
    auto child_count = static_cast<double>(numbers.size());
    for (TreeLevel& level : cluster.levels) {
      const double count = child_count * static_cast<double>(level.parents * level.parallel_links);
      check_platform_limit(element, count + static_cast<double>(network_.links.size()),
                           limits::platform_links, "links");
      while (static_cast<double>(level.links.size()) < count) level.links.push_back(add_link(link));
      child_count = child_count / static_cast<double>(level.children) * static_cast<double>(level.parents);
    }

    const NetPointId zone = add_point(element, parent, std::move(cluster));
    const std::string prefix = element.get_attribute("prefix");
    const std::string suffix = element.get_attribute("suffix");
    std::optional<NetLink> limiter;
    if (!element.get_attribute("limiter_link").empty())
      limiter = {read_bandwidth(element, "limiter_link"), 0_s};
    for (NetPoint host = read_host(element); const std::size_t number : numbers) {
      host.name = std::format("{}{}{}", prefix, number, suffix);
      if (limiter) host.limiter = network_.links.add(*limiter);
      add_point(element, zone, host);
      ++host.host_index;
    }
    add_point(element, zone,
              {.name = element.get_attribute("router_id",
                                             prefix + element.get_attribute("id") + "_router" + suffix),
               .routing = Routing::router});
  }

  NetPointId require_point(const XmlElement& route, std::string_view attribute) const {
    const auto found = names_.find(route.require_attribute(attribute));
    if (found == names_.end())
      route.throw_error(
          std::format("{}: {} is undeclared", attribute, quote_text(route.get_attribute(attribute))));
    return found->second;
  }

  /// Returns a member of `zone` and the host or router that is its gateway for `route`.
  std::pair<NetPointId, NetPointId> read_endpoint(const XmlElement& route, const std::string& side,
                                                  NetPointId zone) const {
    const NetPointId member = require_point(route, side);
    const std::string name = quote_text(network_.points[member].name);
    if (network_.points[member].zone != zone)
      route.throw_error(std::format("{}: {} is not a member of this zone", side, name));
    if (network_.points[member].routing <= Routing::router) return {member, member};
    const NetPointId gateway = require_point(route, "gw_" + side);
    if (network_.points[gateway].routing > Routing::router || !network_.is_within(gateway, member))
      route.throw_error(std::format("gw_{} is not a host or router within {}", side, name));
    return {member, gateway};
  }

  void read_route(const XmlElement& route, NetPointId zone) {
    const auto [from, exit] = read_endpoint(route, "src", zone);
    const auto [to, entry] = read_endpoint(route, "dst", zone);
    Hop forward{exit, entry, {}};
    Hop reverse{entry, exit, {}};
    for (const XmlElement& link_element : route.children) {
      const auto link = links_.find(link_element.require_attribute("id"));
      if (link == links_.end())
        link_element.throw_error("undeclared link " + quote_text(link_element.get_attribute("id")));
      const auto [up, down] = link->second;
      const std::string direction = link_element.get_attribute("direction");
      if (up != down && direction != "UP" && direction != "DOWN")
        link_element.throw_error(R"(a split-duplex link needs direction="UP" or "DOWN")");
      forward.links.push_back(direction == "DOWN" ? down : up);
      reverse.links.insert(reverse.links.begin(), direction == "DOWN" ? up : down);
    }
    auto& hops = network_.points[zone].hops;
    const bool is_symmetrical = to_lower(route.get_attribute("symmetrical", "yes")) == "yes" && from != to;
    if (!hops[from].emplace(to, forward).second ||
        (is_symmetrical && !hops[to].emplace(from, reverse).second))
      route.throw_error(R"(duplicate route; routes are bidirectional unless symmetrical="NO")");
  }

  Network network_;
  int host_count_ = 0;
  std::map<std::string, NetPointId> names_;
  std::map<std::string, DuplexLink> links_;
};

}  // namespace

Network read_network(std::string_view contents, const std::string& path) {
  return NetworkReader{}.read(reading::parse_xml(contents, path));
}

}  // namespace faultline::platform
