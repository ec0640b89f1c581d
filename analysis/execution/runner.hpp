#pragma once

#include <cstddef>
#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "analysis/execution/child_process.hpp"
#include "analysis/metrics/run_metrics.hpp"
#include "sim/faults/faults.hpp"
#include "sim/scenario/catalog.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// One run of one strategy, with its baseline.
struct RunRequest {
  const Scenario* scenario = nullptr;
  std::size_t strategy = 0;  ///< an index into Scenario::strategies
  RunId run{};
};

/// An internal error: a run threw or aborted.
struct RunError {
  std::string cause;
};
using RunReport = std::variant<RunResult, RunError>;

/// Receives each report in the calling process, with its request's index, in order of completion.
using RunSink = std::function<void(std::size_t request_index, RunReport)>;

/// The worker program cannot be started, or has another version or other engines.
class WorkerError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A stop was requested.
class CancelledError : public std::exception {};

/// Starts worker processes on demand and reuses them. One thread must use the pool and outlive it.
class WorkerPool {
 public:
  struct Options {
    std::function<std::unique_ptr<ChildProcess>()> start_worker;  ///< a process that calls serve_requests()
    EngineCatalog catalog;                                        ///< the engines that a worker must have
    int jobs = 1;                                                 ///< concurrent runs
    std::stop_token stop_token{};
  };
  explicit WorkerPool(Options options) : options_(std::move(options)) {}
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  // Both throw WorkerError, CancelledError, or the InputError of a run, after killing the workers.

  /// Dispatches `requests` in order. A worker rebuilds its solver when the cluster changes, so keep the
  /// requests of one cluster adjacent.
  void execute_runs(std::span<const RunRequest> requests, const RunSink& sink);
  /// Returns the event log of one simulation. Throws ChildError if the simulation fails.
  EventLog record_run(const RunRequest& request, FaultSelection faults);

 private:
  struct Worker {
    std::unique_ptr<ChildProcess> process{};
    bool is_ready = false;                       ///< its signature has been received
    std::optional<Cluster> cluster{};            ///< of its solver
    const Scenario* scenario = nullptr;          ///< the last one sent in this batch
    std::optional<std::size_t> request_index{};  ///< unset if it is idle

    void receive_signature(EngineCatalog catalog);
    void send_request(const RunRequest& request, std::optional<FaultSelection> recorded_faults);
    std::expected<std::string, RunError> receive_reply();
  };
  using ReplySink = std::function<void(std::size_t request_index, std::expected<std::string, RunError>)>;

  void dispatch_requests(std::span<const RunRequest> requests, std::optional<FaultSelection> recorded_faults,
                         const ReplySink& sink);
  /// Blocks until a busy worker has sent a message or exited, and returns all such workers.
  static std::vector<Worker*> wait_for_messages(std::span<Worker> workers, const std::stop_token& stop_token);

  Options options_;
  std::vector<Worker> idle_workers_;
};

}  // namespace faultline
