#include "tests/world/s4u_reference.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <format>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "sim/resources/flow.hpp"
#include "sim/resources/resource_solver.hpp"
#include "sim/world/world.hpp"
#include "tests/support/in_child.hpp"
#include "tests/support/simulation.hpp"

namespace faultline::s4u_reference {
namespace {

constexpr unsigned case_count = 60;
constexpr double tolerance_seconds = 1e-6;

TestCase generate_case(unsigned seed) {
  std::mt19937 generator(seed);
  const auto draw_integer = [&](int minimum, int maximum) {
    return minimum + static_cast<int>(generator() % (maximum - minimum + 1));
  };
  TestCase test_case{.rack_count = draw_integer(2, 3),
                     .hosts_per_rack = draw_integer(2, 3),
                     .core_count = draw_integer(1, 3),
                     .nic_bandwidth = 1e6 * draw_integer(80, 125),
                     .uplink_bandwidth = 1e6 * draw_integer(50, 300)};
  const int host_count = test_case.rack_count * test_case.hosts_per_rack;
  for (int index = 0; index < 4 * host_count; ++index) {
    Activity activity{.host = draw_integer(0, host_count - 1), .start_time = draw_integer(0, 1000) / 100.0};
    if (index % 2 == 0) {
      activity.destination = (activity.host + draw_integer(1, host_count - 1)) % host_count;
      activity.amount = 1e6 * draw_integer(100, 1500);
    } else {
      activity.amount = draw_integer(200, 2000) / 100.0;
    }
    test_case.activities.push_back(activity);
  }
  // The offset keeps the failure from coinciding with a start time.
  test_case.failure = {.host = draw_integer(0, host_count - 1), .time = draw_integer(5, 15) + 0.0037};
  return test_case;
}

Scenario make_scenario(const TestCase& test_case, std::string_view transfer_mode) {
  std::string fault;
  if (const std::optional<HostFailure> failure = test_case.failure) {
    fault = std::format(R"({{"kind": "crash", "target": "r{}n{}", "at": "{}s"}})",
                        failure->host / test_case.hosts_per_rack, failure->host % test_case.hosts_per_rack,
                        failure->time);
  }
  return parse_test_scenario(std::format(
      R"({{"cluster": {{"racks": {}, "nodes_per_rack": {}, "rack_uplink": "{}MB/s", "latency": "0s",
                        "node": {{"cores": {}, "nic": "{}MB/s"}}, "transfers": "{}"}},
           "faults": [{}], "horizon": "1d",
           "workload": {{"stages": [{{"name": "map", "tasks": 1, "task_time": "1s"}}]}}}})",
      test_case.rack_count, test_case.hosts_per_rack, test_case.uplink_bandwidth / 1e6, test_case.core_count,
      test_case.nic_bandwidth / 1e6, transfer_mode, fault));
}

Load make_load(const Cluster& cluster, const Activity& activity) {
  Load load(cluster);
  if (activity.destination) {
    load.add_transfer({NodeId{activity.host}}, {NodeId{*activity.destination}}, Bytes{activity.amount});
  } else {
    load.add_compute(NodeId{activity.host}, Work{activity.amount});
  }
  return load;
}

/// Where s4u throws an exception, a Flow blocks and releases its bandwidth. The crash is permanent, so a
/// blocked flow never resumes and is equivalent to a failed activity.
std::vector<Outcome> simulate_flows(const TestCase& test_case, std::string_view transfer_mode) {
  const Scenario scenario = make_scenario(test_case, transfer_mode);
  return run_in_child([&] {
    ResourceSolver solver{scenario.cluster};
    World world{solver, scenario, RunId{}, FaultSelection::on};
    std::vector<Outcome> outcomes(test_case.activities.size());
    std::deque<Flow> flows;
    TimerGroup start_timers(world.get_clock());
    const auto make_callback = [&](std::size_t index, Status status) {
      return [&, index, status] { outcomes[index] = {status, world.now().value()}; };
    };
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      start_timers.schedule_at(Seconds{test_case.activities[index].start_time}, [&, index] {
        flows.emplace_back(
            world, make_load(world.cluster(), test_case.activities[index]), ProgressRange{},
            Flow::Callbacks{make_callback(index, Status::completed), make_callback(index, Status::failed)});
      });
    }
    world.run();
    return outcomes;
  });
}

void check_outcome(const Outcome& actual, const Outcome& expected) {
  INFO("actual time ", actual.time, ", expected time ", expected.time);
  CHECK(expected.status != Status::pending);
  CHECK(actual.status == expected.status);
  CHECK(std::abs(actual.time - expected.time) <= tolerance_seconds);
}

/// The end time of `activity` without contention.
double compute_ideal_end_time(const TestCase& test_case, const Activity& activity) {
  if (!activity.destination) return activity.start_time + activity.amount;
  const bool crosses_racks =
      activity.host / test_case.hosts_per_rack != *activity.destination / test_case.hosts_per_rack;
  const double bandwidth =
      crosses_racks ? std::min(test_case.nic_bandwidth, test_case.uplink_bandwidth) : test_case.nic_bandwidth;
  return activity.start_time + activity.amount / bandwidth;
}

/// Whether each effect occurred in one case. A shift in an end time counts from 0.1 s.
struct Coverage {
  bool link_contention = false;
  bool core_contention = false;
  bool aborted_transfer = false;
  bool aborted_compute = false;
  bool survivor_shifted = false;
};

Coverage measure_coverage(TestCase test_case, const std::vector<Outcome>& outcomes) {
  test_case.failure.reset();
  const std::vector<Outcome> baselines = simulate_flows(test_case, "per-pair");
  Coverage coverage;
  for (const auto& [activity, outcome, baseline] :
       std::views::zip(test_case.activities, outcomes, baselines)) {
    if (outcome.status == Status::failed) {
      (activity.destination ? coverage.aborted_transfer : coverage.aborted_compute) |=
          outcome.time > activity.start_time + 0.1;
      continue;
    }
    (activity.destination ? coverage.link_contention : coverage.core_contention) |=
        outcome.time > compute_ideal_end_time(test_case, activity) + 0.1;
    coverage.survivor_shifted |= std::abs(outcome.time - baseline.time) > 0.1;
  }
  return coverage;
}

TEST_CASE("per-pair flows complete and fail at the same times as s4u activities") {
  std::vector<Coverage> coverages;
  for (unsigned seed = 0; seed < case_count; ++seed) {
    CAPTURE(seed);
    const TestCase test_case = generate_case(seed);
    const std::vector<Outcome> expected = simulate_actors(test_case);
    const std::vector<Outcome> actual = simulate_flows(test_case, "per-pair");
    for (std::size_t index = 0; index < expected.size(); ++index) {
      CAPTURE(index);
      check_outcome(actual.at(index), expected[index]);
    }
    coverages.push_back(measure_coverage(test_case, actual));
  }
  for (const auto effect :
       {&Coverage::link_contention, &Coverage::core_contention, &Coverage::aborted_transfer,
        &Coverage::aborted_compute, &Coverage::survivor_shifted}) {
    CHECK(std::ranges::count(coverages, true, effect) >= case_count / 2);
  }
}

// Merged mode shares each link independently, which approximates end-to-end max-min sharing of transfers.
// The bounds on the relative error of a duration guard against regression: the measured mean is 5.1%, and
// the maximum 88%. A transfer that ends close to the failure may complete in only one of the two simulations.
TEST_CASE("merged flows match s4u executions, and approximate s4u communications") {
  std::vector<double> relative_errors;
  int status_mismatch_count = 0;
  for (unsigned seed = 0; seed < case_count; ++seed) {
    CAPTURE(seed);
    const TestCase test_case = generate_case(seed);
    const std::vector<Outcome> references = simulate_actors(test_case);
    const std::vector<Outcome> outcomes = simulate_flows(test_case, "merged");
    for (const auto& [activity, actual, expected] :
         std::views::zip(test_case.activities, outcomes, references)) {
      if (actual.status != expected.status && activity.destination) {
        ++status_mismatch_count;
      } else if (actual.status == Status::completed && activity.destination) {
        relative_errors.push_back(std::abs(actual.time - expected.time) /
                                  (expected.time - activity.start_time));
      } else {
        check_outcome(actual, expected);
      }
    }
  }
  REQUIRE(relative_errors.size() >= 500);
  const auto transfer_count = static_cast<double>(relative_errors.size());
  CHECK(std::reduce(relative_errors.begin(), relative_errors.end()) / transfer_count <= 0.06);
  CHECK(std::ranges::max(relative_errors) <= 1.0);
  CHECK(status_mismatch_count <= 0.01 * transfer_count);
}

}  // namespace
}  // namespace faultline::s4u_reference
