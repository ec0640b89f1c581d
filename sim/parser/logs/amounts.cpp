#include <algorithm>

#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

std::optional<Seconds> parse_duration_text(std::string_view text) {
  try {
    const double seconds =
        parse_quantity({.key = {}, .type = ValueType::duration, .dialect = Dialect::flink}, text);
    return Seconds{seconds}.is_unlimited() ? std::nullopt : std::optional{Seconds{seconds}};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Removes the spaces and apostrophes that are thousands separators.
std::string remove_digit_grouping(std::string_view cell) {
  std::string text;
  for (std::size_t index = 0; index < cell.size(); ++index) {
    const bool follows_digit = index > 0 && digit_characters.contains(cell[index - 1]);
    const bool precedes_three_digits =
        std::min(cell.find_first_not_of(digit_characters, index + 1), cell.size()) == index + 4;
    if ((cell[index] != ' ' && cell[index] != '\'') || !follows_digit || !precedes_three_digits)
      text += cell[index];
  }
  return text;
}

std::string_view get_numeric_prefix(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789.,"));
}

/// Returns the decimal mark of `number` if it is unambiguous; "1,440" and "1.440" are ambiguous.
std::optional<char> infer_decimal_mark(std::string_view number) {
  const std::size_t first = number.find_first_of(".,");
  if (first == std::string_view::npos) return std::nullopt;
  const std::size_t last = number.find_last_of(".,");
  if (first != last && number[first] == number[last]) return number[last] == '.' ? ',' : '.';
  const bool may_be_grouping =
      first == last && first >= 1 && first <= 3 && number[0] != '0' && number.size() - last == 4;
  return may_be_grouping ? std::nullopt : std::optional{number[last]};
}

char detect_decimal_mark(const Sheet& sheet, std::size_t column) {
  const Row* ambiguous_row = nullptr;
  for (const Row& row : sheet.rows) {
    const std::string text = remove_digit_grouping(row.get_cell(column));
    const std::string_view number = get_numeric_prefix(text);
    if (const auto mark = infer_decimal_mark(number)) return *mark;
    // If the cell separator is a comma, the decimal mark is a point.
    const std::string_view ambiguous_marks = sheet.separator == ';' ? ".," : ",";
    if (ambiguous_row == nullptr && sheet.separator != ',' &&
        number.find_first_of(ambiguous_marks) != std::string_view::npos)
      ambiguous_row = &row;
  }
  if (ambiguous_row != nullptr)
    sheet.reject_cell(*ambiguous_row, column,
                      "has an ambiguous decimal mark; remove the thousands separators");
  return '.';
}

/// "1:30:00" is a duration, with optional days: "2 days 1:30:00", Slurm's "2-01:30:00" or .NET's
/// "2.01:30:00". "1:30" is 1.5 in the column's unit.
std::optional<Amount> parse_colon_amount(std::string_view text) {
  const std::size_t day_end = text.find_last_of(" -.", text.find(':'));
  const bool has_days = day_end != std::string_view::npos;
  std::optional<Seconds> days = 0_s;
  if (has_days) {
    const std::string day_text{split_text(text.substr(0, day_end), ',').front()};
    days = parse_duration_text(is_digits(day_text) ? day_text + 'd' : day_text);
  }
  const std::vector<std::string_view> parts = split_text(has_days ? text.substr(day_end + 1) : text, ':');
  double number = 0;
  for (const std::string_view part : parts) {
    const auto digits = parse_number(part);
    if (!digits || !days || parts.size() > 3) return std::nullopt;
    number = number * 60 + *digits;
  }
  if (parts.size() == 3) return Amount{number + days->value(), 1_s};
  return has_days ? Amount{number * 60 + days->value(), 1_s} : Amount{number / 60, std::nullopt};
}

std::optional<Amount> parse_amount(std::string_view cell, char mark) {
  if (cell.contains(':')) return parse_colon_amount(cell);
  const std::string text = remove_digit_grouping(cell);
  std::string number{get_numeric_prefix(text)};
  if (infer_decimal_mark(number).value_or(mark) != mark) return std::nullopt;
  const std::string suffix = text.substr(number.size());
  std::erase(number, mark == '.' ? ',' : '.');
  std::ranges::replace(number, mark, '.');
  if (const auto unitless = parse_number(number + suffix)) return Amount{*unitless, std::nullopt};
  const auto duration = parse_duration_text(number + suffix);
  return duration ? std::optional{Amount{duration->value(), 1_s}} : std::nullopt;
}

}  // namespace

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(digit_characters) == std::string_view::npos;
}

std::optional<double> parse_decimal(std::string_view cell) {
  std::string text{cell};
  std::ranges::replace(text, ',', '.');
  return parse_number(text);
}

std::optional<Seconds> parse_time_unit(std::string_view name) {
  const bool is_word = !name.empty() && name.find_first_of("0123456789.") == std::string_view::npos;
  return is_word ? parse_duration_text("1" + std::string{name}) : std::nullopt;
}

Amounts read_amounts(const Sheet& sheet, std::size_t column) {
  const char mark = detect_decimal_mark(sheet, column);
  // Under "d:hh:mm" or "d:hh:mm:ss", a cell with all the fields starts with days.
  const std::string heading = to_lower(sheet.get_heading(column));
  const bool starts_with_days = heading.contains("d:h");
  const int day_colon_count = heading.contains("m:s") ? 3 : 2;
  Amounts amounts;
  for (const Row& row : sheet.rows) {
    amounts.emplace_back();
    if (row.get_cell(column).empty()) continue;
    std::string cell{row.get_cell(column)};
    if (starts_with_days && std::ranges::count(cell, ':') == day_colon_count) cell[cell.find(':')] = '-';
    amounts.back() = parse_amount(cell, mark);
    if (!amounts.back())
      sheet.reject_cell(row, column, "is not a date, number or duration like the other values");
    if (amounts.back()->number < 0) sheet.reject_cell(row, column, "is negative");
  }
  return amounts;
}

std::optional<bool> parse_boolean(std::string_view cell) {
  const std::string word = to_lower(cell);
  const auto number = parse_number(cell);
  if (number == 1 || word == "true" || word == "yes") return true;
  return number == 0 || word == "false" || word == "no" ? std::optional{false} : std::nullopt;
}

bool is_boolean_column(const Sheet& sheet, std::size_t column) {
  const std::vector<std::string_view> values = sheet.get_values(column);
  std::size_t true_count = 0;
  std::size_t other_count = 0;
  for (const std::string_view value : values) {
    const std::optional<bool> flag = parse_boolean(value);
    true_count += flag == true ? 1 : 0;
    if (!flag && 4 * ++other_count > values.size()) return false;
  }
  return true_count > 0 && true_count + other_count < values.size();
}

}  // namespace faultline::logs
