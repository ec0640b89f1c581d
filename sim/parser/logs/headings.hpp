#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/units.hpp"

namespace faultline::logs {

// Classification of columns by their heading text.

enum class ColumnRole : std::uint8_t { start, end, duration, node, system, state };

/// Splits into lower-case words: "probStarted", "Prob Started" and "prob_started" give the same result.
std::vector<std::string> split_words(std::string_view text);
/// Like split_words(), without the space-separated `excluded` words.
std::vector<std::string> split_other_words(std::string_view text, std::string_view excluded);
/// Whether any word of `text` is in the space-separated list `words`.
bool has_word(std::string_view text, std::string_view words);
/// Whether all words of `text` are in `words`.
bool has_only_words(std::string_view text, std::string_view words);

/// A lower rank is a better match. Returns nullopt if `heading` cannot have `role`.
std::optional<std::size_t> rank_heading(ColumnRole role, std::string_view heading);
/// A lower value is closer to the actual outage: "Failed" precedes "Reported", and "Back online" precedes
/// "Closed". Headings of equal precedence match `role` equally well.
int get_precedence(ColumnRole role, std::string_view heading);
/// Whether `heading` refers explicitly to the failure: true for "Crashed at", false for "Start".
bool is_failure_heading(std::string_view heading);
/// Whether `heading` refers to the repair, which is only the last phase of an outage.
bool is_repair_heading(std::string_view heading);
/// Whether the headings differ only in representation, like "Start (UTC)" and "start_epoch".
bool have_same_subject(std::string_view first, std::string_view second);

/// The unit in a heading such as "downtime_min" or "Duration (hours)".
std::optional<Seconds> find_heading_unit(std::string_view heading);
/// Like find_heading_unit(), but a format such as "h:mm" is not a unit.
std::optional<Seconds> find_plain_unit(std::string_view heading);
/// The unit before the first colon of a format in a heading, such as "h:mm" or "mm:ss".
std::optional<Seconds> find_clock_format_unit(std::string_view heading);

}  // namespace faultline::logs
