#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/storage/file.hpp"
#include "models/storage/pipeline_connector.hpp"
#include "sim/resources/flow.hpp"

namespace faultline {

struct WriteRequest {
  NodeId writer;
  Bytes bytes;
  /// Concurrent writers of this data set. With fewer writers, each spreads over more nodes.
  int writer_count = 1;
};

inline constexpr Rule socket_timeout_rule{"a read or write timed out on an unresponsive DataNode",
                                          "dfs.socket.timeout"};
inline constexpr Rule write_timeout_rule{"a write was blocked on an unresponsive DataNode",
                                         "dfs.datanode.socket.write.timeout"};

/// The time for which a client waits for an unresponsive DataNode.
struct DataNodeWait {
  Seconds duration{};
  /// The rest of the data fits in the writer's queue, so only the end of the write is delayed.
  bool is_queued = false;
  Rule rule = socket_timeout_rule;

  /// Combines this with a concurrent wait.
  void merge(const DataNodeWait& other);
};

/// The writes of one Operation. Each is a stream of consecutive blocks, of which only the last is open. For
/// its load, a stream has a few concurrent pipelines of reachable DataNodes, which represent all its blocks.
/// The streams wait concurrently, so they share one list of excluded DataNodes.
class OutputStreams {
 public:
  OutputStreams(FileSystem& file_system, std::span<const WriteRequest> writes, std::vector<NodeId> excluded,
                ProgressRange range);

  bool is_empty() const { return streams_.empty(); }
  /// Whether a write has no DataNode to go to.
  bool lacks_targets() const;
  void add_load(Load& load) const;

  // New blocks.
  /// The first position from `progress` on at which open_blocks() may change something.
  std::optional<Fraction> find_next_stop(Fraction progress);
  /// Sets up the pipelines of the blocks that begin at `progress`. If that returns a wait, call
  /// abandon_blocks() after it, and then this again.
  std::optional<DataNodeWait> open_blocks(Fraction progress);
  /// Whether a DataNode that open_blocks() waits for is still unreachable.
  bool is_connect_blocked() const;
  /// Excludes those DataNodes. Returns false if a block has no retries left.
  bool abandon_blocks();

  // Open blocks.
  /// The wait until the pipelines with a failed DataNode are recovered; unset if there is none. The whole
  /// operation takes at least `duration`.
  std::optional<DataNodeWait> compute_recovery_wait(Fraction progress, Seconds duration);
  /// Removes the failed DataNodes. Returns the copies to their replacements, or the cause of a failure.
  std::expected<Load, std::string> recover_pipelines(Fraction progress);

  /// The data that `writes[write_index]` has stored up to `progress`.
  File take_output(std::size_t write_index, Fraction progress) const;

 private:
  struct Pipeline {
    std::vector<NodeId> nodes;
    std::vector<int> disk_generations;  ///< of `nodes`
    ProgressRange range;
  };
  struct Stream {
    std::size_t write_index;
    NodeId writer;
    Bytes bytes;
    std::int64_t block_count;
    std::vector<Pipeline> pipelines{};
    std::vector<Pipeline> closed_pipelines{};
    std::int64_t opened_count = 0;
    int retry_count = 0;               ///< for the next block
    std::vector<NodeId> connecting{};  ///< the next block's pipeline, while it cannot be set up
    bool is_degraded = false;          ///< the open block has lost a DataNode

    Bytes get_pipeline_bytes() const { return bytes / static_cast<double>(pipelines.size()); }
    bool is_open(const Pipeline& pipeline) const {
      return opened_count > 0 &&
             &pipeline == &pipelines[static_cast<std::size_t>(opened_count - 1) % pipelines.size()];
    }
  };

  Pipeline make_pipeline(std::vector<NodeId> nodes, Fraction from) const;
  void replace_pipeline(Stream& stream, Pipeline& pipeline, Fraction progress);
  bool can_detect_failure(const Stream& stream) const;
  bool is_intact(const Pipeline& pipeline, std::size_t index) const;
  std::vector<NodeId> list_survivors(const Stream& stream, const Pipeline& pipeline) const;
  Fraction get_open_position(const Stream& stream, std::int64_t block) const;
  Bytes get_open_block_bytes(const Stream& stream, Fraction progress) const;
  bool fits_in_queue(const Stream& stream, Fraction progress) const;
  void count_opened_blocks(Fraction progress);
  std::vector<NodeId> draw_pipeline(const Stream& stream, std::int64_t block) const;
  std::optional<Fraction> find_connect_failure(const Stream& stream, Fraction limit) const;
  DataNodeWait compute_open_block_wait(const Stream& stream, const Pipeline& pipeline, Fraction progress,
                                       Seconds duration) const;
  std::expected<void, std::string> recover_open_block(Stream& stream, Pipeline& pipeline, Fraction progress,
                                                      Load& copies);

  FileSystem& file_system_;
  const Cluster& cluster_;
  const Hosts& hosts_;
  bool is_dfs_ = cluster_.storage.kind == StorageKind::dfs;
  ProgressRange range_;
  PipelineConnector connector_;
  std::vector<Stream> streams_;
};

}  // namespace faultline
