#include <algorithm>

#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/sheet.hpp"

namespace faultline::logs {
namespace {

std::optional<std::size_t> parse_index(std::string_view name) {
  return is_digits(name) && name.size() < 6 ? std::optional{std::stoul(std::string{name})} : std::nullopt;
}

std::vector<Row> split_table(std::string_view text, char separator) {
  return separator == ' ' ? split_spaced_rows(text) : split_rows(text, separator);
}

std::vector<Row> split_first_rows(std::string_view text, char separator) {
  constexpr std::size_t max_byte_count = 1U << 14U;
  constexpr std::size_t max_row_count = 30;
  std::vector<Row> rows = split_table(text.substr(0, max_byte_count), separator);
  rows.resize(std::min(rows.size(), max_row_count));
  return rows;
}

/// A higher score means that `row` is more likely the header.
int score_header(const Row& row, const LogOptions& options) {
  int score = 0;
  for (const auto& name :
       {options.start_column, options.end_column, options.duration_column, options.node_column})
    score += name && !parse_index(*name) && find_heading(row, *name) ? 10 : 0;
  if (std::ranges::any_of(row.cells, is_date)) return score;
  // The default columns of sacct have none of these roles, whereas "COMPLETED" matches the end role.
  if (std::ranges::contains(row.cells, "JobID")) score += 2;
  for (const ColumnRole role : {ColumnRole::start, ColumnRole::end, ColumnRole::duration, ColumnRole::node}) {
    const auto has_role = [&](const std::string& cell) { return rank_heading(role, cell).has_value(); };
    score += std::ranges::any_of(row.cells, has_role) ? 1 : 0;
  }
  return score;
}

void find_header_by_names(Sheet& sheet, std::string_view text, const LogOptions& options) {
  std::pair<int, std::size_t> best{-1, 0};
  for (const char separator : {',', ';', '\t', '|'}) {
    for (const Row& row : split_first_rows(text, separator)) {
      // A one-word title may also match a role, so multiple columns outweigh a second role.
      const int score = score_header(row, options);
      const std::pair rank{score > 0 && row.cells.size() > 1 ? score + 4 : score, row.cells.size()};
      if (rank <= best) continue;
      best = rank;
      sheet.separator = separator;
      sheet.headings = row;
    }
  }
  if (sheet.headings.cells.size() > 1) return;
  const std::vector<Row> rows = split_first_rows(text, ' ');
  const auto header = std::ranges::adjacent_find(rows, [&](const Row& row, const Row& next) {
    return row.cells.size() > 1 && row.cells.size() == next.cells.size() && !is_data_row(row) &&
           is_data_row(next) && score_header(row, options) > 1;
  });
  if (header == rows.end()) return;
  sheet.separator = ' ';
  sheet.headings = *header;
}

/// Detects "0,1,2,3", the header of a data frame with no column names.
bool is_index_sequence(const Row& row) {
  std::vector<std::string> cells = row.cells;
  std::erase(cells, "");
  const std::size_t first = cells.front() == "0" ? 0 : 1;
  return cells.size() > 1 &&
         std::ranges::equal(cells, std::views::iota(first, first + cells.size()), {}, parse_index);
}

/// Whether the first row with numbers is a header of column indices.
bool is_numeric_header(const Sheet& sheet, std::span<const Row> rows, const LogOptions& options) {
  if (options.header || rows.size() < 2 || !is_index_sequence(rows.front()))
    return options.header.value_or(false);
  const auto is_timestamp = [](const std::string& cell) { return is_date(cell) || is_unix_time(cell); };
  if (std::ranges::any_of(rows[1].cells, is_timestamp)) return true;
  reject_line(sheet.path, rows.front().line,
              "this row could be a header or data; choose with {} or --header false",
              format_option_hint("header", "true"));
}

/// With columns selected by index, the header is optional: it is a row before the first data row.
void find_header_by_data(Sheet& sheet, std::string_view text, const LogOptions& options) {
  const std::size_t min_width = parse_index(options.start_column.value_or("")).value_or(0);
  const auto is_data = [&](const Row& row) { return row.cells.size() >= min_width && is_data_row(row); };
  std::size_t best_width = 0;
  // A comma is the last choice, since it may be a decimal mark.
  for (const char separator : {'\t', '|', ';', ',', ' '}) {
    const std::vector<Row> rows = split_first_rows(text, separator);
    const auto data = std::ranges::find_if(rows, is_data);
    if (best_width > 1 || data == rows.end() || data->cells.size() <= best_width) continue;
    best_width = data->cells.size();
    sheet.separator = separator;
    const auto header = std::ranges::find_if(rows.begin(), data, [&](const Row& row) {
      return row.cells.size() >= best_width || (row.cells.size() > 1 && score_header(row, options) > 1);
    });
    const bool has_text_header = header != data && options.header != false;
    sheet.has_header = has_text_header || is_numeric_header(sheet, {data, rows.end()}, options);
    sheet.headings = has_text_header ? *header : *data;
  }
  if (best_width == 0)
    reject_line(sheet.path, 1, "no initial row has a date or number and at least {} columns",
                std::max(min_width, 1UZ));
}

/// Merges a row of units and time zones into the headings above it.
void merge_units_row(Sheet& sheet) {
  if (sheet.rows.empty()) return;
  const std::vector<std::string>& cells = sheet.rows.front().cells;
  if (std::ranges::any_of(cells, has_digit)) return;
  for (std::size_t column = 0; column < std::min(cells.size(), sheet.headings.cells.size()); ++column) {
    std::string& heading = sheet.headings.cells[column];
    const std::string& cell = cells[column];
    const bool is_format = find_clock_format_unit(cell) || !find_zone_label(cell).empty();
    if (is_format || (find_heading_unit(cell) && !find_heading_unit(heading))) heading += " (" + cell + ')';
  }
  sheet.rows.erase(sheet.rows.begin());
}

void remove_non_data_rows(Sheet& sheet) {
  std::erase_if(sheet.rows, [&](const Row& row) {
    return row.line < sheet.headings.line || is_total_row(row) ||
           (sheet.has_header && row.cells == sheet.headings.cells);
  });
  if (sheet.has_header) {
    merge_units_row(sheet);
    return;
  }
  sheet.headings.cells.clear();
  for (const Row& row : sheet.rows) {
    while (sheet.headings.cells.size() < row.cells.size())
      sheet.headings.cells.push_back(std::to_string(sheet.headings.cells.size() + 1));
  }
}

void filter_rows(Sheet& sheet, std::string_view condition) {
  const std::size_t equals = condition.find('=');
  if (equals == std::string_view::npos)
    sheet.reject_table("the condition {} is not COLUMN=VALUE", quote_text(condition));
  const std::size_t column = require_column(sheet, condition.substr(0, equals));
  const std::string_view value = condition.substr(equals + 1);
  std::erase_if(sheet.rows, [&](const Row& row) { return !matches_value(row.get_cell(column), value); });
  if (sheet.rows.empty()) sheet.reject_table("no row has {}", quote_text(condition));
}

}  // namespace

Column find_heading(const Row& headings, std::string_view name) {
  auto found = std::ranges::find(headings.cells, split_words(name), split_words);
  if (found == headings.cells.end()) found = std::ranges::find(headings.cells, to_lower(name), to_lower);
  return found == headings.cells.end() ? Column{} : found - headings.cells.begin();
}

std::size_t require_column(const Sheet& sheet, std::string_view name) {
  if (const Column column = find_heading(sheet.headings, name)) return *column;
  const std::size_t column_count = sheet.headings.cells.size();
  if (const auto number = parse_index(trim_text(name))) {
    if (*number >= 1 && *number <= column_count) return *number - 1;
    sheet.reject_table("there is no column {}; indices run from 1 to {}", *number, column_count);
  }
  const std::vector<std::string_view> names(sheet.headings.cells.begin(), sheet.headings.cells.end());
  sheet.reject_table("there is no column {}{}", quote_text(name), format_suggestion(name, names));
}

bool is_data_row(const Row& row) {
  return std::ranges::any_of(
      row.cells, [](std::string_view cell) { return is_date(cell) || parse_decimal(cell).has_value(); });
}

bool is_total_row(const Row& row) {
  const std::vector<std::string> words =
      split_words(*std::ranges::find_if_not(row.cells, &std::string::empty));
  return !words.empty() && words.size() <= 2 &&
         (words.back() == "total" || words.back() == "totals" || words.front() == "total" ||
          words.front() == "sum") &&
         std::ranges::none_of(row.cells, is_date);
}

Sheet read_sheet(std::string_view text, const std::string& path, const LogOptions& options) {
  Sheet sheet{.path = path, .separator = ',', .headings = {}, .rows = {}};
  if (trim_text(text).empty()) reject_line(path, 0, "is empty");
  if (options.header != false) sheet.rows = split_fixed_width_rows(text, path);
  if (sheet.rows.empty()) {
    const bool uses_indices = parse_index(options.start_column.value_or("")).has_value();
    (uses_indices || options.header == false ? find_header_by_data : find_header_by_names)(sheet, text,
                                                                                           options);
    sheet.rows = split_table(text, sheet.separator);
  } else {
    sheet.headings = sheet.rows.front();
  }
  if (sheet.rows.empty()) reject_line(path, 0, "is empty");
  remove_non_data_rows(sheet);
  if (options.where) {
    for (const std::string_view condition : split_text(*options.where, '&')) filter_rows(sheet, condition);
  }
  return sheet;
}

}  // namespace faultline::logs
