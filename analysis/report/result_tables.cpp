#include <algorithm>
#include <format>

#include "analysis/report/sections.hpp"
#include "analysis/report/table.hpp"
#include "analysis/report/text.hpp"
#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

struct FailureRow {
  std::string outcome;
  std::string probability;  ///< for the table; empty if the row is not one cause
  std::string cause;
  std::string subject{};  ///< for the list: "3 runs failed: "
};

/// The `max_causes` most probable causes, the number of others, and any dropped input.
std::vector<FailureRow> list_failure_rows(const StrategyResult& result, std::size_t max_causes,
                                          bool has_multiple_jobs) {
  const std::vector<CauseCount> causes = result.count_causes();
  std::vector<FailureRow> rows;
  for (const auto& [cause, runs, jobs, probability] : take_first_items(causes, max_causes)) {
    std::string share = format_share(std::min(probability, 1.0));
    std::string subject = result.is_weighted() ? share + " of runs" : format_count(runs, "run");
    if (has_multiple_jobs)
      subject.insert(0, (result.is_weighted() ? "jobs" : format_count(jobs, "job")) + " in ");
    subject += cause.outcome == JobOutcome::stuck ? " got stuck: " : " failed: ";
    if (!result.is_weighted())
      share += std::format(" ({} of {})", runs, format_count(result.get_run_count(), "run"));
    rows.push_back({std::string{to_string(cause.outcome)}, share, cause.text, subject});
  }
  if (causes.size() > max_causes)
    rows.push_back(
        {"", "", format_count(causes.size() - max_causes, "rarer cause") + ", which --json lists"});
  if (const double dropped = result.get_mean_or_zero("dropped_share"); dropped > 0)
    rows.push_back(
        {"incomplete", "", std::format("dropped {} of the input, on average", format_share(dropped))});
  return rows;
}

using Results = std::span<const StrategyResult>;

std::string format_baseline_lag(const StrategyResult& result) {
  const auto lag = estimate_mean(result.collect_observations([](const RunView& run) {
    return run.baseline.stream ? Sample{run.baseline.stream->visible_lag.value()} : Sample{};
  }));
  return lag ? format_seconds(lag->value) : std::string{no_value};
}

std::vector<ReportTable> make_stream_tables(const Stream& stream, Results results) {
  std::vector<Column> lag_columns{
      {"succeeded", format_succeeded_runs},
      {"fault-free", format_baseline_lag, "the visible lag of the same runs without faults"},
      {"visible lag", make_mean_time_formatter("visible_lag_s"),
       "the maximum time until a record is visible in the sink"},
      {"max lag", make_mean_time_formatter("max_lag_s"), "the maximum time until a record is processed"},
      {"catch-up", make_mean_time_formatter("catch_up_s"), "from resuming until the backlog is empty"}};
  std::string title = "Lag in an average run";
  if (stream.lag_objective) {
    title += std::format(", against an objective of {}", format_duration(*stream.lag_objective));
    lag_columns.push_back({"availability", make_mean_formatter("availability", format_share),
                           "the share of time that met the objective"});
  }
  if (results.front().get_run_count() > 1) {
    const Column margin =
        make_margin_column(get_field(stream.lag_objective ? "availability.mean" : "visible_lag_s.mean"));
    lag_columns.insert(stream.lag_objective ? lag_columns.end() : lag_columns.begin() + 3, margin);
  }
  return {make_titled_table(title, lag_columns, results),
          make_titled_table("Record errors in an average run",
                            {{"duplicates", make_mean_formatter("duplicate_records", format_number),
                              "delivered to the sink more than once"},
                             {"lost", make_mean_formatter("lost_records", format_number), "never delivered"},
                             {"overcounted", make_mean_formatter("overcounted_records", format_number),
                              "applied to state twice"}},
                            results)};
}

ReportTable make_completion_table(Results results, bool has_multiple_jobs) {
  constexpr std::string_view metric = "completion_s";
  std::vector<Column> layout{
      {"succeeded", format_succeeded_runs, has_multiple_jobs ? "runs in which every job succeeded" : ""},
      {"fault-free", make_mean_time_formatter("baseline_s"), "the same runs without faults"},
      {"with faults", make_mean_time_formatter(metric)}};
  if (results.front().get_run_count() > 1) {
    layout.back().description = "the mean";
    layout.push_back(make_margin_column(get_field(std::format("{}.mean", metric))));
    layout.push_back({"p95", make_quantile_formatter(metric, &Summary::p95),
                      "95% of runs end within this (requires 20 runs)"});
    layout.push_back({"worst", make_quantile_formatter(metric, &Summary::max)});
  }
  if (!has_multiple_jobs) return make_titled_table("Completion time", layout, results);
  return make_titled_table("Makespan, from the first job's submission to the last job's end", layout,
                           results);
}

ReportTable make_jobs_table(Results results) {
  constexpr std::string_view metric = "job_latency_s";
  return make_titled_table(
      "Job latency, from submission to completion",
      {{"succeeded", format_succeeded_jobs, "jobs, over all runs"},
       {"latency", make_mean_time_formatter(metric), "the mean"},
       make_margin_column(get_field("job_latency_s.mean")),
       {"p95", make_quantile_formatter(metric, &Summary::p95), "95% of jobs end within this"},
       {"delay", make_mean_time_formatter("job_delay_s"), "the part of the latency that faults caused"},
       {"worst delay", make_quantile_formatter("job_delay_s", &Summary::max)}},
      results);
}

ReportTable make_deadline_table(Seconds deadline, Results results) {
  const auto make_share_formatter = [](double Estimate::* member) {
    return
        [=](const StrategyResult& result) { return format_share(*result.estimate_deadline_share().*member); };
  };
  return make_titled_table(
      std::format("Probability that a job completes within {}", format_duration(deadline)),
      {{"probability", make_share_formatter(&Estimate::value)},
       {"lower bound", make_share_formatter(&Estimate::low)},
       {"upper bound", make_share_formatter(&Estimate::high), "of its 95% confidence interval"}},
      results);
}

ReportTable make_cost_table(Results results) {
  std::vector<Column> layout{
      {"faults", make_mean_formatter("faults", format_number), "occurrences before the run ended"},
      {"detection time", make_mean_formatter("detection_s", format_seconds),
       "from a fault until the master acts on it"},
      {"lost work", make_mean_formatter("lost_work_s", format_seconds),
       "discarded compute, as time on one core"},
      {"lost bytes", make_mean_formatter("lost_bytes", format_bytes), "discarded transfers"},
      {"recovery data", make_mean_formatter("protection_bytes", format_bytes),
       "bytes written only for fault tolerance"},
      {"node-hours", make_mean_formatter("node_hours", format_number), "billed machine time"}};
  if (results.front().terms.node_hour_price)
    layout.push_back({"cost", make_mean_formatter("cost", format_number)});
  return make_titled_table("Cost of an average run", layout, results);
}

}  // namespace

std::vector<ReportTable> make_result_tables(const Scenario& scenario, Results results) {
  const bool has_multiple_jobs = scenario.workload.jobs.size() > 1;
  const std::optional<Stream>& stream = scenario.workload.stream;
  std::vector<ReportTable> tables = stream ? make_stream_tables(*stream, results)
                                           : std::vector{make_completion_table(results, has_multiple_jobs)};
  if (has_multiple_jobs) tables.push_back(make_jobs_table(results));
  if (scenario.valuation.deadline)
    tables.push_back(make_deadline_table(*scenario.valuation.deadline, results));
  tables.push_back(make_cost_table(results));
  return tables;
}

ReportSection make_failures_list(const Scenario& scenario, Results results) {
  constexpr std::size_t max_causes = 5;
  BulletList list;
  for (const StrategyResult& result : results) {
    for (const FailureRow& row : list_failure_rows(result, max_causes, scenario.workload.jobs.size() > 1))
      list.items.push_back(std::format("{}: {}{}", result.name, row.subject, row.cause));
  }
  return {"Failures", {std::move(list)}};
}

ReportSection make_failures_section(const ReportContext& context) {
  constexpr std::size_t max_causes = 8;
  const Scenario& scenario = context.scenario;
  ReportTable table{.rows = {{"strategy", "outcome", "probability", "cause"}},
                    .kind = ReportTable::Kind::text};
  for (const StrategyResult& result : context.results) {
    for (const FailureRow& row : list_failure_rows(result, max_causes, scenario.workload.jobs.size() > 1))
      table.rows.push_back({result.name, row.outcome, row.probability, row.cause});
  }
  if (table.rows.size() == 1) return {};
  table.note = std::format(
      "failed: the engine aborted the job, or a stream lost records or delivered none. stuck: not finished "
      "after {}. probability: that a run has such a job.",
      format_seconds(scenario.horizon.value()));
  return {"Failures", {std::move(table)}};
}

}  // namespace faultline
