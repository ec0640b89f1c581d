#pragma once

#include "tests/models/streaming/stream_fixture.hpp"

namespace faultline::storm {

using streaming::get_failure_cause;
using streaming::get_lost_work;
using streaming::make_fault;
using streaming::Near;
using streaming::observe_run;
using streaming::ScenarioFixture;
using streaming::StreamObservation;

/// 800 tuples/s for 1,000 s on four one-core nodes, each with a spout task, a bolt task and an acker.
/// Capacity is 2,000 tuples/s. Timer and commit periods are near zero; timeouts are Storm's defaults.
inline ScenarioFixture make_storm_fixture(const std::string& bolt = R"("record_time": "1.5ms")") {
  return {
      .engine = "storm",
      .stages =
          R"({"name": "events", "tasks": 4, "rate": "800/s", "record_size": "100B", "record_time": "0.5ms"},
                       {"name": "count", "tasks": 4, "from": ["events"], )" +
          bolt + "}",
      .settings = {"workload.duration=1000s", "worker.heartbeat.frequency.secs=1ms",
                   "supervisor.monitor.frequency.secs=1ms", "task.refresh.poll.secs=1ms",
                   "storm.kafka.offset.commit.period.ms=1", "nimbus.monitor.freq.secs=100ms",
                   "topology.executor.receive.buffer.size=1024"}};
}

}  // namespace faultline::storm
