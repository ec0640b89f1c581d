#include "models/hadoop/mapreduce/job_queue.hpp"

#include <algorithm>
#include <utility>

namespace faultline::mapreduce {

void JobQueue::add(HadoopJobId id, JobInProgress& job_state) {
  Entry& entry = entries_.emplace(id, Entry{scheduler_.add_job({id, &job_state})}).first->second;
  job_state.set_change_callback([this, &entry] { mark_stale(entry); });
  mark_stale(entry);
}

void JobQueue::remove(HadoopJobId id) {
  Entry& entry = refresh_lists().entries_.at(id);
  update_totals(entry, {}, {});
  scheduler_.remove_job(entry.submission);
  entries_.erase(id);
}

bool JobQueue::needs_slot(Slot slot) {
  return std::ranges::any_of(get_request_types(slot),
                             [this](RequestType request) { return !get_requesters(request).empty(); });
}

void JobQueue::mark_stale(Entry& entry) {
  if (!std::exchange(entry.stale, true)) stale_.push_back(&entry);
  scheduler_.set_demand(entry.submission, changed, true);
}

JobQueue& JobQueue::refresh_lists() {
  for (Entry* entry : stale_) {
    entry->stale = false;
    const JobInProgress& job = *scheduler_.get_job(entry->submission).job_state;
    const bool has_reduces =
        job.get_state() == JobInProgress::State::running && job.count_tasks(Slot::reduce) > 0;
    for (const RequestType request : request_types)
      scheduler_.set_demand(entry->submission, to_index(request), job.has_request(request));
    scheduler_.set_demand(entry->submission, with_reduces, has_reduces);
    update_totals(*entry, {job.count_unfinished_tasks(Slot::map), job.count_unfinished_tasks(Slot::reduce)},
                  has_reduces ? PerSlot<int>{job.count_tasks(Slot::map), job.count_tasks(Slot::reduce)}
                              : PerSlot<int>{});
  }
  stale_.clear();
  return *this;
}

void JobQueue::update_totals(Entry& entry, PerSlot<int> unfinished, PerSlot<int> tasks) {
  for (const Slot slot : slot_types) {
    unfinished_[slot] += unfinished[slot] - std::exchange(entry.unfinished[slot], unfinished[slot]);
    tasks_[slot] += tasks[slot] - std::exchange(entry.tasks[slot], tasks[slot]);
  }
}

}  // namespace faultline::mapreduce
