#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace faultline {

/// Returns the element of `names` that is closest to `input`, if any is similar enough.
std::optional<std::string_view> find_closest_name(std::string_view input,
                                                  std::span<const std::string_view> names);

/// Returns the suffix for an unknown-name error: `; did you mean "x"?`, else `; expected a, b or c` if
/// `names` is short, else an empty string.
std::string format_suggestion(std::string_view input, std::span<const std::string_view> names);

}  // namespace faultline
