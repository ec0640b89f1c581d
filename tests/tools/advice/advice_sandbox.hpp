#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>
#include <string>

#include "tests/tools/restart_sandbox.hpp"

namespace faultline {

class AdviceSandbox : public RestartSandbox {
 public:
  /// The command's standard output, with line breaks replaced by spaces.
  std::string read_output(const std::string& arguments) const {
    Result result = run("faultline " + arguments);
    REQUIRE_MESSAGE(result.status == 0, result.err);
    std::ranges::replace(result.out, '\n', ' ');
    return result.out;
  }
};

inline std::string get_regression_path(const std::string& name) {
  return FAULTLINE_SOURCE_DIR "/tests/regressions/" + name + ".json";
}

inline bool matches_regex(const std::string& text, const char* pattern) {
  return std::regex_search(text, std::regex{pattern});
}

inline double get_mean(const nlohmann::json& result, const char* metric) {
  return result.at(metric).is_null() ? 0.0 : result.at(metric).at("mean").get<double>();
}

}  // namespace faultline
