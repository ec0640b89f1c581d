#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/runtime/attempt_failure_monitor.hpp"
#include "models/task/phased_operation.hpp"
#include "models/task/task_graph.hpp"

namespace faultline::task {

/// Consecutive workload tasks that an engine runs as one task.
struct TaskRange {
  FragmentId fragment;
  int first;
  int count = 1;
  int threads = 1;  ///< maximum number that compute concurrently
};

/// Who transfers output whose sink is the client.
enum class ClientDelivery : std::uint8_t { by_task, by_engine };

/// Executes one attempt, phase by phase: reads its stages' input, computes, and writes to the sink if it has
/// one. The engine adds the I/O of its exchanges.
class TaskRun {
 public:
  /// `error` is set on failure. May destroy the TaskRun.
  using EndCallback = std::function<void(std::optional<std::string> error)>;
  /// Called when a phase starts. Adds to `demand` the reads of `inputs` and, if `writes_output`, the writes
  /// of the fragment's output, with their `copy_work`. Returns their bytes. Must not destroy the TaskRun.
  using ExchangePlanner = std::function<Bytes(const std::vector<FragmentInput>& inputs, bool writes_output,
                                              PhasedOperation::Demand& demand)>;

  TaskRun(TaskGraph& graph, TaskRange range, NodeId node, ExchangePlanner add_exchanges, EndCallback on_end,
          ClientDelivery delivery = ClientDelivery::by_task);

  ResourceUsage get_usage() const;
  /// See PhasedOperation::finish_input().
  void finish_input() { operation_->finish_input(); }
  /// The file stored by the first write.
  File take_output() { return operation_->take_output(); }

 private:
  Work compute_work(const pipeline::TaskPhase& phase, int task) const;
  PhasedOperation::Demand make_demand(std::size_t phase_index);
  void add_tasks(const pipeline::TaskPhase& phase, bool writes_output, PhasedOperation::Demand& demand);
  void add_result(OperationSpec& spec);
  void apply_faults();

  TaskGraph& graph_;
  pipeline::Dataflow& dataflow_ = graph_.get_dataflow();
  World& world_ = dataflow_.get_world();
  TaskRange range_;
  const Fragment& fragment_ = graph_[range_.fragment];
  NodeId node_;
  int incarnation_ = world_.get_hosts()[node_].incarnation;  ///< of the worker that runs it
  ExchangePlanner add_exchanges_;
  ClientDelivery delivery_;
  ResourceUsage earlier_usage_;  ///< of the phases that have ended
  ResourceUsage phase_usage_;    ///< of the running phase, when it ends
  std::optional<int> attempt_;   ///< assigned once a fault can affect it
  AttemptFailureMonitor monitor_{world_, {}};
  std::optional<PhasedOperation> operation_;
};

}  // namespace faultline::task
