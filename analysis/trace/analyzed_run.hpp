#pragma once

#include <vector>

#include "analysis/trace/stalls.hpp"
#include "analysis/trace/work_history.hpp"
#include "sim/parser/reader.hpp"

namespace faultline {

/// One simulation of one strategy, with the data derived from its event log.
struct AnalyzedRun {
  AnalyzedRun(const ScenarioFile& scenario_file, std::size_t strategy_index, EventLog log)
      : file(&scenario_file),
        strategy(&scenario_file.scenario.strategies.at(strategy_index)),
        event_log(std::move(log)) {}

  const Scenario& get_scenario() const { return file->scenario; }

  const ScenarioFile* file;
  const Strategy* strategy;
  EventLog event_log;
  WorkHistory work = trace_work(event_log);
  std::vector<StallInterval> stalls = find_stalls(event_log, get_scenario());
};

}  // namespace faultline
