#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/experiment/findings.hpp"
#include "analysis/report/report.hpp"
#include "analysis/report/snippet.hpp"

namespace faultline {

// The parts of a recommendation that `run`, `sweep` and `tune` share.

/// "15%", or a number of records.
std::string format_loss(Loss loss, double mean);
/// "drops 15% of the input".
std::string describe_loss(Loss loss, double mean);
/// "drops 15% of the input, against 0% now." If no increase is significant, a second sentence says so.
std::string describe_regressions(std::span<const LossComparison> regressions);

/// Further rejected settings appear only in the table and the JSON.
inline constexpr std::size_t max_listed_rejections = 20;

/// "Rejected: KEY=1 drops 15% of the input, against 0% now." `scope` is "" or such as " under seed=2".
std::string describe_rejection(std::string_view scope, std::string_view settings,
                               std::span<const LossComparison> regressions);
/// " It drops 2% of the input, against 0% now.", or "" if a recommendation changes no loss.
std::string describe_changed_losses(const StrategyResult& recommended, const StrategyResult& current);
/// " Protection takes 2% of the cluster's core time, against 12% now.", if a stream's recommendation saves
/// such time and does not lower the visible lag; else "".
std::string describe_protection_saving(const StrategyResult& recommended, const StrategyResult& current);

/// ", +/- 3 s at 95% confidence", or ", by 1 s to 9 s at 95% confidence" if the interval is skewed.
/// It follows the gain's absolute value. Empty if the interval is only rounding error or is unbounded.
std::string describe_margin(const std::function<std::string(double)>& format_value, const Estimate& gain);
std::string describe_margin(const Field& field, const Estimate& gain);

/// Whether `value` is formatted the same as zero.
bool is_printed_as_zero(const Field& field, double value);

/// The configuration that changes `strategy` from its current settings to the axis `values`.
std::vector<Snippet> make_change_snippets(const Study& study, std::span<const std::string> values,
                                          std::size_t strategy);
/// Empty unless `top`, which covers one strategy, has a significant winner.
std::vector<Snippet> make_winner_snippets(const Study& study, const StudyResults& results,
                                          const TopCandidates& top);

/// The lines to paste, titled such as "For config.yaml:".
ReportSection make_snippet_section(const Snippet& snippet, std::string_view scope = {});

}  // namespace faultline
