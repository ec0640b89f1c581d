#include "sim/world/connection.hpp"

#include <algorithm>
#include <array>

namespace faultline {
namespace {

// Linux's defaults in net.ipv4: tcp_syn_retries, tcp_syn_linear_timeouts and neigh.default.
constexpr std::array syn_send_times{0_s, 1_s, 2_s, 3_s, 4_s, 5_s, 7_s, 11_s, 19_s, 35_s, 67_s};
constexpr Seconds syn_retry_limit = 131_s;
constexpr Seconds base_reachable_time = 30_s;
constexpr Seconds stale_probe_time = 8_s;  // delay_first_probe_time, then ucast_solicit probes
constexpr Seconds resolution_time = 3_s;   // mcast_solicit probes

Seconds find_outage_start(const Kernel& kernel, NodeId from, NodeId to) {
  Seconds start = kernel.now();
  for (const NodeId host : {from, to}) {
    for (const ActiveFault* active : kernel.get_hosts().get_active_faults(host)) {
      const FaultKind kind = active->fault->kind;
      if (kind == FaultKind::crash || kind == FaultKind::preempt || kind == FaultKind::partition)
        start = std::min(start, active->applied_at);
    }
  }
  return start;
}

}  // namespace

Seconds compute_connect_failure_delay(const Kernel& kernel, NodeId from, NodeId to, Seconds timeout,
                                      Seconds start_delay) {
  const Seconds limit = std::min(timeout, syn_retry_limit);
  if (kernel.cluster().unreachable_host == UnreachableHost::drop) return limit;
  // Each interface draws its reachable time between half and one and a half times the base.
  const Seconds reachable_time =
      base_reachable_time * (0.5 + kernel.get_random().derive_stream("arp", from).draw_fraction());
  const Seconds until_expiry =
      find_outage_start(kernel, from, to) + reachable_time + stale_probe_time - (kernel.now() + start_delay);
  // The first SYN after the entry's expiry starts a resolution, whose failure aborts the connection.
  const auto* const syn_time = std::ranges::lower_bound(syn_send_times, until_expiry);
  return syn_time == syn_send_times.end() ? limit : std::min(limit, *syn_time + resolution_time);
}

}  // namespace faultline
