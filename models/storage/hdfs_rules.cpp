#include "models/storage/hdfs_rules.hpp"

#include <algorithm>
#include <utility>

namespace faultline {
namespace {

constexpr Seconds write_timeout_extension = 5_s;
constexpr Seconds read_retry_window = 3_s;
/// Linux closes a connection whose data is unacknowledged for this long (net.ipv4.tcp_retries2).
constexpr Seconds retransmission_limit = 924.6_s;

// A sender extends its timeouts for each DataNode downstream, so the one next to the failure is first.
double count_downstream_nodes(PipelinePosition position) {
  return static_cast<double>(position.pipeline_size - position.index);
}

}  // namespace

Bytes HdfsRules::get_block_size() const {
  return storage_->block_size.value_or(is_hadoop_1() ? 64_MiB : 128_MiB);
}

Seconds HdfsRules::compute_connect_timeout(PipelinePosition position) const {
  return position.index == 0 && !is_hadoop_1() ? storage_->socket_timeout : compute_ack_timeout(position);
}

Seconds HdfsRules::compute_ack_timeout(PipelinePosition position) const {
  return storage_->socket_timeout + (is_hadoop_1() ? 3_s : 5_s) * count_downstream_nodes(position);
}

Seconds HdfsRules::compute_stream_timeout(PipelinePosition position, Bytes sent) const {
  const Seconds write_timeout =
      storage_->write_timeout.is_positive()
          ? std::min(storage_->write_timeout + write_timeout_extension * count_downstream_nodes(position),
                     retransmission_limit)
          : retransmission_limit;
  // Hadoop 1 sets a socket's buffer size. Hadoop 3 lets Linux raise it to the maximum of net.ipv4.tcp_wmem.
  const Bytes buffer_size = is_hadoop_1() ? 1_MiB / 8 : 4_MiB;
  // The client has one buffer, and each DataNode before the failed one has two.
  const Bytes capacity = buffer_size * static_cast<double>(2 * position.index + 1);
  return std::min(sent, write_queue_size) > capacity ? write_timeout : compute_ack_timeout(position);
}

bool HdfsRules::needs_replacement(std::size_t survivor_count) const {
  const int replicas = storage_->replicas;
  if (is_hadoop_1() || survivor_count == 0 || std::cmp_greater_equal(survivor_count, replicas)) return false;
  if (storage_->datanode_replacement == DatanodeReplacement::standard)
    return replicas >= 3 && std::cmp_less_equal(survivor_count, replicas / 2);
  return storage_->datanode_replacement == DatanodeReplacement::always;
}

Seconds HdfsRules::compute_read_retry_delay(int failure_count, Fraction jitter) const {
  return read_retry_window * (is_hadoop_1() ? 1 : failure_count + (failure_count + 1) * jitter);
}

}  // namespace faultline
