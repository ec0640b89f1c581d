#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/core/diagnostic.hpp"
#include "sim/scenario/catalog.hpp"
#include "sim/scenario/release.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::flink {

enum class Guarantee : std::uint8_t { exactly_once, at_least_once };
enum class Delivery : std::uint8_t { exactly_once, at_least_once, none };
enum class StartPosition : std::uint8_t { group_offsets, earliest, latest };
enum class StateBackend : std::uint8_t { hashmap, rocksdb, forst };
enum class RestartType : std::uint8_t { disable, fixed_delay, failure_rate, exponential_delay };
enum class Failover : std::uint8_t { region, full };
enum class SchedulerType : std::uint8_t { standard, adaptive, adaptive_batch };
enum class SchedulerMode : std::uint8_t { reactive };
enum class ScaleUp : std::uint8_t { always, if_faster };
enum class RuntimeMode : std::uint8_t { streaming, batch, automatic };
enum class ShuffleMode : std::uint8_t { blocking, pipelined };
enum class HighAvailability : std::uint8_t { none, zookeeper, kubernetes };

struct Config {
  Release release;

  // Checkpoints
  std::optional<Seconds> interval;
  Seconds min_pause;
  Seconds checkpoint_timeout;
  int max_concurrent = 0;
  int tolerable_failures = 0;
  Guarantee guarantee{};
  bool incremental = false;
  StateBackend backend{};
  Seconds sync_pause;
  Seconds copy_time;     ///< per GB
  Seconds rebuild_time;  ///< per GB
  Seconds file_time;
  Seconds request_overhead;
  std::optional<int> io_threads;
  std::optional<Seconds> backlog_interval;
  bool unaligned = false;
  Seconds aligned_timeout;
  Seconds barrier_spread;
  bool local_recovery = false;
  std::optional<bool> local_backup;
  bool replay = false;

  // Stream connectors
  StartPosition start_position{};
  std::optional<Delivery> delivery;
  Seconds commit_time;
  Seconds transaction_timeout;
  Seconds flush_interval;
  Seconds delivery_timeout;

  // Network buffers
  Bytes segment_size;
  int buffers_per_channel = 0;
  int floating_buffers = 0;
  int max_buffers_per_channel = 0;
  bool debloat = false;
  Seconds debloat_target;

  // Detection
  Seconds heartbeat_interval;
  Seconds heartbeat_timeout;
  int rpc_failure_threshold = 0;
  Seconds ask_timeout;
  Seconds connect_timeout;

  // Restarts
  std::optional<RestartType> restart_type;
  int fixed_attempts = 0;
  Seconds fixed_delay;
  int rate_failures = 0;
  Seconds rate_interval;
  Seconds rate_delay;
  Seconds initial_backoff;
  double backoff_multiplier = 0;
  Seconds max_backoff;
  Fraction jitter = 0;
  Seconds reset_threshold;
  int attempts_before_reset = 0;
  Failover failover{};

  // High availability
  HighAvailability high_availability{};
  int job_managers = 0;
  Seconds session_timeout;
  bool tolerates_suspension = false;
  Seconds lease_duration;
  Seconds renew_deadline;

  // Batch mode
  RuntimeMode runtime_mode{};
  ShuffleMode shuffle_mode{};
  bool batch_job_recovery = false;
  Seconds shuffle_copy_time;  ///< per GB

  // Scheduling
  std::optional<int> slots;
  SchedulerType scheduler{};
  std::optional<SchedulerMode> scheduler_mode;
  Seconds slot_request_timeout;
  std::optional<Seconds> standalone_start_up;
  std::optional<Seconds> resource_wait;
  std::optional<Seconds> stabilization;
  Seconds cooldown;
  Seconds rescale_stabilization;
  int rescale_checkpoint_failures = 0;
  std::optional<Seconds> rescale_max_delay;
  bool rescale_triggers_checkpoint = false;
  ScaleUp scale_up{};
  Seconds startup_overhead;
  Seconds deploy_overhead;

  /// Receives the values of ignored keys, which only produce a warning.
  std::optional<std::string> ignored_value;

  // Effective values of unset keys, which depend on other keys.
  bool has_checkpoints() const { return interval && !interval->is_unlimited(); }
  bool is_rocksdb() const { return backend == StateBackend::rocksdb; }
  bool is_incremental() const { return incremental && is_rocksdb(); }
  bool is_unaligned() const { return unaligned && guarantee == Guarantee::exactly_once; }
  bool has_local_backup() const { return local_backup.value_or(local_recovery); }
  std::optional<Sink> get_sink() const {
    if (!delivery) return std::nullopt;
    if (delivery == Delivery::exactly_once) return Sink::transactional;
    return delivery == Delivery::at_least_once ? Sink::flushing : Sink::buffered;
  }
  bool is_batch() const { return runtime_mode == RuntimeMode::batch; }
  bool has_blocking_exchanges() const { return is_batch() && shuffle_mode == ShuffleMode::blocking; }
  bool is_adaptive() const { return scheduler == SchedulerType::adaptive || scheduler_mode; }
  RestartType get_restart_type() const {
    return restart_type.value_or(interval ? RestartType::exponential_delay : RestartType::disable);
  }
  /// The time for which a new ResourceManager keeps the requests that it cannot fulfill.
  Seconds get_start_up_period() const {
    return standalone_start_up == 0_s ? Seconds::make_unlimited()
                                      : standalone_start_up.value_or(slot_request_timeout);
  }
  /// The duration of one small request from the JobManager to the checkpoint storage.
  Seconds get_request_time(const Cluster& cluster) const {
    return cluster.storage.latency + request_overhead;
  }
  /// The JobManager writes `_metadata`, and under high availability then a pointer to it.
  Seconds get_finalization_time(const Cluster& cluster) const {
    return get_request_time(cluster) * (high_availability == HighAvailability::none ? 1 : 2);
  }
  Seconds get_resource_wait_timeout() const {
    return resource_wait.value_or(scheduler_mode ? Seconds::make_unlimited() : 300_s);
  }
  Seconds get_stabilization_timeout() const { return stabilization.value_or(scheduler_mode ? 0_s : 10_s); }
  Seconds get_rescale_delay() const {
    return rescale_max_delay.value_or(has_checkpoints() ? *interval * (rescale_checkpoint_failures + 1.0)
                                                        : 0_s);
  }
};

const Table<Config>& get_config_table();
/// Resolves the runtime mode, and clears the settings that batch mode overrides.
Config read_config(const Settings& settings, const Workload& workload);

/// Throws InputError where Flink would refuse to start. Returns a diagnostic for each key with no effect.
std::vector<Diagnostic> check_settings(const Settings& settings, const Scenario& scenario);
/// A recommended configuration for the scenario's workload and fault rate.
StrategyText make_default_strategy(const Scenario& scenario);

}  // namespace faultline::flink
