#include "tests/models/pipeline/scenario_fixture.hpp"

#include <utility>

#include "sim/parser/reader.hpp"
#include "tests/support/engines.hpp"

namespace faultline::pipeline {
namespace {

ScenarioFile parse_fixture(const ScenarioFixture& fixture) {
  std::vector<Override> overrides;
  if (fixture.engine == "olap" || fixture.engine == "mpi") {
    overrides = {{fixture.engine + ".detection.timeout", "10s"},
                 {fixture.engine + ".restart.delay", "5s"},
                 {fixture.engine + ".max.attempts", "unlimited"}};
  }
  for (const std::string& setting : fixture.settings) {
    const std::size_t equals = setting.find('=');
    overrides.push_back({setting.substr(0, equals), setting.substr(equals + 1)});
  }
  const std::string text =
      R"({"cluster": {"nodes_per_rack": 4, "node": {"cores": 1, "nic": "1Gbps", "disk": "unlimited"}},
          "workload": {"stages": [)" +
      fixture.stages + R"(]}, "faults": [)" + fixture.faults +
      R"(], "strategies": {"tried": {"overheads": "none", "engine": ")" + fixture.engine + "\"}}}";
  return parse_scenario(text, "trial.json", get_engine_catalog(), overrides);
}

}  // namespace

ScenarioFixture ScenarioFixture::add_settings(const std::vector<std::string>& extra) const {
  ScenarioFixture copy = *this;
  copy.settings.insert(copy.settings.end(), extra.begin(), extra.end());
  return copy;
}

ScenarioFixture ScenarioFixture::inject_faults(std::string other_faults) const {
  ScenarioFixture copy = *this;
  copy.faults = std::move(other_faults);
  return copy;
}

Scenario ScenarioFixture::make_scenario() const { return parse_fixture(*this).scenario; }

std::string ScenarioFixture::format_diagnostics() const {
  std::string output;
  for (const Diagnostic& diagnostic : parse_fixture(*this).diagnostics) output += diagnostic.message + '\n';
  return output;
}

EventLog ScenarioFixture::run(int run_index) const {
  return simulate_scenario(make_scenario(), {}, RunId{run_index});
}

std::string make_fault(const std::string& kind, const std::string& at, const std::string& duration,
                       const std::string& target, const std::string& extra) {
  return R"({"kind": ")" + kind + R"(", "target": ")" + target + R"(", "at": ")" + at + '"' +
         (duration.empty() ? "" : R"(, "duration": ")" + duration + '"') +
         (extra.empty() ? "" : ", " + extra) + '}';
}

std::string get_failure_cause(const EventLog& log) { return get_events<event::JobEnded>(log).front().cause; }

double sum_protected_bytes(const EventLog& log) {
  Bytes written;
  for (const auto& entry : get_events<event::RecoveryDataWritten>(log)) written += entry.bytes;
  return written.value();
}

}  // namespace faultline::pipeline
