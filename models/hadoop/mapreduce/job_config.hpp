#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sim/core/units.hpp"

namespace faultline::mapreduce {

/// v3 is MapReduce on YARN, which is a separate engine.
enum class Version : std::uint8_t { v1_2_1, v0_20, v3 };
/// The state that a restarted JobTracker recovers.
enum class RecoveryLevel : std::uint8_t { none, job, task, record };

/// The job and attempt settings shared by the JobTracker and YARN engines. Each engine's get_config_table()
/// documents the keys.
struct JobConfig {
  Version version = Version::v3;
  Fraction slow_start = 0;
  Seconds task_timeout;
  int tracker_failures = 0;
  int ignore_blacklist_percent = 0;  ///< v3

  int map_attempts = 0;
  int reduce_attempts = 0;
  int map_failures_percent = 0;
  int reduce_failures_percent = 0;
  bool map_speculation = false;
  bool reduce_speculation = false;
  int attempts_before_skipping = 0;
  int map_skip_limit = 0;
  int reduce_skip_limit = 0;
  int records_in_flight = 0;

  int parallel_copies = 0;
  Seconds connect_timeout;
  Seconds read_timeout;
  int max_fetch_failures = 0;
  bool notify_read_errors = false;
  /// A host that lacks a map output answers with an error status. Otherwise the error is a read error.
  bool rejects_missing_output = false;
  int max_host_failures = 0;  ///< v3
  Seconds max_backoff = Seconds::make_unlimited();
  int fetch_reports = 3;
  Fraction fetch_reports_share = 0.5;

  std::optional<std::string> health_script;
  Seconds health_interval;
  std::string report_address;

  std::optional<RecoveryLevel> recovery_level;
  std::optional<bool> restart_recover;
  Seconds save_interval;

  Seconds launch_overhead;
  Seconds setup_overhead;
  Seconds commit_overhead;
  Seconds copy_time;  ///< per GB
  Seconds copier_sleep;
  Seconds log_overhead;

  bool is_yarn() const { return version == Version::v3; }
  RecoveryLevel get_recovery() const {
    if (recovery_level) return *recovery_level;
    if (!restart_recover.value_or(false)) return RecoveryLevel::none;
    return version == Version::v0_20 ? RecoveryLevel::task : RecoveryLevel::job;
  }
  /// Whether the port is fixed, so that a restarted worker keeps its name.
  bool has_fixed_port() const { return !report_address.ends_with(":0"); }
};

}  // namespace faultline::mapreduce
