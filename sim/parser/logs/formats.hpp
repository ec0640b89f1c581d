#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/parser/logs/failure_log.hpp"

namespace faultline::logs {

FailureLog read_json_log(std::string_view text, const std::string& path, const LogOptions& options);
FailureLog read_table_log(std::string_view text, const std::string& path, const LogOptions& options);

/// The member order sorts a start before a simultaneous end, so pairing is independent of the row order.
struct LogEvent {
  Seconds time;
  bool is_end = false;
  std::string server;
  std::string type;

  auto operator<=>(const LogEvent&) const = default;
};

/// Pairs each end with the oldest open start of the same server and type, else of the same server.
FailureLog pair_events(std::vector<LogEvent> events);

/// A row of a table, or an event.
struct LogEntry {
  int line = 0;
  Seconds time;
  Seconds duration;  ///< of the outage, if known
  bool has_node = false;
  std::string dedup_key;  ///< equal for entries that may describe the same failure
};

/// Returns whether each entry is counted. Throws InputError for an outlier date or ambiguous duplicates.
std::vector<bool> validate_entries(std::span<const LogEntry> entries, const std::string& path,
                                   const LogOptions& options, std::vector<std::string>& warnings);

}  // namespace faultline::logs
