#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/metrics/fields.hpp"
#include "analysis/report/report.hpp"

namespace faultline {

// Tables of results.

using CellFormatter = std::function<Cell(const StrategyResult&)>;

struct Column {
  std::string heading;
  CellFormatter format_cell;
  std::string_view description{};  ///< for the legend; empty if the heading is sufficient
};

struct TableRow {
  std::string label;
  const StrategyResult* result;
};

ReportTable make_results_table(std::string_view corner_cell, std::span<const TableRow> rows,
                               const std::vector<Column>& layout);
/// A results table with `title` and one row per strategy.
ReportTable make_titled_table(std::string_view title, const std::vector<Column>& layout,
                              std::span<const StrategyResult> results);

/// "completion time" for "completion_s".
std::string get_metric_label(std::string_view metric);
/// "p95 completion time" for "completion_s.p95".
std::string get_field_label(const Field& field);

inline constexpr std::string_view no_value = "-";
std::string format_seconds(double seconds);
std::string format_bytes(double bytes);
/// In the unit of `field`.
std::string format_field_value(const Field& field, double value);

CellFormatter make_mean_formatter(std::string_view metric, std::string (*format)(double));
/// A mean that excludes infinite times is flagged as partial, since it understates the time.
CellFormatter make_mean_time_formatter(std::string_view metric);
CellFormatter make_quantile_formatter(std::string_view metric, std::optional<double> Summary::* statistic);
CellFormatter make_field_formatter(const Field& field);
Column make_margin_column(const Field& field);
std::string format_succeeded_runs(const StrategyResult& result);
std::string format_succeeded_jobs(const StrategyResult& result);

}  // namespace faultline
