#include "models/flink/state_transfer.hpp"

#include <algorithm>
#include <cmath>

#include "models/runtime/copy_cost.hpp"

namespace faultline::flink {
namespace {

/// state.backend.rocksdb.checkpoint.transfer.thread.num. An instance with heap state has one thread.
constexpr int rocksdb_thread_count = 4;
/// state.backend.rocksdb.compaction.level.target-file-size-base.
constexpr Bytes rocksdb_file_size = 64_MiB;
/// execution.checkpointing.data-inline-threshold: smaller state is stored in `_metadata`.
constexpr Bytes inline_threshold{20 * 1024};

}  // namespace

void StateTransferCost::add_upload(Load& load, NodeId node, Bytes state_size) const {
  add_threads(load, node, compute_copy_work(config_.copy_time, state_size) + to_work(config_.file_time),
              count_files(state_size));
}

// RocksDB opens its files directly. Heap state is deserialized object by object.
void StateTransferCost::add_restore(Load& load, NodeId node, Bytes state_size, bool is_local) const {
  const Seconds time_per_gigabyte = config_.copy_time + (config_.is_rocksdb() ? 0_s : config_.rebuild_time);
  add_threads(load, node, compute_copy_work(time_per_gigabyte, state_size),
              is_local ? 0 : count_files(state_size));
}

void StateTransferCost::add_buffers(Load& load, NodeId node, Bytes buffer_size) const {
  load.add_copy_compute(node, compute_copy_work(config_.copy_time, buffer_size));
}

double StateTransferCost::count_files(Bytes state_size) const {
  if (state_size <= inline_threshold) return 0;
  return config_.is_rocksdb() ? std::ceil(state_size / rocksdb_file_size) : 1;
}

// Each thread transfers its files in sequence. The transfer itself adds the latency of one request.
void StateTransferCost::add_threads(Load& load, NodeId node, Work work, double file_count) const {
  const int thread_count = config_.is_rocksdb() ? rocksdb_thread_count : 1;
  for (int thread = 0; thread < thread_count; ++thread) load.add_copy_compute(node, work / thread_count);
  const double further_requests = std::max(0.0, std::ceil(file_count / thread_count) - 1);
  load.set_min_duration(to_core_time(work) / thread_count + cluster_.storage.latency * further_requests);
}

}  // namespace faultline::flink
