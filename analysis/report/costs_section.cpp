#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "analysis/metrics/metric.hpp"
#include "analysis/metrics/overhead.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/table.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

/// The cost of a strategy in an average run, in seconds and in core-seconds.
struct StrategyCost {
  const StrategyResult* result;
  std::optional<double> baseline_time;  ///< the time without faults
  std::optional<double> overhead{};
  std::optional<Estimate> delay{};
  std::optional<double> overhead_cores{};
  std::optional<double> delay_cores{};
  std::optional<double> overhead_money{};
  std::optional<double> delay_money{};
};

std::optional<double> compute_sample_mean(const StrategyResult& result, const Sampler& sample) {
  return estimate_mean(result.collect_observations(sample)).transform([](auto mean) { return mean.value; });
}

/// The mean of `sample` in the same runs without faults.
std::optional<double> compute_baseline_mean(const StrategyResult& result, const Sampler& sample) {
  return compute_sample_mean(
      result, [&](const RunView& run) { return sample({run.baseline, run.baseline, run.terms}); });
}

Sampler make_excess_sampler(const Sampler& sample) {
  return [sample](const RunView& run) {
    Sample added;
    for (const auto& [actual, fault_free] :
         std::views::zip(sample(run), sample({run.baseline, run.baseline, run.terms}))) {
      if (std::isfinite(fault_free)) added.push_back(actual - fault_free);
    }
    return added;
  };
}

/// A single job holds the cluster until it ends. A stream or a job queue holds it for a fixed time.
bool is_billed_by_duration(const Scenario& scenario) {
  return !scenario.workload.stream && scenario.workload.jobs.size() == 1;
}

Sample sample_wasted_core_time(const RunView& run) {
  const RunMetrics& actual = run.actual;
  if (!actual.core_time.cluster_total.is_positive()) return {};
  return {(actual.core_time.cluster_total - actual.core_time.compute_idle_time(actual.account) -
           actual.account.useful.work)
              .value()};
}

bool has_run_to_end(const RunMetrics& metrics) {
  return metrics.outcome == JobOutcome::succeeded || (metrics.stream && metrics.stream->ran_to_end);
}

StrategyCost compute_strategy_cost(const ReportContext& context, const StrategyResult& result) {
  const Sampler& time = get_metric(context.get_time_metric()).sample;
  StrategyCost cost{&result, compute_baseline_mean(result, time)};
  cost.delay = result.is_stream() ? estimate_mean(result.collect_observations(make_excess_sampler(time)))
                                  : result.get_mean("job_delay_s");
  // Runs that fail early are excluded: their lower cost is not a saving.
  cost.delay_money = compute_sample_mean(
      result, [added = make_excess_sampler(get_metric("cost").sample)](const RunView& run) {
        return has_run_to_end(run.actual) ? added(run) : Sample{};
      });
  if (is_billed_by_duration(context.scenario)) {
    cost.delay_cores = compute_sample_mean(
        result, make_excess_sampler([cores = context.scenario.cluster.node.cores](const RunView& run) {
          return Sample{(run.actual.completion == never ? never : run.actual.machine_time).value() * cores};
        }));
  } else {
    cost.overhead_cores = compute_baseline_mean(result, sample_wasted_core_time);
    cost.delay_cores = compute_sample_mean(result, make_excess_sampler(sample_wasted_core_time));
  }
  return cost;
}

/// A lower bound on the time for which a single job is paused for checkpoints.
double estimate_pause_time(const ReportContext& context, const StrategyResult& result) {
  const Scenario& scenario = context.scenario;
  if (!is_billed_by_duration(scenario)) return 0;
  const auto sample_pause_time = [](const RunView& run) {
    return Sample{(run.actual.core_time.protection - run.actual.core_time.copy).value()};
  };
  return compute_baseline_mean(result, sample_pause_time).value_or(0) /
         get_parallelism(scenario.workload.jobs.front(), scenario.cluster);
}

struct StrategyCosts {
  std::vector<StrategyCost> by_strategy;
  double min_time = HUGE_VAL;  ///< the minimum time without faults or checkpoint pauses
  const StrategyResult* fastest = nullptr;
};

StrategyCosts compute_strategy_costs(const ReportContext& context) {
  StrategyCosts costs;
  for (const StrategyResult& result : context.results) {
    const StrategyCost& cost = costs.by_strategy.emplace_back(compute_strategy_cost(context, result));
    const double unpaused_time = cost.baseline_time.value_or(HUGE_VAL) - estimate_pause_time(context, result);
    if (unpaused_time >= costs.min_time) continue;
    costs.min_time = unpaused_time;
    costs.fastest = &result;
  }
  const Cluster& cluster = context.scenario.cluster;
  const auto get_baseline_cost = [](const StrategyCost& cost) {
    return compute_baseline_mean(*cost.result, get_metric("cost").sample).value_or(0);
  };
  double min_cost = HUGE_VAL;
  for (const StrategyCost& cost : costs.by_strategy) {
    if (cost.baseline_time) min_cost = std::min(min_cost, get_baseline_cost(cost));
  }
  const double price = context.scenario.valuation.node_hour_price.value_or(0);
  for (StrategyCost& cost : costs.by_strategy) {
    if (!cost.baseline_time) continue;
    cost.overhead = *cost.baseline_time - costs.min_time;
    if (is_billed_by_duration(context.scenario)) {
      cost.overhead_cores = *cost.overhead * cluster.get_machine_count() * cluster.node.cores;
      cost.overhead_money = *cost.overhead * cluster.get_machine_count() / seconds_per_hour * price;
    } else {
      cost.overhead_money = get_baseline_cost(cost) - min_cost;
    }
  }
  return costs;
}

bool has_unsuccessful_jobs(const StrategyCost& cost) {
  return cost.result->count_succeeded_jobs() < cost.result->count_jobs();
}

/// A value below 1 ms is rounding error.
std::string format_time_cell(std::optional<double> seconds) {
  return seconds ? format_seconds(std::abs(*seconds) < 1e-3 ? 0 : *seconds) : std::string{no_value};
}

std::string format_core_hours(std::optional<double> core_seconds) {
  if (!core_seconds) return std::string{no_value};
  return format_number(std::abs(*core_seconds) < 1e-3 ? 0 : *core_seconds / seconds_per_hour);
}

std::string format_money(std::optional<double> amount, double price) {
  if (!amount) return std::string{no_value};
  const double rounding_error = price * 1e-3 / seconds_per_hour;
  return format_number(std::abs(*amount) < rounding_error ? 0 : *amount);
}

ReportTable make_cost_breakdown(const ReportContext& context, const StrategyCosts& costs) {
  const std::optional<double> price = context.scenario.valuation.node_hour_price;
  const auto get_flag = [](bool is_partial) { return is_partial ? CellFlag::partial : CellFlag::none; };
  CellRow headings{"strategy", "fault-free", "overhead", "fault delay", "+/-"};
  headings.insert(headings.end(), {"overhead in core-hours", "delay in core-hours"});
  if (price) headings.insert(headings.end(), {"overhead cost", "delay cost"});
  ReportTable table{{std::move(headings)}};
  for (const StrategyCost& cost : costs.by_strategy) {
    CellRow& row = table.rows.emplace_back(CellRow{
        cost.result->name,
        format_time_cell(cost.baseline_time),
        format_time_cell(cost.overhead),
        {format_time_cell(cost.delay ? std::optional{cost.delay->value} : std::nullopt),
         get_flag(cost.delay && has_unsuccessful_jobs(cost) && !cost.result->is_stream())},
        format_time_cell(cost.delay && cost.delay->has_interval() ? std::optional{cost.delay->get_margin()}
                                                                  : std::nullopt),
        format_core_hours(cost.overhead_cores),
        format_core_hours(cost.delay_cores)});
    if (!price) continue;
    const bool has_early_end = !std::ranges::all_of(cost.result->runs, has_run_to_end, &RunResult::actual);
    row.emplace_back(format_money(cost.overhead_money, *price));
    row.emplace_back(format_money(cost.delay_money, *price), get_flag(cost.delay_money && has_early_end));
  }
  table.note = std::format(
      "+/-: the fault delay's 95% confidence interval. Core-hours: {}. {}",
      is_billed_by_duration(context.scenario) ? "the whole cluster, for the extra time that the job holds it"
                                              : "those spent on anything but useful work or idling",
      price ? std::format("Cost: the difference in price, at {} per node-hour.", format_number(*price))
            : "Use --price to add their cost.");
  return table;
}

BarChart make_cost_chart(const ReportContext& context, const StrategyCosts& costs) {
  BarChart bars;
  bars.series = {{"fastest fault-free time", ColorRole::useful},
                 {"overhead", ColorRole::protection},
                 {"fault delay", ColorRole::lost}};
  double max_time = 0;
  for (const StrategyCost& cost : costs.by_strategy) {
    if (!cost.delay || !cost.baseline_time || !cost.overhead) continue;
    const double delay = cost.delay->value;
    max_time = std::max(max_time, *cost.baseline_time + delay);
    bars.labels.push_back(cost.result->name + (has_unsuccessful_jobs(cost) ? " *" : ""));
    auto series = bars.series.begin();
    for (const double seconds : {costs.min_time, *cost.overhead, delay}) {
      series->values.push_back(std::max(seconds, 0.0));
      series++->texts.push_back(format_time_cell(seconds));
    }
  }
  const ChartUnit unit = choose_time_unit(Seconds{max_time});
  for (BarChart::Series& series : bars.series) {
    for (double& value : series.values) value /= unit.size;
  }
  if (bars.labels.size() < costs.by_strategy.size())
    bars.caption = "A strategy that never succeeded has no bar.";
  bars.axis.title = std::format("mean {}, in {}", context.get_time_label(), unit.name);
  return bars;
}

std::string describe_delay(const StrategyCost& cost) {
  const StrategyResult& result = *cost.result;
  const double delay = cost.delay->value;
  if (delay >= 1e-3) {
    const std::optional<Overhead> largest = find_largest_overhead(result);
    return std::format(" Faults add {}{}.", format_seconds(delay),
                       largest ? "; largest overhead: " + describe_overhead(*largest) : "");
  }
  if (!result.count_causes().empty()) return {};
  if (const Fraction dropped = result.get_mean_or_zero("dropped_share"); dropped > 0)
    return std::format(" Faults add no time, but {} of the input is dropped.", format_share(dropped));
  return delay > -1e-3 ? " Faults add no time."
                       : std::format(" Faults reduce it by {}.", format_seconds(-delay));
}

std::string describe_strategy_cost(const ReportContext& context, const StrategyCost& cost) {
  const StrategyResult& result = *cost.result;
  std::string text = result.name + ':';
  if (cost.baseline_time)
    text +=
        std::format(" {} {} without faults.", context.get_time_label(), format_seconds(*cost.baseline_time));
  if (cost.delay) text += describe_delay(cost);
  const std::vector<CauseCount> causes = result.count_causes();
  if (!causes.empty() && !has_unsuccessful_jobs(cost)) {
    text += std::format(" Warm-up jobs fail: {}.", causes.front().cause.text);
  } else if (!causes.empty()) {
    text += std::format(" {} of {} fail or get stuck{}: {}.",
                        format_share(1 - result.estimate_job_success_share().value),
                        result.count_jobs() > result.runs.size() ? "jobs" : "runs",
                        causes.size() > 1 ? ", most often" : "", causes.front().cause.text);
  }
  return text;
}

}  // namespace

BulletList describe_strategy_costs(const ReportContext& context) {
  BulletList bullets;
  for (const StrategyResult& result : context.results)
    bullets.items.push_back(describe_strategy_cost(context, compute_strategy_cost(context, result)));
  return bullets;
}

ReportSection make_costs_section(const ReportContext& context) {
  const StrategyCosts costs = compute_strategy_costs(context);
  if (costs.fastest == nullptr) return {};
  const bool has_pauses = estimate_pause_time(context, *costs.fastest) > 0;
  ReportSection section{
      "Cost by strategy",
      {Paragraph{std::format("The overhead applies to every run: it is the fault-free {} minus that of the "
                             "fastest strategy ({}{}). It includes fault tolerance and any other difference "
                             "between the engines. The fault delay is the mean time that faults add.",
                             context.get_time_label(), costs.fastest->name,
                             has_pauses ? ", less its pauses for checkpoints" : "")}}};
  if (BarChart bars = make_cost_chart(context, costs); !bars.labels.empty())
    section.blocks.emplace_back(std::move(bars));
  section.blocks.emplace_back(make_cost_breakdown(context, costs));
  return section;
}

}  // namespace faultline
