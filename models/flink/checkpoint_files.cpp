#include "models/flink/checkpoint_files.hpp"

#include <algorithm>

namespace faultline::flink {

std::map<NodeId, Bytes> StateUpload::compute_file_sizes() const {
  std::map<NodeId, Bytes> sizes;
  for (const StateShare& share : shares) sizes[share.node] += share.bytes;
  return sizes;
}

Bytes CheckpointFiles::sum_sizes(std::span<const FileSegment> segments) {
  Bytes size;
  for (const FileSegment& segment : segments) size += segment.extent.bytes;
  return size;
}

void CheckpointFiles::add(StateUpload upload) {
  std::map<NodeId, Bytes> offsets;
  for (const auto& [instance, node, bytes] : upload.shares) {
    const File& file = upload.files.at(node);
    const Bytes from = std::exchange(offsets[node], offsets[node] + bytes);
    for (const Extent& extent : file.get_extents(from / file.size(), (from + bytes) / file.size()))
      segments_[instance].push_back({node, extent});
  }
  for (auto& [node, file] : upload.files) files_.push_back(std::move(file));
}

void CheckpointFiles::redistribute_state(std::span<const StateShare> targets) {
  std::map<StageId, std::vector<FileSegment>> stored;
  for (const auto& [instance, segments] : std::exchange(segments_, {}))
    stored[instance.first].append_range(segments);
  std::map<StageId, std::vector<StateShare>> requests;
  for (const StateShare& target : targets) {
    if (stored.contains(target.instance.first)) requests[target.instance.first].push_back(target);
  }
  for (auto& [stage, shares] : requests) {
    Bytes requested;
    for (const StateShare& share : shares) requested += share.bytes;
    const double scale = sum_sizes(stored[stage]) / requested;
    for (StateShare& share : shares) share.bytes = share.bytes * scale;
    assign_segments(stored[stage], std::move(shares));
  }
}

// Each byte is assigned once. A node first gets its own uploads, and then what other nodes do not need.
void CheckpointFiles::assign_segments(std::span<const FileSegment> segments,
                                      std::vector<StateShare> requests) {
  static constexpr Bytes epsilon{0.5};
  std::multimap<NodeId, Extent> unassigned;
  for (const FileSegment& segment : segments) unassigned.emplace(segment.uploader, segment.extent);
  const auto fill_request = [&](StateShare& request, auto next, auto end) {
    while (next != end && request.bytes >= epsilon) {
      auto& [uploader, extent] = *next;
      const Bytes bytes = std::min(request.bytes, extent.bytes);
      segments_[request.instance].push_back({uploader, {extent.block, bytes}});
      request.bytes -= bytes;
      extent.bytes -= bytes;
      if (extent.bytes < epsilon) next = unassigned.erase(next);
    }
  };
  for (StateShare& request : requests)
    fill_request(request, unassigned.lower_bound(request.node), unassigned.upper_bound(request.node));
  for (StateShare& request : requests) fill_request(request, unassigned.begin(), unassigned.end());
}

void CheckpointFiles::add_reads(const StateShare& requested, std::vector<ReadRequest>& reads) const {
  const auto segments = segments_.find(requested.instance);
  if (segments == segments_.end()) return;
  const Fraction needed = std::min(1.0, requested.bytes / sum_sizes(segments->second));
  for (const FileSegment& segment : segments->second)
    reads.push_back({requested.node, {segment.extent.block, segment.extent.bytes * needed}});
}

}  // namespace faultline::flink
