#include "models/trino/spooled_task.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "models/dataflow/task_io.hpp"
#include "models/runtime/copy_cost.hpp"

namespace faultline::trino {
namespace {

/// The default of fault-tolerant-execution-max-partition-count. Further tasks do not add buffers.
constexpr int max_partition_count = 50;

}  // namespace

Bytes get_spooled_size(const task::TaskGraph& graph, task::TaskRange range) {
  Bytes bytes;
  if (graph[range.fragment].is_result() && graph.get_last_stage(range.fragment).sink != Sink::client)
    return bytes;
  for (int task = range.first; task < range.first + range.count; ++task)
    bytes += graph.get_output_size(range.fragment, task);
  return bytes;
}

SpooledTask::SpooledTask(const Config& config, task::TaskGraph& graph, task::TaskRange range, NodeId node,
                         InputPlanner add_reads, task::TaskRun::EndCallback on_end)
    : config_(config),
      graph_(graph),
      range_(range),
      node_(node),
      add_reads_(std::move(add_reads)),
      on_end_(std::move(on_end)),
      run_(
          graph, range, node, std::bind_front(&SpooledTask::add_exchanges, this),
          [this](std::optional<std::string> error) {
            if (!error) output_ = run_.take_output();
            if (error || !spooled_size_.is_positive()) {
              std::function{on_end_}(std::move(error));
            } else {
              flush_buffers();
            }
          },
          task::ClientDelivery::by_engine) {}

// Each partition has a buffer. One that has been written before is half full on average.
Bytes SpooledTask::compute_buffered_size() const {
  const task::Fragment& fragment = graph_[range_.fragment];
  int partition_count = 1;
  for (const task::FragmentId consumer : fragment.consumers) {
    if (fragment.is_partitioned) partition_count = std::max(partition_count, graph_[consumer].task_count);
  }
  const bool is_external = world_.cluster().storage.kind == StorageKind::external;
  const Bytes capacity = (is_external ? config_.s3_part_size : config_.hdfs_block_size) *
                         std::min(partition_count, max_partition_count);
  return spooled_size_ <= capacity ? spooled_size_ : capacity / 2;
}

Bytes SpooledTask::add_exchanges(const std::vector<task::FragmentInput>& inputs, bool writes_output,
                                 task::PhasedOperation::Demand& demand) const {
  Bytes read_size;
  for (const task::FragmentInput& input : inputs) read_size += add_reads_(input, demand.spec.reads);
  const Bytes write_size = writes_output ? spooled_size_ - buffered_size_ : Bytes{};
  if (write_size.is_positive())
    demand.spec.writes.push_back({node_, write_size, graph_[range_.fragment].task_count});
  demand.copy_work =
      compute_copy_work(config_.copy_time, read_size + (writes_output ? spooled_size_ : Bytes{}));
  return read_size + write_size;
}

void SpooledTask::flush_buffers() {
  OperationSpec spec{.load = Load{world_.cluster()},
                     .writes = {{node_, buffered_size_, graph_[range_.fragment].task_count}}};
  spec.load.set_work_unit(graph_.get_work_unit(range_.fragment, range_.first));
  const auto on_done = [this] {
    output_.append(flush_->take_output(0));
    commit_timer_.schedule_after(pipeline::get_request_latency(world_.cluster()),
                                 [on_end = on_end_] { on_end(std::nullopt); });
  };
  flush_.emplace(graph_.get_dataflow().get_file_system(), std::move(spec), ProgressRange{},
                 Operation::Callbacks{on_done, on_end_});
}

ResourceUsage SpooledTask::get_usage() const {
  ResourceUsage usage = run_.get_usage();
  if (flush_) usage.bytes += buffered_size_ * flush_->get_progress();
  return usage;
}

}  // namespace faultline::trino
