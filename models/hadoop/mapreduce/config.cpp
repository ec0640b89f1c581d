#include "models/hadoop/mapreduce/config.hpp"

#include <boost/tokenizer.hpp>
#include <format>

#include "models/runtime/config_check.hpp"
#include "models/runtime/config_keys.hpp"
#include "models/runtime/copy_cost.hpp"
#include "sim/core/input_error.hpp"

namespace faultline::mapreduce {

// Aliases are the keys' names in Hadoop 0.22 and later.
const Table<Config>& get_config_table() {
  using C = Config;
  // clang-format off
  static const Table<Config> table(Dialect::hadoop, mapred_site, {
    {&C::version, {.key = "hadoop.version", .fallback = "1.2.1",
      .help = "The release to model. In 0.20, heartbeats are slower and the cluster blacklist blocks tasks.",
      .choices = {"1.2.1", "0.20|0.2|0.20.2"},
      .support = SupportLevel::simulator_only}},

    {&C::map_slots, {.key = "mapred.tasktracker.map.tasks.maximum",
      .help = "Map slots per TaskTracker. Unset: the node's core count.",
      .aliases = {"mapreduce.tasktracker.map.tasks.maximum"}, .min = "1", .max = "10000"}},
    {&C::reduce_slots, {.key = "mapred.tasktracker.reduce.tasks.maximum",
      .help = "Reduce slots per TaskTracker. Unset: the node's core count.",
      .aliases = {"mapreduce.tasktracker.reduce.tasks.maximum"}, .min = "1", .max = "10000"}},
    {&C::heartbeats_per_second, {.key = "mapred.heartbeats.in.second", .fallback = "100",
      .help = "The JobTracker's target heartbeats per second, which sets the heartbeat interval.",
      .aliases = {"mapreduce.jobtracker.heartbeats.in.second"}, .min = "1"}},
    {&C::heartbeat_scaling, {.key = "mapreduce.jobtracker.heartbeats.scaling.factor", .fallback = "1",
      .help = "Multiplies the heartbeat interval.", .min = "0.01", .max = "1000"}},
    {&C::out_of_band, {.key = "mapreduce.tasktracker.outofband.heartbeat", .fallback = "false",
      .help = "A TaskTracker sends an early heartbeat when an attempt ends."}},
    {&C::out_of_band_damper, {.key = "mapreduce.tasktracker.outofband.heartbeat.damper", .fallback = "1000000",
      .help = "With k ended attempts, the heartbeat delay is interval / (k * damper + 1)."}},
    {&C::capacity_pad, {.key = "mapred.jobtracker.taskalloc.capacitypad", .fallback = "0.01",
      .help = "Fraction of tasks for which a nearly full cluster reserves slots, which it fills slowly.",
      .aliases = {"mapreduce.jobtracker.taskscheduler.taskalloc.capacitypad"}, .max = "1"}},
    {&C::slow_start, {.key = "mapred.reduce.slowstart.completed.maps", .fallback = "0.05",
      .help = "Fraction of maps that must complete before reduces start.",
      .aliases = {"mapreduce.job.reduce.slowstart.completedmaps"}, .max = "1"}},

    {&C::expiry, {.key = "mapred.tasktracker.expiry.interval", .fallback = "600000",
      .help = "Heartbeat timeout after which a TaskTracker is declared lost; checked every third of it.",
      .aliases = {"mapreduce.jobtracker.expire.trackers.interval"}, .bare_unit = "ms", .min = "1s",
      .role = TuningRole::detection_timeout, .is_tuned_by_default = true}},
    {&C::task_timeout, {.key = "mapred.task.timeout", .fallback = "600000",
      .help = "Time without progress after which a TaskTracker fails an attempt. 0: never.",
      .aliases = {"mapreduce.task.timeout"}, .bare_unit = "ms",
      .role = TuningRole::detection_timeout}},
    {&C::report_address, {.key = "mapred.task.tracker.report.address", .fallback = "127.0.0.1:0",
      .help = "With a nonzero port, a restarted TaskTracker keeps its name, so the old one is lost at once.",
      .aliases = {"mapreduce.tasktracker.report.address"},
      .text_use = TextUse::port}},

    {&C::map_attempts, {.key = "mapred.map.max.attempts", .fallback = "4",
      .help = "FAILED attempts after which a map fails permanently.",
      .aliases = {"mapreduce.map.maxattempts"}, .min = "1",
      .role = TuningRole::retry_limit}},
    {&C::reduce_attempts, {.key = "mapred.reduce.max.attempts", .fallback = "4",
      .help = "FAILED attempts after which a reduce fails permanently.",
      .aliases = {"mapreduce.reduce.maxattempts"}, .min = "1",
      .role = TuningRole::retry_limit}},
    {&C::map_failures_percent, {.key = "mapred.max.map.failures.percent", .fallback = "0",
      .help = "Percentage of maps that may fail permanently without failing the job.",
      .aliases = {"mapreduce.map.failures.maxpercent"}, .max = "100"}},
    {&C::reduce_failures_percent, {.key = "mapred.max.reduce.failures.percent", .fallback = "0",
      .help = "Percentage of reduces that may fail permanently without failing the job.",
      .aliases = {"mapreduce.reduce.failures.maxpercent"}, .max = "100"}},
    {&C::map_speculation, {.key = "mapred.map.tasks.speculative.execution", .fallback = "true",
      .help = "Runs speculative copies of maps whose progress is 0.2 below the mean.", .aliases = {"mapreduce.map.speculative"}}},
    {&C::reduce_speculation, {.key = "mapred.reduce.tasks.speculative.execution", .fallback = "true",
      .help = "Runs speculative copies of reduces whose progress is 0.2 below the mean.", .aliases = {"mapreduce.reduce.speculative"}}},
    {&C::attempts_before_skipping, {.key = "mapred.skip.attempts.to.start.skipping", .fallback = "2",
      .help = "Failures after which a task's attempts track the records on which they fail.",
      .aliases = {"mapreduce.task.skip.start.attempts"}}},
    {&C::map_skip_limit, {.key = "mapred.skip.map.max.skip.records", .fallback = "0",
      .help = "Records that a map may skip around a bad record. 0: no skipping.",
      .aliases = {"mapreduce.map.skip.maxrecords"}, .max = "unlimited"}},
    {&C::reduce_skip_limit, {.key = "mapred.skip.reduce.max.skip.groups", .fallback = "0",
      .help = "Groups that a reduce may skip around a bad group. 0: no skipping.",
      .aliases = {"mapreduce.reduce.skip.maxgroups"}, .max = "unlimited"}},
    {&C::records_in_flight, {.key = "hadoop.skip.records.in.flight", .fallback = "1",
      .help = "Records read but not processed when a task fails; more than 1 for Hadoop Streaming jobs.",
      .min = "1",
      .support = SupportLevel::simulator_only}},

    {&C::parallel_copies, {.key = "mapred.reduce.parallel.copies", .fallback = "5",
      .help = "Hosts from which a reducer fetches concurrently. If all of them hang, its shuffle stalls.",
      .aliases = {"mapreduce.reduce.shuffle.parallelcopies"}, .min = "1"}},
    {&C::connect_timeout, {.key = "mapreduce.reduce.shuffle.connect.timeout", .fallback = "180000",
      .help = "A reducer's timeout for connecting to an unresponsive host.", .bare_unit = "ms", .positive = true,
      .native = {.max = "2147483647ms"}}},
    {&C::read_timeout, {.key = "mapreduce.reduce.shuffle.read.timeout", .fallback = "180000",
      .help = "A reducer's timeout for data on an open connection.", .bare_unit = "ms", .positive = true,
      .native = {.max = "2147483647ms"}}},
    {&C::max_fetch_failures, {.key = "mapreduce.reduce.shuffle.maxfetchfailures", .fallback = "10",
      .help = "A reducer reports a map output after every this many failed fetches of it.", .min = "1"}},
    {&C::notify_read_errors, {.key = "mapreduce.reduce.shuffle.notify.readerror", .fallback = "true",
      .help = "A reducer also reports every fetch that fails after connecting."}},

    {&C::tracker_failures, make_exclusion_threshold_key("mapred.max.tracker.failures", "4",
      "Failures of one job on a host at which the job blacklists the host.",
      {"mapreduce.job.maxtaskfailures.per.tracker"})},
    {&C::tracker_blacklists, make_exclusion_threshold_key("mapred.max.tracker.blacklists", "4",
      "Successful jobs that must blacklist a host before the cluster graylists or blacklists it.",
      {"mapreduce.jobtracker.tasktracker.maxblacklists"})},
    {&C::blacklist_threshold, {.key = "mapred.cluster.average.blacklist.threshold", .fallback = "0.5",
      .help = "Fraction by which a host's fault count must exceed the cluster mean for it to be listed.",
      .aliases = {"mapreduce.jobtracker.blacklist.average.threshold"},
      .role = TuningRole::exclusion_threshold}},
    {&C::fault_window, {.key = "mapred.jobtracker.blacklist.fault-timeout-window", .fallback = "180",
      .help = "Time for which a host's fault counts (1.2.1).", .bare_unit = "min", .min = "1min", .max = "365d"}},
    {&C::fault_bucket, {.key = "mapred.jobtracker.blacklist.fault-bucket-width", .fallback = "15",
      .help = "Granularity at which faults expire (1.2.1).", .bare_unit = "min", .min = "1min", .max = "365d"}},
    {&C::health_script, {.key = "mapred.healthChecker.script.path",
      .help = "If set, a health script on each node reports ERROR while the node is slow or flaky.",
      .aliases = {"mapreduce.tasktracker.healthchecker.script.path"},
      .text_use = TextUse::presence}},
    {&C::health_interval, {.key = "mapred.healthChecker.interval", .fallback = "60000",
      .help = "Time between runs of the health script.",
      .aliases = {"mapreduce.tasktracker.healthchecker.interval"}, .bare_unit = "ms", .positive = true}},
    {&C::excluded_hosts, {.key = "mapred.hosts.exclude",
      .help = "The exclude file's contents: comma-separated nodes. `graylisted` means all graylisted at refresh.",
      .aliases = {"mapreduce.jobtracker.hosts.exclude.filename"},
      .support = SupportLevel::simulator_only}},
    {&C::hosts_refresh, {.key = "hadoop.hosts.refresh.at", .fallback = "0s",
      .help = "The time at which the administrator makes the JobTracker read the exclude file.",
      .support = SupportLevel::simulator_only}},
    {&C::exclude_on_notice, {.key = "hadoop.exclude.on.notice", .fallback = "false",
      .help = "A script excludes a node when it receives a preemption notice.",
      .support = SupportLevel::simulator_only}},

    {&C::recovery_level, {.key = "jobtracker.recovery",
      .help = "What a restarted JobTracker recovers. Unset: set by mapred.jobtracker.restart.recover.",
      .choices = {"none", "job", "task", "record"},
      .support = SupportLevel::simulator_only}},
    {&C::restart_recover, {.key = "mapred.jobtracker.restart.recover",
      .help = "true: job-level recovery in 1.2.1, task-level recovery in 0.20. Unset: false.",
      .aliases = {"mapreduce.jobtracker.restart.recover"}}},
    {&C::job_recovers, {.key = "mapreduce.job.restart.recover", .fallback = "true",
      .help = "false: jobs opt out of recovery (1.2.1)."}},
    {&C::save_interval, {.key = "jobtracker.record.interval", .fallback = "30s",
      .help = "Time between saves of an attempt's position, in record-level recovery.", .min = "1s",
      .support = SupportLevel::simulator_only}},
    {&C::history_location, {.key = "hadoop.job.history.user.location",
      .help = "Where the JobTracker copies a job's history in HDFS. Unset: the output directory. none: nowhere.",
      .text_use = TextUse::presence}},

    {&C::launch_overhead, make_overhead_key("hadoop.task.launch.overhead", "1s",
      "Time to start an attempt's JVM.")},
    {&C::setup_overhead, make_overhead_key("hadoop.job.setup.overhead", "1s",
      "Duration of a job's setup task, and of its cleanup task. 0: neither runs.")},
    {&C::commit_overhead, make_overhead_key("hadoop.task.commit.overhead", "100ms",
      "Time to commit durable output, after approval by heartbeat. 0: no approval is requested.")},
    {&C::copy_time, make_copy_overhead_key("hadoop.shuffle.copy.overhead",
      "CPU time to write 1 GB of map output or of a result for a later job, or read it back.")},
    {&C::copier_sleep, make_overhead_key("hadoop.shuffle.sleep.overhead", "5s",
      "Polling interval of a reducer that has no map output to fetch.")},
    {&C::log_overhead, make_overhead_key("jobtracker.log.overhead", "50ms",
      "Time to write one recovery record: a job, a finished attempt or a saved position.")},
  });
  // clang-format on
  return table;
}

void check_address(std::string_view key, std::string_view address) {
  const std::size_t colon = address.find_last_not_of("0123456789");
  if (colon == std::string_view::npos || colon + 1 == address.size() || address[colon] != ':')
    throw InputError(std::format("{} must have the form HOST:PORT", key), {key});
}

ExcludeList read_exclude_list(const Config& config, const Cluster& cluster) {
  ExcludeList list;
  if (!config.excluded_hosts) return list;
  for (const std::string& name :
       boost::tokenizer(*config.excluded_hosts, boost::char_separator<char>(", \n"))) {
    const std::size_t previous_count = list.nodes.size();
    for (const NodeId node : cluster.get_machines()) {
      if (cluster.get_host_name(node) == name) list.nodes.push_back(node);
    }
    if (name == "graylisted") {
      list.graylisted = true;
    } else if (list.nodes.size() == previous_count) {
      throw InputError(
          std::format(
              R"(mapred.hosts.exclude: unknown node "{}"; expected the file's contents, such as "r0n1,r0n2")",
              name),
          {"mapred.hosts.exclude"});
    }
  }
  return list;
}

std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario) {
  const Config config = get_config_table().bind(settings);
  if (config.recovery_level && config.restart_recover &&
      *config.restart_recover != (*config.recovery_level != RecoveryLevel::none)) {
    throw InputError("jobtracker.recovery and mapred.jobtracker.restart.recover contradict each other",
                     {"jobtracker.recovery", "mapred.jobtracker.restart.recover"});
  }
  check_address("mapred.task.tracker.report.address", config.report_address);
  const ExcludeList excluded = read_exclude_list(config, scenario.cluster);
  const bool is_v1 = config.version == Version::v1_2_1;
  const RecoveryLevel recovery = config.get_recovery();
  return diagnose_unused_keys(
      get_config_table().parameters(), settings,
      {{is_v1 && !excluded.graylisted,
        {"mapred.max.tracker.blacklists", "mapred.cluster.average.blacklist.",
         "mapred.jobtracker.blacklist."},
        "in Hadoop 1.2.1 a graylisted host still gets tasks, so only the graylist count changes. Set "
        "hadoop.version to 0.20 to blacklist hosts"},
       {!config.out_of_band,
        {"mapreduce.tasktracker.outofband.heartbeat.damper"},
        "mapreduce.tasktracker.outofband.heartbeat is false"},
       {!is_v1,
        {"mapred.jobtracker.blacklist.", "mapred.heartbeats.", "mapreduce.jobtracker.heartbeats.",
         "mapreduce.tasktracker.outofband.", "mapred.healthChecker.script.path",
         "mapreduce.job.restart.recover"},
        "Hadoop 0.20 has no such key",
        "mapreduce.tasktracker.outofband.heartbeat.damper"},
       {!config.health_script,
        {"mapred.healthChecker.interval"},
        "mapred.healthChecker.script.path is unset"},
       {scenario.cluster.storage.kind != StorageKind::dfs,
        {"hadoop.job.history.user.location"},
        "the storage is not HDFS"},
       {!config.excluded_hosts, {"hadoop.hosts.refresh.at"}, "mapred.hosts.exclude is unset"},
       {config.map_skip_limit == 0 && config.reduce_skip_limit == 0,
        {"mapred.skip.attempts.", "hadoop.skip."},
        "both limits on skipped records are 0"},
       {recovery != RecoveryLevel::record,
        {"jobtracker.record.interval"},
        "jobtracker.recovery is not record"},
       {recovery == RecoveryLevel::none,
        {"jobtracker.log.overhead", "mapreduce.job.restart.recover"},
        "jobtracker.recovery is none"}});
}

}  // namespace faultline::mapreduce
