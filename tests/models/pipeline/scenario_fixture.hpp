#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "tests/support/simulation.hpp"

namespace faultline::pipeline {

/// The parts of a scenario with one strategy. Defaults: four tasks of 100 s on four one-core nodes with 125
/// MB/s links and unlimited disks. A silent fault is detected after 10 s, and the next attempt starts 5 s
/// later. There are no overheads.
struct ScenarioFixture {
  std::string engine = "olap";
  std::string stages = R"({"name": "scan", "tasks": 4, "task_time": "100s"})";
  std::string faults{};
  /// KEY=VALUE, as for --set.
  std::vector<std::string> settings{};

  ScenarioFixture add_settings(const std::vector<std::string>& extra) const;
  ScenarioFixture inject_faults(std::string other_faults) const;
  Scenario make_scenario() const;
  /// The parser's diagnostics, one per line.
  std::string format_diagnostics() const;
  EventLog run(int run_index = 0) const;
};

/// One fault occurrence on `target`. An empty `duration` means permanent.
std::string make_fault(const std::string& kind, const std::string& at, const std::string& duration = "",
                       const std::string& target = "r0n1", const std::string& extra = "");

inline doctest::Approx make_approx(double value) { return doctest::Approx(value).epsilon(1e-6); }
inline double get_end_time(const EventLog& log) { return log.end.value(); }
inline double get_lost_work(const EventLog& log) { return sum_usage(log, WorkOutcome::lost).work.value(); }
std::string get_failure_cause(const EventLog& log);
double sum_protected_bytes(const EventLog& log);

}  // namespace faultline::pipeline
