#pragma once

#include <functional>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "sim/kernel/hosts.hpp"
#include "sim/kernel/random.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// Identifies one attempt of one task.
struct TaskAttemptKey {
  JobId job;
  StageId stage;
  int task;
  int attempt;  ///< must differ between attempts of one task, also across resubmissions
  NodeId node;
};

/// An attempt's pending failure. An engine that applies it records event::FaultInjected.
struct AttemptFailure {
  Fraction progress;  ///< fraction of the task's input at which the attempt fails
  FaultKind kind;
  bool bad_record;  ///< every attempt that reaches `progress` fails there
};

/// A fault occurrence that fails an attempt.
struct DrawnFailure {
  FaultKind kind;
  bool bad_record;
  /// A bad record's position in the task's input; otherwise a fraction of the occurrence's remaining time.
  Fraction point;
  Seconds end;  ///< of the occurrence

  /// The failure of an attempt whose progress is `from` now and `to` at `end`. Unset if a bad record lies
  /// outside that range.
  std::optional<AttemptFailure> locate_failure(Fraction from, Fraction to) const;
  /// The progress by `end` of an attempt that has `progress` at `now`, and adds `speed` each second.
  Fraction predict_progress(Seconds now, Fraction progress, double speed) const;
};

/// Decides which attempts fail under `flaky` and `task-error` faults. Each occurrence draws once,
/// independently, for each attempt that runs during it.
class AttemptFaults {
 public:
  /// Calls `on_occurrence` whenever an occurrence begins, until destroyed.
  class OccurrenceSubscription {
   public:
    OccurrenceSubscription(const AttemptFaults& faults, std::function<void()> on_occurrence)
        : faults_(faults),
          entry_(faults.observers_.insert(faults.observers_.end(), std::move(on_occurrence))) {}
    OccurrenceSubscription(const OccurrenceSubscription&) = delete;
    OccurrenceSubscription& operator=(const OccurrenceSubscription&) = delete;
    ~OccurrenceSubscription() { faults_.observers_.erase(entry_); }

    /// Returns the first occurrence that began after the previous call; on the first call, occurrence 0.
    OccurrenceId advance_cursor() { return std::exchange(cursor_, faults_.next_occurrence_); }

   private:
    const AttemptFaults& faults_;
    std::list<std::function<void()>>::iterator entry_;
    OccurrenceId cursor_{};
  };

  AttemptFaults(const Workload& workload, const Hosts& hosts) : workload_(workload), hosts_(hosts) {}

  /// Whether any attempt on `node` can fail now. If false, the per-attempt draws can be skipped.
  bool can_fail_attempts(NodeId node) const {
    return active_errors_ > 0 || hosts_[node].attempt_failure_probability > 0;
  }
  /// The failures of `attempt` from the active occurrences of `kind`, excluding those before `first`.
  std::vector<DrawnFailure> draw_failures(const Random& run_stream, const TaskAttemptKey& attempt,
                                          FaultKind kind, OccurrenceId first) const {
    if (kind == FaultKind::flaky) return draw_flaky_failures(run_stream, attempt, first);
    return draw_task_errors(attempt, first);
  }

  // Interface for FaultInjector.
  // Returns the index to pass to activate_error().
  std::size_t add_task_error(const TaskError& fault, const Random& stream);
  FaultOccurrence create_occurrence(Seconds start, Seconds end);
  void activate_error(std::size_t error, FaultOccurrence occurrence);
  void deactivate_error(std::size_t error);
  /// Call when an occurrence becomes active.
  void notify_observers() const;

 private:
  struct TaskErrorState {
    const TaskError* fault;
    Random stream;
    IdVector<JobId, bool> affects_job;
    int active_count = 0;
    /// Represents all active occurrences, and ends with the last of them.
    FaultOccurrence latest{};
  };

  std::vector<DrawnFailure> draw_flaky_failures(const Random& run_stream, const TaskAttemptKey& attempt,
                                                OccurrenceId first) const;
  std::vector<DrawnFailure> draw_task_errors(const TaskAttemptKey& attempt, OccurrenceId first) const;

  const Workload& workload_;
  const Hosts& hosts_;
  std::vector<TaskErrorState> errors_;
  int active_errors_ = 0;
  OccurrenceId next_occurrence_{};
  mutable std::list<std::function<void()>> observers_;
};

}  // namespace faultline
