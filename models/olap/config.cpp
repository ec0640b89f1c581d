#include "models/olap/config.hpp"

#include "models/runtime/config_keys.hpp"
#include "models/runtime/copy_cost.hpp"

namespace faultline::olap {

const Table<Config>& get_config_table() {
  static const Table<Config> table{
      Dialect::scenario,
      {
          {&Config::recovery,
           {.key = "olap.recovery",
            .fallback = "restart",
            .help = "restart: rerun the query on the live nodes. coarse: roll back to the nearest readable "
                    "inputs; consumers discard received data. fine: resume from checkpoints.",
            .choices = {"restart", "coarse", "fine"}}},
          {&Config::materialize,
           {.key = materialize_key,
            .fallback = "none",
            .help = "Stages whose output is stored before their consumers start. all means durable. A name "
                    "is STAGE or JOB.STAGE.",
            .choices = {"none", "all"},
            .member_choices = {"pipelined", "local", "durable"},
            .allows_auto = true}},
          {&Config::schedule,
           {.key = "olap.schedule",
            .fallback = "all-at-once",
            .help = "two-at-a-time runs one producer and its consumer at a time, as OceanBase does.",
            .choices = {"all-at-once", "two-at-a-time"}}},
          {&Config::checkpoint_interval,
           {.key = "olap.checkpoint.interval",
            .fallback = "1min",
            .help = "fine: time from the start of one checkpoint to the start of the next.",
            .min = "10ms",
            .role = TuningRole::checkpoint_interval,
            .is_tuned_by_default = true}},
          {&Config::checkpoint_pause,
           make_overhead_key("olap.checkpoint.overhead", "0.2s",
                             "fine: processing pause per checkpoint. The upload is asynchronous.")},
          {&Config::copy_time,
           make_copy_overhead_key(
               "olap.copy.overhead",
               "CPU time to write 1 GB of stored results or checkpoints, or read it back.")},
          {&Config::detection_timeout,
           {.key = "olap.detection.timeout",
            .fallback = "30s",
            .help = "Time from a silent fault until it is detected.",
            .max = "unlimited",
            .role = TuningRole::detection_timeout,
            .is_tuned_by_default = true}},
          {&Config::exchange_timeout,
           {.key = "olap.exchange.timeout",
            .fallback = "1min",
            .help = "Time until an exchange between partitioned workers fails.",
            .max = "unlimited",
            .role = TuningRole::detection_timeout}},
          {&Config::restart_delay,
           {.key = "olap.restart.delay",
            .fallback = "1s",
            .help = "Time from detection to the new attempt."}},
          {&Config::max_attempts,
           make_attempt_limit_key("olap.max.attempts", "unlimited",
                                  "Maximum attempts of a query: the first, plus one per recovery.")},
          {&Config::slots_per_node,
           {.key = "olap.slots.per.node",
            .help = "Maximum instances of each stage per node. Unset: the node's core count.",
            .min = "1",
            .max = "10000"}},
          {&Config::startup_overhead,
           make_overhead_key("olap.startup.overhead", "0.5s",
                             "Time to parse and plan a query, once per submission.")},
          {&Config::deploy_overhead, make_overhead_key("olap.deploy.overhead", "0.3s",
                                                       "Time to start the operators, in every attempt.")},
      }};
  return table;
}

std::string format_qualified_name(const Job& job, StageId stage) {
  return job.name + '.' + job.stages[stage].name;
}

pipeline::PlanOptions make_plan_options(const Config& config, const Job& job) {
  using pipeline::EdgeKind;
  const auto& [default_choice, by_name] = config.materialize;
  const bool all = static_cast<Materialize>(default_choice) == Materialize::all;
  pipeline::PlanOptions options{.schedule = config.schedule};
  for (const StageId stage : job.stages.get_ids()) {
    auto found = by_name.find(format_qualified_name(job, stage));
    if (found == by_name.end()) found = by_name.find(job.stages[stage].name);
    options.edges.add(found != by_name.end() ? static_cast<EdgeKind>(found->second)
                      : all                  ? EdgeKind::durable
                                             : EdgeKind::pipelined);
  }
  return options;
}

}  // namespace faultline::olap
