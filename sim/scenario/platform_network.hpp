#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/scenario/cluster.hpp"
#include "sim/scenario/network.hpp"

namespace faultline {

/// Maps the hosts of a platform file to cluster nodes.
class PlatformNetwork {
 public:
  struct Node {
    platform::NetPointId point{};
    Machine machine;   ///< `nic` is the total rate of the host's links
    double speed = 1;  ///< core speed relative to the fastest node
  };

  struct Route {
    std::vector<platform::NetLinkId> shared_links;
    Bandwidth max_rate = Bandwidth::make_unlimited();  ///< the minimum rate of the unshared links
    Seconds latency;
  };

  /// Scenario settings that override or filter the platform file.
  struct Options {
    std::vector<std::string> zones;  ///< zone or host names; empty: all
    std::optional<int> cores;
    std::optional<Bandwidth> disk;
    Bandwidth default_disk;
  };

  /// Throws InputError, including when two nodes have no route between them.
  PlatformNetwork(platform::Network network, const Options& options);
  /// Only for deserialization in a worker process.
  PlatformNetwork() = default;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(network_, nodes_, gateway_);
  }

  const IdVector<NodeId, Node>& get_nodes() const { return nodes_; }
  const IdVector<platform::NetLinkId, platform::NetLink>& get_links() const { return network_.links; }
  /// The master and the other non-node hosts are attached to the first router in the selected zones.
  Route find_route(NodeId from, NodeId to) const;
  /// Whether only the nodes' access links can limit a transfer, as merged transfers assume.
  bool is_single_switch() const;
  /// Sets the racks of `cluster` and the representative values for estimates. Returns warnings.
  std::vector<std::string> configure_cluster(Cluster& cluster) const;

 private:
  void select_hosts(const Options& options);
  void compute_nic_rates();
  /// Sums the rates of the distinct first links on the routes from `from` to `hosts`.
  Bandwidth sum_first_hop_rates(platform::NetPointId from, std::span<const platform::NetPointId> hosts) const;
  Bandwidth estimate_rack_uplink(const Cluster& cluster) const;

  platform::Network network_;
  IdVector<NodeId, Node> nodes_;
  std::optional<platform::NetPointId> gateway_;
};

}  // namespace faultline
