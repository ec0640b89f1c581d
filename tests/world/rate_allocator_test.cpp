#include <doctest/doctest.h>

#include <deque>
#include <format>
#include <random>

#include "sim/resources/flow.hpp"
#include "tests/support/bare_world.hpp"

namespace faultline {
namespace {

/// Starts, pauses and resumes seeded random loads on the cores and disks of a few nodes. Returns their end
/// times.
Measurements simulate_random_flows(std::string_view transfers, unsigned seed, int flow_count,
                                   int node_count) {
  const std::string cluster =
      std::format(R"({{"nodes_per_rack": {}, "node": {{"cores": 2, "disk": "50MB/s"}}, "transfers": "{}"}})",
                  node_count, transfers);
  constexpr std::string_view slow =
      R"({"kind": "slow", "target": "r0n0", "factor": 0.5, "at": "15s", "duration": "10s"})";
  return run_in_world(cluster, slow, [&](World& world, Measurements& end_times) {
    std::mt19937 random(seed);
    const auto draw_index = [&](unsigned count) { return static_cast<int>(random() % count); };
    end_times.assign(flow_count, -1);
    std::deque<std::optional<Flow>> running(flow_count);
    TimerGroup timers(world.get_clock());
    for (int flow = 0; flow < flow_count; ++flow) {
      Load load(world.cluster());
      if (draw_index(2) == 0) {
        const Work work{1.0 +
                        draw_index(8)};  // Compilers differ in the order in which they evaluate arguments.
        load.add_compute(NodeId{draw_index(node_count)}, work);
      }
      for (int disks = 1 + draw_index(3); disks > 0; --disks) {
        const Bytes size{2e7 * (1 + draw_index(9))};
        load.add_disk_io({NodeId{draw_index(node_count)}}, size);
      }
      load.set_connection_count(1 + draw_index(3));
      if (draw_index(3) == 0) load.set_min_duration(Seconds{5.0 + draw_index(40)});
      const Seconds start{1.0 * draw_index(30)};
      timers.schedule_at(start, [&, flow, load] {
        running[flow].emplace(world, load, ProgressRange{},
                              Flow::Callbacks{[&, flow] { end_times[flow] = world.now().value(); }});
      });
      if (draw_index(4) != 0) continue;
      timers.schedule_at(start + 0.77_s, [&, flow] { running[flow]->set_paused(true); });
      timers.schedule_at(start + 3_s, [&, flow] { running[flow]->set_paused(false); });
    }
    world.run();
  });
}

TEST_CASE("merged transfers give the same end times as one SimGrid flow per segment") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    check_measurements(simulate_random_flows("merged", seed, 16, 1 + seed % 5),
                       simulate_random_flows("per-pair", seed, 16, 1 + seed % 5));
  }
}

TEST_CASE("rounding the caps on a link with many requests changes end times only slightly") {
  double error = 0;
  double max_error = 0;
  constexpr int flow_count = 120;
  constexpr unsigned seed_count = 8;
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    const int node_count = 2 << (seed % 4);
    const Measurements rounded = simulate_random_flows("merged", seed, flow_count, node_count);
    const Measurements exact = simulate_random_flows("per-pair", seed, flow_count, node_count);
    for (int flow = 0; flow < flow_count; ++flow) {
      const double relative_error = std::abs(rounded[flow] / exact[flow] - 1);
      error += relative_error / flow_count / seed_count;
      max_error = std::max(max_error, relative_error);
    }
  }
  CHECK(error > 0);
  CHECK(error < 0.001);
  CHECK(max_error < 0.04);
}

}  // namespace
}  // namespace faultline
