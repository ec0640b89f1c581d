#include "models/storage/output_streams.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/storage/file_system.hpp"

namespace faultline {
namespace {

/// Keeps rounding errors from opening a block early.
constexpr double block_tolerance = 1e-6;
/// A stream that meets no unreachable DataNode in this many blocks per node is not offered one.
constexpr std::int64_t max_draws_per_node = 8;

}  // namespace

void DataNodeWait::merge(const DataNodeWait& other) {
  if (!other.duration.is_positive()) return;
  const bool are_queued = other.is_queued && (is_queued || !duration.is_positive());
  if (other.duration > duration) *this = other;
  is_queued = are_queued;
}

OutputStreams::OutputStreams(FileSystem& file_system, std::span<const WriteRequest> writes,
                             std::vector<NodeId> excluded, ProgressRange range)
    : file_system_(file_system),
      cluster_(file_system.get_world().cluster()),
      hosts_(file_system.get_world().get_hosts()),
      range_(range),
      connector_(file_system, std::move(excluded)) {
  for (std::size_t index = 0; index < writes.size(); ++index) {
    const WriteRequest& write = writes[index];
    if (!write.bytes.is_positive()) continue;
    const double blocks = write.bytes * (range.to - range.from) / file_system.get_rules().get_block_size();
    Stream& stream = streams_.emplace_back(index, write.writer, write.bytes,
                                           is_dfs_ ? static_cast<std::int64_t>(std::ceil(blocks)) : 0);
    for (int count = file_system.count_pipelines(write.bytes, write.writer_count); count > 0; --count) {
      stream.pipelines.push_back(make_pipeline(
          is_dfs_ ? connector_.choose_reachable_pipeline(write.writer) : std::vector<NodeId>{}, range.from));
    }
  }
}

OutputStreams::Pipeline OutputStreams::make_pipeline(std::vector<NodeId> nodes, Fraction from) const {
  Pipeline pipeline{std::move(nodes), {}, {from, 1}};
  for (const NodeId node : pipeline.nodes) pipeline.disk_generations.push_back(hosts_[node].disk_generation);
  return pipeline;
}

void OutputStreams::replace_pipeline(Stream& stream, Pipeline& pipeline, Fraction progress) {
  const Fraction from = stream.opened_count > 0 ? progress : pipeline.range.from;
  pipeline.range.to = from;
  if (pipeline.range.from < from) stream.closed_pipelines.push_back(pipeline);
  pipeline = make_pipeline(connector_.choose_reachable_pipeline(stream.writer), from);
}

bool OutputStreams::lacks_targets() const {
  return is_dfs_ && std::ranges::any_of(streams_, [](const Stream& stream) {
           return std::ranges::any_of(stream.pipelines, std::ranges::empty, &Pipeline::nodes);
         });
}

void OutputStreams::add_load(Load& load) const {
  for (const Stream& stream : streams_) {
    if (!is_dfs_)
      load.add_transfer({stream.writer}, {cluster_.get_store(), ProcessRole::datanode}, stream.bytes);
    for (const Pipeline& pipeline : stream.pipelines) {
      Endpoint previous{stream.writer};
      for (const NodeId node : pipeline.nodes) {
        const Endpoint next{node, ProcessRole::datanode};
        load.add_transfer(std::exchange(previous, next), next, stream.get_pipeline_bytes());
        load.add_disk_io(next, stream.get_pipeline_bytes());
      }
    }
  }
}

bool OutputStreams::can_detect_failure(const Stream& stream) const {
  return hosts_.is_responsive(stream.writer) && connector_.can_reach_name_node(stream.writer);
}

bool OutputStreams::is_intact(const Pipeline& pipeline, std::size_t index) const {
  return hosts_[pipeline.nodes[index]].disk_generation == pipeline.disk_generations[index];
}

std::vector<NodeId> OutputStreams::list_survivors(const Stream& stream, const Pipeline& pipeline) const {
  std::vector<NodeId> survivors;
  for (std::size_t index = 0; index < pipeline.nodes.size(); ++index) {
    if (is_intact(pipeline, index) && connector_.is_reachable(stream.writer, pipeline.nodes, index))
      survivors.push_back(pipeline.nodes[index]);
  }
  return survivors;
}

Fraction OutputStreams::get_open_position(const Stream& stream, std::int64_t block) const {
  const Bytes offset =
      file_system_.get_rules().get_block_size() * static_cast<double>(block) + HdfsRules::packet_size;
  return std::min(range_.to, range_.from + offset / stream.bytes);
}

Bytes OutputStreams::get_open_block_bytes(const Stream& stream, Fraction progress) const {
  return stream.bytes * (progress - range_.from) -
         file_system_.get_rules().get_block_size() * static_cast<double>(stream.opened_count - 1);
}

bool OutputStreams::fits_in_queue(const Stream& stream, Fraction progress) const {
  return progress < range_.to && stream.bytes * (1 - progress) <= HdfsRules::write_queue_size;
}

// The blocks that begin before `progress` were opened without a stop.
void OutputStreams::count_opened_blocks(Fraction progress) {
  for (Stream& stream : streams_) {
    const double blocks = (stream.bytes * (progress - range_.from) - HdfsRules::packet_size) /
                          file_system_.get_rules().get_block_size();
    stream.opened_count = std::clamp(static_cast<std::int64_t>(std::ceil(blocks - block_tolerance)),
                                     stream.opened_count, stream.block_count);
  }
}

std::vector<NodeId> OutputStreams::draw_pipeline(const Stream& stream, std::int64_t block) const {
  return connector_.draw_pipeline(stream.writer, stream.write_index, block, stream.retry_count);
}

std::optional<Fraction> OutputStreams::find_connect_failure(const Stream& stream, Fraction limit) const {
  const std::int64_t end =
      std::min(stream.block_count, stream.opened_count + max_draws_per_node * cluster_.get_machine_count());
  for (std::int64_t block = stream.opened_count; block < end && get_open_position(stream, block) <= limit;
       ++block) {
    if (connector_.find_unreachable_index(stream.writer, draw_pipeline(stream, block)))
      return get_open_position(stream, block);
  }
  return std::nullopt;
}

std::optional<Fraction> OutputStreams::find_next_stop(Fraction progress) {
  if (!is_dfs_ || streams_.empty()) return std::nullopt;
  count_opened_blocks(progress);
  const bool may_fail = connector_.may_fail();
  std::optional<Fraction> stop;
  for (const Stream& stream : streams_) {
    std::optional<Fraction> position;
    if (stream.is_degraded && stream.opened_count < stream.block_count) {
      position = get_open_position(stream, stream.opened_count);
    } else if (may_fail && can_detect_failure(stream)) {
      position = find_connect_failure(stream, stop.value_or(1));
    }
    if (position) stop = std::clamp(*position, progress, stop.value_or(1));
  }
  return stop;
}

std::optional<DataNodeWait> OutputStreams::open_blocks(Fraction progress) {
  count_opened_blocks(progress);
  std::optional<DataNodeWait> wait;
  for (Stream& stream : streams_) {
    stream.connecting.clear();
    if (stream.opened_count == stream.block_count ||
        get_open_position(stream, stream.opened_count) > progress)
      continue;
    std::vector<NodeId> nodes = draw_pipeline(stream, stream.opened_count);
    const std::optional<ConnectFailure> failure = connector_.probe_pipeline(stream.writer, nodes);
    if (failure && can_detect_failure(stream)) {
      stream.connecting = std::move(nodes);
      if (!wait) wait.emplace();
      wait->merge({failure->delay, fits_in_queue(stream, progress)});
      continue;
    }
    for (Pipeline& pipeline : stream.pipelines) {
      if (stream.is_degraded && std::cmp_less(pipeline.nodes.size(), cluster_.storage.replicas))
        replace_pipeline(stream, pipeline, progress);
    }
    stream.is_degraded = false;
    stream.retry_count = 0;
    ++stream.opened_count;
  }
  return wait;
}

bool OutputStreams::is_connect_blocked() const {
  return std::ranges::any_of(streams_, [this](const Stream& stream) {
    return connector_.find_unreachable_index(stream.writer, stream.connecting).has_value();
  });
}

bool OutputStreams::abandon_blocks() {
  for (Stream& stream : streams_) {
    const std::vector<NodeId> nodes = std::exchange(stream.connecting, {});
    const std::optional<std::size_t> index = connector_.find_unreachable_index(stream.writer, nodes);
    if (!index) continue;
    connector_.exclude_node(nodes[*index]);
    if (++stream.retry_count > HdfsRules::block_write_retries) return false;
  }
  return true;
}

// Recovery removes one DataNode at a time, so each further one costs a failed connection. A DataNode that
// has lost its disk reports an error immediately.
DataNodeWait OutputStreams::compute_open_block_wait(const Stream& stream, const Pipeline& pipeline,
                                                    Fraction progress, Seconds duration) const {
  const HdfsRules& rules = file_system_.get_rules();
  DataNodeWait wait{.is_queued = fits_in_queue(stream, progress)};
  std::vector<NodeId> nodes = pipeline.nodes;
  while (const std::optional<std::size_t> index = connector_.find_unreachable_index(stream.writer, nodes)) {
    if (nodes.size() < pipeline.nodes.size()) {
      wait.duration += connector_.compute_connect_delay(stream.writer, nodes, *index, wait.duration);
    } else {
      const PipelinePosition position{*index, nodes.size()};
      const Seconds ack_timeout = rules.compute_ack_timeout(position);
      const Fraction share = std::min(1 - progress, duration.is_positive() ? ack_timeout / duration : 1);
      const Bytes rest_of_block = rules.get_block_size() - get_open_block_bytes(stream, progress);
      wait.duration = rules.compute_stream_timeout(position, std::min(stream.bytes * share, rest_of_block));
      if (wait.duration != ack_timeout) wait.rule = write_timeout_rule;
    }
    nodes.erase(nodes.begin() + static_cast<std::ptrdiff_t>(*index));
  }
  return wait;
}

std::optional<DataNodeWait> OutputStreams::compute_recovery_wait(Fraction progress, Seconds duration) {
  count_opened_blocks(progress);
  std::optional<DataNodeWait> wait;
  for (const Stream& stream : streams_) {
    for (const Pipeline& pipeline : stream.pipelines) {
      if (!can_detect_failure(stream) || list_survivors(stream, pipeline) == pipeline.nodes) continue;
      if (!wait) wait.emplace();
      if (stream.is_open(pipeline))
        wait->merge(compute_open_block_wait(stream, pipeline, progress, duration));
    }
  }
  return wait;
}

std::expected<void, std::string> OutputStreams::recover_open_block(Stream& stream, Pipeline& pipeline,
                                                                   Fraction progress, Load& copies) {
  std::vector<NodeId> nodes = list_survivors(stream, pipeline);
  if (nodes.empty()) return std::unexpected{"every DataNode of a write pipeline failed"};
  const std::size_t failed_count = pipeline.nodes.size() - nodes.size();
  for (std::size_t added = 0;
       added < failed_count && file_system_.get_rules().needs_replacement(nodes.size()); ++added) {
    const std::optional<NodeId> replacement =
        connector_.choose_replacement(stream.writer, nodes, pipeline.nodes);
    if (!replacement && cluster_.storage.is_replacement_best_effort) break;
    if (!replacement) return std::unexpected{"no DataNode could replace a failed one in a write pipeline"};
    nodes.push_back(*replacement);
    const Endpoint source{nodes.front(), ProcessRole::datanode};
    const Endpoint target{nodes.back(), ProcessRole::datanode};
    const Bytes bytes = get_open_block_bytes(stream, progress);
    copies.add_disk_io(source, bytes);
    copies.add_transfer(source, target, bytes);
    copies.add_disk_io(target, bytes);
  }
  stream.is_degraded = true;
  pipeline = make_pipeline(std::move(nodes), pipeline.range.from);
  return {};
}

std::expected<Load, std::string> OutputStreams::recover_pipelines(Fraction progress) {
  Load copies(cluster_);
  for (Stream& stream : streams_) {
    for (Pipeline& pipeline : stream.pipelines) {
      if (!can_detect_failure(stream) || list_survivors(stream, pipeline) == pipeline.nodes) continue;
      if (!stream.is_open(pipeline)) {
        replace_pipeline(stream, pipeline, progress);
      } else if (auto result = recover_open_block(stream, pipeline, progress, copies); !result) {
        return std::unexpected{std::move(result.error())};
      }
    }
  }
  return copies;
}

File OutputStreams::take_output(std::size_t write_index, Fraction progress) const {
  File file(file_system_);
  for (const Stream& stream : std::ranges::equal_range(streams_, write_index, {}, &Stream::write_index)) {
    const auto store_pipeline = [&](const Pipeline& pipeline) {
      std::vector<NodeId> replicas;
      for (std::size_t index = 0; index < pipeline.nodes.size(); ++index) {
        if (is_intact(pipeline, index)) replicas.push_back(pipeline.nodes[index]);
      }
      const Fraction written = std::min(progress, pipeline.range.to) - pipeline.range.from;
      file.append(file_system_.store_block(stream.get_pipeline_bytes() * written, replicas));
    };
    std::ranges::for_each(stream.closed_pipelines, store_pipeline);
    std::ranges::for_each(stream.pipelines, store_pipeline);
  }
  return file;
}

}  // namespace faultline
