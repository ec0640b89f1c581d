#pragma once

#include <string>
#include <vector>

#include "analysis/experiment/break_even.hpp"
#include "analysis/experiment/reference.hpp"
#include "analysis/experiment/top_candidates.hpp"

namespace faultline {

/// The best among some points.
struct Ranking {
  std::vector<std::string> environment;  ///< shared values, by axis; empty for the other axes
  std::vector<std::size_t> points{};     ///< indices into StudyResults::points
  std::vector<TopCandidates> by_strategy{};
  TopCandidates overall{};
};

/// The analysis of a sweep's results.
struct SweepAnalysis {
  Goal goal;
  /// With environment axes, its choices are the best of those per environment, and none is significant.
  Ranking all{};
  /// Empty unless the study has an environment axis.
  std::vector<Ranking> by_environment{};
  std::vector<std::size_t> environment_indices{};  ///< by point: an index into by_environment
  std::vector<std::size_t> ineffective_axes{};     ///< all of whose values gave the same results
  std::vector<Crossing> crossings{};

  /// One per environment, or the only one.
  std::span<const Ranking> get_rankings() const {
    return by_environment.empty() ? std::span{&all, 1} : std::span{by_environment};
  }
  /// The ranking of the points that share the environment of `point`.
  const Ranking& get_ranking(std::size_t point) const {
    return by_environment.empty() ? all : by_environment[environment_indices[point]];
  }
};

/// `results` must have at least one point.
SweepAnalysis analyze_sweep(const Study& study, const StudyResults& results);

/// How a candidate is marked in tables.
enum class CandidateStatus : std::uint8_t { best, current, tie, rejected, other };
/// Among the points of the same strategy and environment.
CandidateStatus get_status(const SweepAnalysis& findings, Candidate candidate);

/// Whether every run has identical results.
bool has_identical_runs(const StrategyResult& first, const StrategyResult& second);

/// Whether these are the values that the scenario has without the sweep.
bool is_current(const Study& study, std::span<const std::string> values);

}  // namespace faultline
