#include "models/flink/barrier.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace faultline::flink {
namespace {

using pipeline::Channel;
using pipeline::Layout;
using pipeline::Operator;
using pipeline::Step;
using pipeline::StepId;
using pipeline::StepInstances;

/// The lower limit of buffer debloating.
constexpr Bytes min_buffer_size{256};

/// The number of network buffers between a backpressured exchange's producers and one consumer. All channels
/// queue the same amount, until a producer has no buffer left or has the maximum for one channel. A remote
/// channel fills its consumer's buffers first; a local one, a `local_share` of all, has only the producer's.
double count_queued_buffers(const Config& config, double producers, double consumers, Fraction local_share) {
  const double exclusive = config.buffers_per_channel;
  const double floating = config.floating_buffers;
  const double remote_producers = producers * (1 - local_share);
  const double at_consumer =
      remote_producers > 0 ? exclusive + floating / std::max(1.0, remote_producers) : 0;
  const double at_producer = exclusive + floating / consumers;  // the mean over a producer's channels
  double per_channel = std::min(at_producer + at_consumer * (1 - local_share),
                                config.max_buffers_per_channel + (local_share > 0 ? 0 : at_consumer));
  if (local_share > 0) per_channel = std::min(per_channel, at_producer / local_share);
  return producers * per_channel;
}

class BufferModel {
 public:
  BufferModel(const Config& config, const pipeline::Execution& execution,
              const pipeline::OperatorGroup& group, bool slow_sink)
      : config_(config), execution_(execution), group_(group), has_bottleneck_(slow_sink) {
    for (const StepInstances& instances : spec_.steps) estimate_durations(instances);
    for (const StepInstances& instances : std::views::reverse(spec_.steps)) {
      for (const Channel& channel : get_step(instances).inputs) {
        StepDurations& producer = durations_[channel.from];
        producer.downstream = std::max(producer.downstream, durations_[instances.step].downstream);
      }
    }
  }

  InFlightData compute_contents() const {
    std::map<StepId, Fraction> lags;
    InFlightData data;
    for (const StepInstances& instances : spec_.steps) {
      Fraction& lag = lags[instances.step];
      for (const Channel& channel : get_step(instances).inputs) {
        const Fraction hop = compute_queued_data(channel, instances);
        lag = std::max(lag, lags[channel.from] + hop);
        if (hop <= 0) continue;
        data.longest_hop = std::max(data.longest_hop, hop);
        for (const Operator& consumer : instances.operators) {
          const Bytes bytes = layout_.compute_input_bytes(spec_, channel, consumer) * hop;
          if (bytes.is_positive())
            data.shares.push_back(
                {{get_step(instances).stage, consumer.slot}, execution_.get_node(consumer.slot), bytes});
        }
      }
      data.longest_path = std::max(data.longest_path, lag);
    }
    return data;
  }

 private:
  /// The longest duration among a step and its upstream steps, and among it and its downstream steps.
  struct StepDurations {
    Seconds upstream;
    Seconds downstream;
  };

  const Step& get_step(const StepInstances& instances) const { return dataflow_.get_step(instances.step); }

  void estimate_durations(const StepInstances& instances) {
    const Step& step = get_step(instances);
    const Stage& stage = dataflow_.get_stage(step.stage);
    Seconds duration;
    std::map<NodeId, Bytes> arriving;
    std::map<NodeId, Bytes> ingested;
    std::map<NodeId, Fraction> shares;
    for (const Operator& instance : instances.operators) {
      const NodeId node = execution_.get_node(instance.slot);
      const HostState& host = dataflow_.get_world().get_hosts()[node];
      has_bottleneck_ = has_bottleneck_ || host.disk_factor < 1 || host.network_factor < 1;
      duration = std::max(duration, to_core_time(instance.work) / host.cpu_factor);
      shares[node] += instance.share;
      if (stage.stream) ingested[node] += stage.stream->read_bytes * instance.share;
      for (const Channel& channel : step.inputs) {
        if (channel.exchange != Exchange::forward)
          arriving[node] += layout_.compute_input_bytes(spec_, channel, instance);
      }
    }
    const Fraction remote = 1 - 1 / static_cast<double>(shares.size());
    const bool is_local = cluster_.storage.kind == StorageKind::dfs;
    for (const auto& [node, share] : shares) {
      const Bytes read = step.reads_storage ? stage.input * share : Bytes{};
      const Bytes written = step.writes_result ? stage.output * share : Bytes{};
      duration = std::max({duration, read / (is_local ? cluster_.node.disk : cluster_.node.nic),
                           (arriving[node] * remote + ingested[node] + written) / cluster_.node.nic});
    }
    StepDurations& durations = durations_[instances.step] = {duration, duration};
    for (const Channel& channel : step.inputs)
      durations.upstream = std::max(durations.upstream, durations_[channel.from].upstream);
  }

  /// The share of an exchange's channels whose two ends are in one TaskManager.
  Fraction compute_local_share(const StepInstances& producers, const StepInstances& consumers) const {
    std::map<NodeId, double> producer_counts;
    for (const Operator& producer : producers.operators)
      ++producer_counts[execution_.get_node(producer.slot)];
    double local_count = 0;
    for (const Operator& consumer : consumers.operators)
      local_count += producer_counts[execution_.get_node(consumer.slot)];
    return local_count / static_cast<double>(producers.operators.size() * consumers.operators.size());
  }

  // Forward edges are chained calls, with no buffers between them.
  Fraction compute_queued_data(const Channel& channel, const StepInstances& consumers) const {
    const bool is_backpressured =
        has_bottleneck_ || durations_.at(consumers.step).downstream >= durations_.at(channel.from).upstream;
    if (channel.exchange == Exchange::forward || !is_backpressured) return 0;
    Bytes input_bytes;
    for (const Operator& consumer : consumers.operators)
      input_bytes = std::max(input_bytes, layout_.compute_input_bytes(spec_, channel, consumer));
    if (!input_bytes.is_positive()) return 0;
    const StepInstances& producers = Layout::find_instances(spec_, channel.from);
    const double buffers = count_queued_buffers(config_, static_cast<double>(producers.operators.size()),
                                                static_cast<double>(consumers.operators.size()),
                                                compute_local_share(producers, consumers));
    const Fraction full = config_.segment_size * buffers / input_bytes;
    if (!config_.debloat) return full;
    return std::clamp(config_.debloat_target.value() * group_.get_max_rate(),
                      min_buffer_size * buffers / input_bytes, full);
  }

  const Config& config_;
  const pipeline::Execution& execution_;
  const pipeline::OperatorGroup& group_;
  const pipeline::Dataflow& dataflow_ = execution_.get_dataflow();
  const Cluster& cluster_ = dataflow_.get_world().cluster();
  const Layout& layout_ = execution_.get_layout();
  const Layout::OperatorGroup& spec_ = group_.get_spec();
  bool has_bottleneck_;  ///< a slow disk, link or sink backpressures all instances
  std::map<StepId, StepDurations> durations_;
};

}  // namespace

InFlightData compute_in_flight_data(const Config& config, const pipeline::Execution& execution,
                                    const pipeline::OperatorGroup& group, bool slow_sink) {
  if (!execution.get_dataflow().get_plan().pipelines[group.get_spec().pipeline].wide) return {};
  return BufferModel(config, execution, group, slow_sink).compute_contents();
}

bool has_multiple_channels(const pipeline::Execution& execution, const pipeline::OperatorGroup& group) {
  return std::ranges::any_of(group.get_spec().steps, [&](const StepInstances& instances) {
    std::size_t channels = 0;
    for (const auto& [from, exchange] : execution.get_dataflow().get_step(instances.step).inputs)
      channels +=
          exchange == Exchange::forward ? 1 : Layout::find_instances(group.get_spec(), from).operators.size();
    return channels > 1;
  });
}

}  // namespace faultline::flink
