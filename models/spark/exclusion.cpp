#include "models/spark/exclusion.hpp"

namespace faultline::spark {
namespace {

/// Null if `key` is not in `map`.
template <class Map>
const Map::mapped_type* find_value(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

bool StageExclusions::record_failure(int task, ExecutorLocation location, Seconds now) {
  std::map<int, Failures>& failed = history_[location];
  failed[task] = {failed[task].count + 1, now};
  if (!config_.has_stage_exclusion()) return false;
  ++failures_on_node_[{task, location.node}];
  if (std::cmp_less(failed.size(), config_.stage_failed_tasks_per_executor) ||
      !executors_.insert(location.executor).second)
    return false;
  if (++excluded_on_node_[location.node] >= config_.stage_failed_executors_per_node)
    nodes_.insert(location.node);
  return true;
}

bool StageExclusions::is_excluded(int task, ExecutorLocation location) const {
  const int* on_node = find_value(failures_on_node_, {task, location.node});
  if (!on_node) return false;
  const auto* failed = find_value(history_, location);
  const Failures* on_executor = failed ? find_value(*failed, task) : nullptr;
  return *on_node >= config_.task_attempts_per_node ||
         (on_executor != nullptr && on_executor->count >= config_.task_attempts_per_executor);
}

std::vector<ExecutorLocation> HealthTracker::record_success(const StageExclusions::History& history,
                                                            Seconds now) {
  const Seconds timeout = config_.exclusion_timeout;
  std::vector<ExecutorLocation> excluded;
  if (!config_.has_application_exclusion()) return excluded;
  for (const auto& [location, tasks] : history) {
    std::vector<Seconds>& times = failures_[location.executor];
    for (const auto& [task, failures] : tasks) times.push_back(failures.last_time);
    std::erase_if(times, [&](Seconds time) { return time + timeout <= now; });
    if (std::cmp_less(times.size(), config_.application_failed_tasks_per_executor) ||
        is_excluded(location, now))
      continue;
    times.clear();
    excluded.push_back(location);
    std::map<ExecutorId, Seconds>& on_node = executors_until_[location.node];
    on_node[location.executor] = now + timeout;
    std::erase_if(on_node, [&](const auto& entry) { return entry.second <= now; });
    if (std::cmp_greater_equal(on_node.size(), config_.application_failed_executors_per_node))
      nodes_until_[location.node] = now + timeout;
  }
  return excluded;
}

bool HealthTracker::record_fetch_failure(ExecutorLocation source, Seconds now) {
  if (!config_.has_application_exclusion() || !config_.exclude_on_fetch_failure || is_excluded(source, now))
    return false;
  (config_.shuffle_service ? nodes_until_[source.node] : executors_until_[source.node][source.executor]) =
      now + config_.exclusion_timeout;
  return true;
}

bool HealthTracker::is_excluded(ExecutorLocation location, Seconds now) const {
  const Seconds* node = find_value(nodes_until_, location.node);
  const auto* on_node = find_value(executors_until_, location.node);
  const Seconds* executor = on_node ? find_value(*on_node, location.executor) : nullptr;
  return (node != nullptr && *node > now) || (executor != nullptr && *executor > now);
}

}  // namespace faultline::spark
