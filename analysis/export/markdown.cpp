#include <format>

#include "analysis/export/writers.hpp"
#include "analysis/report/text.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

std::string escape_markdown(std::string_view text) {
  const std::string plain = sanitize_text(trim_text(text));
  // Escape what would start a list or a rule at the start of a line: "-", "+", "=", "12." or "12)".
  const std::size_t digits_end = plain.find_first_not_of("0123456789");
  std::string escaped;
  for (std::size_t offset = 0; offset < plain.size(); ++offset) {
    const auto is_one_of = [&](std::string_view characters) { return characters.contains(plain[offset]); };
    const bool is_list_number = offset == digits_end && is_one_of(".)") && plain[offset + 1] == ' ';
    const bool is_autolink = plain.compare(offset, 3, "://") == 0;
    if (is_one_of("\\`*_[]<>|&~#$@") || (offset == 0 && is_one_of("-+=")) || is_list_number || is_autolink)
      escaped += '\\';
    escaped += plain[offset];
  }
  return escaped;
}

std::string render_markdown(const std::vector<Block>& blocks);

std::string render_markdown(const Paragraph& block) {
  const std::string text = escape_markdown(block.label + block.text);
  if (trim_text(block.text).empty()) return {};
  if (block.style == Paragraph::Style::heading) return std::format("### {}\n\n", text);
  if (block.style == Paragraph::Style::verdict) return std::format("**{}**\n\n", text);
  return std::format("{}{}\n\n", block.style == Paragraph::Style::warning ? "> " : "", text);
}

std::string render_markdown(const BulletList& bullets) {
  std::string items;
  for (const std::string& item : bullets.items) items += std::format("- {}\n", escape_markdown(item));
  return items + '\n';
}

std::string render_markdown(const Listing& code) {
  std::string fence = "```";
  while (code.text.contains(fence)) fence += '`';
  return std::format("{0}\n{1}{0}\n\n", fence, sanitize_lines(code.text));
}

std::string render_markdown(const ReportTable& table) {
  std::string text = render_markdown(Paragraph{table.title, Paragraph::Style::verdict});
  for (const CellRow& row : table.rows) {
    for (const Cell& cell : row) text += std::format("| {} ", escape_markdown(cell.format_text()));
    text += "|\n";
    if (&row != &table.rows.front()) continue;
    for (std::size_t column = 0; column < row.size(); ++column)
      text += column == 0 || table.kind == ReportTable::Kind::text ? "|---" : "|--:";
    text += "|\n";
  }
  return text + '\n' + render_markdown(Paragraph{table.format_legend()});
}

// The title is Markdown on its own line, so that it needs no separate HTML escaping.
std::string render_markdown(const Details& details) {
  return std::format("<details><summary>\n\n{}\n\n</summary>\n\n{}</details>\n\n",
                     escape_markdown(details.title), render_markdown(details.blocks));
}

std::string render_markdown(const ChartBlock auto& /*chart*/) { return {}; }

std::string render_markdown(const std::vector<Block>& blocks) {
  return render_blocks(blocks, [](const auto& content) { return render_markdown(content); });
}

}  // namespace

std::string to_markdown(const Report& report) {
  std::string text =
      std::format("# {}\n\n{}", escape_markdown(report.title), render_markdown(report.summary));
  for (const auto& [title, blocks] : report.sections)
    text += std::format("## {}\n\n{}", escape_markdown(title), render_markdown(blocks));
  text.pop_back();
  return text;
}

}  // namespace faultline
