#include <algorithm>
#include <array>
#include <cmath>

#include "sim/core/limits.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"

namespace faultline::logs {
namespace {

/// Returns the unit in which most `amounts` match the durations computed from the dates.
std::optional<Seconds> infer_unit_from_dates(const Amounts& amounts, const TimeValues& durations) {
  for (const Seconds unit : {1e-3_s, 1_s, 60_s, 3600_s, one_day}) {
    int net_votes = 0;
    for (const auto& [amount, duration] : std::views::zip(amounts, durations)) {
      if (amount && duration > 0_s)
        net_votes += std::abs(unit * amount->number / *duration - 1) < 0.25 ? 1 : -1;
    }
    if (net_votes > 0) return unit;
  }
  return std::nullopt;
}

bool are_near_integers(std::span<const double> numbers, double factor) {
  return std::ranges::all_of(numbers, [=](double number) {
    return number == 0 || (number * factor > 0.5 && std::abs(std::remainder(number * factor, 1)) < 0.08);
  });
}

/// A spreadsheet stores a duration as a fraction of a day, regardless of the cell format. Such numbers give
/// integer minutes or seconds when read as days, but not when read in `heading_unit`.
bool are_day_fractions(std::span<const double> numbers, Seconds heading_unit) {
  return std::ranges::any_of(std::array{60_s, 1_s}, [&](Seconds resolution) {
    return are_near_integers(numbers, one_day / resolution) &&
           !are_near_integers(numbers, heading_unit / resolution);
  });
}

class DurationReader {
 public:
  DurationReader(LogTable& table, std::size_t column)
      : table_(table), sheet_(table.sheet), column_(column), amounts_(read_amounts(sheet_, column)) {
    for (const auto& [row, amount] : std::views::zip(sheet_.rows, amounts_)) {
      if (amount && !amount->unit && !row.get_cell(column).contains(':'))
        plain_numbers_.push_back(amount->number);
    }
  }

  void replace_durations(TimeValues& durations) {
    const LogOptions& options = table_.options;
    const std::optional<Seconds> format_unit =
        options.duration_unit ? std::nullopt : find_clock_format_unit(sheet_.get_heading(column_));
    std::optional<Seconds> unit = find_column_unit(sheet_, column_, options.duration_unit);
    if (unit && !options.duration_unit) check_heading_unit(*unit);
    const TimeValues intervals = durations;
    for (const auto& [row, amount, duration] : std::views::zip(sheet_.rows, amounts_, durations)) {
      if (!amount) continue;
      const bool has_colon = row.get_cell(column_).contains(':');
      std::optional<Seconds> cell_unit = has_colon && !amount->unit ? format_unit : amount->unit;
      if (!cell_unit && !unit) unit = infer_unit(intervals, format_unit);
      if (!cell_unit && has_colon && unit != 60_s && unit != 3600_s)
        sheet_.reject_cell(row, column_, "could be h:mm or mm:ss; write it as h:mm:ss");
      duration = (cell_unit ? *cell_unit : *unit) * amount->number;
      if (format_unit && !cell_unit && unit == one_day) duration = Seconds{std::round(duration->value())};
    }
    compare_with_dates(durations, intervals, unit.value_or(0_s));
  }

 private:
  [[noreturn]] void reject_unit(std::string_view cause, std::string_view example) const {
    sheet_.reject_table("column {} {}; give its unit with {}", sheet_.quote_heading(column_), cause,
                        format_option_hint("duration_unit", example));
  }

  void check_heading_unit(Seconds unit) const {
    // Integer minutes or seconds also have many decimals when expressed in the heading's unit.
    if (plain_numbers_.size() < 3 || are_near_integers(plain_numbers_, 1000) ||
        are_near_integers(plain_numbers_, unit / 1_s) || are_near_integers(plain_numbers_, unit / 60_s))
      return;
    const Seconds resolution = unit == 3600_s && plain_numbers_.size() >= 6 ? 1_s : 60_s;
    if (unit != one_day && (are_near_integers(plain_numbers_, one_day / 60_s) ||
                            are_near_integers(plain_numbers_, one_day / resolution)))
      reject_unit("appears to contain fractions of a day, not the unit in its heading", "d");
  }

  Seconds infer_unit(const TimeValues& intervals, std::optional<Seconds> format_unit) {
    if (const auto unit = infer_unit_from_dates(amounts_, intervals)) return *unit;
    if (!format_unit) reject_unit("has no unit", "min");
    if (!are_day_fractions(plain_numbers_, *format_unit))
      reject_unit("has plain numbers under a time format, which may be fractions of a day", "d");
    table_.add_warning("the numbers in {} are parsed as fractions of a day", sheet_.quote_heading(column_));
    return one_day;
  }

  void compare_with_dates(const TimeValues& durations, const TimeValues& intervals, Seconds unit) {
    const auto is_whole_days = [](std::optional<Seconds> interval) {
      return std::fmod(interval.value_or(0_s).value(), one_day.value()) == 0;
    };
    const Seconds rounding = std::ranges::all_of(intervals, is_whole_days) ? one_day
                             : are_near_integers(plain_numbers_, 1)        ? unit
                                                                           : unit / 10;
    int compared_count = 0;
    int inexact_count = 0;
    int conflict_count = 0;
    for (const auto& [amount, duration, interval] : std::views::zip(amounts_, durations, intervals)) {
      if (!amount || !duration || !interval) continue;
      const Seconds difference{std::abs((*duration - *interval).value())};
      ++compared_count;
      inexact_count += difference > 90_s ? 1 : 0;
      conflict_count += difference > std::max({90_s, rounding, *interval / 10}) ? 1 : 0;
    }
    if (2 * conflict_count > compared_count && !table_.options.duration_column) {
      sheet_.reject_table(
          "column {} differs from end minus start in {} of {} rows; choose with {} or --end-column NAME",
          sheet_.quote_heading(column_), conflict_count, compared_count,
          format_option_hint("duration_column"));
    }
    if (inexact_count == 0) return;
    table_.add_warning("rows in which {} is used although it differs from end minus start by over 90 s: {}",
                       sheet_.quote_heading(column_), inexact_count);
  }

  LogTable& table_;
  const Sheet& sheet_;
  std::size_t column_;
  Amounts amounts_;
  std::vector<double> plain_numbers_;  ///< with neither a unit nor a colon
};

}  // namespace

void read_durations(LogTable& table) {
  const LogColumns& columns = table.columns;
  if (columns.duration) DurationReader{table, *columns.duration}.replace_durations(table.durations);
  for (const auto& [row, duration] : std::views::zip(table.sheet.rows, table.durations)) {
    if (!duration) continue;
    if (*duration < 0_s) table.sheet.reject_cell(row, columns.end.main.value(), "is before the start");
    if (*duration > limits::simulated_time)
      table.sheet.reject_cell(row, columns.duration ? *columns.duration : columns.end.main.value(),
                              "is over 100 years");
  }
}

}  // namespace faultline::logs
