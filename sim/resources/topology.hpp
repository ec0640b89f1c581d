#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "sim/scenario/cluster.hpp"

namespace faultline {

/// A shared resource: a host's cores, its disk, or one direction of a NIC or of an uplink.
enum class LinkId : std::int32_t {};

/// A host's resources. `store_port` is its bandwidth limit at an external store; the uplinks are its rack's.
enum class Port : std::uint8_t { cores, disk, store_port, nic_out, nic_in, uplink_out, uplink_in };

/// Identifies a path. Merged transfers are split at every switch into single-link routes, so that SimGrid
/// solves each link separately, which keeps the cost linear.
struct Route {
  NodeId host;
  Port port;
  std::optional<NodeId> peer{};  ///< if set, the full path from `nic_out` to this host

  auto operator<=>(const Route&) const = default;
};

/// The links of a route that can limit it.
class Path {
 public:
  Path() = default;
  /// A path of any length over a platform file's links. `links` must outlive it.
  explicit Path(const std::vector<LinkId>& links) : external_links_(&links) {}

  void add(LinkId link) { links_.at(size_++) = link; }
  std::span<const LinkId> get_links() const {
    return external_links_ ? std::span{*external_links_} : std::span{links_}.first(size_);
  }

 private:
  std::array<LinkId, 4> links_{};
  std::size_t size_ = 0;
  const std::vector<LinkId>* external_links_ = nullptr;
};

/// Numbers the cluster's links and finds paths through them.
class Topology {
 public:
  explicit Topology(const Cluster& cluster);

  const Cluster& get_cluster() const { return cluster_; }
  /// In bytes per second, or cores; infinite for a link that limits nothing.
  const IdVector<LinkId, double>& get_nominal_capacities() const { return capacities_; }
  LinkId get_link(NodeId host, Port port) const;
  Path find_path(const Route& route) const;
  /// The relative core speed of `host`, from a platform file. Task times are specified at speed 1.
  double get_core_speed(NodeId host) const {
    return to_index(host) < core_speeds_.size() ? core_speeds_[host] : 1;
  }

 private:
  void add_platform_links();
  Path find_platform_path(NodeId from, NodeId to) const;

  Cluster cluster_;
  IdVector<LinkId, double> capacities_;
  IdVector<NodeId, double> core_speeds_;
  std::size_t first_platform_link_ = 0;
  mutable std::unordered_map<std::size_t, std::vector<LinkId>> platform_paths_;  ///< by pair of hosts
};

}  // namespace faultline
