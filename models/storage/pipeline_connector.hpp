#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sim/kernel/random.hpp"
#include "sim/world/world.hpp"

namespace faultline {

class FileSystem;

/// A DataNode that a new pipeline cannot reach, and the time until the client receives the error.
struct ConnectFailure {
  NodeId node;
  Seconds delay;
};

/// A writer's side of setting up HDFS pipelines. The NameNode offers an unresponsive DataNode until it
/// declares it dead, so each client has to meet it, and then excludes it only from its own later blocks.
class PipelineConnector {
 public:
  PipelineConnector(FileSystem& file_system, std::vector<NodeId> excluded);

  void exclude_node(NodeId node) { excluded_.push_back(node); }
  /// False if every pipeline that the NameNode can offer is reachable.
  bool may_fail() const;
  /// The NameNode's random choice for one block. It is the same for the same arguments and DataNodes.
  std::vector<NodeId> draw_pipeline(NodeId writer, std::size_t stream_index, std::int64_t block,
                                    int retry_count) const;
  /// A pipeline of reachable DataNodes, chosen in round-robin order.
  std::vector<NodeId> choose_reachable_pipeline(NodeId writer);
  /// A reachable DataNode for the end of the pipeline `survivors` that is not in `original`.
  std::optional<NodeId> choose_replacement(NodeId writer, std::span<const NodeId> survivors,
                                           std::span<const NodeId> original);

  /// Whether `writer` can reach the NameNode, without which it can neither open nor recover a pipeline.
  bool can_reach_name_node(NodeId writer) const;
  bool is_reachable(NodeId writer, std::span<const NodeId> nodes, std::size_t index) const;
  std::optional<std::size_t> find_unreachable_index(NodeId writer, std::span<const NodeId> nodes) const;
  /// The time until a connection to the unreachable `nodes[index]` fails, if it is opened after
  /// `start_delay`.
  Seconds compute_connect_delay(NodeId writer, std::span<const NodeId> nodes, std::size_t index,
                                Seconds start_delay = {}) const;
  /// The result of setting up the pipeline `nodes` now; unset if that succeeds.
  std::optional<ConnectFailure> probe_pipeline(NodeId writer, std::span<const NodeId> nodes) const;

 private:
  FileSystem& file_system_;
  const World& world_;
  Random random_;
  std::vector<NodeId> excluded_;
};

}  // namespace faultline
