#include "models/hadoop/mapreduce/task_tracker.hpp"

#include <algorithm>
#include <utility>

namespace faultline::mapreduce {

void TaskTracker::handle_resume() {
  for (auto& [id, attempt] : attempts_) attempt.handle_resume(context_.world.now() - frozen_since_);
}

void TaskTracker::handle_host_change(const HostState& before) {
  if (get_host_state().disk_generation == before.disk_generation) return;
  for (auto& [id, attempt] : attempts_) attempt.handle_disk_failure();
}

Heartbeat TaskTracker::build_heartbeat() {
  Heartbeat heartbeat = std::exchange(pending_, {});
  for (auto entry = attempts_.begin(); entry != attempts_.end();) {
    if (std::optional<AttemptStatus> status = entry->second.take_status())
      heartbeat.statuses.push_back(std::move(*status));
    entry = entry->second.has_ended() ? attempts_.erase(entry) : std::next(entry);
  }
  return heartbeat;
}

TaskAttempt* TaskTracker::find_attempt(AttemptRef id) {
  const auto found = attempts_.find(id);
  return found == attempts_.end() ? nullptr : &found->second;
}

// The work of a superseded attempt is speculative if its node was healthy, and lost if a fault delayed it.
void TaskTracker::kill_attempt(AttemptRef id, WorkOutcome outcome) {
  const bool is_connected = context_.link.get_next_heartbeat(get_node(), context_.world.now()).has_value();
  if (TaskAttempt* attempt = find_attempt(id))
    attempt->discard_work(outcome == WorkOutcome::speculative && !is_connected ? WorkOutcome::lost : outcome);
  attempts_.erase(id);
}

void TaskTracker::purge_job(HadoopJobId job, WorkOutcome outcome) {
  for (auto entry = attempts_.lower_bound({job, {}}); entry != attempts_.end() && entry->first.job == job;)
    kill_attempt((entry++)->first, outcome);
}

void TaskTracker::reset() {
  while (!attempts_.empty()) kill_attempt(attempts_.begin()->first, WorkOutcome::lost);
  pending_ = {};
}

void TaskTracker::handle_reconnect() {
  for (auto& [id, attempt] : attempts_) attempt.handle_reconnect();
}

void TaskTracker::handle_attempt_change() {
  const auto ended =
      std::ranges::count_if(attempts_, [](const auto& entry) { return entry.second.has_ended(); });
  context_.link.request_heartbeat(get_node(), static_cast<int>(ended));
}

void TaskTracker::report_failed_fetch(OutputReport output) {
  pending_.failed_fetches.push_back(output);
  context_.link.request_heartbeat(get_node(), 0);
}

void TaskTracker::report_unreadable_output(OutputReport output) {
  pending_.unreadable_outputs.push_back(output);
  context_.link.request_heartbeat(get_node(), 0);
}

}  // namespace faultline::mapreduce
