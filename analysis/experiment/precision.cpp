#include "analysis/experiment/precision.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/experiment/confidence.hpp"

namespace faultline {
namespace {

/// The estimated factor by which the run count of `result` must grow.
double get_precision_shortage(const StrategyResult& result, const Scenario& scenario, const Field& field,
                              Fraction precision) {
  const auto estimate = field.get_estimate(result);
  if (!estimate || std::isinf(estimate->value)) return 0;
  if (!estimate->has_interval()) return 2;
  const bool has_variance = estimate->get_margin() > 0;
  const double margin_shortage =
      has_variance ? std::pow(estimate->get_margin() / (precision * std::abs(estimate->value)), 2) : 0;
  // Equal runs may have missed a fault. By the rule of three, n runs without it give the bound p < 3/n.
  const bool may_miss_fault =
      has_unsampled_fault(result, scenario) ||
      (!has_variance && result.get_determinism() == Determinism::stochastic && !result.is_weighted());
  return std::max({margin_shortage, may_miss_fault ? 3 / precision / result.get_run_count() : 0,
                   get_run_shortage(result, scenario, field)});
}

}  // namespace

int get_precision_run_count(const Study& study, const StudyResults& results, const Field& field,
                            Fraction precision) {
  double max_shortage = 0;
  for (const auto& [point, strategies] : results.points) {
    for (const StrategyResult& result : strategies)
      max_shortage = std::max(max_shortage,
                              get_precision_shortage(result, study.points[point].scenario, field, precision));
  }
  return max_shortage <= 1 ? study.runs.count : grow_run_count(study.runs.count, max_shortage);
}

// 10% above the estimate, but at most 8 times per step, since the estimate is uncertain.
int grow_run_count(int runs, double shortage) {
  return std::min(max_precision_runs, static_cast<int>(std::ceil(runs * std::min(1.1 * shortage, 8.0))));
}

}  // namespace faultline
