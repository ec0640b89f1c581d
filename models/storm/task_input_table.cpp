#include "models/storm/task_input_table.hpp"

#include <map>
#include <ranges>
#include <set>
#include <utility>

namespace faultline::storm {

Fraction TaskInputTable::get_acker_share() const {
  if (!config_.is_tracking()) return 1;
  const auto is_available = [this](ExecutorId acker) {
    return executors_[acker].delivery == DeliveryState::processed;
  };
  return static_cast<double>(std::ranges::count_if(topology_.get_ackers(), is_available)) /
         static_cast<double>(topology_.get_ackers().size());
}

bool TaskInputTable::are_all_available() const {
  return !std::ranges::contains(unavailable_, true) &&
         std::ranges::all_of(topology_.get_spouts(), [this](TaskId spout) { return can_read(spout); });
}

bool TaskInputTable::is_buffering() const {
  return is_sink_blocked() || std::ranges::any_of(executors_, [](const ExecutorStatus& status) {
           return status.delivery == DeliveryState::buffered && status.process_id != 0;
         });
}

TaskInputTable::Change TaskInputTable::update_executors(const ExecutorStatuses& executors) {
  const ExecutorStatuses previous = std::exchange(executors_, executors);
  Change change{.any = executors != previous};
  for (const ExecutorId executor : executors.get_ids()) {
    const ExecutorStatus& status = executors[executor];
    const ExecutorStatus& before = previous[executor];
    const bool is_processing = status.delivery == DeliveryState::processed;
    const bool same_process = is_processing && status.process_id == before.process_id;
    bool released = before.delivery == DeliveryState::buffered && status.delivery != DeliveryState::buffered;
    if (released || status.worker_id != before.worker_id) buffers_.erase(before.worker_id);
    for (const TaskId task : topology_.get_executors()[executor]) {
      const bool blocked = is_processing && topology_.get_component(task).consumers.empty() &&
                           !can_reach(task, world_.cluster().get_sink());
      if (blocked_[task] && !blocked) {
        released = true;
        buffers_.erase(sink_buffer_id);
      }
      change.any |= blocked_[task] != blocked;
      blocked_[task] = blocked;
      unavailable_[task] = blocked || !is_processing;
    }
    change.resumed |= released && same_process;
  }
  // Buffers are in the senders' memory.
  const auto has_process = [](const ExecutorStatus& status) { return status.process_id != 0; };
  if (std::ranges::none_of(executors, has_process)) buffers_.clear();
  return change;
}

Fraction TaskInputTable::get_level(const Buffer& buffer) const {
  constexpr Seconds tolerance = 1e-7_s;  // buffers that fill at the same rate are full together
  if (world_.now() >= buffer.full_at - tolerance) return 1;
  return buffer.level + buffer.fill_rate * (world_.now() - last_update_).value();
}

// A worker has one transfer thread for all peers, so one full connection blocks it, and then all workers.
bool TaskInputTable::is_buffer_full() const {
  return std::ranges::any_of(buffers_ | std::views::values,
                             [](const Buffer& buffer) { return buffer.level >= 1; });
}

Fraction TaskInputTable::get_buffered_share(int worker_id) const {
  const auto entry = buffers_.find(worker_id);
  return entry == buffers_.end() ? 0 : get_level(entry->second);
}

Seconds TaskInputTable::set_rates(InputRates rates) {
  rates_ = std::move(rates);
  std::set<int> senders;
  for (const ExecutorStatus& status : executors_) {
    if (status.delivery == DeliveryState::processed) senders.insert(status.process_id);
  }
  for (Buffer& buffer : buffers_ | std::views::values) buffer = {.level = buffer.level};
  for (const TaskId task : unavailable_.get_ids()) {
    if (!unavailable_[task] || rates_[task] <= 0) continue;
    const Topology::Component& component = topology_.get_component(task);
    if (blocked_[task]) {
      double& fill_rate = buffers_[sink_buffer_id].fill_rate;
      fill_rate = std::max(fill_rate, rates_[task] / config_.get_queue_size() / component.depth);
    } else if (get_status(task).delivery == DeliveryState::buffered) {
      buffers_[get_status(task).worker_id].fill_rate +=
          component.input_size * rates_[task] / config_.high_watermark / static_cast<double>(senders.size());
    }
  }
  Seconds next = Seconds::make_unlimited();
  for (Buffer& buffer : buffers_ | std::views::values) {
    if (buffer.fill_rate > 0) buffer.full_at = world_.now() + Seconds{(1 - buffer.level) / buffer.fill_rate};
    next = std::min(next, buffer.full_at);
  }
  return next;
}

void TaskInputTable::advance_time() {
  for (Buffer& buffer : buffers_ | std::views::values) buffer.level = get_level(buffer);
  const double seconds = (world_.now() - std::exchange(last_update_, world_.now())).value();
  for (const TaskId task : unavailable_.get_ids())
    missed_[task] += unavailable_[task] ? rates_[task] * seconds : 0;
}

}  // namespace faultline::storm
