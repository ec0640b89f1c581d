#include "models/runtime/attempt_failure_monitor.hpp"

#include <functional>
#include <utility>

namespace faultline {

void AttemptFailureMonitor::start(Callback on_occurrence) {
  pending_.reset();
  subscription_.emplace(world_.get_attempt_faults(), std::move(on_occurrence));
}

std::vector<DrawnFailure> AttemptFailureMonitor::draw_failures(const AttemptSpec& attempt,
                                                               OccurrenceId first) const {
  const AttemptFaults& faults = world_.get_attempt_faults();
  TaskAttemptKey key = attempt.key;
  std::vector<DrawnFailure> failures;
  if (!faults.can_fail_attempts(key.node)) return failures;
  if (!attempt.is_chained) failures = faults.draw_failures(world_.get_random(), key, FaultKind::flaky, first);
  for (; key.task < attempt.key.task + attempt.task_count; ++key.task) {
    for (const StageId stage : attempt.stages) {
      key.stage = stage;
      failures.append_range(faults.draw_failures(world_.get_random(), key, FaultKind::task_error, first));
    }
  }
  if (attempt.skips_bad_records) std::erase_if(failures, std::mem_fn(&DrawnFailure::bad_record));
  return failures;
}

bool AttemptFailureMonitor::update_pending_failure(const std::optional<AttemptFailure>& failure,
                                                   NodeId node) {
  const bool is_earliest =
      failure && (failure->progress < get_stop_position() || (!pending_ && options_.fails_at_end));
  if (!is_earliest) return false;
  pending_ = failure;
  pending_node_ = node;
  return true;
}

void AttemptFailureMonitor::apply_occurrences(const AttemptSpec& attempt, Fraction from, double speed,
                                              const Callback& on_earlier) {
  for (const DrawnFailure& failure : draw_failures(attempt, advance_cursor())) {
    const Fraction to = failure.predict_progress(world_.now(), from, speed);
    if (update_pending_failure(failure.locate_failure(from, to), attempt.key.node)) on_earlier();
  }
}

std::string AttemptFailureMonitor::record_failure(FaultKind kind, NodeId node) const {
  world_.record_event(event::FaultInjected{kind, node});
  return kind == FaultKind::flaky ? "a task failed on a flaky node" : "a task threw an error";
}

}  // namespace faultline
