#include <algorithm>
#include <cmath>
#include <format>
#include <set>

#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

bool is_day_fraction(std::string_view cell) {
  const auto number = parse_decimal(cell);
  return number >= 0 && number < 1;
}

std::size_t get_max_width(std::span<const std::string_view> values) {
  return std::ranges::max(values, {}, &std::string_view::size).size();
}

/// `digits` is "14", "1430" or "143000".
std::string expand_clock_digits(std::string_view digits) {
  const std::string full = std::format("{:0<6}", digits);
  return std::format("{}:{}:{}", full.substr(0, 2), full.substr(2, 2), full.substr(4));
}

std::string expand_day_fraction(std::string_view cell) {
  const long seconds = std::min(std::lround(parse_decimal(cell).value_or(0) * one_day.value()), 86399L);
  return std::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

/// Restores the leading zeros that a spreadsheet drops.
std::string pad_digits(std::string_view digits, std::size_t width) {
  return std::format("{:0>{}}", digits, width);
}

std::vector<std::string> expand_clocks(std::span<const std::string_view> values) {
  const bool are_fractions = std::ranges::all_of(values, is_day_fraction);
  if (values.empty() || (!are_fractions && !std::ranges::all_of(values, is_digits))) return {};
  const std::size_t width = get_max_width(values);
  if (width < 3) return {};
  std::vector<std::string> clocks;
  for (const std::string_view value : values) {
    clocks.push_back(are_fractions ? expand_day_fraction(value)
                                   : expand_clock_digits(pad_digits(value, width > 4 ? 6 : 4)));
    if (!parse_time_of_day(clocks.back())) return {};
  }
  return clocks;
}

/// The format of a column of dates with no separators.
struct CompactFormat {
  std::size_t width = 0;
  std::size_t first_field_width = 0;  ///< 4 for a full year; with 2, the date order is undetermined

  std::string expand_date(std::string_view cell) const {
    if (!is_digits(cell) || cell.size() + 1 < width || cell.size() > width) return std::string{cell};
    const std::string digits = pad_digits(cell, width);
    const std::string clock = digits.substr(first_field_width + 4);
    return std::format("{}-{}-{}{}", digits.substr(0, first_field_width), digits.substr(first_field_width, 2),
                       digits.substr(first_field_width + 2, 2),
                       clock.empty() ? "" : ' ' + expand_clock_digits(clock));
  }

  double compute_valid_share(const std::set<std::string_view>& values,
                             std::span<const DateOrder> orders) const {
    const std::size_t date_width = first_field_width + 4;
    if (width < date_width || width > date_width + 6) return 0;
    std::ptrdiff_t valid_count = 0;
    for (const DateOrder order : orders) {
      const auto is_valid = [&](std::string_view value) {
        return parse_date(expand_date(value), order).has_value();
      };
      valid_count = std::max(valid_count, std::ranges::count_if(values, is_valid));
    }
    return static_cast<double>(valid_count) / static_cast<double>(values.size());
  }
};

std::optional<CompactFormat> find_compact_format(const LogTable& table,
                                                 std::span<const std::size_t> columns) {
  const Sheet& sheet = table.sheet;
  std::vector<std::string_view> cells;
  for (const std::size_t date_column : columns) cells.append_range(sheet.get_values(date_column));
  // Parsing is slow, and an evenly spaced sample determines the format.
  constexpr std::ptrdiff_t sample_size = 1000;
  const std::set<std::string_view> distinct_cells(cells.begin(), cells.end());
  const std::set<std::string_view> values(
      std::from_range, distinct_cells | std::views::stride(1 + std::ssize(distinct_cells) / sample_size));
  const std::size_t width = (get_max_width(cells) + 1) / 2 * 2;
  // A plausible Unix time is from 1990 to 2033, which also excludes six-digit values.
  const bool may_be_unix = std::ranges::all_of(cells, [](std::string_view value) {
    return !value.starts_with('0') && parse_number(value) > 6.3e8 && parse_number(value) < 2e9;
  });
  std::vector orders{table.options.date_order.value_or(DateOrder::year_first)};
  if (!may_be_unix && !table.options.date_order)
    orders.append_range(std::array{DateOrder::day_first, DateOrder::month_first});

  const CompactFormat short_year{width, 2};
  const CompactFormat full_year{width, 4};
  const double short_share = short_year.compute_valid_share(values, orders);
  const double full_share = full_year.compute_valid_share(values, orders);
  // A few invalid dates are typos, which are rejected later with their line numbers.
  if (width == 8 || std::max(short_share, full_share) < (may_be_unix || width == 6 ? 0.9 : 0.5))
    return std::nullopt;
  const std::size_t column = columns.front();
  const Row& row = *std::ranges::find(sheet.rows, sheet.get_first_value(column),
                                      [&](const Row& other) { return other.get_cell(column); });
  if (short_share == full_share)
    sheet.reject_cell(row, column, "could have a 2-digit or a 4-digit year; use the format 2024-03-25 14:30");
  // About one Unix time in four ends in a valid "hhmm", so this many valid dates are conclusive.
  constexpr std::size_t conclusive_count = 16;
  if (may_be_unix && values.size() < conclusive_count && !table.options.date_order) {
    sheet.reject_cell(row, column,
                      "could be Unix time or YYMMDDhhmm; choose with {} or --date-order year-first",
                      format_option_hint("time_unit", "s"));
  }
  return short_share > full_share ? short_year : full_year;
}

bool may_hold_compact_dates(const LogTable& table, std::size_t column) {
  const std::string& heading = table.sheet.get_heading(column);
  const std::string_view value = table.sheet.get_first_value(column);
  const bool has_unit = table.options.time_unit || has_word(heading, "epoch unix") ||
                        (find_plain_unit(heading) && !has_word(heading, "day"));
  return !has_unit && is_digits(value) && value.size() >= 6 && value.size() <= 14 && !is_date(value);
}

}  // namespace

bool is_serial_date_column(const Sheet& sheet, std::size_t column) {
  const auto is_serial_date = [](std::string_view cell) {
    return parse_decimal(cell) > 32874 && parse_decimal(cell) < 54789;
  };
  return is_serial_date(sheet.get_first_value(column)) && !find_plain_unit(sheet.get_heading(column)) &&
         std::ranges::all_of(sheet.get_values(column), is_serial_date);
}

bool is_numeric_clock_column(const Sheet& sheet, std::size_t column) {
  const std::string& heading = sheet.get_heading(column);
  const bool may_be_duration = rank_heading(ColumnRole::duration, heading) ||
                               has_word(heading, "up resolution") || find_plain_unit(heading);
  return !may_be_duration && has_word(heading, "time start end from to") &&
         !expand_clocks(sheet.get_values(column)).empty();
}

void expand_compact_times(LogTable& table) {
  Sheet& sheet = table.sheet;
  std::vector<std::size_t> date_columns;
  for (const auto& [main, time_of_day] : {table.columns.start, table.columns.end}) {
    if (main && may_hold_compact_dates(table, *main)) date_columns.push_back(*main);
    if (!time_of_day) continue;
    std::vector<std::string> clocks = expand_clocks(sheet.get_values(*time_of_day));
    auto next = clocks.begin();
    for (Row& row : sheet.rows) {
      if (next != clocks.end() && !row.get_cell(*time_of_day).empty())
        row.cells[*time_of_day] = std::move(*next++);
    }
  }
  const auto format = date_columns.empty() ? std::nullopt : find_compact_format(table, date_columns);
  if (!format) return;
  for (Row& row : sheet.rows) {
    for (const std::size_t column : date_columns) {
      if (!row.get_cell(column).empty()) row.cells[column] = format->expand_date(row.get_cell(column));
    }
  }
  table.add_warning("the digits in {} are parsed as dates, not as numbers",
                    sheet.quote_heading(date_columns.front()));
}

}  // namespace faultline::logs
