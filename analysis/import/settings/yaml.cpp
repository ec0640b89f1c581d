#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <format>
#include <ranges>
#include <sstream>
#include <utility>

#include "analysis/import/settings/settings.hpp"
#include "sim/core/format.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"

namespace faultline::import {
namespace {

/// Limits depth and size: aliases can be recursive or repeated, so a small file can expand without bound.
class YamlFlattener {
 public:
  YamlFlattener(std::string path, EngineCatalog catalog) : path_(std::move(path)), catalog_(catalog) {}

  void add_node(const YAML::Node& node, const std::string& key, std::size_t depth) {
    if (depth > limits::nesting_depth) reject_file(path_, "nested over {} deep", limits::nesting_depth);
    // A setting takes memory even if it is empty.
    size_ += Bytes{static_cast<double>(200 + key.size() + node.Scalar().size())};
    if (size_ > limits::file_size)
      reject_file(path_, "the expanded size is over the limit of {}", format_size(limits::file_size));
    if (node.IsScalar()) settings.push_back({key, node.Scalar(), path_});
    if (node.IsSequence() && is_list_key(key)) add_list(node, key);
    if (!node.IsMap()) return;
    for (const auto& member : node) {
      const std::string& name = member.first.Scalar();
      // The Kubernetes operator's FlinkDeployment holds the same keys.
      const std::string full_key = key.empty() ? name : std::format("{}.{}", key, name);
      add_node(member.second, name == "flinkConfiguration" ? "" : full_key, depth + 1);
    }
  }

  std::vector<Setting> settings;

 private:
  bool is_list_key(std::string_view key) const {
    return std::ranges::any_of(catalog_, [&](const EngineSchema& engine) {
      const Parameter* parameter = find_parameter(engine.parameters, key);
      return parameter != nullptr && parameter->text_use == TextUse::port_list;
    });
  }

  void add_list(const YAML::Node& list, const std::string& key) {
    std::string items;
    for (const YAML::Node& item : list) items += (items.empty() ? "" : ",") + item.Scalar().substr(0, 20);
    size_ += Bytes{static_cast<double>(items.size())};
    settings.push_back({key, items, path_});
  }

  std::string path_;
  EngineCatalog catalog_;
  Bytes size_;
};

/// The offset of the quote that closes the one at the start of `text`.
std::size_t find_closing_quote(std::string_view text) {
  for (std::size_t offset = 1; offset < text.size(); ++offset) {
    const bool is_escape = text.front() == '"' ? text[offset] == '\\' : text.substr(offset).starts_with("''");
    if (!is_escape && text[offset] == text.front()) return offset;
    if (is_escape) ++offset;
  }
  return std::string_view::npos;
}

/// Whether the quote at `offset` never closes, or closes only after a line that starts another key.
bool is_unclosed_quote(std::string_view text, std::size_t offset) {
  const std::size_t length = find_closing_quote(text.substr(offset));
  if (length == std::string_view::npos) return true;
  const std::vector<std::string_view> lines = split_text(text.substr(offset, length), '\n');
  if (lines.size() == 1) return false;
  const std::size_t indent = text.substr(text.rfind('\n', offset) + 1).find_first_not_of(' ');
  return std::ranges::any_of(lines | std::views::drop(1), [&](std::string_view line) {
    return line.find_first_not_of(' ') <= indent && line.contains(':');
  });
}

/// Throws on errors that yaml-cpp 0.7 accepts. At a stray comma it yields empty documents endlessly, which
/// LoadAll() would accumulate, and after an unclosed quote it parses the following keys as text.
class SyntaxChecker final : public YAML::EventHandler {
 public:
  explicit SyntaxChecker(std::string_view text) : text_(text) {}

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {
    const auto offset = static_cast<std::size_t>(mark.pos);
    const bool is_quoted = offset < text_.size() && (text_[offset] == '"' || text_[offset] == '\'');
    if (is_quoted && is_unclosed_quote(text_, offset)) throw YAML::Exception{mark, "a quote is not closed"};
  }
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_offset_, mark.pos) == mark.pos) throw YAML::Exception{mark, "expected a key"};
  }
  // NOLINTBEGIN(readability-named-parameter)
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
  }
  void OnMapEnd() override {}
  // NOLINTEND(readability-named-parameter)

 private:
  std::string_view text_;
  int last_offset_ = -1;
};

std::vector<YAML::Node> parse_documents(const std::string& text) {
  std::istringstream stream{text};
  YAML::Parser parser{stream};
  for (SyntaxChecker checker{text}; parser.HandleNextDocument(checker);) {
  }
  return YAML::LoadAll(text);
}

/// The parser treats CR, NBSP, tabs and backticks as part of a key or value, and would silently lose
/// settings.
std::string read_normalized_yaml(const std::string& path) {
  std::string text = reading::read_text(path);
  for (const auto& [pattern, replacement] : {std::pair{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}})
    boost::replace_all(text, pattern, replacement);
  for (int line_number = 0; const std::string_view line : split_text(text, '\n')) {
    ++line_number;
    const bool has_key = !trim_text(line).empty() && !trim_text(line).starts_with('#');
    if (has_key && (line[line.find_first_not_of(' ')] == '\t' || line.starts_with('`')))
      throw InputError{std::format("{}:{}: not valid YAML: a line cannot start with a tab or a backtick",
                                   path, line_number)};
  }
  return text;
}

/// Parses flink-conf.yaml as Flink 1 does: line by line, with no quoting or continuation.
std::vector<Setting> read_flink_lines(const std::string& path) {
  const std::string text = reading::read_text(path);
  std::vector<Setting> settings;
  for (const std::string_view raw_line : split_lines(text)) {
    const std::string_view line = raw_line.substr(0, raw_line.find('#'));
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos || trim_text(line.substr(colon + 1)).empty()) continue;
    settings.push_back({std::string{trim_text(line.substr(0, colon))},
                        std::string{trim_text(line.substr(colon + 1))}, path});
  }
  return settings;
}

}  // namespace

std::vector<Setting> read_yaml(const std::string& path, EngineCatalog catalog) {
  try {
    YamlFlattener flattener{path, catalog};
    for (const YAML::Node& document : parse_documents(read_normalized_yaml(path))) {
      if (!document.IsMap() && !document.IsNull())
        throw YAML::Exception{document.Mark(), "expected lines of the form KEY: VALUE"};
      flattener.add_node(document, "", 0);
    }
    return std::move(flattener.settings);
  } catch (const YAML::Exception& error) {
    if (to_lower(path).contains("flink-conf")) return read_flink_lines(path);
    // After a colon, the parser's message quotes the file.
    throw InputError{std::format("{}:{}: not valid YAML: {}", path, error.mark.line + 1,
                                 split_text(error.msg, ':').front())};
  }
}

}  // namespace faultline::import
