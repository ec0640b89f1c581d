#include "models/spark/speculation_candidates.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "sim/kernel/random.hpp"

namespace faultline::spark {
namespace {

TEST_CASE("the first speculation deadline equals the minimum over all candidates") {
  Random random{1};
  SpeculationCandidates candidates;
  std::map<AttemptId, SpeculationCandidates::Candidate> running;
  for (int step = 0; step < 500; ++step) {
    const SpeculationCandidates::Candidate added{step, 1_s * step,
                                                 static_cast<double>(random.draw_index(10))};
    running.emplace(AttemptId{step}, added);
    candidates.add_attempt(AttemptId{step}, added);
    const auto min_rate = static_cast<double>(1 + random.draw_index(10));
    candidates.set_min_efficient_rate(min_rate);

    Seconds expected = Seconds::make_unlimited();
    for (const SpeculationCandidates::Candidate& candidate : running | std::views::values)
      expected = std::min(expected, candidate.launch_time + (candidate.read_rate < min_rate ? 5_s : 10_s));
    const SpeculationCandidates::Deadline deadline = candidates.find_first_deadline(5_s, 2).value();
    CHECK(deadline.time.value() == expected.value());
    if (running.size() < 20) continue;
    CHECK(candidates.remove_attempt(deadline.attempt));
    running.erase(deadline.attempt);
  }
}

}  // namespace
}  // namespace faultline::spark
