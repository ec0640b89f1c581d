#include "models/spark/config.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "models/runtime/config_check.hpp"
#include "models/runtime/config_keys.hpp"
#include "models/runtime/copy_cost.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"

namespace faultline::spark {
namespace {

/// Spark 4.1 removed the names that contain "blacklist".
Parameter add_blacklist_name(Parameter parameter, std::string_view name) {
  parameter.aliases.push_back(name);
  parameter.release_names.push_back({name, {.before = "4.1"}});
  return parameter;
}

}  // namespace

const Table<Config>& get_config_table() {
  using C = Config;
  // Spark uses the same size syntax as Flink.
  // clang-format off
  static const Table<Config> table{Dialect::flink,
      {.name = "spark-defaults.conf", .syntax = ConfigSyntax::spark_properties}, {
    {&C::release, {.key = "spark.version", .fallback = "4.2",
      .help = "Faultline only: the Spark release whose defaults, key names and rules apply.",
      .min = "3.5", .max = "4.2", .support = SupportLevel::simulator_only, .selects_release = true}},
    {&C::master, {.key = "spark.master",
      .help = "With spark://HOST, the standalone master also monitors hosts and reports their loss to "
              "the driver. With other cluster managers, only the driver detects it.",
      .text_use = TextUse::cluster_manager}},
    {&C::worker_timeout, {.key = "spark.worker.timeout", .fallback = "60",
      .help = "The standalone master's heartbeat timeout for a host, and its check interval.",
      .bare_unit = "s", .positive = true, .role = TuningRole::detection_timeout,
      .native = {.is_bare = true}}},
    {&C::executor_cores, {.key = "spark.executor.cores",
      .help = "Cores per executor. A node runs as many executors as fit. Unset: all its cores.",
      .min = "1"}},
    {&C::task_cpus, {.key = "spark.task.cpus", .fallback = "1",
      .help = "Cores reserved per task.",
      .min = "1"}},
    {&C::heartbeat_interval, make_positive_milliseconds_key("spark.executor.heartbeatInterval", "10s",
      "Time between an executor's heartbeats.")},
    {&C::heartbeat_max_failures, {.key = "spark.executor.heartbeat.maxFailures", .fallback = "60",
      .help = "Consecutive heartbeats that a frozen driver leaves unanswered before an executor exits.",
      .min = "1"}},
    {&C::network_timeout, {.key = "spark.network.timeout", .fallback = "120s",
      .help = "The driver's heartbeat timeout for an executor, and a fetch's connection timeout.",
      .bare_unit = "s", .positive = true, .role = TuningRole::detection_timeout,
      .is_tuned_by_default = true, .native = {.step = "1s"}}},
    {&C::expiry_check_interval, {.key = "spark.network.timeoutInterval", .fallback = "60s",
      .help = "Time between the driver's executor expiry checks. At most spark.network.timeout.",
      .bare_unit = "ms", .positive = true,
      .native = {.upper_bound = {.key = "spark.network.timeout", .clamps = true}}}},
    {&C::task_max_failures, {.key = "spark.task.maxFailures", .fallback = "4",
      .help = "Failures of one task in one stage attempt that abort the job. An executor crash or "
              "timeout counts; a fetch failure does not.",
      .min = "1", .max = "100000", .role = TuningRole::retry_limit}},
    {&C::stage_max_consecutive_attempts, make_attempt_limit_key("spark.stage.maxConsecutiveAttempts", "4",
      "Consecutive stage attempts ended by fetch failures that abort the job.")},
    {&C::stage_max_attempts, make_attempt_limit_key("spark.stage.maxAttempts", "unlimited",
      "Maximum total attempts of a stage, if not below spark.stage.maxConsecutiveAttempts.")},
    {&C::stage_kinds, {.key = "spark.stage.kinds", .fallback = "determinate",
      .help = "Faultline only: a property of the job's code. An indeterminate stage and its successors "
              "rerun entirely; a barrier stage's tasks start and fail together.",
      .choices = {"determinate", "indeterminate", "barrier"},
      .member_choices = {"determinate", "indeterminate", "barrier"},
      .support = SupportLevel::simulator_only}},
    {&C::shuffle_service, {.key = "spark.shuffle.service.enabled", .fallback = "false",
      .help = "A service on each host serves shuffle files: they survive executor loss, not host loss.",
      .native = {.required_settings = {{.test = ValueTest::equal, .operand = "true",
        .comment = "The external shuffle service must run on every node."}}}}},
    {&C::fetch_retries, {.key = "spark.shuffle.io.maxRetries", .fallback = "3",
      .help = "Maximum retries of a failed fetch.",
      .max = "10000", .role = TuningRole::retry_limit}},
    {&C::fetch_retry_wait, {.key = "spark.shuffle.io.retryWait", .fallback = "5s",
      .help = "Delay before each fetch retry. For 95% of it, a failed connection is not attempted again.",
      .bare_unit = "s", .native = {.step = "1s"}}},
    {&C::connection_timeout, {.key = "spark.shuffle.io.connectionTimeout",
      .help = "Response timeout of a fetch. Unset: spark.network.timeout.",
      .bare_unit = "s", .positive = true, .role = TuningRole::detection_timeout, .native = {.step = "1s"}}},
    {&C::connection_creation_timeout, {.key = "spark.shuffle.io.connectionCreationTimeout",
      .help = "Timeout for opening a connection for a fetch. Unset: spark.shuffle.io.connectionTimeout.",
      .bare_unit = "s", .positive = true, .role = TuningRole::detection_timeout, .native = {.step = "1s"}}},
    {&C::unregister_host, {.key = "spark.files.fetchFailure.unRegisterOutputOnHost", .fallback = "false",
      .help = "With the shuffle service or a decommissioned host, a fetch failure unregisters the "
              "whole host's output, not one executor's."}},
    {&C::locality_wait, {.key = "spark.locality.wait", .fallback = "3s",
      .help = "Time that tasks wait for a node-local slot, and again for a rack-local one.",
      .bare_unit = "ms", .overhead = true}},
    {&C::reduce_locality, {.key = "spark.shuffle.reduceLocality.enabled", .fallback = "true",
      .help = "Tasks prefer the hosts of executors that hold 20% of their shuffle input."}},
    {&C::revive_interval, make_positive_milliseconds_key("spark.scheduler.revive.interval", "1s",
      "Time between offers of idle cores to tasks waiting for locality.")},
    {&C::speculation, {.key = "spark.speculation", .fallback = "false",
      .help = "Runs a speculative copy of a slow task on another host."}},
    {&C::speculation_interval, make_positive_milliseconds_key("spark.speculation.interval", "100ms",
      "Time between checks for slow tasks.")},
    {&C::speculation_multiplier, {.key = "spark.speculation.multiplier", .fallback = "3",
      .help = "A task is slow after this multiple of the median duration of finished tasks.",
      .earlier_defaults = {{"4.0", "1.5"}}}},
    {&C::speculation_quantile, {.key = "spark.speculation.quantile", .fallback = "0.9",
      .help = "Fraction of a stage's tasks that must finish before speculation starts.",
      .max = "1", .earlier_defaults = {{"4.0", "0.75"}}}},
    {&C::speculation_min_runtime, make_milliseconds_key("spark.speculation.minTaskRuntime", "100ms",
      "Minimum runtime before a task counts as slow.")},
    {&C::speculation_efficiency, {.key = "spark.speculation.efficiency.enabled", .fallback = "true",
      .help = "A slow task gets a speculative copy only if it also reads its records slowly."}},
    {&C::process_rate_multiplier, {.key = "spark.speculation.efficiency.processRateMultiplier",
      .fallback = "0.75",
      .help = "A task reads slowly below this fraction of the finished tasks' rate.",
      .max = "1", .positive = true}},
    {&C::long_run_factor, {.key = "spark.speculation.efficiency.longRunTaskFactor", .fallback = "2",
      .help = "After this multiple of the speculation threshold, a task gets a copy at any rate."}},
    {&C::exclusion, add_blacklist_name({.key = "spark.excludeOnFailure.enabled", .fallback = "false",
      .help = "Excludes executors and nodes on which tasks have failed."},
      "spark.blacklist.enabled")},
    {&C::application_exclusion, {.key = "spark.excludeOnFailure.application.enabled",
      .help = "Enables exclusions for the application. Unset: spark.excludeOnFailure.enabled.",
      .releases = {.since = "4.0"}}},
    {&C::stage_exclusion, {.key = "spark.excludeOnFailure.taskAndStage.enabled",
      .help = "Enables exclusions for a task or a stage attempt. Unset: spark.excludeOnFailure.enabled.",
      .releases = {.since = "4.0"}}},
    {&C::task_attempts_per_executor, add_blacklist_name(make_exclusion_threshold_key(
      "spark.excludeOnFailure.task.maxTaskAttemptsPerExecutor", "1",
      "Failures of a task that exclude an executor for that task."),
      "spark.blacklist.task.maxTaskAttemptsPerExecutor")},
    {&C::task_attempts_per_node, add_blacklist_name(make_exclusion_threshold_key(
      "spark.excludeOnFailure.task.maxTaskAttemptsPerNode", "2",
      "Failures of a task that exclude a node for that task."),
      "spark.blacklist.task.maxTaskAttemptsPerNode")},
    {&C::stage_failed_tasks_per_executor, add_blacklist_name(make_exclusion_threshold_key(
      "spark.excludeOnFailure.stage.maxFailedTasksPerExecutor", "2",
      "Distinct failed tasks that exclude an executor for a stage attempt."),
      "spark.blacklist.stage.maxFailedTasksPerExecutor")},
    {&C::stage_failed_executors_per_node, add_blacklist_name(make_exclusion_threshold_key(
      "spark.excludeOnFailure.stage.maxFailedExecutorsPerNode", "2",
      "Excluded executors that exclude their node for a stage attempt."),
      "spark.blacklist.stage.maxFailedExecutorsPerNode")},
    {&C::application_failed_tasks_per_executor, add_blacklist_name(make_exclusion_threshold_key(
      "spark.excludeOnFailure.application.maxFailedTasksPerExecutor", "2",
      "Distinct failed tasks, in successful stages, that exclude an executor."),
      "spark.blacklist.application.maxFailedTasksPerExecutor")},
    {&C::application_failed_executors_per_node, add_blacklist_name(make_exclusion_threshold_key(
      "spark.excludeOnFailure.application.maxFailedExecutorsPerNode", "2",
      "Excluded executors that exclude their node for the application."),
      "spark.blacklist.application.maxFailedExecutorsPerNode")},
    {&C::exclude_on_fetch_failure, add_blacklist_name({
      .key = "spark.excludeOnFailure.application.fetchFailure.enabled", .fallback = "false",
      .help = "A fetch failure excludes the block's executor, or its node with the shuffle service."},
      "spark.blacklist.application.fetchFailure.enabled")},
    {&C::exclusion_timeout, add_blacklist_name(make_positive_milliseconds_key(
      "spark.excludeOnFailure.timeout", "1h",
      "Duration of an exclusion, and time for which a failure counts towards one."),
      "spark.blacklist.timeout")},
    {&C::unschedulable_timeout, add_blacklist_name({
      .key = "spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout", .fallback = "120s",
      .help = "Time that a task excluded from all executors waits for a new one before the job aborts.",
      .bare_unit = "s", .native = {.step = "1s"}},
      "spark.scheduler.blacklist.unschedulableTaskSetTimeout")},
    {&C::decommission, {.key = "spark.decommission.enabled", .fallback = "false",
      .help = "On a preemption notice, executors accept no new tasks and exit when idle."}},
    {&C::storage_decommission, {.key = "spark.storage.decommission.enabled", .fallback = "false",
      .help = "A decommissioning executor migrates its blocks before it exits."}},
    {&C::migrate_shuffle_blocks, {.key = "spark.storage.decommission.shuffleBlocks.enabled",
      .fallback = "true",
      .help = "Block migration includes shuffle files."}},
    {&C::migration_threads, {.key = "spark.storage.decommission.shuffleBlocks.maxThreads", .fallback = "8",
      .help = "Peers to which one executor migrates files concurrently, one file at a time to each.",
      .min = "1", .max = "1000"}},
    {&C::migration_interval, make_positive_milliseconds_key(
      "spark.storage.decommission.replicationReattemptInterval", "30s",
      "Time between listings of the files to migrate. The executor exits after a listing that finds none.")},
    {&C::fallback_storage, {.key = "spark.storage.decommission.fallbackStorage.path",
      .help = "If set, files migrate to the cluster's storage when no executor can accept them.",
      .text_use = TextUse::presence, .native = {.suffix = "/"}}},
    {&C::ignore_decommission_fetch_failure, {.key = "spark.stage.ignoreDecommissionFetchFailure",
      .fallback = "true",
      .help = "A fetch failure from an executor that the driver records as decommissioned does not count as "
              "a stage attempt.",
      .earlier_defaults = {{"4.0", "false"}}}},
    {&C::retained_decommissioned_count, {.key = "spark.scheduler.maxRetainedRemovedDecommissionExecutors",
      .fallback = "0",
      .help = "Removed executors that the driver still records as decommissioned."}},
    {&C::task_overhead, make_overhead_key("spark.task.overhead", "0.18s",
      "Faultline only: mean overhead per task, uniform from 0 to twice this.")},
    {&C::stage_overhead, make_overhead_key("spark.stage.overhead", "0.25s",
      "Faultline only: an executor's time to load a stage attempt.")},
    {&C::copy_time, make_copy_overhead_key("spark.shuffle.copy.overhead",
      "Faultline only: CPU time to write 1 GB of map output or read it back.")},
    make_ignored_key<Config>("spark.driver.bindAddress"),
    make_ignored_key<Config>("spark.driver.host"),
    make_ignored_key<Config>("spark.eventLog.compress"),
    make_ignored_key<Config>("spark.eventLog.dir"),
    make_ignored_key<Config>("spark.eventLog.enabled"),
    make_ignored_key<Config>("spark.eventLog.rolling.enabled"),
    make_ignored_key<Config>("spark.executor.extraClassPath"),
    make_ignored_key<Config>("spark.executor.extraJavaOptions"),
    make_ignored_key<Config>("spark.executor.memory"),
    make_ignored_key<Config>("spark.master.rest.enabled"),
    make_ignored_key<Config>("spark.ui.enabled"),
  }};
  // clang-format on
  return table;
}

StageKind Config::get_stage_kind(const Stage& stage) const {
  const auto found = stage_kinds.by_name.find(stage.name);
  return static_cast<StageKind>(found == stage_kinds.by_name.end() ? stage_kinds.default_choice
                                                                   : found->second);
}

namespace {

void check_stage_kinds(const Config& config, const Scenario& scenario) {
  const Cluster& cluster = scenario.cluster;
  const double slots_per_node =
      config.count_node_executors(cluster.node) * config.count_executor_slots(cluster.node);
  std::set<std::string_view> names;
  for (const Job& job : scenario.workload.jobs) {
    const double slots =
        slots_per_node * std::min(cluster.get_node_count(), job.nodes.value_or(unlimited_count));
    for (const Stage& stage : job.stages) {
      names.insert(stage.name);
      if (config.get_stage_kind(stage) == StageKind::barrier && stage.tasks > slots) {
        throw InputError{
            std::format("spark.stage.kinds makes {} a barrier stage, which needs {} concurrent tasks, "
                        "but there are {:.0f} slots",
                        quote_text(stage.name), stage.tasks, slots),
            {"spark.stage.kinds"}};
      }
    }
  }
  for (const auto& [name, kind] : config.stage_kinds.by_name)
    require_stage("spark.stage.kinds", name, std::vector{std::from_range, names});
}

// Spark itself rejects these settings at startup.
void check_limits(const Config& config, const Machine& node) {
  if (config.get_executor_cores(node) > node.cores)
    throw InputError{std::format("spark.executor.cores is {}, but a node has {} cores",
                                 config.get_executor_cores(node), node.cores),
                     {"spark.executor.cores"}};
  if (config.count_executor_slots(node) == 0) {
    throw InputError{std::format("spark.task.cpus is {}, but an executor has {} cores", config.task_cpus,
                                 config.get_executor_cores(node)),
                     {"spark.task.cpus"}};
  }
  require_less({"spark.executor.heartbeatInterval", config.heartbeat_interval},
               {"spark.network.timeout", config.network_timeout});
  if (config.has_application_exclusion() && config.task_attempts_per_node >= config.task_max_failures) {
    throw InputError{
        "spark.excludeOnFailure.task.maxTaskAttemptsPerNode must be less than spark.task.maxFailures, or one "
        "faulty node could fail the job",
        {"spark.excludeOnFailure.task.maxTaskAttemptsPerNode", "spark.task.maxFailures"}};
  }
}

}  // namespace

std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario) {
  const Config config = get_config_table().bind(settings);
  check_limits(config, scenario.cluster.node);
  check_stage_kinds(config, scenario);
  return diagnose_unused_keys(
      get_config_table().parameters(), settings,
      {{!config.is_standalone(), {"spark.worker."}, "spark.master is not a standalone master"},
       {!config.speculation, {"spark.speculation."}, "spark.speculation is false"},
       {!config.speculation_efficiency,
        {"spark.speculation.efficiency."},
        "spark.speculation.efficiency.enabled is false",
        "spark.speculation.efficiency.enabled"},
       {!config.has_exclusion(),
        {"spark.scheduler.excludeOnFailure."},
        "spark.excludeOnFailure.enabled is false"},
       {!config.has_stage_exclusion(),
        {"spark.excludeOnFailure.task.", "spark.excludeOnFailure.stage."},
        config.stage_exclusion ? "spark.excludeOnFailure.taskAndStage.enabled is false"
                               : "spark.excludeOnFailure.enabled is false"},
       {!config.has_application_exclusion(),
        {"spark.excludeOnFailure.application.", "spark.excludeOnFailure.timeout"},
        config.application_exclusion ? "spark.excludeOnFailure.application.enabled is false"
                                     : "spark.excludeOnFailure.enabled is false",
        "spark.excludeOnFailure.application.enabled"},
       {!config.decommission,
        {"spark.storage.decommission.", "spark.stage.ignoreDecommission", "spark.scheduler.maxRetained"},
        "spark.decommission.enabled is false"},
       {!config.storage_decommission,
        {"spark.storage.decommission."},
        "spark.storage.decommission.enabled is false",
        "spark.storage.decommission.enabled"},
       {!config.decommission && !config.shuffle_service,
        {"spark.files.fetchFailure."},
        "spark.shuffle.service.enabled is false"}});
}

}  // namespace faultline::spark
