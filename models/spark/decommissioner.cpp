#include "models/spark/decommissioner.hpp"

#include <algorithm>
#include <memory>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace faultline::spark {
namespace {

/// An idle uploader checks its queue, and the executor checks whether it may exit, at this interval.
constexpr Seconds poll_interval = 1_s;
/// The default of spark.storage.cachedPeersTtl.
constexpr Seconds peer_cache_lifetime = 60_s;
/// The default of spark.storage.decommission.maxReplicationFailuresPerBlock, which is internal to Spark.
constexpr int max_block_failures = 3;

}  // namespace

void Decommissioner::start_decommission(ExecutorId executor) {
  Clock& clock = world_.get_clock();
  const Random peer_order = world_.get_random().derive_stream("spark migration", executor);
  ExecutorState& state =
      states_.try_emplace(executor, executor, world_.now(), Timer{clock}, Timer{clock}, peer_order)
          .first->second;
  if (config_.storage_decommission) list_files(state);
  schedule_exit(state);
}

void Decommissioner::handle_activity(ExecutorId executor) {
  const auto found = states_.find(executor);
  if (found == states_.end()) return;
  ExecutorState& state = found->second;
  state.is_migration_complete = false;
  schedule_listing(state);
  schedule_exit(state);
}

void Decommissioner::handle_executor_change(std::optional<ExecutorId> removed) {
  if (removed) states_.erase(*removed);
  for (ExecutorState& state : states_ | std::views::values) {
    schedule_listing(state);
    const auto uploader = std::ranges::find(state.uploaders, removed, &Uploader::peer);
    if (!removed || uploader == state.uploaders.end() || !uploader->block) continue;
    state.queue.push_front(*uploader->block);
    upload_next_file(state, uploader);
  }
}

MapOutputs* Decommissioner::find_outputs(ExecutorId executor, Block block) const {
  const auto found = application_.outputs.get_shuffles().find(block.shuffle);
  if (found == application_.outputs.get_shuffles().end()) return nullptr;
  const std::optional<MapStatus>& status = found->second[block.task];
  const HostState& host = world_.get_hosts()[executors_[executor].node];
  const bool is_stored =
      status && status->holder == executor && status->generation.disk_generation == host.disk_generation;
  return is_stored ? &found->second : nullptr;
}

// Only the listings that follow a change are simulated.
void Decommissioner::schedule_listing(ExecutorState& state) {
  if (!config_.storage_decommission || state.has_given_up || state.listing_timer.is_set()) return;
  const PeriodicSchedule listings{state.notice_time, config_.migration_interval};
  state.listing_timer.schedule_at(listings.get_next_tick(world_.now()), [this, &state] {
    if (!executors_.is_connected(state.executor)) return;
    list_files(state);
    schedule_exit(state);
  });
}

void Decommissioner::list_files(ExecutorState& state) {
  if (!config_.migrate_shuffle_blocks) {
    state.is_migration_complete = true;
    state.has_given_up = executors_.get_usable().empty();
    return;
  }
  for (const auto& [shuffle, outputs] : application_.outputs.get_shuffles()) {
    for (const int task : outputs.find_tasks_on(state.executor)) {
      const Block block{shuffle, task};
      if (find_outputs(state.executor, block) != nullptr && state.failure_counts.emplace(block, 0).second)
        state.queue.push_back(block);
    }
  }
  state.is_migration_complete = !state.has_orphaned_block && state.queue.empty() &&
                                std::ranges::none_of(state.uploaders, [](const Uploader& uploader) {
                                  return uploader.block.has_value();
                                });
  refresh_peers(state);
  start_uploaders(state);
  state.has_given_up = state.uploaders.empty();
}

void Decommissioner::refresh_peers(ExecutorState& state) {
  if (state.peer_query_time && world_.now() < *state.peer_query_time + peer_cache_lifetime) return;
  state.peer_query_time = world_.now();
  const std::set<ExecutorId>& usable = executors_.get_usable();
  state.known_executor_count = usable.empty() ? 0 : to_index(*usable.rbegin()) + 1;
  if (usable.empty() && config_.fallback_storage && state.used_peers.insert(Peer{}).second)
    state.is_fallback_waiting = true;
}

// Draws uniformly from the known, usable and unused peers. They are listed only if rejection sampling fails.
std::optional<ExecutorId> Decommissioner::draw_peer(ExecutorState& state) const {
  if (state.known_executor_count == 0) return std::nullopt;
  const std::set<ExecutorId>& usable = executors_.get_usable();
  const auto is_eligible = [&](ExecutorId peer) {
    return to_index(peer) < state.known_executor_count && usable.contains(peer) &&
           !state.used_peers.contains(peer);
  };
  for (std::size_t draw = 0; draw < usable.size(); ++draw) {
    const auto peer = static_cast<ExecutorId>(state.peer_order.draw_index(state.known_executor_count));
    if (is_eligible(peer)) return peer;
  }
  const std::vector<ExecutorId> eligible{std::from_range, usable | std::views::filter(is_eligible)};
  if (!eligible.empty()) return eligible[state.peer_order.draw_index(eligible.size())];
  state.known_executor_count = 0;
  return std::nullopt;
}

// A thread stays with its peer, so the peers beyond the thread limit are used only if another fails.
void Decommissioner::start_uploaders(ExecutorState& state) {
  for (auto uploader = state.uploaders.begin(); uploader != state.uploaders.end(); ++uploader) {
    if (state.queue.empty() || uploader->block || uploader->poll_timer.is_set()) continue;
    const PeriodicSchedule polls{uploader->idle_since, poll_interval};
    uploader->poll_timer.schedule_at(polls.get_next_tick(world_.now()),
                                     [this, &state, uploader] { upload_next_file(state, uploader); });
  }
  while (std::cmp_less(state.uploaders.size(), config_.migration_threads)) {
    const Peer peer = draw_peer(state);
    if (!peer && !std::exchange(state.is_fallback_waiting, false)) return;
    state.used_peers.insert(peer);
    state.uploaders.emplace_front(peer, Timer{world_.get_clock()}, world_.now());
    const auto uploader = state.uploaders.begin();
    uploader->poll_timer.schedule_after(0_s, [this, &state, uploader] { upload_next_file(state, uploader); });
  }
}

void Decommissioner::stop_uploader(ExecutorState& state, UploaderHandle uploader) {
  state.uploaders.erase(uploader);
  start_uploaders(state);
  schedule_listing(state);
}

// A block that reaches `max_block_failures` counts as migrated.
void Decommissioner::requeue_block(ExecutorState& state, Block block, bool counts_failure) {
  int& failure_count = state.failure_counts.at(block);
  if (counts_failure) ++failure_count;
  if (failure_count < max_block_failures) state.queue.push_back(block);
}

// A peer that is decommissioning or lost rejects the file. The fallback storage takes it, or the thread ends.
void Decommissioner::upload_next_file(ExecutorState& state, UploaderHandle uploader) {
  uploader->operation.reset();
  uploader->block.reset();
  uploader->idle_since = world_.now();
  schedule_listing(state);
  for (; !state.queue.empty() && !uploader->block; state.queue.pop_front()) {
    const Block block = state.queue.front();
    const MapOutputs* outputs = find_outputs(state.executor, block);
    if (outputs == nullptr) continue;
    const bool is_rejected = uploader->peer && !executors_.is_active(*uploader->peer);
    if (is_rejected && !config_.fallback_storage) {
      state.queue.pop_front();
      // From release 4.0, a rejection by a decommissioning peer does not count against the block.
      requeue_block(state, block, !executors_.is_alive(*uploader->peer) || config_.release.is_before("4.0"));
      stop_uploader(state, uploader);
      return;
    }
    uploader->block = block;
    start_upload(state, uploader, is_rejected ? Peer{} : uploader->peer, outputs->get_size(block.task));
  }
}

void Decommissioner::start_upload(ExecutorState& state, UploaderHandle uploader, Peer target, Bytes bytes) {
  const NodeId node = executors_[state.executor].node;
  OperationSpec spec{Load{world_.cluster()}};
  spec.load.add_disk_io({node}, bytes);
  MapStatus status{target};
  if (target) {
    const NodeId target_node = executors_[*target].node;
    spec.load.add_transfer({node}, {target_node}, bytes);
    spec.load.add_disk_io({target_node}, bytes);
    status.generation = HostGeneration::make_current_generation(world_.get_hosts()[target_node],
                                                                executors_.get_server_role());
  } else {
    spec.writes.push_back({node, bytes});
  }
  const auto on_done = [this, &state, uploader, status, bytes]() mutable {
    const Block block = uploader->block.value();
    if (MapOutputs* outputs = find_outputs(state.executor, block)) {
      if (!status.holder) status.file = std::make_shared<File>(uploader->operation->take_output(0));
      outputs->set_status(block.task, status);
      world_.record_event(event::RecoveryDataWritten{outputs->get_job(), bytes});
      if (status.holder) handle_activity(*status.holder);
    }
    state.failure_counts.erase(block);
    upload_next_file(state, uploader);
  };
  // Only a write to the fallback storage fails. Spark does not retry one that replaces an upload to a peer.
  const auto on_failure = [this, &state, uploader](const std::string& /*cause*/) {
    if (uploader->peer) {
      state.has_orphaned_block = true;
    } else {
      requeue_block(state, uploader->block.value(), true);
    }
    stop_uploader(state, uploader);
  };
  uploader->operation.emplace(file_system_, std::move(spec), ProgressRange{},
                              Operation::Callbacks{on_done, on_failure});
}

void Decommissioner::schedule_exit(ExecutorState& state) {
  const auto can_exit = [this, &state] {
    return executors_.is_connected(state.executor) && executors_.is_idle(state.executor) &&
           (!config_.storage_decommission || state.is_migration_complete || state.has_given_up);
  };
  if (state.exit_timer.is_set() || !can_exit()) return;
  const PeriodicSchedule polls{state.notice_time, poll_interval};
  state.exit_timer.schedule_at(polls.get_next_tick(world_.now()),
                               [this, executor = state.executor, can_exit] {
                                 if (can_exit()) executors_.retire_executor(executor);
                               });
}

}  // namespace faultline::spark
