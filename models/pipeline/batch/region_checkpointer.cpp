#include "models/pipeline/batch/region_checkpointer.hpp"

#include <algorithm>
#include <utility>

#include "models/runtime/copy_cost.hpp"

namespace faultline::pipeline {
namespace {

/// Smaller sizes are rounding errors.
constexpr Bytes min_upload_size{0.5};

}  // namespace

bool RegionCheckpointer::can_checkpoint(RegionId region) const {
  return std::ranges::none_of(plan_.pipelines[lineage_.get_pipeline(region)].steps, [&](StepId step) {
    return plan_.is_output_stored(step) && plan_.stages[plan_.steps[step].stage].edge == EdgeKind::local;
  });
}

Bytes RegionCheckpointer::compute_state_size(StepId step) const {
  const Stage& stage = dataflow_.get_stage(step);
  if (plan_.steps[step].phase == Phase::build) {
    Bytes built;
    for (const Edge& edge : stage.from) built += edge.build ? dataflow_.get_stage(edge.from).output : Bytes{};
    return stage.blocking ? std::min(stage.state, built) : stage.state;
  }
  const bool buffers_output =
      plan_.steps[plan_.stages[plan_.steps[step].stage].steps.back()].phase == Phase::emit;
  return stage.state + (buffers_output && !stage.blocking ? stage.output : Bytes{});
}

void RegionCheckpointer::for_each_state(RegionId region, Fraction position, auto visit) const {
  for (const StepId step : plan_.pipelines[lineage_.get_pipeline(region)].steps) {
    const StageId stage = plan_.steps[step].stage;
    const std::vector<StepId>& steps = plan_.stages[stage].steps;
    if (position >= 1 && step == steps.back()) continue;
    const Bytes initial_size =
        step == steps.front() ? Bytes{} : compute_state_size(*std::prev(std::ranges::find(steps, step)));
    const Bytes size = initial_size + (compute_state_size(step) - initial_size) * position;
    for (const Partition partition : lineage_.list_partitions(region, stage))
      visit(partition, size * dataflow_.get_task(stage, partition.task).share);
  }
}

void RegionCheckpointer::start_checkpoint(RegionId region, Fraction position) {
  bool intact = true;
  for_each_state(region, position, [&](Partition partition, Bytes /*size*/) {
    intact = intact && workers_.is_alive(callbacks_.get_worker(partition));
  });
  if (!intact) return;

  const Cluster& cluster = dataflow_.get_world().cluster();
  Upload& upload = pending_[region];
  OperationSpec demand{Load{cluster}, {}, {}, workers_.get_excluded_nodes()};
  demand.load.set_protected_job(dataflow_.get_id());
  // A checkpoint without state still needs the store, for its progress metadata.
  demand.load.add_endpoint({cluster.get_store(), ProcessRole::datanode});
  for_each_state(region, position, [&](Partition partition, Bytes size) {
    const NodeId node = get_node(partition);
    demand.load.add_endpoint({node});
    if (size < min_upload_size) return;
    const Bytes added = size - files_[partition].size();
    if (added < min_upload_size) return;
    upload.partitions.push_back(partition);
    upload.bytes += added;
    demand.load.add_copy_compute(node, compute_copy_work(copy_time_, added));
    demand.writes.push_back({node, added, dataflow_.get_stage(partition.stage).tasks});
  });
  const auto on_done = [this, region, position] { commit_checkpoint(region, position); };
  const auto on_failure = [this, region](const std::string& /*cause*/) {
    cancel_checkpoint(region);
    callbacks_.on_end(region, std::nullopt);
  };
  upload.operation.emplace(dataflow_.get_file_system(), std::move(demand), ProgressRange{},
                           Operation::Callbacks{on_done, on_failure});
}

// One more request, after the files, records the region's progress.
void RegionCheckpointer::commit_checkpoint(RegionId region, Fraction position) {
  Upload& upload = pending_.at(region);
  const auto on_done = [this, region, position, &upload] {
    for (std::size_t write = 0; write < upload.partitions.size(); ++write)
      files_[upload.partitions[write]].append(upload.operation->take_output(write));
    cancel_checkpoint(region);
    callbacks_.on_end(region, position);
  };
  const Cluster& cluster = dataflow_.get_world().cluster();
  if (!cluster.storage.latency.is_positive()) {
    on_done();
    return;
  }
  Load load{cluster};
  load.add_endpoint({cluster.get_store(), ProcessRole::datanode});
  load.set_min_duration(cluster.storage.latency);
  upload.commit.emplace(dataflow_.get_world(), std::move(load), ProgressRange{}, Flow::Callbacks{on_done});
}

void RegionCheckpointer::cancel_checkpoint(RegionId region) {
  const auto found = pending_.find(region);
  if (found == pending_.end()) return;
  const Bytes written = found->second.bytes * found->second.operation->get_progress();
  if (written.is_positive())
    dataflow_.get_world().record_event(event::RecoveryDataWritten{dataflow_.get_id(), written});
  pending_.erase(found);
}

std::optional<OperationSpec> RegionCheckpointer::make_restore_demand(RegionId region) const {
  if (lineage_.get_saved_progress(region) == 0) return std::nullopt;
  OperationSpec demand{Load{dataflow_.get_world().cluster()}};
  for_each_state(region, lineage_.get_saved_progress(region), [&](Partition partition, Bytes size) {
    const auto file = files_.find(partition);
    if (file == files_.end()) return;
    add_file_reads(file->second, size, get_node(partition), demand.reads);
    demand.load.add_copy_compute(get_node(partition), compute_copy_work(copy_time_, size));
  });
  if (demand.reads.empty()) return std::nullopt;
  return demand;
}

}  // namespace faultline::pipeline
