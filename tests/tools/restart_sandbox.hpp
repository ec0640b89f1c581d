#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/tools/sandbox.hpp"

namespace faultline {

/// s.json is a one-hour query that restarts one minute after each crash.
class RestartSandbox : public Sandbox {
 public:
  RestartSandbox() {
    write("s.json", R"({
      "cluster": {"nodes_per_rack": 2, "node": {"cores": 1}},
      "workload": {"stages": [{"name": "scan", "tasks": 2, "task_time": "1h"}]},
      "faults": [{"kind": "crash", "target": "any-node", "duration": "0s",
                  "every": {"dist": "exponential", "mean": "100h"}}],
      "strategies": {"query": {"engine": "olap", "overheads": "none",
                               "config": {"olap.detection.timeout": "0s", "olap.restart.delay": "60s"}}}})");
  }

  /// (M + D)(e^(W/M) - 1), with M = `mtbf`, D = `delay` and W = 3,600 s.
  static double get_expected_time(double mtbf, double delay = 60) {
    return (mtbf + delay) * std::expm1(3600 / mtbf);
  }

  nlohmann::json run_json(const std::string& arguments) const {
    const Result result = run("faultline " + arguments + " --json");
    REQUIRE_MESSAGE(result.status == 0, result.err);
    return nlohmann::json::parse(result.out);
  }
  nlohmann::json run_query(const std::string& flags) const {
    return run_json("run s.json " + flags).at("strategies").at("query");
  }
};

inline bool contains_value(const nlohmann::json& interval, double true_value) {
  return interval.at(0) <= true_value && true_value <= interval.at(1);
}
inline double get_width(const nlohmann::json& interval) {
  return interval.at(1).get<double>() - interval.at(0).get<double>();
}

}  // namespace faultline
