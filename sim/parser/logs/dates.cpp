#include <algorithm>
#include <array>
#include <ctime>
#include <format>
#include <ranges>

#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

/// Parses the prefix of `text` that matches `format` into `fields`, and removes it.
bool consume_time_fields(std::string_view& text, const char* format, std::tm& fields) {
  const std::string terminated_text{text};
  std::tm parsed_fields = fields;
  const char* end = strptime(terminated_text.c_str(), format, &parsed_fields);
  if (end == nullptr || std::isdigit(static_cast<unsigned char>(*end)) != 0) return false;
  fields = parsed_fields;
  text.remove_prefix(end - terminated_text.c_str());
  return true;
}

std::optional<Seconds> consume_date(std::string_view& text, DateOrder order) {
  static constexpr std::array unambiguous_formats{"%Y-%m-%d",  "%Y/%m/%d",  "%Y.%m.%d", "%d %b %Y",
                                                  "%d-%b-%Y",  "%d-%b-%y",  "%d/%b/%Y", "%d %b %y",
                                                  "%d. %b %Y", "%b %d, %Y", "%b %d %Y", "%Y%m%d"};
  static constexpr std::array day_first{"%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y",
                                        "%d/%m/%y", "%d.%m.%y", "%d-%m-%y"};
  static constexpr std::array month_first{"%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y",
                                          "%m/%d/%y", "%m.%d.%y", "%m-%d-%y"};
  static constexpr std::array year_first{"%y-%m-%d", "%y/%m/%d", "%y.%m.%d"};
  const auto try_formats = [&](std::span<const char* const> formats) -> std::optional<Seconds> {
    for (const char* format : formats) {
      std::string_view remainder = text;
      std::tm fields{};
      if (!consume_time_fields(remainder, format, fields) || fields.tm_year < 69 || fields.tm_year > 199)
        continue;
      if (format == unambiguous_formats.back() && text.size() - remainder.size() != 8) continue;
      const int day = fields.tm_mday;
      const std::time_t seconds = timegm(&fields);
      if (fields.tm_mday != day) continue;  // an invalid date, such as 30 February
      text = remainder;
      return Seconds{static_cast<double>(seconds)};
    }
    return std::nullopt;
  };
  std::tm weekday{};
  if (!consume_time_fields(text, "%a, ", weekday)) consume_time_fields(text, "%a", weekday);
  if (const auto day = try_formats(unambiguous_formats)) return day;
  if (order == DateOrder::year_first) return try_formats(year_first);
  return try_formats(order == DateOrder::day_first ? day_first : month_first);
}

constexpr std::array date_orders{DateOrder::day_first, DateOrder::month_first, DateOrder::year_first};

std::string_view get_order_name(DateOrder order) {
  return find_parameter(get_options_table().parameters(), "date_order")->choices.at(to_index(order));
}

/// Returns the orders that parse all dates. Misreading days as two-digit years stretches a log over decades,
/// so an order whose span exceeds the shortest by more than five years is also excluded.
std::vector<DateOrder> find_possible_orders(const Sheet& sheet, std::span<const std::size_t> columns) {
  std::vector<DateOrder> orders(date_orders.begin(), date_orders.end());
  std::array<std::optional<std::pair<Seconds, Seconds>>, date_orders.size()> ranges;
  for (const auto& [row, column] : std::views::cartesian_product(sheet.rows, columns)) {
    std::vector<DateOrder> valid_orders;
    for (const DateOrder order : orders) {
      const auto date = parse_date(row.get_cell(column), order);
      if (!date) continue;
      valid_orders.push_back(order);
      const auto [first, last] = ranges.at(to_index(order)).value_or(std::pair{*date, *date});
      ranges.at(to_index(order)) = {std::min(first, *date), std::max(last, *date)};
    }
    if (valid_orders.size() == 1) return valid_orders;
    if (!valid_orders.empty()) orders = std::move(valid_orders);
  }
  const auto get_span = [&](DateOrder order) {
    const auto& range = ranges.at(to_index(order));
    return range ? range->second - range->first : 0_s;
  };
  const Seconds max_span = get_span(std::ranges::min(orders, {}, get_span)) + one_day * 365 * 5;
  std::erase_if(orders, [&](DateOrder order) { return get_span(order) > max_span; });
  return orders;
}

struct ClockTime {
  Seconds local_time;
  std::optional<Seconds> utc_offset;

  Seconds get_utc() const { return local_time - utc_offset.value_or(0_s); }
};

std::optional<ClockTime> parse_clock_time(std::string_view text) {
  std::tm fields{};
  if (!consume_time_fields(text, "%H:%M:%S", fields) && !consume_time_fields(text, "%H:%M", fields))
    return std::nullopt;
  double fraction = 0;
  if (text.starts_with('.') || text.starts_with(',')) {
    const std::string_view digits = text.substr(1, text.find_first_not_of(digit_characters, 1) - 1);
    fraction = parse_number(std::format("0.{}", digits)).value_or(0);
    text.remove_prefix(digits.size() + 1);
  }
  const std::string lower = to_lower(trim_text(text));
  text = lower;
  if (text.starts_with("am") || text.starts_with("pm")) {
    if (fields.tm_hour > 12) return std::nullopt;
    fields.tm_hour = fields.tm_hour % 12 + (text.starts_with("pm") ? 12 : 0);
    text = trim_text(text.substr(2));
  }
  const std::optional<Seconds> utc_offset = parse_utc_offset(text);
  if (!text.empty() && !utc_offset) return std::nullopt;
  return ClockTime{Seconds{fields.tm_hour * 3600.0 + fields.tm_min * 60 + fields.tm_sec + fraction},
                   utc_offset};
}

/// Parses the text after a date, which may be in ISO 8601 basic format: "T143000Z".
std::optional<ClockTime> parse_time_after_day(std::string_view text) {
  if (text.starts_with('T') || text.starts_with('t') || text.starts_with(',')) text.remove_prefix(1);
  std::string time{trim_text(text)};
  const std::size_t digit_count = std::min(time.find_first_not_of(digit_characters), time.size());
  if (digit_count == 6) time.insert(4, ":");
  if (digit_count == 6 || digit_count == 4) time.insert(2, ":");
  return parse_clock_time(time);
}

}  // namespace

std::optional<Seconds> parse_date(std::string_view text, DateOrder order) {
  const auto day = consume_date(text, order);
  if (!day || text.empty()) return day;
  return parse_time_after_day(text).transform([&](const ClockTime& time) { return *day + time.get_utc(); });
}

std::optional<Seconds> parse_time_of_day(std::string_view text) {
  return parse_clock_time(text).transform(&ClockTime::get_utc);
}

std::optional<Seconds> find_utc_offset(std::string_view text) {
  if (const auto time = parse_clock_time(text)) return time->utc_offset;
  for (const DateOrder order : date_orders) {
    if (consume_date(text, order)) return parse_time_after_day(text).value_or(ClockTime{}).utc_offset;
  }
  return std::nullopt;
}

bool is_date(std::string_view text) {
  std::string_view other = text;
  return consume_date(text, DateOrder::day_first) ? text.empty() || !parse_number(other)
                                                  : consume_date(other, DateOrder::month_first).has_value();
}

bool is_unix_time(std::string_view text) { return parse_number(text) > 1e8; }

DateOrder find_date_order(const Sheet& sheet, std::span<const std::size_t> columns) {
  const std::vector<DateOrder> orders = find_possible_orders(sheet, columns);
  const DateOrder order = orders.front();
  for (const auto& [row, column, other] :
       std::views::cartesian_product(sheet.rows, columns, std::span{orders}.subspan(1))) {
    if (parse_date(row.get_cell(column), order) == parse_date(row.get_cell(column), other)) continue;
    sheet.reject_cell(row, column, "could be {0} or {1}; choose with {2} or --date-order {1}",
                      get_order_name(order), get_order_name(other),
                      format_option_hint("date_order", get_order_name(order)));
  }
  return order;
}

TimeValues read_dates(const Sheet& sheet, std::size_t column, DateOrder order) {
  TimeValues dates;
  for (const Row& row : sheet.rows) {
    const std::string_view cell = row.get_cell(column);
    if (dates.emplace_back(parse_date(cell, order)) || cell.empty()) continue;
    if (std::ranges::any_of(date_orders,
                            [&](DateOrder other) { return parse_date(cell, other).has_value(); }))
      sheet.reject_cell(row, column, "is not {}, the date order of the log", get_order_name(order));
    sheet.reject_cell(row, column, "is not a date such as 2024-03-25 14:30 or 2024-03-25 14:30+01:00");
  }
  return dates;
}

}  // namespace faultline::logs
