#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/execution/record_run.hpp"
#include "analysis/metrics/metric.hpp"
#include "analysis/report/explanation.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/shell.hpp"
#include "analysis/report/timeline.hpp"

namespace faultline {
namespace {

constexpr std::size_t max_report_incidents = 5;

/// The severity of one run, summed over all strategies.
struct RunSeverity {
  int unfinished = 0;
  double time = 0;
  RunId run{};

  auto operator<=>(const RunSeverity&) const = default;
};

const RunResult* find_run(const StrategyResult& result, RunId run) {
  const auto found = std::ranges::lower_bound(result.runs, run, {}, &RunResult::run);
  return found != result.runs.end() && found->run == run ? &*found : nullptr;
}

/// The runs that every strategy has, in ascending order of severity.
std::vector<RunSeverity> rank_runs(const ReportContext& context) {
  const Sampler& sample_time = get_metric(context.get_time_metric()).sample;
  std::vector<RunSeverity> ranking;
  for (const RunResult& first : context.results.front().runs) {
    const auto has_run = [&](const StrategyResult& result) { return find_run(result, first.run) != nullptr; };
    if (!std::ranges::all_of(context.results, has_run)) continue;
    RunSeverity& severity = ranking.emplace_back(RunSeverity{.run = first.run});
    for (const StrategyResult& result : context.results) {
      const RunResult& run = *find_run(result, first.run);
      severity.unfinished += static_cast<int>(std::ranges::count(run.actual.latencies, never));
      for (const double time : sample_time({run.actual, run.baseline, result.terms}))
        severity.time += std::isfinite(time) ? time : 0;
    }
  }
  std::ranges::sort(ranking);
  return ranking;
}

void add_run_details(ReportSection& section, const ReportContext& context, std::string_view title,
                     RunId run_id) {
  section.blocks.emplace_back(
      Paragraph{std::format("{} (run {})", title, to_index(run_id)), Paragraph::Style::heading});
  std::vector<AnalyzedRun> runs;
  std::vector<RunExplanation> explanations;
  Seconds end = 1_s;
  for (const StrategyResult& result : context.results) {
    const RunResult& stored = *find_run(result, run_id);
    std::optional<EventLog> log = replay_stored_run(context.workers, context.scenario, runs.size(), stored);
    if (!log) {
      section.blocks.emplace_back(
          Paragraph{"This release does not reproduce the stored run, so it cannot be shown.",
                    Paragraph::Style::warning});
      return;
    }
    explanations.push_back(explain_run(runs.emplace_back(context.file, runs.size(), std::move(*log)),
                                       stored.actual, stored.baseline, max_report_incidents));
    // Cap the time axis of a stuck run, which would otherwise extend to the horizon.
    end = std::max(end, stored.actual.outcome == JobOutcome::stuck
                            ? std::min(stored.actual.end, stored.baseline.end * 4)
                            : stored.actual.end);
  }
  if (const auto& stream = context.scenario.workload.stream) {
    end = stream->duration;
    section.blocks.emplace_back(draw_lags(runs, end));
  }
  Timeline timeline = draw_timeline(runs, end);
  std::string text;
  for (std::size_t strategy = 0; strategy < runs.size(); ++strategy) {
    timeline.panels[strategy].outcome = explanations[strategy].outcome;
    text += format_explanation(explanations[strategy]) + '\n';
  }
  section.blocks.emplace_back(std::move(timeline));
  section.blocks.emplace_back(
      Details{"Incident log",
              {Listing{std::move(text)},
               Listing{format_explain_command(context.study, context.point.values, run_id)}}});
}

}  // namespace

ReportSection make_runs_section(const ReportContext& context) {
  const std::vector<RunSeverity> ranking = rank_runs(context);
  if (ranking.empty()) return {};
  ReportSection section{"Run timelines"};
  const RunSeverity& typical = ranking[(ranking.size() - 1) / 2];
  const RunSeverity& worst = ranking.back();
  const bool is_forced = std::ranges::any_of(context.results, &StrategyResult::is_weighted);
  const std::string_view condition = is_forced ? ", given a rare fault" : "";
  add_run_details(section, context,
                  std::format("{}{}", ranking.size() == 1 ? "The only run" : "A typical run", condition),
                  typical.run);
  if (worst.unfinished > typical.unfinished || worst.time > typical.time * (1 + 1e-9))
    add_run_details(section, context, std::format("The worst run{}", condition), worst.run);
  return section;
}

}  // namespace faultline
