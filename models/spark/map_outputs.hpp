#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <unordered_map>
#include <vector>

#include "models/shuffle/shuffle.hpp"
#include "models/spark/executors.hpp"
#include "models/task/task_graph.hpp"

namespace faultline::spark {

using task::FragmentId;

/// The maximum number of sources from which one task fetches concurrently.
inline constexpr int requests_in_flight = 5;

inline ShuffleOptions make_shuffle_options(const Executors& executors) {
  return {.server = executors.get_server_role(), .spills = false};
}

/// The location of one task's output.
struct MapStatus {
  std::optional<ExecutorId> holder{};  ///< unset: unaffected by executor loss
  HostGeneration generation{};
  std::shared_ptr<const File> file{};  ///< in the fallback storage, or a part of the result
};

/// A snapshot of a stage's output locations. Executors fetch by their cached snapshot, even if stale.
struct Locations {
  Locations(World& world, JobId job, ShuffleOptions options, int sources)
      : shuffle(world, job, sources, requests_in_flight, options) {}

  /// One producer for each executor that stores output.
  Shuffle shuffle;
  IdVector<OutputId, ExecutorId> holders;
  std::vector<std::optional<OutputId>> by_task;
  std::vector<std::shared_ptr<const File>> files;
  Fraction share_in_files = 0;

  /// The output of executors that the driver has removed.
  const std::vector<OutputId>& get_orphans(const Executors& executors);

 private:
  friend class MapOutputs;
  std::unordered_multimap<ExecutorId, OutputId> by_holder_;
  std::size_t removal_cursor_ = 0;
  std::vector<OutputId> orphans_;
};

/// The driver's record of one stage's finished tasks.
class MapOutputs {
 public:
  MapOutputs(const task::TaskGraph& graph, FragmentId stage, Executors& executors)
      : graph_(graph), stage_(stage), executors_(executors), statuses_(graph[stage].task_count) {}

  const std::optional<MapStatus>& operator[](int task) const { return statuses_[task]; }
  Bytes get_size(int task) const { return graph_.get_output_size(stage_, task); }
  JobId get_job() const { return graph_.get_dataflow().get_id(); }
  bool is_complete() const { return missing_count_ == 0; }
  bool is_empty() const { return std::cmp_equal(missing_count_, statuses_.size()); }
  int count_missing_outputs() const { return missing_count_; }
  std::vector<int> find_missing_partitions() const;
  std::vector<int> find_tasks_on(ExecutorId executor) const;
  /// The nodes of the executors that store at least `share` of the output.
  std::vector<NodeId> find_nodes_with(Fraction share) const;

  void set_status(int task, std::optional<MapStatus> status);
  void clear();
  /// The executor's snapshot, cached until it receives a newer epoch. Null if it must query the driver and
  /// some output is missing.
  std::shared_ptr<Locations> get_locations(ExecutorId executor);

 private:
  struct CacheEntry {
    Epoch epoch;
    std::shared_ptr<Locations> locations;
  };

  auto get_tasks() const { return std::views::iota(0, graph_[stage_].task_count); }
  std::shared_ptr<Locations> build_locations() const;

  const task::TaskGraph& graph_;
  FragmentId stage_;
  Executors& executors_;
  std::vector<std::optional<MapStatus>> statuses_;
  int missing_count_ = graph_[stage_].task_count;
  std::unordered_map<ExecutorId, std::vector<int>> by_holder_;  ///< may contain stale entries
  std::shared_ptr<Locations> latest_;
  std::unordered_map<ExecutorId, CacheEntry> cache_;
};

enum class ShuffleId : std::int32_t {};

/// The output of all running jobs (MapOutputTracker).
class OutputTracker {
 public:
  explicit OutputTracker(Executors& executors) : executors_(executors) {}

  ShuffleId add(const task::TaskGraph& graph, FragmentId stage);
  void remove(ShuffleId shuffle) { shuffles_.erase(shuffle); }
  std::map<ShuffleId, MapOutputs>& get_shuffles() { return shuffles_; }
  MapOutputs& operator[](ShuffleId shuffle) { return shuffles_.at(shuffle); }

  Epoch get_epoch() const { return epoch_; }
  void increment_epoch() { epoch_ = static_cast<Epoch>(to_index(epoch_) + 1); }
  /// Whether the output of `executor` was dropped after the tasks of `epoch` were launched.
  bool is_dropped_since(ExecutorId executor, Epoch epoch) const;
  /// Unregisters all output on `executor`, or on its host, after a task or driver report at `epoch`.
  void drop_outputs(ExecutorId executor, bool whole_host, Epoch epoch);

 private:
  Executors& executors_;
  std::map<ShuffleId, MapOutputs> shuffles_;
  int shuffle_count_ = 0;
  Epoch epoch_{};
  std::unordered_map<ExecutorId, Epoch> dropped_;
};

/// The state shared by all components of one application.
struct Application {
  World& world;
  const Config& config;
  Executors& executors;
  OutputTracker& outputs;
};

}  // namespace faultline::spark
