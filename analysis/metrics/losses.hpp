#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "analysis/metrics/strategy_result.hpp"

namespace faultline {

/// The ways in which a result can be incorrect. The first three rank before time and cost. The last two
/// result from at-least-once delivery and do not affect the ranking.
enum class Loss : std::uint8_t {
  failed_jobs,
  lost_records,
  dropped_input,
  duplicate_records,
  overcounted_records
};
using LossSet = std::set<Loss>;

/// "failed_job_share", or the name of the metric that measures the loss.
std::string_view get_loss_name(Loss loss);

/// A paired comparison of one loss between two results.
struct LossComparison {
  Loss loss = Loss::failed_jobs;
  double own_mean = 0;  ///< a share, or a number of records
  double other_mean = 0;
  bool is_lower = false;
  bool is_higher = false;
  bool is_significantly_lower = false;
  bool is_significantly_higher = false;
  /// is_higher, or higher in some runs while the interval does not exclude a material increase.
  bool may_be_higher = false;
};

/// A comparison for each ranked loss that is not in `permitted` and that either result has, in the order of
/// Loss. `tail` is the one-sided significance level.
std::vector<LossComparison> compare_losses(const StrategyResult& own, const StrategyResult& other,
                                           const LossSet& permitted = {}, double tail = tail_probability);

/// The same for duplicate and overcounted records.
std::vector<LossComparison> compare_duplicates(const StrategyResult& own, const StrategyResult& other,
                                               const LossSet& permitted = {});

/// Whether any job failed or got stuck, or any input or record was lost, duplicated or overcounted.
bool has_any_loss(const StrategyResult& result);

}  // namespace faultline
