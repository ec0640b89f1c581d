#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/core/diagnostic.hpp"
#include "sim/scenario/release.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::trino {

enum class RetryPolicy : std::uint8_t { none, query, task };
enum class ExchangeManager : std::uint8_t { filesystem, hdfs };

/// The timeouts of one kind of HTTP request.
struct RequestPolicy {
  Seconds error_duration;
  Seconds request_timeout;
  Seconds connect_timeout;
  bool uses_http2;
};

struct Config {
  Release release;
  RetryPolicy retry_policy{};
  int query_retries = 0;
  int task_retries = 0;
  Seconds initial_delay;
  Seconds max_delay;
  double delay_factor = 0;

  std::optional<Seconds> task_error_duration;
  Seconds exchange_error_duration;
  Seconds request_timeout;
  Seconds connect_timeout;
  Seconds exchange_request_timeout;
  Seconds exchange_connect_timeout;
  bool uses_http2 = false;

  Seconds poll_timeout;
  Seconds ping_interval;
  Fraction ping_threshold = 0;
  Seconds warm_up;
  Seconds no_node_period;
  Seconds worker_wait;

  Bytes deduplication_buffer;
  std::optional<ExchangeManager> exchange_manager;
  Bytes s3_part_size;
  Bytes hdfs_block_size;
  std::optional<int> max_drivers;

  std::optional<int> max_splits;
  Bytes standard_split;
  Bytes task_target;
  int waiting_tasks = 0;
  Bytes task_memory;
  double memory_growth = 0;
  bool crash_grows_memory = false;
  Fraction memory_quantile = 0;
  std::optional<Bytes> heap;
  std::string headroom;  ///< a size, or a percentage of the heap

  Seconds planning_overhead;
  Seconds deploy_overhead;
  Seconds task_overhead;
  Seconds copy_time;
  std::optional<std::string> ignored_value;

  /// Of the coordinator's requests to tasks.
  RequestPolicy get_task_policy() const;
  /// Of requests for a task's output.
  RequestPolicy get_exchange_policy() const;
  /// Whether the coordinator polls each worker's state, instead of averaging failed pings.
  bool polls_nodes() const { return !release.is_before("477"); }
  /// Whether queries get free memory in turn, instead of in the order of their requests.
  bool rotates_queries() const { return !release.is_before("461"); }
  /// Whether a last attempt that follows a worker's loss reserves a whole worker.
  bool maximizes_last_attempt() const { return !release.is_before("455"); }

  int count_drivers(const Machine& node) const;
  /// The memory that tasks can reserve on one worker.
  Bytes get_memory_pool(const Machine& node) const;
  /// The number of workload scan tasks (splits) in one Trino task.
  int count_task_splits() const;
};

const Table<Config>& get_config_table();
std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario);

}  // namespace faultline::trino
