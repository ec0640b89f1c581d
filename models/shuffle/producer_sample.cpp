#include "models/shuffle/producer_sample.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

namespace faultline {

std::vector<int> sample_producers(int producers, int consumer, Fraction share, int min_size,
                                  SampleBlocks blocks) {
  min_size = std::max(static_cast<int>(std::ceil(share * producers)), min_size);
  const int block_count = std::min(min_size, blocks.count);
  const int block_size = (min_size + block_count - 1) / block_count;
  if (block_count * block_size >= producers) return {std::from_range, std::views::iota(0, producers)};
  // Multiples of the golden ratio are evenly spread for any range of consumers, such as one wave.
  const double offset = std::fmod((consumer + 1) * std::numbers::phi, 1.0);
  const double step = std::max(1.0, 1.0 * producers / std::max(blocks.nodes, block_count * block_size));
  std::vector<int> sample;
  for (int block = 0; block < block_count; ++block) {
    for (int item = 0; item < block_size; ++item)
      sample.push_back(static_cast<int>((block + offset) * producers / block_count + item * step) %
                       producers);
  }
  return sample;
}

}  // namespace faultline
