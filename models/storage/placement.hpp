#pragma once

#include <span>
#include <vector>

#include "sim/kernel/random.hpp"
#include "sim/scenario/cluster.hpp"

namespace faultline {

/// HDFS's rack-aware choice of DataNodes (BlockPlacementPolicyDefault): the writer, then a node in another
/// rack, then another node in that rack, then any.
class BlockPlacement {
 public:
  BlockPlacement(const Cluster& cluster, Random stream);

  /// Sets whether `node` accepts new blocks. Initially none does.
  void set_eligible(NodeId node, bool eligible) { eligible_[node] = eligible; }
  bool is_eligible(NodeId node) const { return eligible_[node]; }

  /// For a block that was written from outside the cluster: every choice is random.
  std::vector<NodeId> choose_random_targets(Random& stream) const;
  /// Adds targets to `chosen` until it has `replica_count`, or none is left. Selection is round-robin, since
  /// one simulated pipeline represents many blocks, whose random choices would average out.
  void add_targets(std::vector<NodeId>& chosen, std::size_t replica_count, std::span<const NodeId> excluded);
  /// The write pipeline for a writer, in order.
  std::vector<NodeId> choose_pipeline(NodeId writer, std::span<const NodeId> excluded);
  /// The write pipeline of one block, in which every choice but the writer is random.
  std::vector<NodeId> choose_random_pipeline(NodeId writer, std::span<const NodeId> excluded,
                                             Random& stream) const;

 private:
  struct Rack {
    std::vector<NodeId> nodes;  ///< shuffled
    std::size_t node_cursor = 0;
    std::size_t rack_cursor = 0;  ///< among the racks that this one's writers send to
  };

  bool can_choose(NodeId node, std::span<const NodeId> chosen, std::span<const NodeId> excluded) const;
  std::vector<NodeId> choose_local_target(NodeId writer, std::span<const NodeId> excluded) const;
  /// The selectors return the index of the rack or node to try, given the number of earlier tries.
  void fill_targets(std::vector<NodeId>& chosen, std::size_t replica_count, std::span<const NodeId> excluded,
                    auto select_rack, auto select_node) const;

  const Cluster& cluster_;
  IdVector<NodeId, bool> eligible_;
  IdVector<RackId, Rack> racks_;
};

}  // namespace faultline
