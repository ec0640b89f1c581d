#include "models/spark/pending_tasks.hpp"

#include <algorithm>
#include <utility>

namespace faultline::spark {

PendingTasks::PendingTasks(const Cluster& cluster, int stage_tasks, Preferences preferences, Seconds wait,
                           Seconds now)
    : cluster_(cluster),
      preferences_(std::move(preferences)),
      locality_wait_(wait),
      is_pending_(stage_tasks),
      level_start_(now) {}

void PendingTasks::push(int task) {
  if (is_pending_[task]) return;
  is_pending_[task] = true;
  ++size_;
  all_.push_back(task);
  if (preferences_.empty()) return;
  for (const NodeId node : preferences_[task]) {
    by_node_[node].push_back(task);
    if (cluster_.racks > 1) by_rack_[cluster_.get_rack(node)].push_back(task);
  }
}

void PendingTasks::erase(int task) {
  size_ -= is_pending_[task] ? 1 : 0;
  is_pending_[task] = false;
}

std::optional<int> PendingTasks::peek_task() {
  while (!all_.empty() && !is_pending_[all_.back()]) all_.pop_back();
  return all_.empty() ? std::nullopt : std::optional{all_.back()};
}

std::optional<int> PendingTasks::pop_task(Stack& stack, Locality level, const Filter& filter) {
  for (std::size_t position = stack.size(); position-- > 0;) {
    const int task = stack[position];
    if (is_pending_[task] && !filter(task)) continue;
    stack.erase(stack.begin() + static_cast<std::ptrdiff_t>(position));
    if (!is_pending_[task]) continue;
    erase(task);
    best_launched_ = std::min(level, best_launched_.value_or(level));
    return task;
  }
  return std::nullopt;
}

std::optional<int> PendingTasks::take_task(NodeId node, Locality limit, const Filter& filter) {
  const auto take_local_task = [&](auto& stacks, auto location, Locality level) {
    const auto found = stacks.find(location);
    return level > limit || found == stacks.end() ? std::nullopt : pop_task(found->second, level, filter);
  };
  std::optional<int> task = take_local_task(by_node_, node, Locality::node);
  if (!task) task = take_local_task(by_rack_, cluster_.get_rack(node), Locality::rack);
  if (!task && limit == Locality::any) task = pop_task(all_, Locality::any, filter);
  return task;
}

Locality PendingTasks::get_allowed_locality(Seconds now) {
  while (get_next_level_time() <= now) {
    level_start_ += locality_wait_;
    level_ = level_ == Locality::node && cluster_.racks > 1 ? Locality::rack : Locality::any;
  }
  return level_;
}

void PendingTasks::end_round(bool rejected, Seconds now) {
  const std::optional<Locality> launched = std::exchange(best_launched_, std::nullopt);
  rejected_ = rejected || (rejected_ && level_ != Locality::any);
  if (rejected_ || !launched) return;
  level_ = *launched;
  level_start_ = now;
}

}  // namespace faultline::spark
