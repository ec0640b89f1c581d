#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "analysis/report/advice.hpp"
#include "analysis/report/sweep.hpp"
#include "analysis/report/table.hpp"
#include "analysis/report/text.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

constexpr std::size_t max_listed_ties = 8;
constexpr std::size_t max_environments = 12;

/// " under seed=2", or "" for a sweep without environment axes.
std::string describe_scope(const Study& study, const Ranking& ranking) {
  if (study.get_point_overrides(ranking.environment).empty()) return {};
  return " under " + describe_point(study, ranking.environment);
}

/// " for flink under seed=2". A single strategy is not named.
std::string describe_scope(const Study& study, const Ranking& ranking, std::size_t strategy) {
  const std::vector<Strategy>& strategies = study.base.scenario.strategies;
  return (strategies.size() > 1 ? " for " + strategies[strategy].name : "") + describe_scope(study, ranking);
}

std::vector<std::string> get_own_settings(const Sweep& sweep, Candidate candidate) {
  return CurrentSettings{sweep.study, candidate.strategy}.select_own_values(sweep.get_values(candidate));
}

/// Writes the verdict on one ranking.
class VerdictWriter {
 public:
  VerdictWriter(const Sweep& sweep, const Ranking& ranking) : sweep_(sweep), ranking_(ranking) {}

  SweepVerdict write_verdict() const {
    if (ranking_.by_strategy.size() == 1) return describe_settings(ranking_.overall);
    SweepVerdict verdict = describe_strategies();
    for (const TopCandidates& top : ranking_.by_strategy) {
      const bool is_described =
          ranking_.overall.is_significant && top.is_significant && top.best == ranking_.overall.best;
      if (is_described || top.candidates.size() == 1) continue;
      verdict.details += (verdict.details.empty() ? "" : " ") + describe_settings(top).best;
    }
    return verdict;
  }

 private:
  /// What a user selects to get `candidate`: its strategy, its settings, or both.
  std::string format_choice(Candidate candidate, const std::string& settings) const {
    const std::string& strategy = sweep_.get_result(candidate).name;
    const bool is_unaffected =
        ranking_.by_strategy[candidate.strategy].candidates.size() == 1 && ranking_.points.size() > 1;
    if (is_unaffected || !has_setting_axis(sweep_.study)) return strategy;
    return ranking_.by_strategy.size() > 1 ? std::format("{} with {}", strategy, settings) : settings;
  }

  /// "KEY=2min, where completion_s.mean is 5 min".
  std::string describe_candidate(Candidate candidate) const {
    std::string text =
        format_choice(candidate, describe_point(sweep_.study, get_own_settings(sweep_, candidate)));
    const Field& primary = sweep_.get_primary_field();
    const auto value = primary.get_value(sweep_.get_result(candidate));
    if (value)
      text +=
          std::format(", where the {} is {}", get_field_label(primary), format_field_value(primary, *value));
    if (const Fraction share = sweep_.get_result(candidate).estimate_job_success_share().value; share < 1)
      text += std::format("{} {} of jobs succeed", value ? " and" : ", where", format_share(share));
    return text;
  }

  std::string describe_gain(const TopCandidates& top) const {
    const StrategyResult& best = sweep_.get_result(top.best);
    const StrategyResult& current = sweep_.get_result(top.current.value_or(top.best));
    const auto gain = estimate_gain(best, current, sweep_.findings.goal, sweep_.scenario);
    std::string text;
    const Field& primary = sweep_.get_primary_field();
    if (gain && !is_printed_as_zero(primary, gain->value) && std::isfinite(gain->get_margin()))
      text = std::format(" That is {} {} than with the current settings{}.",
                         format_field_value(primary, std::abs(gain->value)),
                         gain->value > 0 ? "better" : "worse", describe_margin(primary, *gain));
    if (sweep_.findings.goal.compute_violation(current) > 0)
      text += " The current settings miss the requirements.";
    return text + describe_protection_saving(best, current) + describe_changed_losses(best, current);
  }

  std::string describe_ties(const TopCandidates& top) const {
    const StrategyResult& best = sweep_.get_result(top.best);
    if (best.get_run_count() == 1) return "One run gives no interval, so use --runs before choosing.";
    if (top.ties.empty()) return {};
    std::vector<std::string> ties;
    for (const Candidate tie : take_first_items(top.ties, max_listed_ties))
      ties.push_back(
          format_choice(tie, format_values_label(get_own_settings(sweep_, tie),
                                                 tie == ranking_.by_strategy[tie.strategy].current)));
    if (top.ties.size() > max_listed_ties)
      ties.push_back(std::format("and {} more", top.ties.size() - max_listed_ties));
    return std::format("Ties, not significantly different at 95%: {}.", join_strings(ties, "; "));
  }

  /// The verdict if no job succeeded, or if no candidate meets the requirements.
  std::optional<SweepVerdict> describe_infeasible_sweep(const TopCandidates& top,
                                                        const std::string& scope) const {
    // A stream that loses records has failed, but another setting may lose fewer.
    const auto has_output = [&](Candidate candidate) {
      return sweep_.get_result(candidate).has_any_success() ||
             sweep_.get_result(candidate).get_mean_or_zero("lost_records") > 0;
    };
    if (std::ranges::none_of(top.candidates, has_output))
      return SweepVerdict{std::format("There is no best point{}: no job succeeded in any run.", scope)};
    if (top.has_feasible_candidate) return std::nullopt;
    const auto meets_requirements = [&](Candidate candidate) {
      return sweep_.findings.goal.compute_violation(sweep_.get_result(candidate)) == 0;
    };
    const bool has_match = std::ranges::any_of(top.candidates, meets_requirements);
    return SweepVerdict{std::format("No point{} meets the requirements{}. Closest: {}.", scope,
                                    has_match ? " without failing more jobs or losing more data" : "",
                                    describe_candidate(top.best))};
  }

  SweepVerdict describe_settings(const TopCandidates& top) const {
    const std::string scope = describe_scope(sweep_.study, ranking_, top.best.strategy);
    if (auto infeasible = describe_infeasible_sweep(top, scope)) return *infeasible;
    if (top.is_significant)
      return {std::format("Best{}: {}.{}", scope, describe_candidate(top.best), describe_gain(top)),
              describe_ties(top)};
    if (!top.current)
      return {std::format("No change is recommended{}, since the current settings were not run. Leading: {}.",
                          scope, describe_candidate(top.best)),
              describe_ties(top)};
    std::string text = std::format("Keep the current settings{}: no point{} is significantly better.", scope,
                                   top.rejected.empty() ? "" : " without higher losses");
    if (!top.meets_requirements) {
      text += std::format(" They miss the requirements in these runs, which {} meets; use more --runs.",
                          describe_point(sweep_.study, get_own_settings(sweep_, top.leader)));
    }
    return {text, describe_ties(top)};
  }

  SweepVerdict describe_strategies() const {
    const TopCandidates& top = ranking_.overall;
    const std::string scope = describe_scope(sweep_.study, ranking_);
    if (auto infeasible = describe_infeasible_sweep(top, scope)) return *infeasible;
    const std::string best = describe_candidate(top.best);
    if (!top.is_significant)
      return {
          std::format("No strategy{} is significantly better than all the others. Leading: {}.", scope, best),
          describe_ties(top)};
    const bool is_change = ranking_.by_strategy[top.best.strategy].is_significant;
    if (is_change || !has_setting_axis(sweep_.study))
      return {std::format("Best{}: {}.{}", scope, best, describe_gain(top)), describe_ties(top)};
    return {std::format("Significantly better than the other strategies{}: {}.", scope, best),
            describe_ties(top)};
  }

  const Sweep& sweep_;
  const Ranking& ranking_;
};

}  // namespace

std::vector<std::string> Sweep::get_values(Candidate candidate) const {
  const Point& point = get_point(candidate);
  std::vector<std::string> values = point.values;
  if (point.role != PointRole::reference) return values;
  const CurrentSettings current{study, candidate.strategy};
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (values[axis].empty()) values[axis] = current.get_value(axis);
  }
  return values;
}

std::string describe_point(const Study& study, std::span<const std::string> values) {
  std::vector<std::string> assignments;
  for (const Override& change : study.get_point_overrides(values))
    assignments.push_back(change.key + '=' + change.value);
  return assignments.empty() ? "the current settings" : join_strings(assignments, ", ");
}

std::string format_values_label(std::vector<std::string> values, bool is_current_point) {
  std::erase(values, "");
  return values.empty() ? "now"
                        : std::format("{}{}", join_strings(values, ", "), is_current_point ? " (now)" : "");
}

Paragraph make_goal_paragraph(const Goal& goal, const Scenario& scenario) {
  std::string text = std::format("{} the {}", goal.is_maximized(scenario) ? "maximize" : "minimize",
                                 get_field_label(goal.get_primary_field(scenario)));
  if (!goal.requirements.empty())
    text += ", subject to " +
            join_strings(goal.requirements | std::views::transform(&Requirement::text), " and ");
  return {.text = text, .label = "Goal: "};
}

SweepVerdict make_sweep_verdict(const Sweep& sweep, const Ranking& ranking) {
  return VerdictWriter{sweep, ranking}.write_verdict();
}

std::vector<std::string> list_sweep_verdicts(const Sweep& sweep) {
  std::vector<std::string> paragraphs;
  const std::span<const Ranking> rankings = sweep.findings.get_rankings();
  if (!has_setting_axis(sweep.study) && sweep.scenario.strategies.size() == 1) {
    paragraphs.emplace_back(
        "No point is best: the varied keys describe the environment, not settings to choose.");
  } else {
    for (const Ranking& ranking : take_first_items(rankings, max_environments)) {
      const auto [best, details] = make_sweep_verdict(sweep, ranking);
      paragraphs.push_back(details.empty() ? best : std::format("{} {}", best, details));
    }
    if (rankings.size() > max_environments)
      paragraphs.push_back(std::format("--json has the verdicts for {} more environments.",
                                       rankings.size() - max_environments));
  }
  if (std::string unmet = describe_unmet_environments(sweep); !unmet.empty())
    paragraphs.push_back(std::move(unmet));
  return paragraphs;
}

std::string describe_unmet_environments(const Sweep& sweep) {
  if (sweep.findings.goal.requirements.empty() || sweep.findings.by_environment.empty()) return {};
  std::vector<std::string> unmet;
  for (const Ranking& ranking : sweep.findings.by_environment) {
    if (!ranking.overall.has_feasible_candidate)
      unmet.push_back(describe_point(sweep.study, ranking.environment));
  }
  if (unmet.empty()) return "The requirements are met in every environment.";
  if (unmet.size() == sweep.findings.by_environment.size()) return "No point meets the requirements.";
  if (const std::size_t count = unmet.size(); count > max_environments) {
    unmet.resize(max_environments);
    unmet.push_back(std::format("and {} more", count - max_environments));
  }
  return std::format("The requirements are not met under {}.", join_strings(unmet, "; "));
}

std::vector<std::string> describe_rejections(const Sweep& sweep) {
  std::vector<std::string> sentences;
  std::size_t count = 0;
  for (const Ranking& ranking : sweep.findings.get_rankings()) {
    for (const auto& [candidate, regressions, has_gain] : ranking.overall.rejected) {
      if (!has_gain || ++count > max_listed_rejections) continue;
      sentences.push_back(describe_rejection(describe_scope(sweep.study, ranking, candidate.strategy),
                                             describe_point(sweep.study, get_own_settings(sweep, candidate)),
                                             regressions));
    }
  }
  if (count > max_listed_rejections)
    sentences.push_back(
        std::format("--json lists {} more.", format_count(count - max_listed_rejections, "rejected point")));
  return sentences;
}

std::vector<ReportSection> make_sweep_snippets(const Sweep& sweep) {
  std::vector<ReportSection> snippets;
  const std::span<const Ranking> rankings = sweep.findings.get_rankings();
  for (const Ranking& ranking : take_first_items(rankings, max_environments)) {
    for (const TopCandidates& top : ranking.by_strategy) {
      const std::string strategy =
          ranking.by_strategy.size() > 1 ? " of " + sweep.get_result(top.best).name : "";
      for (const Snippet& snippet : make_winner_snippets(sweep.study, sweep.results, top))
        snippets.push_back(make_snippet_section(snippet, strategy + describe_scope(sweep.study, ranking)));
    }
  }
  return snippets;
}

}  // namespace faultline
