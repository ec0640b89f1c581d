#include "sim/core/text.hpp"

#include <algorithm>
#include <cctype>

namespace faultline {

std::string to_lower(std::string_view text) {
  std::string lower{text};
  for (char& character : lower)
    character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return lower;
}

std::string_view trim_text(std::string_view text) {
  constexpr std::string_view whitespace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(whitespace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(whitespace) - first + 1);
}

std::vector<std::string_view> split_text(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string quote_text(std::string_view text) {
  constexpr std::size_t max_length = 100;
  std::string sanitized{text.substr(0, max_length)};
  std::ranges::replace_if(
      sanitized, [](unsigned char character) { return std::iscntrl(character) != 0; }, ' ');
  return '"' + sanitized + (text.size() > max_length ? "...\"" : "\"");
}

std::string join_alternatives(std::span<const std::string_view> names) {
  std::string list;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (index > 0) list += index + 1 == names.size() ? " or " : ", ";
    list += names[index];
  }
  return list;
}

// Called for every table cell and quantity, so it must not allocate.
bool is_in_word_list(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(first.size() + 1, words.size()));
  }
  return false;
}

bool contains_any_word(std::string_view text, std::string_view words) {
  return std::ranges::any_of(split_text(words, ' '),
                             [&](std::string_view word) { return text.contains(word); });
}

std::vector<std::string_view> split_lines(std::string_view text) {
  return split_text(text, !text.contains('\n') ? '\r' : '\n');
}

std::string_view strip_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

}  // namespace faultline
