#include "analysis/metrics/fields.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include "analysis/metrics/metric.hpp"
#include "analysis/statistics/quantiles.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/suggest.hpp"

namespace faultline {
namespace {

std::vector<Field> make_fields() {
  std::vector<Field> fields{{.name = "runs"}};
  for (const ShareField& share : share_fields)
    fields.push_back({.name = std::format("{}_share", share.name), .share = &share});
  for (const OutcomeField& field : outcome_fields) fields.push_back({std::string{field.name}, field.outcome});
  for (const Metric& metric : get_all_metrics()) {
    fields.push_back({.name = std::format("{}.mean", metric.name), .metric = metric.name});
    for (const OrderField& order : order_fields)
      fields.push_back(
          {.name = std::format("{}.{}", metric.name, order.name), .metric = metric.name, .order = &order});
  }
  return fields;
}

}  // namespace

FieldUnit Field::get_unit() const {
  if (share != nullptr || metric == "availability" || metric.ends_with("_share")) return FieldUnit::share;
  if (metric.ends_with("_s")) return FieldUnit::seconds;
  return metric.ends_with("bytes") ? FieldUnit::bytes : FieldUnit::number;
}

std::optional<double> Field::get_value(const StrategyResult& result) const {
  if (order != nullptr) {
    const auto summary = result.get_summary(metric);
    return summary ? *summary.*order->value : std::nullopt;
  }
  if (!has_estimate()) return outcome ? result.count_runs(*outcome) : result.get_run_count();
  const auto estimate = get_estimate(result);
  return estimate ? std::optional{estimate->value} : std::nullopt;
}

std::optional<Estimate> Field::get_estimate(const StrategyResult& result) const {
  if (!has_estimate()) return std::nullopt;
  if (share != nullptr) return share->estimate(result);
  if (order == nullptr) return result.get_mean(metric);
  const Observations observations = result.collect_observations(metric);
  if (observations.get_entries().empty()) return std::nullopt;
  const Quantiles quantiles{observations};
  return quantiles.can_resolve(order->level, result.get_determinism())
             ? std::optional{quantiles.estimate_quantile(order->level)}
             : std::nullopt;
}

std::optional<Estimate> Field::estimate_gap(const StrategyResult& first, const StrategyResult& second,
                                            double tail) const {
  const PairedResults pair{first, second};
  if (share != nullptr)
    return estimate_difference(pair.get_second_result().collect_observations(share->sample_failures),
                               pair.get_first_result().collect_observations(share->sample_failures), tail);
  const Observations first_values = pair.get_first_result().collect_observations(metric);
  const Observations second_values = pair.get_second_result().collect_observations(metric);
  if (order == nullptr) return estimate_difference(first_values, second_values, tail);
  if (first_values.get_entries().empty() || second_values.get_entries().empty()) return std::nullopt;
  return estimate_difference(Quantiles{first_values}, Quantiles{second_values}, order->level,
                             first_values.get_run_count(), tail);
}

std::span<const Field> get_all_fields() {
  static const std::vector<Field> fields = make_fields();
  return fields;
}

const Field& get_field(std::string_view name) {
  const std::span<const Field> fields = get_all_fields();
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found != fields.end()) return *found;
  const std::vector<std::string_view> names(std::from_range, fields | std::views::transform(&Field::name));
  const std::string mean_name = std::format("{}.mean", name);
  const bool lacks_statistic = std::ranges::contains(names, mean_name);
  throw InputError{std::format("results have no field \"{}\"{}", name,
                               format_suggestion(lacks_statistic ? mean_name : name, names))};
}

}  // namespace faultline
