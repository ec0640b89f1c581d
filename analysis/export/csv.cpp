#include "analysis/export/writers.hpp"
#include "analysis/report/builders.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {
namespace {

/// Quotes `text`, and escapes what a spreadsheet would interpret as a formula.
std::string quote_csv_cell(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 && !parse_number(text) ? "\"'" : "\"";
  for (const char character : text) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

void append_csv_row(std::string& csv, const CellRow& row) {
  for (const Cell& cell : row) {
    csv += cell.flag == CellFlag::free_text ? quote_csv_cell(cell.text) : cell.text;
    csv += &cell == &row.back() ? '\n' : ',';
  }
}

}  // namespace

std::string format_runs_csv(const Study& study, const StudyResults& results) {
  std::string csv;
  for_each_run_row(study, results, [&](const CellRow& row) { append_csv_row(csv, row); });
  return csv;
}

std::string format_summary_csv(const Study& study, const StudyResults& results) {
  std::string csv;
  for_each_summary_row(study, results, [&](const CellRow& row) { append_csv_row(csv, row); });
  return csv;
}

}  // namespace faultline
