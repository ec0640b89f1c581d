#include <doctest/doctest.h>

#include <format>

#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

InputError catch_input_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error;
  }
  throw std::logic_error{"expected an InputError"};
}

Diagnostic diagnose_overrides(const std::vector<Override>& overrides) {
  return catch_input_error([&] { parse_small_scenario(overrides); }).get_diagnostics().front();
}

TEST_CASE("an error in the file has its code, location and key path") {
  const InputError error =
      catch_input_error([] { parse_test_scenario("{\n  \"cluster\": {\"racks\": \"x\"}}"); });
  REQUIRE(error.get_diagnostics().size() == 1);
  const Diagnostic& diagnostic = error.get_diagnostics().front();
  CHECK(diagnostic.severity == Severity::error);
  CHECK(diagnostic.code == DiagnosticCode::invalid_value);
  CHECK(diagnostic.key == "cluster.racks");
  CHECK(diagnostic.location.source->file == "s.json");
  CHECK(diagnostic.location.source->origin.empty());
  CHECK(diagnostic.location.line == 2);
  CHECK(diagnostic.location.column == 15);
  CHECK(diagnostic.message == error.what());
  CHECK(diagnostic.message == "s.json:2:15: cluster.racks: " + error.get_cause());
}

TEST_CASE("an error in an override has the flag as its location") {
  const SourceLocation location = diagnose_overrides({{"runs", "0", "--vary"}}).location;
  CHECK(location.source->file == "s.json");
  CHECK(location.source->origin == "--vary runs=0");
  CHECK(location.line == 0);
  CHECK(diagnose_overrides({{"clutser", "1"}}).key == "clutser");
}

TEST_CASE("each kind of error has its code") {
  using enum DiagnosticCode;
  const auto get_code = [](const auto& action) {
    return catch_input_error(action).get_diagnostics().front().code;
  };
  CHECK(get_code([] { read_scenario("absent.json", get_fake_catalog()); }) == unreadable_file);
  CHECK(get_code([] { parse_test_scenario("{,}"); }) == syntax_error);
  CHECK(diagnose_overrides({{"faults.0.trace", "absent.csv"}}).code == unreadable_file);
  CHECK(diagnose_overrides({{"cluster.rakcs", "1"}}).code == unknown_key);
  CHECK(diagnose_overrides({{"clutser", "1"}}).code == unknown_key);
  CHECK(diagnose_overrides({{"absent:engine", "batch"}}).code == unknown_key);
  CHECK(diagnose_overrides({{"workload.stages.0.task_time", R"({"dist": "uniform"})"}}).code == missing_key);
  CHECK(diagnose_overrides({{"workload", "null"}}).code == missing_key);
  CHECK(diagnose_overrides({{"cluster.nodes_per_rack", "null"}}).code == missing_key);
  CHECK(diagnose_overrides({{"cluster.racks", "2000"}, {"cluster.nodes_per_rack", "1000"}}).code ==
        limit_exceeded);
}

TEST_CASE("an error in a referenced file has a note with that file's line") {
  const TempFile trace{"jobs.tsv", "a\t0\t0\t1\t1\t1\nb\t1\t1\t1\tx\t1\n"};
  const InputError error = catch_input_error(
      [&] { parse_small_scenario({{"workload.stages", "null"}, {"workload.trace", trace.get_path()}}); });
  const std::vector<Diagnostic>& diagnostics = error.get_diagnostics();
  REQUIRE(diagnostics.size() == 2);
  CHECK(diagnostics[0].key == "workload.trace");
  CHECK(diagnostics[1].severity == Severity::note);
  CHECK(diagnostics[1].location.source->file == trace.get_path());
  CHECK(diagnostics[1].location.line == 2);
}

TEST_CASE("an engine's error is reported at its typed key, whichever keys the message names") {
  EngineSchema engine = get_fake_catalog().back();
  engine.check_settings = [](const Settings&, const Scenario&) -> std::vector<Diagnostic> {
    throw InputError{"conflicts with heartbeat.interval", {"heartbeat.timeout", "max.attempts"}};
  };
  const std::vector<Override> overrides{
      {"strategies",
       R"({"a": {"engine": "stream", "config": {"heartbeat.interval": "1s", "max.attempts": 2}}})"},
      {"heartbeat.interval", "2s"}};
  const InputError error =
      catch_input_error([&] { parse_scenario(small_scenario, "s.json", {&engine, 1}, overrides); });
  CHECK(error.get_diagnostics().front().key == "strategies.a.config.max.attempts");
  CHECK(error.get_cause() == "conflicts with heartbeat.interval");
}

TEST_CASE("a parser warning has its key path and location") {
  const ScenarioFile file = parse_small_scenario(
      {{"horizon", "1h"}, {"faults.0", R"({"kind": "crash", "target": "r0", "at": "2h"})"}});
  REQUIRE(file.diagnostics.size() == 1);
  CHECK(file.diagnostics.front().key == "faults.0.at");
  CHECK(file.diagnostics.front().location.source->origin.starts_with("--set faults.0="));
}

TEST_CASE("an engine's warning has a location") {
  const ScenarioFile file = parse_test_scenario(
      std::format("{},\n{}", small_scenario.substr(0, small_scenario.size() - 1),
                  R"("strategies": {"a": {"engine": "stream", "config": {"heartbeat.interval": "1s"}}}})"));
  REQUIRE(file.diagnostics.size() == 1);
  CHECK(file.diagnostics.front().severity == Severity::warning);
  CHECK(file.diagnostics.front().location.line == 8);
}

}  // namespace
}  // namespace faultline::test
