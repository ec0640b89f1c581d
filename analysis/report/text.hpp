#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "sim/core/number_format.hpp"

namespace faultline {

inline constexpr std::size_t page_width = 100;

/// Replaces control characters, line breaks included, and invalid UTF-8.
std::string sanitize_text(std::string_view text);

/// Sanitizes each line of `text`, and ends the last with one newline.
std::string sanitize_lines(std::string_view text);

/// Wraps `text` at page_width. The first line starts with `prefix`; the others are indented by its width.
std::string wrap_text(std::string_view text, std::string_view prefix = {});

/// The terminal width of `text`.
std::size_t get_display_width(std::string_view text);

/// The first `max_count` elements of `items`.
template <class Items>
auto take_first_items(const Items& items, std::size_t max_count) {
  return std::span{items}.first(std::min(items.size(), max_count));
}

}  // namespace faultline
