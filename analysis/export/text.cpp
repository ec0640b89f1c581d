#include <algorithm>
#include <format>
#include <functional>
#include <utility>

#include "analysis/export/writers.hpp"
#include "analysis/report/text.hpp"

namespace faultline {
namespace {

/// The width of each column but the first, with the gap before it.
std::vector<std::size_t> get_column_widths(const ReportTable& table) {
  constexpr std::size_t gap = 2;
  std::vector<std::size_t> widths(table.rows.front().size());
  for (const CellRow& row : table.rows) {
    for (std::size_t column = 1; column < widths.size(); ++column)
      widths[column] =
          std::max(widths[column], gap + get_display_width(sanitize_text(row[column].format_text())));
  }
  return widths;
}

/// The labels, and the columns from `first` to before `last`.
ReportTable select_columns(ReportTable table, std::size_t first, std::size_t last) {
  const auto select = [&](auto& items) {
    items.erase(items.begin() + static_cast<std::ptrdiff_t>(last), items.end());
    items.erase(items.begin() + 1, items.begin() + static_cast<std::ptrdiff_t>(first));
  };
  std::ranges::for_each(table.rows, select);
  select(table.descriptions);
  table.split_column = 0;
  return table;
}

std::string render_text(const std::vector<Block>& blocks);

std::string render_text(const Paragraph& paragraph) {
  return paragraph.text.empty() ? "" : wrap_text(paragraph.text, paragraph.label);
}

std::string render_text(const BulletList& bullets) {
  std::string lines;
  for (const std::string& item : bullets.items) lines += render_text(Paragraph{.text = item, .label = "  "});
  return lines;
}

std::string render_text(const Listing& listing) { return sanitize_lines(listing.text); }

/// Labels are aligned left and values right. A label that is too wide for the page gets its own line.
std::string render_text(const ReportTable& table) {
  std::vector<std::size_t> widths = get_column_widths(table);
  const std::size_t values_width = std::ranges::fold_left(widths, 0UZ, std::plus{});
  for (const CellRow& row : table.rows) {
    const std::size_t width = get_display_width(sanitize_text(row[0].text));
    if (values_width + width <= page_width) {
      widths[0] = std::max(widths[0], width);
    } else if (table.split_column > 0) {
      return render_text(select_columns(table, 1, table.split_column)) + '\n' +
             render_text(select_columns(table, table.split_column, widths.size()));
    }
  }
  std::string lines = render_text(Paragraph{table.title});
  for (const CellRow& row : table.rows) {
    std::string label = sanitize_text(row[0].text);
    if (get_display_width(label) > widths[0]) lines += std::exchange(label, {}) + '\n';
    lines += label + std::string(widths[0] - get_display_width(label), ' ');
    for (std::size_t column = 1; column < row.size(); ++column)
      lines += std::format("{:>{}}", sanitize_text(row[column].format_text()), widths[column]);
    lines.erase(lines.find_last_not_of(' ') + 1);
    lines += '\n';
  }
  return lines + render_text(Paragraph{.text = table.format_legend(), .label = "  "});
}

std::string render_text(const Details& details) {
  return wrap_text(details.title) + render_text(details.blocks);
}

std::string render_text(const ChartBlock auto& /*chart*/) { return {}; }

std::string render_text(const std::vector<Block>& blocks) {
  return render_blocks(blocks, [](const auto& content) { return render_text(content); });
}

}  // namespace

std::string to_text(const Report& report) {
  std::string text = render_text(Paragraph{report.title}) + render_text(report.summary);
  for (const auto& [title, blocks] : report.sections) {
    if (const std::string content = render_text(blocks); !content.empty())
      text += '\n' + render_text(Paragraph{title}) + content;
  }
  return text;
}

}  // namespace faultline
