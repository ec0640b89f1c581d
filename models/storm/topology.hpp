#pragma once

#include <cstdint>
#include <vector>

#include "models/storm/config.hpp"
#include "models/storm/processing_totals.hpp"
#include "sim/world/world.hpp"

namespace faultline::storm {

/// The unit that Nimbus assigns: an acker, or the same-index tasks of stages chained by forward edges.
enum class ExecutorId : std::int32_t {};
/// A task of any stage. Producers precede their consumers.
enum class TaskId : std::int32_t {};

/// The outcome for a tuple that is sent to an executor.
enum class DeliveryState : std::uint8_t {
  dropped,   ///< the sender has no connection
  buffered,  ///< the connection is open, but nothing is delivered
  processed,
};

/// An executor's location and state.
struct ExecutorStatus {
  DeliveryState delivery = DeliveryState::dropped;
  NodeId node{};
  int worker_id = 0;   ///< unique per assignment
  int process_id = 0;  ///< unique per launch; zero while there is no process

  bool operator==(const ExecutorStatus&) const = default;
};

using ExecutorStatuses = IdVector<ExecutorId, ExecutorStatus>;

/// A stream's stages as spouts and bolts, and their tuple trees.
class Topology {
 public:
  struct Component {
    const Stage* stage;
    std::size_t first_task;
    Records input_records;  ///< over the whole stream
    double selectivity = 0;
    Bytes read_size{};   ///< per record from the source
    Bytes input_size{};  ///< per record from another stage
    Bytes emitted_size{};
    ProcessingTotals per_record{};  ///< the cost of one input record
    std::vector<std::pair<StageId, Exchange>> consumers{};
    int depth = 0;      ///< the maximum number of bolts on a path through this component
    Seconds latency{};  ///< the compute time on that path

    bool is_buffered_sink() const { return consumers.empty() && stage->sink == Sink::buffered; }
    TaskId get_task(int task_index) const { return static_cast<TaskId>(first_task + task_index); }
  };
  struct Task {
    StageId stage;
    int task_index;
    ExecutorId executor;
    Fraction share;
  };

  Topology(const World& world, const Config& config);

  const IdVector<StageId, Component>& get_components() const { return components_; }
  const IdVector<TaskId, Task>& get_tasks() const { return tasks_; }
  const IdVector<ExecutorId, std::vector<TaskId>>& get_executors() const { return executors_; }
  const std::vector<TaskId>& get_spouts() const { return spouts_; }
  const std::vector<ExecutorId>& get_ackers() const { return ackers_; }
  const Component& get_component(TaskId task) const { return components_[tasks_[task].stage]; }
  /// The requested number of workers.
  int get_worker_count() const { return worker_count_; }
  /// Whether any tuple is sent between workers.
  bool is_wide() const { return wide_; }
  Records get_records(TaskId spout) const { return get_component(spout).input_records * tasks_[spout].share; }
  /// The time from a tuple's emission to its acknowledgement, with empty queues.
  Seconds get_complete_latency() const { return complete_latency_; }

  /// One estimate per spout, assuming that all ackers are available.
  std::vector<DeliveryEstimate> estimate_delivery(const IdVector<TaskId, bool>& unavailable) const;

 private:
  void add_component(const Job& job, StageId id);
  void add_tasks(const World& world, const Job& job);

  IdVector<StageId, Component> components_;
  IdVector<TaskId, Task> tasks_;
  IdVector<ExecutorId, std::vector<TaskId>> executors_;
  std::vector<TaskId> spouts_;
  std::vector<ExecutorId> ackers_;
  int worker_count_;
  bool wide_ = false;
  Seconds complete_latency_;
};

}  // namespace faultline::storm
