#include "analysis/report/table.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <ranges>

#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

/// For a time without a finite value: "never" if it is infinite, no_value if it has no observations.
std::string format_missing_time(const StrategyResult& result, std::string_view metric) {
  return std::string{result.collect_observations(metric).get_entries().empty() ? no_value : "never"};
}

}  // namespace

std::string ReportTable::format_legend() const {
  std::vector<std::string> sentences;
  for (const auto& [heading, description] : std::views::zip(rows.front(), descriptions)) {
    if (!description.empty()) sentences.push_back(std::format("{}: {}.", heading.text, description));
  }
  if (!note.empty()) sentences.push_back(note);
  if (std::ranges::contains(rows | std::views::join, CellFlag::partial, &Cell::flag))
    sentences.emplace_back("*: excludes failed and stuck jobs, so it is an underestimate.");
  return join_strings(sentences, " ");
}

ReportTable make_results_table(std::string_view corner_cell, std::span<const TableRow> rows,
                               const std::vector<Column>& layout) {
  ReportTable table{.rows = {CellRow{corner_cell}}, .descriptions = {""}};
  for (const Column& column : layout) {
    table.rows.front().emplace_back(column.heading);
    table.descriptions.emplace_back(column.description);
  }
  for (const auto& [label, result] : rows) {
    CellRow& row = table.rows.emplace_back(CellRow{label});
    for (const Column& column : layout) row.push_back(column.format_cell(*result));
  }
  return table;
}

ReportTable make_titled_table(std::string_view title, const std::vector<Column>& layout,
                              std::span<const StrategyResult> results) {
  std::vector<TableRow> rows;
  for (const StrategyResult& result : results) rows.push_back({result.name, &result});
  ReportTable table = make_results_table("strategy", rows, layout);
  table.title = title;
  return table;
}

std::string get_metric_label(std::string_view metric) {
  static const std::map<std::string_view, std::string_view> labels{
      {"completion_s", "completion time"},  {"baseline_s", "fault-free time"},
      {"detection_s", "detection time"},    {"visible_lag_s", "peak visible lag"},
      {"max_lag_s", "peak processing lag"}, {"catch_up_s", "catch-up time"},
      {"dropped_share", "dropped input"},   {"jobs_failed", "failed jobs"},
      {"node_hours", "node-hours"}};
  if (const auto found = labels.find(metric); found != labels.end()) return std::string{found->second};
  std::string label{metric.ends_with("_s") ? metric.substr(0, metric.size() - 2) : metric};
  std::ranges::replace(label, '_', ' ');
  return metric.ends_with("_core_s") ? label + " time" : label;
}

std::string get_field_label(const Field& field) {
  // In the order of share_fields.
  constexpr std::array share_labels{"run success rate", "job success rate", "on-time rate"};
  if (field.share != nullptr) return share_labels.at(field.share - share_fields.data());
  if (field.metric.empty())
    return field.outcome ? std::format("number of {} runs", field.name) : "number of runs";
  return std::format("{} {}", field.order != nullptr ? field.order->name : "mean",
                     get_metric_label(field.metric));
}

std::string format_field_value(const Field& field, double value) {
  constexpr std::array by_unit{format_number, format_share, format_seconds, format_bytes};
  return by_unit.at(to_index(field.get_unit()))(value);
}

std::string format_seconds(double seconds) {
  // The maximum rounding error of a difference of two simulated times.
  constexpr double clock_error = 5e-10;
  if (std::abs(seconds) < clock_error) return format_duration(0_s);
  return Seconds{seconds} == never ? "never" : format_duration(Seconds{seconds});
}
std::string format_bytes(double bytes) { return format_size(Bytes{bytes}); }

CellFormatter make_mean_formatter(std::string_view metric, std::string (*format)(double)) {
  return [=](const StrategyResult& result) {
    const auto mean = result.get_mean(metric);
    return mean ? format(mean->value) : std::string{no_value};
  };
}

CellFormatter make_mean_time_formatter(std::string_view metric) {
  return [=](const StrategyResult& result) -> Cell {
    const auto summary = result.get_summary(metric);
    if (!summary) return format_missing_time(result, metric);
    return {format_seconds(summary->mean.value),
            Seconds{*summary->max} == never ? CellFlag::partial : CellFlag::none};
  };
}

CellFormatter make_field_formatter(const Field& field) {
  if (field.order == nullptr && field.get_unit() == FieldUnit::seconds)
    return make_mean_time_formatter(field.metric);
  return [&field](const StrategyResult& result) {
    const auto value = field.get_value(result);
    return value ? format_field_value(field, *value) : std::string{no_value};
  };
}

Column make_margin_column(const Field& field) {
  const auto format_margin = [&field](const StrategyResult& result) {
    const auto value = field.get_estimate(result);
    const bool is_known = value && value->has_interval() && std::isfinite(value->high);
    if (!is_known) return std::string{no_value};
    constexpr double relative_error = 1e-12;
    return format_field_value(
        field, value->get_margin() > relative_error * std::abs(value->value) ? value->get_margin() : 0);
  };
  return {"+/-", format_margin, "its 95% confidence interval"};
}

CellFormatter make_quantile_formatter(std::string_view metric, std::optional<double> Summary::* statistic) {
  return [=](const StrategyResult& result) {
    const auto summary = result.get_summary(metric);
    if (!summary) return format_missing_time(result, metric);
    const std::optional<double> value = *summary.*statistic;
    return value ? format_seconds(*value) : std::string{no_value};
  };
}

std::string format_succeeded_runs(const StrategyResult& result) {
  if (result.is_weighted()) return format_share(result.estimate_success_share().value);
  return std::format("{}/{}", result.count_runs(JobOutcome::succeeded), result.get_run_count());
}

std::string format_succeeded_jobs(const StrategyResult& result) {
  if (result.is_weighted()) return format_share(result.estimate_job_success_share().value);
  return std::format("{}/{}", result.count_succeeded_jobs(), result.count_jobs());
}

}  // namespace faultline
