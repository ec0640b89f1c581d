#include "analysis/report/explanation.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/metrics/overhead.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/text.hpp"
#include "analysis/trace/labels.hpp"
#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

std::string describe_baseline_gap(Seconds actual, Seconds baseline, std::string_view more,
                                  std::string_view less) {
  if (baseline == never) return {};
  const Seconds gap{std::abs((actual - baseline).value())};
  if (gap < 0.001_s) return ", the same as without faults";
  return std::format(", {} {} than without faults", format_duration(gap), actual > baseline ? more : less);
}

std::string describe_run_outcome(const RunMetrics& actual, const RunMetrics& baseline) {
  const std::size_t jobs = actual.latencies.size();
  if (actual.outcome == JobOutcome::failed && jobs > 1)
    return std::format("ended after {}, with {} of its {} jobs failed: {}.", format_duration(actual.end),
                       actual.count_unsuccessful_jobs(), jobs, actual.causes.begin()->first.text);
  if (actual.outcome != JobOutcome::succeeded) {
    // Some of the other jobs may have failed too.
    const Cause& cause = actual.causes.rbegin()->first;
    return std::format("{} {}: {}.",
                       actual.outcome == JobOutcome::failed ? "failed after" : "was still not finished after",
                       format_duration(actual.end), cause.text);
  }
  if (actual.stream) {
    const Seconds lag = actual.stream->visible_lag;
    return std::format("ran to its end. Its peak visible lag was {}{}.", format_duration(lag),
                       describe_baseline_gap(lag, baseline.stream->visible_lag, "more", "less"));
  }
  if (has_failure_from_faults(actual, baseline))
    return std::format("ended after {}, but {} of the warm-up failed.", format_duration(actual.end),
                       format_count(actual.count_unsuccessful_jobs(), "job"));
  const std::string verb = jobs == 1 ? "succeeded" : std::format("ended its {} jobs", jobs);
  return std::format("{} after {}{}.", verb, format_duration(actual.completion),
                     describe_baseline_gap(actual.completion, baseline.completion, "later", "sooner"));
}

/// Names the cause of a delay, and for down time the machines that cost the most.
std::string describe_delay_cause(const AnalyzedRun& run, const RunMetrics& actual, const RunMetrics& baseline,
                                 std::span<const Incident> incidents) {
  const bool is_delayed =
      actual.stream ? actual.stream->visible_lag > baseline.stream->visible_lag + 0.001_s
                    : actual.completion != never && actual.completion > baseline.completion + 0.001_s;
  const auto overhead = find_largest_overhead({run.strategy->name, {{actual, baseline}}});
  if (!is_delayed || !overhead) return {};
  std::string sentence = " Largest overhead: " + describe_overhead(*overhead);
  const auto costliest = std::ranges::max_element(incidents, {}, &Incident::lost_capacity);
  if (overhead->kind == OverheadKind::down_time && costliest != incidents.end() &&
      costliest->lost_capacity.is_positive())
    sentence += ", mainly " + format_hosts(run.get_scenario().cluster, costliest->hosts);
  return sentence + '.';
}

std::string describe_work_totals(const RunMetrics& actual) {
  const WorkAccount& account = actual.account;
  std::string text = std::format("Total: {} of useful work", format_work(account.useful.work));
  for (const auto& [category, work] : {std::pair{WorkCategory::lost, account.lost.work},
                                       {WorkCategory::speculative, account.speculative.work},
                                       {WorkCategory::abandoned, account.abandoned.work}}) {
    if (work.is_positive()) text += std::format(", {} {}", format_work(work), to_string(category));
  }
  if (const auto checkpoints = actual.counts.find(Counter::checkpoints); checkpoints != actual.counts.end())
    text += ", " + format_count(checkpoints->second, "checkpoint");
  if (actual.protection.is_positive())
    text += std::format(", {} of recovery data written", format_size(actual.protection));
  if (actual.stream) {
    text += std::format("; {:.0f} records duplicated and {:.0f} lost", actual.stream->duplicate_records,
                        actual.stream->lost_records);
  }
  return text + '.';
}

/// Keeps the costliest incidents, in time order, and returns a sentence that summarizes the others.
std::string trim_incidents(std::vector<Incident>& incidents, std::size_t max_incidents, int cores) {
  if (incidents.size() <= max_incidents) return {};
  std::ranges::stable_sort(incidents, std::ranges::greater{}, [&](const Incident& incident) {
    return incident.lost + incident.lost_capacity + to_work(incident.stall_time) * cores;
  });
  Work lost;
  for (const Incident& incident : std::span{incidents}.subspan(max_incidents)) lost += incident.lost;
  const std::string sentence =
      std::format("Omitted: {}, which lost {}. ",
                  format_count(incidents.size() - max_incidents, "smaller incident"), format_work(lost));
  incidents.resize(max_incidents);
  std::ranges::stable_sort(incidents, {}, &Incident::time);
  return sentence;
}

}  // namespace

RunExplanation explain_run(const AnalyzedRun& run, const RunMetrics& actual, const RunMetrics& baseline,
                           std::size_t max_incidents) {
  const Cluster& cluster = run.get_scenario().cluster;
  RunExplanation explanation{
      run.strategy->name, describe_run_outcome(actual, baseline), find_incidents(run), {}};
  explanation.outcome += describe_delay_cause(run, actual, baseline, explanation.incidents);
  explanation.summary = explanation.incidents.empty() ? "No incidents. " : "";
  explanation.summary +=
      trim_incidents(explanation.incidents, max_incidents, cluster.get_node_count() * cluster.node.cores);
  explanation.summary += describe_work_totals(actual);
  return explanation;
}

std::string format_explanation(const RunExplanation& explanation) {
  std::string lines = wrap_text(std::format("{} {}", explanation.strategy, explanation.outcome));
  for (const Incident& incident : explanation.incidents) {
    lines += wrap_text(incident.title, std::format("  {:<15}", "at " + format_duration(incident.time)));
    for (const auto& [time, sentence] : incident.steps)
      lines += wrap_text(sentence, std::format("    {:<15}", '+' + format_duration(time - incident.time)));
  }
  return lines + wrap_text(explanation.summary, "  ");
}

Report build_explanation_summary(const Scenario& scenario, RunId run,
                                 std::span<const RunExplanation> explanations) {
  Report report = begin_summary(scenario, std::format("run {}", to_index(run)));
  for (const RunExplanation& explanation : explanations)
    report.add_untitled_section(Listing{format_explanation(explanation)});
  return report;
}

}  // namespace faultline
