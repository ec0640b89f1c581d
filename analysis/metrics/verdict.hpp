#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/metrics/losses.hpp"

namespace faultline {

/// Compares two strategies by run and by job. With one job, its latency is the completion time.
struct PairedComparison {
  const StrategyResult* leader = nullptr;
  const StrategyResult* other = nullptr;
  /// The failed jobs, lost records and dropped input of `leader` against those of `other`.
  std::vector<LossComparison> losses{};
  /// Whether `leader` has the lower or the higher losses. If each is lower in some loss, the first loss that
  /// differs significantly decides, or else the first that differs.
  bool is_safer = false;
  bool is_less_safe = false;
  /// `leader` is safer in significantly more runs.
  bool is_significantly_safer = false;
  /// `leader` is worse in at least one loss, so it cannot win.
  bool has_higher_loss = false;
  /// The latency of `other` minus that of `leader`, over the jobs that succeeded under both. For a stream,
  /// the visible lag.
  std::optional<Estimate> time_saved{};
  /// The mean latency of `other` over the same jobs.
  Seconds other_time{};
  /// A stream's availability under `leader` minus that under `other`.
  std::optional<Estimate> availability_gained{};

  bool has_availability_gap() const { return availability_gained && availability_gained->value != 0; }
  /// The criterion that decides between equally safe strategies.
  const std::optional<Estimate>& get_gain() const {
    return has_availability_gap() ? availability_gained : time_saved;
  }
  bool is_decided() const {
    return !has_higher_loss && (is_significantly_safer || is_significantly_positive(get_gain()));
  }
  /// By losses, then by availability, then by time.
  bool is_leader_better() const { return is_safer || (!is_less_safe && get_gain() && get_gain()->value > 0); }
};

/// `tail` is the one-sided significance level. The losses in `permitted` are ignored.
PairedComparison compare_results(const StrategyResult& leader, const StrategyResult& other,
                                 double tail = tail_probability, const LossSet& permitted = {});

/// The index of the last candidate that beats the best one before it. Paired comparisons are not transitive,
/// so the standard algorithms do not apply.
std::size_t select_best_candidate(std::span<const StrategyResult* const> candidates, const auto& is_better) {
  std::size_t best = 0;
  for (std::size_t other = 1; other < candidates.size(); ++other) {
    if (is_better(*candidates[other], *candidates[best])) best = other;
  }
  return best;
}

/// Ranks two or more strategies by losses, then by time. Compares the first with the best one that it does
/// not significantly beat or, if it beats all, with the second.
PairedComparison find_deciding_comparison(std::span<const StrategyResult> results);

}  // namespace faultline
