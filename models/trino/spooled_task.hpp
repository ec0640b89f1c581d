#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "models/task/task_run.hpp"
#include "models/trino/config.hpp"

namespace faultline::trino {

/// The output of `range` that goes through the exchange manager: all of it, unless it is written to a table.
Bytes get_spooled_size(const task::TaskGraph& graph, task::TaskRange range);

/// The worker's side of one attempt under TASK. It computes while it writes full buffers, then writes the
/// partly filled ones, and then the marker that commits them (FileSystemExchangeSink).
class SpooledTask {
 public:
  /// Appends the reads of one input, and returns their bytes.
  using InputPlanner = std::function<Bytes(const task::FragmentInput&, std::vector<ReadRequest>&)>;

  SpooledTask(const Config& config, task::TaskGraph& graph, task::TaskRange range, NodeId node,
              InputPlanner add_reads, task::TaskRun::EndCallback on_end);

  ResourceUsage get_usage() const;
  /// Call after it has succeeded.
  File take_output() { return std::move(output_); }

 private:
  Bytes compute_buffered_size() const;
  Bytes add_exchanges(const std::vector<task::FragmentInput>& inputs, bool writes_output,
                      task::PhasedOperation::Demand& demand) const;
  void flush_buffers();

  const Config& config_;
  task::TaskGraph& graph_;
  World& world_ = graph_.get_dataflow().get_world();
  task::TaskRange range_;
  NodeId node_;
  InputPlanner add_reads_;
  task::TaskRun::EndCallback on_end_;
  Bytes spooled_size_ = get_spooled_size(graph_, range_);
  Bytes buffered_size_ = compute_buffered_size();  ///< the part that is written after the compute
  File output_;
  task::TaskRun run_;
  std::optional<Operation> flush_;
  Timer commit_timer_{world_.get_clock()};
};

}  // namespace faultline::trino
