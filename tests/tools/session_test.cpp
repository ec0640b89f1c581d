#include "analysis/api/session.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <future>
#include <thread>

#include "tests/support/contains.hpp"
#include "tests/tools/restart_sandbox.hpp"

namespace faultline {
namespace {

Session make_session(int jobs = 2) { return Session{{.worker_program = FAULTLINE_BINARY, .jobs = jobs}}; }

/// Completes at 145 s plus olap.restart.delay.
const ScenarioInput one_crash_input{FAULTLINE_SOURCE_DIR "/examples/sweep/one-crash.json"};
const StudyOptions delay_sweep{.axes = {{"olap.restart.delay", {"10s", "30s"}}}};

ScenarioInput make_random_input(const RestartSandbox& sandbox, int runs) {
  return {.path = sandbox.get_path("s.json"),
          .overrides = {{"runs", std::to_string(runs)}, {"faults.0.every.mean", "2h"}}};
}

Seconds get_completion(const Expected<StudyOutcome>& outcome, std::size_t point) {
  return outcome.value().results.points.at(point).strategies.at(0).runs.at(0).actual.completion;
}

template <class T>
Diagnostic get_error(const Expected<T>& result) {
  REQUIRE_FALSE(result.has_value());
  return result.error().at(0);
}

bool has_child_process() { return waitpid(-1, nullptr, WNOHANG) != -1; }
std::ptrdiff_t count_descriptors() {
  return std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/fd"});
}

/// Returns what `function` and its child processes write to standard output and standard error.
std::string capture_output(const Sandbox& sandbox, const std::function<void()>& function) {
  std::fflush(nullptr);
  const int file = creat(sandbox.get_path("output").c_str(), 0600);
  const std::array saved{dup(STDOUT_FILENO), dup(STDERR_FILENO)};
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(file, stream);
  function();
  std::fflush(nullptr);
  dup2(saved[0], STDOUT_FILENO);
  dup2(saved[1], STDERR_FILENO);
  for (const int descriptor : {file, saved[0], saved[1]}) close(descriptor);
  return sandbox.run("cat output").out;
}

TEST_CASE("a session prints nothing, does not fork its caller, and leaks no process or descriptor") {
  static std::atomic<int> fork_count;
  pthread_atfork([] { ++fork_count; }, nullptr, nullptr);
  const Sandbox sandbox;
  const Session session = make_session();
  StudyOptions options = delay_sweep;
  options.output_directory = sandbox.get_path("d");
  ScenarioInput input = one_crash_input;
  input.overrides = {{"sweep", R"({"olap.restart.delay": ["1s", "2s"]})"}};
  Expected<StudyOutcome> sweep;
  Expected<StudyOutcome> run;
  Expected<TextOutcome> explanation;
  const std::ptrdiff_t descriptor_count = count_descriptors();
  CHECK(capture_output(sandbox, [&] {
          sweep = session.run_sweep(input, options);
          run = session.run_scenario(input);
          explanation = session.explain_run(input);
        }) == "");
  CHECK(fork_count == 0);
  CHECK_FALSE(has_child_process());
  CHECK(count_descriptors() == descriptor_count);
  CHECK(get_completion(sweep, 0) == 155_s);
  CHECK(get_completion(sweep, 1) == 175_s);
  CHECK(run.value().diagnostics.at(0).severity == Severity::warning);  // the sweep is ignored
  CHECK(explanation.value().text == match_substring("olap.detection.timeout = 5s"));
  CHECK(sandbox.run("cat d/report.md").out == match_substring("olap.detection.timeout"));
}

TEST_CASE("progress is monotonic and complete across the batches of a search") {
  const RestartSandbox sandbox;
  std::vector<Progress> updates;
  const auto outcome = make_session().tune_settings(
      make_random_input(sandbox, 6),
      {.axes = {{"olap.restart.delay", {"1s", "10min"}}}, .output_directory = sandbox.get_path("d")},
      {.on_progress = [&](Progress progress) { updates.push_back(progress); }});
  REQUIRE(outcome.has_value());
  REQUIRE_FALSE(updates.empty());
  for (std::size_t index = 0; index < updates.size(); ++index)
    CHECK(updates[index].completed_runs == index + 1);
  CHECK(std::ranges::is_sorted(updates, {}, &Progress::total_runs));
  CHECK(updates.front().total_runs < updates.back().total_runs);
  CHECK(updates.back().total_runs == updates.size());
  CHECK(std::stoul(sandbox.run("cat d/runs/* | wc -l").out) == updates.size());
}

TEST_CASE("a cancelled study resumes after its stored runs, with the uninterrupted result") {
  const RestartSandbox sandbox;
  const Session session = make_session(1);
  const ScenarioInput input = make_random_input(sandbox, 20);
  const StudyOptions options{.output_directory = sandbox.get_path("d")};
  std::stop_source stop;
  const auto stop_after_five = [&](Progress progress) {
    if (progress.completed_runs == 5) stop.request_stop();
  };
  CHECK(get_error(session.run_scenario(input, options,
                                       {.on_progress = stop_after_five, .stop_token = stop.get_token()}))
            .code == DiagnosticCode::cancelled);
  CHECK_FALSE(has_child_process());
  const StudyOutcome partial = session.open_results({sandbox.get_path("d")}).value();
  CHECK(partial.results.missing_runs == 15);
  CHECK(partial.diagnostics.back().code == DiagnosticCode::missing_runs);

  Progress last;
  const auto resumed =
      session.run_scenario(input, options, {.on_progress = [&](Progress progress) { last = progress; }});
  CHECK(last.total_runs == 15);
  CHECK(session.render_report(resumed.value(), ReportFormat::runs_csv).value() ==
        session.render_report(session.run_scenario(input).value(), ReportFormat::runs_csv).value());
}

TEST_CASE("another thread cancels a call whose worker does not reply") {
  const Sandbox sandbox;
  sandbox.write("worker", "#!/bin/sh\ntouch \"$0.started\"\nexec sleep infinity\n");
  sandbox.run("chmod +x worker");
  const Session session{{.worker_program = sandbox.get_path("worker")}};
  std::stop_source stop;
  const std::jthread canceller{[&](const std::stop_token& test_end) {
    while (!test_end.stop_requested() && !std::filesystem::exists(sandbox.get_path("worker.started")))
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
    stop.request_stop();
  }};
  CHECK(get_error(session.run_scenario(one_crash_input, {}, {.stop_token = stop.get_token()})).code ==
        DiagnosticCode::cancelled);
  CHECK_FALSE(has_child_process());
}

TEST_CASE("threads share a session, but not an output directory") {
  const Sandbox sandbox;
  const Session session = make_session();
  const StudyOptions options{.output_directory = sandbox.get_path("d")};
  Expected<StudyOutcome> sweep;
  Expected<StudyOutcome> conflicting;
  const auto call_from_other_thread = [&](Progress /*progress*/) {
    std::jthread{[&] {
      sweep = session.run_sweep(one_crash_input, delay_sweep);
      conflicting = session.run_scenario(one_crash_input, options);
    }}.join();
  };
  CHECK(get_completion(
            session.run_scenario(one_crash_input, options, {.on_progress = call_from_other_thread}), 0) ==
        155_s);
  CHECK(get_completion(sweep, 1) == 175_s);
  CHECK(get_error(conflicting).message == match_substring("is writing shard-1-of-1.jsonl"));
}

TEST_CASE("errors have a code, a key and a location") {
  const Sandbox sandbox;
  const Session session = make_session();
  const Diagnostic unknown =
      get_error(session.run_scenario({.path = "s.json", .text = "{\n  \"clutser\": {}}"}));
  CHECK(unknown.code == DiagnosticCode::unknown_key);
  CHECK(unknown.severity == Severity::error);
  CHECK(unknown.location.source->file == "s.json");
  CHECK(unknown.location.line == 2);
  ScenarioInput input = one_crash_input;
  input.overrides = {{"faults.0.at", "soon"}};
  CHECK(get_error(session.check_scenario(input)).key == "faults.0.at");
  CHECK(get_error(session.load_scenario({sandbox.get_path("absent.json")})).code ==
        DiagnosticCode::unreadable_file);
  CHECK(get_error(session.run_scenario(one_crash_input, {.shard = {3, 2}})).code ==
        DiagnosticCode::invalid_value);
  sandbox.run("mkdir -p d/.lock");
  CHECK(get_error(session.run_scenario(one_crash_input, {.output_directory = sandbox.get_path("d")})).code ==
        DiagnosticCode::io_error);
  CHECK(get_error(session.open_results({sandbox.get_path("d")}, {{"seed", "2"}})).message ==
        match_substring("seed: cannot be changed"));
}

TEST_CASE("a worker program that is missing, is not a worker or has another version is reported") {
  const Sandbox sandbox;
  sandbox.write("exits", "#!/bin/sh\nexit 2\n");
  sandbox.write("older", R"(#!/bin/sh
printf '\0\0\0\0\0\0\0\0\15\0\0\0\0\0\0\0version 0.1.0' >&3
)");
  sandbox.run("chmod +x exits older");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"absent", "absent: No such file"}, {"exits", "status 2"}, {"older", "(version 0.1.0)"}};
  for (const auto& [program, cause] : cases) {
    const Diagnostic error =
        get_error(Session{{.worker_program = sandbox.get_path(program)}}.run_scenario(one_crash_input));
    CHECK(error.code == DiagnosticCode::worker_unavailable);
    CHECK(error.message == match_substring(cause));
  }
}

TEST_CASE("each session has its own engines, which its worker program must have") {
  EngineType engine;
  engine.schema.name = "custom";
  const Session custom{{.custom_engines = {engine}, .worker_program = FAULTLINE_BINARY}};
  const Session plain = make_session();
  ScenarioInput input = one_crash_input;
  input.overrides = {{"strategies", R"({"a": {"engine": "custom"}})"}};
  CHECK(custom.check_scenario(input).has_value());
  CHECK(get_error(plain.check_scenario(input)).message == match_substring("\"custom\""));
  const Diagnostic mismatch = get_error(custom.run_scenario(input));
  CHECK(mismatch.code == DiagnosticCode::worker_unavailable);
  CHECK(mismatch.message == match_substring("engine custom"));
  CHECK(get_completion(plain.run_scenario(one_crash_input), 0) == 155_s);
}

}  // namespace
}  // namespace faultline
