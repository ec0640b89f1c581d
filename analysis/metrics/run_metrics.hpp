#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/metrics/stream_run_metrics.hpp"
#include "analysis/statistics/observations.hpp"
#include "analysis/trace/core_time.hpp"
#include "sim/kernel/event_log.hpp"
#include "sim/kernel/work_accounts.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// The duration of a job that failed or got stuck.
inline constexpr Seconds never = Seconds::make_unlimited();

/// Why jobs did not succeed.
struct Cause {
  JobOutcome outcome = JobOutcome::failed;
  std::string text;

  auto operator<=>(const Cause&) const = default;
};

/// The metrics of one simulation. All but `outcome` and `causes` exclude the warm-up.
struct RunMetrics {
  JobOutcome outcome = JobOutcome::succeeded;
  std::map<Cause, int> causes;  ///< the job count of each cause
  Seconds end;                  ///< of the simulation
  Seconds completion;
  std::vector<Seconds> latencies;  ///< of each job
  int jobs_failed = 0;
  WorkAccount account;
  Bytes protection;
  Seconds machine_time;
  Fraction dropped = 0;
  int faults = 0;
  std::optional<Seconds> detection;
  std::map<Counter, int> counts;
  bool disturbed = false;
  std::optional<StreamRunMetrics> stream{};
  CoreTime core_time{};
  int task_errors = 0;   ///< the number of `faults` of this kind
  int flaky_errors = 0;  ///< likewise

  bool operator==(const RunMetrics&) const = default;
  /// The jobs that failed or got stuck, those of the warm-up included.
  int count_unsuccessful_jobs() const;
  /// Only releases up to 0.2.0 stored such a run as succeeded.
  bool has_outdated_success() const {
    return outcome == JobOutcome::succeeded && (jobs_failed > 0 || (stream && stream->lost_records >= 1));
  }
};

/// Whether more jobs fail with faults than without. A stored run with an outdated success keeps its values.
inline bool has_failure_from_faults(const RunMetrics& actual, const RunMetrics& baseline) {
  return actual.count_unsuccessful_jobs() > baseline.count_unsuccessful_jobs() &&
         !actual.has_outdated_success();
}

/// Throws std::logic_error if the ledger does not balance, or a job does not end exactly once.
RunMetrics compute_run_metrics(const EventLog& log, const Scenario& scenario);

/// A run and its fault-free baseline. If a rare fault was forced into `actual`, the run represents two
/// outcomes: that one, and the unforced one in which no rare fault occurs.
struct RunResult {
  RunMetrics actual;
  RunMetrics baseline;
  std::optional<RunMetrics> unforced{};  ///< unset if it equals the baseline or has zero weight
  Fraction unforced_weight = 0;
  RunId run{};

  Fraction get_weight() const { return 1 - unforced_weight; }
  const RunMetrics& get_unforced_metrics() const { return unforced ? *unforced : baseline; }
  /// Calls `visit(metrics, weight)` for each outcome with a positive weight.
  void for_each_outcome(const auto& visit) const {
    visit(actual, get_weight());
    if (unforced_weight > 0) visit(get_unforced_metrics(), unforced_weight);
  }
};

/// One outcome of a run: the input of a Sampler.
struct RunView {
  const RunMetrics& actual;
  const RunMetrics& baseline;
  const Valuation& terms;
};
using Sampler = std::function<Sample(const RunView&)>;

}  // namespace faultline
