#include <algorithm>
#include <cmath>
#include <format>

#include "models/dataflow/estimate.hpp"
#include "models/flink/config.hpp"
#include "models/pipeline/failure_model.hpp"
#include "models/runtime/copy_cost.hpp"

namespace faultline::flink {
namespace {

/// The total upload of incremental checkpoints is independent of their frequency. This many between faults
/// keeps the repeated work near 1%.
constexpr double checkpoints_between_faults = 50;
constexpr Seconds min_interval = 10_s;
/// Applies to any job duration: more frequent checkpoints would save less than a restart costs.
constexpr Seconds absolute_min_interval = 1_s;

/// A stream's checkpoints may take this share of its spare capacity, whatever their size.
constexpr Fraction max_headroom_share = 0.25;

/// The default overheads, under high availability.
Config make_cost_config() {
  Config config = get_config_table().bind();
  config.high_availability = HighAvailability::kubernetes;
  return config;
}

std::string format_whole_seconds(Seconds time) { return std::format("{:.0f}s", std::floor(time.value())); }

using ConfigEntries = decltype(StrategyText::config);

Seconds estimate_upload_time(const Job& job, const Cluster& cluster) {
  const int slots = pipeline::count_usable_slots(job, cluster.get_node_count(), cluster.node.cores);
  return pipeline::estimate_state_transfer(job, cluster, std::min(slots, cluster.get_node_count()));
}

ConfigEntries make_checkpoint_keys(Seconds interval, Seconds pause, Seconds upload) {
  return {{"execution.checkpointing.interval", format_whole_seconds(interval)},
          {"execution.checkpointing.min-pause", format_whole_seconds(std::max(pause, interval / 2))},
          {"execution.checkpointing.timeout", format_whole_seconds(std::max(600_s, upload * 10))}};
}

/// The interval at which the pauses and files of checkpoints take `max_headroom_share`; zero without
/// headroom.
Seconds estimate_sustainable_interval(const Job& job, const Cluster& cluster, const Stream& stream) {
  const Config config = make_cost_config();
  const int slots = pipeline::count_usable_slots(job, cluster.get_node_count(), cluster.node.cores);
  const double cores = static_cast<double>(cluster.get_node_count()) * cluster.node.cores;
  Seconds longest_thread;
  Seconds time_per_core;
  Seconds file_time_per_core;
  for (const Stage& stage : job.stages) {
    const Seconds stage_time = pipeline::compute_mean_task_time(stage) * stage.tasks;
    const int instances = std::min(slots, stage.tasks);
    longest_thread = std::max(longest_thread, stage_time / instances);
    time_per_core += stage_time / cores;
    if (stage.state.is_positive()) file_time_per_core += config.file_time * (instances / cores);
  }
  const Fraction headroom = 1 - std::max(longest_thread, time_per_core) / stream.duration;
  const Seconds cost = config.sync_pause + config.commit_time + file_time_per_core;
  return headroom > 0 ? cost / (headroom * max_headroom_share) : 0_s;
}

// Output is visible one interval late, so the interval leaves most of the lag objective for recoveries.
ConfigEntries make_stream_keys(const Scenario& scenario, const Stream& stream) {
  const Job& job = scenario.workload.jobs.front();
  const Seconds objective = stream.lag_objective.value_or(180_s);
  const Seconds sustainable = estimate_sustainable_interval(job, scenario.cluster, stream);
  const Seconds interval = std::clamp(std::clamp(sustainable, objective / 6, objective / 2), 1_s, 60_s);
  ConfigEntries keys = make_checkpoint_keys(interval, 0_s, estimate_upload_time(job, scenario.cluster));
  keys.insert(keys.end(), {{"execution.checkpointing.unaligned.enabled", "true"},
                           {"execution.state-recovery.from-local", "true"},
                           {"kubernetes.jobmanager.replicas", "2"}});
  return keys;
}

/// The time that the threads of `job` on `slots` slots need to write all its state, at any store bandwidth.
Seconds estimate_state_copy(const Job& job, int slots) {
  static const Seconds per_gigabyte = make_cost_config().copy_time;
  Seconds time;
  for (const Stage& stage : job.stages)
    time += to_core_time(compute_copy_work(per_gigabyte, stage.state)) / std::min(slots, stage.tasks);
  return time;
}

ConfigEntries make_bounded_keys(const Scenario& scenario) {
  const Cluster& cluster = scenario.cluster;
  Seconds duration = 1_s;
  Seconds upload;
  Seconds copy;
  Seconds result_transfer;  // for which a job's result occupies the disks and links that checkpoints use
  double error_rate = 0;
  for (const JobId id : scenario.workload.jobs.get_ids()) {
    const Job& job = scenario.workload.jobs[id];
    const int slots = pipeline::count_usable_slots(job, cluster.get_node_count(), cluster.node.cores);
    duration = std::max(duration, pipeline::estimate_duration(job, cluster, slots));
    upload = std::max(upload, estimate_upload_time(job, cluster));
    copy = std::max(copy, estimate_state_copy(job, slots));
    const int writers = std::min(job.stages.back().tasks, cluster.get_node_count());
    result_transfer = std::max(
        result_transfer, pipeline::estimate_storage_transfer(job.stages.back().output, cluster, writers));
    error_rate = std::max(error_rate, pipeline::estimate_recurring_failure_rate(scenario, id, slots));
  }
  Seconds mtbf = pipeline::estimate_time_between_faults(scenario, duration);
  if (error_rate > 0) mtbf = Seconds{1 / (1_s / mtbf + error_rate)};
  const Seconds exposure = std::min(duration, mtbf);
  // State grows with progress, so a checkpoint that starts at t completes at t x (1 + upload / duration),
  // plus its requests. The first should complete halfway through the job, unless its upload would delay a job
  // that is already storage-bound.
  const Seconds requests = cluster.storage.latency + make_cost_config().get_finalization_time(cluster);
  const Seconds max_interval =
      std::min(upload, result_transfer) > duration / 2
          ? Seconds::make_unlimited()
          : std::max(absolute_min_interval,
                     (duration / 2 - requests) / (1 + std::max(upload, copy) / duration));
  // The pause grows with the fraction of the job's duration that uploads would take.
  const Seconds pause = std::min(max_interval, upload * std::min(upload / duration, 2.0) / 2);
  const Seconds interval =
      std::min(max_interval, std::max({min_interval, exposure / checkpoints_between_faults, pause}));
  ConfigEntries keys = make_checkpoint_keys(interval, pause, upload);
  keys.emplace_back("flink.scale-up", "if-faster");
  return keys;
}

}  // namespace

StrategyText make_default_strategy(const Scenario& scenario) {
  const std::optional<Stream>& stream = scenario.workload.stream;
  ConfigEntries keys = stream ? make_stream_keys(scenario, *stream) : make_bounded_keys(scenario);
  keys.insert(keys.end(),
              {{"execution.checkpointing.tolerable-failed-checkpoints", "unlimited"},
               {"execution.checkpointing.incremental", "true"},
               {"state.backend.type", "rocksdb"},
               {"taskmanager.network.memory.buffer-debloat.enabled", "true"},
               {"heartbeat.interval", "2s"},
               {"restart-strategy.type", "fixed-delay"},
               {"restart-strategy.fixed-delay.attempts",
                pipeline::find_max_attempt_failure_probability(scenario) >= 1 ? "20" : "unlimited"},
               {"high-availability.type", "kubernetes"},
               {"scheduler-mode", "reactive"}});
  return {"checkpoint", std::move(keys)};
}

}  // namespace faultline::flink
