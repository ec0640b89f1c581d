#pragma once

#include <cmath>
#include <ostream>

#include "tests/models/pipeline/scenario_fixture.hpp"

namespace faultline::flink {

using pipeline::get_end_time;
using pipeline::get_failure_cause;
using pipeline::get_lost_work;
using pipeline::make_fault;
using pipeline::ScenarioFixture;
using pipeline::sum_protected_bytes;

/// A deterministic ScenarioFixture. Checkpoints start 30 s after a deployment and after each other, a silent
/// fault is detected after 10 s, and the job restarts 5 s later.
inline ScenarioFixture make_flink_fixture(std::string stages = ScenarioFixture{}.stages) {
  return {.engine = "flink",
          .stages = std::move(stages),
          .settings = {"execution.checkpointing.interval=30s", "execution.checkpointing.min-pause=30s",
                       "heartbeat.interval=1ms", "heartbeat.timeout=10s", "restart-strategy.type=fixed-delay",
                       "restart-strategy.fixed-delay.attempts=unlimited",
                       "restart-strategy.fixed-delay.delay=5s"}};
}

/// Compares equal within `margin`, which by default covers the heartbeat phase.
struct Near {
  double value;
  double margin = 0.02;

  friend bool operator==(double actual, Near near) { return std::abs(actual - near.value) <= near.margin; }
  friend std::ostream& operator<<(std::ostream& out, Near near) {
    return out << near.value << " +/- " << near.margin;
  }
};

/// The completion time of each checkpoint.
inline std::vector<double> get_checkpoint_times(const EventLog& log) {
  std::vector<double> times;
  for (const auto& counted : get_events<event::CounterIncremented>(log)) {
    if (counted.counter == Counter::checkpoints) times.push_back(counted.time.value());
  }
  return times;
}

}  // namespace faultline::flink
