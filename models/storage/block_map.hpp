#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "models/storage/file.hpp"
#include "sim/kernel/hosts.hpp"

namespace faultline {

/// The actual locations of each block's replicas, and the NameNode's view of them.
class BlockMap {
 public:
  BlockMap(const Cluster& cluster, const Hosts& hosts)
      : hosts_(hosts), by_node_(cluster.get_machine_count()), live_(by_node_.size(), false) {}

  BlockId add(Bytes bytes, std::span<const NodeId> nodes) {
    const BlockId block = blocks_.add({bytes});
    blocks_[block].replicas.reserve(nodes.size());
    for (const NodeId node : nodes) add_replica(block, node);
    return block;
  }

  void remove(BlockId block) { blocks_[block] = {.bytes = {}, .exists = false}; }
  void add_replica(BlockId block, NodeId node) {
    if (has_replica(node, block)) return;
    blocks_[block].replicas.push_back({node, hosts_[node].disk_generation});
    by_node_[node].push_back(block);
  }

  bool has_block(BlockId block) const { return blocks_[block].exists; }
  Bytes get_size(BlockId block) const { return blocks_[block].bytes; }
  /// The blocks that the NameNode lists for `node`.
  const std::vector<BlockId>& get_node_blocks(NodeId node) {
    std::erase_if(by_node_[node], [this](BlockId block) { return !has_block(block); });
    return by_node_[node];
  }

  // The NameNode's view.
  bool is_live(NodeId node) const { return live_[node]; }
  void set_live(NodeId node, bool live) { live_[node] = live; }
  std::vector<NodeId> get_locations(BlockId block) const {
    std::vector<NodeId> nodes;
    nodes.reserve(blocks_[block].replicas.size());
    for (const Replica& replica : blocks_[block].replicas) {
      if (live_[replica.node]) nodes.push_back(replica.node);
    }
    return nodes;
  }
  /// Returns the blocks that the report shows `node` to have lost.
  std::vector<BlockId> process_block_report(NodeId node) {
    std::vector<BlockId> missing;
    std::erase_if(by_node_[node], [&](BlockId block) {
      const auto is_wiped = [&](const Replica& replica) {
        return replica.node == node && !is_intact(replica);
      };
      if (std::erase_if(blocks_[block].replicas, is_wiped) > 0) missing.push_back(block);
      return !has_replica(node, block);
    });
    return missing;
  }

  // The actual state.
  bool has_replica(NodeId node, BlockId block) const {
    return std::ranges::any_of(blocks_[block].replicas, [&](const Replica& replica) {
      return replica.node == node && is_intact(replica);
    });
  }
  bool is_lost(BlockId block) const { return blocks_[block].lost; }
  /// Returns true once per block, when all its replicas are permanently lost.
  bool detect_loss(BlockId block) {
    Block& state = blocks_[block];
    if (state.lost) return false;
    state.lost = std::ranges::none_of(state.replicas, [this](const Replica& replica) {
      return is_intact(replica) && !hosts_[replica.node].permanently_lost;
    });
    return state.lost;
  }

 private:
  struct Replica {
    NodeId node;
    int disk_generation;
  };
  struct Block {
    Bytes bytes;
    std::vector<Replica> replicas{};
    bool exists = true;
    bool lost = false;
  };

  bool is_intact(const Replica& replica) const {
    return hosts_[replica.node].disk_generation == replica.disk_generation;
  }

  const Hosts& hosts_;
  IdVector<BlockId, Block> blocks_;
  IdVector<NodeId, std::vector<BlockId>> by_node_;  ///< removed blocks are dropped when it is read
  IdVector<NodeId, bool> live_;
};

}  // namespace faultline
