#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/metrics/run_metrics.hpp"
#include "analysis/statistics/quantiles.hpp"

namespace faultline {

struct CauseCount {
  Cause cause;
  int runs = 0;  ///< in which a job ended with this cause
  int jobs = 0;
  Fraction probability = 0;  ///< that a run has such a job
};

/// The runs of one strategy, in order of run ID. Runs with one ID have the same faults under every strategy.
/// Counts are of the runs as simulated; every other value is weighted.
struct StrategyResult {
  std::string name;
  std::vector<RunResult> runs;
  Valuation terms{};
  bool is_deterministic = false;          ///< see is_deterministic_scenario()
  std::vector<std::string> unrecorded{};  ///< metrics newer than the release that stored the runs

  int get_run_count() const { return static_cast<int>(runs.size()); }
  bool is_stream() const { return !runs.empty() && runs.front().actual.stream; }
  /// The single run is exact, although it gives no interval.
  bool is_single_deterministic_run() const { return is_deterministic && runs.size() == 1; }
  int count_runs(JobOutcome outcome) const;
  /// Whether rare faults were forced into any run.
  bool is_weighted() const {
    return std::ranges::any_of(runs, [](const RunResult& run) { return run.unforced_weight > 0; });
  }
  /// Over all runs.
  std::size_t count_jobs() const {
    return runs.empty() ? 0 : runs.size() * runs.front().actual.latencies.size();
  }
  std::size_t count_succeeded_jobs() const;
  /// Whether a job succeeded in any outcome with a positive weight.
  bool has_any_success() const { return get_mean("job_latency_s").has_value(); }
  /// The most frequent first, by weight.
  std::vector<CauseCount> count_causes() const;

  Estimate estimate_success_share() const;
  Estimate estimate_job_success_share() const;
  /// The probability that a job meets the deadline. nullopt without a deadline.
  std::optional<Estimate> estimate_deadline_share() const;

  /// The values of `sample` for each simulation, with its weight.
  Observations collect_observations(const Sampler& sample) const;
  Observations collect_observations(std::string_view metric) const;
  Determinism get_determinism() const;
  /// nullopt if `metric` has no value.
  std::optional<Estimate> get_mean(std::string_view metric) const {
    return estimate_mean(collect_observations(metric));
  }
  double get_mean_or_zero(std::string_view metric) const {
    return get_mean(metric).value_or(Estimate{}).value;
  }
  std::optional<Summary> get_summary(std::string_view metric) const {
    return compute_summary(collect_observations(metric), get_determinism());
  }
};

// Each returns 1 for a failure or a missed deadline, else 0.
Sample sample_run_failures(const RunView& run);
Sample sample_job_failures(const RunView& run);
Sample sample_late_jobs(const RunView& run);

/// Two results, restricted to their common runs. They differ only if shards or runs are missing.
class PairedResults {
 public:
  PairedResults(const StrategyResult& first, const StrategyResult& second);
  const StrategyResult& get_first_result() const { return trimmed_ ? trimmed_->first : first_; }
  const StrategyResult& get_second_result() const { return trimmed_ ? trimmed_->second : second_; }

 private:
  const StrategyResult& first_;
  const StrategyResult& second_;
  std::optional<std::pair<StrategyResult, StrategyResult>> trimmed_;
};

/// The paired difference `first` - `second` in the mean of `metric`.
std::optional<Estimate> estimate_paired_difference(const StrategyResult& first, const StrategyResult& second,
                                                   std::string_view metric, double tail = tail_probability);

}  // namespace faultline
