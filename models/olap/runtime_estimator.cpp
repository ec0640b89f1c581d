#include "models/olap/runtime_estimator.hpp"

#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "models/dataflow/estimate.hpp"
#include "models/olap/absorbing_chain.hpp"
#include "models/olap/hazard.hpp"
#include "models/pipeline/batch/lineage.hpp"

namespace faultline::olap {
namespace {

using pipeline::Lineage;
using pipeline::PipelineId;
using pipeline::RegionId;

/// A bushy plan has very many failure states. Beyond this many states per pipeline, a failure is assumed to
/// repeat only the current phase.
constexpr std::size_t states_per_pipeline = 40;

Job make_reduced_job(Job job) {
  for (Stage& stage : job.stages) {
    stage.tasks = 2;
    stage.task_time = Distribution{};
  }
  return job;
}

/// The number of nodes available to a job when it resumes after a failure.
int count_surviving_nodes(const OptimizerInput& input, int nodes, Seconds downtime) {
  const Cluster& cluster = input.scenario.cluster;
  const pipeline::FailureModel& model = input.failure_model;
  if (model.outage <= downtime) return nodes;
  const Seconds duration = pipeline::estimate_duration(input.scenario.workload.jobs[input.job], cluster,
                                                       nodes * cluster.node.cores);
  const Seconds unavailable = model.outage.is_unlimited() ? duration : model.outage;
  const double missing =
      std::max(1.0, std::round(unavailable / model.compute_mtbf(cluster.get_node_count())));
  return static_cast<int>(std::clamp<double>(cluster.get_node_count() - missing, 1, nodes));
}

}  // namespace

/// Builds the chain for one choice of edges. A visit to a state is one phase: all ready regions run to
/// completion.
class RuntimeEstimator::ChainBuilder {
 public:
  ChainBuilder(const RuntimeEstimator& estimator, const EdgeKinds& edges)
      : estimator_(estimator), plan_(estimator.reduced_job_, {edges, config_.schedule}) {}

  Seconds estimate_runtime() {
    const Lineage start(estimator_.reduced_job_, plan_,
                        is_fine_grained() ? pipeline::Takers::keep : pipeline::Takers::discard);
    const StateId full_state = *find_or_add_state(start, false);
    const StateId degraded_state = *find_or_add_state(start, true);
    while (chain_.size() < state_queue_.size()) {
      const auto& [lineage, is_degraded] = state_queue_[chain_.size()];
      chain_.push_back(build_state(lineage, is_degraded));
    }
    const IdVector<StateId, Seconds> times = compute_absorption_times(chain_);
    // Repairable nodes may already be unavailable when the job starts.
    const Fraction unavailable =
        failure_model_.outage.is_unlimited()
            ? 0
            : -std::expm1(-failure_model_.node_rate * estimator_.nodes_ * failure_model_.outage.value());
    return unavailable > 0 && unavailable < 1
               ? times[full_state] * (1 - unavailable) + times[degraded_state] * unavailable
               : times[unavailable > 0 ? degraded_state : full_state];
  }

 private:
  struct Phase {
    Seconds duration{};
    int waves = 1;
    int tasks = 1;
    int nodes = 1;              ///< that it runs on
    double errors = 0;          ///< expected in one attempt of the whole phase
    Seconds remote_exposure{};  ///< task time, summed over the other nodes whose blocks it uses
    bool can_checkpoint = true;
    bool is_all_durable = true;  ///< its tasks leave no output or state on their nodes
  };

  bool is_fine_grained() const { return config_.recovery == Recovery::fine; }

  std::optional<StateId> find_or_add_state(const Lineage& lineage, bool is_degraded) {
    if (lineage.count_unfinished_regions() == 0) return std::nullopt;
    is_degraded =
        is_degraded && estimator_.degraded_model_.get_slot_count() < estimator_.full_model_.get_slot_count();
    std::vector<bool> key{is_degraded};
    for (const RegionId region : lineage.get_regions())
      key.push_back(lineage.get_status(region) == Lineage::Status::finished);
    const auto [entry, is_new] =
        states_.try_emplace(std::move(key), static_cast<StateId>(state_queue_.size()));
    if (is_new) state_queue_.emplace_back(lineage, is_degraded);
    return entry->second;
  }

  std::vector<RegionId> find_ready_regions(const Lineage& lineage) const {
    std::vector<RegionId> ready;
    for (const RegionId region : lineage.get_regions()) {
      if (lineage.is_ready(region)) ready.push_back(region);
    }
    if (config_.schedule == pipeline::Schedule::two_at_a_time) {
      const auto get_last_step = [&](RegionId region) {
        return plan_.pipelines[lineage.get_pipeline(region)].steps.back();
      };
      const pipeline::StepId first = get_last_step(std::ranges::min(ready, {}, get_last_step));
      std::erase_if(ready, [&](RegionId region) { return get_last_step(region) != first; });
    }
    return ready;
  }

  void add_layer(Phase& phase, const Lineage& lineage, const std::vector<RegionId>& layer,
                 const CostModel& model) const {
    std::map<PipelineId, bool> runs_all_tasks;
    for (const RegionId region : layer)
      runs_all_tasks[lineage.get_pipeline(region)] |= lineage.get_task(region) != 0;
    PipelineCost combined;
    int remote_nodes = 0;
    for (const auto& [id, full] : runs_all_tasks) {
      int waves = 1;
      for (const pipeline::StepId step : plan_.pipelines[id].steps) {
        const StageId stage = plan_.steps[step].stage;
        const int tasks = estimator_.job_.stages[stage].tasks;
        waves = std::max(waves, model.get_placement(stage).waves);
        phase.nodes = std::max(phase.nodes, model.get_placement(stage).nodes);
        if (full) phase.tasks = std::max(phase.tasks, tasks);
        if (full && step == plan_.stages[stage].process)
          phase.errors += estimator_.error_hazards_[stage] * tasks;
        if (plan_.is_output_stored(step) && plan_.stages[stage].edge == pipeline::EdgeKind::local)
          phase.can_checkpoint = false;
      }
      remote_nodes = std::max(remote_nodes, model.count_remote_datanodes(plan_, id));
      if (full) phase.waves = std::max(phase.waves, waves);
      // One node's tasks are rerun across all the other nodes.
      const Fraction share = full ? 1 : std::ceil(1.0 * waves / phase.nodes) / waves;
      const PipelineCost base_cost = model.estimate_cost(plan_, id, false);
      const bool checkpoints = is_fine_grained() && base_cost.get_duration() > config_.checkpoint_interval;
      combined.add_concurrent_cost(checkpoints ? model.estimate_cost(plan_, id, true) : base_cost, share);
    }
    phase.duration += combined.get_duration();
    phase.remote_exposure += combined.get_duration() * remote_nodes;
  }

  /// Runs the ready regions and the later steps of the same tasks, which do not wait for other tasks.
  Phase simulate_phase(Lineage& lineage, std::vector<RegionId> layer, const CostModel& model) const {
    Phase phase;
    while (!layer.empty()) {
      add_layer(phase, lineage, layer, model);
      std::vector<RegionId> next;
      for (const RegionId region : layer) {
        lineage.start_region(region);
        for (const RegionId consumer : lineage.finish_region(region)) {
          if (lineage.get_task(region) && lineage.get_task(consumer) &&
              is_continuation(lineage.get_pipeline(region), lineage.get_pipeline(consumer))) {
            next.push_back(consumer);
          }
        }
      }
      for (const RegionId region : layer) phase.is_all_durable &= !next.empty() || !lineage.has_state(region);
      layer = std::move(next);
    }
    phase.is_all_durable &= phase.can_checkpoint;
    return phase;
  }

  bool is_continuation(PipelineId earlier, PipelineId later) const {
    return std::ranges::any_of(plan_.pipelines[later].upstream, [&](pipeline::DependencyId id) {
      return plan_.dependencies[id].from == earlier && !plan_.dependencies[id].stored;
    });
  }

  /// Applies a node failure while `running` runs. Returns whether only that node's own tasks are rolled back.
  bool apply_failure(Lineage& lineage, const std::vector<RegionId>& running) const {
    pipeline::Loss loss;
    for (const RegionId region : running) {
      lineage.start_region(region);
      if (lineage.get_task(region).value_or(0) == 0) loss.regions.push_back(region);
    }
    for (const StageId stage : plan_.stages.get_ids()) {
      loss.states.push_back({stage, 0});
      if (plan_.stages[stage].edge == pipeline::EdgeKind::local) loss.results.push_back({stage, 0});
    }
    const std::vector<RegionId> closure = lineage.compute_closure(loss);
    const bool is_isolated =
        closure.size() == loss.regions.size() &&
        std::ranges::all_of(closure, [&](RegionId region) { return lineage.get_task(region).has_value(); });
    // A state cannot represent partial progress, so the other regions restart the phase.
    lineage.reset_running_regions();
    return is_isolated;
  }

  /// The mean duration of a phase whose tasks are retried individually.
  Seconds estimate_with_task_retries(const Phase& phase, const CostModel& model) const {
    const Seconds task = phase.duration / phase.waves;
    const bool resumes = is_fine_grained() && phase.can_checkpoint;
    const Seconds segment =
        resumes ? std::min(phase.is_all_durable ? task : phase.duration, config_.checkpoint_interval) : task;
    // With no free slot, a task waits for its node to return or for another task to end.
    const bool is_saturated = phase.tasks > model.get_slot_count() - estimator_.slots_per_node_;
    const Seconds wait = is_saturated ? std::min(failure_model_.outage, task / 2) : 0_s;
    const Hazard crashes{failure_model_.node_rate, std::max(estimator_.downtime_, wait)};
    const Hazard errors{phase.errors / phase.tasks / task.value(), error_downtime_};
    const auto estimate_hazard_delay = [&](const Hazard& hazard, Seconds exposed, int parallelism) {
      const Seconds max_delay = hazard.estimate_max_delay(phase.duration, exposed, parallelism);
      const Fraction failure_probability = -std::expm1(-hazard.rate * parallelism * phase.duration.value());
      return std::min(max_delay, hazard.estimate_delay(phase.duration, exposed) + task * failure_probability +
                                     hazard.estimate_max_delay(task, std::min(task, exposed), parallelism));
    };
    // Local results are at risk until the last task ends, so no node may fail for one task duration.
    const Hazard any_crash{crashes.rate * phase.nodes, crashes.downtime};
    const Seconds earlier = phase.duration - task;
    const Seconds crash_delay = phase.is_all_durable || resumes
                                    ? estimate_hazard_delay(crashes, segment, phase.nodes)
                                    : any_crash.estimate_delay(task, task) +
                                          crashes.estimate_delay(earlier, phase.duration) -
                                          task * std::expm1(-any_crash.rate * earlier.value());
    const Seconds error_delay =
        estimate_hazard_delay(errors, std::min(task, segment), std::min(phase.tasks, model.get_slot_count()));
    const Seconds stalls =
        failure_model_.stall_time * (failure_model_.node_rate * phase.remote_exposure.value());
    return phase.duration + stalls + Seconds{std::hypot(crash_delay.value(), error_delay.value())};
  }

  ChainState build_state(const Lineage& lineage, bool is_degraded) {
    const CostModel& model = is_degraded ? estimator_.degraded_model_ : estimator_.full_model_;
    const std::vector<RegionId> ready = find_ready_regions(lineage);
    Lineage after = lineage;
    const Phase phase = simulate_phase(after, ready, model);
    const bool stays_degraded = failure_model_.outage > phase.duration;
    const std::optional<StateId> next = find_or_add_state(after, is_degraded && stays_degraded);
    if (!phase.duration.is_positive()) return {0_s, {{next, 1}}};

    Lineage after_failure = lineage;
    const bool is_isolated = apply_failure(after_failure, ready);
    int exposed = phase.nodes;
    for (const RegionId region : lineage.get_regions()) {
      if (lineage.get_status(region) == after_failure.get_status(region)) continue;
      const StageId stage = plan_.steps[plan_.pipelines[lineage.get_pipeline(region)].steps.back()].stage;
      exposed = std::max(exposed, model.get_placement(stage).nodes);
    }
    const double crash_rate = failure_model_.node_rate * exposed;
    const double rate = crash_rate + phase.errors / phase.duration.value();
    if (rate <= 0) return {phase.duration, {{next, 1}}};
    const Hazard hazard{rate,
                        error_downtime_ + (estimator_.downtime_ - error_downtime_) * (crash_rate / rate)};
    const Fraction p_success = 1 / (1 + hazard.estimate_failures(phase.duration));
    const Seconds interval = config_.checkpoint_interval;
    const bool resumes = is_fine_grained() && phase.can_checkpoint && phase.duration > interval;
    if (is_isolated || resumes) {
      const Seconds time = is_isolated ? estimate_with_task_retries(phase, model)
                                       : phase.duration + hazard.estimate_delay(phase.duration, interval);
      return {time, {{next, p_success}, {find_or_add_state(after, stays_degraded), 1 - p_success}}};
    }
    const bool is_over_limit = state_queue_.size() > states_per_pipeline * plan_.pipelines.size();
    const std::optional<StateId> retry = find_or_add_state(is_over_limit ? lineage : after_failure, true);
    return {(Seconds{1 / rate} + hazard.downtime) * (hazard.estimate_failures(phase.duration) * p_success),
            {{next, p_success}, {retry, 1 - p_success}}};
  }

  const RuntimeEstimator& estimator_;
  const Config& config_ = estimator_.input_.config;
  const pipeline::FailureModel& failure_model_ = estimator_.input_.failure_model;
  Seconds error_downtime_ = config_.restart_delay + config_.deploy_overhead;
  pipeline::Plan plan_;
  std::map<std::vector<bool>, StateId> states_;
  std::deque<std::pair<Lineage, bool>> state_queue_;  ///< by StateId: lineage and is_degraded
  IdVector<StateId, ChainState> chain_;
};

RuntimeEstimator::RuntimeEstimator(const OptimizerInput& input)
    : input_(input),
      reduced_job_(make_reduced_job(job_)),
      degraded_model_(job_, cluster_, count_surviving_nodes(input, nodes_, downtime_), slots_per_node_,
                      input.config.copy_time) {}

Seconds RuntimeEstimator::estimate_runtime(const EdgeKinds& edges) const {
  return ChainBuilder(*this, edges).estimate_runtime();
}

}  // namespace faultline::olap
