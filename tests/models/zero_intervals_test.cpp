// For every engine's duration keys, a zero or near-zero value is rejected at that key or the run terminates.

#include <doctest/doctest.h>

#include <format>
#include <map>

#include "sim/parser/reader.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/engines.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

/// The settings that enable the timers which an engine does not run by default.
std::string_view get_timer_config(std::string_view engine) {
  static const std::map<std::string_view, std::string_view> configs{
      {"mapreduce", R"("jobtracker.recovery": "record", "mapred.healthChecker.script.path": "check")"},
      {"yarn", R"("yarn.nodemanager.health-checker.script.path": "check")"},
      {"flink", R"("execution.checkpointing.interval": "5s")"},
      {"olap", R"("olap.recovery": "fine")"},
      {"mpi", R"("mpi.checkpoint.interval": "12s", "mpi.collective.interval": "1s", "mpi.max.attempts": 3)"},
      {"spark", R"("spark.speculation": true, "spark.excludeOnFailure.enabled": true)"},
      {"trino", R"("retry-policy": "TASK")"}};
  return configs.contains(engine) ? configs.at(engine) : "";
}

std::string make_faulty_scenario(const EngineSchema& engine) {
  constexpr std::string_view job = R"("stages": [
      {"name": "a", "tasks": 6, "task_time": "10s", "input": "600MB", "output": "600MB"},
      {"from": "a", "blocking": true, "tasks": 2, "task_time": "8s", "output": "200MB"}])";
  constexpr std::string_view stream = R"("duration": "60s", "stages": [
      {"name": "a", "tasks": 2, "rate": "1000/s", "record_size": "1kB", "record_time": "0.5ms"},
      {"from": "a", "tasks": 2, "record_time": "0.1ms", "sink": "buffered"}])";
  return std::format(R"({{"cluster": {{"racks": 2, "nodes_per_rack": 2, "node": {{"cores": 1}}}},
    "workload": {{{}}},
    "faults": [{{"kind": "crash", "target": "r0n1", "at": "7s", "duration": "100s"}},
               {{"kind": "flaky", "target": "r1n1", "probability": 0.5, "at": "0s", "duration": "40s"}}],
    "strategies": {{"s": {{"engine": "{}", "config": {{{}}}}}}}}})",
                     engine.supports_streams ? stream : job, engine.name, get_timer_config(engine.name));
}

TEST_CASE("a zero duration in any engine key causes no busy loop") {
  for (const EngineSchema& engine : get_engine_catalog()) {
    const std::string text = make_faulty_scenario(engine);
    REQUIRE(get_events<event::FaultInjected>(simulate_scenario(text)).size() >= 1);
    for (const Parameter& parameter : engine.parameters) {
      if (parameter.type != ValueType::duration) continue;
      for (const char* value : {"0", "1ns"}) {
        const Override change{std::string{parameter.key}, value};
        INFO(std::string{engine.name}, ": ", change.key, "=", change.value);
        try {
          const EventLog event_log =
              simulate_scenario(parse_scenario(text, "s.json", get_engine_catalog(), {&change, 1}).scenario);
          CHECK(event_log.entries.size() < 10'000);
        } catch (const InputError& error) {
          CHECK(std::string{error.what()} == match_substring("strategies.s.config."));
          CHECK(std::string{error.what()} == match_substring(change.key));
        }
      }
    }
  }
}

}  // namespace
}  // namespace faultline
