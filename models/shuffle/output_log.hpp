#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <unordered_map>
#include <vector>

#include "models/shuffle/shuffle_service.hpp"

namespace faultline {

/// A position in the output log.
enum class OutputId : std::int32_t {};

/// The output of one producer attempt on its node, for all consumers together.
struct ShuffleOutput {
  int producer;
  std::optional<OutputLocation> location;  ///< unset for a dropped producer
  Bytes bytes;
  bool repeat = false;  ///< the producer has an earlier entry
  bool withdrawn = false;
};

/// The outputs of a stage in the order in which the master published them.
class OutputLog {
 public:
  OutputLog(const Cluster& cluster, const ShuffleService& service, int producers)
      : cluster_(cluster), service_(service), entries_(producers) {}

  OutputId add(int producer, std::optional<OutputLocation> location, Bytes bytes) {
    std::vector<OutputId>& entries = entries_[producer];
    const ShuffleOutput output{producer, location, bytes, !entries.empty()};
    const OutputId id = end();
    if (location) {
      all_.add(id, bytes);
      racks_[cluster_.get_rack(location->host)].add(id, bytes);
      nodes_[location->host].add(id, bytes);
    }
    if (output.repeat) flag_output(id);
    producer_counts_.push_back(count_producers_before(id) + (output.repeat ? 0 : 1));
    entries.push_back(id);
    return outputs_.add(output);
  }
  void withdraw_output(OutputId output) {
    outputs_[output].withdrawn = true;
    flag_output(output);
  }
  /// From now on each consumer must check `output` individually.
  void flag_output(OutputId output) {
    const auto position = std::ranges::lower_bound(flagged_, output);
    if (position == flagged_.end() || *position != output) flagged_.insert(position, output);
  }

  const ShuffleOutput& operator[](OutputId output) const { return outputs_[output]; }
  NodeId get_host(OutputId output) const { return outputs_[output].location.value().host; }
  OutputId end() const { return static_cast<OutputId>(outputs_.size()); }
  int get_producer_count() const { return static_cast<int>(entries_.size()); }
  /// A producer's entries, oldest first.
  const std::vector<OutputId>& get_entries(int producer) const { return entries_[producer]; }
  std::vector<OutputId> get_host_outputs(NodeId host) const {
    const auto found = nodes_.find(host);
    return found == nodes_.end() ? std::vector<OutputId>{} : found->second.entries;
  }
  static std::vector<OutputId> make_range(OutputId begin, OutputId end) {
    const auto to_id = [](std::size_t index) { return static_cast<OutputId>(index); };
    return {std::from_range, std::views::iota(to_index(begin), to_index(end)) | std::views::transform(to_id)};
  }
  /// The flagged, repeated and withdrawn entries, in order.
  std::span<const OutputId> get_flagged_outputs_from(OutputId begin) const {
    return {std::ranges::lower_bound(flagged_, begin), flagged_.end()};
  }

  /// How many producers have their first entry before `end`.
  int count_producers_before(OutputId end) const {
    return end == OutputId{} ? 0 : producer_counts_[to_index(end) - 1];
  }
  /// The bytes of entries [begin, end) by locality relative to `from`, in logarithmic time.
  BytesByLocality sum_bytes(OutputId begin, OutputId end, NodeId from) const {
    const auto sum_range = [&](const auto& sums, auto key) {
      const auto found = sums.find(key);
      return found == sums.end() ? Bytes{}
                                 : found->second.get_sum_before(end) - found->second.get_sum_before(begin);
    };
    const Bytes node = sum_range(nodes_, from);
    const Bytes rack = sum_range(racks_, cluster_.get_rack(from));
    return {node, rack - node, all_.get_sum_before(end) - all_.get_sum_before(begin) - rack};
  }

  bool is_intact(OutputId output) const { return service_.is_intact(outputs_[output].location.value()); }
  bool is_served(OutputId output, NodeId reader) const {
    return !outputs_[output].location || service_.is_served(*outputs_[output].location, reader);
  }

 private:
  /// Running totals over a subset of the entries.
  struct PrefixSums {
    std::vector<OutputId> entries;
    std::vector<Bytes> totals{Bytes{}};  ///< before each entry, and after the last

    void add(OutputId output, Bytes bytes) {
      totals.push_back(bytes + totals.back());
      entries.push_back(output);
    }
    Bytes get_sum_before(OutputId end) const {
      return totals[std::ranges::lower_bound(entries, end) - entries.begin()];
    }
  };

  const Cluster& cluster_;
  const ShuffleService& service_;
  IdVector<OutputId, ShuffleOutput> outputs_;
  std::vector<std::vector<OutputId>> entries_;
  std::vector<int> producer_counts_;
  std::vector<OutputId> flagged_;
  PrefixSums all_;
  std::unordered_map<RackId, PrefixSums> racks_;
  std::unordered_map<NodeId, PrefixSums> nodes_;
};

}  // namespace faultline
