#pragma once

#include <cstddef>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "models/spark/map_outputs.hpp"
#include "models/storage/operation.hpp"

namespace faultline::spark {

/// Decommissions executors after a preemption notice (BlockManagerDecommissioner). Each lists its shuffle
/// files periodically, uploads them with one thread per peer, and exits once a listing finds nothing to do.
class Decommissioner {
 public:
  Decommissioner(const Application& application, FileSystem& file_system)
      : application_(application), file_system_(file_system) {}

  void start_decommission(ExecutorId executor);
  /// Call when a task of `executor` has ended, or it is reachable again. Does nothing unless it is
  /// decommissioning.
  void handle_activity(ExecutorId executor);
  void handle_executor_change(std::optional<ExecutorId> removed);

 private:
  struct Block {
    ShuffleId shuffle;
    int task;
    auto operator<=>(const Block&) const = default;
  };
  /// Unset: the fallback storage.
  using Peer = std::optional<ExecutorId>;
  struct Uploader {
    Peer peer;
    Timer poll_timer;
    Seconds idle_since;
    std::optional<Block> block{};
    std::optional<Operation> operation{};
  };
  using UploaderHandle = std::list<Uploader>::iterator;
  struct ExecutorState {
    ExecutorId executor;
    Seconds notice_time;
    Timer listing_timer;
    Timer exit_timer;
    Random peer_order;
    bool is_migration_complete = false;  ///< according to a listing after the last task's end
    bool has_given_up = false;           ///< a listing found no peer
    bool has_orphaned_block =
        false;  ///< neither queued nor counted as migrated, so migration never completes
    bool is_fallback_waiting = false;       ///< for a free thread
    std::map<Block, int> failure_counts{};  ///< of the blocks that are listed and not yet migrated
    std::deque<Block> queue{};
    std::set<Peer> used_peers{};  ///< each gets a thread only once
    std::optional<Seconds> peer_query_time{};
    std::size_t known_executor_count = 0;  ///< executors from this id on registered after `peer_query_time`
    std::list<Uploader> uploaders{};
  };

  /// Null unless `executor` still stores `block` and a job still needs it.
  MapOutputs* find_outputs(ExecutorId executor, Block block) const;
  void schedule_listing(ExecutorState& state);
  void list_files(ExecutorState& state);
  void refresh_peers(ExecutorState& state);
  std::optional<ExecutorId> draw_peer(ExecutorState& state) const;
  void start_uploaders(ExecutorState& state);
  void stop_uploader(ExecutorState& state, UploaderHandle uploader);
  static void requeue_block(ExecutorState& state, Block block, bool counts_failure);
  void upload_next_file(ExecutorState& state, UploaderHandle uploader);
  void start_upload(ExecutorState& state, UploaderHandle uploader, Peer target, Bytes bytes);
  void schedule_exit(ExecutorState& state);

  const Application& application_;
  World& world_ = application_.world;
  const Config& config_ = application_.config;
  Executors& executors_ = application_.executors;
  FileSystem& file_system_;
  std::map<ExecutorId, ExecutorState> states_;
};

}  // namespace faultline::spark
