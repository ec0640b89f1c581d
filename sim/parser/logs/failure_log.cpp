#include "sim/parser/logs/failure_log.hpp"

#include <deque>
#include <format>
#include <map>
#include <set>

#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/logs/formats.hpp"
#include "sim/parser/logs/sheet.hpp"

namespace faultline::logs {
namespace {

bool is_repaired(const Failure& failure) { return failure.repair && !failure.repair->is_unlimited(); }

Seconds compute_median_repair(const FailureLog& log) {
  std::vector<Seconds> repairs;
  for (const Failure& failure : log.failures) {
    if (is_repaired(failure)) repairs.push_back(*failure.repair);
  }
  std::ranges::sort(repairs);
  return repairs.empty() ? Seconds::make_unlimited() : repairs[repairs.size() / 2];
}

/// A title such as "[draft] outages" starts a table, not a JSON array.
bool is_json(std::string_view text) {
  text = trim_text(text);
  if (text.starts_with('[')) text = trim_text(text.substr(1));
  return text.starts_with('{') || text.starts_with(']') || text.starts_with("```json") ||
         text.starts_with("//") || text.starts_with("/*");
}

}  // namespace

const Table<LogOptions>& get_options_table() {
  static const Table<LogOptions> table{
      {&LogOptions::start_column,
       {.key = "start_column", .help = "A log's start time column, by heading or 1-based index."}},
      {&LogOptions::end_column, {.key = "end_column", .help = "A log's end time column."}},
      {&LogOptions::duration_column, {.key = "duration_column", .help = "A log's outage duration column."}},
      {&LogOptions::node_column, {.key = "node_column", .help = "A log's node column."}},
      {&LogOptions::where,
       {.key = "where", .help = "Selects the rows with COLUMN=VALUE; join several with &."}},
      {&LogOptions::date_order,
       {.key = "date_order",
        .help = "The field order of a log's dates, such as 01/02/2024.",
        .choices = {"day-first", "month-first", "year-first"}}},
      {&LogOptions::time_unit,
       {.key = "time_unit", .help = "The unit of a log's numeric start and end times."}},
      {&LogOptions::duration_unit,
       {.key = "duration_unit", .help = "The unit of a log's durations, such as min."}},
      {&LogOptions::repeats,
       {.key = "repeats",
        .help = "Whether a log's duplicate rows are one failure or one failure each.",
        .choices = {"one", "each"}}},
      {&LogOptions::longest_gap,
       {.key = "longest_gap",
        .help = "The maximum time between a log's entries. Unset: an outlier gap is rejected.",
        .max = "100y",
        .positive = true}},
      {&LogOptions::count_column,
       {.key = "count_column", .help = "A log's failed node count column, or none."}},
      {&LogOptions::state_column, {.key = "state_column", .help = "A log's state column, or none."}},
      {&LogOptions::down_state,
       {.key = "down_state", .help = "The states that are failures, separated by commas."}},
      {&LogOptions::time_zone,
       {.key = "time_zone",
        .help = "The zone of a log's times that have none, such as +01:00 or Europe/Paris."}},
      {&LogOptions::header,
       {.key = "header", .help = "Whether a log has a header row. Unset: detected from its first rows."}}};
  return table;
}

bool FailureLog::has_repairs() const { return std::ranges::any_of(failures, is_repaired); }

FailureLog pair_events(std::vector<LogEvent> events) {
  std::sort(events.begin(), events.end());
  FailureLog log;
  std::map<std::string, int> server_ids;
  // The event type and failure index of each start that has no end yet, by server.
  std::map<int, std::deque<std::pair<std::string_view, std::size_t>>> open_failures;
  int unpaired_ends = 0;
  for (const LogEvent& event : events) {
    const int server = server_ids.emplace(event.server, static_cast<int>(server_ids.size())).first->second;
    const Seconds time = event.time - events.front().time;
    auto& open = open_failures[server];
    if (!event.is_end) {
      open.emplace_back(event.type, log.failures.size());
      log.failures.push_back({.start = time, .server = server, .repair = Seconds::make_unlimited()});
    } else if (open.empty()) {
      ++unpaired_ends;
    } else {
      auto match = std::ranges::find_if(open, [&](const auto& start) { return start.first == event.type; });
      if (match == open.end()) match = open.begin();
      log.failures[match->second].repair = time - log.failures[match->second].start;
      open.erase(match);
    }
    log.span = log.period = time;
  }
  log.server_count = static_cast<int>(server_ids.size());
  if (unpaired_ends > 0)
    log.warnings.push_back(std::format("end events with no start event are skipped: {}", unpaired_ends));
  return log;
}

FailureLog read_failure_log(const std::string& path, const LogOptions& options) {
  return parse_failure_log(reading::read_file(path), path, options);
}

FailureLog parse_failure_log(std::string_view contents, const std::string& path, const LogOptions& options) {
  const std::string_view text = reading::decode_text(contents, path);
  FailureLog log = (is_json(text) ? read_json_log : read_table_log)(text, path, options);
  if (!log.span.is_positive()) reject_line(path, 0, "the log spans no time, so it has no failure rate");
  return log;
}

FaultTrace make_trace(const FailureLog& log, int fleet_size, std::optional<Seconds> repair) {
  // Multiples of the golden ratio distribute the failures with no server evenly over the fleet.
  constexpr double golden_ratio = 0.6180339887498949;
  FaultTrace trace{.outages = {}, .span = log.period, .fleet_size = fleet_size, .effect = {}};
  const Seconds default_repair = repair ? *repair : compute_median_repair(log);
  double phase = 0;
  const bool overrides_repairs = repair && !log.has_repairs();
  std::set<int> concurrent_servers;  // those that fail at the current time
  for (const Failure& failure : log.failures) {
    phase += phase + golden_ratio < 1 ? golden_ratio : golden_ratio - 1;
    if (!trace.outages.empty() && trace.outages.back().start != failure.start) concurrent_servers.clear();
    int server = failure.server.value_or(static_cast<int>(phase * fleet_size));
    while (!failure.server && std::ssize(concurrent_servers) < fleet_size &&
           concurrent_servers.contains(server))
      server = (server + 1) % fleet_size;
    concurrent_servers.insert(server);
    const bool uses_default_repair = !failure.repair || overrides_repairs;
    trace.outages.push_back({.server = server,
                             .start = failure.start,
                             .duration = uses_default_repair ? default_repair : *failure.repair});
  }
  return trace;
}

}  // namespace faultline::logs
