#pragma once

#include <functional>
#include <map>
#include <span>

#include "analysis/execution/runner.hpp"
#include "analysis/experiment/study.hpp"

namespace faultline {

/// Caches every completed run by the fingerprint of its inputs, so that no run is simulated twice.
class RunCache {
 public:
  struct Listeners {
    std::function<void(Fingerprint, RunId, const RunReport&)> on_run_finished{};
    std::function<void(std::size_t done, std::size_t total)> on_progress{};
  };

  RunCache() = default;
  explicit RunCache(Listeners listeners) : listeners_(std::move(listeners)) {}

  /// Adds a completed run. An existing result is never replaced.
  void add(Fingerprint cell, RunId run, RunReport report);
  /// Sets the metrics that the added runs, from an older release, do not have.
  void set_unrecorded_metrics(std::vector<std::string> metrics) { unrecorded_ = std::move(metrics); }

  /// Simulates the runs of `shard` that are missing or had an error. Stops after too many errors.
  void simulate_missing_runs(WorkerPool& workers, std::span<const Point> points, RunRange runs,
                             Shard shard = {});

  /// The available results of `runs`. `shard_count` is used to name the unfinished shards.
  StudyResults collect_results(std::span<const Point> points, RunRange runs, int shard_count = 1) const;

 private:
  const RunResult* find_run(Fingerprint cell, RunId run) const;
  StrategyResult get_strategy_result(const Point& point, std::size_t strategy, RunRange runs) const;

  Listeners listeners_;
  std::map<Fingerprint, std::map<RunId, RunResult>> completed_;
  std::map<std::pair<Fingerprint, RunId>, RunError> errors_;
  std::vector<std::string> unrecorded_;
};

}  // namespace faultline
