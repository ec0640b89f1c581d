#include "analysis/import/settings/settings.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"

namespace faultline::import {
namespace {

Setting parse_property(std::string_view line, const std::string& path) {
  const std::string_view key = line.substr(0, line.find_first_of("=: \t"));
  std::string_view value = trim_text(line.substr(key.size()));
  if (value.starts_with('=') || value.starts_with(':')) value = trim_text(value.substr(1));
  std::string unescaped;
  for (std::size_t offset = 0; offset < value.size(); ++offset)
    unescaped += value[value[offset] == '\\' && offset + 1 < value.size() ? ++offset : offset];
  return {std::string{key}, unescaped, path};
}

}  // namespace

std::vector<Setting> read_properties(const std::string& path) {
  const std::string text = reading::read_text(path);
  std::vector<std::string_view> lines = split_lines(text);
  lines.emplace_back();  // terminates a continued last line
  std::vector<Setting> settings;
  std::string logical_line;
  for (const std::string_view part : lines) {
    const std::string_view line = trim_text(part);
    if (logical_line.empty() && (line.empty() || line.starts_with('#') || line.starts_with('!'))) continue;
    logical_line += line;
    const std::size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    if (backslashes % 2 == 1) {
      logical_line.pop_back();
    } else {
      settings.push_back(parse_property(logical_line, path));
      logical_line.clear();
    }
  }
  return settings;
}

}  // namespace faultline::import
