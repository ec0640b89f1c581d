#include "models/hadoop/mapreduce/job_in_progress.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <string_view>
#include <utility>

#include "models/hadoop/mapreduce/rules/fetch_failures.hpp"

namespace faultline::mapreduce {
namespace {

std::string describe_failure(TaskType type, FailureReason failure) {
  constexpr std::array<std::string_view, 4> types{"a map", "a reduce", "the setup task", "the cleanup task"};
  constexpr std::array<std::string_view, 8> failures{"an error in the task",
                                                     "a bad record",
                                                     "unreachable stored data",
                                                     "a failed disk",
                                                     "no progress",
                                                     "too many failed fetches",
                                                     "it never started",
                                                     "its output could not be fetched"};
  return std::format("{} reached its attempt limit: {}", types.at(to_index(type)),
                     failures.at(to_index(failure)));
}

}  // namespace

JobInProgress::JobInProgress(const JobConfig& config, const Cluster& cluster, const JobSpec& spec,
                             JobObserver& observer)
    : config_(config), cluster_(cluster), spec_(spec), observer_(observer), blacklist_(config) {
  const std::size_t auxiliary = config.setup_overhead.is_positive() ? 1 : 0;
  for (const std::size_t count : {spec.tasks.map.size(), spec.tasks.reduce.size(), auxiliary, auxiliary})
    sets_.emplace_back(count);
  get_task_set(TaskType::map).queue.index_locations(spec.tasks.map, cluster);
  update_state();
}

SkipRanges::Rules JobInProgress::get_skip_rules(TaskType type) const {
  return {type == TaskType::map ? config_.map_skip_limit : config_.reduce_skip_limit,
          config_.attempts_before_skipping, config_.records_in_flight};
}

void JobInProgress::update_state() {
  on_change_();
  const auto is_done = [this](TaskType type) { return get_task_set(type).is_done(); };
  if (state_ == State::preparing && is_done(TaskType::setup)) state_ = State::running;
  if (state_ == State::running && is_done(TaskType::map) && is_done(TaskType::reduce))
    state_ = State::closing;
  if (state_ == State::closing && is_done(TaskType::cleanup)) state_ = State::ended;
}

bool JobInProgress::request_commit(AttemptId id) {
  Attempt& attempt = attempts_[id];
  attempt.state = Attempt::State::commit_pending;
  std::optional<AttemptId>& committer = get_task(attempt.task).committer;
  if (!committer && !attempt.kill_requested) committer = id;
  return committer == id;
}

bool JobInProgress::complete_attempt(AttemptId id) {
  const Attempt& attempt = attempts_[id];
  if (attempt.state == Attempt::State::cleaning || attempt.kill_requested) {
    close_attempt(id, attempt.failure);
    return false;
  }
  deactivate_attempt(id);
  get_task(attempt.task).successful_attempt = id;
  get_task(attempt.task).fetch_reports = 0;
  ++get_task_set(attempt.task.type).finished_count;
  if (attempt.task.type == TaskType::map && count_tasks(Slot::reduce) > 0)
    by_tracker_.at(attempt.tracker).finished_maps.push_back(id);
  kill_attempts(attempt.task);
  update_state();
  return true;
}

void JobInProgress::fail_attempt(AttemptId id, FailureReason failure) {
  const Attempt& attempt = attempts_[id];
  if (attempt.state == Attempt::State::ended) {
    if (get_task(attempt.task).successful_attempt == id) invalidate_result(id, failure);
  } else if (attempt.state == Attempt::State::cleaning || attempt.kill_requested) {
    close_attempt(id, attempt.failure);
  } else if (!needs_cleanup(attempt) || failure == FailureReason::never_launched) {
    close_attempt(id, failure);
  } else {
    await_cleanup(id, failure);
  }
}

bool JobInProgress::report_fetch_failure(AttemptId map, int reduce_count) {
  Task& reported = get_task(attempts_[map].task);
  if (reported.successful_attempt != map || !should_fail_map(config_, ++reported.fetch_reports, reduce_count))
    return false;
  invalidate_result(map, FailureReason::output_lost);
  return true;
}

void JobInProgress::handle_tracker_loss(WorkerId tracker, const std::function<bool(AttemptId)>& is_started) {
  const auto found = by_tracker_.find(tracker);
  if (found == by_tracker_.end()) return;
  const TrackerAttempts tracked = found->second;
  // A restarted tracker on the same node may already run attempts of this job.
  const auto is_successor = [&](const auto& other) {
    return other.first != tracker && other.second.node == tracked.node && !other.second.open.empty();
  };
  if (spec_.host_quota && std::ranges::none_of(by_tracker_, is_successor)) release_host(tracked.node);
  bool affected = !tracked.open.empty();
  for (const AttemptId id : tracked.open) {
    const Attempt& attempt = attempts_[id];
    if (attempt.state == Attempt::State::running && needs_cleanup(attempt) && !attempt.kill_requested &&
        is_started(id)) {
      await_cleanup(id, std::nullopt);
    } else {
      close_attempt(id, attempt.failure);
    }
  }
  // A map runs again even if every reducer has copied its output, and the job's cleanup then waits for it.
  if (state_ == State::closing && !failure_ && get_task_set(TaskType::cleanup).running.empty())
    state_ = State::running;
  for (const AttemptId id : tracked.finished_maps) {
    if (get_task(attempts_[id].task).successful_attempt != id ||
        (config_.is_yarn() && get_task_set(TaskType::reduce).is_done()))
      continue;
    affected = true;
    invalidate_result(id, std::nullopt);
  }
  by_tracker_.erase(tracker);
  if (affected && state_ <= State::running && !config_.is_yarn()) add_host_failure(tracked.node);
  update_state();
}

void JobInProgress::drop_open_attempts() {
  cleanup_queue_ = {};
  for (const AttemptId id : attempts_.get_ids()) {
    if (attempts_[id].state != Attempt::State::ended) close_attempt(id, std::nullopt);
  }
}

std::vector<WorkerId> JobInProgress::get_output_trackers() const {
  std::vector<WorkerId> trackers;
  for (const auto& [tracker, tracked] : by_tracker_) {
    if (!tracked.finished_maps.empty()) trackers.push_back(tracker);
  }
  return trackers;
}

void JobInProgress::fail_job(std::string cause) {
  if (!failure_) failure_ = std::move(cause);
  state_ = std::max(state_, State::closing);
  for (const TaskType type : {TaskType::map, TaskType::reduce}) {
    for (const int running : get_task_set(type).running) kill_attempts({type, running});
  }
  update_state();
}

void JobInProgress::release_slot(AttemptId id, Attempt::State state) {
  on_change_();
  Attempt& attempt = attempts_[id];
  if (attempt.holds_slot()) by_tracker_.at(attempt.tracker).open.erase(id);
  hosts_.remove_attempt(id);
  attempt.state = state;
  Task& owner = get_task(attempt.task);
  if (owner.committer != id) return;
  owner.committer.reset();
  for (const AttemptId other : owner.active) {
    if (attempts_[other].state == Attempt::State::commit_pending) observer_.handle_commit_release(other);
  }
}

void JobInProgress::await_cleanup(AttemptId id, std::optional<FailureReason> failure) {
  release_slot(id, Attempt::State::awaits_cleanup);
  attempts_[id].failure = failure;
  if (needs_cleanup(attempts_[id])) cleanup_queue_[attempts_[id].slot].push_back(id);
}

void JobInProgress::deactivate_attempt(AttemptId id) {
  release_slot(id, Attempt::State::ended);
  const TaskId owner = attempts_[id].task;
  std::erase(get_task(owner).active, id);
  if (get_task(owner).active.empty()) get_task_set(owner.type).running.erase(owner.index);
  --get_task_set(owner.type).attempt_count;
}

void JobInProgress::close_attempt(AttemptId id, std::optional<FailureReason> failure) {
  deactivate_attempt(id);
  retry_or_fail_task(id, failure);
}

// Map output is no longer needed once the job's cleanup is due.
void JobInProgress::invalidate_result(AttemptId id, std::optional<FailureReason> failure) {
  if (state_ != State::running) return;
  on_change_();
  const TaskId owner = attempts_[id].task;
  get_task(owner).successful_attempt.reset();
  --get_task_set(owner.type).finished_count;
  observer_.handle_result_loss(owner);
  retry_or_fail_task(id, failure);
}

void JobInProgress::retry_or_fail_task(AttemptId id, std::optional<FailureReason> failure) {
  const Attempt& attempt = attempts_[id];
  Task& owner = get_task(attempt.task);
  observer_.increment_counter(failure ? Counter::failed_attempts : Counter::killed_attempts);
  if (failure) {
    if (failure == FailureReason::bad_record)
      owner.skipping.record_failure(get_skip_rules(attempt.task.type), owner.failure_count);
    ++owner.failure_count;
    if (!config_.is_yarn() && !std::ranges::contains(owner.failed_on, attempt.node))
      owner.failed_on.push_back(attempt.node);
    add_host_failure(attempt.node);
  }
  if (owner.successful_attempt || owner.is_failed) return;
  if (failure &&
      owner.failure_count >= (attempt.slot == Slot::map ? config_.map_attempts : config_.reduce_attempts)) {
    fail_task(attempt.task, *failure);
  } else if (owner.active.empty()) {
    get_task_set(attempt.task.type).queue.add_retry(attempt.task.index, owner.failure_count);
  }
}

void JobInProgress::fail_task(TaskId id, FailureReason failure) {
  TaskSet& task_set = get_task_set(id.type);
  get_task(id).is_failed = true;
  ++task_set.failed_count;
  const int max_percent =
      id.type == TaskType::map ? config_.map_failures_percent : config_.reduce_failures_percent;
  if (is_auxiliary(id.type) ||
      task_set.failed_count * 100L > max_percent * static_cast<long>(task_set.tasks.size())) {
    fail_job(describe_failure(id.type, failure));
    return;
  }
  kill_attempts(id);
  observer_.handle_task_drop(id);
  update_state();
}

void JobInProgress::add_host_failure(NodeId host) {
  if (blacklist_.add_failure(host)) observer_.handle_blacklisting(host);
}

void JobInProgress::kill_attempts(TaskId id) {
  for (const AttemptId other : get_task(id).active) {
    Attempt& attempt = attempts_[other];
    if (!std::exchange(attempt.kill_requested, true) && attempt.holds_slot()) observer_.kill_attempt(other);
  }
}

}  // namespace faultline::mapreduce
