#pragma once

#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace faultline {

std::string to_lower(std::string_view text);
std::string_view trim_text(std::string_view text);
/// Splits `text` at each `separator`, keeping empty parts.
std::vector<std::string_view> split_text(std::string_view text, char separator);
template <std::ranges::input_range Strings>
std::string join_strings(const Strings& strings, std::string_view separator) {
  return strings | std::views::join_with(separator) | std::ranges::to<std::string>();
}
/// Quotes `text` for a message, truncated and with control characters replaced by spaces.
std::string quote_text(std::string_view text);
/// Returns "a, b or c".
std::string join_alternatives(std::span<const std::string_view> names);

/// Whether `word` is in the space-separated list `words`.
bool is_in_word_list(std::string_view word, std::string_view words);
/// Whether any of the space-separated `words` is a substring of `text`.
bool contains_any_word(std::string_view text, std::string_view words);
/// Splits at line feeds, or at carriage returns if `text` has no line feed.
std::vector<std::string_view> split_lines(std::string_view text);
std::string_view strip_byte_order_mark(std::string_view text);

}  // namespace faultline
