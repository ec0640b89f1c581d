#include "analysis/report/advice.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>
#include <utility>

#include "analysis/report/table.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

/// "drops 15% of the input, against 0% now", for each comparison with the current settings.
std::string describe_loss_changes(std::span<const LossComparison> comparisons) {
  std::vector<std::string> clauses;
  for (const LossComparison& entry : comparisons) {
    const bool is_inconclusive = entry.may_be_higher && entry.own_mean <= entry.other_mean;
    clauses.push_back(std::format(
        "{}, against {} now{}", describe_loss(entry.loss, entry.own_mean),
        format_loss(entry.loss, entry.other_mean),
        is_inconclusive ? ", but is worse in some runs, and these are too few to exclude an increase" : ""));
  }
  return join_strings(clauses, "; it ");
}

}  // namespace

std::string format_loss(Loss loss, double mean) {
  return loss == Loss::failed_jobs || loss == Loss::dropped_input ? format_share(mean) : format_number(mean);
}

std::string describe_loss(Loss loss, double mean) {
  const std::string amount = format_loss(loss, mean);
  switch (loss) {
    case Loss::failed_jobs:
      return std::format("fails {} of jobs", amount);
    case Loss::lost_records:
      return std::format("loses {} records in an average run", amount);
    case Loss::dropped_input:
      return std::format("drops {} of the input", amount);
    case Loss::duplicate_records:
      return std::format("duplicates {} records in an average run", amount);
    case Loss::overcounted_records:
      return std::format("overcounts {} records in an average run", amount);
  }
  std::unreachable();
}

std::string describe_regressions(std::span<const LossComparison> regressions) {
  std::string text = describe_loss_changes(regressions) + '.';
  if (std::ranges::any_of(regressions, &LossComparison::is_significantly_higher)) return text;
  std::vector<std::string> flags;
  for (const LossComparison& entry : regressions)
    flags.push_back(entry.loss == Loss::failed_jobs
                        ? "--require 'success_share>=X'"
                        : std::format("--require '{}<=X'", get_loss_name(entry.loss)));
  return std::format(
      "{} The difference is not significant: more --runs, or a limit such as {}, would decide it.", text,
      join_strings(flags, " "));
}

std::string describe_rejection(std::string_view scope, std::string_view settings,
                               std::span<const LossComparison> regressions) {
  return std::format("Rejected{}: {} {}", scope, settings, describe_regressions(regressions));
}

std::string describe_changed_losses(const StrategyResult& recommended, const StrategyResult& current) {
  std::vector<LossComparison> losses = compare_losses(recommended, current);
  for (const LossComparison& entry : compare_duplicates(recommended, current)) {
    if (entry.is_significantly_higher || entry.other_mean == 0) losses.push_back(entry);
  }
  std::erase_if(losses, [](const LossComparison& entry) {
    return format_loss(entry.loss, entry.own_mean) == format_loss(entry.loss, entry.other_mean);
  });
  return losses.empty() ? "" : std::format(" It {}.", describe_loss_changes(losses));
}

std::string describe_protection_saving(const StrategyResult& recommended, const StrategyResult& current) {
  if (!recommended.is_stream() ||
      recommended.get_mean_or_zero("visible_lag_s") < current.get_mean_or_zero("visible_lag_s"))
    return {};
  const auto get_share = [](const StrategyResult& result) {
    const double total = result.get_mean_or_zero("cluster_core_s");
    return total > 0 ? result.get_mean_or_zero("protection_core_s") / total : 0;
  };
  const Fraction share = get_share(recommended);
  const Fraction current_share = get_share(current);
  if (share >= current_share || format_share(share) == format_share(current_share)) return {};
  return std::format(" Protection takes {} of the cluster's core time, against {} now.", format_share(share),
                     format_share(current_share));
}

std::string describe_margin(const std::function<std::string(double)>& format_value, const Estimate& gain) {
  constexpr double epsilon = 1e-6;
  constexpr Fraction max_center_offset = 0.2;
  if (!std::isfinite(gain.get_margin()) || gain.get_margin() <= std::abs(gain.value) * epsilon) return {};
  if (format_value(gain.get_margin()) == format_value(0)) return {};
  const Estimate magnitude = gain.value < 0 ? gain.get_negated_estimate() : gain;
  const double center_offset = std::abs(std::midpoint(magnitude.low, magnitude.high) - magnitude.value);
  // A symmetric margin must also agree with the interval on whether zero is excluded.
  const bool is_skewed = center_offset > max_center_offset * magnitude.get_margin() ||
                         (magnitude.low > 0) != (magnitude.value > magnitude.get_margin());
  if (!is_skewed) return std::format(", +/- {} at 95% confidence", format_value(magnitude.get_margin()));
  return std::format(", by {}{} to {} at 95% confidence", magnitude.low < 0 ? "-" : "",
                     format_value(std::abs(magnitude.low)), format_value(magnitude.high));
}

std::string describe_margin(const Field& field, const Estimate& gain) {
  return describe_margin([&](double value) { return format_field_value(field, value); }, gain);
}

bool is_printed_as_zero(const Field& field, double value) {
  return format_field_value(field, std::abs(value)) == format_field_value(field, 0);
}

std::vector<Snippet> make_change_snippets(const Study& study, std::span<const std::string> values,
                                          std::size_t strategy) {
  return make_snippets(CurrentSettings{study, strategy}.find_changes(values), study.base);
}

std::vector<Snippet> make_winner_snippets(const Study& study, const StudyResults& results,
                                          const TopCandidates& top) {
  if (!top.is_significant) return {};
  return make_change_snippets(study, get_candidate_point(study, results, top.best).values, top.best.strategy);
}

ReportSection make_snippet_section(const Snippet& snippet, std::string_view scope) {
  return {std::format("For {}{}:", snippet.file.empty() ? "the scenario" : snippet.file, scope),
          {Listing{snippet.text}}};
}

}  // namespace faultline
