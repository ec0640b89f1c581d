#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/metrics/strategy_result.hpp"

namespace faultline {

/// A way in which faults delay a run.
enum class OverheadKind : std::uint8_t {
  lost_work,
  detection,
  back_off,
  slot_wait,
  restore,
  down_time,
  slowdown
};

struct Overhead {
  OverheadKind kind;
  Fraction share;  ///< of the cluster's core time
};

/// The overhead with the most core time in an average run. nullopt if none is large enough to explain the
/// delay.
std::optional<Overhead> find_largest_overhead(const StrategyResult& result);

/// "lost work (41.0% of the cluster's time)".
std::string describe_overhead(const Overhead& overhead);

/// To one decimal: "41.0%", or "<0.1%".
std::string format_time_share(Fraction share);

}  // namespace faultline
