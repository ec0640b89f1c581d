#pragma once

#include <cstdint>
#include <format>
#include <string>
#include <utility>
#include <vector>

#include "sim/parser/logs/cells.hpp"

namespace faultline::logs {

/// The columns of a timestamp, which may be split into a date and a time of day.
struct TimestampColumns {
  Column main{};
  Column time_of_day{};

  bool is_present() const { return main || time_of_day; }
};

struct LogColumns {
  TimestampColumns start{};
  TimestampColumns end{};
  Column duration{};
  Column node{};
  Column count{};                        ///< the number of failed nodes
  Column system{};                       ///< the scope of node names
  Column state{};                        ///< may indicate whether a row is a failure
  std::vector<std::size_t> locations{};  ///< racks and sites: the scope of node numbers
  std::vector<std::size_t> devices{};    ///< disks and GPUs, which fail independently within a node
  std::vector<std::size_t> unused{};

  bool has_durations() const { return end.is_present() || duration; }
};

enum class TableKind : std::uint8_t {
  outages,       ///< a row for each failure
  events,        ///< a row for each change of state
  intervals,     ///< a row for each period in which a node is up or down
  slurm_events,  ///< the output of sacctmgr show event
  slurm_jobs,    ///< the output of sacct
};

enum class RowState : std::uint8_t {
  failed,
  failed_unless_drained,  ///< a failure, unless the node was already out of service
  out_of_service,         ///< extends a preceding failure, but does not start one
  up,
  irrelevant,
};

/// The parsing state of a tabular log.
struct LogTable {
  LogOptions options;
  Sheet sheet;
  LogColumns columns{};
  TableKind kind = TableKind::outages;
  // One value per row of `sheet`.
  std::vector<Seconds> starts{};  ///< in UTC
  TimeValues durations{};
  std::vector<RowState> states{};
  std::vector<std::string> warnings{};

  template <class... Args>
  void add_warning(std::format_string<Args...> text, Args&&... args) {
    warnings.push_back(std::format(text, std::forward<Args>(args)...));
  }
};

// The steps of read_table_log(), in order. Each throws InputError on invalid or ambiguous input.

/// Sets `columns` from the options, else from the headings.
void find_columns(LogTable& table);
/// For the output of sacct or of sacctmgr show event, sets `kind` and `states`, removes the rows with no node
/// information, adjusts `columns` and returns true.
bool classify_slurm_rows(LogTable& table);
void require_start_column(const LogTable& table);
/// Inserts separators into numeric times and dates, such as "YYMMDDhhmm", in the start and end columns.
void expand_compact_times(LogTable& table);
/// Sets `starts`, and `durations` from the end column.
void read_timestamps(LogTable& table);
/// Overwrites `durations` from the duration column, which is immune to DST changes.
void read_durations(LogTable& table);
/// Sets `kind` and `states` of a non-Slurm table. Clears `columns.state` if it does not affect the result.
void classify_rows(LogTable& table);
/// Collects the failures of the rows marked in `is_counted`. Not for event tables.
FailureLog collect_outages(LogTable& table, const std::vector<bool>& is_counted);

/// Whether the option `down_state` lists `value`.
bool is_down_state(const LogOptions& options, std::string_view value);
/// Returns the unit in `option`, else in the column's heading. A format such as "h:mm" is not a unit.
std::optional<Seconds> find_column_unit(const Sheet& sheet, std::size_t column,
                                        const std::optional<std::string>& option);

// The nodes, devices and node count of a table row.

/// Whether `column` has numbers under a heading such as "Nodes affected" or "Count".
bool is_count_column(const Sheet& sheet, std::size_t column);
/// Finds an unused column, such as "Hosts down", that lists node names.
Column find_node_list_column(const LogTable& table);
/// Finds the unused column with the failed node count. Throws InputError if it could be the cluster size.
Column find_count_column(LogTable& table);
/// Sets the columns of devices and locations.
void find_device_columns(LogTable& table);

/// Equal for all rows with the same node cell. Empty if `row` has no node.
std::string get_node_key(const LogTable& table, const Row& row);
/// Equal for all rows that refer to the same device of a node.
std::string get_device_key(const LogTable& table, const Row& row);
/// Expands "01-03,07", keeping leading zeros. Empty if `ranges` is invalid or has over 100,000 numbers.
std::vector<std::string> expand_ranges(std::string_view ranges);
/// Returns a key for each node in a cell such as "n1", "n1,n7" or "n[01-04]". Throws InputError.
std::vector<std::string> read_node_keys(const LogTable& table, const Row& row);
/// Returns the failed node count of a row that lists `named_count` nodes. Throws InputError.
int read_node_count(const LogTable& table, const Row& row, int named_count);
/// Throws InputError if `node_count` exceeds `limits::logged_failures`.
void check_total_node_count(const Sheet& sheet, std::size_t node_count);

}  // namespace faultline::logs
