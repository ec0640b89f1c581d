#pragma once

#include <vector>

#include "analysis/experiment/findings.hpp"
#include "analysis/experiment/search.hpp"

namespace faultline {

/// The ID of the first run that confirms a winner. No search reaches it.
inline constexpr RunId first_confirmation_run{100'000'000};

/// A setting that the search rejected in spite of an apparent gain.
struct RejectedPoint {
  std::vector<std::string> values;
  std::vector<LossComparison> regressions;
  std::optional<std::size_t> point{};  ///< index into Study::points, if it has confirmation runs
};

/// The search result for one strategy.
struct TuningResult {
  std::size_t strategy = 0;
  std::size_t point = 0;  ///< the winner's index in Study::points; 0 is the current settings
  std::vector<std::size_t> axes{};
  std::vector<std::size_t> at_range_end{};  ///< the axes whose best value may lie beyond those given
  SearchResult search{};
  std::vector<RejectedPoint> rejected{};
};

/// Throws InputError for a value that is never valid for its key, or an axis without a valid value.
void check_axes(Study& study);

/// Tunes each strategy that an axis affects. `study` must have the current settings as its only point. Adds a
/// point for each winner and for the first few rejected settings, and sets the study's runs to confirmation
/// runs that are not yet simulated. Throws InputError.
std::vector<TuningResult> tune_study(Study& study, const PointRunner& run_points);

/// A winner compared with the current settings on the confirmation runs.
struct Confirmation {
  const StrategyResult* current = nullptr;
  const StrategyResult* winner = nullptr;
  bool is_change = false;
  Advantage advantage{};
  std::vector<LossComparison> regressions{};
  bool meets_requirements = false;
  bool current_meets_requirements = false;
  Goal effective_goal{};           ///< the goal; for a stream with equal availability, its lag
  std::optional<Estimate> gain{};  ///< in that goal's primary field; positive is better
  std::optional<Fraction> gain_share{};

  /// Only a confirmed winner is recommended.
  bool is_confirmed() const {
    return advantage.is_significant() && regressions.empty() && meets_requirements;
  }
  const StrategyResult& get_recommended_result() const { return is_confirmed() ? *winner : *current; }
};
Confirmation confirm_winner(const Study& study, const StudyResults& results, const TuningResult& tuning);

/// The search's rejected settings. `point` stays set only if the confirmation runs also show a regression,
/// and `regressions` is then from those runs.
std::vector<RejectedPoint> measure_rejected_points(const Study& study, const StudyResults& results,
                                                   const TuningResult& tuning);

}  // namespace faultline
