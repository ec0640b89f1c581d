// The bundled aggregation scenario with other parameters than its defaults, for which `fine` is best.

#include <map>

#include "sim/parser/reader.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"
#include "tests/support/engines.hpp"

namespace faultline::pipeline {
namespace {

std::string find_best_strategy(const std::string& mtbf, const std::string& scale, int runs) {
  const std::vector<Override> overrides{
      {"faults.0.every.mean", mtbf}, {"workload.scale", scale}, {"horizon", "4h"}};
  const Scenario scenario = read_scenario(FAULTLINE_SOURCE_DIR "/scenarios/customers-and-sales.json",
                                          get_engine_catalog(), overrides)
                                .scenario;
  std::map<double, std::string> by_time;
  for (const Strategy& strategy : scenario.strategies) {
    double total = 0;
    for (int run = 0; run < runs; ++run)
      total += get_end_time(simulate_scenario(scenario, strategy.name, RunId{run}));
    by_time[total] = strategy.name;
  }
  return by_time.begin()->second;
}

TEST_CASE("the best strategy depends on the failure rate and the query's duration") {
  CHECK(find_best_strategy("5min", "1", 3) == "hybrid");
  CHECK(find_best_strategy("30d", "1", 3) == "restart");
  CHECK(find_best_strategy("1d", "0.02", 20) == "restart");
}

}  // namespace
}  // namespace faultline::pipeline
