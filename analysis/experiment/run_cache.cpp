#include "analysis/experiment/run_cache.hpp"

#include <algorithm>
#include <set>

#include "analysis/execution/sample_run.hpp"

namespace faultline {
namespace {

constexpr int max_run_errors = 20;
struct TooManyRunErrors {};

struct RunTask {
  const Point* point;
  std::size_t strategy;
  RunId run;
  Shard shard;

  Fingerprint get_cell() const { return point->cells[strategy]; }
};

/// Visits each run of each distinct cell. A shard is a range of run IDs, so that completed shards can be
/// compared. It is subdivided by cell, so that shards are balanced even with few runs.
void for_each_task(std::span<const Point> points, RunRange runs, int shard_count,
                   const std::function<void(const RunTask&)>& visit) {
  std::vector<RunTask> cells;
  std::set<Fingerprint> seen;
  for (const Point& point : points) {
    for (std::size_t strategy = 0; strategy < point.cells.size(); ++strategy) {
      if (seen.insert(point.cells[strategy]).second) cells.push_back({&point, strategy, {}, {}});
    }
  }
  const std::size_t total = cells.size() * runs.count;
  // Run-major order within a cluster keeps the time estimate accurate and a partial study balanced.
  for (std::size_t first = 0, last = 0; first < cells.size(); first = last) {
    while (last < cells.size() && cells[last].point->scenario.cluster == cells[first].point->scenario.cluster)
      ++last;
    for (int offset = 0; offset < runs.count; ++offset) {
      for (std::size_t cell = first; cell < last; ++cell) {
        const auto shard = static_cast<int>((offset * cells.size() + cell) * shard_count / total);
        visit({cells[cell].point, cells[cell].strategy, runs.get_run_id(offset), {shard + 1, shard_count}});
      }
    }
  }
}

}  // namespace

void RunCache::add(Fingerprint cell, RunId run, RunReport report) {
  if (auto* result = std::get_if<RunResult>(&report)) {
    auto& runs = completed_[cell];
    runs.emplace_hint(runs.end(), run, std::move(*result));
  } else {
    errors_[{cell, run}] = std::get<RunError>(report);
  }
}

const RunResult* RunCache::find_run(Fingerprint cell, RunId run) const {
  const auto runs = completed_.find(cell);
  if (runs == completed_.end()) return nullptr;
  const auto found = runs->second.find(run);
  return found == runs->second.end() ? nullptr : &found->second;
}

void RunCache::simulate_missing_runs(WorkerPool& workers, std::span<const Point> points, RunRange runs,
                                     Shard shard) {
  std::vector<RunRequest> requests;
  std::vector<Fingerprint> cells;
  for_each_task(points, runs, shard.count, [&](const RunTask& task) {
    if (task.shard != shard || find_run(task.get_cell(), task.run) != nullptr) return;
    requests.push_back({&task.point->scenario, task.strategy, task.run});
    cells.push_back(task.get_cell());
  });
  std::size_t done = 0;
  int error_count = 0;
  try {
    workers.execute_runs(requests, [&](std::size_t request_index, RunReport report) {
      if (std::holds_alternative<RunError>(report)) ++error_count;
      if (listeners_.on_run_finished)
        listeners_.on_run_finished(cells[request_index], requests[request_index].run, report);
      add(cells[request_index], requests[request_index].run, std::move(report));
      if (listeners_.on_progress) listeners_.on_progress(++done, requests.size());
      if (error_count == max_run_errors) throw TooManyRunErrors{};
    });
  } catch (const TooManyRunErrors&) {
    return;  // collect_results() reports the errors and the missing runs
  }
}

StrategyResult RunCache::get_strategy_result(const Point& point, std::size_t strategy, RunRange runs) const {
  const Scenario& scenario = point.scenario;
  StrategyResult result{scenario.strategies[strategy].name, {}, scenario.valuation, false, unrecorded_};
  if (const auto completed = completed_.find(point.cells[strategy]); completed != completed_.end()) {
    result.runs.reserve(std::min<std::size_t>(runs.count, completed->second.size()));
    const auto end = completed->second.lower_bound(runs.get_end());
    for (auto run = completed->second.lower_bound(runs.first); run != end; ++run)
      result.runs.push_back(run->second);
  }
  result.is_deterministic = is_deterministic_scenario(scenario, result.get_run_count());
  return result;
}

StudyResults RunCache::collect_results(std::span<const Point> points, RunRange runs, int shard_count) const {
  StudyResults results;
  for (std::size_t point = 0; point < points.size(); ++point) {
    PointResult result{point, {}};
    for (std::size_t strategy = 0; strategy < points[point].cells.size(); ++strategy)
      result.strategies.push_back(get_strategy_result(points[point], strategy, runs));
    if (std::ranges::all_of(result.strategies, &StrategyResult::get_run_count))
      results.points.push_back(std::move(result));
  }
  std::set<Shard> unfinished;
  for_each_task(points, runs, shard_count, [&](const RunTask& task) {
    ++results.planned_runs;
    if (find_run(task.get_cell(), task.run) != nullptr) return;
    ++results.missing_runs;
    if (const auto error = errors_.find({task.get_cell(), task.run}); error != errors_.end()) {
      results.errors.push_back({task.point->values, task.point->scenario.strategies[task.strategy].name,
                                task.run, error->second.cause});
    } else {
      unfinished.insert(task.shard);
    }
  });
  results.unfinished_shards.assign(unfinished.begin(), unfinished.end());
  return results;
}

}  // namespace faultline
