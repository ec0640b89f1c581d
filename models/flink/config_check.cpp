#include <algorithm>
#include <format>

#include "models/flink/config.hpp"
#include "models/runtime/config_check.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"

namespace faultline::flink {
namespace {

/// Durations are compared by value, since they have many spellings.
bool is_equivalent_value(std::string_view text, std::string_view fallback) {
  if (to_lower(trim_text(text)) == fallback) return true;
  const Parameter duration{
      .key = {}, .bare_unit = "ms", .type = ValueType::duration, .dialect = Dialect::flink};
  try {
    return parse_value(duration, text) == parse_value(duration, fallback);
  } catch (const InputError&) {
    return false;
  }
}

void check_unmodelled(const Config& config, const Settings& settings, std::vector<Diagnostic>& diagnostics) {
  if (config.backend == StateBackend::forst)
    throw InputError{"state.backend.type forst is not modelled: use hashmap or rocksdb",
                     {"state.backend.type"}};
  for (const Parameter& parameter : get_config_table().parameters()) {
    const auto given = settings.user_values.find(parameter.key);
    if (parameter.support != SupportLevel::default_only || given == settings.user_values.end()) continue;
    const auto& text = std::get<std::string>(given->second);
    if (!is_equivalent_value(text, parameter.fallback)) {
      throw InputError{std::format("{} {} is not modelled: remove it or set it to {}", parameter.key,
                                   quote_text(text), parameter.fallback),
                       {parameter.key}};
    }
    diagnostics.push_back({DiagnosticCode::not_modelled, given->first,
                           std::format("{} is not modelled: only its default, {}, is accepted", parameter.key,
                                       parameter.fallback)});
  }
}

void check_consistency(const Config& config) {
  if (config.scheduler == SchedulerType::adaptive_batch)
    throw InputError{"jobmanager.scheduler AdaptiveBatch requires execution.runtime-mode BATCH",
                     {"execution.runtime-mode", "jobmanager.scheduler"}};
  require_at_least({"heartbeat.timeout", config.heartbeat_timeout},
                   {"heartbeat.interval", config.heartbeat_interval});
  if (config.rpc_failure_threshold == 0)
    throw InputError{"heartbeat.rpc-failure-threshold must be positive, or -1 to disable it",
                     {"heartbeat.rpc-failure-threshold"}};
  if (config.get_restart_type() == RestartType::exponential_delay)
    require_at_least({"restart-strategy.exponential-delay.max-backoff", config.max_backoff},
                     {"restart-strategy.exponential-delay.initial-backoff", config.initial_backoff});
  if (config.is_unaligned() && config.max_concurrent > 1)
    throw InputError{"execution.checkpointing.max-concurrent-checkpoints must be 1 for unaligned checkpoints",
                     {"execution.checkpointing.max-concurrent-checkpoints"}};
  if (config.backlog_interval && config.backlog_interval->is_positive() && config.interval)
    require_at_least({"execution.checkpointing.interval-during-backlog", *config.backlog_interval},
                     {"execution.checkpointing.interval", *config.interval});
}

bool has_sink(const Config& config, const Scenario& scenario, Sink kind) {
  if (scenario.workload.stream && config.get_sink()) return config.get_sink() == kind;
  const Job& job = scenario.workload.jobs.front();
  const IdVector<StageId, int> consumers = job.count_consumers();
  for (const StageId stage : job.stages.get_ids()) {
    if (job.stages[stage].sink == kind && consumers[stage] == 0) return true;
  }
  return false;
}

/// Warns about unexpected behavior of a stream under these settings.
void diagnose_stream(const Config& config, const Scenario& scenario, std::vector<Diagnostic>& diagnostics) {
  if (has_sink(config, scenario, Sink::transactional) && !config.has_checkpoints())
    diagnostics.push_back(
        {.message = "without checkpoints, a transactional sink commits no output until the stream ends"});
  const auto is_fully_rewritten = [](const Stage& stage) {
    return stage.state.is_positive() && stage.stream.value().state_change.is_unlimited();
  };
  if (config.is_incremental() &&
      std::ranges::any_of(scenario.workload.jobs.front().stages, is_fully_rewritten)) {
    diagnostics.push_back(
        {.message = R"(incremental checkpoints upload all the state of a stage that has no "state_change")"});
  }
}

}  // namespace

Config read_config(const Settings& settings, const Workload& workload) {
  Config config = get_config_table().bind(settings);
  if (config.runtime_mode == RuntimeMode::automatic)
    config.runtime_mode = workload.stream ? RuntimeMode::streaming : RuntimeMode::batch;
  if (!config.is_batch()) return config;
  if (workload.stream)
    throw InputError{"execution.runtime-mode BATCH requires a bounded workload, not a stream",
                     {"execution.runtime-mode"}};
  config.interval.reset();
  config.scheduler = SchedulerType::standard;
  config.scheduler_mode.reset();
  return config;
}

std::vector<Diagnostic> check_settings(const Settings& settings, const Scenario& scenario) {
  const Config config = read_config(settings, scenario.workload);
  check_consistency(config);

  constexpr std::string_view batch = "execution.runtime-mode is BATCH";
  constexpr std::string_view other_strategy = "restart-strategy.type selects another strategy";
  const bool is_stream = scenario.workload.stream.has_value();
  const RestartType restart_type = config.get_restart_type();
  const HighAvailability ha_type = config.high_availability;
  const std::initializer_list<NoEffectRule> rules{
      {!config.is_batch(), {"execution.batch"}, "execution.runtime-mode is not BATCH"},
      {config.is_batch(), {"jobmanager.scheduler", "scheduler-mode"}, batch},
      {!config.has_blocking_exchanges(),
       {"execution.batch.job-recovery.", "flink.shuffle."},
       "exchanges are pipelined"},
      {config.has_blocking_exchanges(),
       {"slot.request.timeout", "resourcemanager.standalone."},
       "a batch job continues with the available slots"},
      {!config.interval,
       {"execution.checkpointing.", "execution.state-recovery.", "flink.checkpoint.", "jobmanager.io-pool.",
        "taskmanager.memory.segment-size", "taskmanager.network.memory."},
       config.is_batch() ? batch : "execution.checkpointing.interval is unset"},
      {!config.is_rocksdb(),
       {"execution.checkpointing.incremental"},
       "the hashmap backend always uploads all state; set state.backend.type to rocksdb"},
      {!config.debloat, {"taskmanager.network.memory.buffer-debloat.target"}, "debloating is disabled"},
      {!config.has_local_backup(), {"execution.state-recovery."}, "local backups are disabled"},
      {config.guarantee == Guarantee::at_least_once,
       {"execution.checkpointing.unaligned."},
       "execution.checkpointing.mode is AT_LEAST_ONCE"},
      {config.guarantee == Guarantee::exactly_once,
       {"flink.checkpoint.barrier-spread"},
       "barriers are aligned"},
      {!config.is_unaligned(), {"execution.checkpointing.aligned-"}, "unaligned checkpoints are disabled"},
      {restart_type != RestartType::fixed_delay, {"restart-strategy.fixed-delay."}, other_strategy},
      {restart_type != RestartType::failure_rate, {"restart-strategy.failure-rate."}, other_strategy},
      {restart_type != RestartType::exponential_delay,
       {"restart-strategy.exponential-delay."},
       other_strategy},
      {config.is_adaptive(),
       {"jobmanager.execution.failover-strategy", "slot.request.timeout", "resourcemanager.standalone."},
       "the scheduler is adaptive"},
      {!config.is_adaptive(),
       {"jobmanager.adaptive-scheduler.", "flink.scale-up"},
       "jobmanager.scheduler is not Adaptive"},
      {is_stream, {"flink.scale-up"}, "a stream always scales up"},
      {is_stream,
       {"flink.startup."},
       "a stream is already running at time 0, so it applies only to a resubmission"},
      {!is_stream,
       {"execution.checkpointing.interval-during-backlog", "flink.checkpoint.replay", "scan.startup.",
        "sink.delivery-guarantee", "delivery.timeout."},
       "the workload is not a stream"},
      {!has_sink(config, scenario, Sink::transactional),
       {"flink.sink.commit.", "transaction.timeout."},
       "no sink is transactional"},
      {!has_sink(config, scenario, Sink::buffered), {"sink.buffer-flush."}, "no sink is buffered"},
      {ha_type == HighAvailability::none,
       {"execution.batch.job-recovery.", "kubernetes.jobmanager."},
       "high-availability.type is none"},
      {ha_type != HighAvailability::zookeeper,
       {"high-availability.zookeeper."},
       "high-availability.type is not zookeeper"},
      {ha_type != HighAvailability::kubernetes,
       {"high-availability.kubernetes."},
       "high-availability.type is not kubernetes"}};
  std::vector<Diagnostic> diagnostics =
      diagnose_unused_keys(get_config_table().parameters(), settings, rules);
  check_unmodelled(config, settings, diagnostics);
  if (is_stream) diagnose_stream(config, scenario, diagnostics);
  return diagnostics;
}

}  // namespace faultline::flink
