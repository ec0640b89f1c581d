#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/core/units.hpp"

namespace faultline::platform {

/// A host, a router or a zone.
enum class NetPointId : std::int32_t {};
/// A link, or one direction of a split-duplex one.
enum class NetLinkId : std::int32_t {};

struct NetLink {
  Bandwidth bandwidth;
  Seconds latency;
  bool is_shared = true;  ///< false for a FATPIPE, which gives each transfer the full bandwidth
};

/// `up` equals `down` unless the link is split-duplex.
struct DuplexLink {
  NetLinkId up{};
  NetLinkId down{};
};

/// A declared route between two members of a zone.
struct Hop {
  NetPointId exit{};   ///< the source, or its gateway if it is a zone
  NetPointId entry{};  ///< the destination, or its gateway if it is a zone
  std::vector<NetLinkId> links;
};

/// One level of a fat tree, and its links to the level below.
struct TreeLevel {
  std::size_t children = 1;        ///< per switch
  std::size_t parents = 1;         ///< per node of the level below
  std::size_t parallel_links = 1;  ///< between a node and one parent
  std::vector<DuplexLink> links{};
};

enum class Routing : std::uint8_t { host, router, full, shortest, star, fat_tree };

struct NetPoint {
  std::string name;
  Routing routing = Routing::host;
  std::optional<NetPointId> zone{};
  int depth = 0;
  std::size_t host_index = 0;  ///< within its cluster

  // Hosts only
  int cores = 1;
  double flops = 1;
  std::optional<Bandwidth> disk{};
  std::optional<NetLinkId> limiter{};

  // Zones only
  std::map<NetPointId, std::map<NetPointId, Hop>> hops{};
  std::optional<NetLinkId> backbone{};
  std::vector<TreeLevel> levels{};  ///< a star has one level, with one link per host
};

/// The zones and links of a SimGrid platform, with SimGrid's routing rules.
class Network {
 public:
  IdVector<NetPointId, NetPoint> points;
  IdVector<NetLinkId, NetLink> links;

  bool is_within(NetPointId point, NetPointId zone) const;
  /// Appends the links from one host or router to another to `route`. Returns false if there is no route.
  bool append_route(NetPointId from, NetPointId to, std::vector<NetLinkId>& route) const;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(points, links, predecessors_);
  }

 private:
  std::optional<std::vector<const Hop*>> find_hops(NetPointId from, NetPointId to) const;

  /// The shortest-path tree of each source: the predecessor of each zone member.
  mutable std::map<NetPointId, std::map<NetPointId, NetPointId>> predecessors_;
};

}  // namespace faultline::platform
