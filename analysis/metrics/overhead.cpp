#include "analysis/metrics/overhead.hpp"

#include <algorithm>
#include <array>
#include <format>

namespace faultline {
namespace {

struct OverheadField {
  std::string_view label;
  std::string_view metric;
};

/// In the order of OverheadKind.
constexpr std::array overhead_fields{
    OverheadField{"lost work", "lost_work_s"},     OverheadField{"waiting for detection", "detection_core_s"},
    OverheadField{"back-off", "back_off_core_s"},  OverheadField{"waiting for slots", "slot_wait_core_s"},
    OverheadField{"restore", "restore_core_s"},    OverheadField{"down time", "lost_capacity_core_s"},
    OverheadField{"slow hosts", "slowdown_core_s"}};

/// The cost of a slow host appears as idle time or as speculative work.
Sample get_bounded_slowdown(const RunView& run) {
  const auto get_unproductive_time = [](const RunMetrics& metrics) {
    return metrics.core_time.compute_idle_time(metrics.account) + metrics.account.speculative.work;
  };
  const Work added = get_unproductive_time(run.actual) - get_unproductive_time(run.baseline);
  return {std::min(run.actual.core_time.slowdown, std::max(added, Work{})).value()};
}

Sample get_detection_time(const RunView& run) {
  return {(run.actual.core_time.detection + run.actual.core_time.undetected).value()};
}

double get_mean_core_time(const StrategyResult& result, OverheadKind kind) {
  const auto get_mean = [&](const Sampler& sample) {
    return estimate_mean(result.collect_observations(sample)).value_or(Estimate{}).value;
  };
  if (kind == OverheadKind::detection) return get_mean(get_detection_time);
  if (kind == OverheadKind::slowdown && !result.is_stream()) return get_mean(get_bounded_slowdown);
  const std::string_view metric = overhead_fields.at(to_index(kind)).metric;
  const bool needs_fallback =
      kind == OverheadKind::down_time && std::ranges::contains(result.unrecorded, metric);
  return result.get_mean_or_zero(needs_fallback ? "down_core_s" : metric);
}

}  // namespace

std::optional<Overhead> find_largest_overhead(const StrategyResult& result) {
  const double cluster_time = result.get_mean_or_zero("cluster_core_s");
  if (cluster_time <= 0) return std::nullopt;
  // An overhead of less than a tenth of the delay on one core is not its cause.
  const Fraction min_share = std::max(1e-9, result.get_mean_or_zero("job_delay_s") / 10 / cluster_time);
  std::optional<Overhead> largest;
  for (const OverheadKind kind : IdRange<OverheadKind>{overhead_fields.size()}) {
    const Fraction share = get_mean_core_time(result, kind) / cluster_time;
    if (share > (largest ? largest->share : min_share)) largest = {kind, share};
  }
  return largest;
}

std::string describe_overhead(const Overhead& overhead) {
  return std::format(
      "{} ({} of the cluster's time{})", overhead_fields.at(to_index(overhead.kind)).label,
      format_time_share(overhead.share),
      overhead.kind == OverheadKind::down_time ? " is capacity lost to down nodes or services" : "");
}

std::string format_time_share(Fraction share) {
  return share < 0.0005 ? "<0.1%" : std::format("{:.1f}%", 100 * share);
}

}  // namespace faultline
