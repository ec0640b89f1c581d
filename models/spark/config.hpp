#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/core/diagnostic.hpp"
#include "sim/scenario/release.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::spark {

/// Determines what must be recomputed when part of a stage runs again.
enum class StageKind : std::uint8_t { determinate, indeterminate, barrier };

struct Config {
  Release release;
  std::optional<std::string> master;
  Seconds worker_timeout;
  std::optional<int> executor_cores;
  int task_cpus = 0;

  Seconds heartbeat_interval;
  int heartbeat_max_failures = 0;
  Seconds network_timeout;
  Seconds expiry_check_interval;

  int task_max_failures = 0;
  int stage_max_consecutive_attempts = 0;
  int stage_max_attempts = 0;
  ChoiceByName stage_kinds;

  bool shuffle_service = false;
  int fetch_retries = 0;
  Seconds fetch_retry_wait;
  std::optional<Seconds> connection_timeout;
  std::optional<Seconds> connection_creation_timeout;
  bool unregister_host = false;

  Seconds locality_wait;
  bool reduce_locality = false;
  Seconds revive_interval;

  bool speculation = false;
  Seconds speculation_interval;
  double speculation_multiplier = 0;
  Fraction speculation_quantile = 0;
  Seconds speculation_min_runtime;
  bool speculation_efficiency = false;
  double process_rate_multiplier = 0;
  double long_run_factor = 0;

  bool exclusion = false;
  std::optional<bool> application_exclusion;
  std::optional<bool> stage_exclusion;
  int task_attempts_per_executor = 0;
  int task_attempts_per_node = 0;
  int stage_failed_tasks_per_executor = 0;
  int stage_failed_executors_per_node = 0;
  int application_failed_tasks_per_executor = 0;
  int application_failed_executors_per_node = 0;
  bool exclude_on_fetch_failure = false;
  Seconds exclusion_timeout;
  Seconds unschedulable_timeout;

  bool decommission = false;
  bool storage_decommission = false;
  bool migrate_shuffle_blocks = false;
  int migration_threads = 0;
  Seconds migration_interval;
  std::optional<std::string> fallback_storage;
  bool ignore_decommission_fetch_failure = false;
  int retained_decommissioned_count = 0;

  Seconds task_overhead;
  Seconds stage_overhead;
  Seconds copy_time;  ///< per GB
  std::optional<std::string> ignored_value;

  bool is_standalone() const { return master && master->starts_with("spark://"); }
  Seconds get_connection_timeout() const { return connection_timeout.value_or(network_timeout); }
  bool has_application_exclusion() const { return application_exclusion.value_or(exclusion); }
  bool has_stage_exclusion() const { return stage_exclusion.value_or(exclusion); }
  bool has_exclusion() const { return has_application_exclusion() || has_stage_exclusion(); }
  int get_executor_cores(const Machine& node) const { return executor_cores.value_or(node.cores); }
  int count_node_executors(const Machine& node) const { return node.cores / get_executor_cores(node); }
  int count_executor_slots(const Machine& node) const { return get_executor_cores(node) / task_cpus; }
  StageKind get_stage_kind(const Stage& stage) const;
};

const Table<Config>& get_config_table();
std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario);

}  // namespace faultline::spark
