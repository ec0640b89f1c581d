#include "sim/resources/flow.hpp"

#include <doctest/doctest.h>

#include <deque>

#include "sim/kernel/work_accounts.hpp"
#include "tests/support/bare_world.hpp"
#include "tests/support/records.hpp"

namespace faultline {
namespace {

// Nodes 0 to 2 are in one rack and 3 to 5 in the other.
constexpr std::string_view merged = R"({"racks": 2, "nodes_per_rack": 3, "rack_uplink": "150MB/s",
  "node": {"cores": 2, "nic": "100MB/s", "disk": "50MB/s"}})";
constexpr std::string_view per_pair = R"({"racks": 2, "nodes_per_rack": 3, "rack_uplink": "150MB/s",
  "node": {"cores": 2, "nic": "100MB/s", "disk": "50MB/s"}, "transfers": "per-pair"})";
constexpr Bytes gigabyte{1e9};

using LoadBuilder = std::function<void(Load&)>;

Endpoint make_worker(int node) { return {NodeId{node}}; }
LoadBuilder make_transfer(int from, int to) {
  return [=](Load& load) { load.add_transfer(make_worker(from), make_worker(to), gigabyte); };
}
LoadBuilder make_compute(int node, double core_seconds) {
  return [=](Load& load) { load.add_compute(NodeId{node}, Work{core_seconds}); };
}

/// Starts `loads` simultaneously and returns the end time of each: -1 if it never ends.
Measurements measure_end_times(const std::vector<LoadBuilder>& loads, std::string_view faults = "",
                               std::string_view cluster = merged) {
  return run_in_world(cluster, faults, [&](World& world, Measurements& times) {
    times.assign(loads.size(), -1);
    std::deque<Flow> flows;
    for (std::size_t load_index = 0; load_index < loads.size(); ++load_index) {
      Load load(world.cluster());
      loads[load_index](load);
      flows.emplace_back(world, std::move(load), ProgressRange{},
                         Flow::Callbacks{[&, load_index] { times[load_index] = world.now().value(); }});
    }
    world.run();
  });
}

TEST_CASE("transfers share full-duplex links and oversubscribed uplinks") {
  for (const std::string_view cluster : {merged, per_pair}) {
    CAPTURE(cluster);
    check_measurements(measure_end_times({make_transfer(0, 1), make_transfer(1, 0)}, "", cluster), {10, 10});
    check_measurements(measure_end_times({make_transfer(0, 1), make_transfer(0, 2)}, "", cluster), {20, 20});
    check_measurements(measure_end_times({make_transfer(0, 2), make_transfer(1, 2)}, "", cluster), {20, 20});
    check_measurements(measure_end_times({make_transfer(0, 3), make_transfer(1, 4), make_transfer(2, 5),
                                          make_transfer(3, 0)},
                                         "", cluster),
                       {20, 20, 20, 10});
    check_measurements(measure_end_times({make_transfer(0, 0)}, "", cluster), {0});
  }
}

TEST_CASE("an all-to-all exchange is limited by the bytes that leave a rack") {
  const LoadBuilder exchange = [](Load& load) {
    std::vector<NodeBytes> all_nodes;
    for (const NodeId node : IdRange<NodeId>{6}) all_nodes.push_back({node, gigabyte * 3});
    load.add_exchange(all_nodes, all_nodes);
  };
  // Half of a rack's 9 GB crosses its uplink; a NIC would need only 25 s.
  check_measurements(measure_end_times({exchange}), {30});
  check_measurements(measure_end_times({exchange}, "", per_pair), {30});
}

TEST_CASE("latency is added once per hop") {
  const std::string_view cluster =
      R"({"racks": 2, "nodes_per_rack": 3, "latency": "5ms", "node": {"nic": "100MB/s"}})";
  check_measurements(measure_end_times({make_transfer(0, 1), make_transfer(2, 3)}, "", cluster),
                     {10.01, 10.02});
}

TEST_CASE("threads share cores, and a thread never uses more than one") {
  check_measurements(measure_end_times({make_compute(0, 10)}), {10});
  check_measurements(measure_end_times({make_compute(0, 10), make_compute(0, 10), make_compute(0, 20)}),
                     {15, 15, 25});
}

TEST_CASE("a load runs at the rate of its slowest segment, and other flows get the remaining capacity") {
  const LoadBuilder scan = [](Load& load) {
    load.add_compute(NodeId{0}, Work{5});
    load.add_disk_io(make_worker(0), gigabyte);
    load.add_transfer(make_worker(0), make_worker(1), gigabyte * 0.4);
  };
  // The disk limits the scan to 20 MB/s of the NIC, so the transfer gets 80 MB/s.
  check_measurements(measure_end_times({scan, make_transfer(0, 2)}), {20, 12.5});
}

TEST_CASE("a flow with several connections gets one share per connection") {
  const LoadBuilder four_connections = [](Load& load) {
    load.add_transfer(make_worker(0), make_worker(1), gigabyte);
    load.set_connection_count(4);
  };
  check_measurements(measure_end_times({four_connections, make_transfer(0, 2)}), {12.5, 20});
}

TEST_CASE("a flow resumes after a hang or a partition, and never ends after a process dies") {
  const std::vector loads{make_transfer(0, 1), make_transfer(2, 3)};
  check_measurements(
      measure_end_times(loads, R"({"kind": "hang", "target": "r0n1", "at": "4s", "duration": "7s"})"),
      {17, 10});
  check_measurements(
      measure_end_times(loads, R"({"kind": "partition", "target": "r0", "at": "4s", "duration": "7s"})"),
      {10, 17});
  check_measurements(
      measure_end_times(
          loads,
          R"({"kind": "partition", "target": "r0n0", "peers": ["r0n1"], "at": "4s", "duration": "7s"})"),
      {17, 10});
  check_measurements(
      measure_end_times(loads, R"({"kind": "kill", "target": "r0n1", "at": "4s", "duration": "1s"})"),
      {-1, 10});
  check_measurements(
      measure_end_times(loads, R"({"kind": "crash", "target": "r0n0", "at": "4s", "duration": "0s"})"),
      {-1, 10});
}

TEST_CASE("a DataNode serves while its node's worker is dead or frozen") {
  const LoadBuilder read = [](Load& load) {
    load.add_transfer({NodeId{0}, ProcessRole::datanode}, make_worker(1), gigabyte);
  };
  check_measurements(measure_end_times({read}, R"({"kind": "kill", "target": "r0n0", "at": "4s"})"), {10});
  check_measurements(measure_end_times({read}, R"({"kind": "hang", "target": "r0n0", "at": "4s"})"), {10});
  check_measurements(
      measure_end_times({read}, R"({"kind": "crash", "target": "r0n0", "at": "4s", "duration": "7s"})"),
      {17});
}

TEST_CASE("slow faults multiply, and affect only their resource") {
  const std::string_view faults = R"(
    {"kind": "slow", "target": "r0n0", "factor": 0.5, "resource": "cpu", "at": "2s", "duration": "8s"},
    {"kind": "slow", "target": "r0n0", "factor": 0.5, "resource": "cpu", "at": "6s", "duration": "8s"})";
  // By 14 s it has done 2 + 4/2 + 4/4 + 4/2 of its 10 core-seconds.
  check_measurements(measure_end_times({make_compute(0, 10), make_transfer(0, 1)}, faults), {17, 10});
}

TEST_CASE("compute is metered up to where it stopped, and all of it must be accounted") {
  const Measurements figures = run_in_world(
      merged, R"({"kind": "crash", "target": "r0n0", "at": "4s"})", [](World& world, Measurements& results) {
        Load load(world.cluster());
        load.add_compute(NodeId{0}, Work{10});
        load.add_compute(NodeId{1}, Work{5});
        {
          const Flow flow(world, std::move(load), ProgressRange{},
                          {[] {}, [&] { results.push_back(world.now().value()); }});
          world.run();
          results.push_back(flow.get_progress());
        }
        for (const auto& computed : get_events<event::WorkComputed>(world.take_event_log()))
          results.push_back(computed.work.value());
      });
  check_measurements(figures, {4, 0.4, 4, 2});

  EventLog event_log;
  event_log.entries.push_back({1_s, event::WorkComputed{NodeId{0}, 0_s, Work{3}}});
  event_log.entries.push_back({1_s, event::WorkAccounted{JobId{0}, WorkOutcome::lost, {Work{2}, {}}}});
  CHECK_THROWS_AS(compute_work_accounts(event_log, 1), std::logic_error);
  event_log.entries.push_back({1_s, event::WorkAccounted{JobId{0}, WorkOutcome::useful, {Work{1}, {}}}});
  CHECK(compute_work_accounts(event_log, 1).front().lost.work == Work{2});
}

}  // namespace
}  // namespace faultline
