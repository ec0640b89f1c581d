#include <cmath>
#include <format>

#include "analysis/report/advice.hpp"
#include "analysis/report/builders.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/sweep.hpp"
#include "analysis/report/table.hpp"
#include "analysis/report/text.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

ReportTable make_tuned_keys_table(const Study& study, const TuningResult& tuning,
                                  const std::string& winner_label) {
  ReportTable table{{{"key", "searched", "now", winner_label}}};
  for (const std::size_t axis_index : tuning.axes) {
    const Axis axis = get_strategy_axis(study, axis_index, tuning.strategy);
    const auto amount = axis.scale.parse_amount(axis.current.value_or(""));
    const std::string current =
        amount && std::isfinite(*amount) ? axis.scale.format_amount(*amount) : axis.current.value_or("unset");
    const std::string winner = tuning.point > 0 ? study.points[tuning.point].values[axis_index] : "";
    table.rows.push_back({study.axes[axis_index].key,
                          axis.is_continuous ? axis.values.front() + ".." + axis.values.back()
                                             : format_count(axis.values.size(), "value"),
                          current, winner.empty() ? current : winner});
  }
  return table;
}

std::string describe_tuning_gain(const Confirmation& confirmation, const Scenario& scenario) {
  const Goal& goal = confirmation.effective_goal;
  const Field& primary = goal.get_primary_field(scenario);
  if (!confirmation.gain) return {};
  const std::string label = get_field_label(primary);
  const Estimate& gain = *confirmation.gain;
  if (is_printed_as_zero(primary, gain.value)) return label + " is no better";
  const std::string_view direction = (gain.value > 0) == goal.is_maximized(scenario) ? "higher" : "lower";
  if (std::isinf(gain.value))
    return std::format("{} is {}, since one of the two never completes", label, direction);
  std::string text = std::format("{} is {}", label, format_field_value(primary, std::abs(gain.value)));
  if (confirmation.gain_share)
    text += std::format(" ({}%)", format_number(100 * std::abs(*confirmation.gain_share)));
  return std::format("{} {}{}", text, direction, describe_margin(primary, gain));
}

std::string describe_tuning_verdict(const Confirmation& confirmation, const TuningResult& tuning,
                                    const Scenario& scenario) {
  const StrategyResult& winner = *confirmation.winner;
  if (!winner.has_any_success() && !confirmation.current->has_any_success() && tuning.rejected.empty() &&
      winner.get_mean_or_zero("lost_records") == 0)
    return "No job succeeded under any of the settings that were tried.";
  if (!confirmation.regressions.empty())
    return std::format("Keep the current settings: on independent runs the candidate {}",
                       describe_regressions(confirmation.regressions));
  const std::string_view qualifier = tuning.rejected.empty() ? "" : " without higher losses";
  if (!confirmation.meets_requirements && !confirmation.current_meets_requirements)
    return std::format("No setting meets the requirements, among those tried{}. No change is recommended.",
                       qualifier);
  if (!confirmation.is_change)
    return std::format("Keep the current settings: no setting tried{} was better.", qualifier);
  if (!confirmation.meets_requirements)
    return "Keep the current settings: on independent runs the candidate misses the requirements.";
  const std::string gain = describe_tuning_gain(confirmation, scenario);
  const std::string losses = describe_changed_losses(winner, *confirmation.current);
  if (confirmation.is_confirmed())
    return std::format("Confirmed on independent runs{}.{}{}", gain.empty() ? "" : ": " + gain,
                       describe_protection_saving(winner, *confirmation.current), losses);
  return std::format(
      "Keep the current settings: on independent runs the candidate is not significantly better.{}{}{}",
      gain.empty() ? "" : std::format(" Its {}.", gain), losses,
      confirmation.advantage.is_better ? " More --runs may show a gain." : "");
}

std::string describe_requirement(const Requirement& requirement, const StrategyResult& result) {
  const Field& field = *requirement.field;
  const auto estimate = field.get_estimate(result);
  if (!estimate) return std::format("{} is not met: it has no value.", requirement.text);
  const std::string_view state = requirement.is_significantly_met(result) ? "is met"
                                 : requirement.get_violation(estimate->value) > 0
                                     ? "is NOT met"
                                     : "is met, but not with 95% confidence";
  return std::format("{} {}: {} ({} to {} at 95% confidence).", requirement.text, state,
                     format_field_value(field, estimate->value), format_field_value(field, estimate->low),
                     format_field_value(field, estimate->high));
}

void add_tuning_sections(Report& report, const Study& study, const StudyResults& results,
                         const TuningResult& tuning) {
  const Scenario& scenario = study.base.scenario;
  const Goal goal = make_goal(study.base);
  const Confirmation confirmation = confirm_winner(study, results, tuning);
  const std::string winner_label =
      confirmation.is_change && !confirmation.is_confirmed() ? "candidate" : "tuned";
  report.sections.push_back({std::format("{}: tried {} in {}", confirmation.winner->name,
                                         format_count(tuning.search.settings_tried, "setting"),
                                         format_count(tuning.search.runs_made, "run")),
                             {make_tuned_keys_table(study, tuning, winner_label)}});
  std::vector<TableRow> rows{{"now", confirmation.current}};
  if (confirmation.is_change) rows.push_back({winner_label, confirmation.winner});
  report.add_untitled_section(make_goal_table(goal, scenario, rows));

  report.sections.emplace_back();
  const auto add_text = [&](std::string text) {
    report.sections.back().blocks.emplace_back(Paragraph{std::move(text)});
  };
  const std::vector<RejectedPoint> rejected = measure_rejected_points(study, results, tuning);
  for (const auto& [values, regressions, point] : take_first_items(rejected, max_listed_rejections))
    add_text(describe_rejection(point ? "" : " in the search", describe_point(study, values), regressions));
  if (rejected.size() > max_listed_rejections)
    add_text(std::format("--json lists {} more.",
                         format_count(rejected.size() - max_listed_rejections, "rejected setting")));
  add_text(describe_tuning_verdict(confirmation, tuning, scenario));
  for (const Requirement& requirement : goal.requirements)
    add_text(describe_requirement(requirement, confirmation.get_recommended_result()));
  if (!confirmation.is_confirmed()) return;
  for (const std::size_t axis : tuning.at_range_end)
    add_text(study.axes[axis].key +
             " is at the end of its range. Either the optimum is outside the range, or the scenario lacks "
             "the faults that penalize this value, such as pauses for a short timeout.");
  for (const Snippet& snippet :
       make_change_snippets(study, study.points[tuning.point].values, tuning.strategy))
    report.sections.push_back(make_snippet_section(snippet));
}

}  // namespace

Report build_tune_summary(const Study& study, const StudyResults& results,
                          std::span<const TuningResult> searches) {
  const Scenario& scenario = study.base.scenario;
  Report report =
      begin_summary(scenario, format_count(study.runs.count, "independent run") + " of each winner");
  report.summary.emplace_back(make_goal_paragraph(make_goal(study.base), scenario));
  for (const TuningResult& tuning : searches) add_tuning_sections(report, study, results, tuning);
  return report;
}

}  // namespace faultline
