#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/units.hpp"
#include "sim/parser/logs/sheet.hpp"

namespace faultline::logs {

// Parsing is per column, because one cell often determines the format of all. An empty cell gives nullopt.

using TimeValues = std::vector<std::optional<Seconds>>;

inline constexpr Seconds one_day{86400};
inline constexpr std::string_view digit_characters = "0123456789";

bool is_digits(std::string_view text);
inline bool has_digit(std::string_view text) {
  return text.find_first_of(digit_characters) != std::string_view::npos;
}
/// Parses a number with a decimal point or a decimal comma.
std::optional<double> parse_decimal(std::string_view cell);

/// Returns the duration of a unit such as "min" or "hours".
std::optional<Seconds> parse_time_unit(std::string_view name);

/// A number, and its unit if the cell has one.
struct Amount {
  double number = 0;
  std::optional<Seconds> unit;
};
using Amounts = std::vector<std::optional<Amount>>;
/// Parses "1,440.5", "1.440,5", "90 min", "1h 30min", "1:30:00" and "2-01:30:00".
Amounts read_amounts(const Sheet& sheet, std::size_t column);

bool is_date(std::string_view text);
/// Whether `text` is a number large enough to be a Unix time.
bool is_unix_time(std::string_view text);
/// Returns Unix time. A time with no zone is treated as UTC.
std::optional<Seconds> parse_date(std::string_view text, DateOrder order);
/// Parses all of `text` as a time of day and subtracts its UTC offset.
std::optional<Seconds> parse_time_of_day(std::string_view text);
/// Returns the explicit UTC offset of a date or a time of day, if any.
std::optional<Seconds> find_utc_offset(std::string_view text);
/// Returns the order that matches all dates in `columns`. Throws InputError if the dates are ambiguous.
DateOrder find_date_order(const Sheet& sheet, std::span<const std::size_t> columns);
TimeValues read_dates(const Sheet& sheet, std::size_t column, DateOrder order);
/// Whether all values are spreadsheet serial dates from 1990 to 2050.
bool is_serial_date_column(const Sheet& sheet, std::size_t column);
/// Whether all values are times of day, as fractions of a day or as "hhmm" or "hhmmss".
bool is_numeric_clock_column(const Sheet& sheet, std::size_t column);

/// Parses 0, 1, false, true, no and yes.
std::optional<bool> parse_boolean(std::string_view cell);
/// Whether `column` has both boolean values and few other values, which are then errors.
bool is_boolean_column(const Sheet& sheet, std::size_t column);

/// Parses "Z", "UTC", "+01:00", "GMT-8" and unambiguous abbreviations such as "PST".
std::optional<Seconds> parse_utc_offset(std::string_view text);

/// Converts `local_time` in `zone` (an offset, "Europe/Paris" or "PT"). Returns nullopt for an unknown zone.
std::optional<Seconds> convert_to_utc(Seconds local_time, std::string_view zone);
bool is_known_zone(std::string_view zone);

/// Whether a lower-case word of a heading denotes a zone, known or ambiguous: "pst", "ist", "local".
bool is_zone_word(std::string_view word);
/// The zone in a heading such as "Start (UTC+8)" or "end_local". Empty if there is none.
std::string find_zone_label(std::string_view heading);

}  // namespace faultline::logs
