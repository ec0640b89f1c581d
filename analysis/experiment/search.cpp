#include "analysis/experiment/search.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "analysis/experiment/findings.hpp"
#include "sim/kernel/random.hpp"

namespace faultline {
namespace {

/// The factor by which the run count grows per round.
constexpr int round_growth = 3;
constexpr double first_round_share = 0.45;
constexpr int max_share_runs = 100'000;
/// A dimension with at most this many values is searched exhaustively in the first round.
constexpr int max_exhaustive_size = 7;

class SettingSearch {
 public:
  SettingSearch(std::span<const Dimension> dimensions, const SearchPlan& plan,
                const SearchEvaluator& evaluator)
      : dimensions_(dimensions), plan_(plan), evaluator_(evaluator), conservative_goal_(plan.goal) {
    conservative_goal_.is_conservative = true;
    for (const Dimension& dimension : dimensions) grid_size_ *= static_cast<double>(dimension.values.size());
    rounds_.push_back(std::min(plan.runs, std::max({4, plan.runs / 8, plan.min_runs})));
    while (rounds_.back() < plan.runs) rounds_.push_back(std::min(plan.runs, rounds_.back() * round_growth));
    // A fifth of a full grid's runs, minus the runs of two settings, which confirm the winner.
    const double max_settings = 10 + 10 * static_cast<double>(dimensions.size());
    budget_ =
        (std::clamp(grid_size_ / 5, 10.0, plan.runs == 1 ? 3 * max_settings : max_settings) - 2) * plan.runs;
  }

  std::optional<SearchResult> run() {
    const std::size_t planned = rounds_.size();
    round_budget_ = budget_ * (planned == 1 ? 1 : first_round_share);
    const std::vector<Setting> first = filter_valid_settings(make_initial_settings());
    if (first.empty()) return std::nullopt;
    current_ = find_current_setting();
    leader_ = first.front();
    race_candidates(first);
    run_coordinate_descent();
    while (++round_ < planned || try_add_round()) {
      round_budget_ += round_ < planned
                           ? budget_ * (1 - first_round_share) / static_cast<double>(planned - 1)
                           : (4 + 2 * static_cast<double>(dimensions_.size())) * get_round_runs();
      race_candidates(select_finalists());
      run_coordinate_descent();
    }
    --round_;
    if (!is_admissible(evaluate_settings({&leader_, 1}, get_round_runs()).front())) leader_ = current_;
    revert_insignificant_changes();
    std::vector<RejectedSetting> rejected = list_rejected_settings();
    const auto extra_runs =
        static_cast<int>(std::clamp((budget_ - used_runs_) / 2, 0.0, plan_.runs == 1 ? 0 : 2.0 * plan_.runs));
    const int runs = get_round_runs();
    const auto runs_made = static_cast<std::size_t>(used_runs_);
    return SearchResult{leader_, runs, runs + extra_runs, run_counts_.size(), runs_made, std::move(rejected)};
  }

 private:
  int get_round_runs() const { return rounds_[round_]; }
  int get_dimension_size(std::size_t dimension) const {
    return static_cast<int>(dimensions_[dimension].values.size());
  }

  std::vector<Setting> filter_valid_settings(std::vector<Setting> settings) const {
    std::set<Setting> seen;
    std::erase_if(settings, [&](const Setting& setting) {
      return !seen.insert(setting).second || !evaluator_.is_valid(setting);
    });
    return settings;
  }

  Setting find_current_setting() const {
    Setting setting;
    for (const Dimension& dimension : dimensions_)
      setting.push_back(dimension.current.value_or(unchanged_index));
    return evaluator_.is_valid(setting) ? setting : Setting(dimensions_.size(), unchanged_index);
  }

  /// The current settings first, so that they win a tie. Then the whole grid if it is small, or else a Latin
  /// hypercube.
  std::vector<Setting> make_initial_settings() const {
    const bool is_exhaustive = grid_size_ * get_round_runs() <= round_budget_;
    const auto count = static_cast<std::size_t>(
        is_exhaustive ? grid_size_ : std::max(2.0, 0.35 * round_budget_ / get_round_runs()));
    std::vector<Setting> settings(count + 1);
    std::size_t stride = 1;
    for (std::size_t dimension = 0; dimension < dimensions_.size(); ++dimension) {
      const int size = get_dimension_size(dimension);
      settings[0].push_back(dimensions_[dimension].current.value_or(size / 2));
      const std::vector<std::size_t> order =
          Random{plan_.seed}.derive_stream("tune", dimension).sample_indices(count, count);
      for (std::size_t row = 0; row < count; ++row)
        settings[row + 1].push_back(static_cast<int>(
            is_exhaustive ? row / stride % size : (2 * order[row] + 1) * size / (2 * count)));
      if (is_exhaustive) stride *= size;
    }
    return settings;
  }

  double count_new_runs(std::span<const Setting> settings, int count) const {
    double cost = 0;
    for (const Setting& setting : settings) {
      const auto found = run_counts_.find(setting);
      cost += std::max(0, count - (found == run_counts_.end() ? 0 : found->second));
    }
    return cost;
  }

  std::vector<StrategyResult> evaluate_settings(std::span<const Setting> settings, int count) {
    used_runs_ += count_new_runs(settings, count);
    for (const Setting& setting : settings) run_counts_[setting] = std::max(run_counts_[setting], count);
    return evaluator_.run_settings(settings, count);
  }

  /// The current settings are run for this only if `result` has a loss. A possible increase is left to the
  /// confirmation, since the few runs of an early round cannot exclude one.
  std::vector<LossComparison> find_observed_regressions(const StrategyResult& result) {
    if (!has_any_loss(result)) return {};
    std::vector<LossComparison> regressions =
        find_regressions(result, get_current_result(result.get_run_count()), plan_.goal);
    std::erase_if(regressions, [](const LossComparison& loss) { return loss.own_mean <= loss.other_mean; });
    return regressions;
  }
  bool is_admissible(const StrategyResult& result) { return find_observed_regressions(result).empty(); }

  const StrategyResult& get_current_result(int count) {
    if (!current_results_.contains(count))
      current_results_.emplace(count, std::move(evaluate_settings({&current_, 1}, count).front()));
    return current_results_.at(count);
  }

  /// The index of the best admissible result, or of the best result if none is admissible.
  std::size_t find_best_admissible_index(const std::vector<StrategyResult>& results, const Goal& goal) {
    std::vector<const StrategyResult*> candidates;
    for (const StrategyResult& result : results) {
      if (is_admissible(result)) candidates.push_back(&result);
    }
    if (candidates.empty()) {
      for (const StrategyResult& result : results) candidates.push_back(&result);
    }
    return static_cast<std::size_t>(candidates[find_best_index(candidates, goal)] - results.data());
  }

  /// The settings with at least `count` runs, except current settings outside the dimensions.
  std::vector<Setting> list_tried_settings(int count) const {
    std::vector<Setting> settings;
    for (const auto& [setting, run_count] : run_counts_) {
      if (run_count >= count && !std::ranges::contains(setting, unchanged_index)) settings.push_back(setting);
    }
    return settings;
  }

  /// Races `candidates` against the leader, up to this round's run count. True if the leader changes.
  bool race_candidates(std::vector<Setting> candidates) {
    std::erase(candidates, leader_);
    candidates.insert(candidates.begin(), leader_);
    for (std::size_t stage = 0; stage < round_ && candidates.size() > 1; ++stage) {
      const std::vector<StrategyResult> results = evaluate_settings(candidates, rounds_[stage]);
      if (!is_feasible(results.front())) continue;
      for (std::size_t other = candidates.size(); --other > 0;) {
        if (compute_advantage(results.front(), results[other], plan_.goal).has_evidence)
          candidates.erase(candidates.begin() + static_cast<std::ptrdiff_t>(other));
      }
    }
    const std::size_t winner =
        find_best_admissible_index(evaluate_settings(candidates, get_round_runs()), conservative_goal_);
    leader_ = candidates[winner];
    return winner > 0;
  }

  /// A leader that may still miss a requirement, or be rejected, must not eliminate safer settings.
  bool is_feasible(const StrategyResult& result) {
    return conservative_goal_.is_met_by(result) && is_admissible(result);
  }

  std::vector<Setting> list_neighbors(std::size_t dimension, int step) const {
    const int size = get_dimension_size(dimension);
    std::vector<int> indices{leader_[dimension] - step, leader_[dimension] + step};
    if (!dimensions_[dimension].is_ordered ||
        (round_ == 0 && size <= max_exhaustive_size && rounds_.size() > 1))
      indices.append_range(std::views::iota(0, size));
    std::vector<Setting> settings(indices.size(), leader_);
    for (auto&& [setting, index] : std::views::zip(settings, indices))
      setting[dimension] = std::clamp(index, 0, size - 1);
    return filter_valid_settings(std::move(settings));
  }

  /// Changes one key at a time, with decreasing step sizes, while that improves and budget remains.
  void run_coordinate_descent() {
    const int min_parts = round_ == 0 ? 6 : 12;
    const int max_parts = rounds_.size() == 1 ? 48 : 24;
    for (int parts = min_parts; parts <= max_parts;) {
      bool moved = false;
      for (std::size_t dimension = 0; dimension < dimensions_.size(); ++dimension) {
        const std::vector<Setting> candidates =
            list_neighbors(dimension, std::max(1, get_dimension_size(dimension) / parts));
        if (used_runs_ + count_new_runs(candidates, get_round_runs()) <= round_budget_ &&
            visited_.emplace(round_, leader_, candidates).second) {
          moved |= race_candidates(candidates);
        }
      }
      if (!moved) parts *= 2;
    }
  }

  /// The best settings of the last round, as many as half of this round's budget allows.
  std::vector<Setting> select_finalists() {
    const int previous_runs = rounds_[round_ - 1];
    std::vector<Setting> candidates = list_tried_settings(previous_runs);
    std::erase(candidates, leader_);
    std::vector<StrategyResult> results = evaluate_settings(candidates, previous_runs);
    std::vector<Setting> chosen{leader_};
    const int runs = get_round_runs();
    while (!candidates.empty() && (chosen.size() < 2 || count_new_runs(chosen, runs) + runs - previous_runs <=
                                                            (round_budget_ - used_runs_) / 2)) {
      const auto best = static_cast<std::ptrdiff_t>(find_best_admissible_index(results, plan_.goal));
      chosen.push_back(candidates[best]);
      candidates.erase(candidates.begin() + best);
      results.erase(results.begin() + best);
    }
    return chosen;
  }

  /// Adds a round if the best setting has too few runs to verify a share such as 99.9%.
  bool try_add_round() {
    const std::vector<StrategyResult> results =
        evaluate_settings(list_tried_settings(rounds_.back()), rounds_.back());
    const StrategyResult& best_result = results[find_best_admissible_index(results, plan_.goal)];
    const auto needs_runs = [&](const Requirement& requirement) {
      if (requirement.field->share == nullptr || !requirement.is_lower_bound || requirement.bound >= 1)
        return false;
      // Forced rare faults narrow the interval with far fewer runs than plain sampling needs.
      const Fraction allowed_misses = 1 - requirement.bound;
      const auto share = requirement.field->get_estimate(best_result);
      return rounds_.back() < std::min<double>(max_share_runs, 6 / allowed_misses) && share &&
             share->high - share->low > allowed_misses && !requirement.is_significantly_met(best_result) &&
             !requirement.is_significantly_missed(best_result);
    };
    if (std::ranges::none_of(plan_.goal.requirements, needs_runs)) return false;
    rounds_.push_back(rounds_.back() * round_growth);
    return true;
  }

  /// Whether the leader has no significant gain over `simpler`. Against the current settings, the
  /// confirmation decides that, unless their runs are identical.
  bool can_simplify_to(const Setting& simpler) {
    for (const int count : rounds_) {
      const std::vector<StrategyResult> results = evaluate_settings(std::array{leader_, simpler}, count);
      if (has_identical_runs(results[0], results[1])) continue;
      if (simpler == current_ || compute_advantage(results[0], results[1], plan_.goal).is_significant())
        return false;
      if (count == get_round_runs()) return is_feasible(results[1]);
    }
    return true;
  }

  /// Reverts each key whose change has no significant gain.
  void revert_insignificant_changes() {
    for (std::size_t dimension = 0; dimension < dimensions_.size(); ++dimension) {
      Setting simpler = leader_;
      simpler[dimension] = current_[dimension];
      if (simpler != leader_ && evaluator_.is_valid(simpler) && can_simplify_to(simpler)) leader_ = simpler;
    }
  }

  /// Each setting is evaluated on all of its runs.
  std::vector<RejectedSetting> list_rejected_settings() {
    std::multimap<double, RejectedSetting, std::greater<>> by_gain;
    for (const auto& [setting, count] : std::map{run_counts_}) {
      const StrategyResult result = std::move(evaluate_settings({&setting, 1}, count).front());
      std::vector<LossComparison> regressions = find_observed_regressions(result);
      if (regressions.empty()) continue;
      const StrategyResult& current = get_current_result(count);
      if (!has_apparent_gain(result, current, plan_.goal, plan_.scenario)) continue;
      by_gain.emplace(estimate_gain(result, current, plan_.goal, plan_.scenario).value_or(Estimate{}).value,
                      RejectedSetting{setting, std::move(regressions)});
    }
    return by_gain | std::views::values | std::ranges::to<std::vector>();
  }

  std::span<const Dimension> dimensions_;
  const SearchPlan& plan_;
  const SearchEvaluator& evaluator_;
  Goal conservative_goal_;
  double grid_size_ = 1;
  double budget_ = 0;
  std::vector<int> rounds_;  ///< the runs per setting in each round

  std::size_t round_ = 0;
  double round_budget_ = 0;  ///< cumulative, to the end of this round
  double used_runs_ = 0;
  Setting leader_;
  Setting current_;
  std::map<int, StrategyResult> current_results_;  ///< by run count
  std::map<Setting, int> run_counts_;
  /// Prevents repeated races, since paired comparisons may be cyclic.
  std::set<std::tuple<std::size_t, Setting, std::vector<Setting>>> visited_;
};

}  // namespace

std::optional<SearchResult> search_settings(std::span<const Dimension> dimensions, const SearchPlan& plan,
                                            const SearchEvaluator& evaluator) {
  return SettingSearch{dimensions, plan, evaluator}.run();
}

}  // namespace faultline
