#include "sim/scenario/release.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

constexpr int omitted_number = -1;

std::array<int, 3> fill_omitted_numbers(std::array<int, 3> numbers, int replacement) {
  std::ranges::replace(numbers, omitted_number, replacement);
  return numbers;
}

}  // namespace

Release::Release(std::string_view text) : numbers_{omitted_number, omitted_number, omitted_number} {
  const std::string_view trimmed = trim_text(text);
  const auto parts = split_text(trimmed.substr(0, trimmed.find_first_of("-+")), '.');
  for (std::size_t index = 0; index < std::min(parts.size(), numbers_.size()); ++index) {
    const std::string_view part = parts[index];
    if (index > 0 && index + 1 == parts.size() && (part == "x" || part == "X")) break;
    const auto [end, error] = std::from_chars(part.begin(), part.end(), numbers_.at(index));
    if (error != std::errc{} || end != part.end())
      throw InputError{quote_text(text) + R"( is not a release number such as "3.5" or "3.5.1")"};
  }
}

bool Release::is_before(std::string_view prefix) const {
  return fill_omitted_numbers(numbers_, std::numeric_limits<int>::max()) < Release{prefix}.numbers_;
}

bool Release::is_after(std::string_view prefix) const {
  return numbers_ > fill_omitted_numbers(Release{prefix}.numbers_, std::numeric_limits<int>::max());
}

}  // namespace faultline
