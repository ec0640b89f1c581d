#include <algorithm>
#include <cmath>
#include <format>
#include <unordered_map>

#include "sim/core/format.hpp"
#include "sim/core/limits.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/logs/formats.hpp"

namespace faultline::logs {
namespace {

constexpr Seconds one_year = 365 * one_day;

/// A gap of years is implausible. With enough gaps, the limit derives from the second largest.
Seconds estimate_max_gap(std::vector<Seconds> gaps) {
  constexpr std::ptrdiff_t min_gap_count = 20;
  const Seconds hard_limit = 5 * one_year;
  if (std::ranges::count_if(gaps, [](Seconds gap) { return gap >= 3600_s; }) < min_gap_count)
    return hard_limit;
  std::ranges::nth_element(gaps, gaps.begin() + 1, std::ranges::greater{});
  return std::clamp(10 * gaps[1], 90 * one_day, hard_limit);
}

[[noreturn]] void reject_gap(const std::string& path, const LogEntry& entry,
                             std::format_string<std::string> cause, Seconds gap) {
  reject_line(path, entry.line,
              "{}, which would bias the statistics; correct or remove the entry, or allow it with {}",
              std::format(cause, format_duration(gap)),
              format_option_hint("longest_gap", std::format("{:.0f}d", std::ceil(gap / one_day))));
}

void reject_outlier_dates(std::span<const LogEntry> entries, const std::string& path,
                          const LogOptions& options) {
  std::vector<const LogEntry*> sorted;
  for (const LogEntry& entry : entries) sorted.push_back(&entry);
  std::ranges::sort(sorted, {}, [](const LogEntry* entry) { return std::pair{entry->time, entry->line}; });
  std::vector<Seconds> gaps;
  for (std::size_t next = 1; next < sorted.size(); ++next)
    gaps.push_back(sorted[next]->time - sorted[next - 1]->time);
  if (gaps.empty()) return;

  const auto largest_gap = std::ranges::max_element(gaps);
  if (*largest_gap > options.longest_gap.value_or(estimate_max_gap(gaps))) {
    const auto gap_index = static_cast<std::size_t>(largest_gap - gaps.begin());
    if (2 * gap_index < gaps.size())
      reject_gap(path, *sorted[gap_index], "this date is {} before the rest of the log", *largest_gap);
    reject_gap(path, *sorted[gap_index + 1], "this date is {} after the rest of the log", *largest_gap);
  }
  const Seconds last = sorted.back()->time;
  if (!(last - sorted.front()->time <= limits::simulated_time))
    reject_line(path, 0, "the log spans over 100 years; check its dates and units");
  for (const LogEntry& entry : entries) {
    const Seconds excess = entry.time + entry.duration - last;
    if (excess > options.longest_gap.value_or(5 * one_year))
      reject_gap(path, entry, "this outage ends {} after the last one starts", excess);
  }
}

struct Duplicate {
  std::size_t index;
  std::size_t original_index;
  bool is_separated;  ///< an entry with a different time is between the two
};

std::vector<Duplicate> find_duplicates(std::span<const LogEntry> entries) {
  std::vector<Duplicate> duplicates;
  std::unordered_map<std::string_view, std::size_t> first_indices;
  std::size_t first_at_time = 0;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (entries[index].time != entries[first_at_time].time) first_at_time = index;
    const auto [first, is_new] = first_indices.emplace(entries[index].dedup_key, index);
    if (!is_new) duplicates.push_back({index, first->second, first->second < first_at_time});
  }
  return duplicates;
}

/// Identical entries with no node are a burst, unless they are separated or all entries are duplicated.
void reject_ambiguous_duplicates(std::span<const LogEntry> entries, std::span<const Duplicate> duplicates,
                                 const std::string& path) {
  std::vector<bool> has_duplicate(entries.size());
  for (const Duplicate& duplicate : duplicates)
    has_duplicate[duplicate.index] = has_duplicate[duplicate.original_index] = true;
  const bool is_fully_duplicated = !std::ranges::contains(has_duplicate, false);
  for (const Duplicate& duplicate : duplicates) {
    if (entries[duplicate.index].has_node || (!duplicate.is_separated && !is_fully_duplicated)) continue;
    reject_line(path, entries[duplicate.index].line,
                "repeats line {} and has no node, so it could be a duplicate or a separate failure; choose "
                "with {} or --repeats each",
                entries[duplicate.original_index].line, format_option_hint("repeats", "one"));
  }
}

}  // namespace

std::vector<bool> validate_entries(std::span<const LogEntry> entries, const std::string& path,
                                   const LogOptions& options, std::vector<std::string>& warnings) {
  reject_outlier_dates(entries, path, options);
  const std::vector<Duplicate> duplicates = find_duplicates(entries);
  // Rare duplicates barely affect the rate, and the published counts of public logs include them.
  constexpr std::size_t min_entries_per_duplicate = 500;
  const bool are_rare = duplicates.size() * min_entries_per_duplicate <= entries.size();
  if (!options.repeats && !are_rare) reject_ambiguous_duplicates(entries, duplicates, path);

  std::vector<bool> is_counted(entries.size(), true);
  for (const Duplicate& duplicate : duplicates) {
    const std::size_t index = duplicate.index;
    is_counted[index] =
        options.repeats ? *options.repeats == DuplicatePolicy::each : are_rare || !entries[index].has_node;
  }
  const auto skipped_count = static_cast<std::size_t>(std::ranges::count(is_counted, false));
  if (skipped_count > 0) {
    warnings.push_back(std::format("duplicate entries are skipped: {}, the first on line {}", skipped_count,
                                   entries[std::ranges::find(is_counted, false) - is_counted.begin()].line));
  }
  if (duplicates.size() > skipped_count && !options.repeats) {
    warnings.push_back(std::format("duplicate entries are counted: {}; skip them with {}",
                                   duplicates.size() - skipped_count, format_option_hint("repeats", "one")));
  }
  return is_counted;
}

}  // namespace faultline::logs
