#include "models/spark/map_outputs.hpp"

#include <utility>

namespace faultline::spark {

const std::vector<OutputId>& Locations::get_orphans(const Executors& executors) {
  for (; removal_cursor_ < executors.get_removed().size(); ++removal_cursor_) {
    const auto [first, last] = by_holder_.equal_range(executors.get_removed()[removal_cursor_]);
    for (auto entry = first; entry != last; ++entry) orphans_.push_back(entry->second);
  }
  return orphans_;
}

std::vector<int> MapOutputs::find_missing_partitions() const {
  return {std::from_range, get_tasks() | std::views::filter([this](int task) { return !statuses_[task]; })};
}

std::vector<int> MapOutputs::find_tasks_on(ExecutorId executor) const {
  const auto found = by_holder_.find(executor);
  if (found == by_holder_.end()) return {};
  std::vector<int> tasks = found->second;
  std::erase_if(tasks, [&](int task) { return !statuses_[task] || statuses_[task]->holder != executor; });
  return tasks;
}

std::vector<NodeId> MapOutputs::find_nodes_with(Fraction share) const {
  std::map<ExecutorId, Fraction> stored;
  for (const int task : get_tasks()) {
    if (statuses_[task] && statuses_[task]->holder)
      stored[*statuses_[task]->holder] += graph_.get_share(stage_, task);
  }
  std::vector<NodeId> nodes;
  for (const auto& [executor, executor_share] : stored) {
    if (executor_share >= share - 1e-9) nodes.push_back(executors_[executor].node);
  }
  return nodes;
}

void MapOutputs::set_status(int task, std::optional<MapStatus> status) {
  missing_count_ += (statuses_[task] ? 1 : 0) - (status ? 1 : 0);
  if (status && status->holder) by_holder_[*status->holder].push_back(task);
  statuses_[task] = std::move(status);
  latest_.reset();
}

void MapOutputs::clear() {
  for (const int task : get_tasks()) set_status(task, std::nullopt);
  by_holder_.clear();
}

std::shared_ptr<Locations> MapOutputs::build_locations() const {
  using Source = std::pair<ExecutorId, HostGeneration>;
  std::map<Source, std::vector<int>> sources;
  std::vector<int> in_files;
  for (const int task : get_tasks()) {
    const MapStatus& status = statuses_[task].value();
    (status.holder ? sources[{*status.holder, status.generation}] : in_files).push_back(task);
  }
  auto locations =
      std::make_shared<Locations>(graph_.get_dataflow().get_world(), get_job(),
                                  make_shuffle_options(executors_), static_cast<int>(sources.size()));
  locations->by_task.resize(statuses_.size());
  for (const auto& [source, tasks] : sources) {
    const auto& [holder, generation] = source;
    const OutputId output = locations->holders.add(holder);
    Bytes stored;
    for (const int task : tasks) {
      stored += get_size(task);
      locations->by_task[task] = output;
    }
    locations->shuffle.publish_output(static_cast<int>(output), executors_[holder].node, stored, generation);
    locations->by_holder_.emplace(holder, output);
  }
  for (const int task : in_files) {
    locations->files.push_back(statuses_[task].value().file);
    locations->share_in_files += graph_.get_share(stage_, task);
  }
  return locations;
}

std::shared_ptr<Locations> MapOutputs::get_locations(ExecutorId executor) {
  CacheEntry& cached = cache_[executor];
  if (cached.locations && cached.epoch == executors_[executor].epoch) return cached.locations;
  if (!latest_ && is_complete()) latest_ = build_locations();
  cached = {executors_[executor].epoch, latest_};
  return latest_;
}

ShuffleId OutputTracker::add(const task::TaskGraph& graph, FragmentId stage) {
  return shuffles_.try_emplace(ShuffleId{shuffle_count_++}, graph, stage, executors_).first->first;
}

bool OutputTracker::is_dropped_since(ExecutorId executor, Epoch epoch) const {
  const auto found = dropped_.find(executor);
  return found != dropped_.end() && found->second >= epoch;
}

void OutputTracker::drop_outputs(ExecutorId executor, bool whole_host, Epoch epoch) {
  for (const ExecutorId affected :
       whole_host ? executors_.get_on_node(executors_[executor].node) : std::vector{executor}) {
    if (is_dropped_since(affected, epoch)) continue;
    dropped_[affected] = epoch;
    for (auto& [id, outputs] : shuffles_) {
      for (const int task : outputs.find_tasks_on(affected)) outputs.set_status(task, std::nullopt);
    }
  }
  increment_epoch();
}

}  // namespace faultline::spark
