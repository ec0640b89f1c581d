#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "sim/faults/renewal.hpp"
#include "sim/resources/resource_solver.hpp"
#include "tests/support/bare_world.hpp"
#include "tests/support/in_child.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

constexpr Seconds day = 86400_s;
constexpr std::string_view twenty_nodes = R"({"racks": 4, "nodes_per_rack": 5})";

using TimedHostChange = TimedEvent<event::HostChanged>;

/// The host changes that one day of faults causes in an idle cluster.
std::vector<TimedHostChange> simulate_host_changes(const Scenario& scenario, RunId run = {}) {
  return run_in_child([&] {
    ResourceSolver solver{scenario.cluster};
    World world{solver, scenario, run, FaultSelection::on};
    world.run();
    return get_events<event::HostChanged>(world.take_event_log());
  });
}

Scenario make_idle_scenario(std::string_view faults, std::string_view cluster = twenty_nodes) {
  return parse_test_scenario(R"({"workload": {"stages": [{"name": "map", "tasks": 1, "task_time": "1s"}]},
                           "horizon": "1d", "cluster": )" +
                             std::string{cluster} + R"(, "faults": [)" + std::string{faults} + "]}");
}

std::vector<TimedHostChange> filter_by_condition(std::vector<TimedHostChange> changes,
                                                 HostCondition condition) {
  std::erase_if(changes, [&](const TimedHostChange& change) { return change.condition != condition; });
  return changes;
}

double count_first_day_faults(const Distribution& gaps, std::uint64_t processes) {
  const FaultTiming timing{.start = {}, .interval = gaps, .duration = {}};
  double fault_count = 0;
  for (std::uint64_t process = 0; process < processes; ++process) {
    RenewalProcess renewal(timing, Random{process}, true);
    while (renewal.draw_next_interval()->start < day) ++fault_count;
  }
  return fault_count;
}

TEST_CASE("every distribution gives its long-run fault rate on the first day") {
  // 200,000 nodes with a mean gap of 50 days expect 4,000 +/- 80 faults. Non-stationary Weibull processes of
  // shape 0.7 would give 200,000 (1 - exp(-(1 / 39.5)^0.7)) = 14,700.
  const Seconds mean = day * 50;
  for (const Distribution& gaps : {Distribution{DistributionKind::weibull, mean, 0.7, 0, {}, {}},
                                   Distribution{DistributionKind::weibull, mean, 3, 0, {}, {}},
                                   Distribution{DistributionKind::exponential, mean, 1, 0, {}, {}},
                                   Distribution{DistributionKind::lognormal, mean, 1, 1.5, {}, {}},
                                   Distribution{DistributionKind::uniform, mean, 1, 0, day * 10, day * 90},
                                   Distribution::make_constant(mean)}) {
    CAPTURE(to_index(gaps.kind));
    CHECK(std::abs(count_first_day_faults(gaps, 200'000) - 4000) < 240);
  }
}

TEST_CASE("the share of nodes that are down at the start is the long-run share") {
  // Outages of 1 h that start every 10 h overlap as in an M/G/infinity queue: 1 - exp(-0.1) are down.
  const FaultTiming timing{.start = {},
                           .interval = Distribution{DistributionKind::exponential, 36000_s, 1, 0, {}, {}},
                           .duration = Distribution{DistributionKind::lognormal, 3600_s, 1, 1, {}, {}}};
  double down = 0;
  for (std::uint64_t node = 0; node < 20'000; ++node)
    down += RenewalProcess(timing, Random{node}, true).get_initial_intervals().empty() ? 0 : 1;
  CHECK(std::abs(down / 20'000 - 0.0952) < 0.007);
}

TEST_CASE("all nodes of a rack fail and are repaired simultaneously") {
  const auto changes = simulate_host_changes(
      make_idle_scenario(R"({"kind": "crash", "target": "r2", "at": "10s", "duration": "5s"})"));
  REQUIRE(changes.size() == 10);
  for (const TimedHostChange& change : changes) {
    CHECK(to_index(change.host) / 5 == 2);
    CHECK(change.time == (change.condition == HostCondition::crashed ? 10_s : 15_s));
  }
}

TEST_CASE("share selects that fraction of the nodes, deterministically per run") {
  const Scenario scenario = make_idle_scenario(R"({"kind": "slow", "factor": 0.5, "share": 0.25})",
                                               R"({"nodes_per_rack": 20, "spares": 20})");
  const auto get_victims = [&](int run) {
    std::set<NodeId> nodes;
    for (const TimedHostChange& change :
         filter_by_condition(simulate_host_changes(scenario, RunId{run}), HostCondition::degraded))
      nodes.insert(change.host);
    return nodes;
  };
  CHECK(get_victims(0).size() == 5);
  CHECK(get_victims(0) == get_victims(0));
  CHECK(get_victims(0) != get_victims(1));
}

TEST_CASE("any-node is one process for the cluster, and each-node one per node") {
  const auto crashes = [](const std::string& target) {
    const std::string fault = R"({"kind": "crash", "every": {"dist": "exponential", "mean": "864s"},
                                  "duration": "0s", "target": ")" +
                              target + "\"}";
    return static_cast<double>(
        filter_by_condition(simulate_host_changes(make_idle_scenario(fault)), HostCondition::crashed).size());
  };
  CHECK(std::abs(crashes("any-node") - 100) < 30);
  CHECK(std::abs(crashes("each-node") - 2000) < 135);
  CHECK(std::abs(crashes("each-rack") - 2000) < 300);
}

TEST_CASE("any-node skips permanently lost nodes") {
  const auto changes =
      simulate_host_changes(make_idle_scenario(R"({"kind": "crash", "target": "any-node", "every": "1h"})"));
  REQUIRE(changes.size() == 20);
  CHECK(changes.back().time == 72000_s);
}

TEST_CASE("a burst distributes its victims' start times over its spread") {
  const auto changes = simulate_host_changes(make_idle_scenario(
      R"({"kind": "crash", "target": "any-node", "count": 6, "at": "100s", "spread": "120s"})"));
  REQUIRE(changes.size() == 6);
  CHECK(changes.front().time == 100_s);
  CHECK(changes.back().time > changes[1].time);
  CHECK(changes.back().time < 220_s);
}

TEST_CASE("a node is up again only when all its overlapping faults have ended") {
  const auto changes = simulate_host_changes(make_idle_scenario(R"(
    {"kind": "hang", "target": "r0n0", "at": "10s", "duration": "100s"},
    {"kind": "crash", "target": "r0n0", "at": "20s", "duration": "30s"},
    {"kind": "crash", "target": "r0n0", "at": "40s", "duration": "30s"})"));
  std::map<Seconds, HostCondition> timeline;
  for (const TimedHostChange& change : changes) timeline[change.time] = change.condition;
  CHECK(timeline == std::map<Seconds, HostCondition>{{10_s, HostCondition::hung},
                                                     {20_s, HostCondition::crashed},
                                                     {70_s, HostCondition::hung},
                                                     {110_s, HostCondition::up}});
}

TEST_CASE("adding a fault entry does not change the occurrences of another") {
  const std::string crashes = R"({"kind": "crash", "target": "each-node", "duration": "1s",
                                  "every": {"dist": "weibull", "mean": "1d", "shape": 0.7}})";
  const auto alone =
      filter_by_condition(simulate_host_changes(make_idle_scenario(crashes)), HostCondition::crashed);
  const auto mixed = filter_by_condition(
      simulate_host_changes(make_idle_scenario(
          crashes + R"(, {"kind": "hang", "target": "any-node", "every": "1h", "duration": "1s"})")),
      HostCondition::crashed);
  REQUIRE(alone.size() > 5);
  CHECK(std::ranges::equal(alone, mixed, {}, &TimedHostChange::time, &TimedHostChange::time));
}

TEST_CASE("a crashed node keeps its disk, and a replaced or pre-empted node loses it") {
  const auto measure_return = [](std::string_view cluster, std::string_view fault) {
    return run_in_world(cluster, fault, [](World& world, Measurements& results) {
      const Hosts::Subscription subscription(world.get_hosts(), [&](NodeId host, const HostState& before) {
        const HostState& state = world.get_hosts()[host];
        if (state.preemption_pending) results.push_back(world.now().value());
        if (state.up && !before.up)
          results.insert(results.end(), {world.now().value(), 1.0 * state.disk_generation});
      });
      world.run();
    });
  };
  const std::string_view cloud = R"({"nodes_per_rack": 2, "replacement": {"delay": "90s"}})";
  check_measurements(
      measure_return(cloud, R"({"kind": "crash", "target": "r0n0", "at": "10s", "duration": "60s"})"),
      {70, 0});
  check_measurements(measure_return(cloud, R"({"kind": "crash", "target": "r0n0", "at": "10s"})"), {100, 1});
  check_measurements(
      measure_return(cloud, R"({"kind": "preempt", "target": "r0n0", "at": "200s", "notice": "30s"})"),
      {170, 290, 1});
}

TEST_CASE("a spare joins when a node is declared lost, not when it fails") {
  const Measurements figures = run_in_world(
      R"({"nodes_per_rack": 2, "spares": 1})", R"({"kind": "crash", "target": "r0n0", "at": "10s"})",
      [](World& world, Measurements& results) {
        Timer master{world.get_clock()};
        master.schedule_at(50_s, [&] { world.get_hosts().declare_node_lost(NodeId{0}); });
        world.run();
        for (const TimedHostChange& change :
             filter_by_condition(get_events<event::HostChanged>(world.take_event_log()), HostCondition::up))
          results.insert(results.end(), {change.time.value(), static_cast<double>(to_index(change.host))});
      });
  check_measurements(figures, {50, 2});
}

TEST_CASE("a trace is replayed completely, from a different offset in each run") {
  Scenario scenario = make_idle_scenario("", R"({"nodes_per_rack": 2})");
  // Six hours long: the same server fails twice, an hour apart.
  scenario.faults.emplace_back(FaultTrace{{{1, 0_s, 1_s}, {1, 3600_s, 1_s}}, 21600_s, 2});
  std::set<Seconds> offsets;
  for (const RunId run : IdRange<RunId>{5}) {
    const auto crashes = filter_by_condition(simulate_host_changes(scenario, run), HostCondition::crashed);
    REQUIRE(crashes.size() == 8);
    offsets.insert(crashes[0].time);
    CHECK((crashes[2].time - crashes[0].time).value() == doctest::Approx(21600));
    CHECK(std::min(crashes[1].time - crashes[0].time, crashes[2].time - crashes[1].time).value() ==
          doctest::Approx(3600));
    CHECK(std::ranges::count(crashes, crashes[0].host, &TimedHostChange::host) == 8);
  }
  CHECK(offsets.size() == 5);
}

}  // namespace
}  // namespace faultline
