#include "analysis/execution/record_run.hpp"

#include "analysis/execution/sample_run.hpp"

namespace faultline {

ReplayedRun replay_run(WorkerPool& workers, const Scenario& scenario, std::size_t strategy, RunId run) {
  ReplayedRun replay;
  replay.result = sample_run(scenario, run, [&](FaultSelection faults) {
    EventLog log = workers.record_run({&scenario, strategy, run}, faults);
    RunMetrics metrics = compute_run_metrics(log, scenario);
    if (faults.mode == FaultSelection::Mode::as_drawn || faults.mode == FaultSelection::Mode::given_rare)
      replay.event_log = std::move(log);
    return metrics;
  });
  return replay;
}

std::optional<EventLog> replay_stored_run(WorkerPool& workers, const Scenario& scenario, std::size_t strategy,
                                          const RunResult& stored) {
  const auto is_same = [&](const EventLog& log) {
    const RunMetrics replayed = compute_run_metrics(log, scenario);
    return replayed.latencies == stored.actual.latencies && replayed.end == stored.actual.end &&
           replayed.account == stored.actual.account;
  };
  const FaultSelection forced{FaultSelection::Mode::given_rare, stored.baseline.end,
                              stored.get_unforced_metrics().end};
  EventLog log = workers.record_run({&scenario, strategy, stored.run},
                                    stored.unforced_weight > 0 ? forced : FaultSelection::on);
  if (is_same(log)) return log;
  // A forced fault with probability 1 has zero unforced_weight, so it looks like a plain run.
  log = replay_run(workers, scenario, strategy, stored.run).event_log;
  return is_same(log) ? std::optional{std::move(log)} : std::nullopt;
}

}  // namespace faultline
