#include "tests/support/simulation.hpp"

#include <algorithm>
#include <stdexcept>

#include "analysis/execution/child_process.hpp"
#include "analysis/execution/serialization.hpp"
#include "sim/kernel/work_accounts.hpp"
#include "sim/parser/reader.hpp"
#include "sim/resources/resource_solver.hpp"
#include "tests/support/engines.hpp"

namespace faultline {

Scenario parse_test_scenario(std::string_view scenario_json) {
  return parse_scenario(scenario_json, "test.json", get_engine_catalog()).scenario;
}

EventLog simulate_scenario(const Scenario& scenario, std::string_view strategy, RunId run,
                           FaultSelection faults) {
  const auto& strategies = scenario.strategies;
  const auto selected =
      strategy.empty() ? strategies.begin() : std::ranges::find(strategies, strategy, &Strategy::name);
  if (selected == strategies.end())
    throw std::invalid_argument{"no strategy is named " + std::string{strategy}};
  const EngineRegistry& engines = get_test_engines();
  return decode_message<EventLog>(call_in_child([&] {
    ResourceSolver solver{scenario.cluster};
    const EventLog log = engines.simulate_run(solver, scenario, *selected, run, faults);
    compute_work_accounts(log, scenario.workload.jobs.size());
    return encode_message(log);
  }));
}

EventLog simulate_scenario(std::string_view scenario_json, std::string_view strategy, RunId run,
                           FaultSelection faults) {
  return simulate_scenario(parse_test_scenario(scenario_json), strategy, run, faults);
}

}  // namespace faultline
