// Connections to a worker whose host is unreachable. Linux retransmits after 0.2 s, 0.6 s, 1.4 s and so on.

#include "models/storm/stalled_connection.hpp"
#include "tests/models/storm/storm_fixture.hpp"

namespace faultline::storm {
namespace {

/// With no ackers, the lag ends when tuples flow again. Each peer sends r0n1 50 tuples/s of 100 B.
ScenarioFixture make_untracked_fixture(const std::string& high_watermark) {
  return make_storm_fixture().add_settings({"topology.acker.executors=0", "workload.duration=2000s",
                                            "cluster.spares=2",
                                            "storm.messaging.netty.buffer.high.watermark=" + high_watermark});
}

TEST_CASE(
    "a stalled connection ends at the first retransmission that reaches its peer, or at the TCP timeout") {
  CHECK(StalledConnection{100_s, 7}.get_end_time().value() == Near{151});
  StalledConnection connection{100_s, 15};
  CHECK(connection.get_end_time().value() == Near{1024.6});
  connection.update_reachability(109_s, true);
  CHECK(connection.get_end_time().value() == Near{112.6});
  connection.update_reachability(110_s, false);
  CHECK(connection.get_end_time().value() == Near{1024.6});
  connection.update_reachability(310_s, true);
  CHECK(connection.get_end_time().value() == Near{100 + 204.6 + 120});
}

TEST_CASE("after a partition, tuples flow again at the next retransmission") {
  const StreamObservation observed =
      observe_run(make_untracked_fixture("1000000").inject_faults(make_fault("partition", "200s", "14s")));
  CHECK(observed.max_lag == Near{25.4 + 0.25, 0.25});  // its spout shares a core with the buffered tuples
  CHECK(observed.lost == 0);
}

TEST_CASE("connections that are full when Nimbus moves a worker stall the topology until they are closed") {
  const std::string crash = make_fault("crash", "200s");
  // 160 kB take 32 s to buffer, and 140 kB take 28 s. Nimbus moves the worker after 30 s.
  CHECK(observe_run(make_untracked_fixture("160000").inject_faults(crash)).max_lag == Near{30.05, 0.06});
  const ScenarioFixture fixture = make_untracked_fixture("140000");
  CHECK(observe_run(fixture.inject_faults(crash)).max_lag == Near{924.6});
  CHECK(observe_run(fixture.add_settings({"net.ipv4.tcp_retries2=8"}).inject_faults(crash)).max_lag ==
        Near{102.2});
  CHECK(observe_run(fixture.inject_faults(make_fault("crash", "200s", "110s"))).max_lag == Near{204.6});
  CHECK(observe_run(fixture.inject_faults(make_fault("kill", "200s"))).max_lag == Near{30.05, 0.06});
}

TEST_CASE("a moved worker gets tuples when the supervisors of all its peers have polled Nimbus") {
  const ScenarioFixture fixture = make_untracked_fixture("16777216")
                                      .add_settings({"storm.supervisor.sync.overhead=10s"})
                                      .inject_faults(make_fault("crash", "200s"));
  constexpr int run_count = 40;
  double total_lag = 0;
  for (int run = 0; run < run_count; ++run) total_lag += observe_run(fixture, run).max_lag;
  // The maximum of three uniform delays has a mean of 7.5 s and a standard deviation of 1.9 s.
  CHECK(total_lag / run_count == Near{30.05 + 7.5, 1});
}

TEST_CASE("workers learn no new assignment while they flush a connection to a dead host") {
  // 1.5 MB are buffered for r0n1 at 230 s. The worker of r0n2 is moved at 330 s.
  const ScenarioFixture fixture =
      make_untracked_fixture("16777216")
          .add_settings({"workload.stages.0.record_size=1kB"})
          .inject_faults(make_fault("crash", "200s") + "," + make_fault("kill", "300s", "", "r0n2"));
  CHECK(observe_run(fixture).max_lag == Near{230.05 + 600 - 300, 0.06});
  CHECK(observe_run(fixture.add_settings({"storm.messaging.netty.flush_timeout_ms=1000"})).max_lag ==
        Near{30.05, 0.06});
}

}  // namespace
}  // namespace faultline::storm
