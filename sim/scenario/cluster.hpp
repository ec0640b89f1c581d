#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/core/units.hpp"

namespace faultline {

struct Machine {
  int cores = 0;
  Bandwidth nic;   ///< per direction
  Bandwidth disk;  ///< shared by reads and writes

  bool operator==(const Machine&) const = default;
};

enum class StorageKind : std::uint8_t { dfs, external };

/// When a write pipeline that has lost a DataNode gets another: Hadoop's DEFAULT, ALWAYS and NEVER.
enum class DatanodeReplacement : std::uint8_t { standard, always, never };

struct Storage {
  StorageKind kind = StorageKind::dfs;

  // dfs
  int replicas = 0;
  std::optional<Bytes> block_size;  ///< unset: the default of the strategy's HDFS release
  Seconds heartbeat_interval;
  Seconds recheck_interval;
  Seconds socket_timeout;
  Seconds write_timeout;
  DatanodeReplacement datanode_replacement = DatanodeReplacement::standard;
  bool is_replacement_best_effort = false;
  Seconds replication_interval;
  int replication_streams = 0;
  Seconds replication_timeout;

  // external
  Bandwidth bandwidth;  ///< per direction
  Bandwidth per_node_bandwidth;
  Seconds latency;

  bool operator==(const Storage&) const = default;
};

/// How transfers map to SimGrid flows: merged per node, or one flow per pair of nodes (the slow reference).
enum class TransferMode : std::uint8_t { merged, per_pair };

/// What a connection to a dead host meets: silence, or an error once the host's ARP entry has expired.
enum class UnreachableHost : std::uint8_t { drop, no_route };

class PlatformNetwork;

struct Cluster {
  int racks = 0;
  int nodes_per_rack = 0;  ///< zero with a platform file
  int spares = 0;          ///< assigned to racks round-robin
  Machine node;
  Bandwidth rack_uplink;  ///< per direction
  Seconds latency;        ///< per hop
  std::optional<Seconds> replacement_delay;
  Storage storage;
  TransferMode transfers = TransferMode::merged;
  UnreachableHost unreachable_host = UnreachableHost::drop;
  /// Set by a platform file, which may be heterogeneous. `node` and the rates are then representative values.
  std::shared_ptr<const PlatformNetwork> network;
  IdVector<NodeId, RackId> node_racks;  ///< ascending; empty without a platform file

  bool operator==(const Cluster&) const = default;

  /// The nodes that are active at the start, which excludes spares.
  int get_node_count() const {
    return network ? static_cast<int>(node_racks.size()) : racks * nodes_per_rack;
  }
  /// Nodes and spares.
  int get_machine_count() const { return get_node_count() + spares; }
  IdRange<NodeId> get_machines() const { return IdRange<NodeId>{to_index(get_master())}; }

  // The hosts attached to the core switch. Each counts as a separate rack with no uplink.
  NodeId get_master() const { return NodeId{get_machine_count()}; }
  NodeId get_store() const { return NodeId{get_machine_count() + 1}; }
  NodeId get_client() const { return NodeId{get_machine_count() + 2}; }
  NodeId get_source() const { return NodeId{get_machine_count() + 3}; }
  NodeId get_sink() const { return NodeId{get_machine_count() + 4}; }
  std::size_t get_host_count() const { return to_index(get_sink()) + 1; }
  bool is_machine(NodeId host) const { return host < get_master(); }

  RackId get_rack(NodeId host) const {
    const int id = static_cast<int>(host);
    if (id < get_node_count()) return network ? node_racks[host] : RackId{id / nodes_per_rack};
    return RackId{is_machine(host) ? (id - get_node_count()) % racks : racks + id - get_machine_count()};
  }
  /// The hardware of `host`: its own if a platform file describes it, else `node`.
  const Machine& get_machine(NodeId host) const;
  /// The rack's nodes, then its spares.
  std::vector<NodeId> get_rack_machines(RackId rack) const;
  /// "r2n7", "master", "storage", "client", "source" or "sink".
  std::string get_host_name(NodeId host) const;
};

}  // namespace faultline
