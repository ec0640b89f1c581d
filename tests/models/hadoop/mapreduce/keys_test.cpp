#include <doctest/doctest.h>

#include "models/hadoop/mapreduce/config.hpp"
#include "tests/models/hadoop/mapreduce/scenario_fixture.hpp"
#include "tests/support/contains.hpp"

namespace faultline::mapreduce {
namespace {

TEST_CASE("a key that has no effect in the selected version produces a warning") {
  const auto get_diagnostics = [](const std::string& config) {
    const Scenario scenario = parse_test_scenario(
        ScenarioFixture{.workload = make_stages(1, "1s"), .config = config}.to_json_text());
    return check_config(scenario.strategies.front().settings, scenario);
  };
  CHECK(get_diagnostics(R"("mapred.max.tracker.blacklists": 2)").at(0).message ==
        match_substring("a graylisted host still gets tasks"));
  CHECK(get_diagnostics(R"("mapred.max.tracker.blacklists": 2, "hadoop.version": "0.20")").empty());
  CHECK(get_diagnostics(R"("mapred.jobtracker.blacklist.fault-bucket-width": 5, "hadoop.version": "0.20")")
            .at(0)
            .message == match_substring("Hadoop 0.20 has no such key"));
}

}  // namespace
}  // namespace faultline::mapreduce
