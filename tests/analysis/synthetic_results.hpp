#pragma once

#include <limits>
#include <string>
#include <vector>

#include "analysis/export/json.hpp"
#include "analysis/metrics/strategy_result.hpp"

namespace faultline {

inline constexpr double infinite_time = std::numeric_limits<double>::infinity();

/// Runs of equal weight.
inline Observations make_observations(const std::vector<Sample>& runs) {
  Observations observations;
  for (const Sample& sample : runs) {
    observations.add(sample, 1);
    observations.end_run();
  }
  return observations;
}

/// Two racks of two nodes, with an empty job submitted at each time.
inline Scenario make_jobs_scenario(const std::vector<double>& submissions) {
  Scenario scenario;
  scenario.cluster.racks = 2;
  scenario.cluster.nodes_per_rack = 2;
  scenario.cluster.node = {1, Bandwidth{1e9}, Bandwidth{1e9}};
  scenario.cluster.rack_uplink = Bandwidth{1e9};
  for (const double time : submissions) scenario.workload.jobs.emplace_back().submit = Seconds{time};
  scenario.runs = 1;
  return scenario;
}

/// A run whose jobs start at zero and have these `latencies`. A job with `infinite_time` fails.
inline RunMetrics make_run_metrics(const std::vector<double>& latencies) {
  EventLog log;
  for (std::size_t job = 0; job < latencies.size(); ++job) {
    const bool fails = latencies[job] == infinite_time;
    log.entries.push_back(
        {Seconds{fails ? 1 : latencies[job]},
         event::JobEnded{static_cast<JobId>(job), fails ? JobOutcome::failed : JobOutcome::succeeded,
                         fails ? "out of attempts" : ""}});
  }
  return compute_run_metrics(log, make_jobs_scenario(std::vector<double>(latencies.size())));
}

/// Runs of several jobs, each its own baseline.
inline StrategyResult make_multi_job_result(const std::string& name,
                                            const std::vector<std::vector<double>>& runs) {
  StrategyResult result{name, {}};
  for (const auto& latencies : runs) {
    result.runs.push_back(
        {make_run_metrics(latencies), make_run_metrics(latencies), {}, 0, RunId{result.get_run_count()}});
  }
  return result;
}

/// The output of `run --json` for `results`.
inline std::string format_results_json(const std::vector<StrategyResult>& results) {
  Study study;
  study.points.emplace_back();
  return format_json_report(study, {.points = {{0, results}}});
}

/// Runs of one job.
inline StrategyResult make_timed_result(const std::string& name, const std::vector<double>& times) {
  std::vector<std::vector<double>> runs;
  runs.reserve(times.size());
  for (const double time : times) runs.push_back({time});
  return make_multi_job_result(name, runs);
}

}  // namespace faultline
