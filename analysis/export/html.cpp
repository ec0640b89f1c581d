#include <array>
#include <format>
#include <nlohmann/json.hpp>

#include "analysis/export/page_files.hpp"
#include "analysis/export/writers.hpp"
#include "analysis/report/text.hpp"
#include "sim/core/ids.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

// Charts are embedded as JSON, which the page's scripts render.

using nlohmann::json;

/// The style sheet's names, in the order of ColorRole.
constexpr std::array color_names{"useful",    "copying",    "redone",  "lost",      "speculative",
                                 "abandoned", "protection", "restore", "detection", "back-off",
                                 "slots",     "down",       "idle"};

std::string format_compact_json(const json& chart) {
  return chart.dump(-1, ' ', true, json::error_handler_t::replace);
}

json make_axis_json(const ChartAxis& axis) {
  json fields{{"title", sanitize_text(axis.title)}, {"log", axis.is_logarithmic}, {"ticks", json::array()}};
  if (axis.min) fields["min"] = *axis.min;
  if (axis.max) fields["max"] = *axis.max;
  for (const auto& [at, label] : axis.ticks)
    fields["ticks"].push_back({{"at", at}, {"label", sanitize_text(label)}});
  return fields;
}

json make_data_point_json(const LineChart::DataPoint& point) {
  constexpr std::array highlights{"", "best", "partial"};
  json fields{{"x", point.x}, {"y", point.y}};
  if (!point.text.empty()) fields["text"] = sanitize_text(point.text);
  if (point.band) fields["band"] = *point.band;
  if (point.highlight != LineChart::Highlight::none)
    fields["badge"] = highlights.at(to_index(point.highlight));
  return fields;
}

json make_panel_json(const Timeline::Panel& panel) {
  constexpr std::array marker_kinds{"fault", "noticed", "checkpoint"};
  json fields{{"name", sanitize_text(panel.name)},
              {"outcome", sanitize_text(panel.outcome)},
              {"end", panel.end},
              {"strokes", json::object()},
              {"markers", json::array()}};
  for (const auto& [color, line, from, to] : panel.segments)
    fields["strokes"][color_names.at(to_index(color))].push_back({line, from, to});
  for (const auto& [kind, row, column, text] : panel.markers)
    fields["markers"].push_back({marker_kinds.at(to_index(kind)), row, column, sanitize_text(text)});
  return fields;
}

std::string to_chart_json(const BarChart& bars) {
  json chart{{"kind", "bars"}, {"axis", make_axis_json(bars.axis)}};
  for (const std::string& label : bars.labels) chart["labels"].push_back(sanitize_text(label));
  for (const auto& [name, color, values, texts] : bars.series)
    chart["series"].push_back(
        {{"name", name}, {"paint", color_names.at(to_index(color))}, {"values", values}, {"texts", texts}});
  return format_compact_json(chart);
}

std::string to_chart_json(const LineChart& curves) {
  constexpr std::array shapes{"points", "steps", "line"};
  json chart{{"kind", "curves"},
             {"shape", shapes.at(to_index(curves.shape))},
             {"x", make_axis_json(curves.x)},
             {"y", make_axis_json(curves.y)},
             {"curves", json::array()},
             {"guides", json::array()}};
  for (const auto& [name, strategy, points] : curves.curves) {
    json curve{{"name", sanitize_text(name)}, {"strategy", strategy}, {"dots", json::array()}};
    for (const LineChart::DataPoint& point : points) curve["dots"].push_back(make_data_point_json(point));
    chart["curves"].push_back(std::move(curve));
  }
  for (const auto& [label, at, is_horizontal] : curves.reference_lines)
    chart["guides"].push_back({{"label", sanitize_text(label)}, {"at", at}, {"level", is_horizontal}});
  return format_compact_json(chart);
}

std::string to_chart_json(const Timeline& timeline) {
  json chart{
      {"kind", "timeline"},           {"axis", make_axis_json(timeline.axis)}, {"rows", timeline.rows},
      {"columns", Timeline::columns}, {"lines", Timeline::lines_per_row},      {"legend", json::array()}};
  for (const auto& [color, name] : timeline.legend)
    chart["legend"].push_back({{"paint", color_names.at(to_index(color))}, {"name", name}});
  for (const Timeline::Panel& panel : timeline.panels) chart["panels"].push_back(make_panel_json(panel));
  return format_compact_json(chart);
}

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char character : sanitize_text(text)) {
    const bool is_reserved = std::string_view{"&<>\"'"}.contains(character);
    escaped += is_reserved ? std::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return escaped;
}

std::string render_html(const std::vector<Block>& blocks);

std::string render_html(const Paragraph& block) {
  if (block.text.empty()) return {};
  const std::string text = escape_html(block.label + block.text);
  if (block.style == Paragraph::Style::heading) return std::format("<h3>{}</h3>\n", text);
  constexpr std::array classes{"plain", "verdict", "warning", "aside"};
  return std::format("<p class=\"{}\">{}</p>\n", classes.at(to_index(block.style)), text);
}

std::string render_html(const BulletList& bullets) {
  std::string items;
  for (const std::string& item : bullets.items) items += std::format("<li>{}</li>\n", escape_html(item));
  return std::format("<ul>\n{}</ul>\n", items);
}

std::string render_html(const Listing& code) {
  std::string lines;
  for (const std::string_view line : split_text(trim_text(code.text), '\n'))
    lines += escape_html(line) + '\n';
  return std::format("<pre>{}</pre>\n", lines);
}

std::string render_html_cell(const Cell& cell, std::size_t row, std::size_t column) {
  const std::string text = escape_html(cell.format_text());
  if (row == 0 || column == 0) return std::format("<th scope=\"{}\">{}</th>", row == 0 ? "col" : "row", text);
  if (!cell.shade) return std::format("<td>{}</td>", text);
  return std::format(R"(<td class="{}" style="--shade:{:.3f}">{}</td>)", *cell.shade > 0.7 ? "dark" : "light",
                     *cell.shade, text);
}

std::string render_html(const ReportTable& table) {
  constexpr std::array classes{"figures", "words", "heat"};
  std::string rows;
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    rows += "<tr>";
    for (std::size_t column = 0; column < table.rows[row].size(); ++column)
      rows += render_html_cell(table.rows[row][column], row, column);
    rows += row == 0 ? "</tr></thead>\n<tbody>" : "</tr>\n";
  }
  const std::string legend = table.format_legend();
  return std::format(
      "<figure class=\"sheet\">{}<div class=\"scroller\" tabindex=\"0\"><table "
      "class=\"{}\"><thead>{}</tbody></table></div>{}</figure>\n",
      table.title.empty() ? "" : std::format("<h4>{}</h4>", escape_html(table.title)),
      classes.at(to_index(table.kind)), rows,
      legend.empty() ? "" : std::format("<figcaption>{}</figcaption>", escape_html(legend)));
}

std::string render_html(const Details& details) {
  return std::format("<details><summary>{}</summary>\n{}</details>\n", escape_html(details.title),
                     render_html(details.blocks));
}

std::string render_html(const ChartBlock auto& chart) {
  std::string data;
  // '<' occurs only inside JSON strings, where this escape keeps it from closing the script element.
  for (const char character : to_chart_json(chart))
    data += character == '<' ? "\\u003c" : std::string(1, character);
  return std::format(
      "<figure class=\"chart\"><script "
      "type=\"application/json\">{}</script><figcaption>{}</figcaption></figure>\n",
      data, escape_html(chart.caption));
}

std::string render_html(const std::vector<Block>& blocks) {
  return render_blocks(blocks, [](const auto& content) { return render_html(content); });
}

}  // namespace

std::string to_html(const Report& report) {
  std::string sections;
  for (const auto& [title, blocks] : report.sections)
    sections +=
        std::format("<section>\n<h2>{}</h2>\n{}</section>\n", escape_html(title), render_html(blocks));
  const std::string title = escape_html(report.title);
  const std::string summary = render_html(report.summary);
  return std::vformat(page_files::html,
                      std::make_format_args(title, page_files::style, summary, sections, FAULTLINE_VERSION,
                                            page_files::chart_library, page_files::timeline_script,
                                            page_files::chart_script));
}

}  // namespace faultline
