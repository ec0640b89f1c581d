#include "sim/parser/logs/sheet.hpp"

#include <csv.h>

#include <boost/algorithm/string/replace.hpp>

#include "sim/parser/logs/cells.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

bool is_comment(std::string_view text) { return text.starts_with("# ") || text.starts_with("```"); }

std::string replace_wide_characters(std::string_view text) {
  std::string normalized{text};
  if (std::ranges::any_of(text, [](unsigned char character) { return character >= 0x80; })) {
    for (const auto& [wide, narrow] :
         {std::pair{"\u00a0", " "}, {"\u202f", " "}, {"\uff08", "("}, {"\uff09", ")"}, {"\u2212", "-"}})
      boost::replace_all(normalized, wide, narrow);
  }
  return normalized;
}

/// Skips a row that is empty or a comment.
void append_row(std::vector<Row>& rows, Row row) {
  std::vector<std::string>& cells = row.cells;
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  if (!cells.empty() && !is_comment(cells.front())) rows.push_back(std::move(row));
}

bool is_ruler(std::string_view line) {
  return line.find_first_not_of("- \r") == std::string_view::npos && line.contains("--") &&
         trim_text(line).contains(' ');
}

struct NumberedLine {
  int number = 0;
  std::string_view text;
};

/// A column ends between its dashes and the next column's, at the last offset where every line has a space.
std::vector<std::size_t> find_column_ends(std::string_view ruler, std::span<const NumberedLine> lines,
                                          const std::string& path) {
  std::vector<std::size_t> ends;
  for (std::size_t gap = 0; (gap = ruler.find("- ", gap)) < ruler.rfind('-'); ++gap) {
    for (std::size_t end = ruler.find('-', gap + 1) - 1;; --end) {
      const auto misaligned_line = std::ranges::find_if(lines, [&](const NumberedLine& line) {
        return end < line.text.size() && !trim_text(line.text.substr(end, 1)).empty();
      });
      if (misaligned_line == lines.end()) {
        ends.push_back(end);
        break;
      }
      if (end > gap + 1) continue;
      throw InputError{SourceLocation::make_in_file(path, misaligned_line->number, static_cast<int>(end) + 1),
                       "the row is not aligned with the dashes under the header; save the table with "
                       "separators, as Slurm's --parsable2 does"};
    }
  }
  ends.push_back(std::string_view::npos);
  return ends;
}

Row split_at_offsets(const NumberedLine& line, std::span<const std::size_t> ends) {
  Row row{.line = line.number, .cells = {}};
  for (std::size_t column = 0, begin = 0; begin < line.text.size(); begin = ends[column++])
    row.cells.emplace_back(trim_text(line.text.substr(begin, ends[column] - begin)));
  return row;
}

struct RowCollector {
  std::vector<Row> rows;
  Row row{.line = 1, .cells = {}};
  int line = 1;
  bool follows_carriage_return = false;

  static void add_cell(void* text, std::size_t size, void* collector) {
    auto& self = *static_cast<RowCollector*>(collector);
    const std::string_view cell{static_cast<const char*>(text), size};
    self.line += static_cast<int>(std::ranges::count(cell, '\n'));
    self.row.cells.emplace_back(trim_text(replace_wide_characters(cell)));
  }

  static void end_row(int terminator, void* collector) {
    auto& self = *static_cast<RowCollector*>(collector);
    if (!self.follows_carriage_return || terminator != '\n' || !self.row.cells.empty()) ++self.line;
    self.follows_carriage_return = terminator == '\r';
    append_row(self.rows, std::move(self.row));
    self.row = {.line = self.line, .cells = {}};
  }
};

}  // namespace

std::string_view Row::get_cell(std::size_t column) const {
  constexpr std::string_view null_values = "- n/a na #n/a nan nat null none unknown ongoing";
  if (column >= cells.size() ||
      (cells[column].size() < 8 && is_in_word_list(to_lower(cells[column]), null_values)))
    return {};
  return cells[column];
}

std::vector<Row> split_rows(std::string_view text, char separator) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, separator);
  RowCollector collector;
  csv_parse(&parser, text.data(), text.size(), RowCollector::add_cell, RowCollector::end_row, &collector);
  csv_fini(&parser, RowCollector::add_cell, RowCollector::end_row, &collector);
  csv_free(&parser);
  return std::move(collector.rows);
}

std::vector<Row> split_fixed_width_rows(std::string_view text, const std::string& path) {
  constexpr std::size_t max_title_bytes = 1U << 12U;
  if (!text.substr(0, max_title_bytes).contains("--")) return {};
  const std::string normalized = replace_wide_characters(text);
  const std::vector<std::string_view> lines = split_lines(normalized);
  const auto ruler = std::ranges::find_if(lines, is_ruler);
  if (ruler == lines.end() || ruler == lines.begin()) return {};
  const std::string_view header = trim_text(ruler[-1]);
  if (header.find_first_of(",;|\t") != std::string_view::npos || !header.contains(' ') ||
      header.starts_with('#'))
    return {};

  const auto header_line = static_cast<int>(ruler - lines.begin());
  std::vector<NumberedLine> data;
  for (auto line = ruler; line != lines.end(); ++line) {
    if (!is_ruler(*line) && trim_text(*line) != header && !is_comment(*line))
      data.push_back({static_cast<int>(line - lines.begin()) + 1, *line});
  }
  const std::vector<std::size_t> ends = find_column_ends(*ruler, data, path);
  // A header that was pasted without its leading spaces still has a word for each column.
  std::vector<Row> rows = split_spaced_rows(header);
  if (rows.size() != 1 || rows.front().cells.size() != ends.size())
    rows = {split_at_offsets({0, ruler[-1]}, ends)};
  rows.front().line = header_line;
  for (const NumberedLine& line : data) append_row(rows, split_at_offsets(line, ends));
  return rows;
}

std::vector<Row> split_spaced_rows(std::string_view text) {
  std::vector<Row> rows;
  for (const Row& tokens : split_rows(text, ' ')) {
    Row row{.line = tokens.line, .cells = {}};
    for (const std::string& token : tokens.cells) {
      if (token.empty()) continue;
      const std::string joined = row.cells.empty() ? "" : row.cells.back() + ' ' + token;
      if (parse_date(joined, DateOrder::day_first) || parse_date(joined, DateOrder::month_first)) {
        row.cells.back() = joined;
      } else {
        row.cells.push_back(token);
      }
    }
    if (row.cells.front() != "#") rows.push_back(std::move(row));
  }
  return rows;
}

std::string_view Sheet::get_first_value(std::size_t column) const {
  const auto found =
      std::ranges::find_if(rows, [&](const Row& row) { return !row.get_cell(column).empty(); });
  return found == rows.end() ? "" : found->get_cell(column);
}

std::vector<std::string_view> Sheet::get_values(std::size_t column) const {
  std::vector<std::string_view> values;
  for (const Row& row : rows) {
    if (const std::string_view value = row.get_cell(column); !value.empty()) values.push_back(value);
  }
  return values;
}

std::string Sheet::quote_heading(std::size_t column) const {
  return has_header ? quote_text(get_heading(column)) : std::to_string(column + 1);
}

bool matches_value(std::string_view cell, std::string_view value) {
  const auto number = parse_number(cell);
  return number ? number == parse_number(trim_text(value)) : to_lower(cell) == to_lower(trim_text(value));
}

std::string format_option_hint(std::string_view key, std::string_view value) {
  std::string flag{key};
  std::ranges::replace(flag, '_', '-');
  return std::format(R"(--{0} {2} (in a scenario, "{1}": "{2}"))", flag, key, value);
}

}  // namespace faultline::logs
