#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analysis/execution/child_process.hpp"
#include "models/simulate.hpp"

// A worker sends its signature, then answers each WorkerRequest. An empty message discards its solver.
namespace faultline {

/// The only command-line argument of a worker program.
inline constexpr const char* worker_argument = "--internal-worker";

struct WorkerRequest {
  std::string scenario;  ///< serialized; empty if it is that of the previous request
  std::size_t strategy = 0;
  RunId run{};
  /// If set, the reply is the EventLog of this simulation instead of the RunResult.
  std::optional<FaultSelection> recorded_faults{};
};

/// A line with the version, then a line for each engine with its name, keys and defaults.
std::string make_worker_signature(EngineCatalog catalog);

using Simulator =
    std::function<EventLog(ResourceSolver&, const Scenario&, const Strategy&, RunId, FaultSelection)>;

/// The main loop of a worker. It forks for each cluster and again for each simulation.
void serve_requests(const Channel& parent, EngineCatalog catalog, const Simulator& simulator);
/// Runs this process as the worker of the process that spawned it.
[[noreturn]] void run_worker(const EngineRegistry& engines);

}  // namespace faultline
