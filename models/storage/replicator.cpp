#include "models/storage/replicator.hpp"

#include <algorithm>
#include <utility>

namespace faultline {
namespace {

/// dfs.namenode.replication.work.multiplier.per.iteration
constexpr std::size_t copies_per_live_node = 2;

}  // namespace

void Replicator::check_replication(BlockId block) {
  const std::size_t live = blocks_.get_locations(block).size();
  const auto replica_count = static_cast<std::size_t>(storage_.replicas);
  if (live == 0 || live >= replica_count || in_progress_.contains(block)) return;
  queues_[live == 1 ? 0 : (live * 3 < replica_count ? 1 : 2)].insert(block);
  schedule_round();
}

void Replicator::handle_node_join() {
  for (const BlockId block : std::exchange(without_target_, {})) check_replication(block);
}

void Replicator::run_round() {
  std::size_t copy_budget = 0;
  for (const NodeId node : streams_.get_ids())
    copy_budget += blocks_.is_live(node) ? copies_per_live_node : 0;
  for (std::set<BlockId>& queue : queues_) {
    for (auto block = queue.begin(); block != queue.end();) {
      if (copy_budget == 0) {
        schedule_round();
        return;
      }
      const CopyResult result = start_copy(*block);
      if (result == CopyResult::started) --copy_budget;
      block = result == CopyResult::busy ? std::next(block) : queue.erase(block);
    }
  }
}

Replicator::CopyResult Replicator::start_copy(BlockId block) {
  std::vector<NodeId> nodes = blocks_.get_locations(block);
  const std::size_t live = nodes.size();
  if (live == 0 || std::cmp_greater_equal(live, storage_.replicas) || in_progress_.contains(block))
    return CopyResult::dropped;
  const NodeId source = std::ranges::min(nodes, {}, [this](NodeId node) { return streams_[node]; });
  if (streams_[source] >= storage_.replication_streams) return CopyResult::busy;
  placement_.add_targets(nodes, live + 1, {});
  if (nodes.size() == live) {
    without_target_.insert(block);
    return CopyResult::dropped;
  }

  const auto copy = copies_.emplace(copies_.end(), block, source, nodes.back(), Timer{world_.get_clock()});
  ++streams_[source];
  in_progress_.insert(block);
  // An unconfirmed copy is requeued by a periodic check whose period equals the timeout.
  const PeriodicSchedule checks{rounds_.phase, storage_.replication_timeout};
  const Seconds deadline = checks.get_next_tick(world_.now() + storage_.replication_timeout);
  const auto start_timeout = [this, copy, deadline] {
    copy->timeout.schedule_at(deadline, [this, copy] { end_copy(copy); });
  };
  if (!blocks_.has_replica(source, block)) {
    start_timeout();
    return CopyResult::started;
  }

  const Endpoint from{source, ProcessRole::datanode};
  const Endpoint to{copy->target, ProcessRole::datanode};
  Load load(world_.cluster());
  load.add_endpoint({world_.cluster().get_store(), ProcessRole::datanode});
  load.add_disk_io(from, blocks_.get_size(block));
  load.add_transfer(from, to, blocks_.get_size(block));
  load.add_disk_io(to, blocks_.get_size(block));
  const auto on_done = [this, copy] {
    if (blocks_.has_block(copy->block)) blocks_.add_replica(copy->block, copy->target);
    end_copy(copy);
  };
  copy->flow.emplace(world_, std::move(load), ProgressRange{},
                     Flow::Callbacks{on_done, start_timeout, [copy] { copy->timeout.cancel(); }});
  return CopyResult::started;
}

void Replicator::end_copy(std::list<BlockCopy>::iterator copy) {
  const BlockId block = copy->block;
  --streams_[copy->source];
  in_progress_.erase(block);
  copies_.erase(copy);
  check_replication(block);
  schedule_round();
}

}  // namespace faultline
