#include "analysis/metrics/losses.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>

namespace faultline {
namespace {

constexpr std::array ranked_losses{Loss::failed_jobs, Loss::lost_records, Loss::dropped_input};
constexpr std::array duplicate_losses{Loss::duplicate_records, Loss::overcounted_records};

/// A relative difference in a loss beyond this is material.
constexpr Fraction material_difference = 0.25;

/// Streams use a fluid model, so rounding can leave a tiny fraction of a record.
double count_loss_records(const RunMetrics& metrics, Loss loss) {
  constexpr double epsilon = 1e-6;
  if (!metrics.stream) return 0;
  double count = metrics.stream->lost_records;
  if (loss == Loss::duplicate_records) count = metrics.stream->duplicate_records;
  if (loss == Loss::overcounted_records) count = metrics.stream->overcounted_records;
  return count > epsilon ? count : 0;
}

/// A stream that ran to its end and lost records failed for that reason only.
bool is_record_loss_failure(const RunView& run) {
  return count_loss_records(run.actual, Loss::lost_records) > 0 && run.actual.stream->ran_to_end;
}

/// One value for each outcome of each run.
Observations observe_loss(const StrategyResult& result, Loss loss, const LossSet& permitted) {
  if (loss == Loss::dropped_input) return result.collect_observations(get_loss_name(loss));
  if (loss != Loss::failed_jobs)
    return result.collect_observations(
        [&](const RunView& run) { return Sample{count_loss_records(run.actual, loss)}; });
  const bool permits_lost_records = permitted.contains(Loss::lost_records);
  return result.collect_observations([&](const RunView& run) {
    if (permits_lost_records && is_record_loss_failure(run)) return Sample{0};
    const Sample failures = sample_job_failures(run);
    return Sample{std::ranges::fold_left(failures, 0.0, std::plus{}) /
                  static_cast<double>(std::max<std::size_t>(failures.size(), 1))};
  });
}

bool has_positive_value(const Observations& observations) {
  return std::ranges::any_of(observations.get_entries(), [](const auto& entry) { return entry.value > 0; });
}

struct RunLoss {
  double unweighted = 0;
  double expected = 0;
};

RunLoss sum_run_loss(const Observations& observations, std::size_t run) {
  RunLoss sum;
  for (const auto& [value, weight] : observations.get_run(run)) {
    sum.unweighted += value;
    sum.expected += weight * value;
  }
  return sum;
}

/// Equal outcomes at similar weights count as equal. Otherwise a rare failure that no setting prevents would
/// make the shortest fault-free run the safest, however slowly it recovers.
bool is_same_loss(RunLoss first, RunLoss second) {
  constexpr double epsilon = 1e-10;
  const auto is_within = [](double left, double right, double tolerance) {
    return std::abs(left - right) <= tolerance * std::max(left, right);
  };
  const bool has_same_outcomes = is_within(first.unweighted, second.unweighted, epsilon);
  return is_within(first.expected, second.expected, has_same_outcomes ? material_difference : epsilon);
}

LossComparison compare_loss(Loss loss, const Observations& own, const Observations& other, bool is_weighted,
                            double tail) {
  int lower_runs = 0;
  int higher_runs = 0;
  for (std::size_t run = 0; run < own.get_run_count(); ++run) {
    const RunLoss own_values = sum_run_loss(own, run);
    const RunLoss other_values = sum_run_loss(other, run);
    if (!is_same_loss(own_values, other_values))
      ++(own_values.expected < other_values.expected ? lower_runs : higher_runs);
  }
  LossComparison comparison{loss, estimate_mean(own)->value, estimate_mean(other)->value};
  const Estimate increase = *estimate_difference(own, other, tail);
  const bool differs = lower_runs + higher_runs > 0;
  comparison.is_lower = differs && increase.value < 0;
  comparison.is_higher = differs && increase.value > 0;
  // Weighted runs differ in weight, so many small gains may not outweigh a few large losses.
  comparison.is_significantly_lower = comparison.is_lower && (increase.high < 0 || !is_weighted) &&
                                      lower_runs > higher_runs &&
                                      is_sign_significant(lower_runs, higher_runs, tail);
  const bool is_mostly_higher =
      higher_runs > lower_runs && is_sign_significant(higher_runs, lower_runs, tail);
  const bool has_positive_interval = is_significantly_positive(increase);
  // With few failed jobs, the interval alone is too narrow to show significance.
  comparison.is_significantly_higher =
      comparison.is_higher &&
      (is_weighted ? is_mostly_higher && has_positive_interval
                   : is_mostly_higher || (has_positive_interval && loss != Loss::failed_jobs));
  comparison.may_be_higher = comparison.is_higher || increase.low > 0 ||
                             (higher_runs > 0 && increase.high > material_difference * comparison.other_mean);
  return comparison;
}

std::vector<LossComparison> compare_each_loss(std::span<const Loss> losses, const StrategyResult& own,
                                              const StrategyResult& other, const LossSet& permitted,
                                              double tail) {
  const PairedResults pair{own, other};
  std::vector<LossComparison> comparisons;
  for (const Loss loss : losses) {
    if (permitted.contains(loss)) continue;
    const Observations own_values = observe_loss(pair.get_first_result(), loss, permitted);
    const Observations other_values = observe_loss(pair.get_second_result(), loss, permitted);
    if (own_values.get_entries().empty() || other_values.get_entries().empty()) continue;
    if (!has_positive_value(own_values) && !has_positive_value(other_values)) continue;
    LossComparison& added = comparisons.emplace_back(
        compare_loss(loss, own_values, other_values, own.is_weighted() || other.is_weighted(), tail));
    added.is_significantly_higher |= added.is_higher && own.is_single_deterministic_run();
  }
  return comparisons;
}

}  // namespace

std::string_view get_loss_name(Loss loss) {
  constexpr std::array names{"failed_job_share", "lost_records", "dropped_share", "duplicate_records",
                             "overcounted_records"};
  return names.at(to_index(loss));
}

std::vector<LossComparison> compare_losses(const StrategyResult& own, const StrategyResult& other,
                                           const LossSet& permitted, double tail) {
  return compare_each_loss(ranked_losses, own, other, permitted, tail);
}

std::vector<LossComparison> compare_duplicates(const StrategyResult& own, const StrategyResult& other,
                                               const LossSet& permitted) {
  return compare_each_loss(duplicate_losses, own, other, permitted, tail_probability);
}

bool has_any_loss(const StrategyResult& result) {
  const auto has_loss = [&](Loss loss) { return has_positive_value(observe_loss(result, loss, {})); };
  return std::ranges::any_of(ranked_losses, has_loss) || std::ranges::any_of(duplicate_losses, has_loss);
}

}  // namespace faultline
