#include "analysis/report/text.hpp"

#include <boost/locale/utf.hpp>
#include <format>
#include <sstream>

#include "sim/core/text.hpp"

namespace faultline {
namespace {

namespace utf = boost::locale::utf;

bool is_printable(utf::code_point code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool is_bidi_control = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !is_bidi_control && utf::is_valid_codepoint(code);
}

}  // namespace

// std::format's estimate, derived from the padding that it adds.
std::size_t get_display_width(std::string_view text) {
  const std::size_t padded_width = text.size() + 1;
  return padded_width - (std::formatted_size("{:{}}", text, padded_width) - text.size());
}

std::string sanitize_text(std::string_view text) {
  std::string sanitized;
  for (const char* next = text.begin(); next != text.end();) {
    const char* start = next;
    const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
    if (!utf::is_valid_codepoint(code)) next = start + 1;
    if (is_printable(code)) {
      sanitized.append(start, next);
    } else {
      sanitized += code == '\n' || code == '\t' ? ' ' : '?';
    }
  }
  return sanitized;
}

std::string sanitize_lines(std::string_view text) {
  std::string lines;
  for (const std::string_view line : split_text(text.substr(0, text.find_last_not_of('\n') + 1), '\n'))
    lines += sanitize_text(line) + '\n';
  return lines;
}

std::string wrap_text(std::string_view text, std::string_view prefix) {
  std::string lines = sanitize_text(prefix);
  const std::size_t margin = get_display_width(lines);
  std::size_t column = margin;
  std::istringstream words{sanitize_text(text)};
  for (std::string word; words >> word;) {
    if (column > margin) {
      const bool fits = column + 1 + get_display_width(word) <= page_width;
      lines += fits ? " " : "\n" + std::string(margin, ' ');
      column = fits ? column + 1 : margin;
    }
    lines += word;
    column += get_display_width(word);
  }
  return lines + '\n';
}

}  // namespace faultline
