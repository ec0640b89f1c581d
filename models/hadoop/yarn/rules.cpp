#include "models/hadoop/yarn/rules.hpp"

#include <algorithm>
#include <cmath>

namespace faultline::yarn {

int count_reduce_requests(const Config& config, const TaskCounts& job) {
  if (job.waiting_maps == 0) return job.waiting_reduces;
  const Fraction share = std::min(static_cast<double>(job.finished_maps) / job.maps, config.reduce_ramp_up);
  const int allowed = std::max(static_cast<int>(job.get_limit() * share),
                               job.get_limit() - job.waiting_maps - job.running_maps);
  return std::clamp(allowed - job.running_reduces, 0, job.waiting_reduces);
}

Seconds get_preemption_delay(const Config& config, const TaskCounts& job) {
  const Seconds unconditional = config.unconditional_preemption_delay < 0
                                    ? Seconds::make_unlimited()
                                    : Seconds{static_cast<double>(config.unconditional_preemption_delay)};
  return job.headroom > 0 ? unconditional : std::min(unconditional, config.preemption_delay);
}

int count_preemptions(const Config& config, const TaskCounts& job) {
  const int max_count =
      std::max(1, static_cast<int>(std::ceil(job.get_limit() * config.reduce_preemption_limit)));
  return std::min({max_count, job.waiting_maps, job.running_reduces});
}

Seconds compute_ipc_connect_duration(const Config& config, Seconds failure_delay) {
  // ipc.client.connect.max.retries.on.timeouts, .max.retries and .retry.interval
  constexpr int timeout_retries = 45;
  constexpr int error_retries = 10;
  constexpr Seconds retry_interval = 1_s;
  return failure_delay == config.ipc_connect_timeout
             ? failure_delay * (timeout_retries + 1)
             : failure_delay + (retry_interval + failure_delay) * error_retries;
}

std::optional<int> select_straggler(const Config& config, const TaskStatistics& stats,
                                    std::span<const SpeculationCandidate> candidates, Seconds now) {
  const int allowed =
      std::max({config.min_speculations, static_cast<int>(config.speculated_share_of_all * stats.tasks),
                static_cast<int>(config.speculated_share_of_running * stats.running)});
  if (!stats.has_mean() || stats.speculative >= allowed) return std::nullopt;
  std::optional<int> selected;
  Seconds latest_end = now + stats.total_duration / stats.finished;
  for (const auto& [task, started, progress] : candidates) {
    const Seconds end = started + (now - started) / std::max(0.0001, progress);
    if (end <= latest_end) continue;
    latest_end = end;
    selected = task;
  }
  return selected;
}

}  // namespace faultline::yarn
