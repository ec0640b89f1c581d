#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <functional>

#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

bool is_none(const std::optional<std::string>& name) { return name && to_lower(*name) == "none"; }

class ColumnFinder {
 public:
  explicit ColumnFinder(LogTable& table)
      : table_(table), options_(table.options), sheet_(table.sheet), columns_(table.columns) {
    columns_.unused.assign_range(std::views::iota(0UZ, sheet_.headings.cells.size()));
  }

  void assign_all_columns() {
    columns_.start.main = claim_named_column(options_.start_column);
    columns_.end.main = claim_named_column(options_.end_column);
    columns_.duration = claim_named_column(options_.duration_column);
    columns_.node = claim_named_column(options_.node_column);
    if (!is_none(options_.count_column)) columns_.count = claim_named_column(options_.count_column);
    if (!is_none(options_.state_column)) columns_.state = claim_named_column(options_.state_column);
    find_time_columns();
    const auto has_value = [this](std::size_t column) { return !get_value(column).empty(); };
    assign_column(columns_.node, ColumnRole::node,
                  [&](std::size_t column) { return has_value(column) && !is_count_column(sheet_, column); });
    assign_column(columns_.system, ColumnRole::system, has_value);
    if (!options_.state_column) assign_column(columns_.state, ColumnRole::state, has_value);
    if (!columns_.node) columns_.node = claim_column(find_node_list_column(table_));
    find_device_columns(table_);
    check_repair_duration();
  }

 private:
  using Predicate = std::function<bool(std::size_t)>;

  const std::string& get_heading(std::size_t column) const { return sheet_.get_heading(column); }
  std::string_view get_value(std::size_t column) const { return sheet_.get_first_value(column); }

  Column claim_column(Column column) {
    if (column) std::erase(columns_.unused, *column);
    return column;
  }

  Column claim_named_column(const std::optional<std::string>& name) {
    return name ? claim_column(require_column(sheet_, *name)) : Column{};
  }

  bool is_timestamp(std::size_t column) const {
    return is_date(get_value(column)) || is_unix_time(get_value(column)) ||
           is_serial_date_column(sheet_, column);
  }

  bool is_flag(std::size_t column) const {
    return has_only_words(get_heading(column),
                          "node host up online down offline unavailable failed failure") &&
           is_boolean_column(sheet_, column);
  }

  bool is_numeric(std::size_t column) const {
    const std::string_view value = get_value(column);
    return value.find_first_of(digit_characters) <= 1 && !parse_time_of_day(value) && !is_flag(column);
  }

  bool lacks_time_of_day(Column column) const {
    if (!column) return true;
    const std::string_view value = get_value(*column);
    return !value.contains(':') && parse_number(value).value_or(0) < 1e8;
  }

  void find_time_columns() {
    const Predicate has_timestamp = std::bind_front(&ColumnFinder::is_timestamp, this);
    // "Down time" and "repair time" may be timestamps or durations, so timestamp columns are assigned first.
    assign_column(columns_.end.main, ColumnRole::end, has_timestamp);
    assign_column(columns_.start.main, ColumnRole::start, has_timestamp);
    if (!options_.end_column) {
      assign_column(columns_.duration, ColumnRole::duration, [this](std::size_t column) {
        return !get_value(column).empty() && !is_flag(column) && !is_date(get_value(column));
      });
    }
    const bool is_dated = columns_.start.main && is_timestamp(*columns_.start.main);
    assign_column(columns_.end.main, ColumnRole::end, [&](std::size_t column) {
      const bool is_too_short = get_value(column).size() < 5;
      const bool is_numeric_clock = is_numeric_clock_column(sheet_, column) && !is_timestamp(column);
      return is_numeric(column) && (!is_dated || (!is_too_short && !is_numeric_clock));
    });
    assign_column(columns_.start.main, ColumnRole::start, std::bind_front(&ColumnFinder::is_numeric, this));
    const auto is_time_of_day = [&](std::size_t column) {
      return parse_time_of_day(get_value(column)) || (is_dated && is_numeric_clock_column(sheet_, column));
    };
    if (lacks_time_of_day(columns_.end.main))
      assign_column(columns_.end.time_of_day, ColumnRole::end, is_time_of_day);
    if (lacks_time_of_day(columns_.start.main))
      assign_column(columns_.start.time_of_day, ColumnRole::start, is_time_of_day);
  }

  void assign_column(Column& target, ColumnRole role, const Predicate& predicate) {
    if (target) return;
    const auto get_rank = [&](std::size_t column) { return rank_heading(role, get_heading(column)); };
    std::vector<std::size_t> candidates = columns_.unused;
    std::erase_if(candidates, [&](std::size_t column) {
      const bool is_repair_start = role == ColumnRole::start && is_repair_heading(get_heading(column));
      return is_repair_start || !get_rank(column) || !predicate(column);
    });
    if (candidates.empty()) return;
    std::ranges::stable_sort(candidates, {}, get_rank);
    const bool is_time = role == ColumnRole::start || role == ColumnRole::end || role == ColumnRole::duration;
    target = claim_column(is_time ? choose_time_column(role, candidates) : candidates.front());
  }

  std::size_t choose_time_column(ColumnRole role, std::vector<std::size_t> candidates) const {
    const auto get_order = [&](std::size_t column) {
      const std::string& heading = get_heading(column);
      // Among representations of the same value, prefer higher precision, then a known time zone.
      return std::tuple{
          get_precedence(role, heading), is_date(get_value(column)) && lacks_time_of_day(column),
          role == ColumnRole::duration ? find_heading_unit(heading).value_or(Seconds::make_unlimited()) : 0_s,
          !is_known_zone(find_zone_label(heading))};
    };
    std::ranges::stable_sort(candidates, {}, get_order);
    const std::size_t best = candidates.front();
    for (const std::size_t other : candidates | std::views::drop(1)) {
      if (std::get<0>(get_order(other)) != std::get<0>(get_order(best)) || are_equivalent(role, best, other))
        continue;
      const std::string_view name = std::array{"start", "end", "duration"}.at(to_index(role));
      sheet_.reject_table("columns {} and {} differ, and either could be the outage {}; choose with {}",
                          sheet_.quote_heading(best), sheet_.quote_heading(other), name,
                          format_option_hint(std::format("{}_column", name)));
    }
    return best;
  }

  bool are_equivalent(ColumnRole role, std::size_t first, std::size_t second) const {
    if (role != ColumnRole::duration && have_same_subject(get_heading(first), get_heading(second)))
      return true;
    const auto first_unit = find_heading_unit(get_heading(first));
    const auto second_unit = find_heading_unit(get_heading(second));
    return std::ranges::all_of(sheet_.rows, [&](const Row& row) {
      const auto first_number = parse_number(row.get_cell(first));
      const auto second_number = parse_number(row.get_cell(second));
      if (!first_unit || !second_unit || !first_number || !second_number)
        return row.get_cell(first) == row.get_cell(second);
      const Seconds difference = *first_unit * *first_number - *second_unit * *second_number;
      return std::abs(difference / std::max(*first_unit, *second_unit)) < 1;
    });
  }

  /// If the repair has a separate start column, its duration excludes the time from failure to repair start.
  void check_repair_duration() {
    if (!columns_.duration || options_.duration_column || !is_repair_heading(get_heading(*columns_.duration)))
      return;
    const auto repair_start = std::ranges::find_if(columns_.unused, [this](std::size_t column) {
      return is_repair_heading(get_heading(column)) && rank_heading(ColumnRole::start, get_heading(column)) &&
             is_timestamp(column);
    });
    if (repair_start == columns_.unused.end()) return;
    if (!columns_.end.main) {
      sheet_.reject_table("column {} may omit the time from the failure to {}; add an end column, or use {}",
                          sheet_.quote_heading(*columns_.duration), sheet_.quote_heading(*repair_start),
                          format_option_hint("duration_column"));
    }
    columns_.duration.reset();
  }

  LogTable& table_;
  const LogOptions& options_;
  const Sheet& sheet_;
  LogColumns& columns_;
};

}  // namespace

void find_columns(LogTable& table) {
  ColumnFinder{table}.assign_all_columns();
  if (table.sheet.rows.empty() && !is_data_row(table.sheet.headings))
    table.sheet.reject_table("there are no rows after the header");
}

void require_start_column(const LogTable& table) {
  const Sheet& sheet = table.sheet;
  if (const Column start = table.columns.start.main) {
    const bool is_day_of_month =
        !table.options.start_column && find_heading(sheet.headings, "day") == start &&
        find_heading(sheet.headings, "month") && !is_date(sheet.get_first_value(*start));
    if (is_day_of_month)
      sheet.reject_table("the month and the day are in separate columns; join them into one date column");
    if (!sheet.rows.empty()) return;
  }
  if (!sheet.has_header || is_data_row(sheet.headings)) {
    sheet.reject_table(
        "the header row is missing; add one, or give the columns by index from 1 with {}, and likewise "
        "--end-column, --duration-column, --node-column and --state-column",
        format_option_hint("start_column", "INDEX"));
  }
  std::string cause;
  for (const std::string& heading : sheet.headings.cells) {
    if (is_repair_heading(heading) && rank_heading(ColumnRole::start, heading) && cause.empty())
      cause = std::format(" ({} refers to the repair)", quote_text(heading));
  }
  sheet.reject_table("found no column with the failure start time{}; select one with {}", cause,
                     format_option_hint("start_column"));
}

}  // namespace faultline::logs
