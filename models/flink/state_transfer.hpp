#pragma once

#include "models/flink/config.hpp"
#include "sim/resources/load.hpp"

namespace faultline::flink {

/// The threads and storage requests with which one instance writes or restores its part of a checkpoint.
class StateTransferCost {
 public:
  StateTransferCost(const Config& config, const Cluster& cluster) : config_(config), cluster_(cluster) {}

  void add_upload(Load& load, NodeId node, Bytes state_size) const;
  void add_restore(Load& load, NodeId node, Bytes state_size, bool is_local) const;
  /// The in-flight data of an unaligned checkpoint, in either direction.
  void add_buffers(Load& load, NodeId node, Bytes buffer_size) const;
  /// The number of files that one instance's upload creates.
  double count_files(Bytes state_size) const;

 private:
  void add_threads(Load& load, NodeId node, Work work, double file_count) const;

  const Config& config_;
  const Cluster& cluster_;
};

}  // namespace faultline::flink
