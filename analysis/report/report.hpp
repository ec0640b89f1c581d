#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>
#include "analysis/report/charts.hpp"

namespace faultline {

// A report, independent of the output format. All texts are unescaped; each writer escapes them.

struct Paragraph {
  enum class Style : std::uint8_t { plain, verdict, warning, note, heading };
  std::string text;  ///< an empty paragraph is omitted
  Style style = Style::plain;
  std::string label{};  ///< precedes the text, such as "Goal: "; a terminal indents the text by its width
};

struct BulletList {
  std::vector<std::string> items;
};

/// Preformatted text.
struct Listing {
  std::string text;
};

enum class CellFlag : std::uint8_t {
  none,
  partial,   ///< a mean that excludes unsuccessful runs
  free_text  ///< may contain any character, so CSV quotes it
};

struct Cell {
  template <std::convertible_to<std::string_view> Text>
  // NOLINTNEXTLINE(google-explicit-constructor,modernize-pass-by-value): a row is written as a list of texts
  Cell(const Text& cell_text, CellFlag cell_flag = CellFlag::none) : text(cell_text), flag(cell_flag) {}

  /// The text, with the footnote marker of a partial value.
  std::string format_text() const { return flag == CellFlag::partial ? '*' + text : text; }

  std::string text;
  CellFlag flag;
  std::optional<double> shade;  ///< in a heat map: from 0 for the best to 1 for the worst
};
using CellRow = std::vector<Cell>;

struct ReportTable {
  enum class Kind : std::uint8_t { numbers, text, heat_map };
  std::vector<CellRow> rows{};  ///< the headings first
  std::string title{};
  std::string note{};
  Kind kind = Kind::numbers;
  std::vector<std::string> descriptions{};  ///< by column; empty if the heading is sufficient
  std::size_t split_column = 0;  ///< if not 0, starts a second table when the page is too narrow for one

  /// The descriptions, the note, and the footnote on partial values.
  std::string format_legend() const;
};

struct Details;
using Block =
    std::variant<Paragraph, BulletList, Listing, ReportTable, BarChart, LineChart, Timeline, Details>;

/// Content that is collapsed by default.
struct Details {
  std::string title;
  std::vector<Block> blocks;
};

/// Concatenates `render` of each block's content.
std::string render_blocks(const std::vector<Block>& blocks, const auto& render) {
  std::string text;
  for (const Block& block : blocks) text += std::visit(render, block);
  return text;
}

struct ReportSection {
  std::string title{};
  std::vector<Block> blocks{};
};

struct Report {
  std::string title{};
  std::vector<Block> summary{};
  std::vector<ReportSection> sections{};

  void add_untitled_section(Block block) { sections.push_back({{}, {std::move(block)}}); }
};

}  // namespace faultline
