#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sim/scenario/distribution.hpp"
#include "sim/scenario/fault.hpp"

namespace faultline {

/// A random stream. Each use derives its own named stream, so that adding a draw changes no other.
class Random {
 public:
  explicit Random(std::uint64_t seed);

  /// An independent stream that depends on this stream's id and `keys`, not on previous draws.
  template <class... Keys>
  Random derive_stream(Keys... keys) const {
    Random stream = *this;
    ((stream = Random{stream.stream_id_ ^ hash_key(keys)}), ...);
    return stream;
  }

  /// In [0, 1).
  Fraction draw_fraction();
  /// In [0, count).
  std::size_t draw_index(std::size_t count);
  Seconds draw_duration(const Distribution& distribution);
  /// Draws the length of the gap that contains an arbitrary instant: the density is weighted by length.
  Seconds draw_length_biased_gap(const Distribution& distribution);
  /// `count` distinct indices below `size`, in random order.
  std::vector<std::size_t> sample_indices(std::size_t size, std::size_t count);
  std::vector<std::size_t> sample_indices(std::size_t size, const TargetSubset& subset);

  // A uniform random bit generator.
  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }
  result_type operator()();

 private:
  static std::uint64_t hash_key(std::string_view name);
  template <class Key>
    requires std::is_integral_v<Key> || std::is_enum_v<Key>
  static std::uint64_t hash_key(Key key) {
    return static_cast<std::uint64_t>(key);
  }

  std::uint64_t stream_id_;
  std::uint64_t state_;
};

}  // namespace faultline
