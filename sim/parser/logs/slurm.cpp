#include <algorithm>
#include <array>
#include <map>

#include "sim/core/text.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"

// The states are those of sacct(1) and sinfo(1), with the short forms of node_state_string_compact().

namespace faultline::logs {
namespace {

bool has_heading(const Sheet& sheet, std::string_view names) {
  return std::ranges::any_of(sheet.headings.cells, [&](const std::string& heading) {
    return is_in_word_list(to_lower(heading), names);
  });
}

/// Accepts "CANCELLED by 1000" and truncated forms such as "OUT_OF_ME+". Empty if `cell` is not a job state.
std::string_view parse_job_state(std::string_view cell) {
  // Each with its code in job_state_string_compact().
  static const std::map<std::string_view, std::string_view> states = {
      {"boot_fail", "BF"}, {"cancelled", "CA"}, {"completed", "CD"},      {"deadline", "DL"},
      {"failed", "F"},     {"node_fail", "NF"}, {"out_of_memory", "OOM"}, {"pending", "PD"},
      {"preempted", "PR"}, {"running", "R"},    {"requeued", "RQ"},       {"resizing", "RS"},
      {"revoked", "RV"},   {"suspended", "S"},  {"timeout", "TO"}};
  std::string name = to_lower(cell.substr(0, cell.find(' ')));
  const bool is_truncated = name.size() > 1 && name.ends_with('+');
  if (is_truncated) name.pop_back();
  for (const auto& [state, code] : states) {
    if (cell == code || (is_truncated ? state.starts_with(name) : state == name)) return state;
  }
  return "";
}

/// "DOWN*" or "IDLE+DRAIN".
struct NodeState {
  explicit NodeState(std::string_view cell)
      : name(to_lower(cell.substr(0, cell.find_last_not_of("*~#!%$@^-+") + 1))),
        suffix(cell.substr(name.size())) {}

  bool is_valid() const {
    return is_in_word_list(
        name.substr(0, name.find('+')),
        "down drain drained draining drng fail failg failing idle alloc allocated mix mixed comp completing "
        "maint boot reboot reboot_issued reboot_requested futr future inval unk resv reserved plnd planned "
        "npc error pow_dn pow_up power_down powered_down powering_down powering_up canc_r resm");
  }
  bool is_power_saving() const {
    return suffix.find_first_of("~#!%") != std::string::npos || has_word(name, "pow power powered powering");
  }
  bool is_planned() const {
    return suffix.find_first_of("$@^") != std::string::npos ||
           has_word(name, "maint maintenance boot reboot");
  }
  bool is_drained() const { return has_word(name, "drain drained draining drng inval"); }
  bool is_down() const { return has_word(name, "down fail failg failing error") && !is_power_saving(); }

  std::string name;
  std::string suffix;
};

bool is_planned_reason(std::string_view reason) {
  if (has_word(reason, "unexpectedly unexpected unplanned unscheduled emergency")) return false;
  constexpr std::array phrases{"cold-start", "reboot issued", "reboot requested", "reboot asap",
                               "powered down"};
  const std::string lower = to_lower(reason);
  const bool mentions_fault =
      has_word(reason, "fail failed failure fault error crash crashed panic died dead");
  return has_word(reason, "maintenance maint planned scheduled") ||
         (!mentions_fault && has_word(reason, "upgrade upgrading patching decommission decommissioned")) ||
         std::ranges::any_of(phrases, [&](const char* phrase) { return lower.contains(phrase); });
}

RowState classify_node_event(const NodeState& state, std::string_view reason, const LogOptions& options) {
  if (is_down_state(options, state.name + state.suffix)) return RowState::failed;
  if (state.is_power_saving() || has_word(state.name, "futr future")) return RowState::irrelevant;
  if (state.is_planned() || is_planned_reason(reason)) return RowState::out_of_service;
  if (options.down_state)
    return is_down_state(options, state.name) ? RowState::failed : RowState::out_of_service;
  if (state.is_down()) return RowState::failed;
  // A drain lets jobs finish. Slurm also prints a node that is both down and drained as drained.
  const bool is_unresponsive = state.suffix.contains('*') || to_lower(reason).starts_with("not responding");
  return is_unresponsive ? RowState::failed_unless_drained : RowState::out_of_service;
}

bool has_job_states(const Sheet& sheet, std::size_t column) {
  if (!sheet.matches_majority(column, [](std::string_view cell) { return !parse_job_state(cell).empty(); }))
    return false;
  const std::vector<std::string_view> values = sheet.get_values(column);
  // A ticket's status may also be "completed".
  const bool is_sacct_format = (!sheet.has_header || sheet.get_heading(column) == "State") &&
                               std::ranges::contains(values, "COMPLETED") &&
                               !has_heading(sheet, "node host hostname server");
  const auto has_state = [&](std::string_view state) {
    return std::ranges::contains(values, state, parse_job_state);
  };
  const bool has_job_outcomes = has_state("completed") && (has_state("failed") || has_state("timeout") ||
                                                           find_heading(sheet.headings, "job id"));
  const bool has_sacct_headings =
      std::ranges::contains(sheet.headings.cells, "JobID") && sheet.get_heading(column) == "State";
  return is_sacct_format || has_sacct_headings || has_job_outcomes || has_state("node_fail") ||
         has_heading(sheet, "jobidraw jobname nodelist exitcode");
}

bool has_node_states(const LogTable& table, std::size_t column) {
  const Sheet& sheet = table.sheet;
  if (!sheet.matches_majority(column, [](std::string_view cell) { return NodeState{cell}.is_valid(); }))
    return false;
  if (has_heading(sheet, "timestart")) return true;
  const std::vector<std::string_view> values = sheet.get_values(column);
  const auto is_slurm_only = [](std::string_view cell) {
    const NodeState state{cell};
    return state.is_valid() && (!state.suffix.empty() || state.is_drained());
  };
  return (table.columns.end.main || table.columns.duration) &&
         !std::ranges::contains(values, "up", to_lower) &&
         (has_heading(sheet, "nodename") || std::ranges::any_of(values, is_slurm_only));
}

void classify_jobs(LogTable& table, std::size_t state_column) {
  Sheet& sheet = table.sheet;
  LogColumns& columns = table.columns;
  // The failure time is the job's end time; the job's run time is unrelated to the repair time.
  if (columns.end.main) {
    columns.start = columns.end;
    columns.duration.reset();
  } else if (!columns.start.main || (!columns.duration && !table.options.start_column)) {
    sheet.reject_table(
        "the job list has no End column, which is the failure time; add End to sacct's --format");
  }
  columns.end = {};
  columns.count.reset();
  const Column id_column =
      find_heading(sheet.headings, "JobID").or_else([&] { return find_heading(sheet.headings, "JobIDRaw"); });
  std::erase_if(sheet.rows, [&](const Row& row) {
    const bool is_step = id_column && row.get_cell(*id_column).contains('.');
    return is_step || row.get_cell(columns.start.main.value()).empty();
  });
  table.kind = TableKind::slurm_jobs;
  for (Row& row : sheet.rows) {
    const std::string_view state = parse_job_state(row.get_cell(state_column));
    const bool is_failure =
        table.options.down_state ? is_down_state(table.options, state) : state == "node_fail";
    table.states.push_back(is_failure ? RowState::failed : RowState::irrelevant);
    const std::string_view nodes = columns.node ? row.get_cell(*columns.node) : "";
    if (nodes.ends_with('+') || nodes == "None assigned") row.cells[*columns.node].clear();
  }
  table.add_warning(
      "this is a job list: a failure is the end of a job whose {} is {}. It omits repair times, failures of "
      "idle nodes and, without sacct --duplicates, requeued jobs; use sacctmgr show event for those",
      sheet.quote_heading(state_column), table.options.down_state.value_or("NODE_FAIL"));
}

void classify_node_events(LogTable& table, std::size_t state_column) {
  Sheet& sheet = table.sheet;
  const Column node_column = table.columns.node;
  const Column reason_column = find_heading(sheet.headings, "Reason");
  const auto get_reason = [&](const Row& row) { return reason_column ? row.get_cell(*reason_column) : ""; };
  const std::size_t cluster_event_count = std::erase_if(sheet.rows, [&](const Row& row) {
    return node_column ? row.get_cell(*node_column).empty() : row.get_cell(state_column).empty();
  });
  if (cluster_event_count > 0)
    table.add_warning("cluster events with no node are skipped: {}", cluster_event_count);
  table.kind = TableKind::slurm_events;
  for (const Row& row : sheet.rows) {
    const NodeState state{row.get_cell(state_column)};
    if (!state.is_valid() && !table.options.down_state) {
      sheet.reject_cell(row, state_column, "is not a known Slurm node state; list the failure states with {}",
                        format_option_hint("down_state", "DOWN,FAIL"));
    }
    if (node_column && row.get_cell(*node_column).ends_with('+'))
      sheet.reject_cell(row, *node_column,
                        "is truncated, so node names are ambiguous; run sacctmgr with --parsable2");
    const bool is_in_service =
        state.suffix.empty() && is_in_word_list(state.name, "idle alloc allocated mix mixed");
    table.states.push_back(is_in_service && !is_down_state(table.options, state.name)
                               ? RowState::irrelevant
                               : classify_node_event(state, get_reason(row), table.options));
  }
}

}  // namespace

bool classify_slurm_rows(LogTable& table) {
  const Sheet& sheet = table.sheet;
  LogColumns& columns = table.columns;
  if (table.options.state_column && !columns.state) return false;
  std::vector<std::size_t> candidates;
  if (columns.state) candidates.push_back(*columns.state);
  for (const std::size_t column : columns.unused) {
    const bool may_be_state = !sheet.has_header || rank_heading(ColumnRole::state, sheet.get_heading(column));
    if (may_be_state && !table.options.state_column) candidates.push_back(column);
  }
  for (const std::size_t column : candidates) {
    const bool are_jobs = has_job_states(sheet, column);
    if (!are_jobs && !has_node_states(table, column)) continue;
    columns.state = column;
    (are_jobs ? classify_jobs : classify_node_events)(table, column);
    return true;
  }
  const bool is_slurm_output =
      (has_heading(sheet, "jobid jobidraw") && has_heading(sheet, "nodelist elapsed exitcode")) ||
      (has_heading(sheet, "timestart") && has_heading(sheet, "nodename"));
  if (is_slurm_output && !table.options.state_column) {
    sheet.reject_table(
        "the Slurm output has no State values to identify failures; add State to its format, or count every "
        "row with {}",
        format_option_hint("state_column", "none"));
  }
  return false;
}

}  // namespace faultline::logs
