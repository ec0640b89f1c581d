#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "models/storage/file.hpp"
#include "models/storage/hdfs_rules.hpp"
#include "sim/world/tasks.hpp"
#include "sim/world/world.hpp"

namespace faultline {

class NameNode;

/// The cluster's durable storage: HDFS on the nodes, or an external store. Access it through Operation.
class FileSystem {
 public:
  explicit FileSystem(World& world);
  ~FileSystem();
  FileSystem(const FileSystem&) = delete;
  FileSystem& operator=(const FileSystem&) = delete;

  World& get_world() const { return world_; }
  /// HDFS follows Hadoop 3, unless the engine calls this before it uses any file.
  void set_release(HdfsRelease release) { rules_ = {world_.cluster().storage, release}; }
  const HdfsRules& get_rules() const { return rules_; }

  /// A stage's pre-existing input: one file per task, empty if the stage reads nothing. Its placement is the
  /// same for every strategy.
  std::vector<File> create_input(JobId job, StageId stage, std::span<const TaskSize> tasks);
  /// A file written before the run, placed as if by `writer`, one of `writer_count` concurrent writers.
  File create_file(NodeId writer, Bytes size, int writer_count);
  /// The nodes that the NameNode lists for `block`, including undetected dead ones. Empty for an external
  /// store.
  std::vector<NodeId> get_locations(BlockId block) const;
  /// Whether a reader that tried every listed replica now would get each block.
  bool can_read(const File& file, NodeId reader) const;
  /// Whether all replicas of `block` are permanently lost.
  bool is_lost(BlockId block) const;

 private:
  friend File;
  friend class Operation;
  friend class OutputStreams;
  friend class PipelineConnector;
  Random derive_client_stream() { return world_.get_random().derive_stream("hdfs client", client_count_++); }
  bool can_connect(NodeId client, NodeId datanode) const {
    return world_.get_hosts().probe_endpoint(client, {datanode, ProcessRole::datanode}) ==
           ConnectionResult::accepted;
  }
  bool can_read_replica(NodeId reader, NodeId datanode, BlockId block) const;
  int count_pipelines(Bytes size, int writer_count) const;
  File store_block(Bytes bytes, std::span<const NodeId> replicas);
  void remove_block(BlockId block);

  World& world_;
  HdfsRules rules_{world_.cluster().storage, HdfsRelease::hadoop_3};
  std::int64_t client_count_ = 0;
  std::unique_ptr<NameNode> name_node_;  ///< null for an external store
};

}  // namespace faultline
