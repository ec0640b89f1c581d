#pragma once

#include <doctest/doctest.h>

#include <format>
#include <map>

#include "sim/core/text.hpp"
#include "sim/parser/logs/failure_log.hpp"
#include "tests/scenario/fixture.hpp"

namespace faultline::test {

using LogKeys = std::map<std::string, std::string>;

/// Parses `text` as a log, with `keys` as the options of a fault with "trace".
inline logs::FailureLog read_log(std::string_view text, const LogKeys& keys = {}) {
  Settings settings;
  for (const auto& [key, value] : keys)
    settings.user_values[key] =
        parse_value(*find_parameter(logs::get_options_table().parameters(), key), value);
  return logs::read_failure_log(TempFile{"log.csv", text}.get_path(),
                                logs::get_options_table().bind(settings));
}

inline std::string get_log_error(std::string_view text, const LogKeys& keys = {}) {
  return capture_error([&] { read_log(text, keys); });
}

/// Formats each failure as START+REPAIR in minutes, with START relative to the first failure: "0+90 1590+30".
inline std::string format_outages(std::string_view text, const LogKeys& keys = {}) {
  const logs::FailureLog log = read_log(text, keys);
  std::vector<std::string> outages;
  for (const logs::Failure& failure : log.failures) {
    outages.push_back(std::format("{:.0f}", (failure.start - log.failures.front().start) / 60_s));
    if (failure.repair) outages.back() += std::format("+{:.0f}", *failure.repair / 60_s);
  }
  return join_strings(outages, " ");
}

}  // namespace faultline::test
