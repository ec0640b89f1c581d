#include "models/spark/task_set_manager.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace faultline::spark {

TaskSetManager::TaskSetManager(const Config& config, PendingTasks pending, int stage_tasks,
                               std::span<const int> tasks)
    : config_(config),
      pending_(std::move(pending)),
      exclusions_(config),
      speculator_(config, static_cast<int>(tasks.size())),
      tasks_(stage_tasks),
      task_count_(static_cast<int>(tasks.size())) {
  for (const int task : std::views::reverse(tasks)) {
    tasks_[task].is_required = true;
    pending_.push(task);
  }
}

std::optional<TaskSetManager::Selection> TaskSetManager::select_task(ExecutorLocation location,
                                                                     Locality limit) {
  if (exclusions_.is_excluded(location)) return std::nullopt;
  const auto is_allowed = [&](int task) { return !exclusions_.is_excluded(task, location); };
  if (const std::optional<int> task = pending_.take_task(location.node, limit, is_allowed))
    return Selection{*task, false};
  const auto candidate = std::ranges::find_if(speculatable_, [&](int task) {
    return is_allowed(task) && !std::ranges::contains(tasks_[task].tried_nodes, location.node);
  });
  if (candidate == speculatable_.end()) return std::nullopt;
  return Selection{speculatable_.extract(candidate).value(), true};
}

void TaskSetManager::record_launch(AttemptId attempt, int task, NodeId node, Seconds now) {
  Task& state = tasks_[task];
  state.attempts.emplace_back(attempt, now);
  if (!config_.speculation) return;
  state.tried_nodes.push_back(node);
  if (state.attempts.size() == 1) add_candidate(state.attempts.front(), task);
}

void TaskSetManager::record_end(AttemptId attempt, int task) {
  Task& state = tasks_[task];
  std::erase_if(state.attempts, [&](const Attempt& other) { return other.id == attempt; });
  candidates_.remove_attempt(attempt);
  speculatable_.erase(task);
  if (state.finished) return;
  if (state.attempts.empty()) {
    pending_.push(task);
  } else {
    add_candidate(state.attempts.front(), task);
  }
}

std::vector<AttemptId> TaskSetManager::record_success(AttemptId attempt, int task, Seconds now,
                                                      Fraction input_share) {
  std::vector<AttemptId> others;
  for (const Attempt& other : tasks_[task].attempts) {
    if (other.id == attempt) {
      speculator_.record_success(now - other.launch_time, input_share);
      candidates_.set_min_efficient_rate(speculator_.get_min_efficient_rate());
    } else {
      others.push_back(other.id);
    }
  }
  mark_finished(task);
  return others;
}

void TaskSetManager::mark_finished(int task) {
  Task& state = tasks_[task];
  if (!state.is_required || std::exchange(state.finished, true)) return;
  --unfinished_count_;
  pending_.erase(task);
  speculatable_.erase(task);
  for (const Attempt& attempt : state.attempts) candidates_.remove_attempt(attempt.id);
}

void TaskSetManager::requeue_task(int task) {
  if (!std::exchange(tasks_[task].finished, false)) return;
  ++unfinished_count_;
  if (tasks_[task].attempts.empty()) pending_.push(task);
}

void TaskSetManager::record_heartbeat(AttemptId attempt, int task, Seconds now, Fraction read_share) {
  Attempt& state = *std::ranges::find(tasks_[task].attempts, attempt, &Attempt::id);
  if (read_share > 0 && now > state.launch_time)
    state.read_rate = read_share / (now - state.launch_time).value();
  if (candidates_.remove_attempt(attempt)) add_candidate(state, task);
}

void TaskSetManager::add_candidate(const Attempt& attempt, int task) {
  candidates_.add_attempt(attempt.id, {task, attempt.launch_time, attempt.read_rate});
}

std::optional<SpeculationCandidates::Deadline> TaskSetManager::find_first_deadline() const {
  return candidates_.find_first_deadline(speculator_.get_threshold(task_count_ - unfinished_count_),
                                         config_.long_run_factor);
}

Seconds TaskSetManager::get_speculation_time() const {
  const auto deadline = find_first_deadline();
  return deadline && !zombie_ ? deadline->time : Seconds::make_unlimited();
}

void TaskSetManager::mark_speculatable(Seconds now) {
  for (auto deadline = find_first_deadline(); deadline && deadline->time <= now;
       deadline = find_first_deadline()) {
    speculatable_.insert(deadline->task);
    candidates_.remove_attempt(deadline->attempt);
  }
}

}  // namespace faultline::spark
