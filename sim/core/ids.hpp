#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace faultline {

/// A host. The order is: nodes rack by rack, then spares, then the hosts outside the racks.
enum class NodeId : std::int32_t {};
enum class RackId : std::int32_t {};
/// An index into Workload::jobs.
enum class JobId : std::int32_t {};
/// An index into Job::stages.
enum class StageId : std::int32_t {};
/// A zero-based run index.
enum class RunId : std::int32_t {};

template <class Id>
constexpr std::size_t to_index(Id id) {
  return static_cast<std::size_t>(id);
}

/// The ids in [0, count), for range-based for loops.
template <class Id>
class IdRange {
 public:
  struct Iterator {
    std::size_t offset;
    constexpr Id operator*() const { return static_cast<Id>(offset); }
    constexpr void operator++() { ++offset; }
    constexpr bool operator==(const Iterator&) const = default;
  };
  constexpr explicit IdRange(std::size_t count) : count_(count) {}
  constexpr Iterator begin() const { return {0}; }
  constexpr Iterator end() const { return {count_}; }

 private:
  std::size_t count_;
};

/// A vector that is indexed by the strong type `Id`.
template <class Id, class T>
class IdVector : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::Base;
  Base::reference operator[](Id id) { return Base::operator[](to_index(id)); }
  Base::const_reference operator[](Id id) const { return Base::operator[](to_index(id)); }
  IdRange<Id> get_ids() const { return IdRange<Id>{Base::size()}; }
  Id add(T element) {
    Base::push_back(std::move(element));
    return static_cast<Id>(Base::size() - 1);
  }
};

}  // namespace faultline
