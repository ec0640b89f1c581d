#pragma once

#include <string>

#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/between.hpp"
#include "tests/support/contains.hpp"

namespace faultline::spark {

using pipeline::get_end_time;
using pipeline::get_failure_cause;
using pipeline::get_lost_work;
using pipeline::make_approx;
using pipeline::make_fault;

inline double get_recovery_start(const EventLog& log) {
  return get_events<event::RecoveryStarted>(log).at(0).time.value();
}

/// Two stages of two 10 s waves each, on four one-core nodes, with no data transfer.
inline pipeline::ScenarioFixture make_two_stages(const std::string& extra_stages = "") {
  return {"spark", R"({"name": "map", "tasks": 8, "task_time": "10s"},
                      {"name": "reduce", "from": ["map"], "tasks": 8, "task_time": "10s"})" +
                       extra_stages};
}

inline pipeline::ScenarioFixture make_one_stage(int task_count) {
  return {"spark", R"({"name": "map", "task_time": "10s", "tasks": )" + std::to_string(task_count) + "}"};
}

/// The driver expires a silent executor after 14 to 16 s.
inline const std::vector<std::string> short_timeout{
    "spark.network.timeout=15", "spark.executor.heartbeatInterval=1s", "spark.network.timeoutInterval=1000"};

}  // namespace faultline::spark
