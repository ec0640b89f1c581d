#include "sim/faults/attempt_faults.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace faultline {
namespace {

/// Returns the point of the failure, if there is one. An occurrence is keyed by its `start` and its `index`
/// among simultaneous ones, which other fault entries do not shift.
std::optional<Fraction> draw_failure_point(const Random& source, const TaskAttemptKey& attempt,
                                           Fraction probability, Seconds start, std::uint64_t index = 0) {
  if (probability <= 0) return std::nullopt;
  const std::uint64_t occurrence_key = std::bit_cast<std::uint64_t>(start.value()) + (index << 32U);
  Random stream = source.derive_stream("attempt", attempt.job, attempt.stage, attempt.task,
                                       occurrence_key + static_cast<std::uint64_t>(attempt.attempt));
  return stream.draw_fraction() < probability ? std::optional{stream.draw_fraction()} : std::nullopt;
}

/// The bad tasks are evenly spaced from a seeded offset, which needs no table.
std::optional<Fraction> find_bad_record(const Random& source, const TaskAttemptKey& attempt, int bad_tasks,
                                        int stage_tasks) {
  if (bad_tasks == 0) return std::nullopt;
  Random records = source.derive_stream("records", attempt.job, attempt.stage);
  const auto tasks = static_cast<std::size_t>(stage_tasks);
  const auto bad_count = std::min(static_cast<std::size_t>(bad_tasks), tasks);
  if ((static_cast<std::size_t>(attempt.task) + records.draw_index(tasks)) * bad_count % tasks >= bad_count)
    return std::nullopt;
  return records.derive_stream(attempt.task).draw_fraction();
}

}  // namespace

std::optional<AttemptFailure> DrawnFailure::locate_failure(Fraction from, Fraction to) const {
  if (!bad_record) return AttemptFailure{from + (to - from) * point, kind, false};
  if (point < from || point > to) return std::nullopt;
  return AttemptFailure{point, kind, true};
}

Fraction DrawnFailure::predict_progress(Seconds now, Fraction progress, double speed) const {
  if (end.is_unlimited()) return 1;
  return end <= now ? progress : std::min(1.0, progress + speed * (end - now).value());
}

std::size_t AttemptFaults::add_task_error(const TaskError& fault, const Random& stream) {
  const std::size_t job_count = workload_.jobs.size();
  TaskErrorState error{&fault, stream, IdVector<JobId, bool>(job_count, false)};
  for (const JobId job : fault.jobs) error.affects_job[job] = true;
  if (fault.jobs.empty()) {
    for (const std::size_t job :
         stream.derive_stream("jobs").sample_indices(job_count, TargetSubset{{}, fault.job_share}))
      error.affects_job[static_cast<JobId>(job)] = true;
  }
  errors_.push_back(std::move(error));
  return errors_.size() - 1;
}

FaultOccurrence AttemptFaults::create_occurrence(Seconds start, Seconds end) {
  return {std::exchange(next_occurrence_, static_cast<OccurrenceId>(to_index(next_occurrence_) + 1)), start,
          end};
}

void AttemptFaults::activate_error(std::size_t error, FaultOccurrence occurrence) {
  occurrence.end = std::max(occurrence.end, errors_[error].latest.end);
  errors_[error].latest = occurrence;
  ++errors_[error].active_count;
  ++active_errors_;
  notify_observers();
}

void AttemptFaults::deactivate_error(std::size_t error) {
  --errors_[error].active_count;
  --active_errors_;
}

void AttemptFaults::notify_observers() const {
  for (const auto& on_occurrence : observers_) on_occurrence();
}

std::vector<DrawnFailure> AttemptFaults::draw_flaky_failures(const Random& run_stream,
                                                             const TaskAttemptKey& attempt,
                                                             OccurrenceId first) const {
  std::vector<DrawnFailure> failures;
  std::optional<Seconds> previous_start;
  std::uint64_t simultaneous = 0;
  for (const ActiveFault* active_fault : hosts_.get_active_faults(attempt.node)) {
    if (active_fault->fault->kind != FaultKind::flaky) continue;
    const auto [id, start, end] = active_fault->occurrence;
    simultaneous = std::exchange(previous_start, start) == start ? simultaneous + 1 : 0;
    if (id < first) continue;
    if (const auto point =
            draw_failure_point(run_stream, attempt, active_fault->fault->probability, start, simultaneous))
      failures.push_back({FaultKind::flaky, false, *point, end});
  }
  return failures;
}

std::vector<DrawnFailure> AttemptFaults::draw_task_errors(const TaskAttemptKey& attempt,
                                                          OccurrenceId first) const {
  std::vector<DrawnFailure> failures;
  const Stage& stage = workload_.jobs[attempt.job].stages[attempt.stage];
  for (const TaskErrorState& error : errors_) {
    const TaskError& fault = *error.fault;
    const auto [id, start, end] = error.latest;
    if (error.active_count == 0 || id < first || !error.affects_job[attempt.job] ||
        (fault.stage && *fault.stage != stage.name))
      continue;
    if (const auto point = draw_failure_point(error.stream, attempt, fault.probability, start))
      failures.push_back({FaultKind::task_error, false, *point, end});
    if (const auto point = find_bad_record(error.stream, attempt, fault.tasks, stage.tasks))
      failures.push_back({FaultKind::task_error, true, *point, end});
  }
  return failures;
}

}  // namespace faultline
