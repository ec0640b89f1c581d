
#include <algorithm>
#include <chrono>
#include <map>
#include <stdexcept>

#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/logs/headings.hpp"

namespace faultline::logs {
namespace {

std::optional<Seconds> find_abbreviation_offset(std::string_view name) {
  static const std::map<int, std::string_view> names_by_hours = {
      {-10, "hst"},    {-9, "akst"},        {-8, "akdt pst"},   {-7, "pdt mst"}, {-6, "mdt"},
      {-5, "cdt est"}, {-4, "edt"},         {0, "utc gmt wet"}, {1, "cet"},      {2, "cest eet"},
      {3, "eest msk"}, {8, "hkt sgt awst"}, {9, "jst kst"},     {10, "aest"},    {11, "aedt"},
      {12, "nzst"},    {13, "nzdt"}};
  for (const auto& [hours, names] : names_by_hours) {
    if (is_in_word_list(name, names)) return 3600_s * hours;
  }
  return std::nullopt;
}

const std::chrono::time_zone* find_zone_rules(std::string_view name) {
  if (is_in_word_list(to_lower(name), "pt pacific")) name = "America/Los_Angeles";
  if (is_in_word_list(to_lower(name), "et eastern")) name = "America/New_York";
  if (!name.contains('/')) return nullptr;
  try {
    return std::chrono::locate_zone(name);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

/// The text in parentheses, if it may name a zone: "Berlin" or "server time", but not "Actual" or "Detected".
std::string find_parenthesized_name(std::string_view heading) {
  const std::size_t open = heading.find('(');
  if (open == std::string_view::npos) return "";
  const std::string_view name = split_text(heading.substr(open + 1), ')').front();
  const bool is_name = name.ends_with(" time") ||
                       (!name.empty() && std::isupper(static_cast<unsigned char>(name.front())) != 0);
  constexpr std::string_view qualifiers =
      "time date timestamp datetime iso 8601 iso8601 unix epoch actual estimated approx optional required "
      "detected reported failed failure down outage resolved restored repair repaired fixed recovered closed "
      "up";
  if (!is_name || find_heading_unit(name) || has_only_words(name, qualifiers)) return "";
  return name.find_first_of(":/-.") == std::string_view::npos ? to_lower(name) : "";
}

}  // namespace

std::optional<Seconds> parse_utc_offset(std::string_view text) {
  std::string name = to_lower(text);
  if (name == "z") return 0_s;
  if (const auto offset = find_abbreviation_offset(name)) return offset;
  std::erase(name, ' ');
  if (name.starts_with("utc") || name.starts_with("gmt")) name.erase(0, 3);
  if (!name.starts_with('+') && !name.starts_with('-')) return std::nullopt;
  std::string digits = name.substr(1);
  std::erase(digits, ':');
  if (!is_digits(digits) || digits.size() > 4) return std::nullopt;
  const int hours_and_minutes = std::stoi(digits) * (digits.size() <= 2 ? 100 : 1);
  const int hours = hours_and_minutes / 100;
  const int minutes = hours_and_minutes % 100;
  if (hours > 24 || minutes >= 60) return std::nullopt;
  return (3600_s * hours + 60_s * minutes) * (name.starts_with('-') ? -1 : 1);
}

std::optional<Seconds> convert_to_utc(Seconds local_time, std::string_view zone) {
  if (const auto offset = parse_utc_offset(zone)) return local_time - *offset;
  const std::chrono::time_zone* rules = find_zone_rules(zone);
  if (rules == nullptr) return std::nullopt;
  const std::chrono::seconds whole_seconds{static_cast<std::int64_t>(local_time.value())};
  const std::chrono::seconds offset = rules->get_info(std::chrono::local_seconds{whole_seconds}).first.offset;
  return local_time - Seconds{static_cast<double>(offset.count())};
}

bool is_known_zone(std::string_view zone) { return convert_to_utc(0_s, zone).has_value(); }

bool is_zone_word(std::string_view word) {
  return find_abbreviation_offset(word) ||
         is_in_word_list(word, "pt pacific et eastern ct central mt mountain cst ist bst ast local");
}

std::string find_zone_label(std::string_view heading) {
  std::string spaced{heading};
  std::ranges::replace_if(
      spaced, [](char character) { return std::string_view{"()[],"}.contains(character); }, ' ');
  const std::vector<std::string_view> tokens = split_text(spaced, ' ');
  // Checked first, because "Etc/GMT-2" is two hours ahead of UTC.
  for (const std::string_view token : tokens) {
    if (token.contains('/') && is_known_zone(token)) return std::string{token};
  }
  const std::string lower = to_lower(heading);
  if (const std::size_t begin = std::min(lower.find("utc"), lower.find("gmt")); begin != std::string::npos) {
    const std::size_t end = lower.find_first_not_of("+-: 0123456789", begin + 3);
    if (const std::string_view label = trim_text(heading.substr(begin, end - begin)); parse_utc_offset(label))
      return std::string{label};
  }
  for (const std::string_view token : tokens) {
    if (!is_zone_word(to_lower(token)) && is_known_zone(token)) return std::string{token};
  }
  // An unknown zone name is still used to detect that two columns differ.
  std::string name = find_parenthesized_name(heading);
  const bool is_outside_us =
      !name.empty() && !has_only_words(name, "eastern pacific central mountain us standard daylight time");
  for (const std::string& word : split_words(heading)) {
    const bool means_estimated = word == "est" && !heading.contains("EST") && !lower.ends_with("_est");
    const bool is_part_of_name = is_outside_us && is_in_word_list(word, "eastern pacific central mountain");
    if (is_zone_word(word) && !means_estimated && !is_part_of_name) return word;
  }
  return name;
}

}  // namespace faultline::logs
