#include <algorithm>
#include <deque>
#include <format>
#include <ranges>

#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/entry.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/logs/formats.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

using reading::Entry;

std::optional<Entry> find_member(const Entry& event, std::string_view key) {
  for (const Entry& member : event.get_members()) {
    if (to_lower(trim_text(member.get_key())) == key && !member.is_null()) return member;
  }
  return std::nullopt;
}

Entry require_member(const Entry& event, std::string_view key) {
  const auto member = find_member(event, key);
  if (!member) event.throw_error(quote_text(key) + " is required");
  return *member;
}

std::string normalize_text(const Entry& entry) { return to_lower(trim_text(entry.get_text())); }

/// Returns a canonical string for the fault type, independent of member order.
std::string read_fault_type(const Entry& event) {
  const auto type = find_member(event, "fault_type");
  if (!type) return "";
  if (!type->is_object()) return normalize_text(*type);
  std::map<std::string, std::string> parts;
  for (const Entry& part : type->get_members()) {
    if (!part.is_null()) parts[to_lower(part.get_key())] = normalize_text(part);
  }
  std::string text;
  for (const auto& [key, value] : parts) text.append(value).push_back('\n');
  return text;
}

LogEvent read_event(const Entry& entry) {
  const Entry time = require_member(entry, "event_time");
  const auto days = parse_number(time.get_text());
  if (!days || *days < 0 || *days * one_day > limits::simulated_time)
    time.throw_error(quote_text(time.get_text()) + " is not a number of days from 0 to 36500");
  const Entry type = require_member(entry, "event_type");
  const bool is_end = normalize_text(type) == "fault_end";
  if (!is_end && normalize_text(type) != "fault_start")
    type.throw_error(quote_text(type.get_text()) + " is neither fault_start nor fault_end");
  return {*days * one_day, is_end, normalize_text(require_member(entry, "node_id")), read_fault_type(entry)};
}

FailureLog read_events(const Entry& root, const std::string& path, const LogOptions& options) {
  std::vector<LogEvent> events;
  std::vector<LogEntry> entries;
  for (const Entry& entry : root.get_items()) {
    const auto& [time, is_end, server, type] = events.emplace_back(read_event(entry));
    entries.push_back({entry.get_location().line, time, 0_s, true,
                       std::format("{} {} {}\n{}", time.value(), is_end, server, type)});
  }
  std::vector<std::string> warnings;
  const std::vector<bool> is_counted = validate_entries(entries, path, options, warnings);
  std::vector<LogEvent> counted_events;
  for (std::size_t index = 0; index < events.size(); ++index) {
    if (is_counted[index]) counted_events.push_back(std::move(events[index]));
  }
  FailureLog log = pair_events(std::move(counted_events));
  log.warnings.append_range(warnings);
  if (log.failures.empty()) root.throw_error("the log has no fault_start");
  return log;
}

/// The series does not identify instances, so they fail and return in FIFO order.
FailureLog read_availability(const Entry& root) {
  const Seconds tick = std::get<Seconds>(
      read_value(require_member(require_member(root, "metadata"), "gap_seconds"),
                 {.key = {}, .bare_unit = "s", .max = "1y", .positive = true, .type = ValueType::duration}));
  const Entry data = require_member(root, "data");
  std::vector<std::size_t> counts;
  for (const Entry& item : data.get_items_or_self())
    counts.push_back(std::get<int>(read_value(item, {.key = {}, .max = "10000", .type = ValueType::count})));
  if (std::ranges::is_sorted(counts))
    data.throw_error("the count never decreases, so the series has no failure");

  FailureLog log;
  log.is_availability = true;
  log.tick = tick;
  log.server_count = static_cast<int>(std::ranges::max(counts));
  std::deque<int> up_servers(std::from_range, std::views::iota(0, log.server_count));
  std::deque<std::size_t> open_failures;
  for (const std::size_t count : counts) {
    for (; up_servers.size() > count; up_servers.pop_front()) {
      open_failures.push_back(log.failures.size());
      log.failures.push_back(
          {log.span, up_servers.front(), Seconds::make_unlimited(), !log.span.is_positive()});
    }
    for (; up_servers.size() < count; open_failures.pop_front()) {
      Failure& failure = log.failures[open_failures.front()];
      failure.repair = log.span - failure.start;
      up_servers.push_back(*failure.server);
    }
    log.span += tick;
    if (log.failures.size() > limits::logged_failures)
      data.throw_error(std::format("the loss count is over the limit of {}", limits::logged_failures),
                       DiagnosticCode::limit_exceeded);
  }
  log.period = log.span;
  return log;
}

}  // namespace

FailureLog read_json_log(std::string_view text, const std::string& path, const LogOptions& options) {
  if (options != LogOptions{.repeats = options.repeats, .longest_gap = options.longest_gap})
    reject_line(path, 0, "is JSON; the column, unit, date order and where options apply only to a table");
  const reading::Element document = reading::parse_document(text, SourceLocation::make_at_file_start(path));
  const Entry root{document};
  if (root.is_list()) return read_events(root, path, options);
  if (!find_member(root, "data") && !find_member(root, "metadata"))
    root.throw_error(
        R"(not a failure log: expected a list of events, or a series with "metadata" and "data")");
  if (options.repeats || options.longest_gap)
    reject_line(path, 0, "is an availability series; repeats and longest_gap do not apply to it");
  return read_availability(root);
}

}  // namespace faultline::logs
