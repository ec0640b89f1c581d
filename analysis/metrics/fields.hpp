#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "analysis/metrics/strategy_result.hpp"

namespace faultline {

// The public field names of a result, shared by the JSON output and `expect`.

struct OutcomeField {
  std::string_view name;
  JobOutcome outcome;
};
inline constexpr std::array outcome_fields{OutcomeField{"succeeded", JobOutcome::succeeded},
                                           OutcomeField{"failed", JobOutcome::failed},
                                           OutcomeField{"stuck", JobOutcome::stuck}};

struct OrderField {
  std::string_view name;
  std::optional<double> Summary::* value;
  Fraction level;
};
inline constexpr std::array order_fields{
    OrderField{"min", &Summary::min, 0}, OrderField{"p50", &Summary::p50, 0.5},
    OrderField{"p95", &Summary::p95, 0.95}, OrderField{"p99", &Summary::p99, 0.99},
    OrderField{"max", &Summary::max, 1}};

/// A probability, reported as NAME_share with its interval in NAME_ci95.
struct ShareField {
  std::string_view name;
  Sample (*sample_failures)(const RunView&);
  std::optional<Estimate> (*estimate)(const StrategyResult&);
};
inline constexpr std::array share_fields{
    ShareField{"success", sample_run_failures,
               [](const StrategyResult& result) { return std::optional{result.estimate_success_share()}; }},
    ShareField{
        "job_success", sample_job_failures,
        [](const StrategyResult& result) { return std::optional{result.estimate_job_success_share()}; }},
    ShareField{"deadline", sample_late_jobs,
               [](const StrategyResult& result) { return result.estimate_deadline_share(); }}};

inline std::string_view to_string(JobOutcome outcome) { return outcome_fields.at(to_index(outcome)).name; }

enum class FieldUnit : std::uint8_t { number, share, seconds, bytes };

/// One result value, such as "succeeded" or "completion_s.p95". Exactly one of `outcome`, `share` and
/// `metric` is set, or none for the run count.
struct Field {
  std::string name;
  std::optional<JobOutcome> outcome{};
  const ShareField* share = nullptr;
  std::string_view metric{};
  const OrderField* order = nullptr;  ///< of the metric; null for its mean

  /// nullopt if the field has no value or is withheld.
  std::optional<double> get_value(const StrategyResult& result) const;
  /// The value with its confidence interval. Counts, the minimum and the maximum have none.
  std::optional<Estimate> get_estimate(const StrategyResult& result) const;
  /// The paired difference `first` - `second`. Requires has_estimate().
  std::optional<Estimate> estimate_gap(const StrategyResult& first, const StrategyResult& second,
                                       double tail = tail_probability) const;
  bool has_estimate() const {
    return share != nullptr ||
           (!metric.empty() && (order == nullptr || (order->level > 0 && order->level < 1)));
  }
  FieldUnit get_unit() const;
};

std::span<const Field> get_all_fields();
/// Throws InputError, which suggests the closest name, if `name` is unknown.
const Field& get_field(std::string_view name);

}  // namespace faultline
