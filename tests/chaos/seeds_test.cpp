#include <doctest/doctest.h>

#include <format>
#include <map>
#include <set>

#include "sim/parser/reader.hpp"
#include "tests/chaos/harness/scenario_check.hpp"
#include "tests/support/engines.hpp"

namespace faultline::chaos {
namespace {

TEST_CASE("a range of seeds violates no invariant, and covers every fault kind and every engine") {
  constexpr std::size_t seed_count = 1500;
  std::map<std::string, int> coverage;
  for (const Seed seed : IdRange<Seed>{seed_count}) {
    const CheckResult result = check_seed(seed);
    for (const std::string& tag : result.coverage) ++coverage[tag];
    for (const std::string& violation : result.violations)
      FAIL_CHECK(std::format("seed {}: {}\n{}", to_index(seed), violation, draw_scenario(seed)));
  }

  std::vector<std::string> expected{"relations: checked", "workload: job", "workload: jobs",
                                    "workload: stream"};
  for (const char* label : {"crash", "preempt", "kill", "hang", "partition", "slow", "flaky", "disk",
                            "task-error", "master", "storage", "source", "sink"}) {
    expected.push_back(std::format("fault struck: {}", label));
  }
  for (const EngineSchema& engine : get_engine_catalog()) {
    const auto tag = [&](std::string_view label) { return std::format("{}: {}", engine.name, label); };
    CHECK_MESSAGE(coverage[tag("struck")] > 0.8 * coverage[tag("tried")], tag("struck"));
    expected.insert(expected.end(), {tag("lost work"), tag("succeeded")});
  }
  for (const std::string& tag : expected) CHECK_MESSAGE(coverage[tag] >= 5, tag);
}

TEST_CASE("seeds set every key of every engine, and the same seed gives the same scenario") {
  std::set<std::pair<std::string, std::string>> drawn;
  for (const Seed seed : IdRange<Seed>{2500}) {
    const Strategy strategy =
        parse_scenario(draw_scenario(seed), "drawn.json", get_engine_catalog()).scenario.strategies.front();
    for (const auto& [key, value] : strategy.settings.user_values) drawn.emplace(strategy.engine, key);
  }
  for (const EngineSchema& engine : get_engine_catalog()) {
    for (const Parameter& parameter : engine.parameters)
      CHECK_MESSAGE(drawn.contains({std::string{engine.name}, std::string{parameter.key}}), parameter.key);
  }
  CHECK(draw_scenario(Seed{7}) == draw_scenario(Seed{7}));
  CHECK(draw_scenario(Seed{7}) != draw_scenario(Seed{8}));
}

}  // namespace
}  // namespace faultline::chaos
