#include "analysis/metrics/verdict.hpp"

#include <algorithm>
#include <ranges>

namespace faultline {
namespace {

/// The latencies of the jobs that succeeded under both. A run's outcomes are paired by index.
Observations observe_common_latencies(const StrategyResult& own, const StrategyResult& other) {
  Observations times;
  const auto add_latencies = [&](const RunMetrics& metrics, const RunMetrics& counterpart, Fraction weight) {
    for (const auto& [latency, other_latency] : std::views::zip(metrics.latencies, counterpart.latencies)) {
      if (latency != never && other_latency != never) times.add(latency.value(), weight);
    }
  };
  for (const auto& [run, other_run] : std::views::zip(own.runs, other.runs)) {
    add_latencies(run.actual, other_run.actual, run.get_weight());
    const RunResult& counterpart = other_run.unforced_weight > 0 ? other_run : run;
    if (run.unforced_weight > 0)
      add_latencies(run.get_unforced_metrics(), counterpart.get_unforced_metrics(), run.unforced_weight);
    times.end_run();
  }
  return times;
}

void compare_safety(PairedComparison& comparison, double tail, const LossSet& permitted) {
  comparison.losses = compare_losses(*comparison.leader, *comparison.other, permitted, tail);
  const auto differing = std::ranges::find_if(
      comparison.losses, [](const LossComparison& entry) { return entry.is_lower || entry.is_higher; });
  if (differing == comparison.losses.end()) return;
  comparison.has_higher_loss = std::ranges::any_of(comparison.losses, &LossComparison::is_higher);
  comparison.is_safer = differing->is_lower;
  if (comparison.has_higher_loss && std::ranges::any_of(comparison.losses, &LossComparison::is_lower)) {
    const std::vector<LossComparison> reverse =
        compare_losses(*comparison.other, *comparison.leader, permitted, tail);
    for (std::size_t loss = 0; loss < reverse.size(); ++loss) {
      if (!comparison.losses[loss].is_significantly_lower && !reverse[loss].is_significantly_lower) continue;
      comparison.is_safer = comparison.losses[loss].is_lower;
      break;
    }
  }
  comparison.is_less_safe = !comparison.is_safer;
  comparison.is_significantly_safer =
      comparison.is_safer && std::ranges::any_of(comparison.losses, &LossComparison::is_significantly_lower);
}

/// Removes and returns the best.
const StrategyResult& extract_best_result(std::vector<const StrategyResult*>& remaining) {
  const auto is_better = [](const auto& own, const auto& other) {
    return compare_results(own, other).is_leader_better();
  };
  const StrategyResult* best = remaining[select_best_candidate(remaining, is_better)];
  std::erase(remaining, best);
  return *best;
}

}  // namespace

PairedComparison compare_results(const StrategyResult& leader, const StrategyResult& other, double tail,
                                 const LossSet& permitted) {
  PairedComparison result{.leader = &leader, .other = &other};
  compare_safety(result, tail, permitted);
  if (leader.is_stream()) {
    result.availability_gained = estimate_paired_difference(leader, other, "availability", tail);
    result.time_saved = estimate_paired_difference(other, leader, "visible_lag_s", tail);
    return result;
  }
  const PairedResults pair{leader, other};
  const Observations other_times =
      observe_common_latencies(pair.get_second_result(), pair.get_first_result());
  result.time_saved = estimate_difference(
      other_times, observe_common_latencies(pair.get_first_result(), pair.get_second_result()), tail);
  result.other_time = Seconds{estimate_mean(other_times).value_or(Estimate{}).value};
  return result;
}

PairedComparison find_deciding_comparison(std::span<const StrategyResult> results) {
  std::vector<const StrategyResult*> remaining;
  for (const StrategyResult& result : results) remaining.push_back(&result);
  const StrategyResult& leader = extract_best_result(remaining);
  PairedComparison against_second = compare_results(leader, extract_best_result(remaining));
  if (!against_second.is_decided()) return against_second;
  while (!remaining.empty()) {
    if (const PairedComparison next = compare_results(leader, extract_best_result(remaining));
        !next.is_decided())
      return next;
  }
  return against_second;
}

}  // namespace faultline
