#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "sim/core/units.hpp"

namespace faultline {

class FileSystem;

/// A unit of placement, loss and replication.
enum class BlockId : std::int32_t {};

/// Part of one block.
struct Extent {
  BlockId block;
  Bytes bytes;
};

/// The failure cause of a job whose output is_lost() when the job ends.
inline constexpr std::string_view lost_result_cause = "part of its output was lost with every replica";

/// Durable data. Its blocks are deleted with it.
class File {
 public:
  File() = default;
  explicit File(FileSystem& file_system) : file_system_(&file_system) {}
  File(File&& other) noexcept = default;
  File& operator=(File&& other) noexcept;
  ~File();

  Bytes size() const { return ends_.empty() ? Bytes{} : ends_.back(); }
  /// The extents between two fractions of its size.
  std::vector<Extent> get_extents(Fraction from = 0, Fraction to = 1) const;
  void append(File other);
  /// Whether all replicas of any of its blocks are permanently lost.
  bool is_lost() const;

 private:
  friend FileSystem;
  void add_block(BlockId block, Bytes bytes) {
    ends_.push_back(size() + bytes);
    blocks_.push_back(block);
  }

  FileSystem* file_system_ = nullptr;
  std::vector<BlockId> blocks_;
  std::vector<Bytes> ends_;
};

}  // namespace faultline
