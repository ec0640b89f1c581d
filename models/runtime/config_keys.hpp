#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "sim/scenario/parameter.hpp"

// The kinds of key that recur in the engines' parameter tables.
namespace faultline {

/// A duration whose bare number is in milliseconds.
inline Parameter make_milliseconds_key(std::string_view key, std::string_view fallback, std::string_view help,
                                       std::string_view min = {}) {
  return {.key = key, .fallback = fallback, .help = help, .bare_unit = "ms", .min = min};
}

/// The same, but zero is rejected.
inline Parameter make_positive_milliseconds_key(std::string_view key, std::string_view fallback,
                                                std::string_view help,
                                                std::vector<std::string_view> aliases = {}) {
  return {.key = key,
          .fallback = fallback,
          .help = help,
          .aliases = std::move(aliases),
          .bare_unit = "ms",
          .positive = true};
}

/// A fixed cost that only the simulator has a key for.
inline Parameter make_overhead_key(std::string_view key, std::string_view fallback, std::string_view help,
                                   std::string_view bare_unit = {}) {
  return {.key = key,
          .fallback = fallback,
          .help = help,
          .bare_unit = bare_unit,
          .overhead = true,
          .support = SupportLevel::simulator_only};
}

/// The number of attempts or failures, at least 1, at which a job fails.
inline Parameter make_attempt_limit_key(std::string_view key, std::string_view fallback,
                                        std::string_view help) {
  return {.key = key,
          .fallback = fallback,
          .help = help,
          .min = "1",
          .max = "unlimited",
          .role = TuningRole::retry_limit};
}

/// The number of failures, at least 1, at which a node or an executor is excluded.
inline Parameter make_exclusion_threshold_key(std::string_view key, std::string_view fallback,
                                              std::string_view help,
                                              std::vector<std::string_view> aliases = {}) {
  Parameter parameter = make_attempt_limit_key(key, fallback, help);
  parameter.aliases = std::move(aliases);
  parameter.role = TuningRole::exclusion_threshold;
  return parameter;
}

/// A real system's key that does not affect the simulation, such as a port. It is accepted so that a whole
/// configuration can be pasted. The row binds to an optional string in `Config` that nothing reads.
template <class Config>
Table<Config>::Row make_ignored_key(std::string_view key, const std::vector<std::string_view>& aliases = {}) {
  return {&Config::ignored_value,
          {.key = key,
           .help = "Has no effect on the model, and produces a warning.",
           .aliases = aliases,
           .support = SupportLevel::ignored}};
}

}  // namespace faultline
