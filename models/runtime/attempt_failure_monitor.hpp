#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/world/world.hpp"

namespace faultline {

/// The workload tasks that one attempt runs.
struct AttemptSpec {
  TaskAttemptKey key;               ///< of its first task; `flaky` faults draw once, with this key
  std::span<const StageId> stages;  ///< `task-error` faults draw for each task of each of these
  int task_count = 1;
  bool is_chained = false;  ///< it runs inside its producer's task, for which `flaky` faults already draw
  bool skips_bad_records = false;
};

/// Finds the progress at which `flaky` and `task-error` faults fail a running attempt.
class AttemptFailureMonitor {
 public:
  struct Options {
    bool fails_at_end = false;  ///< a failure at progress 1 applies, although no work remains
  };

  AttemptFailureMonitor(World& world, Options options) : world_(world), options_(options) {}

  /// Begins an attempt with no pending failure. `on_occurrence` is called when a fault occurrence begins.
  void start(Callback on_occurrence);
  /// Returns the first occurrence since the previous call. An attempt that is stalled executes nothing, so it
  /// calls this when it resumes, and only the occurrences that are still active apply.
  OccurrenceId advance_cursor() { return subscription_.value().advance_cursor(); }
  /// The failures of `attempt` from the active occurrences from `first` on: `flaky` first, then by task.
  std::vector<DrawnFailure> draw_failures(const AttemptSpec& attempt, OccurrenceId first) const;
  /// Makes `failure` the pending failure if it is the earliest so far, and returns whether it is.
  bool update_pending_failure(const std::optional<AttemptFailure>& failure, NodeId node);
  /// Applies the new occurrences to an attempt at progress `from` that adds `speed` per second. Calls
  /// `on_earlier` whenever the stop position decreases.
  void apply_occurrences(const AttemptSpec& attempt, Fraction from, double speed, const Callback& on_earlier);

  /// The progress at which the attempt fails or finishes.
  Fraction get_stop_position() const { return pending_ ? pending_->progress : 1; }
  bool is_bad_record() const { return pending_ && pending_->bad_record; }
  /// Call at the stop position. Records the pending failure, if there is one, and returns its cause.
  std::optional<std::string> record_pending_failure() const {
    return pending_ ? std::optional{record_failure(pending_->kind, pending_node_)} : std::nullopt;
  }
  std::string record_failure(FaultKind kind, NodeId node) const;

 private:
  World& world_;
  Options options_;
  std::optional<AttemptFailure> pending_;
  NodeId pending_node_{};
  std::optional<AttemptFaults::OccurrenceSubscription> subscription_;
};

}  // namespace faultline
