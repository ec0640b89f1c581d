#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/hadoop/mapreduce/job_config.hpp"
#include "sim/core/diagnostic.hpp"
#include "sim/scenario/release.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::yarn {

/// The service that runs on the host `master`.
enum class MasterHostRole : std::uint8_t { application_masters, resource_manager };

enum class ResourceCalculator : std::uint8_t { memory, dominant };

/// See get_config_table() for each member's key and meaning.
struct Config : mapreduce::JobConfig {
  Release release;
  MasterHostRole master_role{};
  std::optional<int> node_memory;
  std::optional<int> node_vcores;
  int container_memory = 0;
  int min_allocation = 0;
  ResourceCalculator calculator{};
  Fraction masters_share = 0;
  bool schedules_asynchronously = false;
  Seconds node_heartbeat;
  Seconds master_heartbeat;
  Fraction reduce_ramp_up = 0;
  Fraction reduce_preemption_limit = 0;
  Seconds preemption_delay;
  int unconditional_preemption_delay = 0;  ///< seconds; negative: never

  Seconds node_expiry;
  Seconds timeout_check;
  bool blacklisting = false;

  Seconds node_connect_wait;
  Seconds node_connect_interval;
  Seconds node_command_timeout;
  int launcher_threads = 0;
  Seconds ipc_connect_timeout;
  Seconds rpc_timeout;

  int min_speculations = 0;
  Fraction speculated_share_of_all = 0;
  Fraction speculated_share_of_running = 0;
  Seconds retry_after_no_speculation;
  Seconds retry_after_speculation;

  Seconds master_expiry;
  int job_master_attempts = 0;
  int cluster_master_attempts = 0;
  bool master_recovers = false;
  bool resource_manager_recovers = false;

  Seconds master_start_overhead;
  Seconds job_commit_overhead;

  int count_node_containers(const Cluster& cluster) const;
  /// The time between a task's status reports (MRJobConfUtil.getTaskProgressReportInterval).
  Seconds get_report_interval() const { return (task_timeout.is_positive() ? task_timeout : 600_s) / 100; }
};

const Table<Config>& get_config_table();
/// Binds `settings`, and applies the keys that override others.
Config read_config(const Settings& settings);
std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario);

}  // namespace faultline::yarn
