#include "models/olap/olap.hpp"

#include <array>
#include <format>
#include <map>
#include <ranges>

#include "models/dataflow/estimate.hpp"
#include "models/olap/materialization.hpp"
#include "models/pipeline/batch/batch_master.hpp"
#include "models/pipeline/coordinator.hpp"
#include "models/runtime/config_check.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace olap {
namespace {

using pipeline::EdgeKind;

pipeline::BatchPolicy make_batch_policy(const Config& config) {
  pipeline::BatchPolicy policy{.one_pipeline_at_a_time =
                                   config.schedule == pipeline::Schedule::two_at_a_time};
  if (config.recovery == Recovery::fine) {
    policy.takers = pipeline::Takers::keep;
    policy.checkpoint_interval = config.checkpoint_interval;
    policy.checkpoint_pause = config.checkpoint_pause;
  }
  return policy;
}

/// The master side of one query, which decides the scope of each recovery.
class QueryMaster final : public pipeline::BatchMaster {
 public:
  /// `config` must outlive it.
  QueryMaster(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow, const Config& config)
      : BatchMaster(coordinator, dataflow, make_batch_policy(config)), config_(config) {}

 private:
  std::optional<Seconds> judge(pipeline::Incident& incident) override {
    static constexpr std::array counters{Counter::base_data_losses, Counter::intermediate_losses,
                                         Counter::base_and_intermediate_losses, Counter::two_level_losses};
    if (incident.label) get_world().increment_counter(counters.at(to_index(*incident.label)));
    if (has_reached_limit(attempts_, config_.max_attempts)) {
      fail("out of attempts: " + incident.failure.cause);
      return std::nullopt;
    }
    ++attempts_;
    incident.is_total |= config_.recovery == Recovery::restart;
    return now() + config_.restart_delay;
  }

  void master_lost(bool /*forgot*/) override { lose_master("the coordinator was lost", false); }

  const Config& config_;
  int attempts_ = 1;
};

std::unique_ptr<Engine> make_engine(World& world, FileSystem& file_system, JobListener& listener,
                                    const Settings& settings) {
  const auto config = std::make_shared<const Config>(get_config_table().bind(settings));
  const pipeline::Rules rules{
      .slots_per_node = config->slots_per_node.value_or(world.cluster().node.cores),
      .start_up = config->startup_overhead,
      .deploy = config->deploy_overhead,
      .connection_timeout = config->exchange_timeout,
      .connects_once = true,
      .excludes_lost_nodes = true,
      .copy_time = config->copy_time,
      .plan_options = [config](const Job& job) { return make_plan_options(*config, job); },
      .deadline = pipeline::fixed_deadline(world, config->detection_timeout),
      .reasons = {.silence = {"the detection timeout expired", "olap.detection.timeout"},
                  .connection = {"an exchange connection timed out", "olap.exchange.timeout"}}};
  return std::make_unique<pipeline::Coordinator>(
      file_system, listener, rules,
      [config](pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow) {
        return std::make_unique<QueryMaster>(coordinator, dataflow, *config);
      });
}

void check_stage_names(const ChoiceByName& materialize, const Workload& workload,
                       std::vector<Diagnostic>& diagnostics) {
  if (materialize.by_name.empty()) return;
  std::map<std::string, bool> has_consumer;
  for (const Job& job : workload.jobs) {
    const IdVector<StageId, int> consumers = job.count_consumers();
    for (const StageId stage : job.stages.get_ids()) {
      has_consumer[job.stages[stage].name] |= consumers[stage] > 0;
      if (workload.jobs.size() > 1 || materialize.by_name.contains(format_qualified_name(job, stage)))
        has_consumer[format_qualified_name(job, stage)] |= consumers[stage] > 0;
    }
  }
  const auto names = std::views::keys(has_consumer) | std::ranges::to<std::vector<std::string_view>>();
  for (const auto& [name, choice] : materialize.by_name) {
    require_stage(materialize_key, name, names);
    if (!has_consumer[name])
      diagnostics.push_back({.message = std::format("{} has no effect on {}: no stage reads its output",
                                                    materialize_key, quote_text(name))});
  }
}

std::vector<Diagnostic> check_settings(const Settings& settings, const Scenario& scenario) {
  const Config config = get_config_table().bind(settings);
  std::vector<Diagnostic> diagnostics = diagnose_unused_keys(
      get_config_table().parameters(), settings,
      {{config.max_attempts == 1, {"olap.restart.delay"}, "olap.max.attempts is 1"},
       {config.recovery != Recovery::fine && config.materialize == ChoiceByName{} &&
            !settings.is_auto(materialize_key),
        {"olap.copy."},
        "neither results nor checkpoints are stored"},
       {config.recovery != Recovery::fine, {"olap.checkpoint."}, "olap.recovery is not fine"}});
  if (config.recovery == Recovery::restart && config.materialize != ChoiceByName{})
    diagnostics.push_back({.message = "olap.materialize saves no work, because olap.recovery is restart"});
  check_stage_names(config.materialize, scenario.workload, diagnostics);
  return diagnostics;
}

void resolve_auto_settings(Settings& settings, const Scenario& scenario) {
  if (!settings.is_auto(materialize_key)) return;
  const Config config = get_config_table().bind(settings);
  const auto& jobs = scenario.workload.jobs;
  ChoiceByName chosen;
  std::string text;
  for (const JobId id : jobs.get_ids()) {
    const pipeline::FailureModel failure_model = pipeline::estimate_failure_model(
        scenario, config.detection_timeout, pipeline::count_usable_nodes(jobs[id], scenario.cluster));
    const IdVector<StageId, EdgeKind> edges = select_edges({scenario, id, config, failure_model});
    for (const StageId stage : edges.get_ids()) {
      if (edges[stage] == EdgeKind::pipelined) continue;
      const std::string name =
          jobs.size() > 1 ? format_qualified_name(jobs[id], stage) : jobs[id].stages[stage].name;
      chosen.by_name[name] = static_cast<Choice>(edges[stage]);
      text += std::format(R"({}{}: "{}")", text.empty() ? "" : ", ", quote_text(name),
                          edges[stage] == EdgeKind::local ? "local" : "durable");
    }
  }
  settings.user_values[std::string{materialize_key}] = chosen;
  settings.auto_values[std::string{materialize_key}] = text.empty() ? "none" : '{' + text + '}';
}

// Node losses are retried without limit. Errors in the query itself may be permanent.
StrategyText make_default_strategy(const Scenario& scenario) {
  const Fraction error_probability = pipeline::find_max_attempt_failure_probability(scenario);
  return {
      "restart",
      {{"olap.recovery", "restart"},
       {"olap.detection.timeout", "50s"},
       {"olap.restart.delay", "1s"},
       {"olap.max.attempts", error_probability >= 1 ? "10" : (error_probability > 0 ? "100" : "unlimited")}}};
}

}  // namespace
}  // namespace olap

EngineType make_olap_engine() {
  return {{.name = "olap",
           .summary = "A distributed query engine. It restarts a query that fails, or rolls back to stored "
                      "results or checkpoints.",
           .parameters = olap::get_config_table().parameters(),
           .check_settings = olap::check_settings,
           .make_default_strategy = olap::make_default_strategy,
           .resolve_auto = olap::resolve_auto_settings},
          olap::make_engine};
}

}  // namespace faultline
