#pragma once

#include <span>
#include <string>
#include <vector>
#include "analysis/experiment/findings.hpp"
#include "analysis/report/table.hpp"

namespace faultline {

// The parts of the reports on a study that has axes.

/// `results` must have a point.
struct Sweep {
  const Study& study;
  const StudyResults& results;
  SweepAnalysis findings = analyze_sweep(study, results);
  const Scenario& scenario = study.base.scenario;

  const Field& get_primary_field() const { return findings.goal.get_primary_field(scenario); }
  const StrategyResult& get_result(Candidate candidate) const {
    return get_candidate_result(results, candidate);
  }
  const Point& get_point(Candidate candidate) const { return get_candidate_point(study, results, candidate); }
  /// The values of a candidate's point. An added reference point has its strategy's current values.
  std::vector<std::string> get_values(Candidate candidate) const;
};

/// "KEY=2min, OTHER=4", or "the current settings" for no values.
std::string describe_point(const Study& study, std::span<const std::string> values);
/// "2min, 4 (now)".
std::string format_values_label(std::vector<std::string> values, bool is_current_point);
/// "Goal: minimize the p95 completion time, subject to success_share>=99.9%".
Paragraph make_goal_paragraph(const Goal& goal, const Scenario& scenario);
std::string describe_crossing(const Study& study, const Crossing& crossing);

struct SweepVerdict {
  std::string best;
  std::string details{};  ///< its ties, and the verdicts of other strategies; may be empty
};

SweepVerdict make_sweep_verdict(const Sweep& sweep, const Ranking& ranking);
/// A paragraph for the whole sweep, or one for each of the first few environments.
std::vector<std::string> list_sweep_verdicts(const Sweep& sweep);
/// The environments in which no candidate meets the requirements. Empty if the goal has none.
std::string describe_unmet_environments(const Sweep& sweep);
/// A sentence for each rejected candidate that has an apparent gain.
std::vector<std::string> describe_rejections(const Sweep& sweep);
/// The snippets of each strategy's significant winner.
std::vector<ReportSection> make_sweep_snippets(const Sweep& sweep);

/// "+12 s": the paired difference `result` - `other` in the primary field, which rounding may hide.
std::string format_signed_gap(const StrategyResult& result, const StrategyResult& other, const Goal& goal,
                              const Scenario& scenario);
/// How well `rows` meet `goal`, and the trade-offs that vary across them.
ReportTable make_goal_table(const Goal& goal, const Scenario& scenario, std::span<const TableRow> rows);
/// One row per point of `strategy`, whose name is in the top left cell.
ReportTable make_sweep_table(const Sweep& sweep, std::size_t strategy);
/// Heat maps and line charts of the slices through `center`. Empty unless the points form a grid.
std::vector<Block> make_sweep_charts(const Sweep& sweep, const Point& center);

Report build_sweep_summary(const Sweep& sweep);
/// Adds the verdict and the section on the sweep. Returns the point to detail: an index into its results.
std::size_t add_sweep_overview(Report& report, const Sweep& sweep);

}  // namespace faultline
