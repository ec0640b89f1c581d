#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <ranges>
#include <span>
#include <utility>

#include "sim/faults/fault_sampler.hpp"
#include "sim/kernel/duration_tail.hpp"

namespace faultline {
namespace {

/// The trace offsets at which one outage affects a run. The range may wrap around the trace's end.
struct OffsetRange {
  int server;
  Seconds start;
  Seconds length;
  Seconds duration;  ///< of the outage

  double get_weight(DurationBias bias) const { return bias == DurationBias::none ? 1 : duration.value(); }
};

/// Element n is the fraction of all offsets at which exactly n distinct servers are affected.
std::vector<Fraction> count_affected_servers(std::span<const OffsetRange> ranges, const FaultTrace& trace) {
  struct Boundary {
    Seconds offset;
    int server;
    int change;
  };
  std::vector<Boundary> boundaries;
  const auto add_range = [&](int server, Seconds start, Seconds end) {
    if (start < end)
      boundaries.append_range(std::array{Boundary{start, server, 1}, Boundary{end, server, -1}});
  };
  for (const OffsetRange& range : ranges) {
    add_range(range.server, range.start, std::min(range.start + range.length, trace.span));
    add_range(range.server, 0_s, range.start + range.length - trace.span);
  }
  std::ranges::sort(boundaries, {}, &Boundary::offset);
  std::vector<Fraction> shares(1);
  std::vector<int> outage_counts(trace.fleet_size);
  std::size_t server_count = 0;
  Seconds previous;
  for (const auto& [offset, server, change] : boundaries) {
    shares.resize(std::max(shares.size(), server_count + 1));
    shares[server_count] += (offset - std::exchange(previous, offset)) / trace.span;
    if (outage_counts[server] == 0) ++server_count;
    outage_counts[server] += change;
    if (outage_counts[server] == 0) --server_count;
  }
  return shares;
}

/// The probability that one of the affected servers is among `node_count` that are drawn from the fleet.
Fraction get_replay_probability(std::span<const Fraction> shares, std::size_t node_count, int fleet_size) {
  Fraction probability = 0;
  Fraction all_missed = 1;
  for (std::size_t servers = 1; servers < shares.size(); ++servers) {
    all_missed *=
        std::max(0.0, 1 - static_cast<double>(node_count) / static_cast<double>(fleet_size + 1 - servers));
    probability += shares[servers] * (1 - all_missed);
  }
  return probability;
}

/// One offset determines both classes. So unless both are rare, the common-fault run replays the trace from
/// an offset with no rare outage in the baseline's window, and that run's own length is not used.
class TraceSampler final : public FaultSampler {
 public:
  TraceSampler(const FaultSource& source, const Cluster& cluster, Seconds baseline_end)
      : trace_(std::get<FaultTrace>(*source.fault)), cluster_(cluster), baseline_end_(baseline_end) {
    for (const TraceReplay& replay : source.replays)
      node_counts_.push_back(static_cast<double>(replay.node_count));
  }

  bool has_long_tail() const override {
    double sum = 0;
    double sum_of_squares = 0;
    for (const FaultTrace::Outage& outage : trace_.outages) {
      const double duration = get_replay_duration(trace_, outage).value();
      sum += duration;
      sum_of_squares += duration * duration;
    }
    const auto count = static_cast<double>(trace_.outages.size());
    return is_long_tailed(sum / count, sum_of_squares / count);
  }

  double get_prior_mass(FaultClass type, Seconds min_duration) const override {
    const std::vector<OffsetRange> ranges = list_ranges(type, min_duration, baseline_end_);
    // A count of outages overstates a burst, which matters only for whether the whole class is rare.
    if (min_duration.is_positive()) return get_expected_weight(ranges, DurationBias::none);
    return std::ranges::fold_left(list_probabilities(ranges), 0.0, std::plus{});
  }

  FaultFrequency get_frequency(FaultClass type, const FaultSource& /*common_faults*/,
                               Seconds window) const override {
    FaultFrequency frequency;
    for (const Fraction probability : list_probabilities(list_rare_ranges(type, window))) {
      frequency.probability += (1 - frequency.probability) * probability;
      frequency.mass += probability;
    }
    return frequency;
  }

  void suppress_rare_faults(FaultSource& source) const override {
    if (is_fully_rare()) {
      source.replays.clear();
      return;
    }
    std::vector<OffsetRange> ranges;
    for (const FaultClass type : fault_classes) {
      if (get_min_duration(type)) ranges.append_range(list_rare_ranges(type, baseline_end_));
    }
    for (TraceReplay& replay : source.replays) {
      const Random retries = source.stream.derive_stream("calm", replay.first_node);
      for (int attempt = 0; get_replay_weight(replay, ranges, DurationBias::none) > 0; ++attempt)
        replay = draw_replay(trace_, cluster_, replay.first_node, retries.derive_stream(attempt));
    }
  }

  void force_rare_fault(FaultClass type, DurationBias bias, FaultSource& source,
                        Seconds window) const override {
    const std::vector<OffsetRange> ranges = list_rare_ranges(type, window);
    std::vector<double> weights;
    weights.reserve(ranges.size());
    for (const OffsetRange& range : ranges) weights.push_back(range.length.value() * range.get_weight(bias));
    Random draws = source.stream.derive_stream("forced", type);
    TraceReplay& replay = source.replays[select_weighted_index(
        bias == DurationBias::none ? list_probabilities(ranges) : node_counts_, draws.draw_fraction())];
    // Selecting an outage is n times as likely to give a replay with n outages. Accepting with probability
    // 1/n corrects that.
    for (int attempt = 0;; ++attempt) {
      const OffsetRange& range = ranges[select_weighted_index(weights, draws.draw_fraction())];
      replay = draw_replay(trace_, cluster_, replay.first_node, draws.derive_stream(attempt));
      replay.offset = wrap_offset(range.start + range.length * draws.draw_fraction());
      const auto node = static_cast<NodeId>(replay.first_node + draws.draw_index(replay.node_count));
      std::swap(replay.nodes[range.server], *std::ranges::find(replay.nodes, node));
      if (bias != DurationBias::none || draws.draw_fraction() * get_replay_weight(replay, ranges, bias) < 1)
        return;
    }
  }

  double get_likelihood_ratio(FaultClass type, DurationBias bias, const FaultSource& source,
                              Seconds window) const override {
    const std::vector<OffsetRange> ranges = list_rare_ranges(type, window);
    double sum = 0;
    for (const TraceReplay& replay : source.replays) {
      const double weight = get_replay_weight(replay, ranges, bias);
      sum += bias == DurationBias::none ? std::min(weight, 1.0) : weight;
    }
    if (sum == 0) return 0;
    return sum / (bias == DurationBias::none ? get_frequency(type, source, window).mass
                                             : get_expected_weight(ranges, bias));
  }

 private:
  Seconds wrap_offset(Seconds offset) const {
    return Seconds{std::fmod((offset + trace_.span).value(), trace_.span.value())};
  }

  std::vector<OffsetRange> list_ranges(FaultClass type, Seconds min_duration, Seconds window) const {
    const Seconds limit = std::min(window + trace_.effect.notice, trace_.span);
    std::vector<OffsetRange> ranges;
    for (const FaultTrace::Outage& outage : trace_.outages) {
      const Seconds duration = get_replay_duration(trace_, outage);
      if (duration < min_duration) continue;
      ranges.push_back(type == FaultClass::occurrence
                           ? OffsetRange{outage.server, wrap_offset(outage.start - limit), limit, duration}
                           : OffsetRange{outage.server, outage.start,
                                         std::min(duration, trace_.span - outage.start), duration});
    }
    return ranges;
  }

  std::vector<OffsetRange> list_rare_ranges(FaultClass type, Seconds window) const {
    return list_ranges(type, *get_min_duration(type), is_fully_rare() ? window : baseline_end_);
  }

  /// By replay, the probability that it has an outage of the ranges.
  std::vector<Fraction> list_probabilities(std::span<const OffsetRange> ranges) const {
    const std::vector<Fraction> shares = count_affected_servers(ranges, trace_);
    const auto get_probability = [&](double nodes) {
      return get_replay_probability(shares, static_cast<std::size_t>(nodes), trace_.fleet_size);
    };
    return {std::from_range, node_counts_ | std::views::transform(get_probability)};
  }

  double get_replay_weight(const TraceReplay& replay, std::span<const OffsetRange> ranges,
                           DurationBias bias) const {
    double sum = 0;
    for (const OffsetRange& range : ranges) {
      if (replay.has_node(range.server) && wrap_offset(replay.offset - range.start) < range.length)
        sum += range.get_weight(bias);
    }
    return sum;
  }

  /// The expected sum of get_replay_weight() over the replays.
  double get_expected_weight(std::span<const OffsetRange> ranges, DurationBias bias) const {
    double sum = 0;
    for (const OffsetRange& range : ranges) sum += range.length / trace_.span * range.get_weight(bias);
    return sum * cluster_.get_node_count() / trace_.fleet_size;
  }

  const FaultTrace& trace_;
  const Cluster& cluster_;
  Seconds baseline_end_;
  std::vector<double> node_counts_;  ///< by replay
};

}  // namespace

std::unique_ptr<FaultSampler> make_trace_sampler(const FaultSource& source, const Cluster& cluster,
                                                 Seconds baseline_end) {
  return std::make_unique<TraceSampler>(source, cluster, baseline_end);
}

}  // namespace faultline
