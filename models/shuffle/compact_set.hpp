#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace faultline {

/// One of many sets that contain mostly the same few numbers from a large range, such as each consumer's
/// missing outputs. It uses one bit for each number that any of the sets has contained.
class CompactSet {
 public:
  /// Shared by those sets: maps each number to its bit.
  class BitIndex {
    friend CompactSet;
    std::vector<std::uint32_t> positions_;  ///< 1-based; 0 if unassigned
    std::uint32_t used_ = 0;
  };

  explicit CompactSet(BitIndex& bit_index) : bit_index_(bit_index) {}

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  bool contains(std::size_t number) const {
    return number < bit_index_.positions_.size() && bit_index_.positions_[number] < members_.size() &&
           members_[bit_index_.positions_[number]];
  }

  void insert(std::size_t number) {
    if (contains(number)) return;
    if (number >= bit_index_.positions_.size()) bit_index_.positions_.resize(number + 1);
    if (bit_index_.positions_[number] == 0) bit_index_.positions_[number] = ++bit_index_.used_;
    if (bit_index_.positions_[number] >= members_.size()) members_.resize(bit_index_.used_ + 1);
    members_[bit_index_.positions_[number]] = true;
    ++size_;
  }

  void erase(std::size_t number) {
    if (!contains(number)) return;
    members_[bit_index_.positions_[number]] = false;
    --size_;
  }

 private:
  BitIndex& bit_index_;
  std::vector<bool> members_;
  std::size_t size_ = 0;
};

}  // namespace faultline
