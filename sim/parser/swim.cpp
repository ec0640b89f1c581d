#include "sim/parser/swim.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <ranges>
#include <utility>

#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/logs/sheet.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::reading {
namespace {

using Row = std::vector<std::string>;

enum Column : std::uint8_t { name, submit, gap, input, shuffle, output };
constexpr std::array<std::string_view, 6> column_names{"job", "submit", "gap", "input", "shuffle", "output"};

/// SWIM writes tabs, but a spreadsheet or an editor may have changed the separator.
Row split_row(std::string_view line) {
  constexpr std::string_view separators = "\t;|,";
  const auto* const found = std::ranges::find_first_of(separators, line);
  std::vector<logs::Row> rows = logs::split_rows(line, found == separators.end() ? ' ' : *found);
  if (rows.size() > 1) throw InputError{"mixed line endings"};
  Row row = rows.empty() ? Row{} : std::move(rows.front().cells);
  if (found == separators.end()) std::erase(row, "");
  return row;
}

/// Whether `row` is a title or a header rather than a malformed job.
bool is_heading(const Row& row) {
  const auto number_count =
      std::ranges::count_if(row, [](const std::string& field) { return parse_number(field).has_value(); });
  return number_count <= 1;
}

/// Whether `row` is a spreadsheet's totals row, which would otherwise parse as a job.
bool is_total(const Row& row) {
  std::string label = to_lower(row[name]);
  std::erase(label, ':');
  return is_in_word_list(label, "total totals sum") || label == "grand total";
}

/// Columns are read by index, so a header with a different order is rejected.
void check_heading(const Row& row) {
  if (row.size() != column_names.size()) return;
  for (const Column column : {submit, input, shuffle, output}) {
    const auto has_column_name = [&](const std::string& field) {
      return to_lower(field).contains(column_names.at(column));
    };
    if (!has_column_name(row[column]) && std::ranges::any_of(row, has_column_name))
      throw InputError{"the columns must be in SWIM's order: job, submit, gap, input, shuffle, output"};
  }
}

double parse_swim_number(const Row& row, Column column) {
  const bool is_time = column == submit || column == gap;
  const double max_value = is_time ? limits::simulated_time.value() / 10 : 1e18;
  const auto number = parse_number(row[column]);
  if (!number || *number < 0 || *number > max_value || (!is_time && *number != std::floor(*number))) {
    throw InputError{std::format("column {} ({}): {} is not a unitless number of {} from 0 to {:.3g}",
                                 column + 1, column_names.at(column), quote_text(row[column]),
                                 is_time ? "seconds" : "bytes", max_value)};
  }
  return *number;
}

/// The task count follows the larger of input and output, so that a job with no input gets enough tasks.
Stage make_stage(std::string name, Bytes bytes_read, Bytes bytes_written, Bytes bytes_per_task,
                 Bandwidth rate) {
  const double tasks = std::max(1.0, std::ceil(std::max(bytes_read, bytes_written) / bytes_per_task));
  if (tasks > limits::tasks_per_stage) {
    throw InputError{
        std::format("{:.0f} {} tasks exceed the limit of {}", tasks, name, limits::tasks_per_stage),
        DiagnosticCode::limit_exceeded};
  }
  const auto task_time = Distribution::make_constant((bytes_read + bytes_written) / rate / tasks);
  return {.name = std::move(name),
          .tasks = static_cast<int>(tasks),
          .task_time = task_time,
          .output = bytes_written};
}

Job make_job(const SwimRow& row, const SwimModel& model) {
  Job job{.name = row.name, .submit = row.submit};
  const Bytes map_output = row.shuffle.is_positive() ? row.shuffle : row.output;
  const StageId map =
      job.stages.add(make_stage("map", row.input, map_output, model.split_size, model.map_rate));
  job.stages[map].input = row.input;
  if (!row.shuffle.is_positive()) return job;
  Stage reduce = make_stage("reduce", row.shuffle, row.output, model.bytes_per_reduce, model.reduce_rate);
  reduce.from = {{.from = map}};
  reduce.blocking = true;
  reduce.state = row.output;
  job.stages.add(std::move(reduce));
  return job;
}

void parse_swim_line(std::string_view text, int line, std::vector<SwimRow>& rows) {
  if (trim_text(text).starts_with('#')) return;
  const Row row = split_row(text);
  if (row.empty() || is_total(row)) return;
  if (rows.empty() && is_heading(row)) {
    check_heading(row);
    return;
  }
  if (row.size() != column_names.size())
    throw InputError{
        std::format("expected 6 columns ({}), not {}", join_strings(column_names, ", "), row.size())};
  const Seconds submit_time{parse_swim_number(row, submit)};
  parse_swim_number(row, gap);  // Only validated: it is redundant with the submit times.
  rows.push_back({line, row[name].empty() ? std::format("job{}", rows.size()) : row[name], submit_time,
                  Bytes{parse_swim_number(row, input)}, Bytes{parse_swim_number(row, shuffle)},
                  Bytes{parse_swim_number(row, output)}});
}

}  // namespace

std::vector<SwimRow> parse_swim(std::string_view contents, const std::string& path) {
  std::vector<SwimRow> rows;
  for (int line = 0; const std::string_view text : split_lines(decode_text(contents, path))) {
    ++line;
    call_with_context(SourceLocation::make_in_file(path, line), [&] { parse_swim_line(text, line, rows); });
  }
  if (!rows.empty()) return rows;
  throw InputError{SourceLocation::make_in_file(path),
                   "no jobs: expected rows of " + join_strings(column_names, ", ")};
}

std::vector<Job> make_swim_jobs(std::span<const SwimRow> rows, const std::string& path,
                                const SwimModel& model) {
  const auto convert_row = [&](const SwimRow& row) {
    return call_with_context(SourceLocation::make_in_file(path, row.line),
                             [&] { return make_job(row, model); });
  };
  return {std::from_range, rows | std::views::transform(convert_row)};
}

}  // namespace faultline::reading
