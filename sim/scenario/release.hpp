#pragma once

#include <array>
#include <string_view>

namespace faultline {

/// A release of a real system. "3.5" is the newest 3.5.x, and "4" or "4.x" the newest 4.x.
class Release {
 public:
  Release() = default;
  /// Ignores a vendor's suffix, as in "3.5.1-amzn-0". Throws InputError.
  explicit Release(std::string_view text);

  /// Whether this is older than every release whose number begins with `prefix`.
  bool is_before(std::string_view prefix) const;
  /// Whether this is newer than every release whose number begins with `prefix`.
  bool is_after(std::string_view prefix) const;

 private:
  std::array<int, 3> numbers_{};  ///< -1 where omitted
};

/// An empty bound is open.
struct ReleaseRange {
  std::string_view since{};
  std::string_view before{};

  bool contains(const Release& release) const {
    return (since.empty() || !release.is_before(since)) && (before.empty() || release.is_before(before));
  }
};

/// A key's default in the releases that precede `before`.
struct EarlierDefault {
  std::string_view before;
  std::string_view fallback;
};

/// A key or alias that only some releases read.
struct ReleaseName {
  std::string_view name;
  ReleaseRange releases;
};

}  // namespace faultline
