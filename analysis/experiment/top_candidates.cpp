#include "analysis/experiment/top_candidates.hpp"

#include <iterator>
#include <ranges>

#include "analysis/metrics/verdict.hpp"

namespace faultline {
namespace {

using Candidates = std::vector<Candidate>;

Candidates filter_candidates(const Candidates& candidates, const auto& predicate) {
  Candidates kept;
  std::ranges::copy_if(candidates, std::back_inserter(kept), predicate);
  return kept;
}

/// Applies the comparisons of a goal to candidates.
struct CandidateComparator {
  const StudyResults& results;
  const Goal& goal;

  const StrategyResult& get_result(Candidate candidate) const {
    return get_candidate_result(results, candidate);
  }
  std::vector<const StrategyResult*> get_results(const Candidates& candidates) const {
    return {std::from_range,
            candidates | std::views::transform([&](Candidate entry) { return &get_result(entry); })};
  }
  bool meets_requirements(Candidate candidate) const { return goal.is_met_by(get_result(candidate)); }
  bool is_significantly_better(Candidate candidate, Candidate other, double tail) const {
    return compute_advantage(get_result(candidate), get_result(other), goal, tail).is_significant();
  }
  Candidate find_leader(const Candidates& candidates) const {
    return candidates[find_best_index(get_results(candidates), goal)];
  }

  Candidates find_tied_candidates(Candidate best, const Candidates& candidates) const {
    const auto best_index =
        static_cast<std::size_t>(std::ranges::find(candidates, best) - candidates.begin());
    const std::vector<std::size_t> ties = find_ties(get_results(candidates), best_index, goal);
    return {std::from_range, ties | std::views::transform([&](std::size_t tie) { return candidates[tie]; })};
  }

  /// Of the leading winner and its ties, the best of those that change the fewest keys.
  Candidate find_smallest_change(const Candidates& winners, const SettingCandidates& settings) const {
    const auto get_change_count = [&](Candidate candidate) { return settings.change_counts.at(candidate); };
    Candidates tied{find_leader(winners)};
    tied.append_range(find_tied_candidates(tied.front(), winners));
    const std::size_t min_changes = std::ranges::min(tied | std::views::transform(get_change_count));
    std::erase_if(tied, [&](Candidate entry) { return get_change_count(entry) > min_changes; });
    return find_leader(tied);
  }
};

/// Meeting a time or cost requirement does not offset significantly higher losses than those of `other`.
bool is_dominated_by(const StrategyResult& own, const StrategyResult& other, const Goal& goal) {
  const PairedComparison comparison =
      compare_results(other, own, tail_probability, find_permitted_losses(goal, other, own));
  return !comparison.has_higher_loss &&
         (comparison.is_significantly_safer || (comparison.is_safer && other.is_single_deterministic_run()));
}

}  // namespace

TopCandidates choose_setting(const StudyResults& results, const Goal& goal, const SettingCandidates& settings,
                             const Scenario& scenario, double tail) {
  const CandidateComparator comparator{results, goal};
  const std::optional<Candidate>& current = settings.current;
  TopCandidates top{.candidates = {std::from_range, std::views::keys(settings.change_counts)},
                    .current = current};
  Candidates eligible;
  for (const Candidate candidate : top.candidates) {
    const StrategyResult& result = comparator.get_result(candidate);
    std::vector<LossComparison> regressions;
    if (current) regressions = find_regressions(result, comparator.get_result(*current), goal);
    if (regressions.empty()) {
      eligible.push_back(candidate);
    } else {
      top.rejected.emplace_back(candidate, std::move(regressions),
                                has_apparent_gain(result, comparator.get_result(*current), goal, scenario));
    }
  }
  top.leader = comparator.find_leader(eligible);
  top.has_feasible_candidate = comparator.meets_requirements(top.leader);
  const Candidates winners = filter_candidates(eligible, [&](Candidate entry) {
    return current && comparator.meets_requirements(entry) &&
           comparator.is_significantly_better(entry, *current, tail);
  });
  top.is_significant = !winners.empty();
  top.best = current && top.has_feasible_candidate ? *current : top.leader;
  if (top.is_significant) top.best = comparator.find_smallest_change(winners, settings);
  top.meets_requirements = comparator.meets_requirements(top.best);
  top.ties = comparator.find_tied_candidates(top.best, eligible);
  return top;
}

TopCandidates choose_among_tops(const StudyResults& results, const Goal& goal,
                                std::span<const TopCandidates> tops, double tail) {
  if (tops.size() == 1) return tops.front();
  const CandidateComparator comparator{results, goal};
  TopCandidates merged;
  Candidates choices;
  for (const TopCandidates& top : tops) {
    merged.candidates.append_range(top.candidates);
    merged.rejected.append_range(top.rejected);
    choices.push_back(top.best);
  }
  const Candidates undominated = filter_candidates(choices, [&](Candidate candidate) {
    return std::ranges::none_of(choices, [&](Candidate other) {
      return is_dominated_by(comparator.get_result(candidate), comparator.get_result(other), goal);
    });
  });
  merged.best = comparator.find_leader(undominated.empty() ? choices : undominated);
  const TopCandidates& source = *std::ranges::find(tops, merged.best, &TopCandidates::best);
  merged.leader = source.leader;
  merged.current = source.current;
  merged.meets_requirements = source.meets_requirements;
  merged.has_feasible_candidate = std::ranges::any_of(tops, [&](const TopCandidates& top) {
    return top.has_feasible_candidate && (&top == &source || std::ranges::contains(undominated, top.best));
  });
  merged.is_significant =
      merged.meets_requirements && std::ranges::all_of(undominated, [&](Candidate other) {
        return other == merged.best || comparator.is_significantly_better(merged.best, other, tail);
      });
  const auto is_eligible = [&](auto entry) { return entry == merged.best || !merged.is_rejected(entry); };
  merged.ties =
      comparator.find_tied_candidates(merged.best, filter_candidates(merged.candidates, is_eligible));
  return merged;
}

}  // namespace faultline
