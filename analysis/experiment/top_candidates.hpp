#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/experiment/goal.hpp"
#include "analysis/experiment/study.hpp"

namespace faultline {

/// One strategy at one point.
struct Candidate {
  std::size_t point = 0;  ///< an index into StudyResults::points
  std::size_t strategy = 0;

  auto operator<=>(const Candidate&) const = default;
};

/// A candidate that is, or may be, less correct than the current settings.
struct Rejection {
  Candidate candidate;
  std::vector<LossComparison> regressions;
  bool has_gain = false;  ///< see has_apparent_gain()
};

/// The selection among some candidates.
struct TopCandidates {
  std::vector<Candidate> candidates;  ///< of points with identical runs, only the first
  /// The significant winner, else the current settings. If no candidate meets the requirements, the closest.
  Candidate best{};
  std::vector<Candidate> ties{};  ///< neither rejected nor significantly worse than the best
  bool meets_requirements = false;
  bool has_feasible_candidate = false;  ///< a non-rejected candidate meets the requirements
  /// The best meets the requirements and significantly beats the current settings or, in a choice among
  /// strategies, every other strategy.
  bool is_significant = false;
  Candidate leader{};                  ///< best non-rejected point estimate
  std::optional<Candidate> current{};  ///< of best's strategy; unset if it was not run
  std::vector<Rejection> rejected{};

  bool is_rejected(Candidate candidate) const {
    return std::ranges::contains(rejected, candidate, &Rejection::candidate);
  }
};

/// One strategy's settings in one environment.
struct SettingCandidates {
  std::map<Candidate, std::size_t> change_counts{};  ///< the keys that differ from the current settings
  std::optional<Candidate> current{};
};

/// Selects a winner. `tail` is the significance level of each comparison with the current settings.
TopCandidates choose_setting(const StudyResults& results, const Goal& goal, const SettingCandidates& settings,
                             const Scenario& scenario, double tail);
/// Selects among the best candidates of one or more `tops`.
TopCandidates choose_among_tops(const StudyResults& results, const Goal& goal,
                                std::span<const TopCandidates> tops, double tail = tail_probability);

inline const StrategyResult& get_candidate_result(const StudyResults& results, Candidate candidate) {
  return results.points[candidate.point].strategies[candidate.strategy];
}
inline const Point& get_candidate_point(const Study& study, const StudyResults& results,
                                        Candidate candidate) {
  return study.points[results.points[candidate.point].point];
}

}  // namespace faultline
