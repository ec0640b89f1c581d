#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/fault.hpp"
#include "sim/scenario/parameter.hpp"

namespace faultline::logs {

enum class DateOrder : std::uint8_t { day_first, month_first, year_first };

/// Whether duplicate rows count as one failure or as one failure each.
enum class DuplicatePolicy : std::uint8_t { one, each };

/// Options for parsing a log. Each is a key of a fault with `trace`, and a flag of `fit` and `import`.
struct LogOptions {
  std::optional<std::string> start_column{};
  std::optional<std::string> end_column{};
  std::optional<std::string> duration_column{};
  std::optional<std::string> node_column{};
  std::optional<std::string> where{};  ///< "COLUMN=VALUE", or several joined by "&"
  std::optional<DateOrder> date_order{};
  std::optional<std::string> time_unit{};
  std::optional<std::string> duration_unit{};
  std::optional<DuplicatePolicy> repeats{};
  std::optional<Seconds> longest_gap{};
  std::optional<std::string> count_column{};
  std::optional<std::string> state_column{};
  std::optional<std::string> down_state{};  ///< one value, or several joined by ","
  std::optional<std::string> time_zone{};
  std::optional<bool> header{};

  bool operator==(const LogOptions&) const = default;
};

const Table<LogOptions>& get_options_table();

struct Failure {
  Seconds start;                  ///< from the start of the log
  std::optional<int> server;      ///< less than FailureLog::server_count; unset if unknown
  std::optional<Seconds> repair;  ///< unset if unknown; unlimited if it extends past the end of the log
  bool is_preexisting = false;    ///< already down at the start of the log, so not an observed failure
};

struct FailureLog {
  std::vector<Failure> failures;  ///< sorted by start
  Seconds span;                   ///< from the first entry to the last
  /// The observation period. For a log that begins and ends with a failure, it is `span` plus one mean gap.
  Seconds period;
  int server_count = 0;
  /// A series of spot instance counts: all servers are known, and the losses in one tick are one failure.
  bool is_availability = false;
  std::string columns;                ///< a description of the column roles; empty for JSON
  std::vector<std::string> warnings;  ///< assumptions and skipped entries
  Seconds tick{};                     ///< the sampling interval of an availability series
  int max_node_count = 0;             ///< the maximum number of failed nodes in one row

  bool has_repairs() const;
  int get_min_fleet_size() const { return std::max(server_count, max_node_count); }
  /// Returns the assumed number of monitored servers, given only the `node_count` of the simulated cluster.
  int estimate_fleet_size(int node_count) const {
    return is_availability ? server_count : std::max(get_min_fleet_size(), node_count);
  }
};

/// Reads a table of outages or of events, InfiniteHBD's JSON, or a spot availability series.
/// Throws InputError naming the file and line.
FailureLog read_failure_log(const std::string& path, const LogOptions& options = {});
/// The same from the `contents` of `path`.
FailureLog parse_failure_log(std::string_view contents, const std::string& path, const LogOptions& options);

/// Converts `log` for replay on `fleet_size` servers. An unknown duration is `repair`, else the log's median.
FaultTrace make_trace(const FailureLog& log, int fleet_size, std::optional<Seconds> repair);

}  // namespace faultline::logs
