#pragma once

#include <optional>

#include "analysis/execution/runner.hpp"

namespace faultline {

struct ReplayedRun {
  RunResult result;
  EventLog event_log;  ///< of result.actual
};

/// Repeats `run` exactly as a study does, rare-failure sampling included.
ReplayedRun replay_run(WorkerPool& workers, const Scenario& scenario, std::size_t strategy, RunId run);

/// The event log of stored.actual, usually from one simulation. nullopt if the result now differs.
std::optional<EventLog> replay_stored_run(WorkerPool& workers, const Scenario& scenario, std::size_t strategy,
                                          const RunResult& stored);

}  // namespace faultline
