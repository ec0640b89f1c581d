#include "models/hadoop/mapreduce/task_queue.hpp"

#include <algorithm>

namespace faultline::mapreduce {

void TaskQueue::index_locations(std::span<const TaskSpec> tasks, const Cluster& cluster) {
  for (std::size_t task = tasks.size(); task-- > 0;) {
    for (const NodeId node : tasks[task].locations) {
      by_node_[node].push_back(static_cast<int>(task));
      by_rack_[cluster.get_rack(node)].push_back(static_cast<int>(task));
    }
  }
}

int TaskQueue::mark_started(std::size_t task) {
  started_[task] = true;
  --unstarted_count_;
  return static_cast<int>(task);
}

std::optional<int> TaskQueue::take_retry(const Filter& filter) {
  const auto found = std::ranges::find_if(retries_, [&](auto retry) { return filter(retry.second); });
  if (found == retries_.end()) return std::nullopt;
  return retries_.extract(found).value().second;
}

template <class Location>
std::optional<int> TaskQueue::pop_task(std::unordered_map<Location, Stack>& stacks, Location location) {
  const auto found = stacks.find(location);
  if (found == stacks.end()) return std::nullopt;
  for (Stack& stack = found->second; !stack.empty(); stack.pop_back()) {
    if (const auto task = static_cast<std::size_t>(stack.back()); !started_[task]) return mark_started(task);
  }
  return std::nullopt;
}

std::optional<int> TaskQueue::take_local_task(NodeId node, RackId rack, const Filter& filter) {
  const std::optional<int> task = take_retry(filter).or_else([&] { return pop_task(by_node_, node); });
  return task ? task : pop_task(by_rack_, rack);
}

std::optional<int> TaskQueue::take_any_task(const Filter& filter) {
  if (const std::optional<int> task = take_retry(filter); task || unstarted_count_ == 0) return task;
  while (started_[first_unstarted_]) ++first_unstarted_;
  return mark_started(first_unstarted_);
}

}  // namespace faultline::mapreduce
