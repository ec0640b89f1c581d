#include "analysis/report/builders.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <ranges>

#include "analysis/experiment/findings.hpp"
#include "analysis/metrics/fields.hpp"
#include "analysis/metrics/metric.hpp"
#include "sim/core/format.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

/// pandas and R both read "Inf", and an empty cell as missing.
std::string format_data_value(std::optional<double> value) {
  if (!value) return "";
  if (std::isinf(*value)) return *value > 0 ? "Inf" : "-Inf";
  return *value == 0 ? "0" : format_exact(*value);
}

CellRow make_key_headings(const Study& study) {
  CellRow row{"point"};
  for (const Axis& axis : study.axes) {
    row.emplace_back(axis.key, CellFlag::free_text);
    row.emplace_back(axis.key + "_number", CellFlag::free_text);
  }
  row.emplace_back("strategy");
  return row;
}

CellRow make_key_cells(const Study& study, std::size_t point, const StrategyResult& result) {
  CellRow row{std::to_string(point)};
  const std::vector<std::string>& values = study.points[point].values;
  for (std::size_t axis = 0; axis < study.axes.size(); ++axis) {
    const std::string value =
        axis < values.size() && !values[axis].empty() ? values[axis] : study.axes[axis].current.value_or("");
    row.emplace_back(value, CellFlag::free_text);
    row.emplace_back(format_data_value(study.axes[axis].scale.parse_amount(value)));
  }
  row.emplace_back(result.name, CellFlag::free_text);
  return row;
}

/// The mean of the finite values, which are those of the jobs that completed.
std::optional<double> compute_run_mean(const Sample& sample) {
  if (sample.empty()) return std::nullopt;
  double sum = 0;
  double count = 0;
  for (const double value : sample) {
    if (std::isinf(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : sample.front();
}

CellRow make_outcome_row(CellRow row, const StrategyResult& result, const RunResult& run,
                         const RunMetrics& metrics, Fraction weight) {
  const std::string_view draw = run.unforced_weight == 0  ? "plain"
                                : &metrics == &run.actual ? "struck"
                                                          : "calm";
  row.insert(row.end(),
             {std::to_string(to_index(run.run)), draw, format_exact(weight), to_string(metrics.outcome)});
  for (const Metric& metric : get_all_metrics()) {
    const bool is_recorded = !std::ranges::contains(result.unrecorded, metric.name);
    const Sample sample = is_recorded ? metric.sample({metrics, run.baseline, result.terms}) : Sample{};
    row.emplace_back(format_data_value(compute_run_mean(sample)));
  }
  const std::string causes =
      join_strings(metrics.causes | std::views::keys | std::views::transform(&Cause::text), "; ");
  row.emplace_back(causes, causes.empty() ? CellFlag::none : CellFlag::free_text);
  return row;
}

void add_summary_rows(const CellRow& key_cells, const StrategyResult& result,
                      std::optional<std::string_view> status, const RowCallback& add_row) {
  const auto add_summary = [&](std::string_view name, const Summary& summary) {
    CellRow row = key_cells;
    row.insert(row.end(), {name, std::format("{}", summary.mean.runs)});
    for (const double value : {summary.mean.value, summary.mean.low, summary.mean.high})
      row.emplace_back(format_data_value(value));
    for (const OrderField& field : order_fields) row.emplace_back(format_data_value(summary.*field.value));
    if (status) row.emplace_back(*status);
    add_row(row);
  };
  for (const ShareField& field : share_fields) {
    if (const auto share = field.estimate(result))
      add_summary(std::format("{}_share", field.name), {.mean = *share});
  }
  for (const Metric& metric : get_all_metrics()) {
    if (const auto summary = result.get_summary(metric.name)) add_summary(metric.name, *summary);
  }
}

}  // namespace

void for_each_run_row(const Study& study, const StudyResults& results, const RowCallback& add_row) {
  CellRow headings = make_key_headings(study);
  headings.insert(headings.end(), {"run", "draw", "weight", "outcome"});
  for (const Metric& metric : get_all_metrics()) headings.emplace_back(metric.name);
  headings.emplace_back("causes");
  add_row(headings);
  for (const auto& [point, strategies] : results.points) {
    if (study.points[point].role == PointRole::reference) continue;
    for (const StrategyResult& result : strategies) {
      const CellRow key_cells = make_key_cells(study, point, result);
      for (const RunResult& run : result.runs) {
        run.for_each_outcome([&](const RunMetrics& metrics, Fraction weight) {
          add_row(make_outcome_row(key_cells, result, run, metrics, weight));
        });
      }
    }
  }
}

void for_each_summary_row(const Study& study, const StudyResults& results, const RowCallback& add_row) {
  CellRow headings = make_key_headings(study);
  headings.insert(headings.end(), {"metric", "runs", "mean", "ci95_low", "ci95_high"});
  for (const OrderField& field : order_fields) headings.emplace_back(field.name);
  if (has_setting_axis(study)) headings.emplace_back("standing");
  add_row(headings);
  if (results.points.empty()) return;
  const auto findings = has_setting_axis(study) ? std::optional{analyze_sweep(study, results)} : std::nullopt;
  constexpr std::array statuses{"best", "current", "tie", "rejected", ""};  // by CandidateStatus
  for (std::size_t point_index = 0; point_index < results.points.size(); ++point_index) {
    const auto& [point, strategies] = results.points[point_index];
    if (study.points[point].role == PointRole::reference) continue;
    for (std::size_t strategy = 0; strategy < strategies.size(); ++strategy) {
      std::optional<std::string_view> status;
      if (findings) status = statuses.at(to_index(get_status(*findings, {point_index, strategy})));
      add_summary_rows(make_key_cells(study, point, strategies[strategy]), strategies[strategy], status,
                       add_row);
    }
  }
}

}  // namespace faultline
