#pragma once

#include <vector>

#include "sim/core/units.hpp"

namespace faultline {

/// For producers sorted by node, on `nodes` nodes: a sample consists of `count` blocks of adjacent nodes.
struct SampleBlocks {
  int count = unlimited_count;
  int nodes = 1;
};

/// A consumer reads a little from every producer. It is simulated as reading more from an evenly spread
/// sample that differs per consumer, which keeps the cost of an exchange linear. `share` is the consumer's
/// fraction of the output.
std::vector<int> sample_producers(int producers, int consumer, Fraction share, int min_size,
                                  SampleBlocks blocks = {});

}  // namespace faultline
