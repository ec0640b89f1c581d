#include "models/mpi/mpi.hpp"

#include <algorithm>
#include <boost/math/special_functions/lambert_w.hpp>
#include <cmath>
#include <format>
#include <map>

#include "models/dataflow/estimate.hpp"
#include "models/mpi/launcher.hpp"
#include "models/pipeline/coordinator.hpp"
#include "models/pipeline/failure_model.hpp"
#include "models/runtime/config_check.hpp"
#include "models/runtime/copy_cost.hpp"

namespace faultline {
namespace mpi {
namespace {

/// Limits the number of zero-cost checkpoints between two failures.
constexpr double max_checkpoints_per_failure = 1000;

std::unique_ptr<Engine> make_engine(World& world, FileSystem& file_system, JobListener& listener,
                                    const Settings& settings) {
  const Config config = get_config_table().bind(settings);
  const pipeline::Rules rules{
      .slots_per_node = config.ranks_per_node.value_or(world.cluster().node.cores),
      .start_up = 0_s,
      .deploy = config.launch_overhead,
      .connection_timeout = config.detection_timeout,
      .excludes_lost_nodes = true,
      .plan_options = [](const Job& /*job*/) { return pipeline::PlanOptions{.lockstep = true}; },
      .deadline = pipeline::fixed_deadline(world, config.detection_timeout),
      .reasons = {.silence = {"the detection timeout expired", "mpi.detection.timeout"},
                  .connection = {"a connection between ranks timed out", "mpi.detection.timeout"}}};
  const auto restart_states = std::make_shared<std::map<JobId, RestartState>>();
  return std::make_unique<pipeline::Coordinator>(
      file_system, listener, rules,
      [&settings, restart_states](pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow) {
        const JobId job = dataflow.get_id();
        const Config job_config = get_config_table().bind(settings.get_job_settings(to_index(job)));
        return std::make_unique<Launcher>(coordinator, dataflow, job_config, (*restart_states)[job]);
      });
}

std::vector<Diagnostic> check_settings(const Settings& settings, const Scenario& /*scenario*/) {
  const Config config = get_config_table().bind(settings);
  return diagnose_unused_keys(
      get_config_table().parameters(), settings,
      {{config.max_attempts == 1, {"mpi.restart.delay"}, "mpi.max.attempts is 1"},
       {config.checkpoint_interval.is_unlimited() && !config.checkpoint_on_notice,
        {"mpi.checkpoint.overhead", "mpi.checkpoint.copy.overhead", "mpi.checkpoint.state"},
        "checkpointing is disabled"},
       {!config.collective_interval,
        {"mpi.collective.size", "mpi.collective.efficiency"},
        "mpi.collective.interval is unset"}});
}

Seconds select_interval(const Config& config, const Scenario& scenario, JobId id) {
  const Cluster cluster = pipeline::apply_permanent_faults(scenario);
  const Job& job = scenario.workload.jobs[id];
  const int ranks = pipeline::count_usable_slots(job, cluster.get_node_count(),
                                                 config.ranks_per_node.value_or(cluster.node.cores));
  const int nodes = pipeline::count_usable_nodes(job, cluster);
  Seconds copy_time;
  for (const Stage& stage : job.stages) {
    const int thread_count = std::max(1, std::min({stage.tasks, ranks, nodes * cluster.node.cores}));
    copy_time += to_core_time(compute_copy_work(config.copy_time, stage.state)) / thread_count;
  }
  const Seconds write_time = std::max(copy_time, pipeline::estimate_state_transfer(job, cluster, nodes));
  const Seconds cost =
      compute_fixed_cost(config, cluster) + write_time * (config.state_size == StateSize::whole ? 1 : 0.5);

  pipeline::FailureModel failure_model =
      pipeline::estimate_failure_model(scenario, config.detection_timeout, nodes);
  failure_model.master_rate += pipeline::estimate_permanent_failure_rate(scenario, id, ranks) +
                               pipeline::estimate_recurring_failure_rate(scenario, id, ranks);
  const Seconds mtbf = failure_model.compute_mtbf(nodes);
  return std::max({compute_optimal_interval(mtbf, cost),
                   cost.is_positive() ? 0_s : mtbf / max_checkpoints_per_failure, 0.01_s});
}

void resolve_auto_settings(Settings& settings, const Scenario& scenario) {
  if (!settings.is_auto(interval_key)) return;
  const Config config = get_config_table().bind(settings);
  std::vector<Seconds> intervals;
  for (const JobId job : scenario.workload.jobs.get_ids())
    intervals.push_back(select_interval(config, scenario, job));
  const auto format_time = [](Seconds time) {
    return time.is_unlimited() ? "unlimited" : std::format("{:.6g}s", time.value());
  };
  const auto [shortest, longest] = std::ranges::minmax(intervals);
  settings.job_values[std::string{interval_key}].assign(intervals.begin(), intervals.end());
  settings.auto_values[std::string{interval_key}] =
      shortest == longest
          ? format_time(shortest)
          : std::format("between {} and {}, by job", format_time(shortest), format_time(longest));
}

}  // namespace

Seconds compute_optimal_interval(Seconds time_between_failures, Seconds checkpoint_cost) {
  if (time_between_failures.is_unlimited()) return time_between_failures;
  const double cost = checkpoint_cost / time_between_failures;
  // Near its branch point the Lambert W function loses precision, so its series is used.
  if (cost < 1e-8) return time_between_failures * (std::sqrt(2 * cost) - 2 * cost / 3);
  return time_between_failures * (1 + boost::math::lambert_w0(-std::exp(-1 - cost)));
}

}  // namespace mpi

EngineType make_mpi_engine() {
  return {{.name = "mpi",
           .summary = "Ranks in lockstep, which all abort when one is lost, and may restart from a "
                      "coordinated checkpoint.",
           .parameters = mpi::get_config_table().parameters(),
           .check_settings = mpi::check_settings,
           .make_default_strategy = {},
           .resolve_auto = mpi::resolve_auto_settings},
          mpi::make_engine};
}

}  // namespace faultline
