#include "analysis/execution/runner.hpp"

#include <doctest/doctest.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "analysis/execution/child_process.hpp"
#include "analysis/execution/serialization.hpp"
#include "analysis/experiment/run_cache.hpp"
#include "sim/core/input_error.hpp"
#include "sim/resources/resource_solver.hpp"
#include "tests/analysis/synthetic_results.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/forked_workers.hpp"
#include "tests/support/in_child.hpp"

namespace faultline {
namespace {

Scenario make_two_strategy_scenario(int runs) {
  Scenario scenario = make_jobs_scenario({0});
  scenario.strategies = {{"a", "", {}, {}}, {"b", "", {}, {}}};
  scenario.runs = runs;
  return scenario;
}

EventLog make_success_log(Seconds read_end, bool disturbed) {
  return {{{read_end, event::JobEnded{JobId{0}, JobOutcome::succeeded, ""}}}, read_end, disturbed};
}

/// Takes as many seconds as the run ID, plus 0.1 under strategy b, plus 100 if a fault occurs, which it does
/// in odd runs.
EventLog simulate_by_run_id(ResourceSolver& /*solver*/, const Scenario& /*scenario*/,
                            const Strategy& strategy, RunId run, FaultSelection faults) {
  const bool is_odd = to_index(run) % 2 == 1;
  if (faults == FaultSelection::off && !is_odd)
    throw std::logic_error{"an undisturbed run was simulated twice"};
  const bool has_fault = is_odd && faults == FaultSelection::on;
  return make_success_log(
      Seconds{static_cast<double>(run) + (strategy.name == "b" ? 0.1 : 0) + (has_fault ? 100 : 0)},
      has_fault);
}

StudyResults run_strategies(const Scenario& scenario, RunId first, const ForkedWorkerOptions& options,
                            const RunCache::Listeners& listeners = {}) {
  const std::vector<Point> points{{{}, scenario, {Fingerprint{1}, Fingerprint{2}}}};
  RunCache cache{listeners};
  WorkerPool workers = make_forked_workers(options);
  cache.simulate_missing_runs(workers, points, {first, scenario.runs});
  return cache.collect_results(points, {first, scenario.runs});
}

/// Calls `inject_error` in run 3 of strategy b. Checks that only that run is missing; returns its cause.
std::string run_with_error(FaultSelection failing_mode, const std::function<void()>& inject_error) {
  const auto simulator = [&](ResourceSolver& solver, const Scenario& scenario, const Strategy& strategy,
                             RunId run, FaultSelection faults) {
    if (strategy.name == "b" && run == RunId{3} && faults == failing_mode) inject_error();
    return simulate_by_run_id(solver, scenario, strategy, run, faults);
  };
  const StudyResults results =
      run_strategies(make_two_strategy_scenario(6), {}, {.jobs = 2, .simulator = simulator});
  CHECK(results.missing_runs == 1);
  CHECK(results.points.at(0).strategies[1].get_run_count() == 5);
  CHECK(results.errors.at(0).run == RunId{3});
  CHECK(results.errors.at(0).strategy == "b");
  return results.errors.at(0).cause;
}

[[noreturn]] void abort_without_core() {
  const rlimit zero_limit{};
  setrlimit(RLIMIT_CORE, &zero_limit);
  std::abort();
}

TEST_CASE("each run is paired with its baseline") {
  std::size_t reports = 0;
  const auto on_progress = [&](std::size_t done, std::size_t total) {
    CHECK(done == ++reports);
    CHECK(total == 4);
  };
  const auto results =
      run_strategies(make_two_strategy_scenario(2), RunId{4}, {.jobs = 3, .simulator = simulate_by_run_id},
                     {.on_progress = on_progress})
          .points.at(0)
          .strategies;
  CHECK(reports == 4);
  CHECK(results[0].runs[0].actual.completion == 4_s);
  CHECK(results[0].runs[0].baseline.completion == 4_s);
  CHECK(results[0].runs[1].actual.completion == 105_s);
  CHECK(results[0].runs[1].baseline.completion == 5_s);
  CHECK(results[1].runs[1].baseline.completion == 5.1_s);
}

TEST_CASE("the output is identical for any number of worker processes") {
  const auto make_report = [](int jobs) {
    return format_results_json(
        run_strategies(make_two_strategy_scenario(40), {}, {.jobs = jobs, .simulator = simulate_by_run_id})
            .points.at(0)
            .strategies);
  };
  const std::string serial_report = make_report(1);
  CHECK(make_report(2) == serial_report);
  CHECK(make_report(7) == serial_report);
}

TEST_CASE("each scenario runs on its own cluster") {
  std::vector scenarios(3, make_two_strategy_scenario(1));
  std::vector<RunRequest> requests;
  for (int cores = 1; Scenario& scenario : scenarios) {
    scenario.cluster.node.cores = cores++;
    for (int run = 0; run < 3; ++run) requests.push_back({&scenario, 0, RunId{run}});
  }
  const auto simulate_by_cores = [](ResourceSolver& solver, const Scenario&, const Strategy&, RunId,
                                    FaultSelection) {
    return make_success_log(
        Seconds{solver.get_capacity(solver.get_topology().get_link(NodeId{0}, Port::cores))}, false);
  };
  int report_count = 0;
  make_forked_workers({.jobs = 2, .simulator = simulate_by_cores})
      .execute_runs(requests, [&](std::size_t request_index, const RunReport& report) {
        CHECK(std::get<RunResult>(report).actual.completion.value() ==
              requests[request_index].scenario->cluster.node.cores);
        ++report_count;
      });
  CHECK(report_count == 9);
}

TEST_CASE("a run with an internal error is reported, never dropped") {
  CHECK(run_with_error(FaultSelection::on, abort_without_core) ==
        match_substring("the process ended on signal 6"));
  CHECK(run_with_error(FaultSelection::on, [] { _exit(0); }) == match_substring("status 0 and no result"));
  CHECK(run_with_error(FaultSelection::off, [] { throw std::logic_error{"oops"}; }) ==
        "in its fault-free baseline: oops");
  CHECK_THROWS_WITH_AS(run_with_error(FaultSelection::on, [] { throw InputError{"too big"}; }), "too big",
                       InputError);
}

TEST_CASE("a worker is reused across batches and clusters") {
  int start_count = 0;
  const auto fork_worker = [&] {
    ++start_count;
    return std::make_unique<ChildProcess>(
        [](const Channel& parent) { serve_requests(parent, {}, simulate_by_run_id); });
  };
  WorkerPool workers{{fork_worker, {}}};
  Scenario scenario = make_two_strategy_scenario(1);
  CHECK(workers.record_run({&scenario, 0, RunId{2}}, FaultSelection::on).end == 2_s);
  ++scenario.cluster.node.cores;
  scenario.strategies[0].name = "b";
  CHECK(workers.record_run({&scenario, 0, RunId{2}}, FaultSelection::on).end == 2.1_s);
  CHECK(start_count == 1);
}

TEST_CASE("a stop request kills a simulation that is running") {
  std::array<int, 2> sockets{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0);
  const Channel from_simulation{sockets[0]};
  std::optional<Channel> to_test{sockets[1]};
  const auto simulate_forever = [&](auto&&... /*arguments*/) -> EventLog {
    to_test->send_message("started");
    for (;;) pause();
  };
  std::stop_source stop;
  std::jthread canceller;
  const auto fork_worker = [&] {
    auto worker = std::make_unique<ChildProcess>(
        [&](const Channel& parent) { serve_requests(parent, {}, simulate_forever); });
    canceller = std::jthread{[&] {
      from_simulation.receive_message();
      stop.request_stop();
    }};
    return worker;
  };
  WorkerPool workers{{fork_worker, {}, 1, stop.get_token()}};
  const Scenario scenario = make_two_strategy_scenario(1);
  CHECK_THROWS_AS(workers.record_run({&scenario}, FaultSelection::on), CancelledError);
  to_test.reset();
  CHECK_FALSE(from_simulation.receive_message());  // blocks while any descendant holds the socket
}

TEST_CASE("child processes exit with their parent") {
  std::array<int, 2> pipe_fds{};
  REQUIRE(pipe(pipe_fds.data()) == 0);
  {
    ChildProcess parent{[](const Channel& test) {
      ChildProcess child{[](const Channel& to_parent) {
        to_parent.send_message("started");
        pause();
      }};
      test.send_message(child.receive_message());
      pause();
    }};
    CHECK(parent.receive_message() == "started");
  }
  // The pipe reports a hangup once no process holds its write end.
  close(pipe_fds[1]);
  pollfd read_end{.fd = pipe_fds[0], .events = POLLIN, .revents = 0};
  CHECK(poll(&read_end, 1, 60'000) == 1);
  close(pipe_fds[0]);
}

TEST_CASE("results larger than the socket buffer are received completely") {
  const auto values = run_in_child([] { return std::vector<double>(1'000'000, 2.5); });
  CHECK(values == std::vector<double>(1'000'000, 2.5));
  CHECK(run_in_child([] { return true; }));
}

TEST_CASE("an event log round-trips through serialization") {
  const EventLog sent{{{1_s, event::FaultDetected{NodeId{3}, 0.5_s}},
                       {2_s, event::JobEnded{JobId{1}, JobOutcome::stuck, "why"}}},
                      3_s,
                      true};
  const auto received = decode_message<EventLog>(encode_message(sent));
  CHECK(received.end == 3_s);
  CHECK(received.affected_by_faults);
  REQUIRE(received.entries.size() == 2);
  CHECK(std::get<event::FaultDetected>(received.entries[0].event).since == 0.5_s);
  CHECK(received.entries[1].time == 2_s);
  CHECK(std::get<event::JobEnded>(received.entries[1].event).cause == "why");
}

}  // namespace
}  // namespace faultline
