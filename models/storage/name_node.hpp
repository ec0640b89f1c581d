#pragma once

#include <set>

#include "models/runtime/failure_detector.hpp"
#include "models/storage/block_map.hpp"
#include "models/storage/placement.hpp"
#include "models/storage/replicator.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline {

/// When the NameNode declares a DataNode dead (FSNamesystem.isDatanodeDead): at the first of its `checks`
/// that finds no heartbeat for twice the recheck interval plus ten heartbeats.
Seconds compute_datanode_deadline(const Storage& storage, Seconds last_heartbeat,
                                  const PeriodicSchedule& checks);

/// Maintains the block map, detects dead DataNodes on its own schedule, and re-replicates their blocks.
class NameNode final : private Actor {
 public:
  explicit NameNode(World& world);

  const BlockMap& get_blocks() const { return blocks_; }
  BlockPlacement& get_placement() { return placement_; }
  /// The actual state, which the NameNode's own decisions do not use.
  const std::set<NodeId>& get_down_nodes() const { return down_nodes_; }

  BlockId add_block(Bytes bytes, std::span<const NodeId> replicas);
  void remove_block(BlockId block) { blocks_.remove(block); }

 private:
  PeriodicSchedule get_heartbeats(NodeId node) const;
  void set_live(NodeId node, bool live);
  void process_block_report(NodeId node);
  void handle_datanode_change(NodeId host, const HostState& before);

  World& world_;
  const Storage& storage_ = world_.cluster().storage;
  BlockMap blocks_{world_.cluster(), world_.get_hosts()};
  BlockPlacement placement_{world_.cluster(), world_.get_random().derive_stream("placement")};
  Replicator replicator_{world_, blocks_, placement_};
  std::set<NodeId> down_nodes_;
  PeriodicSchedule checks_;
  FailureDetector detector_;
  TimerGroup timers_{world_.get_clock()};
  Hosts::Subscription subscription_;
};

}  // namespace faultline
