#pragma once

#include <cstddef>
#include <cstdint>

#include "sim/scenario/cluster.hpp"

namespace faultline {

enum class HdfsRelease : std::uint8_t { hadoop_1, hadoop_3 };

/// The position of an unresponsive DataNode in a write pipeline.
struct PipelinePosition {
  std::size_t index;
  std::size_t pipeline_size;
};

/// The constants and timeouts of one release's HDFS client (DFSClient, DataStreamer and DataXceiver).
class HdfsRules {
 public:
  /// A stream opens a block's pipeline when the block's first packet is full, or when it is closed.
  static constexpr Bytes packet_size = 1_MiB / 16;
  /// A writer queues this much before it has to wait for its pipeline.
  static constexpr Bytes write_queue_size = 5_MiB;
  /// dfs.client.block.write.retries
  static constexpr int block_write_retries = 3;
  /// dfs.client.max.block.acquire.failures
  static constexpr int block_read_retries = 3;

  HdfsRules(const Storage& storage, HdfsRelease release) : storage_(&storage), release_(release) {}

  Bytes get_block_size() const;
  /// For a connection to the DataNode while a pipeline is set up.
  Seconds compute_connect_timeout(PipelinePosition position) const;
  /// For the DataNode's acknowledgement of a packet.
  Seconds compute_ack_timeout(PipelinePosition position) const;
  /// How long an open pipeline waits for the DataNode, if the client sends `sent` bytes within the
  /// acknowledgement timeout. A client that fills the socket buffers is blocked until a write times out.
  Seconds compute_stream_timeout(PipelinePosition position, Bytes sent) const;
  /// Whether the client adds a DataNode to a pipeline that has `survivor_count` left.
  bool needs_replacement(std::size_t survivor_count) const;
  /// The delay before a reader that has found no replica `failure_count` times before tries them all again.
  /// `jitter` is a uniform random draw.
  Seconds compute_read_retry_delay(int failure_count, Fraction jitter) const;

 private:
  bool is_hadoop_1() const { return release_ == HdfsRelease::hadoop_1; }

  const Storage* storage_;
  HdfsRelease release_;
};

}  // namespace faultline
