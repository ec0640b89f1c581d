#include <doctest/doctest.h>

#include <cmath>
#include <format>

#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

TEST_CASE("the default checkpoint strategy completes a checkpoint on random short or state-heavy jobs") {
  Random random{14};
  for (int sample = 0; sample < 40; ++sample) {
    const double length = 5 * std::pow(200, random.draw_fraction());
    // A first checkpoint after 1 s must be able to complete.
    const double upload = length * std::min(10.0, length / 4) * random.draw_fraction();
    const std::string text = std::format(
        R"({{"cluster": {{"nodes_per_rack": 4, "storage": {{"kind": "external", "bandwidth": "100MB/s"}}}},
            "workload": {{"stages": [{{"tasks": {}, "task_time": "{:.1f}s", "state": "{:.0f}MB"}}]}}}})",
        4 + random.draw_index(5), length, upload * 100);
    INFO(text);
    CHECK(sum_counter(simulate_scenario(text, "checkpoint"), Counter::checkpoints) >= 1);
  }
}

}  // namespace
}  // namespace faultline
