#pragma once

#include <algorithm>
#include <cstddef>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/failure_log.hpp"

namespace faultline::logs {

using Column = std::optional<std::size_t>;

/// Throws InputError at `line` of `path`, or for the whole file if `line` is 0.
template <class... Args>
[[noreturn]] void reject_line(const std::string& path, int line, std::format_string<Args...> cause,
                              Args&&... args) {
  throw InputError{SourceLocation::make_in_file(path, line), std::format(cause, std::forward<Args>(args)...)};
}

struct Row {
  int line = 0;  ///< the row's first line
  std::vector<std::string> cells;

  /// Empty if `column` is out of range or the cell is a null marker such as "n/a".
  std::string_view get_cell(std::size_t column) const;
};

/// Splits CSV text into rows, skipping empty rows and comments. Cells are trimmed.
std::vector<Row> split_rows(std::string_view text, char separator);

/// Returns the header and rows of a fixed-width table with a ruler of dashes, as Slurm prints; empty for
/// other text. Throws InputError for a misaligned row.
std::vector<Row> split_fixed_width_rows(std::string_view text, const std::string& path);
/// Splits a space-separated table into rows. A date and its time of day remain one cell.
std::vector<Row> split_spaced_rows(std::string_view text);

/// A table's headings and data rows.
struct Sheet {
  std::string path;
  char separator = ',';
  Row headings;
  std::vector<Row> rows;
  bool has_header = true;  ///< if false, the headings are the 1-based column indices

  const std::string& get_heading(std::size_t column) const { return headings.cells.at(column); }
  /// The column's first non-empty cell, or an empty string.
  std::string_view get_first_value(std::size_t column) const;
  /// The column's non-empty cells.
  std::vector<std::string_view> get_values(std::size_t column) const;
  /// Whether `predicate` is true for more than half of the column's non-empty cells.
  bool matches_majority(std::size_t column, auto predicate) const {
    const std::vector<std::string_view> values = get_values(column);
    return 2 * std::ranges::count_if(values, predicate) > std::ssize(values);
  }
  std::string quote_heading(std::size_t column) const;
  /// Throws InputError with the cell's location and text.
  template <class... Args>
  [[noreturn]] void reject_cell(const Row& row, std::size_t column, std::format_string<Args...> cause,
                                Args&&... args) const {
    reject_line(path, row.line, "column {}: {} {}", quote_heading(column),
                quote_text(column < row.cells.size() ? row.cells[column] : ""),
                std::format(cause, std::forward<Args>(args)...));
  }
  template <class... Args>
  [[noreturn]] void reject_table(std::format_string<Args...> cause, Args&&... args) const {
    reject_line(path, headings.line, cause, std::forward<Args>(args)...);
  }
};

/// Finds the separator and the header row, skips titles and totals, and applies `where`.
Sheet read_sheet(std::string_view text, const std::string& path, const LogOptions& options);
Column find_heading(const Row& headings, std::string_view name);
/// Returns the column whose heading or 1-based index is `name`. Throws InputError if there is none.
std::size_t require_column(const Sheet& sheet, std::string_view name);
/// Whether any cell is a date or a number, which a heading never is.
bool is_data_row(const Row& row);
/// Whether `row`, which has a non-empty cell, is a spreadsheet's totals row.
bool is_total_row(const Row& row);
/// Whether `cell` equals `value`: as numbers if `cell` is a number, else ignoring case.
bool matches_value(std::string_view cell, std::string_view value);

/// Shows how to set the option `key` to `value`, on the command line and in a scenario.
std::string format_option_hint(std::string_view key, std::string_view value = "NAME");

}  // namespace faultline::logs
