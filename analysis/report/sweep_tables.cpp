#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <set>

#include "analysis/report/advice.hpp"
#include "analysis/report/sweep.hpp"
#include "analysis/report/table.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

bool is_nonzero(std::span<const TableRow> rows, std::string_view metric) {
  return std::ranges::any_of(rows,
                             [&](const TableRow& row) { return row.result->get_mean_or_zero(metric) > 0; });
}

/// Whether the rows' extremes differ by 10%, or significantly and by 1%. Any setting that changes the length
/// of a run changes a mean slightly.
bool has_variation(std::span<const TableRow> rows, std::string_view metric) {
  const auto get_mean = [&](const TableRow& row) { return row.result->get_mean_or_zero(metric); };
  const auto [lowest, highest] = std::ranges::minmax_element(rows, {}, get_mean);
  const auto difference = estimate_paired_difference(*highest->result, *lowest->result, metric);
  const double min_ratio = difference && difference->low > 0 ? 1.01 : 1.1;
  return get_mean(*highest) > min_ratio * get_mean(*lowest);
}

Column make_field_column(const Field& field) {
  const bool is_mean = !field.metric.empty() && field.order == nullptr;
  return {is_mean ? get_metric_label(field.metric) : get_field_label(field), make_field_formatter(field)};
}

/// The columns that show how well `rows` meet `goal`.
std::vector<Column> choose_goal_columns(const Goal& goal, const Scenario& scenario,
                                        std::span<const TableRow> rows) {
  const bool has_multiple_jobs = scenario.workload.jobs.size() > 1;
  std::vector<Column> layout{{"succeeded", has_multiple_jobs ? format_succeeded_jobs : format_succeeded_runs,
                              has_multiple_jobs ? "jobs" : ""}};
  const Field& dropped = get_field("dropped_share.mean");
  const bool shows_dropped = &dropped != goal.objective && is_nonzero(rows, dropped.metric);
  if (shows_dropped)
    layout.push_back(
        {"dropped", make_field_formatter(dropped), "the share of the input that is not processed"});
  const Field& primary = goal.get_primary_field(scenario);
  const bool by_completion = goal.objective == nullptr && !scenario.workload.stream;
  if (by_completion) {
    if (!has_multiple_jobs) layout.push_back({"fault-free", make_mean_time_formatter("baseline_s")});
    layout.push_back({has_multiple_jobs ? "latency" : "with faults", make_mean_time_formatter(primary.metric),
                      "the mean"});
  } else {
    layout.push_back(make_field_column(primary));
  }
  layout.push_back(make_margin_column(primary));
  if (by_completion) layout.push_back({"p95", make_quantile_formatter(primary.metric, &Summary::p95)});
  std::vector<const Field*> extras(goal.requirements.size());
  std::ranges::transform(goal.requirements, extras.begin(), &Requirement::field);
  if (scenario.workload.stream) {
    for (const char* name : {"visible_lag_s.mean", "duplicate_records.mean", "lost_records.mean"})
      extras.push_back(&get_field(name));
  }
  if (scenario.valuation.deadline) extras.push_back(&get_field("deadline_share"));
  if (scenario.valuation.node_hour_price) extras.push_back(&get_field("cost.mean"));
  std::set shown{&primary, &get_field(has_multiple_jobs ? "job_success_share" : "success_share")};
  if (shows_dropped) shown.insert(&dropped);
  for (const Field* field : extras) {
    if (shown.insert(field).second) layout.push_back(make_field_column(*field));
  }
  return layout;
}

/// Both sides of each trade-off that varies across `rows`: detection time against false expiries, and failed
/// attempts against blacklisted healthy nodes.
std::vector<Column> choose_trade_off_columns(std::span<const TableRow> rows) {
  std::vector<Column> layout;
  if (has_variation(rows, "detection_s") || has_variation(rows, "false_expiries")) {
    layout.push_back({"detection time", make_mean_formatter("detection_s", format_seconds),
                      "from a fault until the master acts on it"});
    layout.push_back({"false expiries", make_mean_formatter("false_expiries", format_number),
                      "live workers declared lost, in an average run"});
  }
  constexpr std::array listings{"faulty_listings", "healthy_listings", "faulty_job_listings",
                                "healthy_job_listings"};
  const bool attempts_vary = has_variation(rows, "failed_attempts");
  const auto is_relevant = [&](const char* metric) {
    return attempts_vary ? is_nonzero(rows, metric) : has_variation(rows, metric);
  };
  if (std::ranges::none_of(listings, is_relevant)) return layout;
  layout.push_back(
      {"failed attempts", make_mean_formatter("failed_attempts", format_number), "in an average run"});
  layout.push_back({"healthy blacklisted", make_mean_formatter("healthy_listings", format_number),
                    "healthy nodes on the cluster blacklist"});
  if (is_nonzero(rows, "faulty_job_listings") || is_nonzero(rows, "healthy_job_listings"))
    layout.push_back({"by a job", make_mean_formatter("healthy_job_listings", format_number),
                      "healthy nodes on the blacklist of one job"});
  return layout;
}

ReportTable make_split_table(std::string_view corner_cell, std::span<const TableRow> rows,
                             std::vector<Column> layout, const std::vector<Column>& trade_offs) {
  const std::size_t split_column = trade_offs.empty() ? 0 : layout.size() + 1;
  layout.append_range(trade_offs);
  ReportTable table = make_results_table(corner_cell, rows, layout);
  table.split_column = split_column;
  return table;
}

std::string format_candidate_label(const Sweep& sweep, Candidate candidate) {
  const std::vector<std::string> values = sweep.get_values(candidate);
  if (!has_setting_axis(sweep.study)) return format_values_label(values, is_current(sweep.study, values));
  const TopCandidates& top = sweep.findings.get_ranking(candidate.point).by_strategy[candidate.strategy];
  return format_values_label(values, candidate == top.current);
}

std::string describe_status(const Sweep& sweep, Candidate candidate) {
  const CandidateStatus status = get_status(sweep.findings, candidate);
  if (status == CandidateStatus::best) return "best";
  if (status == CandidateStatus::rejected) return "rejected";
  const TopCandidates& top = sweep.findings.get_ranking(candidate.point).by_strategy[candidate.strategy];
  if (candidate == top.best) return top.current == candidate && top.meets_requirements ? "keep" : "leading";
  return (std::ranges::binary_search(top.ties, candidate) ? "tie, " : "") +
         format_signed_gap(sweep.get_result(candidate), sweep.get_result(top.best), sweep.findings.goal,
                           sweep.scenario);
}

/// nullopt if no two points share an environment.
std::optional<Column> make_status_column(const Sweep& sweep, std::size_t strategy) {
  bool has_alternatives = false;
  bool has_winner = false;
  for (const Ranking& ranking : sweep.findings.get_rankings()) {
    has_alternatives |= ranking.by_strategy[strategy].candidates.size() > 1;
    has_winner |= ranking.by_strategy[strategy].is_significant;
  }
  if (!has_alternatives) return std::nullopt;
  std::map<const StrategyResult*, std::string> cells;
  for (const Candidate candidate : sweep.findings.all.by_strategy[strategy].candidates)
    cells[&sweep.get_result(candidate)] = describe_status(sweep, candidate);
  return Column{has_winner ? "vs best" : "difference",
                [cells = std::move(cells)](const StrategyResult& result) { return cells.at(&result); },
                sweep.findings.by_environment.empty()
                    ? "paired by run; a tie is not significantly different"
                    : "paired by run, in the same environment; a tie is not significantly different"};
}

}  // namespace

std::string format_signed_gap(const StrategyResult& result, const StrategyResult& other, const Goal& goal,
                              const Scenario& scenario) {
  const auto gain = estimate_gain(other, result, goal, scenario);
  if (!gain || std::isinf(gain->value)) return std::string{no_value};
  const Field& primary = goal.get_primary_field(scenario);
  if (is_printed_as_zero(primary, gain->value)) return format_field_value(primary, 0);
  return std::format("{}{}", (gain->value > 0) == goal.is_maximized(scenario) ? '-' : '+',
                     format_field_value(primary, std::abs(gain->value)));
}

ReportTable make_goal_table(const Goal& goal, const Scenario& scenario, std::span<const TableRow> rows) {
  return make_split_table("", rows, choose_goal_columns(goal, scenario, rows),
                          choose_trade_off_columns(rows));
}

ReportTable make_sweep_table(const Sweep& sweep, std::size_t strategy) {
  const std::vector<Candidate>& candidates = sweep.findings.all.by_strategy[strategy].candidates;
  const bool is_affected = candidates.size() > 1 || sweep.results.points.size() == 1;
  std::vector<TableRow> rows;
  rows.reserve(candidates.size());
  for (const Candidate candidate : candidates)
    rows.push_back(
        {is_affected ? format_candidate_label(sweep, candidate) : "any", &sweep.get_result(candidate)});
  std::vector<Column> layout = choose_goal_columns(sweep.findings.goal, sweep.scenario, rows);
  const std::optional<Column> status = make_status_column(sweep, strategy);
  if (status) layout.push_back(*status);
  return make_split_table(sweep.scenario.strategies[strategy].name, rows, layout,
                          status ? choose_trade_off_columns(rows) : std::vector<Column>{});
}

}  // namespace faultline
