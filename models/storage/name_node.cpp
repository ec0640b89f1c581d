#include "models/storage/name_node.hpp"

namespace faultline {

Seconds compute_datanode_deadline(const Storage& storage, Seconds last_heartbeat,
                                  const PeriodicSchedule& checks) {
  return checks.get_next_tick(last_heartbeat + 2 * storage.recheck_interval +
                              10 * storage.heartbeat_interval);
}

NameNode::NameNode(World& world)
    : Actor(world, world.cluster().get_store()),
      world_(world),
      checks_{storage_.recheck_interval * world.get_random().derive_stream("namenode").draw_fraction(),
              storage_.recheck_interval},
      detector_(
          world, ProcessRole::datanode,
          {.get_deadline =
               [this](WorkerId datanode, ConnectionResult /*result*/) {
                 const PeriodicSchedule heartbeats = get_heartbeats(detector_.get_node(datanode));
                 return compute_datanode_deadline(storage_, heartbeats.get_last_tick(world_.now()), checks_);
               },
           .on_joined = [this](WorkerId datanode) { set_live(detector_.get_node(datanode), true); },
           .on_lost = [this](WorkerId datanode) { set_live(detector_.get_node(datanode), false); },
           .on_resumed = [this](WorkerId datanode) { process_block_report(detector_.get_node(datanode)); }}),
      subscription_(world.get_hosts(),
                    [this](NodeId host, const HostState& before) { handle_datanode_change(host, before); }) {
  // The input was written while the NameNode was available, even if it is not when the run starts.
  const bool unavailable = !is_reachable_from(world.cluster().get_client());
  for (const NodeId node : world.cluster().get_machines()) {
    const HostState& host = world.get_hosts()[node];
    placement_.set_eligible(node, unavailable && host.up && !host.standby);
    if (!host.up) down_nodes_.insert(node);
  }
  detector_.start();
}

PeriodicSchedule NameNode::get_heartbeats(NodeId node) const {
  const Seconds period = storage_.heartbeat_interval;
  return {period * world_.get_random().derive_stream("datanode", node).draw_fraction(), period};
}

BlockId NameNode::add_block(Bytes bytes, std::span<const NodeId> replicas) {
  const BlockId block = blocks_.add(bytes, replicas);
  if (blocks_.detect_loss(block)) world_.increment_counter(Counter::lost_blocks);
  replicator_.check_replication(block);
  return block;
}

void NameNode::set_live(NodeId node, bool live) {
  blocks_.set_live(node, live);
  placement_.set_eligible(node, live && !world_.get_hosts()[node].standby);
  if (live) {
    process_block_report(node);
    replicator_.handle_node_join();
  }
  for (const BlockId block : blocks_.get_node_blocks(node)) replicator_.check_replication(block);
}

void NameNode::process_block_report(NodeId node) {
  for (const BlockId block : blocks_.process_block_report(node)) replicator_.check_replication(block);
}

void NameNode::handle_datanode_change(NodeId host, const HostState& before) {
  if (!world_.cluster().is_machine(host)) return;
  const HostState& state = world_.get_hosts()[host];
  if (state.up) {
    down_nodes_.erase(host);
  } else {
    down_nodes_.insert(host);
  }
  if (state.standby != before.standby) {
    placement_.set_eligible(host, blocks_.is_live(host) && !state.standby);
    replicator_.handle_node_join();
  }
  const bool wiped = state.disk_generation != before.disk_generation;
  if (wiped || state.permanently_lost != before.permanently_lost) {
    for (const BlockId block : blocks_.get_node_blocks(host)) {
      if (blocks_.detect_loss(block)) world_.increment_counter(Counter::lost_blocks);
    }
  }
  if (wiped && state.up) {
    timers_.schedule_at(get_heartbeats(host).get_next_tick(world_.now()), [this, host] {
      if (can_reach({host, ProcessRole::datanode})) process_block_report(host);
    });
  }
}

}  // namespace faultline
