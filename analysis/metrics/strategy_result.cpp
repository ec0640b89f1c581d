#include "analysis/metrics/strategy_result.hpp"

#include <ranges>

#include "analysis/metrics/metric.hpp"

namespace faultline {
namespace {

/// The share of values for which `sample_failures` returns 0.
Estimate estimate_pass_share(const StrategyResult& result, const Sampler& sample_failures) {
  // If only a forced fault can cause a failure, its probability bounds the failure probability.
  Fraction upper_bound = 0;
  for (const RunResult& run : result.runs) {
    const bool baseline_passes =
        run.unforced_weight > 0 && !run.unforced &&
        std::ranges::max(sample_failures({run.baseline, run.baseline, result.terms})) == 0;
    upper_bound = std::max(upper_bound, baseline_passes ? run.get_weight() : 1);
  }
  const Estimate failed = estimate_share(result.collect_observations(sample_failures), upper_bound);
  return {1 - failed.value, 1 - failed.high, 1 - failed.low, failed.runs};
}

Sample sample_jobs_exceeding(const RunView& run, Seconds limit) {
  Sample sample;
  for (const Seconds latency : run.actual.latencies)
    sample.push_back(latency == never || latency > limit ? 1 : 0);
  return sample;
}

}  // namespace

Sample sample_run_failures(const RunView& run) {
  return {run.actual.outcome == JobOutcome::succeeded ? 0.0 : 1.0};
}
Sample sample_job_failures(const RunView& run) { return sample_jobs_exceeding(run, never); }
Sample sample_late_jobs(const RunView& run) {
  constexpr double tolerance = 1 + 1e-9;
  return run.terms.deadline ? sample_jobs_exceeding(run, *run.terms.deadline * tolerance) : Sample{};
}

int StrategyResult::count_runs(JobOutcome outcome) const {
  return static_cast<int>(
      std::ranges::count(runs, outcome, [](const RunResult& run) { return run.actual.outcome; }));
}

std::size_t StrategyResult::count_succeeded_jobs() const {
  std::size_t unsuccessful = 0;
  for (const RunResult& run : runs) unsuccessful += std::ranges::count(run.actual.latencies, never);
  return count_jobs() - unsuccessful;
}

std::vector<CauseCount> StrategyResult::count_causes() const {
  std::map<Cause, CauseCount> by_cause;
  std::map<Cause, double> expected_jobs;
  for (const RunResult& run : runs) {
    run.for_each_outcome([&](const RunMetrics& metrics, Fraction weight) {
      for (const auto& [cause, jobs] : metrics.causes) {
        CauseCount& total = by_cause.try_emplace(cause, CauseCount{cause}).first->second;
        total.probability += weight / get_run_count();
        expected_jobs[cause] += weight * jobs;
        if (&metrics != &run.actual) continue;
        ++total.runs;
        total.jobs += jobs;
      }
    });
  }
  std::vector<CauseCount> totals(std::from_range, std::views::values(by_cause));
  std::ranges::stable_sort(totals, std::ranges::greater{},
                           [&](const CauseCount& entry) { return expected_jobs.at(entry.cause); });
  return totals;
}

Estimate StrategyResult::estimate_success_share() const {
  return estimate_pass_share(*this, sample_run_failures);
}
Estimate StrategyResult::estimate_job_success_share() const {
  return estimate_pass_share(*this, sample_job_failures);
}
std::optional<Estimate> StrategyResult::estimate_deadline_share() const {
  return terms.deadline ? std::optional{estimate_pass_share(*this, sample_late_jobs)} : std::nullopt;
}

Observations StrategyResult::collect_observations(const Sampler& sample) const {
  Observations observations;
  for (const RunResult& run : runs) {
    run.for_each_outcome([&](const RunMetrics& metrics, Fraction weight) {
      observations.add(sample({metrics, run.baseline, terms}), weight);
    });
    observations.end_run();
  }
  return observations;
}

Observations StrategyResult::collect_observations(std::string_view metric) const {
  return std::ranges::contains(unrecorded, metric) ? Observations{}
                                                   : collect_observations(get_metric(metric).sample);
}

// If the unforced outcome is the baseline, it has no random faults either.
Determinism StrategyResult::get_determinism() const {
  const auto has_only_forced_faults = [](const RunResult& run) {
    return run.unforced_weight > 0 && !run.unforced;
  };
  return is_deterministic || std::ranges::all_of(runs, has_only_forced_faults) ? Determinism::deterministic
                                                                               : Determinism::stochastic;
}

PairedResults::PairedResults(const StrategyResult& first, const StrategyResult& second)
    : first_(first), second_(second) {
  if (std::ranges::equal(first.runs, second.runs, {}, &RunResult::run, &RunResult::run)) return;
  const auto keep_common_runs = [](StrategyResult result, const StrategyResult& other) {
    std::erase_if(result.runs, [&](const RunResult& run) {
      return !std::ranges::binary_search(other.runs, run.run, {}, &RunResult::run);
    });
    return result;
  };
  trimmed_.emplace(keep_common_runs(first, second), keep_common_runs(second, first));
}

std::optional<Estimate> estimate_paired_difference(const StrategyResult& first, const StrategyResult& second,
                                                   std::string_view metric, double tail) {
  const PairedResults pair{first, second};
  return estimate_difference(pair.get_first_result().collect_observations(metric),
                             pair.get_second_result().collect_observations(metric), tail);
}

}  // namespace faultline
