#include "models/shuffle/shuffle_service.hpp"

#include <doctest/doctest.h>

#include <format>
#include <string_view>

#include "models/shuffle/producer_sample.hpp"
#include "sim/resources/flow.hpp"
#include "tests/support/bare_world.hpp"

namespace faultline {
namespace {

constexpr std::string_view shuffle_cluster =
    R"({"racks": 2, "nodes_per_rack": 2, "latency": "0s", "node": {"disk": "100MB/s", "nic": "200MB/s"}})";
constexpr NodeId map_host{0};
constexpr NodeId reduce_host{1};

/// Whether output stored at 0 s is intact and served at 15 s, and again at 30 s. The fault lasts from 10 to
/// 20 s.
Measurements probe_output(std::string_view fault_kind, ProcessRole server) {
  const std::string fault =
      std::format(R"({{"kind": "{}", "target": "r0n0", "at": "10s", "duration": "10s"}})", fault_kind);
  return run_in_world(shuffle_cluster, fault, [&](World& world, Measurements& values) {
    const ShuffleService service(world, {.server = server});
    const OutputLocation output = service.locate_output(map_host);
    TimerGroup timers(world.get_clock());
    for (const Seconds time : {15_s, 30_s}) {
      timers.schedule_at(time, [&] {
        values.push_back(service.is_intact(output) ? 1 : 0);
        values.push_back(service.is_served(output, reduce_host) ? 1 : 0);
      });
    }
    world.run();
  });
}

TEST_CASE("a worker loses its map output when it is killed, and an external service only in a crash") {
  check_measurements(probe_output("kill", ProcessRole::worker), {0, 0, 0, 0});
  check_measurements(probe_output("kill", ProcessRole::datanode), {1, 1, 1, 1});
  check_measurements(probe_output("crash", ProcessRole::datanode), {0, 0, 0, 0});
}

TEST_CASE("map output is intact but not served during a hang or a partition") {
  check_measurements(probe_output("hang", ProcessRole::worker), {1, 0, 1, 1});
  check_measurements(probe_output("partition", ProcessRole::datanode), {1, 0, 1, 1});
}

TEST_CASE("a read loads the server's disk, and the reader's disk only if it spills") {
  const auto measure_reads = [](World& world, Measurements& durations) {
    for (const bool spills : {false, true}) {
      const ShuffleService service(world, {.spills = spills});
      Load local(world.cluster());
      service.add_read(local, map_host, map_host, Bytes{1e9});
      Load received(world.cluster());
      service.add_receive(received, reduce_host, {.in_rack = Bytes{1e9}});
      for (const Load& load : {local, received})
        durations.push_back(Flow(world, load, {}, {[] {}}).get_uncontended_duration().value());
    }
  };
  // 1 GB takes 10 s for each pass over a disk, and 5 s through a NIC.
  check_measurements(run_in_world(shuffle_cluster, "", measure_reads), {10, 5, 20, 10});
}

TEST_CASE("locality totals separate a node from the rest of its rack and from other racks") {
  const auto split_totals = [](World& world, Measurements& values) {
    LocalityTotals<double> totals(world.cluster());
    for (const int node : {0, 0, 1, 2, 3}) totals.add(NodeId{node}, node + 1);
    const auto [local, in_rack, cross_rack] = totals.split_total(NodeId{1});
    values = {local, in_rack, cross_rack, totals.get_total()};
  };
  check_measurements(run_in_world(shuffle_cluster, "", split_totals), {2, 2, 7, 11});
}

TEST_CASE("a producer sample is evenly spaced, and complete if there are few producers") {
  CHECK(sample_producers(3, 0, 0.1, 4) == std::vector{0, 1, 2});
  // The offset of consumer 0 is 0.618 of the spacing of 25.
  CHECK(sample_producers(100, 0, 0.01, 4) == std::vector{15, 40, 65, 90});
}

}  // namespace
}  // namespace faultline
