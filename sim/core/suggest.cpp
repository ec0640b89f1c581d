#include "sim/core/suggest.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "sim/core/text.hpp"

namespace faultline {
namespace {

/// Counts the insertions, deletions, substitutions and adjacent transpositions that convert `from` to `to`.
std::size_t compute_edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> second_previous(to.size() + 1);
  std::vector<std::size_t> previous(to.size() + 1);
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    second_previous.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] =
          std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      const bool is_transposed = i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1];
      if (is_transposed) row[j] = std::min(row[j], second_previous[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> find_closest_name(std::string_view input,
                                                  std::span<const std::string_view> names) {
  constexpr std::size_t max_name_length = 200;
  constexpr std::size_t min_substring_length = 4;
  const std::string query = to_lower(input.substr(0, max_name_length));
  const std::size_t tolerance = std::max<std::size_t>(1, query.size() / 3);

  std::optional<std::string_view> best;
  std::size_t min_distance = std::string::npos;
  for (const std::string_view name : names) {
    const std::string candidate = to_lower(name.substr(0, max_name_length));
    const std::size_t distance = compute_edit_distance(query, candidate);
    const bool is_substring = query.size() >= min_substring_length && candidate.contains(query);
    if ((distance <= tolerance || is_substring) && distance < min_distance) {
      best = name;
      min_distance = distance;
    }
  }
  return best;
}

std::string format_suggestion(std::string_view input, std::span<const std::string_view> names) {
  constexpr std::size_t max_listed_names = 20;
  if (const auto name = find_closest_name(input, names)) return "; did you mean " + quote_text(*name) + "?";
  return names.empty() || names.size() > max_listed_names ? "" : "; expected " + join_alternatives(names);
}

}  // namespace faultline
