// Every key of every parameter table has a case whose result it changes. The cases are in keys/: one file per
// engine and one for the scenario keys. They start from base.json and names.txt, and have these directives:
//
// let NAME TOKENS  defines the macro $NAME
// always CHANGES   are applied first in each later case
// given CHANGES    starts a case. With @COMMAND, its result is the output of that command
// and CHANGES      continues the case
// CHANGES        indented: each alone must change the case's result, or with a ~ prefix must not
//
// A change is KEY=VALUE as for --set, except that JSON needs no quotes. # starts a comment.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "analysis/metrics/metric.hpp"
#include "analysis/report/shell.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/reader.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/engines.hpp"
#include "tests/support/simulation.hpp"
#include "tests/tools/sandbox.hpp"

namespace faultline {
namespace {

const std::string keys_directory = FAULTLINE_SOURCE_DIR "/tests/tools/keys/";
using MacroTable = std::map<std::string, std::string>;
using Tokens = std::vector<std::string>;

struct KeyCase {
  int line;
  Tokens given;
  Tokens changes{};
};

std::string expand_macros(std::string line, const MacroTable& macros) {
  for (std::size_t offset = 0; (offset = line.find('$', offset)) != std::string::npos; ++offset) {
    const std::size_t length = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", offset + 1) - offset - 1;
    if (const auto found = macros.find(line.substr(offset + 1, length)); found != macros.end())
      line.replace(offset, found->first.size() + 1, found->second);
  }
  return line;
}

std::vector<KeyCase> read_key_cases(const std::string& table, MacroTable& macros) {
  std::ifstream file{keys_directory + table + ".txt"};
  Tokens always;
  std::vector<KeyCase> cases;
  int line_number = 1;
  for (std::string line; std::getline(file, line); ++line_number) {
    std::istringstream tokens{expand_macros(line.substr(0, line.find('#')), macros)};
    std::string directive;
    if (!line.starts_with(' ') && !(tokens >> directive)) continue;
    if (std::string name; directive == "let") {
      tokens >> name >> std::ws;
      std::getline(tokens, macros[name]);
      continue;
    }
    if (directive == "given") cases.push_back({line_number, always});
    Tokens& list = directive == "always" ? always
                   : directive.empty()   ? cases.back().changes
                                         : cases.back().given;
    for (std::string token; tokens >> token;) list.push_back(token);
  }
  return cases;
}

std::vector<KeyCase> load_key_cases(const std::string& table, const std::string& engine) {
  MacroTable macros;
  read_key_cases("names", macros);
  std::vector<KeyCase> cases = read_key_cases(table, macros);
  for (KeyCase& key_case : cases)
    key_case.given.insert(key_case.given.begin(), "strategies.s.engine=" + engine);
  return cases;
}

Override parse_override(const std::string& token) {
  const std::size_t equals = token.find('=');
  const std::string value = token.substr(equals + 1);
  if (!value.starts_with('{') && !value.starts_with('[')) return {token.substr(0, equals), value};
  std::string json;
  bool in_text = false;
  for (const char character : value) {
    const bool is_text = !std::string_view{"{}[]:,"}.contains(character);
    if (std::exchange(in_text, is_text) != is_text) json += '"';
    json += character;
  }
  return {token.substr(0, equals), json};
}

ScenarioFile read_base(const Tokens& changes) {
  std::vector<Override> overrides;
  for (const std::string& token : changes) overrides.push_back(parse_override(token));
  return read_scenario(keys_directory + "base.json", get_engine_catalog(), overrides);
}

/// The user-visible result of `changes`: every metric, rounded to 7 digits, or the command's output.
std::string compute_result(const Tokens& changes) {
  if (const auto command = std::ranges::find(changes, '@', [](const std::string& token) { return token[0]; });
      command != changes.end()) {
    std::string line =
        std::format("faultline {} {}", command->substr(1), quote_shell_arg(keys_directory + "base.json"));
    for (const std::string& token : changes) {
      if (token != *command)
        line += " --set " + quote_shell_arg(parse_override(token).key + '=' + parse_override(token).value);
    }
    const Sandbox::Result result = Sandbox{}.run(line);
    // A key can affect `check` only by making it reject the scenario.
    REQUIRE_MESSAGE(result.status <= (*command == "@check" ? 2 : 1), result.err);
    return result.out + std::to_string(result.status);
  }
  const Scenario scenario = read_base(changes).scenario;
  const RunMetrics metrics = compute_run_metrics(simulate_scenario(scenario), scenario);
  std::string values;
  for (const Metric& metric : get_all_metrics()) {
    for (const double value : metric.sample({metrics, metrics, scenario.valuation}))
      values += std::format("{}={:.7g} ", metric.name, std::abs(value) < 1e-6 ? 0 : value);
  }
  return values;
}

/// Runs the cases, and returns the keys that they change.
Tokens run_key_cases(const std::vector<KeyCase>& cases) {
  Tokens covered;
  for (const KeyCase& key_case : cases) {
    INFO("the case on line ", key_case.line);
    std::string before;
    CHECK_NOTHROW(before = compute_result(key_case.given));
    for (const std::string& change : key_case.changes) {
      INFO(change);
      const bool is_neutral = change.starts_with('~');
      Tokens changed = key_case.given;
      changed.push_back(change.substr(is_neutral ? 1 : 0));
      covered.push_back(parse_override(changed.back()).key);
      std::string after;
      CHECK_NOTHROW(after = compute_result(changed));
      if ((after == before) != is_neutral) FAIL_CHECK("the result is ", after);
    }
  }
  return covered;
}

/// A key that is accepted only for compatibility with real configurations must produce a note or an error.
void check_uncovered_key(const EngineSchema& engine, const Parameter& parameter, Tokens given) {
  const std::string key{parameter.key};
  given.push_back(key + "=other");
  // A key that the newest release has removed is checked in the oldest.
  if (const Parameter& version = engine.parameters.front(); !parameter.releases.before.empty())
    given.push_back(std::format("{}={}", version.key, version.min));
  if (parameter.support == SupportLevel::ignored) {
    const std::vector<Diagnostic> notes = read_base(given).diagnostics;
    CHECK_MESSAGE(
        std::ranges::contains(notes, true,
                              [&](const Diagnostic& note) { return note.message == match_substring(key); }),
        key);
  } else if (parameter.support == SupportLevel::default_only) {
    CHECK_THROWS_WITH_AS(read_base(given), doctest::Contains("not modelled"), InputError);
  } else {
    FAIL_CHECK("no case changes ", key);
  }
}

TEST_CASE("every key of every engine changes a result, produces a note or is rejected") {
  for (const EngineSchema& engine : get_engine_catalog()) {
    const std::string name{engine.name};
    SUBCASE(name.c_str()) {
      const std::vector<KeyCase> cases = load_key_cases(name, name);
      std::set<const Parameter*> covered;
      for (const std::string& key : run_key_cases(cases))
        covered.insert(find_parameter(engine.parameters, key));
      for (const Parameter& parameter : engine.parameters) {
        if (!covered.contains(&parameter)) check_uncovered_key(engine, parameter, cases.at(0).given);
      }
    }
  }
}

TEST_CASE("every key of a scenario changes a result") {
  // A change also covers the objects that enclose its key.
  std::set<std::string> covered;
  for (const std::string& key : run_key_cases(load_key_cases("scenario", "olap"))) {
    std::string path;
    for (const std::string_view part : split_text(key, '.')) {
      if (path.ends_with(".every") || path.ends_with(".task_time")) path = ".DISTRIBUTION";
      if (path == ".workload.jobs.N.stages") path = ".workload.stages";
      covered.insert(path += std::format(".{}", path == ".strategies"        ? "NAME"
                                                : std::isdigit(part[0]) != 0 ? "N"
                                                                             : part));
    }
  }
  for (const auto& [path, parameters] : get_scenario_sections()) {
    for (const Parameter& parameter : parameters) {
      const std::string key = std::format("{}{}.{}", path.empty() ? "" : ".", path, parameter.key);
      CHECK_MESSAGE(covered.contains(key), "no case changes ", key.substr(1));
    }
  }
}

}  // namespace
}  // namespace faultline
