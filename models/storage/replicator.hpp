#pragma once

#include <array>
#include <list>
#include <optional>
#include <set>
#include <unordered_set>

#include "models/storage/block_map.hpp"
#include "models/storage/placement.hpp"
#include "sim/resources/flow.hpp"
#include "sim/world/world.hpp"

namespace faultline {

/// Copies blocks that have too few live replicas (FSNamesystem.computeDatanodeWork). The copies compete with
/// the jobs for disks and links. Rounds in which nothing could start are not simulated.
class Replicator {
 public:
  Replicator(World& world, BlockMap& blocks, BlockPlacement& placement)
      : world_(world), blocks_(blocks), placement_(placement) {}

  /// Queues the block if it has too few live replicas.
  void check_replication(BlockId block);
  /// Requeues the blocks that had no target.
  void handle_node_join();

 private:
  struct BlockCopy {
    BlockId block;
    NodeId source;
    NodeId target;
    Timer timeout;
    std::optional<Flow> flow{};
  };
  enum class CopyResult : std::uint8_t { started, busy, dropped };

  void schedule_round() {
    if (!round_timer_.is_set())
      round_timer_.schedule_at(rounds_.get_next_tick(world_.now()), [this] { run_round(); });
  }
  void run_round();
  CopyResult start_copy(BlockId block);
  void end_copy(std::list<BlockCopy>::iterator copy);

  World& world_;
  const Storage& storage_ = world_.cluster().storage;
  BlockMap& blocks_;
  BlockPlacement& placement_;
  PeriodicSchedule rounds_{
      storage_.replication_interval * world_.get_random().derive_stream("replication").draw_fraction(),
      storage_.replication_interval};
  std::array<std::set<BlockId>, 3> queues_;  ///< most urgent first
  std::set<BlockId> without_target_;
  std::unordered_set<BlockId> in_progress_;
  IdVector<NodeId, int> streams_ = IdVector<NodeId, int>(world_.cluster().get_machine_count());
  std::list<BlockCopy> copies_;
  Timer round_timer_{world_.get_clock()};
};

}  // namespace faultline
