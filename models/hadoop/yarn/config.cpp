#include "models/hadoop/yarn/config.hpp"

#include <algorithm>
#include <utility>

#include "models/hadoop/mapreduce/config.hpp"
#include "models/runtime/config_check.hpp"
#include "models/runtime/config_keys.hpp"
#include "sim/core/input_error.hpp"

namespace faultline::yarn {
namespace {

constexpr ConfigFile yarn_site{.name = "yarn-site.xml", .syntax = ConfigSyntax::hadoop_xml};
constexpr ConfigFile core_site{.name = "core-site.xml", .syntax = ConfigSyntax::hadoop_xml};
/// Loaded on top of yarn-site.xml.
constexpr ConfigFile capacity_scheduler{.name = "capacity-scheduler.xml", .syntax = ConfigSyntax::hadoop_xml};
constexpr RequiredSetting maximum_allocation{
    .test = ValueTest::above,
    .operand = "8192",
    .comment = "Must not exceed yarn.scheduler.maximum-allocation-mb, which is 8192 by default."};

/// Reuses a Hadoop 1 key, under its newer name if it has one.
Parameter inherit_key(std::string_view key, std::string_view new_default = {},
                      std::string_view new_help = {}) {
  Parameter parameter = *find_parameter(mapreduce::get_config_table().parameters(), key);
  if (!parameter.aliases.empty()) std::swap(parameter.key, parameter.aliases.front());
  if (!new_default.empty()) parameter.fallback = new_default;
  if (!new_help.empty()) parameter.help = new_help;
  return parameter;
}

}  // namespace

const Table<Config>& get_config_table() {
  using C = Config;
  // clang-format off
  static const Table<Config> table(Dialect::hadoop, mapreduce::mapred_site, {
    {&C::release, {.key = "hadoop.version", .fallback = "3.5", .help = "The Hadoop release to model.",
      .min = "3.3", .max = "3.5",
      .support = SupportLevel::simulator_only, .selects_release = true}},
    {&C::master_role, {.key = "yarn.master", .fallback = "application-masters",
      .help = "What runs on the host `master`. With resource-manager, application masters run on the nodes.",
      .choices = {"application-masters|application-master", "resource-manager"},
      .support = SupportLevel::simulator_only}},
    {&C::node_memory, {.key = "yarn.nodemanager.resource.memory-mb",
      .help = "Container memory per node. If this and vcores are unset, a node runs one container per core.", .min = "1",
      .native = {.file = yarn_site}}},
    {&C::node_vcores, {.key = "yarn.nodemanager.resource.cpu-vcores",
      .help = "Maximum containers per node, if its memory is unset or the calculator counts vcores.",
      .min = "1", .max = "10000",
      .native = {.file = yarn_site}}},
    {&C::container_memory, {.key = "mapreduce.map.memory.mb", .fallback = "1024",
      .help = "The memory size of every container.", .min = "1",
      .native = {.required_settings = {maximum_allocation, {.key = "mapreduce.reduce.memory.mb"}}}}},
    {&C::min_allocation, {.key = "yarn.scheduler.minimum-allocation-mb", .fallback = "1024",
      .help = "A container's size is rounded up to a multiple of this.", .min = "1",
      .native = {.file = yarn_site, .required_settings = {maximum_allocation}}}},
    {&C::calculator, {.key = "yarn.scheduler.capacity.resource-calculator",
      .fallback = "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator",
      .help = "Whether only memory limits a node's containers, or vcores too.",
      .choices = {"org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator",
                  "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"},
      .native = {.file = capacity_scheduler}}},
    {&C::masters_share, {.key = "yarn.scheduler.capacity.maximum-am-resource-percent", .fallback = "0.1",
      .help = "Fraction of containers that application masters may use. One is always allowed.", .max = "1",
      .native = {.file = capacity_scheduler}}},
    {&C::schedules_asynchronously, {.key = "yarn.scheduler.capacity.schedule-asynchronously.enable", .fallback = "true",
      .help = "Containers are allocated as soon as they are requested or freed, not at NodeManager heartbeats.",
      .earlier_defaults = {{"3.5", "false"}},
      .native = {.file = capacity_scheduler}}},
    {&C::node_heartbeat, {.key = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", .fallback = "1000",
      .help = "Time between a NodeManager's heartbeats, at which containers are allocated unless that is asynchronous.", .bare_unit = "ms", .min = "1ms",
      .native = {.file = yarn_site, .upper_bound = {.key = "yarn.nm.liveness-monitor.expiry-interval-ms"}}}},
    {&C::master_heartbeat, {.key = "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", .fallback = "1000",
      .help = "Time between an application master's heartbeats, which request and receive containers.",
      .bare_unit = "ms", .min = "1ms",
      .native = {.max = "2147483647ms"}}},
    {&C::slow_start, inherit_key("mapred.reduce.slowstart.completed.maps")},
    {&C::reduce_ramp_up, {.key = "yarn.app.mapreduce.am.job.reduce.rampup.limit", .fallback = "0.5",
      .help = "Maximum fraction of the job's containers that reduces use while maps are pending.", .max = "1"}},
    {&C::reduce_preemption_limit, {.key = "yarn.app.mapreduce.am.job.reduce.preemption.limit", .fallback = "0.5",
      .help = "Maximum fraction of the job's containers preempted from reduces at once.", .max = "1"}},
    {&C::preemption_delay, {.key = "mapreduce.job.reducer.preempt.delay.sec", .fallback = "0",
      .help = "Wait before reduces are preempted, if no map runs and there is no headroom.", .bare_unit = "s"}},
    {&C::unconditional_preemption_delay, {.key = "mapreduce.job.reducer.unconditional-preempt.delay.sec",
      .fallback = "300", .help = "Seconds before reduces are preempted despite headroom. -1: never.", .min = "-1"}},

    {&C::node_expiry, {.key = "yarn.nm.liveness-monitor.expiry-interval-ms", .fallback = "600000",
      .help = "Heartbeat timeout after which a NodeManager is declared lost; checked every third of it.", .bare_unit = "ms", .min = "1s",
      .role = TuningRole::detection_timeout, .is_tuned_by_default = true,
      .native = {.file = yarn_site, .max = "2147483647ms"}}},
    {&C::report_address, {.key = "yarn.nodemanager.address", .fallback = "0.0.0.0:0",
      .help = "With a nonzero port, a restarted NodeManager keeps its name, so the old one is lost at once.",
      .text_use = TextUse::port,
      .native = {.file = yarn_site}}},
    {&C::task_timeout, inherit_key("mapred.task.timeout", {},
      "Time without a progress report after which the application master fails an attempt. 0: never.")},
    {&C::timeout_check, {.key = "mapreduce.task.timeout.check-interval-ms", .fallback = "30000",
      .help = "Time between checks for timed-out attempts.", .bare_unit = "ms", .min = "1ms",
      .native = {.max = "2147483647ms"}}},
    {&C::health_script, {.key = "yarn.nodemanager.health-checker.script.path",
      .help = "If set, a health script marks each node unhealthy while it is slow or flaky.",
      .text_use = TextUse::presence,
      .native = {.file = yarn_site}}},
    {&C::health_interval, {.key = "yarn.nodemanager.health-checker.interval-ms", .fallback = "600000",
      .help = "Time between runs of the health script.", .bare_unit = "ms", .positive = true,
      .native = {.file = yarn_site}}},

    {&C::node_connect_wait, {.key = "yarn.client.nodemanager-connect.max-wait-ms", .fallback = "180000",
      .help = "Divided by the retry interval: the retries of a call to start or stop a container.",
      .bare_unit = "ms", .min = "1ms",
      .native = {.file = yarn_site}}},
    {&C::node_connect_interval, {.key = "yarn.client.nodemanager-connect.retry-interval-ms", .fallback = "10000",
      .help = "Delay before a call that could not connect to a NodeManager is retried.", .bare_unit = "ms", .min = "1ms",
      .native = {.file = yarn_site}}},
    {&C::node_command_timeout, {.key = "yarn.rpc.nm-command-timeout", .fallback = "60000",
      .help = "Timeout for a NodeManager's response to a call that has connected.", .bare_unit = "ms", .min = "1ms",
      .native = {.file = yarn_site, .max = "2147483647ms"}}},
    {&C::launcher_threads, {.key = "yarn.app.mapreduce.am.containerlauncher.threadpool-initial-size", .fallback = "10",
      .help = "An application master's initial threads for starting and stopping containers.", .min = "1"}},
    {&C::ipc_connect_timeout, {.key = "ipc.client.connect.timeout", .fallback = "20000",
      .help = "Timeout of one attempt to connect to a NodeManager or an application master.", .bare_unit = "ms", .min = "1ms",
      .native = {.file = core_site, .max = "2147483647ms"}}},
    {&C::rpc_timeout, {.key = "ipc.client.rpc-timeout.ms", .fallback = "120000",
      .help = "Timeout of a task's call to its application master. A task exits after three failures. 0: none.",
      .bare_unit = "ms", .earlier_defaults = {{"3.4", "0"}},
      .native = {.file = core_site, .max = "2147483647ms"}}},

    {&C::map_attempts, inherit_key("mapred.map.max.attempts")},
    {&C::reduce_attempts, inherit_key("mapred.reduce.max.attempts")},
    {&C::map_failures_percent, inherit_key("mapred.max.map.failures.percent")},
    {&C::reduce_failures_percent, inherit_key("mapred.max.reduce.failures.percent")},
    {&C::attempts_before_skipping, inherit_key("mapred.skip.attempts.to.start.skipping")},
    {&C::map_skip_limit, inherit_key("mapred.skip.map.max.skip.records")},
    {&C::reduce_skip_limit, inherit_key("mapred.skip.reduce.max.skip.groups")},
    {&C::records_in_flight, inherit_key("hadoop.skip.records.in.flight")},
    {&C::tracker_failures, inherit_key("mapred.max.tracker.failures", "3")},
    {&C::blacklisting, {.key = "yarn.app.mapreduce.am.job.node-blacklisting.enable", .fallback = "true",
      .help = "Enables the per-job node blacklist."}},
    {&C::ignore_blacklist_percent, {.key = "yarn.app.mapreduce.am.job.node-blacklisting.ignore-threshold-node-percent",
      .fallback = "33", .help = "Percentage of nodes blacklisted at which a job ignores its blacklist. -1: never.",
      .min = "-1", .max = "100",
      .role = TuningRole::exclusion_threshold}},

    {&C::map_speculation, inherit_key("mapred.map.tasks.speculative.execution", {},
      "Runs speculative copies of maps that a new attempt is expected to finish sooner.")},
    {&C::reduce_speculation, inherit_key("mapred.reduce.tasks.speculative.execution", {},
      "Runs speculative copies of reduces that a new attempt is expected to finish sooner.")},
    {&C::min_speculations, {.key = "mapreduce.job.speculative.minimum-allowed-tasks", .fallback = "10",
      .help = "Concurrent speculative attempts that are always allowed."}},
    {&C::speculated_share_of_all, {.key = "mapreduce.job.speculative.speculative-cap-total-tasks", .fallback = "0.01",
      .help = "Speculative attempts allowed, as a fraction of all tasks of a type; the largest limit applies.", .max = "1"}},
    {&C::speculated_share_of_running, {.key = "mapreduce.job.speculative.speculative-cap-running-tasks",
      .fallback = "0.1", .help = "Speculative attempts allowed, as a fraction of running tasks.", .max = "1"}},
    {&C::retry_after_no_speculation, {.key = "mapreduce.job.speculative.retry-after-no-speculate", .fallback = "1000",
      .help = "Delay before the speculator's next scan, if it launched nothing.", .bare_unit = "ms", .min = "1ms"}},
    {&C::retry_after_speculation, {.key = "mapreduce.job.speculative.retry-after-speculate", .fallback = "15000",
      .help = "Delay before the speculator's next scan, if it requested an attempt.", .bare_unit = "ms", .min = "1ms"}},

    {&C::parallel_copies, inherit_key("mapred.reduce.parallel.copies")},
    {&C::connect_timeout, inherit_key("mapreduce.reduce.shuffle.connect.timeout", {},
      "A reducer's timeout for connecting to a host that is unresponsive or refuses connections.")},
    {&C::read_timeout, inherit_key("mapreduce.reduce.shuffle.read.timeout")},
    {&C::max_fetch_failures, inherit_key("mapreduce.reduce.shuffle.maxfetchfailures")},
    {&C::notify_read_errors, inherit_key("mapreduce.reduce.shuffle.notify.readerror")},
    {&C::max_host_failures, {.key = "mapreduce.reduce.shuffle.max-host-failures", .fallback = "5",
      .help = "Failed connections to one host above which a reducer reports every failure."}},
    {&C::max_backoff, {.key = "mapreduce.reduce.shuffle.retry-delay.max.ms", .fallback = "60000",
      .help = "Maximum back-off before a reducer retries a failing host.", .bare_unit = "ms", .min = "1ms"}},
    {&C::fetch_reports, {.key = "mapreduce.reduce.shuffle.max-fetch-failures-notifications", .fallback = "3",
      .help = "Fetch failure reports required to rerun a completed map.", .min = "1"}},
    {&C::fetch_reports_share, {.key = "mapreduce.reduce.shuffle.max-fetch-failures-fraction", .fallback = "0.5",
      .help = "Reports required to rerun a completed map, as a fraction of the reduces still shuffling."}},

    {&C::master_expiry, {.key = "yarn.am.liveness-monitor.expiry-interval-ms", .fallback = "900000",
      .help = "Heartbeat timeout after which an application master has failed; checked every third of it.",
      .bare_unit = "ms", .min = "1s",
      .role = TuningRole::detection_timeout, .earlier_defaults = {{"3.4", "600000"}},
      .native = {.file = yarn_site, .max = "2147483647ms"}}},
    {&C::job_master_attempts, make_attempt_limit_key("mapreduce.am.max-attempts", "2",
      "Application master failures at which a job fails.")},
    {&C::cluster_master_attempts, {.key = "yarn.resourcemanager.am.max-attempts", .fallback = "2",
      .help = "The cluster's limit on mapreduce.am.max-attempts; the lower value applies.", .min = "1", .max = "unlimited",
      .role = TuningRole::retry_limit,
      .native = {.file = yarn_site}}},
    {&C::master_recovers, {.key = "yarn.app.mapreduce.am.job.recovery.enable", .fallback = "true",
      .help = "A new application master recovers the tasks that succeeded."}},
    {&C::resource_manager_recovers, {.key = "yarn.resourcemanager.recovery.enabled", .fallback = "false",
      .help = "Jobs and their containers survive a ResourceManager restart.",
      .native = {.file = yarn_site}}},

    {&C::master_start_overhead, make_overhead_key("yarn.am.start.overhead", "5s",
      "Time to start an application master.")},
    {&C::launch_overhead, inherit_key("hadoop.task.launch.overhead", "2s")},
    {&C::commit_overhead, inherit_key("hadoop.task.commit.overhead", {}, "Time to commit an attempt's durable output.")},
    {&C::copy_time, inherit_key("hadoop.shuffle.copy.overhead")},
    {&C::job_commit_overhead, make_overhead_key("yarn.job.commit.overhead", "1s",
      "Time to commit a job's output.")},
  });
  // clang-format on
  return table;
}

int Config::count_node_containers(const Cluster& cluster) const {
  if (!node_memory) return node_vcores.value_or(cluster.node.cores);
  const int by_memory = *node_memory / min_allocation / ((container_memory - 1) / min_allocation + 1);
  if (calculator == ResourceCalculator::memory) return by_memory;
  return std::min(by_memory, node_vcores.value_or(cluster.node.cores));
}

Config read_config(const Settings& settings) {
  Config config = get_config_table().bind(settings);
  if (!config.blacklisting) config.tracker_failures = unlimited_count;
  config.rejects_missing_output = !config.release.is_before("3.4");
  return config;
}

std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario) {
  const Config config = read_config(settings);
  mapreduce::check_address("yarn.nodemanager.address", config.report_address);
  if (config.count_node_containers(scenario.cluster) == 0)
    throw InputError(
        "mapreduce.map.memory.mb, rounded up to a multiple of yarn.scheduler.minimum-allocation-mb, exceeds "
        "yarn.nodemanager.resource.memory-mb",
        {"mapreduce.map.memory.mb", "yarn.nodemanager.resource.memory-mb",
         "yarn.scheduler.minimum-allocation-mb"});
  return diagnose_unused_keys(
      get_config_table().parameters(), settings,
      {{!config.node_memory,
        {"mapreduce.map.memory.mb", "yarn.scheduler.minimum-allocation-mb",
         "yarn.scheduler.capacity.resource-calculator"},
        "yarn.nodemanager.resource.memory-mb is unset"},
       {config.node_memory && config.calculator == ResourceCalculator::memory,
        {"yarn.nodemanager.resource.cpu-vcores"},
        "the default yarn.scheduler.capacity.resource-calculator counts only memory"},
       {config.master_role != MasterHostRole::resource_manager,
        {"yarn.resourcemanager.recovery.", "yarn.scheduler.capacity.maximum-am-"},
        "yarn.master is not resource-manager"},
       {!config.health_script,
        {"yarn.nodemanager.health-checker.interval-ms"},
        "yarn.nodemanager.health-checker.script.path is unset"},
       {!config.blacklisting,
        {"mapreduce.job.maxtaskfailures.", "yarn.app.mapreduce.am.job.node-blacklisting.ignore-"},
        "node blacklisting is disabled"}});
}

}  // namespace faultline::yarn
