#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <set>

#include "sim/core/text.hpp"
#include "sim/parser/logs/formats.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

/// An unquoted separator shifts the following cells, which is harmless only if the last column is free text.
void reject_long_rows(const LogTable& table) {
  const LogColumns& columns = table.columns;
  const std::size_t last = table.sheet.headings.cells.size() - 1;
  if (columns.duration != last && columns.end.main != last && columns.start.main != last &&
      columns.count != last)
    return;
  for (const Row& row : table.sheet.rows) {
    if (parse_number(row.get_cell(last + 1)))
      table.sheet.reject_cell(
          row, last, "is followed by a number with no heading; quote values that contain the separator");
  }
}

bool has_time_of_day(const LogTable& table, const Row& row, Seconds start) {
  const std::string_view cell = row.get_cell(table.columns.start.main.value());
  return std::fmod(start.value(), one_day.value()) != 0 &&
         (table.columns.start.time_of_day || cell.contains(':') || !is_date(cell));
}

/// Rows with the same device, timestamp and duration are duplicates even if other cells differ; this does not
/// hold for dates with no time of day. With no header, any other column may identify the device.
std::vector<LogEntry> make_entries(const LogTable& table) {
  std::vector<LogEntry> entries;
  for (const auto& [row, start, duration, state] :
       std::views::zip(table.sheet.rows, table.starts, table.durations, table.states)) {
    const std::string node = get_node_key(table, row);
    LogEntry& entry = entries.emplace_back(row.line, start, duration.value_or(0_s), !node.empty(),
                                           join_strings(row.cells, "\n"));
    if (table.kind == TableKind::events) continue;
    if (table.kind != TableKind::outages || state != RowState::failed) {
      entry.dedup_key = std::to_string(row.line);  // collect_outages() merges these
    } else if (table.sheet.has_header && !node.empty() && has_time_of_day(table, row, start)) {
      entry.dedup_key = std::format("{} {} {}\n{}", start.value(), entry.duration.value(), node,
                                    get_device_key(table, row));
    }
  }
  return entries;
}

/// A sampled state column repeats "down" for the duration of one outage.
void remove_unchanged_states(std::vector<LogEvent>& events) {
  std::sort(events.begin(), events.end());
  std::map<std::pair<std::string, std::string>, bool> was_up;
  std::vector<LogEvent> changes;
  for (const LogEvent& event : events) {
    const auto [previous, is_first] = was_up.try_emplace({event.server, event.type}, event.is_end);
    const bool is_change = std::exchange(previous->second, event.is_end) != event.is_end;
    if (is_first || is_change || event.server.empty()) changes.push_back(event);
  }
  events = std::move(changes);
}

FailureLog collect_events(const LogTable& table, const std::vector<bool>& is_counted) {
  std::vector<LogEvent> events;
  for (std::size_t index = 0; index < is_counted.size(); ++index) {
    if (!is_counted[index] || table.states[index] == RowState::irrelevant) continue;
    const Row& row = table.sheet.rows[index];
    std::vector<std::string> nodes = read_node_keys(table, row);
    nodes.resize(static_cast<std::size_t>(read_node_count(table, row, static_cast<int>(nodes.size()))));
    for (std::string& node : nodes)
      events.push_back({table.starts[index], table.states[index] == RowState::up, std::move(node),
                        get_device_key(table, row)});
    check_total_node_count(table.sheet, events.size());
  }
  if (events.empty()) return {};
  const auto [first, last] = std::ranges::minmax(events | std::views::transform(&LogEvent::time));
  const bool is_sampled =
      table.options.repeats != DuplicatePolicy::each &&
      !has_word(table.sheet.get_heading(table.columns.state.value()), "event action transition type");
  if (is_sampled) remove_unchanged_states(events);
  FailureLog log = pair_events(std::move(events));
  log.span = log.period = last - first;
  return log;
}

void report_skipped_rows(LogTable& table) {
  const auto skipped_count = std::ranges::count(table.states, RowState::irrelevant) +
                             std::ranges::count(table.states, RowState::out_of_service);
  if (skipped_count == 0) return;
  table.add_warning("rows skipped as non-failures by column {}: {}; list the failure states with {}",
                    table.sheet.quote_heading(table.columns.state.value()), skipped_count,
                    format_option_hint("down_state", "VALUE,VALUE"));
}

void report_mixed_systems(LogTable& table) {
  const Column column = table.columns.system;
  if (!column) return;
  std::set<std::string> systems;
  for (const Row& row : table.sheet.rows) systems.insert(to_lower(row.get_cell(*column)));
  if (systems.size() < 2) return;
  const std::string example =
      std::format("{}={}", table.sheet.get_heading(*column), table.sheet.get_first_value(*column));
  table.add_warning("the log has {} systems, which are treated as one; select one with {}", systems.size(),
                    format_option_hint("where", example));
}

[[noreturn]] void reject_empty_log(const LogTable& table) {
  if (table.columns.count && std::ranges::contains(table.states, RowState::failed)) {
    table.sheet.reject_table("column {} is 0 for every failure; choose with {} or --count-column none",
                             table.sheet.quote_heading(*table.columns.count),
                             format_option_hint("count_column"));
  }
  table.sheet.reject_table("no row is a failure by column {}; list the failure states with {}",
                           table.sheet.quote_heading(table.columns.state.value_or(0)),
                           format_option_hint("down_state", "VALUE,VALUE"));
}

std::string describe_columns(const LogTable& table) {
  const LogColumns& columns = table.columns;
  std::vector<std::string> parts;
  const auto add_part = [&](std::string_view role, Column column) {
    if (!column) return;
    parts.push_back(std::format("{} from {}{}", role, table.sheet.has_header ? "" : "column ",
                                table.sheet.quote_heading(*column)));
  };
  add_part("start", columns.start.main);
  add_part("start time of day", columns.start.time_of_day);
  add_part("end", columns.end.main);
  add_part("end time of day", columns.end.time_of_day);
  add_part("duration", columns.duration);
  add_part("node", columns.node);
  add_part("node count", columns.count);
  add_part("state", columns.state);
  return join_strings(parts, ", ");
}

}  // namespace

FailureLog read_table_log(std::string_view text, const std::string& path, const LogOptions& options) {
  LogTable table{options, read_sheet(text, path, options)};
  find_columns(table);
  const bool is_slurm = classify_slurm_rows(table);
  if (is_slurm && table.sheet.rows.empty()) reject_empty_log(table);
  const bool are_jobs = table.kind == TableKind::slurm_jobs;
  if (!options.count_column && !are_jobs) table.columns.count = find_count_column(table);
  if (table.columns.count) std::erase(table.columns.unused, *table.columns.count);
  require_start_column(table);
  reject_long_rows(table);
  expand_compact_times(table);
  read_timestamps(table);
  read_durations(table);
  if (are_jobs) {  // A job's run time gives its end, and is not a repair time.
    for (const auto& [start, duration] : std::views::zip(table.starts, table.durations))
      start += std::exchange(duration, std::nullopt).value_or(0_s);
  }
  if (!is_slurm) classify_rows(table);
  report_skipped_rows(table);

  const std::vector<bool> is_counted = validate_entries(make_entries(table), path, options, table.warnings);
  FailureLog log = table.kind == TableKind::events ? collect_events(table, is_counted)
                                                   : collect_outages(table, is_counted);
  if (log.failures.empty()) reject_empty_log(table);
  report_mixed_systems(table);
  log.warnings.append_range(table.warnings);
  log.columns = describe_columns(table);
  return log;
}

}  // namespace faultline::logs
