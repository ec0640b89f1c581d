#include "models/runtime/attempt_failure_monitor.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <variant>

#include "tests/support/bare_world.hpp"

namespace faultline {
namespace {

constexpr std::string_view two_node_cluster = R"({"racks": 1, "nodes_per_rack": 2})";
constexpr std::array monitored_stages{StageId{0}};

AttemptSpec make_attempt_on(NodeId node) { return {{JobId{}, StageId{}, 0, 0, node}, monitored_stages}; }

TEST_CASE("a flaky node draws once per attempt, and a task error once per task") {
  const auto count_failures = [](World& world, Measurements& counts) {
    const AttemptFailureMonitor monitor(world, {});
    AttemptSpec attempt = make_attempt_on(NodeId{0});
    attempt.task_count = 3;
    const auto add_counts = [&] {
      const std::vector<DrawnFailure> failures = monitor.draw_failures(attempt, {});
      for (const FaultKind kind : {FaultKind::flaky, FaultKind::task_error})
        counts.push_back(static_cast<double>(std::ranges::count(failures, kind, &DrawnFailure::kind)));
    };
    add_counts();
    attempt.is_chained = true;
    add_counts();
    attempt = make_attempt_on(NodeId{1});
    add_counts();
  };
  check_measurements(run_in_world(two_node_cluster, R"({"kind": "flaky", "target": "r0n0", "probability": 1},
                                                       {"kind": "task-error", "probability": 1})",
                                  count_failures),
                     {1, 3, 0, 3, 0, 1});
}

TEST_CASE("an attempt that skips bad records does not draw them") {
  const auto count_failures = [](World& world, Measurements& counts) {
    AttemptSpec attempt = make_attempt_on(NodeId{0});
    for (const bool skips : {false, true}) {
      attempt.skips_bad_records = skips;
      counts.push_back(
          static_cast<double>(AttemptFailureMonitor(world, {}).draw_failures(attempt, {}).size()));
    }
  };
  check_measurements(run_in_world(two_node_cluster, R"({"kind": "task-error", "tasks": 1})", count_failures),
                     {1, 0});
}

TEST_CASE("the earliest offered failure is pending and recorded, until the next attempt starts") {
  const auto offer_failures = [](World& world, Measurements& values) {
    AttemptFailureMonitor monitor(world, {});
    int node = 0;
    for (const Fraction progress : {0.6, 0.3, 0.3, 0.8}) {
      monitor.update_pending_failure(AttemptFailure{progress, FaultKind::flaky, false}, NodeId{node++ % 2});
      values.push_back(monitor.get_stop_position());
    }
    values.push_back(monitor.record_pending_failure() == "a task failed on a flaky node" ? 1 : 0);
    monitor.start([] {});
    values.push_back(monitor.record_pending_failure() ? 1 : 0);
    for (const auto& entry : world.take_event_log().entries) {
      if (const auto* injected = std::get_if<event::FaultInjected>(&entry.event))
        values.push_back(static_cast<double>(to_index(injected->host)));
    }
  };
  check_measurements(run_in_world(two_node_cluster, "", offer_failures), {0.6, 0.3, 0.3, 0.3, 1, 0, 1});
}

TEST_CASE("a failure at progress 1 applies only with fails_at_end") {
  const auto offer_failures = [](World& world, Measurements& accepted) {
    for (const bool fails_at_end : {false, true}) {
      AttemptFailureMonitor monitor(world, {fails_at_end});
      accepted.push_back(
          monitor.update_pending_failure(AttemptFailure{1, FaultKind::flaky, false}, NodeId{0}) ? 1 : 0);
    }
  };
  check_measurements(run_in_world(two_node_cluster, "", offer_failures), {0, 1});
}

TEST_CASE("an occurrence applies once, and fails the attempt before it ends") {
  const auto run_attempt = [](World& world, Measurements& values) {
    AttemptFailureMonitor monitor(world, {});
    monitor.start([&] {
      // A second draw, from a lower progress, would move the failure below 0.1.
      for (const Fraction from : {0.1, 0.0})
        monitor.apply_occurrences(make_attempt_on(NodeId{0}), from, 0.01,
                                  [&] { values.push_back(world.now().value()); });
    });
    world.run();
    values.push_back(monitor.get_stop_position());
  };
  // The attempt advances from 0.1 to 0.15 during the occurrence.
  check_measurements(
      run_in_world(two_node_cluster,
                   R"({"kind": "task-error", "probability": 1, "at": "10s", "duration": "5s"})", run_attempt),
      {10, 0.125}, 0.025);
}

}  // namespace
}  // namespace faultline
