#include "models/storage/file.hpp"

#include <algorithm>
#include <utility>

#include "models/storage/file_system.hpp"

namespace faultline {

File& File::operator=(File&& other) noexcept {
  File moved(std::move(other));
  std::swap(file_system_, moved.file_system_);
  blocks_.swap(moved.blocks_);
  ends_.swap(moved.ends_);
  return *this;
}

File::~File() {
  for (const BlockId block : blocks_) file_system_->remove_block(block);
}

void File::append(File other) {
  if (other.blocks_.empty()) return;
  file_system_ = other.file_system_;
  const Bytes offset = size();
  for (const Bytes end : other.ends_) ends_.push_back(offset + end);
  blocks_.append_range(std::exchange(other.blocks_, {}));
}

bool File::is_lost() const {
  return std::ranges::any_of(blocks_, [this](BlockId block) { return file_system_->is_lost(block); });
}

std::vector<Extent> File::get_extents(Fraction from, Fraction to) const {
  std::vector<Extent> extents;
  // A tiny part of an adjacent block is rounding error, and must not make a reader depend on that block.
  const Bytes tolerance = size() * ((to - from) * 1e-9);
  Bytes position = size() * from;
  for (auto end = std::ranges::upper_bound(ends_, position); end != ends_.end() && position < size() * to;
       ++end) {
    const Bytes bytes = std::min(*end, size() * to) - position;
    if (bytes > tolerance) extents.push_back({blocks_[static_cast<std::size_t>(end - ends_.begin())], bytes});
    position = *end;
  }
  return extents;
}

}  // namespace faultline
