#include "sim/world/connection.hpp"

#include <doctest/doctest.h>

namespace faultline {
namespace {

/// The failure delay of a connection from node 0 to node 1, which crashed `outage` ago.
Seconds measure_failure_delay(UnreachableHost mode, Seconds outage, Seconds timeout, RunId run = {}) {
  Scenario scenario;
  scenario.cluster.racks = 1;
  scenario.cluster.nodes_per_rack = 2;
  scenario.cluster.unreachable_host = mode;
  Kernel kernel{scenario, run};
  HostFault crash;
  crash.kind = FaultKind::crash;
  kernel.get_hosts().apply_fault({&crash, {NodeId{1}}, {}})->applied_at = -outage;
  REQUIRE(kernel.get_hosts().probe_endpoint(NodeId{0}, {NodeId{1}}) == ConnectionResult::unreachable);
  return compute_connect_failure_delay(kernel, NodeId{0}, NodeId{1}, timeout);
}

TEST_CASE("a connection whose packets are dropped lasts until its timeout or the last SYN's") {
  CHECK(measure_failure_delay(UnreachableHost::drop, 600_s, 60_s) == 60_s);
  // Five SYNs 1 s apart, and then waits of 2, 4, 8, 16, 32 and 64 s.
  CHECK(measure_failure_delay(UnreachableHost::drop, 600_s, 600_s) == 131_s);
}

TEST_CASE("on one subnet a connection fails after three ARP probes, once the entry has expired") {
  for (const RunId run : IdRange<RunId>{20U}) {
    // The entry lasts 15 to 45 s, and is then probed for 8 s.
    CHECK(measure_failure_delay(UnreachableHost::no_route, 53_s, 60_s, run) == 3_s);
    CHECK(measure_failure_delay(UnreachableHost::no_route, 0_s, 20_s, run) == 20_s);
    const Seconds delay = measure_failure_delay(UnreachableHost::no_route, 0_s, 120_s, run);
    CHECK((delay == 38_s || delay == 70_s));
  }
}

}  // namespace
}  // namespace faultline
