#include <algorithm>
#include <cmath>

#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"

namespace faultline::logs {
namespace {

/// The time zone information of the start column or the end column.
struct ColumnZone {
  std::size_t column = 0;  ///< the column with the time of day
  std::string label{};     ///< the zone of times with no explicit offset
  TimeValues offsets{};    ///< the explicit UTC offset in each row
  Column zone_column{};    ///< a column with each row's zone

  bool has_offsets() const { return std::ranges::any_of(offsets, &std::optional<Seconds>::has_value); }
  bool is_known() const { return has_offsets() || zone_column || is_known_zone(label); }
};

class TimestampReader {
 public:
  explicit TimestampReader(LogTable& table)
      : table_(table), options_(table.options), sheet_(table.sheet), columns_(table.columns) {}

  void read_all_rows() {
    resolve_zones();
    std::vector<std::size_t> date_columns;
    for (const Column column : {columns_.start.main, columns_.end.main}) {
      if (column && is_date(sheet_.get_first_value(*column))) date_columns.push_back(*column);
    }
    order_ = options_.date_order ? *options_.date_order : find_date_order(sheet_, date_columns);

    const std::size_t start_column = columns_.start.main.value();
    TimeValues starts = read_column(start_column);
    add_time_of_day(starts, columns_.start.time_of_day);
    convert_column(starts, start_zone_);
    for (const auto& [row, start] : std::views::zip(sheet_.rows, starts)) {
      if (!start) sheet_.reject_cell(row, start_column, "has no start time");
      table_.starts.push_back(*start);
    }
    table_.durations = compute_durations(table_.starts);
    for (const std::size_t column : columns_.unused) check_unused_dates(column);
  }

 private:
  /// An unrecognized date column with values near the start may be the actual start or the end.
  void check_unused_dates(std::size_t column) {
    const std::size_t start_column = columns_.start.main.value();
    const std::string& heading = sheet_.get_heading(column);
    if (!sheet_.get_first_value(column).contains(':') || !is_date(sheet_.get_first_value(column)) ||
        columns_.start.time_of_day || rank_heading(ColumnRole::start, heading) ||
        has_word(heading, "submit eligible") || rank_heading(ColumnRole::end, heading))
      return;
    std::size_t earlier_count = 0;
    std::size_t later_count = 0;
    for (const Row& row : sheet_.rows) {
      const auto date = parse_date(row.get_cell(column), order_);
      const auto start = parse_date(row.get_cell(start_column), order_);
      if (!date || !start) continue;
      earlier_count += *date < *start && *date > *start - 7 * one_day ? 1 : 0;
      later_count += *date > *start ? 1 : 0;
    }
    const bool is_start_certain =
        options_.start_column || is_failure_heading(sheet_.get_heading(start_column));
    if (2 * earlier_count > sheet_.rows.size() && !is_start_certain) {
      sheet_.reject_table(
          "column {} is shortly before {}, so either could be the outage start; choose with {}",
          sheet_.quote_heading(column), sheet_.quote_heading(start_column),
          format_option_hint("start_column"));
    }
    if (2 * later_count > sheet_.rows.size() && !columns_.has_durations()) {
      table_.add_warning("column {} is ignored; if it is the outage end, select it with {}",
                         sheet_.quote_heading(column), format_option_hint("end_column"));
    }
  }

  ColumnZone find_zone(ColumnRole role, const TimestampColumns& timestamp) const {
    ColumnZone zone{.column = timestamp.time_of_day ? *timestamp.time_of_day : timestamp.main.value()};
    zone.label = find_zone_label(sheet_.get_heading(zone.column));
    if (zone.label.empty() && timestamp.main)
      zone.label = find_zone_label(sheet_.get_heading(*timestamp.main));
    if (options_.time_zone && !is_known_zone(zone.label)) zone.label = *options_.time_zone;
    for (const Row& row : sheet_.rows) {
      const std::string_view cell = row.get_cell(zone.column);
      zone.offsets.push_back(is_unix_time(cell) ? 0_s : find_utc_offset(cell));
    }
    zone.zone_column = find_zone_column(role, zone.column);
    return zone;
  }

  /// Finds a column such as "End TZ", else one such as "Time zone": the first after `time_column` if there
  /// are several.
  Column find_zone_column(ColumnRole role, std::size_t time_column) const {
    if (options_.time_zone) return std::nullopt;
    Column shared_column;
    for (const std::size_t column : columns_.unused) {
      const std::string& heading = sheet_.get_heading(column);
      if (!has_word(heading, "timezone tz zone offset")) continue;
      // "Zone" and "offset" have other meanings, so their values must be time zones.
      const bool is_explicit = has_word(heading, "timezone tz") ||
                               (has_word(heading, "time utc") && has_word(heading, "zone offset"));
      if (!is_explicit && !is_known_zone(sheet_.get_first_value(column))) continue;
      const std::vector<std::string> words = split_other_words(heading, "time timezone tz zone utc offset");
      if (!words.empty()) {
        if (rank_heading(role, join_strings(words, " "))) return column;
      } else if (!shared_column || *shared_column < time_column) {
        shared_column = column;
      }
    }
    return shared_column;
  }

  void resolve_zones() {
    if (options_.time_zone && !is_known_zone(*options_.time_zone))
      sheet_.reject_table("{} is not a time zone such as +01:00 or Europe/Paris, or is ambiguous",
                          quote_text(*options_.time_zone));
    start_zone_ = find_zone(ColumnRole::start, columns_.start);
    if (!columns_.end.is_present()) return;
    end_zone_ = find_zone(ColumnRole::end, columns_.end);
    if (sheet_.get_first_value(end_zone_.column).empty() || are_zones_comparable()) return;
    if (should_inherit_zone()) {
      end_zone_.label = start_zone_.label;
      end_zone_.zone_column = start_zone_.zone_column;
    } else if (columns_.duration) {
      columns_.end = {};
    } else {
      const ColumnZone& unknown = start_zone_.is_known() ? end_zone_ : start_zone_;
      sheet_.reject_table("columns {} and {} may be in different time zones; give the zone of {} with {}",
                          sheet_.quote_heading(start_zone_.column), sheet_.quote_heading(end_zone_.column),
                          sheet_.quote_heading(unknown.column), format_option_hint("time_zone", "ZONE"));
    }
  }

  bool are_zones_comparable() const {
    if (start_zone_.is_known() && end_zone_.is_known()) return true;
    // If a column mixes times with and without an offset, the latter are in UTC.
    if (start_zone_.is_known() || end_zone_.is_known())
      return has_mixed_offsets(start_zone_) || has_mixed_offsets(end_zone_);
    return start_zone_.label.empty() || end_zone_.label.empty() || start_zone_.label == end_zone_.label;
  }

  bool has_mixed_offsets(const ColumnZone& zone) const {
    const auto offset_count = std::ranges::count_if(zone.offsets, &std::optional<Seconds>::has_value);
    return offset_count > 0 && offset_count < std::ssize(sheet_.get_values(zone.column));
  }

  /// A table often gives its zone only in the first heading.
  bool should_inherit_zone() const {
    const bool is_start_numeric = !is_date(sheet_.get_first_value(start_zone_.column)) &&
                                  !parse_time_of_day(sheet_.get_first_value(start_zone_.column));
    return start_zone_.is_known() && end_zone_.label.empty() &&
           (!start_zone_.has_offsets() || is_start_numeric || is_known_zone(start_zone_.label)) &&
           sheet_.get_heading(end_zone_.column).find_first_of("([") == std::string::npos;
  }

  void convert_column(TimeValues& times, const ColumnZone& zone) const {
    const bool has_known_label = is_known_zone(zone.label);
    if (!has_known_label && !zone.zone_column) return;
    for (const auto& [row, time, offset] : std::views::zip(sheet_.rows, times, zone.offsets)) {
      if (!time || offset) continue;
      time = convert_to_utc(*time, has_known_label ? zone.label : row.get_cell(*zone.zone_column));
      if (!time)
        sheet_.reject_cell(row, *zone.zone_column,
                           "is an unknown or ambiguous time zone; set one for all rows with {}",
                           format_option_hint("time_zone", "ZONE"));
    }
  }

  /// Infers the unit of Unix times or of spreadsheet serial dates (days since 1900) from their magnitude.
  Seconds infer_unit(std::size_t column, const Amounts& amounts) {
    for (const Seconds unit : {1_s, 1e-3_s, 1e-6_s, 1e-9_s, one_day}) {
      const auto is_plausible = [&](const std::optional<Amount>& amount) {
        const double years =
            amount ? unit * amount->number / one_day / 365.25 - (unit == one_day ? 70 : 0) : 50;
        return years > 20 && years < 80;
      };
      if (!std::ranges::all_of(amounts, is_plausible)) continue;
      if (unit == one_day && column == columns_.start.main)
        table_.add_warning("the numbers in {} are parsed as spreadsheet dates", sheet_.quote_heading(column));
      return unit;
    }
    sheet_.reject_table("column {} contains numbers, not dates; give their unit with {}",
                        sheet_.quote_heading(column), format_option_hint("time_unit", "s"));
  }

  TimeValues read_column(std::size_t column) {
    if (is_date(sheet_.get_first_value(column))) return read_dates(sheet_, column, order_);
    const Amounts amounts = read_amounts(sheet_, column);
    std::optional<Seconds> unit = find_column_unit(sheet_, column, options_.time_unit);
    // Times may be relative to the start of the log, such as "27:30" under "h:mm".
    if (!unit && sheet_.get_first_value(column).contains(':'))
      unit = find_clock_format_unit(sheet_.get_heading(column));
    // A spreadsheet counts days from 30 December 1899.
    const bool are_serial_dates = !unit && is_serial_date_column(sheet_, column);
    const Seconds epoch = are_serial_dates ? -25569 * one_day : 0_s;
    TimeValues times(amounts.size());
    for (const auto& [row, amount, result] : std::views::zip(sheet_.rows, amounts, times)) {
      if (!amount) continue;
      if (!amount->unit && !unit) unit = infer_unit(column, amounts);
      const Seconds time = (amount->unit ? *amount->unit : *unit) * amount->number + epoch;
      if (time > 1000 * limits::simulated_time)
        sheet_.reject_cell(row, column, "is too large for a time; check its unit");
      if (amount->number > 1e8 && row.get_cell(column).find("E+") < 8)
        sheet_.reject_cell(row, column, "was rounded by a spreadsheet; save the column with all its digits");
      // Rounding to milliseconds restores the entered times from a spreadsheet's fractions of a day.
      result = Seconds{std::round(time.value() * 1e3) / 1e3};
    }
    return times;
  }

  void add_time_of_day(TimeValues& days, Column clock) const {
    if (!clock) return;
    for (const auto& [row, day] : std::views::zip(sheet_.rows, days)) {
      const auto time = parse_time_of_day(row.get_cell(*clock));
      if (!time && !row.get_cell(*clock).empty())
        sheet_.reject_cell(row, *clock, "is not a time of day such as 14:30");
      day = day && time ? std::optional{*day + *time} : std::nullopt;
    }
  }

  /// Returns the time from each start to its end. An end with no date is within 24 hours of the start.
  TimeValues compute_durations(const std::vector<Seconds>& starts) {
    const auto& [main, time_of_day] = columns_.end;
    if (!columns_.end.is_present()) return TimeValues(starts.size());
    const auto floor_to_day = [](Seconds time) { return one_day * std::floor(time / one_day); };
    TimeValues durations =
        main ? read_column(*main) : TimeValues(std::from_range, starts | std::views::transform(floor_to_day));
    add_time_of_day(durations, time_of_day);
    convert_column(durations, end_zone_);
    for (const auto& [duration, start] : std::views::zip(durations, starts)) {
      if (!duration) continue;
      *duration -= start;
      if (!main) *duration -= floor_to_day(*duration);
    }
    return durations;
  }

  LogTable& table_;
  const LogOptions& options_;
  const Sheet& sheet_;
  LogColumns& columns_;
  DateOrder order_{};
  ColumnZone start_zone_;
  ColumnZone end_zone_;
};

}  // namespace

void read_timestamps(LogTable& table) { TimestampReader{table}.read_all_rows(); }

std::optional<Seconds> find_column_unit(const Sheet& sheet, std::size_t column,
                                        const std::optional<std::string>& option) {
  if (!option) return find_plain_unit(sheet.get_heading(column));
  if (const auto unit = parse_time_unit(*option)) return unit;
  sheet.reject_table("{} is not a unit of time, such as ms, s, min, h or d", quote_text(*option));
}

}  // namespace faultline::logs
