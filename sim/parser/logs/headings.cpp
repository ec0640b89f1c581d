#include "sim/parser/logs/headings.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/erase.hpp>
#include <functional>

#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"

namespace faultline::logs {
namespace {

/// A heading has a role if it contains one of `words` (best match first) and otherwise only stop words.
struct RoleWords {
  std::string_view words;
  std::string_view stop_words;
  std::string_view extra_stop_words{};
};

constexpr std::string_view time_stop_words =
    "time date timestamp datetime ts at on of the utc gmt local epoch unix iso prob problem outage fault "
    "failure incident event node host server went came was service downtime repair in";

constexpr std::array role_words{
    RoleWords{"start started starttime startdate begin began from failed fail down crashed crash occurred "
              "since failure fault outage detected reported opened created timestamp datetime date time ts "
              "when day lost offline died broke onset noticed alerted timestart alarm breakdown",
              time_stop_words},
    RoleWords{"end ended endtime enddate fixed restored recovered repaired resolved finished finish stop "
              "stopped until to up back online returned cleared closed recovery resolution repair fix "
              "restore completed complete done return timeend",
              time_stop_words,
              "down reboot restart work maintenance replacement rebuild rma mitigation remediation"},
    RoleWords{"downtime duration ttr mttr down repair recovery outage length elapsed offline unavailable "
              "recover restore",
              "time to of in total for fault failure incident event", "dd hh mm ss hms hhmm hhmmss"},
    RoleWords{"node nodeid nodename hostname host hostid server machine instance worker nodenumz nodenum vm "
              "device asset ip nodes nodelist hosts hostlist hostnames servers machines instances",
              "id name number num no failed affected address list names ids impacted"},
    RoleWords{"system cluster", "id name"},
    RoleWords{"event state status action transition type", "type new node host server job"}};

bool is_ignorable_word(const std::string& word, std::string_view heading) {
  return is_zone_word(word) || (is_digits(word) && !find_zone_label(heading).empty());
}

int get_start_precedence(std::string_view heading) {
  if (has_word(heading, "detected noticed alerted alarm")) return 1;
  if (has_word(heading, "reported opened created")) return 2;
  const bool is_start =
      has_word(heading, "start started starttime startdate begin began from since timestart");
  return is_start || is_failure_heading(heading) ? 0 : 2;
}

}  // namespace

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words{""};
  unsigned char previous = ' ';
  for (const unsigned char character : text) {
    const bool in_word = std::isalnum(character) != 0 || character >= 0x80;
    if (!in_word || (std::isupper(character) != 0 && std::islower(previous) != 0)) words.emplace_back();
    if (in_word) words.back() += static_cast<char>(std::tolower(character));
    previous = character;
  }
  std::erase(words, "");
  return words;
}

std::vector<std::string> split_other_words(std::string_view text, std::string_view excluded) {
  std::vector<std::string> words = split_words(text);
  std::erase_if(words, std::bind_back(is_in_word_list, excluded));
  return words;
}

bool has_word(std::string_view text, std::string_view words) {
  return std::ranges::any_of(split_words(text), std::bind_back(is_in_word_list, words));
}

bool has_only_words(std::string_view text, std::string_view words) {
  const std::vector<std::string> found = split_words(text);
  return !found.empty() && std::ranges::all_of(found, std::bind_back(is_in_word_list, words));
}

std::optional<std::size_t> rank_heading(ColumnRole role, std::string_view heading) {
  const RoleWords& keywords = role_words.at(to_index(role));
  const std::vector<std::string_view> names = split_text(keywords.words, ' ');
  const auto is_stop_word = [&](const std::string& word) {
    if (is_in_word_list(word, keywords.stop_words) || parse_time_unit(word)) return true;
    return is_in_word_list(word, keywords.extra_stop_words) ||
           ((role == ColumnRole::start || role == ColumnRole::end) && is_ignorable_word(word, heading));
  };
  std::size_t rank = names.size();
  std::string subject{heading.substr(0, heading.find_first_of("(["))};
  if (subject.contains('/')) boost::erase_first(subject, find_zone_label(heading));
  for (const std::string& word : split_words(subject)) {
    const auto index = static_cast<std::size_t>(std::ranges::find(names, word) - names.begin());
    if (index == names.size() && !is_stop_word(word)) return std::nullopt;
    rank = std::min(rank, index);
  }
  return rank < names.size() ? std::optional{rank} : std::nullopt;
}

int get_precedence(ColumnRole role, std::string_view heading) {
  if (role == ColumnRole::start) return get_start_precedence(heading);
  if (role == ColumnRole::end && has_word(heading, "closed")) return 2;
  const bool is_resolution = has_word(heading, "resolved resolution ttr mttr elapsed length");
  return is_resolution || is_repair_heading(heading) ? 1 : 0;
}

bool is_failure_heading(std::string_view heading) {
  return has_word(heading,
                  "failed fail down downtime crashed crash occurred failure fault outage lost offline died "
                  "broke onset breakdown");
}

bool is_repair_heading(std::string_view heading) {
  const bool is_service_start = has_word(heading, "service") &&
                                has_word(heading, "start started begin began") &&
                                !is_failure_heading(heading) && !has_word(heading, "incident problem event");
  return is_service_start || has_word(heading,
                                      "repair repaired fix fixed recovery recover restore reboot restart "
                                      "work maintenance replacement rebuild rma mitigation remediation");
}

bool have_same_subject(std::string_view first, std::string_view second) {
  const auto get_subject = [](std::string_view heading) {
    auto words = split_other_words(heading, "time date timestamp datetime ts at on in epoch unix iso");
    std::erase_if(words, [&](const std::string& word) {
      return parse_time_unit(word) || is_ignorable_word(word, heading);
    });
    return words;
  };
  return first != second && get_subject(first) == get_subject(second);
}

std::optional<Seconds> find_heading_unit(std::string_view heading) {
  std::vector<std::string> words = split_words(heading);
  std::erase_if(words, [](const std::string& word) { return !parse_time_unit(word); });
  return words.size() == 1 ? parse_time_unit(words.front()) : std::nullopt;
}

std::optional<Seconds> find_plain_unit(std::string_view heading) {
  return find_clock_format_unit(heading) ? std::nullopt : find_heading_unit(heading);
}

std::optional<Seconds> find_clock_format_unit(std::string_view heading) {
  const std::string lower = to_lower(heading);
  if (contains_any_word(lower, "h:m h]:m hours:m hrs:m hr:m hh_mm") || has_word(heading, "hms"))
    return 3600_s;
  return contains_any_word(lower, "m:s m]:s min:s mm_ss") ? std::optional{60_s} : std::nullopt;
}

}  // namespace faultline::logs
