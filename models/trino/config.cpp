#include "models/trino/config.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <string_view>

#include "models/runtime/config_check.hpp"
#include "models/runtime/config_keys.hpp"
#include "models/runtime/copy_cost.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::trino {
namespace {

constexpr std::string_view headroom_key = "memory.heap-headroom-per-node";
constexpr std::string_view waiting_tasks_key = "max-tasks-waiting-for-node-per-query";
constexpr std::string_view crash_memory_key =
    "fault-tolerant-execution-memory-requirement-increase-on-worker-crash-enabled";

[[noreturn]] void reject_headroom(std::string_view requirement) {
  throw InputError{std::format("{} {}", headroom_key, requirement), {std::string{headroom_key}}};
}

/// Converts `text`, a size or a percentage of `heap`. Throws InputError.
Bytes parse_headroom(std::string_view text, Bytes heap) {
  text = trim_text(text);
  if (text.ends_with('%')) {
    const double percentage = parse_number(trim_text(text.substr(0, text.size() - 1))).value_or(0);
    if (percentage <= 0 || percentage >= 100) reject_headroom("must be above 0% and below 100%");
    return heap * (percentage / 100);
  }
  try {
    return std::get<Bytes>(
        parse_value({.key = {}, .type = ValueType::size, .dialect = Dialect::flink}, text));
  } catch (const InputError&) {
    reject_headroom("must be a size such as 2GB, or a percentage such as 30%");
  }
}

}  // namespace

const Table<Config>& get_config_table() {
  using C = Config;
  static constexpr ReleaseRange failure_detector_releases{.before = "477"};
  static const NativeForm coordinator_form{
      .required_settings = {{.comment = "On the coordinator only: a worker does not start with this key."}}};
  static constexpr ConfigFile exchange_manager_file{.name = "exchange-manager.properties",
                                                    .syntax = ConfigSyntax::trino_properties};
  // Trino's size units are powers of 1024, as in Flink.
  // clang-format off
  static const Table<Config> table{Dialect::flink,
      {.name = "config.properties", .syntax = ConfigSyntax::trino_properties}, {
    {&C::release, {.key = "trino.version", .fallback = "484",
      .help = "Faultline only: the release whose defaults, key names and rules apply.",
      .min = "434", .max = "484", .support = SupportLevel::simulator_only, .selects_release = true}},
    {&C::retry_policy, {.key = "retry-policy", .fallback = "NONE",
      .help = "What is retried after a failure: nothing, the query or the task. TASK spools every "
              "exchange to the cluster's storage.",
      .aliases = {"retry_policy"}, .choices = {"NONE", "QUERY", "TASK"},
      .native = {.required_settings = {{.test = ValueTest::equal, .operand = "TASK",
        .comment = "TASK needs an exchange manager, in exchange-manager.properties."}}}}},
    {&C::query_retries, {.key = "query-retry-attempts", .fallback = "4",
      .help = "QUERY: maximum retries of a query.",
      .aliases = {"query_retry_attempts"}, .max = "unlimited", .role = TuningRole::retry_limit}},
    {&C::task_retries, {.key = "task-retry-attempts-per-task", .fallback = "4",
      .help = "TASK: maximum retries of one task.",
      .aliases = {"task_retry_attempts_per_task"}, .max = "126", .role = TuningRole::retry_limit}},
    {&C::initial_delay, {.key = "retry-initial-delay", .fallback = "10s",
      .help = "The initial retry delay. Under TASK the query starts no task during it.",
      .aliases = {"retry_initial_delay"}}},
    {&C::max_delay, {.key = "retry-max-delay", .fallback = "1m",
      .help = "The maximum retry delay.",
      .aliases = {"retry_max_delay"}}},
    {&C::delay_factor, {.key = "retry-delay-scale-factor", .fallback = "2",
      .help = "The factor by which each retry delay increases.",
      .aliases = {"retry_delay_scale_factor"}, .min = "1"}},
    {&C::task_error_duration, {.key = "query.remote-task.max-error-duration",
      .help = "Time for which the coordinator's requests to a task may fail before the task fails. "
              "Unset: 1 min; before release 448, 5 min unless retry-policy is TASK.",
      .role = TuningRole::detection_timeout, .is_tuned_by_default = true, .native = {.min = "1s"}}},
    {&C::exchange_error_duration, {.key = "exchange.max-error-duration", .fallback = "1m",
      .help = "Time for which requests for a task's output may fail before the reader fails.",
      .role = TuningRole::detection_timeout, .earlier_defaults = {{"448", "5m"}}, .native = {.min = "1ms"}}},
    {&C::request_timeout, {.key = "scheduler.http-client.request-timeout", .fallback = "20s",
      .help = "Timeout of the coordinator's request to a task.",
      .positive = true, .earlier_defaults = {{"439", "10s"}}, .native = coordinator_form}},
    {&C::connect_timeout, {.key = "scheduler.http-client.connect-timeout", .fallback = "5s",
      .help = "Timeout of the coordinator's new connection to a task's host.",
      .positive = true, .native = coordinator_form}},
    {&C::exchange_request_timeout, {.key = "exchange.http-client.request-timeout", .fallback = "10s",
      .help = "Timeout of a request for a task's output.",
      .positive = true}},
    {&C::exchange_connect_timeout, {.key = "exchange.http-client.connect-timeout", .fallback = "5s",
      .help = "Timeout of a new connection for a task's output.",
      .positive = true}},
    {&C::uses_http2, {.key = "internal-communication.http2.enabled", .fallback = "true",
      .help = "Requests share a connection that outlasts their timeouts, so none fails by the connect timeout.",
      .earlier_defaults = {{"463", "false"}, {"467", "true"}, {"480", "false"}}}},
    {&C::poll_timeout, {.key = "node-manager.http-client.request-timeout", .fallback = "10s",
      .help = "Timeout of the coordinator's request for a worker's state.",
      .positive = true, .releases = {.since = "477"}, .native = coordinator_form}},
    {&C::ping_interval, {.key = "failure-detector.heartbeat-interval", .fallback = "500ms",
      .help = "Time between pings of a worker.",
      .positive = true, .releases = failure_detector_releases, .native = coordinator_form}},
    {&C::ping_threshold, {.key = "failure-detector.threshold", .fallback = "0.1",
      .help = "Fraction of recent pings that may fail before a worker gets no new tasks.",
      .max = "1", .positive = true, .role = TuningRole::exclusion_threshold,
      .releases = failure_detector_releases, .native = coordinator_form}},
    {&C::warm_up, {.key = "failure-detector.warmup-interval", .fallback = "5s",
      .help = "Time for which a worker must be healthy before it gets tasks.",
      .releases = failure_detector_releases, .native = coordinator_form}},
    {&C::no_node_period, {.key = "node-scheduler.allowed-no-matching-node-period", .fallback = "10m",
      .help = "TASK: time that a task may have no matching worker before the query fails.",
      .earlier_defaults = {{"480", "2m"}}}},
    {&C::worker_wait, {.key = "query-manager.required-workers-max-wait", .fallback = "5m",
      .help = "Time that a new query waits for an active worker before it fails."}},
    {&C::deduplication_buffer, {.key = "exchange.deduplication-buffer-size", .fallback = "32MB",
      .help = "QUERY: result size that the coordinator buffers. A larger result fails the query unless "
              "there is an exchange manager."}},
    {&C::exchange_manager, {.key = "exchange-manager.name",
      .help = "The exchange manager, which spools to the cluster's storage. TASK always has one.",
      .choices = {"filesystem", "hdfs"},
      .native = {.file = exchange_manager_file,
        .required_settings = {{.comment = "Also set exchange.base-directories."}}}}},
    {&C::s3_part_size, {.key = "exchange.s3.upload.part-size", .fallback = "5MB",
      .help = "TASK, external storage: output that a task buffers per partition before it writes.",
      .positive = true, .native = {.file = exchange_manager_file, .min = "5MB", .max = "256MB"}}},
    {&C::hdfs_block_size, {.key = "exchange.hdfs.block-size", .fallback = "4MB",
      .help = "TASK, dfs storage: output that a task buffers per partition before it writes.",
      .positive = true, .native = {.file = exchange_manager_file, .min = "4MB", .max = "256MB"}}},
    {&C::max_drivers, {.key = "task.max-drivers-per-task",
      .help = "Splits that one task runs concurrently. Unset: the node's core count.",
      .aliases = {"max_drivers_per_task"}, .min = "1", .max = "unlimited"}},
    {&C::max_splits, {.key = "fault-tolerant-execution-max-task-split-count",
      .help = "TASK: if set, a source stage's workload tasks are splits, and this is the maximum per "
              "Trino task. Unset: each is a task.",
      .aliases = {"fault_tolerant_execution_max_task_split_count"}, .min = "1"}},
    {&C::standard_split, {.key = "fault-tolerant-execution-standard-split-size", .fallback = "64MB",
      .help = "The nominal size of one split.",
      .aliases = {"fault_tolerant_execution_standard_split_size"}, .positive = true,
      .native = {.min = "1MB"}}},
    {&C::task_target,
      {.key = "fault-tolerant-execution-arbitrary-distribution-compute-task-target-size-min",
      .fallback = "512MB",
      .help = "Splits are assigned to a task until their nominal sizes reach this total.",
      .positive = true,
      .native = {.required_settings = {{.test = ValueTest::above, .operand = "50GB",
        .key = "fault-tolerant-execution-arbitrary-distribution-compute-task-target-size-max"}}}}},
    {&C::waiting_tasks, {.key = waiting_tasks_key, .fallback = "50",
      .help = "TASK: maximum tasks of a query that wait for a worker at the same time.",
      .aliases = {"max-tasks-waiting-for-node-per-stage"}, .min = "1", .max = "10000",
      .earlier_defaults = {{"461", "5"}}, .release_names = {{waiting_tasks_key, {.since = "461"}}}}},
    {&C::task_memory, {.key = "fault-tolerant-execution-task-memory", .fallback = "5GB",
      .help = "TASK: a task's initial memory reservation.",
      .aliases = {"fault_tolerant_execution_task_memory"}, .positive = true}},
    {&C::memory_growth, {.key = "fault-tolerant-execution-task-memory-growth-factor", .fallback = "3",
      .help = "The factor by which a task's reservation grows when its worker is lost.",
      .aliases = {"fault_tolerant_execution_task_memory_growth_factor"}, .min = "1"}},
    {&C::crash_grows_memory, {.key = crash_memory_key, .fallback = "true",
      .help = "Treats the loss of a task's worker as a possible out-of-memory failure.",
      .aliases = {"fault-tolerant-execution.memory-requirement-increase-on-worker-crash-enabled"},
      .release_names = {{crash_memory_key, {.since = "461"}}}}},
    {&C::memory_quantile, {.key = "fault-tolerant-execution-task-memory-estimation-quantile",
      .fallback = "0.9",
      .help = "New tasks reserve this quantile of the estimated memory of their stage's ended tasks.",
      .aliases = {"fault_tolerant_execution_task_memory_estimation_quantile"}, .max = "1"}},
    {&C::heap, {.key = "trino.worker.heap",
      .help = "Faultline only, TASK: a worker's -Xmx. Unset: one initial reservation fits per core.",
      .positive = true, .support = SupportLevel::simulator_only}},
    {&C::headroom, {.key = headroom_key, .fallback = "30%",
      .help = "The part of the heap that tasks cannot reserve: a size or, from release 476, a percentage.",
      .bare_unit = "B"}},
    {&C::planning_overhead, make_overhead_key("trino.planning.overhead", "0.1s",
      "Faultline only: time to plan a query.")},
    {&C::deploy_overhead, make_overhead_key("trino.deploy.overhead", "0.6s",
      "Faultline only, NONE and QUERY: task start and stop time per attempt.")},
    {&C::task_overhead, make_overhead_key("trino.task.overhead", "0.175s",
      "Faultline only, TASK: time to start and stop each task.")},
    {&C::copy_time, make_copy_overhead_key("trino.exchange.copy.overhead",
      "Faultline only: CPU time to spool 1 GB or to read it back.")},
    make_ignored_key<Config>("coordinator"),
    make_ignored_key<Config>("discovery.uri"),
    make_ignored_key<Config>("http-server.log.enabled"),
    make_ignored_key<Config>("node-scheduler.include-coordinator"),
    make_ignored_key<Config>("node.bind-ip"),
    make_ignored_key<Config>("node.environment"),
    make_ignored_key<Config>("node.internal-address"),
    make_ignored_key<Config>("query.max-memory-per-node"),
    make_ignored_key<Config>("task.min-drivers-per-task"),
    make_ignored_key<Config>("web-ui.enabled"),
  }};
  // clang-format on
  return table;
}

RequestPolicy Config::get_task_policy() const {
  const Seconds fallback = release.is_before("448") && retry_policy != RetryPolicy::task ? 300_s : 60_s;
  return {task_error_duration.value_or(fallback), request_timeout, connect_timeout, uses_http2};
}

RequestPolicy Config::get_exchange_policy() const {
  return {exchange_error_duration, exchange_request_timeout, exchange_connect_timeout, uses_http2};
}

int Config::count_drivers(const Machine& node) const {
  return std::min(node.cores, max_drivers.value_or(node.cores));
}

Bytes Config::get_memory_pool(const Machine& node) const {
  return heap ? *heap - parse_headroom(headroom, *heap) : task_memory * node.cores;
}

int Config::count_task_splits() const {
  return static_cast<int>(std::min<double>(max_splits.value_or(1), std::ceil(task_target / standard_split)));
}

std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario) {
  const Config config = get_config_table().bind(settings);
  parse_headroom(config.headroom, {});
  if (settings.user_values.contains(headroom_key) && config.headroom.contains('%') &&
      config.release.is_before("476"))
    reject_headroom("must be a size: trino.version selects a release before 476, which takes no percentage");
  if (!config.get_memory_pool(scenario.cluster.node).is_positive())
    throw InputError{"memory.heap-headroom-per-node must be less than trino.worker.heap",
                     {"memory.heap-headroom-per-node", "trino.worker.heap"}};
  const RetryPolicy policy = config.retry_policy;
  return diagnose_unused_keys(
      get_config_table().parameters(), settings,
      {{policy == RetryPolicy::none,
        {"retry-initial", "retry-max", "retry-delay", "exchange-manager", "trino.exchange"},
        "retry-policy is NONE"},
       {policy != RetryPolicy::query, {"query-retry", "exchange.deduplication"}, "retry-policy is not QUERY"},
       {policy != RetryPolicy::task,
        {"task-retry", "fault-tolerant", "max-tasks", "node-scheduler.allowed", "memory.", "trino.worker",
         "trino.task", "exchange.s3", "exchange.hdfs"},
        "retry-policy is not TASK"},
       {policy == RetryPolicy::task,
        {"exchange.max-error", "exchange.http-client", "trino.deploy"},
        "retry-policy is TASK"},
       {config.uses_http2, {"exchange.http-client.connect"}, "internal-communication.http2.enabled is true"},
       {config.uses_http2 && config.polls_nodes(),
        {"scheduler.http-client.connect"},
        "internal-communication.http2.enabled is true"},
       {scenario.cluster.storage.kind != StorageKind::external,
        {"exchange.s3"},
        "the storage is not external"},
       {scenario.cluster.storage.kind != StorageKind::dfs, {"exchange.hdfs"}, "the storage is not dfs"},
       {!config.heap, {"memory."}, "trino.worker.heap is unset"},
       {policy == RetryPolicy::task && !config.max_splits,
        {"fault-tolerant-execution-standard", "fault-tolerant-execution-arbitrary", "task.max-drivers"},
        "fault-tolerant-execution-max-task-split-count is unset"}});
}

}  // namespace faultline::trino
