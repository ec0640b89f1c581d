#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/metrics/fields.hpp"
#include "analysis/metrics/losses.hpp"
#include "sim/parser/reader.hpp"

namespace faultline {

/// A bound on a result, such as success_share>=99.9%.
struct Requirement {
  std::string text;
  const Field* field = nullptr;
  bool is_lower_bound = false;
  double bound = 0;

  /// The amount by which `value` violates the bound; 0 if it does not.
  double get_violation(double value) const;
  /// Whether the entire confidence interval meets the bound, and whether none of it does.
  bool is_significantly_met(const StrategyResult& result) const;
  bool is_significantly_missed(const StrategyResult& result) const;
};

/// The ranking criteria, in order: the requirements, the losses that the goal does not permit, the objective.
struct Goal {
  const Field* objective = nullptr;  ///< null: the verdict's default metric
  bool maximize = false;
  std::vector<Requirement> requirements{};
  bool is_conservative = false;  ///< test requirements at the worse end of the interval
  /// A smaller gain in a stream's visible lag does not justify more core time for protection.
  Seconds negligible_lag{};

  bool is_stated() const { return objective != nullptr || !requirements.empty(); }
  /// Zero if all requirements are met.
  double compute_violation(const StrategyResult& result) const;
  bool is_met_by(const StrategyResult& result) const { return compute_violation(result) == 0; }
  /// The run count that the goal's percentiles need.
  int get_min_runs(const Scenario& scenario) const;
  /// The objective, or else the verdict's default field.
  const Field& get_primary_field(const Scenario& scenario) const;
  bool is_maximized(const Scenario& scenario) const {
    return objective != nullptr ? maximize : get_primary_field(scenario).metric == "availability";
  }
};

/// Throws InputError.
Goal make_goal(const ScenarioFile& file);

/// The losses that the goal itself limits, by a requirement or an objective on a mean or a share, when these
/// two are compared.
LossSet find_permitted_losses(const Goal& goal, const StrategyResult& first, const StrategyResult& second);

/// The losses that the goal does not permit, and in which `candidate` is or may be worse than `current`.
/// Duplicate and overcounted records count only where `current` has none. A candidate with any is never
/// recommended.
std::vector<LossComparison> find_regressions(const StrategyResult& candidate, const StrategyResult& current,
                                             const Goal& goal);

/// Whether `candidate` is better than `current` if its regressions are ignored: faster or otherwise better in
/// the primary field, closer to the requirements, or lower in another loss.
bool has_apparent_gain(const StrategyResult& candidate, const StrategyResult& current, const Goal& goal,
                       const Scenario& scenario);

/// The one-sided significance level that limits the family-wise error rate of `comparison_count` comparisons
/// to 5% (Bonferroni).
double get_shared_tail(std::size_t comparison_count);

/// The paired comparison of two results under a goal.
struct Advantage {
  bool is_better = false;
  bool has_evidence = false;      ///< better, with statistical significance
  bool by_losses = false;         ///< decided by the losses, not by the objective
  bool has_higher_loss = false;   ///< worse in a loss that the goal does not permit
  bool is_deterministic = false;  ///< a single deterministic run

  /// Whether the result may be reported as better.
  bool is_significant() const { return is_better && !has_higher_loss && (has_evidence || is_deterministic); }
};
Advantage compute_advantage(const StrategyResult& own, const StrategyResult& other, const Goal& goal,
                            double tail = tail_probability);

/// The gain of `own` over `other` in the primary field; negative if it is worse.
std::optional<Estimate> estimate_gain(const StrategyResult& own, const StrategyResult& other,
                                      const Goal& goal, const Scenario& scenario);

/// An index into `candidates`.
std::size_t find_best_index(std::span<const StrategyResult* const> candidates, const Goal& goal);
/// The indices of the candidates that are not significantly worse than the one at `best`. Together with it,
/// they contain the true best with 95% confidence.
std::vector<std::size_t> find_ties(std::span<const StrategyResult* const> candidates, std::size_t best,
                                   const Goal& goal);

}  // namespace faultline
