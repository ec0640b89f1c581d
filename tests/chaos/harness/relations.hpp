#pragma once

#include <string_view>

#include "analysis/metrics/run_metrics.hpp"
#include "tests/chaos/harness/observers.hpp"
#include "tests/support/forked_workers.hpp"

namespace faultline::chaos {

/// A scenario file, and the result of the first run of its first strategy. Relations rerun it with changes,
/// as `faultline run` does, so the calling process must not have built a ResourceSolver.
struct ReferenceRun {
  std::string_view text;
  const Scenario* scenario = nullptr;
  RunResult result;
  ForkedWorkerOptions options{};
};

InvariantViolation check_same_seed(const ReferenceRun& reference);
InvariantViolation check_added_strategy(const ReferenceRun& reference);
InvariantViolation check_late_fault(const ReferenceRun& reference);

struct MetamorphicRelation {
  std::string_view name;
  InvariantViolation (*check)(const ReferenceRun&);
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): its length follows the list
inline constexpr MetamorphicRelation relations[]{{"same seed", check_same_seed},
                                                 {"added strategy", check_added_strategy},
                                                 {"late fault", check_late_fault}};

}  // namespace faultline::chaos
