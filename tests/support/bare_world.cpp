#include "tests/support/bare_world.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <format>

#include "sim/resources/resource_solver.hpp"
#include "tests/support/in_child.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {

Measurements run_in_world(std::string_view cluster, std::string_view faults,
                          const std::function<void(World&, Measurements&)>& script, RunId run) {
  const Scenario scenario = parse_test_scenario(std::format(
      R"({{"cluster": {}, "faults": [{}], "horizon": "1d",
           "workload": {{"stages": [{{"name": "map", "tasks": 1, "task_time": "1s"}}]}}}})",
      cluster, faults));
  return run_in_child([&] {
    ResourceSolver solver{scenario.cluster};
    World world{solver, scenario, run, FaultSelection::on};
    Measurements measurements;
    script(world, measurements);
    return measurements;
  });
}

void check_measurements(const Measurements& actual, const Measurements& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t value_index = 0; value_index < actual.size(); ++value_index) {
    INFO("figure ", value_index, " is ", actual[value_index], ", not ", expected[value_index]);
    CHECK(std::abs(actual[value_index] - expected[value_index]) <= tolerance);
  }
}

}  // namespace faultline
