#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/experiment/goal.hpp"
#include "analysis/experiment/study.hpp"

namespace faultline {

/// A break-even: the value on one axis at which the better of two strategies changes.
struct Crossing {
  std::size_t axis = 0;
  std::vector<std::string> others;  ///< the values of the other axes; its own is empty
  std::size_t better_below = 0;     ///< a strategy index
  std::size_t better_above = 0;
  double value = 0;  ///< in the base unit, interpolated
  /// The nearest points at which each strategy is significantly better, at 95%.
  double low = 0;
  double high = 0;
  /// Set if this strategy wins its side by failing less, and the other wins where no such difference was
  /// observed. That is not a break-even: more runs may move it, and `low` and `high` are not bounds.
  std::optional<std::size_t> safer{};
};

/// For each pair of strategies, along each numeric axis.
std::vector<Crossing> find_crossings(const Study& study, const StudyResults& results, const Goal& goal);

/// Adds values to the study's only axis around each crossing, until its interval is as narrow as the runs
/// allow. If the scenario sets `precision`, also adds runs until that is reached.
StudyResults refine_crossings(Study& study, const PointRunner& run_points);

}  // namespace faultline
