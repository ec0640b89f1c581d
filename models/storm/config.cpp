#include "models/storm/config.hpp"

#include "models/runtime/ignored_keys.hpp"

namespace faultline::storm {
namespace {

Parameter make_seconds_key(std::string_view key, std::string_view fallback, std::string_view help,
                           TuningRole role = TuningRole::none, bool is_tuned_by_default = false) {
  return {.key = key,
          .fallback = fallback,
          .help = help,
          .bare_unit = "s",
          .min = "1ms",
          .role = role,
          .is_tuned_by_default = is_tuned_by_default};
}

}  // namespace

// The defaults are those of Storm 2.8's conf/defaults.yaml and KafkaSpoutConfig.
const Table<Config>& get_config_table() {
  static const Table<Config> table{
      Dialect::scenario,
      {.name = "storm.yaml", .syntax = ConfigSyntax::storm_yaml},
      {
          {&Config::workers,
           {.key = "topology.workers",
            .help = "Worker processes. Unset: one for each node, where Storm's own default is 1.",
            .min = "1",
            .max = "100000"}},
          {&Config::ackers,
           {.key = "topology.acker.executors",
            .help = "Executors that track tuple trees. 0: nothing is replayed. Unset: one for each worker.",
            .max = "100000",
            .native = {.unset = "null"}}},
          {&Config::message_timeout,
           make_seconds_key(
               "topology.message.timeout.secs", "30",
               "A tuple that is not acknowledged fails after one to two of these, and is replayed.",
               TuningRole::detection_timeout, /*is_tuned_by_default=*/true)},
          {&Config::timeouts_enabled,
           {.key = "topology.enable.message.timeouts",
            .fallback = "true",
            .help = "false: a tuple that is dropped stays pending until its spout starts again."}},
          {&Config::max_spout_pending,
           {.key = "topology.max.spout.pending",
            .help =
                "A spout task emits nothing while this many of its tuples are pending. Unset or 0: no limit.",
            .max = "unlimited",
            .native = {.unlimited = "0", .unset = "null", .zero_is_unset = true}}},
          {&Config::receive_buffer,
           {.key = "topology.executor.receive.buffer.size",
            .fallback = "32768",
            .help = "Tuples that queue at an executor before it holds its senders back; rounded up to a "
                    "power of 2.",
            .min = "1",
            .max = "1073741824",
            // At least twice topology.producer.batch.size.
            .native = {.min = "2"}}},
          {&Config::high_watermark,
           {.key = "storm.messaging.netty.buffer.high.watermark",
            .fallback = "16777216",
            .help = "What a worker buffers for a silent peer before it stops sending to anyone.",
            .bare_unit = "B",
            .positive = true,
            .native = {.max = "2147483647B",
                       .required_settings = {{.test = ValueTest::below,
                                              .operand = "8MiB",
                                              .key = "storm.messaging.netty.buffer.low.watermark",
                                              .factor = 0.5}}}}},

          {&Config::guarantee,
           {.key = "storm.kafka.processing.guarantee",
            .help = "Faultline's own key, for the spout's setProcessingGuarantee. Unset: AT_LEAST_ONCE, or "
                    "AT_MOST_ONCE with no ackers.",
            .choices = {"AT_LEAST_ONCE", "AT_MOST_ONCE", "NO_GUARANTEE"},
            .support = SupportLevel::simulator_only}},
          {&Config::commit_period,
           {.key = "storm.kafka.offset.commit.period.ms",
            .fallback = "30000",
            .help = "Faultline's own key, for setOffsetCommitPeriodMs. A new spout reads again from the last "
                    "commit.",
            .bare_unit = "ms",
            .min = "1ms",
            .support = SupportLevel::simulator_only}},
          {&Config::max_uncommitted,
           {.key = "storm.kafka.max.uncommitted.offsets",
            .fallback = "10000000",
            .help =
                "Faultline's own key, for setMaxUncommittedOffsets: how far a spout task reads past a tuple "
                "that is not acknowledged.",
            .min = "1",
            .max = "unlimited",
            .support = SupportLevel::simulator_only}},
          {&Config::flush_interval,
           {.key = "storm.sink.flush.interval",
            .fallback = "1s",
            .help = "Faultline's own key: how long a buffered sink holds tuples that it has acknowledged.",
            .support = SupportLevel::simulator_only}},

          {&Config::ports,
           {.key = "supervisor.slots.ports",
            .fallback = "6700,6701,6702,6703",
            .help = "A node has room for one worker on each of these ports.",
            .text_use = TextUse::port_list}},
          {&Config::worker_heartbeat,
           make_seconds_key("worker.heartbeat.frequency.secs", "1", "Time between a worker's heartbeats.")},
          {&Config::supervisor_monitor,
           make_seconds_key("supervisor.monitor.frequency.secs", "3",
                            "How often a supervisor looks for workers that have exited or gone quiet.")},
          {&Config::supervisor_worker_timeout,
           make_seconds_key(
               "supervisor.worker.timeout.secs", "30",
               "A supervisor kills a worker whose heartbeat is older than this, and launches it again.",
               TuningRole::detection_timeout)},
          {&Config::topology_worker_timeout,
           {.key = "topology.worker.timeout.secs",
            .help = "Lengthens both the supervisor's and Nimbus's time-out for this topology's workers.",
            .bare_unit = "s",
            .max = "600s",
            .role = TuningRole::detection_timeout,
            .native = {.min = "0", .excludes_min = true}}},
          {&Config::shutdown_sleep,
           {.key = "supervisor.worker.shutdown.sleep.secs",
            .fallback = "3",
            .help = "A supervisor's wait after it tells a worker to stop, and again after it forces it to.",
            .bare_unit = "s",
            .native = {.min = "0", .excludes_min = true}}},
          {&Config::refresh_poll, make_seconds_key("task.refresh.poll.secs", "10",
                                                   "How often workers look up where their peers are.")},

          {&Config::nimbus_monitor,
           make_seconds_key("nimbus.monitor.freq.secs", "10", "Time between Nimbus's scheduling rounds.")},
          {&Config::nimbus_task_timeout,
           make_seconds_key("nimbus.task.timeout.secs", "30",
                            "Nimbus reassigns executors whose heartbeat is this old.",
                            TuningRole::detection_timeout, /*is_tuned_by_default=*/true)},
          {&Config::task_launch,
           make_seconds_key(
               "nimbus.task.launch.secs", "120",
               "For this long after their assignment, executors count as alive whatever they do.")},
          {&Config::session_timeout,
           {.key = "storm.zookeeper.session.timeout",
            .fallback = "20000",
            .help =
                "A silent supervisor's slots stay on offer for this long, and a silent Nimbus stays leader.",
            .bare_unit = "ms",
            .min = "1ms",
            .role = TuningRole::detection_timeout,
            .native = {.max = "2147483647ms"}}},
          {&Config::recovery_timeout,
           make_seconds_key("supervisor.worker.heartbeats.max.timeout.secs", "600",
                            "A new Nimbus assigns nothing until every supervisor with a "
                            "worker has reported, or for this long.")},
          {&Config::rebalances,
           {.key = "nimbus.even.rebalance.idle.supervisor.enabled",
            .fallback = "false",
            .help = "Moves workers from the fullest nodes to one that has none. New in Storm 3.",
            .native = {.releases = "Storm 3 only: Storm 2 ignores this key."}}},
          {&Config::nimbus_standby,
           {.key = "storm.nimbus.standby",
            .fallback = "false",
            .help = "Faultline's own key: nimbus.seeds names another Nimbus, which takes over from a silent "
                    "one.",
            .support = SupportLevel::simulator_only}},

          {&Config::tolerance_time,
           make_seconds_key("blacklist.scheduler.tolerance.time.secs", "300",
                            "How long Nimbus remembers a round in which a supervisor was missing.")},
          {&Config::tolerance_count,
           {.key = "blacklist.scheduler.tolerance.count",
            .fallback = "3",
            .help = "So many such rounds put a supervisor on the blacklist.",
            .min = "1",
            .max = "unlimited",
            .role = TuningRole::exclusion_threshold}},
          {&Config::resume_time,
           make_seconds_key("blacklist.scheduler.resume.time.secs", "1800",
                            "How long a listed supervisor gets no new worker, unless slots run short.")},
          {&Config::counts_bad_slots,
           {.key = "blacklist.scheduler.assume.supervisor.bad.based.on.bad.slot",
            .fallback = "true",
            .help = "A round in which one of its workers times out also counts against a supervisor."}},

          {&Config::launch_overhead,
           {.key = "storm.worker.launch.overhead",
            .fallback = "10s",
            .help = "From a worker's launch until it has a heartbeat and can take tuples.",
            .overhead = true,
            .support = SupportLevel::simulator_only}},
          {&Config::hop_overhead,
           {.key = "storm.hop.overhead",
            .fallback = "1ms",
            .help = "What each hop adds to the time for which a tuple is pending.",
            .overhead = true,
            .support = SupportLevel::simulator_only}},

          make_ignored_key<Config>("nimbus.supervisor.timeout.secs"),
          make_ignored_key<Config>("supervisor.heartbeat.frequency.secs"),
          make_ignored_key<Config>("supervisor.worker.start.timeout.secs"),
          make_ignored_key<Config>("task.heartbeat.frequency.secs"),
      }};
  return table;
}

}  // namespace faultline::storm
