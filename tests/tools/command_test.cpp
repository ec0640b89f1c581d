#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "analysis/report/shell.hpp"
#include "tests/support/contains.hpp"
#include "tests/tools/sandbox.hpp"

namespace faultline {
namespace {

/// Two nodes compute for 100 s. One crashes at 40 s, which costs 40 s, 10 s of detection and the restart
/// delay.
class OneCrashSandbox : public Sandbox {
 public:
  explicit OneCrashSandbox(const std::string& expect = "{}") {
    write("s.json", R"({
      "cluster": {"racks": 1, "nodes_per_rack": 2, "node": {"cores": 1}},
      "workload": {"stages": [{"name": "scan", "tasks": 2, "task_time": "100s"}]},
      "faults": [{"kind": "crash", "target": "r0n1", "at": "40s", "duration": "11s"}],
      "strategies": {
        "eager": {"engine": "olap", "overheads": "none",
                  "config": {"olap.detection.timeout": "10s", "olap.restart.delay": "5s"}},
        "patient": {"engine": "olap", "overheads": "none",
                    "config": {"olap.detection.timeout": "10s", "olap.restart.delay": "50s"}}
      },
      "runs": 3,
      "expect": )" + expect +
                        "}");
  }

  nlohmann::json run_strategies(const std::string& flags) const {
    const Result result = run("faultline run s.json --json " + flags);
    REQUIRE_MESSAGE(result.status == 0, result.err);
    return nlohmann::json::parse(result.out).at("strategies");
  }
};

double read_mean(const nlohmann::json& result, const char* metric) { return result.at(metric).at("mean"); }

const std::string random_crashes =
    R"(--set 'faults.0={"kind": "crash", "target": "any-node", "duration": "1s",)"
    R"( "every": {"dist": "exponential", "mean": "200s"}}' --set olap.max.attempts=unlimited)";

TEST_CASE("run prints a table followed by the verdict") {
  const auto result = OneCrashSandbox{}.run("faultline run s.json");
  CHECK(result.status == 0);
  CHECK(result.err == "");
  CHECK(result.out == match_substring("2 min 35 s"));
  CHECK(result.out.ends_with("eager wins: it finishes 45 s (22.5%) sooner than patient.\n"));
}

TEST_CASE("flags override the scenario") {
  const auto strategies =
      OneCrashSandbox{}.run_strategies("--runs 2 --set faults.0.at=20s --set patient:olap.restart.delay=7s");
  CHECK(strategies.at("eager").at("runs") == 2);
  CHECK(read_mean(strategies.at("eager"), "completion_s") == doctest::Approx(135));
  CHECK(read_mean(strategies.at("patient"), "completion_s") == doctest::Approx(137));
  CHECK(read_mean(strategies.at("patient"), "baseline_s") == doctest::Approx(100));
  CHECK(read_mean(strategies.at("patient"), "detection_s") == doctest::Approx(10));
}

TEST_CASE("the output depends only on the seed") {
  const OneCrashSandbox sandbox;
  const auto get_output = [&](const std::string& flags) {
    return sandbox.run("faultline run s.json --json --runs 30 " + random_crashes + " " + flags).out;
  };
  const std::string serial = get_output("--jobs 1");
  CHECK(read_mean(nlohmann::json::parse(serial).at("strategies").at("eager"), "faults") > 0);
  CHECK(get_output("--jobs 5") == serial);
  CHECK(get_output("--jobs 1 --seed 99") != serial);
}

TEST_CASE("a single run can be reproduced") {
  const OneCrashSandbox sandbox;
  const double batch_mean =
      read_mean(sandbox.run_strategies("--runs 8 " + random_crashes).at("eager"), "completion_s");
  double individual_mean = 0;
  for (int run = 0; run < 8; ++run) {
    const std::string flags = random_crashes + " --runs 1 --first-run " + std::to_string(run);
    individual_mean += read_mean(sandbox.run_strategies(flags).at("eager"), "completion_s") / 8;
  }
  CHECK(batch_mean > 100);
  CHECK(individual_mean == doctest::Approx(batch_mean));

  const Study study{{"it's.json", "", {{"a", "1"}, {"b", "2 s"}, {"runs", "50"}, {"seed", "9"}}}, {}};
  CHECK(
      format_rerun_command(study, {}, RunId{17}) ==
      program_invocation_short_name +
          std::string{R"( run 'it'\''s.json' --set a=1 --set 'b=2 s' --set seed=9 --first-run 17 --runs 1)"});
}

TEST_CASE("a job that fails is a result, not an error") {
  const auto result = OneCrashSandbox{}.run("faultline run s.json --set olap.max.attempts=1");
  CHECK(result.status == 0);
  CHECK(result.out == match_substring("eager: 3 runs failed: "));
  CHECK(result.out == match_substring("no winner"));
}

TEST_CASE("a missed expectation exits with status 1, and the results are still printed") {
  const auto result =
      OneCrashSandbox{R"({"eager.succeeded": [3, 3], "patient.completion_s.mean": [0, 150]})"}.run(
          "faultline run s.json --json");
  CHECK(result.status == 1);
  CHECK(nlohmann::json::accept(result.out));
  CHECK(result.err == match_substring("patient.completion_s.mean is 200, but was expected in [0, 150]"));
  CHECK(result.err != match_substring("eager"));
}

TEST_CASE("a misspelled expectation is rejected before any run") {
  const OneCrashSandbox sandbox{R"({"eager.completon_s.mean": [0, 1]})"};
  for (const char* command : {"faultline run s.json", "faultline check s.json"}) {
    const auto result = sandbox.run(command);
    CHECK(result.status == 2);
    CHECK(result.out == "");
    CHECK(result.err == match_substring("s.json:12:"));
    CHECK(result.err == match_substring("did you mean \"completion_s.mean\"?"));
  }
}

TEST_CASE("bad input exits with status 2 and reports the cause") {
  const OneCrashSandbox sandbox;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no command"},
      {"rnu s.json", "did you mean \"run\"?"},
      {"--verbose", "--verbose"},
      {"run", "scenario is required"},
      {"run absent.json", "absent.json"},
      {"run s.json other.json", "other.json"},
      {"run s.json check s.json", "check"},
      {"run s.json --vary seed=1,2", "--vary"},
      {"run s.json --runs 0", "runs"},
      {"run s.json --runs many", "many"},
      {"run s.json --seed -1", "seed"},
      {"run s.json --jobs 0", "--jobs"},
      {"run s.json --first-run -1", "--first-run"},
      {"run s.json --set cluster.racks", "KEY=VALUE"},
      {"check s.json --set cluster.rakcs=2", "racks"},
      {"check s.json --json", "--json"},
      {"params zzzzzz", "zzzzzz"},
      {R"x(run "$(printf 'a\033[2J')")x", "a?[2J"}};
  sandbox.check_errors(cases);
}

TEST_CASE("a write error on standard output exits with status 3") {
  const auto result = OneCrashSandbox{}.run("faultline run s.json >/dev/full");
  CHECK(result.status == 3);
  CHECK(result.err == match_substring("cannot write to standard output"));
}

TEST_CASE("informational commands print their output and succeed") {
  const OneCrashSandbox sandbox;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--version", "faultline " FAULTLINE_VERSION},
      {"--help", "Exit status"},
      {"run --help", "--set KEY=VALUE"},
      {"check --set cluster.racks=3 s.json", "6 nodes in 3 racks, 1 job; 3 runs of eager, patient"},
      {"params olap", "olap.restart.delay"},
      {"params olap --markdown", "| `olap.restart.delay` |"}};
  for (const auto& row : cases) {
    CAPTURE(row.first);
    const auto result = sandbox.run("faultline " + row.first);
    CHECK(result.status == 0);
    CHECK(result.out == match_substring(row.second));
  }
}

}  // namespace
}  // namespace faultline
