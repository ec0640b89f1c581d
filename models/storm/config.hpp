#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/core/diagnostic.hpp"
#include "sim/scenario/parameter.hpp"
#include "sim/scenario/release.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::storm {

/// The Kafka spout's ProcessingGuarantee.
enum class ProcessingGuarantee : std::uint8_t { at_least_once, at_most_once, none };

struct Config {
  Release release;
  std::optional<int> workers;
  std::optional<int> ackers;
  Seconds message_timeout;
  bool timeouts_enabled = true;
  std::optional<int> max_spout_pending;
  int receive_buffer = 0;
  Bytes high_watermark;
  Seconds flush_timeout;
  int tcp_retry_count = 0;

  std::optional<ProcessingGuarantee> guarantee;
  Seconds commit_period;
  int max_uncommitted = 0;
  Seconds flush_interval;

  std::string ports;
  Seconds worker_heartbeat;
  Seconds supervisor_monitor;
  Seconds supervisor_worker_timeout;
  std::optional<Seconds> topology_worker_timeout;
  Seconds shutdown_sleep;
  Seconds refresh_poll;

  Seconds nimbus_monitor;
  Seconds nimbus_task_timeout;
  Seconds task_launch;
  Seconds session_timeout;
  Seconds recovery_timeout;
  bool rebalances = false;
  bool nimbus_standby = false;

  Seconds tolerance_time;
  int tolerance_count = 0;
  Seconds resume_time;
  bool counts_bad_slots = true;

  Seconds launch_overhead;
  Seconds sync_period;
  Seconds hop_overhead;
  std::optional<std::string> ignored_value;

  int count_slots() const;
  int get_queue_size() const {
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(receive_buffer)));
  }
  /// Whether a spout is notified of failed tuples.
  bool is_tracking() const {
    return ackers != 0 &&
           guarantee.value_or(ProcessingGuarantee::at_least_once) == ProcessingGuarantee::at_least_once;
  }
  /// Whether a restarted spout rewinds to an earlier offset.
  bool can_rewind() const { return guarantee ? guarantee != ProcessingGuarantee::at_most_once : ackers != 0; }
  /// Whether Nimbus counts each report of a supervisor as a heartbeat, even if it repeats an old one.
  bool accepts_stale_heartbeats() const { return !release.is_before("2.8.5"); }
  Seconds get_worker_timeout() const {
    return std::max(supervisor_worker_timeout, topology_worker_timeout.value_or(0_s));
  }
  Seconds get_task_timeout() const {
    return std::max(nimbus_task_timeout, topology_worker_timeout.value_or(0_s));
  }
  Seconds get_launch_timeout() const { return std::max(task_launch, get_task_timeout()); }
};

const Table<Config>& get_config_table();

/// Implements EngineSchema::check_settings.
std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario);

}  // namespace faultline::storm
