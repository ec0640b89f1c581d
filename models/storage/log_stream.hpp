#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "models/storage/pipeline_connector.hpp"

namespace faultline {

/// A small HDFS file that a master writes. Its bytes cost nothing, so only the waits for unresponsive
/// DataNodes are modelled. Requires that the storage is HDFS.
class LogStream {
 public:
  LogStream(FileSystem& file_system, NodeId writer);

  void append(Bytes bytes);
  /// Later calls of append() and close() have no effect.
  void close();

  /// Whether the last call of append() or close() has yet to return.
  bool is_blocked() const;
  /// Requires is_blocked(). `callback` is called once, from a timer, and may destroy the stream.
  void set_unblock_callback(Callback callback) { on_unblocked_ = std::move(callback); }

 private:
  bool needs_block() const;
  void update_pipeline();
  void open_block();
  void finish_connecting();
  void schedule_recovery(std::size_t index);
  void handle_timeout(NodeId datanode);
  void resume_writer();

  FileSystem& file_system_;
  World& world_;
  NodeId writer_;
  PipelineConnector connector_;
  Bytes size_;
  std::int64_t opened_count_ = 0;
  int retry_count_ = 0;  ///< for the next block
  std::vector<NodeId> pipeline_;
  bool is_connecting_ = false;  ///< `pipeline_` is not set up yet
  bool is_recovering_ = false;  ///< `pipeline_` has lost a DataNode, and is not set up again yet
  bool is_closed_ = false;
  bool has_ended_ = false;  ///< close() has returned, or the stream has failed
  Callback on_unblocked_;

  Timer timeout_timer_{world_.get_clock()};  ///< set while a DataNode of `pipeline_` is unreachable
  Seconds outage_start_;
  Bytes unacknowledged_;  ///< appended since `outage_start_`
  bool is_buffer_full_ = false;

  Timer update_timer_{world_.get_clock()};
  Hosts::Subscription subscription_;
};

}  // namespace faultline
