#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/experiment/goal.hpp"
#include "analysis/experiment/space.hpp"

namespace faultline {

/// A value index for each dimension.
using Setting = std::vector<int>;
/// The index that leaves a key at the scenario's value.
inline constexpr int unchanged_index = -1;

/// The search's interface to the simulator.
struct SearchEvaluator {
  /// False if the scenario rejects the setting, for example because two keys conflict.
  std::function<bool(const Setting&)> is_valid;
  /// The first `runs` runs of each setting. Earlier runs are cached.
  std::function<std::vector<StrategyResult>(std::span<const Setting>, int runs)> run_settings;
};

struct SearchPlan {
  Goal goal;
  int min_runs = 1;  ///< of any setting that is tried
  int runs = 1;      ///< of the finalists, unless a requirement on a share needs more
  std::uint64_t seed = 0;
  Scenario scenario{};  ///< determines the primary field
};

/// A setting that has an apparent gain over the current settings, but higher losses.
struct RejectedSetting {
  Setting setting;
  std::vector<LossComparison> regressions;
};

struct SearchResult {
  Setting best;
  int runs = 0;               ///< the final run count of `best`
  int confirmation_runs = 0;  ///< at least `runs`; more if the search had budget left
  std::size_t settings_tried = 0;
  std::size_t runs_made = 0;
  std::vector<RejectedSetting> rejected{};  ///< the largest apparent gain first
};

/// Samples the whole space with few runs per setting, then refines the best with increasing run counts. All
/// settings get the same faults, and one is dropped once the leader significantly beats it. The result never
/// has higher losses than the current settings, which are returned if all others do. nullopt if no setting is
/// valid.
std::optional<SearchResult> search_settings(std::span<const Dimension> dimensions, const SearchPlan& plan,
                                            const SearchEvaluator& evaluator);

}  // namespace faultline
