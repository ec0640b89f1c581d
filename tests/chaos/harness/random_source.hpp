#pragma once

#include <cmath>
#include <initializer_list>
#include <vector>

#include "sim/kernel/random.hpp"

namespace faultline::chaos {

/// The random choices from which a scenario is generated.
class RandomSource {
 public:
  explicit RandomSource(Random random) : random_(random) {}

  Fraction draw_fraction() { return random_.draw_fraction(); }
  bool draw_bool(Fraction probability) { return draw_fraction() < probability; }
  /// Both bounds are inclusive.
  int draw_int(int low, int high) { return low + static_cast<int>(random_.draw_index(high - low + 1)); }
  double draw_log_uniform(double low, double high) { return low * std::pow(high / low, draw_fraction()); }

  template <class T>
  T draw_from(const std::vector<T>& choices) {
    return choices.at(random_.draw_index(choices.size()));
  }
  template <class T>
  T draw_from(std::initializer_list<T> choices) {
    return choices.begin()[random_.draw_index(choices.size())];
  }

 private:
  Random random_;
};

}  // namespace faultline::chaos
