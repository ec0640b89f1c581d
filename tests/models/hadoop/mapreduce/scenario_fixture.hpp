#pragma once

#include <string>

#include "tests/support/simulation.hpp"

namespace faultline::mapreduce {

/// A scenario with one Hadoop strategy, no overheads and, unless `config` enables it, no speculation.
struct ScenarioFixture {
  int nodes = 4;
  int cores = 1;
  std::string workload{};  ///< the keys of the workload object
  std::string faults{};
  std::string config{};
  std::string cluster{};  ///< additional keys of the cluster object
  std::string engine = "mapreduce";

  std::string to_json_text() const;
  EventLog run(int run_index = 0) const { return simulate_scenario(to_json_text(), {}, RunId{run_index}); }
};

/// The "stages" key of a workload or job. Each map writes 1 MB.
std::string make_stages(int maps, const std::string& map_time, int reduces = 0,
                        const std::string& reduce_time = "10s");
/// `count` jobs named j0, j1 and so on, submitted 1000 s apart.
std::string make_jobs(int count, const std::string& stages);
/// A fault of `kind` on `target` at time `at`, lasting `duration` if that is not empty.
std::string make_fault(const std::string& kind, const std::string& target, const std::string& at,
                       const std::string& duration = "");

double get_work(const EventLog& log, WorkOutcome outcome);
/// The time at which the master first detected a fault.
double get_detection_time(const EventLog& log);
/// The core-seconds of the computations that started on `node` at or after `since`.
double sum_node_work(const EventLog& log, NodeId node, Seconds since = {});

}  // namespace faultline::mapreduce
