#include <doctest/doctest.h>

#include <string>

#include "tests/support/between.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

TEST_CASE("a flaky or task-error fault fails running attempts, and only during its interval") {
  for (const std::string kind : {R"("flaky", "target": "r0n1")", R"("task-error")"}) {
    for (const int start : {0, 100}) {
      const Scenario scenario =
          parse_test_scenario(R"({"cluster": {"nodes_per_rack": 4, "node": {"cores": 1}},
          "workload": {"stages": [{"name": "map", "tasks": 4, "task_time": "1000s"}]},
          "faults": [{"probability": 1, "duration": "20s", "kind": )" +
                              kind + R"(, "at": ")" + std::to_string(start) + R"(s"}]})");
      for (const Strategy& strategy : scenario.strategies) {
        INFO(strategy.name, " under ", kind, " from ", start);
        const auto failures = get_events<event::FaultInjected>(simulate_scenario(scenario, strategy.name));
        CHECK_FALSE(failures.empty());
        // A setup task that starts in the interval takes two more seconds.
        for (const auto& failure : failures) CHECK(failure.time.value() - start == InRange{0, 22});
      }
    }
  }
}

}  // namespace
}  // namespace faultline
