#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "models/dataflow/split_assignment.hpp"
#include "models/storage/operation.hpp"

namespace faultline::flink {

/// A stage's instance in a slot.
using SubtaskKey = std::pair<StageId, pipeline::SlotId>;

/// A part of a checkpoint's bytes, the instance that owns it, and that instance's node.
struct StateShare {
  SubtaskKey instance;
  NodeId node;
  Bytes bytes;
};

/// State or buffers to upload. Each node writes one file, which contains its shares in order.
struct StateUpload {
  std::vector<StateShare> shares;
  std::map<NodeId, File> files;  ///< set when the upload has ended

  std::map<NodeId, Bytes> compute_file_sizes() const;
};

/// Stored files, and the segments of them that each instance restores.
class CheckpointFiles {
 public:
  bool empty() const { return files_.empty(); }
  void add(StateUpload upload);
  void remove_instance(SubtaskKey instance) { segments_.erase(instance); }
  /// Redistributes each stage's segments to the instances of a new layout, in proportion to `targets`.
  void redistribute_state(std::span<const StateShare> targets);
  /// Increments may overlap, so an instance's segments can exceed `requested`.
  void add_reads(const StateShare& requested, std::vector<ReadRequest>& reads) const;

 private:
  struct FileSegment {
    NodeId uploader;
    Extent extent;
  };

  static Bytes sum_sizes(std::span<const FileSegment> segments);
  void assign_segments(std::span<const FileSegment> segments, std::vector<StateShare> requests);

  std::vector<File> files_;  ///< keeps the segments' blocks in storage
  std::map<SubtaskKey, std::vector<FileSegment>> segments_;
};

}  // namespace faultline::flink
