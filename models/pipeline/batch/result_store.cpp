#include "models/pipeline/batch/result_store.hpp"

#include <algorithm>
#include <utility>

#include "models/runtime/copy_cost.hpp"
#include "models/shuffle/producer_sample.hpp"

namespace faultline::pipeline {
namespace {

/// The number of samples per node in one wave of consumers.
constexpr int samples_per_node = 32;
/// A small block count keeps the number of flows per uplink low.
constexpr int blocks_per_sample = 4;
constexpr int min_sample_size = 2 * blocks_per_sample;

}  // namespace

ResultStore::ResultStore(Dataflow& dataflow, const WorkerRegistry& workers, const Rules& rules)
    : dataflow_(dataflow), workers_(workers), rules_(rules) {
  for (const StageId stage : dataflow.get_job().stages.get_ids()) {
    const bool stored = dataflow.get_plan().stages[stage].edge != EdgeKind::pipelined;
    stages_.add({std::vector<Location>(stored ? dataflow.get_stage(stage).tasks : 0)});
  }
}

ResultStore::Location& ResultStore::operator[](Partition partition) {
  stages_[partition.stage].cache_version.reset();
  stages_[partition.stage].by_node.clear();
  return stages_[partition.stage].locations[partition.task];
}

void ResultStore::register_durable_partition(Partition partition, NodeId writer, File file) {
  Location& location = (*this)[partition];
  location.output.host = writer;
  location.file.append(std::move(file));
}

void ResultStore::add_read(Partition partition, Bytes bytes, NodeId node, OperationSpec& demand) const {
  const Location& location = (*this)[partition];
  if (location.worker) {
    service_.add_read(demand.load, location.output.host, node, bytes);
  } else {
    // Writers on every node hold the blocks uniformly; reading from them keeps a sample within its nodes.
    const bool is_uniform = std::cmp_greater_equal(stages_[partition.stage].locations.size(),
                                                   dataflow_.get_world().cluster().get_node_count());
    const std::size_t first = demand.reads.size();
    add_file_reads(location.file, bytes, node, demand.reads);
    for (ReadRequest& added : std::span{demand.reads}.subspan(first)) added.from_writer = is_uniform;
  }
}

std::vector<Partition> ResultStore::sample_partitions(StageId producer, StageId consumer, Fraction share,
                                                      int first_task) {
  StageResults& stored = stages_[producer];
  const auto producers = static_cast<int>(stored.locations.size());
  if (stored.by_node.empty()) {
    for (int task = 0; task < producers; ++task) stored.by_node.push_back({producer, task});
    const auto get_host = [&](Partition partition) { return stored.locations[partition.task].output.host; };
    std::ranges::stable_sort(stored.by_node, {}, get_host);
  }
  // Several readers per node balance their load equally well with smaller samples.
  const int nodes = dataflow_.get_world().cluster().get_node_count();
  const int readers = std::clamp(dataflow_.get_stage(consumer).tasks / nodes, 1, rules_.slots_per_node);
  const int min_size = std::max(samples_per_node / readers, min_sample_size);
  std::vector<Partition> partitions;
  for (const int position :
       sample_producers(producers, first_task, share, min_size, {blocks_per_sample, nodes}))
    partitions.push_back(stored.by_node[position]);
  return partitions;
}

std::vector<Partition> ResultStore::add_fetches(const Edge& edge, StageId consumer,
                                                std::span<const int> tasks, NodeId node,
                                                OperationSpec& demand) {
  const Stage& producer = dataflow_.get_stage(edge.from);
  std::vector<Partition> partitions;
  if (!producer.output.is_positive()) return partitions;
  Fraction share = 0;
  for (const int task : tasks) share += dataflow_.get_task(consumer, task).share;

  if (edge.exchange == Exchange::forward) {
    for (const int task : tasks) partitions.push_back({edge.from, task});
  } else {
    if (edge.exchange == Exchange::broadcast) share = 1;
    partitions = sample_partitions(edge.from, consumer, share, tasks.front());
  }
  Fraction sampled = 0;
  for (const Partition partition : partitions)
    sampled += dataflow_.get_task(partition.stage, partition.task).share;
  if (sampled <= 0) return partitions;
  demand.load.add_copy_compute(node, compute_copy_work(rules_.copy_time, producer.output * share));
  for (const Partition partition : partitions) {
    const Fraction producer_share = dataflow_.get_task(partition.stage, partition.task).share;
    add_read(partition, producer.output * (share * producer_share / sampled), node, demand);
  }
  return partitions;
}

FetchStatus ResultStore::get_status(const Location& location) const {
  if (!workers_.is_alive(*location.worker))
    return rules_.resets_fail_tasks && workers_.is_refusing(*location.worker) ? FetchStatus::lost
                                                                              : FetchStatus::stalled;
  if (hosts_[location.output.host].frozen) return FetchStatus::stalled;
  return location.is_tracked && service_.is_intact(location.output) ? FetchStatus::available
                                                                    : FetchStatus::lost;
}

void ResultStore::refresh_cache(StageResults& stored) const {
  if (std::exchange(stored.cache_version, version_) == version_) return;
  stored.status = FetchStatus::available;
  stored.source_nodes.clear();
  for (const Location& location : stored.locations) {
    stored.status = std::max(stored.status, get_status(location));
    stored.source_nodes.push_back(location.output.host);
  }
  std::ranges::sort(stored.source_nodes);
  stored.source_nodes.erase(std::ranges::unique(stored.source_nodes).begin(), stored.source_nodes.end());
}

FetchStatus ResultStore::check_status(StageId stage, std::optional<int> task,
                                      std::span<const NodeId> readers) {
  const auto is_partitioned = [&](NodeId source) {
    return std::ranges::any_of(readers, [&](NodeId reader) { return !hosts_.is_connected(reader, source); });
  };
  StageResults& stored = stages_[stage];
  if (task) {
    const Location& location = stored.locations[*task];
    return is_partitioned(location.output.host) ? FetchStatus::partitioned : get_status(location);
  }
  refresh_cache(stored);
  const bool partitioned = hosts_.has_partition() && std::ranges::any_of(stored.source_nodes, is_partitioned);
  return partitioned ? FetchStatus::partitioned : stored.status;
}

std::optional<std::pair<NodeId, NodeId>> ResultStore::find_unreachable_source(
    StageId stage, std::optional<int> task, std::span<const NodeId> readers) {
  StageResults& stored = stages_[stage];
  if (!task) refresh_cache(stored);
  for (const NodeId source :
       task ? std::span{&stored.locations[*task].output.host, 1} : std::span{stored.source_nodes}) {
    for (const NodeId reader : readers) {
      if (is_unreachable(reader, source)) return std::pair{reader, source};
    }
  }
  return std::nullopt;
}

bool ResultStore::is_lost(Partition partition, NodeId reader) const {
  const Location& location = (*this)[partition];
  if (!location.worker) return !dataflow_.get_file_system().can_read(location.file, reader);
  return get_status(location) == FetchStatus::lost || is_unreachable(reader, location.output.host);
}

}  // namespace faultline::pipeline
