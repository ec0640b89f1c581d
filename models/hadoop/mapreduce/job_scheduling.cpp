// The scheduling methods of JobInProgress.

#include <algorithm>
#include <cmath>

#include "models/hadoop/mapreduce/job_in_progress.hpp"

namespace faultline::mapreduce {

// Multiplies 32-bit floats, as JobInProgress.initTasks does: with doubles, 20 maps would need 2, not 1.
bool JobInProgress::is_past_slow_start() const {
  const TaskSet& maps = get_task_set(TaskType::map);
  const float required =
      std::ceil(static_cast<float>(config_.slow_start) * static_cast<float>(maps.tasks.size()));
  const int completed = maps.finished_count + (config_.version == Version::v0_20 ? 0 : maps.failed_count);
  // On YARN, slow start stays satisfied when finished maps are lost.
  return completed >= static_cast<int>(required) ||
         (config_.is_yarn() && get_task_set(TaskType::reduce).queue.has_started_any());
}

int JobInProgress::count_unfinished_tasks(Slot slot) const {
  if (state_ != State::running || (slot == Slot::reduce && !is_past_slow_start())) return 0;
  return count_tasks(slot) - get_task_set(slot).finished_count;
}

bool JobInProgress::has_request(RequestType request) const {
  if (request == RequestType::job_setup)
    return state_ == State::preparing && !get_task_set(TaskType::setup).queue.empty();
  if (request == RequestType::job_cleanup)
    return state_ == State::closing && !get_task_set(TaskType::cleanup).queue.empty();
  const Slot slot =
      request == RequestType::map || request == RequestType::map_cleanup ? Slot::map : Slot::reduce;
  if (request == to_cleanup_request(slot)) return state_ == State::running && !cleanup_queue_[slot].empty();
  const TaskSet& task_set = get_task_set(slot);
  return (!task_set.queue.empty() || !task_set.stragglers.empty()) && count_unfinished_tasks(slot) > 0;
}

bool JobInProgress::needs_slot(Slot slot) const {
  return std::ranges::any_of(get_request_types(slot),
                             [this](RequestType request) { return has_request(request); });
}

bool JobInProgress::accept_offer(const SlotOffer& offer) {
  blacklist_.set_cluster_size(offer.tracker_count);
  if (!blacklist_.is_allowed(offer.node)) return false;
  if (hosts_.is_allowed(offer.node)) return true;
  // On YARN the hosts are a fixed pool, as with a node label, and a job can blacklist all of them.
  for (const NodeId host : blacklist_.get_hosts()) {
    if (!blacklist_.is_allowed(host) && !config_.is_yarn()) release_host(host);
  }
  return hosts_.is_allowed(offer.node);
}

TaskQueue::Filter JobInProgress::make_host_filter(const SlotOffer& offer, TaskType type) const {
  return [&tasks = get_task_set(type).tasks, node = offer.node,
          host_count = std::min(offer.host_count, spec_.max_hosts.value_or(offer.host_count))](int task) {
    const std::vector<NodeId>& failed_on = tasks[task].failed_on;
    return std::cmp_greater_equal(failed_on.size(), host_count) || !std::ranges::contains(failed_on, node);
  };
}

std::optional<AttemptId> JobInProgress::obtain_auxiliary_task(const SlotOffer& offer, Slot slot,
                                                              TaskType type) {
  if (!accept_offer(offer) || !get_task_set(type).queue.take_any_task(make_host_filter(offer, type)))
    return std::nullopt;
  return launch_attempt({type, 0}, offer, slot);
}

std::optional<AttemptId> JobInProgress::obtain_job_cleanup(const SlotOffer& offer, Slot slot) {
  return state_ == State::closing ? obtain_auxiliary_task(offer, slot, TaskType::cleanup) : std::nullopt;
}

std::optional<AttemptId> JobInProgress::obtain_job_setup(const SlotOffer& offer, Slot slot) {
  return state_ == State::preparing ? obtain_auxiliary_task(offer, slot, TaskType::setup) : std::nullopt;
}

std::optional<AttemptId> JobInProgress::obtain_task_cleanup(const SlotOffer& offer, Slot slot) {
  if (!has_request(to_cleanup_request(slot)) || !accept_offer(offer)) return std::nullopt;
  const AttemptId id = cleanup_queue_[slot].front();
  cleanup_queue_[slot].pop_front();
  attempts_[id].state = Attempt::State::cleaning;
  occupy_slot(id, offer);
  return id;
}

std::optional<AttemptId> JobInProgress::obtain_local_map(const SlotOffer& offer) {
  TaskQueue& queue = get_task_set(TaskType::map).queue;
  if (state_ != State::running || queue.empty() || !accept_offer(offer)) return std::nullopt;
  const std::optional<int> map = queue.take_local_task(offer.node, cluster_.get_rack(offer.node),
                                                       make_host_filter(offer, TaskType::map));
  return map.transform([&](int index) { return launch_attempt({TaskType::map, index}, offer, Slot::map); });
}

std::optional<AttemptId> JobInProgress::obtain_task(const SlotOffer& offer, Slot slot) {
  if (count_unfinished_tasks(slot) == 0 || !needs_slot(slot) || !accept_offer(offer)) return std::nullopt;
  if (slot == Slot::reduce && !hosts_.is_reduce_allowed(offer.node)) return std::nullopt;
  const TaskType type = to_task_type(slot);
  std::optional<int> selected = get_task_set(type).queue.take_any_task(make_host_filter(offer, type));
  if (!selected) {
    selected = take_straggler(offer, slot);
    if (!selected) return std::nullopt;
    observer_.increment_counter(Counter::speculative_attempts);
  }
  return launch_attempt({type, *selected}, offer, slot);
}

bool JobInProgress::can_speculate(Slot slot) const {
  const TaskSet& task_set = get_task_set(slot);
  return (slot == Slot::map ? config_.map_speculation : config_.reduce_speculation) &&
         state_ == State::running && task_set.queue.has_started_all() && !task_set.running.empty();
}

bool JobInProgress::can_speculate_task(TaskId id) const {
  const Task& candidate = get_task(id);
  return candidate.active.size() == 1 && !candidate.successful_attempt && !candidate.is_failed &&
         !candidate.committer && !SkipRanges::is_skipping(get_skip_rules(id.type), candidate.failure_count);
}

void JobInProgress::add_straggler(TaskId id) {
  on_change_();
  get_task_set(id.type).stragglers.push_back(id.index);
}

void JobInProgress::find_stragglers(Seconds age, const std::function<Fraction(AttemptId)>& progress) {
  constexpr Fraction speculation_gap = 0.2;
  on_change_();
  for (const Slot slot : slot_types) {
    TaskSet& task_set = get_task_set(to_task_type(slot));
    task_set.stragglers.clear();
    if (age < speculation_lag || !can_speculate(slot)) continue;

    std::vector<std::pair<int, Fraction>> candidates;
    double sum = task_set.finished_count + task_set.failed_count;
    for (const int running : task_set.running) {
      const TaskId id{to_task_type(slot), running};
      if (get_task(id).successful_attempt || get_task(id).is_failed) continue;
      Fraction max_progress = 0;
      for (const AttemptId attempt : get_task(id).active)
        max_progress = std::max(max_progress, progress(attempt));
      sum += max_progress;
      if (can_speculate_task(id)) candidates.emplace_back(running, max_progress);
    }
    const Fraction mean = sum / static_cast<double>(task_set.tasks.size());
    for (const auto& [running, task_progress] : candidates) {
      if (mean - task_progress >= speculation_gap) task_set.stragglers.push_back(running);
    }
  }
}

std::optional<int> JobInProgress::take_straggler(const SlotOffer& offer, Slot slot) {
  const TaskType type = to_task_type(slot);
  on_change_();
  std::deque<int>& stragglers = get_task_set(type).stragglers;
  constexpr int excluded = 3;
  const auto get_distance = [&](int straggler) {
    const Task& original = get_task({type, straggler});
    if (attempts_[original.active.front()].tracker == offer.tracker ||
        std::ranges::contains(original.failed_on, offer.node))
      return excluded;
    int nearest = 2;
    for (const NodeId node : spec_[{type, straggler}].locations) {
      if (cluster_.get_rack(node) == cluster_.get_rack(offer.node))
        nearest = std::min(nearest, node == offer.node ? 0 : 1);
    }
    return nearest;
  };
  std::optional<int> selected;
  int min_distance = excluded;
  for (const int straggler : stragglers) {
    if (!can_speculate_task({type, straggler}) || get_distance(straggler) >= min_distance) continue;
    selected = straggler;
    min_distance = get_distance(straggler);
    if (min_distance == 0 || type == TaskType::reduce) break;
  }
  if (selected) stragglers.erase(std::ranges::find(stragglers, *selected));
  while (!stragglers.empty() && !can_speculate_task({type, stragglers.front()})) stragglers.pop_front();
  return selected;
}

AttemptId JobInProgress::launch_attempt(TaskId id, const SlotOffer& offer, Slot slot) {
  Task& launched = get_task(id);
  const AttemptId attempt = attempts_.add({id, offer.tracker, offer.node, slot, launched.launch_count++,
                                           launched.skipping.can_skip_bad_record(get_skip_rules(id.type))});
  launched.active.push_back(attempt);
  get_task_set(id.type).running.insert(id.index);
  ++get_task_set(id.type).attempt_count;
  occupy_slot(attempt, offer);
  return attempt;
}

void JobInProgress::occupy_slot(AttemptId id, const SlotOffer& offer) {
  on_change_();
  attempts_[id].tracker = offer.tracker;
  by_tracker_.try_emplace(offer.tracker, TrackerAttempts{offer.node}).first->second.open.insert(id);
  if (!is_auxiliary(attempts_[id].task.type)) hosts_.add_attempt(id, attempts_[id].slot, offer.node);
}

}  // namespace faultline::mapreduce
