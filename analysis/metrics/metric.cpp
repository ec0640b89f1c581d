#include "analysis/metrics/metric.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>

namespace faultline {
namespace {

Sample to_sample(double value) { return {value}; }

template <class Dimension>
Sample to_sample(Quantity<Dimension> quantity) {
  return {quantity.value()};
}

Sample to_sample(const std::vector<Seconds>& times) {
  return {std::from_range, times | std::views::transform([](Seconds time) { return time.value(); })};
}

template <class T>
Sample to_sample(const std::optional<T>& value) {
  return value ? to_sample(*value) : Sample{};
}

/// A job that fails because of faults frees its slots, which does not count as a gain for other jobs.
Seconds get_delay(const RunView& run, Seconds actual, Seconds baseline) {
  const Seconds delay = actual - baseline;
  return delay < 0_s && has_failure_from_faults(run.actual, run.baseline) ? 0_s : delay;
}

/// A job that does not succeed even without faults has no delay.
Sample sample_job_delays(const RunView& run) {
  Sample sample;
  for (const auto& [actual, baseline] : std::views::zip(run.actual.latencies, run.baseline.latencies)) {
    if (baseline != never) sample.push_back(get_delay(run, actual, baseline).value());
  }
  return sample;
}

/// The time added by faults. Empty if the baseline does not succeed either.
Sample sample_completion_delay(const RunView& run) {
  if (run.baseline.completion == never) return {};
  return to_sample(get_delay(run, run.actual.completion, run.baseline.completion));
}

Sample sample_cost(const RunView& run) {
  const auto price = run.terms.node_hour_price;
  return price ? Sample{*price * (run.actual.machine_time / 3600_s)} : Sample{};
}

Metric make_counter_metric(Counter counter) {
  return {get_counter_name(counter), [counter](const RunView& run) {
            const auto found = run.actual.counts.find(counter);
            return to_sample(found == run.actual.counts.end() ? 0 : found->second);
          }};
}

/// Has no value unless the workload is a stream.
template <class T>
Sampler make_stream_sampler(T StreamRunMetrics::* member) {
  return [member](const RunView& run) {
    return run.actual.stream ? to_sample(*run.actual.stream.*member) : Sample{};
  };
}

std::vector<Metric> make_metrics() {
  using Run = const RunView&;
  std::vector<Metric> metrics{
      {"completion_s", [](Run run) { return to_sample(run.actual.completion); }},
      {"baseline_s", [](Run run) { return to_sample(run.baseline.completion); }},
      {"delay_s", sample_completion_delay},
      {"useful_work_s", [](Run run) { return to_sample(run.actual.account.useful.work); }},
      {"lost_work_s", [](Run run) { return to_sample(run.actual.account.lost.work); }},
      {"lost_bytes", [](Run run) { return to_sample(run.actual.account.lost.bytes); }},
      {"speculative_work_s", [](Run run) { return to_sample(run.actual.account.speculative.work); }},
      {"abandoned_work_s", [](Run run) { return to_sample(run.actual.account.abandoned.work); }},
      {"protection_bytes", [](Run run) { return to_sample(run.actual.protection); }},
      {"node_hours", [](Run run) { return Sample{run.actual.machine_time / 3600_s}; }},
      {"cost", sample_cost},
      {"faults", [](Run run) { return to_sample(run.actual.faults); }},
      {"flaky_errors", [](Run run) { return to_sample(run.actual.flaky_errors); }},
      {"detection_s", [](Run run) { return to_sample(run.actual.detection); }},
      {"job_latency_s", [](Run run) { return to_sample(run.actual.latencies); }},
      {"job_delay_s", sample_job_delays},
      {"jobs_failed", [](Run run) { return to_sample(run.actual.jobs_failed); }},
      {"dropped_share", [](Run run) { return Sample{run.actual.dropped}; }},
      {"cluster_core_s", [](Run run) { return to_sample(run.actual.core_time.cluster_total); }},
      {"protection_core_s", [](Run run) { return to_sample(run.actual.core_time.protection); }},
      {"detection_core_s", [](Run run) { return to_sample(run.actual.core_time.detection); }},
      {"back_off_core_s", [](Run run) { return to_sample(run.actual.core_time.back_off); }},
      {"slot_wait_core_s", [](Run run) { return to_sample(run.actual.core_time.slot_wait); }},
      {"restore_core_s", [](Run run) { return to_sample(run.actual.core_time.restore); }},
      {"down_core_s", [](Run run) { return to_sample(run.actual.core_time.down); }},
      {"idle_core_s",
       [](Run run) { return to_sample(run.actual.core_time.compute_idle_time(run.actual.account)); }},
      {"lost_capacity_core_s", [](Run run) { return to_sample(run.actual.core_time.lost_capacity); }},
      {"slowdown_core_s", [](Run run) { return to_sample(run.actual.core_time.slowdown); }},
      {"max_lag_s", make_stream_sampler(&StreamRunMetrics::max_lag)},
      {"visible_lag_s", make_stream_sampler(&StreamRunMetrics::visible_lag)},
      {"catch_up_s", make_stream_sampler(&StreamRunMetrics::catch_ups)},
      {"availability", make_stream_sampler(&StreamRunMetrics::availability)},
      {"duplicate_records", make_stream_sampler(&StreamRunMetrics::duplicate_records)},
      {"lost_records", make_stream_sampler(&StreamRunMetrics::lost_records)},
      {"overcounted_records", make_stream_sampler(&StreamRunMetrics::overcounted_records)},
  };
  for (std::size_t index = 0; !get_counter_name(static_cast<Counter>(index)).empty(); ++index)
    metrics.push_back(make_counter_metric(static_cast<Counter>(index)));
  return metrics;
}

}  // namespace

// A switch, so that the compiler warns of a counter without a name.
std::string_view get_counter_name(Counter counter) {
  switch (counter) {
    case Counter::failed_attempts:
      return "failed_attempts";
    case Counter::killed_attempts:
      return "killed_attempts";
    case Counter::speculative_attempts:
      return "speculative_attempts";
    case Counter::restarts:
      return "restarts";
    case Counter::checkpoints:
      return "checkpoints";
    case Counter::failed_checkpoints:
      return "failed_checkpoints";
    case Counter::false_expiries:
      return "false_expiries";
    case Counter::faulty_listings:
      return "faulty_listings";
    case Counter::healthy_listings:
      return "healthy_listings";
    case Counter::faulty_job_listings:
      return "faulty_job_listings";
    case Counter::healthy_job_listings:
      return "healthy_job_listings";
    case Counter::lost_blocks:
      return "lost_blocks";
    case Counter::base_data_losses:
      return "base_data_losses";
    case Counter::intermediate_losses:
      return "intermediate_losses";
    case Counter::base_and_intermediate_losses:
      return "base_and_intermediate_losses";
    case Counter::two_level_losses:
      return "two_level_losses";
  }
  return {};
}

std::span<const Metric> get_all_metrics() {
  static const std::vector<Metric> metrics = make_metrics();
  return metrics;
}

const Metric& get_metric(std::string_view name) {
  const auto metrics = get_all_metrics();
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  if (found == metrics.end()) throw std::out_of_range{"unknown metric " + std::string{name}};
  return *found;
}

}  // namespace faultline
