#pragma once

#include <cstddef>
#include <map>
#include <ranges>
#include <vector>

#include "models/hadoop/mapreduce/job_in_progress.hpp"
#include "models/scheduling/job_scheduler.hpp"

namespace faultline::mapreduce {

/// The started jobs, in scheduling order. They are indexed by RequestType, so that a heartbeat does not visit
/// jobs that it cannot serve.
class JobQueue {
 public:
  struct Job {
    HadoopJobId id;
    JobInProgress* job_state;
  };
  using Scheduler = JobScheduler<Job, std::size_t>;
  using List = Scheduler::JobList;

  JobQueue() = default;
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;
  ~JobQueue() = default;

  /// The job must not change after remove().
  void add(HadoopJobId id, JobInProgress& job_state);
  void remove(HadoopJobId id);

  std::vector<Job> get_jobs() const { return {std::from_range, std::views::values(scheduler_.get_jobs())}; }
  /// The jobs that have changed since the last call.
  std::vector<Job> take_changed_jobs() {
    return {std::from_range, std::views::values(scheduler_.take_jobs(changed))};
  }

  // A returned list is stable until the next call to one of these methods.
  const List& get_requesters(RequestType request) {
    return refresh_lists().scheduler_.get_jobs(to_index(request));
  }
  const List& get_jobs_with_reduces() { return refresh_lists().scheduler_.get_jobs(with_reduces); }
  bool needs_slot(Slot slot);
  /// The sum of JobInProgress::count_unfinished_tasks() over all jobs.
  double count_unfinished_tasks(Slot slot) { return refresh_lists().unfinished_[slot]; }
  /// The number of tasks of get_jobs_with_reduces().
  double count_reduce_job_tasks(Slot slot) { return refresh_lists().tasks_[slot]; }

 private:
  // The demands that follow those of RequestType.
  static constexpr std::size_t with_reduces = request_types.size();
  static constexpr std::size_t changed = with_reduces + 1;

  struct Entry {
    SubmissionId submission;
    PerSlot<int> unfinished{};
    PerSlot<int> tasks{};
    bool stale = false;
  };

  void mark_stale(Entry& entry);
  JobQueue& refresh_lists();
  void update_totals(Entry& entry, PerSlot<int> unfinished, PerSlot<int> tasks);

  std::map<HadoopJobId, Entry> entries_;
  std::vector<Entry*> stale_;
  Scheduler scheduler_;
  PerSlot<double> unfinished_{};
  PerSlot<double> tasks_{};
};

}  // namespace faultline::mapreduce
