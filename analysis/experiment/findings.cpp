#include "analysis/experiment/findings.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace faultline {
namespace {

/// A setting that a search rejected is excluded, unless these runs reproduce its regression.
bool is_excluded(const Study& study, const StudyResults& results, const Goal& goal, Candidate candidate) {
  return get_candidate_point(study, results, candidate).role == PointRole::rejected &&
         find_regressions(get_candidate_result(results, candidate),
                          get_candidate_result(results, {0, candidate.strategy}), goal)
             .empty();
}

SettingCandidates collect_settings(const Study& study, const StudyResults& results, const Goal& goal,
                                   const Ranking& ranking, std::size_t strategy) {
  const CurrentSettings current{study, strategy};
  SettingCandidates settings;
  // Points with an equal key give the strategy the same runs under the same terms.
  std::map<std::pair<Fingerprint, Valuation>, Candidate> first_candidates;
  for (const std::size_t point : ranking.points) {
    const Candidate candidate{point, strategy};
    const Point& grid_point = get_candidate_point(study, results, candidate);
    const bool is_redundant = grid_point.role == PointRole::reference && settings.current;
    if (is_redundant || (!first_candidates.empty() && is_excluded(study, results, goal, candidate))) continue;
    const std::size_t change_count = current.find_changes(grid_point.values).size();
    const auto [entry, is_new] =
        first_candidates.try_emplace({grid_point.cells[strategy], grid_point.scenario.valuation}, candidate);
    if (is_new) settings.change_counts.emplace(candidate, change_count);
    if (change_count == 0 && !settings.current) settings.current = entry->second;
  }
  return settings;
}

/// Fills in the top candidates of each ranking. All comparisons share one family-wise error rate.
void select_top_candidates(std::span<Ranking> rankings, const Study& study, const StudyResults& results,
                           const Goal& goal) {
  const std::size_t strategy_count = study.base.scenario.strategies.size();
  std::vector<SettingCandidates> settings_list;
  std::size_t comparison_count = 0;
  for (const Ranking& ranking : rankings) {
    for (std::size_t strategy = 0; strategy < strategy_count; ++strategy) {
      const SettingCandidates& settings =
          settings_list.emplace_back(collect_settings(study, results, goal, ranking, strategy));
      for (const Candidate candidate : std::views::keys(settings.change_counts)) {
        const PointRole role = get_candidate_point(study, results, candidate).role;
        if (candidate != settings.current && role != PointRole::rejected) ++comparison_count;
      }
    }
  }
  const double setting_tail = get_shared_tail(comparison_count);
  const double strategy_tail = get_shared_tail(comparison_count + rankings.size() * (strategy_count - 1));
  for (auto settings = settings_list.begin(); Ranking& ranking : rankings) {
    for (std::size_t strategy = 0; strategy < strategy_count; ++strategy, ++settings)
      ranking.by_strategy.push_back(
          choose_setting(results, goal, *settings, study.base.scenario, setting_tail));
    ranking.overall = choose_among_tops(results, goal, ranking.by_strategy, strategy_tail);
  }
}

/// Results from different environments are not comparable, so these choices are not recommendations.
void merge_rankings(SweepAnalysis& findings, const Study& study, const StudyResults& results) {
  for (std::size_t strategy = 0; strategy < study.base.scenario.strategies.size(); ++strategy) {
    std::vector<TopCandidates> tops;
    tops.reserve(findings.by_environment.size());
    for (const Ranking& ranking : findings.by_environment) tops.push_back(ranking.by_strategy[strategy]);
    TopCandidates& merged =
        findings.all.by_strategy.emplace_back(choose_among_tops(results, findings.goal, tops));
    std::ranges::sort(merged.candidates);
    merged.is_significant = false;
  }
  findings.all.overall = choose_among_tops(results, findings.goal, findings.all.by_strategy);
  findings.all.overall.is_significant = false;
}

void group_by_environment(SweepAnalysis& findings, const Study& study, const StudyResults& results) {
  std::vector<Ranking>& groups = findings.by_environment;
  std::map<std::vector<std::string>, std::size_t> indices;
  for (std::size_t point = 0; point < results.points.size(); ++point) {
    auto values = get_environment(study, get_candidate_point(study, results, {point, 0}).values);
    const auto [entry, is_new] = indices.try_emplace(values, groups.size());
    if (is_new) groups.push_back({std::move(values)});
    groups[entry->second].points.push_back(point);
    findings.environment_indices.push_back(entry->second);
  }
}

bool is_ineffective_axis(const Study& study, const StudyResults& results, std::size_t axis) {
  std::map<std::vector<std::string>, const PointResult*> by_other_values;
  bool has_pair = false;
  for (const PointResult& point : results.points) {
    if (study.points[point.point].role == PointRole::reference) continue;
    std::vector<std::string> values = study.points[point.point].values;
    if (values.empty()) return false;  // the points are not a grid
    values[axis].clear();
    const auto [first, is_new] = by_other_values.try_emplace(values, &point);
    if (!is_new && !std::ranges::equal(first->second->strategies, point.strategies, has_identical_runs))
      return false;
    has_pair |= !is_new;
  }
  return has_pair;
}

using WeightedOutcome = std::pair<const RunMetrics*, Fraction>;

std::vector<WeightedOutcome> list_outcomes(const StrategyResult& result) {
  std::vector<WeightedOutcome> outcomes;
  for (const RunResult& run : result.runs)
    run.for_each_outcome(
        [&](const RunMetrics& metrics, Fraction weight) { outcomes.emplace_back(&metrics, weight); });
  return outcomes;
}

}  // namespace

SweepAnalysis analyze_sweep(const Study& study, const StudyResults& results) {
  SweepAnalysis findings{make_goal(study.base)};
  findings.all.points.assign_range(std::views::iota(0UZ, results.points.size()));
  if (std::ranges::any_of(study.axes, is_environment_key, &Axis::key)) {
    group_by_environment(findings, study, results);
    select_top_candidates(findings.by_environment, study, results, findings.goal);
    merge_rankings(findings, study, results);
  } else {
    select_top_candidates({&findings.all, 1}, study, results, findings.goal);
  }
  for (std::size_t axis = 0; axis < study.axes.size(); ++axis) {
    if (is_ineffective_axis(study, results, axis)) findings.ineffective_axes.push_back(axis);
  }
  if (!study.points.front().values.empty())
    findings.crossings = find_crossings(study, results, findings.goal);
  return findings;
}

CandidateStatus get_status(const SweepAnalysis& findings, Candidate candidate) {
  const TopCandidates& top = findings.get_ranking(candidate.point).by_strategy[candidate.strategy];
  if (top.is_significant && candidate == top.best) return CandidateStatus::best;
  if (candidate == top.current) return CandidateStatus::current;
  if (top.is_rejected(candidate)) return CandidateStatus::rejected;
  return std::ranges::binary_search(top.ties, candidate) ? CandidateStatus::tie : CandidateStatus::other;
}

bool has_identical_runs(const StrategyResult& first, const StrategyResult& second) {
  const auto is_same = [](const WeightedOutcome& left, const WeightedOutcome& right) {
    return *left.first == *right.first && left.second == right.second;
  };
  return first.terms == second.terms &&
         first.get_mean_or_zero("baseline_s") == second.get_mean_or_zero("baseline_s") &&
         std::ranges::equal(list_outcomes(first), list_outcomes(second), is_same);
}

bool is_current(const Study& study, std::span<const std::string> values) {
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (!values[axis].empty() && !study.axes[axis].is_current(values[axis])) return false;
  }
  return true;
}

}  // namespace faultline
